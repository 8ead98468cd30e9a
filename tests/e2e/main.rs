//! End-to-end tests through the `runner` binary, one module for each topic.

mod arguments;
mod conformance;
mod console;
mod daemon;
mod durability;
mod each;
mod habits;
mod hostile;
mod managing;
mod manual;
mod reruns;
mod running;
mod scheduling;
mod terminal;
mod volumes;
mod wording;
mod workers;

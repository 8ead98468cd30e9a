//! Drives the controller through its public API, on a fake clock.

mod admission;
mod admission_simulation;
mod conformance;
mod cron;
mod dependencies;
mod job_simulation;
mod jobs;
mod recovery;
mod world;

//! The real client against a real engine, over a Unix socket.

mod harness;
mod jobs;
mod lifecycle;
mod lists;
mod requests;

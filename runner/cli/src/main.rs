//! The `runner` command: a client of the daemon, the daemon, and the daemon's workers.

mod commands;
mod daemon;
mod error;
mod follow;
mod interrupt;
mod manifests;
mod output;
mod platform;
mod pull;
mod report;
mod submit;
mod target;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    platform::spare_address_space();
    runner_engine::run_child_if_asked();
    match commands::Cli::from_command_line().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => error.report().into(),
    }
}

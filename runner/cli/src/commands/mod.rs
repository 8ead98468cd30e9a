//! The command line. Each command has its arguments, its help and its work in one module.

mod apply;
mod delete;
mod describe;
mod get;
mod image;
mod logs;
mod queue;
mod run;
mod service;
mod steer;
mod values;

use anyhow::Context;
use clap::{Parser, Subcommand};

use crate::daemon::{node, serve};
use crate::error::Result;
use crate::interrupt;

const AFTER_HELP: &str = "\
Examples:
  runner apply job.yaml                          Run a Job and print its output
  runner run hi --image=hello.wasm --replicas=3  The same without a file
  runner get jobs                                See what is running
  runner help run                                More about one command

Exit codes:
  0 complete, 1 a job failed, 2 refused, 3 the runner failed, 130 interrupted

Environment:
  RUNNER_HOME                The state directory
  RUNNER_CPU, RUNNER_MEMORY  The size of the pool that all jobs share";

/// Runs Kubernetes-style Jobs whose pods are sandboxed WebAssembly modules
#[derive(Parser)]
#[command(name = "runner", bin_name = "runner", version, max_term_width = 100, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Apply(apply::Args),
    Run(Box<run::Args>),
    Get(get::Args),
    Describe(describe::Args),
    Logs(logs::Args),
    Wait(steer::Wait),
    Scale(steer::Scale),
    Suspend(steer::Suspend),
    Resume(steer::Resume),
    Retry(steer::Retry),
    Delete(delete::Args),
    Queue(queue::Args),
    Image(image::Args),
    Console(service::Console),
    Kubeconfig(service::Kubeconfig),
    Serve(serve::Args),
    Stop(service::Stop),
    Node(Box<node::Args>),
    #[command(alias = "completion")]
    Completions(service::Completions),
}

impl Cli {
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Apply(args) => as_client(args.run()),
            Command::Run(args) => as_client(args.run()),
            Command::Get(args) => as_client(args.run()),
            Command::Describe(args) => as_client(args.run()),
            Command::Logs(args) => as_client(args.run()),
            Command::Wait(args) => as_client(args.run()),
            Command::Scale(args) => as_client(args.run()),
            Command::Suspend(args) => as_client(args.run()),
            Command::Resume(args) => as_client(args.run()),
            Command::Retry(args) => as_client(args.run()),
            Command::Delete(args) => as_client(args.run()),
            Command::Queue(args) => as_client(args.run()),
            Command::Image(args) => as_client(args.run()),
            Command::Console(args) => as_client(args.run()),
            Command::Kubeconfig(args) => as_client(args.run()),
            Command::Serve(args) => serve::run(&args),
            Command::Stop(args) => as_client(args.run()),
            Command::Node(args) => node::run(*args),
            Command::Completions(args) => args.run(),
        }
    }
}

fn as_client(command: impl Future<Output = Result<()>>) -> Result<()> {
    interrupt::exit_by_default();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    let outcome = runtime.block_on(command);
    // After Ctrl-C, a thread may still be waiting for a daemon to start.
    runtime.shutdown_background();
    outcome
}

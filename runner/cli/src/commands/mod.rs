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
use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

use crate::daemon::{node, serve};
use crate::error::{Error, Result};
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
    /// Lets `-n` stand before the command, whose own flag of this name then has the value.
    #[arg(long, short, global = true, hide = true)]
    namespace: Option<String>,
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
    Version(service::Version),
    /// Only says what to use instead.
    #[command(hide = true)]
    Create {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
}

impl Cli {
    /// Exits if the command line is wrong, or asks for help.
    pub fn from_command_line() -> Self {
        Self::try_parse().unwrap_or_else(|error| without_wrong_tip(error).exit())
    }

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
            Command::Version(args) => args.run(),
            Command::Create { .. } => Err(Error::refused(
                "there is no `create`; `runner apply FILE` creates the objects of a manifest, and \
                 `runner run NAME --image=IMAGE` a job without one",
            )),
        }
    }
}

/// Clap advises to put an unknown flag after `--`. Only `run` has any use for it there.
fn without_wrong_tip(mut error: clap::Error) -> clap::Error {
    let usage = error.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    if !usage.contains("runner run ")
        && let Some(ContextValue::StyledStrs(mut tips)) = error.remove(ContextKind::Suggested)
    {
        tips.retain(|tip| !tip.to_string().contains("as a value"));
        if !tips.is_empty() {
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
        }
    }
    error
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

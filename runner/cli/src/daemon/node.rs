//! `runner node`: a daemon of its own, which takes its pods from a Kubernetes cluster.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use runner_manifest::Quantity;
use runner_node::{Config, Identity};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::config::{CPU_VARIABLE, MEMORY_VARIABLE, PoolSize, check_cpu, check_memory};
use super::{StateDir, parse_cpu, parse_quantity, process};
use crate::error::{Error, Result};
use crate::platform;

/// Threads for logs and other work that blocks.
const BLOCKING_THREADS_MAX: usize = 16;

/// Join a Kubernetes cluster as a node that runs WebAssembly pods
///
/// It runs the pods that ask for `runtimeClassName: wasm-runner`, until Ctrl-C or SIGTERM. The
/// cluster needs the RuntimeClass and the RBAC rules in deploy/ first: see docs/cluster.md.
#[derive(clap::Args)]
pub struct Args {
    /// The cluster, and the node's credentials
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// The node's name [default: the host name]
    #[arg(long)]
    name: Option<String>,
    /// The pool's CPU [default: all cores]
    #[arg(long, env = CPU_VARIABLE, value_parser = |text: &str| parse_cpu(text).and_then(check_cpu))]
    cpu: Option<Quantity>,
    /// The pool's memory [default: 75% of all]
    #[arg(long, env = MEMORY_VARIABLE, value_parser = |text: &str| parse_quantity(text).and_then(check_memory))]
    memory: Option<Quantity>,
    /// How many unfinished pods it takes, running or waiting
    #[arg(long, value_name = "N", default_value_t = 110, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    max_pods: u32,
    /// The state directory, whose stored images pods may use [default: RUNNER_HOME]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Let hostPath volumes lie in this folder
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// Run no pod where the kernel lacks Landlock or seccomp
    #[arg(long)]
    require_walls: bool,
    /// Where to serve logs to the API server [default: this machine's address on the way there]
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,
    /// The port for logs; 0 takes any that is free
    #[arg(long, default_value_t = 10250)]
    port: u16,
    /// The certificate to serve logs under [default: one that signs itself]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authorities whose client certificates count [default: the kubeconfig's]
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    process::set_limits();
    let config = args.into_config()?;
    start_log();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(BLOCKING_THREADS_MAX)
        .build()
        .context("cannot start the node's runtime")?;
    let outcome = runtime.block_on(async {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let (mut terminate, mut interrupt) =
            (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        runner_node::run(config, stop).await.map_err(|error| match error {
            runner_node::Error::State { .. } => Error::Failed(error.into()),
            _ => Error::Refused(error.into()),
        })
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

/// Leaves out the Kubernetes client's lines, which repeat at each try what the node says once.
fn start_log() {
    let log = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    log.finish().with(Targets::new().with_target("runner", Level::INFO)).init();
}

impl Args {
    fn into_config(self) -> Result<Config> {
        let read = |file: &Path| {
            std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {}", file.display()))
                .map_err(Error::Refused)
        };
        let identity = match (&self.tls_cert, &self.tls_key) {
            (Some(certificate), Some(key)) => {
                Some(Identity { certificate: read(certificate)?, key: read(key)? })
            }
            _ => None,
        };
        let host_name = || rustix::system::uname().nodename().to_string_lossy().to_lowercase();
        Ok(Config {
            kubeconfig: self.kubeconfig,
            name: self.name.unwrap_or_else(host_name),
            pool: PoolSize { cpu: self.cpu, memory: self.memory }
                .over(runner_engine::default_pool()),
            pods_max: self.max_pods,
            state_dir: self.state_dir.map_or_else(StateDir::open, StateDir::at)?.path().into(),
            address: self.address,
            port: self.port,
            identity,
            client_ca: self.client_ca,
            allowed_paths: self.allow_path,
            worker_program: platform::own_executable().context("cannot find this program")?,
            walls_required: self.require_walls,
        })
    }
}

//! Starts the parts of a node, runs them side by side, and stops them.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use runner_executor::{Executor, Isolation, Reports};
use tokio::sync::Semaphore;

use crate::cluster::Cluster;
use crate::events::Events;
use crate::images::Images;
use crate::kubelet::Endpoint;
use crate::launcher::Launcher;
use crate::ledger::Ledger;
use crate::logs::Retention;
use crate::membership::Membership;
use crate::roster::{Directory, Roster};
use crate::state::StateFolder;
use crate::{Config, Error};

/// What the tasks of all pods share.
pub(crate) struct Node {
    /// With the links in its paths resolved.
    pub config: Config,
    pub address: std::net::IpAddr,
    pub cluster: Cluster,
    pub state: StateFolder,
    pub launcher: Launcher,
    pub images: Images,
    pub ledger: Ledger,
    /// One permit for each pod that has not finished.
    pub places: Semaphore,
    pub events: Events,
    pub retention: Retention,
    pub directory: Directory,
}

/// Joins the cluster and runs the pods that are bound to this node, until `stop` is ready.
///
/// An API server that cannot be reached is waited for, at the start and later. Pods that run at the
/// stop are interrupted, and dealt with when the node is next run.
///
/// # Errors
/// See [`Error`].
///
/// # Panics
/// Outside a tokio runtime with I/O and time.
pub async fn run(config: Config, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let config = with_real_paths(config)?;
    let cluster = Cluster::from_kubeconfig(&config.kubeconfig).await?;
    let state = StateFolder::open(&config.state_dir, &config.name)?;
    let endpoint = Endpoint::bind(&config, &cluster).await?;
    let (executor, reports) = executor(&config, &state)?;
    let images = Images::open(&config.state_dir, &state.path, executor.modules().clone())?;
    let mut membership = Membership::new(&config, &cluster, &state, endpoint.address);
    let mut stop = pin!(stop);
    tokio::select! {
        joined = membership.join() => joined?,
        () = &mut stop => return Ok(()),
    }
    tracing::info!(name = config.name, pool = %config.pool, address = %endpoint.address, "joined the cluster");

    let (events, sending_events) = Events::new(&cluster, &config.name);
    let node = Arc::new(Node {
        address: endpoint.address.ip(),
        images,
        launcher: Launcher::new(executor.clone()),
        ledger: Ledger::new(config.pool),
        places: Semaphore::new(config.pods_max as usize),
        retention: Retention::default(),
        directory: Directory::default(),
        config,
        cluster,
        state,
        events,
    });
    let mut roster = Roster::new(node.clone());
    let outcome = tokio::select! {
        error = membership.keep() => Err(error),
        () = stop => Ok(()),
        () = roster.follow() => unreachable!("the watch has no end"),
        _ = async { tokio::join!(node.launcher.deliver(reports), node.images.sweep(), sending_events, endpoint.serve(node.clone())) } => {
            unreachable!("these have no end")
        }
    };
    // First, so that no task takes the end of its workers for the end of its pod.
    roster.shutdown().await;
    executor.shutdown().await;
    if outcome.is_ok() {
        membership.leave().await;
    }
    outcome
}

fn with_real_paths(mut config: Config) -> Result<Config, Error> {
    let real =
        |path: &PathBuf| path.canonicalize().map_err(|error| Error::setting(path.display(), error));
    config.allowed_paths = config.allowed_paths.iter().map(real).collect::<Result<_, _>>()?;
    config.state_dir = real(&config.state_dir)?;
    Ok(config)
}

fn executor(config: &Config, state: &StateFolder) -> Result<(Executor, Reports), Error> {
    let (program, walls_required) = (config.worker_program.clone(), config.walls_required);
    let made = Executor::new(runner_executor::Config {
        isolation: Isolation::Workers { program, walls_required },
        cache_dir: Some(state.path.join("cache")),
        scratch_dir: Some(state.path.join("scratch")),
        ..Default::default()
    });
    made.map_err(|runner_executor::SetupError::Folder { path, source }| Error::State {
        path,
        cause: source,
    })
}

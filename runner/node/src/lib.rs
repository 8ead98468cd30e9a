//! A Kubernetes node that runs WebAssembly pods.
//!
//! [`run`] joins a cluster and does a kubelet's work with the runner's sandbox and confined workers:
//! it registers, keeps its lease, runs the pods that are bound to it, reports their status and
//! serves their logs. The cluster's own scheduler and Job controller do the rest.
//!
//! Each pod has one task, which takes it from its first sighting to its deletion. All that must
//! outlast the process is on disk at all times, so ending and being killed are much the same.

mod cluster;
mod config;
mod events;
mod images;
mod kubelet;
mod launcher;
mod ledger;
mod logs;
mod membership;
mod node;
mod pod;
mod roster;
mod state;

pub use config::{Config, Error};
pub use node::run;
pub use runner_server::serving::Identity;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does work that blocks on another thread, so that a slow disk never costs the node its lease.
async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}

//! Ending a run from outside.

use std::sync::{Arc, OnceLock};

use runner_manifest::Reason;
use tokio::sync::Notify;

/// Stops running containers, which still report the fuel and memory that they used.
///
/// Clones share one signal, so one `Stop` can serve all the containers of a pod. A container that
/// starts after the signal ends at once.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<Signal>);

#[derive(Debug, Default)]
struct Signal {
    reason: OnceLock<Reason>,
    given: Notify,
}

impl Stop {
    /// Ends the containers, within one time slice, with `reason`. The first reason given stands.
    pub fn stop(&self, reason: Reason) {
        if self.0.reason.set(reason).is_ok() {
            self.0.given.notify_waiters();
        }
    }

    /// The reason given, if any.
    pub fn reason(&self) -> Option<Reason> {
        self.0.reason.get().copied()
    }

    /// Waits for the signal.
    pub async fn stopped(&self) -> Reason {
        loop {
            let given = self.0.given.notified();
            match self.reason() {
                Some(reason) => return reason,
                None => given.await,
            }
        }
    }
}

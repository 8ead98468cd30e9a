//! Counters for monitoring.

use std::time::Duration;

/// What an engine has done since it started. Every field only rises.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Pods that were admitted.
    pub pods_started: u64,
    /// Pods that succeeded.
    pub pods_succeeded: u64,
    /// Pods that failed.
    pub pods_failed: u64,
    /// Pods that the runner stopped, through no fault of theirs.
    pub pods_stopped: u64,
    /// Pods lost to a fault of the host: the verdict `EXCEPTION`.
    pub pods_lost: u64,
    /// The fuel that containers burned.
    pub fuel_used: u64,
    /// What they wrote to stdout and stderr.
    pub output_bytes: u64,
    /// Commits to the store.
    pub commits: u64,
    /// Commits that the store refused.
    pub commits_failed: u64,
    /// The time spent in commits.
    pub commit_time: Duration,
}

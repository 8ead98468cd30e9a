//! What must outlive a crash.

use std::collections::BTreeMap;

use jiff::Timestamp;
use runner_manifest::IndexSet;
use serde::{Deserialize, Serialize};

use crate::JobId;

/// All that the controller needs, beside the spec, to restore a job. It is opaque: save it with
/// any serde format, self-describing or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobState {
    pub(super) next_sequence: u64,
    pub(super) succeeded: u32,
    pub(super) failed: u32,
    /// The failures before the last retry, which no longer count against `backoffLimit`.
    pub(super) forgiven: u32,
    pub(super) completed_indexes: IndexSet,
    pub(super) failed_indexes: IndexSet,
    /// The backoff of a job without a limit per index.
    pub(super) backoff: Backoff,
    /// The unfinished indexes that have failed before, with a limit per index.
    pub(super) retries: BTreeMap<u32, IndexRetry>,
    /// How often each index, or with `None` the job, was running when its worker died.
    #[serde(with = "as_pairs")]
    pub(super) strikes: BTreeMap<Option<u32>, u32>,
    pub(super) handovers: Vec<Handover>,
    pub(super) start_time: Option<Timestamp>,
    /// Whether a pod has started since the job was created, resumed or retried. If so, the
    /// deadline counts from `start_time`.
    pub(super) deadline_runs: bool,
    pub(super) suspension: Option<Suspension>,
    pub(super) ending: Option<Ending>,
    /// The dependencies that have not completed, with their names once known.
    pub(super) awaited: BTreeMap<JobId, String>,
}

/// A map as a list of pairs, since JSON has no `None` among its keys.
mod as_pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serializer};

    type Strikes = BTreeMap<Option<u32>, u32>;

    pub fn serialize<S: Serializer>(map: &Strikes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Strikes, D::Error> {
        Vec::deserialize(deserializer).map(Strikes::from_iter)
    }
}

impl JobState {
    /// How many pods the job has started, which is the next pod's `sequence`.
    pub fn pods_started(&self) -> u64 {
        self.next_sequence
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Backoff {
    /// Failures in a row, ignored ones included.
    pub streak: u32,
    #[serde(with = "jiff::fmt::serde::timestamp::nanosecond::optional")]
    pub retry_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct IndexRetry {
    /// The failures that count against the limit.
    pub failures: u32,
    pub backoff: Backoff,
    /// Whether the last failure is still kept out of the status, as it is until it is replaced.
    pub unreplaced: bool,
}

/// The restarts in place that a lost pod leaves to its replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Handover {
    pub index: Option<u32>,
    pub restarts: u32,
    pub restart_at: Option<Timestamp>,
}

/// The `Suspended` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Suspension {
    pub holds: bool,
    pub since: Timestamp,
}

/// How the job ends. Once decided it stays, unless the job is retried.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Ending {
    pub succeeded: bool,
    pub reason: String,
    pub message: String,
    pub decided_at: Timestamp,
    /// When the last pod had ended.
    pub finished_at: Option<Timestamp>,
}

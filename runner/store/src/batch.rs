//! The unit of change.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use crate::{PodRecord, RunId};

/// Changes that are stored together.
#[derive(Debug, Default)]
pub struct Batch {
    /// Documents to write, or with `None` to remove.
    pub documents: BTreeMap<String, Option<Vec<u8>>>,
    /// Pods that have ended, each run's in the order of ending.
    pub pods: Vec<(RunId, PodRecord)>,
    /// Output for the runs' logs.
    pub logs: BTreeMap<RunId, LogAppend>,
    /// Runs whose pods and logs go.
    pub removed_runs: BTreeSet<RunId>,
}

/// Bytes for the end of a log.
#[derive(Debug, Default)]
pub struct LogAppend {
    /// Where they go: the log's committed length. What a crash left past it is overwritten.
    pub offset: u64,
    /// The bytes, in order.
    pub pieces: Vec<Bytes>,
}

impl Batch {
    /// Makes this batch, which failed, stand for itself followed by `later`.
    pub fn merge(&mut self, later: Batch) {
        self.documents.extend(later.documents);
        self.pods.extend(later.pods);
        for (run, append) in later.logs {
            let earlier = LogAppend { offset: append.offset, pieces: Vec::new() };
            self.logs.entry(run).or_insert(earlier).pieces.extend(append.pieces);
        }
        for run in later.removed_runs {
            self.remove_run(run);
        }
    }

    /// Removes a run's pods and log, those in this batch too.
    pub fn remove_run(&mut self, run: RunId) {
        self.removed_runs.insert(run);
        self.pods.retain(|(owner, _)| *owner != run);
        self.logs.remove(&run);
    }
}

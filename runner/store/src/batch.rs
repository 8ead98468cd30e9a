//! The unit of change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytes::Bytes;

use crate::{ChunkData, PodRecord, RunId};

/// Changes that are stored together.
#[derive(Debug, Default)]
pub struct Batch {
    /// Documents to write, or with `None` to remove.
    pub documents: BTreeMap<String, Option<Vec<u8>>>,
    /// Output for the runs' logs.
    pub logs: BTreeMap<RunId, LogAppend>,
    pub(crate) removed_runs: BTreeSet<RunId>,
    pods: Vec<PodRow>,
    /// The pods' records, encoded end to end. Handing a few thousand small allocations to the
    /// thread that commits would cost more than encoding them does.
    records: Vec<u8>,
}

/// Bytes for the end of a log.
#[derive(Debug, Default)]
pub struct LogAppend {
    /// Where they go: the log's committed length. What a crash left past it is overwritten.
    pub offset: u64,
    /// The bytes, in order.
    pub pieces: Vec<Bytes>,
}

/// What a store needs to know of a record without decoding it.
#[derive(Debug)]
pub(crate) struct PodRow {
    pub run: RunId,
    pub slot: u64,
    pub ordinal: u64,
    pub succeeded: bool,
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code, reason = "only a file needs a flush"))]
    pub points_into_log: bool,
    record: Range<usize>,
}

impl Batch {
    /// Adds a pod that has ended. A run's pods come in the order of ending.
    pub fn add_pod(&mut self, run: RunId, pod: &PodRecord) {
        let start = self.records.len();
        postcard::to_io(pod, &mut self.records).expect("a record has a known length");
        let mut chunks = pod.attempts.iter().flat_map(|attempt| &attempt.output);
        self.pods.push(PodRow {
            run,
            slot: pod.slot(),
            ordinal: pod.ordinal,
            succeeded: pod.succeeded(),
            points_into_log: chunks.any(|chunk| matches!(chunk.data, ChunkData::Logged(_))),
            record: start..self.records.len(),
        });
    }

    /// The size of the pods' records.
    pub fn record_bytes(&self) -> usize {
        self.records.len()
    }

    /// Removes a run's pods and log, those in this batch too.
    pub fn remove_run(&mut self, run: RunId) {
        self.removed_runs.insert(run);
        self.logs.remove(&run);
    }

    /// Whether it leaves something for [`Store::sweep`](crate::Store::sweep).
    pub fn removes_runs(&self) -> bool {
        !self.removed_runs.is_empty()
    }

    /// Makes this batch, which failed, stand for itself followed by `later`.
    pub fn merge(&mut self, later: Batch) {
        self.documents.extend(later.documents);
        let shift = self.records.len();
        self.records.extend(later.records);
        self.pods.extend(
            later.pods.into_iter().map(|row| PodRow {
                record: row.record.start + shift..row.record.end + shift,
                ..row
            }),
        );
        for (run, append) in later.logs {
            let earlier = LogAppend { offset: append.offset, pieces: Vec::new() };
            self.logs.entry(run).or_insert(earlier).pieces.extend(append.pieces);
        }
        for run in later.removed_runs {
            self.remove_run(run);
        }
    }

    /// The pods to store, each with its encoded record.
    pub(crate) fn pods(&self) -> impl Iterator<Item = (&PodRow, &[u8])> {
        let kept = self.pods.iter().filter(|row| !self.removed_runs.contains(&row.run));
        kept.map(|row| (row, &self.records[row.record.clone()]))
    }
}

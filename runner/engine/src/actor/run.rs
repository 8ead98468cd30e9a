//! The actor's own, changing record of a run.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use runner_control::StopCause;
use runner_executor::{ContainerEnd, ContainerIndex, GroupId, Output, PodId};
use runner_manifest::{Job, JobStatus};
use runner_store::{
    Attempt, Batch, Chunk, ChunkData, Ending, Extent, LogAppend, PodRecord, Stream,
};
use rustc_hash::FxHashMap;

use super::prepare::Preparation;
use crate::definition::Definition;
use crate::documents::{Spec, Tally};
use crate::{JobRun, Notice};

/// A container's last output goes into its record up to this size, which keeps a record within the
/// part of a page that SQLite does not spill.
const INLINE_BYTES_MAX: usize = 384;

/// The notices, and the restarts in place, that a run remembers.
const HISTORY_MAX: usize = 64;

pub(super) struct Run {
    pub definition: Arc<Definition>,
    pub spec: Spec,
    pub tally: Tally,
    pub standing: Standing,
    pub dirt: Dirt,
    pub live: FxHashMap<PodId, LivePod>,
    /// The executor's name for the run while it has pods to run, and the size of its pool there.
    pub group: Option<(GroupId, u32)>,
    /// The host folders that its pods can write to.
    pub written_roots: Vec<PathBuf>,
    pub preparation: Preparation,
    pub share_key: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Current,
    /// A later run has its name, and the controller has forgotten it.
    History,
    /// It is gone from the store, and is here until its last pod has stopped.
    Removed,
}

/// How a run differs from its last commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dirt {
    Clean,
    /// Only in its live pods, which a crash would lose anyway.
    Visible,
    Durable,
}

pub(super) struct LivePod {
    /// Shared with the snapshots that readers hold, and copied when it changes.
    pub record: Arc<PodRecord>,
    pub stop: Option<StopCause>,
}

impl Run {
    pub fn new(definition: Definition, spec: Spec, tally: Tally, standing: Standing) -> Self {
        let (pins, pod) = (&definition.pins, &spec.job.spec.template.spec);
        let mounts = pod.all_containers().flat_map(|container| &container.volume_mounts);
        let volumes =
            mounts.filter(|it| !it.read_only).filter_map(|it| pins.host_volumes.get(&it.name));
        let written = volumes.chain(pins.output.as_ref().map(|output| &output.path));
        Run {
            written_roots: written.map(|path| path.root.clone()).collect(),
            share_key: definition.share_key,
            definition: Arc::new(definition),
            spec,
            tally,
            standing,
            dirt: Dirt::Clean,
            live: FxHashMap::default(),
            group: None,
            preparation: Preparation::default(),
        }
    }

    pub fn job(&self) -> &Job {
        &self.spec.job
    }

    /// What readers see of it.
    pub fn snapshot(&self, status: JobStatus, pods_started: u64, version: u64) -> Arc<JobRun> {
        let mut live: Vec<_> = self.live.values().map(|pod| Arc::clone(&pod.record)).collect();
        live.sort_unstable_by_key(|pod| pod.sequence);
        let open_slot = if self.job().spec.is_indexed() {
            first_open_index(&status).into()
        } else {
            live.first().map_or(pods_started, |pod| pod.sequence)
        };
        Arc::new(JobRun {
            definition: Arc::clone(&self.definition),
            job: Arc::clone(&self.spec.job),
            status,
            version,
            history: Arc::clone(&self.tally.history),
            pods_ended: self.tally.pods_ended,
            usage: self.tally.usage.clone(),
            live,
            is_awaited: self.tally.is_awaited,
            open_slot,
        })
    }

    pub fn begin_retry(&mut self, share_key: u64) {
        // A worker that lingers has the folders open as they were before the user mended them.
        self.share_key = share_key;
        Arc::make_mut(&mut self.tally.history).retried_at.push(self.tally.pods_ended);
    }

    pub fn add_notice(&mut self, notice: Notice) {
        push_bounded(&mut Arc::make_mut(&mut self.tally.history).notices, notice);
    }

    pub fn add_restart(&mut self, pod: PodRecord) {
        push_bounded(&mut Arc::make_mut(&mut self.tally.history).restarts, pod);
    }
}

/// Writes what a container reports into its pod's record and its run's log.
pub(super) struct Recorder<'a> {
    pub definition: &'a Definition,
    pub tally: &'a mut Tally,
    pub batch: &'a mut Batch,
}

impl Recorder<'_> {
    pub fn output(&mut self, attempt: &mut Attempt, output: Output) {
        for (stream, bytes) in [(Stream::Stdout, output.stdout), (Stream::Stderr, output.stderr)] {
            if bytes.is_empty() {
                continue;
            }
            self.tally.usage.output_bytes += bytes.len() as u64;
            // The copy lets go of the executor's buffer, which holds a whole batch.
            let data = if attempt.ending.is_some() && bytes.len() <= INLINE_BYTES_MAX {
                ChunkData::Inline(Bytes::copy_from_slice(&bytes))
            } else {
                ChunkData::Logged(self.append(bytes))
            };
            attempt.push(Chunk { stream, data });
        }
    }

    pub fn ending(&mut self, attempt: &mut Attempt, end: ContainerEnd) {
        let (ended, usage) = (end.termination, &mut self.tally.usage);
        usage.fuel_used = usage.fuel_used.saturating_add(ended.fuel_used);
        usage.peak_memory_bytes = usage.peak_memory_bytes.max(ended.memory_peak_bytes);
        usage.run_time = usage.run_time.saturating_add(ended.duration);
        attempt.ending = Some(Ending {
            reason: ended.reason,
            exit_code: ended.exit_code,
            message: ended.message,
            duration: ended.duration,
            fuel_used: ended.fuel_used,
            peak_memory_bytes: ended.memory_peak_bytes,
        });
        self.output(attempt, end.output);
    }

    fn append(&mut self, bytes: Bytes) -> Extent {
        let extent = Extent { offset: self.tally.log_bytes, len: bytes.len() as u64 };
        self.tally.log_bytes += extent.len;
        let first = LogAppend { offset: extent.offset, pieces: Vec::new() };
        self.batch.logs.entry(self.definition.id).or_insert(first).pieces.push(bytes);
        extent
    }
}

/// Records a start of a container. As in Kubernetes, only the start before it is kept beside it.
pub(super) fn begin_attempt(
    pod: &mut PodRecord,
    container: ContainerIndex,
    restarts: u32,
    now: Timestamp,
) {
    pod.attempts.retain(|it| {
        it.container != container || (it.ending.is_some() && it.restarts + 1 >= restarts)
    });
    let output = Vec::new();
    pod.attempts.push(Attempt {
        container,
        restarts,
        started_at: now,
        ending: None,
        restart_in: None,
        output,
    });
}

/// The start of `container` that a report is about.
pub(super) fn running_attempt(
    pod: &mut PodRecord,
    container: ContainerIndex,
    now: Timestamp,
) -> &mut Attempt {
    let last = pod.attempts.iter().rposition(|it| it.container == container);
    let running = last.filter(|at| pod.attempts[*at].ending.is_none()).unwrap_or_else(|| {
        // A container that could not even start reports only its end.
        begin_attempt(pod, container, last.map_or(0, |at| pod.attempts[at].restarts + 1), now);
        pod.attempts.len() - 1
    });
    &mut pod.attempts[running]
}

/// The first index that has neither succeeded nor failed for good.
fn first_open_index(status: &JobStatus) -> u32 {
    let mut index = 0;
    loop {
        let incomplete = status.completed_indexes.next_absent(index);
        index = status.failed_indexes.as_ref().map_or(incomplete, |it| it.next_absent(incomplete));
        if index == incomplete {
            return index;
        }
    }
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == HISTORY_MAX {
        list.pop_front();
    }
    list.push_back(item);
}

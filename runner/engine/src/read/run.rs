//! A run of a job, as it was at one commit.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use runner_executor::Walls;
use runner_manifest::{Digest, Job, JobStatus, keys, parse_pod_name};
use runner_store::{PodRecord, RunId};
use serde::{Deserialize, Serialize};

use crate::definition::Definition;

/// One run of a job at one moment. All that it shows has been committed to the store.
#[derive(Clone, Debug)]
pub struct JobRun {
    pub(crate) definition: Arc<Definition>,
    /// Without its status.
    pub(crate) job: Arc<Job>,
    pub(crate) status: JobStatus,
    pub(crate) version: u64,
    pub(crate) history: Arc<History>,
    pub(crate) pods_ended: u64,
    pub(crate) usage: JobUsage,
    pub(crate) live: Vec<Arc<PodRecord>>,
    pub(crate) is_awaited: bool,
    /// No pod with a lower slot will start, unless the job is retried.
    pub(crate) open_slot: u64,
}

/// The parts of a run's past that seldom change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub notices: VecDeque<Notice>,
    pub walls: Option<Walls>,
    /// How many pods had ended at each retry.
    pub retried_at: Vec<u64>,
    /// The latest failures of containers that restart in place, each as a pod with that one attempt.
    #[serde(skip)]
    pub restarts: VecDeque<PodRecord>,
}

/// Something that happened to a job, as `describe` lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The resource version at which it happened. No two notices share one.
    pub version: u64,
    /// When it happened.
    pub time: Timestamp,
    /// Whether somebody should look.
    pub warning: bool,
    /// One word, such as `Suspended`.
    pub reason: String,
    /// A sentence. It may quote a guest, so escape it on a terminal.
    pub message: String,
}

/// What a run's ended containers and pods add up to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobUsage {
    /// The fuel that they burned.
    pub fuel_used: u64,
    /// The most memory that one container held.
    pub peak_memory_bytes: u64,
    /// The sum of their running times.
    pub run_time: Duration,
    /// All that they wrote to stdout and stderr.
    pub output_bytes: u64,
    /// How many pods failed, by reason.
    pub failures: BTreeMap<String, u64>,
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The pods that run.
    pub active: u32,
    /// The pods that succeeded.
    pub succeeded: u32,
    /// The pods that failed.
    pub failed: u32,
    /// The indexes that failed for good.
    pub failed_indexes: u32,
    /// The successes that it needs; `None` for a work queue.
    pub completions: Option<u32>,
    /// Whether it is suspended.
    pub suspended: bool,
}

impl JobRun {
    /// The run's id.
    pub fn id(&self) -> RunId {
        self.definition.id
    }

    /// Which run of its name this is, from 1.
    pub fn number(&self) -> u32 {
        self.definition.number
    }

    /// The resource version of its last change.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The folder of its manifest.
    pub fn folder(&self) -> Option<&Path> {
        self.definition.folder.as_deref()
    }

    /// The job's metadata and spec. Its status is [`status`](Self::status).
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The job's status.
    pub fn status(&self) -> &JobStatus {
        &self.status
    }

    /// The whole object, as Kubernetes would give it.
    pub fn to_job(&self) -> Job {
        let mut job = Job { status: self.status.clone(), ..Job::clone(&self.job) };
        job.metadata.resource_version = self.version.to_string();
        job.metadata.annotations.insert(keys::RUN.into(), self.number().to_string());
        job
    }

    /// Its counts.
    pub fn progress(&self) -> Progress {
        let (spec, status) = (&self.job.spec, &self.status);
        Progress {
            active: status.active,
            succeeded: status.succeeded,
            failed: status.failed,
            failed_indexes: status.failed_indexes.as_ref().map_or(0, |indexes| indexes.len()),
            completions: spec.completions(),
            suspended: spec.is_suspended() && !status.is_finished(),
        }
    }

    /// Its latest notices, oldest first.
    pub fn notices(&self) -> impl DoubleEndedIterator<Item = &Notice> {
        self.history.notices.iter()
    }

    /// What it has used.
    pub fn usage(&self) -> &JobUsage {
        &self.usage
    }

    /// The kernel's walls around its worker. `None` before its first pod, and without workers.
    pub fn walls(&self) -> Option<Walls> {
        self.history.walls
    }

    /// Each `image` as it is written, and the module that it was pinned to.
    pub fn images(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.definition.pins.images.iter().map(|(name, image)| (name.as_str(), image.digest))
    }

    /// How many of its pods have ended. Their ordinals are the numbers below this one.
    pub fn pods_ended(&self) -> u64 {
        self.pods_ended
    }

    /// What is remembered of it once it is gone: not its inputs, which may be a million.
    pub(crate) fn tombstone(&self) -> Arc<Self> {
        let Definition { id, number, .. } = *self.definition;
        let definition = Arc::new(Definition::new(id, number, None, Default::default(), 0));
        Arc::new(JobRun { definition, history: Arc::default(), ..self.clone() })
    }

    /// Whether no pod will start in any of these slots, unless the job is retried.
    pub(crate) fn is_settled(&self, slots: &RangeInclusive<u64>) -> bool {
        let (status, only) = (&self.status, u32::try_from(*slots.start()).ok());
        let has_ended = |index| {
            status.completed_indexes.contains(index)
                || status.failed_indexes.as_ref().is_some_and(|failed| failed.contains(index))
        };
        *slots.end() < self.open_slot
            || (slots.start() == slots.end() && only.is_some_and(has_ended))
    }

    /// The index and sequence number that a pod of this name would have.
    pub(crate) fn place_of_pod(&self, name: &str) -> Option<(Option<u32>, u64)> {
        parse_pod_name(&self.job.metadata.name, self.job.spec.is_indexed(), name, self.id().0)
    }
}

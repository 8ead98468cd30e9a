//! What a follower of jobs is told.

use std::time::Duration;

use runner_control::Waiting;
use runner_manifest::Job;
use runner_store::RunId;
use serde::{Deserialize, Serialize};

use super::walk::Walk;
use crate::{JobUsage, Notice, Output, PodSummary, Progress};

/// Something that a followed job did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobEvent {
    /// Its counts changed. Changes in quick succession come as one.
    Progress(Progress),
    /// It cannot start a pod, for this reason; or with `None`, it no longer waits.
    Waiting(Option<Box<Waiting>>),
    /// It has a new entry in its list of events.
    Notice(Notice),
    /// A pod failed, or a container that then restarts in place.
    Failure(Box<Failure>),
    /// Its pods wrote this.
    Output(Output),
    /// It is `Complete` or `Failed`, and all of its output has been given. This is its last event.
    Finished(Box<Job>, JobUsage),
    /// It was deleted or replaced. This is its last event.
    Deleted,
}

/// A failed attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The pod, with the reason and exit code of this attempt.
    pub pod: PodSummary,
    /// The last lines that the container wrote. Escape them on a terminal.
    pub tail: String,
    /// The wait before the next try, if there is one.
    pub retry_in: Option<Duration>,
    /// Whether the next try is in the same pod.
    pub in_place: bool,
}

/// Which output a follower is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OutputMode {
    /// That of each successful attempt, once and whole: job after job, each in index order.
    #[default]
    Results,
    /// That of every attempt, as it is written. A pod that runs again writes again.
    Stream,
    /// None.
    Silent,
}

/// How far a follower has come in one job. The default is the beginning.
///
/// A follower that starts from the cursor of the last [`Update`] that another was given goes on
/// exactly where that one stopped, also after the runner has restarted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub(crate) walk: Walk,
    /// The output of pods that ended before this ordinal is left out.
    pub(crate) results_from: u64,
    /// How many of the job's retries the walk takes in. It is set by the first step.
    pub(crate) retries: Option<usize>,
    /// The failures of pods that ended before this ordinal have been given, or are old.
    pub(crate) failures_from: u64,
    /// Pods that ended before this ordinal are streamed only if they succeeded.
    pub(crate) attempts_from: u64,
    /// Notices and restarts up to this version have been given, or are old.
    pub(crate) version: u64,
}

/// New events of one job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// The job's run.
    pub run: RunId,
    /// The events, in order.
    pub events: Vec<JobEvent>,
    /// The place after them.
    pub cursor: Cursor,
}

impl Cursor {
    /// For the whole result of a run that has come this far, and for what else it does from now on.
    pub(crate) fn joining(pods_ended: u64, version: u64) -> Self {
        Cursor {
            failures_from: pods_ended,
            attempts_from: pods_ended,
            version,
            ..Cursor::default()
        }
    }
}

//! How a pod ended, and how its job counted that.

use std::time::Duration;

use crate::JobId;

/// How a pod ended.
#[derive(Clone, Copy, Debug)]
pub enum PodOutcome<'a> {
    /// Every container exited with 0.
    Succeeded,
    /// It failed, or was stopped.
    Failed {
        /// The pod's name, for the message of a `FailJob` rule.
        pod_name: &'a str,
        /// The containers that ran, init containers first.
        exits: &'a [ContainerExit<'a>],
    },
}

/// How one container of a failed pod ended.
#[derive(Clone, Copy, Debug)]
pub struct ContainerExit<'a> {
    /// The container's name.
    pub name: &'a str,
    /// Its exit code.
    pub exit_code: i32,
    /// Whether it is an init container.
    pub init: bool,
}

/// Which of its job's counts a pod went into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// `succeeded`: this pod's output is the result, and its work never runs again.
    Succeeded,
    /// `failed`. A pod stopped because its job failed is here even if it exited with 0.
    Failed,
    /// Neither: it was ignored by a rule, lost, or stopped through no fault of its own. If it
    /// exited with 0 all the same, its output must not be used, since its work may run again.
    NotCounted,
}

/// What a pod's end meant for its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counted {
    /// The pod's job.
    pub job: JobId,
    /// How the pod was counted.
    pub count: Count,
    /// The time until its work is tried again, if it failed or was lost and will be.
    pub retry_in: Option<Duration>,
}

//! What the controller asks of its driver.

use std::time::Duration;

use runner_manifest::Resources;

use crate::{JobId, PodId, Waiting};

/// One thing for the driver to do. Carry them out in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Start a pod, and report its end exactly once, with
    /// [`pod_ended`](crate::Controller::pod_ended) or [`pod_lost`](crate::Controller::pod_lost).
    StartPod(PodStart),
    /// Stop a live pod. It holds its resources until its end is reported.
    StopPod {
        /// The pod's job.
        job: JobId,
        /// The pod to stop.
        pod: PodId,
        /// Why.
        cause: StopCause,
    },
    /// Get the job ready to run, then call [`prepared`](crate::Controller::prepared),
    /// [`prepare`](crate::Controller::prepare) to ask for more,
    /// [`preparation_lost`](crate::Controller::preparation_lost) or
    /// [`fail_job`](crate::Controller::fail_job). It comes once the job could start a pod, and
    /// again if the job finishes and is then retried.
    Prepare {
        /// The job to prepare.
        job: JobId,
        /// What is reserved for it: what was asked, or all that its queue can ever have if less.
        granted: Resources,
    },
    /// The job's `ttlSecondsAfterFinished` has passed: remove it.
    Expired {
        /// The finished job.
        job: JobId,
    },
    /// A removed job's last pod has ended, and the controller has forgotten the job.
    Gone {
        /// The removed job.
        job: JobId,
    },
    /// Something for the job's list of events.
    Notice {
        /// The job concerned.
        job: JobId,
        /// What happened.
        notice: Notice,
    },
}

/// A pod that has been admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodStart {
    /// The pod's job.
    pub job: JobId,
    /// The new pod.
    pub pod: PodId,
    /// Its number within the job, from 0. It never goes back, across restores and retries.
    pub sequence: u64,
    /// Its completion index, in an Indexed job.
    pub index: Option<u32>,
    /// The counted failures of that index so far, in a job with `backoffLimitPerIndex`.
    pub index_failures: Option<u32>,
    /// The restarts in place that it takes over from a pod that was lost.
    pub restarts: u32,
    /// What remains of that pod's wait for its next restart. Wait this long before starting.
    pub delay: Duration,
    /// The job is suspected of killing its worker, so this is its only live pod. Do not let it
    /// share a worker with another job's pods.
    pub isolate: bool,
}

/// Why the controller stops a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    /// Its job passed `activeDeadlineSeconds`. The pod counts as failed.
    DeadlineExceeded,
    /// Its job failed for another reason. The pod counts as failed.
    JobFailed,
    /// Its job met its success policy.
    JobSucceeded,
    /// Its job was suspended.
    Suspended,
    /// Its job was scaled down.
    ScaledDown,
    /// It was deleted by hand.
    PodDeleted,
    /// Its job was removed.
    JobRemoved,
}

/// An event in a job's life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The job cannot start a pod, for a new kind of reason. Each kind is reported at most once a
    /// minute; [`Controller::waiting`](crate::Controller::waiting) is always current.
    Waiting(Box<Waiting>),
    /// The job was suspended, or created so.
    Suspended,
    /// The job was resumed.
    Resumed,
    /// A failed job runs again: it was retried, or the dependency that held it was.
    Retried,
    /// The job has its `Complete` or `Failed` condition, and no live pod.
    Finished {
        /// Whether it is `Complete`.
        succeeded: bool,
        /// The condition's reason: one of [`reasons`](crate::reasons), or the driver's own.
        reason: String,
        /// The condition's message.
        message: String,
    },
}

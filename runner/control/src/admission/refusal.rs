//! Submissions, and the reasons to refuse one.

use runner_manifest::{Priority, Resources};

use super::{QUEUES_MAX, Verdict};
use crate::JobId;

/// One new job of an apply. See [`JobSetup::demand`](crate::JobSetup::demand).
#[derive(Clone, Copy, Debug)]
pub struct Demand<'a> {
    /// The job's display name.
    pub name: &'a str,
    /// Its queue.
    pub queue: &'a str,
    /// Its priority.
    pub priority: Priority,
    /// What each of its pods holds.
    pub need: Resources,
    /// The path, in the pod's spec, of a request or limit that is zero.
    pub zero_resource: Option<&'a str>,
    /// A job that the same apply removes, whose place among the pending this one may take.
    pub replaces: Option<JobId>,
}

/// Why an apply is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// A job's pod could never start: it asks for zero, cannot fit, names an unknown queue, or a
    /// judge says so.
    #[error("LIMIT_ERROR: job \"{job}\": {reason}")]
    Limit {
        /// Its position among the jobs that were checked.
        position: usize,
        /// Its display name.
        job: String,
        /// A sentence with the numbers.
        reason: String,
    },
    /// The apply alone has more jobs than a queue ever accepts at once.
    #[error(
        "LIMIT_ERROR: {jobs} jobs are applied to queue \"{queue}\", which accepts {pending_max} at \
         a time; apply fewer at once, or raise its pendingMax"
    )]
    TooManyJobs {
        /// The queue.
        queue: String,
        /// The apply's jobs for it.
        jobs: usize,
        /// Its cap.
        pending_max: usize,
    },
    /// A queue has no room for the apply's jobs now. Check again once a job starts or ends.
    #[error(
        "NOT_OK: queue \"{queue}\" has {pending} accepted jobs that have not started, and allows \
         {pending_max}"
    )]
    QueueFull {
        /// The queue.
        queue: String,
        /// Its jobs that have not started.
        pending: usize,
        /// Its cap.
        pending_max: usize,
    },
    /// The apply's own queues cannot be set.
    #[error("LIMIT_ERROR: {0}")]
    Queue(#[from] QueueError),
}

impl Refusal {
    /// [`Verdict::NotOk`] if the same apply may be accepted later, or else [`Verdict::LimitError`].
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::QueueFull { .. } => Verdict::NotOk,
            _ => Verdict::LimitError,
        }
    }
}

/// Why a queue cannot be set or removed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueueError {
    /// There would be more than [`QUEUES_MAX`].
    #[error("there can be at most {QUEUES_MAX} queues, counting \"default\"")]
    TooMany,
    /// The queues' guarantees together would exceed the pool.
    #[error("the queues would be guaranteed {guaranteed} in all, but the pool has {pool}")]
    Overcommitted {
        /// The sum of the guarantees, in the resource that is short.
        guaranteed: String,
        /// The pool, in the same.
        pool: String,
    },
    /// There is no such queue.
    #[error("queue \"{0}\" does not exist")]
    Unknown(String),
    /// It still has jobs.
    #[error(
        "queue \"{queue}\" has {jobs} unfinished {} first",
        if *jobs == 1 { "job; wait for it or delete it" } else { "jobs; wait for them or delete them" }
    )]
    InUse {
        /// The queue.
        queue: String,
        /// How many of its jobs have not finished.
        jobs: usize,
    },
}

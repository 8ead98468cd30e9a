//! What admission tells users: why a job waits, and how full the pool is.

use std::fmt;

use jiff::Timestamp;
use runner_manifest::{Priority, Resources};
use serde::{Deserialize, Serialize};

/// The answer to "may this pod start?", from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    /// Yes: its resources are reserved.
    Ok,
    /// Later.
    NotOk,
    /// The host is at fault. It is tried again, and the job is not charged.
    Exception,
    /// Never.
    LimitError,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "OK",
            Self::NotOk => "NOT_OK",
            Self::Exception => "EXCEPTION",
            Self::LimitError => "LIMIT_ERROR",
        })
    }
}

/// One of the two resources in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Resource {
    /// Counted in millicores.
    Cpu,
    /// Counted in bytes.
    Memory,
}

/// The kind of thing that a job waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitCause {
    /// Room in the pool, or in its shared part.
    Pool,
    /// Room under its queue's maximum.
    Queue,
    /// The pod fits, but the room is kept for a job that is ahead of it.
    Claim,
    /// Its turn.
    Order,
    /// Fewer live pods than [`LIVE_PODS_MAX`](crate::LIVE_PODS_MAX).
    PodCap,
    /// The consent of a [`Judge`](crate::Judge).
    Judge,
    /// The next try after a host fault.
    Fault,
    /// The next try after a failed pod.
    Backoff,
    /// Another job's completion.
    Dependency,
    /// The end of its preparation.
    Preparation,
    /// A `parallelism` above 0.
    Parallelism,
}

/// Why a job is not starting a pod, at the moment of asking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// The job's display name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// Its queue.
    pub queue: String,
    /// Its priority.
    pub priority: Priority,
    /// Its live pods. Above 0, the job is running and merely wants more.
    pub active: u32,
    /// The verdict on its next pod.
    pub verdict: Verdict,
    /// What it waits for.
    pub cause: WaitCause,
    /// The same as a sentence, such as "needs 512Mi, 256Mi free".
    pub reason: String,
    /// The resource that is short, if one is.
    pub resource: Option<Resource>,
    /// How much of it the pod needs, in millicores or bytes.
    pub needed: Option<u64>,
    /// How much of it the pod could have now.
    pub free: Option<u64>,
    /// The display name of a job that is in the way.
    pub blocking_job: Option<String>,
    /// When the wait began.
    pub since: Timestamp,
    /// When the next try is due, if time alone decides.
    pub until: Option<Timestamp>,
}

/// How full the pool is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolUsage {
    /// The pool's size.
    pub capacity: Resources,
    /// What live pods and preparations hold. Above `capacity` only just after it shrank.
    pub used: Resources,
    /// What nobody holds.
    pub free: Resources,
    /// The live pods and preparations.
    pub pods: usize,
}

/// How full one queue is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueUsage {
    /// The queue's name.
    pub name: String,
    /// What is kept for it alone.
    pub guaranteed: Resources,
    /// The most that it can hold, given its maximum and the other queues' guarantees.
    pub max: Resources,
    /// What it holds.
    pub used: Resources,
    /// How much more it could hold now.
    pub free: Resources,
    /// Its jobs that are accepted and have not started a pod.
    pub pending: usize,
    /// The cap on those.
    pub pending_max: Option<usize>,
    /// Its jobs that stand in line for room.
    pub waiting: usize,
}

/// How full the pool and each queue are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The whole pool.
    pub pool: PoolUsage,
    /// The queues, by name.
    pub queues: Vec<QueueUsage>,
}

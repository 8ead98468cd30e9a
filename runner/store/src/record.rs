//! What is kept of a pod.
//!
//! These types are stored with postcard, which has no field names: a change to any of them is a
//! change of the stored format, and needs a migration.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use runner_manifest::Reason;
use serde::{Deserialize, Serialize};

/// One run of a job. An id is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub u64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A pod: its place in the job, its containers' starts, and where their output lies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodRecord {
    /// How many of the run's pods started before this one.
    pub sequence: u64,
    /// How many of the run's pods ended before this one. Zero while it runs.
    pub ordinal: u64,
    /// The resource version at which the pod last changed.
    pub version: u64,
    /// The completion index, in an Indexed job.
    pub index: Option<u32>,
    /// The earlier failures of this index, in a job that limits them.
    pub index_failures: Option<u32>,
    /// When the pod was admitted.
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::required")]
    pub started_at: Timestamp,
    /// How the pod ended, or `None` while it runs.
    pub outcome: Option<Outcome>,
    /// The latest starts of its containers, oldest first.
    pub attempts: Vec<Attempt>,
}

impl PodRecord {
    /// The pod's place in the job's output: its index, or else its sequence number.
    pub fn slot(&self) -> u64 {
        self.index.map_or(self.sequence, u64::from)
    }

    /// Whether the pod ended and counts as a completion.
    pub fn succeeded(&self) -> bool {
        self.outcome == Some(Outcome::Succeeded)
    }
}

/// How a pod ended, as its job counts it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Every container completed.
    Succeeded,
    /// A container failed, or the pod as a whole did.
    Failed {
        /// Why the pod failed, where that is no single container's ending.
        cause: Option<Box<Cause>>,
        /// The wait before the job tries again, if it will.
        retry_in: Option<Duration>,
    },
    /// The runner stopped the pod, for a suspension, a scale-down or the end of its job.
    Stopped,
}

/// Why a pod as a whole failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// The pod's `status.reason`.
    pub reason: String,
    /// The pod's `status.message`.
    pub message: String,
}

/// One start of one container.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The container's place in the pod, init containers first.
    pub container: u16,
    /// How often the container had started before.
    pub restarts: u32,
    /// When it started.
    #[serde(with = "jiff::fmt::serde::timestamp::microsecond::required")]
    pub started_at: Timestamp,
    /// How it ended, or `None` while it runs.
    pub ending: Option<Ending>,
    /// The wait before the container starts again in the same pod, if it does.
    pub restart_in: Option<Duration>,
    /// What it wrote, in order.
    pub output: Vec<Chunk>,
}

impl Attempt {
    /// Adds a chunk, joining it to the last one where the two lie side by side in the log.
    pub fn push(&mut self, chunk: Chunk) {
        if let Some(Chunk { stream, data: ChunkData::Logged(last) }) = self.output.last_mut()
            && let ChunkData::Logged(next) = &chunk.data
            && *stream == chunk.stream
            && last.offset + last.len == next.offset
        {
            last.len += next.len;
        } else {
            self.output.push(chunk);
        }
    }

    /// The size of its output, both streams together.
    pub fn output_bytes(&self) -> u64 {
        self.output.iter().map(Chunk::size_bytes).sum()
    }
}

/// How a container ended, as the host saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// The kind of ending.
    pub reason: Reason,
    /// The guest's own exit code, or that of the reason.
    pub exit_code: i32,
    /// An explanation, such as a backtrace, or nothing. It may hold a guest's text.
    pub message: String,
    /// How long the container ran.
    pub duration: Duration,
    /// The fuel that it burned.
    pub fuel_used: u64,
    /// The most memory that it held.
    pub peak_memory_bytes: u64,
}

/// One of a container's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A stretch of one stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    /// The stream that it was written to.
    pub stream: Stream,
    /// Its bytes, or where they are.
    pub data: ChunkData,
}

impl Chunk {
    /// The number of bytes in the chunk.
    pub fn size_bytes(&self) -> u64 {
        match &self.data {
            ChunkData::Inline(bytes) => bytes.len() as u64,
            ChunkData::Logged(extent) => extent.len,
        }
    }
}

/// Where a chunk's bytes are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ChunkData {
    /// In the record. A job that prints little then needs no log file, nor a flush of one.
    Inline(Bytes),
    /// In the run's log.
    Logged(Extent),
}

/// A range of a run's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The first byte.
    pub offset: u64,
    /// The number of bytes.
    pub len: u64,
}

//! Records and logs of jobs, in memory or in SQLite and log files.
//!
//! A store holds three things: *documents*, which are the engine's own and opaque here; one
//! [`PodRecord`] for each pod that has ended; and one append-only log for each run of a job, which
//! all of that run's pods share. All change arrives as a [`Batch`], which is stored whole or not
//! at all. Calls block, so an async caller makes them on a blocking thread.

mod batch;
mod error;
mod memory;
mod record;
#[cfg(feature = "sqlite")]
mod sqlite;

use bytes::Bytes;

pub use batch::{Batch, LogAppend};
pub use error::StoreError;
pub use memory::MemoryStore;
pub use record::{
    Attempt, Cause, Chunk, ChunkData, Ending, Extent, Outcome, PodRecord, RunId, Stream,
};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;

/// Where the engine keeps what it has done. One caller writes, and any number read.
pub trait Store: Send + Sync {
    /// Stores all of `batch` or none of it. A batch that failed may be committed again.
    fn commit(&self, batch: &Batch) -> Result<(), StoreError>;

    /// Frees a bounded part of what removed runs left behind, and says whether more is left.
    /// Until then, their pods and logs can still be read.
    fn sweep(&self) -> Result<bool, StoreError>;

    /// The document under `key`.
    fn document(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError>;

    /// The documents whose keys start with `prefix`, in the order of their keys.
    fn documents(&self, prefix: &str) -> Result<Vec<Vec<u8>>, StoreError>;

    /// Up to `limit` of a run's pods.
    fn pods(&self, run: RunId, scan: Scan, limit: usize) -> Result<Vec<PodRecord>, StoreError>;

    /// Opens a run's log for reading.
    fn log(&self, run: RunId) -> Result<Box<dyn Log + '_>, StoreError>;

    /// How much the store can hold, and how much of that is free.
    fn space(&self) -> Result<Space, StoreError>;
}

/// A run's log.
pub trait Log {
    /// The bytes of `extent`, which must have been committed.
    fn read(&self, extent: Extent) -> Result<Bytes, StoreError>;
}

/// An order in which to read a run's pods, and the first place to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// By [`PodRecord::slot`], and within a slot in the order of ending.
    BySlot {
        /// The first slot.
        slot: u64,
        /// The least ordinal within that first slot.
        ordinal: u64,
    },
    /// In the order of ending.
    ByEnding {
        /// The least ordinal.
        ordinal: u64,
    },
    /// In the order of ending, without the pods that succeeded, and at no cost for them.
    Unsuccessful {
        /// The least ordinal.
        ordinal: u64,
    },
}

/// The size of what a store lies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    /// The whole disk, or the bound of a store in memory.
    pub capacity_bytes: u64,
    /// What can still be written.
    pub free_bytes: u64,
}

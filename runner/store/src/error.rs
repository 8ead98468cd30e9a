//! What can go wrong in a store.

use std::path::PathBuf;

/// A store could not be opened, read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// There is no room for the write. Nothing stored was harmed.
    #[error("the disk that holds {} is full", .path.display())]
    Full {
        /// The file that could not grow.
        path: PathBuf,
    },
    /// A file does not hold what this program wrote.
    #[error(
        "{} is damaged ({detail}) and was left as it is; restore it, or move it away to start anew",
        .path.display()
    )]
    Damaged {
        /// The damaged file.
        path: PathBuf,
        /// What is wrong with it.
        detail: String,
    },
    /// A later release wrote the database.
    #[error(
        "{} has format {found}, from a newer runner, and was left as it is; this one reads formats up to {known}",
        .path.display()
    )]
    Newer {
        /// The database.
        path: PathBuf,
        /// Its format version.
        found: u32,
        /// The latest format version that this release reads.
        known: u32,
    },
    /// The operating system refused a read or a write.
    #[error("cannot use {}: {detail}", .path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's words.
        detail: String,
    },
    /// The run was removed while it was being read.
    #[error("the job's logs have been deleted")]
    Removed,
}

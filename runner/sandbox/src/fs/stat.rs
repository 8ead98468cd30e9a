//! What a guest learns of a file.

use std::fs::FileTimes;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, SystemTime};

use cap_std::fs::{FileType, Metadata, MetadataExt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    /// `/dev/null`.
    Device,
    /// A host's FIFO, socket or device, which cannot be opened; or a stream.
    Other,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Other,
        }
    }
}

/// Times count from the Unix epoch.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stat {
    pub kind: Kind,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub size: u64,
    pub accessed: Duration,
    pub modified: Duration,
    pub changed: Duration,
}

impl Stat {
    /// For something that is not on the host.
    pub fn invented(kind: Kind, inode: u64, size: usize) -> Self {
        let (accessed, modified, changed) = Default::default();
        Self { kind, device: 0, inode, links: 1, size: size as u64, accessed, modified, changed }
    }

    /// What tells it from every other file.
    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }
}

impl From<Metadata> for Stat {
    fn from(metadata: Metadata) -> Self {
        let time = |seconds: i64, nanos: i64| {
            Duration::new(seconds.try_into().unwrap_or(0), nanos.try_into().unwrap_or(0))
        };
        Self {
            kind: metadata.file_type().into(),
            device: metadata.dev(),
            inode: metadata.ino(),
            links: metadata.nlink(),
            size: metadata.len(),
            accessed: time(metadata.atime(), metadata.atime_nsec()),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// An inode number for a clean path that is not on the host.
pub(super) fn invented_inode(path: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(path)
}

/// New times for a file. `None` leaves one as it is.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    pub accessed: Option<SystemTime>,
    pub modified: Option<SystemTime>,
}

impl From<Times> for FileTimes {
    fn from(times: Times) -> Self {
        let new = times.accessed.map_or(Self::new(), |time| Self::new().set_accessed(time));
        times.modified.map_or(new, |time| new.set_modified(time))
    }
}

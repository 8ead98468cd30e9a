//! What a guest's filesystem is made of.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use cap_std::fs::Dir;

use crate::HeldFile;
use crate::fs::path::{PATH_BYTES_MAX, names};

/// The volume that [`Scratch::open`] is asked for as `/tmp`. No manifest can use this name.
pub const TMP_VOLUME: &str = ".tmp";

/// Whether a guest may change what is mounted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Every change fails with `EROFS`.
    ReadOnly,
    /// The guest may create, write, rename and remove, but make no links.
    ReadWrite,
    /// As `ReadWrite`, with links. Only for scratch space that is deleted with its pod.
    ReadWriteWithLinks,
}

/// What appears at a mount's path.
#[derive(Debug, Clone)]
pub enum Source {
    /// A host folder. Nothing outside it can be reached, by `..` or by links.
    Folder(Arc<Dir>),
    /// One host file, opened when the guest first asks for it. Its siblings stay invisible.
    File {
        /// A folder that holds the file, at any depth.
        folder: Arc<Dir>,
        /// The file, relative to `folder`, which it cannot lead out of.
        path: PathBuf,
        /// The file, if it is open already. It is then served even after the host replaces it.
        held: Option<Arc<HeldFile>>,
    },
    /// A folder of the pod's [`Scratch`] space, asked for when the guest first uses it.
    Scratch {
        /// The name given to [`Scratch::open`].
        volume: Arc<str>,
        /// A folder or file inside the volume; a folder is made if nothing is there. Empty for the
        /// whole volume.
        sub_path: PathBuf,
    },
    /// A read-only folder in memory. The keys are relative paths, such as `conf/app.ini`.
    MemoryFolder(Arc<BTreeMap<String, Bytes>>),
    /// A read-only file in memory.
    MemoryFile(Bytes),
    /// An empty file that discards what is written to it.
    Null,
}

/// Lends a pod its private folders. A pod that touches none of them never calls this.
pub trait Scratch: Send + Sync {
    /// The host folder of `volume`: empty when the pod first asks, and the same one after that.
    ///
    /// A container asks once for each mount. An error ends its run with a
    /// [`HostFault`](crate::HostFault).
    fn open(&self, volume: &str) -> io::Result<Arc<Dir>>;
}

/// A [`Source`] at a guest path.
#[derive(Debug, Clone)]
pub struct Mount {
    /// Without `.`, `..`, and leading, trailing or doubled slashes. Empty for the root.
    pub(crate) path: String,
    pub(crate) source: Source,
    pub(crate) access: Access,
}

/// Why a [`Mount`] cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum MountError {
    /// The path has a `..` or a NUL in it.
    #[error("the mount path {0:?} must not contain `..` or a NUL")]
    BadPath(String),
    /// The path is longer than a guest can name.
    #[error("a mount path is longer than {PATH_BYTES_MAX} bytes")]
    PathTooLong,
    /// A file was to be mounted at `/`.
    #[error("only a folder can be mounted at /")]
    FileAtRoot,
}

impl Mount {
    /// Puts `source` at the guest's `path`. Parent folders that no mount provides appear empty and
    /// read-only. Sources in memory are read-only whatever `access` says.
    pub fn new(path: &str, source: Source, access: Access) -> Result<Self, MountError> {
        if path.len() > PATH_BYTES_MAX {
            return Err(MountError::PathTooLong);
        }
        let names: Vec<_> = names(path).collect();
        if names.contains(&"..") || path.contains('\0') {
            return Err(MountError::BadPath(path.to_owned()));
        }
        let is_file = matches!(source, Source::File { .. } | Source::MemoryFile(_) | Source::Null);
        if is_file && names.is_empty() {
            return Err(MountError::FileAtRoot);
        }
        let in_memory = matches!(source, Source::MemoryFolder(_) | Source::MemoryFile(_));
        let access = if in_memory { Access::ReadOnly } else { access };
        Ok(Self { path: names.join("/"), source, access })
    }
}

/// A set of mounts that many containers share. Cloning it copies one pointer.
///
/// It always has `/tmp` and `/dev/null`, unless other mounts take those paths.
#[derive(Debug, Clone)]
pub struct Mounts(pub(crate) Arc<[Mount]>);

impl Mounts {
    /// The standard mounts and then `mounts`. At equal paths, the last one wins.
    pub fn new(mounts: impl IntoIterator<Item = Mount>) -> Self {
        let tmp = Source::Scratch { volume: TMP_VOLUME.into(), sub_path: PathBuf::new() };
        let standard = [
            Mount { path: "tmp".into(), source: tmp, access: Access::ReadWriteWithLinks },
            Mount { path: "dev/null".into(), source: Source::Null, access: Access::ReadWrite },
        ];
        Self(standard.into_iter().chain(mounts).collect())
    }
}

impl Default for Mounts {
    fn default() -> Self {
        Self::new([])
    }
}

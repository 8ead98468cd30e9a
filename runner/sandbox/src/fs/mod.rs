//! The filesystem that a guest sees, and every rule about it.
//!
//! A path is first made clean ([`path`]), then matched to a mount ([`locate`]). Only what is left
//! of it goes to the host, through cap-std, which keeps it inside the mount's folder.

mod change;
mod file;
mod links;
mod listing;
mod locate;
pub(crate) mod path;
mod stat;

use std::sync::Arc;

use rustix::io::Errno;

pub use self::file::HeldFile;
pub(crate) use self::file::{File, OpenOptions, Position};
pub(crate) use self::listing::{Entry, Listing};
use self::locate::{HostPath, Place};
pub(crate) use self::stat::{Kind, Stat, Times};
use crate::failure::Outcome;
use crate::fuel::price;
use crate::{Mount, Mounts, Scratch, Storage};

/// The most files, folders and listings that a guest may hold open.
pub(crate) const OPEN_MAX: usize = 256;

pub(crate) struct Filesystem {
    mounts: Mounts,
    own_mounts: Vec<Mount>,
    /// A clean path other than the root.
    working_dir: Option<Arc<str>>,
    scratch: Arc<dyn Scratch>,
    /// The scratch mounts used so far, by their number among all mounts.
    opened_scratch: Vec<(usize, HostPath)>,
    storage: Storage,
    refused: bool,
    /// Each open thing holds a clone.
    permits: Option<Permit>,
    fuel_owed: u64,
}

type Permit = Arc<()>;

/// Something that a guest has open.
#[derive(Clone)]
pub(crate) enum Node {
    File(Arc<File>),
    Folder(Folder),
}

/// An open folder. It is only a path, so it holds nothing on the host.
#[derive(Clone)]
pub(crate) struct Folder {
    /// A clean path, or `None` for the root, which then costs no allocation.
    path: Option<Arc<str>>,
    /// Whether names that exist in the root lead there instead: see [`Filesystem::preopens`].
    also_root: bool,
    _permit: Option<Permit>,
}

impl Folder {
    const ROOT: Self = Self { path: None, also_root: false, _permit: None };

    pub fn at<'a>(&'a self, path: &'a str) -> At<'a> {
        At { folder: self, path }
    }

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }
}

/// A path as a guest gives it.
#[derive(Clone, Copy)]
pub(crate) struct At<'a> {
    folder: &'a Folder,
    path: &'a str,
}

impl At<'_> {
    /// Whether the way that it is spelled rules out a file.
    fn names_a_folder(&self) -> bool {
        self.path.ends_with('/') || self.path.ends_with("/.")
    }
}

impl Filesystem {
    pub fn new(
        mounts: Mounts,
        own_mounts: Vec<Mount>,
        working_dir: Option<&str>,
        scratch: Arc<dyn Scratch>,
        storage: Storage,
    ) -> Self {
        let working_dir = working_dir.and_then(|folder| path::join("", folder).ok());
        Self {
            mounts,
            own_mounts,
            working_dir: working_dir.filter(|folder| !folder.is_empty()).map(Arc::from),
            scratch,
            opened_scratch: Vec::new(),
            storage,
            refused: false,
            permits: None,
            fuel_owed: 0,
        }
    }

    /// The absolute working folder, unless it is the root.
    pub fn working_dir(&self) -> Option<String> {
        self.working_dir.as_ref().map(|folder| format!("/{folder}"))
    }

    /// The folders that a guest starts with, and their names.
    ///
    /// WASI has no working folder. Go reads `PWD` and asks `/` for absolute paths. wasi-libc takes
    /// the last of these for all paths, and asks it for `a` whether the program said `a` or `/a`.
    /// So `.` leads to the root for names that exist there, and to the working folder for the rest.
    pub fn preopens(&self) -> impl Iterator<Item = (&'static str, Folder)> + use<> {
        let working = (self.working_dir.clone())
            .map(|path| (".", Folder { path: Some(path), also_root: true, _permit: None }));
        [("/", Folder::ROOT)].into_iter().chain(working)
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Whether the guest was ever denied storage.
    pub fn refused(&self) -> bool {
        self.refused
    }

    /// The fuel for the work done since the last call.
    pub fn take_fuel(&mut self) -> u64 {
        std::mem::take(&mut self.fuel_owed)
    }

    pub fn stat_at(&mut self, at: At<'_>, follow: bool) -> Outcome<Stat> {
        let follow = follow || at.names_a_folder();
        let path = self.resolve(at, follow)?;
        let stat = self.locate(&path)?.stat(&path, follow)?;
        if at.names_a_folder() && stat.kind != Kind::Folder {
            return Err(Errno::NOTDIR.into());
        }
        Ok(stat)
    }

    pub fn stat(&mut self, node: &Node) -> Outcome<Stat> {
        match node {
            Node::Folder(folder) => self.stat_at(folder.at("."), true),
            Node::File(file) => {
                self.fuel_owed += price::SYSTEM_CALL;
                file.stat()
            }
        }
    }

    pub fn read_link(&mut self, at: At<'_>) -> Outcome<String> {
        let path = self.resolve(at, false)?;
        match self.locate(&path)? {
            Place::Host(host) if !host.pinned => {
                // cap-std refuses an absolute target, which would tell of the host's folders.
                let target = host.folder.read_link(&host.path)?;
                Ok(target.into_os_string().into_string().map_err(|_| Errno::ILSEQ)?)
            }
            Place::Missing => Err(Errno::NOENT.into()),
            _ => Err(Errno::INVAL.into()),
        }
    }

    /// The clean path that `at` leads to, through a link at its end if `follow`.
    fn resolve(&mut self, at: At<'_>, follow: bool) -> Outcome<String> {
        self.fuel_owed += price::PATH + at.path.len() as u64 * price::BYTE;
        let from_root = match path::names(at.path).next() {
            Some(first) if at.folder.also_root && first != ".." => self.exists(first)?,
            _ => false,
        };
        let path = path::join(if from_root { "" } else { at.folder.path() }, at.path)?;
        self.through_links(path, follow)
    }

    fn exists(&mut self, path: &str) -> Outcome<bool> {
        Ok(match self.locate(path)? {
            Place::Missing => false,
            Place::Host(host) => host.pinned || host.folder.symlink_metadata(&host.path).is_ok(),
            _ => true,
        })
    }

    fn permit(&mut self) -> Outcome<Permit> {
        let permits = self.permits.get_or_insert_default();
        if Arc::strong_count(permits) > OPEN_MAX {
            return Err(Errno::MFILE.into());
        }
        Ok(Arc::clone(permits))
    }

    /// Takes `bytes` of storage for `change`, and returns them if it fails.
    fn paying<T>(&mut self, bytes: u64, change: impl FnOnce() -> std::io::Result<T>) -> Outcome<T> {
        if !self.storage.take(bytes) {
            self.refused = true;
            return Err(Errno::NOSPC.into());
        }
        Ok(change().inspect_err(|_| self.storage.give_back(bytes))?)
    }
}

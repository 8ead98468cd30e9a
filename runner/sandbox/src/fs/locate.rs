//! From a clean path to what is there.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cap_std::fs::{Dir, Metadata, OpenOptions};
use rustix::io::Errno;

use super::stat::invented_inode;
use super::{Filesystem, HeldFile, Kind, Stat, path};
use crate::failure::{Halt, Outcome};
use crate::{Access, Mount, Source};

pub(super) type MemoryFiles = Arc<BTreeMap<String, Bytes>>;

pub(super) enum Place {
    /// A path on the host, where something may or may not be.
    Host(HostPath),
    /// A folder that is there only because mounts lie below it.
    Junction,
    /// The files whose keys start with `prefix`.
    MemoryFolder {
        files: MemoryFiles,
        prefix: String,
    },
    MemoryFile(Bytes),
    Null,
    /// Nothing, and nothing can be made here.
    Missing,
}

#[derive(Clone)]
pub(super) struct HostPath {
    pub folder: Arc<Dir>,
    pub path: PathBuf,
    /// Stands in for whatever is at the path now.
    held: Option<Arc<HeldFile>>,
    pub access: Access,
    /// The number of its mount.
    pub mount: usize,
    /// Whether the pod has paid for all that is in this mount, and nobody else can open it. Only
    /// then does removing something give storage back.
    pub private: bool,
    /// Whether it is a mount point or lies above one, and so cannot be removed or replaced.
    pub pinned: bool,
}

impl Place {
    pub fn stat(&self, path: &str, follow: bool) -> Outcome<Stat> {
        let invented = |kind, size| Ok(Stat::invented(kind, invented_inode(path), size));
        match self {
            Self::Host(host) => Ok(host.stat(follow)?),
            Self::Junction | Self::MemoryFolder { .. } => invented(Kind::Folder, 0),
            Self::MemoryFile(bytes) => invented(Kind::File, bytes.len()),
            Self::Null => invented(Kind::Device, 0),
            Self::Missing => Err(Errno::NOENT.into()),
        }
    }

    /// The host path, if the guest may change what is there.
    pub fn writable(self) -> Outcome<HostPath> {
        match self {
            Self::Host(host) if host.access != Access::ReadOnly => Ok(host),
            _ => Err(Errno::ROFS.into()),
        }
    }
}

impl HostPath {
    pub fn stat(&self, follow: bool) -> io::Result<Stat> {
        let metadata = match &self.held {
            Some(held) => Metadata::from_file(&held.file),
            None if follow || self.pinned => self.folder.metadata(&self.path),
            None => self.folder.symlink_metadata(&self.path),
        };
        metadata.map(Stat::from)
    }

    pub fn open(&self, how: &OpenOptions) -> io::Result<Arc<HeldFile>> {
        match &self.held {
            Some(held) => Ok(Arc::clone(held)),
            None => self.folder.open_with(&self.path, how).map(HeldFile::new),
        }
    }

    /// As [`Self::stat`], with `None` if nothing is there.
    pub fn find(&self, follow: bool) -> io::Result<Option<Stat>> {
        match self.stat(follow) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    /// Goes from a mount point to `rest` inside it.
    fn descend(mut self, rest: &str) -> Outcome<Place> {
        if !rest.is_empty() {
            if self.path != Path::new(".") {
                return Err(Errno::NOTDIR.into());
            }
            self.path = rest.into();
            self.pinned = false;
        }
        Ok(Place::Host(self))
    }
}

impl Filesystem {
    pub(super) fn all_mounts(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.0.iter().chain(&self.own_mounts)
    }

    pub(super) fn has_mounts_below(&self, path: &str) -> bool {
        self.all_mounts()
            .any(|mount| path::inside(&mount.path, path).is_some_and(|r| !r.is_empty()))
    }

    /// The mount that `path` lies in, with its number and the rest of the path.
    pub(super) fn innermost_mount<'a>(&self, path: &'a str) -> Option<(usize, &Mount, &'a str)> {
        (self.all_mounts().enumerate())
            .filter_map(|(number, mount)| Some((number, mount, path::inside(path, &mount.path)?)))
            .max_by_key(|(_, mount, _)| mount.path.len())
    }

    pub(super) fn locate(&mut self, path: &str) -> Outcome<Place> {
        let place = self.locate_in_mount(path);
        if !self.has_mounts_below(path) {
            return place;
        }
        Ok(match place? {
            Place::Host(host) if host.stat(false).is_ok_and(|stat| stat.kind == Kind::Folder) => {
                Place::Host(HostPath { pinned: true, ..host })
            }
            folder @ Place::MemoryFolder { .. } => folder,
            _ => Place::Junction,
        })
    }

    /// Looks in the innermost mount that covers `path`.
    pub(super) fn locate_in_mount(&mut self, path: &str) -> Outcome<Place> {
        let Some((number, mount, rest)) = self.innermost_mount(path) else {
            return Ok(Place::Missing);
        };
        let mount_point = |folder, path, private| HostPath {
            folder,
            path,
            held: None,
            access: mount.access,
            mount: number,
            private,
            pinned: true,
        };
        match &mount.source {
            Source::Folder(folder) => {
                mount_point(Arc::clone(folder), ".".into(), false).descend(rest)
            }
            Source::Scratch { volume, sub_path } => {
                if let Some((_, host)) = self.opened_scratch.iter().find(|(n, _)| *n == number) {
                    return host.clone().descend(rest);
                }
                let volume = self.scratch.open(volume).map_err(Halt::Host)?;
                let (folder, path) = enter(volume, sub_path)?;
                let host = mount_point(folder, path, true);
                self.opened_scratch.push((number, host.clone()));
                host.descend(rest)
            }
            Source::MemoryFolder(files) => Ok(locate_in_memory(files, rest)),
            _ if !rest.is_empty() => Err(Errno::NOTDIR.into()),
            Source::File { folder, path, held } => {
                let host = mount_point(Arc::clone(folder), path.clone(), false);
                Ok(Place::Host(HostPath { held: held.clone(), ..host }))
            }
            Source::MemoryFile(bytes) => Ok(Place::MemoryFile(bytes.clone())),
            Source::Null => Ok(Place::Null),
        }
    }
}

/// The mount point for `sub_path` of a scratch volume: a file in the volume, or a folder itself.
fn enter(volume: Arc<Dir>, sub_path: &Path) -> io::Result<(Arc<Dir>, PathBuf)> {
    if sub_path.as_os_str().is_empty() {
        return Ok((volume, ".".into()));
    }
    match volume.metadata(sub_path) {
        Ok(metadata) if metadata.is_file() => return Ok((volume, sub_path.into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => volume.create_dir_all(sub_path)?,
        _ => {}
    }
    Ok((Arc::new(volume.open_dir(sub_path)?), ".".into()))
}

fn locate_in_memory(files: &MemoryFiles, rest: &str) -> Place {
    if let Some(bytes) = files.get(rest) {
        return Place::MemoryFile(bytes.clone());
    }
    let prefix = if rest.is_empty() { String::new() } else { format!("{rest}/") };
    if rest.is_empty() || key_below(files, &prefix, &prefix).is_some() {
        Place::MemoryFolder { files: Arc::clone(files), prefix }
    } else {
        Place::Missing
    }
}

/// The first key from `start` on, without `prefix`, if it has that prefix.
pub(super) fn key_below<'a>(files: &'a MemoryFiles, prefix: &str, start: &str) -> Option<&'a str> {
    let (key, _) = files.range::<str, _>((Bound::Included(start), Bound::Unbounded)).next()?;
    key.strip_prefix(prefix)
}

//! Moves what a pod left in `/out` to the output folder: whole, and over nothing but its job's own files.
//!
//! `/out` is a hidden folder inside the output folder, so one rename publishes it. Everything in it
//! is first marked with its owner, size and time. A later run replaces a result only if all of it
//! still matches those marks.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, MetadataExt, OpenOptions};

use super::or_dot;
use super::remove::remove_tree;
use crate::message::{PodFailure, PodReason};
use crate::platform;

/// How deeply folders may nest in `/out`.
const DEPTH_MAX: usize = 64;

/// An open output folder.
pub(crate) struct Destination {
    pub folder: Arc<Dir>,
    /// For messages.
    pub path: PathBuf,
    pub owner: String,
    pub staging_prefix: String,
}

impl Destination {
    fn staging_name(&self) -> PathBuf {
        format!("{}{:016x}", self.staging_prefix, fastrand::u64(..)).into()
    }

    /// The mark of an entry that this job wrote and nobody has changed.
    fn mark(&self, entry: &File) -> io::Result<String> {
        let now = entry.metadata()?;
        if now.is_dir() {
            return Ok(self.owner.clone());
        }
        Ok(format!("{} {} {}.{:09}", self.owner, now.len(), now.mtime(), now.mtime_nsec()))
    }

    /// Checks that nothing in `folder`, which is `within` the earlier result `target`, would be lost.
    fn check_replaceable(
        &self,
        folder: &Dir,
        target: &Path,
        within: &Path,
        has_copy: &impl Fn(&Path, &File) -> bool,
    ) -> Result<(), PublishError> {
        for entry in folder.entries()? {
            let name = entry?.file_name();
            let path = within.join(&name);
            let conflict = || PublishError::Conflict(self.path.join(target).join(&path));
            let entry = open_plain(folder, Path::new(&name))?.ok_or_else(conflict)?;
            let is_ours = platform::has_mark(&entry, self.mark(&entry)?.as_bytes());
            if !is_ours && !has_copy(&path, &entry) {
                return Err(conflict());
            }
            if entry.metadata()?.is_dir() {
                let folder = Dir::from_std_file(entry.into_std());
                self.check_replaceable(&folder, target, &path, has_copy)?;
            }
        }
        Ok(())
    }

    /// Removes the earlier result `target` of a pod that has none now, if all of it is the job's own.
    pub fn withdraw(&self, target: &Path) -> Result<(), PodFailure> {
        self.try_withdraw(target).map_err(|error| {
            let place = self.path.join(target);
            let message = format!("cannot remove the earlier result {}: {error}", place.display());
            PodFailure { reason: PodReason::OutputFailed, message }
        })
    }

    fn try_withdraw(&self, target: &Path) -> io::Result<()> {
        let Ok(earlier) = self.folder.open_dir_nofollow(target) else { return Ok(()) };
        // No result is empty, so an empty folder is someone else's.
        if earlier.entries()?.next().is_none()
            || self.check_replaceable(&earlier, target, Path::new(""), &|_, _| false).is_err()
        {
            return Ok(());
        }
        let aside = self.staging_name();
        self.folder.rename(target, &self.folder, &aside)?;
        // The owner of the workspace tries again, and says so if it fails too.
        let _ = remove_tree(&self.folder, &aside);
        Ok(())
    }
}

/// One pod's `/out`. Dropping it, which may take long, removes whatever was not published.
pub(crate) struct Staging {
    destination: Arc<Destination>,
    /// What to remove from the destination in the end.
    name: Option<PathBuf>,
    pub folder: Arc<Dir>,
}

#[derive(Debug, thiserror::Error)]
enum PublishError {
    #[error("{} is in the way: this job did not write it, or it has changed since", .0.display())]
    Conflict(PathBuf),
    #[error("its folders nest more than {DEPTH_MAX} deep")]
    TooDeep,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Staging {
    pub fn new(destination: Arc<Destination>) -> io::Result<Self> {
        let name = destination.staging_name();
        destination.folder.create_dir(&name)?;
        let folder = Arc::new(destination.folder.open_dir(&name)?);
        Ok(Self { destination, name: Some(name), folder })
    }

    /// Makes the contents the folder `target` of the destination. With none, there is no such folder.
    pub fn publish(&mut self, target: &Path) -> Result<(), PodFailure> {
        self.try_publish(target).map_err(|error| {
            let place = self.destination.path.join(target);
            let message = format!("cannot move /out to {}: {error}", place.display());
            match error {
                PublishError::Conflict(_) => PodFailure {
                    reason: PodReason::OutputConflict,
                    message: message + "; move it away, or choose another output folder",
                },
                _ => PodFailure { reason: PodReason::OutputFailed, message },
            }
        })
    }

    fn try_publish(&mut self, target: &Path) -> Result<(), PublishError> {
        if self.mark_all(&self.folder, 0)? == 0 {
            return Ok(self.destination.try_withdraw(target)?);
        }
        let destination = self.destination.clone();
        let (Some(parent), Some(leaf), Some(name)) =
            (target.parent(), target.file_name(), self.name.clone())
        else {
            return Err(io::Error::from(io::ErrorKind::InvalidFilename).into());
        };
        destination.folder.create_dir_all(parent)?;
        let (parent, leaf) = (destination.folder.open_dir(or_dot(parent))?, Path::new(leaf));
        // This replaces an empty folder, and nothing else.
        let Err(error) = destination.folder.rename(&name, &parent, leaf) else {
            self.name = None;
            return Ok(());
        };
        match parent.symlink_metadata(leaf) {
            Ok(found) if found.is_dir() => {
                let has_copy = |path: &Path, old: &File| self.has_copy(path, old).unwrap_or(false);
                let earlier = parent.open_dir_nofollow(leaf)?;
                destination.check_replaceable(&earlier, target, Path::new(""), &has_copy)?;
            }
            Ok(_) => return Err(PublishError::Conflict(destination.path.join(target))),
            Err(_) => return Err(error.into()),
        }
        if platform::exchange(&destination.folder, &name, &parent, leaf).is_err() {
            let aside = destination.staging_name();
            parent.rename(leaf, &destination.folder, &aside)?;
            destination.folder.rename(&name, &parent, leaf)?;
            self.name = Some(aside);
        }
        Ok(())
    }

    /// Marks everything in `folder`, and counts its entries.
    fn mark_all(&self, folder: &Dir, depth: usize) -> Result<usize, PublishError> {
        if depth > DEPTH_MAX {
            return Err(PublishError::TooDeep);
        }
        let mut count = 0;
        for entry in folder.entries()? {
            let name = entry?.file_name();
            let Some(entry) = open_plain(folder, Path::new(&name))? else {
                folder.remove_file(name)?;
                continue;
            };
            count += 1;
            // Where marks cannot be kept, a later run replaces only what it would write again.
            let _ = platform::set_mark(&entry, self.destination.mark(&entry)?.as_bytes());
            if entry.metadata()?.is_dir() {
                self.mark_all(&Dir::from_std_file(entry.into_std()), depth + 1)?;
            }
        }
        Ok(count)
    }

    /// Whether `/out` has, at `path`, a folder where `old` is one, or else a file with the same bytes.
    fn has_copy(&self, path: &Path, old: &File) -> io::Result<bool> {
        if old.metadata()?.is_dir() {
            return Ok(self.folder.is_dir(path));
        }
        let (mut old, mut new) = (BufReader::new(old), BufReader::new(self.folder.open(path)?));
        loop {
            let (left, right) = (old.fill_buf()?, new.fill_buf()?);
            let common = left.len().min(right.len());
            if common == 0 || left[..common] != right[..common] {
                return Ok(left.is_empty() && right.is_empty());
            }
            old.consume(common);
            new.consume(common);
        }
    }
}

/// Opens a regular file or a folder. Anything else, a link included, is `None`.
fn open_plain(folder: &Dir, name: &Path) -> io::Result<Option<File>> {
    let found = folder.symlink_metadata(name)?;
    if !found.is_file() && !found.is_dir() {
        return Ok(None);
    }
    folder
        .open_with(name, OpenOptions::new().read(true).nonblock(true).follow(FollowSymlinks::No))
        .map(Some)
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            // The owner of the workspace tries again, and says so if it fails too.
            let _ = remove_tree(&self.destination.folder, name);
        }
    }
}

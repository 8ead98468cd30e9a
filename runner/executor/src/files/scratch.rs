//! A pod's private folders: made when it first uses them, and passed on, emptied, to the next pod.

use std::io;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use cap_fs_ext::{DirExt, SystemTimeSpec};
use cap_std::fs::Dir;
use runner_sandbox::Scratch;

use super::output::{Destination, Staging};
use super::remove::{empty, remove_tree};
use crate::host::Site;
use crate::lock;

/// The scratch volume that is mounted at `/out`. No manifest can use this name.
pub(crate) const OUT_VOLUME: &str = ".out";

/// A folder whose own size has grown past this is not reused: its size would tell of the last pod.
const REUSED_FOLDER_BYTES_MAX: u64 = 4096;

/// The private folders of one group's pods.
pub(crate) struct Folders {
    site: Arc<dyn Site>,
    destination: Option<Arc<Destination>>,
    free: Mutex<Vec<Folder>>,
}

impl Folders {
    pub fn new(site: Arc<dyn Site>, destination: Option<Destination>) -> Arc<Self> {
        Arc::new(Self { site, destination: destination.map(Arc::new), free: Mutex::default() })
    }

    fn take(&self) -> io::Result<Folder> {
        if let Some(folder) = lock(&self.free).pop() {
            return Ok(folder);
        }
        let parent = self.site.scratch_folder()?;
        let name = PathBuf::from(format!("{:016x}", fastrand::u64(..)));
        parent.create_dir(&name)?;
        Ok(Folder { handle: Arc::new(parent.open_dir(&name)?), parent, name })
    }
}

/// One scratch folder, removed on drop.
struct Folder {
    parent: Arc<Dir>,
    name: PathBuf,
    handle: Arc<Dir>,
}

impl Folder {
    /// Makes it like new, and tells whether that worked.
    fn reset(&self) -> bool {
        let now = || {
            Some(SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(SystemTime::now())))
        };
        empty(&self.handle).is_ok()
            && self
                .handle
                .dir_metadata()
                .is_ok_and(|folder| folder.len() <= REUSED_FOLDER_BYTES_MAX)
            && self.parent.set_symlink_times(&self.name, now(), now()).is_ok()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The owner of the workspace tries again, and says so if it fails too.
        let _ = remove_tree(&self.parent, &self.name);
    }
}

/// What one pod has asked for so far.
pub(crate) struct PodScratch {
    folders: Arc<Folders>,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    volumes: Vec<(String, Folder)>,
    out: Option<Staging>,
}

impl PodScratch {
    pub fn new(folders: Arc<Folders>) -> Arc<Self> {
        Arc::new(Self { folders, used: Mutex::default() })
    }

    pub fn is_used(&self) -> bool {
        let used = lock(&self.used);
        !used.volumes.is_empty() || used.out.is_some()
    }

    /// Publishes `/out` as `target`, even if it is unused. Takes time in proportion to what is there.
    pub fn publish(&self, target: &Path) -> Result<(), crate::PodFailure> {
        match &mut lock(&self.used).out {
            Some(out) => out.publish(target),
            None => self.folders.destination.as_ref().map_or(Ok(()), |it| it.withdraw(target)),
        }
    }

    /// Takes `/out` away, so that the next to ask gets an empty one.
    pub fn take_output(&self) -> Option<Staging> {
        lock(&self.used).out.take()
    }

    /// Removes all that the pod wrote and did not publish. Takes time in proportion to that.
    pub fn clean(&self) {
        let Used { volumes, out } = mem::take(&mut *lock(&self.used));
        drop(out);
        for (_, folder) in volumes {
            if folder.reset() {
                lock(&self.folders.free).push(folder);
            }
        }
    }
}

impl Scratch for PodScratch {
    fn open(&self, volume: &str) -> io::Result<Arc<Dir>> {
        let mut used = lock(&self.used);
        if let (OUT_VOLUME, Some(destination)) = (volume, &self.folders.destination) {
            let out = match &mut used.out {
                Some(out) => out,
                none => none.insert(Staging::new(destination.clone())?),
            };
            return Ok(out.folder.clone());
        }
        if let Some((_, folder)) = used.volumes.iter().find(|(name, _)| name == volume) {
            return Ok(folder.handle.clone());
        }
        let folder = self.folders.take()?;
        let handle = folder.handle.clone();
        used.volumes.push((volume.to_owned(), folder));
        Ok(handle)
    }
}

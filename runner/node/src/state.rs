//! The node's folder in the state directory.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::Error;

const NAME_BYTES_MAX: usize = 63;

/// A node's folder, which this process alone uses for as long as the value lives.
pub(crate) struct StateFolder {
    pub path: PathBuf,
    /// Tells this node from another of the same name.
    pub machine_id: String,
    /// The size of the disk that the folder is on.
    pub disk_bytes: u64,
    _lock: File,
}

impl StateFolder {
    pub fn open(state_dir: &Path, name: &str) -> Result<Self, Error> {
        check_name(name)?;
        let path = state_dir.join("nodes").join(name);
        let pods = path.join("pods");
        DirBuilder::new().recursive(true).mode(0o700).create(&pods).map_err(Error::at(&pods))?;
        let lock = File::create(path.join("lock")).map_err(Error::at(&path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::NameTaken { name: name.into(), holder: "a node that runs on this machine" }
            }
            TryLockError::Error(cause) => Error::at(&path)(cause),
        })?;
        let machine_id = machine_id(&path.join("machine-id")).map_err(Error::at(&path))?;
        let disk = rustix::fs::statvfs(&path).map_err(|cause| Error::at(&path)(cause.into()))?;
        Ok(Self {
            path,
            machine_id,
            disk_bytes: disk.f_blocks.saturating_mul(disk.f_frsize),
            _lock: lock,
        })
    }

    /// Holds one folder for each pod, named by its uid.
    pub fn pods(&self) -> PathBuf {
        self.path.join("pods")
    }
}

/// The name becomes a folder's and a label's value. The cluster has the last word on it.
fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    if name.len() <= NAME_BYTES_MAX
        && name.starts_with(is_plain)
        && name.chars().all(|it| is_plain(it) || "-.".contains(it))
    {
        return Ok(());
    }
    let rule =
        format!("a node's name has 1 to {NAME_BYTES_MAX} lower-case letters, digits, `-` and `.`");
    Err(Error::setting(format!("the name {name:?}"), rule))
}

fn machine_id(file: &Path) -> io::Result<String> {
    if let Some(id) = fs::read_to_string(file).ok().filter(|id| !id.is_empty()) {
        return Ok(id);
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    let id = hex::encode(random);
    fs::write(file, &id)?;
    Ok(id)
}

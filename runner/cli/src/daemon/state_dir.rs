//! The state directory: where it is, who may enter it, and the files by which processes meet there.

use std::fs::{self, DirBuilder, File, Metadata, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

use crate::platform;

pub const HOME_VARIABLE: &str = "RUNNER_HOME";
const CONFIG: &str = "config.yaml";
const DAEMON_LOCK: &str = "daemon.lock";
const SOCKET: &str = "daemon.sock";
/// The longest address of a Unix socket that every system takes.
const SOCKET_PATH_BYTES_MAX: usize = 103;

/// A state directory that exists and is this user's alone.
#[derive(Debug)]
pub struct StateDir {
    path: PathBuf,
    folder: File,
}

impl StateDir {
    /// Opens the user's state directory, making it if need be.
    pub fn open() -> Result<Self> {
        Self::at(locate()?)
    }

    /// Opens the state directory at `path`, making it if need be.
    pub fn at(path: PathBuf) -> Result<Self> {
        let folder = open_private(&path)
            .with_context(|| format!("cannot use {} as the state directory", path.display()))?;
        Ok(Self { path, folder })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn config_file(&self) -> PathBuf {
        self.path.join(CONFIG)
    }

    pub fn log_file(&self) -> PathBuf {
        self.path.join("daemon.log")
    }

    /// A daemon removes this file when it ends in good order, so one that is left marks a crash.
    pub fn pid_file(&self) -> PathBuf {
        self.path.join("daemon.pid")
    }

    pub fn pid(&self) -> Option<u32> {
        fs::read_to_string(self.pid_file()).ok()?.trim().parse().ok()
    }

    /// The socket's path, valid in this process while `self` lives.
    pub fn socket(&self) -> PathBuf {
        let plain = self.path.join(SOCKET);
        if plain.as_os_str().len() <= SOCKET_PATH_BYTES_MAX {
            return plain;
        }
        platform::short_path(&self.folder, &self.path).join(SOCKET)
    }

    /// Takes the lock that a daemon holds all its life, unless one does.
    pub fn try_lock_daemon(&self) -> Result<Option<File>> {
        let file = self.lock_file(DAEMON_LOCK)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).context("cannot lock the state directory")
            }
        }
    }

    /// The file whose lock a client holds while it starts a daemon, so that the others need not.
    pub fn start_lock_file(&self) -> Result<File> {
        self.lock_file("start.lock")
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        let opened = File::options().append(true).create(true).mode(0o600).open(&path);
        opened.with_context(|| format!("cannot open {}", path.display()))
    }
}

fn locate() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os(HOME_VARIABLE).filter(|path| !path.is_empty()) {
        return std::path::absolute(path).context("cannot make RUNNER_HOME absolute");
    }
    let folders = etcetera::base_strategy::choose_native_strategy()
        .context("there is no home folder; set RUNNER_HOME to a folder for the runner's state")?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("runner"))
}

/// Whoever can write in the folder can run native code as its owner, through the compile cache.
fn open_private(path: &Path) -> Result<File> {
    ensure!(!path.exists() || path.is_dir(), "it is not a folder");
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let folder = File::open(path)?;
    let metadata = folder.metadata()?;
    ensure!(
        metadata.uid() == rustix::process::geteuid().as_raw(),
        "it belongs to another user; set RUNNER_HOME to a folder of your own"
    );
    if metadata.mode() & 0o077 != 0 {
        ensure!(
            may_close(path, &metadata)?,
            "other users can enter it; set RUNNER_HOME to a new folder, or `chmod 700` this one"
        );
        folder.set_permissions(Permissions::from_mode(0o700))?;
    }
    Ok(folder)
}

/// Whether an open folder is plainly meant for the runner, and no stranger can have filled it.
fn may_close(path: &Path, metadata: &Metadata) -> Result<bool> {
    let (is_shared, is_world_writable) =
        (metadata.mode() & 0o1000 != 0, metadata.mode() & 0o002 != 0);
    let mut names = fs::read_dir(path)?.flatten().map(|entry| entry.file_name());
    if is_world_writable {
        return Ok(!is_shared && names.next().is_none());
    }
    Ok(path.join(DAEMON_LOCK).exists() || names.all(|name| name == CONFIG))
}

//! Who owns which temporary files, so that all of them go, also after a crash.
//!
//! Each worker, or the one process that runs pods itself, has a workspace in the scratch folder:
//!
//! ```text
//! NAME/            scratch space, which the worker may write
//! NAME.N.output    the path of an output folder that may hold its `.runner-NAME-*` staging folders
//! ```

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use tempfile::TempDir;
use tokio_util::task::TaskTracker;

use super::remove::remove_tree;
use super::{make_private_folder, or_dot};
use crate::executor::SetupError;
use crate::lock;
use crate::template::HostPath;

/// The folder that holds an executor's workspaces.
pub(crate) struct ScratchRoot {
    configured: Option<PathBuf>,
    temporary: Mutex<Option<TempDir>>,
}

impl ScratchRoot {
    /// Takes over `configured`, and removes what a crash left there in one of `chores`.
    pub fn new(configured: Option<PathBuf>, chores: &TaskTracker) -> Result<Arc<Self>, SetupError> {
        let take_over = |path: PathBuf| {
            remove_leftovers(&path, chores)
                .and_then(|()| std::path::absolute(&path))
                .map_err(|source| SetupError::Folder { path, source })
        };
        Ok(Arc::new(Self {
            configured: configured.map(take_over).transpose()?,
            temporary: Mutex::default(),
        }))
    }

    fn path(&self) -> io::Result<PathBuf> {
        if let Some(path) = &self.configured {
            return Ok(path.clone());
        }
        let mut temporary = lock(&self.temporary);
        let folder = match &mut *temporary {
            Some(folder) => folder,
            none => none.insert(tempfile::Builder::new().prefix("runner-scratch-").tempdir()?),
        };
        make_private_folder(folder.path())?;
        Ok(folder.path().to_owned())
    }
}

fn remove_leftovers(path: &Path, chores: &TaskTracker) -> io::Result<()> {
    make_private_folder(path)?;
    let root = Dir::open_ambient_dir(path, ambient_authority())?;
    let leftovers: Vec<OsString> =
        root.entries()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    if !leftovers.is_empty() {
        chores.spawn_blocking(move || {
            leftovers.iter().for_each(|name| remove_entry(&root, Path::new(name)))
        });
    }
    Ok(())
}

/// One owner's temporary files. Nothing is made until asked for, and dropping it, which may take
/// long, removes everything.
pub(crate) struct Workspace {
    root: Arc<ScratchRoot>,
    name: String,
    made: Mutex<Made>,
}

#[derive(Default)]
struct Made {
    /// In the scratch root.
    entries: BTreeSet<String>,
    outputs: BTreeSet<HostPath>,
}

impl Workspace {
    pub fn new(root: Arc<ScratchRoot>) -> Self {
        Self { root, name: format!("{:016x}", fastrand::u64(..)), made: Mutex::default() }
    }

    /// Makes the folder for scratch space.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        let path = self.root.path()?.join(&self.name);
        lock(&self.made).entries.insert(self.name.clone());
        std::fs::create_dir_all(&path)?;
        Ok(path)
    }

    /// Notes that staging folders may appear in `output`, and gives the start of their names.
    pub fn staging_prefix(&self, output: &HostPath) -> io::Result<String> {
        let mut made = lock(&self.made);
        if !made.outputs.contains(output) {
            let note = format!("{}.{}.output", self.name, made.outputs.len());
            std::fs::write(self.root.path()?.join(&note), serde_json::to_vec(output)?)?;
            made.entries.insert(note);
            made.outputs.insert(output.clone());
        }
        Ok(staging_prefix(&self.name))
    }

    /// Whether dropping it has nothing to do.
    pub fn is_unused(&self) -> bool {
        lock(&self.made).entries.is_empty()
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if !self.is_unused()
            && let Ok(root) =
                self.root.path().and_then(|path| Dir::open_ambient_dir(path, ambient_authority()))
        {
            lock(&self.made).entries.iter().for_each(|name| remove_entry(&root, Path::new(name)));
        }
    }
}

fn staging_prefix(workspace: &str) -> String {
    format!(".runner-{workspace}-")
}

/// Removes an entry of the scratch root, and the staging folders that it points to.
fn remove_entry(root: &Dir, name: &Path) {
    let is_note = name.extension().is_some_and(|extension| extension == "output");
    let staging = if is_note { remove_staging(root, name) } else { Ok(()) };
    for error in [staging, remove_tree(root, name)].into_iter().filter_map(Result::err) {
        if error.kind() != io::ErrorKind::NotFound {
            tracing::warn!(%error, ?name, "cannot remove temporary files");
        }
    }
}

fn remove_staging(root: &Dir, note: &Path) -> io::Result<()> {
    let prefix = staging_prefix(&note.file_prefix().unwrap_or_default().to_string_lossy());
    let path: HostPath = serde_json::from_slice(&root.read(note)?)?;
    let output =
        Dir::open_ambient_dir(&path.root, ambient_authority())?.open_dir(or_dot(&path.relative))?;
    for entry in output.entries()? {
        let name = entry?.file_name();
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            remove_tree(&output, Path::new(&name))?;
        }
    }
    Ok(())
}

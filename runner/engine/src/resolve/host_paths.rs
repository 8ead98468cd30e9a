//! The rules for the host paths that a manifest names. The manifest may be a stranger's.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use runner_executor::HostPath;

use crate::definition::Origin;

/// What a job will do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    /// Read single files below it, none of them in the state directory.
    Search,
    Read,
    Write,
}

/// Why a path may not be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum PathError {
    #[error("{0:?} is relative, and this manifest has no folder for it to be relative to")]
    NoFolder(PathBuf),
    #[error(
        "{0:?} is not allowed: this manifest has no folder, so it gets only the paths that were granted"
    )]
    NotGranted(PathBuf),
    #[error("{0:?} is outside the manifest's folder, once links are resolved")]
    Outside(PathBuf),
    #[error(
        "{0:?} may not be written: a writable path is a subfolder of the manifest's, and not hidden"
    )]
    NotWritable(PathBuf),
    #[error("{0:?} holds or lies in the runner's state directory, which no pod may see")]
    StateDir(PathBuf),
    #[error("{0:?} is not valid UTF-8")]
    NotText(PathBuf),
    #[error("cannot use {0:?}: {1}")]
    Io(PathBuf, io::Error),
}

impl PathError {
    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NotGranted(_) | Self::Outside(_) => {
                Some("to grant it, apply with `--allow-path DIR`")
            }
            Self::NotWritable(_) => Some(
                "use a subfolder, mount it with `readOnly: true`, or grant it with `--allow-path DIR`",
            ),
            Self::NoFolder(_) => Some("write an absolute path"),
            Self::StateDir(_) | Self::NotText(_) | Self::Io(..) => None,
        }
    }
}

/// The places that one object may reach.
#[derive(Clone, Copy)]
pub(super) struct Reach<'a> {
    pub origin: &'a Origin,
    pub state_dir: Option<&'a Path>,
}

impl Reach<'_> {
    /// Where `written` leads, if the object may use it so. It need not exist yet.
    pub fn check(&self, written: &Path, using: Use) -> Result<HostPath, PathError> {
        let path = real_path(&self.absolute(written)?)?;
        if let Some(state_dir) = self.state_dir
            && (path.starts_with(state_dir)
                || (using != Use::Search && state_dir.starts_with(&path)))
        {
            return Err(PathError::StateDir(written.into()));
        }
        if let Some(granted) = self.granted(&path) {
            // A granted file, or a folder that is yet to be made, is reached from the folder above.
            let root = granted.ancestors().find(|it| it.is_dir()).unwrap_or(granted);
            return Ok(HostPath::new(root, path.strip_prefix(root).expect("it lies below")));
        }
        let folder =
            self.origin.folder.as_ref().ok_or_else(|| PathError::NotGranted(written.into()))?;
        let relative = path.strip_prefix(folder).map_err(|_| PathError::Outside(written.into()))?;
        let hidden = relative.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        let beside_manifest = relative.iter().count() == usize::from(path.is_file());
        if using == Use::Write && (hidden || beside_manifest) {
            return Err(PathError::NotWritable(written.into()));
        }
        Ok(HostPath::new(folder, relative))
    }

    /// Where a module file is. It is only ever compiled, so a local caller's may lie anywhere.
    pub fn module(&self, written: &Path) -> Result<PathBuf, PathError> {
        let path = self.absolute(written)?;
        if self.base().is_none() && self.granted(&real_path(&path)?).is_none() {
            return Err(PathError::NotGranted(written.into()));
        }
        Ok(path)
    }

    fn base(&self) -> Option<&PathBuf> {
        self.origin.folder.as_ref().or(self.origin.working_dir.as_ref())
    }

    fn absolute(&self, written: &Path) -> Result<PathBuf, PathError> {
        match self.base() {
            Some(base) => Ok(base.join(written)),
            None if written.is_absolute() => Ok(written.into()),
            None => Err(PathError::NoFolder(written.into())),
        }
    }

    /// The widest grant that covers `path`.
    fn granted(&self, path: &Path) -> Option<&Path> {
        let covering = self.origin.allowed_paths.iter().filter(|granted| path.starts_with(granted));
        covering.min_by_key(|granted| granted.as_os_str().len()).map(PathBuf::as_path)
    }
}

/// Why [`granted_host_path`] refuses a path.
#[derive(Debug, thiserror::Error)]
pub enum HostPathRefusal {
    /// It lies in none of the granted folders.
    #[error("{0:?} is not in a folder that `--allow-path` grants")]
    NotGranted(PathBuf),
    /// It cannot be resolved, or meets the state directory.
    #[error("{0}")]
    Unusable(String),
}

/// Where `written` leads, if that is inside one of the `granted` folders and clear of `state_dir`.
/// Those must have their links resolved. Blocks.
///
/// # Errors
/// See [`HostPathRefusal`].
pub fn granted_host_path(
    written: &Path,
    granted: &[PathBuf],
    state_dir: &Path,
) -> Result<HostPath, HostPathRefusal> {
    let origin = Origin { folder: None, working_dir: None, allowed_paths: granted.to_vec() };
    let reach = Reach { origin: &origin, state_dir: Some(state_dir) };
    reach.check(written, Use::Write).map_err(|error| match error {
        PathError::NotGranted(path) => HostPathRefusal::NotGranted(path),
        other => HostPathRefusal::Unusable(other.to_string()),
    })
}

/// An absolute `path` with all links resolved. Its end need not exist.
pub(super) fn real_path(path: &Path) -> Result<PathBuf, PathError> {
    let failed = |error| PathError::Io(path.into(), error);
    if path.is_relative() {
        return Err(PathError::NoFolder(path.into()));
    }
    // A link to nowhere counts as existing, so that resolving it fails.
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(path);
    let missing = path.strip_prefix(existing).expect("it is an ancestor");
    if missing.components().any(|part| part == Component::ParentDir) {
        return Err(failed(ErrorKind::NotFound.into()));
    }
    let mut real = existing.canonicalize().map_err(failed)?;
    real.extend(missing);
    if real.to_str().is_none() {
        return Err(PathError::NotText(real));
    }
    Ok(real)
}

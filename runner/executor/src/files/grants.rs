//! The host paths that a template grants, and opening them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use runner_manifest::{HostPathType, Volume, VolumeSource};
use runner_sandbox::{Access, HeldFile};

use crate::template::{HostPath, PodTemplate};

/// A host path that pods may reach.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Grant {
    path: HostPath,
    shape: Shape,
    /// Whether it is made if it is missing.
    create: bool,
    writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Shape {
    Any,
    Folder,
    File,
}

impl Grant {
    /// Everything that `template` grants.
    pub fn all(template: &PodTemplate) -> BTreeSet<Self> {
        let volumes =
            template.spec.volumes.iter().filter_map(|volume| Self::volume(template, volume));
        let data = template.images.values().flat_map(|image| image.data.values());
        let output = template.output.iter().map(|output| Self::output(&output.path));
        volumes
            .chain(data.chain(&template.each).map(Self::read_only_folder))
            .chain(output)
            .collect()
    }

    /// What a volume on the host grants: nothing unless it is mounted, and writing only if a mount asks.
    pub fn volume(template: &PodTemplate, volume: &Volume) -> Option<Self> {
        let mounts = template.spec.all_containers().flat_map(|container| &container.volume_mounts);
        let mounts_write =
            mounts.filter(|mount| mount.name == volume.name).map(|mount| !mount.read_only).max()?;
        let (shape, create, writable) = match volume.source() {
            VolumeSource::Claim(claim) => (Shape::Folder, true, mounts_write && !claim.read_only),
            VolumeSource::HostPath(host_path) => match host_path.r#type {
                None => (Shape::Any, mounts_write, mounts_write),
                Some(HostPathType::Directory) => (Shape::Folder, false, mounts_write),
                Some(HostPathType::DirectoryOrCreate) => (Shape::Folder, true, mounts_write),
                Some(HostPathType::File) => (Shape::File, false, mounts_write),
                Some(HostPathType::FileOrCreate) => (Shape::File, true, mounts_write),
            },
            _ => return None,
        };
        Some(Self {
            path: template.host_volumes.get(&volume.name)?.clone(),
            shape,
            create,
            writable,
        })
    }

    pub fn read_only_folder(path: &HostPath) -> Self {
        Self { path: path.clone(), shape: Shape::Folder, create: false, writable: false }
    }

    pub fn output(path: &HostPath) -> Self {
        Self { path: path.clone(), shape: Shape::Folder, create: true, writable: true }
    }

    pub fn access(&self) -> Access {
        if self.writable { Access::ReadWrite } else { Access::ReadOnly }
    }

    /// Follows no link. The path had none when it was checked, and since then a guest may have moved
    /// one into its way that leads to, say, `.git`.
    fn open(&self) -> io::Result<Opened> {
        let refuse_link = |folder: &Dir, name: &Path| match folder.symlink_metadata(name) {
            Ok(found) if found.is_symlink() => Err(io::Error::other("a link now lies on its way")),
            _ => Ok(()),
        };
        let mut folder = Dir::open_ambient_dir(&self.path.root, ambient_authority())?;
        let mut names = self.path.relative.iter().map(Path::new);
        let leaf = names.next_back().unwrap_or(Path::new("."));
        for name in names {
            refuse_link(&folder, name)?;
            if self.create && self.shape != Shape::File {
                folder.create_dir_all(name)?;
            }
            folder = folder.open_dir_nofollow(name)?;
        }
        refuse_link(&folder, leaf)?;
        let mut opened =
            open(&Arc::new(folder), leaf, self.shape, self.create, Dir::open_dir_nofollow)?;
        // Landlock grants this very file, and not one that an editor's save puts in its place.
        if let Opened::File { folder, path, held } = &mut opened {
            let mut how = OpenOptions::new();
            how.read(true).write(self.writable).nonblock(true);
            // If it cannot be opened so, each guest hears why when it tries.
            *held = folder.open_with(path, &how).ok().map(HeldFile::new);
        }
        Ok(opened)
    }
}

/// A host folder or regular file.
#[derive(Clone)]
pub(crate) enum Opened {
    Folder(Arc<Dir>),
    File { folder: Arc<Dir>, path: PathBuf, held: Option<Arc<HeldFile>> },
}

impl Opened {
    /// The folder or file at `sub_path`, which cannot lead out. If `create`, a missing one becomes a folder.
    pub fn part(&self, sub_path: &Path, create: bool) -> io::Result<Self> {
        match self {
            _ if sub_path.as_os_str().is_empty() => Ok(self.clone()),
            Self::Folder(folder) => open(folder, sub_path, Shape::Any, create, Dir::open_dir),
            Self::File { .. } => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    /// A handle to the very folder or file.
    #[cfg(feature = "workers")]
    pub fn handle(&self) -> io::Result<std::os::fd::OwnedFd> {
        match self {
            Self::Folder(folder) => folder.try_clone().map(Into::into),
            Self::File { folder, path, .. } => {
                folder.open_with(path, OpenOptions::new().read(true).nonblock(true)).map(Into::into)
            }
        }
    }
}

fn open<'a>(
    root: &Arc<Dir>,
    path: &'a Path,
    shape: Shape,
    create: bool,
    open_folder: fn(&Dir, &'a Path) -> io::Result<Dir>,
) -> io::Result<Opened> {
    if create && !root.try_exists(path)? {
        match shape {
            Shape::File => drop(
                root.open_with(path, OpenOptions::new().write(true).create(true).nonblock(true))?,
            ),
            Shape::Any | Shape::Folder => root.create_dir_all(path)?,
        }
    }
    let found = root.metadata(path)?;
    match shape {
        Shape::Any | Shape::Folder if found.is_dir() => {
            Ok(Opened::Folder(Arc::new(open_folder(root, path)?)))
        }
        Shape::Any | Shape::File if found.is_file() => {
            Ok(Opened::File { folder: root.clone(), path: path.into(), held: None })
        }
        Shape::Any => Err(io::Error::other("it is neither a folder nor a regular file")),
        Shape::Folder => Err(io::Error::other("it is not a folder")),
        Shape::File => Err(io::Error::other("it is not a regular file")),
    }
}

/// A granted path that could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the host path {}: {source}", path.display())]
pub(crate) struct GrantError {
    path: PathBuf,
    pub source: io::Error,
}

/// Every grant of a template, opened.
pub(crate) struct OpenGrants(BTreeMap<Grant, Opened>);

impl OpenGrants {
    pub fn open(grants: &BTreeSet<Grant>) -> Result<Self, GrantError> {
        // What one grant makes, another may only read.
        let (making, others): (Vec<_>, Vec<_>) = grants.iter().partition(|grant| grant.create);
        let opened = making.into_iter().chain(others).map(|grant| match grant.open() {
            Ok(opened) => Ok((grant.clone(), opened)),
            Err(source) => Err(GrantError { path: grant.path.joined(), source }),
        });
        opened.collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, grant: &Grant) -> &Opened {
        &self.0[grant]
    }

    /// What a grant of a folder opened.
    pub fn folder(&self, grant: &Grant) -> Arc<Dir> {
        match self.get(grant) {
            Opened::Folder(folder) => folder.clone(),
            Opened::File { .. } => unreachable!("a file does not satisfy the grant of a folder"),
        }
    }

    #[cfg(feature = "workers")]
    pub fn iter(&self) -> impl Iterator<Item = (&Grant, &Opened)> {
        self.0.iter()
    }
}

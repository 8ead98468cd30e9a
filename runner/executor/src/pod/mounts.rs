//! A container's `volumeMounts`, input and `/out`, as the sandbox's mounts.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cap_std::fs::Dir;
use runner_manifest::{Container, KeyToPath, VolumeSource};
use runner_sandbox::{Access, Mount, Mounts, Source};

use super::environment::{Environment, PodFacts, Text};
use crate::files::grants::{Grant, OpenGrants, Opened};
use crate::files::scratch::OUT_VOLUME;
use crate::host::Fault;
use crate::template::{Entries, Image, PodTemplate};

/// A template's volumes, by name.
pub(super) struct Volumes<'a> {
    template: &'a PodTemplate,
    grants: &'a OpenGrants,
    by_name: BTreeMap<&'a str, Volume>,
}

#[derive(Clone)]
enum Volume {
    Scratch(Arc<str>),
    Memory(Arc<BTreeMap<String, Bytes>>),
    Host(Opened, Access),
}

impl<'a> Volumes<'a> {
    pub fn new(template: &'a PodTemplate, grants: &'a OpenGrants) -> Self {
        let by_name = template.spec.volumes.iter().filter_map(|volume| {
            let opened = match volume.source() {
                VolumeSource::EmptyDir => Volume::Scratch(volume.name.as_str().into()),
                VolumeSource::ConfigMap(map) => {
                    files(template.config_maps.get(&map.name), &map.items)
                }
                VolumeSource::Secret(secret) => {
                    files(template.secrets.get(&secret.secret_name), &secret.items)
                }
                VolumeSource::HostPath(_) | VolumeSource::Claim(_) => {
                    let grant = Grant::volume(template, volume)?;
                    Volume::Host(grants.get(&grant).clone(), grant.access())
                }
            };
            Some((volume.name.as_str(), opened))
        });
        Self { template, grants, by_name: by_name.collect() }
    }
}

/// The keys of a ConfigMap or Secret, as files.
fn files(entries: Option<&Entries>, items: &[KeyToPath]) -> Volume {
    let entries = entries.map(|entries| entries.0.clone()).unwrap_or_default();
    if items.is_empty() {
        return Volume::Memory(Arc::new(entries));
    }
    let chosen = items.iter().filter_map(|item| {
        Some((plain_relative(&item.path)?.to_str()?.to_owned(), entries.get(&item.key)?.clone()))
    });
    Volume::Memory(Arc::new(chosen.collect()))
}

/// `path` without `.` and doubled slashes, unless it is absolute or has a `..`.
fn plain_relative(path: &str) -> Option<PathBuf> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

impl Volume {
    fn part(&self, sub_path: &str) -> io::Result<(Source, Access)> {
        let sub_path = plain_relative(sub_path)
            .ok_or_else(|| io::Error::other("its subPath leads out of the volume"))?;
        Ok(match self {
            Self::Scratch(volume) => {
                (Source::Scratch { volume: volume.clone(), sub_path }, Access::ReadWriteWithLinks)
            }
            Self::Memory(files) => {
                (part_of_files(files, &sub_path.to_string_lossy()), Access::ReadOnly)
            }
            Self::Host(opened, access) => {
                match opened.part(&sub_path, *access != Access::ReadOnly)? {
                    Opened::Folder(folder) => (Source::Folder(folder), *access),
                    Opened::File { folder, path, held } => {
                        (Source::File { folder, path, held }, *access)
                    }
                }
            }
        })
    }
}

fn part_of_files(files: &Arc<BTreeMap<String, Bytes>>, sub_path: &str) -> Source {
    if sub_path.is_empty() {
        return Source::MemoryFolder(files.clone());
    }
    if let Some(file) = files.get(sub_path) {
        return Source::MemoryFile(file.clone());
    }
    let inside = files.iter().filter_map(|(path, file)| {
        Some((path.strip_prefix(sub_path)?.strip_prefix('/')?.to_owned(), file.clone()))
    });
    Source::MemoryFolder(Arc::new(inside.collect()))
}

/// One entry of `volumeMounts`.
struct VolumeMount {
    written: runner_manifest::VolumeMount,
    volume: Volume,
    sub_path: Text,
}

impl VolumeMount {
    /// The mount's `subPath`, if the mount is the same at every start. A part of a host folder is
    /// not: an earlier container may make it.
    fn settled_sub_path(&self) -> Option<&str> {
        self.sub_path
            .as_fixed()
            .filter(|path| path.is_empty() || !matches!(self.volume, Volume::Host(..)))
    }

    fn open(&self, sub_path: &str) -> Result<Mount, Fault> {
        let runner_manifest::VolumeMount { name, mount_path, read_only, .. } = &self.written;
        // The message leaves out `sub_path`, which may have come from a Secret.
        let (source, access) = self.volume.part(sub_path).map_err(|error| {
            Fault::of_io(
                &error,
                format!("cannot mount the volume {name:?} at {mount_path:?}: {error}"),
            )
        })?;
        mount(mount_path, source, if *read_only { Access::ReadOnly } else { access })
    }
}

fn mount(path: &str, source: Source, access: Access) -> Result<Mount, Fault> {
    Mount::new(path, source, access).map_err(|error| Fault::Pod(error.to_string()))
}

pub(super) struct MountPlan {
    /// The same for every start.
    pub common: Mounts,
    for_each_start: Vec<VolumeMount>,
    inputs: Option<Arc<Dir>>,
}

impl MountPlan {
    pub fn new(
        container: &Container,
        image: &Image,
        volumes: &Volumes<'_>,
        environment: &mut Environment,
    ) -> Result<Self, Fault> {
        let folder = |path| volumes.grants.folder(&Grant::read_only_folder(path));
        let (mut common, mut for_each_start) = (Vec::new(), Vec::new());
        for (guest_path, data) in &image.data {
            common.push(mount(guest_path, Source::Folder(folder(data)), Access::ReadOnly)?);
        }
        if volumes.template.output.is_some() {
            let out = Source::Scratch { volume: OUT_VOLUME.into(), sub_path: PathBuf::new() };
            common.push(mount("/out", out, Access::ReadWrite)?);
        }
        for written in &container.volume_mounts {
            let unresolved =
                || Fault::Pod(format!("the volume {:?} was not resolved", written.name));
            let volume = volumes.by_name.get(written.name.as_str()).ok_or_else(unresolved)?.clone();
            let sub_path = match written.sub_path_expr.as_str() {
                "" => Text::fixed(&written.sub_path),
                expression => environment.expand(expression)?,
            };
            let entry = VolumeMount { written: written.clone(), volume, sub_path };
            match entry.settled_sub_path() {
                Some(sub_path) => common.push(entry.open(sub_path)?),
                None => for_each_start.push(entry),
            }
        }
        Ok(Self {
            common: Mounts::new(common),
            for_each_start,
            inputs: volumes.template.each.as_ref().map(folder),
        })
    }

    /// The mounts for one start alone.
    pub fn own(&self, pod: &PodFacts<'_>) -> Result<Vec<Mount>, Fault> {
        let volumes = self.for_each_start.iter().map(|entry| entry.open(&entry.sub_path.fill(pod)));
        let input = self.inputs.as_ref().zip(pod.input).map(|(folder, path)| {
            let file = Source::File { folder: folder.clone(), path: path.into(), held: None };
            mount(&pod.input_guest_path(), file, Access::ReadOnly)
        });
        volumes.chain(input).collect()
    }
}

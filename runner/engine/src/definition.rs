//! What is fixed about a run of a job when it is accepted.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::Timestamp;
use runner_executor::{HostPath, Image, OutputFolder};
use runner_manifest::{
    DEFAULT_NAMESPACE, Digest, Job, Kind, ObjectMeta, PodIdentity, parse_uid, pod_name,
};
use runner_store::{PodRecord, RunId};
use serde::{Deserialize, Serialize};

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Name { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Objects that have no namespace are kept in the default one.
    pub fn for_kind(kind: Kind, namespace: &str, name: &str) -> Self {
        let named = kind.namespaced() && !namespace.is_empty();
        Name::new(if named { namespace } else { DEFAULT_NAMESPACE }, name)
    }

    pub fn of(metadata: &ObjectMeta) -> Self {
        Name::new(metadata.namespace(), &metadata.name)
    }
}

/// Where on the host an object may reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The manifest's folder, with links resolved.
    pub folder: Option<PathBuf>,
    /// What paths are relative to where there is no folder. It grants only module files.
    pub working_dir: Option<PathBuf>,
    /// What was granted beside it, with links resolved.
    pub allowed_paths: Vec<PathBuf>,
}

/// What a job refers to on the host, as it was when the job was accepted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pins {
    /// By each `image` as it is written.
    pub images: BTreeMap<String, Image>,
    /// The image store's blobs that those use.
    pub blobs: Vec<Digest>,
    /// By the volume's name.
    pub host_volumes: BTreeMap<String, HostPath>,
    pub each: Option<Inputs>,
    pub output: Option<OutputFolder>,
}

/// The files that `each` matched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// The folder in which the glob's first wildcard lies.
    pub base: HostPath,
    /// That folder as the glob spells it.
    pub base_as_written: PathBuf,
    /// Sorted; a file's position is its pod's index.
    pub files: Vec<Input>,
}

/// One file of [`Inputs`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    #[serde(with = "file_name")]
    pub path: OsString,
    pub size_bytes: u64,
    pub modified: Option<Timestamp>,
}

/// All of a run that never changes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Definition {
    pub id: RunId,
    /// Counts the runs of one name, from 1.
    pub number: u32,
    pub folder: Option<PathBuf>,
    pub pins: Pins,
    /// The versions of the ConfigMaps and Secrets that the run keeps.
    pub pinned_objects: Vec<u64>,
    /// The runs of one apply have the same key, and may share a worker.
    pub share_key: u64,
    /// The number of [`Lease`]s.
    #[serde(skip)]
    leases: AtomicUsize,
}

impl Definition {
    pub fn new(
        id: RunId,
        number: u32,
        folder: Option<PathBuf>,
        pins: Pins,
        share_key: u64,
    ) -> Self {
        let (pinned_objects, leases) = Default::default();
        Definition { id, number, folder, pins, pinned_objects, share_key, leases }
    }

    pub fn is_leased(&self) -> bool {
        self.leases.load(Ordering::Relaxed) > 0
    }

    /// The name and uid of a pod, which follow from its record and are not stored.
    pub fn identity(&self, job: &Job, pod: &PodRecord) -> PodIdentity {
        let job_uid = parse_uid(&job.metadata.uid).unwrap_or_default();
        PodIdentity {
            name: pod_name(&job.metadata.name, pod.index, pod.sequence, self.id.0),
            uid: job_uid ^ u128::from(pod.sequence + 1),
            index: pod.index,
            index_failures: pod.index_failures,
        }
    }

    pub fn input(&self, index: Option<u32>) -> Option<&Path> {
        Some(self.pins.each.as_ref()?.files.get(index? as usize)?.path.as_ref())
    }
}

/// Keeps a finished run from being removed for its age, so that a reader can finish reading.
#[derive(Debug)]
pub struct Lease(Arc<Definition>);

impl Lease {
    pub fn new(definition: &Arc<Definition>) -> Self {
        definition.leases.fetch_add(1, Ordering::Relaxed);
        Lease(Arc::clone(definition))
    }

    pub fn id(&self) -> RunId {
        self.0.id
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Lease::new(&self.0)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leases.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A file's name as a string where it is one. Serde's own form is a list of numbers, which is four
/// times the size for each of up to a million inputs.
mod file_name {
    use std::ffi::{OsStr, OsString};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Text(String),
        Bytes(OsString),
    }

    pub fn serialize<S: Serializer>(name: &OsStr, to: S) -> Result<S::Ok, S::Error> {
        match name.to_str() {
            Some(text) => text.serialize(to),
            None => name.serialize(to),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<OsString, D::Error> {
        Ok(match Stored::deserialize(from)? {
            Stored::Text(text) => text.into(),
            Stored::Bytes(name) => name,
        })
    }
}

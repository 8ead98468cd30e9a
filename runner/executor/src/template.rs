//! A pod template with everything that it refers to resolved.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use runner_manifest::{Digest, Kind, ObjectMeta, PodSpec};
use runner_sandbox::ModuleInfo;
use serde::{Deserialize, Serialize};

/// All that is needed to run the pods of one group.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PodTemplate {
    /// The pods' namespace, labels and annotations, for `fieldRef`. Those that hold an index are added for each pod.
    pub metadata: ObjectMeta,
    /// The containers and volumes, validated.
    pub spec: PodSpec,
    /// Each `image` of `spec`, as it is written there.
    pub images: BTreeMap<String, Image>,
    /// The ConfigMaps that `spec` [refers to](crate::references), by name. Leave out a missing optional one.
    pub config_maps: BTreeMap<String, Entries>,
    /// Likewise the Secrets.
    pub secrets: BTreeMap<String, Entries>,
    /// Where each `hostPath` or `persistentVolumeClaim` volume is, by the volume's name.
    pub host_volumes: BTreeMap<String, HostPath>,
    /// The folder that the `input` of a start is relative to.
    pub each: Option<HostPath>,
    /// The guest path that app containers read as stdin. `$(VAR)` is expanded.
    pub stdin: Option<String>,
    /// Where a successful pod's `/out` goes.
    pub output: Option<OutputFolder>,
    /// A container restarts in place at once, then after this long, then after twice as long.
    pub restart_delay: Duration,
    /// The sets of host functions that the pods may import, by name.
    pub host_functions: Vec<String>,
    /// Groups with the same key, images and host paths share a worker and its instance pool.
    pub share_key: u64,
}

impl PodTemplate {
    /// The ConfigMaps or the Secrets.
    pub(crate) fn objects(&self, kind: Kind) -> Option<&BTreeMap<String, Entries>> {
        match kind {
            Kind::ConfigMap => Some(&self.config_maps),
            Kind::Secret => Some(&self.secrets),
            _ => None,
        }
    }
}

/// A module, pinned by digest, with the defaults that its image carries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// The module's digest.
    pub digest: Digest,
    /// What inspecting it found.
    pub info: ModuleInfo,
    /// `argv[0]` of a container without a `command`.
    pub name: String,
    /// Variables that a container has unless it sets them itself.
    pub env: BTreeMap<String, String>,
    /// Folders that are mounted read-only, by guest path.
    pub data: BTreeMap<String, HostPath>,
}

/// The data of a ConfigMap or Secret. `Debug` shows only the keys.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entries(pub BTreeMap<String, Bytes>);

impl fmt::Debug for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// A place on the host, inside a granted folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HostPath {
    /// The granted folder: an absolute path that exists.
    #[serde(with = "any_path")]
    pub root: PathBuf,
    /// The way from there, with its links resolved: none is followed. Empty for the folder itself.
    #[serde(with = "any_path")]
    pub relative: PathBuf,
}

impl HostPath {
    /// `relative`, kept inside `root`.
    pub fn new(root: impl Into<PathBuf>, relative: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), relative: relative.into() }
    }

    /// The whole path. Opening it would not keep it inside the root.
    pub fn joined(&self) -> PathBuf {
        self.root.join(&self.relative).components().collect()
    }
}

/// The host folder that takes what pods leave in `/out`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFolder {
    /// The folder. It is made if it is missing.
    pub path: HostPath,
    /// Names the job, and stays the same when it runs again. Only its own files are replaced.
    pub owner: String,
    /// Whether the job has one completion. Its result is then `0`, even without an index.
    pub has_one_result: bool,
}

/// Serde refuses a `PathBuf` that is not UTF-8, but takes any `OsString`.
pub(crate) mod any_path {
    use super::*;

    pub fn serialize<S: serde::Serializer>(
        path: &std::path::Path,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}

/// Manifest types leave out unset fields, which only a self-describing format can read back.
pub(crate) mod as_json {
    use std::sync::Arc;

    use super::*;

    pub fn serialize<S: serde::Serializer>(
        template: &Arc<PodTemplate>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(template).map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        from: D,
    ) -> Result<Arc<PodTemplate>, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

//! Volumes: the folders and files that a pod's containers can mount.

use crate::{OpaqueMap, Quantity};

api_structs! {
    /// A folder or file that containers can mount. At most one source is set; none means `emptyDir`.
    pub struct Volume {
        /// Unique in the pod.
        pub name: String = always,
        /// A folder or file of the host.
        pub host_path: Option<HostPathVolume>,
        /// A folder that starts empty and ends with the pod.
        pub empty_dir: Option<EmptyDirVolume>,
        /// A Secret's keys, as read-only files.
        pub secret: Option<SecretVolume>,
        /// A named folder that the runner keeps.
        pub persistent_volume_claim: Option<ClaimVolume>,
        /// A ConfigMap's keys, as read-only files.
        pub config_map: Option<ConfigMapVolume>,
        /// Refused, but for the service account token that a cluster adds, which is left out.
        pub projected: Option<OpaqueMap>,
    }

    /// A folder or file of the host.
    pub struct HostPathVolume {
        /// Relative to the manifest.
        pub path: String,
        /// What must be there. Default: anything.
        pub r#type: Option<HostPathType>,
    }

    /// A folder that starts empty and ends with the pod.
    pub struct EmptyDirVolume {
        /// No effect here.
        pub medium: String,
        /// No effect here: `ephemeral-storage` limits all that a pod writes.
        pub size_limit: Option<Quantity>,
    }

    /// A Secret's keys, as read-only files.
    pub struct SecretVolume {
        /// The Secret's name.
        pub secret_name: String,
        /// The keys to show. Default: all, each under its own name.
        pub items: Vec<KeyToPath>,
        /// No effect here: WASI has no file modes.
        pub default_mode: Option<u32>,
        /// Whether the Secret or a key may be missing.
        pub optional: Option<bool>,
    }

    /// A ConfigMap's keys, as read-only files.
    pub struct ConfigMapVolume {
        /// The ConfigMap's name.
        pub name: String,
        /// The keys to show. Default: all, each under its own name.
        pub items: Vec<KeyToPath>,
        /// No effect here: WASI has no file modes.
        pub default_mode: Option<u32>,
        /// Whether the ConfigMap or a key may be missing.
        pub optional: Option<bool>,
    }

    /// Shows one key as a file.
    pub struct KeyToPath {
        /// The key.
        pub key: String,
        /// The file's path in the volume.
        pub path: String,
        /// No effect here: WASI has no file modes.
        pub mode: Option<u32>,
    }

    /// A named folder that the runner keeps.
    pub struct ClaimVolume {
        /// The PersistentVolumeClaim's name.
        pub claim_name: String,
        /// Whether writing is refused.
        pub read_only: bool,
    }
}

api_enums! {
    /// What must be at a host path.
    pub enum HostPathType {
        /// A folder.
        #[default]
        Directory,
        /// A folder, made if missing.
        DirectoryOrCreate,
        /// A file.
        File,
        /// A file, made if missing.
        FileOrCreate,
    }
}

/// The source of a valid [`Volume`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VolumeSource<'a> {
    /// A folder that starts empty and ends with the pod.
    EmptyDir,
    /// A folder or file of the host.
    HostPath(&'a HostPathVolume),
    /// A ConfigMap's keys.
    ConfigMap(&'a ConfigMapVolume),
    /// A Secret's keys.
    Secret(&'a SecretVolume),
    /// A named folder that the runner keeps.
    Claim(&'a ClaimVolume),
}

impl Volume {
    /// Where the volume's files come from.
    pub fn source(&self) -> VolumeSource<'_> {
        None.or(self.host_path.as_ref().map(VolumeSource::HostPath))
            .or(self.config_map.as_ref().map(VolumeSource::ConfigMap))
            .or(self.secret.as_ref().map(VolumeSource::Secret))
            .or(self.persistent_volume_claim.as_ref().map(VolumeSource::Claim))
            .unwrap_or(VolumeSource::EmptyDir)
    }
}

//! The Container: one module with its arguments, environment, limits and mounts.

use std::collections::BTreeMap;

use crate::{OpaqueMap, Quantity};

/// Amounts by the name of their resource.
pub type ResourceList = BTreeMap<String, Quantity>;

api_structs! {
    /// One WebAssembly program in a pod.
    pub struct Container {
        /// Unique in the pod.
        pub name: String = always,
        /// A `.wasm` or `.wat` path, a name in the image store, or an OCI reference.
        pub image: String,
        /// The start of argv. Default: the image's name.
        pub command: Vec<String>,
        /// The rest of argv.
        pub args: Vec<String>,
        /// The folder that relative paths start from.
        pub working_dir: String,
        /// No effect here: a guest has no network.
        pub ports: Vec<ContainerPort>,
        /// ConfigMaps and Secrets whose keys all become variables.
        pub env_from: Vec<EnvFromSource>,
        /// Environment variables.
        pub env: Vec<EnvVar>,
        /// Its share of the pool, and its limits.
        pub resources: ResourceRequirements = always,
        /// No effect here.
        pub resize_policy: Vec<OpaqueMap>,
        /// `Always` makes an init container a sidecar, which runs until the others have ended.
        pub restart_policy: Option<String>,
        /// Dropped, as by Kubernetes 1.34: containers follow their pod's policy.
        pub restart_policy_rules: Vec<OpaqueMap>,
        /// Where it sees the pod's volumes.
        pub volume_mounts: Vec<VolumeMount>,
        /// Refused: there are no block devices.
        pub volume_devices: Vec<OpaqueMap>,
        /// No effect here.
        pub liveness_probe: Option<OpaqueMap>,
        /// No effect here.
        pub readiness_probe: Option<OpaqueMap>,
        /// No effect here.
        pub startup_probe: Option<OpaqueMap>,
        /// A `postStart` hook is refused; the rest has no effect here.
        pub lifecycle: Option<OpaqueMap>,
        /// No effect here.
        pub termination_message_path: String,
        /// No effect here.
        pub termination_message_policy: Option<TerminationMessagePolicy>,
        /// When an OCI image is pulled.
        pub image_pull_policy: Option<ImagePullPolicy>,
        /// No effect here: every guest is confined.
        pub security_context: Option<OpaqueMap>,
        /// No effect here: use the annotation `wasm.runner/stdin`.
        pub stdin: bool,
        /// No effect here.
        pub stdin_once: bool,
        /// No effect here.
        pub tty: bool,
    }

    /// What a container holds of the pool, and what it may use.
    pub struct ResourceRequirements {
        /// `cpu`, `memory`, `ephemeral-storage` and `wasm.runner/fuel`.
        pub limits: ResourceList,
        /// `cpu`, `memory` and `ephemeral-storage`.
        pub requests: ResourceList,
        /// Refused: there are no devices to claim.
        pub claims: Vec<OpaqueMap>,
    }

    /// An environment variable.
    pub struct EnvVar {
        /// Its name.
        pub name: String = always,
        /// Its value, in which `$(NAME)` stands for an earlier variable.
        pub value: String,
        /// Where else its value comes from.
        pub value_from: Option<EnvVarSource>,
    }

    /// Where a variable's value comes from. Exactly one field is set.
    pub struct EnvVarSource {
        /// A field of the pod.
        pub field_ref: Option<ObjectFieldSelector>,
        /// A container's request or limit.
        pub resource_field_ref: Option<ResourceFieldSelector>,
        /// A key of a ConfigMap.
        pub config_map_key_ref: Option<KeySelector>,
        /// A key of a Secret.
        pub secret_key_ref: Option<KeySelector>,
        /// Refused.
        pub file_key_ref: Option<OpaqueMap>,
    }

    /// A field of the pod.
    pub struct ObjectFieldSelector {
        /// `v1`.
        pub api_version: String,
        /// Such as `metadata.name` or `metadata.labels['app']`.
        pub field_path: String,
    }

    /// A container's request or limit.
    pub struct ResourceFieldSelector {
        /// Default: the variable's own container.
        pub container_name: String,
        /// Such as `limits.memory`.
        pub resource: String,
        /// The unit of the value, which is rounded up. 0, the default, means 1.
        pub divisor: Option<Quantity>,
    }

    /// A key of a ConfigMap or Secret.
    pub struct KeySelector {
        /// The object's name.
        pub name: String,
        /// The key.
        pub key: String,
        /// Whether the object or the key may be missing.
        pub optional: Option<bool>,
    }

    /// A ConfigMap or a Secret whose keys all become variables.
    pub struct EnvFromSource {
        /// Put before each key.
        pub prefix: String,
        /// The ConfigMap.
        pub config_map_ref: Option<OptionalReference>,
        /// The Secret.
        pub secret_ref: Option<OptionalReference>,
    }

    /// A ConfigMap or Secret in the same namespace.
    pub struct OptionalReference {
        /// Its name.
        pub name: String,
        /// Whether it may be missing.
        pub optional: Option<bool>,
    }

    /// Where a container sees a volume.
    pub struct VolumeMount {
        /// The volume's name.
        pub name: String,
        /// Whether writing is refused.
        pub read_only: bool,
        /// No effect here.
        pub recursive_read_only: Option<String>,
        /// The path in the guest.
        pub mount_path: String,
        /// Mounts this part of the volume alone.
        pub sub_path: String,
        /// No effect here.
        pub mount_propagation: Option<String>,
        /// Like `subPath`, with `$(NAME)` standing for a variable.
        pub sub_path_expr: String,
    }

    /// A port that a cluster's container listens on. No effect here.
    pub struct ContainerPort {
        /// Its name.
        pub name: String,
        /// Its number on the host.
        pub host_port: u32,
        /// Its number in the pod.
        pub container_port: u32,
        /// `TCP`, `UDP` or `SCTP`.
        pub protocol: String,
        /// The host's address.
        #[serde(rename = "hostIP")]
        pub host_ip: String,
    }
}

api_enums! {
    /// When an OCI image is pulled.
    pub enum ImagePullPolicy {
        /// When the store lacks it.
        #[default]
        IfNotPresent,
        /// At every apply.
        Always,
        /// Never.
        Never,
    }

    /// Where a cluster finds a container's last words. No effect here.
    pub enum TerminationMessagePolicy {
        /// In a file.
        #[default]
        File,
        /// In a file, or else the log.
        FallbackToLogsOnError,
    }
}

impl Container {
    /// Whether this init container runs beside the later ones instead of before them.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    /// When the image is pulled: by default always for the tag `latest` or none, else if missing.
    pub fn image_pull_policy(&self) -> ImagePullPolicy {
        self.image_pull_policy.unwrap_or_else(|| {
            let (name, digest) = self.image.split_once('@').unwrap_or((&self.image, ""));
            let last_part = name.rsplit('/').next().unwrap_or(name);
            match last_part.split_once(':') {
                Some((_, "latest")) => ImagePullPolicy::Always,
                None if digest.is_empty() => ImagePullPolicy::Always,
                _ => ImagePullPolicy::IfNotPresent,
            }
        })
    }
}

impl EnvVar {
    /// A variable with a plain value.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into(), value_from: None }
    }
}

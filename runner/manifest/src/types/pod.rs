//! The Pod: containers that run together.

use std::time::Duration;

use crate::{
    Container, LocalObjectReference, ObjectMeta, OpaqueMap, PodStatus, ResourceList,
    ResourceRequirements, StringMap, Volume,
};

api_structs! {
    /// One attempt at a job's work.
    pub struct Pod {
        /// Name, labels and annotations.
        pub metadata: ObjectMeta = always,
        /// What it runs.
        pub spec: PodSpec = always,
        /// What has happened.
        pub status: PodStatus = always,
    }

    /// The pods that a job creates.
    pub struct PodTemplateSpec {
        /// Each pod's labels and annotations.
        pub metadata: ObjectMeta = always,
        /// What each pod runs.
        pub spec: PodSpec = always,
    }

    /// What a pod runs.
    pub struct PodSpec {
        /// Folders and files that containers can mount.
        pub volumes: Vec<Volume>,
        /// Run one after another, before `containers`.
        pub init_containers: Vec<Container>,
        /// Run together. The pod ends when all have.
        pub containers: Vec<Container> = always,
        /// `Never` replaces a failed pod; `OnFailure` restarts its container. Required.
        pub restart_policy: Option<RestartPolicy>,
        /// The pod fails this long after it started.
        pub active_deadline_seconds: Option<u64>,
        /// `low`, `normal` (the default) or `high`.
        pub priority_class_name: String,
        /// The value of `HOSTNAME`. Default: the pod's name, or `JOB-INDEX`.
        pub hostname: String,
        /// No effect here: a guest receives no signals, and stops at once.
        pub termination_grace_period_seconds: Option<i64>,
        /// No effect here.
        pub dns_policy: Option<DnsPolicy>,
        /// No effect here.
        pub node_selector: StringMap,
        /// No effect here.
        pub service_account_name: String,
        /// No effect here.
        pub service_account: String,
        /// No effect here.
        pub automount_service_account_token: Option<bool>,
        /// No effect here.
        pub node_name: String,
        /// No effect here: a guest has no network.
        pub host_network: bool,
        /// No effect here.
        #[serde(rename = "hostPID")]
        pub host_pid: bool,
        /// No effect here.
        #[serde(rename = "hostIPC")]
        pub host_ipc: bool,
        /// No effect here.
        pub share_process_namespace: Option<bool>,
        /// No effect here.
        pub security_context: Option<OpaqueMap>,
        /// No effect here: credentials come from Docker's configuration.
        pub image_pull_secrets: Vec<LocalObjectReference>,
        /// No effect here.
        pub subdomain: String,
        /// No effect here.
        pub affinity: Option<OpaqueMap>,
        /// No effect here.
        pub scheduler_name: String,
        /// No effect here.
        pub tolerations: Vec<Toleration>,
        /// No effect here.
        pub host_aliases: Vec<OpaqueMap>,
        /// No effect here: use `priorityClassName`.
        pub priority: Option<i32>,
        /// No effect here.
        pub dns_config: Option<OpaqueMap>,
        /// No effect here.
        pub readiness_gates: Vec<OpaqueMap>,
        /// No effect here. On a cluster, it leads the pod to a runner's node.
        pub runtime_class_name: Option<String>,
        /// No effect here.
        pub enable_service_links: Option<bool>,
        /// No effect here: no pod is preempted.
        pub preemption_policy: Option<String>,
        /// No effect here.
        pub overhead: ResourceList,
        /// No effect here.
        pub topology_spread_constraints: Vec<OpaqueMap>,
        /// No effect here.
        #[serde(rename = "setHostnameAsFQDN")]
        pub set_hostname_as_fqdn: Option<bool>,
        /// No effect here.
        pub hostname_override: Option<String>,
        /// No effect here.
        pub os: Option<OpaqueMap>,
        /// No effect here.
        pub host_users: Option<bool>,
        /// No effect here.
        pub scheduling_gates: Vec<OpaqueMap>,
        /// Refused: there are no devices to claim.
        pub resource_claims: Vec<OpaqueMap>,
        /// Refused: set resources on each container.
        pub resources: Option<ResourceRequirements>,
        /// Refused.
        pub ephemeral_containers: Vec<OpaqueMap>,
    }

    /// Lets a pod onto a cluster's tainted node. No effect here.
    pub struct Toleration {
        /// The taint's key.
        pub key: String,
        /// `Equal` or `Exists`.
        pub operator: String,
        /// The taint's value.
        pub value: String,
        /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
        pub effect: String,
        /// How long a `NoExecute` taint is borne.
        pub toleration_seconds: Option<i64>,
    }
}

api_enums! {
    /// What happens when a container ends.
    pub enum RestartPolicy {
        /// It starts again. Not for jobs.
        #[default]
        Always,
        /// It starts again in the same pod if it failed.
        OnFailure,
        /// It stays ended.
        Never,
    }

    /// How a cluster's pod resolves names. No effect here.
    pub enum DnsPolicy {
        /// By the cluster's DNS.
        #[default]
        ClusterFirst,
        /// By the cluster's DNS, also on the host's network.
        ClusterFirstWithHostNet,
        /// As its node does.
        Default,
        /// By `dnsConfig` alone.
        None,
    }
}

impl PodSpec {
    /// What happens when a container ends.
    pub fn restart_policy(&self) -> RestartPolicy {
        self.restart_policy.unwrap_or_default()
    }

    /// How long each pod may run.
    pub fn active_deadline(&self) -> Option<Duration> {
        self.active_deadline_seconds.map(Duration::from_secs)
    }

    /// The init containers, then the others.
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    /// The init containers, then the others, to change.
    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.init_containers.iter_mut().chain(&mut self.containers)
    }

    /// [`Self::all_containers`], each with its path within this spec: `initContainers[0]`.
    pub fn containers_with_paths(&self) -> impl Iterator<Item = (String, &Container)> {
        [("initContainers", &self.init_containers), ("containers", &self.containers)]
            .into_iter()
            .flat_map(|(field, list)| {
                list.iter().enumerate().map(move |(at, it)| (format!("{field}[{at}]"), it))
            })
    }

    /// The container or init container of this name.
    pub fn container(&self, name: &str) -> Option<&Container> {
        self.all_containers().find(|container| container.name == name)
    }

    /// The volume of this name.
    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.iter().find(|volume| volume.name == name)
    }
}

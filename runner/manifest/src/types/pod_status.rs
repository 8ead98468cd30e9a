//! What has happened to a pod and its containers.

use jiff::Timestamp;

use crate::{ConditionStatus, Reason};

api_structs! {
    /// What has happened to a pod.
    pub struct PodStatus {
        /// Where it is in its life.
        pub phase: PodPhase = always,
        /// Facts such as `Ready`.
        pub conditions: Vec<PodCondition>,
        /// Why it failed as a whole, for people.
        pub message: String,
        /// Why it failed as a whole, in one word, such as `DeadlineExceeded`.
        pub reason: String,
        /// When it started.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub start_time: Option<Timestamp>,
        /// One for each init container.
        pub init_container_statuses: Vec<ContainerStatus>,
        /// One for each container.
        pub container_statuses: Vec<ContainerStatus>,
    }

    /// One fact about a pod.
    pub struct PodCondition {
        /// Which fact.
        pub r#type: String = always,
        /// Whether it holds.
        pub status: ConditionStatus = always,
        /// When `status` last changed.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub last_transition_time: Option<Timestamp>,
        /// Why, in one word.
        pub reason: String,
        /// Why, for people.
        pub message: String,
    }

    /// What has happened to a container.
    pub struct ContainerStatus {
        /// The container's name.
        pub name: String = always,
        /// Its latest start.
        pub state: ContainerState = always,
        /// The start before that.
        pub last_state: ContainerState = always,
        /// Whether it runs.
        pub ready: bool = always,
        /// How often it was started again.
        pub restart_count: u32 = always,
        /// The image as the manifest names it.
        pub image: String = always,
        /// The module's digest.
        #[serde(rename = "imageID")]
        pub image_id: String = always,
        /// Whether it has started and not ended.
        pub started: Option<bool>,
        /// The fuel that its latest start used. Not in Kubernetes.
        pub fuel_used: Option<u64>,
        /// The most memory that its latest start held. Not in Kubernetes.
        pub peak_memory_bytes: Option<u64>,
    }

    /// The state of one start of a container. At most one field is set.
    pub struct ContainerState {
        /// It has not started.
        pub waiting: Option<ContainerStateWaiting>,
        /// It runs.
        pub running: Option<ContainerStateRunning>,
        /// It ended.
        pub terminated: Option<ContainerStateTerminated>,
    }

    /// A container that has not started.
    pub struct ContainerStateWaiting {
        /// Why, in one word, such as `CrashLoopBackOff`.
        pub reason: String,
        /// Why, for people.
        pub message: String,
    }

    /// A container that runs.
    pub struct ContainerStateRunning {
        /// Since when.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub started_at: Option<Timestamp>,
    }

    /// A container that ended.
    pub struct ContainerStateTerminated {
        /// Its exit code.
        pub exit_code: i32 = always,
        /// The name of a [`Reason`], or on a cluster a word of Kubernetes' own.
        pub reason: String,
        /// Details, such as a trap's backtrace.
        pub message: String,
        /// When it started.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub started_at: Option<Timestamp>,
        /// When it ended.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub finished_at: Option<Timestamp>,
    }
}

api_enums! {
    /// Where a pod is in its life.
    pub enum PodPhase {
        /// Its containers have not started.
        #[default]
        Pending,
        /// A container runs, or will run again.
        Running,
        /// Every container ended with 0.
        Succeeded,
        /// It ended otherwise.
        Failed,
        /// A cluster lost sight of it.
        Unknown,
    }
}

impl PodPhase {
    /// Whether the pod ended, either way.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

impl ContainerStateTerminated {
    /// The reason, if it is one of the runner's.
    pub fn reason(&self) -> Option<Reason> {
        Reason::ALL.into_iter().find(|reason| reason.as_str() == self.reason)
    }
}

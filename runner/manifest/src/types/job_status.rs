//! What has happened to a job.

use jiff::Timestamp;

use crate::{ConditionStatus, IndexSet};

api_structs! {
    /// What has happened to a job.
    pub struct JobStatus {
        /// In the order in which they arose.
        pub conditions: Vec<JobCondition>,
        /// When the job started, or was last resumed.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub start_time: Option<Timestamp>,
        /// When the job became `Complete`.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub completion_time: Option<Timestamp>,
        /// Pods that are live and not terminating.
        pub active: u32,
        /// Pods that succeeded.
        pub succeeded: u32,
        /// Pods that failed.
        pub failed: u32,
        /// Pods that were told to stop and have not yet.
        pub terminating: Option<u32>,
        /// The indexes that succeeded.
        #[cfg_attr(test, schemars(with = "String"))]
        pub completed_indexes: IndexSet,
        /// The indexes that failed for good. Set with `backoffLimitPerIndex` alone.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub failed_indexes: Option<IndexSet>,
        /// Active pods whose containers run.
        pub ready: Option<u32>,
    }

    /// One fact about a job.
    pub struct JobCondition {
        /// Which fact.
        pub r#type: JobConditionType = always,
        /// Whether it holds.
        pub status: ConditionStatus = always,
        /// When it was last checked.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub last_probe_time: Option<Timestamp>,
        /// When `status` last changed.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub last_transition_time: Option<Timestamp>,
        /// Why, in one word, such as `BackoffLimitExceeded`.
        pub reason: String,
        /// Why, for people.
        pub message: String,
    }
}

api_enums! {
    /// The facts that a job's conditions state.
    pub enum JobConditionType {
        /// The job runs no pods for now.
        #[default]
        Suspended,
        /// The job will be `Complete` once its pods have ended.
        SuccessCriteriaMet,
        /// The job succeeded.
        Complete,
        /// The job will be `Failed` once its pods have ended.
        FailureTarget,
        /// The job failed.
        Failed,
    }
}

impl JobStatus {
    /// The condition of this type, if it holds.
    pub fn condition(&self, r#type: JobConditionType) -> Option<&JobCondition> {
        self.conditions.iter().find(|it| it.r#type == r#type && it.status == ConditionStatus::True)
    }

    /// Whether the job succeeded.
    pub fn is_complete(&self) -> bool {
        self.condition(JobConditionType::Complete).is_some()
    }

    /// Whether the job failed.
    pub fn is_failed(&self) -> bool {
        self.condition(JobConditionType::Failed).is_some()
    }

    /// Whether the job ended, either way.
    pub fn is_finished(&self) -> bool {
        self.is_complete() || self.is_failed()
    }
}

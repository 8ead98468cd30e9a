//! The Job: what to run, how many times, and when to give up.

use std::time::Duration;

use crate::{
    ConditionStatus, IndexSet, JobStatus, LabelSelector, ObjectMeta, PodTemplateSpec, keys,
};

/// The failures that a job survives unless it says otherwise.
pub const DEFAULT_BACKOFF_LIMIT: u32 = 6;

/// The largest count that Kubernetes' 32-bit signed fields hold.
pub const COUNT_MAX: u32 = i32::MAX.unsigned_abs();

api_structs! {
    /// Runs pods until enough of them have succeeded.
    pub struct Job {
        /// Name, labels and annotations.
        pub metadata: ObjectMeta = always,
        /// What to run.
        pub spec: JobSpec = always,
        /// Set by the runner: what has happened.
        pub status: JobStatus = always,
    }

    /// What a job runs, and how.
    pub struct JobSpec {
        /// The most pods that run at once. Default: `completions`.
        pub parallelism: Option<u32>,
        /// The pods that must succeed. Default 1; left out beside `parallelism`, the job is a work
        /// queue.
        pub completions: Option<u32>,
        /// The job fails this long after its first pod started.
        pub active_deadline_seconds: Option<u64>,
        /// Decides by exit code what a failure means.
        pub pod_failure_policy: Option<PodFailurePolicy>,
        /// Lets an Indexed job succeed before all its indexes have.
        pub success_policy: Option<SuccessPolicy>,
        /// The failures that the job survives. Default 6.
        pub backoff_limit: Option<u32>,
        /// The failures that each index survives.
        pub backoff_limit_per_index: Option<u32>,
        /// The job stops once more indexes than this have failed.
        pub max_failed_indexes: Option<u32>,
        /// Selects the job's pods. Set by the runner, unless `manualSelector` is true.
        pub selector: Option<LabelSelector>,
        /// Whether the manifest gives `selector`.
        pub manual_selector: Option<bool>,
        /// The pod to run.
        pub template: PodTemplateSpec = always,
        /// The job is deleted this long after it finished.
        pub ttl_seconds_after_finished: Option<u32>,
        /// Whether pods have indexes. Default `NonIndexed`.
        pub completion_mode: Option<CompletionMode>,
        /// Whether the job runs no pods for now.
        pub suspend: Option<bool>,
        /// When a deleted pod is replaced.
        pub pod_replacement_policy: Option<PodReplacementPolicy>,
        /// No effect here: the runner manages every job.
        pub managed_by: Option<String>,
    }

    /// Decides what a pod's failure means. The first rule that matches applies.
    pub struct PodFailurePolicy {
        /// At most 20 rules.
        pub rules: Vec<PodFailurePolicyRule> = always,
    }

    /// An action for failures with certain exit codes, or else certain pod conditions.
    pub struct PodFailurePolicyRule {
        /// What to do. Required.
        pub action: Option<PodFailureAction>,
        /// Matches by exit code.
        pub on_exit_codes: Option<OnExitCodes>,
        /// Matches a pod that has any of these conditions.
        pub on_pod_conditions: Vec<OnPodCondition>,
    }

    /// Matches a pod by its containers' exit codes other than 0.
    pub struct OnExitCodes {
        /// Looks at this container alone.
        pub container_name: Option<String>,
        /// Whether a code must be among `values` or not. Required.
        pub operator: Option<ExitCodeOperator>,
        /// Exit codes, in rising order.
        pub values: Vec<i32>,
    }

    /// Matches a pod by a condition, such as `DisruptionTarget`.
    pub struct OnPodCondition {
        /// The condition's type.
        pub r#type: String,
        /// The condition's status. Default `True`.
        pub status: ConditionStatus = always,
    }

    /// Lets an Indexed job succeed as soon as one rule is met.
    pub struct SuccessPolicy {
        /// At most 20 rules.
        pub rules: Vec<SuccessPolicyRule> = always,
    }

    /// Met when the given indexes, or enough indexes, or enough of the given ones, have succeeded.
    pub struct SuccessPolicyRule {
        /// Indexes such as `0,2-4`.
        pub succeeded_indexes: Option<String>,
        /// How many must succeed.
        pub succeeded_count: Option<u32>,
    }
}

api_enums! {
    /// Whether a job's pods have indexes.
    pub enum CompletionMode {
        /// Pods are alike, and any success counts.
        #[default]
        NonIndexed,
        /// Each index below `completions` must succeed once.
        Indexed,
    }

    /// When a deleted pod is replaced.
    pub enum PodReplacementPolicy {
        /// As soon as it is terminating.
        #[default]
        TerminatingOrFailed,
        /// Once it has ended.
        Failed,
    }

    /// What a failure means.
    pub enum PodFailureAction {
        /// It counts against the backoff limit.
        #[default]
        Count,
        /// It does not count.
        Ignore,
        /// Its index fails at once.
        FailIndex,
        /// The job fails at once.
        FailJob,
    }

    /// How exit codes are compared.
    pub enum ExitCodeOperator {
        /// The code is among the values.
        #[default]
        In,
        /// The code is not among the values.
        NotIn,
    }
}

impl JobSpec {
    /// The most pods that run at once.
    pub fn parallelism(&self) -> u32 {
        self.parallelism.or(self.completions).unwrap_or(1)
    }

    /// The pods that must succeed, or `None` for a work queue.
    pub fn completions(&self) -> Option<u32> {
        self.completions.or(self.parallelism.is_none().then_some(1))
    }

    /// The failures that the job survives.
    pub fn backoff_limit(&self) -> u32 {
        let per_index = self.backoff_limit_per_index.is_some();
        self.backoff_limit.unwrap_or(if per_index { COUNT_MAX } else { DEFAULT_BACKOFF_LIMIT })
    }

    /// Whether pods have indexes.
    pub fn is_indexed(&self) -> bool {
        self.completion_mode == Some(CompletionMode::Indexed)
    }

    /// Whether the job runs no pods for now.
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }

    /// When a deleted pod is replaced.
    pub fn pod_replacement_policy(&self) -> PodReplacementPolicy {
        self.pod_replacement_policy.unwrap_or(match self.pod_failure_policy {
            Some(_) => PodReplacementPolicy::Failed,
            None => PodReplacementPolicy::TerminatingOrFailed,
        })
    }

    /// How long the job may run.
    pub fn active_deadline(&self) -> Option<Duration> {
        self.active_deadline_seconds.map(Duration::from_secs)
    }

    /// How long the job is kept after it finished.
    pub fn ttl_after_finished(&self) -> Option<Duration> {
        self.ttl_seconds_after_finished.map(|seconds| Duration::from_secs(seconds.into()))
    }
}

impl PodFailurePolicyRule {
    /// What to do with a failure that the rule matches.
    pub fn action(&self) -> PodFailureAction {
        self.action.unwrap_or_default()
    }
}

impl OnExitCodes {
    /// Whether the named container's exit code matches. Code 0 never does.
    pub fn matches(&self, container_name: &str, exit_code: i32) -> bool {
        exit_code != 0
            && self.container_name.as_deref().is_none_or(|name| name == container_name)
            && self.values.contains(&exit_code) != (self.operator == Some(ExitCodeOperator::NotIn))
    }
}

impl SuccessPolicyRule {
    /// The rule's indexes, parsed.
    pub fn indexes(&self) -> Option<IndexSet> {
        self.succeeded_indexes.as_deref()?.parse().ok()
    }
}

impl Job {
    /// Gives a named job its uid, with the selector and labels that Kubernetes derives from it.
    ///
    /// What an earlier identity left, as in the output of `get -o yaml`, is replaced.
    pub fn assign_identity(&mut self, uid: &str) {
        self.metadata.uid = uid.into();
        let template_labels = &mut self.spec.template.metadata.labels;
        if self.spec.manual_selector != Some(true) {
            let name = self.metadata.name.as_str();
            for (key, value) in keys::IDENTITY_LABELS.into_iter().zip([uid, name, uid, name]) {
                template_labels.insert(key.into(), value.into());
                if let Some(stale) = self.metadata.labels.get_mut(key) {
                    *stale = value.into();
                }
            }
            let selector = &mut self.spec.selector.get_or_insert_default().match_labels;
            selector.remove(keys::CONTROLLER_UID_LEGACY);
            selector.insert(keys::CONTROLLER_UID.into(), uid.into());
        }
        if self.metadata.labels.is_empty() {
            self.metadata.labels = template_labels.clone();
        }
    }

    /// Sizes a job with `wasm.runner/each` for the files that its glob matched: one completion for
    /// each, and as much parallelism unless the manifest gave its own.
    pub fn set_input_count(&mut self, count: u32) {
        if self.parallelism_is_defaulted() {
            self.spec.parallelism = Some(count);
            self.metadata.annotations.insert(keys::DEFAULTED_PARALLELISM.into(), count.to_string());
        }
        self.spec.completions = Some(count);
        self.metadata.annotations.insert(keys::INPUT_COUNT.into(), count.to_string());
    }

    /// Whether `parallelism` is absent, or marked as the runner's own choice.
    pub(crate) fn parallelism_is_defaulted(&self) -> bool {
        let marked = self.metadata.annotation(keys::DEFAULTED_PARALLELISM);
        self.spec.parallelism.is_none()
            || self.spec.parallelism == marked.and_then(|count| count.parse().ok())
    }
}

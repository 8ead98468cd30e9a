//! Rules for a Job's name, counts and selector.

use super::{meta::name_or_sample, names::Form};
use crate::{
    CompletionMode, Job, JobSpec, ObjectMeta, PodReplacementPolicy, RestartPolicy, StringMap, keys,
    problem::{Findings, Path},
};

/// Kubernetes' bound on an Indexed job's `parallelism` and `maxFailedIndexes`.
pub const INDEXED_COUNT_MAX: u32 = 100_000;
/// The bound instead, for more completions than that with a limit per index.
const PER_INDEX_COUNT_MAX: u32 = 10_000;
/// The value of `managedBy` that means Kubernetes' own controller.
const BUILT_IN_CONTROLLER: &str = "kubernetes.io/job-controller";

/// A job or a CronJob's template for one, as the rules see it before defaults are filled in.
pub(super) struct Draft<'a> {
    pub metadata: &'a ObjectMeta,
    pub spec: &'a JobSpec,
    /// The number of completions, unless it is a work queue or `each` decides it.
    pub completions: Option<u32>,
    /// The parallelism that the user wrote.
    pub parallelism: Option<u32>,
}

impl Draft<'_> {
    pub fn has_each(&self) -> bool {
        [self.metadata, &self.spec.template.metadata]
            .iter()
            .any(|it| it.annotation(keys::EACH).is_some())
    }

    pub fn is_indexed(&self) -> bool {
        self.spec.is_indexed() || self.has_each()
    }

    pub fn has_limit_per_index(&self) -> bool {
        self.spec.backoff_limit_per_index.is_some() || self.has_each()
    }
}

impl Findings {
    pub(super) fn job(&mut self, job: &Job) {
        let draft = Draft {
            metadata: &job.metadata,
            spec: &job.spec,
            completions: job.spec.completions().filter(|_| job.each().is_none()),
            parallelism: job.spec.parallelism.filter(|_| !job.parallelism_is_defaulted()),
        };
        if self.short_named_metadata(&job.metadata, 63) {
            self.job_name(&draft);
        }
        self.job_selector(job);
        self.job_draft(&Path::Root, &draft);
    }

    /// The name also serves as a label's value, and in the host names of pods.
    fn job_name(&mut self, draft: &Draft<'_>) {
        let (field, name) = name_or_sample(draft.metadata);
        let path = Path::Root.field(field);
        let last_index =
            draft.completions.unwrap_or(1).checked_sub(1).filter(|_| draft.is_indexed());
        let last_hostname = last_index.map(|index| format!("{name}-{index}"));
        if name.len() > 63 && draft.spec.manual_selector != Some(true) {
            let message =
                "must be at most 63 characters, since it is a value in the pod template's labels";
            self.error(&path, message);
        } else if let Some(hostname) = last_hostname.filter(|it| !Form::DnsLabel.allows(it)) {
            self.error(&path, format!("would give a pod the invalid host name `{hostname}`"))
                .hint("use no dots, and leave room for the last index within 63 characters");
        } else if !Form::DnsLabel.allows(&name) {
            self.warn(&path, "is part of pods' host names, so one without dots is better");
        }
    }

    fn job_selector(&mut self, job: &Job) {
        let path = Path::Root.field("spec.selector");
        let labels = &job.spec.template.metadata.labels;
        let selector = job.spec.selector.as_ref();
        selector.inspect(|selector| self.selector(&path, selector));
        if job.spec.manual_selector != Some(true) {
            self.generated_selector(job);
        } else if selector.is_none() {
            self.error(&path, "is required with `manualSelector: true`");
        } else if selector.is_some_and(|selector| !selector.matches(labels)) {
            let path = Path::Root.field("spec.template.metadata.labels");
            self.error(&path, "must match `spec.selector`");
        }
    }

    /// Without `manualSelector`, the selector and the labels that it uses are the runner's to set.
    fn generated_selector(&mut self, job: &Job) {
        let labels = &job.spec.template.metadata.labels;
        let selector = job.spec.selector.as_ref();
        // A job that was exported has those of its old identity, which will be replaced.
        let is_exported = [keys::CONTROLLER_UID, keys::CONTROLLER_UID_LEGACY].iter().any(|key| {
            let selected = selector.and_then(|selector| selector.match_labels.get(*key));
            selected.is_some() && selected == labels.get(*key)
        });
        if is_exported || (selector.is_none() && labels.is_empty()) {
            return;
        }
        let name = job.metadata.name.as_str();
        let generated: StringMap = (keys::IDENTITY_LABELS.into_iter().zip(["?", name, "?", name]))
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        for (key, value) in &generated {
            if labels.get(key).is_some_and(|written| written != value) {
                let path = Path::Root.field("spec.template.metadata.labels");
                self.error(&path.key(key), "is set by the runner").hint("remove it");
            }
        }
        if selector.is_some_and(|selector| !selector.matches(&generated)) {
            self.error(&Path::Root.field("spec.selector"), "is set by the runner")
                .hint("remove it, or set `manualSelector: true`");
        }
    }

    /// The rules that a job shares with a CronJob's template. `path` leads to `metadata` and `spec`.
    pub(super) fn job_draft(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        self.job_settings(path, draft);
        let (path, spec) = (path.field("spec"), draft.spec);
        if draft.has_each() {
            self.each_counts(&path, draft);
        } else if spec.is_indexed() {
            self.indexed_counts(&path, draft);
        }
        self.indexed_only_fields(&path, draft);
        self.failure_policy(&path.field("podFailurePolicy"), draft);
        self.success_policy(&path.field("successPolicy"), draft);
        if spec.pod_failure_policy.is_some()
            && spec.pod_replacement_policy() != PodReplacementPolicy::Failed
        {
            self.error(
                &path.field("podReplacementPolicy"),
                "must be `Failed` with a `podFailurePolicy`",
            );
        }
        if let Some(controller) = &spec.managed_by {
            self.managed_by(&path.field("managedBy"), controller);
        }
        self.restart_policy(&path.field("template.spec.restartPolicy"), spec);
        self.pod_template(&path.field("template"), &spec.template);
    }

    fn each_counts(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        if draft.spec.completion_mode == Some(CompletionMode::NonIndexed) {
            self.error(&path.field("completionMode"), "must be `Indexed` with `wasm.runner/each`");
        }
        let counted = draft.metadata.annotation(keys::INPUT_COUNT).and_then(|it| it.parse().ok());
        if draft.spec.completions.is_some() && draft.spec.completions != counted {
            self.error(&path.field("completions"), "must be left out with `wasm.runner/each`")
                .hint("there is one completion for each file");
        }
        self.at_most(&path.field("parallelism"), draft.parallelism, INDEXED_COUNT_MAX, "");
    }

    fn indexed_counts(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        let max_failed = draft.spec.max_failed_indexes;
        let Some(completions) = draft.completions else {
            self.error(&path.field("completions"), "is required with `completionMode: Indexed`");
            return;
        };
        let is_large = completions > INDEXED_COUNT_MAX && draft.has_limit_per_index();
        let (count_max, when) = match is_large {
            true => {
                (PER_INDEX_COUNT_MAX, " with over 100000 completions and `backoffLimitPerIndex`")
            }
            false => (INDEXED_COUNT_MAX, " in an Indexed job"),
        };
        self.at_most(&path.field("parallelism"), draft.parallelism, count_max, when);
        let path = path.field("maxFailedIndexes");
        if completions < count_max {
            self.at_most(&path, max_failed, completions, ", the number of completions");
        } else {
            self.at_most(&path, max_failed, count_max, when);
        }
        if is_large && max_failed.is_none() {
            self.error(&path, format!("is required{when}"));
        }
    }

    pub(super) fn at_most(&mut self, path: &Path<'_>, value: Option<u32>, max: u32, why: &str) {
        if value.is_some_and(|value| value > max) {
            self.error(path, format!("must be at most {max}{why}"));
        }
    }

    fn indexed_only_fields(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        let spec = draft.spec;
        let fields = [
            ("backoffLimitPerIndex", spec.backoff_limit_per_index.is_some()),
            ("maxFailedIndexes", spec.max_failed_indexes.is_some()),
            ("successPolicy", spec.success_policy.is_some()),
        ];
        for (field, _) in fields.into_iter().filter(|(_, is_set)| *is_set && !draft.is_indexed()) {
            self.error(&path.field(field), "requires `completionMode: Indexed`");
        }
        if spec.max_failed_indexes.is_some() && !draft.has_limit_per_index() {
            self.error(&path.field("backoffLimitPerIndex"), "is required with `maxFailedIndexes`");
        }
    }

    fn managed_by(&mut self, path: &Path<'_>, controller: &str) {
        let is_path_char = |c: char| c.is_ascii_alphanumeric() || "/-._~%!$&'()*+,;=:".contains(c);
        let is_valid = controller.split_once('/').is_some_and(|(domain, rest)| {
            Form::DnsSubdomain.allows(domain) && !rest.is_empty() && rest.chars().all(is_path_char)
        });
        if !is_valid || controller.len() > 63 {
            self.error(path, "must be a domain and a path, such as `example.com/queue`, in at most 63 characters");
        } else if controller != BUILT_IN_CONTROLLER {
            self.warn(path, "has no effect here");
        }
    }

    fn restart_policy(&mut self, path: &Path<'_>, spec: &JobSpec) {
        const CHOICE: &str = "`Never` replaces a failed pod, and `OnFailure` restarts it in place";
        match spec.template.spec.restart_policy {
            None => self.error(path, "is required").hint(CHOICE),
            Some(RestartPolicy::Always) => {
                self.error(path, "must be `OnFailure` or `Never`").hint(CHOICE)
            }
            Some(RestartPolicy::OnFailure) if spec.pod_failure_policy.is_some() => {
                self.error(path, "must be `Never` with a `podFailurePolicy`");
            }
            Some(_) => {}
        }
    }
}

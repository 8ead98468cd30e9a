//! Which fields of a stored object may change.

use serde::Serialize;
use serde_json::Value;

use super::settings::SETTINGS;
use crate::{
    Invalid, Job, LabelSelector, Object, PersistentVolumeClaimSpec, PodTemplateSpec, keys,
    problem::{Findings, Path},
};

const IMMUTABLE: &str = "field is immutable";

/// Tells whether the stored object `old` may be replaced by `new`, which has been checked.
///
/// What the runner gave a job may be present in `new` or not: its selector, the labels with its
/// name and uid, and the counts that follow from `wasm.runner/each`.
///
/// # Errors
///
/// With each immutable field that differs.
pub fn validate_update(old: &Object, new: &Object) -> Result<(), Invalid> {
    let mut findings = Findings::default();
    findings.unchanged("kind", &old.kind(), &new.kind());
    findings.unchanged("metadata.name", &old.name(), &new.name());
    match (old, new) {
        (Object::Job(old), Object::Job(new)) => findings.job_update(old, new),
        (Object::ConfigMap(old), Object::ConfigMap(new)) if old.immutable == Some(true) => {
            findings.unchanged("immutable", &old.immutable, &new.immutable);
            findings.unchanged("data", &old.data, &new.data);
            findings.unchanged("binaryData", &old.binary_data, &new.binary_data);
        }
        (Object::Secret(old), Object::Secret(new)) => {
            findings.unchanged("type", &old.r#type, &new.r#type);
            if old.immutable == Some(true) {
                findings.unchanged("immutable", &old.immutable, &new.immutable);
                findings.unchanged("data", &old.data, &new.data);
            }
        }
        (Object::PersistentVolumeClaim(old), Object::PersistentVolumeClaim(new)) => {
            let resized = PersistentVolumeClaimSpec {
                resources: new.spec.resources.clone(),
                ..old.spec.clone()
            };
            findings.unchanged("spec", &resized, &new.spec);
        }
        _ => {}
    }
    findings.finish().map(drop)
}

impl Findings {
    /// Refuses a change to `field`, at the first place inside it that differs.
    fn unchanged<T: PartialEq + Serialize>(&mut self, field: &str, old: &T, new: &T) {
        if old != new {
            let json = |value| serde_json::to_value(value).unwrap_or_default();
            self.first_difference(&Path::Root.field(field), &json(old), &json(new));
        }
    }

    fn first_difference(&mut self, path: &Path<'_>, old: &Value, new: &Value) {
        let mut keys = [new, old].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        if let Some(key) = keys.find(|&it| old[it] != new[it]) {
            let is_field = key.chars().all(char::is_alphanumeric);
            let path = if is_field { path.field(key) } else { path.key(key) };
            self.first_difference(&path, &old[key], &new[key]);
        } else if let (Some(old), Some(new)) = (old.as_array(), new.as_array())
            && let Some(index) = old.iter().zip(new).position(|(old, new)| old != new)
        {
            self.first_difference(&path.index(index), &old[index], &new[index]);
        } else {
            self.error(path, IMMUTABLE);
        }
    }

    fn job_update(&mut self, old: &Job, new: &Job) {
        self.unchanged("spec.template", &fixed_template(old, old), &fixed_template(new, old));
        self.unchanged("spec.selector", &own_selector(old), &own_selector(new));
        // The delay between retries may change; the other settings say what the job is.
        for key in SETTINGS.into_iter().filter(|&key| key != keys::BACKOFF) {
            if old.setting(key) != new.setting(key) {
                self.error(&Path::Root.field(&new.annotation_path(key)), IMMUTABLE);
            }
        }
        self.unchanged("metadata.labels[wasm.runner/queue]", &old.queue(), &new.queue());

        let has_each = new.each().is_some();
        let (old, new) = (&old.spec, &new.spec);
        if old.completions != new.completions && !has_each {
            let path = Path::Root.field("spec.completions");
            if !new.is_indexed() {
                self.error(&path, IMMUTABLE);
            } else if new.completions != new.parallelism {
                self.error(&path, "can change only together with `parallelism`, to the same value");
            }
        }
        self.unchanged("spec.completionMode", &old.completion_mode, &new.completion_mode);
        self.unchanged(
            "spec.backoffLimitPerIndex",
            &old.backoff_limit_per_index,
            &new.backoff_limit_per_index,
        );
        self.unchanged("spec.podFailurePolicy", &old.pod_failure_policy, &new.pod_failure_policy);
        self.unchanged("spec.successPolicy", &old.success_policy, &new.success_policy);
        self.unchanged("spec.managedBy", &old.managed_by, &new.managed_by);
    }
}

/// The selector, unless the runner generates it.
fn own_selector(job: &Job) -> Option<&LabelSelector> {
    job.spec.selector.as_ref().filter(|_| job.spec.manual_selector == Some(true))
}

/// The part of `job`'s template that cannot change while the job is in the state of `stored`.
fn fixed_template(job: &Job, stored: &Job) -> PodTemplateSpec {
    let mut template = job.spec.template.clone();
    if own_selector(job).is_none() {
        template.metadata.labels.retain(|key, _| !keys::IDENTITY_LABELS.contains(&key.as_str()));
    }
    if stored.spec.is_suspended() && stored.status.start_time.is_none() {
        template.metadata.labels.clear();
        template.metadata.annotations.clear();
        template.spec.node_selector.clear();
        template.spec.tolerations.clear();
        template.spec.scheduling_gates.clear();
        template.spec.affinity = None;
    }
    template
}

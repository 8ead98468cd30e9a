//! Rules for the labels and annotations under `wasm.runner/`.

use super::{job::Draft, names::Form};
use crate::{
    ObjectMeta, Priority, Quantity, keys,
    problem::{Findings, Path, closest, excerpt},
    vocabulary::comma_list,
};

/// The annotations that a user sets.
pub(super) const SETTINGS: [&str; 7] = [
    keys::AFTER,
    keys::BACKOFF,
    keys::EACH,
    keys::FUEL,
    keys::HOST_FUNCTIONS,
    keys::OUTPUT,
    keys::STDIN,
];

impl Findings {
    pub(super) fn job_settings(&mut self, path: &Path<'_>, draft: &Draft<'_>) {
        let template = &draft.spec.template;
        let template_path = path.field("spec.template.metadata");
        self.settings(&path.field("metadata"), draft.metadata);
        self.settings(&template_path, &template.metadata);
        for key in SETTINGS {
            if let (Some(on_job), Some(on_template)) =
                (draft.metadata.annotation(key), template.metadata.annotation(key))
                && on_job != on_template
            {
                self.error(
                    &template_path.field("annotations").key(key),
                    "differs from the job's own",
                )
                .hint("keep one of the two");
            }
        }
        let class_path = path.field("spec.template.spec.priorityClassName");
        let classes = Priority::ALL.map(Priority::as_str);
        self.optional_choice(&class_path, &template.spec.priority_class_name, &classes);
    }

    fn settings(&mut self, path: &Path<'_>, metadata: &ObjectMeta) {
        for (key, value) in metadata.annotations.iter().filter(|(key, _)| key.starts_with("wasm")) {
            self.setting(&path.field("annotations").key(key), key, value);
        }
        for (key, value) in metadata.labels.iter().filter(|(key, _)| key.starts_with("wasm")) {
            let labels = path.field("labels");
            if key == keys::QUEUE {
                self.name(&labels.key(key), value, Form::DnsLabel);
            } else {
                self.misspelt_setting(&labels.key(key), key);
            }
        }
    }

    fn setting(&mut self, path: &Path<'_>, key: &str, value: &str) {
        match key {
            keys::BACKOFF if humantime::parse_duration(value).is_err() => {
                self.error(path, format!("{:?} is not a duration", excerpt(value)))
                    .hint("write a number with a unit, such as `500ms`, `10s` or `2m`");
            }
            keys::BACKOFF => {}
            keys::AFTER => {
                comma_list(value).for_each(|job| _ = self.name(path, job, Form::DnsSubdomain))
            }
            keys::HOST_FUNCTIONS => {
                comma_list(value).for_each(|set| _ = self.name(path, set, Form::QualifiedName));
            }
            keys::EACH | keys::STDIN | keys::OUTPUT if value.is_empty() => {
                self.error(path, "must not be empty")
                    .hint("write a path, or remove the annotation");
            }
            keys::EACH | keys::STDIN | keys::OUTPUT => {}
            keys::FUEL => self.fuel_annotation(path, value),
            _ => self.misspelt_setting(path, key),
        }
    }

    pub(super) fn fuel_annotation(&mut self, path: &Path<'_>, value: &str) {
        match value.parse::<Quantity>() {
            Ok(fuel) => self.fuel(path, fuel),
            Err(error) => _ = self.error(path, error.to_string()),
        }
    }

    /// Refuses a key that is nearly one of ours, or ours in the wrong map, which would do nothing.
    fn misspelt_setting(&mut self, path: &Path<'_>, key: &str) {
        let Some((prefix, name)) = key.split_once('/') else { return };
        let names = SETTINGS.iter().chain(&[keys::QUEUE]).map(|key| &key[keys::PREFIX.len()..]);
        let is_ours = closest(prefix, [keys::PREFIX.trim_end_matches('/')]).is_some();
        if let Some(name) = closest(name, names).filter(|_| is_ours) {
            let meant = format!("{}{name}", keys::PREFIX);
            let sort = if meant == keys::QUEUE { "label" } else { "annotation" };
            self.error(path, "is not a setting of the runner")
                .hint(format!("did you mean the {sort} `{meant}`?"));
        }
    }
}

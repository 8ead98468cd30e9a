//! Rules for metadata and selectors.

use std::borrow::Cow;

use super::names::Form;
use crate::{
    LabelOperator, LabelSelector, ObjectMeta, StringMap, generated_name,
    problem::{Findings, Path},
};

/// The most bytes in an object's annotations, keys included.
const ANNOTATIONS_BYTES_MAX: usize = 256 << 10;

/// The field that names the object, and the name or a sample of those that it generates.
pub(super) fn name_or_sample(metadata: &ObjectMeta) -> (&'static str, Cow<'_, str>) {
    if metadata.name.is_empty() && !metadata.generate_name.is_empty() {
        ("metadata.generateName", generated_name(&metadata.generate_name, 0).into())
    } else {
        ("metadata.name", metadata.name.as_str().into())
    }
}

impl Findings {
    /// Checks an object's own metadata, and tells whether it has a valid name.
    pub(super) fn metadata(&mut self, metadata: &ObjectMeta) -> bool {
        let path = Path::Root.field("metadata");
        let errors_before = self.errors.len();
        let prefix = &metadata.generate_name;
        self.optional_name(&path.field("name"), &metadata.name, Form::DnsSubdomain);
        // A prefix may end with a dash, but is otherwise a name.
        let completed = prefix.strip_suffix('-').map(|stem| format!("{stem}a"));
        if !prefix.is_empty() && !Form::DnsSubdomain.allows(completed.as_ref().unwrap_or(prefix)) {
            self.name(&path.field("generateName"), prefix, Form::DnsSubdomain);
        }
        if metadata.name.is_empty() && prefix.is_empty() {
            self.error(&path.field("name"), "is required").hint("set `name` or `generateName`");
        }
        let has_valid_name = self.errors.len() == errors_before;
        self.optional_name(&path.field("namespace"), &metadata.namespace, Form::DnsLabel);
        self.labels_and_annotations(&path, metadata);
        self.owners(&path.field("ownerReferences"), metadata);
        for (path, finalizer) in path.field("finalizers").items(&metadata.finalizers) {
            self.name(&path, finalizer, Form::QualifiedName);
        }
        self.ignored(&path, &[("finalizers", !metadata.finalizers.is_empty())]);
        has_valid_name
    }

    /// As [`Self::metadata`], for a kind whose names are shorter than others: an invalid name is
    /// told that limit. The caller holds a valid one to it.
    pub(super) fn short_named_metadata(&mut self, metadata: &ObjectMeta, len_max: usize) -> bool {
        let errors_before = self.errors.len();
        let has_valid_name = self.metadata(metadata);
        let (field, _) = name_or_sample(metadata);
        for error in self.errors.iter_mut().skip(errors_before).filter(|it| it.path == field) {
            error.message = error.message.replace("at most 253", &format!("at most {len_max}"));
        }
        has_valid_name
    }

    pub(super) fn labels_and_annotations(&mut self, path: &Path<'_>, metadata: &ObjectMeta) {
        self.labels(&path.field("labels"), &metadata.labels);
        let path = path.field("annotations");
        for key in metadata.annotations.keys() {
            if !Form::QualifiedName.allows(&key.to_ascii_lowercase()) {
                self.name(&path.key(key), key, Form::QualifiedName);
            }
        }
        let bytes: usize = metadata.annotations.iter().map(|(key, it)| key.len() + it.len()).sum();
        if bytes > ANNOTATIONS_BYTES_MAX {
            self.error(&path, format!("must have at most {ANNOTATIONS_BYTES_MAX} bytes in all"));
        }
    }

    pub(super) fn labels(&mut self, path: &Path<'_>, labels: &StringMap) {
        for (key, value) in labels {
            self.name(&path.key(key), key, Form::QualifiedName);
            self.name(&path.key(key), value, Form::LabelValue);
        }
    }

    fn owners(&mut self, path: &Path<'_>, metadata: &ObjectMeta) {
        let owners = &metadata.owner_references;
        for (path, owner) in path.items(owners) {
            self.required(&path.field("apiVersion"), &owner.api_version);
            self.required(&path.field("kind"), &owner.kind);
            self.required(&path.field("name"), &owner.name);
            self.required(&path.field("uid"), &owner.uid);
        }
        if owners.iter().filter(|owner| owner.controller == Some(true)).count() > 1 {
            self.error(path, "only one owner can be the controller");
        }
    }

    pub(super) fn selector(&mut self, path: &Path<'_>, selector: &LabelSelector) {
        self.labels(&path.field("matchLabels"), &selector.match_labels);
        for (path, requirement) in path.field("matchExpressions").items(&selector.match_expressions)
        {
            self.name(&path.field("key"), &requirement.key, Form::QualifiedName);
            let Some(operator) = requirement.operator else {
                self.error(&path.field("operator"), "is required")
                    .hint("write `In`, `NotIn`, `Exists` or `DoesNotExist`");
                continue;
            };
            let takes_values = matches!(operator, LabelOperator::In | LabelOperator::NotIn);
            let path = path.field("values");
            if takes_values == requirement.values.is_empty() {
                let rule = if takes_values { "is required" } else { "must be left out" };
                self.error(&path, format!("{rule} with the operator `{operator}`"));
            }
            for (path, value) in path.items(&requirement.values) {
                self.name(&path, value, Form::LabelValue);
            }
        }
    }
}

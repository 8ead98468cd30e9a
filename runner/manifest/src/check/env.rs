//! Rules for environment variables.

use std::collections::BTreeSet;

use super::names::Form;
use crate::{
    Container, EnvFromSource, EnvVar, EnvVarSource, Expansion, ExpansionPart, ObjectFieldSelector,
    PodField, ResourceFieldSelector, keys,
    problem::{Findings, Path},
};

const CPU_DIVISORS: [&str; 2] = ["1m", "1"];
const BYTE_DIVISORS: [&str; 13] =
    ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

impl Findings {
    pub(super) fn environment(&mut self, path: &Path<'_>, container: &Container) {
        let mut names = BTreeSet::new();
        for (path, variable) in path.field("env").items(&container.env) {
            self.name(&path.field("name"), &variable.name, Form::Variable);
            if !names.insert(&variable.name) && !extends_itself(variable) {
                self.warn(&path, "hides an earlier variable of the same name");
            }
            if let Some(source) = &variable.value_from {
                let path = path.field("valueFrom");
                if !variable.value.is_empty() {
                    self.error(&path, "cannot be set together with `value`");
                }
                self.variable_source(&path, source);
            }
        }
        for (path, source) in path.field("envFrom").items(&container.env_from) {
            self.env_from(&path, source);
        }
    }

    fn variable_source(&mut self, path: &Path<'_>, source: &EnvVarSource) {
        if source.file_key_ref.is_some() {
            return self.refused(&path.field("fileKeyRef"), true, "use a ConfigMap or a Secret");
        }
        let sources = [
            ("fieldRef", source.field_ref.is_some()),
            ("resourceFieldRef", source.resource_field_ref.is_some()),
            ("configMapKeyRef", source.config_map_key_ref.is_some()),
            ("secretKeyRef", source.secret_key_ref.is_some()),
        ];
        self.exactly_one(path, &sources);
        if let Some(selector) = &source.field_ref {
            self.field_ref(&path.field("fieldRef"), selector);
        }
        if let Some(selector) = &source.resource_field_ref {
            self.resource_field_ref(&path.field("resourceFieldRef"), selector);
        }
        let keys = [
            ("configMapKeyRef", &source.config_map_key_ref),
            ("secretKeyRef", &source.secret_key_ref),
        ];
        for (field, selector) in keys {
            let Some(selector) = selector else { continue };
            self.name(&path.field(field).field("name"), &selector.name, Form::DnsSubdomain);
            self.name(&path.field(field).field("key"), &selector.key, Form::DataKey);
        }
    }

    fn field_ref(&mut self, path: &Path<'_>, selector: &ObjectFieldSelector) {
        self.optional_choice(&path.field("apiVersion"), &selector.api_version, &["v1"]);
        let path = path.field("fieldPath");
        match PodField::parse(&selector.field_path) {
            Some(PodField::Label(key)) => _ = self.name(&path, &key, Form::QualifiedName),
            Some(PodField::Annotation(key)) => {
                self.name(&path, &key.to_ascii_lowercase(), Form::QualifiedName);
            }
            Some(_) => {}
            None => self.error(&path, "is not a field that a variable can take").hint(
                "use `metadata.name`, `metadata.namespace`, `metadata.uid`, \
                 `metadata.labels['KEY']` or `metadata.annotations['KEY']`",
            ),
        }
    }

    fn resource_field_ref(&mut self, path: &Path<'_>, selector: &ResourceFieldSelector) {
        let divisors: &[&str] = match selector.resource.split_once('.') {
            Some(("limits" | "requests", keys::CPU)) => &CPU_DIVISORS,
            Some(("limits" | "requests", keys::MEMORY | keys::EPHEMERAL_STORAGE)) => &BYTE_DIVISORS,
            Some(("limits" | "requests", name)) if name.starts_with("hugepages-") => &BYTE_DIVISORS,
            _ => {
                let message =
                    "must be `limits.` or `requests.`, then `cpu`, `memory` or `ephemeral-storage`";
                self.error(&path.field("resource"), message);
                return;
            }
        };
        if let Some(divisor) = selector.divisor.filter(|divisor| !divisor.is_zero()) {
            self.optional_choice(&path.field("divisor"), &divisor.to_string(), divisors);
        }
    }

    fn env_from(&mut self, path: &Path<'_>, source: &EnvFromSource) {
        self.optional_name(&path.field("prefix"), &source.prefix, Form::Variable);
        let references =
            [("configMapRef", &source.config_map_ref), ("secretRef", &source.secret_ref)];
        self.exactly_one(path, &references.map(|(field, reference)| (field, reference.is_some())));
        for (field, reference) in references {
            let Some(reference) = reference else { continue };
            self.name(&path.field(field).field("name"), &reference.name, Form::DnsSubdomain);
        }
    }
}

/// Whether the value builds on the variable's earlier one, as in `PATH=$(PATH):/bin`.
fn extends_itself(variable: &EnvVar) -> bool {
    let own_name = ExpansionPart::Variable(variable.name.clone());
    Expansion::parse(&variable.value).parts().contains(&own_name)
}

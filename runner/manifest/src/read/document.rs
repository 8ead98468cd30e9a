//! From one JSON document to an object.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::decode::{Decoded, decode};
use crate::{
    Invalid, InvalidQuantity, Kind, Object, Pod, Problem,
    problem::{Findings, closest, excerpt, is_within, one_of},
};

impl Object {
    /// Reads, defaults and validates an object with `apiVersion` and `kind`. Its status is dropped.
    /// Returns it with its warnings.
    ///
    /// # Errors
    ///
    /// With all of the object's problems: unknown fields, wrong types and broken rules.
    pub fn from_json(mut value: Value) -> Result<(Self, Vec<Problem>), Invalid> {
        let kind = kind_of(&value)?;
        let mut findings = Findings::default();
        findings.errors.extend(wrong_api_version(kind, &value));
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "status"));
        }
        let Decoded { value: object, bad_values, unknown_fields } = decode_object(kind, &value);
        let (unknown_fields, meant): (Vec<_>, Vec<_>) = unknown_fields.into_iter().unzip();
        let mut explained: Vec<String> = meant.into_iter().flatten().collect();
        explained.extend(bad_values.iter().map(|problem| problem.path.clone()));
        findings
            .errors
            .extend(unknown_fields.into_iter().chain(bad_values.into_iter().map(advise_on_cpu)));
        let Some(mut object) = object else { return Err(Invalid { problems: findings.errors }) };
        match object.check() {
            Ok(warnings) => findings.warnings = warnings,
            Err(Invalid { mut problems }) => {
                // A field that was misspelt or of the wrong type is not also missing.
                problems.retain(|it| !explained.iter().any(|path| is_within(&it.path, path)));
                findings.errors.append(&mut problems);
            }
        }
        findings.finish().map(|warnings| (object, warnings))
    }
}

/// A quantity does not know what it measures, so it advises as if on a size.
fn advise_on_cpu(mut problem: Problem) -> Problem {
    let is_cpu = problem.path.ends_with("[cpu]") || problem.path.ends_with(".cpu");
    if is_cpu && let Some((text, _)) = problem.message.rsplit_once(" is not a quantity: ") {
        problem.message = format!("{text} is not a quantity: {}", InvalidQuantity::CPU_HINT);
    }
    problem
}

fn decode_object(kind: Kind, value: &Value) -> Decoded<Object> {
    decode(value, kind == Kind::Secret, |fields| Object::deserialize_kind(kind, fields))
}

impl<T> Decoded<T> {
    /// The value, whatever unknown fields it had.
    fn leniently(self) -> Result<T, Invalid> {
        let value = self.value.filter(|_| self.bad_values.is_empty());
        value.ok_or(Invalid { problems: self.bad_values })
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let kind = kind_of(&value).map_err(serde::de::Error::custom)?;
        decode_object(kind, &value).leniently().map_err(serde::de::Error::custom)
    }
}

impl Pod {
    /// Reads a pod that a cluster's API server sent, passing over fields that mean nothing here.
    /// [`validate_pod`](crate::validate_pod) then tells whether it can run.
    ///
    /// # Errors
    ///
    /// If a field holds what cannot be run, such as a socket as a `hostPath`.
    pub fn from_json(value: Value) -> Result<Self, Invalid> {
        decode(&value, false, |fields| Self::deserialize(fields)).leniently()
    }
}

fn kind_of(document: &Value) -> Result<Kind, Problem> {
    let kinds: Vec<Kind> = Kind::ALL.into_iter().filter(|&kind| kind != Kind::Pod).collect();
    let Some(fields) = document.as_object() else {
        let problem = Problem::new("", "the document is not an object");
        return Err(
            problem.with_hint("a document starts with `apiVersion: batch/v1` and `kind: Job`")
        );
    };
    let written = fields.get("kind").and_then(Value::as_str).unwrap_or_default();
    if let Some(kind) = kinds.iter().find(|kind| kind.name() == written) {
        return Ok(*kind);
    }
    let names: Vec<&str> = kinds.into_iter().map(Kind::name).collect();
    let hint = match closest(written, names.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if written == "Pod" => {
            "use a Job, with the pod's spec under `spec.template.spec`".into()
        }
        None => format!("write {}", one_of(&names)),
    };
    let message = match written {
        "" => "is required".into(),
        _ => format!("{:?} is not a kind that can be applied here", excerpt(written)),
    };
    Err(Problem::new("kind", message).with_hint(hint))
}

fn wrong_api_version(kind: Kind, document: &Value) -> Option<Problem> {
    let expected = kind.api_version();
    (document["apiVersion"] != expected)
        .then(|| Problem::new("apiVersion", format!("must be `{expected}` for a {kind}")))
}

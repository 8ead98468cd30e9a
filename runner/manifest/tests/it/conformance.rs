//! The cases recorded from Kubernetes 1.34.

use std::fs;

use runner_manifest::{parse, to_yaml};
use serde_json::{Value, json};

use crate::support::{conformance_path, error_paths, manifest, objects, shorten};

/// What `spec/differences.md` makes of a recorded case.
fn apply_differences(name: &str, expected: &mut Value) {
    match name {
        "defaults-completions-only.yaml" | "type-whole-float.yaml" => {
            expected["defaults"]["parallelism"] = expected["defaults"]["completions"].clone();
        }
        "field-duplicate.yaml" | "json-duplicate-key.yaml" => {
            *expected = json!({"valid": false, "fields": ["spec.backoffLimit"]});
        }
        // Kubernetes names the label that it derives from the name, and we the name.
        "name-64.yaml" => expected["fields"] = json!(["metadata.name"]),
        // Kubernetes names the label again on the job, which inherits it.
        "label-bad-key.yaml" => expected["fields"] = json!(["spec.template.metadata.labels"]),
        _ => {}
    }
}

/// Kubernetes leaves indexes out of some paths and stops short of keys in others.
fn names_field(ours: &str, theirs: &str) -> bool {
    let plain = |path: &str| {
        let path = shorten(path).replace("container.", "pod.containers.");
        path.replace(|c: char| c.is_ascii_digit(), "").replace("[]", "")
    };
    ours.starts_with(&shorten(theirs))
        || !theirs.ends_with(']') && plain(ours).starts_with(&plain(theirs))
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn recorded_cases() -> impl Iterator<Item = (String, String, Value)> {
    let read = |name: &str| fs::read_to_string(conformance_path("validation").join(name)).unwrap();
    let cases: serde_json::Map<String, Value> =
        serde_json::from_str(&read("expected.json")).unwrap();
    assert_eq!(cases.len(), 86);
    cases.into_iter().map(move |(name, mut expected)| {
        apply_differences(&name, &mut expected);
        (read(&name), name, expected)
    })
}

/// The recorded manifests that are valid here.
pub fn valid_manifests() -> impl Iterator<Item = String> {
    recorded_cases().filter(|(_, _, expected)| expected["valid"] == true).map(|(text, ..)| text)
}

#[test]
fn invalid_cases_are_refused_at_the_recorded_fields() {
    for (text, name, expected) in recorded_cases().filter(|(_, _, it)| it["valid"] == false) {
        let paths = error_paths(&text);
        assert_eq!(paths.len(), strings(&expected["fields"]).count().max(1), "{name}: {paths:?}");
        for field in strings(&expected["fields"]) {
            assert!(paths.iter().any(|path| names_field(path, field)), "{name}: {paths:?}");
        }
    }
}

#[test]
fn valid_cases_get_the_recorded_defaults_and_warnings() {
    for (text, name, expected) in recorded_cases().filter(|(_, _, it)| it["valid"] == true) {
        let manifest = parse(&name, text.as_bytes()).unwrap_or_else(|errors| panic!("{errors}"));
        let spec = &serde_json::to_value(&manifest.objects()[0]).unwrap()["spec"];
        for (field, value) in expected["defaults"].as_object().unwrap() {
            assert_eq!(&spec[field], value, "{name}: {field}");
        }
        if let Some(resources) = expected.get("resources") {
            assert_eq!(
                &spec["template"]["spec"]["containers"][0]["resources"], resources,
                "{name}"
            );
        }
        let warnings = manifest.warnings();
        assert_eq!(warnings.len(), strings(&expected["warnings"]).count(), "{name}: {warnings:?}");
        for (warning, path) in warnings.iter().zip(strings(&expected["warnings"])) {
            assert!(warning.contains(&format!(" {path}: ")), "{name}: {warning}");
        }
    }
}

/// Each line of `rules.txt` as a manifest, with the field that is at fault, if any.
fn recorded_rules() -> Vec<(String, String, Option<String>)> {
    let text = fs::read_to_string(conformance_path("rules.txt")).unwrap();
    let cases = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let read = |line: &str| {
        let (sketch, outcome) = line.rsplit_once(" => ").unwrap();
        (sketch.into(), manifest(sketch), Some(outcome.to_owned()).filter(|it| it != "ok"))
    };
    cases.map(read).collect()
}

#[test]
fn each_rule_gives_the_recorded_outcome() {
    let mut wrong = Vec::new();
    for (sketch, text, field) in recorded_rules() {
        let paths = error_paths(&text);
        let agrees = match field.as_deref() {
            None => paths.is_empty(),
            Some("refused") => !paths.is_empty(),
            Some(field) => paths.iter().any(|path| names_field(path, field)),
        };
        if !agrees {
            wrong.push(format!("{sketch}: expected {field:?}, got {paths:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn printed_objects_read_back_valid_and_equal() {
    let rules = recorded_rules().into_iter().filter(|(.., field)| field.is_none());
    for text in valid_manifests().chain(rules.map(|(_, text, _)| text)) {
        let once = objects(&text);
        assert_eq!(objects(to_yaml(&once[0])), once, "{text}");
        assert_eq!(objects(serde_json::to_vec(&once[0]).unwrap()), once, "{text}");
    }
}

//! Which fields may change.

use runner_manifest::{Object, validate_update};

use crate::support::{object, shorten};

/// The fields that keep the stored object `old` from being replaced by the manifest `new`.
fn refused(old: &str, new: &str) -> Vec<String> {
    let mut old = object(old);
    if let Object::Job(job) = &mut old {
        job.assign_identity("uid");
        if job.each().is_some() {
            job.set_input_count(3);
        }
    }
    let problems = validate_update(&old, &object(new)).err().into_iter().flat_map(|it| it.problems);
    problems.map(|problem| shorten(&problem.path)).collect()
}

const INDEXED: &str = "job completionMode: Indexed, completions: 4";

#[test]
fn mutable_fields_may_change() {
    let each = "meta annotations: {wasm.runner/each: a}";
    for (old, new) in [
        ("", "meta labels: {a: b}, annotations: {wasm.runner/backoff: 1s}"),
        ("", "job completions: 1, parallelism: 3, suspend: true, backoffLimit: 1"),
        (
            "",
            "job activeDeadlineSeconds: 1, ttlSecondsAfterFinished: 1, podReplacementPolicy: Failed",
        ),
        (INDEXED, "job completionMode: Indexed, completions: 6, parallelism: 6"),
        (each, each),
        ("job suspend: true", "template labels: {a: b} | pod nodeSelector: {a: b}"),
        (
            "container resources: {limits: {memory: 1Gi}}",
            "container resources: {limits: {memory: 1024Mi}}",
        ),
        ("cron suspend: true", "cron schedule: '@hourly' | container image: other.wasm"),
        ("object kind: ConfigMap, data: {a: b}", "object kind: ConfigMap, data: {a: c}"),
    ] {
        assert_eq!(refused(old, new), [""; 0], "{new}");
    }
}

#[test]
fn immutable_fields_are_named() {
    for (old, new, field) in [
        ("", "container image: other.wasm", "container.image"),
        ("job suspend: true", "container args: [a]", "container.args"),
        ("", "pod nodeSelector: {a: b}", "pod.nodeSelector.a"),
        ("", "job completions: 2", "spec.completions"),
        (
            INDEXED,
            "job completionMode: Indexed, completions: 6, parallelism: 2",
            "spec.completions",
        ),
        ("", "job completionMode: Indexed", "spec.completionMode"),
        (INDEXED, &format!("{INDEXED}, backoffLimitPerIndex: 1"), "spec.backoffLimitPerIndex"),
        (
            INDEXED,
            &format!("{INDEXED}, successPolicy: {{rules: [{{succeededCount: 1}}]}}"),
            "spec.successPolicy.rules",
        ),
        ("", "job podFailurePolicy: {}", "spec.podFailurePolicy.rules"),
        ("", "job managedBy: a/b", "spec.managedBy"),
        ("", "job manualSelector: true, selector: {}", "spec.selector"),
        ("", "meta annotations: {wasm.runner/after: a}", "metadata.annotations[wasm.runner/after]"),
        ("", "meta labels: {wasm.runner/queue: a}", "metadata.labels[wasm.runner/queue]"),
        (
            "object kind: Secret, immutable: true, stringData: {a: b}",
            "object kind: Secret, immutable: true, stringData: {a: c}",
            "data.a",
        ),
        ("object kind: ConfigMap, immutable: true", "object kind: ConfigMap", "immutable"),
    ] {
        assert_eq!(refused(old, new), [field], "{new}");
    }
}

//! Short ways to write manifests and to read their outcome.

use std::{collections::BTreeMap, path::PathBuf};

use runner_manifest::{Job, Object, parse};

pub fn conformance_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../spec/conformance", name].iter().collect()
}

/// A manifest from a sketch, in the notation that `spec/conformance/rules.txt` explains.
pub fn manifest(sketch: &str) -> String {
    let parts: BTreeMap<_, _> = sketch.split(" | ").filter_map(|it| it.split_once(' ')).collect();
    let part = |level| parts.get(level).copied().unwrap_or_default();
    let over = |base: &str, level| format!("{{<<: {{{base}}}, {}}}", part(level));
    let metadata = over("name: probe", "meta");
    let container = over("name: main, image: probe.wasm", "container");
    let pod = over(&format!("restartPolicy: Never, containers: [{container}]"), "pod");
    let job = format!(
        "{{template: {{metadata: {{{}}}, spec: {pod}}}, {}}}",
        part("template"),
        part("job")
    );
    if parts.contains_key("object") {
        over(&format!("apiVersion: v1, metadata: {metadata}"), "object")
    } else if parts.contains_key("cron") {
        let spec = over(&format!("schedule: '@daily', jobTemplate: {{spec: {job}}}"), "cron");
        format!("{{apiVersion: batch/v1, kind: CronJob, metadata: {metadata}, spec: {spec}}}")
    } else {
        format!("{{apiVersion: batch/v1, kind: Job, metadata: {metadata}, spec: {job}}}")
    }
}

pub fn objects(text: impl AsRef<[u8]>) -> Vec<Object> {
    parse("job.yaml", text.as_ref()).unwrap_or_else(|errors| panic!("{errors}")).into_objects()
}

pub fn object(sketch: &str) -> Object {
    objects(manifest(sketch)).remove(0)
}

pub fn job(sketch: &str) -> Job {
    object(sketch).as_job().unwrap().clone()
}

/// What a user reads about a manifest that is refused.
pub fn report(text: impl AsRef<[u8]>) -> String {
    parse("job.yaml", text.as_ref()).unwrap_err().to_string()
}

/// The paths of a manifest's errors, with those of the pod's spec and first container cut short.
pub fn error_paths(text: &str) -> Vec<String> {
    let errors = parse("job.yaml", text.as_bytes()).err();
    errors.iter().flat_map(|it| it.problems()).map(|it| shorten(&it.path)).collect()
}

pub fn shorten(path: &str) -> String {
    path.replace("spec.template.spec.", "pod.").replace("pod.containers[0].", "container.")
}

/// Property tests draw the same cases on every run.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

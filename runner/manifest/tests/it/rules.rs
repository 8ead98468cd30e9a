//! The rules that are the runner's own.

use runner_manifest::{Object, Priority, Resources, parse};

use crate::support::{error_paths, job, manifest, object};

#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (sketch, path) in cases {
        assert_eq!(error_paths(&manifest(sketch)), [*path], "{sketch}");
    }
}

#[test]
fn what_would_change_the_result_is_refused() {
    assert_refused(&[
        ("pod volumes: [{name: a, nfs: {server: a, path: /}}]", "pod.volumes[0].nfs"),
        ("pod volumes: [{name: a, downwardAPI: {}}]", "pod.volumes[0].downwardAPI"),
        ("pod volumes: [{name: a, projected: {}}]", "pod.volumes[0].projected"),
        (
            "pod volumes: [{name: a, hostPath: {path: /a, type: Socket}}]",
            "pod.volumes[0].hostPath.type",
        ),
        ("pod resources: {limits: {cpu: 1}}", "pod.resources"),
        ("pod resourceClaims: [{name: a}]", "pod.resourceClaims"),
        (
            "container resources: {limits: {nvidia.com/gpu: 1}}",
            "container.resources.limits[nvidia.com/gpu]",
        ),
        (
            "container resources: {limits: {hugepages-2Mi: 2Mi}}",
            "container.resources.limits[hugepages-2Mi]",
        ),
        ("container volumeDevices: [{name: a}]", "container.volumeDevices"),
        (
            "container lifecycle: {postStart: {sleep: {seconds: 1}}}",
            "container.lifecycle.postStart",
        ),
        ("object kind: PersistentVolumeClaim, spec: {volumeMode: Block}", "spec.volumeMode"),
        ("object kind: Pod", "kind"),
        ("object kind: ConfigMap, apiVersion: v2", "apiVersion"),
    ]);
}

#[test]
fn fields_without_meaning_are_kept_with_one_warning_each() {
    let text = manifest("pod nodeSelector: {disk: ssd}, securityContext: {runAsUser: 7}");
    let manifest = parse("job.yaml", [text.as_str(); 3].join("\n---\n").as_bytes()).unwrap();
    let warning = |field| {
        format!(
            "warning: job.yaml:1: spec.template.spec.{field}: has no effect here (and 2 more like it)"
        )
    };
    assert_eq!(manifest.warnings(), ["nodeSelector", "securityContext"].map(warning));
    let printed = serde_json::to_value(&manifest.objects()[0]).unwrap();
    assert_eq!(printed["spec"]["template"]["spec"]["securityContext"]["runAsUser"], 7);
}

#[test]
fn settings_are_read_from_the_job_or_its_template() {
    let settings = "labels: {wasm.runner/queue: night}, annotations: {wasm.runner/backoff: 250ms, \
        wasm.runner/after: 'a, b', wasm.runner/each: '*.txt', wasm.runner/stdin: /in, \
        wasm.runner/output: out, wasm.runner/host-functions: sensor, wasm.runner/fuel: 5G}";
    for level in ["meta", "template"] {
        let job = job(&format!("{level} {settings} | pod priorityClassName: high"));
        assert_eq!((job.queue(), job.priority()), ("night", Priority::High));
        assert_eq!(job.backoff().as_millis(), 250);
        assert_eq!(job.after().collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(job.host_functions().collect::<Vec<_>>(), ["sensor"]);
        assert_eq!([job.each(), job.stdin(), job.output()], ["*.txt", "/in", "out"].map(Some));
        assert_eq!(job.pod_spec().containers[0].limits().fuel, Some(5_000_000_000));
    }
}

#[test]
fn bad_and_misspelt_settings_are_refused() {
    for (key, value) in [
        ("wasm.runner/backoff", "'10'"),
        ("wasm.runner/after", "a b"),
        ("wasm.runner/each", "''"),
        ("wasm.runner/fuel", "lots"),
        ("wasm.runner/fuel", "500m"),
        ("wasm.runner/backof", "1s"),
        ("wasm-runner/backoff", "1s"),
        ("wasm.runner/queue", "night"),
    ] {
        let sketch = format!("meta annotations: {{{key}: {value}}}");
        assert_refused(&[(&sketch, &format!("metadata.annotations[{key}]"))]);
    }
    assert_refused(&[
        ("meta labels: {wasm.runner/after: a}", "metadata.labels[wasm.runner/after]"),
        ("pod priorityClassName: urgent", "pod.priorityClassName"),
        ("meta annotations: {wasm.runner/each: a} | job completions: 2", "spec.completions"),
        (
            "meta annotations: {wasm.runner/each: a} | job completionMode: NonIndexed",
            "spec.completionMode",
        ),
        (
            "meta annotations: {wasm.runner/each: a} | cron suspend: false",
            "metadata.annotations[wasm.runner/each]",
        ),
        (
            "meta annotations: {wasm.runner/stdin: a} | template annotations: {wasm.runner/stdin: b}",
            "spec.template.metadata.annotations[wasm.runner/stdin]",
        ),
    ]);
}

#[test]
fn a_queue_guarantees_no_more_than_its_maximum() {
    let queue = |spec| format!("object apiVersion: wasm.runner/v1, kind: Queue, spec: {{{spec}}}");
    let Object::Queue(valid) = object(&queue("guaranteed: {cpu: 500m}, max: {memory: 1Ki}")) else {
        panic!()
    };
    assert_eq!(valid.spec.guaranteed(), Resources::new(500, 0));
    assert_eq!(valid.spec.max(), Resources::new(u64::MAX, 1024));
    assert_refused(&[
        (&queue("guaranteed: {cpu: 2}, max: {cpu: 1}"), "spec.guaranteed.cpu"),
        (&queue("max: {memory: -1}"), "spec.max.memory"),
        (&queue("pendingMax: 0"), "spec.pendingMax"),
    ]);
}

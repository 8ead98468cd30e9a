//! The values that objects get for what they leave out.

use runner_manifest::{COUNT_MAX, ContainerLimits, Job, Object, Resources, to_yaml};

use crate::support::{error_paths, job, object, objects};

const EACH: &str = "meta annotations: {wasm.runner/each: '*.txt'}";

fn reapplied(job: &Job) -> Job {
    let mut again = objects(to_yaml(&Object::from(job.clone())))[0].as_job().unwrap().clone();
    again.metadata.uid.clone_from(&job.metadata.uid);
    again
}

fn limits(resources: &str) -> ContainerLimits {
    job(&format!("container resources: {{{resources}}}")).spec.template.spec.containers[0].limits()
}

#[test]
fn a_defaulted_parallelism_may_pass_the_limit_for_a_written_one() {
    let mut job = job("job completionMode: Indexed, completions: 1000000");
    assert_eq!(job.spec.parallelism, Some(1_000_000));
    job.assign_identity("uid");
    assert_eq!(reapplied(&job), job);
    job.spec.parallelism = Some(500_000);
    assert_eq!(error_paths(&to_yaml(&Object::from(job))), ["spec.parallelism"]);
}

#[test]
fn each_retries_inputs_one_by_one_and_only_if_told_to() {
    for (sketch, per_index) in [
        ("", 0),
        ("job backoffLimit: 2", 2),
        ("job backoffLimitPerIndex: 3", 3),
        ("pod restartPolicy: OnFailure", 6),
    ] {
        let spec = job(&format!("{EACH} | {sketch}")).spec;
        assert!(spec.is_indexed());
        assert_eq!(
            (spec.backoff_limit_per_index, spec.backoff_limit),
            (Some(per_index), Some(COUNT_MAX))
        );
    }
}

#[test]
fn each_is_sized_by_its_inputs_at_every_apply() {
    for (sketch, parallelism) in [("", [200_000, 7]), ("job parallelism: 2", [2, 2])] {
        let mut job = job(&format!("{EACH} | {sketch}"));
        for (count, parallelism) in [200_000, 7].into_iter().zip(parallelism) {
            job.set_input_count(count);
            assert_eq!(
                (job.spec.completions(), job.spec.parallelism()),
                (Some(count), parallelism)
            );
            assert_eq!(reapplied(&job), job);
        }
    }
}

#[test]
fn every_container_has_limits() {
    let defaults = ContainerLimits {
        cpu_request_millis: 250,
        cpu_limit_millis: None,
        memory_bytes: 256 << 20,
        fuel: Some(10_u64.pow(13)),
        storage_bytes: 1 << 30,
    };
    assert_eq!(limits(""), defaults);
    assert_eq!(
        limits("limits: {cpu: 2}, requests: {memory: 1Ki}").need(),
        Resources::new(2000, 1024)
    );
    assert_eq!(
        limits("limits: {cpu: 2, memory: 2k}, requests: {cpu: 1, memory: 1k}").need(),
        Resources::new(1000, 2000)
    );
    assert_eq!(limits("limits: {wasm.runner/fuel: unlimited}").fuel, None);
}

#[test]
fn a_pod_needs_the_most_that_runs_at_once() {
    let need = |init: &str| {
        let main = "[{name: a, image: a}, {name: b, image: a}]";
        job(&format!("pod containers: {main}, initContainers: [{init}]")).spec.template.spec.need()
    };
    let large = "{name: c, image: a, resources: {limits: {cpu: 100m, memory: 1Gi}}}";
    let sidecar = "{name: d, image: a, restartPolicy: Always}";
    assert_eq!(need(""), Resources::new(500, 512 << 20));
    assert_eq!(need(large), Resources::new(500, 1024 << 20));
    assert_eq!(need(&format!("{large}, {sidecar}")), Resources::new(750, 1024 << 20));
    assert_eq!(need(&format!("{sidecar}, {large}")), Resources::new(750, 1280 << 20));
}

#[test]
fn an_explicit_zero_is_left_for_admission() {
    let zero = |sketch| job(sketch).pod_spec().zero_resource();
    assert_eq!(zero(""), None);
    assert_eq!(
        zero("container resources: {requests: {cpu: 0}}").unwrap(),
        "containers[0].resources.requests[cpu]"
    );
    assert_eq!(
        zero("template annotations: {wasm.runner/fuel: '0'}").unwrap(),
        "containers[0].resources.limits[wasm.runner/fuel]"
    );
}

#[test]
fn a_pod_template_gets_the_defaults_that_a_cluster_gives_it() {
    let written = job(
        "pod volumes: [{name: data, hostPath: {path: /srv/data}}, {name: settings, configMap: {name: settings}}] \
         | container volumeMounts: [{name: data, mountPath: /data}], \
         env: [{name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory}}}]",
    );
    let exported: serde_json::Value =
        serde_saphyr::from_str(include_str!("exported-job.yaml")).unwrap();
    let mut expected = exported["spec"]["template"]["spec"].clone();
    expected["volumes"][0]["hostPath"].as_object_mut().unwrap().remove("type");
    assert_eq!(serde_json::to_value(written.spec.template.spec).unwrap(), expected);
}

#[test]
fn string_data_moves_into_data() {
    let Object::Secret(secret) =
        object("object kind: Secret, data: {a: YQ==, b: YQ==}, stringData: {b: x}")
    else {
        panic!()
    };
    assert_eq!(secret.entries().collect::<Vec<_>>(), [("a", &b"a"[..]), ("b", b"x")]);
    assert!(secret.string_data.is_empty());
    assert_eq!(secret.r#type, "Opaque");
}

#[test]
fn a_cron_jobs_job_is_defaulted_when_it_is_created() {
    let Object::CronJob(mut cron_job) = object("cron suspend: false | job completions: 3") else {
        panic!()
    };
    assert_eq!(cron_job.spec.job_template.spec.parallelism, None);
    cron_job.metadata.uid = "uid".into();
    let mut job = cron_job.new_job("probe-1");
    assert_eq!(job.check(), Ok(vec![]));
    assert_eq!(job.spec.parallelism, Some(3));
    assert_eq!(job.metadata.controller().unwrap().name, "probe");
}

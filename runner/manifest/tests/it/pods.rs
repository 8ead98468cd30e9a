//! A job's pods: their names, metadata and variables, and pods that come from a cluster.

use std::collections::BTreeSet;

use proptest::prelude::*;
use runner_manifest::{
    Pod, PodField, PodIdentity, format_uid, keys, parse_pod_name, parse_uid, pod_name, validate_pod,
};
use serde_json::{Value, json};

use crate::support::{job, seeded};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_pod_name_gives_back_its_index_and_sequence(
        job in "[a-z][a-z0-9-]{0,62}",
        index: Option<u32>,
        sequence in prop_oneof![0..30_000_000_u64, any::<u64>()],
        seed: u64,
    ) {
        let name = pod_name(&job, index, sequence, seed);
        prop_assert!(name.len() <= 63);
        prop_assert_eq!(parse_pod_name(&job, index.is_some(), &name, seed), Some((index, sequence)));
        prop_assert_eq!(parse_pod_name("0ther", index.is_some(), &name, seed), None);
    }

    #[test]
    fn a_uid_reads_back(uid: u128) {
        prop_assert_eq!(format_uid(uid).split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
        prop_assert_eq!(parse_uid(&format_uid(uid)), Some(uid));
    }
}

#[test]
fn names_look_like_kubernetes() {
    let names: BTreeSet<_> =
        (0..1000).map(|sequence| pod_name("pi", Some(7), sequence, 1)).collect();
    let suffixes = || names.iter().map(|name| name.strip_prefix("pi-7-").unwrap());
    assert!(suffixes().all(|suffix| suffix.len() == 5));
    let last_letters: BTreeSet<_> = suffixes().filter_map(|suffix| suffix.chars().last()).collect();
    assert_eq!(String::from_iter(last_letters), "2456789bcdfghjklmnpqrstvwxz");

    let mut metadata = job("meta name: null, generateName: pi-").metadata;
    metadata.assign_generated_name(1);
    assert_eq!(metadata.name, "pi-cbbbb");
}

#[test]
fn field_references_agree_with_the_pods_metadata() {
    let mut job = job("job completionMode: Indexed, completions: 9 | template labels: {app: pi}");
    job.assign_identity("job-uid");
    let name = pod_name("probe", Some(7), 0, 0);
    let identity = PodIdentity { name, uid: 5, index: Some(7), index_failures: Some(2) };
    let (pod, template) = (job.pod(&identity), job.pod_template_metadata());
    let value = |path: &str| PodField::parse(path).unwrap().value(&identity, &template, &pod.spec);
    assert_eq!(pod.spec.hostname, "probe-7");
    assert_eq!(
        [value("metadata.name"), value("metadata.uid")],
        [&*pod.metadata.name, &pod.metadata.uid]
    );
    assert_eq!(value("metadata.namespace"), "default");
    assert_eq!((pod.metadata.labels.len(), pod.metadata.annotations.len()), (6, 2));
    for (map, entries) in
        [("labels", &pod.metadata.labels), ("annotations", &pod.metadata.annotations)]
    {
        entries
            .iter()
            .for_each(|(key, it)| assert_eq!(&value(&format!("metadata.{map}['{key}']")), it));
    }
    assert_eq!(pod.metadata.annotation(keys::INDEX_FAILURE_COUNT), Some("2"));
    assert!(job.spec.selector.unwrap().matches(&pod.metadata.labels));
}

#[test]
fn resource_references_round_up_to_the_divisor() {
    for (selector, expected) in [
        ("resource: requests.cpu", 1),
        ("resource: requests.cpu, divisor: 1m", 250),
        ("resource: limits.memory, divisor: 1Mi", 96),
        ("resource: requests.memory", 100_000_000),
    ] {
        let env = format!("env: [{{name: A, valueFrom: {{resourceFieldRef: {{{selector}}}}}}}]");
        let pod = job(&format!("container {env}, resources: {{limits: {{memory: 100M}}}}"))
            .spec
            .template
            .spec;
        let container = &pod.containers[0];
        let source = container.env[0].value_from.as_ref().unwrap();
        assert_eq!(source.resource_field_ref.as_ref().unwrap().value(&pod, container), expected);
    }
}

fn obstacles(pod: Value) -> Vec<String> {
    let problems = Pod::from_json(pod).and_then(|pod| validate_pod(&pod)).err();
    problems.into_iter().flat_map(|it| it.problems).map(|problem| problem.path).collect()
}

#[test]
fn a_clusters_pod_runs_unless_it_needs_what_we_lack() {
    let mut pod: Value = serde_json::from_str(include_str!("cluster-pod.json")).unwrap();
    assert_eq!(obstacles(pod.clone()), [""; 0]);
    pod["spec"]["volumes"][0] = json!({"name": "data", "nfs": {"server": "a", "path": "/"}});
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"nvidia.com/gpu": "1"}});
    assert_eq!(
        obstacles(pod),
        ["spec.volumes[0]", "spec.containers[0].resources.limits[nvidia.com/gpu]"]
    );
}

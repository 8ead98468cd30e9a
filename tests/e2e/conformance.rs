//! Some of the recorded Kubernetes cases, unchanged, through the binary.

use std::fs;

use runner_test_support::{Json, Value, checkout, home, json};

/// Those whose result does not hang on timing, nor on the probe counting its starts.
const CASES: [&str; 11] = [
    "single",
    "completions-zero",
    "indexed",
    "backoff-1",
    "on-failure-limit-0",
    "deadline",
    "per-index-max-failed",
    "policy-container-name",
    "policy-fail-index",
    "policy-fail-job",
    "success-indexes",
];

#[test]
fn recorded_cases_give_the_recorded_result() {
    let home = home!().pool("8", "8Gi");
    let read = |name: &str| fs::read(checkout("spec/conformance/behaviour").join(name)).unwrap();
    let recorded: Value = serde_json::from_slice(&read("expected.json")).unwrap();
    for file in CASES.map(|case| format!("{case}.yaml")) {
        home.write(&file, read(&file));
    }
    home.cli("apply -f .").exits(1);

    for case in CASES {
        let (job, pods) = (home.get_job(case), home.get_pods(case));
        let condition = job.list("status.conditions").last().unwrap();
        let statuses = pods.iter().flat_map(|pod| pod.list("status.containerStatuses"));
        let actual = json!({
            "condition": condition["type"],
            "reason": condition["reason"],
            "succeeded": job.int("status.succeeded"),
            "failed": job.int("status.failed"),
            "completedIndexes": job.at("status.completedIndexes"),
            "failedIndexes": job.at("status.failedIndexes"),
            "pods": pods.len(),
            "restarts": statuses.map(|status| status.int("restartCount")).sum::<u64>(),
        });
        for (field, value) in actual.as_object().unwrap() {
            assert_eq!(value, &recorded[format!("{case}.yaml")][field], "{field} of {case}");
        }
    }
}

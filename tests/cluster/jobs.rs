//! Jobs under Kubernetes' own Job controller and scheduler.

use std::collections::BTreeSet;
use std::fs;

use runner_test_support::{Json, checkout, guest, json};

use crate::cluster::{Cluster, NODES, assert_contains};

pub fn an_indexed_job_of_200_runs_on_both_nodes(cluster: &mut Cluster) {
    cluster.plane.apply(
        cluster
            .job("many", "echo pod $(JOB_COMPLETION_INDEX) ; env HOSTNAME")
            .indexed(200)
            .spec("parallelism", 20),
    );
    let job = cluster.ended("many");
    assert!(job.condition("Complete").is_some());
    assert_eq!(job.text("status.completedIndexes"), "0-199");
    let pods = cluster.pods_of("many");
    assert_eq!(pods.len(), 200);
    assert_eq!(
        pods.iter().map(|pod| pod.text("spec.nodeName")).collect::<BTreeSet<_>>(),
        NODES.into()
    );
    assert_eq!(
        cluster.logs("-l batch.kubernetes.io/job-completion-index=137"),
        "pod 137\nmany-137\n"
    );
}

pub fn a_failing_job_ends_in_backoff_limit_exceeded(cluster: &mut Cluster) {
    let failing = |name| cluster.job(name, "exit 3").spec("backoffLimit", 1);
    cluster.plane.apply(failing("replaced"));
    cluster.plane.apply(failing("restarted").pod("restartPolicy", "OnFailure"));
    for name in ["replaced", "restarted"] {
        assert_eq!(
            cluster.ended(name).condition("Failed").unwrap()["reason"],
            "BackoffLimitExceeded"
        );
    }
    let exit_codes: Vec<_> =
        cluster.pods_of("replaced").iter().map(|pod| pod.terminated().int("exitCode")).collect();
    assert_eq!(exit_codes, [3, 3]);
}

pub fn kubectl_shows_oom_killed_and_out_of_fuel(cluster: &mut Cluster) {
    let mut annotated = cluster.job("annotated", "spin");
    annotated.0["spec"]["template"]["metadata"] =
        json!({"annotations": {"wasm.runner/fuel": "10M"}});
    for (job, reason, exit_code) in [
        (cluster.job("greedy", "alloc 64").limit("memory", "16Mi"), "OOMKilled", 137),
        (annotated, "OutOfFuel", 152),
        (cluster.job("limited", "spin").limit("wasm.runner/fuel", "10M"), "OutOfFuel", 152),
        (cluster.job("trapping", "trap"), "Trap", 134),
        (cluster.job("loud", "flood").limit("ephemeral-storage", "1Mi"), "StorageExceeded", 153),
    ] {
        cluster.plane.apply(&job);
        let name = job.0.text("metadata.name");
        assert!(cluster.ended(name).condition("Failed").is_some());
        cluster.kubectl(&format!("get pods -l job-name={name}")).prints(reason);
        assert_eq!(cluster.pods_of(name)[0].terminated().int("exitCode"), exit_code);
    }
}

pub fn the_manuals_job_runs(cluster: &mut Cluster) {
    let page = fs::read_to_string(checkout("docs/cluster.md")).unwrap();
    let manifest =
        page.split("```").find(|block| block.contains("image: registry.example.com")).unwrap();
    cluster.registry.push("team/hello", &fs::read(guest("hello")).unwrap());
    let manifest =
        manifest.trim_start_matches("yaml").replace("registry.example.com", &cluster.registry.host);
    cluster.plane.apply(&manifest);
    assert!(cluster.ended("hello").condition("Complete").is_some());
    assert_contains(&cluster.logs("job/hello"), "hello from pod ");

    cluster.home.apply(&manifest).success().prints("hello from pod 4\n");
    cluster.home.cli("stop").success();
}

//! `get`, `describe`, `logs` and `wait`.

use crate::{Cluster, EVERY_KIND, every_kind, rows, tool};

#[test]
fn get_prints_tables_with_selectors_and_pages() {
    let cluster = Cluster::start();
    cluster.apply(tool("good", "echo hi").indexed(7).label("team", "a"));
    cluster.apply(tool("bad", "exit 3"));
    cluster.wait_for("complete", "good");
    cluster.wait_for("failed", "bad");

    let jobs = rows(&cluster.ok("get jobs --chunk-size=1"));
    assert_eq!(jobs[0], "NAME STATUS COMPLETIONS DURATION AGE VERDICT");
    assert!(
        jobs[1].starts_with("bad Failed 0/1 ") && jobs[2].starts_with("good Complete 7/7 "),
        "{jobs:?}"
    );
    assert_eq!(cluster.ok("get jobs -l team=a -o name"), "job.batch/good\n");
    assert!(rows(&cluster.ok("get jobs -A --show-labels -o wide"))[2].starts_with("default good "));

    let pods = rows(&cluster.ok("get pods --field-selector status.phase=Failed"));
    assert_eq!(pods[0], "NAME STATUS INDEX INPUT EXIT RESTARTS TIME FUEL MEMORY AGE");
    assert!(pods.len() == 2 && pods[1].contains(" Error - - 3 0 "), "{pods:?}");
    assert_eq!(rows(&cluster.ok("get pods -l job-name=good --chunk-size=3 --no-headers")).len(), 7);
    assert_eq!(rows(&cluster.ok("get pods --sort-by=.status.startTime --no-headers")).len(), 8);
    assert_eq!(rows(&cluster.ok("get all -o name")).len(), 10);
    assert!(cluster.ok("get events").contains("BackoffLimitExceeded"));
    cluster
        .run("get job none")
        .exits(1)
        .says(r#"Error from server (NotFound): job "none" not found"#);
}

#[test]
fn get_watches_jobs_and_pods() {
    let cluster = Cluster::start();
    cluster.apply(tool("later", "echo hi").spec("suspend", true));
    cluster.apply(tool("first", "echo hi"));
    cluster.wait_for("complete", "first");
    let (jobs, pods) = (cluster.spawn("get jobs -w"), cluster.spawn("get pods -w"));
    jobs.wait_for_stdout("Suspended");
    pods.wait_for_stdout("first-");
    cluster.ok(r#"patch job later -p '{"spec": {"suspend": false}}'"#);
    let shows = |watch: &runner_test_support::Process, start: &str, word: &str| {
        rows(&watch.so_far().stdout())
            .iter()
            .any(|row| row.starts_with(start) && row.contains(word))
    };
    runner_test_support::wait_until("both watches to show the end", || {
        shows(&jobs, "later ", "Complete 1/1") && shows(&pods, "later-", "Completed")
    });
}

#[test]
fn describe_shows_every_kind_and_no_secret() {
    let cluster = Cluster::start();
    cluster.apply(every_kind("a: b"));
    cluster.wait_for("complete", "one");
    let described = cluster.ok(&format!("describe {EVERY_KIND},pod"));
    // One of each kind, the pod, and the built-in queue.
    assert_eq!(
        described.lines().filter(|line| line.starts_with("Name: ")).count(),
        8,
        "{described}"
    );
    assert!(!described.contains("hush") && !described.contains("aHVzaA"), "{described}");

    let job = rows(&cluster.ok("describe job one")).join("\n");
    assert!(job.contains("0 Active (0 Ready) / 1 Succeeded / 0 Failed"), "{job}");
    assert!(job.contains("\nNormal Completed "), "{job}");
    assert_eq!(rows(&cluster.ok(&format!("get {EVERY_KIND} --no-headers"))).len(), 7);
}

#[test]
fn logs_follow_a_running_pod() {
    let cluster = Cluster::start();
    cluster.apply(tool("talk", "echo one ; echo two ; echo three ; sleep 600000"));
    cluster.ok("wait --for=jsonpath={.status.active}=1 --timeout=100s job/talk");
    let logs = cluster.spawn("logs -f job/talk");
    logs.wait_for_stdout("three\n");
    let pod = cluster.ok("get pods -o name");
    let pod = pod.trim();
    assert_eq!(cluster.ok(&format!("logs {pod} --tail=1")), "three\n");
    assert_eq!(cluster.ok(&format!("logs {pod} --limit-bytes=2")), "on");
    cluster.run(&format!("logs {pod} --timestamps")).exits(1).says("logs hold no times");

    cluster.ok(&format!("delete {pod}"));
    assert_eq!(logs.finish().success().stdout(), "one\ntwo\nthree\n");
    cluster.wait_for("failed", "talk");
}

#[test]
fn logs_choose_a_container_and_a_start() {
    let cluster = Cluster::start();
    let first = serde_json::json!([{"name": "first", "image": "tool", "args": ["echo", "ready"]}]);
    let job = tool("crash", "err oops ; exit 1").pod("initContainers", first);
    cluster.apply(
        job.pod("restartPolicy", "OnFailure")
            .spec("backoffLimit", 2)
            .annotation("wasm.runner/backoff", "1ms"),
    );
    cluster.wait_for("failed", "crash");
    assert_eq!(cluster.ok("logs job/crash -c first"), "ready\n");
    assert_eq!(cluster.ok("logs job/crash -c main --previous"), "oops\n");
}

#[test]
fn namespaces_keep_objects_apart() {
    let cluster = Cluster::start();
    cluster.run("create namespace team").success().says("nothing is stored");
    cluster.ok("-n team create configmap map");
    cluster.run("get configmap map").exits(1).says("NotFound");
    cluster.run("-n empty get configmap map").exits(1).says(r#"configmap "map" not found"#);
    assert_eq!(
        rows(&cluster.ok("get namespaces")),
        ["NAME STATUS", "default Active", "team Active"]
    );
    assert!(cluster.ok("version").contains("Server Version: v1.34.0+runner-"));
}

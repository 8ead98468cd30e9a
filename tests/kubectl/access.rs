//! Who gets in, and what they may touch.

use runner_test_support::home;

use crate::{Cluster, tool};

#[test]
fn a_request_without_the_token_is_refused() {
    let cluster = Cluster::start();
    cluster.run("get jobs --token=wrong").exits(1).says("You must be logged in");
    cluster.ok("config unset users.runner.token");
    // Without any credentials kubectl would prompt for some.
    for path in ["/apis/batch/v1/jobs", "/metrics", "/nowhere"] {
        let line = format!("get --raw {path} --username=me --password=none");
        cluster.run(&line).exits(1).says("You must be logged in");
    }
}

#[test]
fn a_kubeconfig_outlives_the_daemon_but_not_its_revocation() {
    let cluster = Cluster::start();
    cluster.ok("create configmap old");
    let version = cluster.field("configmap/old", "metadata.resourceVersion");
    cluster.ok("create configmap new");
    cluster.home.kill_daemon();
    cluster.home.cli("get jobs").success();
    assert_eq!(cluster.ok("get configmaps -o name"), "configmap/new\nconfigmap/old\n");

    let watch = cluster
        .run(&format!("get --raw '/api/v1/configmaps?watch=true&resourceVersion={version}'"));
    let event = watch.success().json();
    assert!(event["type"] == "ERROR" && event["object"]["code"] == 410, "{event}");

    let port = cluster.ok("config view -o 'jsonpath={.clusters[0].cluster.server}'");
    let port = port.rsplit(':').next().unwrap();
    cluster.home.cli("kubeconfig --revoke").success();
    cluster.home.cli(&format!("kubeconfig --port={port}")).success();
    cluster.run("get configmaps").exits(1).says("certificate");
}

#[test]
fn only_the_operators_paths_can_be_used() {
    let home = home!();
    let (open, closed) = (home.write("open/file", "open\n"), home.write("closed/file", "closed\n"));
    let [open, closed] = [open, closed].map(|file| file.parent().unwrap().display().to_string());
    let cluster = Cluster::in_home(home.config(&format!("allowedPaths: [{open}]")));
    let reader = |folder: &str| tool("reader", "cat /in/file").host_path(folder, "/in");
    let module = cluster.home.work().join("tool.wasm").display().to_string();
    for refused in [
        reader(&closed),
        reader("closed"),
        reader(&open).image(&module),
        reader(&open).image("tool.wasm"),
    ] {
        cluster
            .run(&format!("apply -f {}", cluster.home.manifest([refused])))
            .exits(1)
            .says("is invalid");
    }
    let allowed_module = format!("{open}/tool.wasm");
    std::fs::copy(&module, &allowed_module).unwrap();
    cluster.apply(reader(&open).image(&allowed_module));
    cluster.wait_for("complete", "reader");
    assert_eq!(cluster.ok("logs job/reader"), "open\n");
}

#[test]
fn the_owners_calls_are_forbidden() {
    let cluster = Cluster::start();
    cluster.home.write("empty.json", "{}");
    let root = "--raw /apis/wasm.runner/v1";
    for line in [
        format!("create -f empty.json {root}/apply"),
        format!("create -f empty.json {root}/images/pull"),
        format!("create -f empty.json {root}/console"),
        format!("replace --validate=false -f empty.json {root}/image"),
        format!("delete {root}/daemon"),
        format!("delete {root}/kubeconfig"),
    ] {
        cluster.run(&line).exits(1).says("Forbidden");
    }
}

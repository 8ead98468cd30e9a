//! `apply`, `create`, `patch`, `scale` and `delete`.

use serde_json::json;

use crate::{Cluster, EVERY_KIND, every_kind, tool};

#[track_caller]
fn assert_each_ends_with(output: &str, word: &str) {
    assert_eq!(output.lines().filter(|line| line.ends_with(word)).count(), 6, "{output}");
}

#[test]
fn every_kind_is_applied_twice_changed_and_deleted() {
    let cluster = Cluster::start();
    assert_each_ends_with(&cluster.apply(every_kind("old: label")), " created");
    cluster.wait_for("complete", "one");
    let pods = cluster.ok("get pods -o name");
    assert_each_ends_with(&cluster.apply(every_kind("old: label")), " unchanged");
    let diff =
        cluster.run(&format!("diff -f {}", cluster.home.manifest([every_kind("new: label")])));
    diff.exits(1).prints("+    new: label");
    assert_each_ends_with(&cluster.apply(every_kind("new: label")), " configured");
    assert_each_ends_with(&cluster.ok(&format!("get {EVERY_KIND} -l 'new,!old' -o name")), "/one");
    assert_eq!(cluster.ok("get pods -o name"), pods);

    let deleted = cluster.ok(&format!("delete {EVERY_KIND} one"));
    assert_eq!(deleted.matches(" deleted").count(), 6, "{deleted}");
    assert_eq!(cluster.ok(&format!("get {EVERY_KIND},pod -o name")), "queue.wasm.runner/default\n");
}

#[test]
fn every_kind_is_applied_on_the_server_side() {
    let cluster = Cluster::start();
    let apply = |label| {
        cluster
            .ok(&format!("apply --server-side -f {}", cluster.home.manifest([every_kind(label)])))
    };
    apply("old: label");
    cluster.ok(&format!("label {EVERY_KIND} one other=label"));
    assert_each_ends_with(&apply("new: label"), " serverside-applied");
    assert_each_ends_with(
        &cluster.ok(&format!("get {EVERY_KIND} -l 'new,other,!old' -o name")),
        "/one",
    );

    cluster.wait_for("complete", "one");
    let before = cluster.ok(&format!("get {EVERY_KIND} -o yaml"));
    apply("new: label");
    assert_eq!(cluster.ok(&format!("get {EVERY_KIND} -o yaml")), before);
}

#[test]
fn what_get_prints_can_be_replaced_and_created_again() {
    let cluster = Cluster::start();
    cluster.ok(&format!("create -f {}", cluster.home.manifest([every_kind("a: b")])));
    cluster.wait_for("complete", "one");
    cluster.home.write("list.yaml", cluster.ok(&format!("get {EVERY_KIND} -o yaml")));
    // The list has one of each kind, and the built-in queue.
    assert_eq!(cluster.ok("replace -f list.yaml").matches(" replaced\n").count(), 7);
    cluster.run("create -f list.yaml").exits(1).says("AlreadyExists");
    cluster.ok("delete -f list.yaml");
    assert_eq!(cluster.ok("create -f list.yaml").matches(" created\n").count(), 7);
}

#[test]
fn apply_merges_the_lists_of_a_template() {
    let cluster = Cluster::start();
    let cron_job = |variables: &[&str], source| {
        let job = variables.iter().fold(tool("", "env"), |job, name| job.env(name, "set"));
        let spec = json!({"schedule": "@yearly", "jobTemplate": {"spec": job.volume("/v", source).0["spec"]}});
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "cron"}, "spec": spec})
    };
    cluster.ok("create configmap map");
    cluster.apply(cron_job(&["A", "B"], json!({"emptyDir": {}})));
    cluster.apply(cron_job(&["C", "A"], json!({"configMap": {"name": "map"}})));
    let pod = "spec.jobTemplate.spec.template.spec";
    assert_eq!(cluster.field("cronjob/cron", &format!("{pod}.containers[0].env[*].name")), "C A");
    assert_eq!(cluster.field("cronjob/cron", &format!("{pod}.volumes[0].emptyDir")), "");
}

#[test]
fn create_sends_protobuf() {
    let cluster = Cluster::start();
    cluster.ok("create job direct --image=tool -- tool echo hi");
    cluster.ok("create cronjob cron --image=tool --schedule=@yearly -- tool echo");
    cluster.ok(
        "create configmap map --from-literal=A=plain --from-literal=EMPTY= --from-file=hello.wasm",
    );
    cluster.ok("create secret generic secret --from-literal=key=hush");
    assert_eq!(cluster.field("configmap/map", "data"), r#"{"A":"plain","EMPTY":""}"#);

    let variables = json!([
        {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "map", "key": "A"}}},
        {"name": "C", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}},
    ]);
    let job = tool("", "env B ; env C ; cat /secret/key").container("env", variables);
    let job =
        job.limit("memory", "64Mi").volume("/secret", json!({"secret": {"secretName": "secret"}}));
    let patch =
        json!([{"op": "replace", "path": "/spec/jobTemplate/spec", "value": job.0["spec"]}]);
    cluster.ok(&format!("patch cronjob cron --type=json -p '{patch}'"));
    cluster.ok("create job copied --from=cronjob/cron");
    for (job, logs) in [("direct", "hi\n"), ("copied", "plain\n67108864\nhush")] {
        cluster.wait_for("complete", job);
        assert_eq!(cluster.ok(&format!("logs job/{job}")), logs);
    }
}

#[test]
fn patch_and_scale_change_a_job_that_the_cli_started() {
    let cluster = Cluster::start();
    cluster.home.detach(
        runner_test_support::job("wide").script("sleep 600000").indexed(20).spec("parallelism", 1),
    );
    for (line, active) in [
        ("scale job wide --replicas=3", 3),
        ("scale job wide --current-replicas=3 --replicas=0", 0),
        (r#"patch job wide -p '{"spec": {"parallelism": 2}}'"#, 2),
        (r#"patch job wide --type=merge -p '{"spec": {"suspend": true}}'"#, 0),
        (r#"patch job wide --type=json -p '[{"op": "remove", "path": "/spec/suspend"}]'"#, 2),
    ] {
        cluster.ok(line);
        cluster.home.wait_for_active("wide", active);
    }
    let rename = r#"patch job wide -p '{"spec": {"template": {"spec": {"hostname": "other"}}}}'"#;
    cluster.run(rename).exits(1).says(r#"The Job "wide" is invalid"#).says("field is immutable");
    cluster.run("delete job wide --cascade=orphan").exits(1).says("cannot outlive it");
    cluster.ok("delete job wide --dry-run=server");
    cluster.ok("delete jobs --all");
    cluster.home.cli("get job wide").exits(2);
}

#[test]
fn errors_and_warnings_name_their_fields() {
    let cluster = Cluster::start();
    let apply = |job| cluster.run(&format!("apply -f {}", cluster.home.manifest([job])));
    apply(tool("job", "echo").spec("paralelism", 2))
        .exits(1)
        .says("spec.paralelism")
        .says("`parallelism`");
    apply(tool("job", "echo").image("busybox")).exits(1).says("WebAssembly module");
    apply(tool("job", "echo").request("cpu", "64")).exits(1).says("LIMIT_ERROR");
    apply(tool("job", "echo").pod("nodeSelector", json!({"a": "b"})))
        .success()
        .says("Warning: ")
        .says("nodeSelector");
    cluster.ok("annotate job job note=not-warned-again");
}

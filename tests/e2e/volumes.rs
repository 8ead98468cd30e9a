//! Volumes, the rules for host paths, ConfigMaps, Secrets and claims.

use std::os::unix::fs::symlink;

use runner_test_support::*;

const SECRET: &str = "correct-horse-battery";
const SECRET_IN_BASE64: &str = "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5";

fn reading(host: &str, script: &str) -> JobManifest {
    let manifest = job("a").script(script).volume("/v", json!({"hostPath": {"path": host}}));
    manifest.container("volumeMounts", json!([{"name": "v0", "mountPath": "/v", "readOnly": true}]))
}

fn object(kind: &str, name: &str, field: &str, contents: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: contents})
}

fn apply_all(home: &Home, documents: impl IntoIterator<Item = Value>) -> Output {
    home.run(&["apply", &home.manifest(documents)])
}

/// A folder beside the work folder, with one file.
fn outside(home: &Home) -> String {
    let folder = home.root().join("outside");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("file"), "private").unwrap();
    folder.to_str().unwrap().to_owned()
}

#[test]
fn a_guest_reads_and_writes_the_folders_and_files_that_it_is_given() {
    let home = home!();
    home.write("data/file", "text");
    assert_eq!(home.apply(reading("data/file", "cat /v")).success().stdout(), "text");
    assert_eq!(home.apply(reading(".", "cat /v/data/file")).success().stdout(), "text");
    home.apply(reading("data", "write /v/file x")).exits(1).says("Read-only");
    home.apply(
        job("a").script("cp /d/file /n/copy").host_path("data", "/d").host_path("new/folder", "/n"),
    )
    .success();
    assert_eq!(home.read("new/folder/copy"), "text");
}

#[test]
fn a_host_path_outside_the_manifests_folder_needs_a_grant() {
    let home = home!();
    let outside = outside(&home);
    symlink(&outside, home.work().join("link")).unwrap();
    for path in ["../outside", "link", "link/file", &outside] {
        home.apply(reading(path, "ls /")).exits(2).says("--allow-path");
    }
    for path in ["link", &outside] {
        let manifest = home.manifest([reading(path, "cat /v/file")]);
        assert_eq!(
            home.run(&["apply", "--allow-path", &outside, &manifest]).success().stdout(),
            "private"
        );
    }
    let mount = format!("{outside}:/v:ro");
    home.run(&["run", "b", "--image=tool.wasm", "--mount", &mount, "--", "cat", "/v/file"])
        .success()
        .prints("private");
}

#[test]
fn a_writable_host_path_is_a_subfolder_that_is_not_hidden() {
    let home = home!();
    home.write(".git/config", "kept");
    symlink(".git", home.work().join("innocent")).unwrap();
    symlink(".", home.work().join("here")).unwrap();
    for path in [".", ".git", ".git/hooks", "sub/.hidden", "innocent", "here", "sub/.."] {
        home.apply(job("a").script("write /v/config lost").host_path(path, "/v")).exits(2);
        home.apply(job("a").script("write /out/f x").annotation("wasm.runner/output", path))
            .exits(2);
    }
    let manifest =
        job("a").script("write /v lost").volume("/v", json!({"hostPath": {"path": "job.yaml"}}));
    home.write("job.yaml", manifest.to_string());
    home.cli("apply job.yaml").exits(2);
    assert_eq!(home.read(".git/config"), "kept");
}

#[test]
fn a_manifest_from_stdin_has_no_folder() {
    let home = home!();
    home.write("data/file", "text");
    home.cli("image add tool tool.wasm").success();
    home.run_with_stdin(&["apply", "-f", "-"], reading("data", "ls /v").image("tool").to_string())
        .exits(2)
        .says("--allow-path");
}

#[test]
fn no_grant_reaches_the_state_directory() {
    let home = home!();
    home.apply(job("first").script("echo")).success();
    let root = home.root().to_str().unwrap();
    for path in [home.root().to_owned(), home.state(), home.state().join("daemon.pid")] {
        let manifest = home.manifest([reading(path.to_str().unwrap(), "ls /")]);
        home.run(&["apply", "--allow-path", root, &manifest]).exits(2).says("state");
    }
}

#[test]
fn links_and_fifos_in_a_mount_lead_nowhere() {
    let home = home!();
    home.write("data/file", "text");
    symlink(outside(&home), home.work().join("data/absolute")).unwrap();
    symlink("../../outside", home.work().join("data/relative")).unwrap();
    home.shell("mkfifo data/fifo").success();
    for path in ["absolute/file", "relative/file", "../../outside/file", "fifo"] {
        assert_eq!(home.apply(reading("data", &format!("cat /v/{path}"))).exits(1).stdout(), "");
    }
    let sub_path = json!([{"name": "v0", "mountPath": "/v", "subPath": "relative"}]);
    home.apply(reading("data", "cat /v/file").container("volumeMounts", sub_path))
        .exits(1)
        .says("StartError");
}

#[test]
fn an_init_container_hands_files_on_through_an_empty_dir() {
    let home = home!();
    let mounts = json!([{"name": "v0", "mountPath": "/v"}]);
    let init = json!([{"name": "init", "image": "tool.wasm", "args": ["append", "/v/f", "x"], "volumeMounts": mounts}]);
    let manifest = job("a")
        .script("cat f")
        .container("workingDir", "/v")
        .volume("/v", json!({"emptyDir": {}}));
    assert_eq!(
        home.apply(manifest.pod("initContainers", init).indexed(20)).success().stdout(),
        "x".repeat(20)
    );
}

#[test]
fn a_job_keeps_the_config_map_that_it_was_created_with() {
    let home = home!();
    let config_map = |value| object("ConfigMap", "m", "data", json!({"KEY": value}));
    let manifest =
        job("a").script("env KEY ; cat /m/KEY").volume("/m", json!({"configMap": {"name": "m"}}));
    let manifest = manifest.container("envFrom", json!([{"configMapRef": {"name": "m"}}]));
    home.apply(&manifest).exits(2).says("ConfigMap").says("\"m\"");

    home.apply(config_map("old")).success();
    home.detach(manifest.clone().spec("suspend", true));
    home.apply(config_map("new")).success();
    home.cli("resume job a").success();
    home.cli("wait job a").success();
    home.cli("logs job/a").success().prints("old\nold");
    assert_eq!(home.apply(&manifest).success().stdout(), "new\nnew");

    home.cli("get configmaps").success().prints("m ");
    home.cli("delete configmap m").success();
    home.apply(&manifest).exits(2);
}

#[test]
fn a_secret_reaches_its_pod_and_shows_nowhere_else() {
    let home = home!();
    let secret = object(
        "Secret",
        "s",
        "stringData",
        json!({"token": SECRET, "path": format!("../{SECRET}")}),
    );
    let from =
        |key| json!([{"name": "T", "valueFrom": {"secretKeyRef": {"name": "s", "key": key}}}]);
    let using = |name, key| {
        job(name).script("write /v/env $(T)").container("env", from(key)).host_path("seen", "/v")
    };
    let good = using("good", "token")
        .script("write /v/env $(T) ; cp /s/token /v/file")
        .volume("/s", json!({"secret": {"secretName": "s"}}));
    let bad_mount = json!([{"name": "v0", "mountPath": "/v", "subPathExpr": "$(T)"}]);
    let not_base64 = object("Secret", "t", "data", json!({"token": SECRET}));

    let mut shown = vec![
        apply_all(&home, [secret, good.0]).success(),
        home.apply(using("missing", "absent")).exits(2).says("absent"),
        home.apply(using("bad", "path").container("volumeMounts", bad_mount))
            .exits(1)
            .says("StartError"),
        home.apply(not_base64).exits(2),
    ];
    assert_eq!((home.read("seen/env"), home.read("seen/file")), (SECRET.into(), SECRET.into()));
    for line in [
        "get secrets",
        "describe job good",
        "describe job bad",
        "get jobs -o yaml",
        "get pods -o json",
    ] {
        shown.push(home.cli(line).success());
    }
    for pod in home.get_pods("bad") {
        shown.push(home.run(&["describe", "pod", pod.text("metadata.name")]).success());
    }
    shown.push(home.cli("describe secret s"));
    for text in
        shown.iter().map(|output| output.stdout() + &output.stderr).chain([home.daemon_log()])
    {
        assert!(!text.contains(SECRET) && !text.contains(SECRET_IN_BASE64), "{text}");
    }
}

#[test]
fn a_claim_keeps_its_files_until_it_is_deleted() {
    let home = home!();
    let claim = object(
        "PersistentVolumeClaim",
        "shelf",
        "spec",
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}),
    );
    let using = |name, script| {
        job(name)
            .script(script)
            .volume("/c", json!({"persistentVolumeClaim": {"claimName": "shelf"}}))
    };
    home.apply(using("write", "ls /c")).exits(2).says("shelf");
    apply_all(&home, [claim.clone(), using("write", "write /c/item kept").0]).success();
    home.cli("delete job write").success();
    assert_eq!(home.apply(using("read", "cat /c/item")).success().stdout(), "kept");

    let table = home.cli("get pvc").success().stdout();
    let folder = table
        .split_whitespace()
        .find(|word| word.starts_with('/'))
        .expect("the table shows the folder");
    let item = std::path::Path::new(folder).join("item");
    assert_eq!(std::fs::read_to_string(&item).unwrap(), "kept");
    home.cli("delete pvc shelf").success();
    wait_until("the claim's files are gone", || !item.exists());
    assert_eq!(apply_all(&home, [claim, using("read", "ls /c").0]).success().stdout(), "");
}

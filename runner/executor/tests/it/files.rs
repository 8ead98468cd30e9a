//! Volumes, scratch space and inputs.

use std::os::unix::fs::symlink;

use runner_executor::{Command, Report};
use serde_json::{Value, json};

use crate::environment::entries;
use crate::rig::*;

/// A pod that runs `script` with `volume` at `/v`.
pub fn mounting(volume: Value, mount: Value, script: &str) -> Value {
    let mount = with(json!({"name": "v", "mountPath": "/v"}), mount);
    with(
        pod_of(with(tool(script), json!({"volumeMounts": [mount]}))),
        json!({"volumes": [with(json!({"name": "v"}), volume)]}),
    )
}

pub fn host_path(path: &str, kind: Option<&str>) -> Value {
    json!({"hostPath": {"path": path, "type": kind}})
}

#[tokio::test]
async fn a_host_path_must_be_of_its_type() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.write("data/file", "text");
        rig.write("data/sibling", "unseen");
        let mut run = async |path, kind, script| {
            rig.run_spec(mounting(host_path(path, kind), json!({}), script)).await
        };
        assert_eq!(run("data/file", Some("File"), "append /v ! ; cat /v").await.output(), "text!");
        assert_eq!(run("data/file", None, "cat /v").await.output(), "text!");
        assert_eq!(run("data/new", Some("FileOrCreate"), "append /v made").await.output(), "");
        assert_eq!(
            run("data/a/b", Some("DirectoryOrCreate"), "write /v/c deep").await.output(),
            ""
        );
        assert!(
            run("data/file", Some("Directory"), "ls /v")
                .await
                .start_error()
                .ends_with("data/file: it is not a folder")
        );
        assert!(
            run("data", Some("File"), "cat /v")
                .await
                .start_error()
                .ends_with("data: it is not a regular file")
        );
        assert!(
            run("absent", Some("Directory"), "ls /v")
                .await
                .start_error()
                .contains("absent: No such file")
        );
        assert_eq!(
            tree(&rig.path("data")),
            ["a/b/c=deep", "file=text!", "new=made", "sibling=unseen"]
        );
    }
}

#[tokio::test]
async fn a_host_path_that_appears_later_serves_the_next_pod() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        let group =
            rig.launch(mounting(host_path("late", Some("Directory")), json!({}), "cat /v/f"));
        rig.ended().await.start_error();
        rig.write("late/f", "here");
        rig.executor.send([start(group, 1)]);
        assert_eq!(rig.ended().await.output(), "here");
    }
}

#[tokio::test]
async fn a_link_that_appears_in_a_host_path_is_not_followed() {
    let mut rig = Rig::new(Mode::Workers);
    rig.write(".git/config", "kept");
    rig.write("data/kept", "");
    symlink("../.git", rig.path("data/moved")).unwrap();
    for path in ["data/moved", "data/moved/hooks", "data/moved/config"] {
        let ended = rig.run_spec(mounting(host_path(path, None), json!({}), "write /v/f x")).await;
        assert!(ended.start_error().ends_with("a link now lies on its way"));
    }
    assert_eq!(tree(&rig.path(".git")), ["config=kept"]);
}

#[tokio::test]
async fn a_read_only_mount_refuses_writes() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.write("data/file", "text");
        let ended = rig
            .run_spec(mounting(
                host_path("data", None),
                json!({"readOnly": true}),
                "cat /v/file ; write /v/file x",
            ))
            .await;
        assert_eq!(
            (&*ended.stdout, &*ended.stderr),
            ("text", "tool: /v/file: Read-only file system\n")
        );
        assert_eq!(tree(&rig.path("data")), ["file=text"]);
    }
}

#[tokio::test]
async fn a_sub_path_stays_inside_its_volume() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.write("data/part/file", "inside");
        rig.write("private/file", "outside");
        symlink("../private", rig.path("data/link")).unwrap();
        let mut run = async |mount, script| {
            rig.run_spec(mounting(host_path("data", None), mount, script)).await
        };
        assert_eq!(run(json!({"subPath": "part"}), "cat /v/file").await.output(), "inside");
        assert_eq!(run(json!({"subPath": "./part/file"}), "cat /v").await.output(), "inside");
        run(json!({"subPathExpr": "pods/$(JOB_COMPLETION_INDEX)"}), "write /v/result done")
            .await
            .output();
        for escape in ["link", "link/new", "../private", "/etc"] {
            let message = run(json!({"subPathExpr": escape}), "cat /v/file").await.start_error();
            assert!(message.starts_with(r#"cannot mount the volume "v" at "/v""#), "{message}");
        }
        assert_eq!(tree(&rig.path("data/pods")), ["0/result=done"]);
        assert_eq!(tree(&rig.path("private")), ["file=outside"]);
    }
}

#[tokio::test]
async fn config_maps_and_secrets_are_read_only_files_that_never_touch_the_disk() {
    let mut rig = Rig::new(Mode::Workers);
    let items =
        json!({"secret": {"secretName": "s", "items": [{"key": "a", "path": "deep/renamed"}]}});
    for (volume, mount, script, expected) in [
        (json!({"configMap": {"name": "m"}}), json!({}), "ls /v ; cat /v/b", "a\nb\n2"),
        (json!({"configMap": {"name": "m"}}), json!({"subPath": "a"}), "cat /v", "1"),
        (json!({"configMap": {"name": "absent", "optional": true}}), json!({}), "ls /v", ""),
        (items.clone(), json!({}), "ls /v ; cat /v/deep/renamed", "deep\n1"),
        (items, json!({"subPath": "deep"}), "ls /v", "renamed\n"),
    ] {
        let mut template =
            rig.template(mounting(volume, mount, &format!("{script} ; err read ; write /v/a x")));
        template.config_maps.insert("m".into(), entries(&[("a", "1"), ("b", "2")]));
        template.secrets.insert("s".into(), entries(&[("a", "1"), ("b", "2")]));
        let ended = rig.run(template).await;
        assert_eq!((ended.succeeded, &*ended.stdout), (false, expected));
        assert!(ended.stderr.starts_with("read\ntool: /v/a: "), "{}", ended.stderr);
    }
    assert!(tree(&rig.path("scratch")).iter().all(|entry| entry.ends_with('/')));
}

#[tokio::test]
async fn nothing_in_scratch_space_reaches_the_next_pod_and_all_goes_on_close() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        for blocks in [1, 1000] {
            let script =
                format!("ls /tmp ; ls /v ; mkdir /tmp/d ; write /tmp/d/f x ; io /v/big {blocks}");
            let group =
                rig.open(rig.template(mounting(json!({"emptyDir": {}}), json!({}), &script)), 1);
            for pod in 0..4 {
                rig.executor.send([start(group, pod)]);
                assert_eq!(rig.ended().await.output(), format!("{blocks} blocks\n"));
            }
            rig.executor.send([Command::Close { group }]);
        }
        let workspaces = || {
            rig.path("scratch")
                .read_dir()
                .unwrap()
                .flatten()
                .filter_map(|it| it.path().read_dir().ok())
        };
        eventually(|| workspaces().flatten().count() == 0).await;
        rig.executor.shutdown().await;
        assert_eq!(tree(&rig.path("scratch")), [""; 0]);
    }
}

#[tokio::test]
async fn in_process_a_pod_that_uses_no_scratch_space_makes_no_file() {
    let mut rig = Rig::new(Mode::InProcess);
    rig.run_spec(mounting(json!({"emptyDir": {}}), json!({}), "echo hello")).await.output();
    assert_eq!(tree(&rig.path("scratch")), [""; 0]);
}

#[tokio::test]
async fn dropping_the_executor_ends_its_pods_and_removes_their_files() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.launch(pod_of(tool("write /tmp/f x ; echo ready ; spin")));
        assert!(matches!(rig.next().await, Report::Output { .. }));
        let folder = rig.folder.clone();
        drop(rig);
        eventually(|| folder.path().join("scratch").read_dir().unwrap().count() == 0).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_pod_sees_its_own_input_alone_whatever_its_name() {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    use std::path::Path;

    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.write("inputs/d/other", "unseen");
        for name in [&b"a b"[..], "é".as_bytes(), b"$(HOSTNAME) $$", b"\xff\xfe.txt"] {
            let (input, shown) = (
                Path::new("d").join(OsString::from_vec(name.into())),
                String::from_utf8_lossy(name),
            );
            rig.write(Path::new("inputs").join(&input), "data;");
            let mut template = rig.template(pod_of(tool(
                "cat ; cp $(JOB_INPUT) /out/copy ; echo $(JOB_INPUT) ; ls /in/d",
            )));
            template.each = Some(rig.host_path("inputs"));
            template.stdin = Some("$(JOB_INPUT)".into());
            template.output = crate::output::to_results(&rig, "job");
            assert_eq!(
                rig.run_on(template, Some(input.clone().into())).await.output(),
                format!("data;/in/d/{shown}\n{shown}\n")
            );
            assert_eq!(tree(&rig.path("results").join(input)), ["copy=data;"]);
        }
    }
}

#[tokio::test]
async fn a_mounted_file_stays_the_same_when_the_host_replaces_it() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.write("file", "old");
        let group =
            rig.launch(mounting(host_path("file", None), json!({}), "append /v ! ; cat /v"));
        assert_eq!(rig.ended().await.output(), "old!");
        rig.write("saved", "new");
        std::fs::rename(rig.path("saved"), rig.path("file")).unwrap();
        rig.executor.send([start(group, 1)]);
        assert_eq!(rig.ended().await.output(), "old!!");
    }
}

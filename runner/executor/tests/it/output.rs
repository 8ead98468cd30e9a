//! What pods leave in `/out`.

use runner_executor::{OutputFolder, PodReason, Report};
use serde_json::json;

use crate::files::{host_path, mounting};
use crate::rig::*;

pub fn to_results(rig: &Rig, owner: &str) -> Option<OutputFolder> {
    Some(OutputFolder {
        path: rig.host_path("results"),
        owner: owner.into(),
        has_one_result: false,
    })
}

async fn run_as(rig: &mut Rig, owner: &str, script: &str) -> Ended {
    let mut template = rig.template(pod_of(tool(script)));
    template.output = to_results(rig, owner);
    rig.run(template).await
}

#[track_caller]
fn assert_conflict(ended: Ended, path: &str) {
    let failure = ended.failure.expect("the pod fails");
    assert_eq!((ended.succeeded, failure.reason), (false, PodReason::OutputConflict));
    assert!(failure.message.contains(&format!("{path} is in the way")), "{}", failure.message);
}

#[tokio::test]
async fn output_appears_only_when_a_pod_succeeds_and_wrote_some() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        assert!(!run_as(&mut rig, "job", "write /out/half x ; exit 1").await.succeeded);
        run_as(&mut rig, "job", "write /out/gone x ; rm /out/gone").await.output();
        assert_eq!(tree(&rig.path("results")), [""; 0]);
        run_as(&mut rig, "job", "mkdir /out/d ; write /out/d/f 1 ; write /out/g 2 ; flood 2000000")
            .await
            .output();
        assert_eq!(tree(&rig.path("results")), ["0/d/f=1", "0/g=2"]);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_job_replaces_its_own_result_whole() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        run_as(&mut rig, "job", "mkdir /out/d ; write /out/d/old 1 ; write /out/f 1")
            .await
            .output();
        let rerun = run_as(&mut rig, "job", "write /out/f 22").await;
        if rustix::fs::setxattr(
            rig.folder.path(),
            "user.test",
            b"",
            rustix::fs::XattrFlags::empty(),
        )
        .is_err()
        {
            // This file system keeps no marks.
            return assert_conflict(rerun, "");
        }
        rerun.output();
        assert_eq!(tree(&rig.path("results")), ["0/f=22"]);
    }
}

#[tokio::test]
async fn what_a_job_did_not_write_is_never_replaced() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        run_as(&mut rig, "job", "write /out/f first").await.output();
        assert_conflict(run_as(&mut rig, "another job", "write /out/f other").await, "results/0/f");

        rig.write("results/0/notes", "added");
        assert_conflict(run_as(&mut rig, "job", "write /out/f first").await, "results/0/notes");
        std::fs::remove_file(rig.path("results/0/notes")).unwrap();

        rig.write("results/0/f", "edited");
        assert_conflict(run_as(&mut rig, "job", "write /out/f first").await, "results/0/f");
        assert_eq!(tree(&rig.path("results")), ["0/f=edited"]);
        // The same bytes lose nothing.
        run_as(&mut rig, "job", "write /out/f edited").await.output();

        std::fs::remove_dir_all(rig.path("results/0")).unwrap();
        rig.write("results/0", "a file");
        assert_conflict(run_as(&mut rig, "job", "write /out/f x").await, "results/0");
        assert_eq!(tree(&rig.path("results")), ["0=a file"]);
    }
}

#[tokio::test]
async fn output_does_not_follow_a_link_out_of_its_folder() {
    let mut rig = Rig::new(Mode::InProcess);
    rig.write("inputs/d/f", "");
    rig.write("results/kept", "");
    rig.write("private/kept", "");
    std::os::unix::fs::symlink("../private", rig.path("results/d")).unwrap();
    let mut template = rig.template(pod_of(tool("write /out/f x")));
    (template.each, template.output) = (Some(rig.host_path("inputs")), to_results(&rig, "job"));
    assert_eq!(
        rig.run_on(template, Some("d/f".into())).await.failure.unwrap().reason,
        PodReason::OutputFailed
    );
    assert_eq!(tree(&rig.path("private")), ["kept="]);
}

#[tokio::test]
async fn what_a_crash_left_is_removed_at_the_next_start() {
    let mut crashed = Rig::new(Mode::InProcess);
    crashed.write("results/.users-own", "kept");
    let mut template = crashed
        .template(pod_of(tool("write /out/half x ; write /tmp/f x ; echo ready ; sleep 999000")));
    template.output = to_results(&crashed, "job");
    let group = crashed.open(template, 1);
    crashed.executor.send([start(group, 0)]);
    assert!(matches!(crashed.next().await, Report::Output { .. }));
    assert_eq!(tree(&crashed.path("results")).len(), 2);

    // The first executor stays as it is, as if it had been killed.
    let next = Rig::configured(Mode::Workers, crashed.folder.clone(), |_| {});
    next.executor.shutdown().await;
    assert_eq!(tree(&next.path("results")), [".users-own=kept"]);
    assert_eq!(tree(&next.path("scratch")), [""; 0]);
}

#[tokio::test]
async fn a_lone_container_restarts_with_an_empty_out_and_its_storage_back() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.write("data/big", &"x".repeat(600_000));
        let script = "ls /out ; mkdir /out/d ; cp /v/big /out/d/f ; cat /v/go";
        let mut spec = mounting(host_path("data", None), json!({}), script);
        spec["restartPolicy"] = json!("OnFailure");
        spec["containers"][0]["resources"] = json!({"limits": {"ephemeral-storage": "1Mi"}});
        spec["activeDeadlineSeconds"] = json!(60);
        let mut template = rig.template(spec);
        template.output = to_results(&rig, "job");
        template.restart_delay = std::time::Duration::from_millis(1);
        let group = rig.open(template, 1);
        rig.executor.send([start(group, 0)]);
        while !matches!(rig.next().await, Report::ContainerStarted { restarts: 1, .. }) {}
        rig.write("data/go", "");
        assert_eq!(rig.ended().await.output(), "");
        assert_eq!(std::fs::metadata(rig.path("results/0/d/f")).unwrap().len(), 600_000);
    }
}

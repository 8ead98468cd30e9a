//! Worker processes: sharing them, losing them, and not believing them.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use runner_executor::{Command, Isolation, Report};
use runner_manifest::Reason;
use rustix::process::{Signal, kill_process};

use crate::rig::*;

const WAITS: &str = "echo ready ; sleep 999000";

/// Starts a pod that stays, and waits until it runs.
async fn start_waiting(rig: &mut Rig, share_key: u64, isolate: bool) -> u64 {
    let template = runner_executor::PodTemplate { share_key, ..rig.template(pod_of(tool(WAITS))) };
    let (group, identity) = (rig.open(template, 1), Default::default());
    rig.executor.send([Command::Start {
        group,
        pod: 0,
        identity,
        input: None,
        restarts: 0,
        delay: Default::default(),
        isolate,
    }]);
    assert!(matches!(rig.next().await, Report::Output { .. }));
    group
}

#[tokio::test]
async fn groups_share_a_worker_only_with_equal_keys_and_grants() {
    let mut rig = Rig::new(Mode::Workers);
    for (share_key, isolate, workers) in
        [(1, false, 1), (1, false, 1), (2, false, 2), (1, true, 3), (1, false, 3)]
    {
        start_waiting(&mut rig, share_key, isolate).await;
        assert_eq!(rig.workers().len(), workers);
    }
    let spec =
        crate::files::mounting(crate::files::host_path("data", None), serde_json::json!({}), WAITS);
    let group = rig.open(runner_executor::PodTemplate { share_key: 1, ..rig.template(spec) }, 1);
    rig.executor.send([start(group, 0)]);
    rig.next().await;
    assert_eq!(rig.workers().len(), 4);
    rig.executor.shutdown().await;
    assert_eq!(rig.children(), []);
}

#[tokio::test]
async fn a_worker_lingers_for_the_next_group_and_then_only_the_spare_is_left() {
    let mut rig = Rig::new(Mode::Workers);
    let template = rig.template(pod_of(tool("echo hello")));
    rig.run(template.clone()).await.output();
    let first = rig.workers();
    for _ in 0..20 {
        rig.run(template.clone()).await.output();
    }
    assert_eq!((first.len(), rig.workers()), (1, first));
    eventually(|| rig.workers().is_empty() && rig.children().len() == 1).await;
    let spare = rig.children();
    assert_eq!(std::fs::read(format!("/proc/{}/environ", spare[0])).unwrap(), b"");
    start_waiting(&mut rig, 0, false).await;
    assert_eq!(rig.workers(), spare);
}

#[tokio::test]
async fn a_dead_worker_costs_only_its_own_pods_and_leaves_no_files() {
    let mut rig = Rig::new(Mode::Workers);
    let mut template =
        rig.template(pod_of(tool(&format!("write /out/half x ; write /tmp/f x ; {WAITS}"))));
    template.output = crate::output::to_results(&rig, "job");
    let doomed = rig.open(template, 1);
    rig.executor.send([start(doomed, 0)]);
    rig.next().await;
    let victim = rig.workers()[0];
    let bystander = start_waiting(&mut rig, 1, false).await;

    kill_process(victim, Signal::KILL).unwrap();
    assert_eq!(rig.lost().await, ("the worker process died (signal: 9 (SIGKILL))".into(), true));
    let count = |folder| rig.path(folder).read_dir().unwrap().count();
    eventually(|| (count("results"), count("scratch")) == (0, 1)).await;

    rig.executor.send([Command::Close { group: bystander }]);
    assert_eq!(rig.ended().await.reason(), Reason::Stopped);
    rig.executor.send([start(doomed, 1)]);
    assert!(matches!(rig.next().await, Report::Output { pod: 1, .. }));
}

#[tokio::test]
async fn a_worker_that_ignores_a_stop_is_killed() {
    let mut rig = Rig::new(Mode::Workers);
    let group = start_waiting(&mut rig, 0, false).await;
    kill_process(rig.workers()[0], Signal::STOP).unwrap();
    rig.executor.send([Command::Stop { group, pod: 0, reason: Reason::Stopped }]);
    assert_eq!(rig.lost().await.0, "the worker process was killed: it did not stop a pod in time");
    assert_eq!(rig.workers(), []);
}

#[tokio::test]
async fn a_worker_that_lies_is_killed() {
    // Each frame has three lengths and a message. 2 is `ContainerStarted`, of group, pod, container and restarts.
    for (frame, complaint) in [
        (r"\5\0\0\0\0\0\0\0\0\0\0\0\2\1\7\0\0", "it reported on a pod that is not its own"),
        (r"\5\0\0\0\0\0\0\0\0\0\0\0\2\1\0\7\0", "it sent a report that cannot be true"),
        (r"\5\0\0\0\0\0\0\177\0\0\0\0", "a frame is too long"),
    ] {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let program = folder.path().join("program");
        std::fs::write(
            &program,
            format!("#!/bin/sh\nprintf '{frame}'\nwhile read -r _; do :; done\n"),
        )
        .unwrap();
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o700)).unwrap();
        // Another test's child may hold the file open for writing for a moment.
        eventually(|| std::process::Command::new(&program).output().is_ok()).await;
        let mut rig = Rig::configured(Mode::Workers, folder, |_| {});
        rig.launch(pod_of(tool("echo hello")));
        assert_eq!(rig.lost().await.0, format!("the worker process was killed: {complaint}"));
    }
}

#[tokio::test]
async fn pods_are_lost_but_not_suspect_if_no_worker_starts() {
    let isolation =
        Isolation::Workers { program: "/no/such/program".into(), walls_required: false };
    let mut rig =
        Rig::configured(Mode::InProcess, Arc::new(tempfile::tempdir().unwrap()), |config| {
            config.isolation = isolation
        });
    rig.launch(pod_of(tool("echo hello")));
    let (message, suspect) = rig.lost().await;
    assert!(message.starts_with("cannot start /no/such/program") && !suspect, "{message}");
}

#[tokio::test]
async fn a_held_group_waits_while_another_runs() {
    let mut rig = Rig::new(Mode::Workers);
    let flooder = rig.launch(pod_of(tool("flood")));
    rig.held.push(flooder);
    let other = runner_executor::PodTemplate {
        share_key: 1,
        ..rig.template(pod_of(tool("sleep 200 ; echo hello")))
    };
    assert_eq!(rig.run(other).await.output(), "hello\n");
    rig.held.clear();
    assert!(matches!(rig.next().await, Report::Output { group, .. } if group == flooder));
}

//! The order of containers, restarts, deadlines, stops and output. Paused tests run on a fake clock.

use std::time::Duration;

use runner_executor::{Command, PodReason, Report};
use runner_manifest::Reason;
use serde_json::json;
use tokio::time::Instant;

use crate::rig::*;

#[tokio::test]
async fn a_small_pod_is_one_report() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.launch(pod_of(tool("echo out ; err oops ; exit 3")));
        let Report::PodEnded { succeeded: false, last: Some(end), failure: None, .. } =
            rig.next().await
        else {
            panic!()
        };
        assert_eq!(
            (&end.output.stdout[..], &end.output.stderr[..]),
            (&b"out\n"[..], &b"oops\n"[..])
        );
        assert_eq!((end.termination.reason, end.termination.exit_code), (Reason::Error, 3));
        assert!(end.termination.fuel_used > 0 && end.termination.memory_peak_bytes >= 64 << 10);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_start_gets_one_end_also_past_pods_max_and_through_resizes() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        let group =
            rig.open(rig.template(pod_of(tool("sleep 5 ; echo $(JOB_COMPLETION_INDEX)"))), 2);
        let mut printed = Vec::new();
        for (pods, pods_max) in [(0..20, 2), (20..120, 100), (120..125, 1)] {
            rig.executor.send(
                [Command::Resize { group, pods_max }]
                    .into_iter()
                    .chain(pods.clone().map(|pod| start(group, pod))),
            );
            for _ in pods {
                printed.push(rig.ended().await.output().trim().parse::<u64>().unwrap());
            }
        }
        printed.sort_unstable();
        assert_eq!(printed, (0..125).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_start_in_a_group_that_is_not_open_is_lost() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        rig.executor.send([start(9, 0)]);
        assert_eq!(rig.lost().await, ("the pod's group is not open".into(), false));
    }
}

#[tokio::test(start_paused = true)]
async fn init_containers_run_in_order_and_then_the_others_together() {
    let mut rig = Rig::new(Mode::InProcess);
    let began = Instant::now();
    let spec = json!({
        "restartPolicy": "Never",
        "initContainers": [tool("sleep 1000 ; write /tmp/f a"), tool("append /tmp/f b")],
        "containers": [tool("sleep 3000 ; cat /tmp/f"), tool("sleep 2000 ; exit 1")],
    });
    let ended = rig.run_spec(spec).await;
    let story = [
        "0 starts #0",
        "0 Completed",
        "1 starts #0",
        "1 Completed",
        "2 starts #0",
        "3 starts #0",
        "3 Error",
        "end: 2 Completed",
    ];
    assert_eq!(ended.story, story);
    assert_eq!((ended.succeeded, &*ended.stdout, began.elapsed().as_secs()), (false, "ab", 4));
}

#[tokio::test]
async fn a_failed_init_container_ends_its_pod() {
    let mut rig = Rig::new(Mode::Workers);
    let ended = rig
        .run_spec(with(pod_of(tool("echo never")), json!({"initContainers": [tool("trap")]})))
        .await;
    assert_eq!(ended.story, ["0 starts #0", "end: 0 Trap"]);
    assert_eq!((ended.succeeded, &*ended.stdout), (false, ""));
}

#[tokio::test(start_paused = true)]
async fn a_sidecar_restarts_beside_the_others_and_decides_nothing() {
    let mut rig = Rig::new(Mode::InProcess);
    let sidecar = with(tool("sleep 2000"), json!({"restartPolicy": "Always"}));
    let ended =
        rig.run_spec(with(pod_of(tool("sleep 3000")), json!({"initContainers": [sidecar]}))).await;
    let story = [
        "0 starts #0",
        "1 starts #0",
        "0 Completed, again in 0ns",
        "0 starts #1",
        "0 Stopped",
        "end: 1 Completed",
    ];
    assert_eq!(ended.story, story);
    assert!(ended.succeeded);
}

#[tokio::test(start_paused = true)]
async fn restarts_come_at_once_and_then_after_doubling_delays_until_the_deadline() {
    let mut rig = Rig::new(Mode::InProcess);
    let began = Instant::now();
    let spec = json!({"restartPolicy": "OnFailure", "activeDeadlineSeconds": 60, "containers": [tool("echo try ; exit 1")]});
    let ended = rig.run_spec(spec).await;
    let story = [
        "0 Error, again in 0ns",
        "0 starts #1",
        "0 Error, again in 10s",
        "0 starts #2",
        "0 Error, again in 20s",
        "0 starts #3",
        "0 Error, again in 40s",
        "end: none ran",
    ];
    assert_eq!(ended.story, story);
    assert_eq!((&*ended.stdout, began.elapsed().as_secs()), ("try\ntry\ntry\ntry\n", 60));
    assert_eq!(ended.failure.unwrap().reason, PodReason::DeadlineExceeded);
}

#[tokio::test(start_paused = true)]
async fn a_pod_takes_over_the_restarts_and_the_delay_of_a_lost_one() {
    let mut rig = Rig::new(Mode::InProcess);
    let spec = json!({"restartPolicy": "OnFailure", "activeDeadlineSeconds": 8, "containers": [tool("exit 1")]});
    let (group, began) = (rig.open(rig.template(spec), 1), Instant::now());
    let (identity, delay) = (Default::default(), Duration::from_secs(7));
    rig.executor.send([Command::Start {
        group,
        pod: 0,
        identity,
        input: None,
        restarts: 2,
        delay,
        isolate: false,
    }]);
    assert!(matches!(rig.next().await, Report::ContainerStarted { restarts: 2, .. }));
    assert_eq!(began.elapsed().as_secs(), 7);
    assert_eq!(rig.ended().await.story, ["0 Error, again in 20s", "end: none ran"]);
}

#[tokio::test(start_paused = true)]
async fn a_pods_deadline_ends_its_running_container() {
    let mut rig = Rig::new(Mode::InProcess);
    let began = Instant::now();
    let ended =
        rig.run_spec(with(pod_of(tool("sleep 99000")), json!({"activeDeadlineSeconds": 5}))).await;
    assert_eq!((ended.reason(), began.elapsed().as_secs()), (Reason::DeadlineExceeded, 5));
    assert_eq!(ended.last.unwrap().exit_code, 137);
    assert_eq!(ended.failure.unwrap().reason, PodReason::DeadlineExceeded);
}

#[tokio::test]
async fn output_shows_while_a_pod_runs_and_stop_or_close_ends_it() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        for script in ["echo ready ; spin", "echo ready ; sleep 999000"] {
            let group = rig.open(
                rig.template(with(pod_of(tool(script)), json!({"restartPolicy": "OnFailure"}))),
                1,
            );
            let stop = Command::Stop { group, pod: 0, reason: Reason::DeadlineExceeded };
            for (command, reason) in
                [(stop, Reason::DeadlineExceeded), (Command::Close { group }, Reason::Stopped)]
            {
                rig.executor.send([start(group, 0)]);
                assert!(
                    matches!(rig.next().await, Report::Output { output, .. } if output.stdout == "ready\n")
                );
                rig.executor.send([command]);
                let ended = rig.ended().await;
                assert_eq!((ended.succeeded, ended.reason(), ended.failure), (false, reason, None));
            }
        }
    }
}

#[tokio::test]
async fn large_output_arrives_whole() {
    for mode in MODES {
        let ended =
            Rig::new(mode).run_spec(pod_of(tool("echo first ; flood 6400000 ; err last"))).await;
        assert_eq!(ended.stderr, "last\n");
        assert!(
            ended.output() == "first\n".to_owned() + &("x".repeat(63) + "\n").repeat(100_000),
            "{mode:?}"
        );
    }
}

#[tokio::test]
async fn a_flood_that_nobody_receives_waits_and_can_be_stopped() {
    for mode in MODES {
        let mut rig = Rig::new(mode);
        let group = rig.launch(pod_of(tool("flood")));
        assert!(matches!(rig.next().await, Report::Output { .. }));
        // However long this takes, no more may gather.
        tokio::time::sleep(Duration::from_secs(1)).await;
        rig.executor.send([Command::Stop { group, pod: 0, reason: Reason::Stopped }]);
        tokio::time::sleep(Duration::from_millis(200)).await;
        let ended = rig.ended().await;
        assert_eq!(ended.reason(), Reason::Stopped);
        assert!(ended.stdout.len() < 8 << 20, "{mode:?} gathered {} bytes", ended.stdout.len());
    }
}

#[tokio::test]
async fn stdout_and_stderr_keep_their_order() {
    for mode in MODES {
        let ended = Rig::new(mode)
            .run_spec(pod_of(tool("echo 1 ; err 2 ; echo 3 ; echo 4 ; err 5 ; echo 6")))
            .await;
        assert_eq!(ended.log, "1\n2\n3\n4\n5\n6\n");
    }
}

#[tokio::test]
async fn the_call_stack_grows_with_the_memory_limit() {
    let module = br#"(module (memory (export "memory") 1)
        (func $down (param i32)
          (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1))))))
        (func (export "_start") (call $down (i32.const 50000))))"#;
    let layout = runner_sandbox::MemoryLayout::detect();
    let options = runner_sandbox::CompileOptions { layout, target: None, parallel: false };
    let artifact = runner_sandbox::compile(module, &options).unwrap();
    let mut rig = Rig::new(Mode::Workers);
    for (memory, reason) in [("64Mi", Reason::Completed), ("1Mi", Reason::Trap)] {
        let limits = json!({"resources": {"limits": {"memory": memory}}});
        let mut template = rig.template(pod_of(with(tool(""), limits)));
        let image = template.images.get_mut("tool").unwrap();
        // SAFETY: this process compiled it.
        (image.digest, image.info) =
            unsafe { rig.executor.modules().add_precompiled(&artifact) }.unwrap();
        assert_eq!(rig.run(template).await.reason(), reason);
    }
}

use runner_manifest::{ConditionStatus, Reason};
use serde_json::json;

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn spec(init: &[&str], apps: &[&str]) -> PodSpec {
    let list = |names: &[&str]| names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>();
    serde_json::from_value(json!({"initContainers": list(init), "containers": list(apps)})).unwrap()
}

fn launched(spec: &PodSpec) -> Status {
    let mut status = Status::new(spec, PodStatus::default(), at(0));
    status.launch(std::iter::empty(), true, at(1));
    status
}

fn exit(code: u8) -> Termination {
    Termination {
        reason: Reason::of_exit(code),
        exit_code: code.into(),
        message: String::new(),
        duration: Duration::from_secs(1),
        fuel_used: 0,
        memory_peak_bytes: 0,
    }
}

/// The phase, and each container's state and restart count.
fn summary(status: &mut Status) -> String {
    status.settle(at(9));
    let state = |it: &ContainerStatus| match (&it.state.waiting, &it.state.terminated) {
        (Some(waiting), _) => format!("{}/{}", waiting.reason, it.restart_count),
        (_, Some(ended)) => format!("{}/{}", ended.reason, it.restart_count),
        _ => format!("running/{}", it.restart_count),
    };
    format!(
        "{}: {}",
        status.pod.phase.as_str(),
        status.containers().map(state).collect::<Vec<_>>().join(" ")
    )
}

fn holds(status: &Status, kind: &str) -> bool {
    status.pod.conditions.iter().any(|it| it.r#type == kind && it.status == ConditionStatus::True)
}

#[test]
fn a_pod_is_pending_until_its_init_containers_are_through() {
    let mut status = launched(&spec(&["init"], &["main"]));
    assert_eq!(summary(&mut status), "Pending: running/0 PodInitializing/0");
    assert!(!holds(&status, INITIALIZED) && !holds(&status, READY));
    status.ended(0, &exit(0), None, at(2));
    status.started(1, 0, at(2));
    assert_eq!(summary(&mut status), "Running: Completed/0 running/0");
    assert!(holds(&status, INITIALIZED) && holds(&status, READY));
    status.ended(1, &exit(0), None, at(3));
    status.finish(true, None, at(3));
    assert_eq!(summary(&mut status), "Succeeded: Completed/0 Completed/0");
    assert!(!holds(&status, READY));
}

#[test]
fn a_pod_that_ends_in_a_back_off_shows_the_last_failure() {
    let mut status = launched(&spec(&[], &["main"]));
    status.ended(0, &exit(3), Some(Duration::ZERO), at(2));
    status.started(0, 1, at(2));
    status.ended(0, &exit(3), Some(Duration::from_secs(10)), at(3));
    assert_eq!(summary(&mut status), "Running: CrashLoopBackOff/1");
    status.finish(false, None, at(4));
    assert_eq!(summary(&mut status), "Failed: Error/1");
}

#[test]
fn after_an_interruption_counts_go_on_and_no_container_comes_back_from_its_end() {
    let spec = spec(&["init"], &["main"]);
    let mut before = launched(&spec);
    before.ended(0, &exit(0), None, at(2));
    before.started(1, 2, at(2));
    for (counts, restarts) in [(true, 3), (false, 2)] {
        let mut status = Status::new(&spec, before.pod.clone(), at(5));
        status.interrupt(&Cause::new("NodeRestarted", ""), at(5));
        status.launch(std::iter::empty(), counts, at(6));
        status.ended(0, &exit(1), Some(Duration::ZERO), at(7));
        assert_eq!(summary(&mut status), "Running: Completed/0 PodInitializing/2");
        status.started(1, 0, at(8));
        assert_eq!(summary(&mut status), format!("Running: Completed/0 running/{restarts}"));
        assert_eq!(status.pod.start_time, Some(at(0)));
    }
}

#[test]
fn a_container_whose_end_nobody_saw_has_not_succeeded() {
    let mut status = launched(&spec(&[], &["main"]));
    status.finish(false, None, at(2));
    assert_eq!(summary(&mut status), "Failed: ContainerStatusUnknown/0");
    assert!(!has_completed(&status.pod.container_statuses[0]));
}

#[test]
fn messages_are_cut_and_hold_no_escapes() {
    let Cause { message, .. } = Cause::new("Trap", "\x1b[2Jé".repeat(5000));
    assert!(message.len() <= MESSAGE_BYTES_MAX && !message.contains('\x1b'));
}

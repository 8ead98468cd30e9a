//! The rules of `spec/jobs.md` that the recorded cases do not show.

use runner_control::{Action, Count, Notice, Phase, RetryError, StopCause, WaitCause};
use runner_manifest::{PodReplacementPolicy, RestartPolicy, keys};
use serde_json::json;

use crate::world::{World, indexed, job, secs, slots};

#[test]
fn the_delay_doubles_to_six_minutes() {
    let (mut world, id) = World::with(job("a", json!({"backoffLimit": 8})));
    for delay in [10, 20, 40, 80, 160, 320, 360, 360] {
        assert_eq!(world.exit_first(id, 1).retry_in, Some(secs(delay)));
        world.pass(secs(delay - 1));
        assert_eq!(world.waiting(id).reason, "backing off after a failure; next try in 1s");
        world.pass(secs(1));
    }
    assert_eq!(world.exit_first(id, 1).retry_in, None);
    assert_eq!(
        world.ending(id),
        "BackoffLimitExceeded: Job has reached the specified backoff limit"
    );
}

#[test]
fn restarts_are_summed_over_live_pods_only() {
    let (mut world, id) = World::with(job("a", json!({"completions": 3, "backoffLimit": 3})));
    let pods = world.pods(id);
    let restart = |world: &mut World, at: usize| {
        world.controller.container_restarted(pods[at].pod, world.now);
        world.settle();
    };
    restart(&mut world, 0);
    restart(&mut world, 1);
    world.exit(pods[0].pod, 0);
    restart(&mut world, 2);
    assert_eq!(world.counts(id), (2, 1, 0));
    restart(&mut world, 2);
    assert_eq!((world.phase(id), world.counts(id)), (Phase::Ending, (0, 1, 2)));
}

#[test]
fn a_waiting_index_holds_its_slot_and_is_counted_when_replaced() {
    let spec = json!({"completions": 3, "parallelism": 1, "backoffLimitPerIndex": 2});
    let (mut world, id) = World::with(indexed("a", spec));
    world.exit_index(id, 0, 1);
    assert_eq!(world.counts(id), (0, 0, 0));
    world.pass(secs(10));
    assert_eq!(world.counts(id), (1, 0, 1));
    assert_eq!((world.indexes(id), world.pods(id)[0].index_failures), (vec![0], Some(1)));
}

#[test]
fn an_ignored_failure_delays_its_index_but_is_not_counted() {
    let rule = json!({"action": "Ignore", "onExitCodes": {"operator": "NotIn", "values": [1]}});
    let spec =
        json!({"completions": 1, "backoffLimitPerIndex": 0, "podFailurePolicy": {"rules": [rule]}});
    let (mut world, id) = World::with(indexed("a", spec));
    for delay in [10, 20] {
        let counted = world.exit_index(id, 0, 7);
        assert_eq!((counted.count, counted.retry_in), (Count::NotCounted, Some(secs(delay))));
        world.pass(secs(delay));
        assert_eq!(world.pods(id)[0].index_failures, Some(0));
    }
    world.exit_index(id, 0, 1);
    assert_eq!(
        (world.ending(id).as_str(), world.status(id).failed),
        ("FailedIndexes: Job has failed indexes", 1)
    );
}

#[test]
fn a_bad_input_neither_holds_up_the_rest_nor_restarts_for_ever() {
    let mut each =
        indexed("a", json!({"completions": 3, "parallelism": 1, "backoffLimitPerIndex": 1}));
    each.spec.template.spec.restart_policy = Some(RestartPolicy::OnFailure);
    assert!(runner_control::restarts_in_place(&each));
    each.metadata.annotations.insert(keys::EACH.into(), "*.txt".into());
    assert!(!runner_control::restarts_in_place(&each));
    let (mut world, id) = World::with(each);
    for (index, exit_code) in [(0, 1), (1, 0), (2, 0)] {
        world.exit_index(id, index, exit_code);
    }
    world.pass(secs(10));
    world.exit_index(id, 0, 1);
    assert_eq!((world.phase(id), world.counts(id)), (Phase::Failed, (0, 2, 2)));
}

#[test]
fn a_fail_job_rule_says_what_matched() {
    let rules = json!([
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}},
        {"action": "FailJob", "onPodConditions": [{"type": "Ready", "status": "False"}]},
    ]);
    for (exit_code, message) in [
        (
            42,
            "Container main for pod default/pod failed with exit code 42 matching FailJob rule at index 1",
        ),
        (1, "Pod default/pod has condition Ready matching FailJob rule at index 2"),
    ] {
        let spec = json!({"backoffLimit": 0, "podFailurePolicy": {"rules": rules}});
        let (mut world, id) = World::with(job("a", spec));
        world.exit_first(id, exit_code);
        assert_eq!(world.ending(id), format!("PodFailurePolicy: {message}"));
    }
}

#[test]
fn a_success_rule_can_ask_for_some_of_its_indexes() {
    let rules = json!([{"succeededCount": 5}, {"succeededIndexes": "1,3-4", "succeededCount": 2}]);
    let (mut world, id) =
        World::with(indexed("a", json!({"completions": 6, "successPolicy": {"rules": rules}})));
    for index in [0, 2, 3] {
        world.exit_index(id, index, 0);
    }
    world.crash(slots(8), &[], secs(1));
    assert_eq!(world.phase(id), Phase::Running);
    world.exit_index(id, 1, 0);
    assert_eq!(world.conditions(id), ["SuccessCriteriaMet=True/SuccessPolicy"]);
    world.reap();
    assert_eq!(world.ending(id), "SuccessPolicy: Matched rules at index 1");
    assert_eq!(world.counts(id), (0, 4, 0));
}

#[test]
fn failure_wins_over_success_in_the_same_batch() {
    let spec = json!({"completions": 2, "backoffLimit": 0, "successPolicy": {"rules": [{"succeededCount": 1}]}});
    let (mut world, id) = World::with(indexed("a", spec));
    let pods = world.pods(id);
    world.exit_unsettled(pods[0].pod, 0);
    world.exit(pods[1].pod, 1);
    assert_eq!((world.phase(id), world.counts(id)), (Phase::Failed, (0, 1, 1)));
}

#[test]
fn the_final_condition_waits_for_the_last_pod() {
    let (mut world, id) = World::with(job("a", json!({"completions": 2, "backoffLimit": 0})));
    world.exit_first(id, 1);
    assert_eq!(world.conditions(id), ["FailureTarget=True/BackoffLimitExceeded"]);
    assert_eq!(world.status(id).terminating, Some(1));
    assert_eq!(world.exit_first(id, 0).count, Count::Failed);
    assert_eq!(world.conditions(id)[1], "Failed=True/BackoffLimitExceeded");
    assert_eq!((world.counts(id), world.status(id).completion_time), ((0, 0, 2), None));
}

#[test]
fn the_deadline_counts_from_the_first_pod() {
    let (mut world, hog) = World::with(job("hog", json!({"completions": 8})));
    let id = world.add(job("a", json!({"activeDeadlineSeconds": 5})));
    world.pass(secs(100));
    assert_eq!(world.status(id).start_time, None);
    world.exit_first(hog, 0);
    assert_eq!(world.status(id).start_time, Some(world.now));
    world.pass(secs(4));
    assert_eq!(world.phase(id), Phase::Running);
    world.pass(secs(1));
    assert_eq!(Vec::from_iter(world.stopping.values()), [&StopCause::DeadlineExceeded]);
}

#[test]
fn a_deadline_of_zero_fails_the_job_with_no_pod() {
    let (world, id) = World::with(job("a", json!({"activeDeadlineSeconds": 0})));
    assert!(world.ending(id).starts_with("DeadlineExceeded") && world.live.is_empty());
}

#[test]
fn the_largest_values_do_not_overflow() {
    let most = i32::MAX;
    let spec = json!({"completions": most, "activeDeadlineSeconds": i64::MAX, "ttlSecondsAfterFinished": most});
    let (mut world, id) = World::with(indexed("a", spec));
    world.exit_index(id, 3, 0);
    world.pass(secs(1_000_000_000));
    assert_eq!(world.indexes(id), [0, 1, 2, 4, 5, 6, 7, 8]);
    assert!(world.saved[&id].len() < 100);
    assert_eq!(world.controller.pods_max(id), 8);
}

#[test]
fn suspending_stops_pods_uncounted_and_resuming_restarts_the_deadline() {
    let spec = json!({"completions": 2, "activeDeadlineSeconds": 10, "suspend": true});
    let (mut world, id) = World::with(indexed("a", spec));
    assert_eq!(world.conditions(id), ["Suspended=True/JobSuspended"]);
    assert_eq!(world.status(id).start_time, None);
    world.update(id, |spec| spec.suspend = Some(false));
    let started = world.now;
    world.pass(secs(9));
    world.update(id, |spec| spec.suspend = Some(true));
    assert_eq!(world.exit_first(id, 0).count, Count::NotCounted);
    world.reap();
    world.pass(secs(100));
    assert_eq!((world.counts(id), world.status(id).start_time), ((0, 0, 0), Some(started)));
    world.update(id, |spec| spec.suspend = Some(false));
    assert_eq!(world.conditions(id), ["Suspended=False/JobResumed"]);
    assert_eq!(world.indexes(id), [0, 1]);
    assert_eq!(world.controller.next_deadline(), Some(world.now + secs(10)));
    let (suspended, resumed) = (&Notice::Suspended, &Notice::Resumed);
    assert_eq!(world.notices(id), [suspended, resumed, suspended, resumed]);
}

#[test]
fn scaling_down_stops_the_newest_pods_uncounted() {
    let (mut world, id) = World::with(indexed("a", json!({"completions": 20, "parallelism": 1})));
    world.update(id, |spec| spec.parallelism = Some(3));
    assert_eq!(world.indexes(id), [0, 1, 2]);
    world.update(id, |spec| spec.parallelism = Some(1));
    world.reap();
    assert_eq!((world.indexes(id), world.counts(id)), (vec![0], (1, 0, 0)));
    world.exit_index(id, 0, 0);
    assert_eq!(world.indexes(id), [1]);
    world.update(id, |spec| spec.parallelism = Some(0));
    assert_eq!(world.waiting(id).cause, WaitCause::Parallelism);
}

#[test]
fn an_elastic_job_forgets_the_indexes_it_loses() {
    let (mut world, id) = World::with(indexed("a", json!({"completions": 4, "parallelism": 4})));
    world.exit_index(id, 3, 0);
    world.update(id, |spec| (spec.completions, spec.parallelism) = (Some(2), Some(2)));
    world.reap();
    assert_eq!((world.indexes(id), world.counts(id)), (vec![0, 1], (2, 0, 0)));
    world.update(id, |spec| (spec.completions, spec.parallelism) = (Some(4), Some(4)));
    assert_eq!(world.indexes(id), [0, 1, 2, 3]);
}

#[test]
fn lowering_a_limit_can_fail_a_running_job() {
    let (mut world, id) = World::with(job("a", json!({})));
    world.exit_first(id, 1);
    world.update(id, |spec| spec.backoff_limit = Some(0));
    assert_eq!(world.phase(id), Phase::Failed);
}

#[test]
fn a_deleted_pod_is_counted_when_the_replacement_policy_says() {
    use PodReplacementPolicy::{Failed, TerminatingOrFailed};
    for (policy, failed_at_once, live_after_backoff) in
        [(TerminatingOrFailed, 1, 2), (Failed, 0, 1)]
    {
        let (mut world, id) = World::with(job("a", json!({"podReplacementPolicy": policy})));
        world.controller.delete_pod(world.pods(id)[0].pod, world.now);
        world.settle();
        assert_eq!(world.counts(id), (0, 0, failed_at_once));
        world.pass(secs(10));
        assert_eq!(world.live.len(), live_after_backoff);
        world.reap();
        world.pass(secs(10));
        assert_eq!(world.counts(id), (1, 0, 1));
    }
}

#[test]
fn a_finished_job_expires_once() {
    let (mut world, id) = World::with(job("a", json!({"ttlSecondsAfterFinished": 60})));
    world.pass(secs(100));
    world.exit_first(id, 0);
    world.crash(slots(8), &[], secs(59));
    let expiries = |world: &World| {
        world.actions.iter().filter(|it| **it == Action::Expired { job: id }).count()
    };
    assert_eq!(expiries(&world), 0);
    world.pass(secs(1));
    world.update(id, |spec| spec.ttl_seconds_after_finished = Some(0));
    assert_eq!((expiries(&world), world.controller.next_deadline()), (1, None));
}

#[test]
fn a_retry_runs_only_what_did_not_succeed() {
    let spec = json!({"completions": 3, "backoffLimitPerIndex": 0, "backoffLimit": 2});
    let (mut world, id) = World::with(indexed("a", spec));
    assert_eq!(world.controller.retry_job(id, world.now), Err(RetryError::Unfinished));
    for (index, exit_code) in [(0, 1), (1, 0), (2, 1)] {
        world.exit_index(id, index, exit_code);
    }
    for exit_code in [1, 0] {
        world.controller.retry_job(id, world.now).unwrap();
        world.settle();
        assert_eq!((world.indexes(id), world.conditions(id)), (vec![0, 2], vec![]));
        world.exit_index(id, 0, exit_code);
        world.exit_index(id, 2, exit_code);
    }
    assert_eq!((world.phase(id), world.counts(id)), (Phase::Complete, (0, 3, 4)));
    assert_eq!(world.controller.retry_job(id, world.now), Err(RetryError::Complete));
}

#[test]
fn a_removed_job_is_gone_when_its_last_pod_is() {
    let (mut world, id) = World::with(job("a", json!({"completions": 20})));
    world.controller.remove_job(id, world.now);
    world.settle();
    assert_eq!((world.stopping.len(), world.controller.usage().pool.used), (8, slots(8)));
    world.reap();
    assert_eq!(world.actions.last(), Some(&Action::Gone { job: id }));
    assert_eq!((world.controller.status(id), world.controller.usage().pool.pods), (None, 0));
}

//! Crashes of the runner, and pods that the host loses.

use std::time::Duration;

use runner_control::{Count, JobId, Phase, Verdict};
use serde_json::json;

use crate::world::{World, indexed, job, queue, secs, slots};

#[test]
fn pods_in_flight_run_again_uncharged() {
    let (mut world, id) = World::with(indexed("a", json!({"completions": 4, "parallelism": 2})));
    world.exit_index(id, 1, 0);
    world.crash(slots(8), &[], secs(1));
    let pods: Vec<_> = world.pods(id).iter().map(|pod| (pod.index, pod.sequence)).collect();
    assert_eq!((pods, world.counts(id)), (vec![(Some(0), 3), (Some(2), 4)], (2, 1, 0)));
}

#[test]
fn backoff_and_deadline_continue_across_a_crash() {
    let (mut world, id) = World::with(job("a", json!({"activeDeadlineSeconds": 25})));
    world.exit_first(id, 1);
    world.crash(slots(8), &[], secs(4));
    assert_eq!(world.waiting(id).until, Some(world.now + secs(6)));
    world.pass(secs(6));
    assert_eq!(world.exit_first(id, 1).retry_in, Some(secs(20)));
    world.crash(slots(8), &[], secs(15));
    assert!(world.ending(id).starts_with("DeadlineExceeded"));
}

#[test]
fn a_replacement_takes_over_restarts_and_their_delay() {
    let (mut world, id) = World::with(job("a", json!({"backoffLimit": 2})));
    let pod = world.pods(id)[0].pod;
    world.controller.container_restarted(pod, world.now);
    world.controller.container_failed(pod, world.now + secs(10));
    world.settle();
    world.crash(slots(8), &[], secs(1));
    world.crash(slots(8), &[], secs(2));
    let replacement = world.pods(id)[0];
    assert_eq!((replacement.restarts, replacement.delay), (1, secs(7)));
    world.controller.container_restarted(replacement.pod, world.now);
    assert_eq!(world.phase(id), Phase::Ending);
}

#[test]
fn a_job_that_was_ending_finishes_with_the_same_counts() {
    let (mut world, id) = World::with(job("a", json!({"completions": 3, "backoffLimit": 0})));
    world.exit_first(id, 1);
    world.crash(slots(8), &[], secs(1));
    assert_eq!((world.phase(id), world.counts(id)), (Phase::Failed, (0, 0, 3)));
}

#[test]
fn a_job_that_cannot_be_restored_ends_and_can_be_retried() {
    let mut world = World::new(slots(8));
    world.controller.set_queue(&queue("q", slots(0), slots(8), None)).unwrap();
    let large = world.add_with(job("large", json!({})), |it| it.need = slots(4));
    let queued = world.add_with(job("queued", json!({})), |it| it.queue = "q".into());
    world.crash(slots(2), &[], secs(1));
    assert_eq!(world.ending(large), "LimitError: its pod needs 1 CPU, but the pool has only 500m");
    assert_eq!(world.ending(queued), "LimitError: queue \"q\" does not exist");
    assert!(world.controller.retry_job(large, world.now).is_err());
    world.controller.resize(slots(4), world.now);
    world.controller.retry_job(large, world.now).unwrap();
    world.settle();
    assert_eq!(world.counts(large), (1, 0, 0));
}

fn lose_all(world: &mut World, job: JobId, suspect: bool) -> Vec<(Count, Option<Duration>)> {
    let counted = world.pods(job).into_iter().map(|pod| world.lose_unsettled(pod.pod, suspect));
    let counted = counted.map(|it| (it.count, it.retry_in)).collect();
    world.settle();
    counted
}

#[test]
fn a_host_fault_is_retried_and_never_charged() {
    let (mut world, id) = World::with(job("a", json!({"completions": 2, "backoffLimit": 0})));
    for delay_ms in [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000] {
        let delay = Duration::from_millis(delay_ms);
        assert_eq!(lose_all(&mut world, id, false), [(Count::NotCounted, Some(delay)); 2]);
        let waiting = world.waiting(id);
        assert_eq!((waiting.verdict, &*waiting.reason), (Verdict::Exception, "the worker died"));
        assert_eq!(world.controller.usage().pool.pods, 0);
        world.pass(delay);
        assert_eq!(world.counts(id), (2, 0, 0));
    }
}

#[test]
fn only_the_index_that_kills_its_worker_fails() {
    let spec = json!({"completions": 12, "parallelism": 4, "backoffLimitPerIndex": 0});
    let (mut world, id) = World::with(indexed("a", spec));
    let mut deaths = 0;
    while !world.phase(id).is_finished() {
        if world.indexes(id).contains(&2) {
            deaths += 1;
            assert_eq!(world.pods(id)[0].isolate, deaths > 2);
            assert_eq!(world.live.len(), if deaths > 2 { 1 } else { 4 });
            lose_all(&mut world, id, true);
            world.pass(secs(1));
        } else {
            // Suspicion ends with the last suspect.
            assert!(!world.indexes(id).contains(&4) || world.live.len() == 4);
            world.exit_first(id, 0);
        }
    }
    assert_eq!((deaths, world.counts(id)), (4, (0, 11, 1)));
    assert_eq!(world.status(id).failed_indexes.unwrap().to_string(), "2");
}

#[test]
fn a_job_whose_pods_all_kill_their_worker_fails() {
    let (mut world, id) = World::with(job("a", json!({"completions": 4, "backoffLimit": 1})));
    let lost = [(); 5].map(|()| {
        world.pass(secs(10));
        lose_all(&mut world, id, true).len()
    });
    assert_eq!(
        (lost, world.phase(id), world.counts(id)),
        ([4, 4, 1, 1, 1], Phase::Failed, (0, 0, 2))
    );
}

//! The rules of `spec/admission.md`, one at a time.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use runner_control::{
    Action, Demand, JobId, JobSetup, Judge, Judgment, LIVE_PODS_MAX, Phase, PoolUsage, QUEUES_MAX,
    QueueError, Refusal, Request, Verdict, WaitCause, Wake,
};
use runner_manifest::{Priority, Queue, Resources};
use serde_json::json;

use crate::world::{MI, World, job, queue, secs, slots};

const ENDLESS: u32 = 1_000_000;

/// Adds a job of `pods` pods, each of `size` slots.
fn add(world: &mut World, name: &str, pods: u32, size: u64) -> JobId {
    add_in(world, name, pods, size, "default")
}

fn add_in(world: &mut World, name: &str, pods: u32, size: u64, queue: &str) -> JobId {
    world.add_with(job(name, json!({"completions": pods})), |setup| {
        (setup.need, setup.queue) = (slots(size), queue.into());
    })
}

fn demand(queue: &str, need: Resources) -> Demand<'_> {
    Demand {
        name: "a",
        queue,
        priority: Priority::Normal,
        need,
        zero_resource: None,
        replaces: None,
    }
}

fn check(world: &mut World, queues: &[&Queue], jobs: &[Demand<'_>]) -> String {
    let checked = world.controller.check(queues, jobs, world.now);
    checked.map_or_else(|refusal| refusal.to_string(), |()| "OK".into())
}

fn end_oldest(world: &mut World) {
    let pod = *world.live.keys().next().unwrap();
    world.exit(pod, 0);
}

#[test]
fn a_waiting_job_shows_its_numbers_and_starts_on_release() {
    let mut world = World::new(slots(4));
    let first = add(&mut world, "first", 1, 3);
    let second = add(&mut world, "second", 1, 2);
    world.pass(secs(5));
    let expected = json!({
        "name": "second", "namespace": "default", "queue": "default", "priority": Priority::Normal,
        "active": 0, "verdict": "NOT_OK", "cause": "pool", "reason": "needs 512Mi, 256Mi free",
        "resource": "memory", "needed": 512 * MI, "free": 256 * MI, "blockingJob": "first",
        "since": "2030-01-01T00:00:00Z", "until": null,
    });
    assert_eq!(json!(world.waiting(second)), expected);
    assert_eq!((world.notices(second).len(), world.controller.next_deadline()), (1, None));
    world.exit_first(first, 0);
    assert_eq!((world.pods(second).len(), world.controller.waiting_jobs(world.now)), (1, vec![]));
}

#[test]
fn what_can_never_start_is_refused() {
    let mut world = World::new(slots(4));
    let (small, other) =
        (queue("small", slots(0), slots(1), None), queue("o", slots(1), slots(4), None));
    for (queues, demand, reason) in [
        (vec![], demand("default", Resources::new(0, MI)), "its pod asks for zero CPU"),
        (vec![], demand("default", Resources::new(1, u64::MAX)), "its pod's memory overflows"),
        (
            vec![],
            demand("default", Resources::new(1, 2048 * MI)),
            "its pod needs 2Gi memory, but the pool has only 1Gi",
        ),
        (vec![], demand("small", slots(1)), "queue \"small\" does not exist"),
        (
            vec![&small],
            demand("small", slots(2)),
            "its pod needs 500m CPU, but queue \"small\" can hold at most 250m",
        ),
        (
            vec![&other],
            demand("default", slots(4)),
            "its pod needs 1 CPU, but queue \"default\" can hold at most 750m",
        ),
    ] {
        assert_eq!(
            check(&mut world, &queues, &[demand]),
            format!("LIMIT_ERROR: job \"a\": {reason}")
        );
    }
    assert_eq!(
        check(&mut world, &[&small], &[demand("default", slots(4)), demand("small", slots(1))]),
        "OK"
    );

    let mut no_fuel = job("a", json!({}));
    no_fuel.metadata.annotations.insert("wasm.runner/fuel".into(), "0".into());
    let refusal = check(&mut world, &[], &[JobSetup::new(&no_fuel).demand()]);
    assert!(
        refusal.contains("containers[0].resources.limits[wasm.runner/fuel] is zero"),
        "{refusal}"
    );
}

#[test]
fn a_full_queue_says_later_and_too_large_an_apply_never() {
    let mut world = World::new(slots(1));
    world.controller.set_queue(&queue("q", slots(0), slots(1), Some(2))).unwrap();
    let [first, second, _] = ["a", "b", "c"].map(|name| add_in(&mut world, name, 1, 1, "q"));
    let one = demand("q", slots(1));
    let verdict = |world: &mut World, jobs: &[Demand<'_>]| {
        world
            .controller
            .check(&[], jobs, world.now)
            .as_ref()
            .map_or_else(Refusal::verdict, |()| Verdict::Ok)
    };
    assert_eq!(verdict(&mut world, &[one]), Verdict::NotOk);
    assert_eq!(verdict(&mut world, &[Demand { replaces: Some(second), ..one }]), Verdict::Ok);
    assert_eq!(verdict(&mut world, &[one; 3]), Verdict::LimitError);
    world.exit_first(first, 0);
    assert_eq!(verdict(&mut world, &[one]), Verdict::Ok);
}

#[test]
fn a_queue_keeps_its_guarantee_and_its_maximum() {
    let mut world = World::new(slots(8));
    world.controller.set_queue(&queue("q", slots(2), slots(3), None)).unwrap();
    let other = add(&mut world, "other", 6, 1);
    add(&mut world, "more", 1, 1);
    assert_eq!(world.live.len(), 6);
    let queued = add_in(&mut world, "queued", 5, 1, "q");
    assert_eq!(world.pods(queued).len(), 2);
    (0..4).for_each(|_| _ = world.exit_first(other, 0));
    assert_eq!(world.pods(queued).len(), 3);
    assert_eq!(world.waiting(queued).reason, "needs 256Mi, 0 free in queue \"q\"");
}

#[test]
fn queues_are_bounded_and_cannot_go_while_in_use() {
    let mut world = World::new(slots(8));
    let numbered = |number: usize| queue(&number.to_string(), slots(0), slots(8), None);
    (1..QUEUES_MAX).for_each(|number| world.controller.set_queue(&numbered(number)).unwrap());
    assert_eq!(world.controller.check_queue(&numbered(0)), Err(QueueError::TooMany));
    let greedy = world.controller.check_queue(&queue("1", slots(9), slots(9), None)).unwrap_err();
    assert_eq!(
        greedy.to_string(),
        "the queues would be guaranteed 2304Mi memory in all, but the pool has 2Gi memory"
    );
    let user = add_in(&mut world, "user", 9, 1, "63");
    assert_eq!(
        world.controller.remove_queue("63"),
        Err(QueueError::InUse { queue: "63".into(), jobs: 1 })
    );
    (0..9).for_each(|_| _ = world.exit_first(user, 0));
    world.controller.remove_queue("63").unwrap();
    world.controller.set_queue(&numbered(0)).unwrap();
}

#[test]
fn priority_is_strict() {
    let mut world = World::new(slots(4));
    let ids = Priority::ALL.map(|priority| {
        world.add_with(job("a", json!({"completions": ENDLESS})), |setup| setup.priority = priority)
    });
    let order: Vec<_> =
        world.controller.waiting_jobs(world.now).into_iter().map(|it| it.0).collect();
    assert_eq!(order, [ids[2], ids[1], ids[0]]);
    (0..20).for_each(|_| end_oldest(&mut world));
    assert_eq!(ids.map(|id| world.pods(id).len()), [0, 0, 4]);
}

#[test]
fn equal_jobs_share_equally_however_long_their_pods_run() {
    let mut world = World::new(slots(8));
    let [slow, quick] = ["slow", "quick"].map(|name| add(&mut world, name, ENDLESS, 1));
    (0..4).for_each(|_| end_oldest(&mut world));
    for _ in 0..100 {
        world.pass(secs(10));
        world.exit_first(quick, 0);
        assert_eq!([slow, quick].map(|id| world.pods(id).len()), [4, 4]);
    }
}

#[test]
fn a_job_of_large_pods_gets_its_share() {
    let mut world = World::new(slots(8));
    let small = add(&mut world, "small", ENDLESS, 1);
    let large = add(&mut world, "large", ENDLESS, 2);
    let mut held = [0, 0];
    for _ in 0..1000 {
        end_oldest(&mut world);
        held = [held[0] + world.pods(small).len(), held[1] + 2 * world.pods(large).len()];
    }
    assert!(held.iter().all(|slots| (3600..=4400).contains(slots)), "{held:?}");
}

#[test]
fn a_pod_that_needs_the_whole_pool_is_not_starved() {
    let mut world = World::new(slots(8));
    let stream = add(&mut world, "stream", ENDLESS, 1);
    let whole = add(&mut world, "whole", 1, 8);
    for _ in 0..7 {
        end_oldest(&mut world);
        add(&mut world, "newcomer", 1, 1);
        assert_eq!(world.waiting(stream).reason, "the free room is kept for job \"whole\"");
    }
    end_oldest(&mut world);
    assert_eq!(world.pods(whole).len(), 1);
}

#[test]
fn small_pods_pass_a_large_one_for_thirty_seconds() {
    let mut world = World::new(slots(8));
    let long = add(&mut world, "long", 1, 4);
    let large = add(&mut world, "large", 1, 6);
    let small = add(&mut world, "small", ENDLESS, 1);
    for _ in 0..29 {
        world.pass(secs(1));
        world.exit_first(small, 0);
        assert_eq!(world.pods(small).len(), 2);
    }
    world.pass(secs(1));
    world.exit_first(small, 0);
    assert_eq!((world.pods(small).len(), world.waiting(small).cause), (1, WaitCause::Claim));
    world.exit_first(long, 0);
    assert_eq!([large, small].map(|id| world.pods(id).len()), [1, 2]);
}

#[test]
fn room_that_a_job_can_never_use_goes_to_others() {
    let mut world = World::new(slots(8));
    world.add_with(job("high", json!({"completions": ENDLESS})), |setup| {
        (setup.need, setup.priority) = (slots(3), Priority::High);
    });
    world.pass(secs(60));
    let small = add(&mut world, "small", ENDLESS, 1);
    assert_eq!(world.pods(small).len(), 2);
}

#[test]
fn jobs_that_take_turns_give_few_notices() {
    let mut world = World::new(slots(2));
    let ids = [1, 2, 1].map(|size| add(&mut world, "a", ENDLESS, size));
    (0..1000).for_each(|_| end_oldest(&mut world));
    assert!(ids.iter().all(|&id| world.status(id).succeeded > 250 && world.notices(id).len() <= 2));
}

#[test]
fn live_pods_are_capped() {
    let mut world = World::new(slots(10_000));
    let id = add(&mut world, "a", ENDLESS, 1);
    assert_eq!((world.live.len(), world.waiting(id).cause), (LIVE_PODS_MAX, WaitCause::PodCap));
    assert_eq!(world.controller.pods_max(id) as usize, LIVE_PODS_MAX);
}

#[test]
fn a_shrink_spares_live_pods_and_fails_what_cannot_fit() {
    let mut world = World::new(slots(4));
    let [running, waiting] = [2, 1].map(|pods| add(&mut world, "a", pods, 4));
    world.controller.resize(slots(2), world.now);
    world.settle();
    assert_eq!([running, waiting].map(|id| world.phase(id)), [Phase::Running, Phase::Failed]);
    world.exit_first(running, 0);
    assert!(world.ending(running).starts_with("LimitError") && world.counts(running) == (0, 1, 0));
}

#[test]
fn a_preparation_holds_its_grant_until_it_is_done() {
    let (mut world, other) = World::with(job("other", json!({})));
    let id = world.add_with(job("a", json!({})), |setup| setup.preparation = Some(Resources::ZERO));
    assert_eq!(world.actions.last(), Some(&Action::Prepare { job: id, granted: Resources::ZERO }));
    world.controller.prepare(id, slots(100), world.now);
    world.settle();
    assert_eq!(world.waiting(id).reason, "compiling needs 2Gi, 1792Mi free");
    world.exit_first(other, 0);
    assert_eq!(world.actions.last(), Some(&Action::Prepare { job: id, granted: slots(8) }));
    assert_eq!(
        (world.controller.usage().pool.used, world.waiting(id).cause),
        (slots(8), WaitCause::Preparation)
    );
    world.controller.preparation_lost(id, "no process", world.now);
    world.settle();
    assert_eq!(world.waiting(id).verdict, Verdict::Exception);
    world.pass(secs(1));
    world.controller.prepared(id, world.now);
    world.settle();
    assert_eq!((world.controller.usage().pool.used, world.pods(id).len()), (slots(1), 1));
}

struct Scripted(Arc<Mutex<Judgment>>);

impl Judge for Scripted {
    fn judge(&mut self, request: &Request<'_>, _: &PoolUsage, _: Timestamp) -> Judgment {
        if request.name == "judged" { self.0.lock().unwrap().clone() } else { Judgment::Ok }
    }
}

fn add_judge(world: &mut World, judgment: Judgment) -> Arc<Mutex<Judgment>> {
    let judgment = Arc::new(Mutex::new(judgment));
    world.controller.add_judge(Box::new(Scripted(judgment.clone())));
    judgment
}

#[test]
fn a_judge_holds_a_job_until_its_key_or_time() {
    let mut world = World::new(slots(8));
    let not_ok = |wake| Judgment::NotOk { reason: "low battery".into(), wake };
    let judgment = add_judge(&mut world, not_ok(Wake::Key("battery")));
    let judged = add(&mut world, "judged", 1, 8);
    let other = add(&mut world, "other", 1, 1);
    assert_eq!(
        (world.waiting(judged).reason, world.controller.next_deadline()),
        ("low battery".into(), None)
    );
    world.exit_first(other, 0);
    *judgment.lock().unwrap() = not_ok(Wake::At(world.now + secs(5)));
    world.controller.wake("battery");
    world.settle();
    *judgment.lock().unwrap() = Judgment::Ok;
    world.pass(secs(4));
    assert!(world.live.is_empty());
    world.pass(secs(1));
    assert_eq!(world.pods(judged).len(), 1);
}

#[test]
fn the_worst_judgment_wins() {
    let mut world = World::new(slots(8));
    let first =
        add_judge(&mut world, Judgment::NotOk { reason: "later".into(), wake: Wake::Key("k") });
    add_judge(&mut world, Judgment::Exception { reason: "no sensor".into() });
    let submission = [Demand { name: "judged", ..demand("default", slots(1)) }];
    assert_eq!(check(&mut world, &[], &submission), "OK");
    let judged = add(&mut world, "judged", 1, 1);
    assert_eq!(world.waiting(judged).verdict, Verdict::Exception);
    *first.lock().unwrap() = Judgment::LimitError { reason: "never".into() };
    assert_eq!(check(&mut world, &[], &submission), "LIMIT_ERROR: job \"judged\": never");
    world.pass(secs(1));
    assert_eq!(world.ending(judged), "LimitError: never");
}

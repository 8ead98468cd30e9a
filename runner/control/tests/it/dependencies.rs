//! Jobs that run after others.

use runner_control::{DependencyError, JobId, Phase, RetryError, dependency_order};
use serde_json::json;

use crate::world::{World, job, secs, slots};

fn add_after(world: &mut World, name: &str, after: &[JobId]) -> JobId {
    let spec = json!({"backoffLimit": 0, "activeDeadlineSeconds": 10});
    world.add_with(job(name, spec), |setup| setup.after = after.to_vec())
}

fn diamond() -> (World, [JobId; 4]) {
    let mut world = World::new(slots(8));
    let top = add_after(&mut world, "top", &[]);
    let left = add_after(&mut world, "left", &[top]);
    let right = add_after(&mut world, "right", &[top]);
    let bottom = add_after(&mut world, "bottom", &[left, right]);
    (world, [top, left, right, bottom])
}

fn running(world: &World) -> Vec<JobId> {
    world.live.values().map(|pod| pod.job).collect()
}

#[test]
fn a_diamond_runs_in_order() {
    let (mut world, [top, left, right, bottom]) = diamond();
    assert_eq!(world.waiting(bottom).reason, "waits for jobs \"left\", \"right\" to complete");
    for (ending, next) in [(top, vec![left, right]), (left, vec![right]), (right, vec![bottom])] {
        world.pass(secs(4));
        world.exit_first(ending, 0);
        assert_eq!(running(&world), next);
    }
}

#[test]
fn a_failure_fails_all_that_follows_and_a_retry_revives_it() {
    let (mut world, [top, left, right, bottom]) = diamond();
    world.exit_first(top, 1);
    world.crash(slots(8), &[], secs(1));
    assert_eq!(world.ending(right), "DependencyFailed: it runs after job \"top\", which failed");
    assert_eq!(world.ending(bottom), "DependencyFailed: it runs after job \"left\", which failed");
    assert!(matches!(world.controller.retry_job(left, world.now), Err(RetryError::Dependency(_))));
    world.controller.retry_job(top, world.now).unwrap();
    world.settle();
    assert_eq!([left, right, bottom].map(|id| world.phase(id)), [Phase::Pending; 3]);
    for id in [top, left, right, bottom] {
        world.exit_first(id, 0);
    }
    assert_eq!(world.phase(bottom), Phase::Complete);
}

#[test]
fn a_job_goes_on_only_when_no_dependency_is_failed() {
    let (mut world, [top, left, right, bottom]) = diamond();
    for (id, exit_code) in [(top, 0), (left, 1), (right, 1)] {
        world.exit_first(id, exit_code);
    }
    for (id, phase) in [(left, Phase::Failed), (right, Phase::Pending)] {
        world.controller.retry_job(id, world.now).unwrap();
        world.settle();
        assert_eq!(world.phase(bottom), phase);
    }
}

#[test]
fn a_dependency_may_be_deleted_only_once_complete() {
    let (mut world, [top, left, right, bottom]) = diamond();
    world.exit_first(top, 0);
    world.exit_first(left, 0);
    world.controller.remove_job(left, world.now);
    world.settle();
    world.crash(slots(8), &[], secs(1));
    assert_eq!(world.controller.awaited(bottom), ["right"]);
    world.controller.remove_job(right, world.now);
    world.settle();
    assert_eq!(
        world.ending(bottom),
        "DependencyFailed: it runs after job \"right\", which was deleted"
    );
}

#[test]
fn a_dependant_can_follow_a_rerun() {
    let (mut world, [top, left, right, bottom]) = diamond();
    world.exit_first(top, 1);
    let rerun = world.add_unsettled(job("top", json!({})), |_| {});
    for dependant in world.controller.dependants(top) {
        world.controller.repoint(dependant, top, rerun, world.now);
    }
    world.controller.remove_job(top, world.now);
    world.settle();
    assert_eq!((running(&world), world.phase(bottom)), (vec![rerun], Phase::Pending));
    world.exit_first(rerun, 0);
    assert_eq!(running(&world), [left, right]);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let names: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    let mut jobs: Vec<_> = names.windows(2).map(|pair| (&*pair[0], vec![&*pair[1]])).collect();
    jobs.push(("19999", vec![]));
    assert!(dependency_order(&jobs, |_| None).unwrap().into_iter().eq((0..20_000).rev()));

    let (mut world, first) = World::with(job("first", json!({"backoffLimit": 0})));
    let link = job("link", json!({}));
    let last = (0..20_000)
        .fold(first, |last, _| world.add_unsettled(link.clone(), |setup| setup.after = vec![last]));
    world.exit_first(first, 1);
    assert_eq!(world.phase(last), Phase::Failed);
    world.controller.retry_job(first, world.now).unwrap();
    assert_eq!(world.phase(last), Phase::Pending);
}

#[test]
fn cycles_and_unknown_names_are_found() {
    let stored = |name: &str| (name == "old").then(|| vec!["a".to_owned(), "expired".to_owned()]);
    let order = |jobs: &[(&str, Vec<&str>)]| dependency_order(jobs, stored);
    let cycle = |jobs: &[(&str, Vec<&str>)]| order(jobs).unwrap_err().to_string();
    assert_eq!(order(&[("b", vec!["old"]), ("c", vec![]), ("a", vec![])]), Ok(vec![2, 0, 1]));
    assert_eq!(cycle(&[("a", vec!["a"])]), "these jobs wait for each other: a -> a");
    assert!(
        cycle(&[("x", vec!["b"]), ("b", vec!["c"]), ("c", vec!["b"])]).ends_with(": b -> c -> b")
    );
    assert!(cycle(&[("a", vec!["old"])]).ends_with(": a -> old -> a"));
    let unknown = DependencyError::Unknown { job: "a".into(), dependency: "typo".into() };
    assert_eq!(order(&[("a", vec!["typo"])]), Err(unknown));
}

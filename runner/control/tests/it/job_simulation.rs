//! Random jobs meet random failures, edits and crashes, with invariants checked after each batch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use runner_control::{Action, Count, Counted, JobId, Phase, PodId, PodStart};
use runner_manifest::{Job, JobConditionType, Priority, Resources};
use serde_json::json;

use crate::world::{World, for_each_seed, job, secs, slots};

const STORMY_BATCHES: usize = 150;
const CALM_BATCHES_MAX: usize = 2000;

#[test]
fn random_jobs_keep_the_invariants_and_end() {
    for_each_seed(|seed| drop(simulate(seed)));
}

#[test]
fn a_seed_replays() {
    assert_eq!(simulate(7), simulate(7));
    assert_ne!(simulate(7), simulate(8));
}

fn simulate(seed: u64) -> Vec<Action> {
    let mut rng = Rng::with_seed(seed);
    let pool = slots(rng.u64(2..10));
    let (tallies, preparing) = Default::default();
    let world = World::new(pool);
    let mut simulation = Simulation { rng, world, pool, tallies, preparing, checked: 0 };
    for _ in 0..STORMY_BATCHES {
        (0..simulation.rng.u32(1..4)).for_each(|_| simulation.disturb());
        simulation.settle();
        simulation.move_time();
    }
    simulation.calm_down();
    simulation.world.actions
}

fn random_job(rng: &mut Rng) -> Job {
    let mut spec = json!({"parallelism": rng.u32(0..6), "backoffLimit": rng.u32(0..8)});
    let mut actions = vec!["Ignore", "Count", "FailJob"];
    let completions = rng.u32(0..12);
    if rng.u32(0..5) > 0 {
        spec["completions"] = json!(completions);
        if rng.bool() {
            spec["completionMode"] = json!("Indexed");
            if rng.bool() {
                spec["backoffLimitPerIndex"] = json!(rng.u32(0..3));
                spec["maxFailedIndexes"] = json!(rng.bool().then(|| rng.u32(0..4)));
                actions.push("FailIndex");
            }
            if rng.u32(0..4) == 0 && completions > 3 {
                let rule = json!({"succeededIndexes": "0,2-3", "succeededCount": rng.u32(1..4)});
                spec["successPolicy"] = json!({"rules": [rule]});
            }
        }
    }
    if rng.u32(0..3) == 0 {
        let codes = json!({"operator": "In", "values": [2]});
        spec["podFailurePolicy"] =
            json!({"rules": [{"action": rng.choice(actions), "onExitCodes": codes}]});
    }
    spec["activeDeadlineSeconds"] = json!((rng.u32(0..5) == 0).then(|| rng.u32(0..200)));
    spec["ttlSecondsAfterFinished"] = json!((rng.u32(0..5) == 0).then(|| rng.u32(0..50)));
    spec["suspend"] = json!(rng.u32(0..10) == 0);
    job("random", spec)
}

/// What the driver has seen of one job.
#[derive(Default)]
struct Tally {
    started: u64,
    succeeded: u32,
    succeeded_indexes: BTreeSet<u32>,
    failed: u32,
    /// Pods that were told to stop and were then lost in a crash, so nobody saw them counted.
    unseen: u32,
    removed: bool,
    ending: Option<String>,
}

struct Simulation {
    rng: Rng,
    world: World,
    pool: Resources,
    tallies: BTreeMap<JobId, Tally>,
    preparing: BTreeSet<JobId>,
    /// How many of the world's actions have been checked.
    checked: usize,
}

impl Simulation {
    fn disturb(&mut self) {
        let pod = self.rng.choice(self.world.live.keys().copied());
        let job = self.rng.choice(self.world.setups.keys().copied());
        let now = self.world.now;
        match (self.rng.u32(0..100), pod, job) {
            (0..35, Some(pod), _) => self.exit(pod, 0),
            (35..50, Some(pod), _) => {
                let exit_code = self.rng.i32(1..3);
                self.exit(pod, exit_code);
            }
            (50..56, Some(pod), _) => {
                let start = self.world.live[&pod];
                let counted = self.world.lose_unsettled(pod, self.rng.bool());
                self.tally(start, counted);
            }
            (56..58, Some(pod), _) => self.world.controller.delete_pod(pod, now),
            (58..60, Some(pod), _) => self.world.controller.container_restarted(pod, now),
            (60..62, Some(pod), _) => self.world.controller.container_failed(pod, now + secs(10)),
            (62..76, _, Some(job)) => self.edit(job),
            (76..82, _, Some(job)) => drop(self.world.controller.retry_job(job, now)),
            (82..85, _, Some(job)) => self.remove(job),
            (85..87, ..) => self.crash(),
            (87..94, ..) if self.world.setups.len() < 8 => self.add(job),
            _ => self.prepare(),
        }
    }

    fn add(&mut self, other: Option<JobId>) {
        let rng = &mut self.rng;
        let id = self.world.add_unsettled(random_job(rng), |setup| {
            setup.need = slots(rng.u64(1..3));
            setup.priority = rng.choice(Priority::ALL).unwrap();
            setup.after.extend(other.filter(|_| rng.u32(0..4) == 0));
            setup.preparation = rng.bool().then(|| slots(rng.u64(0..3)));
        });
        self.tallies.insert(id, Tally::default());
    }

    fn edit(&mut self, id: JobId) {
        let (rng, is_open) = (&mut self.rng, self.tallies[&id].ending.is_none());
        let tally = self.tallies.get_mut(&id).unwrap();
        let status = self.world.status(id);
        let is_open = is_open && status.condition(JobConditionType::FailureTarget).is_none();
        self.world.update_unsettled(id, |spec| match rng.u32(0..6) {
            0 | 1 => spec.suspend = Some(!spec.is_suspended()),
            2 if spec.is_indexed() && is_open => {
                let count = rng.u32(0..12);
                (spec.completions, spec.parallelism) = (Some(count), Some(count));
                tally.succeeded_indexes.retain(|&index| index < count);
                tally.succeeded = tally.succeeded_indexes.len().try_into().unwrap();
            }
            3 => spec.backoff_limit = Some(rng.u32(0..8)),
            _ => spec.parallelism = Some(rng.u32(0..6)),
        });
    }

    fn remove(&mut self, id: JobId) {
        self.world.controller.remove_job(id, self.world.now);
        self.tallies.get_mut(&id).unwrap().removed = true;
    }

    fn prepare(&mut self) {
        let Some(id) = self.preparing.pop_first() else { return };
        let (controller, now) = (&mut self.world.controller, self.world.now);
        match self.rng.u32(0..10) {
            0 => controller.fail_job(id, "InvalidImage", "it does not compile", now),
            1 => controller.preparation_lost(id, "the compiler died", now),
            2 => controller.prepare(id, slots(3), now),
            _ => controller.prepared(id, now),
        }
    }

    fn crash(&mut self) {
        self.settle();
        for pod in self.world.stopping.keys() {
            self.tallies.get_mut(&self.world.live[pod].job).unwrap().unseen += 1;
        }
        self.world.setups.retain(|id, _| !self.tallies[id].removed);
        self.preparing.clear();
        self.world.crash(self.pool, &[], secs(self.rng.u64(0..20)));
        self.check();
    }

    fn exit(&mut self, pod: PodId, exit_code: i32) {
        let start = self.world.live[&pod];
        let counted = self.world.exit_unsettled(pod, exit_code);
        assert!(exit_code == 0 || counted.count != Count::Succeeded);
        self.tally(start, counted);
    }

    fn tally(&mut self, start: PodStart, counted: Counted) {
        let tally = self.tallies.get_mut(&start.job).unwrap();
        tally.failed += u32::from(counted.count == Count::Failed);
        if counted.count == Count::Succeeded {
            tally.succeeded += 1;
            assert!(start.index.is_none_or(|index| tally.succeeded_indexes.insert(index)));
        }
    }

    fn move_time(&mut self) {
        let wished = self.world.now + Duration::from_millis(self.rng.u64(0..4000));
        self.world.now = self.world.controller.next_deadline().map_or(wished, |it| it.min(wished));
    }

    fn settle(&mut self) {
        self.world.settle();
        self.check();
    }

    fn check(&mut self) {
        for action in self.world.actions.split_at(self.checked).1.to_vec() {
            match action {
                Action::StartPod(start) => self.check_start(start),
                Action::Prepare { job, .. } => drop(self.preparing.insert(job)),
                Action::Expired { job } if self.world.setups.contains_key(&job) => self.remove(job),
                Action::Notice { job, notice: runner_control::Notice::Retried } => {
                    self.tallies.get_mut(&job).unwrap().ending = None;
                }
                _ => {}
            }
        }
        self.checked = self.world.actions.len();
        for id in self.world.setups.keys().copied().collect::<Vec<_>>() {
            if !self.tallies[&id].removed {
                self.check_job(id);
            }
        }
        let pool = self.world.controller.usage().pool;
        assert!(pool.used.fits_in(self.pool));
        assert!(self.world.controller.next_deadline().is_none_or(|time| time > self.world.now));
    }

    fn check_start(&mut self, start: PodStart) {
        let (job, setup) = &self.world.setups[&start.job];
        let tally = self.tallies.get_mut(&start.job).unwrap();
        assert_eq!(start.sequence, tally.started);
        tally.started += 1;
        assert!(!job.spec.is_suspended() && !tally.removed && tally.ending.is_none());
        assert!(job.spec.completions.is_some() || tally.succeeded == 0);
        assert_eq!(start.index.is_some(), job.spec.is_indexed());
        if let Some(index) = start.index {
            assert!(
                Some(index) < job.spec.completions && !tally.succeeded_indexes.contains(&index)
            );
            assert_eq!(self.world.indexes(start.job).iter().filter(|&&it| it == index).count(), 1);
        }
        assert!(self.world.status(start.job).active <= job.spec.parallelism());
        assert!(!start.isolate || self.world.pods(start.job).len() == 1);
        let phases = setup.after.iter().filter_map(|&it| self.world.controller.phase(it));
        phases.for_each(|phase| assert_eq!(phase, Phase::Complete));
    }

    fn check_job(&mut self, id: JobId) {
        let world = &self.world;
        let (status, spec) = (world.status(id), &world.setups[&id].0.spec);
        let tally = self.tallies.get_mut(&id).unwrap();
        let pods = world.pods(id);
        let stopping = pods.iter().filter(|pod| world.stopping.contains_key(&pod.pod)).count();
        assert_eq!(status.terminating.unwrap() as usize, stopping);
        assert_eq!(status.active as usize, pods.len() - stopping);
        assert_eq!(status.succeeded, tally.succeeded);
        assert!(status.completed_indexes.iter().eq(tally.succeeded_indexes.iter().copied()));
        assert!(spec.completions.is_none_or(|all| status.succeeded + status.active <= all));
        assert!(!spec.is_suspended() || status.active == 0);
        assert!(status.failed <= tally.failed + tally.unseen + status.terminating.unwrap());
        if status.is_finished() || spec.backoff_limit_per_index.is_none() {
            assert!(status.failed >= tally.failed);
        }
        assert!(!status.is_finished() || pods.is_empty());
        assert_eq!(status.completion_time.is_some(), status.is_complete());
        let decided = [JobConditionType::FailureTarget, JobConditionType::SuccessCriteriaMet];
        let ending = decided.iter().find_map(|&it| Some(status.condition(it)?.reason.clone()));
        assert!(tally.ending.is_none() || tally.ending == ending, "an ending changed");
        tally.ending = ending;
        let saved = postcard::from_bytes(&world.saved[&id]).unwrap();
        assert_eq!(world.controller.state(id), Some(saved), "a change was not announced");
        if pods.is_empty() && !status.is_finished() && !spec.is_suspended() {
            assert!(world.controller.waiting(id, world.now).is_some(), "it waits for no reason");
        }
    }

    /// Stops the faults, and requires that every job ends.
    fn calm_down(&mut self) {
        for id in self.world.setups.keys().copied().collect::<Vec<_>>() {
            self.world
                .update_unsettled(id, |spec| (spec.suspend, spec.parallelism) = (None, Some(3)));
        }
        for _ in 0..CALM_BATCHES_MAX {
            self.settle();
            if let Some(id) = self.preparing.pop_first() {
                self.world.controller.prepared(id, self.world.now);
            } else if let Some(pod) = self.rng.choice(self.world.live.keys().copied()) {
                self.exit(pod, 0);
            } else if self.world.setups.keys().any(|id| self.tallies[id].removed) {
                // The removal of an expired job is not yet settled.
            } else if let Some(time) = self.world.controller.next_deadline() {
                self.world.now = time;
            } else {
                assert!(self.world.setups.keys().all(|&id| self.world.phase(id).is_finished()));
                assert_eq!(self.world.controller.usage().pool.used, Resources::ZERO);
                return;
            }
        }
        panic!("the jobs do not end");
    }
}

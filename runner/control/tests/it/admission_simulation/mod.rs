//! Random queues, sizes and priorities, with faults, cancels and resizes, against a naive model.

mod model;

use std::time::Duration;

use fastrand::Rng;
use runner_control::{Action, Count, JobId, JobSetup, PodId, PodOutcome, Resource, Verdict};
use runner_manifest::{Priority, Resources};
use serde_json::json;

use self::model::Model;
use crate::world::{MI, World, for_each_seed, job, queue};

const QUEUES: [&str; 3] = ["default", "one", "two"];
const STORMY_EVENTS: usize = 150;
const CALM_EVENTS_MAX: usize = 2000;
/// Below the number that a decision examines, since the model examines all.
const JOBS_MAX: usize = 12;

#[test]
fn grants_match_the_model_and_keep_the_invariants() {
    for_each_seed(|seed| {
        let mut simulation = Simulation::new(Rng::with_seed(seed));
        for _ in 0..STORMY_EVENTS {
            simulation.disturb();
            simulation.settle();
        }
        simulation.calm_down();
    });
}

fn amount(rng: &mut Rng, units: std::ops::Range<u64>) -> Resources {
    Resources::new(100 * rng.u64(units.clone()), 64 * MI * rng.u64(units))
}

struct Simulation {
    rng: Rng,
    world: World,
    model: Model,
    has_shrunk: bool,
}

impl Simulation {
    fn new(mut rng: Rng) -> Self {
        let mut model = Model::default();
        model.resize(amount(&mut rng, 9..17));
        let mut world = World::new(model.pool);
        for name in &QUEUES[..rng.usize(1..=QUEUES.len())] {
            let guaranteed = if rng.bool() { amount(&mut rng, 0..4) } else { Resources::ZERO };
            let (max, pending_max) = (amount(&mut rng, 4..24), rng.bool().then(|| rng.u32(1..5)));
            world.controller.set_queue(&queue(name, guaranteed, max, pending_max)).unwrap();
            model.queues.push(model::Queue { guaranteed, max, pending_max });
        }
        Self { rng, world, model, has_shrunk: false }
    }

    fn disturb(&mut self) {
        let pod = self.rng.choice(self.world.live.keys().copied());
        let job = self.rng.choice(self.model.jobs.keys().copied());
        match (self.rng.u32(0..200), pod, job) {
            (0..100, Some(pod), _) => self.end(pod),
            (100..110, Some(pod), _) => self.lose(pod),
            (110..115, _, Some(job)) => {
                self.world.controller.remove_job(job, self.world.now);
                self.model.jobs.get_mut(&job).unwrap().remaining = 0;
            }
            (115, ..) => {
                let pool = amount(&mut self.rng, 4..17);
                self.has_shrunk |= !self.model.pool.fits_in(pool);
                self.world.controller.resize(pool, self.world.now);
                self.model.resize(pool);
            }
            (116..150, ..) => {
                let wished = self.world.now + Duration::from_millis(self.rng.u64(0..40_000));
                let deadline = self.world.controller.next_deadline();
                self.world.now = deadline.map_or(wished, |it| it.min(wished));
            }
            _ if self.model.jobs.len() < JOBS_MAX => self.submit(),
            _ => {}
        }
    }

    fn submit(&mut self) {
        let (rng, model) = (&mut self.rng, &mut self.model);
        let (remaining, parallelism) = (rng.usize(1..10), rng.usize(1..6));
        let job = job("a", json!({"completions": remaining, "parallelism": parallelism}));
        let queue = rng.usize(..model.queues.len());
        let sizes = if rng.u32(0..4) == 0 { 0..14 } else { 1..4 };
        let (need, priority) = (amount(rng, sizes), rng.choice(Priority::ALL).unwrap());
        let mut setup = JobSetup::new(&job);
        (setup.need, setup.priority, setup.queue) = (need, priority, QUEUES[queue].into());

        let pending = model.jobs.values().filter(|it| it.queue == queue && !it.started).count();
        let is_zero = need.cpu_millis == 0 || need.memory_bytes == 0;
        let expected = if is_zero || !need.fits_in(model.free(&[], queue)) {
            Verdict::LimitError
        } else if model.queues[queue].pending_max.is_some_and(|max| pending >= max as usize) {
            Verdict::NotOk
        } else {
            Verdict::Ok
        };
        let checked = self.world.controller.check(&[], &[setup.demand()], self.world.now);
        assert_eq!(checked.map_or_else(|refusal| refusal.verdict(), |()| Verdict::Ok), expected);
        if expected == Verdict::Ok {
            let id = self.world.add_unsettled(job, |it| *it = setup);
            model.arrivals += 1;
            let (arrival, held_until, started) = (model.arrivals, self.world.now, false);
            let job = model::Job {
                queue,
                priority,
                need,
                parallelism,
                remaining,
                arrival,
                held_until,
                started,
            };
            model.jobs.insert(id, job);
        }
    }

    fn end(&mut self, pod: PodId) {
        self.world.exit_unsettled(pod, 0);
        assert_eq!(
            self.world.controller.pod_ended(pod, PodOutcome::Succeeded, self.world.now),
            None
        );
        let job = self.model.jobs.get_mut(&self.model.pods.remove(&pod).unwrap()).unwrap();
        job.remaining = job.remaining.saturating_sub(1);
        self.model.arrivals += 1;
        job.arrival = self.model.arrivals;
    }

    fn lose(&mut self, pod: PodId) {
        let counted = self.world.lose_unsettled(pod, false);
        assert_eq!(counted.count, Count::NotCounted);
        let job = self.model.jobs.get_mut(&counted.job).unwrap();
        self.model.pods.remove(&pod);
        job.held_until = self.world.now + counted.retry_in.unwrap_or_default();
    }

    fn settle(&mut self) {
        let (model, now) = (&mut self.model, self.world.now);
        let is_over = |id: &JobId| {
            let job = &model.jobs[id];
            let is_hopeless =
                model.wants_pod(*id, now) && !job.need.fits_in(model.free(&[], job.queue));
            model.live(*id) == 0 && (job.remaining == 0 || is_hopeless)
        };
        let over: Vec<_> = model.jobs.keys().copied().filter(is_over).collect();
        model.jobs.retain(|id, _| !over.contains(id));
        let served = self.world.settle().into_iter().filter_map(|action| match action {
            Action::StartPod(start) => Some(start.job),
            _ => None,
        });
        assert_eq!(served.collect::<Vec<_>>(), model.decide(now));
        for id in over {
            assert!(
                self.world
                    .controller
                    .status(id)
                    .is_none_or(|it| it.is_finished() && it.failed == 0)
            );
        }
        self.check_ledger();
        self.check_verdicts();
        if !self.has_shrunk {
            self.model.check_claims(now);
            self.check_guarantees();
        }
    }

    fn check_ledger(&self) {
        let (usage, holders) = (self.world.controller.usage(), self.model.holders());
        assert_eq!(usage.pool.pods, holders.len());
        // A queue that uses less than its guarantee still takes all of it from the others.
        let mut taken = Resources::ZERO;
        for (at, (queue, limits)) in std::iter::zip(usage.queues, &self.model.queues).enumerate() {
            assert_eq!(
                (queue.used, queue.free),
                (self.model.used(&holders, at), self.model.free(&holders, at))
            );
            assert!(
                queue.used.fits_in(limits.max)
                    && queue.pending_max.is_none_or(|max| queue.pending <= max)
            );
            taken = taken.saturating_add(queue.used.max(limits.guaranteed));
        }
        assert!(self.has_shrunk || taken.fits_in(self.model.pool));
    }

    fn check_verdicts(&self) {
        let (model, now) = (&self.model, self.world.now);
        let waiting = self.world.controller.waiting_jobs(now);
        let in_line = waiting.iter().filter(|(_, it)| it.verdict == Verdict::NotOk);
        assert_eq!(in_line.clone().map(|(id, _)| *id).collect::<Vec<_>>(), model.order(now));
        for (id, waiting) in in_line {
            let job = &model.jobs[id];
            let free = model.free(&model.holders(), job.queue);
            let numbers = waiting.resource.map(|resource| match resource {
                Resource::Cpu => (job.need.cpu_millis, free.cpu_millis),
                Resource::Memory => (job.need.memory_bytes, free.memory_bytes),
            });
            assert_eq!(waiting.needed.zip(waiting.free), numbers);
            assert_eq!(waiting.needed > waiting.free, !job.need.fits_in(free));
            assert!(numbers.is_some() || waiting.cause == runner_control::WaitCause::Claim);
        }
    }

    /// The first job of a queue never waits for a pod that fits within the queue's guarantee.
    fn check_guarantees(&self) {
        let (model, order) = (&self.model, self.model.order(self.world.now));
        for (at, queue) in model.queues.iter().enumerate() {
            let first = order.iter().map(|id| &model.jobs[id]).find(|job| job.queue == at);
            let used = model.used(&model.holders(), at);
            assert!(
                first.is_none_or(|job| !used.saturating_add(job.need).fits_in(queue.guaranteed))
            );
        }
    }

    fn calm_down(&mut self) {
        for _ in 0..CALM_EVENTS_MAX {
            if let Some(pod) = self.rng.choice(self.world.live.keys().copied()) {
                self.end(pod);
            } else if let Some(time) = self.world.controller.next_deadline() {
                self.world.now = time;
            } else {
                assert!(self.model.jobs.is_empty());
                assert_eq!(self.world.controller.usage().pool.used, Resources::ZERO);
                return;
            }
            self.settle();
        }
        panic!("the jobs do not end");
    }
}

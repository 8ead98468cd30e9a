//! A driver for the controller whose clock moves only when told to.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use runner_control::{
    Action, ContainerExit, Controller, Counted, JobId, JobSetup, JobState, Notice, Phase, PodId,
    PodOutcome, PodStart, StopCause, Waiting,
};
use runner_manifest::{Job, JobStatus, Queue, Resources};
use serde_json::{Value, json};

pub const MI: u64 = 1 << 20;

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// What `count` default pods need.
pub fn slots(count: u64) -> Resources {
    Resources::new(250, 256 * MI).saturating_mul(count)
}

/// A job with one default container, and the given fields in its spec.
pub fn job(name: &str, mut spec: Value) -> Job {
    spec["template"] =
        json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main"}]}});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
}

/// An Indexed job.
pub fn indexed(name: &str, mut spec: Value) -> Job {
    spec["completionMode"] = json!("Indexed");
    job(name, spec)
}

fn capacity(amount: Resources) -> Value {
    json!({"cpu": amount.cpu().to_string(), "memory": amount.memory().to_string()})
}

pub fn queue(name: &str, guaranteed: Resources, max: Resources, pending_max: Option<u32>) -> Queue {
    let (guaranteed, max) = (capacity(guaranteed), capacity(max));
    let spec = json!({"guaranteed": guaranteed, "max": max, "pendingMax": pending_max});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
}

/// Calls `simulate` with each seed: that in `SEED`, or else the first `SEEDS`, by default 100.
pub fn for_each_seed(simulate: fn(u64)) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = setting("SEED").map_or(0..setting("SEEDS").unwrap_or(100), |seed| seed..seed + 1);
    for seed in seeds {
        let passed = std::panic::catch_unwind(|| simulate(seed)).is_ok();
        assert!(passed, "replay this failure with SEED={seed}");
    }
}

/// Every method that feeds the controller also settles it, but for those that say otherwise.
pub struct World {
    pub controller: Controller,
    pub now: Timestamp,
    pub live: BTreeMap<PodId, PodStart>,
    pub stopping: BTreeMap<PodId, StopCause>,
    /// Every action so far.
    pub actions: Vec<Action>,
    /// What a store would have of each job.
    pub saved: BTreeMap<JobId, Vec<u8>>,
    pub setups: BTreeMap<JobId, (Job, JobSetup)>,
    next_job: u64,
}

impl World {
    pub fn new(pool: Resources) -> Self {
        Self {
            controller: Controller::new(pool),
            now: "2030-01-01T00:00:00Z".parse().unwrap(),
            live: BTreeMap::new(),
            stopping: BTreeMap::new(),
            actions: Vec::new(),
            saved: BTreeMap::new(),
            setups: BTreeMap::new(),
            next_job: 0,
        }
    }

    /// A world with room for 8 default pods, and `job` in it.
    pub fn with(job: Job) -> (Self, JobId) {
        let mut world = Self::new(slots(8));
        let id = world.add(job);
        (world, id)
    }

    pub fn add(&mut self, job: Job) -> JobId {
        self.add_with(job, |_| {})
    }

    pub fn add_with(&mut self, job: Job, adjust: impl FnOnce(&mut JobSetup)) -> JobId {
        let id = self.add_unsettled(job, adjust);
        self.settle();
        id
    }

    pub fn add_unsettled(&mut self, job: Job, adjust: impl FnOnce(&mut JobSetup)) -> JobId {
        let mut setup = JobSetup::new(&job);
        adjust(&mut setup);
        self.next_job += 1;
        let id = JobId(self.next_job);
        self.controller.add_job(id, setup.clone(), None, self.now);
        self.setups.insert(id, (job, setup));
        id
    }

    /// Returns the new actions.
    pub fn settle(&mut self) -> Vec<Action> {
        self.controller.settle(self.now);
        let actions: Vec<_> = std::iter::from_fn(|| self.controller.poll_action()).collect();
        for action in &actions {
            match *action {
                Action::StartPod(start) => assert!(self.live.insert(start.pod, start).is_none()),
                Action::StopPod { pod, cause, .. } if self.live.contains_key(&pod) => {
                    assert!(self.stopping.insert(pod, cause).is_none(), "stopped twice");
                }
                Action::Gone { job } => {
                    assert!(self.pods(job).is_empty());
                    self.setups.remove(&job).unwrap();
                    self.saved.remove(&job);
                }
                _ => {}
            }
        }
        for job in self.controller.take_changed() {
            let state = self.controller.state(job).unwrap();
            let through_json = serde_json::to_vec(&state).unwrap();
            assert_eq!(serde_json::from_slice::<JobState>(&through_json).unwrap(), state);
            self.saved.insert(job, postcard::to_stdvec(&state).unwrap());
        }
        self.actions.extend(actions.iter().cloned());
        actions
    }

    /// Lets time pass, settling at each deadline on the way.
    pub fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(deadline) = self.controller.next_deadline().filter(|&it| it <= end) {
            assert!(deadline > self.now, "a timer is in the past");
            self.now = deadline;
            self.settle();
        }
        self.now = end;
    }

    pub fn update(&mut self, id: JobId, change: impl FnOnce(&mut runner_manifest::JobSpec)) {
        self.update_unsettled(id, change);
        self.settle();
    }

    pub fn update_unsettled(
        &mut self,
        id: JobId,
        change: impl FnOnce(&mut runner_manifest::JobSpec),
    ) {
        let (job, _) = self.setups.get_mut(&id).unwrap();
        change(&mut job.spec);
        self.controller.update_job(id, job, self.now);
    }

    pub fn exit(&mut self, pod: PodId, exit_code: i32) -> Counted {
        let counted = self.exit_unsettled(pod, exit_code);
        self.settle();
        counted
    }

    pub fn exit_unsettled(&mut self, pod: PodId, exit_code: i32) -> Counted {
        let exits = &[ContainerExit { name: "main", exit_code, init: false }];
        let failed = PodOutcome::Failed { pod_name: "pod", exits };
        self.forget(pod);
        let outcome = if exit_code == 0 { PodOutcome::Succeeded } else { failed };
        self.controller.pod_ended(pod, outcome, self.now).unwrap()
    }

    pub fn lose_unsettled(&mut self, pod: PodId, suspect: bool) -> Counted {
        self.forget(pod);
        self.controller.pod_lost(pod, "the worker died", suspect, self.now).unwrap()
    }

    pub fn forget(&mut self, pod: PodId) {
        self.live.remove(&pod).unwrap();
        self.stopping.remove(&pod);
    }

    /// Ends the job's oldest live pod.
    pub fn exit_first(&mut self, job: JobId, exit_code: i32) -> Counted {
        self.exit(self.pods(job)[0].pod, exit_code)
    }

    pub fn exit_index(&mut self, job: JobId, index: u32, exit_code: i32) -> Counted {
        let pod = self.pods(job).into_iter().find(|pod| pod.index == Some(index)).unwrap();
        self.exit(pod.pod, exit_code)
    }

    /// Ends the pods that were told to stop.
    pub fn reap(&mut self) {
        while let Some((&pod, _)) = self.stopping.first_key_value() {
            self.exit(pod, 137);
        }
    }

    /// Loses all live pods, and restores a new controller from what was saved, `downtime` later.
    pub fn crash(&mut self, pool: Resources, queues: &[Queue], downtime: Duration) {
        self.controller = Controller::new(pool);
        self.live.clear();
        self.stopping.clear();
        self.now += downtime;
        queues.iter().for_each(|queue| self.controller.set_queue(queue).unwrap());
        // Dependants before their dependencies, which is the harder order.
        for (&id, (job, old)) in self.setups.iter().rev() {
            let mut setup = JobSetup::new(job);
            (setup.need, setup.priority) = (old.need, old.priority);
            (setup.queue, setup.preparation) = (old.queue.clone(), old.preparation);
            let state: JobState = postcard::from_bytes(&self.saved[&id]).unwrap();
            self.controller.add_job(id, setup, Some(state), self.now);
        }
        self.settle();
    }

    pub fn pods(&self, job: JobId) -> Vec<PodStart> {
        self.live.values().filter(|pod| pod.job == job).copied().collect()
    }

    pub fn indexes(&self, job: JobId) -> Vec<u32> {
        self.pods(job).iter().filter_map(|pod| pod.index).collect()
    }

    pub fn status(&self, job: JobId) -> JobStatus {
        self.controller.status(job).unwrap()
    }

    /// `active`, `succeeded` and `failed`.
    pub fn counts(&self, job: JobId) -> (u32, u32, u32) {
        let status = self.status(job);
        (status.active, status.succeeded, status.failed)
    }

    pub fn phase(&self, job: JobId) -> Phase {
        self.controller.phase(job).unwrap()
    }

    /// Such as `Suspended=False/JobResumed`.
    pub fn conditions(&self, job: JobId) -> Vec<String> {
        let conditions = self.status(job).conditions.into_iter();
        conditions.map(|it| format!("{}={}/{}", it.r#type, it.status, it.reason)).collect()
    }

    /// The reason and message of a finished job.
    pub fn ending(&self, job: JobId) -> String {
        assert!(self.phase(job).is_finished(), "{:?}", self.status(job));
        let condition = self.status(job).conditions.pop().unwrap();
        format!("{}: {}", condition.reason, condition.message)
    }

    pub fn waiting(&self, job: JobId) -> Waiting {
        self.controller.waiting(job, self.now).unwrap()
    }

    pub fn notices(&self, of: JobId) -> Vec<&Notice> {
        let notices = self.actions.iter().filter_map(|action| match action {
            Action::Notice { job, notice } if *job == of => Some(notice),
            _ => None,
        });
        notices.collect()
    }
}

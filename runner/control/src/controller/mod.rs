//! Joins jobs, admission and dependencies behind one set of inputs and outputs.

mod dependants;
mod entry;
mod jobs;
mod pods;
mod settle;
mod waiting;

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;
use runner_manifest::{JobStatus, Queue, Resources};
use rustc_hash::FxHashMap;

use self::entry::Entry;
pub use self::jobs::RetryError;
use crate::admission::{Admission, Panel};
use crate::{
    Action, Demand, JobId, JobState, Judge, Judgment, LIVE_PODS_MAX, Phase, Purpose, QueueError,
    Refusal, Request, Usage,
};

/// Decides when each job starts and stops pods, and when it has finished.
///
/// Inputs only record. [`settle`](Self::settle) draws the consequences for the whole batch, and
/// reads are current once it has. An input that names an unknown job or pod does nothing. `now`
/// should not go back; if it does, timers fire late.
pub struct Controller {
    jobs: FxHashMap<JobId, Box<Entry>>,
    admission: Admission,
    judges: Panel,
    /// Pairs of a dependency and a job that waits for it.
    dependants: BTreeSet<(JobId, JobId)>,
    /// At most one for each job: its earliest.
    timers: BTreeSet<(Timestamp, JobId)>,
    /// Jobs that a judge holds until a key is woken.
    sleepers: BTreeSet<(&'static str, JobId)>,
    /// Jobs with inputs that are not yet settled.
    unsettled: VecDeque<JobId>,
    changed: Vec<JobId>,
    actions: VecDeque<Action>,
}

impl Controller {
    /// A controller with no jobs, and only the queue `default`.
    pub fn new(pool: Resources) -> Self {
        Self {
            jobs: FxHashMap::default(),
            admission: Admission::new(pool),
            judges: Panel::default(),
            dependants: BTreeSet::new(),
            timers: BTreeSet::new(),
            sleepers: BTreeSet::new(),
            unsettled: VecDeque::new(),
            changed: Vec::new(),
            actions: VecDeque::new(),
        }
    }

    /// Adds a judge, to be asked before each later grant.
    pub fn add_judge(&mut self, judge: Box<dyn Judge>) {
        self.judges.add(judge);
    }

    /// Has the jobs that were refused with [`Wake::Key`](crate::Wake::Key) judged again.
    pub fn wake(&mut self, key: &'static str) {
        let woken = (key, JobId(0))..=(key, JobId(u64::MAX));
        let woken: Vec<_> = self.sleepers.extract_if(woken, |_| true).collect();
        for (_, job) in woken {
            if let Some(entry) = self.touch(job) {
                entry.hold = None;
            }
        }
    }

    /// Changes the pool's size. Live pods are spared. A job whose pod can no longer fit fails
    /// with [`reasons::LIMIT_ERROR`](crate::reasons::LIMIT_ERROR) once it has no live pod.
    pub fn resize(&mut self, pool: Resources, _now: Timestamp) {
        self.admission.resize(pool);
        self.recheck_limits();
    }

    /// Whether `queue` may be created or changed so.
    ///
    /// # Errors
    ///
    /// If there would be too many queues, or the guarantees would exceed the pool.
    pub fn check_queue(&self, queue: &Queue) -> Result<(), QueueError> {
        self.admission.ledger().with_queues(&[queue]).map(drop)
    }

    /// Creates or changes a queue, with the same effect on jobs as [`resize`](Self::resize).
    ///
    /// It does not repeat [`check_queue`](Self::check_queue)'s test of the guarantees, so that
    /// stored queues can be restored to a pool that has shrunk.
    ///
    /// # Errors
    ///
    /// If there would be too many queues.
    pub fn set_queue(&mut self, queue: &Queue) -> Result<(), QueueError> {
        self.admission.set_queue(queue)?;
        self.recheck_limits();
        Ok(())
    }

    /// Removes a queue. `default` stays, and loses its limits.
    ///
    /// # Errors
    ///
    /// If there is no such queue, or it has unfinished jobs.
    pub fn remove_queue(&mut self, name: &str) -> Result<(), QueueError> {
        self.admission.remove_queue(name)
    }

    fn recheck_limits(&mut self) {
        for job in self.admission.enrolled() {
            self.touch(job);
        }
    }

    /// Judges a whole apply before any of it is added: its new `jobs`, as if its `queues` were set.
    ///
    /// # Errors
    ///
    /// The first final refusal, or else [`Refusal::QueueFull`], the only one that is worth trying
    /// again. More jobs than a queue's `pendingMax` can never be accepted at once, so that is final.
    pub fn check(
        &mut self,
        queues: &[&Queue],
        jobs: &[Demand<'_>],
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let ledger = self.admission.ledger().with_queues(queues)?;
        let pool = self.admission.pool_usage();
        for (position, demand) in jobs.iter().enumerate() {
            let Demand { name, queue, priority, need, .. } = *demand;
            let request = Request { name, queue, priority, need, purpose: Purpose::Submission };
            let zero = demand.zero_resource.map(|path| {
                format!(
                    "spec.template.spec.{path} is zero; raise it, or leave it out for the default"
                )
            });
            let reason = match zero.map_or_else(|| ledger.place(queue, need), Err) {
                Err(reason) => reason,
                Ok(_) => match self.judges.judge(&request, &pool, now) {
                    Judgment::LimitError { reason } => reason,
                    _ => continue,
                },
            };
            return Err(Refusal::Limit { position, job: name.to_owned(), reason });
        }
        self.admission.check_pending(&ledger, jobs)
    }

    /// The next thing to do, after [`settle`](Self::settle).
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When to call [`settle`](Self::settle) if no input comes first. `None` when idle.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.timers.first().map(|&(time, _)| time)
    }

    /// The jobs whose [`status`](Self::status) or [`state`](Self::state) changed since the last
    /// call, each once. Jobs that are being removed are left out.
    pub fn take_changed(&mut self) -> Vec<JobId> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.retain(|job| {
            let Some(entry) = self.jobs.get_mut(job) else { return false };
            entry.machine.forget_change();
            !entry.machine.is_removed()
        });
        changed
    }

    /// The job's status in Kubernetes' shape. It costs time for each range of indexes.
    pub fn status(&self, job: JobId) -> Option<JobStatus> {
        Some(self.jobs.get(&job)?.machine.status())
    }

    /// What to save so that [`add_job`](Self::add_job) can restore the job. It costs time for
    /// each live pod and each range of indexes.
    pub fn state(&self, job: JobId) -> Option<JobState> {
        Some(self.jobs.get(&job)?.machine.state())
    }

    /// Where the job is in its life, in constant time.
    pub fn phase(&self, job: JobId) -> Option<Phase> {
        Some(self.jobs.get(&job)?.machine.phase())
    }

    /// The most pods that the job can have live at once from now on, unless it is scaled or the
    /// pool grows: the least of its parallelism, its remaining work, what its queue fits and
    /// [`LIVE_PODS_MAX`]. Pods that are being stopped come on top.
    pub fn pods_max(&self, job: JobId) -> u32 {
        let Some(entry) = self.jobs.get(&job) else { return 0 };
        let fitting = self.admission.ledger().copies_max(&entry.queue, entry.need);
        let fitting = u32::try_from(fitting.min(LIVE_PODS_MAX as u64)).unwrap_or(u32::MAX);
        entry.machine.pods_max().min(fitting)
    }

    /// How full the pool and each queue are.
    pub fn usage(&self) -> Usage {
        self.admission.usage()
    }

    /// Gives a job's entry for an input to change, and has the next `settle` look at it.
    fn touch(&mut self, job: JobId) -> Option<&mut Entry> {
        let entry = self.jobs.get_mut(&job)?;
        if !std::mem::replace(&mut entry.unsettled, true) {
            self.unsettled.push_back(job);
        }
        Some(entry)
    }
}

//! Shares the pool between jobs. See `spec/admission.md`.

mod decision;
mod judge;
mod ledger;
mod refusal;
#[cfg(test)]
mod tests;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use runner_manifest::{DEFAULT_QUEUE, Priority, Queue, Resources};
use rustc_hash::FxHashMap;

use self::decision::Claim;
pub(crate) use self::decision::{Obstacle, Offer};
pub(crate) use self::judge::Panel;
pub use self::judge::{Judge, Judgment, Purpose, Request, Wake};
use self::ledger::{Book, Ledger, Slot};
pub use self::refusal::{Demand, QueueError, Refusal};
pub use self::verdict::{PoolUsage, QueueUsage, Resource, Usage, Verdict, WaitCause, Waiting};
use crate::{JobId, PodId};

/// The most queues, counting `default`.
pub const QUEUES_MAX: usize = u64::BITS as usize;

/// The most live pods and preparations over all jobs, however little each needs.
pub const LIVE_PODS_MAX: usize = 4096;

/// A reservation in the ledger. A pod's id is that of its grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GrantId(u64);

impl From<PodId> for GrantId {
    fn from(pod: PodId) -> Self {
        Self(pod.0)
    }
}

impl From<GrantId> for PodId {
    fn from(grant: GrantId) -> Self {
        Self(grant.0)
    }
}

struct Grant {
    job: JobId,
    queue: Slot,
    need: Resources,
    /// A bit for each queue whose claim bound this grant.
    bound_by: u64,
}

/// A job's place in the order of service: the least goes first. No two jobs have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    #[cfg(test)]
    counter: tests::Counter,
    priority: Reverse<Priority>,
    /// Its larger fraction of the pool's CPU or memory, times the product of the two.
    dominant_share: u128,
    arrival: u64,
}

/// An unfinished job.
struct Contender {
    queue: Slot,
    priority: Priority,
    /// When it came, or last had a pod end, by the count of such events.
    arrival: u64,
    held: Resources,
    /// Whether it has yet to start its first pod.
    pending: bool,
    /// Where it stands in its queue's line, and for what.
    asking: Option<(Rank, Resources)>,
}

/// What a job in line asks for.
#[derive(Clone, Copy)]
struct Ask {
    job: JobId,
    queue: Slot,
    need: Resources,
    held: Resources,
}

/// The jobs of one queue.
#[derive(Default)]
struct Line {
    asks: BTreeMap<Rank, Ask>,
    claim: Claim,
    enrolled: usize,
    pending: usize,
}

pub(crate) struct Admission {
    ledger: Ledger,
    book: Book,
    /// By slot.
    lines: Vec<Line>,
    contenders: FxHashMap<JobId, Contender>,
    grants: BTreeMap<GrantId, Grant>,
    next_grant: GrantId,
    arrivals: u64,
    /// Whether anything has changed since a decision last found nothing to grant.
    stirred: bool,
    /// Scratch space for a decision.
    examined: Vec<(Rank, Ask)>,
    /// The jobs with no live pod that the last decision passed over, and why.
    blocked: Vec<(JobId, WaitCause)>,
}

impl Admission {
    pub fn new(pool: Resources) -> Self {
        Self {
            ledger: Ledger::new(pool),
            book: Book::default(),
            lines: vec![Line::default()],
            contenders: FxHashMap::default(),
            grants: BTreeMap::new(),
            next_grant: GrantId(0),
            arrivals: 0,
            stirred: false,
            examined: Vec::new(),
            blocked: Vec::new(),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The caller then has every job [`ask`](Self::ask) again, since shares have changed.
    pub fn resize(&mut self, pool: Resources) {
        self.ledger.resize(pool);
        self.reshape();
    }

    pub fn set_queue(&mut self, queue: &Queue) -> Result<(), QueueError> {
        let slot = self.ledger.set_queue(queue)?;
        self.lines.resize_with(self.lines.len().max(slot + 1), Line::default);
        self.reshape();
        Ok(())
    }

    pub fn remove_queue(&mut self, name: &str) -> Result<(), QueueError> {
        let slot = self.ledger.slot(name).ok_or_else(|| QueueError::Unknown(name.to_owned()))?;
        let jobs = self.lines[slot].enrolled;
        if jobs > 0 && name != DEFAULT_QUEUE {
            return Err(QueueError::InUse { queue: name.to_owned(), jobs });
        }
        self.ledger.remove_queue(slot);
        self.reshape();
        Ok(())
    }

    /// Follows a change of limits. The next decision hands out the claims afresh.
    fn reshape(&mut self) {
        self.book.recount(&self.ledger);
        self.lines.iter_mut().for_each(|line| line.claim.give_up());
        self.stirred = true;
    }

    /// Whether the queues of `ledger`, which extends ours, have room to accept `jobs`.
    pub fn check_pending(&self, ledger: &Ledger, jobs: &[Demand<'_>]) -> Result<(), Refusal> {
        let mut full = Ok(());
        for (slot, name) in ledger.queues() {
            let Some(pending_max) = ledger.limits(slot).pending_max else { continue };
            let new = jobs.iter().filter(|job| job.queue == name).count();
            let replaced = jobs.iter().filter_map(|job| self.contenders.get(&job.replaces?));
            let freed = replaced.filter(|job| job.pending && job.queue == slot).count();
            let pending = self.lines.get(slot).map_or(0, |line| line.pending);
            let queue = name.to_owned();
            if new > pending_max {
                return Err(Refusal::TooManyJobs { queue, jobs: new, pending_max });
            } else if new > 0 && pending + new > pending_max + freed {
                full = full.and(Err(Refusal::QueueFull { queue, pending, pending_max }));
            }
        }
        full
    }

    pub fn enroll(&mut self, job: JobId, queue: Slot, priority: Priority, pending: bool) {
        self.arrivals += 1;
        let (arrival, held) = (self.arrivals, Resources::ZERO);
        let contender = Contender { queue, priority, arrival, held, pending, asking: None };
        self.contenders.insert(job, contender);
        self.lines[queue].enrolled += 1;
        self.lines[queue].pending += usize::from(pending);
    }

    /// Forgets a job that holds nothing and asks for nothing.
    pub fn withdraw(&mut self, job: JobId) {
        let Some(contender) = self.contenders.remove(&job) else { return };
        assert!(contender.held == Resources::ZERO && contender.asking.is_none());
        self.lines[contender.queue].enrolled -= 1;
        self.lines[contender.queue].pending -= usize::from(contender.pending);
    }

    /// Puts `job` in line for `need`, at the place that it now deserves, or takes it out. Call it
    /// after each grant to the job and each release, before the next decision.
    pub fn ask(&mut self, job: JobId, need: Option<Resources>) {
        let Some(contender) = self.contenders.get_mut(&job) else { return };
        let Contender { queue, priority, arrival, held, .. } = *contender;
        let pool = self.ledger.pool();
        let by_cpu = u128::from(held.cpu_millis) * u128::from(pool.memory_bytes);
        let by_memory = u128::from(held.memory_bytes) * u128::from(pool.cpu_millis);
        let dominant_share = by_cpu.max(by_memory);
        let rank = Rank {
            #[cfg(test)]
            counter: tests::Counter,
            priority: Reverse(priority),
            dominant_share,
            arrival,
        };
        let line = &mut self.lines[queue];
        let before = std::mem::replace(&mut contender.asking, need.map(|need| (rank, need)));
        if let Some((old_rank, old_need)) = before {
            line.asks.remove(&old_rank);
            if need != Some(old_need) && line.claim.holder() == Some(job) {
                line.claim.give_up();
            }
        }
        if let Some(need) = need {
            line.asks.insert(rank, Ask { job, queue, need, held });
        }
        self.stirred |= before != contender.asking;
    }

    /// Reserves what was offered. A pod, unlike a preparation, ends its job's being pending.
    pub fn grant(&mut self, offer: &Offer, is_pod: bool) -> GrantId {
        let &Offer { job, need, bound_by } = offer;
        let id = self.next_grant;
        self.next_grant.0 += 1;
        let contender = self.contenders.get_mut(&job).expect("offers go to enrolled jobs");
        let grant = Grant { job, queue: contender.queue, need, bound_by };
        contender.held = contender.held.saturating_add(need);
        if is_pod {
            self.lines[grant.queue].pending -= usize::from(std::mem::take(&mut contender.pending));
        }
        self.book.add(&self.ledger, grant.queue, need);
        for (slot, line) in self.lines.iter_mut().enumerate() {
            line.claim.note_grant(&self.ledger, slot, &grant);
        }
        self.grants.insert(id, grant);
        id
    }

    /// Ends a grant, and returns its job. Doing it again changes nothing. A job that `was_served`,
    /// by a pod that ran to its end, goes behind its equals.
    pub fn release(&mut self, id: GrantId, was_served: bool) -> Option<JobId> {
        let grant = self.grants.remove(&id)?;
        self.book.remove(&self.ledger, grant.queue, grant.need);
        for (slot, line) in self.lines.iter_mut().enumerate() {
            line.claim.note_release(&self.ledger, slot, id, &grant);
        }
        let contender = self.contenders.get_mut(&grant.job).expect("holders stay enrolled");
        contender.held = contender.held.saturating_sub(grant.need);
        if was_served {
            self.arrivals += 1;
            contender.arrival = self.arrivals;
        }
        self.stirred = true;
        Some(grant.job)
    }

    pub fn holder(&self, id: GrantId) -> Option<JobId> {
        self.grants.get(&id).map(|grant| grant.job)
    }

    /// The most that the job's queue can ever hold.
    pub fn ceiling(&self, job: JobId) -> Resources {
        self.contenders.get(&job).map_or(Resources::ZERO, |it| self.ledger.ceiling(it.queue))
    }

    /// The enrolled jobs: those in line in their order, then the others by id.
    pub fn enrolled(&self) -> Vec<JobId> {
        let places = self.contenders.iter().map(|(&job, contender)| {
            (contender.asking.is_none(), contender.asking.map(|(rank, _)| rank), job)
        });
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        places.into_iter().map(|(_, _, job)| job).collect()
    }

    pub fn pool_usage(&self) -> PoolUsage {
        let (capacity, used) = (self.ledger.pool(), self.book.total());
        PoolUsage { capacity, used, free: capacity.saturating_sub(used), pods: self.grants.len() }
    }

    pub fn usage(&self) -> Usage {
        let queues = self.ledger.queues().map(|(slot, name)| QueueUsage {
            name: name.to_owned(),
            guaranteed: self.ledger.limits(slot).guaranteed,
            max: self.ledger.ceiling(slot),
            used: self.book.used(slot),
            free: self.ledger.room(&self.book, slot).free(),
            pending: self.lines[slot].pending,
            pending_max: self.ledger.limits(slot).pending_max,
            waiting: self.lines[slot].asks.len(),
        });
        let mut queues: Vec<_> = queues.collect();
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        Usage { pool: self.pool_usage(), queues }
    }
}

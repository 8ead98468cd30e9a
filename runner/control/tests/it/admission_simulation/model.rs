//! Admission as `spec/admission.md` words it: it sorts every job and adds up every pod, each time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use runner_control::{JobId, PodId};
use runner_manifest::{Priority, Resources};

use crate::world::secs;

#[derive(Clone, Copy)]
pub struct Queue {
    pub guaranteed: Resources,
    pub max: Resources,
    pub pending_max: Option<u32>,
}

pub struct Job {
    pub queue: usize,
    pub priority: Priority,
    pub need: Resources,
    pub parallelism: usize,
    pub remaining: usize,
    pub arrival: u64,
    pub held_until: Timestamp,
    pub started: bool,
}

struct Claim {
    job: JobId,
    since: Timestamp,
    granted_under: BTreeSet<PodId>,
}

#[derive(Default)]
pub struct Model {
    pub pool: Resources,
    pub queues: Vec<Queue>,
    pub jobs: BTreeMap<JobId, Job>,
    pub pods: BTreeMap<PodId, JobId>,
    pub arrivals: u64,
    claims: BTreeMap<usize, Claim>,
    granted: u64,
}

fn sum(amounts: impl Iterator<Item = Resources>) -> Resources {
    amounts.fold(Resources::ZERO, Resources::saturating_add)
}

impl Model {
    pub fn resize(&mut self, pool: Resources) {
        self.pool = pool;
        self.claims.clear();
    }

    /// One entry for each live pod.
    pub fn holders(&self) -> Vec<JobId> {
        self.pods.values().copied().collect()
    }

    pub fn live(&self, job: JobId) -> usize {
        self.pods.values().filter(|&&holder| holder == job).count()
    }

    pub fn used(&self, holders: &[JobId], queue: usize) -> Resources {
        sum(holders
            .iter()
            .map(|id| &self.jobs[id])
            .filter(|it| it.queue == queue)
            .map(|it| it.need))
    }

    /// What `queue` could have of the pool beside the pods of `holders`, but for its maximum.
    fn unclaimed(&self, holders: &[JobId], queue: usize) -> Resources {
        let all = || self.queues.iter().enumerate().map(|(at, it)| (self.used(holders, at), it));
        let shared = self.pool.saturating_sub(sum(all().map(|(_, it)| it.guaranteed)));
        let borrowed = sum(all().map(|(used, it)| used.saturating_sub(it.guaranteed)));
        let own = self.queues[queue].guaranteed.saturating_sub(self.used(holders, queue));
        let in_pool = self.pool.saturating_sub(sum(all().map(|(used, _)| used)));
        own.saturating_add(shared.saturating_sub(borrowed)).min(in_pool)
    }

    pub fn free(&self, holders: &[JobId], queue: usize) -> Resources {
        let below_max = self.queues[queue].max.saturating_sub(self.used(holders, queue));
        self.unclaimed(holders, queue).min(below_max)
    }

    fn fits(&self, job: JobId, holders: &[JobId]) -> bool {
        self.jobs[&job].need.fits_in(self.free(holders, self.jobs[&job].queue))
    }

    pub fn wants_pod(&self, id: JobId, now: Timestamp) -> bool {
        let Some(job) = self.jobs.get(&id) else { return false };
        self.live(id) < job.parallelism.min(job.remaining) && job.held_until <= now
    }

    pub fn order(&self, now: Timestamp) -> Vec<JobId> {
        let mut order: Vec<_> =
            self.jobs.keys().copied().filter(|&id| self.wants_pod(id, now)).collect();
        order.sort_by_cached_key(|&id| {
            let job = &self.jobs[&id];
            let held = job.need.saturating_mul(self.live(id) as u64);
            let share = (held.cpu_millis * self.pool.memory_bytes)
                .max(held.memory_bytes * self.pool.cpu_millis);
            (Reverse(job.priority), share, job.arrival)
        });
        order
    }

    /// The holders of the pods in a claim's shadow, without the pod that it waits for.
    fn shadow(&self, claim: &Claim) -> Vec<JobId> {
        let pods = self
            .pods
            .iter()
            .filter(|&(pod, &job)| job == claim.job || claim.granted_under.contains(pod));
        pods.map(|(_, &job)| job).collect()
    }

    fn allows(&self, queue: usize, id: JobId, now: Timestamp) -> bool {
        let (claim, job, all) = (&self.claims[&queue], &self.jobs[&id], self.holders());
        let used = self.used(&all, job.queue).saturating_add(job.need);
        let borrowed = used.saturating_sub(self.queues[job.queue].guaranteed);
        let lacking = self.jobs[&claim.job].need.saturating_sub(self.unclaimed(&all, queue));
        let competes = job.queue == queue || borrowed.min(lacking) != Resources::ZERO;
        let shadow = [self.shadow(claim), vec![claim.job]].concat();
        self.fits(id, &shadow) && !(competes && now >= claim.since + secs(30))
    }

    /// Grants all that can be granted, and returns the jobs served, in order.
    pub fn decide(&mut self, now: Timestamp) -> Vec<JobId> {
        std::iter::from_fn(|| self.grant_one(now)).collect()
    }

    fn grant_one(&mut self, now: Timestamp) -> Option<JobId> {
        let order = self.order(now);
        self.claims.retain(|_, claim| order.contains(&claim.job));
        let mut ahead = BTreeSet::new();
        for id in order {
            if self.fits(id, &self.holders()) && ahead.iter().all(|&it| self.allows(it, id, now)) {
                self.grant(id, &ahead);
                return Some(id);
            }
            let queue = self.jobs[&id].queue;
            if self.fits(id, &vec![id; self.live(id)])
                && ahead.insert(queue)
                && self.claims.get(&queue).is_none_or(|claim| claim.job != id)
            {
                self.claims
                    .insert(queue, Claim { job: id, since: now, granted_under: BTreeSet::new() });
            }
        }
        None
    }

    fn grant(&mut self, id: JobId, bound_by: &BTreeSet<usize>) {
        let (pod, job) = (PodId(self.granted), self.jobs.get_mut(&id).unwrap());
        self.granted += 1;
        self.pods.insert(pod, id);
        job.started = true;
        self.claims.retain(|_, claim| claim.job != id);
        for queue in bound_by {
            self.claims.get_mut(queue).unwrap().granted_under.insert(pod);
        }
    }

    /// Each claimant fits beside its shadow, and the best waits only for pods outside of it.
    pub fn check_claims(&self, now: Timestamp) {
        assert!(self.claims.values().all(|claim| self.fits(claim.job, &self.shadow(claim))));
        let claim_of = |id| self.claims.values().find(|claim| claim.job == id);
        if let Some(best) = self.order(now).into_iter().find_map(claim_of) {
            assert!(self.shadow(best).len() < self.pods.len());
        }
    }
}

//! Chooses the next job to serve, letting small pods pass a large one without starving it.

use std::time::Duration;

use jiff::Timestamp;
use runner_manifest::Resources;

use super::ledger::{Book, Ledger, Shortage, Slot};
use super::{Admission, Ask, Grant, GrantId, LIVE_PODS_MAX, Resource, WaitCause};
use crate::JobId;
use crate::backoff::after;

/// How many jobs at the head of each queue a decision looks at.
const EXAMINED_MAX: usize = 32;

/// How long a claim lets others pass before it keeps all freed room for itself.
const CLAIM_PATIENCE: Duration = Duration::from_secs(30);

/// A job that may have `need` now.
pub(crate) struct Offer {
    pub job: JobId,
    pub need: Resources,
    /// A bit for each queue whose claim is ahead of the job.
    pub(super) bound_by: u64,
}

/// What keeps a job in line from being served.
#[derive(Clone, Copy)]
pub(crate) struct Obstacle {
    pub cause: WaitCause,
    pub shortage: Option<Shortage>,
    pub blocker: Option<JobId>,
}

/// The right of a queue's first blocked job to the room that it needs. It binds every job that
/// comes later in the order.
#[derive(Default)]
pub(super) struct Claim {
    terms: Option<Terms>,
    /// The claimant's live pods, the pod that it waits for, and the live pods that were granted
    /// under the claim. A bound pod must fit here too, so the claimant fits once all others end.
    shadow: Book,
}

#[derive(Clone, Copy)]
struct Terms {
    job: JobId,
    need: Resources,
    first_grant: GrantId,
    patient_until: Timestamp,
}

impl Claim {
    pub fn holder(&self) -> Option<JobId> {
        self.terms.map(|terms| terms.job)
    }

    pub fn give_up(&mut self) {
        self.terms = None;
    }

    fn take(&mut self, ledger: &Ledger, ask: &Ask, first_grant: GrantId, now: Timestamp) {
        if self.holder() != Some(ask.job) {
            let patient_until = after(now, CLAIM_PATIENCE);
            self.terms = Some(Terms { job: ask.job, need: ask.need, first_grant, patient_until });
            self.shadow.clear();
            self.shadow.add(ledger, ask.queue, ask.held.saturating_add(ask.need));
        }
    }

    /// `slot` is that of the claim's own queue.
    pub fn note_grant(&mut self, ledger: &Ledger, slot: Slot, grant: &Grant) {
        if self.holder() == Some(grant.job) {
            self.give_up();
        } else if grant.bound_by & (1 << slot) != 0 {
            self.shadow.add(ledger, grant.queue, grant.need);
        }
    }

    pub fn note_release(&mut self, ledger: &Ledger, slot: Slot, id: GrantId, grant: &Grant) {
        let Some(terms) = self.terms else { return };
        if grant.job == terms.job || (id >= terms.first_grant && grant.bound_by & (1 << slot) != 0)
        {
            self.shadow.remove(ledger, grant.queue, grant.need);
        }
    }
}

impl Admission {
    /// The best examined job that fits and that no claim forbids. On the way, the first job of
    /// each queue that is passed over gets that queue's claim.
    pub fn next_offer(&mut self, now: Timestamp) -> Option<Offer> {
        self.blocked.clear();
        if !self.stirred {
            return None;
        }
        self.examined.clear();
        for line in &self.lines {
            self.examined.extend(line.asks.iter().take(EXAMINED_MAX).map(|(&at, &ask)| (at, ask)));
        }
        // The stable sort merges the runs that are already in order.
        self.examined.sort_by_key(|&(rank, _)| rank);
        let mut claims_ahead = 0;
        for (_, ask) in &self.examined {
            let Some(obstacle) = self.hindrance(ask, claims_ahead, now) else {
                return Some(Offer { job: ask.job, need: ask.need, bound_by: claims_ahead });
            };
            if ask.held == Resources::ZERO {
                self.blocked.push((ask.job, obstacle.cause));
            }
            // A job whose next pod cannot fit beside its own waits only for itself.
            let has_all_it_can =
                || !ask.held.saturating_add(ask.need).fits_in(self.ledger.ceiling(ask.queue));
            if claims_ahead & (1 << ask.queue) == 0 && !has_all_it_can() {
                claims_ahead |= 1 << ask.queue;
                self.lines[ask.queue].claim.take(&self.ledger, ask, self.next_grant, now);
            }
        }
        self.blocked.reverse();
        self.stirred = false;
        None
    }

    /// The next job with no live pod that the last decision left waiting, and why.
    pub fn pop_blocked(&mut self) -> Option<(JobId, WaitCause)> {
        self.blocked.pop()
    }

    /// What keeps `ask` from being served, given a bit for each queue whose claim is ahead of it.
    fn hindrance(&self, ask: &Ask, claims_ahead: u64, now: Timestamp) -> Option<Obstacle> {
        let room = self.ledger.room(&self.book, ask.queue);
        if let Some(shortage) = Shortage::of(ask.need, room.free()) {
            let by_queue = shortage.free < shortage.resource.of(room.in_pool);
            let cause = if by_queue { WaitCause::Queue } else { WaitCause::Pool };
            return Some(Obstacle { cause, shortage: Some(shortage), blocker: None });
        }
        if self.grants.len() >= LIVE_PODS_MAX {
            return Some(Obstacle { cause: WaitCause::PodCap, shortage: None, blocker: None });
        }
        let mut slots = (0..self.lines.len()).filter(|slot| claims_ahead & (1 << slot) != 0);
        let blocker = self.lines[slots.find(|&slot| self.forbids(slot, ask, now))?].claim.holder();
        Some(Obstacle { cause: WaitCause::Claim, shortage: None, blocker })
    }

    /// Whether the claim of queue `slot` forbids `ask`, which fits and comes later in the order.
    fn forbids(&self, slot: Slot, ask: &Ask, now: Timestamp) -> bool {
        let claim = &self.lines[slot].claim;
        let Some(terms) = claim.terms else { return false };
        if !ask.need.fits_in(self.ledger.room(&claim.shadow, ask.queue).free()) {
            return true;
        }
        let guaranteed = self.ledger.limits(ask.queue).guaranteed;
        let borrowed =
            self.book.used(ask.queue).saturating_add(ask.need).saturating_sub(guaranteed);
        let lacking = terms.need.saturating_sub(self.ledger.room(&self.book, slot).in_pool);
        let takes_what_it_lacks = [Resource::Cpu, Resource::Memory]
            .into_iter()
            .any(|resource| resource.of(borrowed) > 0 && resource.of(lacking) > 0);
        now >= terms.patient_until && (ask.queue == slot || takes_what_it_lacks)
    }

    /// What keeps `job` from being served now, if it is in line and anything does.
    pub fn obstacle(&self, job: JobId, now: Timestamp) -> Option<Obstacle> {
        let rank_of = |job| Some(self.contenders.get(&job)?.asking?.0);
        let rank = rank_of(job)?;
        let line = &self.lines[self.contenders.get(&job)?.queue];
        let ask = line.asks.get(&rank)?;
        let is_ahead = |claim: &Claim| claim.holder().and_then(rank_of).is_some_and(|it| it < rank);
        let ahead = self.lines.iter().enumerate().filter(|(_, line)| is_ahead(&line.claim));
        let claims_ahead = ahead.fold(0, |bits, (slot, _)| bits | 1 << slot);
        let Some(mut obstacle) = self.hindrance(ask, claims_ahead, now) else {
            let first = line.asks.values().next().filter(|first| first.job != job)?;
            let blocker = Some(first.job);
            return Some(Obstacle { cause: WaitCause::Order, shortage: None, blocker });
        };
        obstacle.blocker = obstacle.blocker.or_else(|| {
            let in_the_way = |grant: &&Grant| {
                grant.job != job && (obstacle.cause != WaitCause::Queue || grant.queue == ask.queue)
            };
            self.grants.values().find(in_the_way).map(|oldest| oldest.job)
        });
        Some(obstacle)
    }
}

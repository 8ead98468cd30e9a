//! Counts the comparisons that a decision makes, which unlike its time is the same on any machine.

use std::cell::Cell;
use std::cmp::Ordering;

use jiff::Timestamp;
use runner_manifest::{Priority, Resources};

use super::Admission;
use crate::JobId;

thread_local!(static COMPARISONS: Cell<u64> = const { Cell::new(0) });

/// Equal to any other, and counts how often it is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Counter;

impl Ord for Counter {
    fn cmp(&self, _: &Self) -> Ordering {
        COMPARISONS.set(COMPARISONS.get() + 1);
        Ordering::Equal
    }
}

impl PartialOrd for Counter {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The comparisons that it takes to give a pool's one slot to the next of `waiting` jobs.
fn comparisons_per_turn(waiting: u64) -> u64 {
    const TURNS: u64 = 1000;
    let (need, now) = (Resources::new(1, 1), Timestamp::UNIX_EPOCH);
    let mut admission = Admission::new(need);
    for job in (0..waiting).map(JobId) {
        admission.enroll(job, 0, Priority::Normal, true);
        admission.ask(job, Some(need));
    }
    COMPARISONS.set(0);
    for _ in 0..TURNS {
        let offer = admission.next_offer(now).unwrap();
        let grant = admission.grant(&offer, true);
        admission.ask(offer.job, Some(need));
        assert!(admission.next_offer(now).is_none());
        admission.release(grant, true);
        admission.ask(offer.job, Some(need));
    }
    COMPARISONS.get() / TURNS
}

#[test]
fn a_decision_costs_the_logarithm_of_the_waiting_jobs() {
    let (few, many) = (comparisons_per_turn(100), comparisons_per_turn(10_000));
    println!("comparisons: {few} among 100 jobs, {many} among 10,000");
    assert!(few > 0 && many <= 2 * few);
}

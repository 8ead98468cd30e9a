//! Which index of an Indexed job runs next.

use std::collections::BTreeSet;

use jiff::Timestamp;
use runner_manifest::IndexSet;

use super::JobState;

/// The indexes that are neither finished nor held by a live pod. It follows from the saved state.
#[derive(Default)]
pub(super) struct IdleIndexes {
    ready: IndexSet,
    delayed: BTreeSet<(Timestamp, u32)>,
}

impl IdleIndexes {
    pub fn new(completions: u32, state: &JobState, live: impl Iterator<Item = u32>) -> Self {
        let mut idle = Self::default();
        let mut taken = state.completed_indexes.clone();
        state.failed_indexes.ranges().for_each(|range| taken.insert_range(range));
        live.for_each(|index| taken.insert_range(index..=index));
        for (&index, retry) in &state.retries {
            if taken.insert(index) {
                idle.put_back(index, retry.backoff.retry_at);
            }
        }
        let mut first = taken.next_absent(0);
        while first < completions {
            let end = taken.next_present(first).map_or(completions, |next| next.min(completions));
            idle.ready.insert_range(first..=end - 1);
            first = taken.next_absent(end);
        }
        idle
    }

    pub fn put_back(&mut self, index: u32, retry_at: Option<Timestamp>) {
        match retry_at {
            Some(time) => self.delayed.insert((time, index)),
            None => self.ready.insert(index),
        };
    }

    /// Makes the indexes whose delay has passed ready.
    pub fn ripen(&mut self, now: Timestamp) {
        while let Some(&(_, index)) = self.delayed.first().filter(|&&(time, _)| time <= now) {
            self.delayed.pop_first();
            self.ready.insert(index);
        }
    }

    /// Takes the lowest ready index.
    pub fn take(&mut self) -> Option<u32> {
        self.ready.pop_first()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn delayed_count(&self) -> usize {
        self.delayed.len()
    }

    pub fn next_retry(&self) -> Option<Timestamp> {
        self.delayed.first().map(|&(time, _)| time)
    }
}

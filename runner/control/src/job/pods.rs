//! Starts, stops and counts a job's pods.

use std::time::Duration;

use jiff::Timestamp;
use runner_manifest::PodFailureAction;

use super::state::{Backoff, Handover};
use super::{Count, Counted, JobMachine, PodOutcome};
use crate::backoff::{after, backoff_delay, until};
use crate::{PodId, PodStart, StopCause};

/// From this many dead workers on, a job runs one pod at a time. One is often just bad luck.
const STRIKES_TO_ISOLATE: u32 = 2;
/// From this many on, the pod counts as failed. It had the worker to itself for the last two.
const STRIKES_TO_FAIL: u32 = 4;

pub(super) fn is_suspect(strikes: u32) -> bool {
    strikes >= STRIKES_TO_ISOLATE
}

#[derive(Clone, Copy)]
pub(super) struct LivePod {
    pub index: Option<u32>,
    restarts: u32,
    restart_at: Option<Timestamp>,
    /// The strikes against its work when it started, so that pods lost together add only one.
    strikes: u32,
    stopping: bool,
    /// How it was counted when it was stopped. Its outcome then changes nothing.
    count: Option<Count>,
}

impl LivePod {
    /// What a replacement would take over.
    pub fn handover(&self) -> Option<Handover> {
        let Self { index, restarts, restart_at, .. } = *self;
        let has_restarted = restarts > 0 || restart_at.is_some();
        (has_restarted && !self.stopping).then_some(Handover { index, restarts, restart_at })
    }
}

impl Backoff {
    fn extend(&mut self, first: Duration, now: Timestamp) {
        self.streak = self.streak.saturating_add(1);
        self.retry_at = Some(after(now, backoff_delay(first, self.streak)));
    }
}

impl JobMachine {
    /// Starts a pod for a job that wants one.
    pub fn start_pod(&mut self, pod: PodId, now: Timestamp) -> PodStart {
        let index = self.idle.take();
        assert_eq!(index.is_some(), self.rules.indexed, "{:?} wanted no pod", self.id);
        let state = &mut self.state;
        let mut index_failures = self.rules.backoff_limit_per_index.and(index).map(|_| 0);
        if let Some(retry) = index.and_then(|index| state.retries.get_mut(&index)) {
            index_failures = Some(retry.failures);
            retry.backoff.retry_at = None;
            self.unreplaced -= u32::from(std::mem::take(&mut retry.unreplaced));
        }
        let handover = state.handovers.iter().rposition(|handover| handover.index == index);
        let handover = handover.map(|position| state.handovers.swap_remove(position));
        let (restarts, restart_at) = handover.map_or((0, None), |it| (it.restarts, it.restart_at));
        if !std::mem::replace(&mut state.deadline_runs, true) {
            state.start_time = Some(now);
        }
        let sequence = state.next_sequence;
        state.next_sequence += 1;
        let strikes = state.strikes.get(&index).copied().unwrap_or(0);
        let live = LivePod { index, restarts, restart_at, strikes, stopping: false, count: None };
        self.pods.insert(pod, live);
        self.active += 1;
        self.restarts += u64::from(restarts);
        self.mark_changed();
        let delay = restart_at.map_or(Duration::ZERO, |time| until(time, now));
        let isolate = self.suspects > 0;
        PodStart { job: self.id, pod, sequence, index, index_failures, restarts, delay, isolate }
    }

    pub fn pod_ended(
        &mut self,
        id: PodId,
        outcome: PodOutcome<'_>,
        namespace: &str,
        now: Timestamp,
    ) -> Option<Counted> {
        let pod = self.take_pod(id)?;
        let count = pod.count.unwrap_or_else(|| {
            self.set_strikes(pod.index, 0);
            let PodOutcome::Failed { pod_name, exits } = outcome else {
                return self.count_success(pod.index);
            };
            let (action, message) =
                self.rules.match_failure(namespace, pod_name, exits).unwrap_or_default();
            if action == PodFailureAction::FailJob {
                self.fatal_failure.get_or_insert(message);
            }
            self.count_failure(pod.index, action, now)
        });
        Some(self.conclude(&pod, count, now))
    }

    pub fn pod_lost(&mut self, id: PodId, suspect: bool, now: Timestamp) -> Option<Counted> {
        let pod = self.take_pod(id)?;
        let count = pod.count.unwrap_or_else(|| {
            let strikes = pod.strikes.saturating_add(1);
            if suspect && self.state.strikes.get(&pod.index) < Some(&strikes) {
                self.set_strikes(pod.index, strikes);
            }
            if pod.stopping || (suspect && strikes >= STRIKES_TO_FAIL) {
                return self.count_failure(pod.index, PodFailureAction::Count, now);
            }
            self.state.handovers.extend(pod.handover());
            Count::NotCounted
        });
        Some(self.conclude(&pod, count, now))
    }

    pub fn container_failed(&mut self, id: PodId, restart_at: Timestamp) {
        if let Some(pod) = self.pods.get_mut(&id) {
            pod.restart_at = Some(restart_at);
            self.mark_changed();
        }
    }

    pub fn container_restarted(&mut self, id: PodId, now: Timestamp) {
        let Some(pod) = self.pods.get_mut(&id).filter(|pod| !pod.stopping) else { return };
        pod.restarts = pod.restarts.saturating_add(1);
        pod.restart_at = None;
        self.restarts += 1;
        self.mark_changed();
        // At once, or the job's fate would depend on whether the pod ends in the same batch.
        if self.restarts_are_spent() {
            self.decide_ending(now);
        }
    }

    pub fn delete_pod(&mut self, id: PodId, now: Timestamp) {
        let Some(index) = self.pods.get(&id).filter(|pod| !pod.stopping).map(|pod| pod.index)
        else {
            return;
        };
        let counts_now = !self.rules.replaces_only_failed;
        let count = counts_now.then(|| self.count_failure(index, PodFailureAction::Count, now));
        self.stop_pod(id, StopCause::PodDeleted, count);
    }

    /// Stops the newest pods, which have done the least work, until no more are active than
    /// should be.
    pub(super) fn stop_excess(&mut self) {
        let excess = self.active.saturating_sub(self.target()) as usize;
        if excess > 0 {
            let active = self.pods.iter().rev().filter(|(_, pod)| !pod.stopping);
            for id in active.map(|(&id, _)| id).take(excess).collect::<Vec<_>>() {
                self.stop_pod(id, StopCause::ScaledDown, Some(Count::NotCounted));
            }
        }
    }

    /// Stops the chosen pods that are not yet counted, and counts them as `count`.
    pub(super) fn abandon_pods(
        &mut self,
        cause: StopCause,
        count: Count,
        chosen: impl Fn(&LivePod) -> bool,
    ) {
        let pods = self.pods.iter().filter(|(_, pod)| pod.count.is_none() && chosen(pod));
        for id in pods.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.state.failed = self.state.failed.saturating_add((count == Count::Failed).into());
            self.stop_pod(id, cause, Some(count));
        }
    }

    fn stop_pod(&mut self, id: PodId, cause: StopCause, count: Option<Count>) {
        let Some(pod) = self.pods.get_mut(&id) else { return };
        pod.count = count;
        if !std::mem::replace(&mut pod.stopping, true) {
            self.active -= 1;
            self.restarts -= u64::from(pod.restarts);
            self.stops.push((id, cause));
        }
        self.mark_changed();
    }

    fn take_pod(&mut self, id: PodId) -> Option<LivePod> {
        let pod = self.pods.remove(&id)?;
        if !pod.stopping {
            self.active -= 1;
            self.restarts -= u64::from(pod.restarts);
        }
        self.mark_changed();
        Some(pod)
    }

    fn count_success(&mut self, index: Option<u32>) -> Count {
        self.state.succeeded += 1;
        self.state.backoff = Backoff::default();
        if let Some(index) = index {
            assert!(self.state.completed_indexes.insert(index), "index {index} succeeded twice");
            self.state.retries.remove(&index);
            self.rules.note_success(index);
        }
        Count::Succeeded
    }

    fn count_failure(
        &mut self,
        index: Option<u32>,
        action: PodFailureAction,
        now: Timestamp,
    ) -> Count {
        let counts = action != PodFailureAction::Ignore;
        let state = &mut self.state;
        state.failed = state.failed.saturating_add(counts.into());
        if let Some((index, limit)) = index.zip(self.rules.backoff_limit_per_index) {
            let retry = state.retries.entry(index).or_default();
            if action == PodFailureAction::FailIndex || (counts && retry.failures >= limit) {
                state.retries.remove(&index);
                state.failed_indexes.insert(index);
                self.set_strikes(Some(index), 0);
            } else {
                retry.failures += u32::from(counts);
                retry.backoff.extend(self.rules.backoff_first, now);
                retry.unreplaced = counts;
                self.unreplaced += u32::from(counts);
            }
        } else {
            state.backoff.extend(self.rules.backoff_first, now);
        }
        if counts { Count::Failed } else { Count::NotCounted }
    }

    fn set_strikes(&mut self, index: Option<u32>, strikes: u32) {
        let before = match strikes {
            0 => self.state.strikes.remove(&index),
            _ => self.state.strikes.insert(index, strikes),
        };
        self.suspects += usize::from(is_suspect(strikes));
        self.suspects -= usize::from(before.is_some_and(is_suspect));
    }

    /// Makes an ended pod's work available again, if it is still to be done.
    fn conclude(&mut self, pod: &LivePod, count: Count, now: Timestamp) -> Counted {
        let mut counted = Counted { job: self.id, count, retry_in: None };
        let state = &self.state;
        if count == Count::Succeeded || state.ending.is_some() || self.removed {
            return counted;
        }
        let mut retry_at = state.backoff.retry_at;
        if let Some(index) = pod.index {
            if Some(index) >= self.rules.completions || state.failed_indexes.contains(index) {
                return counted;
            }
            let own = state.retries.get(&index).and_then(|retry| retry.backoff.retry_at);
            self.idle.put_back(index, own);
            retry_at = retry_at.or(own);
        }
        let is_drained = self.rules.completions.is_none() && state.succeeded > 0;
        if pod.count != Some(Count::NotCounted) && !is_drained && self.failure(now).is_none() {
            counted.retry_in = Some(retry_at.map_or(Duration::ZERO, |time| until(time, now)));
        }
        counted
    }
}

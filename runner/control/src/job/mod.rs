//! One job, by the rules of Kubernetes' Job controller. See `spec/jobs.md`.

mod ending;
mod indexes;
mod outcome;
mod pods;
mod rules;
mod state;
mod status;

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

pub use self::ending::reasons;
use self::indexes::IdleIndexes;
pub use self::outcome::{ContainerExit, Count, Counted, PodOutcome};
use self::pods::LivePod;
pub(crate) use self::rules::Rules;
pub use self::state::JobState;
use self::state::Suspension;
pub use self::status::Phase;
use crate::{Action, JobId, Notice, PodId, StopCause};

/// What a job asks for next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Want {
    Nothing,
    Pod,
    /// A pod, at this time.
    Backoff(Timestamp),
    /// A pod, once its dependencies have completed.
    Dependencies,
    /// A pod, if its parallelism were not 0.
    Parallelism,
}

pub(crate) struct JobMachine {
    id: JobId,
    rules: Rules,
    state: JobState,
    pods: BTreeMap<PodId, LivePod>,
    /// The live pods that have not been told to stop.
    active: u32,
    /// The restarts in place of the active pods.
    restarts: u64,
    idle: IdleIndexes,
    /// The retries whose `unreplaced` is set.
    unreplaced: u32,
    /// The strikes that are high enough for suspicion.
    suspects: usize,
    /// The message of a `FailJob` rule that matched in this batch.
    fatal_failure: Option<String>,
    stops: Vec<(PodId, StopCause)>,
    removed: bool,
    change: Change,
}

/// Whether the status or state differs from what the driver last took.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    None,
    New,
    Announced,
}

impl JobMachine {
    pub fn new(id: JobId, rules: Rules, after: &[JobId]) -> Self {
        let awaited = after.iter().map(|&job| (job, String::new())).collect();
        Self::restore(id, rules, JobState { awaited, ..JobState::default() })
    }

    pub fn restore(id: JobId, rules: Rules, state: JobState) -> Self {
        let mut machine = Self {
            id,
            rules,
            state,
            pods: BTreeMap::new(),
            active: 0,
            restarts: 0,
            idle: IdleIndexes::default(),
            unreplaced: 0,
            suspects: 0,
            fatal_failure: None,
            stops: Vec::new(),
            removed: false,
            change: Change::None,
        };
        if !machine.phase().is_finished() {
            machine.derive();
        }
        machine
    }

    pub fn update(&mut self, rules: Rules) {
        self.rules = rules;
        self.derive();
    }

    /// Works out again all that follows from the rules and the state.
    fn derive(&mut self) {
        self.mark_changed();
        if self.state.ending.is_some() {
            return;
        }
        if let Some(completions) = self.rules.completions.filter(|_| self.rules.indexed) {
            // An elastic job forgets the indexes that it no longer has.
            let state = &mut self.state;
            let is_kept = |index: Option<u32>| index < Some(completions);
            state.completed_indexes.truncate(completions);
            state.failed_indexes.truncate(completions);
            state.retries.split_off(&completions);
            state.strikes.split_off(&Some(completions));
            state.handovers.retain(|handover| is_kept(handover.index));
            state.succeeded = state.completed_indexes.len();
            self.rules.recount_successes(&state.completed_indexes);
            let live = self.pods.values().filter_map(|pod| pod.index);
            self.idle = IdleIndexes::new(completions, state, live);
            self.abandon_pods(StopCause::ScaledDown, Count::NotCounted, |pod| !is_kept(pod.index));
        }
        self.unreplaced = self.state.retries.values().map(|it| u32::from(it.unreplaced)).sum();
        self.suspects = self.state.strikes.values().filter(|&&it| pods::is_suspect(it)).count();
    }

    /// Applies the rules to what was recorded since the last call.
    pub fn advance(&mut self, now: Timestamp, actions: &mut VecDeque<Action>) {
        let job = self.id;
        let mut notify = |notice| actions.push_back(Action::Notice { job, notice });
        if self.state.ending.is_none() && !self.removed {
            self.idle.ripen(now);
            self.decide_ending(now);
            if self.state.ending.is_none() {
                self.follow_suspension(now).map(&mut notify);
                self.stop_excess();
                self.decide_completion(now);
            }
        }
        self.finish(now).map(notify);
        actions.extend(self.stops.drain(..).map(|(pod, cause)| Action::StopPod {
            job,
            pod,
            cause,
        }));
    }

    fn follow_suspension(&mut self, now: Timestamp) -> Option<Notice> {
        let holds = self.rules.suspended;
        if holds == self.state.suspension.is_some_and(|suspension| suspension.holds) {
            return None;
        }
        self.mark_changed();
        self.state.suspension = Some(Suspension { holds, since: now });
        self.state.deadline_runs = false;
        if holds {
            self.state.handovers.clear();
            self.abandon_pods(StopCause::Suspended, Count::NotCounted, |_| true);
            Some(Notice::Suspended)
        } else {
            self.state.start_time = Some(now);
            Some(Notice::Resumed)
        }
    }

    /// How many pods should be active.
    fn target(&self) -> u32 {
        match self.rules.completions {
            None if self.state.succeeded > 0 => self.active,
            None => self.rules.parallelism,
            Some(all) => all.saturating_sub(self.state.succeeded).min(self.rules.parallelism),
        }
    }

    pub fn want(&self, now: Timestamp) -> Want {
        if self.state.ending.is_some() || self.removed || self.rules.suspended {
            return Want::Nothing;
        } else if !self.state.awaited.is_empty() {
            return Want::Dependencies;
        } else if self.rules.parallelism == 0 {
            return Want::Parallelism;
        }
        let taken =
            if self.rules.replaces_only_failed { self.live() } else { self.active as usize };
        let slots = (self.target() as usize).saturating_sub(taken);
        let held = if self.rules.retry_holds_slot { self.idle.delayed_count() } else { 0 };
        if slots == 0 || (self.suspects > 0 && self.live() > 0) {
            Want::Nothing
        } else if let Some(time) = self.state.backoff.retry_at.filter(|&time| time > now) {
            Want::Backoff(time)
        } else if !self.rules.indexed || (self.idle.has_ready() && slots > held) {
            Want::Pod
        } else {
            self.idle.next_retry().map_or(Want::Nothing, Want::Backoff)
        }
    }

    /// When time alone next changes something for an unfinished job that wants `want`.
    pub fn next_deadline(&self, want: Want) -> Option<Timestamp> {
        let retry = match want {
            Want::Backoff(time) => Some(time),
            _ => self.idle.next_retry(),
        };
        retry.into_iter().chain(self.deadline()).min()
    }

    pub fn remove(&mut self) {
        self.removed = true;
        self.abandon_pods(StopCause::JobRemoved, Count::NotCounted, |_| true);
    }

    pub fn awaited(&self) -> &BTreeMap<JobId, String> {
        &self.state.awaited
    }

    pub fn await_job(&mut self, job: JobId, name: &str) {
        if self.state.awaited.get(&job).is_none_or(|known| known != name) {
            self.state.awaited.insert(job, name.to_owned());
            self.mark_changed();
        }
    }

    pub fn stop_awaiting(&mut self, job: JobId) {
        if self.state.awaited.remove(&job).is_some() {
            self.mark_changed();
        }
    }

    fn mark_changed(&mut self) {
        self.change = self.change.max(Change::New);
    }

    /// Whether there is a change that this has not told of before.
    pub fn announce_change(&mut self) -> bool {
        let is_new = self.change == Change::New;
        if is_new {
            self.change = Change::Announced;
        }
        is_new
    }

    pub fn forget_change(&mut self) {
        self.change = Change::None;
    }
}

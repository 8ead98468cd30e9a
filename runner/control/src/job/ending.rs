//! When a job has succeeded or failed.

use jiff::Timestamp;

use super::indexes::IdleIndexes;
use super::state::{Backoff, Ending};
use super::{Count, JobMachine};
use crate::backoff::after;
use crate::{Notice, StopCause};

/// The reasons in a finished job's conditions.
pub mod reasons {
    /// Enough pods succeeded.
    pub const COMPLETIONS_REACHED: &str = "CompletionsReached";
    /// A rule of `successPolicy` was met.
    pub const SUCCESS_POLICY: &str = "SuccessPolicy";
    /// Failures exceeded `backoffLimit`, or restarts in place reached it.
    pub const BACKOFF_LIMIT_EXCEEDED: &str = "BackoffLimitExceeded";
    /// `activeDeadlineSeconds` passed.
    pub const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";
    /// A `FailJob` rule matched.
    pub const POD_FAILURE_POLICY: &str = "PodFailurePolicy";
    /// More indexes failed than `maxFailedIndexes`.
    pub const MAX_FAILED_INDEXES_EXCEEDED: &str = "MaxFailedIndexesExceeded";
    /// Every index has ended, and some failed.
    pub const FAILED_INDEXES: &str = "FailedIndexes";
    /// A job that it runs after failed or was deleted.
    pub const DEPENDENCY_FAILED: &str = "DependencyFailed";
    /// After it was accepted, it turned out that its pod can never start.
    pub const LIMIT_ERROR: &str = "LimitError";
}

impl JobMachine {
    /// The failure that the job has come to, in Kubernetes' order of precedence.
    pub(super) fn failure(&self, now: Timestamp) -> Option<(&'static str, &str)> {
        let (rules, state) = (&self.rules, &self.state);
        let failed_indexes = state.failed_indexes.len();
        Some(if let Some(message) = &self.fatal_failure {
            (reasons::POD_FAILURE_POLICY, message)
        } else if state.failed - state.forgiven > rules.backoff_limit || self.restarts_are_spent() {
            (reasons::BACKOFF_LIMIT_EXCEEDED, "Job has reached the specified backoff limit")
        } else if self.is_past_deadline(now) {
            (reasons::DEADLINE_EXCEEDED, "Job was active longer than specified deadline")
        } else if rules.max_failed_indexes.is_some_and(|max| failed_indexes > max) {
            let message = "Job has exceeded the specified maximal number of failed indexes";
            (reasons::MAX_FAILED_INDEXES_EXCEEDED, message)
        } else if failed_indexes > 0 && Some(failed_indexes + state.succeeded) >= rules.completions
        {
            (reasons::FAILED_INDEXES, "Job has failed indexes")
        } else {
            return None;
        })
    }

    pub(super) fn restarts_are_spent(&self) -> bool {
        self.restarts >= self.rules.backoff_limit.max(1).into()
    }

    fn is_past_deadline(&self, now: Timestamp) -> bool {
        let allows_no_time = self.rules.active_deadline.is_some_and(|it| it.is_zero());
        !self.rules.suspended && (allows_no_time || self.deadline().is_some_and(|it| it <= now))
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        let runs = self.state.deadline_runs && self.state.ending.is_none();
        Some(after(self.state.start_time.filter(|_| runs)?, self.rules.active_deadline?))
    }

    /// Ends the job if it has failed or met its success policy.
    pub(super) fn decide_ending(&mut self, now: Timestamp) {
        if !self.state.awaited.is_empty() {
            return;
        }
        if let Some((reason, message)) = self.failure(now) {
            let message = message.to_owned();
            self.end(false, reason, message, now);
        } else if let Some(position) = self.rules.met_success_rule() {
            let message = format!("Matched rules at index {position}");
            self.end(true, reasons::SUCCESS_POLICY, message, now);
        }
    }

    /// Ends the job if enough pods have succeeded.
    pub(super) fn decide_completion(&mut self, now: Timestamp) {
        let has_enough = self.state.succeeded >= self.rules.completions.unwrap_or(1);
        if has_enough && self.active == 0 && self.state.awaited.is_empty() {
            let message = "Reached expected number of succeeded pods".to_owned();
            self.end(true, reasons::COMPLETIONS_REACHED, message, now);
        }
    }

    pub fn fail(&mut self, reason: &str, message: &str, now: Timestamp) {
        if self.state.ending.is_none() && !self.removed {
            self.end(false, reason, message.to_owned(), now);
        }
    }

    fn end(&mut self, succeeded: bool, reason: &str, message: String, now: Timestamp) {
        let (cause, count) = match reason {
            _ if succeeded => (StopCause::JobSucceeded, Count::NotCounted),
            reasons::DEADLINE_EXCEEDED => (StopCause::DeadlineExceeded, Count::Failed),
            _ => (StopCause::JobFailed, Count::Failed),
        };
        self.abandon_pods(cause, count, |_| true);
        let state = &mut self.state;
        let reason = reason.to_owned();
        state.ending =
            Some(Ending { succeeded, reason, message, decided_at: now, finished_at: None });
        state.start_time.get_or_insert(now);
        state.backoff = Backoff::default();
        state.retries.clear();
        state.strikes.clear();
        state.handovers = Vec::new();
        self.idle = IdleIndexes::default();
        (self.unreplaced, self.suspects, self.fatal_failure) = (0, 0, None);
        self.mark_changed();
    }

    /// Finishes a job whose ending is decided, once no pod is live.
    pub(super) fn finish(&mut self, now: Timestamp) -> Option<Notice> {
        let ending = self.state.ending.as_mut()?;
        if ending.finished_at.is_some() || !self.pods.is_empty() || self.removed {
            return None;
        }
        ending.finished_at = Some(now);
        let Ending { succeeded, reason, message, .. } = ending.clone();
        // An emptied map keeps its last node, and finished jobs are many.
        self.pods.clear();
        self.mark_changed();
        Some(Notice::Finished { succeeded, reason, message })
    }

    /// Takes back a failed job's ending.
    pub fn retry(&mut self) {
        let state = &mut self.state;
        state.ending = None;
        state.forgiven = state.failed;
        state.failed_indexes = runner_manifest::IndexSet::new();
        (state.start_time, state.deadline_runs) = (None, false);
        self.derive();
    }

    pub fn failed_for(&self, reason: &str) -> bool {
        self.state.ending.as_ref().is_some_and(|it| !it.succeeded && it.reason == reason)
    }

    /// When a finished job is to be deleted.
    pub fn expiry(&self) -> Option<Timestamp> {
        Some(after(self.state.ending.as_ref()?.finished_at?, self.rules.ttl?))
    }
}

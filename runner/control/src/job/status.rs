//! What can be read of a job.

use jiff::Timestamp;
use runner_manifest::{JobCondition, JobConditionType, JobStatus};

use super::pods::LivePod;
use super::{JobMachine, JobState};
use crate::JobId;

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It has not started a pod.
    Pending,
    /// It has, and goes on.
    Running,
    /// It starts no pods until it is resumed.
    Suspended,
    /// Its ending is decided, and its last pods are being stopped.
    Ending,
    /// It succeeded.
    Complete,
    /// It failed.
    Failed,
}

impl Phase {
    /// Whether the job is `Complete` or `Failed`.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Complete | Self::Failed)
    }
}

impl JobMachine {
    pub fn id(&self) -> JobId {
        self.id
    }

    pub fn phase(&self) -> Phase {
        match &self.state.ending {
            Some(ending) if ending.finished_at.is_none() => Phase::Ending,
            Some(ending) if ending.succeeded => Phase::Complete,
            Some(_) => Phase::Failed,
            None if self.rules.suspended => Phase::Suspended,
            None if self.has_started() => Phase::Running,
            None => Phase::Pending,
        }
    }

    pub fn has_started(&self) -> bool {
        self.state.next_sequence > 0
    }

    pub fn is_removed(&self) -> bool {
        self.removed
    }

    pub fn active(&self) -> u32 {
        self.active
    }

    /// The active pods and the terminating ones.
    pub fn live(&self) -> usize {
        self.pods.len()
    }

    /// The least of parallelism and remaining work.
    pub fn pods_max(&self) -> u32 {
        let done = self.state.succeeded + self.state.failed_indexes.len();
        let remaining = self.rules.completions.map_or(u32::MAX, |all| all.saturating_sub(done));
        remaining.min(self.rules.parallelism)
    }

    pub fn state(&self) -> JobState {
        let mut state = self.state.clone();
        state.handovers.extend(self.pods.values().filter_map(LivePod::handover));
        state
    }

    pub fn status(&self) -> JobStatus {
        let state = &self.state;
        let completed = state.ending.as_ref().filter(|ending| ending.succeeded);
        JobStatus {
            conditions: self.conditions(),
            start_time: state.start_time,
            completion_time: completed.and_then(|ending| ending.finished_at),
            active: self.active,
            succeeded: state.succeeded,
            failed: state.failed - self.unreplaced,
            terminating: u32::try_from(self.live()).ok().map(|live| live - self.active),
            completed_indexes: state.completed_indexes.clone(),
            failed_indexes: self
                .rules
                .backoff_limit_per_index
                .map(|_| state.failed_indexes.clone()),
            ready: Some(self.active),
        }
    }

    fn conditions(&self) -> Vec<JobCondition> {
        use JobConditionType::{Complete, Failed, FailureTarget, SuccessCriteriaMet, Suspended};
        let mut conditions = Vec::new();
        let mut add = |r#type, holds: bool, time: Timestamp, reason: &str, message: &str| {
            conditions.push(JobCondition {
                r#type,
                status: holds.into(),
                last_probe_time: Some(time),
                last_transition_time: Some(time),
                reason: reason.to_owned(),
                message: message.to_owned(),
            });
        };
        match self.state.suspension {
            Some(it) if it.holds => add(Suspended, true, it.since, "JobSuspended", "Job suspended"),
            Some(it) => add(Suspended, false, it.since, "JobResumed", "Job resumed"),
            None => {}
        }
        if let Some(ending) = &self.state.ending {
            let (decided, finished) = if ending.succeeded {
                (SuccessCriteriaMet, Complete)
            } else {
                (FailureTarget, Failed)
            };
            add(decided, true, ending.decided_at, &ending.reason, &ending.message);
            if let Some(time) = ending.finished_at {
                add(finished, true, time, &ending.reason, &ending.message);
            }
        }
        conditions
    }
}

//! A pod's record in the forms that people and Kubernetes' tools read.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use runner_manifest::{
    ConditionStatus, Container, ContainerState, ContainerStateRunning, ContainerStateTerminated,
    ContainerStateWaiting, ContainerStatus, Pod, PodCondition, PodIdentity, PodPhase, PodStatus,
    Reason, keys,
};
use runner_store::{Attempt, Cause, Outcome, PodRecord};
use serde::{Deserialize, Serialize};

use crate::JobRun;

/// One pod of a job, live or ended.
#[derive(Clone, Debug)]
pub struct JobPod {
    pub(crate) run: Arc<JobRun>,
    pub(crate) record: Arc<PodRecord>,
}

/// A pod on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSummary {
    /// The pod's name.
    pub name: String,
    /// Its completion index, in an Indexed job.
    pub index: Option<u32>,
    /// The file that `each` gave it, as the glob spells it. Escape it on a terminal.
    pub input: Option<String>,
    /// Its phase.
    pub phase: PodPhase,
    /// `Running`, `CrashLoopBackOff`, or why it ended: `Completed`, `OOMKilled` and so on.
    pub reason: String,
    /// The container that decided its ending, if the pod has several.
    pub container: Option<String>,
    /// That container's exit code.
    pub exit_code: Option<i32>,
    /// Details, or nothing. It may quote the guest, so escape it on a terminal.
    pub message: String,
    /// Its containers' restarts in place.
    pub restarts: u32,
    /// When it was admitted.
    pub started_at: Timestamp,
    /// How long it ran, once it has ended.
    pub duration: Option<Duration>,
    /// The fuel that its containers burned in their last starts.
    pub fuel_used: u64,
    /// The most memory that one of them held.
    pub peak_memory_bytes: u64,
}

impl JobPod {
    /// The run that it belongs to.
    pub fn run(&self) -> &Arc<JobRun> {
        &self.run
    }

    /// Its name, uid and index.
    pub fn identity(&self) -> PodIdentity {
        self.run.definition.identity(&self.run.job, &self.record)
    }

    /// The resource version of its last change.
    pub fn version(&self) -> u64 {
        self.record.version
    }

    /// Its phase.
    pub fn phase(&self) -> PodPhase {
        match self.record.outcome {
            None => PodPhase::Running,
            Some(Outcome::Succeeded) => PodPhase::Succeeded,
            Some(Outcome::Failed { .. } | Outcome::Stopped) => PodPhase::Failed,
        }
    }

    /// The file that `each` gave it, as the glob spells it.
    pub fn input(&self) -> Option<String> {
        let definition = &self.run.definition;
        let base = &definition.pins.each.as_ref()?.base_as_written;
        Some(base.join(definition.input(self.record.index)?).display().to_string())
    }

    /// The pod on one line.
    pub fn summary(&self) -> PodSummary {
        let record = &*self.record;
        let deciding = deciding_attempt(record);
        let ending = deciding.and_then(|attempt| attempt.ending.as_ref());
        let endings = || last_attempts(record).filter_map(|attempt| attempt.ending.as_ref());
        let spec = &self.run.job.spec.template.spec;
        let container = deciding
            .filter(|_| spec.all_containers().nth(1).is_some())
            .and_then(|attempt| spec.all_containers().nth(attempt.container.into()));
        let message = cause(record).map(|cause| &cause.message).or(ending.map(|end| &end.message));
        PodSummary {
            name: self.identity().name,
            index: record.index,
            input: self.input(),
            phase: self.phase(),
            reason: reason(record).to_owned(),
            container: container.map(|container| container.name.clone()),
            exit_code: ending.filter(|_| record.outcome.is_some()).map(|ending| ending.exit_code),
            message: message.cloned().unwrap_or_default(),
            restarts: last_attempts(record).map(|attempt| attempt.restarts).sum(),
            started_at: record.started_at,
            duration: finished_at(record)
                .map(|end| end.duration_since(record.started_at).unsigned_abs()),
            fuel_used: endings().fold(0, |sum, ending| sum.saturating_add(ending.fuel_used)),
            peak_memory_bytes: endings().map(|ending| ending.peak_memory_bytes).max().unwrap_or(0),
        }
    }

    /// The whole object, as Kubernetes would give it.
    pub fn to_pod(&self) -> Pod {
        let mut pod = self.run.job.pod(&self.identity());
        pod.metadata.creation_timestamp = Some(self.record.started_at);
        pod.metadata.resource_version = self.record.version.to_string();
        pod.metadata.annotations.extend(self.input().map(|input| (keys::INPUT.into(), input)));
        let mut statuses =
            (0..).zip(pod.spec.all_containers()).map(|(at, it)| self.container(at, it));
        let cause = cause(&self.record);
        pod.status = PodStatus {
            phase: self.phase(),
            conditions: vec![self.readiness()],
            reason: cause.map(|cause| cause.reason.clone()).unwrap_or_default(),
            message: cause.map(|cause| cause.message.clone()).unwrap_or_default(),
            start_time: Some(self.record.started_at),
            init_container_statuses: statuses
                .by_ref()
                .take(pod.spec.init_containers.len())
                .collect(),
            container_statuses: statuses.collect(),
        };
        pod
    }

    fn readiness(&self) -> PodCondition {
        PodCondition {
            r#type: "Ready".into(),
            status: ConditionStatus::from(self.record.outcome.is_none()),
            last_transition_time: finished_at(&self.record).or(Some(self.record.started_at)),
            ..PodCondition::default()
        }
    }

    fn container(&self, position: u16, container: &Container) -> ContainerStatus {
        let mut attempts = self.record.attempts.iter().rev().filter(|it| it.container == position);
        let (last, previous) = (attempts.next(), attempts.next());
        let ending = last.and_then(|attempt| attempt.ending.as_ref());
        let waiting = |reason: &str| ContainerState {
            waiting: Some(ContainerStateWaiting { reason: reason.into(), message: String::new() }),
            ..ContainerState::default()
        };
        let (state, last_state) = match last {
            None => (waiting("PodInitializing"), ContainerState::default()),
            Some(last) if self.record.outcome.is_none() && last.restart_in.is_some() => {
                (waiting(BACKING_OFF), ending.map(|_| state_of(last)).unwrap_or_default())
            }
            Some(last) => (state_of(last), previous.map(state_of).unwrap_or_default()),
        };
        let pinned = self.run.definition.pins.images.get(&container.image);
        ContainerStatus {
            name: container.name.clone(),
            ready: state.running.is_some(),
            started: Some(state.running.is_some()),
            state,
            last_state,
            restart_count: last.map_or(0, |attempt| attempt.restarts),
            image: container.image.clone(),
            image_id: pinned.map(|image| image.digest.to_string()).unwrap_or_default(),
            fuel_used: ending.map(|ending| ending.fuel_used),
            peak_memory_bytes: ending.map(|ending| ending.peak_memory_bytes),
        }
    }
}

const BACKING_OFF: &str = "CrashLoopBackOff";

/// The pod's state in one word.
pub(crate) fn reason(record: &PodRecord) -> &str {
    let ending = || deciding_attempt(record).and_then(|attempt| attempt.ending.as_ref());
    match &record.outcome {
        None if last_attempts(record).any(|attempt| attempt.restart_in.is_some()) => BACKING_OFF,
        None => "Running",
        Some(Outcome::Succeeded) => Reason::Completed.as_str(),
        Some(Outcome::Stopped) => Reason::Stopped.as_str(),
        Some(Outcome::Failed { cause: Some(cause), .. }) => &cause.reason,
        Some(Outcome::Failed { cause: None, .. }) => {
            let failure = ending().map(|it| it.reason).filter(|it| *it != Reason::Completed);
            failure.unwrap_or(Reason::Stopped).as_str()
        }
    }
}

/// The last start of each container that has started.
pub(crate) fn last_attempts(record: &PodRecord) -> impl Iterator<Item = &Attempt> {
    let attempts = &record.attempts;
    attempts.iter().enumerate().filter_map(|(at, attempt)| {
        attempts[at + 1..]
            .iter()
            .all(|later| later.container != attempt.container)
            .then_some(attempt)
    })
}

/// The start that explains the pod's ending: the first to fail by itself, or else the last.
pub(crate) fn deciding_attempt(record: &PodRecord) -> Option<&Attempt> {
    let failed_by_itself = |attempt: &&Attempt| {
        let reason = attempt.ending.as_ref().map(|ending| ending.reason);
        !matches!(reason, None | Some(Reason::Completed | Reason::Stopped))
    };
    if record.succeeded() {
        // A sidecar, which is stopped or may have failed, starts before the containers that count.
        return last_attempts(record).max_by_key(|attempt| attempt.container);
    }
    last_attempts(record).find(failed_by_itself).or(record.attempts.last())
}

fn cause(record: &PodRecord) -> Option<&Cause> {
    match &record.outcome {
        Some(Outcome::Failed { cause, .. }) => cause.as_deref(),
        _ => None,
    }
}

fn ended_at(attempt: &Attempt) -> Option<Timestamp> {
    attempt.started_at.checked_add(attempt.ending.as_ref()?.duration).ok()
}

fn finished_at(record: &PodRecord) -> Option<Timestamp> {
    record.outcome.as_ref()?;
    Some(record.attempts.iter().filter_map(ended_at).max().unwrap_or(record.started_at))
}

fn state_of(attempt: &Attempt) -> ContainerState {
    let started_at = Some(attempt.started_at);
    let terminated = attempt.ending.as_ref().map(|ending| ContainerStateTerminated {
        exit_code: ending.exit_code,
        reason: ending.reason.as_str().into(),
        message: ending.message.clone(),
        started_at,
        finished_at: ended_at(attempt),
    });
    let running = terminated.is_none().then_some(ContainerStateRunning { started_at });
    ContainerState { waiting: None, running, terminated }
}

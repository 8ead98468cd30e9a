//! A pod's status, kept as a kubelet keeps it. Nothing here reads a clock or does I/O.

use std::time::Duration;

use jiff::Timestamp;
use runner_executor::Termination;
use runner_manifest::{
    Container, ContainerState, ContainerStateRunning, ContainerStateTerminated,
    ContainerStateWaiting, ContainerStatus, PodCondition, PodPhase, PodSpec, PodStatus,
    printable_lines,
};

pub(super) const READY: &str = "Ready";
const CONTAINERS_READY: &str = "ContainersReady";
const INITIALIZED: &str = "Initialized";
const READY_TO_START: &str = "PodReadyToStartContainers";
const DISRUPTION_TARGET: &str = "DisruptionTarget";
/// The other conditions are the scheduler's, or a controller's.
const OWN_CONDITIONS: [&str; 4] = [READY_TO_START, INITIALIZED, READY, CONTAINERS_READY];

/// The reason that a kubelet gives for a disruption.
const BY_NODE: &str = "TerminationByKubelet";
/// Kubernetes' reason and exit code for a container whose end nobody saw.
const UNKNOWN_ENDING: (&str, i32) = ("ContainerStatusUnknown", 137);
/// Kubernetes' own limit on a termination message.
const MESSAGE_BYTES_MAX: usize = 4096;

/// Why a pod waits or has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cause {
    pub reason: &'static str,
    pub message: String,
}

impl Cause {
    pub fn new(reason: &'static str, message: impl ToString) -> Self {
        Self { reason, message: fit_to_show(&message.to_string()) }
    }
}

/// A message may quote a guest or a registry, and ends up on a terminal.
fn fit_to_show(text: &str) -> String {
    let text = printable_lines(text);
    text[..text.floor_char_boundary(MESSAGE_BYTES_MAX)].to_owned()
}

/// Containers are numbered as the executor does: init containers first. Call [`Status::settle`]
/// after a change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Status {
    pod: PodStatus,
    /// For each init container, whether it runs on beside the others.
    sidecars: Vec<bool>,
    /// For each container, the restart count of its first start in the current launch.
    restarts_before: Vec<u32>,
}

impl Status {
    /// Goes on from the status that the pod had `before`, which for a new pod is all but empty.
    pub fn new(spec: &PodSpec, before: PodStatus, now: Timestamp) -> Self {
        let mut pod = before;
        pod.start_time.get_or_insert(now);
        pod.conditions.retain(|it| OWN_CONDITIONS.contains(&&*it.r#type) || it.reason == BY_NODE);
        if pod.container_statuses.is_empty() && !pod.phase.is_finished() {
            let fresh = |container: &Container| ContainerStatus {
                name: container.name.clone(),
                image: container.image.clone(),
                ..ContainerStatus::default()
            };
            pod.init_container_statuses = spec.init_containers.iter().map(fresh).collect();
            pod.container_statuses = spec.containers.iter().map(fresh).collect();
        }
        let sidecars = spec.init_containers.iter().map(Container::is_sidecar).collect();
        let mut status = Self { pod, sidecars, restarts_before: Vec::new() };
        if !status.has_started() {
            status.set_waiting(&status.about_to_start());
        }
        status
    }

    pub fn get(&self) -> &PodStatus {
        &self.pod
    }

    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.pod.init_container_statuses.iter().chain(&self.pod.container_statuses)
    }

    pub fn is_finished(&self) -> bool {
        self.pod.phase.is_finished()
    }

    /// Whether any container has ever started.
    pub fn has_started(&self) -> bool {
        self.containers().any(has_started)
    }

    /// Whether an app container has ended for good.
    pub fn has_results(&self) -> bool {
        self.pod.container_statuses.iter().any(|it| it.state.terminated.is_some())
    }

    pub fn is_ready(&self) -> bool {
        let sidecars = self.pod.init_container_statuses.iter().zip(&self.sidecars);
        let sidecars = sidecars.filter_map(|(status, is_sidecar)| is_sidecar.then_some(status));
        self.pod.phase == PodPhase::Running
            && sidecars.chain(&self.pod.container_statuses).all(|it| it.state.running.is_some())
    }

    /// Says why the containers have not started.
    pub fn set_waiting(&mut self, cause: &Cause) {
        for container in self.containers_mut().filter(|it| it.state.terminated.is_none()) {
            container.state = waiting(cause);
        }
    }

    /// The executor is about to start the pod from its first container, with these `images`: for
    /// each container, the name and the digest. Unless `counts`, a new start is not a restart.
    pub fn launch(
        &mut self,
        images: impl Iterator<Item = (String, String)>,
        counts: bool,
        now: Timestamp,
    ) {
        for (container, image) in self.containers_mut().zip(images) {
            (container.image, container.image_id) = image;
        }
        let next = |it: &ContainerStatus| it.restart_count + u32::from(counts && has_started(it));
        self.restarts_before = self.containers().map(next).collect();
        self.set_waiting(&self.about_to_start());
        self.started(0, 0, now);
    }

    /// A container starts, for the `restarts`th time since the launch.
    pub fn started(&mut self, position: usize, restarts: u32, now: Timestamp) {
        let before = self.restarts_before.get(position).copied().unwrap_or_default();
        // The API server lets no container come back from its end. One that is run again to refill
        // a lost `emptyDir` therefore shows only how it ends.
        let Some(container) =
            self.containers_mut().nth(position).filter(|it| it.state.waiting.is_some())
        else {
            return;
        };
        container.restart_count = before.saturating_add(restarts);
        let running = Some(ContainerStateRunning { started_at: Some(now) });
        container.state = ContainerState { running, ..ContainerState::default() };
    }

    pub fn ended(
        &mut self,
        position: usize,
        ending: &Termination,
        restart_in: Option<Duration>,
        now: Timestamp,
    ) {
        let Some(container) = self.containers_mut().nth(position) else { return };
        let ended = terminated(ContainerStateTerminated {
            exit_code: ending.exit_code,
            reason: ending.reason.as_str().into(),
            message: fit_to_show(&ending.message),
            started_at: now.checked_sub(ending.duration).ok(),
            finished_at: Some(now),
        });
        let Some(delay) = restart_in else { return container.state = ended };
        container.last_state = ended;
        if container.state.terminated.is_none() {
            let message = format!("back-off {delay:?} restarting container {}", container.name);
            container.state = waiting(&Cause::new("CrashLoopBackOff", message));
        }
    }

    /// The running containers are gone, and nobody saw how they ended.
    pub fn interrupt(&mut self, cause: &Cause, now: Timestamp) {
        for container in self.containers_mut() {
            let Some(running) = container.state.running.take() else { continue };
            container.state = waiting(cause);
            container.last_state = terminated(ContainerStateTerminated {
                exit_code: UNKNOWN_ENDING.1,
                reason: UNKNOWN_ENDING.0.into(),
                message: cause.message.clone(),
                started_at: running.started_at,
                finished_at: Some(now),
            });
        }
    }

    /// Marks a failure as the node's fault, which a job's `podFailurePolicy` can then ignore.
    pub fn blame_node(&mut self, cause: &Cause, now: Timestamp) {
        self.set_condition(DISRUPTION_TARGET, true, BY_NODE, now).message = cause.message.clone();
    }

    pub fn finish(&mut self, succeeded: bool, cause: Option<Cause>, now: Timestamp) {
        self.interrupt(&Cause::new(UNKNOWN_ENDING.0, "the pod ended while the container ran"), now);
        if !self.has_started() {
            // Otherwise kubectl would show what they waited for, in place of the pod's reason.
            self.pod.init_container_statuses.clear();
            self.pod.container_statuses.clear();
        }
        for container in
            self.containers_mut().filter(|it| it.state.waiting.is_some() && has_started(it))
        {
            container.state = std::mem::take(&mut container.last_state);
        }
        self.pod.phase = if succeeded { PodPhase::Succeeded } else { PodPhase::Failed };
        if let Some(cause) = cause.filter(|_| !succeeded) {
            (self.pod.reason, self.pod.message) = (cause.reason.into(), cause.message);
        }
    }

    /// Works out all that follows from the containers' states.
    pub fn settle(&mut self, now: Timestamp) {
        let init_count = self.sidecars.len();
        let sidecars = self.sidecars.clone();
        for (position, container) in self.containers_mut().enumerate() {
            let is_running = container.state.running.is_some();
            container.started = Some(is_running);
            container.ready = if position < init_count && !sidecars[position] {
                has_completed(container)
            } else {
                is_running
            };
        }
        let has_apps_started = self.pod.container_statuses.iter().any(has_started);
        if !self.is_finished() {
            self.pod.phase = if has_apps_started { PodPhase::Running } else { PodPhase::Pending };
        }
        let unready = match self.pod.phase {
            PodPhase::Succeeded => "PodCompleted",
            PodPhase::Failed => "PodFailed",
            _ => "ContainersNotReady",
        };
        let is_initialized = init_count == 0 || has_apps_started;
        for (kind, holds, unless) in [
            (READY_TO_START, self.has_started() && !self.is_finished(), ""),
            (INITIALIZED, is_initialized, "ContainersNotInitialized"),
            (READY, self.is_ready(), unready),
            (CONTAINERS_READY, self.is_ready(), unready),
        ] {
            self.set_condition(kind, holds, if holds { "" } else { unless }, now);
        }
    }

    fn set_condition(
        &mut self,
        kind: &str,
        holds: bool,
        reason: &str,
        now: Timestamp,
    ) -> &mut PodCondition {
        let conditions = &mut self.pod.conditions;
        let position = conditions.iter().position(|it| it.r#type == kind).unwrap_or_else(|| {
            conditions.push(PodCondition { r#type: kind.into(), ..PodCondition::default() });
            conditions.len() - 1
        });
        let condition = &mut conditions[position];
        if condition.status != holds.into() || condition.last_transition_time.is_none() {
            condition.last_transition_time = Some(now);
        }
        (condition.status, condition.reason) = (holds.into(), reason.into());
        condition
    }

    fn about_to_start(&self) -> Cause {
        Cause::new(
            if self.sidecars.is_empty() { "ContainerCreating" } else { "PodInitializing" },
            "",
        )
    }

    fn containers_mut(&mut self) -> impl Iterator<Item = &mut ContainerStatus> {
        self.pod.init_container_statuses.iter_mut().chain(&mut self.pod.container_statuses)
    }
}

fn has_started(container: &ContainerStatus) -> bool {
    let ContainerStatus { state, last_state, .. } = container;
    state.running.is_some() || state.terminated.is_some() || last_state.terminated.is_some()
}

fn has_completed(container: &ContainerStatus) -> bool {
    container.state.terminated.as_ref().is_some_and(|it| it.exit_code == 0)
}

fn waiting(cause: &Cause) -> ContainerState {
    let waiting =
        ContainerStateWaiting { reason: cause.reason.into(), message: cause.message.clone() };
    ContainerState { waiting: Some(waiting), ..ContainerState::default() }
}

fn terminated(ending: ContainerStateTerminated) -> ContainerState {
    ContainerState { terminated: Some(ending), ..ContainerState::default() }
}

#[cfg(test)]
mod tests;

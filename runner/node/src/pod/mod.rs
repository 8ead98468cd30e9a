//! The life of one pod on this node, from its first sighting to its deletion.

mod prepare;
mod publish;
mod record;
mod sighting;
mod status;
mod vet;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use runner_executor::{ContainerEnd, ContainerIndex, Output, PodTemplate, Report};
use runner_manifest::{Kind, PodIdentity, RestartPolicy, parse_uid};
use tokio::sync::watch;
use tokio::time::timeout;

use self::record::Record;
use self::sighting::{Halt, Sightings};
pub(crate) use self::sighting::{PodName, Sighting};
pub(crate) use self::status::{Cause, Status};
use crate::launcher::Launch;
use crate::logs::PodLogs;
use crate::node::Node;

/// A pod fails when its worker has died under it this often.
const WORKER_LOSSES_MAX: u32 = 3;
/// How long a pod waits for the place of one that the cluster has already let go.
const PLACE_WAIT_MAX: Duration = Duration::from_secs(5);

/// What a reader of logs needs of a pod.
#[derive(Clone)]
pub(crate) struct PodView {
    pub status: watch::Receiver<Status>,
    pub logs: Arc<PodLogs>,
}

/// Runs a pod and reports on it until it is gone from the cluster, and then removes its files.
pub(crate) async fn live(node: Arc<Node>, sightings: Sightings) {
    let seen = sightings.borrow().clone();
    let (name, folder) = (seen.name.clone(), node.state.pods().join(&seen.name.uid));
    let record = Record::open(folder.clone(), &seen.pod).await;
    drop(seen);
    let logs = PodLogs::open(folder.clone()).await;
    node.directory.insert(&name, PodView { status: record.subscribe(), logs: logs.clone() });
    let publishing = publish::publish(&node, record.subscribe(), sightings.clone());
    let life = Life { node: &node, name, sightings, record, logs };
    // Boxed, since a finished pod's task may stay for long.
    tokio::join!(Box::pin(life.run()), publishing);
    node.directory.remove(&life.name);
    let _ = tokio::fs::remove_dir_all(folder).await;
}

struct Life<'a> {
    node: &'a Node,
    name: PodName,
    sightings: Sightings,
    record: Record,
    logs: Arc<PodLogs>,
}

/// How one launch of a pod came out.
enum Outcome {
    Finished,
    /// Nothing of it ran.
    NotStarted(String),
    /// It ran, and is gone without a result.
    Lost(String),
}

impl Life<'_> {
    async fn run(&self) {
        if !self.record.get().is_finished() {
            self.run_to_end().await;
        }
        self.logs.end_all();
        self.node.retention.keep(&self.logs).await;
    }

    async fn run_to_end(&self) {
        let restarted = Cause::new("NodeRestarted", "the node stopped while the pod ran");
        if self.record.get().has_started() && !self.survives(restarted, true).await {
            return;
        }
        let Ok(_place) = timeout(PLACE_WAIT_MAX, self.node.places.acquire()).await else {
            let message = format!("the node already has its {} pods", self.node.config.pods_max);
            return self.fail(Cause::new("OutOfpods", message)).await;
        };
        let (mut losses, mut false_starts) = (0, 0);
        loop {
            let ready = async {
                if false_starts > 0 {
                    prepare::pause(false_starts).await;
                }
                self.prepare().await
            };
            let (template, _claim) = tokio::select! {
                biased;
                halt = self.halted() => return self.finish(false, halt.cause()).await,
                ready = ready => match ready {
                    Ok(ready) => ready,
                    Err(cause) => return self.fail(cause).await,
                },
            };
            match self.launch(template, losses > 0).await {
                Outcome::Finished => return,
                Outcome::NotStarted(message) => {
                    false_starts += 1;
                    let cause = Cause::new("CreateContainerError", message);
                    self.record.show(|status, _| status.set_waiting(&cause));
                }
                Outcome::Lost(message) => {
                    losses += 1;
                    if !self
                        .survives(Cause::new("WorkerLost", message), losses < WORKER_LOSSES_MAX)
                        .await
                    {
                        return;
                    }
                }
            }
        }
    }

    /// Records that the pod's instances are gone, and tells whether it starts again. If not, it fails.
    ///
    /// A kubelet's containers outlive it, and ours do not. Failing every pod would use up a job's
    /// `backoffLimit` at one stroke, so a job's pod starts again even with `restartPolicy: Never`:
    /// Kubernetes tells the authors of jobs that their program may be started twice.
    async fn survives(&self, cause: Cause, has_tries_left: bool) -> bool {
        self.logs.end_all();
        self.node.events.warn(&self.name, &cause);
        let may_restart = self.is_of_job() || self.restart_policy() != RestartPolicy::Never;
        // The executor starts a whole pod, and a container that has finished must not run again.
        let survives = has_tries_left && may_restart && !self.record.get().has_results();
        let change = |status: &mut Status, now| {
            status.interrupt(&cause, now);
            if !survives {
                // A pod that kills each worker it gets is at fault itself.
                if has_tries_left {
                    status.blame_node(&cause, now);
                }
                status.finish(false, Some(cause), now);
            }
        };
        self.record.note(change).await;
        survives
    }

    async fn launch(&self, template: PodTemplate, isolate: bool) -> Outcome {
        let before = self.record.get();
        let images = template
            .spec
            .all_containers()
            .map(|it| (it.image.clone(), template.images[&it.image].digest.to_string()));
        let images: Vec<_> = images.collect();
        // The Job controller holds such a pod's restarts against its job, and this one is the node's fault.
        let counts = !(self.is_of_job() && self.restart_policy() == RestartPolicy::OnFailure);
        self.logs.begin(0).await;
        if let Err(error) =
            self.record.commit(|status, now| status.launch(images.into_iter(), counts, now)).await
        {
            return Outcome::NotStarted(format!("the node cannot record the start: {error}"));
        }
        let uid = parse_uid(&self.name.uid).unwrap_or_default();
        let identity = PodIdentity { name: self.name.name.clone(), uid, ..PodIdentity::default() };
        let outcome = self.follow(self.node.launcher.launch(template, identity, isolate)).await;
        if matches!(outcome, Outcome::NotStarted(_)) {
            self.record.note(|status, _| *status = before).await;
        }
        outcome
    }

    async fn follow(&self, mut launch: Launch<'_>) -> Outcome {
        let (mut halted, mut halt, mut has_reported) = (pin!(self.halted()), None::<Halt>, false);
        loop {
            let report = tokio::select! {
                report = launch.next() => report,
                why = &mut halted, if halt.is_none() => {
                    launch.stop(halt.insert(why).reason());
                    continue;
                }
            };
            match report {
                Report::Confined { .. } => {}
                Report::Output { container, output, .. } => self.write(container, output).await,
                Report::ContainerStarted { container, restarts, .. } => {
                    self.logs.begin(container).await;
                    self.record
                        .note(|status, now| status.started(container.into(), restarts, now))
                        .await;
                }
                Report::ContainerEnded { end, restart_in, .. } => {
                    self.container_ended(end, restart_in, |_, _| ()).await
                }
                Report::PodEnded { succeeded, last, .. } => {
                    let cause = halt.and_then(Halt::cause);
                    match last {
                        Some(end) => {
                            self.container_ended(end, None, |status, now| {
                                status.finish(succeeded, cause, now)
                            })
                            .await
                        }
                        None => self.finish(succeeded, cause).await,
                    }
                    return Outcome::Finished;
                }
                Report::PodLost { message, suspect, .. } if suspect || has_reported => {
                    return Outcome::Lost(message);
                }
                Report::PodLost { message, .. } => return Outcome::NotStarted(message),
            }
            has_reported = true;
        }
    }

    /// Whatever happens `also` is saved in the same step, so that no crash comes between.
    async fn container_ended(
        &self,
        end: ContainerEnd,
        restart_in: Option<Duration>,
        also: impl FnOnce(&mut Status, Timestamp),
    ) {
        let ContainerEnd { container, termination, output } = end;
        self.write(container, output).await;
        self.logs.end(container);
        let change = |status: &mut Status, now| {
            status.ended(container.into(), &termination, restart_in, now);
            also(status, now);
        };
        self.record.note(change).await;
    }

    async fn write(&self, container: ContainerIndex, output: Output) {
        if let Err(error) = self.logs.append(container, output).await {
            let message = format!("the rest of a container's output is not kept: {error}");
            self.node.events.warn(&self.name, &Cause::new("LogWriteFailed", message));
        }
    }

    async fn fail(&self, cause: Cause) {
        self.node.events.warn(&self.name, &cause);
        self.finish(false, Some(cause)).await;
    }

    async fn finish(&self, succeeded: bool, cause: Option<Cause>) {
        self.record.note(|status, now| status.finish(succeeded, cause, now)).await;
    }

    async fn halted(&self) -> Halt {
        let since = self.record.get().get().start_time.unwrap_or_default();
        Halt::wait(self.sightings.clone(), since).await
    }

    fn restart_policy(&self) -> RestartPolicy {
        self.sightings.borrow().pod.spec.restart_policy()
    }

    fn is_of_job(&self) -> bool {
        self.sightings
            .borrow()
            .pod
            .metadata
            .controller()
            .is_some_and(|owner| owner.kind == Kind::Job.name())
    }
}

//! One pod, from its start to its last report.

mod environment;
mod mounts;
mod plan;
mod sink;

use std::ffi::OsString;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use runner_control::backoff_delay;
use runner_manifest::{PodIdentity, Reason, RestartPolicy};
use runner_sandbox::{KILLED_EXIT_CODE, Stop, Storage};
use tokio::time::{Instant, sleep, timeout};

use self::environment::PodFacts;
use self::plan::ContainerPlan;
pub(crate) use self::plan::PodPlan;
use self::sink::Sink;
use crate::files::scratch::PodScratch;
use crate::host::{Fault, Group, Instances};
use crate::message::{ContainerEnd, PodFailure, PodId, PodReason, Report, Termination};

/// The files of a pod that wrote no more than this are dealt with on its own thread.
const QUICK_FILES_BYTES_MAX: u64 = 1 << 20;
/// How long a pod's end waits for its files to be removed. Removal goes on after that.
const CLEANING_WAIT_MAX: Duration = Duration::from_millis(30);

/// A pod that is ready to run.
pub(crate) struct Pod {
    pub group: Arc<Group>,
    pub id: PodId,
    pub identity: PodIdentity,
    pub input: Option<OsString>,
    pub restarts: u32,
    pub delay: Duration,
    pub stop: Stop,
}

/// How a pod's containers, or one of them, came out.
#[derive(Default)]
struct Outcome {
    succeeded: bool,
    /// An ending that has not been reported.
    last: Option<ContainerEnd>,
}

impl Outcome {
    /// Turns a success into a stop, so that no pod succeeds without its output.
    fn overrule(&mut self, reason: Reason) {
        if let (true, Some(end)) = (std::mem::take(&mut self.succeeded), &mut self.last) {
            (end.termination.reason, end.termination.exit_code) = (reason, KILLED_EXIT_CODE.into());
        }
    }
}

impl Pod {
    /// Runs the pod and sends its reports.
    pub async fn run(self) {
        let (group, pod) = (self.group.id, self.id);
        let report = match AssertUnwindSafe(self.try_run()).catch_unwind().await {
            Ok(Ok(report)) => report,
            Ok(Err(fault)) => fault.into_report(group, pod),
            Err(_) => Report::PodLost {
                group,
                pod,
                message: "the runtime panicked".into(),
                suspect: true,
            },
        };
        self.group.finish(pod, report);
    }

    async fn try_run(&self) -> Result<Report, Fault> {
        let plan = self.group.plan(self.identity.index.is_some())?;
        let slots = self.group.reserve()?;
        let run = Run {
            pod: self,
            plan,
            instances: &slots.instances,
            facts: PodFacts::new(&self.group.template, &self.identity, self.input.as_deref()),
            scratch: PodScratch::new(plan.folders.clone()),
            storage: Storage::new(plan.storage_bytes),
        };
        let (mut outcome, mut failure) = run.containers_until_deadline().await;
        if let (Some(_), Some(reason), Ok(outcome)) =
            (&self.group.template.output, self.stop.reason(), &mut outcome)
        {
            outcome.overrule(reason);
        }
        if run.scratch.is_used() || self.group.template.output.is_some() {
            let succeeded = outcome.as_ref().is_ok_and(|outcome| outcome.succeeded);
            failure = run.settle_files(succeeded).await.or(failure);
        }
        let Outcome { succeeded, last } = outcome?;
        let succeeded = succeeded && failure.is_none();
        Ok(Report::PodEnded {
            group: self.group.id,
            pod: self.id,
            succeeded,
            last,
            failure: failure.map(Box::new),
        })
    }

    /// Where its `/out` goes, within the output folder.
    fn output_target(&self) -> PathBuf {
        let has_one_result =
            self.group.template.output.as_ref().is_some_and(|it| it.has_one_result);
        match (&self.input, self.identity.index.or(has_one_result.then_some(0))) {
            (Some(input), _) => input.into(),
            (None, Some(index)) => index.to_string().into(),
            (None, None) => (&self.identity.name).into(),
        }
    }
}

/// A running pod.
struct Run<'a> {
    pod: &'a Pod,
    plan: &'a PodPlan,
    instances: &'a Instances,
    facts: PodFacts<'a>,
    scratch: Arc<PodScratch>,
    storage: Storage,
}

impl Run<'_> {
    async fn containers_until_deadline(&self) -> (Result<Outcome, Fault>, Option<PodFailure>) {
        let mut containers = pin!(self.containers());
        let Some(deadline) = self.pod.group.template.spec.active_deadline() else {
            return (containers.await, None);
        };
        if let Ok(outcome) = timeout(deadline, &mut containers).await {
            return (outcome, None);
        }
        self.pod.stop.stop(Reason::DeadlineExceeded);
        let outcome = containers.await;
        let failure = PodFailure {
            reason: PodReason::DeadlineExceeded,
            message: format!(
                "the pod was active for longer than its deadline of {} s",
                deadline.as_secs()
            ),
        };
        let too_late = outcome.as_ref().is_ok_and(|outcome| !outcome.succeeded);
        (outcome, too_late.then_some(failure))
    }

    async fn containers(&self) -> Result<Outcome, Fault> {
        if !self.pod.delay.is_zero() && !self.pause(self.pod.delay, &self.pod.stop).await {
            return Ok(Outcome::default());
        }
        match (&self.plan.init[..], &self.plan.apps[..]) {
            ([], [only]) => self.with_restarts(only, self.pod.restarts, &self.pod.stop).await,
            // Boxed, so that the usual pod's future stays small.
            _ => Box::pin(self.several_containers()).await,
        }
    }

    async fn several_containers(&self) -> Result<Outcome, Fault> {
        let stop_sidecars = Stop::default();
        let mut sidecars = FuturesUnordered::new();
        let outcome = 'containers: {
            for container in &self.plan.init {
                if container.is_sidecar {
                    sidecars.push(self.with_restarts(container, 0, &stop_sidecars));
                    continue;
                }
                let outcome =
                    beside(&mut sidecars, self.with_restarts(container, 0, &self.pod.stop)).await?;
                if !outcome.succeeded {
                    break 'containers outcome;
                }
                self.report_end(outcome.last, None);
            }
            beside(&mut sidecars, self.app_containers()).await?
        };
        stop_sidecars.stop(self.pod.stop.reason().unwrap_or(Reason::Stopped));
        while let Some(sidecar) = sidecars.next().await {
            self.report_end(sidecar?.last, None);
        }
        Ok(outcome)
    }

    async fn app_containers(&self) -> Result<Outcome, Fault> {
        let running = &AtomicUsize::new(self.plan.apps.len());
        let apps = self.plan.apps.iter().enumerate().map(|(position, container)| async move {
            let restarts = if position == 0 { self.pod.restarts } else { 0 };
            let mut outcome = self.with_restarts(container, restarts, &self.pod.stop).await?;
            if running.fetch_sub(1, Relaxed) > 1 {
                self.report_end(outcome.last.take(), None);
            }
            Ok::<_, Fault>(outcome)
        });
        let outcomes = try_join_all(apps).await?;
        let succeeded = outcomes.iter().all(|outcome| outcome.succeeded);
        Ok(Outcome { succeeded, last: outcomes.into_iter().find_map(|outcome| outcome.last) })
    }

    /// Runs `container` until its policy lets it rest.
    async fn with_restarts(
        &self,
        container: &ContainerPlan,
        mut restarts: u32,
        stop: &Stop,
    ) -> Result<Outcome, Fault> {
        let Pod { group, id, .. } = self.pod;
        let is_alone = self.plan.init.is_empty() && self.plan.apps.len() == 1;
        loop {
            if restarts > 0 || !is_alone {
                let started = Report::ContainerStarted {
                    group: group.id,
                    pod: *id,
                    container: container.index,
                    restarts,
                };
                group.services.outbox.push(started);
            }
            let end = self.start_once(container, stop).await?;
            let succeeded = end.termination.reason == Reason::Completed;
            let again = match container.restart_policy {
                RestartPolicy::Always => true,
                RestartPolicy::OnFailure => !succeeded,
                RestartPolicy::Never => false,
            };
            if !again || stop.reason().is_some() {
                return Ok(Outcome { succeeded, last: Some(end) });
            }
            let delay = backoff_delay(group.template.restart_delay, restarts);
            self.report_end(Some(end), Some(delay));
            // Among several containers, there is no telling whose files are whose.
            if is_alone && let Some(out) = self.scratch.take_output() {
                let storage = self.storage.clone();
                let discard = move || {
                    storage.give_back_contents(&out.folder);
                    drop(out);
                };
                group
                    .services
                    .chores
                    .spawn_blocking(discard)
                    .await
                    .expect("removal does not panic");
            }
            // A container that fails before it runs would otherwise never let go of the thread.
            tokio::task::yield_now().await;
            if !Box::pin(self.pause(delay, stop)).await {
                return Ok(Outcome::default());
            }
            restarts = restarts.saturating_add(1);
        }
    }

    async fn start_once(&self, plan: &ContainerPlan, stop: &Stop) -> Result<ContainerEnd, Fault> {
        let sink = Sink::new(&self.pod.group, self.pod.id, plan.index);
        let began = Instant::now();
        let container = plan.container(
            &self.facts,
            self.scratch.clone(),
            self.storage.clone(),
            sink.clone(),
            stop.clone(),
        );
        let termination = match container {
            Ok(container) => {
                let running = pin!(self.instances.image(&plan.digest).run(container));
                let ending = sink
                    .flushing_during(running)
                    .await
                    .map_err(|fault| Fault::Host(fault.to_string()))?;
                Termination {
                    reason: ending.reason,
                    exit_code: ending.exit_code.into(),
                    message: ending.message,
                    duration: began.elapsed(),
                    fuel_used: ending.fuel_used,
                    memory_peak_bytes: ending.peak_memory_bytes,
                }
            }
            Err(Fault::Pod(message)) => Termination::start_error(message),
            Err(fault) => return Err(fault),
        };
        Ok(ContainerEnd { container: plan.index, termination, output: sink.take() })
    }

    /// Waits for `delay`, and for room for more reports. False if `stop` comes first.
    async fn pause(&self, delay: Duration, stop: &Stop) -> bool {
        let waiting = async {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            poll_fn(|cx| self.pod.group.services.outbox.poll_room(cx)).await;
        };
        tokio::select! {
            biased;
            _ = stop.stopped() => false,
            () = waiting => true,
        }
    }

    fn report_end(&self, end: Option<ContainerEnd>, restart_in: Option<Duration>) {
        let Pod { group, id, .. } = self.pod;
        if let Some(end) = end {
            group.services.outbox.push(Report::ContainerEnded {
                group: group.id,
                pod: *id,
                end,
                restart_in,
            });
        }
    }

    /// Publishes `/out` if the pod `succeeded`, and removes all else that it wrote.
    async fn settle_files(&self, succeeded: bool) -> Option<PodFailure> {
        let (scratch, target) = (self.scratch.clone(), self.pod.output_target());
        let publish = move || if succeeded { scratch.publish(&target).err() } else { None };
        if self.storage.used_bytes() <= QUICK_FILES_BYTES_MAX {
            let failure = publish();
            self.scratch.clean();
            return failure;
        }
        let (scratch, chores) = (self.scratch.clone(), &self.pod.group.services.chores);
        let failure = chores.spawn_blocking(publish).await.expect("publishing does not panic");
        let _ = timeout(CLEANING_WAIT_MAX, chores.spawn_blocking(move || scratch.clean())).await;
        failure
    }
}

/// Runs `main` while the `sidecars`, which only a fault can end, run too.
async fn beside(
    sidecars: &mut FuturesUnordered<impl Future<Output = Result<Outcome, Fault>>>,
    main: impl Future<Output = Result<Outcome, Fault>>,
) -> Result<Outcome, Fault> {
    tokio::select! {
        biased;
        Some(Err(fault)) = sidecars.next() => Err(fault),
        outcome = main => outcome,
    }
}

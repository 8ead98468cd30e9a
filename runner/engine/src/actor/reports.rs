//! Takes in what the executor reports.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use runner_control::{ContainerExit, Count, Counted, PodOutcome, StopCause};
use runner_executor::{ContainerEnd, ContainerIndex, Output, PodFailure, PodId, Report};
use runner_manifest::{Quantity, Reason};
use runner_store::{Cause, Outcome, PodRecord, RunId};

use super::Actor;
use super::run::{Dirt, LivePod, Recorder, Run, Standing, begin_attempt, running_attempt};
use crate::read::pod::{last_attempts, reason};

impl Actor {
    pub(super) fn handle_report(&mut self, report: Report) {
        let Some(&id) = self.groups.get(&report.group()) else { return };
        match report {
            Report::Confined { walls, .. } => {
                self.runs
                    .entry(id)
                    .and_modify(|run| Arc::make_mut(&mut run.tally.history).walls = Some(walls));
            }
            Report::Output { pod, container, output, .. } => {
                self.output(id, pod, container, output)
            }
            Report::ContainerStarted { pod, container, restarts, .. } => {
                self.container_started(id, pod, container, restarts);
            }
            Report::ContainerEnded { pod, end, restart_in, .. } => {
                self.container_ended(id, pod, end, restart_in);
            }
            Report::PodEnded { pod, succeeded, last, failure, .. } => {
                self.pod_ended(id, pod, succeeded, last, failure);
            }
            Report::PodLost { pod, message, suspect, .. } => {
                self.pod_lost(id, pod, message, suspect)
            }
        }
    }

    /// Changes the record of a live pod, unless its run has been removed.
    fn record(
        &mut self,
        id: RunId,
        pod: PodId,
        change: impl FnOnce(&mut Recorder<'_>, &mut PodRecord, Timestamp),
    ) {
        let Some(run) = self.runs.get_mut(&id).filter(|run| run.standing == Standing::Current)
        else {
            return;
        };
        let Some(live) = run.live.get_mut(&pod) else { return };
        let (output_before, fuel_before) =
            (run.tally.usage.output_bytes, run.tally.usage.fuel_used);
        let record = Arc::make_mut(&mut live.record);
        record.version = self.versions.next();
        let (definition, batch) = (&*run.definition, self.committer.batch());
        change(&mut Recorder { definition, tally: &mut run.tally, batch }, record, self.now);

        let usage = &run.tally.usage;
        self.committer.add_bytes(run, usage.output_bytes - output_before);
        self.stats.output_bytes += usage.output_bytes - output_before;
        self.stats.fuel_used = self.stats.fuel_used.saturating_add(usage.fuel_used - fuel_before);
        let too_much =
            usage.output_bytes - run.tally.output_bytes_excused > self.job_output_bytes_max;
        self.committer.touch(id, run, Dirt::Visible);
        if too_much && !run.job().spec.is_suspended() {
            self.suspend_for_output(id);
        } else if too_much {
            run.tally.output_bytes_excused = run.tally.usage.output_bytes;
        }
    }

    fn suspend_for_output(&mut self, id: RunId) {
        let share = Quantity::from_bytes(self.job_output_bytes_max >> 10 << 10);
        let message = format!(
            "its logs have passed {share}, one job's share of the disk; resume it to allow as much again"
        );
        self.notice(id, true, "LogsTooLarge", message);
        self.runs
            .entry(id)
            .and_modify(|run| run.tally.output_bytes_excused = run.tally.usage.output_bytes);
        let suspended = self.edit_job(id, |spec| spec.suspend = Some(true));
        debug_assert!(suspended.is_ok(), "a job with a live pod can be suspended");
    }

    fn output(&mut self, id: RunId, pod: PodId, container: ContainerIndex, output: Output) {
        self.record(id, pod, |recorder, record, now| {
            recorder.output(running_attempt(record, container, now), output);
        });
    }

    fn container_started(
        &mut self,
        id: RunId,
        pod: PodId,
        container: ContainerIndex,
        restarts: u32,
    ) {
        let mut is_restart = false;
        self.record(id, pod, |_, record, now| {
            is_restart = record
                .attempts
                .iter()
                .any(|it| it.container == container && it.restart_in.is_some());
            begin_attempt(record, container, restarts, now);
        });
        if is_restart {
            self.controller.container_restarted(runner_control::PodId(pod), self.now);
        }
    }

    fn container_ended(
        &mut self,
        id: RunId,
        pod: PodId,
        end: ContainerEnd,
        restart_in: Option<Duration>,
    ) {
        let (mut failure, completed) = (None, end.termination.reason == Reason::Completed);
        self.record(id, pod, |recorder, record, now| {
            let attempt = running_attempt(record, end.container, now);
            attempt.restart_in = restart_in;
            recorder.ending(attempt, end);
            let attempts = vec![attempt.clone()];
            let outcome = Some(Outcome::Failed { cause: None, retry_in: restart_in });
            failure = restart_in.map(|_| PodRecord { attempts, outcome, ..record.clone() });
        });
        let (Some(failure), Some(restart_in)) = (failure, restart_in) else { return };
        let restart_at = self.now.checked_add(restart_in).unwrap_or(Timestamp::MAX);
        self.controller.container_failed(runner_control::PodId(pod), restart_at);
        // A sidecar restarts after a success, too.
        if !completed {
            self.runs.entry(id).and_modify(|run| run.add_restart(failure));
        }
    }

    fn pod_ended(
        &mut self,
        id: RunId,
        pod: PodId,
        succeeded: bool,
        last: Option<ContainerEnd>,
        failure: Option<Box<PodFailure>>,
    ) {
        self.record(id, pod, |recorder, record, now| {
            if let Some(end) = last {
                recorder.ending(running_attempt(record, end.container, now), end);
            }
        });
        let Some(run) = self.runs.get_mut(&id) else { return };
        let Some(live) = run.live.remove(&pod) else { return };
        let pod = runner_control::PodId(pod);
        let counted = if succeeded {
            self.controller.pod_ended(pod, PodOutcome::Succeeded, self.now)
        } else {
            let pod_name = &run.definition.identity(run.job(), &live.record).name;
            let exits = &exits(run, &live.record);
            self.controller.pod_ended(pod, PodOutcome::Failed { pod_name, exits }, self.now)
        };
        let cause =
            failure.map(|it| Cause { reason: it.reason.as_str().into(), message: it.message });
        let outcome = outcome(counted, live.stop, cause);
        self.keep(id, live, outcome);
    }

    fn pod_lost(&mut self, id: RunId, pod: PodId, message: String, suspect: bool) {
        let Some(live) = self.runs.get_mut(&id).and_then(|run| run.live.remove(&pod)) else {
            return;
        };
        self.stats.pods_lost += 1;
        self.touch(id, Dirt::Durable);
        let counted =
            self.controller.pod_lost(runner_control::PodId(pod), &message, suspect, self.now);
        if !suspect {
            self.prepare_if_needed(id);
        }
        if let Some(Counted { count: Count::Failed, retry_in, .. }) = counted {
            let cause = Some(Box::new(Cause { reason: "WorkerLost".into(), message }));
            self.keep(id, live, Outcome::Failed { cause, retry_in });
        }
    }

    /// Gives an ended pod's record to the store.
    fn keep(&mut self, id: RunId, pod: LivePod, outcome: Outcome) {
        let Some(run) = self.runs.get_mut(&id).filter(|run| run.standing == Standing::Current)
        else {
            return;
        };
        let mut record = Arc::unwrap_or_clone(pod.record);
        (record.ordinal, record.version) = (run.tally.pods_ended, self.versions.next());
        record.outcome = Some(outcome);
        run.tally.pods_ended += 1;
        match record.outcome {
            Some(Outcome::Succeeded) => {
                self.stats.pods_succeeded += 1;
                self.committer.flush_first(&run.written_roots);
            }
            Some(Outcome::Failed { .. }) => {
                self.stats.pods_failed += 1;
                *run.tally.usage.failures.entry(reason(&record).into()).or_default() += 1;
            }
            _ => self.stats.pods_stopped += 1,
        }
        self.committer.touch(id, run, Dirt::Durable);
        self.committer.batch().add_pod(id, &record);
    }
}

fn outcome(counted: Option<Counted>, stop: Option<StopCause>, cause: Option<Cause>) -> Outcome {
    let Some(Counted { count, retry_in, .. }) = counted else { return Outcome::Stopped };
    let cause = match (count, stop) {
        (Count::Succeeded, _) => return Outcome::Succeeded,
        (_, None | Some(StopCause::PodDeleted)) => cause,
        // It may have been waiting to restart, with another reason in its container.
        (_, Some(StopCause::DeadlineExceeded)) => Some(Cause {
            reason: Reason::DeadlineExceeded.as_str().into(),
            message: "the job was active longer than its deadline".into(),
        }),
        (Count::Failed, Some(_)) => cause,
        (Count::NotCounted, Some(_)) => return Outcome::Stopped,
    };
    Outcome::Failed { cause: cause.map(Box::new), retry_in }
}

/// The exit codes that `podFailurePolicy` looks at.
fn exits<'a>(run: &'a Run, pod: &PodRecord) -> Vec<ContainerExit<'a>> {
    let spec = &run.job().spec.template.spec;
    let exit = |(position, container): (usize, &'a runner_manifest::Container)| {
        let attempt =
            last_attempts(pod).find(|attempt| position == usize::from(attempt.container))?;
        let exit_code = attempt.ending.as_ref()?.exit_code;
        Some(ContainerExit {
            name: &container.name,
            exit_code,
            init: position < spec.init_containers.len(),
        })
    };
    spec.all_containers().enumerate().filter_map(exit).collect()
}

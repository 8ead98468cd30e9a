//! Carries out what the controller decides.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use runner_control::{Action, Notice, PodId, PodStart, StopCause, Verdict, restarts_in_place};
use runner_executor::{Command, Entries, GroupId, PodTemplate};
use runner_manifest::{Object, Reason, RestartPolicy};
use runner_store::{PodRecord, RunId};

use super::run::{Dirt, LivePod, Run, begin_attempt};
use super::{Actor, job_id, run_id};

impl Actor {
    /// Says whether it gave the controller a new input.
    pub(super) fn handle_action(&mut self, action: Action) -> bool {
        match action {
            Action::StartPod(start) => self.start_pod(&start),
            Action::StopPod { job, pod, cause } => self.stop_pod(run_id(job), pod, cause),
            Action::Prepare { job, granted } => return self.prepare(run_id(job), granted),
            Action::Expired { job } => self.expire(run_id(job)),
            Action::Gone { job } => self.forget(run_id(job)),
            Action::Notice { job, notice } => self.pass_on(run_id(job), notice),
        }
        false
    }

    fn start_pod(&mut self, start: &PodStart) {
        let id = run_id(start.job);
        let group = self.runs[&id].group.map_or_else(|| self.open_group(id), |(group, _)| group);
        let run = self.runs.get_mut(&id).expect("the controller's jobs are the actor's");
        let mut record = PodRecord {
            sequence: start.sequence,
            ordinal: 0,
            version: self.versions.next(),
            index: start.index,
            index_failures: start.index_failures,
            started_at: self.now,
            outcome: None,
            attempts: Vec::with_capacity(1),
        };
        let spec = &run.job().spec.template.spec;
        let backs_off = !start.delay.is_zero();
        if backs_off {
            // It takes over the wait of a pod that was lost, so its first start is a restart.
            let first_app = spec.init_containers.len().try_into().unwrap_or_default();
            begin_attempt(&mut record, first_app, start.restarts, self.now);
            record.attempts[0].restart_in = Some(start.delay);
        } else if spec.all_containers().nth(1).is_none() {
            // The executor does not report the first start of a pod's only container.
            begin_attempt(&mut record, 0, start.restarts, self.now);
        }
        self.commands.push(Command::Start {
            group,
            pod: start.pod.0,
            identity: run.definition.identity(run.job(), &record),
            input: run.definition.input(start.index).map(|path| path.into()),
            restarts: start.restarts + u32::from(backs_off),
            delay: start.delay,
            isolate: start.isolate,
        });
        run.live.insert(start.pod.0, LivePod { record: Arc::new(record), stop: None });
        self.stats.pods_started += 1;
        // Pods that are stopping hold their places in the pool while others replace them.
        if run.group.is_some_and(|(_, pods_max)| run.live.len() > pods_max as usize) {
            let start = self.commands.pop();
            self.resize_group(id);
            self.commands.extend(start);
        }
    }

    fn stop_pod(&mut self, id: RunId, pod: PodId, cause: StopCause) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let (Some((group, _)), Some(live)) = (run.group, run.live.get_mut(&pod.0)) else { return };
        live.stop.get_or_insert(cause);
        let past_deadline = cause == StopCause::DeadlineExceeded;
        let reason = if past_deadline { Reason::DeadlineExceeded } else { Reason::Stopped };
        self.commands.push(Command::Stop { group, pod: pod.0, reason });
    }

    fn open_group(&mut self, id: RunId) -> GroupId {
        let (group, pods_max) = (self.versions.next(), self.controller.pods_max(job_id(id)).max(1));
        let template = Arc::new(self.template(&self.runs[&id]));
        self.commands.push(Command::Open { group, template, pods_max });
        self.groups.insert(group, id);
        self.runs.entry(id).and_modify(|run| run.group = Some((group, pods_max)));
        group
    }

    /// Makes the instance pool of a run follow its parallelism and the pool.
    pub(super) fn resize_group(&mut self, id: RunId) {
        let Some(Run { group: Some((group, size)), live, .. }) = self.runs.get_mut(&id) else {
            return;
        };
        let live = live.len().try_into().unwrap_or(u32::MAX);
        let pods_max = self.controller.pods_max(job_id(id)).max(live).max(1);
        if std::mem::replace(size, pods_max) != pods_max {
            self.commands.push(Command::Resize { group: *group, pods_max });
        }
    }

    /// Frees the worker and scratch space of a run that has no live pod.
    pub(super) fn close_group(&mut self, id: RunId) {
        let run = self.runs.get_mut(&id).filter(|run| run.live.is_empty());
        if let Some((group, _)) = run.and_then(|run| run.group.take()) {
            self.groups.remove(&group);
            self.commands.push(Command::Close { group });
        }
    }

    fn template(&self, run: &Run) -> PodTemplate {
        let (job, pins) = (run.job(), &run.definition.pins);
        let mut spec = job.pod_spec().into_owned();
        if !restarts_in_place(job) {
            spec.restart_policy = Some(RestartPolicy::Never);
        }
        let (mut config_maps, mut secrets) = (BTreeMap::new(), BTreeMap::new());
        for (kept, _) in run.definition.pinned_objects.iter().filter_map(|it| self.pinned.get(it)) {
            let name = kept.object.name().to_owned();
            match &*kept.object {
                Object::ConfigMap(config_map) => {
                    config_maps.insert(name, entries(config_map.entries()))
                }
                Object::Secret(secret) => secrets.insert(name, entries(secret.entries())),
                _ => None,
            };
        }
        PodTemplate {
            metadata: job.pod_template_metadata(),
            spec,
            images: pins.images.clone(),
            config_maps,
            secrets,
            host_volumes: pins.host_volumes.clone(),
            each: pins.each.as_ref().map(|inputs| inputs.base.clone()),
            stdin: job.stdin().map(Into::into),
            output: pins.output.clone(),
            restart_delay: job.backoff(),
            host_functions: job.host_functions().map(Into::into).collect(),
            share_key: run.share_key,
        }
    }

    fn pass_on(&mut self, id: RunId, notice: Notice) {
        match notice {
            Notice::Waiting(waiting) => {
                let message = format!("{}: {}", waiting.verdict, waiting.reason);
                self.notice(id, waiting.verdict == Verdict::Exception, "Waiting", message);
            }
            Notice::Suspended => self.notice(id, false, "Suspended", "Job suspended"),
            Notice::Resumed => self.notice(id, false, "Resumed", "Job resumed"),
            Notice::Retried => {
                self.runs.entry(id).and_modify(|run| run.begin_retry(self.versions.next()));
                self.notice(id, false, "Retried", "Running what did not succeed");
            }
            Notice::Finished { succeeded, reason, message } => {
                self.notice(id, !succeeded, if succeeded { "Completed" } else { &reason }, message);
                self.runs.entry(id).and_modify(|run| run.preparation.cancel());
                self.close_group(id);
                self.committer.hurry();
            }
        }
    }

    /// Adds to the list of a run's events.
    pub(super) fn notice(
        &mut self,
        id: RunId,
        warning: bool,
        reason: &str,
        message: impl Into<String>,
    ) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let (version, message) = (self.versions.next(), message.into());
        let job = &run.job().metadata.name;
        if warning {
            tracing::warn!(job, reason, message = ?message);
        } else {
            tracing::debug!(job, reason, message = ?message);
        }
        run.add_notice(crate::Notice {
            version,
            time: self.now,
            warning,
            reason: reason.into(),
            message,
        });
        self.touch(id, Dirt::Durable);
    }
}

fn entries<'a>(data: impl Iterator<Item = (&'a str, &'a [u8])>) -> Entries {
    Entries(data.map(|(key, value)| (key.to_owned(), Bytes::copy_from_slice(value))).collect())
}

//! Carries out an apply that has been decided.

use std::path::PathBuf;
use std::sync::Arc;

use runner_control::JobSetup;
use runner_executor::{HostPath, references};
use runner_manifest::{Job, Kind, Object};
use runner_store::RunId;

use super::decide::{Plan, Step};
use super::run::{Dirt, Run, Standing};
use super::{Actor, job_id, run_id};
use crate::clock::Clock;
use crate::definition::{Definition, Name, Pins};
use crate::documents::{ForJobs, Spec, Tally};
use crate::resolve::Resolved;
use crate::{Applied, ApplyMode, Cursor, Effect, Error};

/// The earlier runs that are kept for each name and folder.
const HISTORY_RUNS_MAX: usize = 3;

impl Actor {
    /// Says what an apply would do.
    pub fn rehearse(&mut self, resolved: Resolved, mode: ApplyMode) -> Result<Vec<Applied>, Error> {
        Ok(self.decide(resolved.items, mode)?.steps.iter().map(answer).collect())
    }

    pub fn apply(
        &mut self,
        resolved: Resolved,
        mode: ApplyMode,
        will_follow: bool,
    ) -> Result<Vec<Applied>, Error> {
        if let Some(fault) = self.committer.fault() {
            return Err(fault.into());
        }
        if self.groups.is_empty() && self.controller.next_deadline().is_none() {
            // Nothing is being timed, so the clock can follow a wall clock that was set.
            self.clock = Clock::set();
            self.now = self.clock.now();
        }
        let Plan { mut steps, job_order } = self.decide(resolved.items, mode)?;
        let mut applied: Vec<_> = steps.iter().map(answer).collect();
        for (step, applied) in steps.iter_mut().zip(&mut applied) {
            if step.item.object.kind() != Kind::Job && step.effect != Effect::Unchanged {
                let for_jobs = step
                    .item
                    .pins
                    .take()
                    .map(|pins| ForJobs { origin: step.item.origin.clone(), pins });
                applied.object = self.put_object(step.item.object.clone(), for_jobs);
            }
        }
        // All old runs retire first, or a new dependency would revive one that is about to go.
        let retired: Vec<_> = steps.iter().map(|step| self.retire(step)).collect();
        let share_key = self.versions.next();
        for position in job_order {
            let step = &mut steps[position];
            let (run, cursor) = match step.existing.filter(|_| step.new_job().is_none()) {
                Some(run) => (run, self.join(run, step)),
                None => (self.start(step, retired[position].number, share_key), Cursor::default()),
            };
            if will_follow {
                self.await_follower(run);
            }
            (applied[position].run, applied[position].cursor) = (Some(run), cursor);
        }
        self.repoint_dependants(&steps, &retired);
        Ok(applied)
    }

    /// Makes the run that `step` succeeds history, or removes it if it has not finished.
    fn retire(&mut self, step: &Step) -> Retired {
        let Some(old) = step.existing.filter(|_| step.new_job().is_some()) else {
            return Retired::default();
        };
        let dependants = self.controller.dependants(job_id(old)).into_iter().map(run_id).collect();
        let retired = Retired { number: self.runs[&old].definition.number, dependants };
        if step.effect == Effect::Replaced {
            self.remove_run(old);
            return retired;
        }
        self.stage(old);
        self.runs.entry(old).and_modify(|run| run.standing = Standing::History);
        self.controller.remove_job(job_id(old), self.now);
        let folder = &self.runs[&old].definition.folder;
        let runs = self.runs_by_name[&Name::of(step.item.object.metadata())].iter().rev();
        let of_folder = runs.filter(|id| self.runs[id].definition.folder == *folder);
        for id in of_folder.skip(HISTORY_RUNS_MAX).copied().collect::<Vec<_>>() {
            self.remove_run(id);
        }
        retired
    }

    fn await_follower(&mut self, id: RunId) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let job = run.job();
        if job.spec.ttl_after_finished().is_some() || job.metadata.controller().is_some() {
            run.tally.is_awaited = true;
            self.touch(id, Dirt::Durable);
        }
    }

    fn join(&mut self, id: RunId, step: &Step) -> Cursor {
        let cursor = Cursor::joining(self.runs[&id].tally.pods_ended, self.versions.next());
        if let Some(job) = step.item.object.as_job().filter(|_| step.effect != Effect::Unchanged) {
            self.update_job(id, job.clone());
        }
        cursor
    }

    fn start(&mut self, step: &mut Step, last_number: u32, share_key: u64) -> RunId {
        let job = step.item.object.as_job().expect("the step is a job's").clone();
        let (folder, pins) =
            (step.item.origin.folder.clone(), step.item.pins.take().unwrap_or_default());
        self.add_run(job, last_number + 1, folder, pins, share_key)
    }

    /// Keeps a CronJob's job that was refused as one that has failed, with the reason.
    pub fn record_refused(&mut self, job: Job, message: &str) -> Result<(), Error> {
        let mut object = Object::Job(job);
        // What is invalid about it is in the message.
        let _ = object.check();
        self.make_new(&mut object);
        let Object::Job(job) = object else { unreachable!("it was made from a job") };
        if self.current_run(&Name::of(&job.metadata)).is_none() {
            let id = self.add_run(job, 1, None, Pins::default(), 0);
            self.controller.fail_job(job_id(id), "Refused", message, self.now);
        }
        Ok(())
    }

    fn add_run(
        &mut self,
        job: Job,
        number: u32,
        folder: Option<PathBuf>,
        pins: Pins,
        share_key: u64,
    ) -> RunId {
        let id = RunId(self.versions.next());
        let mut definition = Definition::new(id, number, folder, pins, share_key);
        self.pin_references(&job, &mut definition);
        let spec = Spec { job: Arc::new(job), version: id.0 };
        self.committer.documents().definition(&definition);
        self.committer.documents().spec(id, &spec);
        let run = Run::new(definition, spec, Tally::default(), Standing::Current);

        let mut setup = JobSetup::new(run.job());
        let namespace = run.job().metadata.namespace();
        let after =
            run.job().after().filter_map(|name| self.current_run(&Name::new(namespace, name)));
        setup.after = after.map(job_id).collect();
        setup.preparation = self.preparation_need(&run);
        self.controller.add_job(job_id(id), setup, None, self.now);
        tracing::debug!(job = run.job().metadata.name, run = number, "accepted");
        self.enlist(run);
        self.touch(id, Dirt::Durable);
        id
    }

    /// Lists a run, and counts what it keeps.
    pub(super) fn enlist(&mut self, run: Run) {
        let definition = &run.definition;
        self.runs_by_name.entry(Name::of(&run.job().metadata)).or_default().push(definition.id);
        for version in &definition.pinned_objects {
            self.pinned.entry(*version).and_modify(|(_, runs)| *runs += 1);
        }
        self.keep_blobs(&definition.pins);
        self.runs.insert(definition.id, run);
    }

    /// Has a run keep its ConfigMaps and Secrets as they are now, and finds its claims.
    fn pin_references(&mut self, job: &Job, definition: &mut Definition) {
        let (spec, namespace) = (&job.spec.template.spec, job.metadata.namespace());
        for reference in references(spec) {
            let Some(kept) =
                self.objects.get(&(reference.kind, Name::new(namespace, &reference.name)))
            else {
                continue;
            };
            if let Object::PersistentVolumeClaim(claim) = &*kept.object {
                let is_its = |it: &&runner_manifest::Volume| {
                    it.persistent_volume_claim
                        .as_ref()
                        .is_some_and(|it| it.claim_name == reference.name)
                };
                let volumes = spec.volumes.iter().filter(is_its);
                let folder = HostPath::new(&claim.status.path, "");
                definition
                    .pins
                    .host_volumes
                    .extend(volumes.map(|it| (it.name.clone(), folder.clone())));
            } else if !definition.pinned_objects.contains(&kept.version) {
                definition.pinned_objects.push(kept.version);
                self.pinned.entry(kept.version).or_insert_with(|| {
                    self.committer.documents().pinned(kept.version, Some(kept));
                    (kept.clone(), 0)
                });
            }
        }
    }

    /// Has the jobs that go on wait for the new runs of their dependencies.
    fn repoint_dependants(&mut self, steps: &[Step], retired: &[Retired]) {
        let mut reruns = std::collections::HashMap::new();
        let mut links = Vec::new();
        for (step, retired) in steps.iter().zip(retired) {
            let name = Name::of(step.item.object.metadata());
            if let Some((old, new)) = step.new_job().and(step.existing.zip(self.current_run(&name)))
            {
                links.extend(retired.dependants.iter().map(|dependant| (*dependant, old, new)));
                reruns.insert(name, (old, new));
            }
        }
        for step in steps.iter().filter(|step| step.new_job().is_none()) {
            let Some((job, id)) = step.item.object.as_job().zip(step.existing) else { continue };
            let after = job
                .after()
                .filter_map(|name| reruns.get(&Name::new(job.metadata.namespace(), name)));
            links.extend(after.map(|(old, new)| (id, *old, *new)));
        }
        for (dependant, old, new) in links {
            if self.runs.get(&dependant).is_some_and(|run| run.standing == Standing::Current) {
                self.controller.repoint(job_id(dependant), job_id(old), job_id(new), self.now);
            }
        }
    }
}

/// What a new run takes over from the one before it.
#[derive(Default)]
struct Retired {
    number: u32,
    dependants: Vec<RunId>,
}

fn answer(step: &Step) -> Applied {
    Applied {
        object: step.item.object.clone(),
        effect: step.effect,
        run: None,
        cursor: Cursor::default(),
    }
}

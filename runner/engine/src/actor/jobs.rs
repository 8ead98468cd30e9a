//! Requests about one job that exists.

use std::sync::Arc;

use runner_control::PodId;
use runner_manifest::{Job, JobSpec, Kind, Object, validate_update};
use runner_store::RunId;

use super::run::{Dirt, Run, Standing};
use super::{Actor, job_id};
use crate::definition::Name;
use crate::documents::Spec;
use crate::{Cursor, Error, Refusal};

impl Actor {
    pub(super) fn current_run(&self, name: &Name) -> Option<RunId> {
        let last = *self.runs_by_name.get(name)?.last()?;
        (self.runs[&last].standing == Standing::Current).then_some(last)
    }

    pub(super) fn current(&self, id: RunId) -> Result<&Run, Error> {
        let run = self.runs.get(&id).ok_or_else(|| Error::not_found(Kind::Job, &id.to_string()))?;
        let name = &run.job().metadata.name;
        match run.standing {
            Standing::Current => Ok(run),
            Standing::History => Err(Error::Conflict(format!("job {name:?} has run again since"))),
            Standing::Removed => Err(Error::not_found(Kind::Job, name)),
        }
    }

    pub fn edit_job(&mut self, id: RunId, edit: impl FnOnce(&mut JobSpec)) -> Result<(), Error> {
        let old = self.current(id)?.job();
        let mut job = old.clone();
        edit(&mut job.spec);
        if job == *old {
            return Ok(());
        }
        if self.is_finished(id) {
            return Err(Error::Conflict(format!("job {:?} has finished", old.metadata.name)));
        }
        let mut new = Object::Job(job);
        if let Err(invalid) =
            new.check().and_then(|_| validate_update(&Object::Job(old.clone()), &new))
        {
            let refusals =
                invalid.problems.into_iter().map(|problem| Refusal { object: 0, problem });
            return Err(Error::Refused(refusals.collect()));
        }
        let Object::Job(job) = new else { unreachable!("it was made from a job") };
        self.update_job(id, job);
        Ok(())
    }

    /// Takes a form of the job that differs only in what is mutable.
    pub(super) fn update_job(&mut self, id: RunId, mut job: Job) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        job.metadata.generation += u64::from(job.spec != run.job().spec);
        self.controller.update_job(job_id(id), &job, self.now);
        run.spec = Spec { job: Arc::new(job), version: self.versions.next() };
        self.committer.documents().spec(id, &run.spec);
        self.touch(id, Dirt::Durable);
        self.resize_group(id);
    }

    pub fn cancel(&mut self, id: RunId) -> Result<(), Error> {
        self.current(id)?;
        self.controller.fail_job(job_id(id), "Cancelled", "Job was cancelled", self.now);
        Ok(())
    }

    pub fn retry(&mut self, id: RunId) -> Result<Cursor, Error> {
        let run = self.current(id)?;
        let (name, pods_ended) = (run.job().metadata.name.clone(), run.tally.pods_ended);
        let refuse = |why: String| Error::Conflict(format!("cannot retry job {name:?}: {why}"));
        if run.definition.pins.images.is_empty() {
            return Err(refuse("it was refused; run its CronJob again".into()));
        }
        self.controller.retry_job(job_id(id), self.now).map_err(|why| refuse(why.to_string()))?;
        self.prepare_if_needed(id);
        Ok(Cursor { results_from: pods_ended, ..Cursor::joining(pods_ended, self.versions.next()) })
    }

    pub fn delete_pod(&mut self, id: RunId, sequence: u64) -> Result<(), Error> {
        let mut live = self.runs.get(&id).into_iter().flat_map(|run| &run.live);
        let Some((pod, _)) = live.find(|(_, pod)| pod.record.sequence == sequence) else {
            return Err(Error::Conflict(
                "the pod has ended, and its record stays until its job is deleted".into(),
            ));
        };
        self.controller.delete_pod(PodId(*pod), self.now);
        Ok(())
    }
}

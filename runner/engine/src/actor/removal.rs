//! Removes jobs and other objects: on request, for their age, or to make room.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use runner_manifest::{Kind, Object};
use runner_store::RunId;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::run::{Dirt, Run, Standing};
use super::{Actor, job_id};
use crate::definition::Name;
use crate::read::catalog::Edit;
use crate::runner::unblock;
use crate::{Error, Runner, claims};

/// An expired job stays this much longer, so that a watcher sees how it ended, and then for as
/// long as somebody is reading it.
const EXPIRY_GRACE: Duration = Duration::from_millis(500);

/// It stays this much longer for the one who applied it to come, or to come back after a crash.
const AWAITED_GRACE: Duration = Duration::from_secs(60);

/// A store in memory makes room when less than this share of it is free.
const MEMORY_FREE_PERCENT_MIN: u64 = 40;

#[derive(Default)]
pub(super) struct Removals {
    /// Each with the end of its grace.
    expired: BTreeMap<RunId, Instant>,
    look_at: Option<Instant>,
    /// Each is dropped when its run's last pod has stopped.
    until_gone: HashMap<RunId, oneshot::Sender<()>>,
    pub blobs_were_released: bool,
}

impl Removals {
    pub fn due_at(&self) -> Option<Instant> {
        self.look_at
    }

    /// Ends the grace of the jobs that expired while no engine ran.
    pub fn end_grace(&mut self) {
        let now = Instant::now();
        self.expired.values_mut().for_each(|at| *at = now);
        self.look_at = self.look_at.map(|_| now);
    }
}

/// What is left to wait for, and to do, once the actor has taken a deletion.
#[derive(Default)]
pub(crate) struct Deletion {
    gone: Vec<oneshot::Receiver<()>>,
    frees_claim: bool,
    frees_blobs: bool,
}

impl Deletion {
    pub async fn finish(self, runner: &Runner) -> Result<(), Error> {
        // Before the commit, for which this may have to make the room.
        if self.frees_claim {
            let shared = Arc::clone(&runner.shared);
            unblock(move || claims::empty_bin(shared.resolver.state_dir.as_deref())).await??;
        }
        runner.change(|_| Ok(())).await?;
        for gone in self.gone {
            let _dropped = gone.await;
        }
        // Logs are freed by the commit after the one that removed their job.
        runner.change(|_| Ok(())).await?;
        if self.frees_blobs { runner.collect_images().await } else { Ok(()) }
    }
}

impl Actor {
    pub fn delete_run(&mut self, id: RunId) -> Result<Deletion, Error> {
        let name = Name::of(&self.current(id)?.job().metadata);
        self.delete(Kind::Job, &name)
    }

    pub fn delete(&mut self, kind: Kind, name: &Name) -> Result<Deletion, Error> {
        let mut deletion = Deletion::default();
        let jobs = match kind {
            Kind::Job if self.current_run(name).is_some() => vec![name.clone()],
            Kind::Job => return Err(Error::not_found(kind, &name.name)),
            _ => self.delete_object(kind, name, &mut deletion)?,
        };
        for name in jobs {
            if let Some(id) = self.current_run(&name) {
                let (gone, when_gone) = oneshot::channel();
                self.removals.until_gone.insert(id, gone);
                deletion.gone.push(when_gone);
            }
            self.remove_job(&name);
        }
        deletion.frees_blobs = mem::take(&mut self.removals.blobs_were_released);
        Ok(deletion)
    }

    /// Gives the names of the jobs that go with the object.
    fn delete_object(
        &mut self,
        kind: Kind,
        name: &Name,
        deletion: &mut Deletion,
    ) -> Result<Vec<Name>, Error> {
        let kept = self.object(kind, name)?.clone();
        match &*kept.object {
            Object::Queue(_) => {
                self.controller
                    .remove_queue(&name.name)
                    .map_err(|error| Error::Conflict(error.to_string()))?;
            }
            Object::PersistentVolumeClaim(claim) => {
                if let Some(run) = self.user_of(claim.status.path.as_ref()) {
                    let (claim, job) = (&name.name, &run.job().metadata.name);
                    return Err(Error::Conflict(format!(
                        "claim {claim:?} is used by job {job:?}, which has not finished"
                    )));
                }
                claims::discard(claim)?;
                deletion.frees_claim = true;
            }
            _ => {}
        }
        self.objects.remove(&(kind, name.clone()));
        kept.for_jobs.iter().for_each(|for_jobs| self.release_blobs(&for_jobs.pins));
        self.committer.documents().object(kind, name, None);
        self.committer.show(Edit::ObjectRemoved(kind, name.clone(), self.versions.next()));
        if kind != Kind::CronJob {
            return Ok(Vec::new());
        }
        let uid = &kept.object.metadata().uid;
        let jobs = self
            .runs
            .values()
            .filter(|run| run.standing == Standing::Current)
            .map(|run| &run.job().metadata);
        Ok(jobs
            .filter(|job| job.controller().is_some_and(|owner| owner.uid == *uid))
            .map(Name::of)
            .collect())
    }

    fn user_of(&self, claim_folder: &Path) -> Option<&Run> {
        self.runs.values().find(|run| {
            let mut volumes = run.definition.pins.host_volumes.values();
            volumes.any(|volume| volume.root == claim_folder)
                && !self.is_finished(run.definition.id)
        })
    }

    /// Removes a job with its history, oldest first so that no earlier run is ever the job.
    fn remove_job(&mut self, name: &Name) {
        for id in self.runs_by_name.get(name).cloned().unwrap_or_default() {
            self.remove_run(id);
        }
    }

    /// Removes a run from the store now, and from memory once its pods have stopped.
    pub(super) fn remove_run(&mut self, id: RunId) {
        let Some(run) = self.runs.get_mut(&id) else { return };
        let standing = mem::replace(&mut run.standing, Standing::Removed);
        run.preparation.cancel();
        run.group.inspect(|(group, _)| self.committer.release(*group));
        let (definition, name) = (Arc::clone(&run.definition), Name::of(&run.job().metadata));
        tracing::debug!(job = name.name, run = definition.number, "removed");
        let ids = self.runs_by_name.get_mut(&name).expect("every run is listed by name");
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            self.runs_by_name.remove(&name);
        }
        for version in &definition.pinned_objects {
            let Some((_, runs)) = self.pinned.get_mut(version) else { continue };
            *runs -= 1;
            if *runs == 0 {
                self.pinned.remove(version);
                self.committer.documents().pinned(*version, None);
            }
        }
        self.release_blobs(&definition.pins);
        self.committer.documents().remove_run(id);
        self.committer.show(Edit::RunRemoved(id, self.versions.next()));
        match standing {
            Standing::Current => self.controller.remove_job(job_id(id), self.now),
            _ => self.forget(id),
        }
    }

    /// The controller has forgotten a run, whose last pod has stopped.
    pub(super) fn forget(&mut self, id: RunId) {
        self.close_group(id);
        self.removals.until_gone.remove(&id);
        if self.runs.get(&id).is_some_and(|run| run.standing == Standing::Removed) {
            self.runs.remove(&id);
        }
    }

    /// Whether a job has finished and nobody is reading any of its runs.
    fn is_dispensable(&self, name: &Name) -> bool {
        let runs = self.runs_by_name.get(name).map_or(&[][..], Vec::as_slice);
        runs.iter().all(|id| self.is_finished(*id) && !self.runs[id].definition.is_leased())
    }

    /// Has a finished job removed once nobody needs it.
    pub fn expire(&mut self, id: RunId) {
        let at = *self.removals.expired.entry(id).or_insert(Instant::now() + EXPIRY_GRACE);
        self.removals.look_at.get_or_insert(at);
    }

    /// Those who applied these runs have been given their ends.
    pub fn mark_delivered(&mut self, runs: &[RunId]) {
        for id in runs {
            if self.runs.get_mut(id).is_some_and(|run| mem::take(&mut run.tally.is_awaited)) {
                self.touch(*id, Dirt::Durable);
            }
        }
    }

    pub(super) fn remove_expired(&mut self) {
        let Some(now) = self.removals.look_at.map(|_| Instant::now()) else { return };
        if self.removals.look_at.is_some_and(|at| at > now) {
            return;
        }
        for (id, at) in mem::take(&mut self.removals.expired) {
            // It may have been retried, run again or deleted since.
            let Some(run) = self.current(id).ok().filter(|_| self.is_finished(id)) else {
                continue;
            };
            let name = Name::of(&run.job().metadata);
            let at_last = if run.tally.is_awaited { at + AWAITED_GRACE } else { at };
            if at_last <= now && self.is_dispensable(&name) {
                self.remove_job(&name);
            } else {
                self.removals.expired.insert(id, at);
            }
        }
        self.removals.look_at =
            (!self.removals.expired.is_empty()).then_some(now + EXPIRY_GRACE / 2);
        self.settle();
    }

    /// After a commit: frees modules that nothing keeps, and makes room in a store in memory.
    pub(super) fn tidy_up(&mut self) {
        if mem::take(&mut self.removals.blobs_were_released) {
            self.spawn(|runner| async move {
                if let Err(error @ Error::Image(_)) = runner.collect_images().await {
                    tracing::warn!(%error, "cannot free unused modules");
                }
            });
        }
        let is_short = |space: runner_store::Space| {
            space.free_bytes < space.capacity_bytes / 100 * MEMORY_FREE_PERCENT_MIN
        };
        // What was last removed counts as used until it has been swept.
        if self.shared.resolver.state_dir.is_some()
            || self.committer.sweep_is_due()
            || !self.shared.store.space().is_ok_and(is_short)
        {
            return;
        }
        let names = self.runs_by_name.iter().filter(|(name, _)| self.is_dispensable(name));
        let mut oldest: Vec<_> =
            names.map(|(name, ids)| (ids.last().copied(), name.clone())).collect();
        oldest.sort_unstable();
        // The commit of these shows whether more have to go.
        for (_, name) in &oldest[..oldest.len().div_ceil(8)] {
            self.remove_job(name);
        }
    }
}

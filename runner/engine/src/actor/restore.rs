//! Takes up what a store holds. Pods that were live are not in it, and so run again uncharged.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use runner_control::JobSetup;

use super::commit::Committer;
use super::run::{Run, Standing};
use super::{Actor, Parts, Versions, job_id};
use crate::Error;
use crate::clock::Clock;
use crate::definition::Name;
use crate::documents::{Checkpoint, Stored};
use crate::read::catalog::{Catalog, Edit};

impl Actor {
    pub fn restore(parts: Parts, stored: Stored) -> Result<Self, Error> {
        let versions = stored.runs.iter().map(|(_, _, checkpoint)| checkpoint.version);
        let last_version = versions.chain(stored.objects.iter().map(|kept| kept.version)).max();
        let mut actor = Actor::new(parts, last_version.unwrap_or(0))?;

        let mut edits = Vec::new();
        for kept in stored.objects {
            edits.push(Edit::Object(Arc::clone(&kept.object), kept.version));
            actor.enlist_object(kept);
        }
        actor.pinned.extend(stored.pinned.into_iter().map(|kept| (kept.version, (kept, 0))));
        let names = stored
            .runs
            .iter()
            .map(|(definition, spec, _)| (Name::of(&spec.job.metadata), definition.id));
        let latest: HashMap<_, _> = names.collect();
        for (definition, spec, checkpoint) in stored.runs {
            let Checkpoint { version, state, final_status, tally } = checkpoint;
            let (id, pods_started) = (definition.id, state.pods_started());
            let is_current = latest[&Name::of(&spec.job.metadata)] == id;
            let run = Run::new(
                definition,
                spec,
                tally,
                if is_current { Standing::Current } else { Standing::History },
            );
            if is_current {
                let mut setup = JobSetup::new(run.job());
                setup.preparation = actor.preparation_need(&run);
                actor.controller.add_job(job_id(id), setup, Some(state), actor.now);
            }
            let status = actor.controller.status(job_id(id)).or(final_status).unwrap_or_default();
            edits.push(Edit::Run(run.snapshot(status, pods_started, version)));
            actor.enlist(run);
        }
        let catalog = Catalog::restored(edits, actor.versions.next());
        *actor.shared.catalog.write().unwrap_or_else(PoisonError::into_inner) = catalog;
        actor.settle();
        actor.removals.end_grace();
        actor.remove_expired();
        Ok(actor)
    }

    fn new(parts: Parts, last_version: u64) -> Result<Self, Error> {
        let Parts { shared, controller, executor, committed, store_fault, disk, own_requests } =
            parts;
        let clock = Clock::set();
        let microseconds = clock.now().as_microsecond().try_into().unwrap_or(0);
        Ok(Actor {
            controller,
            executor,
            own_requests,
            clock,
            now: clock.now(),
            versions: Versions(last_version.max(microseconds)),
            runs: Default::default(),
            runs_by_name: Default::default(),
            groups: Default::default(),
            objects: Default::default(),
            pinned: Default::default(),
            blobs: Default::default(),
            commands: Vec::new(),
            committer: Committer::new(shared.resolver.state_dir.is_some(), committed, store_fault),
            removals: Default::default(),
            stats: Default::default(),
            job_output_bytes_max: disk.job_logs_bytes(shared.store.space()?),
            stopping: false,
            shared,
        })
    }
}

//! The objects that are not jobs.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use runner_manifest::{CronJobStatus, Digest, Kind, Object, ObjectMeta};

use super::Actor;
use crate::Error;
use crate::definition::{Name, Pins};
use crate::documents::{ForJobs, KeptObject};
use crate::read::catalog::Edit;

impl Actor {
    /// Stores a new or changed object, and gives it as stored. Without `for_jobs`, a CronJob keeps
    /// what it has.
    pub(super) fn put_object(&mut self, mut object: Object, for_jobs: Option<ForJobs>) -> Object {
        let old = self.objects.get(&(object.kind(), Name::of(object.metadata())));
        object.metadata_mut().generation += u64::from(old.is_some());
        let for_jobs = for_jobs.or_else(|| old?.for_jobs.clone());
        let version = self.versions.next();
        object.metadata_mut().resource_version = version.to_string();
        self.save_object(KeptObject {
            object: Arc::new(object.clone()),
            version,
            spec_version: version,
            for_jobs,
        });
        object
    }

    fn save_object(&mut self, kept: KeptObject) {
        let name = Name::of(kept.object.metadata());
        self.committer.documents().object(kept.object.kind(), &name, Some(&kept));
        self.committer.show(Edit::Object(Arc::clone(&kept.object), kept.version));
        self.enlist_object(kept);
    }

    /// Lists an object, and puts it into effect.
    pub(super) fn enlist_object(&mut self, kept: KeptObject) {
        let name = kept.object.name();
        match &*kept.object {
            Object::Queue(queue) => {
                if let Err(error) = self.controller.set_queue(queue) {
                    tracing::error!(queue = name, %error, "cannot set a queue that was accepted");
                }
            }
            // If this fails, the pods that mount the claim say so.
            Object::PersistentVolumeClaim(claim) => {
                if let Err(error) = fs::create_dir_all(&claim.status.path) {
                    tracing::error!(claim = name, %error, "cannot make a claim's folder");
                }
            }
            _ => {}
        }
        kept.for_jobs.iter().for_each(|for_jobs| self.keep_blobs(&for_jobs.pins));
        let old = self.objects.insert((kept.object.kind(), Name::of(kept.object.metadata())), kept);
        old.iter().flat_map(|old| &old.for_jobs).for_each(|it| self.release_blobs(&it.pins));
    }

    pub(super) fn object(&self, kind: Kind, name: &Name) -> Result<&KeptObject, Error> {
        self.objects.get(&(kind, name.clone())).ok_or_else(|| Error::not_found(kind, &name.name))
    }

    pub fn kept_for_cron_job(&self, seen: &ObjectMeta) -> Result<ForJobs, Error> {
        let kept = self.object(Kind::CronJob, &Name::of(seen))?;
        let now = kept.object.metadata();
        if (&now.uid, now.generation) != (&seen.uid, seen.generation) {
            return Err(super::decide::changed_meanwhile(&kept.object));
        }
        Ok(kept.for_jobs.clone().expect("a CronJob keeps its images"))
    }

    pub fn set_cron_status(&mut self, name: &Name, status: CronJobStatus) -> Result<(), Error> {
        let mut kept = self.object(Kind::CronJob, name)?.clone();
        kept.version = self.versions.next();
        if let Object::CronJob(cron_job) = Arc::make_mut(&mut kept.object) {
            cron_job.status = status;
            cron_job.metadata.resource_version = kept.version.to_string();
        }
        self.save_object(kept);
        Ok(())
    }

    pub(super) fn keep_blobs(&mut self, pins: &Pins) {
        for digest in &pins.blobs {
            *self.blobs.entry(*digest).or_default() += 1;
        }
    }

    pub(super) fn release_blobs(&mut self, pins: &Pins) {
        for digest in &pins.blobs {
            let users = self.blobs.get_mut(digest).expect("it was kept");
            *users -= 1;
            if *users == 0 {
                self.blobs.remove(digest);
                self.removals.blobs_were_released = true;
            }
        }
    }

    pub fn pinned_blobs(&self) -> HashSet<Digest> {
        self.blobs.keys().copied().collect()
    }
}

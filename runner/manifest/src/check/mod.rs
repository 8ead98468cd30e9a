//! Kubernetes' validation and defaults, and the runner's own.

mod container;
mod cron_job;
mod data;
mod defaults;
mod env;
mod foreign;
pub(crate) mod job;
mod meta;
mod names;
mod pod;
mod policy;
mod queue;
mod resources;
mod settings;
mod update;
mod volume;

pub use data::DATA_BYTES_MAX;
pub use pod::validate_pod;
pub use update::validate_update;
pub(crate) use volume::unsupported_volume;

use crate::{Invalid, Job, Object, Problem, problem::Findings};

impl Object {
    /// Validates the object, fills in its defaults, and returns its warnings.
    /// Checking it again changes nothing.
    ///
    /// # Errors
    ///
    /// With all of the object's problems. It is then left as it was.
    pub fn check(&mut self) -> Result<Vec<Problem>, Invalid> {
        let mut findings = Findings::default();
        match self {
            Self::Job(job) => findings.job(job),
            Self::CronJob(cron_job) => findings.cron_job(cron_job),
            Self::ConfigMap(config_map) => findings.config_map(config_map),
            Self::Secret(secret) => findings.secret(secret),
            Self::PersistentVolumeClaim(claim) => findings.claim(claim),
            Self::Queue(queue) => findings.queue(queue),
        }
        findings.finish().inspect(|_| defaults::fill_object(self))
    }
}

impl Job {
    /// [`Object::check`] for a job.
    ///
    /// # Errors
    ///
    /// With all of the job's problems. It is then left as it was.
    pub fn check(&mut self) -> Result<Vec<Problem>, Invalid> {
        let mut findings = Findings::default();
        findings.job(self);
        findings.finish().inspect(|_| defaults::fill_job(self))
    }
}

//! The CronJob: a Job on a schedule.

use std::time::Duration;

use jiff::Timestamp;

use crate::{Job, JobSpec, Kind, ObjectMeta, ObjectReference};

api_structs! {
    /// Creates jobs on a schedule.
    pub struct CronJob {
        /// Name, labels and annotations.
        pub metadata: ObjectMeta = always,
        /// What to run, and when.
        pub spec: CronJobSpec = always,
        /// Set by the runner: what has happened.
        pub status: CronJobStatus = always,
    }

    /// What a CronJob runs, and when.
    pub struct CronJobSpec {
        /// Five cron fields, or a macro such as `@hourly` or `@every 90s`.
        pub schedule: String,
        /// The IANA time zone of the schedule. Default: the machine's.
        pub time_zone: Option<String>,
        /// A run that could not start within this time is skipped.
        pub starting_deadline_seconds: Option<u64>,
        /// What to do while an earlier job still runs. Default `Allow`.
        pub concurrency_policy: ConcurrencyPolicy = always,
        /// Whether no jobs are created for now.
        pub suspend: Option<bool>,
        /// The job to create.
        pub job_template: JobTemplateSpec = always,
        /// The complete jobs to keep. Default 3.
        pub successful_jobs_history_limit: Option<u32>,
        /// The failed jobs to keep. Default 1.
        pub failed_jobs_history_limit: Option<u32>,
    }

    /// The job that a CronJob creates.
    pub struct JobTemplateSpec {
        /// The job's labels and annotations.
        pub metadata: ObjectMeta = always,
        /// The job's spec.
        pub spec: JobSpec = always,
    }

    /// What has happened to a CronJob.
    pub struct CronJobStatus {
        /// Its unfinished jobs.
        pub active: Vec<ObjectReference>,
        /// The scheduled time of the last job created.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub last_schedule_time: Option<Timestamp>,
        /// When one of its jobs last completed.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        pub last_successful_time: Option<Timestamp>,
    }
}

api_enums! {
    /// What a CronJob does when a run is due while an earlier job still runs.
    pub enum ConcurrencyPolicy {
        /// Runs both.
        #[default]
        Allow,
        /// Lets the earlier job finish.
        Forbid,
        /// Deletes the earlier job.
        Replace,
    }
}

impl CronJobSpec {
    /// Whether no jobs are created for now.
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }

    /// How late a run may start.
    pub fn starting_deadline(&self) -> Option<Duration> {
        self.starting_deadline_seconds.map(Duration::from_secs)
    }

    /// The complete jobs to keep.
    pub fn successful_jobs_history_limit(&self) -> u32 {
        self.successful_jobs_history_limit.unwrap_or(3)
    }

    /// The failed jobs to keep.
    pub fn failed_jobs_history_limit(&self) -> u32 {
        self.failed_jobs_history_limit.unwrap_or(1)
    }
}

impl CronJob {
    /// A job from the template, owned by this CronJob and not yet defaulted.
    pub fn new_job(&self, name: impl Into<String>) -> Job {
        let template = &self.spec.job_template;
        let metadata = ObjectMeta {
            namespace: self.metadata.namespace.clone(),
            labels: template.metadata.labels.clone(),
            annotations: template.metadata.annotations.clone(),
            owner_references: vec![self.metadata.as_controller(Kind::CronJob)],
            ..ObjectMeta::named(name)
        };
        Job { metadata, spec: template.spec.clone(), ..Job::default() }
    }
}

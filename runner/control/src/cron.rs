//! Decides what a CronJob does at a given wall-clock time.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use runner_manifest::{
    ConcurrencyPolicy, CronJob, CronJobStatus, Job, JobStatus, Kind, ObjectMeta, ObjectReference,
    Schedule, keys,
};

use crate::backoff::after;

/// The most unfinished jobs of one CronJob. Past it, `Allow` behaves as `Forbid`.
pub const CRON_ACTIVE_MAX: usize = 100;

/// The longest sleep of a schedule. A timer does not notice that the wall clock was set, or that
/// the device slept.
const CLOCK_CHECK: Duration = Duration::from_secs(60);

/// A clock that goes back by more than this was wrong before, so the schedule starts afresh. After
/// a smaller step, it waits rather than repeat a run. The figure is cron(8)'s.
const CLOCK_CORRECTION_MIN: SignedDuration = SignedDuration::from_hours(3);

const INSTANTIATE_KEY: &str = "cronjob.kubernetes.io/instantiate";

/// A job that a CronJob owns.
#[derive(Clone, Copy, Debug)]
pub struct CronRun<'a> {
    /// The job's metadata.
    pub metadata: &'a ObjectMeta,
    /// Its current status.
    pub status: &'a JobStatus,
}

/// What to do for one CronJob. Store all of it in one transaction, and no run is lost or repeated.
#[derive(Clone, Debug, PartialEq)]
pub struct CronPlan {
    /// The names of jobs to delete: those replaced, and those past a history limit.
    pub delete: Vec<String>,
    /// A job to create. It has yet to be defaulted and given a uid. If it is refused, save
    /// `status` all the same, which skips this run.
    pub create: Option<Job>,
    /// A run that is due and not created. It is given again until a later one is due.
    pub skipped: Option<CronSkip>,
    /// The CronJob's new status.
    pub status: CronJobStatus,
    /// When to plan again, by the wall clock, unless the CronJob or one of its jobs changes first.
    /// `None` if it is suspended or will never be due.
    pub wake_at: Option<Timestamp>,
}

/// Why the run for a scheduled time was not created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CronSkip {
    /// `startingDeadlineSeconds` has passed.
    #[error("missed the run for {0}: its starting deadline has passed")]
    TooLate(Timestamp),
    /// The concurrency policy holds it back. It is created when that ends, if still in time.
    #[error("the run for {0} waits for an earlier job to finish")]
    StillActive(Timestamp),
}

/// Plans the next step of `cron_job`, given its parsed `schedule` and all the jobs that it owns.
///
/// Of the runs missed since the last one, or since its `creationTimestamp`, only the latest is
/// made up for.
pub fn plan_cron(
    cron_job: &CronJob,
    schedule: &Schedule,
    runs: &[CronRun<'_>],
    now: Timestamp,
) -> CronPlan {
    let active = runs.iter().filter(|run| {
        !run.status.is_finished() && run.metadata.annotation(INSTANTIATE_KEY).is_none()
    });
    let completions = runs.iter().map(|run| run.status.completion_time);
    let status = CronJobStatus {
        active: active.map(|run| reference(run.metadata)).collect(),
        last_schedule_time: cron_job.status.last_schedule_time,
        last_successful_time: completions.fold(cron_job.status.last_successful_time, Option::max),
    };
    let spec = &cron_job.spec;
    let mut delete = surplus(runs, JobStatus::is_complete, spec.successful_jobs_history_limit());
    delete.extend(surplus(runs, JobStatus::is_failed, spec.failed_jobs_history_limit()));
    let mut plan = CronPlan { delete, create: None, skipped: None, status, wake_at: None };
    if spec.is_suspended() {
        return plan;
    }
    let created = cron_job.metadata.creation_timestamp;
    let mut since = plan.status.last_schedule_time.or(created).unwrap_or(now);
    if since.duration_since(now) > CLOCK_CORRECTION_MIN {
        since = now;
        plan.status.last_schedule_time = Some(now);
    } else if let Some(due) = schedule.latest_between(since, now) {
        since = due;
        plan.skipped = plan.start_run(cron_job, runs, due, now).err();
    }
    plan.wake_at = schedule.next_after(since).map(|next| next.min(after(now, CLOCK_CHECK)));
    plan
}

impl CronPlan {
    fn start_run(
        &mut self,
        cron_job: &CronJob,
        runs: &[CronRun<'_>],
        due: Timestamp,
        now: Timestamp,
    ) -> Result<(), CronSkip> {
        // Whole seconds, so that a deadline of 0 allows for the time that a timer takes.
        let seconds_late = now.duration_since(due).as_secs().unsigned_abs();
        if cron_job.spec.starting_deadline_seconds.is_some_and(|limit| seconds_late > limit) {
            return Err(CronSkip::TooLate(due));
        }
        let name = run_name(&cron_job.metadata.name, due);
        if runs.iter().all(|run| run.metadata.name != name) {
            let active = &mut self.status.active;
            match cron_job.spec.concurrency_policy {
                ConcurrencyPolicy::Replace => {
                    self.delete.extend(active.drain(..).map(|it| it.name))
                }
                ConcurrencyPolicy::Allow if active.len() < CRON_ACTIVE_MAX => {}
                ConcurrencyPolicy::Forbid if active.is_empty() => {}
                _ => return Err(CronSkip::StillActive(due)),
            }
            let mut job = cron_job.new_job(name);
            job.metadata.annotations.insert(keys::CRON_SCHEDULED_TIME.into(), due.to_string());
            active.push(reference(&job.metadata));
            self.create = Some(job);
        }
        self.status.last_schedule_time = Some(due);
        Ok(())
    }
}

/// The job for `run --from cronjob/NAME`, yet to be defaulted. As in Kubernetes it counts towards
/// the CronJob's history limits, but not for its concurrency policy.
pub fn manual_run(cron_job: &CronJob, name: &str) -> Job {
    let mut job = cron_job.new_job(name);
    job.metadata.annotations.insert(INSTANTIATE_KEY.into(), "manual".into());
    job
}

/// Ends in minutes since 1970, as in Kubernetes, or in seconds for a time within a minute.
fn run_name(cron_job: &str, due: Timestamp) -> String {
    let seconds = due.as_second();
    format!("{cron_job}-{}", if seconds % 60 == 0 { seconds / 60 } else { seconds })
}

/// The names of the oldest runs of a kind, beyond the newest `kept`.
fn surplus(runs: &[CronRun<'_>], is_of_kind: fn(&JobStatus) -> bool, kept: u32) -> Vec<String> {
    let mut runs: Vec<_> = runs.iter().filter(|run| is_of_kind(run.status)).collect();
    runs.sort_by_key(|run| {
        (run.status.start_time.or(run.metadata.creation_timestamp), &run.metadata.name)
    });
    runs.truncate(runs.len().saturating_sub(kept as usize));
    runs.into_iter().map(|run| run.metadata.name.clone()).collect()
}

fn reference(job: &ObjectMeta) -> ObjectReference {
    ObjectReference {
        api_version: Kind::Job.api_version().into(),
        kind: Kind::Job.name().into(),
        namespace: job.namespace().into(),
        name: job.name.clone(),
        uid: job.uid.clone(),
        ..ObjectReference::default()
    }
}

//! Carries out what control plans for each CronJob, as a client of the engine.
//!
//! Schedules go by the real wall clock. A job's name follows from its scheduled time, so a crash
//! between making the job and saving the CronJob's status repeats no run.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use runner_control::{CronPlan, CronRun, plan_cron};
use runner_manifest::{CronJob, Kind, Object};
use tokio::sync::mpsc::WeakSender;
use tokio::time::{Duration, Instant, timeout_at};

use crate::actor::Request;
use crate::definition::Name;
use crate::runner::Shared;
use crate::{Change, ChangeKind, Error, JobRun, Runner, Subject};

/// The wait after a step that failed, as it does while the disk is full.
const RETRY: Duration = Duration::from_secs(5);

/// Runs until the engine ends. It holds the engine only while it acts, so it keeps none alive.
pub(crate) async fn drive(requests: WeakSender<Request>, shared: Arc<Shared>) {
    let mut commits = shared.commits.clone();
    let runner = || Some(Runner { requests: requests.upgrade()?, shared: Arc::clone(&shared) });
    while let Some(planner) = runner() {
        let mut version = planner.version();
        let wake_at = step(&planner).await;
        drop(planner);
        let news = commits.wait_for(|()| {
            let Some(runner) = runner() else { return true };
            let catalog = runner.catalog();
            let since = std::mem::replace(&mut version, catalog.version());
            catalog.has(Kind::CronJob)
                && catalog.changes_since(since).is_none_or(|all| all.iter().any(matters))
        });
        let ended = match wake_at {
            Some(wake_at) => timeout_at(wake_at, news).await.is_ok_and(|news| news.is_err()),
            None => news.await.is_err(),
        };
        if ended {
            return;
        }
    }
}

fn matters(change: &Change) -> bool {
    match &change.subject {
        Subject::Object(object) => object.kind() == Kind::CronJob,
        Subject::Job(run) => {
            owner(run).is_some()
                && (change.kind != ChangeKind::Modified || run.status.is_finished())
        }
        Subject::EarlierRun(_) => false,
    }
}

fn owner(run: &JobRun) -> Option<&str> {
    run.job.metadata.controller().map(|owner| owner.uid.as_str())
}

/// Acts for every CronJob, and says when to do so again.
async fn step(runner: &Runner) -> Option<Instant> {
    let cron_jobs = runner.objects(Kind::CronJob, None).items;
    let jobs = if cron_jobs.is_empty() { Vec::new() } else { runner.jobs(None, false).items };
    let mut owned: HashMap<_, Vec<_>> = HashMap::new();
    for run in &jobs {
        let cron_run = CronRun { metadata: &run.job.metadata, status: &run.status };
        owned.entry(owner(run)).or_default().push(cron_run);
    }
    let mut wakes = Vec::new();
    for object in &cron_jobs {
        let Object::CronJob(cron_job) = &**object else { continue };
        let name = &cron_job.metadata.name;
        let schedule = match cron_job.spec.schedule() {
            Ok(schedule) => schedule,
            Err(error) => {
                tracing::warn!(cron_job = name, %error, "the schedule cannot be read on this host");
                continue;
            }
        };
        let runs = owned.remove(&Some(&cron_job.metadata.uid)).unwrap_or_default();
        let (now, instant) = (Timestamp::now(), Instant::now());
        let plan = plan_cron(cron_job, &schedule, &runs, now);
        wakes.extend(plan.wake_at.map(|at| instant + at.duration_since(now).unsigned_abs()));
        if let Err(error) = carry_out(runner, cron_job, plan).await {
            tracing::warn!(cron_job = name, %error, "a scheduled step failed");
            wakes.push(instant + RETRY);
        }
    }
    wakes.into_iter().min()
}

async fn carry_out(runner: &Runner, cron_job: &CronJob, plan: CronPlan) -> Result<(), Error> {
    let name = Name::of(&cron_job.metadata);
    if let Some(skipped) = plan.skipped {
        tracing::info!(cron_job = name.name, "{skipped}");
    }
    for job in &plan.delete {
        let job = runner.job(&name.namespace, job)?;
        if job.run()?.status.is_finished() {
            // It is past a history limit, and somebody may still be reading it.
            let id = job.id();
            runner.ask(move |actor| actor.expire(id)).await?;
        } else {
            job.delete().await?;
        }
    }
    if let Some(job) = plan.create {
        match runner.create_from(cron_job, job.clone(), false).await {
            // A failed job shows the user what a line in a log would hide.
            Err(error @ (Error::Refused(_) | Error::Later(_))) => {
                runner.change(move |actor| actor.record_refused(job, &error.to_string())).await?;
            }
            Ok(_) | Err(Error::AlreadyExists { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    if plan.status != cron_job.status {
        runner.change(move |actor| actor.set_cron_status(&name, plan.status)).await?;
    }
    Ok(())
}

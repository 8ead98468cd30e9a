//! The commands that steer a job that exists: `wait`, `scale`, `suspend`, `resume` and `retry`.

use std::io::{self, Write};
use std::time::Duration;

use runner_engine::OutputMode;
use runner_manifest::{Kind, Object};

use super::values::{count, parse_duration};
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::follow::{Awaited, Follow};
use crate::report::Followed;
use crate::submit::{self, Showing};
use crate::target::{Namespace, Target};

#[derive(clap::Args)]
struct Jobs {
    /// `job NAME...`, `job/NAME...` or just `NAME...`
    #[arg(value_name = "JOB", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    namespace: Namespace,
}

impl Jobs {
    fn targets(&self, kinds: &[Kind]) -> Result<Vec<Target>> {
        Target::parse_all(&self.words, &self.namespace, kinds)
    }

    async fn set_suspended(&self, is_suspended: bool) -> Result<()> {
        let (targets, daemon) = (self.targets(&[Kind::Job, Kind::CronJob])?, Daemon::locate()?);
        for target in targets {
            let object = daemon
                .client
                .set_suspended(target.kind, &target.namespace, &target.name, is_suspended)
                .await?;
            confirm(
                &target,
                match object.as_job() {
                    Some(job) if job.status.is_finished() => "has finished already",
                    _ if is_suspended => "suspended",
                    _ => "resumed",
                },
            );
        }
        Ok(())
    }
}

/// Says what was done. That nobody reads it is no reason to leave the rest undone.
pub fn confirm(target: &Target, deed: &str) {
    let _ = writeln!(io::stdout(), "{target} {deed}");
}

/// Wait until jobs have ended
///
/// The exit code is 0 if all are complete, 1 if one failed, and 124 after --timeout. Ctrl-C leaves
/// the jobs running.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  runner wait job pi --timeout=10m && runner logs job/pi")]
pub struct Wait {
    #[command(flatten)]
    jobs: Jobs,
    /// Give up after this long, such as 30s or 5m
    #[arg(long, value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// The ending that counts as success
    #[arg(
        long = "for",
        value_name = "CONDITION",
        ignore_case = true,
        default_value = "condition=complete"
    )]
    wanted: Ending,
    /// Print only what failed
    #[arg(long, short)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Ending {
    #[value(name = "condition=complete", alias = "condition=complete=true")]
    Complete,
    #[value(name = "condition=failed", alias = "condition=failed=true")]
    Failed,
}

impl Wait {
    pub async fn run(self) -> Result<()> {
        let (targets, daemon) = (self.jobs.targets(&[Kind::Job])?, Daemon::locate()?);
        let mut jobs = Vec::new();
        let mut has_unfinished = false;
        for target in targets {
            let detail = daemon.client.job(&target.namespace, &target.name, None).await?;
            has_unfinished |= !detail.job.status.is_finished();
            jobs.push(Awaited { target, run: detail.run, cursor: detail.cursor, is_ours: false });
        }
        let time_max = self.timeout.filter(|_| has_unfinished);
        let follow =
            Follow { mode: OutputMode::Silent, is_quiet: self.quiet, hides_stdout: true, time_max };
        let ended = follow.run(&daemon, jobs, submit::listen()?).await?;
        let outcome = submit::conclude(&ended, self.quiet);
        let has_failed = |job: &Followed| job.finished().is_some_and(|it| it.status.is_failed());
        match self.wanted {
            Ending::Complete => outcome,
            Ending::Failed if ended.iter().all(has_failed) => Ok(()),
            Ending::Failed => Err(Error::JobFailed),
        }
    }
}

/// Set how many of a job's pods run at once
///
/// Pods above that number are stopped, do not count as failed, and run again later.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  runner scale job pi --replicas=3")]
pub struct Scale {
    #[command(flatten)]
    jobs: Jobs,
    /// The job's new parallelism
    #[arg(long, value_name = "N", value_parser = count())]
    replicas: u32,
}

impl Scale {
    pub async fn run(self) -> Result<()> {
        let (targets, daemon) = (self.jobs.targets(&[Kind::Job])?, Daemon::locate()?);
        for target in targets {
            daemon.client.scale(&target.namespace, &target.name, self.replicas).await?;
            confirm(&target, &format!("scaled to {}", self.replicas));
        }
        Ok(())
    }
}

/// Stop a job's pods, or a CronJob's schedule, until it is resumed
///
/// What has succeeded stays done. The pods that are stopped do not count as failed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  runner suspend job pi\n  runner suspend cronjob/nightly")]
pub struct Suspend {
    #[command(flatten)]
    jobs: Jobs,
}

impl Suspend {
    pub async fn run(self) -> Result<()> {
        self.jobs.set_suspended(true).await
    }
}

/// Let a suspended job or CronJob go on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  runner resume job pi && runner wait job pi")]
pub struct Resume {
    #[command(flatten)]
    jobs: Jobs,
}

impl Resume {
    pub async fn run(self) -> Result<()> {
        self.jobs.set_suspended(false).await
    }
}

/// Run again what did not succeed in a failed job, and wait for it
///
/// Only the output of what runs again is printed. The job keeps its module; to use a rebuilt one,
/// apply it again.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  runner retry job grade")]
pub struct Retry {
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    showing: Showing,
}

impl Retry {
    pub async fn run(self) -> Result<()> {
        self.showing.check()?;
        let (targets, daemon) = (self.jobs.targets(&[Kind::Job])?, Daemon::locate()?);
        let interrupt = submit::listen()?;
        let (mut objects, mut jobs) = (Vec::new(), Vec::new());
        for target in targets {
            let retried = daemon.client.retry(&target.namespace, &target.name).await?;
            let object: Object =
                daemon.client.get(Kind::Job, &target.namespace, &target.name).await?;
            self.showing.announce([(&object, "retried")].into_iter(), "");
            objects.push((Some(retried.run), object));
            jobs.push(Awaited { target, run: retried.run, cursor: retried.cursor, is_ours: true });
        }
        let outcome = self.showing.wait(&daemon, objects, jobs, interrupt).await;
        if let Err(Error::JobFailed | Error::Uncompilable) = outcome {
            self.showing.note("A retry keeps the job's old module; to use a rebuilt one, apply or run the job again.");
        }
        outcome
    }
}

//! What `apply`, `run` and `retry` share: handing objects to the daemon, and seeing their jobs through.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{ValueEnum, ValueHint};
use runner_engine::{Applied, Apply, ApplyMode, Effect, OutputMode, Refusal, Submission};
use runner_manifest::{Job, JobConditionType, Object, Problem, printable};
use runner_server::client;

use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::follow::{self, Awaited, Follow};
use crate::interrupt::Interrupt;
use crate::output::{self, Format, inputs};
use crate::pull::{self, PullBar};
use crate::report::Followed;
use crate::report::summary::{self, JOBS_LISTED_MAX};
use crate::target::{Namespace, Target};
use crate::terminal::{Sink, caution, faint, say, units};

/// The wait before objects are offered again to a full queue.
const RESUBMIT_AFTER: Duration = Duration::from_millis(200);
/// After Ctrl-C, how long to wait for the answer that says which jobs there are to suspend.
const ANSWER_TIME_MAX: Duration = Duration::from_secs(2);

/// How to show jobs that a command starts.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Showing {
    /// Do not wait for the jobs
    #[arg(long, short)]
    detach: bool,
    /// Print only the pods' output, and what failed
    #[arg(long, short)]
    quiet: bool,
    /// Print every attempt's output as it is written, and not whole results in order
    #[arg(long, conflicts_with_all = ["detach", "format"])]
    stream: bool,
    /// Print the final objects and not the pods' stdout; csv has a row for each input or index
    #[arg(short = 'o', long, value_parser = Format::parser(false))]
    format: Option<Format>,
}

/// How to hand objects over.
#[derive(clap::Args)]
pub struct Submitting {
    #[command(flatten)]
    pub namespace: Namespace,
    /// Check everything and change nothing; with =client, check only the manifest
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: Option<DryRun>,
    /// Delete an unfinished job of the same name and start anew
    #[arg(long)]
    replace: bool,
    /// Let the jobs use this folder, beyond that of their manifest; may be repeated
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    allow_path: Vec<PathBuf>,
    #[command(flatten)]
    pub showing: Showing,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DryRun {
    Server,
    Client,
}

impl Submitting {
    /// Applies the objects and sees their jobs through. `explain` shows where a refusal comes from.
    pub async fn submit(
        &self,
        objects: Vec<Submission>,
        typed_paths: Vec<PathBuf>,
        explain: impl Fn(&[Refusal]) -> Error,
    ) -> Result<()> {
        let showing = &self.showing;
        if showing.format == Some(Format::Csv) && self.dry_run.is_some() {
            return Err(Error::refused("-o csv lists results, and a dry run has none"));
        }
        showing.check()?;
        let zeros: Vec<_> = objects.iter().enumerate().filter_map(zero_resource).collect();
        if !zeros.is_empty() {
            return Err(explain(&zeros));
        }
        if self.is_client_dry_run() {
            showing.announce(objects.iter().map(|it| (&it.object, "checked")), " (dry run)");
            return showing.print(objects.iter().map(|it| &it.object));
        }
        if let Some(missing) = self.allow_path.iter().find(|path| !path.exists()) {
            return Err(Error::refused(format!(
                "--allow-path: {} does not exist",
                missing.display()
            )));
        }
        let allowed_paths = self.allow_path.iter().chain(&typed_paths).map(std::path::absolute);
        let apply = Apply {
            mode: if self.replace { ApplyMode::Replace } else { ApplyMode::Run },
            allowed_paths: allowed_paths.collect::<Result<_, _>>().map_err(Error::refused)?,
            credentials: pull::credentials_for(&objects),
            working_dir: std::env::current_dir().ok(),
            dry_run: self.dry_run.is_some(),
            will_follow: !showing.detach,
            objects,
        };
        let daemon = Daemon::locate()?;
        let mut interrupt = listen()?;
        let applied = match send(&daemon, &apply, showing, &mut interrupt).await {
            Err(Error::Client(client::Error::Refused(refusals))) => return Err(explain(&refusals)),
            answer => answer?,
        };
        if apply.dry_run {
            drop(interrupt);
            showing.announce(applied.iter().map(|it| (&it.object, verb(it.effect))), " (dry run)");
            return showing.print(applied.iter().map(|it| &it.object));
        }
        drop(apply);
        showing.see_through(&daemon, applied, interrupt).await
    }

    pub fn is_client_dry_run(&self) -> bool {
        self.dry_run == Some(DryRun::Client)
    }

    pub fn is_used(&self) -> bool {
        self.dry_run.is_some() || self.replace || !self.allow_path.is_empty()
    }
}

/// The one verdict that takes no daemon to tell.
fn zero_resource((position, submission): (usize, &Submission)) -> Option<Refusal> {
    let (path, job) = match &submission.object {
        Object::Job(job) => ("spec", &job.spec),
        Object::CronJob(cron_job) => ("spec.jobTemplate.spec", &cron_job.spec.job_template.spec),
        _ => return None,
    };
    let field = format!("{path}.template.spec.{}", job.template.spec.zero_resource()?);
    let problem = Problem::new(field, "LIMIT_ERROR: it is zero")
        .with_hint("raise it, or leave it out for the default");
    Some(Refusal { object: position, problem })
}

pub fn listen() -> Result<Interrupt> {
    Ok(Interrupt::listen().context("cannot listen for Ctrl-C")?)
}

async fn send(
    daemon: &Daemon,
    apply: &Apply,
    showing: &Showing,
    interrupt: &mut Interrupt,
) -> Result<Vec<Applied>> {
    let mut verdict_shown = String::new();
    loop {
        let mut bar = PullBar::default();
        let mut call = std::pin::pin!(daemon.client.apply(apply, |image, progress| {
            if !showing.quiet {
                bar.show(image, progress);
            }
        }));
        let answer = tokio::select! {
            answer = &mut call => answer,
            () = interrupt.pressed() => {
                if let Ok(Ok(applied)) = tokio::time::timeout(ANSWER_TIME_MAX, call).await {
                    let jobs: Vec<_> = applied.iter().filter_map(awaited).collect();
                    say(follow::suspend(daemon, jobs.iter()).await);
                }
                return Err(Error::Interrupted);
            }
        };
        match answer {
            Err(client::Error::Later(verdict)) if !showing.detach && !apply.dry_run => {
                if !showing.quiet && verdict != verdict_shown {
                    say(format_args!("{} {}", caution("waiting,"), printable(&verdict)));
                }
                verdict_shown = verdict;
            }
            answer => return Ok(answer?),
        }
        if tokio::time::timeout(RESUBMIT_AFTER, interrupt.pressed()).await.is_ok() {
            return Err(Error::Interrupted);
        }
    }
}

/// The run to wait for, unless it is no job or its manifest has it suspended.
fn awaited(applied: &Applied) -> Option<Awaited> {
    let run = applied
        .run
        .filter(|_| applied.object.as_job().is_some_and(|job| !job.spec.is_suspended()))?;
    let is_ours = !matches!(applied.effect, Effect::Configured | Effect::Unchanged);
    Some(Awaited {
        target: Target::of(&applied.object),
        run,
        cursor: applied.cursor.clone(),
        is_ours,
    })
}

fn verb(effect: Effect) -> &'static str {
    match effect {
        Effect::Created => "created",
        Effect::Configured => "configured",
        Effect::Unchanged => "unchanged",
        Effect::Resumed => "resumed",
        Effect::Rerun => "started again",
        Effect::Replaced => "replaced",
    }
}

impl Showing {
    pub fn check(&self) -> Result<()> {
        if self.detach && self.format == Some(Format::Csv) {
            return Err(Error::refused(
                "-o csv lists results, so it cannot go with --detach; try `runner get pods -o csv` later",
            ));
        }
        Ok(())
    }

    /// Says what was applied, waits for the jobs unless told not to, and sums up.
    pub async fn see_through(
        &self,
        daemon: &Daemon,
        applied: Vec<Applied>,
        interrupt: Interrupt,
    ) -> Result<()> {
        self.announce(applied.iter().map(|it| (&it.object, verb(it.effect))), "");
        let jobs = applied.iter().filter_map(awaited).collect();
        self.wait(
            daemon,
            applied.into_iter().map(|it| (it.run, it.object)).collect(),
            jobs,
            interrupt,
        )
        .await
    }

    /// Waits for `jobs`. `objects` are what `-o` prints, those with a run as they are at its end.
    pub async fn wait(
        &self,
        daemon: &Daemon,
        objects: Vec<(Option<runner_engine::RunId>, Object)>,
        jobs: Vec<Awaited>,
        interrupt: Interrupt,
    ) -> Result<()> {
        if self.detach || jobs.is_empty() {
            drop(interrupt);
            return self.print(objects.iter().map(|(_, object)| object));
        }
        let mode = self.mode(objects.iter().filter_map(|(_, object)| object.as_job()));
        let followed = Follow {
            mode,
            is_quiet: self.quiet,
            hides_stdout: self.format.is_some(),
            time_max: None,
        }
        .run(daemon, jobs, interrupt)
        .await?;
        let printed = match self.format {
            Some(Format::Csv) => inputs::print_csv(daemon, &followed).await,
            Some(_) => {
                let ended: BTreeMap<_, _> =
                    followed.iter().filter_map(|it| Some((it.run, it.finished()?))).collect();
                let last = |(run, object): (Option<_>, Object)| {
                    run.and_then(|run| ended.get(&run))
                        .map_or(object, |&job| Object::Job(job.clone()))
                };
                self.print(objects.into_iter().map(last).collect::<Vec<_>>().iter())
            }
            None => inputs::show_tables(daemon, &followed, self.quiet).await,
        };
        conclude(&followed, self.quiet).and(printed)
    }

    fn mode<'a>(&self, mut jobs: impl Iterator<Item = &'a Job>) -> OutputMode {
        let is_one_pod = |job: &Job| job.spec.completions().unwrap_or(job.spec.parallelism()) == 1;
        let is_lone_pod = jobs.next().is_some_and(is_one_pod) && jobs.next().is_none();
        if self.stream || (is_lone_pod && self.format.is_none() && std::io::stdout().is_terminal())
        {
            OutputMode::Stream
        } else {
            OutputMode::Results
        }
    }

    /// A line that a quiet command leaves out.
    pub fn note(&self, line: impl std::fmt::Display) {
        if !self.quiet {
            say(faint(line));
        }
    }

    /// A line for each object, or for many of them one line.
    pub fn announce<'a>(
        &self,
        objects: impl ExactSizeIterator<Item = (&'a Object, &'static str)>,
        note: &str,
    ) {
        if self.quiet {
            return;
        }
        let total = objects.len();
        if total <= JOBS_LISTED_MAX {
            for (object, verb) in objects {
                let is_suspended = object.as_job().is_some_and(|job| job.spec.is_suspended());
                let state = if is_suspended { ", suspended" } else { "" };
                say(faint(format_args!("{} {verb}{state}{note}", Target::of(object))));
            }
            return;
        }
        let mut tally = BTreeMap::<_, u64>::new();
        objects.for_each(|(object, verb)| *tally.entry((object.kind(), verb)).or_default() += 1);
        let parts = tally
            .iter()
            .map(|((kind, verb), &n)| format!("{} {verb}", units::counted(n, kind.singular())));
        say(faint(format_args!("{}{note}", parts.collect::<Vec<_>>().join(", "))));
    }

    fn print<'a>(&self, objects: impl Iterator<Item = &'a Object>) -> Result<()> {
        let Some(format) = self.format else { return Ok(()) };
        let values = objects
            .map(serde_json::to_value)
            .collect::<Result<Vec<_>, _>>()
            .context("cannot show an object")?;
        let mut out = Sink::stdout()?;
        output::write_all(&mut out, format, &values)?;
        Ok(out.flush()?)
    }
}

/// Prints the summary, and fails unless every job is complete.
pub fn conclude(jobs: &[Followed], is_quiet: bool) -> Result<()> {
    summary::lines(jobs, is_quiet).iter().for_each(say);
    let mut failed = jobs.iter().filter(|job| !job.is_complete()).peekable();
    match failed.peek().copied() {
        None => Ok(()),
        // The image is at fault, as in a refusal; it only took the compiler to find that out.
        Some(_) if failed.all(is_uncompilable) => Err(Error::Uncompilable),
        Some(_) => Err(Error::JobFailed),
    }
}

fn is_uncompilable(job: &Followed) -> bool {
    let failure = job.finished().and_then(|job| job.status.condition(JobConditionType::Failed));
    failure.is_some_and(|failure| failure.reason == "CompileFailed")
}

//! `runner run`

mod flags;

use anyhow::Context;
use flags::JobFlags;
use runner_engine::{Refusal, Submission};
use runner_manifest::{Kind, Object, Problem, printable};

use crate::daemon::Daemon;
use crate::error::{Error, Result, error_text};
use crate::manifests::is_manifest;
use crate::submit::{self, Submitting};
use crate::target::Target;
use crate::terminal::warn;

const EXAMPLES: &str = "\
Examples:
  runner run hello --image=hello.wasm --replicas=3
  runner run pi --image=perl --command -- perl -Mbignum=bpi -wle 'print bpi(2000)'
  runner run grade --image=python --each 'submissions/*.py' --timeout=5s -- {}
  runner run draw --image=resvg --each '**/*.svg' --output png -- {} /out/image.png
  runner run --from cronjob/nightly";

/// Run a module as a job, without a manifest
///
/// It is tried once, unless --retries or --restart=OnFailure says otherwise. Pods see nothing of
/// this machine but the paths that you name here. Output and Ctrl-C are as for `runner apply`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "runner run <NAME> --image <IMAGE> [OPTIONS] [-- <ARG>...]\n       \
    runner run [NAME] --from cronjob/<NAME>")]
pub struct Args {
    /// The job's name
    #[arg(required_unless_present = "from")]
    name: Option<String>,
    /// Words that belong nowhere, taken so that the error can say what to do with them.
    #[arg(hide = true)]
    stray: Vec<String>,
    /// Start a job now from a CronJob's template
    #[arg(long, value_name = "cronjob/NAME", conflicts_with = "job-flags")]
    from: Option<String>,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    submitting: Submitting,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        if let Some(word) = self.stray.first() {
            return Err(Error::refused(format!(
                "unexpected argument {word:?}; the module's arguments go after `--`, and a glob for --each in quotes"
            )));
        }
        match &self.from {
            Some(cron_job) => self.run_cron_job(cron_job).await,
            None => self.run_flags().await,
        }
    }

    async fn run_flags(&self) -> Result<()> {
        let name = self.name.as_deref().unwrap_or_default();
        if is_manifest(name) && !self.job.has_image() {
            return Err(Error::refused(format!(
                "{name} is a manifest; run it with `runner apply {name}`"
            )));
        }
        self.job.check().map_err(Error::Refused)?;
        let mut job = self.job.job(name);
        self.submitting.namespace.name().clone_into(&mut job.metadata.namespace);
        let warnings = job.check().map_err(|invalid| self.explain(invalid.problems.iter()))?;
        warnings.iter().for_each(|warning| warn(self.job.explain(warning)));
        if !self.submitting.is_client_dry_run() {
            for folder in self.job.folders_to_make().map_err(Error::Refused)? {
                let folder = printable(folder);
                self.submitting
                    .showing
                    .note(format_args!("{folder} does not exist, so it will be a new folder"));
            }
        }
        let folder = std::env::current_dir()
            .context("cannot find the current folder")
            .map_err(Error::Refused)?;
        let objects = vec![Submission { object: Object::Job(job), folder: Some(folder) }];
        let explain =
            |refusals: &[Refusal]| self.explain(refusals.iter().map(|refusal| &refusal.problem));
        self.submitting.submit(objects, self.job.typed_paths(), explain).await
    }

    fn explain<'a>(&self, problems: impl Iterator<Item = &'a Problem>) -> Error {
        let mut reports: Vec<_> =
            problems.map(|problem| error_text(self.job.explain(problem))).collect();
        reports.dedup();
        Error::Reports(reports)
    }

    async fn run_cron_job(&self, cron_job: &str) -> Result<()> {
        let source = Target::parse(cron_job, Kind::CronJob, &self.submitting.namespace)?;
        if source.kind != Kind::CronJob {
            return Err(Error::refused(format!("--from takes cronjob/NAME, not {source}")));
        }
        if self.submitting.is_used() {
            return Err(Error::refused(
                "--from cannot go with --dry-run, --replace or --allow-path",
            ));
        }
        self.submitting.showing.check()?;
        let (daemon, interrupt) = (Daemon::locate()?, submit::listen()?);
        let applied = daemon
            .client
            .run_cron_job(&source.namespace, &source.name, self.name.as_deref())
            .await?;
        self.submitting.showing.see_through(&daemon, vec![applied], interrupt).await
    }
}

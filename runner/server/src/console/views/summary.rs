//! A job in brief, as every page shows it.

use std::sync::Arc;

use askama::Template;
use futures_util::future::join_all;
use runner_engine::{JobRun, PodSummary, Progress, Runner, Waiting};
use runner_manifest::{DEFAULT_NAMESPACE, JobCondition, JobConditionType, PodPhase, Reason};
use serde::Deserialize;

use crate::console::format;

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    Running,
    Waiting,
    Suspended,
    Failed,
    Complete,
}

impl State {
    pub const ALL: [Self; 5] =
        [Self::Running, Self::Waiting, Self::Suspended, Self::Failed, Self::Complete];

    pub fn of(run: &JobRun) -> Self {
        match run.status() {
            status if status.is_complete() => Self::Complete,
            status if status.is_failed() => Self::Failed,
            _ if run.job().spec.is_suspended() => Self::Suspended,
            status if status.active > 0 => Self::Running,
            _ => Self::Waiting,
        }
    }

    /// The state whose colour a pod takes.
    pub fn of_pod(pod: &PodSummary) -> Self {
        match pod.phase {
            PodPhase::Succeeded => Self::Complete,
            PodPhase::Failed if pod.reason == Reason::Stopped.as_str() => Self::Suspended,
            PodPhase::Failed => Self::Failed,
            _ if pod.reason == "Running" => Self::Running,
            _ => Self::Waiting,
        }
    }

    /// Its name in URLs, in style sheets and on the page.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Suspended => "suspended",
            Self::Failed => "failed",
            Self::Complete => "complete",
        }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Failed | Self::Complete)
    }
}

pub(super) struct Summary {
    pub run: Arc<JobRun>,
    pub state: State,
    pub progress: Progress,
    pub waiting: Option<Waiting>,
}

/// A table of jobs.
#[derive(Template)]
#[template(path = "job_table.html")]
pub(super) struct JobTable {
    pub jobs: Vec<Summary>,
}

impl askama::filters::HtmlSafe for JobTable {}

impl JobTable {
    pub async fn of(runner: &Runner, runs: impl Iterator<Item = Arc<JobRun>>) -> Self {
        JobTable { jobs: join_all(runs.map(|run| Summary::with_verdict(runner, run))).await }
    }
}

impl Summary {
    pub fn new(run: Arc<JobRun>) -> Self {
        Summary { state: State::of(&run), progress: run.progress(), waiting: None, run }
    }

    pub async fn with_verdict(runner: &Runner, run: Arc<JobRun>) -> Self {
        let mut summary = Summary::new(run);
        // A job that was deleted just now has no verdict, and the next update leaves it out.
        if !summary.state.is_finished()
            && let Ok(job) = runner.run(summary.run.id())
        {
            summary.waiting = job.waiting().await.unwrap_or_default();
        }
        summary
    }

    pub fn name(&self) -> &str {
        &self.run.job().metadata.name
    }

    pub fn namespace(&self) -> &str {
        self.run.job().metadata.namespace()
    }

    /// Its name, after its namespace unless that is the default one.
    pub fn label(&self) -> String {
        label(self.namespace(), self.name())
    }

    pub fn link(&self) -> String {
        link(self.namespace(), self.name())
    }

    pub fn failure(&self) -> Option<&JobCondition> {
        self.run
            .status()
            .condition(JobConditionType::Failed)
            .filter(|_| self.state == State::Failed)
    }

    /// `3 / 16`, or for a work queue the successes alone.
    pub fn fraction(&self) -> String {
        let succeeded = format::count(self.progress.succeeded);
        match self.progress.completions {
            Some(completions) => format!("{succeeded} / {}", format::count(completions)),
            None => succeeded,
        }
    }

    /// Where the progress bar's parts end, each with its state. Later ones are drawn on top.
    pub fn bar(&self) -> [(&'static str, String); 3] {
        let Progress { active, succeeded, failed_indexes, completions, .. } = self.progress;
        let succeeded = u64::from(succeeded);
        let ended = succeeded + u64::from(failed_indexes);
        let begun = ended + u64::from(active);
        let whole = completions.map_or(begun, u64::from);
        [("running", begun), ("failed", ended), ("complete", succeeded)]
            .map(|(state, end)| (state, format::percent(end, whole)))
    }

    /// How long it has run, or took.
    pub fn elapsed(&self) -> Option<String> {
        let status = self.run.status();
        let start = status.start_time.filter(|_| status.active > 0 || self.run.pods_ended() > 0)?;
        let failed_at = self.failure().and_then(|failure| failure.last_transition_time);
        match status.completion_time.or(failed_at) {
            Some(end) => Some(format::duration(end.duration_since(start).unsigned_abs())),
            None => (self.state != State::Suspended).then(|| format::age(start)),
        }
    }

    pub fn age(&self) -> String {
        self.run.job().metadata.creation_timestamp.map(format::age).unwrap_or_default()
    }
}

pub(super) fn label(namespace: &str, name: &str) -> String {
    if namespace == DEFAULT_NAMESPACE { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// The address of a job's page. Valid names need no escaping in a URL.
pub(super) fn link(namespace: &str, name: &str) -> String {
    format!("#/job?namespace={namespace}&name={name}")
}

//! The list of jobs, and of the CronJobs that make them.

use std::cmp::Reverse;

use askama::Template;
use jiff::Timestamp;
use runner_engine::Error;
use runner_manifest::{CronJob, Kind, Object};
use serde::Deserialize;

use super::View;
use super::summary::{self, JobTable, State};
use crate::console::{Console, format};

const ROWS_PER_PAGE: usize = 50;
const CRON_JOB_ROWS_MAX: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::console) struct Jobs {
    state: Option<State>,
    /// A part of a name, a namespace or a queue.
    search: String,
    /// From 0.
    page: usize,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Page<'a> {
    query: &'a Jobs,
    counts: [(State, usize); State::ALL.len()],
    found: usize,
    page: usize,
    pages: usize,
    table: JobTable,
    cron_jobs: Vec<&'a CronJob>,
}

impl View for Jobs {
    async fn render(&self, console: &Console) -> Result<String, Error> {
        let search = self.search.trim().to_lowercase();
        let matches = |texts: &[&str]| texts.iter().any(|text| text.contains(&search));
        let runs = console.runner.jobs(None, false).items.into_iter().filter(|run| {
            let job = run.job();
            search.is_empty()
                || matches(&[&job.metadata.name, job.metadata.namespace(), job.queue()])
        });
        let mut runs: Vec<_> = runs.map(|run| (State::of(&run), run)).collect();
        let found = runs.len();
        let counts =
            State::ALL.map(|state| (state, runs.iter().filter(|it| it.0 == state).count()));

        runs.retain(|(state, _)| self.state.is_none_or(|wanted| wanted == *state));
        // Jobs that have begun often pass between running and waiting, and should not jump as they do.
        runs.sort_by_cached_key(|(state, run)| {
            let stage = match state {
                State::Running => 0,
                State::Waiting if run.pods_ended() > 0 => 0,
                State::Waiting => 1,
                State::Suspended => 2,
                State::Failed | State::Complete => 3,
            };
            (stage, Reverse(run.id()))
        });
        let pages = runs.len().div_ceil(ROWS_PER_PAGE).max(1);
        let page = self.page.min(pages - 1);
        let rows = runs.into_iter().skip(page * ROWS_PER_PAGE).take(ROWS_PER_PAGE);
        let table = JobTable::of(&console.runner, rows.map(|(_, run)| run)).await;

        let objects = console.runner.objects(Kind::CronJob, None).items;
        let cron_jobs = objects.iter().filter_map(|object| match &**object {
            Object::CronJob(cron_job) => Some(cron_job),
            _ => None,
        });
        let cron_jobs =
            cron_jobs.filter(|it| matches(&[&it.metadata.name, it.metadata.namespace()]));
        let cron_jobs = cron_jobs.take(CRON_JOB_ROWS_MAX).collect();
        Ok(Page { query: self, counts, found, page, pages, table, cron_jobs }.to_string())
    }
}

impl Jobs {
    /// The address of a page of the same search.
    fn link(&self, state: Option<State>, page: usize) -> String {
        let search = Some(&self.search).filter(|search| !search.is_empty()).cloned();
        let state = state.map(|state| state.name().to_owned());
        let page = (page > 0).then(|| page.to_string());
        let query =
            serde_urlencoded::to_string([("state", state), ("search", search), ("page", page)]);
        format!("#/jobs?{}", query.expect("pairs of strings are a query"))
    }
}

fn next_run(cron_job: &CronJob) -> Option<Timestamp> {
    cron_job.spec.schedule().ok()?.next_after(Timestamp::now())
}

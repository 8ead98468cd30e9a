//! The pages. Each is the query of its URL, and renders itself from what the engine has now.

mod chart;
mod graph;
mod job;
mod jobs;
mod layout;
mod pool;
mod summary;
mod timeline;

use askama::Template;
use runner_engine::Error;
use serde::de::DeserializeOwned;

use super::Console;

pub(super) use graph::Graph;
pub(super) use job::Job;
pub(super) use jobs::Jobs;
pub(super) use pool::Pool;

pub(super) trait View: DeserializeOwned + Send + Sync + 'static {
    /// The HTML of the page's main part. Its size is bounded, however much the engine holds.
    fn render(&self, console: &Console) -> impl Future<Output = Result<String, Error>> + Send;
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem<'a> {
    error: &'a Error,
}

/// What stands in for a view that cannot be rendered, such as that of a deleted job.
pub(super) fn problem(error: &Error) -> String {
    Problem { error }.to_string()
}

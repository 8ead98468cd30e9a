//! How each input or index of a finished job ended: the last pod that it had.

use std::io;

use runner_engine::{PodOrder, PodSummary};
use runner_manifest::{Job, PodPhase, keys};
use runner_server::client::{self, Client, Messages};

use super::PodCsv;
use crate::daemon::Daemon;
use crate::error::{Error, Result};
use crate::report::Followed;
use crate::report::summary::JOBS_LISTED_MAX;
use crate::terminal::{Sink, Table, faint, say, units};

/// A job with more inputs lists only those that did not succeed, and at most this many.
const INPUTS_LISTED_MAX: u32 = 100;

pub async fn print_csv(daemon: &Daemon, jobs: &[Followed]) -> Result<()> {
    let mut csv = PodCsv::new(Sink::stdout()?)?;
    for job in jobs.iter().filter_map(Followed::finished) {
        for_each_last_pod(daemon, job, |pod| {
            csv.write(&job.metadata.name, &pod, true).map(|()| true)
        })
        .await?;
    }
    Ok(csv.finish()?)
}

/// A table on stderr for each job that has `wasm.runner/each`. A quiet one has only the failures.
pub async fn show_tables(daemon: &Daemon, jobs: &[Followed], is_quiet: bool) -> Result<()> {
    let with_inputs =
        jobs.iter().filter_map(|it| Some((it, it.finished().filter(|job| job.each().is_some())?)));
    for (followed, job) in with_inputs.take(JOBS_LISTED_MAX) {
        let total = job.spec.completions().unwrap_or(0);
        let failed = total.saturating_sub(job.status.succeeded);
        let lists_all = total <= INPUTS_LISTED_MAX && !is_quiet;
        let wanted = if lists_all { total } else { failed }.min(INPUTS_LISTED_MAX) as usize;
        let mut rows = Vec::new();
        if wanted > 0 {
            let collect = |pod: PodSummary| {
                if lists_all || pod.phase != PodPhase::Succeeded {
                    rows.push(row(pod));
                }
                Ok(rows.len() < wanted)
            };
            match for_each_last_pod(daemon, job, collect).await {
                // Its time to live was short. The job's result stands without the table.
                Err(Error::Client(client::Error::NotFound(_))) => continue,
                outcome => outcome?,
            }
        }
        let is_whole = rows.len() == if is_quiet { failed } else { total } as usize;
        let mut table = Vec::new();
        Table::new(["INPUT", "REASON", "EXIT", "TIME", "FUEL", "MEMORY"])
            .write(&mut table, rows)?;
        if !table.is_empty() {
            say(format_args!("\n{}", String::from_utf8_lossy(&table)));
        }
        if !is_whole {
            let inputs = units::counted(total, "input");
            say(faint(format_args!(
                "`runner get pods {}` lists all {inputs}.",
                followed.target.as_arguments()
            )));
        }
    }
    Ok(())
}

fn row(pod: PodSummary) -> [String; 6] {
    [
        pod.input.unwrap_or(pod.name),
        pod.reason,
        pod.exit_code.map(|code| code.to_string()).unwrap_or_default(),
        pod.duration.map(units::duration).unwrap_or_default(),
        units::fuel(pod.fuel_used),
        units::bytes(pod.peak_memory_bytes),
    ]
}

/// Visits pods in index order, without those that were tried again, while `visit` says to go on.
async fn for_each_last_pod(
    daemon: &Daemon,
    job: &Job,
    mut visit: impl FnMut(PodSummary) -> io::Result<bool>,
) -> Result<()> {
    for_each_pod(&daemon.client, job, |pod, is_last| if is_last { visit(pod) } else { Ok(true) })
        .await
}

/// Visits pods in index order, each with whether it is the last of its index, while `visit` says
/// to go on.
pub async fn for_each_pod(
    client: &Client,
    job: &Job,
    mut visit: impl FnMut(PodSummary, bool) -> io::Result<bool>,
) -> Result<()> {
    let mut pages = pods_of(client, job).await?;
    let mut held: Option<PodSummary> = None;
    while let Some(page) = pages.next().await? {
        for pod in page {
            let index = pod.index;
            let Some(earlier) = held.replace(pod) else { continue };
            let is_last = index.is_none() || earlier.index != index;
            if !visit(earlier, is_last)? {
                return Ok(());
            }
        }
    }
    held.map(|pod| visit(pod, true)).transpose()?;
    Ok(())
}

/// The pods of this very run of a job, in index order.
async fn pods_of(client: &Client, job: &Job) -> Result<Messages<Vec<PodSummary>>> {
    let run = job.metadata.annotation(keys::RUN).and_then(|number| number.parse().ok());
    Ok(client
        .pod_summaries(job.metadata.namespace(), &job.metadata.name, run, PodOrder::Index)
        .await?)
}

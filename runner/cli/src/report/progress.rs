//! How far the jobs are, and why they wait: as rows for a terminal, or as lines for a pipe.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use runner_engine::admission::WaitCause;
use runner_engine::{Progress, Waiting};
use runner_manifest::printable;

use super::Followed;
use crate::terminal::units::{self, count};
use crate::terminal::{accent, bad, caution, faint};

const JOB_ROWS_MAX: usize = 8;
const GAUGE_CELLS: u8 = 24;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// A shorter wait is not worth a line if it is for a compile, or one job's among many.
const LONG_WAIT: SignedDuration = SignedDuration::from_secs(1);

struct Row {
    name: String,
    /// How much is done of how much, if that says something.
    done: Option<(u64, u64)>,
    text: String,
}

pub fn rows(jobs: &[Followed], elapsed: Duration) -> Vec<String> {
    let unfinished = || jobs.iter().filter(|job| job.end.is_none());
    let running = unfinished().filter(|job| job.progress.active > 0);
    let idle = unfinished().filter(|job| job.progress.active == 0);
    let mut shown: Vec<_> = running.chain(idle).take(JOB_ROWS_MAX).collect();
    shown.sort_by_key(|job| job.run);
    let mut rows: Vec<_> = shown.into_iter().map(row).collect();
    if jobs.len() > 1 {
        let done = Some(((jobs.len() - unfinished().count()) as u64, jobs.len() as u64));
        rows.push(Row { name: "all jobs".to_owned(), done, text: job_counts(jobs) });
    }
    if let Some(last) = rows.last_mut() {
        last.text += &format!("  {}", faint(units::seconds(elapsed)));
    }
    let spinner = accent(SPINNER[(elapsed.as_millis() / 100 % SPINNER.len() as u128) as usize]);
    let name_width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let draw = |Row { name, done, text }| {
        format!("{spinner} {name:name_width$} {}{text}", done.map(gauge).unwrap_or_default())
    };
    rows.into_iter().map(draw).collect()
}

fn gauge((done, total): (u64, u64)) -> String {
    let full = (0..GAUGE_CELLS)
        .filter(|&cell| u64::from(cell + 1) * total <= done * u64::from(GAUGE_CELLS))
        .count();
    format!("{}{} ", accent("━".repeat(full)), faint("─".repeat(usize::from(GAUGE_CELLS) - full)))
}

fn row(job: &Followed) -> Row {
    let Progress { succeeded, failed_indexes, completions, .. } = job.progress;
    let done = u64::from(succeeded) + u64::from(failed_indexes);
    let done = completions.filter(|&total| total > 1).map(|total| (done, total.into()));
    Row { name: job.target.to_string(), done, text: state(job) }
}

pub fn line(jobs: &[Followed]) -> String {
    match jobs {
        [job] => format!("{}: {}", job.target, state(job)),
        _ => job_counts(jobs),
    }
}

/// A line about the job's wait, unless the last one said the same.
pub fn new_wait(job: &mut Followed, is_crowd: bool) -> Option<(WaitCause, String)> {
    let waiting = job.waiting.as_deref().filter(|_| job.end.is_none())?;
    let is_long = Timestamp::now().duration_since(waiting.since) > LONG_WAIT;
    let is_news = match waiting.cause {
        // The failure has said so.
        WaitCause::Backoff => false,
        WaitCause::Preparation => is_long && job.compiling.is_some(),
        _ => is_long || !is_crowd,
    };
    (is_news && job.wait_shown.replace(waiting.cause) != Some(waiting.cause))
        .then(|| (waiting.cause, format!("{}: {}", job.target, wait(job, waiting))))
}

fn wait(job: &Followed, waiting: &Waiting) -> String {
    let reason = printable(&waiting.reason);
    match (waiting.cause, waiting.until) {
        (WaitCause::Preparation, _) => {
            job.compiling.as_deref().map_or(reason, printable).into_owned()
        }
        (WaitCause::Backoff, Some(until)) => {
            let left: Duration =
                until.duration_since(Timestamp::now()).try_into().unwrap_or_default();
            // Rounded up, so that it never says 0s.
            format!("next try in {}", units::seconds(Duration::from_millis(999) + left))
        }
        _ => format!("waiting, {}: {reason}", caution(waiting.verdict)),
    }
}

fn state(job: &Followed) -> String {
    let Progress { active, succeeded, failed, completions, suspended, .. } = job.progress;
    let mut parts = Vec::new();
    match completions {
        Some(total @ 2..) => parts.push(format!("{}/{} done", count(succeeded), count(total))),
        None if succeeded > 0 => parts.push(format!("{} done", count(succeeded))),
        _ => {}
    }
    if failed > 0 {
        parts.push(bad(format!("{} failed", count(failed))).to_string());
    }
    parts.push(match &job.waiting {
        _ if suspended => "suspended".to_owned(),
        Some(waiting) if active == 0 => wait(job, waiting),
        _ if active == 0 => "waiting".to_owned(),
        _ if completions == Some(1) => "running".to_owned(),
        _ => format!("{} running", count(active)),
    });
    parts.join(", ")
}

fn job_counts(jobs: &[Followed]) -> String {
    let tally = |test: fn(&Followed) -> bool| jobs.iter().filter(|job| test(job)).count() as u64;
    let (complete, ended) = (tally(Followed::is_complete), tally(|job| job.end.is_some()));
    let mut text = format!("{}/{} complete", count(complete), units::counted(jobs.len(), "job"));
    if ended > complete {
        text += &format!(", {}", bad(format!("{} failed", count(ended - complete))));
    }
    text + &format!(
        ", {} running",
        count(tally(|job| job.end.is_none() && job.progress.active > 0))
    )
}

//! The closing words on jobs that have ended.

use runner_engine::JobUsage;
use runner_manifest::{Job, JobConditionType, printable};

use super::{End, Followed};
use crate::terminal::units::{self, count, counted};
use crate::terminal::{bad, faint, good};

/// The most jobs of either outcome that are named.
pub const JOBS_LISTED_MAX: usize = 20;

/// The lines to close with. A quiet command says only what went wrong.
pub fn lines(jobs: &[Followed], is_quiet: bool) -> Vec<String> {
    let (complete, failed): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.is_complete());
    let mut lines = Vec::new();
    if !is_quiet && jobs.len() <= JOBS_LISTED_MAX {
        lines.extend(complete.iter().map(|job| ending(job)));
    }
    lines.extend(failed.iter().take(JOBS_LISTED_MAX).map(|job| ending(job)));
    if let Some(more @ 1..) = failed.len().checked_sub(JOBS_LISTED_MAX) {
        lines.push(format!("and {} more; `runner get jobs` lists them", count(more as u64)));
    }
    if is_quiet {
        return lines;
    }
    if jobs.len() > 1 {
        let (all, done) = (counted(jobs.len(), "job"), count(complete.len() as u64));
        lines.push(match failed.len() as u64 {
            0 => format!("{all} {}", good("complete")),
            failed => format!("{all}: {done} complete, {} {}", count(failed), bad("failed")),
        });
    }
    lines.extend(failed.iter().find(|job| has_failed_pods(job)).map(|job| advice(job)));
    lines
}

fn has_failed_pods(job: &Followed) -> bool {
    matches!(&job.end, Some(End::Finished(_, usage)) if !usage.failures.is_empty())
}

fn advice(job: &Followed) -> String {
    let title = job.target.as_arguments();
    faint(format!(
        "`runner logs {title}` has the output; `runner retry {title}` reruns what failed."
    ))
    .to_string()
}

fn ending(followed: &Followed) -> String {
    let title = &followed.target;
    let Some(End::Finished(job, usage)) = &followed.end else {
        return format!("{title} was {} before it finished", bad("deleted or replaced"));
    };
    let Some(failure) = job.status.condition(JobConditionType::Failed) else {
        return format!("{title} {}{}: {}", good("complete"), time_taken(job), tally(job, usage));
    };
    let mut text =
        format!("{title} {}{}: {}", bad("failed"), time_taken(job), printable(&failure.reason));
    if !failure.message.is_empty() {
        text += &format!(" ({})", printable(&failure.message));
    }
    if job.status.succeeded > 0 || !usage.failures.is_empty() {
        text += &format!("\n  {}", tally(job, usage));
    }
    text
}

fn time_taken(job: &Job) -> String {
    let ended = job.status.conditions.last().and_then(|condition| condition.last_transition_time);
    match job.status.start_time.zip(ended) {
        Some((start, end)) => {
            format!(" in {}", units::duration(end.duration_since(start).unsigned_abs()))
        }
        None => String::new(),
    }
}

fn tally(job: &Job, usage: &JobUsage) -> String {
    let mut text = format!("{} succeeded", counted(job.status.succeeded, "pod"));
    let all_succeeded = job.spec.completions().is_some_and(|all| job.status.succeeded >= all);
    text += &match usage.failures.values().sum::<u64>() {
        0 => String::new(),
        1 if all_succeeded => format!(", after 1 earlier try that failed ({})", reasons(usage)),
        tries if all_succeeded => {
            format!(", after {} earlier tries that failed ({})", count(tries), reasons(usage))
        }
        pods => format!(", {} failed ({})", count(pods), reasons(usage)),
    };
    let (fuel, memory) = (units::fuel(usage.fuel_used), units::bytes(usage.peak_memory_bytes));
    text + &format!("; {fuel} fuel, {memory} peak memory")
}

/// `2 Error, 1 OOMKilled`
pub fn reasons(usage: &JobUsage) -> String {
    let each = usage
        .failures
        .iter()
        .map(|(reason, &pods)| format!("{} {}", count(pods), printable(reason)));
    each.collect::<Vec<_>>().join(", ")
}

//! A job, described.

use runner_engine::Walls;
use runner_manifest::{ConditionStatus, IndexSet, JobConditionType, JobSpec};
use runner_server::client::JobDetail;

use super::{metadata, moment, pod};
use crate::report::summary;
use crate::terminal::Sheet;
use crate::terminal::units::{self, count};

/// A set of indexes is cut after this many ranges.
const RANGES_SHOWN_MAX: usize = 20;

pub fn describe(sheet: &mut Sheet, detail: &JobDetail) {
    let JobDetail { job, usage, .. } = detail;
    let status = &job.status;
    metadata(sheet, &job.metadata);
    sheet.field("Run", detail.number);
    sheet.optional("Folder", detail.folder.as_ref().map(|folder| folder.display()));
    sheet.field("Status", state(detail));
    sheet.optional("Verdict", verdict(detail));
    sheet.optional("Started", status.start_time.map(moment));
    sheet.optional("Completed", status.completion_time.map(moment));
    let [active, succeeded, failed] = [status.active, status.succeeded, status.failed].map(count);
    sheet.field("Pods", format!("{active} active, {succeeded} succeeded, {failed} failed"));
    sheet.field("Failures", summary::reasons(usage));
    sheet.field("Completed indexes", indexes(&status.completed_indexes));
    sheet.optional(
        "Failed indexes",
        status.failed_indexes.as_ref().filter(|it| !it.is_empty()).map(indexes),
    );
    sheet.section("Used", |sheet| {
        sheet.field("Fuel", units::fuel(usage.fuel_used));
        sheet.field("Peak memory", units::bytes(usage.peak_memory_bytes));
        sheet.field("Time in pods", units::duration(usage.run_time));
        sheet.field("Output", units::bytes(usage.output_bytes));
    });
    sheet.field("Queue", format!("{}, priority {}", job.queue(), job.priority()));
    spec(sheet, &job.spec);
    sheet.optional("Walls", detail.walls.map(walls));
    pod::spec(sheet, &job.pod_spec(), |sheet, container| {
        sheet.optional("Digest", detail.images.get(&container.image));
    });
    let conditions =
        status.conditions.iter().filter(|condition| condition.status == ConditionStatus::True);
    let conditions =
        conditions.map(|it| [it.r#type.to_string(), it.reason.clone(), it.message.clone()]);
    sheet.table("Conditions", ["TYPE", "REASON", "MESSAGE"], conditions);
    let events = detail.notices.iter().map(|notice| {
        let kind = if notice.warning { "Warning" } else { "Normal" };
        [units::age(notice.time), kind.to_owned(), notice.reason.clone(), notice.message.clone()]
    });
    sheet.table("Events", ["AGE", "TYPE", "REASON", "MESSAGE"], events);
}

pub fn spec(sheet: &mut Sheet, spec: &JobSpec) {
    let mode = if spec.is_indexed() { ", Indexed" } else { "" };
    let completions = spec.completions().map(|total| format!("{}{mode}", count(total)));
    sheet.field("Completions", completions.as_deref().unwrap_or("any one, as a work queue"));
    sheet.field("Parallelism", count(spec.parallelism()));
    match spec.backoff_limit_per_index {
        Some(limit) => sheet.field("Backoff limit", format!("{} for each index", count(limit))),
        None => sheet.field("Backoff limit", count(spec.backoff_limit())),
    }
    sheet.optional("Deadline", spec.active_deadline().map(units::seconds));
    sheet.optional("Time to live", spec.ttl_after_finished().map(units::seconds));
}

fn state(JobDetail { job, progress, .. }: &JobDetail) -> String {
    match job.status.condition(JobConditionType::Failed) {
        Some(failure) => format!("Failed ({})", failure.reason),
        None if job.status.is_complete() => "Complete".to_owned(),
        None if progress.suspended => "Suspended".to_owned(),
        None if progress.active > 0 => "Running".to_owned(),
        None => "Waiting".to_owned(),
    }
}

fn verdict(detail: &JobDetail) -> Option<String> {
    let Some(waiting) = &detail.waiting else {
        return (detail.progress.active > 0).then(|| "OK".to_owned());
    };
    let subject = if waiting.active > 0 { " for one more pod" } else { "" };
    Some(format!(
        "{}{subject}: {} (for {})",
        waiting.verdict,
        waiting.reason,
        units::age(waiting.since)
    ))
}

fn walls(Walls { landlock, seccomp }: Walls) -> String {
    let wall =
        |name, is_up| format!("{name} {}", if is_up { "on" } else { "OFF (this kernel lacks it)" });
    format!("{}, {}", wall("Landlock", landlock), wall("seccomp", seccomp))
}

fn indexes(set: &IndexSet) -> String {
    match set.ranges().nth(RANGES_SHOWN_MAX) {
        Some(first_hidden) => {
            let mut shown = set.clone();
            shown.truncate(*first_hidden.start());
            format!("{shown} and {} more", count(set.len() - shown.len()))
        }
        None => set.to_string(),
    }
}

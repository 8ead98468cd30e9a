//! The kinds that are neither jobs nor pods, described.

use jiff::Timestamp;
use runner_manifest::{CronJob, Object, QueueCapacity};

use super::{job, metadata, moment, pod};
use crate::terminal::{Sheet, units};

pub fn describe(sheet: &mut Sheet, object: &Object) {
    metadata(sheet, object.metadata());
    match object {
        Object::CronJob(it) => cron_job(sheet, it),
        Object::ConfigMap(map) => sheet.section("Data", |sheet| {
            map.data.iter().for_each(|(key, text)| {
                sheet.field(key, if text.is_empty() { "\"\"" } else { text })
            });
            map.binary_data
                .iter()
                .for_each(|(key, blob)| sheet.field(key, units::counted(blob.0.len(), "byte")));
        }),
        Object::Secret(secret) => sheet.section("Data", |sheet| {
            secret
                .entries()
                .for_each(|(key, value)| sheet.field(key, units::counted(value.len(), "byte")));
        }),
        Object::PersistentVolumeClaim(claim) => {
            sheet.field("Status", &claim.status.phase);
            sheet.field("Path", &claim.status.path);
        }
        Object::Queue(queue) => {
            sheet.field(
                "Guaranteed",
                capacity(&queue.spec.guaranteed).as_deref().unwrap_or("nothing"),
            );
            sheet.field("Max", capacity(&queue.spec.max).as_deref().unwrap_or("the pool"));
            sheet.optional("Pending max", queue.spec.pending_max);
        }
        Object::Job(it) => job::spec(sheet, &it.spec),
    }
}

fn cron_job(sheet: &mut Sheet, CronJob { spec, status, .. }: &CronJob) {
    sheet.field("Schedule", &spec.schedule);
    sheet.optional("Time zone", spec.time_zone.as_ref());
    sheet.field("Status", if spec.is_suspended() { "Suspended" } else { "Scheduled" });
    let next = spec
        .schedule()
        .ok()
        .filter(|_| !spec.is_suspended())
        .and_then(|it| it.next_after(Timestamp::now()));
    sheet.optional("Next run", next.map(|time| format!("{time:.0}")));
    sheet.optional("Last run", status.last_schedule_time.map(moment));
    sheet.optional("Last success", status.last_successful_time.map(moment));
    sheet.list("Active jobs", status.active.iter().map(|job| &job.name));
    sheet.field("Concurrency", spec.concurrency_policy);
    sheet.optional("Starting deadline", spec.starting_deadline().map(units::seconds));
    let (successful, failed) =
        (spec.successful_jobs_history_limit(), spec.failed_jobs_history_limit());
    sheet.field("History", format!("{successful} successful, {failed} failed"));
    job::spec(sheet, &spec.job_template.spec);
    pod::spec(sheet, &spec.job_template.spec.template.spec, |_, _| ());
}

fn capacity(QueueCapacity { cpu, memory }: &QueueCapacity) -> Option<String> {
    let parts = [cpu.map(|it| format!("cpu {it}")), memory.map(|it| format!("memory {it}"))];
    parts.into_iter().flatten().reduce(|cpu, memory| format!("{cpu}, {memory}"))
}

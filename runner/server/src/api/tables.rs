//! The columns of every kind, for kubectl and for `runner get`.

use std::collections::HashMap;

use jiff::Timestamp;
use runner_engine::admission::WaitCause;
use runner_engine::{JobPod, JobRun, Runner};
use runner_manifest::{
    CronJob, JobConditionType, JobSpec, JobStatus, Kind, Object, PodSpec, QueueCapacity, printable,
};

use crate::text;
use crate::wire::{Column, Status};

pub(super) const NONE: &str = "<none>";

/// Every value of [`job_state`].
pub(super) const JOB_STATES: [&str; 6] =
    ["Complete", "Failed", "Terminating", "Suspended", "Running", "Waiting"];

/// A job's state in one word.
pub(crate) fn job_state(spec: &JobSpec, status: &JobStatus) -> &'static str {
    let has = |condition| status.condition(condition).is_some();
    if status.is_complete() {
        "Complete"
    } else if status.is_failed() {
        "Failed"
    } else if has(JobConditionType::FailureTarget) || has(JobConditionType::SuccessCriteriaMet) {
        "Terminating"
    } else if spec.is_suspended() {
        "Suspended"
    } else if status.active > 0 {
        "Running"
    } else {
        "Waiting"
    }
}

/// Columns by their names, those in `wide` for `-o wide` only.
pub(super) fn columns(usual: &[&str], wide: &[&str]) -> Vec<Column> {
    let usual = usual.iter().map(|name| (name, 0));
    let column = |(&name, priority): (&&str, u8)| Column {
        name: name.into(),
        priority,
        r#type: "string".into(),
        format: if name == "Name" { "name" } else { "" }.into(),
        description: String::new(),
    };
    usual.chain(wide.iter().map(|name| (name, 1))).map(column).collect()
}

/// The time since `time`.
pub(super) fn age(now: Timestamp, time: Option<Timestamp>) -> String {
    let since = |time| now.duration_since(time).try_into().unwrap_or_default();
    time.map_or_else(|| NONE.into(), |time| text::age(since(time)))
}

/// Makes the rows of one kind at one moment.
pub(super) struct Rows {
    kind: Kind,
    history: bool,
    now: Timestamp,
    /// By namespace and name.
    verdicts: HashMap<(String, String), String>,
}

impl Rows {
    pub async fn new(runner: &Runner, kind: Kind, history: bool) -> Result<Self, Status> {
        let waiting =
            if kind == Kind::Job { runner.admission().await?.waiting } else { Vec::new() };
        let verdicts = waiting.into_iter().map(|job| {
            let verdict = match job.cause {
                // Admission has not been asked.
                WaitCause::Parallelism => job.reason,
                _ => format!("{}: {}", job.verdict, job.reason),
            };
            ((job.namespace, job.name), verdict)
        });
        Ok(Rows { kind, history, now: Timestamp::now(), verdicts: verdicts.collect() })
    }

    pub fn columns(&self) -> Vec<Column> {
        match self.kind {
            Kind::Job => {
                let mut usual = vec!["Name", "Status", "Completions", "Duration", "Age", "Verdict"];
                usual.splice(1..1, self.history.then_some("Run"));
                columns(&usual, &["Active", "Failed", "Queue", "Containers", "Images"])
            }
            Kind::Pod => {
                let mut usual = vec![
                    "Name", "Status", "Index", "Input", "Exit", "Restarts", "Time", "Fuel",
                    "Memory", "Age",
                ];
                usual.splice(1..1, self.history.then_some("Run"));
                columns(&usual, &["Message"])
            }
            Kind::CronJob => columns(
                &["Name", "Schedule", "Timezone", "Suspend", "Active", "Last Schedule", "Age"],
                &["Containers", "Images"],
            ),
            Kind::ConfigMap => columns(&["Name", "Data", "Age"], &[]),
            Kind::Secret => columns(&["Name", "Type", "Data", "Age"], &[]),
            Kind::PersistentVolumeClaim => columns(&["Name", "Status", "Age", "Path"], &[]),
            Kind::Queue => columns(&["Name", "Guaranteed", "Max", "Pending Max", "Age"], &[]),
        }
    }

    pub fn job(&self, run: &JobRun) -> Vec<String> {
        let (job, status) = (run.job(), run.status());
        let completions = match (job.spec.completions(), job.spec.parallelism()) {
            (Some(completions), _) => format!("{}/{completions}", status.succeeded),
            (None, 0 | 1) => format!("{}/1", status.succeeded),
            (None, parallelism) => format!("{}/1 of {parallelism}", status.succeeded),
        };
        let failed_at =
            status.condition(JobConditionType::Failed).and_then(|it| it.last_transition_time);
        let end = status.completion_time.or(failed_at).unwrap_or(self.now);
        let key = (job.metadata.namespace().to_owned(), job.metadata.name.clone());
        let verdict = self.verdicts.get(&key).filter(|_| !status.is_finished());
        let mut cells = vec![job.metadata.name.clone()];
        cells.extend(self.history.then(|| run.number().to_string()));
        cells.extend([
            job_state(&job.spec, status).into(),
            completions,
            age(end, status.start_time),
            age(self.now, job.metadata.creation_timestamp),
            verdict.cloned().unwrap_or_default(),
            status.active.to_string(),
            status.failed.to_string(),
            job.queue().into(),
        ]);
        cells.extend(containers_and_images(&job.spec.template.spec));
        escaped(cells)
    }

    pub fn pod(&self, pod: &JobPod) -> Vec<String> {
        let (run, pod) = (pod.run().number(), pod.summary());
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        let mut cells = vec![
            pod.name,
            pod.reason,
            or_dash(pod.index.map(|index| index.to_string())),
            or_dash(pod.input),
            or_dash(pod.exit_code.map(|code| code.to_string())),
            pod.restarts.to_string(),
            or_dash(pod.duration.map(text::duration)),
            or_dash(pod.duration.map(|_| text::count(pod.fuel_used))),
            or_dash(pod.duration.map(|_| text::bytes(pod.peak_memory_bytes))),
            age(self.now, Some(pod.started_at)),
            pod.message.lines().next().unwrap_or_default().into(),
        ];
        cells.splice(1..1, self.history.then(|| run.to_string()));
        escaped(cells)
    }

    /// For any kind but Job and Pod.
    pub fn object(&self, object: &Object) -> Vec<String> {
        let name = object.name().to_owned();
        let age = age(self.now, object.metadata().creation_timestamp);
        escaped(match object {
            Object::Job(_) => unreachable!("a job's row is made from its run"),
            Object::CronJob(cron_job) => self.cron_job(cron_job, age),
            Object::ConfigMap(map) => vec![name, map.entries().count().to_string(), age],
            Object::Secret(secret) => {
                vec![name, secret.r#type.clone(), secret.entries().count().to_string(), age]
            }
            Object::PersistentVolumeClaim(claim) => {
                vec![name, claim.status.phase.clone(), age, claim.status.path.clone()]
            }
            Object::Queue(queue) => {
                let spec = &queue.spec;
                let pending_max =
                    spec.pending_max.map_or_else(|| NONE.into(), |max| max.to_string());
                vec![name, capacity(&spec.guaranteed), capacity(&spec.max), pending_max, age]
            }
        })
    }

    fn cron_job(
        &self,
        CronJob { metadata, spec, status }: &CronJob,
        created: String,
    ) -> Vec<String> {
        let mut cells = vec![
            metadata.name.clone(),
            spec.schedule.clone(),
            spec.time_zone.clone().unwrap_or_else(|| NONE.into()),
            if spec.is_suspended() { "True" } else { "False" }.into(),
            status.active.len().to_string(),
            age(self.now, status.last_schedule_time),
            created,
        ];
        cells.extend(containers_and_images(&spec.job_template.spec.template.spec));
        cells
    }
}

fn containers_and_images(spec: &PodSpec) -> [String; 2] {
    let (names, images): (Vec<_>, Vec<_>) =
        spec.containers.iter().map(|it| (it.name.as_str(), it.image.as_str())).unzip();
    [names.join(","), images.join(",")]
}

fn capacity(capacity: &QueueCapacity) -> String {
    let amounts = [("cpu", capacity.cpu), ("memory", capacity.memory)];
    let amounts: Vec<_> = amounts
        .iter()
        .filter_map(|(name, amount)| Some(format!("{name}={}", (*amount)?)))
        .collect();
    if amounts.is_empty() { NONE.into() } else { amounts.join(",") }
}

/// Cells may hold what a guest or a file's name says.
pub(super) fn escaped(mut cells: Vec<String>) -> Vec<String> {
    for cell in &mut cells {
        if let std::borrow::Cow::Owned(safe) = printable(cell) {
            *cell = safe;
        }
    }
    cells
}

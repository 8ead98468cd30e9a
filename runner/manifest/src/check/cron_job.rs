//! Rules for a CronJob.

use super::{job::Draft, meta::name_or_sample, settings::SETTINGS};
use crate::{
    CronJob, Schedule, keys,
    problem::{Findings, Path},
    schedule::parse_zone,
};

/// A job's name is its CronJob's and 11 characters more, within 63.
const NAME_LEN_MAX: usize = 52;

impl Findings {
    pub(super) fn cron_job(&mut self, cron_job: &CronJob) {
        let (metadata, spec) = (&cron_job.metadata, &cron_job.spec);
        let (name_field, name) = name_or_sample(metadata);
        if self.short_named_metadata(metadata, NAME_LEN_MAX) && name.len() > NAME_LEN_MAX {
            let message = format!(
                "must be at most {NAME_LEN_MAX} characters, to leave room in its jobs' names"
            );
            self.error(&Path::Root.field(name_field), message);
        }
        self.misplaced_settings(cron_job);

        let path = Path::Root.field("spec.schedule");
        if self.required(&path, &spec.schedule)
            && let Err(error) = Schedule::parse(&spec.schedule, Some("UTC"))
        {
            self.error(&path, error.to_string());
        }
        if let Some(Err(error)) = spec.time_zone.as_deref().map(|name| parse_zone(Some(name))) {
            self.error(&Path::Root.field("spec.timeZone"), error.to_string());
        }

        let path = Path::Root.field("spec.jobTemplate");
        let (metadata, spec) = (&spec.job_template.metadata, &spec.job_template.spec);
        let selectors = [
            ("spec.selector", spec.selector.is_some()),
            ("spec.manualSelector", spec.manual_selector == Some(true)),
        ];
        for (field, _) in selectors.into_iter().filter(|(_, is_set)| *is_set) {
            self.error(&path.field(field), "must be left out: each job gets its own selector");
        }
        let draft =
            Draft { metadata, spec, completions: spec.completions, parallelism: spec.parallelism };
        self.job_draft(&path, &draft);
    }

    /// A job's settings on the CronJob itself would not reach its jobs.
    fn misplaced_settings(&mut self, cron_job: &CronJob) {
        const MESSAGE: &str = "does not reach the CronJob's jobs";
        const HINT: &str = "move it under `spec.jobTemplate.metadata`";
        let metadata = &cron_job.metadata;
        for key in SETTINGS.into_iter().filter(|key| metadata.annotations.contains_key(*key)) {
            self.error(&Path::Root.field("metadata.annotations").key(key), MESSAGE).hint(HINT);
        }
        // Tools copy a set of labels to every level, so only a queue that would be lost is worth a word.
        if metadata.label(keys::QUEUE).is_some_and(|queue| queue != cron_job.new_job("").queue()) {
            self.warn(&Path::Root.field("metadata.labels").key(keys::QUEUE), MESSAGE).hint(HINT);
        }
    }
}

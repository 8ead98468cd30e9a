//! CronJobs, on a wall clock that may jump.

use jiff::{SignedDuration, Timestamp};
use runner_control::{CRON_ACTIVE_MAX, CronPlan, CronRun, CronSkip, manual_run, plan_cron};
use runner_manifest::{CronJob, Job, JobCondition, JobConditionType, keys};
use serde_json::{Value, json};

fn at(time: &str) -> Timestamp {
    format!("2030-{time}Z").parse().unwrap()
}

/// A CronJob and its jobs, as a driver would keep them.
struct Cron {
    cron_job: CronJob,
    jobs: Vec<Job>,
}

impl Cron {
    /// Created at `created`. It is hourly and in UTC unless `spec` says otherwise.
    fn new(created: &str, spec: Value) -> Self {
        let mut cron_job = json!({
            "metadata": {"name": "tick", "creationTimestamp": at(created)},
            "spec": {"schedule": "0 * * * *", "timeZone": "UTC"},
        });
        spec.as_object().unwrap().iter().for_each(|(key, it)| cron_job["spec"][key] = it.clone());
        Self { cron_job: serde_json::from_value(cron_job).unwrap(), jobs: Vec::new() }
    }

    fn plan(&mut self, now: Timestamp) -> CronPlan {
        let runs =
            self.jobs.iter().map(|job| CronRun { metadata: &job.metadata, status: &job.status });
        let schedule = self.cron_job.spec.schedule().unwrap();
        let plan = plan_cron(&self.cron_job, &schedule, &runs.collect::<Vec<_>>(), now);
        self.jobs.retain(|job| !plan.delete.contains(&job.metadata.name));
        self.jobs.extend(plan.create.clone());
        self.cron_job.status = plan.status.clone();
        plan
    }

    /// The scheduled time of the job that is created at `now`, if one is.
    fn created(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.plan(now).create?.metadata.annotation(keys::CRON_SCHEDULED_TIME)?.parse().ok()
    }

    /// The scheduled times of the jobs created by waking whenever asked to.
    fn follow(&mut self, mut now: Timestamp, end: Timestamp) -> Vec<Timestamp> {
        let mut times = Vec::new();
        while now <= end {
            times.extend(self.created(now).inspect(|&time| assert_eq!(time, now)));
            now = self.plan(now).wake_at.unwrap();
        }
        times
    }

    fn finish_last(&mut self, r#type: JobConditionType, now: Timestamp) {
        let status = &mut self.jobs.last_mut().unwrap().status;
        status.conditions.push(JobCondition { r#type, ..JobCondition::default() });
        status.start_time = Some(now);
        status.completion_time = status.is_complete().then_some(now);
    }
}

#[test]
fn each_scheduled_time_gives_one_job() {
    let mut cron = Cron::new("01-01T00:00", json!({}));
    assert_eq!(
        cron.follow(at("01-01T00:00"), at("01-01T02:30")),
        [at("01-01T01:00"), at("01-01T02:00")]
    );
    let active: Vec<_> = cron.cron_job.status.active.iter().map(|job| &job.name).collect();
    assert_eq!(active, ["tick-31557660", "tick-31557720"]);
    assert_eq!(cron.jobs[0].metadata.controller().unwrap().name, "tick");
}

#[test]
fn runs_within_a_minute_have_their_own_names() {
    let mut cron = Cron::new("01-01T00:00", json!({"schedule": "@every 20s"}));
    assert_eq!(cron.follow(at("01-01T00:00"), at("01-01T00:02")).len(), 6);
}

#[test]
fn only_the_latest_missed_run_is_made_up_for() {
    let mut cron = Cron::new("01-01T00:30", json!({"schedule": "* * * * *"}));
    assert_eq!(cron.created(at("12-01T09:41:30")), Some(at("12-01T09:41")));
    assert_eq!(cron.created(at("12-01T09:41:31")), None);
}

#[test]
fn a_run_past_its_starting_deadline_is_skipped() {
    let mut cron = Cron::new("01-01T00:30", json!({"startingDeadlineSeconds": 60}));
    assert_eq!(cron.plan(at("01-01T01:01:01")).skipped, Some(CronSkip::TooLate(at("01-01T01:00"))));
    assert_eq!(cron.created(at("01-01T02:01:00.5")), Some(at("01-01T02:00")));
}

#[test]
fn forbid_waits_for_the_earlier_job() {
    let mut cron = Cron::new("01-01T00:30", json!({"concurrencyPolicy": "Forbid"}));
    cron.plan(at("01-01T01:00"));
    assert_eq!(
        cron.plan(at("01-01T02:00")).skipped,
        Some(CronSkip::StillActive(at("01-01T02:00")))
    );
    cron.finish_last(JobConditionType::Complete, at("01-01T02:10"));
    assert_eq!(cron.created(at("01-01T02:10")), Some(at("01-01T02:00")));
    assert_eq!(cron.cron_job.status.last_successful_time, Some(at("01-01T02:10")));
}

#[test]
fn replace_deletes_the_earlier_job_but_not_a_manual_one() {
    let mut cron = Cron::new("01-01T00:30", json!({"concurrencyPolicy": "Replace"}));
    cron.jobs.push(manual_run(&cron.cron_job, "by-hand"));
    cron.follow(at("01-01T01:00"), at("01-01T02:00"));
    let names: Vec<_> = cron.jobs.iter().map(|job| &job.metadata.name).collect();
    assert_eq!(
        (names, cron.cron_job.status.active.len()),
        (vec![&"by-hand".into(), &"tick-31557720".into()], 1)
    );
}

#[test]
fn jobs_that_never_end_do_not_pile_up() {
    let mut cron = Cron::new("01-01T00:00", json!({"schedule": "* * * * *"}));
    assert_eq!(cron.follow(at("01-01T00:00"), at("01-01T03:00")).len(), CRON_ACTIVE_MAX);
}

#[test]
fn a_suspended_cron_job_sleeps_and_catches_up_when_resumed() {
    let mut cron = Cron::new("01-01T00:30", json!({"suspend": true}));
    let plan = cron.plan(at("01-01T01:00"));
    assert_eq!((plan.create, plan.wake_at), (None, None));
    cron.cron_job.spec.suspend = None;
    assert_eq!(cron.created(at("01-01T03:30")), Some(at("01-01T03:00")));
}

#[test]
fn history_keeps_the_newest_of_each_kind() {
    use JobConditionType::{Complete, Failed};
    let mut cron = Cron::new("01-01T00:30", json!({"successfulJobsHistoryLimit": 2}));
    let mut now = at("01-01T01:00");
    for ending in [Complete, Failed, Complete, Failed, Complete] {
        cron.plan(now);
        cron.finish_last(ending, now);
        cron.plan(now);
        now += SignedDuration::from_hours(1);
    }
    let kept: Vec<_> = cron.jobs.iter().filter_map(|job| job.status.start_time).collect();
    assert_eq!(kept, ["01-01T03:00", "01-01T04:00", "01-01T05:00"].map(at));
}

#[test]
fn a_small_step_back_repeats_nothing() {
    let mut cron = Cron::new("01-01T00:30", json!({}));
    cron.plan(at("01-01T05:00"));
    cron.jobs.clear();
    assert_eq!(cron.follow(at("01-01T03:30"), at("01-01T06:30")), [at("01-01T06:00")]);
}

#[test]
fn a_clock_that_was_far_ahead_does_not_stall_the_schedule() {
    let mut cron = Cron::new("12-01T00:30", json!({}));
    cron.plan(at("12-01T05:00"));
    assert_eq!(cron.follow(at("01-01T03:30"), at("01-01T04:30")), [at("01-01T04:00")]);
}

#[test]
fn a_jump_forward_is_noticed_within_a_minute() {
    let mut cron = Cron::new("01-01T00:00", json!({"schedule": "@yearly"}));
    assert_eq!(cron.plan(at("01-01T00:30")).wake_at, Some(at("01-01T00:31")));
}

#[test]
fn daylight_saving_keeps_the_local_time() {
    let spec = json!({"schedule": "0 9 * * *", "timeZone": "Europe/Berlin"});
    let times = Cron::new("03-30T00:00", spec).follow(at("03-30T00:00"), at("03-31T12:00"));
    assert_eq!(times, [at("03-30T08:00"), at("03-31T07:00")]);
}

#[test]
fn a_daily_run_happens_once_on_the_days_that_clocks_change() {
    let spec = json!({"schedule": "30 2 * * *", "timeZone": "Europe/Berlin"});
    let skipped_hour =
        Cron::new("03-30T12:00", spec.clone()).follow(at("03-30T12:00"), at("03-31T12:00"));
    assert_eq!(skipped_hour, [at("03-31T01:00")]);
    let repeated_hour = Cron::new("10-26T12:00", spec).follow(at("10-26T12:00"), at("10-27T12:00"));
    assert_eq!(repeated_hour, [at("10-27T00:30")]);
}

//! A reader that is behind still gets the whole result, or is told that the job is gone.

use std::time::Duration;

use runner_engine::manifest::Kind;
use runner_engine::{Apply, OutputMode};

use crate::*;

#[tokio::test]
async fn a_retry_behind_the_reader_is_given_after_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let runner = start(builder().allow_path(folder.path())).await;
    let mut spec = indexed(3);
    spec["backoffLimitPerIndex"] = 0.into();
    let write = |name: &str| std::fs::write(folder.path().join(name), name).unwrap();
    write("1");
    write("2");
    let manifest = mounting(tool("a", "cat /in/# ; flood 2000000", spec), folder.path());
    let job = runner.submit(manifest).await.unwrap();
    job.wait().await.unwrap();
    let mut events = job.events();
    let mut all = vec![events.next().await.unwrap().unwrap()];

    write("0");
    job.retry().await.unwrap();
    while let Some(event) = events.next().await.unwrap() {
        all.push(event);
    }
    assert_eq!(stdout(&all).replace(['x', '\n'], ""), "120");
    assert_eq!(stdout(&all).len(), 3 * 2_000_001);
}

#[tokio::test]
async fn a_job_that_is_deleted_in_mid_read_never_seems_finished() {
    let folder = tempfile::tempdir().unwrap();
    let runner = start(builder().state_dir(folder.path())).await;
    let job = runner.submit(tool("a", "flood 8000000", json!({}))).await.unwrap();
    job.wait().await.unwrap();
    let mut events = job.events();
    events.next().await.unwrap();
    job.delete().await.unwrap();
    let mut last = None;
    while let Some(event) = events.next().await.unwrap() {
        last = Some(event);
    }
    assert_eq!(last, Some(JobEvent::Deleted));
}

#[tokio::test(start_paused = true)]
async fn an_expired_job_waits_for_the_one_who_applied_it_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let runner = start(builder().state_dir(folder.path())).await;
    let apply = async |name, will_follow| {
        let job = Object::Job(tool(name, "echo hi", json!({"ttlSecondsAfterFinished": 0})));
        runner.apply(Apply { will_follow, ..Apply::of([job]) }).await.unwrap().remove(0)
    };
    let (awaited, _) = (apply("awaited", true).await, apply("detached", false).await);
    runner.idle().await;
    runner.shutdown().await;

    let runner = builder().state_dir(folder.path()).build().await.unwrap();
    assert!(runner.job("default", "detached").is_err());
    tokio::time::sleep(Duration::from_secs(30)).await;
    let mut follower =
        runner.follow(vec![(awaited.run.unwrap(), awaited.cursor)], OutputMode::Results);
    assert_eq!(stdout(&follower.next().await.unwrap().unwrap()[0].events), "hi\n");
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(runner.job("default", "awaited").is_err());
}

#[tokio::test(start_paused = true)]
async fn a_history_limit_spares_a_job_until_it_has_been_read() {
    let runner = start(builder()).await;
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "c"}, "spec": {
        "schedule": "@yearly", "suspend": true, "successfulJobsHistoryLimit": 0,
        "jobTemplate": {"spec": tool("a", "echo hi", json!({})).spec},
    }});
    runner.apply(Apply::of([Object::from_json(cron_job).unwrap().0])).await.unwrap();
    runner.run_cron_job("default", "c", Some("now")).await.unwrap();
    tokio::time::sleep(Duration::from_secs(30)).await;
    assert_eq!(stdout(&events(&runner.job("default", "now").unwrap()).await), "hi\n");
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(runner.get(Kind::Job, "default", "now").is_err());
}

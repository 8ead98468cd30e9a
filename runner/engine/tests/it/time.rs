//! What takes minutes, on a paused clock.

use std::time::Duration;

use runner_engine::Error;
use runner_engine::manifest::JobConditionType;
use tokio::time::{Instant, sleep};

use crate::*;

fn retry_seconds(events: &[JobEvent]) -> Vec<Option<u64>> {
    let failures = events.iter().filter_map(|event| match event {
        JobEvent::Failure(failure) if failure.pod.reason == "Error" => Some(failure),
        _ => None,
    });
    failures.map(|failure| failure.retry_in.map(|wait| wait.as_secs())).collect()
}

#[tokio::test(start_paused = true)]
async fn new_pods_back_off_from_ten_seconds_to_six_minutes() {
    let runner = start(builder()).await;
    let began = Instant::now();
    let job =
        runner.submit(tool("a", "echo no ; exit 3", json!({"backoffLimit": 8}))).await.unwrap();
    let events = events(&job).await;
    let waits = [10, 20, 40, 80, 160, 320, 360, 360];
    assert_eq!(
        retry_seconds(&events),
        waits.map(Some).into_iter().chain([None]).collect::<Vec<_>>()
    );
    assert_eq!(began.elapsed().as_secs(), waits.iter().sum::<u64>());
    assert_eq!((stdout(&events).as_str(), job.wait().await.unwrap().failed), ("", 9));
}

#[tokio::test(start_paused = true)]
async fn a_container_restarts_in_place_and_its_last_log_is_the_previous_one() {
    let runner = start(builder()).await;
    let spec = json!({"restartPolicy": "OnFailure", "backoffLimit": 4});
    let job = runner.submit(tool("a", "echo try ; exit 3", spec)).await.unwrap();
    sleep(Duration::from_secs(15)).await;
    let pod =
        job.pods(Default::default(), Default::default(), 9).await.unwrap().pods.remove(0).summary();
    assert_eq!(
        (&*pod.reason, pod.restarts, job.run().unwrap().status().failed),
        ("CrashLoopBackOff", 2, 0)
    );
    assert_eq!(logs(&job, LogOptions { previous: true, ..LogOptions::default() }).await, "try\n");
    assert_eq!(retry_seconds(&events(&job).await)[..4], [0, 10, 20, 40].map(Some));
    assert!(job.wait().await.unwrap().is_failed());
}

#[tokio::test(start_paused = true)]
async fn a_deadline_stops_a_sleeping_pod() {
    let runner = start(builder()).await;
    let began = Instant::now();
    let job = runner
        .submit(tool("a", "sleep 600000", json!({"activeDeadlineSeconds": 90})))
        .await
        .unwrap();
    let status = job.wait().await.unwrap();
    assert_eq!(status.condition(JobConditionType::Failed).unwrap().reason, "DeadlineExceeded");
    assert_eq!(began.elapsed().as_secs(), 90);
}

#[tokio::test(start_paused = true)]
async fn an_expired_job_goes_once_nobody_holds_it() {
    let runner = start(builder()).await;
    let job =
        runner.submit(tool("a", "echo hi", json!({"ttlSecondsAfterFinished": 0}))).await.unwrap();
    job.wait().await.unwrap();
    sleep(Duration::from_secs(60)).await;
    assert_eq!(stdout(&events(&job).await), "hi\n");
    drop(job);
    sleep(Duration::from_secs(1)).await;
    assert!(matches!(runner.job("default", "a"), Err(Error::NotFound { .. })));
}

#[tokio::test(start_paused = true)]
async fn an_idle_runner_sets_no_timer() {
    let runner = start(builder()).await;
    runner.submit(tool("a", "echo", indexed(20))).await.unwrap().wait().await.unwrap();
    sleep(Duration::from_secs(60)).await;
    // The runtime parks once to reach each timer that is set.
    let parks = || tokio::runtime::Handle::current().metrics().worker_park_count(0);
    let before = parks();
    sleep(Duration::from_secs(3600)).await;
    assert!(parks() - before < 8, "{} wake-ups in an hour", parks() - before);
}

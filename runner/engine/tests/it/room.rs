//! A store in memory stays within its bound.

use runner_engine::admission::WaitCause;
use runner_engine::{DiskLimits, Verdict};

use crate::*;

#[tokio::test]
async fn the_oldest_finished_jobs_make_room_but_one_that_is_held_stays() {
    let runner = start(builder().store_in_memory(2 << 20)).await;
    let held = runner.submit(tool("held", "echo mine", json!({}))).await.unwrap();
    for number in 0..40 {
        let job =
            runner.submit(tool(&format!("job-{number}"), "flood 200000", json!({}))).await.unwrap();
        assert!(job.wait().await.unwrap().is_complete());
    }
    assert!(runner.jobs(None, true).items.len() <= 10);
    assert!(runner.job("default", "job-39").is_ok());
    assert_eq!(logs(&held, LogOptions::default()).await, "mine\n");
}

#[tokio::test]
async fn a_job_whose_logs_pass_their_share_is_suspended_until_resumed() {
    let runner = start(builder().store_in_memory(8 << 20)).await;
    let spec = json!({"completions": 12, "parallelism": 1});
    let job = runner.submit(tool("a", "flood 250000", spec)).await.unwrap();
    let run =
        job.wait_until(|run| run.progress().suspended && run.status().active == 0).await.unwrap();
    assert!(run.notices().any(|notice| notice.warning && notice.reason == "LogsTooLarge"));
    assert_eq!(run.status().failed, 0);
    job.resume().await.unwrap();
    assert_eq!(job.wait().await.unwrap().succeeded, 12);
}

#[tokio::test]
async fn no_pod_starts_below_the_floor_until_room_is_freed() {
    let limits = DiskLimits { floor: "7Mi".parse().ok(), job_logs_percent: 100 };
    let runner = start(builder().store_in_memory(8 << 20).disk_limits(limits)).await;
    let large = runner.submit(tool("large", "flood 2000000", json!({}))).await.unwrap();
    large.wait().await.unwrap();
    // The judge believes its last reading for a moment.
    tokio::time::sleep(std::time::Duration::from_millis(60)).await;
    let job = runner.submit(tool("a", "echo", json!({}))).await.unwrap();
    let waiting = job.waiting().await.unwrap().unwrap();
    assert_eq!((waiting.verdict, waiting.cause), (Verdict::NotOk, WaitCause::Judge));
    assert_eq!(waiting.reason, "the disk is nearly full: 6Mi free, and pods need 7Mi");
    large.delete().await.unwrap();
    assert!(job.wait().await.unwrap().is_complete());
}

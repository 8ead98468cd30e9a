//! Results, logs and pods, as readers get them.

use runner_engine::{Apply, Cursor, OutputMode, PodOrder, PodPlace};

use crate::*;

#[tokio::test]
async fn results_come_in_index_order_and_a_new_follower_goes_on_at_any_cursor() {
    let runner = start(builder()).await;
    // Large enough to be cut in the middle of a pod, more than once.
    let job = runner.submit(tool("a", "echo # ; flood 704000", indexed(6))).await.unwrap();
    let (mut cursor, mut all, mut followers) = (Cursor::default(), Vec::new(), 0);
    while !matches!(all.last(), Some(JobEvent::Finished(..))) {
        let mut follower = runner.follow(vec![(job.id(), cursor.clone())], OutputMode::Results);
        for update in follower.next().await.unwrap().unwrap() {
            cursor = serde_json::from_value(serde_json::to_value(update.cursor).unwrap()).unwrap();
            all.extend(update.events);
        }
        followers += 1;
    }
    let flood = format!("{}\n", "x".repeat(63)).repeat(11_000);
    assert!(stdout(&all) == (0..6).map(|index| format!("{index}\n{flood}")).collect::<String>());
    assert!(followers > 4);
}

#[tokio::test]
async fn the_results_of_several_jobs_come_job_after_job() {
    let runner = start(builder()).await;
    let script =
        |number| if number == 0 { "sleep 50 ; echo 0".into() } else { format!("echo {number}") };
    let jobs = (0..600).map(|it| Object::Job(tool(&format!("job-{it}"), &script(it), json!({}))));
    let applied = runner.apply(Apply::of(jobs)).await.unwrap();
    let runs = applied.into_iter().map(|it| (it.run.unwrap(), it.cursor)).collect();
    let (mut follower, mut all) = (runner.follow(runs, OutputMode::Results), Vec::new());
    while let Some(updates) = follower.next().await.unwrap() {
        all.extend(updates.into_iter().flat_map(|update| update.events));
    }
    assert_eq!(stdout(&all), numbers(0..600));
    assert_eq!(all.iter().filter(|event| matches!(event, JobEvent::Finished(..))).count(), 600);
}

#[tokio::test]
async fn a_stream_and_followed_logs_show_pods_that_still_run() {
    let runner = start(builder()).await;
    let job = runner.submit(tool("a", "echo # ; sleep 600000", indexed(2))).await.unwrap();
    let (mut follower, mut all) =
        (runner.follow(vec![(job.id(), Cursor::default())], OutputMode::Stream), Vec::new());
    while stdout(&all).len() < 4 {
        all.extend(
            follower.next().await.unwrap().unwrap().into_iter().flat_map(|update| update.events),
        );
    }
    assert!(matches!(&*stdout(&all), "0\n1\n" | "1\n0\n"));
    assert_eq!(logs(&job, LogOptions::default()).await, "0\n1\n");

    let later = LogOptions { follow: true, index: Some(1), ..LogOptions::default() };
    assert_eq!(job.logs(&later).unwrap().next().await.unwrap().unwrap().bytes, "1\n");

    let mut followed = job.logs(&LogOptions { follow: true, ..LogOptions::default() }).unwrap();
    assert_eq!(followed.next().await.unwrap().unwrap().bytes, "0\n");
    job.cancel().await.unwrap();
    assert_eq!(followed.read_to_end().await.unwrap(), b"1\n");
}

#[tokio::test]
async fn logs_are_chosen_by_index_and_pod_and_cut_or_prefixed() {
    let runner = start(builder()).await;
    let job = runner.submit(tool("a", "echo # ; echo last ; flood 3", indexed(3))).await.unwrap();
    job.wait().await.unwrap();
    let one = LogOptions { index: Some(1), ..LogOptions::default() };
    assert_eq!(logs(&job, one.clone()).await, "1\nlast\nxxx");
    assert_eq!(logs(&job, LogOptions { tail_lines: Some(2), ..one }).await, "last\nxxx");

    let name =
        job.pods(PodOrder::Index, PodPlace::default(), 9).await.unwrap().pods[2].summary().name;
    assert_eq!(runner.pod("default", &name).await.unwrap().summary().index, Some(2));
    let prefixed =
        logs(&job, LogOptions { pod: Some(name.clone()), prefix: true, ..LogOptions::default() });
    assert_eq!(
        prefixed.await,
        ["2", "last", "xxx"].map(|it| format!("[pod/{name}/main] {it}\n")).concat()
    );
}

#[tokio::test]
async fn pages_hold_each_ended_and_each_live_pod_once() {
    let runner = start(builder()).await;
    let job =
        runner.submit(job("a", "probe", "3:600000:0 20:600000:0", indexed(25))).await.unwrap();
    let before = runner.version();
    job.wait_until(|run| run.status().succeeded == 23).await.unwrap();
    let beyond_a_live_pod = LogOptions { follow: true, index: Some(9), ..LogOptions::default() };
    assert_eq!(logs(&job, beyond_a_live_pod).await, "");
    for limit in [1, 2, 7, 100] {
        let (mut next, mut seen) = (Some(PodPlace::default()), Vec::new());
        while let Some(from) = next {
            let page = job.pods(PodOrder::Index, from, limit).await.unwrap();
            seen.extend(page.pods.iter().map(|pod| pod.summary().index.unwrap()));
            next = page.next;
        }
        assert_eq!(seen, (0..25).collect::<Vec<_>>(), "pages of {limit}");
    }
    let (mut version, mut changed) = (before, 0);
    while let [.., last] = &job.pods_changed_since(version, 1).await.unwrap()[..] {
        (version, changed) = (last.version(), changed + 1);
    }
    assert_eq!(changed, 25);
}

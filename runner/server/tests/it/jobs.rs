//! The calls that Kubernetes does not have.

use runner_engine::{ImageOptions, LogOptions, OutputMode, PodOrder};
use runner_manifest::Kind;
use runner_server::client::{Error, Logs};
use serde_json::json;

use crate::harness::{Daemon, apply_of, bytes_of, config_map, job, output_of, writer};

async fn read(logs: Result<Logs, Error>) -> Vec<u8> {
    let (mut logs, mut bytes) = (logs.unwrap(), Vec::new());
    while let Some(output) = logs.next().await.unwrap() {
        bytes.extend(output.bytes);
    }
    bytes
}

#[tokio::test]
async fn a_follower_that_reconnects_after_each_update_gets_each_byte_once() {
    let daemon = Daemon::start().await;
    daemon.runner.add_module("flood", writer(4096, 300, 0)).await.unwrap();
    let applied = daemon.apply(job("flood", "flood", 3)).await;
    let mut block = b"hi\n".to_vec();
    block.resize(4096, 0);
    let expected = block.repeat(900);

    let (mut cursor, mut output, mut connections) = (applied.cursor.clone(), Vec::new(), 0);
    while output.len() < expected.len() {
        let runs = vec![(applied.run.unwrap(), cursor.clone())];
        let mut updates = daemon.client.follow(runs, OutputMode::Results).await.unwrap();
        let before = output.len();
        while output.len() == before {
            for update in updates.next().await.unwrap().unwrap() {
                cursor = update.cursor;
                output.extend(bytes_of(update.events));
            }
        }
        connections += 1;
    }
    assert!(output == expected && connections > 1);
    let logs = daemon.client.job_logs("default", "flood", None, &LogOptions::default()).await;
    assert!(read(logs).await == expected);
}

#[tokio::test]
async fn a_refusal_names_its_object_and_field_and_stores_nothing() {
    let daemon = Daemon::start().await;
    let apply = apply_of([config_map("first"), job("second", "busybox", 1)]);
    let Err(Error::Refused(refusals)) = daemon.client.apply(&apply, |_, _| {}).await else {
        panic!()
    };
    assert_eq!(refusals[0].object, 1);
    assert_eq!(refusals[0].problem.path, "spec.template.spec.containers[0].image");
    let missing = daemon.client.get_table(Kind::ConfigMap, "default", "first").await.unwrap_err();
    assert!(matches!(missing, Error::NotFound(_)) && missing.is_refusal(), "{missing:?}");
}

#[tokio::test]
async fn earlier_runs_keep_their_detail_pods_and_logs() {
    let daemon = Daemon::start().await;
    let client = &daemon.client;
    assert_eq!(daemon.run(job("twice", "hi", 1200)).await, b"hi\n".repeat(1200));
    assert_eq!(daemon.run(job("twice", "hi", 1)).await, b"hi\n");

    let runs = client.runs("default", "twice").await.unwrap();
    let counts: Vec<_> = runs.iter().map(|run| (run.number, run.progress.succeeded)).collect();
    assert_eq!(counts, [(1, 1200), (2, 1)]);
    let missing = client.job("default", "twice", Some(7)).await.unwrap_err();
    assert_eq!(missing.to_string(), r#"job "twice" has no run 7; those kept are 1, 2"#);

    let mut pages =
        client.pod_summaries("default", "twice", Some(1), PodOrder::Index).await.unwrap();
    let mut pods = Vec::new();
    while let Some(page) = pages.next().await.unwrap() {
        pods.extend(page);
    }
    assert!(pods.iter().map(|pod| pod.index.unwrap()).eq(0..1200));
    assert_eq!(
        read(client.pod_logs("default", &pods[5].name, &LogOptions::default()).await).await,
        b"hi\n"
    );
    let options = LogOptions { index: Some(9), prefix: true, ..LogOptions::default() };
    let logs = read(client.job_logs("default", "twice", Some(1), &options).await).await;
    assert_eq!(String::from_utf8(logs).unwrap(), format!("[pod/{}/main] hi\n", pods[9].name));
}

#[tokio::test]
async fn only_a_failed_job_is_retried() {
    let daemon = Daemon::start().await;
    daemon.run(job("good", "hi", 1)).await;
    assert!(matches!(daemon.client.retry("default", "good").await, Err(Error::Rejected(_))));
    daemon.run(job("bad", "fail", 1)).await;
    let retried = daemon.client.retry("default", "bad").await.unwrap();
    let runs = vec![(retried.run, retried.cursor)];
    assert_eq!(
        output_of(daemon.client.follow(runs, OutputMode::Stream).await.unwrap()).await,
        b"hi\n"
    );
}

#[tokio::test]
async fn a_cron_job_is_run_by_hand_and_suspended() {
    let daemon = Daemon::start().await;
    let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("", "hi", 2)["spec"]}});
    daemon.apply(json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "yearly"}, "spec": spec})).await;
    let applied = daemon.client.run_cron_job("default", "yearly", None).await.unwrap();
    assert_eq!(output_of(daemon.follow(&applied).await).await, b"hi\nhi\n");
    daemon.client.set_suspended(Kind::CronJob, "default", "yearly", true).await.unwrap();
    let table = daemon.client.get_table(Kind::CronJob, "default", "yearly").await.unwrap();
    assert_eq!(table.rows[0].cells[..4], ["yearly", "0 0 1 1 *", "<none>", "True"]);
}

#[tokio::test]
async fn a_watch_of_admission_shows_a_job_wait_and_scale() {
    let daemon = Daemon::start().await;
    let mut watch = daemon.client.watch_admission().await.unwrap();
    assert_eq!(watch.next().await.unwrap().unwrap().usage.pool.pods, 0);
    daemon.apply(job("wide", "sleep", 20)).await;
    while watch.next().await.unwrap().unwrap().usage.pool.pods != 8 {}
    let table = daemon.client.get_table(Kind::Job, "default", "wide").await.unwrap();
    assert!(table.rows[0].cells[5].starts_with("NOT_OK: "), "{table:?}");
    daemon.client.scale("default", "wide", 2).await.unwrap();
    while watch.next().await.unwrap().unwrap().usage.pool.pods != 2 {}
}

#[tokio::test]
async fn images_are_added_inspected_and_removed() {
    let daemon = Daemon::start().await;
    let (client, name) = (&daemon.client, "greeter");
    let options =
        ImageOptions { env: [("A".into(), "b&c=d".into())].into(), ..ImageOptions::default() };
    let image = client.add_image(name, writer(2, 2, 0).into(), &options).await.unwrap();
    assert_eq!(image.env, options.env);
    assert_eq!(client.images().await.unwrap(), std::slice::from_ref(&image));
    assert_eq!(client.inspect_image(name).await.unwrap().image, image);
    assert_eq!(daemon.run(job("greet", name, 1)).await, b"hihi");
    client.remove_image(name).await.unwrap();
    assert!(matches!(client.inspect_image(name).await, Err(Error::NotFound(_))));
    assert!(client.add_image(name, "not wasm".into(), &options).await.unwrap_err().is_refusal());
}

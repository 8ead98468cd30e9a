//! Submitting, changing and removing jobs.

use runner_engine::manifest::{JobConditionType, Kind};
use runner_engine::{Apply, ApplyMode, Caps, ChangeKind, Effect, Error, OutputMode, Subject};

use crate::*;

fn refusal(result: Result<JobHandle, Error>) -> String {
    match result {
        Err(error @ Error::Refused(_)) => error.to_string(),
        other => panic!("expected a refusal, not {other:?}"),
    }
}

#[tokio::test]
async fn scaling_suspending_and_cancelling_move_the_live_pods() {
    let runner = start(builder()).await;
    let job = runner
        .submit(tool("a", "sleep 600000", json!({"completions": 9, "parallelism": 1})))
        .await
        .unwrap();
    let live = async |count| {
        let settled = |run: &runner_engine::JobRun| {
            run.status().active == count && run.status().terminating.unwrap_or(0) == 0
        };
        job.wait_until(settled).await.unwrap()
    };
    live(1).await;
    job.scale(3).await.unwrap();
    live(3).await;
    job.suspend().await.unwrap();
    assert_eq!(live(0).await.status().failed, 0);
    assert!(runner.is_idle());
    job.resume().await.unwrap();
    live(3).await;
    let status = job.cancel().await.unwrap();
    assert_eq!(status.condition(JobConditionType::Failed).unwrap().reason, "Cancelled");
    assert_eq!(runner.usage().await.unwrap().pool.used, Resources::ZERO);
}

#[tokio::test]
async fn a_retry_runs_and_prints_only_what_did_not_succeed() {
    let folder = tempfile::tempdir().unwrap();
    let runner = start(builder().allow_path(folder.path())).await;
    let mut spec = indexed(3);
    spec["backoffLimitPerIndex"] = 0.into();
    let manifest = mounting(tool("a", "cat /in/#", spec), folder.path());
    let write = |name: &str| std::fs::write(folder.path().join(name), name).unwrap();
    write("0");
    write("2");
    let job = runner.submit(manifest).await.unwrap();
    assert_eq!(stdout(&events(&job).await), "02");

    write("1");
    let cursor = job.retry().await.unwrap();
    let mut follower = runner.follow(vec![(job.id(), cursor)], OutputMode::Results);
    let mut again = Vec::new();
    while let Some(updates) = follower.next().await.unwrap() {
        again.extend(updates.into_iter().flat_map(|update| update.events));
    }
    assert_eq!(stdout(&again), "1");
    assert!(!again.iter().any(|event| matches!(event, JobEvent::Failure(_))));
    assert_eq!(stdout(&events(&job).await), "012");
}

#[tokio::test]
async fn a_finished_job_runs_again_and_keeps_three_earlier_runs() {
    let runner = start(builder()).await;
    for run in 1..=6 {
        let job = runner.submit(tool("a", &format!("echo {run}"), json!({}))).await.unwrap();
        job.wait().await.unwrap();
    }
    let runs = runner.runs_of("default", "a");
    assert_eq!(runs.iter().map(|run| run.number()).collect::<Vec<_>>(), [3, 4, 5, 6]);
    assert_eq!(logs(&runner.run(runs[0].id()).unwrap(), LogOptions::default()).await, "3\n");
    runner.delete(Kind::Job, "default", "a").await.unwrap();
    assert!(runner.jobs(None, true).items.is_empty());
}

#[tokio::test]
async fn an_unfinished_job_is_joined_refused_or_replaced() {
    let runner = start(builder()).await;
    let apply = async |script, mode| {
        let apply = Apply { mode, ..Apply::of([Object::Job(tool("a", script, json!({})))]) };
        runner.apply(apply).await.map(|applied| applied[0].effect)
    };
    assert_eq!(apply("sleep 600000", ApplyMode::Run).await.unwrap(), Effect::Created);
    assert_eq!(apply("sleep 600000", ApplyMode::Run).await.unwrap(), Effect::Unchanged);
    assert!(matches!(
        apply("sleep 600000", ApplyMode::Create).await,
        Err(Error::AlreadyExists { .. })
    ));
    runner.job("default", "a").unwrap().suspend().await.unwrap();
    assert_eq!(apply("sleep 600000", ApplyMode::Run).await.unwrap(), Effect::Resumed);
    let refused = apply("echo new", ApplyMode::Run).await.unwrap_err().to_string();
    assert!(refused.contains("--replace"), "{refused}");
    assert_eq!(apply("echo new", ApplyMode::Replace).await.unwrap(), Effect::Replaced);
    assert_eq!(stdout(&events(&runner.job("default", "a").unwrap()).await), "new\n");
}

#[tokio::test]
async fn one_bad_object_stores_none_of_an_apply() {
    let runner = start(builder()).await;
    let objects = [tool("good", "echo", json!({})), job("bad", "missing", "", json!({}))];
    let Err(Error::Refused(refusals)) = runner.apply(Apply::of(objects.map(Object::Job))).await
    else {
        panic!("the second job has no module");
    };
    assert_eq!(
        (refusals[0].object, &*refusals[0].problem.path),
        (1, "spec.template.spec.containers[0].image")
    );
    assert!(runner.jobs(None, true).items.is_empty());
}

#[tokio::test]
async fn without_a_grant_a_job_reaches_no_file_and_no_host_function() {
    let runner = start(builder()).await;
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sensor.wat");
    assert!(
        refusal(runner.submit(job("a", module, "", json!({}))).await).contains("is not allowed")
    );
    runner.add_module("sensor", std::fs::read(module).unwrap()).await.unwrap();
    assert!(
        refusal(runner.submit(job("a", "sensor", "", json!({}))).await).contains("sensor.celsius")
    );
}

#[tokio::test]
async fn a_trusted_artifact_runs_and_one_for_another_device_is_refused() {
    let runner = builder().build().await.unwrap();
    let add = |target: Option<&str>| {
        let (layout, target) = (runner_sandbox::MemoryLayout::Compact, target.map(Into::into));
        let options = runner_sandbox::CompileOptions { layout, target, parallel: false };
        // SAFETY: the artifact comes straight from the compiler.
        unsafe {
            runner.add_trusted_artifact("tool", &runner_sandbox::compile(TOOL, &options).unwrap())
        }
    };
    let refused = add(Some("armv7-unknown-linux-gnueabihf")).unwrap_err().to_string();
    assert!(refused.contains("does not match this device"), "{refused}");
    add(None).unwrap();
    let job = runner.submit(tool("a", "echo hi", json!({}))).await.unwrap();
    assert_eq!(stdout(&events(&job).await), "hi\n");
}

#[tokio::test]
async fn a_cap_lowers_the_default_and_refuses_more() {
    let runner =
        start(builder().caps(Caps { memory: "32Mi".parse().ok(), ..Caps::default() })).await;
    let mut manifest = tool("a", "alloc 40", json!({"backoffLimit": 0}));
    let job = runner.submit(manifest.clone()).await.unwrap();
    job.wait().await.unwrap();
    assert_eq!(job.run().unwrap().usage().failures, [("OOMKilled".into(), 1)].into());

    let limits = &mut manifest.spec.template.spec.containers[0].resources.limits;
    limits.insert("memory".into(), "64Mi".parse().unwrap());
    assert!(refusal(runner.submit(manifest).await).contains("LIMIT_ERROR: memory is 64Mi"));
}

#[tokio::test]
async fn a_watch_sees_a_job_come_and_go_and_an_old_one_expires() {
    let runner = start(builder()).await;
    let mut watch = runner.watch(runner.version());
    let mut next = async || {
        let changes = watch.next().await.unwrap();
        assert!(matches!(changes[0].subject, Subject::Job(_)));
        changes.into_iter().map(|change| change.kind).collect::<Vec<_>>()
    };
    let job = runner.submit(tool("a", "echo", json!({"suspend": true}))).await.unwrap();
    assert_eq!(next().await, [ChangeKind::Added]);
    job.resume().await.unwrap();
    job.wait().await.unwrap();
    assert_eq!(next().await, [ChangeKind::Modified]);
    job.delete().await.unwrap();
    assert_eq!(next().await, [ChangeKind::Deleted]);
    assert!(matches!(runner.watch(1).next().await, Err(Error::Expired)));
}

#[tokio::test]
async fn a_read_only_mount_makes_no_path_that_could_not_be_written() {
    let (runner, folder) = (start(builder()).await, tempfile::tempdir().unwrap());
    for (path, r#type) in
        [("Makefile", "FileOrCreate"), (".git/x", "FileOrCreate"), (".hid", "DirectoryOrCreate")]
    {
        let mut job = mounting(tool("a", "echo", json!({})), path.as_ref());
        let pod = &mut job.spec.template.spec;
        pod.volumes[0].host_path.as_mut().unwrap().r#type =
            serde_json::from_value(r#type.into()).unwrap();
        pod.containers[0].volume_mounts[0].read_only = true;
        let submission = runner_engine::Submission {
            object: Object::Job(job),
            folder: Some(folder.path().into()),
        };
        let refused = runner
            .apply(Apply { objects: vec![submission], ..Apply::default() })
            .await
            .unwrap_err();
        assert!(refused.to_string().contains("may not be written"), "{refused}");
    }
}

#[tokio::test]
async fn a_cycle_through_a_job_that_goes_on_is_refused() {
    let runner = start(builder()).await;
    let after = |name, other: &str, spec| {
        let mut job = tool(name, "echo", spec);
        job.metadata.annotations.insert("wasm.runner/after".into(), other.into());
        Object::Job(job)
    };
    let first =
        [Object::Job(tool("a", "echo", json!({}))), after("b", "a", json!({"suspend": true}))];
    runner.apply(Apply::of(first)).await.unwrap();
    runner.idle().await;
    let refused =
        runner.apply(Apply::of([after("a", "b", json!({})), after("b", "a", json!({}))])).await;
    assert!(refused.unwrap_err().to_string().contains("wait for each other"));
}

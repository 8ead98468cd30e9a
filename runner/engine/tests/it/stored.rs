//! What a state directory carries from one engine to the next.

use std::path::Path;
use std::time::Duration;

use runner_engine::manifest::Kind;

use crate::*;

async fn open(folder: &Path) -> Runner {
    builder().state_dir(folder).build().await.unwrap()
}

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {WORD: first}}";

const READER: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: reader}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: tool, args: [env, WORD], envFrom: [configMapRef: {name: settings}]}]
";

#[tokio::test]
async fn a_job_keeps_its_module_and_config_map_through_deletion_and_restart() {
    let folder = tempfile::tempdir().unwrap();
    let runner = start(builder().state_dir(folder.path())).await;
    runner.submit_yaml(&format!("{SETTINGS}\n---{READER}")).await.unwrap();
    runner.delete(Kind::ConfigMap, "default", "settings").await.unwrap();
    runner.shutdown().await;

    let job = open(folder.path()).await.job("default", "reader").unwrap();
    job.resume().await.unwrap();
    assert_eq!(stdout(&events(&job).await), "first\n");
}

#[tokio::test]
async fn backoff_and_restart_counts_go_on_in_the_next_engine() {
    let folder = tempfile::tempdir().unwrap();
    let runner = start(builder().state_dir(folder.path())).await;
    let mut never = tool("never", "exit 1", json!({}));
    let mut in_place = tool("in-place", "exit 1", json!({"restartPolicy": "OnFailure"}));
    for job in [&mut never, &mut in_place] {
        job.metadata.annotations.insert("wasm.runner/backoff".into(), "5m".into());
    }
    let never = runner.submit(never).await.unwrap();
    never.wait_until(|run| run.status().failed == 1).await.unwrap();
    let until = never.waiting().await.unwrap().unwrap().until;
    let in_place = runner.submit(in_place).await.unwrap();
    let backs_off = async |job: &JobHandle| loop {
        let pods = job.pods(Default::default(), Default::default(), 9).await.unwrap().pods;
        match pods.last().map(runner_engine::JobPod::summary) {
            Some(pod) if pod.reason == "CrashLoopBackOff" && pod.restarts > 0 => {
                return pod.restarts;
            }
            _ => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    };
    assert_eq!(backs_off(&in_place).await, 1);
    runner.shutdown().await;

    let runner = open(folder.path()).await;
    assert_eq!(
        runner.job("default", "never").unwrap().waiting().await.unwrap().unwrap().until,
        until
    );
    let in_place = runner.job("default", "in-place").unwrap();
    assert_eq!(backs_off(&in_place).await, 1);
    assert_eq!(in_place.run().unwrap().status().failed, 0);
}

#[tokio::test]
async fn deleting_a_job_frees_its_log_and_its_module() {
    let folder = tempfile::tempdir().unwrap();
    let files = |name: &str| std::fs::read_dir(folder.path().join(name)).unwrap().count();
    let runner = builder()
        .state_dir(folder.path())
        .allow_path(env!("CARGO_MANIFEST_DIR").to_owned() + "/../..");
    let runner = runner.build().await.unwrap();
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/../../guest-examples/tool/tool.wasm");
    let job = runner.submit(job("a", module, "flood 100000", json!({}))).await.unwrap();
    job.wait().await.unwrap();
    assert_eq!((files("logs"), files("images/blobs")), (1, 1));
    job.delete().await.unwrap();
    assert_eq!((files("logs"), files("images/blobs")), (0, 0));
}

#[tokio::test]
async fn deleting_a_claim_removes_its_files_however_deep_they_lie() {
    let folder = tempfile::tempdir().unwrap();
    let runner = open(folder.path()).await;
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let objects = runner_engine::manifest::parse("claim", claim.as_bytes()).unwrap().into_objects();
    let applied = runner.apply(runner_engine::Apply::of(objects)).await.unwrap();
    let Object::PersistentVolumeClaim(claim) = &applied[0].object else { unreachable!() };
    let mut level =
        cap_std::fs::Dir::open_ambient_dir(&claim.status.path, cap_std::ambient_authority())
            .unwrap();
    for _ in 0..12_000 {
        level.create_dir("d").unwrap();
        level = level.open_dir("d").unwrap();
    }
    drop(level);
    runner.delete(Kind::PersistentVolumeClaim, "default", "data").await.unwrap();
    assert_eq!(std::fs::read_dir(folder.path().join("claims")).unwrap().count(), 0);
}

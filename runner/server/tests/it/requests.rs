//! Requests as any HTTP client may send them.

use serde_json::{Value, json};

use crate::harness::{Daemon, config_map, job};

const JSON: &str = "application/json";
const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";

#[tokio::test]
async fn every_bad_request_gets_a_status() {
    let daemon = Daemon::start().await;
    daemon.apply(config_map("map")).await;
    daemon.run(job("job", "hi", 1)).await;
    let [post, put, patch, delete] =
        [("POST", ""), ("PUT", "/map"), ("PATCH", "/map"), ("DELETE", "/map")]
            .map(|(method, name)| format!("{method} {MAPS}{name}"));
    let doubling = Value::from_iter(
        (0..60).map(|it| json!({"op": "copy", "from": "", "path": format!("/k{it}")})),
    );
    let stale = json!({"metadata": {"resourceVersion": "1"}, "data": {"a": "b"}}).to_string();
    daemon.request(&patch, MERGE_PATCH, r#"{"data": {"key": "newer"}}"#).await;
    let cases: &[(&str, &str, &str, u16)] = &[
        ("GET /nowhere", JSON, "", 404),
        ("GET /api/v1/pods?limit=many", JSON, "", 400),
        ("GET /api/v1/pods?continue=x", JSON, "", 400),
        ("GET /api/v1/pods?labelSelector=((", JSON, "", 400),
        ("POST /api/v1/namespaces/default/pods", JSON, "{}", 405),
        ("POST /apis/wasm.runner/v1/apply", JSON, "[1", 400),
        ("POST /apis/wasm.runner/v1/follow", "text/plain", "", 415),
        (&post, "text/plain", "{}", 415),
        (&post, JSON, "[]", 400),
        (&post, JSON, r#"{"metadata": 3}"#, 400),
        (&post, JSON, r#"{"kind": "Job"}"#, 400),
        (&post, JSON, r#"{"metadata": {"name": "a", "namespace": "other"}}"#, 400),
        (&post, JSON, &"[".repeat(100_000), 400),
        (&post, "application/yaml", &"[".repeat(100_000), 400),
        (&post, "application/vnd.kubernetes.protobuf", "k8s\0\x7f", 400),
        (&post, JSON, &" ".repeat((3 << 20) + 1), 413),
        (&post, JSON, r#"{"metadata": {"name": "map"}}"#, 409),
        (&post, JSON, r#"{"metadata": {"name": "new"}, "dta": {}}"#, 422),
        (&put, JSON, &stale, 409),
        (&patch, MERGE_PATCH, &stale, 409),
        (&patch, MERGE_PATCH, "3", 400),
        (&patch, MERGE_PATCH, r#"{"metadata": {"name": "other"}}"#, 400),
        (&patch, JSON_PATCH, r#"[{"op": "remove", "path": "/data/none"}]"#, 422),
        (&patch, JSON_PATCH, &doubling.to_string(), 413),
        (&patch, "application/apply-patch+yaml", "3", 400),
        (&delete, JSON, r#"{"preconditions": {"uid": "other"}}"#, 409),
        (
            &format!("PATCH {JOBS}/job"),
            MERGE_PATCH,
            r#"{"spec": {"completionMode": "NonIndexed"}}"#,
            422,
        ),
        (&format!("PATCH {JOBS}/job/scale"), MERGE_PATCH, r#"{"spec": {"replicas": -1}}"#, 422),
        (&format!("PUT {JOBS}/job/scale"), JSON, "[]", 400),
    ];
    for &(line, content_type, body, expected) in cases {
        let (code, text) = daemon.request(line, content_type, body.to_owned()).await;
        let status: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            (code, &status["kind"]),
            (expected, &json!("Status")),
            "{line} {body:.80}: {text}"
        );
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing() {
    let daemon = Daemon::start().await;
    daemon.run(job("job", "hi", 1)).await;
    let before = daemon.get(JOBS).await;
    for (line, content_type, body) in [
        (format!("POST {JOBS}"), JSON, job("other", "hi", 1)),
        (format!("PATCH {JOBS}/job"), MERGE_PATCH, json!({"metadata": {"labels": {"a": "b"}}})),
        (format!("PATCH {JOBS}/job/scale"), MERGE_PATCH, json!({"spec": {"replicas": 5}})),
        (format!("DELETE {JOBS}/job"), JSON, json!({})),
        (format!("DELETE {JOBS}"), JSON, json!({})),
    ] {
        let (code, text) =
            daemon.request(&format!("{line}?dryRun=All"), content_type, body.to_string()).await;
        assert!(code < 300, "{line}: {text}");
    }
    assert_eq!(daemon.get(JOBS).await["items"], before["items"]);
}

#[tokio::test]
async fn a_collection_is_deleted_by_its_selector() {
    let daemon = Daemon::start().await;
    for name in ["a", "b", "c"] {
        daemon.apply(config_map(name)).await;
    }
    assert_eq!(
        daemon.request(&format!("DELETE {MAPS}?fieldSelector=metadata.name!=b"), JSON, "").await.0,
        200
    );
    let left = daemon.get(MAPS).await;
    assert_eq!(
        (&left["items"][0]["metadata"]["name"], &left["items"][1]),
        (&json!("b"), &Value::Null)
    );
}

#[tokio::test]
async fn metrics_count_pods_and_jobs() {
    let daemon = Daemon::start().await;
    daemon.run(job("good", "hi", 3)).await;
    daemon.run(job("bad", "fail", 1)).await;
    let (_, metrics) = daemon.request("GET /metrics", "", "").await;
    for line in [
        "runner_pods_started_total 4",
        r#"runner_pods_ended_total{outcome="succeeded"} 3"#,
        r#"runner_jobs{status="Failed"} 1.0"#,
        "runner_pool_cpu_cores 2.0",
        "# EOF",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in:\n{metrics}");
    }
    assert_eq!(daemon.request("GET /healthz", "", "").await, (200, "ok".into()));
}

//! Lists, tables and watches.

use std::collections::HashMap;

use runner_manifest::{Kind, Object, Pod, PodPhase};
use runner_server::client::{Error, Selection, WatchKind};
use serde_json::{Value, json};

use crate::harness::{Daemon, config_map, job};

fn selection(labels: &str) -> Selection {
    Selection {
        namespace: Some("default".into()),
        label_selector: Some(labels.into()),
        ..Selection::default()
    }
}

/// The size of each page, and the names on all, without the random ends of pods' names.
async fn pages(daemon: &Daemon, uri: &str) -> (Vec<usize>, Vec<String>) {
    let (mut sizes, mut names, mut token) = (Vec::new(), Vec::new(), String::new());
    loop {
        let page = daemon.get(&format!("{uri}&continue={token}")).await;
        let items = page["items"].as_array().unwrap_or_else(|| panic!("{page}"));
        sizes.push(items.len());
        for name in items.iter().map(|item| item["metadata"]["name"].as_str().unwrap()) {
            names.push(name.rsplit_once('-').map_or(name, |(stem, _)| stem).to_owned());
        }
        let Some(next) = page["metadata"]["continue"].as_str() else { return (sizes, names) };
        token = next.into();
    }
}

#[tokio::test]
async fn pages_are_full_and_hold_each_item_once() {
    let daemon = Daemon::start().await;
    for (name, pods) in [("b", 600), ("a", 3), ("c", 1)] {
        daemon.run(job(name, "hi", pods)).await;
    }
    let (sizes, names) = pages(&daemon, "/apis/batch/v1/jobs?limit=2").await;
    assert_eq!((sizes, names.join(" ")), (vec![2, 1], "a b c".into()));

    let (sizes, names) = pages(&daemon, "/api/v1/namespaces/default/pods?limit=280").await;
    assert_eq!(sizes, [280, 280, 44]);
    let expected = [("a", 3), ("b", 600), ("c", 1)]
        .map(|(job, pods)| (0..pods).map(move |it| format!("{job}-{it}")));
    assert_eq!(names, Vec::from_iter(expected.into_iter().flatten()));

    let few = "job-name!=c,batch.kubernetes.io/job-completion-index+in+(0,1,7,599)";
    let (sizes, names) = pages(&daemon, &format!("/api/v1/pods?limit=4&labelSelector={few}")).await;
    assert_eq!((sizes, names.join(" ")), (vec![4, 2], "a-0 a-1 b-0 b-1 b-7 b-599".into()));
}

#[tokio::test]
async fn tables_show_a_pods_ending_and_a_jobs_history() {
    let daemon = Daemon::start().await;
    daemon.run(job("job", "hi", 2)).await;
    daemon.run(job("job", "fail", 1)).await;
    let table = async |kind, selection| {
        daemon.client.table(kind, &selection).next().await.unwrap().unwrap()
    };

    let pods = table(Kind::Pod, selection("")).await;
    assert_eq!((pods.rows.len(), pods.rows[0].cells.len()), (1, pods.columns.len()));
    assert_eq!(pods.rows[0].cells[1..5], ["Error", "0", "-", "3"]);

    let jobs = table(Kind::Job, Selection { history: true, ..Selection::default() }).await;
    let rows: Vec<_> = jobs.rows.iter().map(|row| row.cells[..4].join(" ")).collect();
    assert_eq!(rows, ["job 1 Complete 2/2", "job 2 Failed 0/1"]);
    assert_eq!(jobs.rows[0].cells.len(), jobs.columns.len());
    assert_eq!(jobs.rows[0].metadata().unwrap().namespace, "default");
}

#[tokio::test]
async fn a_watch_tells_of_objects_that_enter_and_leave_its_selector() {
    let daemon = Daemon::start().await;
    daemon.apply(config_map("map")).await;
    let (client, kind, chosen) = (&daemon.client, Kind::ConfigMap, selection("team=a"));
    let list = client.list::<Value>(kind, &chosen).next().await.unwrap().unwrap();
    assert!(list.items.is_empty());
    let mut watch =
        client.watch::<Object>(kind, &chosen, &list.metadata.resource_version).await.unwrap();
    let team = |team| json!({"metadata": {"labels": {"team": team}}});
    for (patch, expected) in [
        (team("a"), WatchKind::Added),
        (json!({"data": {"key": "other"}}), WatchKind::Modified),
        (team("b"), WatchKind::Deleted),
        (team("a"), WatchKind::Added),
    ] {
        client.patch(kind, "default", "map", &patch).await.unwrap();
        assert_eq!(watch.next().await.unwrap().unwrap().kind, expected, "{patch}");
    }
    client.delete(kind, "default", "map").await.unwrap();
    assert_eq!(watch.next().await.unwrap().unwrap().kind, WatchKind::Deleted);
}

#[tokio::test]
async fn a_watch_of_pods_misses_none_and_keeps_the_order_of_versions() {
    let daemon = Daemon::start().await;
    daemon.apply(config_map("so-that-there-is-a-version")).await;
    let version = daemon.runner.version().to_string();
    tokio::join!(daemon.run(job("a", "hi", 300)), daemon.run(job("b", "hi", 300)));
    let mut watch = daemon.client.watch::<Pod>(Kind::Pod, &selection(""), &version).await.unwrap();
    daemon.apply(job("c", "hi", 100)).await;

    let (mut phases, mut last_version) = (HashMap::new(), 0);
    while phases.values().filter(|&&phase| phase == PodPhase::Succeeded).count() < 700 {
        let event = watch.next().await.unwrap().unwrap();
        let Pod { metadata, status, .. } = event.object;
        let version: u64 = metadata.resource_version.parse().unwrap();
        assert!(version > std::mem::replace(&mut last_version, version));
        let is_new = phases.insert(metadata.name, status.phase).is_none();
        assert_eq!(event.kind, if is_new { WatchKind::Added } else { WatchKind::Modified });
    }

    daemon.keep_busy("d").await;
    assert_eq!(watch.next().await.unwrap().unwrap().kind, WatchKind::Added);
    daemon.client.delete(Kind::Job, "default", "d").await.unwrap();
    loop {
        let event = watch.next().await.unwrap().unwrap();
        if event.kind == WatchKind::Deleted || event.object.status.phase.is_finished() {
            break assert!(event.object.metadata.name.starts_with("d-0-"));
        }
    }
}

#[tokio::test]
async fn a_watch_from_no_version_starts_with_what_exists_and_ends_at_its_timeout() {
    let daemon = Daemon::start().await;
    daemon.apply(config_map("map")).await;
    let event = daemon.get("/api/v1/configmaps?watch=1&timeoutSeconds=1").await;
    assert_eq!([&event["type"], &event["object"]["metadata"]["name"]], ["ADDED", "map"]);
}

#[tokio::test]
async fn a_field_that_cannot_be_selected_is_named() {
    let daemon = Daemon::start().await;
    let selection =
        Selection { field_selector: Some("spec.color=red".into()), ..Selection::default() };
    let Err(Error::Rejected(message)) = daemon.client.table(Kind::Pod, &selection).next().await
    else {
        panic!()
    };
    assert!(message.contains("spec.color") && message.contains("status.phase"), "{message}");
}

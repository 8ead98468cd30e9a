//! Both stores keep the same contract, and the durable one guards its files.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use jiff::Timestamp;
use runner_store::{
    Attempt, Batch, Chunk, ChunkData, Extent, LogAppend, MemoryStore, Outcome, PodRecord, RunId,
    Scan, SqliteStore, Store, StoreError, Stream,
};

const RUN: RunId = RunId(7);

fn pod(ordinal: u64, index: u32, outcome: Outcome) -> PodRecord {
    let started_at = Timestamp::from_microsecond(1_700_000_000_123_456).unwrap();
    let output = vec![Chunk { stream: Stream::Stdout, data: ChunkData::Inline("hi".into()) }];
    let attempts = vec![Attempt {
        container: 0,
        restarts: 0,
        started_at,
        ending: None,
        restart_in: None,
        output,
    }];
    let (index, outcome) = (Some(index), Some(outcome));
    let (sequence, version, index_failures) = (ordinal, 1, None);
    PodRecord { sequence, ordinal, version, index, index_failures, started_at, outcome, attempts }
}

fn ended(pods: impl IntoIterator<Item = PodRecord>) -> Batch {
    let mut batch = Batch::default();
    pods.into_iter().for_each(|pod| batch.add_pod(RUN, &pod));
    batch
}

fn log(offset: u64, pieces: &[&[u8]]) -> Batch {
    let pieces = pieces.iter().map(|piece| Bytes::copy_from_slice(piece)).collect();
    let mut batch = Batch::default();
    batch.logs.insert(RUN, LogAppend { offset, pieces });
    batch
}

fn document(key: &str, body: Option<&str>) -> Batch {
    let mut batch = Batch::default();
    batch.documents.insert(key.into(), body.map(Vec::from));
    batch
}

fn removal() -> Batch {
    let mut batch = Batch::default();
    batch.remove_run(RUN);
    batch
}

fn with_both(test: impl Fn(&dyn Store)) {
    test(&MemoryStore::new(1 << 30));
    let folder = tempfile::tempdir().unwrap();
    test(&SqliteStore::open(folder.path()).unwrap());
}

#[test]
fn pods_are_read_in_each_order_from_any_place() {
    with_both(|store| {
        let failed = Outcome::Failed { cause: None, retry_in: None };
        let pods = vec![
            pod(0, 2, Outcome::Succeeded),
            pod(1, 0, failed),
            pod(2, 1, Outcome::Stopped),
            pod(3, 0, Outcome::Succeeded),
        ];
        store.commit(&ended(pods.clone())).unwrap();
        let ordinals = |scan, limit| -> Vec<u64> {
            store.pods(RUN, scan, limit).unwrap().iter().map(|pod| pod.ordinal).collect()
        };
        assert_eq!(ordinals(Scan::BySlot { slot: 0, ordinal: 0 }, 9), [1, 3, 2, 0]);
        assert_eq!(ordinals(Scan::BySlot { slot: 0, ordinal: 2 }, 2), [3, 2]);
        assert_eq!(ordinals(Scan::ByEnding { ordinal: 1 }, 2), [1, 2]);
        assert_eq!(ordinals(Scan::Unsuccessful { ordinal: 0 }, 9), [1, 2]);
        assert_eq!(store.pods(RUN, Scan::ByEnding { ordinal: 1 }, 1).unwrap(), [pods[1].clone()]);
        assert_eq!(store.pods(RunId(8), Scan::ByEnding { ordinal: 0 }, 9).unwrap(), []);
    });
}

#[test]
fn a_log_reads_back_across_appends() {
    with_both(|store| {
        let long: Vec<u8> = (0..=250).cycle().take(200_000).collect();
        store.commit(&log(0, &[b"ab", b"c", &long])).unwrap();
        store.commit(&log(200_003, &[b"end"])).unwrap();
        let read = store.log(RUN).unwrap().read(Extent { offset: 1, len: 200_005 }).unwrap();
        assert_eq!(read, [b"bc", &long[..], b"end"].concat());
    });
}

#[test]
fn documents_are_replaced_listed_by_prefix_and_removed() {
    with_both(|store| {
        for (key, body) in [("a/2", "old"), ("a/1", "one"), ("b/1", "other"), ("a/2", "two")] {
            store.commit(&document(key, Some(body))).unwrap();
        }
        assert_eq!(store.documents("a/").unwrap(), [b"one", b"two"]);
        store.commit(&document("a/1", None)).unwrap();
        assert_eq!(store.document("a/1").unwrap(), None);
        assert_eq!(store.document("a/2").unwrap().unwrap(), b"two");
    });
}

#[test]
fn a_failed_batch_merges_with_the_next() {
    with_both(|store| {
        let mut batch = log(0, &[b"one"]);
        batch.merge(document("key", Some("old")));
        let pods = [pod(0, 0, Outcome::Stopped), pod(1, 0, Outcome::Succeeded)];
        pods.iter().for_each(|pod| batch.merge(ended([pod.clone()])));
        batch.merge(log(3, &[b"two"]));
        batch.merge(document("key", Some("new")));
        store.commit(&batch).unwrap();
        assert_eq!(store.log(RUN).unwrap().read(Extent { offset: 0, len: 6 }).unwrap(), "onetwo");
        assert_eq!(store.document("key").unwrap().unwrap(), b"new");
        assert_eq!(store.pods(RUN, Scan::ByEnding { ordinal: 0 }, 9).unwrap(), pods);
    });
}

#[test]
fn removing_a_run_gives_the_memory_back() {
    let store = MemoryStore::new(1 << 20);
    let mut batch = log(0, &[&[0; 1000]]);
    batch.add_pod(RUN, &pod(0, 0, Outcome::Succeeded));
    store.commit(&batch).unwrap();
    assert!(store.space().unwrap().free_bytes < (1 << 20) - 1000);
    store.commit(&removal()).unwrap();
    assert_eq!(store.sweep(), Ok(false));
    assert_eq!(store.space().unwrap().free_bytes, 1 << 20);
}

#[test]
fn a_removed_run_is_swept_in_steps_that_outlive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path()).unwrap();
    let mut batch = log(0, &[b"output"]);
    batch.merge(ended((0..30_000).map(|index| pod(index.into(), index, Outcome::Succeeded))));
    store.commit(&batch).unwrap();
    store.commit(&removal()).unwrap();
    assert_eq!(store.sweep(), Ok(true));
    drop(store);

    let store = SqliteStore::open(folder.path()).unwrap();
    assert_eq!(store.sweep(), Ok(false));
    assert_eq!(store.pods(RUN, Scan::ByEnding { ordinal: 0 }, 1).unwrap(), []);
    store.commit(&document("key", None)).unwrap();
    drop(store);
    assert_eq!(fs::read_dir(folder.path().join("logs")).unwrap().count(), 0);
    assert!(fs::metadata(folder.path().join("runner.db")).unwrap().len() < 100_000);
}

#[test]
fn what_a_crash_left_past_the_end_of_a_log_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path()).unwrap();
    store.commit(&log(0, &[b"kept", b"lost bytes"])).unwrap();
    store.commit(&log(4, &[b"next"])).unwrap();
    assert_eq!(store.log(RUN).unwrap().read(Extent { offset: 0, len: 8 }).unwrap(), "keptnext");
}

fn refusal_that_leaves_the_file(folder: &Path) -> StoreError {
    let before = fs::read(folder.join("runner.db")).unwrap();
    let error = SqliteStore::open(folder).unwrap_err();
    assert_eq!(fs::read(folder.join("runner.db")).unwrap(), before);
    error
}

#[test]
fn a_damaged_database_is_reported_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("runner.db"), "not a database, but somebody's data".repeat(9))
        .unwrap();
    assert!(matches!(refusal_that_leaves_the_file(folder.path()), StoreError::Damaged { .. }));
}

#[test]
fn a_newer_database_is_reported_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    SqliteStore::open(folder.path()).unwrap().commit(&document("key", Some("body"))).unwrap();
    // The format version is the big-endian number at byte 60 of SQLite's header.
    let mut bytes = fs::read(folder.path().join("runner.db")).unwrap();
    bytes[60..64].copy_from_slice(&99_u32.to_be_bytes());
    fs::write(folder.path().join("runner.db"), bytes).unwrap();
    let error = refusal_that_leaves_the_file(folder.path());
    assert!(matches!(error, StoreError::Newer { found: 99, .. }), "{error}");
}

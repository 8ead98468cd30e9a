use tempfile::{TempDir, tempdir};

use super::*;

async fn logs_with(pieces: &[&str]) -> (TempDir, Arc<PodLogs>) {
    let folder = tempdir().unwrap();
    let logs = PodLogs::open(folder.path().into()).await;
    logs.begin(0).await;
    for piece in pieces {
        print(&logs, piece).await;
    }
    (folder, logs)
}

async fn print(logs: &Arc<PodLogs>, text: &str) {
    logs.append(0, Output { stdout: text.to_owned().into(), ..Output::default() }).await.unwrap();
}

async fn read(logs: &Arc<PodLogs>, back: usize, options: Options) -> String {
    let mut reader =
        Reader::new(logs.clone(), logs.start(0, back).unwrap(), options).await.unwrap();
    let mut text = Vec::new();
    while let Some(piece) = reader.next().await.unwrap() {
        text.extend(piece);
    }
    String::from_utf8(text).unwrap()
}

fn tail(lines: u64) -> Options {
    Options { tail_lines: Some(lines), ..Options::default() }
}

#[tokio::test]
async fn options_count_lines_however_the_output_was_cut() {
    let (_folder, logs) = logs_with(&["one\ntw", "o\nthr", "ee"]).await;
    for (lines, expected) in [(0, ""), (1, "three"), (2, "two\nthree"), (9, "one\ntwo\nthree")] {
        assert_eq!(read(&logs, 0, tail(lines)).await, expected);
    }
    assert_eq!(read(&logs, 0, Options { limit_bytes: Some(5), ..tail(2) }).await, "two\nt");
    assert_eq!(
        read(&logs, 0, Options { since: Some(Timestamp::MAX), ..Options::default() }).await,
        ""
    );
    let stamped = read(&logs, 0, Options { timestamps: true, ..Options::default() }).await;
    let lines = stamped.lines().map(|line| line.split_once("Z ").unwrap().1);
    assert_eq!(lines.collect::<Vec<_>>(), ["one", "two", "three"]);
}

#[tokio::test]
async fn a_follower_gets_what_comes_until_the_container_ends() {
    let (_folder, logs) = logs_with(&["early\n"]).await;
    let mut reader =
        Reader::new(logs.clone(), logs.start(0, 0).unwrap(), Options { follow: true, ..tail(0) })
            .await
            .unwrap();
    let (piece, ()) = tokio::join!(reader.next(), print(&logs, "late\n"));
    assert_eq!(piece.unwrap().unwrap(), b"late\n");
    let (piece, ()) = tokio::join!(reader.next(), async { logs.end(0) });
    assert_eq!(piece.unwrap(), None);
}

#[tokio::test]
async fn a_long_log_keeps_its_end_and_says_so() {
    let line = format!("{}\n", "x".repeat(usize::try_from(SEGMENT_BYTES).unwrap()));
    let (folder, logs) = logs_with(&["first\n", &line, &line, "last\n"]).await;
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    let text = read(&logs, 0, Options::default()).await;
    let (note, rest) = text.split_once('\n').unwrap();
    assert!(note.contains("earlier output was dropped"));
    assert!(rest == line + "last\n");
}

#[tokio::test]
async fn the_last_two_starts_outlast_a_crash_in_mid_write() {
    let (folder, logs) = logs_with(&["first\n"]).await;
    for text in ["second\n", "third\n"] {
        logs.end(0);
        logs.begin(0).await;
        print(&logs, text).await;
    }
    let torn = &frame::encode(Timestamp::now(), [b"torn\n", b""])[..12];
    File::options()
        .append(true)
        .open(folder.path().join("0-2-0.log"))
        .unwrap()
        .write_all(torn)
        .unwrap();

    let logs = PodLogs::open(folder.path().into()).await;
    assert_eq!(read(&logs, 0, Options { follow: true, ..Options::default() }).await, "third\n");
    assert_eq!(read(&logs, 1, Options::default()).await, "second\n");
    assert_eq!(logs.start(0, 2), None);
}

#[tokio::test]
async fn the_pods_that_finished_first_lose_their_logs_first_and_deleted_ones_do_not_count() {
    let retention = Retention { bytes_max: 250, ..Retention::default() };
    let finish = async || {
        let pod = logs_with(&[&"x".repeat(100)]).await;
        retention.keep(&pod.1).await;
        pod
    };
    let (folder, oldest) = finish().await;
    drop(finish().await);
    let (_folder, kept) = finish().await;
    assert!(oldest.start(0, 0).is_some());
    let _newest = finish().await;
    assert!(oldest.start(0, 0).is_none() && kept.start(0, 0).is_some());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

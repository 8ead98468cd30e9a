//! The promises of spec/durability.md: crashes, slow readers, a full disk and a damaged database.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use runner_test_support::*;

fn numbered_lines(count: u32) -> String {
    (0..count).map(|index| format!("{index}\n")).collect()
}

fn daemon_memory_kib(home: &Home, field: &str) -> u64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", home.daemon_pid().unwrap())).unwrap();
    let mut words = status.split_whitespace().skip_while(|word| *word != field);
    words.nth(1).unwrap().parse().unwrap()
}

#[test]
fn an_acknowledged_apply_survives_a_kill() {
    let home = home!();
    for round in 0..5 {
        let name = format!("job-{round}");
        home.detach(job(&name).script("echo kept")).success();
        home.kill_daemon();
        home.cli(&format!("wait job {name}")).success();
        assert_eq!(home.cli(&format!("logs job/{name}")).success().stdout(), "kept\n");
    }
}

#[test]
fn fifty_kills_lose_no_index_repeat_none_and_charge_nothing() {
    const PODS: u32 = 1200;
    let home = home!();
    home.write("starts/.keep", "");
    let script =
        "echo $(JOB_COMPLETION_INDEX) ; sleep 10 ; append /starts/$(JOB_COMPLETION_INDEX) x";
    let work = job("work")
        .script(script)
        .indexed(PODS)
        .spec("backoffLimit", 0)
        .host_path("starts", "/starts");
    let apply = home.spawn_apply(work.spec("parallelism", 4));
    home.wait_for_job("work", |job| job.int("status.succeeded") > 0);

    let mut random = fastrand::Rng::with_seed(50);
    let starts = |index: usize| home.read(&format!("starts/{index}")).len();
    let mut starts_when_shown = Vec::new();
    for _ in 0..50 {
        home.get_job("work");
        std::thread::sleep(Duration::from_micros(random.u64(0..60_000)));
        let shown = apply.so_far().stdout().lines().count();
        home.kill_daemon();
        starts_when_shown.extend((starts_when_shown.len()..shown).map(starts));
    }

    assert_eq!(apply.finish().success().stdout(), numbered_lines(PODS));
    let status = home.get_job("work");
    assert_eq!((status.int("status.succeeded"), status.int("status.failed")), (PODS.into(), 0));
    let pods = home.get_pods("work");
    let indexes: BTreeSet<_> = pods.iter().map(|pod| pod.text("metadata.name")).collect();
    assert_eq!((pods.len(), indexes.len()), (PODS as usize, PODS as usize));
    assert!(!starts_when_shown.is_empty());
    assert_eq!((0..starts_when_shown.len()).map(starts).collect::<Vec<_>>(), starts_when_shown);
}

#[test]
fn a_long_log_is_whole_and_printed_once_across_kills() {
    let home = home!();
    let manifest =
        job("long").script("flood 3200000 ; echo $(JOB_COMPLETION_INDEX) ; sleep 100").indexed(12);
    let apply = home.spawn_apply(manifest.spec("parallelism", 2));
    for done in [1, 4, 7] {
        home.wait_for_job("long", |job| job.int("status.succeeded") >= done);
        home.kill_daemon();
    }
    let flood = format!("{}\n", "x".repeat(63)).repeat(50_000);
    let expected: String = (0..12).map(|index| format!("{flood}{index}\n")).collect();
    assert!(apply.finish().success().stdout() == expected);
    assert!(home.cli("logs job/long").success().stdout() == expected);
}

#[test]
fn a_deadline_goes_on_across_a_crash() {
    let home = home!();
    home.detach(job("late").script("sleep 600000").spec("activeDeadlineSeconds", 3)).success();
    let started = home.wait_for_active("late", 1).text("status.startTime").to_owned();
    home.kill_daemon();
    std::thread::sleep(Duration::from_secs(3));

    // It ends without another pod, so the time while the daemon was away has counted.
    home.cli("wait job late").exits(1).says("DeadlineExceeded");
    assert_eq!(home.get_job("late").text("status.startTime"), started);
    assert_eq!(home.get_pods("late").len(), 0);
}

#[test]
fn a_reader_that_vanishes_does_not_fail_the_job() {
    let home = home!();
    let file = home.manifest([job("many").script("flood 6400").indexed(300)]);
    home.shell(&format!("runner apply {file} | head -n 1")).success();
    home.cli("wait job many").success();
    assert_eq!(home.get_job("many").int("status.succeeded"), 300);
}

#[test]
#[cfg(target_os = "linux")]
fn a_reader_that_stalls_neither_holds_up_the_job_nor_grows_the_daemon() {
    const BYTES: u64 = 100 * 3_200_000;
    let home = home!();
    home.apply(job("warm").script("flood 32000000")).success();
    let before_kib = daemon_memory_kib(&home, "VmHWM:");

    let file = home.manifest([job("big").script("flood 3200000").indexed(100)]);
    let mut reader = Process::spawn_with(&mut home.command(&["apply", &file]), |command| {
        command.stdout(Stdio::piped());
    });
    wait_until("the job completes", || home.cli("wait job big").code == Some(0));
    let growth_kib = daemon_memory_kib(&home, "VmHWM:") - before_kib;
    assert!(growth_kib < 64 << 10, "the daemon grew by {growth_kib} KiB");

    let stdout = reader.child().stdout.take().unwrap();
    assert_eq!(std::io::copy(&mut stdout.take(BYTES + 1), &mut std::io::sink()).unwrap(), BYTES);
    reader.finish().success();
}

#[test]
fn a_damaged_or_newer_database_is_reported_and_left_untouched() {
    let home = home!();
    home.apply(job("kept").script("echo hi")).success();
    home.cli("stop").success();
    let path = home.state().join("runner.db");
    let sound = fs::read(&path).unwrap();

    // The format version is the big-endian number at byte 60 of SQLite's header.
    let newer = [&sound[..60], &99_u32.to_be_bytes(), &sound[64..]].concat();
    let scrambled = [&sound[..4096], &vec![0xaa; sound.len() - 4096]].concat();
    for (bytes, word) in
        [(newer, "newer"), (scrambled, "damaged"), (sound[..4096].into(), "damaged")]
    {
        fs::write(&path, &bytes).unwrap();
        home.cli("get jobs").exits(3).says("runner.db").says(word);
        assert!(fs::read(&path).unwrap() == bytes);
    }
    fs::write(&path, sound).unwrap();
    assert_eq!(home.cli("logs job/kept").success().stdout(), "hi\n");
}

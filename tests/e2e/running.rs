//! A job from `apply` to its end: results, restart policies, backoff, deadlines, endings, verdicts.

use std::io::Read;
use std::process::Stdio;

use runner_test_support::*;

/// A `probe` job that can count its starts.
fn probe(name: &str, rules: &str) -> JobManifest {
    job(name).image("probe.wasm").script(rules).host_path("starts", "/state")
}

#[test]
fn the_pi_example_prints_2000_digits() {
    let manifest = checkout("guest-examples/pi/job.yaml");
    let output = home!().run(&["apply", manifest.to_str().unwrap()]).success();
    assert_eq!(
        output.stdout_bytes,
        std::fs::read(checkout("guest-examples/pi/pi-2000.txt")).unwrap()
    );
}

#[test]
fn results_come_once_and_in_index_order() {
    let output = home!().apply(job("many").image("hello.wasm").indexed(2000)).success();
    assert_eq!(
        output.stdout(),
        (0..2000).map(|n| format!("hello from pod {n}\n")).collect::<String>()
    );
}

#[test]
fn stdout_passes_byte_for_byte_and_stderr_stays_apart() {
    let home = home!();
    let bytes: Vec<u8> = (0..=255).cycle().take(3_000_001).collect();
    home.write("data/blob", &bytes);
    let output =
        home.apply(job("copy").script("err aside ; cat /data/blob").host_path("data", "/data"));
    assert!(output.success().says("aside\n").stdout_bytes == bytes);
}

#[test]
fn a_failed_attempts_output_is_no_result_unless_streamed() {
    let home = home!();
    let manifest = home.manifest([job("partial").script("echo half ; exit 3")]);
    assert_eq!(home.run(&["apply", &manifest]).exits(1).says("| half").stdout(), "");
    assert_eq!(home.run(&["apply", "--stream", &manifest]).exits(1).stdout(), "half\n");
}

#[test]
fn with_never_each_failure_is_a_new_pod() {
    let home = home!();
    home.apply(probe("flaky", "*:0:7:2").spec("backoffLimit", 6)).success();
    let job = home.get_job("flaky");
    assert_eq!((job.int("status.failed"), job.int("status.succeeded")), (2, 1));
    let codes: Vec<_> =
        home.get_pods("flaky").iter().map(|pod| pod.terminated().int("exitCode")).collect();
    assert_eq!(codes, [7, 7, 0]);
}

#[test]
fn with_on_failure_the_same_pod_restarts() {
    let home = home!();
    let manifest =
        probe("flaky", "*:0:7:2").spec("backoffLimit", 6).pod("restartPolicy", "OnFailure");
    home.apply(manifest)
        .success()
        .says("exit code 7; restarting now")
        .says("exit code 7; restarting in 10ms");
    let job = home.get_job("flaky");
    assert_eq!((job.int("status.failed"), job.int("status.succeeded")), (0, 1));
    let [pod] = &home.get_pods("flaky")[..] else { panic!("not one pod") };
    assert_eq!(pod.int("status.containerStatuses.0.restartCount"), 2);
}

#[test]
fn backoff_doubles_until_the_limit_fails_the_job() {
    let home = home!();
    let manifest = job("doomed")
        .script("exit 1")
        .spec("backoffLimit", 3)
        .annotation("wasm.runner/backoff", "100ms");
    let started = std::time::Instant::now();
    let output = home.apply(manifest).exits(1).says("BackoffLimitExceeded");
    assert!(started.elapsed().as_millis() >= 700);
    let delays: Vec<_> =
        output.stderr.lines().filter_map(|line| Some(line.split_once("next try in ")?.1)).collect();
    assert_eq!(delays, ["100ms", "200ms", "400ms"], "{output}");
    assert_eq!(home.get_job("doomed").int("status.failed"), 4);
}

#[test]
fn the_first_retry_waits_ten_seconds_by_default() {
    let home = home!();
    let run = home.spawn(&["run", "doomed", "--image=tool.wasm", "--retries=1", "--", "exit", "1"]);
    run.wait_for_stderr("exit code 1; next try in 10s");
}

#[test]
fn the_deadline_stops_spinning_and_sleeping_pods() {
    let home = home!();
    for (name, script) in [("spinner", "spin"), ("sleeper", "sleep 600000")] {
        home.apply(job(name).script(script).spec("activeDeadlineSeconds", 1))
            .exits(1)
            .says("DeadlineExceeded");
        assert_eq!(
            home.get_job(name).condition("Failed").unwrap().text("reason"),
            "DeadlineExceeded"
        );
        let end = home.get_pods(name)[0].terminated().clone();
        assert_eq!((end.text("reason"), end.int("exitCode")), ("DeadlineExceeded", 137));
    }
}

#[test]
fn each_ending_has_its_reason_and_exit_code() {
    let home = home!();
    let endings = [
        (job("it").script("echo OOMKilled"), "Completed", 0),
        (job("it").script("exit 200"), "Error", 200),
        (job("it").script("exit 137"), "Error", 137),
        (job("it").script("alloc 64").limit("memory", "16Mi"), "OOMKilled", 137),
        (job("it").script("spin").limit("wasm.runner/fuel", "10M"), "OutOfFuel", 152),
        (job("it").script("trap"), "Trap", 134),
        (job("it").script("flood").limit("ephemeral-storage", "1Mi"), "StorageExceeded", 153),
        (job("it").script("spin").pod("activeDeadlineSeconds", 1), "DeadlineExceeded", 137),
    ];
    for (manifest, reason, exit_code) in endings {
        match exit_code {
            0 => home.apply(manifest).success(),
            _ => home
                .apply(manifest)
                .exits(1)
                .says(&format!("failed: {reason}, exit code {exit_code}")),
        };
        let pod = &home.get_pods("it")[0];
        assert_eq!(
            (pod.terminated().text("reason"), pod.terminated().int("exitCode")),
            (reason, exit_code)
        );
        assert!(pod.int("status.containerStatuses.0.fuelUsed") > 0, "{pod}");
        assert!(pod.int("status.containerStatuses.0.peakMemoryBytes") > 0, "{pod}");
    }
}

#[test]
fn not_ok_shows_its_numbers_and_turns_ok_when_room_is_freed() {
    let home = home!().pool("2", "1Gi");
    home.detach(job("holder").script("sleep 600000").limit("memory", "768Mi"));
    home.wait_for_active("holder", 1);
    home.cli("describe job holder").success().prints("OK");
    let waiter = home.spawn_apply(job("waiter").script("echo in").limit("memory", "512Mi"));
    waiter.wait_for_stderr("job/waiter: waiting, NOT_OK: needs 512Mi, 256Mi free");
    home.cli("describe job waiter").success().prints("NOT_OK: needs 512Mi, 256Mi free");
    home.cli("delete job holder").success();
    assert_eq!(waiter.finish().success().stdout(), "in\n");
}

#[test]
fn limit_error_refuses_at_once_and_stores_nothing() {
    let home = home!().pool("2", "1Gi");
    for (resource, amount) in [("memory", "2Gi"), ("cpu", "3"), ("memory", "0"), ("cpu", "0")] {
        let manifest = home.manifest([job("fine"), job("greedy").limit(resource, amount)]);
        home.run(&["apply", &manifest]).exits(2).says("LIMIT_ERROR");
    }
    assert_eq!(home.cli("get jobs -o name").success().stdout(), "");
}

#[test]
fn exception_is_tried_again_and_not_charged_to_the_job() {
    let home = home!();
    home.write("data/file", "found");
    home.detach(
        job("victim")
            .script("cat /data/file")
            .spec("suspend", true)
            .volume("/data", json!({"hostPath": {"path": "data"}})),
    );
    let scratch = home.state().join("scratch");
    std::fs::remove_dir_all(&scratch)
        .and_then(|()| std::fs::write(&scratch, "in the way"))
        .unwrap();
    home.cli("resume job victim").success();
    let wait = home.spawn(&["wait", "job/victim"]);
    wait.wait_for_stderr("EXCEPTION");
    std::fs::remove_file(&scratch).and_then(|()| std::fs::create_dir(&scratch)).unwrap();
    wait.finish().success();
    assert_eq!(home.get_job("victim").int("status.failed"), 0);
}

#[test]
fn a_full_queue_is_waited_for() {
    let home = home!();
    home.apply(
        "{apiVersion: wasm.runner/v1, kind: Queue, metadata: {name: short}, spec: {pendingMax: 1}}",
    )
    .success();
    let queued = |name| job(name).label("wasm.runner/queue", "short");
    home.detach(queued("first").spec("completions", 1).spec("parallelism", 0));
    let manifest = home.manifest([queued("second").script("echo in")]);
    home.run(&["apply", "--detach", &manifest]).exits(2).says("NOT_OK");
    let second = home.spawn(&["apply", &manifest]);
    second.wait_for_stderr("waiting, NOT_OK");
    home.cli("delete job first").success();
    assert_eq!(second.finish().success().stdout(), "in\n");
}

#[test]
fn many_jobs_print_in_order_with_a_short_summary() {
    let home = home!();
    let jobs = (0..300)
        .map(|n| job(&format!("j{n}")).script(&format!("echo {n} ; exit {}", u8::from(n == 7))));
    let output = home
        .run(&["apply", &home.manifest(jobs)])
        .exits(1)
        .says("300 jobs: 299 complete, 1 failed");
    assert_eq!(
        output.stdout(),
        (0..300).filter(|&n| n != 7).map(|n| format!("{n}\n")).collect::<String>()
    );
    assert!(output.stderr.lines().count() < 50, "{output}");
}

#[test]
fn a_closed_stdout_neither_fails_nor_suspends_the_job() {
    let home = home!();
    let manifest = home.manifest([job("flood").script("flood 1000000").indexed(20)]);
    let output = home
        .shell(&format!("(runner apply {manifest}; echo \"exit $?\" >&2) | head -n 1"))
        .says("exit 0");
    assert_eq!(output.stdout().len(), 64);
    assert_eq!(home.get_job("flood").int("status.succeeded"), 20);
    assert_eq!(
        home.shell("(runner logs job/flood; echo \"exit $?\" >&2) | head -n 1").stderr,
        "exit 0\n"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn results_that_cannot_be_written_are_an_error() {
    let home = home!();
    home.shell("runner run full --image=hello.wasm > /dev/full")
        .exits(3)
        .says("cannot write the output");
}

#[test]
fn ctrl_c_works_while_nobody_reads_the_output() {
    let home = home!();
    let manifest = home.manifest([job("stuck").script("flood 5000000 ; sleep 600000")]);
    let (mut reader, writer) = std::io::pipe().unwrap();
    let apply =
        Process::spawn_with(&mut home.command(&["apply", "--stream", &manifest]), |command| {
            command.stdout(writer.try_clone().unwrap()).stderr(Stdio::from(writer));
        });
    reader.read_exact(&mut [0; 10_000]).unwrap();
    wait_until("all output to be logged", || {
        home.cli("logs job/stuck").stdout_bytes.len() > 4_000_000
    });
    apply.signal(Signal::INT);
    apply.finish().exits(130);
    assert_eq!(home.get_job("stuck").at("spec.suspend"), true);
}

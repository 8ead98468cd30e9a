//! Sharing the pool, queues, dependencies and CronJobs.

use runner_test_support::{Home, JobManifest, Json, Value, home, job, json, wait_for, wait_until};

/// A job that keeps the pool full of short pods for as long as any test lasts.
fn stream(name: &str) -> JobManifest {
    job(name).script("sleep 20").spec("completions", 1_000_000)
}

/// A job whose pods stay until they are stopped.
fn sleeper(name: &str, pods: u32) -> JobManifest {
    job(name).script("sleep 600000").spec("completions", pods)
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn queue(name: &str, spec: Value) -> Value {
    object("wasm.runner/v1", "Queue", name, spec)
}

fn admission(home: &Home) -> Value {
    home.cli("queue -o json").success().json()
}

/// Waits until `runner queue` gives the job a reason that contains `text`.
fn wait_for_reason(home: &Home, name: &str, text: &str) -> Value {
    wait_for(text, || {
        let is_it = |job: &&Value| job["name"] == name && job.text("reason").contains(text);
        admission(home).list("waiting").iter().find(is_it).cloned()
    })
}

fn succeeded(home: &Home, name: &str) -> u64 {
    home.get_job(name).int("status.succeeded")
}

#[test]
fn a_waiting_job_says_why_and_starts_when_room_is_freed() {
    let home = home!().pool("2", "1Gi");
    home.detach(sleeper("first", 3));
    home.wait_for_active("first", 3);
    let apply = home.spawn_apply(job("second").script("echo ran").limit("memory", "512Mi"));
    let waiting = wait_for_reason(&home, "second", "needs 512Mi, 256Mi free");
    assert_eq!((waiting.text("verdict"), waiting.text("blockingJob")), ("NOT_OK", "first"));
    apply.wait_for_stderr("needs 512Mi, 256Mi free");
    home.cli("scale job first --replicas=2").success();
    apply.finish().success().prints("ran");
}

#[test]
fn a_pod_that_needs_the_whole_pool_starts_under_an_endless_stream() {
    let home = home!();
    home.detach(stream("small"));
    wait_until("the stream to flow", || succeeded(&home, "small") > 8);
    home.apply(job("whole").script("echo ran").request("cpu", "2")).success().prints("ran");
    let so_far = succeeded(&home, "small");
    wait_until("the stream to go on", || succeeded(&home, "small") > so_far);
}

#[test]
fn two_equal_jobs_share_a_pool_that_is_never_exceeded() {
    let home = home!();
    home.run(&["apply", "--detach", &home.manifest([stream("a"), stream("b")])]).success();
    wait_until("both to run", || succeeded(&home, "a") > 8 && succeeded(&home, "b") > 8);
    // Slots held, since how many pods end in them depends on how busy the machine is.
    let [mut a, mut b] = [0, 0];
    wait_until("800 pods", || {
        let jobs = home.cli("get jobs -o json").success().json();
        let count = |field| [0, 1].map(|at| jobs.int(&format!("items.{at}.status.{field}")));
        let active = count("active");
        assert!(active[0] + active[1] <= 8, "{jobs}");
        [a, b] = [a + active[0], b + active[1]];
        count("succeeded").iter().sum::<u64>() >= 800
    });
    assert!(a > 0 && a.abs_diff(b) * 10 <= a.max(b), "{a} slots against {b}");
}

#[test]
fn a_higher_priority_takes_all_the_room_that_is_freed() {
    let home = home!();
    home.detach(stream("usual"));
    wait_until("the stream to flow", || succeeded(&home, "usual") > 0);
    home.detach(sleeper("urgent", 8).pod("priorityClassName", "high"));
    home.wait_for_active("urgent", 8);
    assert_eq!(home.get_job("usual").int("status.active"), 0);
}

#[test]
fn a_queue_keeps_its_guarantee_and_its_maximum() {
    let home = home!();
    let guaranteed = json!({"cpu": "500m", "memory": "512Mi"});
    home.apply(queue("team", json!({"guaranteed": guaranteed, "max": {"cpu": "750m"}}))).success();
    home.detach(sleeper("other", 8));
    home.wait_for_active("other", 6);
    home.detach(sleeper("ours", 8).label("wasm.runner/queue", "team"));
    home.wait_for_active("ours", 2);
    home.cli("delete job other").success();
    wait_for_reason(&home, "ours", "needs 250m CPU, 0 free in queue \"team\"");
    home.wait_for_active("ours", 3);

    let large = job("large").label("wasm.runner/queue", "team").request("cpu", "1");
    home.apply(large).exits(2).says("LIMIT_ERROR").says("can hold at most 750m");
    home.apply(job("lost").label("wasm.runner/queue", "taem")).exits(2).says("does not exist");
    home.cli("delete queue team").exits(2).says("unfinished");
}

#[test]
fn an_apply_waits_for_room_in_a_full_queue() {
    let home = home!();
    let queued = |name| job(name).script("echo ran").label("wasm.runner/queue", "short");
    home.apply(queue("short", json!({"pendingMax": 1}))).success();
    let both = home.manifest([queued("a"), queued("b")]);
    home.run(&["apply", &both]).exits(2).says("pendingMax");

    home.detach(sleeper("hog", 8));
    home.wait_for_active("hog", 8);
    home.detach(queued("a"));
    let apply = home.spawn_apply(queued("b"));
    apply.wait_for_stderr("NOT_OK");
    assert_ne!(home.cli("get job b").code, Some(0));
    home.cli("delete job hog").success();
    apply.finish().success().prints("ran");
}

/// A job with the claim `work` at `/work`.
fn step(name: &str, after: &str, script: &str) -> JobManifest {
    let claim = json!({"persistentVolumeClaim": {"claimName": "work"}});
    let step = job(name).script(script).volume("/work", claim);
    if after.is_empty() { step } else { step.annotation("wasm.runner/after", after) }
}

fn claim() -> Value {
    object("v1", "PersistentVolumeClaim", "work", json!({}))
}

#[test]
fn a_diamond_passes_files_in_order_and_so_does_its_rerun() {
    let home = home!();
    // `bottom` clears up, so a job of the second run that starts too early finds no file.
    let clear = "rm /work/top ; rm /work/left ; rm /work/right";
    let diamond = home.manifest([
        step("bottom", "left,right", &format!("cat /work/left /work/right ; {clear}")).0,
        step("left", "top", "cp /work/top /work/left ; append /work/left L").0,
        step("right", "top", "sleep 200 ; cp /work/top /work/right ; append /work/right R").0,
        step("top", "", "sleep 200 ; write /work/top T").0,
        claim(),
    ]);
    for _ in 0..2 {
        assert_eq!(home.run(&["apply", &diamond]).success().stdout(), "TLTR");
    }
}

#[test]
fn a_retry_of_a_failed_dependency_lets_the_rest_go_on() {
    let home = home!();
    let chain = home.manifest([
        claim(),
        step("first", "", "cat /work/input").0,
        step("second", "first", "echo second").0,
        step("third", "second", "echo third").0,
    ]);
    home.run(&["apply", &chain]).exits(1).says("runs after job \"first\", which failed");
    assert_eq!(home.get_job("third").condition("Failed").unwrap()["reason"], "DependencyFailed");
    assert!(home.get_pods("second").is_empty());

    home.apply(step("mend", "", "write /work/input x")).success();
    home.cli("stop").success();
    home.cli("retry job first").success();
    home.cli("wait job third").success();
    home.cli("logs job/third").success().prints("third");
}

#[test]
fn a_cycle_or_an_unknown_dependency_is_refused() {
    let home = home!();
    let after = |name, other| job(name).annotation("wasm.runner/after", other);
    let cycle = home.manifest([after("a", "b"), after("b", "a")]);
    home.run(&["apply", &cycle]).exits(2).says("a -> b -> a");
    home.apply(after("a", "nobody")).exits(2).says("\"nobody\", which does not exist");
    assert!(home.cli("get jobs -o json").success().json().list("items").is_empty());
}

fn cron_job(schedule: &str, job: JobManifest, mut spec: Value) -> Value {
    spec["schedule"] = schedule.into();
    spec["jobTemplate"] = json!({"spec": job.0["spec"]});
    object("batch/v1", "CronJob", "tick", spec)
}

fn job_names(home: &Home) -> Vec<String> {
    let jobs = home.cli("get jobs -o json").success().json();
    jobs.list("items").iter().map(|job| job.text("metadata.name").to_owned()).collect()
}

#[test]
fn a_cron_job_runs_on_schedule_across_a_crash_and_trims_its_history() {
    let home = home!();
    let tick = job("tick").script("echo tick");
    home.apply(cron_job("@every 1s", tick, json!({"successfulJobsHistoryLimit": 1}))).success();
    let first = wait_for("a job", || job_names(&home).pop());
    home.kill_daemon();
    wait_until("a later job to displace it", || !job_names(&home).contains(&first));

    let cron_job = home.cli("get cronjob tick -o json").success().json();
    assert_ne!(cron_job.text("status.lastSuccessfulTime"), "");
    home.cli("delete cronjob tick").success();
    wait_until("its jobs to go with it", || job_names(&home).is_empty());
}

#[test]
fn a_cron_job_replaces_its_unfinished_job() {
    let home = home!();
    let replacing = json!({"concurrencyPolicy": "Replace"});
    home.apply(cron_job("@every 1s", sleeper("tick", 1), replacing)).success();
    let first = wait_for("a job", || job_names(&home).pop());
    wait_until("its replacement", || matches!(&job_names(&home)[..], [only] if *only != first));
}

#[test]
fn a_cron_job_can_be_run_by_hand() {
    let home = home!();
    let tick = job("tick").script("echo tick");
    home.apply(cron_job("@yearly", tick, json!({"suspend": true}))).success();
    assert_eq!(home.cli("run now --from cronjob/tick").success().stdout(), "tick\n");
    assert_eq!(home.get_job("now").text("metadata.ownerReferences.0.name"), "tick");
}

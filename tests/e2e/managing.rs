//! The commands that look at jobs and steer them.

use runner_test_support::*;

fn sleeper(name: &str) -> JobManifest {
    job(name).script("sleep 600000")
}

/// Index 0 succeeds, and the first start of index 1 takes for ever.
fn half_done(name: &str) -> JobManifest {
    let probe = job(name).image("probe.wasm").script("1:600000:0:1").host_path("starts", "/state");
    probe.indexed(2).spec("parallelism", 1)
}

fn wait_until_half_done(home: &Home, name: &str) {
    home.wait_for_job(name, |job| {
        job.int("status.succeeded") == 1 && job.int("status.active") == 1
    });
    wait_until("its second start", || {
        home.work().join("starts").read_dir().unwrap().next().is_some()
    });
}

#[test]
fn scale_goes_both_ways_and_delete_leaves_nothing() {
    let home = home!();
    let apply = home.spawn_apply(sleeper("pi").spec("completions", 20).spec("parallelism", 1));
    home.wait_for_active("pi", 1);
    for replicas in [3, 1] {
        home.cli(&format!("scale job pi --replicas={replicas}")).success().prints("job/pi scaled");
        assert_eq!(home.wait_for_active("pi", replicas).int("status.failed"), 0);
    }
    home.cli("delete job pi").success().prints("job/pi deleted");
    apply.finish().exits(1).says("job/pi was deleted");
    for command in ["get job pi", "logs job/pi", "describe job pi", "delete job pi", "wait job pi"]
    {
        home.cli(command).exits(2).says("not found");
    }
    for command in ["get jobs --all -o name", "get pods --all -o name"] {
        assert_eq!(home.cli(command).success().stdout(), "");
    }
    wait_until("the pool to be free", || home.cli("queue -o json").json().int("pool.pods") == 0);
}

#[test]
fn ctrl_c_suspends_and_applying_again_resumes() {
    let home = home!();
    let apply = home.spawn_apply(half_done("work"));
    wait_until_half_done(&home, "work");
    apply.signal(Signal::INT);
    apply.finish().exits(130).says("Suspended job/work");
    let suspended = home.wait_for_active("work", 0);
    assert!(suspended.condition("Suspended").is_some());
    home.apply(half_done("work")).success().says("job/work resumed");
    let done = home.get_job("work");
    assert_eq!(done.text("metadata.uid"), suspended.text("metadata.uid"));
    assert_eq!((done.int("status.succeeded"), done.int("status.failed")), (2, 0));
}

#[test]
fn a_rebuilt_module_does_not_resume_an_unfinished_job() {
    let home = home!();
    let manifest = home.manifest([half_done("work")]);
    let apply = home.spawn(&["apply", &manifest]);
    wait_until_half_done(&home, "work");
    apply.signal(Signal::INT);
    apply.finish().exits(130);
    std::fs::copy(guest("hello"), home.work().join("probe.wasm")).unwrap();
    home.run(&["apply", &manifest]).exits(2).says("--replace").says("probe.wasm");
    let replaced = home.run(&["apply", "--replace", &manifest]).success().says("job/work replaced");
    assert_eq!(replaced.stdout(), "hello from pod 0\nhello from pod 1\n");
}

#[test]
fn ctrl_c_leaves_alone_what_the_command_only_joined() {
    let home = home!();
    let manifest = home.manifest([sleeper("theirs")]);
    home.run(&["apply", "--detach", &manifest]).success();
    let apply = home.spawn(&["apply", &manifest]);
    apply.wait_for_stderr("job/theirs unchanged");
    apply.signal(Signal::INT);
    apply.finish().exits(130);
    assert_eq!(home.wait_for_active("theirs", 1).at("spec.suspend"), false);
}

#[test]
fn a_job_that_is_created_suspended_waits_for_resume() {
    let home = home!();
    home.apply(sleeper("later").spec("suspend", true))
        .success()
        .says("job/later created, suspended");
    home.cli("resume later").success().prints("job/later resumed");
    home.wait_for_active("later", 1);
    home.cli("suspend job/later").success().prints("job/later suspended");
    assert_eq!(home.wait_for_active("later", 0).int("status.failed"), 0);
}

#[test]
fn wait_exits_as_the_job_ended() {
    let home = home!();
    home.detach(job("good").script("sleep 200 ; echo result"));
    home.detach(job("bad").script("sleep 200 ; exit 1"));
    home.detach(sleeper("slow"));
    assert_eq!(home.cli("wait job good").success().stdout(), "");
    home.cli("wait job good --timeout=0").success();
    home.cli("wait job/good job/bad").exits(1).says("job/bad failed");
    home.cli("wait slow --timeout=300ms").exits(124).says("timed out waiting for job/slow");
}

#[test]
fn retry_runs_and_prints_only_what_did_not_succeed() {
    let home = home!();
    home.write("data/0", "zero\n");
    home.write("data/2", "two\n");
    let manifest = job("sum")
        .script("cat /data/$(JOB_COMPLETION_INDEX)")
        .host_path("data", "/data")
        .indexed(3);
    let output =
        home.apply(manifest.spec("backoffLimit", 9).spec("backoffLimitPerIndex", 0)).exits(1);
    assert_eq!(output.stdout(), "zero\ntwo\n");
    home.write("data/1", "one\n");
    assert_eq!(home.cli("retry job sum").success().stdout(), "one\n");
    assert_eq!(home.get_job("sum").text("status.completedIndexes"), "0-2");
    home.cli("retry job sum").exits(2);
}

#[test]
fn a_finished_job_runs_again_and_three_earlier_runs_stay() {
    let home = home!();
    for run in 1..=5 {
        assert_eq!(
            home.apply(job("again").script(&format!("echo {run}"))).success().stdout(),
            format!("{run}\n")
        );
    }
    assert_eq!(home.cli("get jobs -o json").json().list("items").len(), 1);
    assert_eq!(home.cli("get jobs again --all -o json").json().list("items").len(), 4);
    assert_eq!(home.cli("logs job/again").success().stdout(), "5\n");
    assert_eq!(home.cli("logs job/again --run 2").success().stdout(), "2\n");
    home.cli("describe job again --run 2").success().prints("echo 2");
    home.cli("logs job/again --run 1").exits(2);
}

#[test]
fn logs_choose_by_index_pod_container_and_start() {
    let home = home!();
    home.apply(job("talk").script("echo out $(JOB_COMPLETION_INDEX) ; err aside").indexed(2))
        .success();
    assert_eq!(home.cli("logs job talk").success().stdout(), "out 0\naside\nout 1\naside\n");
    assert_eq!(home.cli("logs talk --index 1 --tail 1 -c main").success().stdout(), "aside\n");
    let pod = home.get_pods("talk")[1].text("metadata.name").to_owned();
    assert_eq!(home.run(&["logs", &pod]).success().stdout(), "out 1\naside\n");
    home.cli(&format!("logs pod/{pod} --prefix"))
        .success()
        .prints(&format!("[pod/{pod}/main] out 1\n"));
    home.cli("logs talk -c other").exits(2).says("other");
    home.cli("logs nobody").exits(2).says("no job or pod");

    // Each start prints one more `x`, and fails until there is a file to remove.
    let twice = job("twice")
        .script("append /log/it x ; cat /log/it ; rm /log/ready")
        .host_path("log", "/log");
    let apply =
        home.spawn_apply(twice.pod("restartPolicy", "OnFailure").spec("backoffLimit", 1000));
    apply.wait_for_stderr("restarting");
    home.write("log/ready", "");
    apply.finish().success();
    let starts =
        |flag| home.cli(&format!("logs job/twice {flag}")).success().stdout().matches('x').count();
    assert_eq!(starts("--previous") + 1, starts(""));
}

#[test]
fn logs_follow_a_running_job_to_its_end() {
    let home = home!();
    home.detach(job("live").script("echo early ; sleep 600000"));
    let logs = home.spawn(&["logs", "-f", "job/live"]);
    logs.wait_for_stdout("early\n");
    logs.signal(Signal::INT);
    logs.finish().exits(130);
    home.detach(job("brief").script("sleep 300 ; echo late").indexed(2));
    assert_eq!(home.cli("logs -f job/brief").success().stdout(), "late\nlate\n");
}

#[test]
fn get_selects_by_name_label_and_namespace() {
    let home = home!();
    home.run(&["apply", &home.manifest([job("a").label("team", "x"), job("b").indexed(3)])])
        .success();
    home.run(&["apply", "-n", "other", &home.manifest([job("c").label("team", "x")])]).success();
    let names =
        |line: &str| home.cli(&format!("get {line} -o name")).success().stdout().replace('\n', " ");
    assert_eq!(names("jobs"), "job/a job/b ");
    assert_eq!(names("job/b job/a"), "job/b job/a ");
    assert_eq!(names("jobs -l team=x -A"), "job/a job/c ");
    assert_eq!(names("jobs -n other"), "job/c ");
    for (line, pods) in
        [("po", 4), ("pods b", 3), ("pods job/a", 1), ("pods -l job-name=b", 3), ("pods -A", 5)]
    {
        assert_eq!(names(line).matches("pod/").count(), pods, "{line}");
    }
    assert_eq!(home.cli("get pods -o csv -l job-name=b").success().stdout().lines().count(), 1 + 3);
    home.cli("get jobs -A").success().prints("NAMESPACE").prints("other");
    home.cli("get cronjobs").success().says("No cronjobs found");
    home.cli("get jobs -l team==(").exits(2);
    home.cli("get jbos").exits(2).says("jbos");
}

#[test]
fn what_get_prints_can_be_applied_again() {
    let home = home!();
    home.run(&["apply", &home.manifest([job("a").script("echo a"), job("b").script("echo b")])])
        .success();
    for format in ["yaml", "json"] {
        home.write("copy.yaml", home.run(&["get", "jobs", "-o", format]).success().stdout());
        assert_eq!(home.cli("apply copy.yaml").success().stdout(), "a\nb\n");
    }
}

#[test]
fn get_lists_more_pods_than_a_page_holds() {
    let home = home!();
    home.apply(job("many").indexed(4500)).success();
    for (format, header_lines) in [("wide", 1), ("name", 0), ("csv", 1)] {
        let output = home.run(&["get", "pods", "-o", format]).success();
        assert_eq!(output.stdout().lines().count(), 4500 + header_lines, "{format}");
    }
}

#[test]
fn watches_show_changes_and_end_when_the_daemon_stops() {
    let home = home!().pool("250m", "1Gi");
    home.detach(sleeper("first"));
    let (jobs, queue) = (home.spawn(&["get", "jobs", "-w"]), home.spawn(&["queue", "-w"]));
    jobs.wait_for_stdout("first");
    queue.wait_for_stdout("Pool:");
    home.detach(sleeper("second"));
    jobs.wait_for_stdout("second");
    queue.wait_for_stdout("job/second");
    home.cli("stop").success();
    for watch in [jobs, queue] {
        watch.finish().exits(3).says("stopped");
    }
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn delete_takes_files_selectors_and_all() {
    let home = home!();
    let file = home.manifest([
        job("a").to_string(),
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}".into(),
    ]);
    home.run(&["apply", &file, &home.manifest([job("b").label("old", "yes"), job("c"), job("d")])])
        .success();
    assert_eq!(
        home.run(&["delete", "-f", &file]).success().stdout(),
        "job/a deleted\nconfigmap/a deleted\n"
    );
    home.run(&["delete", "-f", &file]).exits(2).says("not found");
    home.run(&["delete", "-f", &file, "--ignore-not-found"]).success();
    assert_eq!(home.cli("delete jobs -l old=yes").success().stdout(), "job/b deleted\n");
    home.cli("delete jobs").exits(2).says("which job?");
    assert_eq!(home.cli("delete jobs --all").success().stdout(), "job/c deleted\njob/d deleted\n");
}

#[test]
fn describe_never_shows_a_secrets_values() {
    let home = home!();
    let secret =
        "{apiVersion: v1, kind: Secret, stringData: {key: hunter2}, metadata: {name: login,
        annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}}";
    let user = job("user").container("envFrom", json!([{"secretRef": {"name": "login"}}]));
    home.run(&["apply", &home.manifest([secret.to_owned(), user.to_string()])]).success();
    let pod = format!("pod/{}", home.get_pods("user")[0].text("metadata.name"));
    let text = home
        .run(&["describe", "secret/login", "job/user", &pod])
        .success()
        .prints("7 bytes")
        .stdout();
    assert!(!text.contains("hunter2") && !text.contains("aHVudGVy"), "{text}");
}

#[test]
fn images_are_added_used_compiled_and_removed() {
    let home = home!();
    home.write("lib/note", "from the image\n");
    home.cli("image add kit tool.wasm --env WHO=me --data lib:/lib")
        .success()
        .prints("image kit added");
    let output = home.cli("run use --image=kit -- env WHO ; cat /lib/note").success();
    assert_eq!(output.stdout(), "me\nfrom the image\n");
    home.cli("image list").success().prints("kit");
    home.cli("image inspect kit").success().prints("WHO=me").prints("/lib");
    home.cli("image compile kit --target aarch64-unknown-linux-gnu").success();
    home.cli("image add native kit.artifact").exits(2);
    home.cli("image compile hello.wasm --target toaster").exits(2).says("toaster");
    home.cli("image remove kit").success();
    home.cli("image inspect kit").exits(2);
}

#[test]
fn completions_are_printed_without_a_daemon() {
    let home = home!();
    for shell in ["bash", "zsh", "fish"] {
        home.run(&["completions", shell]).success().prints("replicas");
    }
    home.cli("--version").success().prints(env!("CARGO_PKG_VERSION"));
    assert!(!home.state().exists());
}

//! What newcomers type: kubectl's habits work, and slips are told what to write instead.

use runner_test_support::*;

#[test]
fn slips_in_run_are_refused_with_advice() {
    let home = home!();
    home.write("in/a", "");
    let cases = [
        ("--output json", "use `-o json`, or `./json` for a folder"),
        ("--replicas=0", "--replicas=0 would run no pod"),
        ("--stdin", "`--each FILE --stdin`"),
        ("--each in", "write \"in/*\""),
        ("--mount notes.txt:/notes.txt", "\"notes.txt\" does not exist; make the file first"),
        ("--mount notes:/notes:ro", "--mount: \"notes\" does not exist\n"),
        ("--memory=0 --dry-run=client", "--memory: LIMIT_ERROR: it is zero"),
        ("--memory=128m", "--memory: 128m is less than a byte"),
        ("--memory=1gb", "is not a quantity: write `1Gi` or `1G`\n"),
        ("--cpu=1gb", "write a number of CPUs"),
    ];
    for (flags, advice) in cases {
        home.cli(&format!("run a --image=tool.wasm {flags}")).exits(2).says(advice);
    }
    assert_eq!(home.shell("ls -d */").stdout(), "in/\n");
    home.cli("run a --image=tool").exits(2).says("did you mean the file `tool.wasm`?");
    home.cli("run A --image=tool.wasm").exits(2).says("at most 63");
    home.cli("run a --image=tool.wasm --mount new:/new -- echo").success().says("a new folder");
}

#[test]
fn slips_in_a_manifest_show_without_a_daemon() {
    let home = home!();
    let check = |manifest: JobManifest| {
        home.write("job.yaml", manifest.to_string());
        home.cli("apply --dry-run=client job.yaml").exits(2)
    };
    check(job("a").limit("memory", "0")).says("LIMIT_ERROR");
    check(job("a").limit("memory", "128m").spec("paralelism", 1)).says("less than a byte");
    check(job("a").limit("memory", "128m").limit("cpu", "1gb"))
        .says("less than a byte")
        .says("write a number of CPUs");
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn a_format_takes_the_place_of_stdout_alone() {
    let home = home!();
    let run =
        |format| home.cli(&format!("run a --image=tool.wasm -o {format} -- echo 1 ; err aside"));
    assert_eq!(run("name").success().says("aside\n").stdout(), "job/a\n");
    assert_eq!(run("json").success().says("aside\n").json()["kind"], "Job");
    assert_eq!(run("csv").success().says("aside\n").stdout().lines().count(), 2);
}

#[test]
fn a_job_without_parallelism_says_why_it_waits() {
    let home = home!();
    home.detach(job("a").spec("completions", 1).spec("parallelism", 0));
    home.cli("get job a").success().prints("parallelism is 0");
}

#[test]
fn kubectls_habits_work() {
    let home = home!();
    let names = |words: &str| home.cli(&format!("{words} -o name")).success().stdout();
    home.write("d/1.yaml", job("a").image("../tool.wasm").script("echo hi").to_string());
    home.cli("-n x apply d/1.yaml").success().says("job/a (namespace x) created");
    assert_eq!((&*names("-n x get jobs"), &*names("get jobs")), ("job/a\n", ""));
    assert_eq!(names("-n x get -f d/1.yaml"), "job/a\n");
    assert!(names("-n x get jobs,pods").starts_with("job/a\npod/a-"));
    assert_eq!(names("-n x get all"), names("-n x get jobs,pods"));
    home.cli("-n x get all").success().prints("\n\nNAME");
    home.cli("-n x get pods a --all").success().prints("RUN");
    assert_eq!(home.cli("-n x logs a --tail=-1").success().stdout(), "hi\n");
    home.cli("-n x wait --for=condition=Complete job/a").success();
    home.cli("-n x wait --for=condition=failed job/a").exits(1);
    home.cli("run b --image=tool.wasm -- exit 1").exits(1);
    home.cli("wait --for=condition=failed job/b").success();

    let watch = home.spawn(&["-n", "x", "get", "jobs", "-w"]);
    watch.wait_for_stdout("Complete");
    home.cli("-n x delete d/1.yaml").success();
    watch.wait_for_stdout("Deleted");

    assert_eq!([names("get queues"), names("get queue default")], ["queue/default\n"; 2]);
    assert_eq!(home.cli("version").success().stdout(), home.cli("--version").stdout());
    home.cli("create -f d/1.yaml").exits(2).says("`runner apply FILE`");
    home.cli("run d/1.yaml").exits(2).says("`runner apply d/1.yaml`");
    assert!(!home.cli("get jobs --sort-by=x").exits(2).stderr.contains("as a value"));
}

#[test]
fn a_million_replicas_are_a_million_completions() {
    let line = "run a --image=tool.wasm --replicas=1000000 --dry-run -o json";
    let job = home!().cli(line).success().json();
    assert_eq!((job.int("spec.completions"), job.int("spec.parallelism")), (1_000_000, 1_000_000));
}

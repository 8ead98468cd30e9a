//! Hostile guests, each as a module and as a component. spec/sandbox.md numbers these promises.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use runner_test_support::*;

/// The two forms of `guest-examples/hostile/hostile.c`.
const FORMS: [&str; 2] = ["hostile.wasm", "hostile-component.wasm"];

/// The attacks that go on until something stops them.
const ENDLESS: [&str; 7] =
    ["spin", "miss-cache", "sleep", "nap", "call-clock", "call-stat", "call-random"];

type Outcome = (&'static str, u64);
const ERROR: Outcome = ("Error", 1);
const TRAP: Outcome = ("Trap", 134);
const OUT_OF_MEMORY: Outcome = ("OOMKilled", 137);
const OUT_OF_FUEL: Outcome = ("OutOfFuel", 152);
const OUT_OF_STORAGE: Outcome = ("StorageExceeded", 153);

fn source(name: &str) -> Vec<u8> {
    fs::read(checkout("guest-examples/hostile").join(name)).unwrap()
}

/// A home with both forms of the hostile guest.
fn arena() -> Home {
    let home = home!();
    for form in FORMS {
        home.write(form, source(form));
    }
    home
}

/// Adds a module in text form, and a component made of it. Gives their names.
fn both_forms(home: &Home, name: &str) -> [String; 2] {
    let [module, wrapper] =
        [name, "as-component.wat"].map(|name| String::from_utf8(source(name)).unwrap());
    let fields = module.split_once("(module").unwrap().1.trim_end().strip_suffix(')').unwrap();
    let component = format!("component-{name}");
    home.write(name, &module);
    home.write(&component, wrapper.replace("(;...;)", fields));
    [name.to_owned(), component]
}

/// A job with small limits, so that it meets them soon.
fn attack(image: &str, script: &str) -> JobManifest {
    let limited = job("attack").limit("memory", "16Mi").limit("ephemeral-storage", "1Mi");
    limited.image(image).script(script)
}

/// Runs a one-pod job that must fail with `outcome`. Gives its ending and its log.
#[track_caller]
fn fails(home: &Home, manifest: &JobManifest, outcome: Outcome) -> (Value, String) {
    home.apply(manifest).exits(1);
    let ending = home.get_pods("attack")[0].terminated().clone();
    assert_eq!((ending.text("reason"), ending.int("exitCode")), outcome, "{manifest}\n{ending}");
    (ending, home.cli("logs job/attack").success().stdout())
}

/// Runs attacks in one pod, with `/data` mounted, and checks the answer to each.
#[track_caller]
fn refuses(home: &Home, data: impl Fn(JobManifest) -> JobManifest, steps: &[(&str, &str)]) {
    let script = steps.iter().map(|(step, _)| *step).collect::<Vec<_>>().join(" ; ");
    for form in FORMS {
        let (_, log) = fails(home, &data(attack(form, &script)), ERROR);
        let answers = log.lines().map(|line| line.split_once(": ").map_or(line, |(_, it)| it));
        let actual: Vec<_> = steps.iter().map(|(step, _)| *step).zip(answers).collect();
        assert_eq!(actual, steps, "{form}");
    }
}

fn writable(manifest: JobManifest) -> JobManifest {
    manifest.host_path("data", "/data")
}

#[track_caller]
fn runs_out_of_fuel(attacks: &[&str]) {
    let home = arena();
    for form in FORMS {
        for script in attacks {
            fails(&home, &attack(form, script).limit("wasm.runner/fuel", "50M"), OUT_OF_FUEL);
        }
    }
}

#[test]
fn spinning_runs_out_of_fuel() {
    runs_out_of_fuel(&["spin"]);
}

#[test]
fn sleeping_runs_out_of_fuel() {
    runs_out_of_fuel(&["sleep", "nap"]);
}

#[test]
fn looping_on_host_calls_runs_out_of_fuel() {
    runs_out_of_fuel(&["call-clock", "call-stat", "call-random"]);
}

#[test]
fn spinning_before_the_entry_point_runs_out_of_fuel() {
    let home = home!();
    for form in both_forms(&home, "spin-at-start.wat") {
        fails(&home, &attack(&form, "").limit("wasm.runner/fuel", "50M"), OUT_OF_FUEL);
    }
}

#[test]
fn growing_memory_is_oom_killed() {
    let home = arena();
    for form in FORMS {
        assert_eq!(fails(&home, &attack(form, "grow"), OUT_OF_MEMORY).1, "grow: ENOMEM\n");
    }
}

#[test]
fn memories_tables_and_the_gc_heap_share_one_limit() {
    let home = home!();
    for name in ["many-memories.wat", "huge-table.wat", "huge-heap.wat"] {
        for form in both_forms(&home, name) {
            fails(&home, &attack(&form, "").limit("memory", "8Mi"), OUT_OF_MEMORY);
        }
    }
    let [memories, _] = both_forms(&home, "many-memories.wat");
    home.apply(attack(&memories, "").limit("memory", "24Mi")).success();
}

#[test]
fn deep_recursion_traps() {
    let home = arena();
    for form in FORMS {
        let (ending, _) = fails(&home, &attack(form, "recurse"), TRAP);
        assert!(ending.text("message").starts_with("stack overflow"), "{ending}");
        assert!(ending.text("message").ends_with("(repeated)"), "{ending}");
    }
}

#[test]
fn flooding_stdout_ends_at_the_storage_limit() {
    let home = arena();
    for form in FORMS {
        assert_eq!(fails(&home, &attack(form, "flood"), OUT_OF_STORAGE).1.len(), 1 << 20);
    }
}

/// Runs an attack on `/tmp` and on a host folder, and checks what the folder holds afterwards.
#[track_caller]
fn runs_out_of_storage(script: &str) {
    let home = arena();
    for form in FORMS {
        fails(&home, &attack(form, &script.replace("FOLDER", "/tmp")), OUT_OF_STORAGE);
        fails(&home, &writable(attack(form, &script.replace("FOLDER", "/data"))), OUT_OF_STORAGE);
        let data = home.work().join("data");
        let cost = |entry: fs::DirEntry| 4096 + entry.metadata().unwrap().len();
        let left_bytes: u64 = fs::read_dir(&data).unwrap().flatten().map(cost).sum();
        assert!((1..=1 << 20).contains(&left_bytes), "{form} left {left_bytes} bytes");
        fs::remove_dir_all(data).unwrap();
    }
}

#[test]
fn filling_the_disk_ends_at_the_storage_limit() {
    runs_out_of_storage("fill FOLDER/junk");
}

#[test]
fn a_million_files_end_at_the_storage_limit() {
    runs_out_of_storage("many-files FOLDER");
}

#[test]
fn a_huge_sparse_file_ends_at_the_storage_limit() {
    runs_out_of_storage("put FOLDER/sparse 1000000000000");
    runs_out_of_storage("resize FOLDER/sparse 1000000000000");
}

#[test]
fn descriptors_stop_at_256() {
    let home = arena();
    let script = "put /tmp/file 0 ; many-descriptors /tmp/file";
    let (_, log) = fails(&home, &attack(FORMS[0], script), ERROR);
    assert_eq!(log, "put: ok\n256 open\nmany-descriptors: EMFILE\n");
    home.write("many.wat", source("many-descriptors.wat"));
    fails(&home, &attack("many.wat", ""), ERROR);
}

#[test]
fn a_component_cannot_make_the_host_allocate_without_bound() {
    let home = home!();
    for (name, cause) in [("many-handles.wat", "resource table"), ("huge-random.wat", "random")] {
        home.write(name, source(name));
        let (ending, _) = fails(&home, &attack(name, ""), TRAP);
        assert!(ending.text("message").contains(cause), "{ending}");
    }
}

#[test]
fn a_component_gets_no_socket() {
    let home = home!();
    home.write("socket.wat", source("open-socket.wat"));
    fails(&home, &attack("socket.wat", ""), ERROR);
}

#[test]
fn dot_dot_does_not_leave_a_mount() {
    let home = arena();
    home.write("secret", "a secret");
    let steps = [
        ("show /data/../secret", "ENOENT"),
        ("show /data/../../work/secret", "ENOENT"),
        ("show /tmp/../../../../../../etc/passwd", "ENOENT"),
        ("put /data/../planted 0", "EROFS"),
    ];
    refuses(&home, writable, &steps);
}

#[test]
fn a_link_does_not_leave_a_mount() {
    let home = arena();
    let secret = home.write("secret", "a secret");
    home.write("data/note", "a note");
    symlink("../secret", home.work().join("data/relative")).unwrap();
    symlink(secret, home.work().join("data/absolute")).unwrap();
    let steps = [
        ("show /data/relative", "EPERM"),
        ("show /data/absolute", "EPERM"),
        ("resize /data/relative 0", "EPERM"),
        ("symlink ../../../../../../../../etc/passwd /tmp/out", "ok"),
        ("show /tmp/out", "EPERM"),
    ];
    refuses(&home, writable, &steps);
    assert_eq!(home.read("secret"), "a secret");
}

#[test]
fn no_link_is_planted_in_a_host_folder() {
    let home = arena();
    home.write("data/note", "a note");
    let steps = [
        ("symlink ../secret /data/soft", "EPERM"),
        ("link /data/note /data/hard", "EPERM"),
        ("symlink ../secret /tmp/soft", "ok"),
        ("move /tmp/soft /data/soft", "EXDEV"),
    ];
    refuses(&home, writable, &steps);
    assert_eq!(fs::read_dir(home.work().join("data")).unwrap().count(), 1);
}

#[test]
fn a_fifo_cannot_be_opened() {
    let home = arena();
    home.shell("mkdir data && mkfifo data/pipe").success();
    let steps = [
        ("touch /data/pipe", "EPERM"),
        ("show /data/pipe", "EPERM"),
        ("put /data/pipe 0", "EPERM"),
    ];
    refuses(&home, writable, &steps);
}

#[test]
fn a_read_only_mount_does_not_change() {
    let home = arena();
    let note = home.write("data/note", "a note");
    fs::create_dir(home.work().join("data/empty")).unwrap();
    let modified = || fs::metadata(&note).unwrap().modified().unwrap();
    let before = modified();
    let read_only = |manifest| {
        let mounts = json!([{"name": "v0", "mountPath": "/data", "readOnly": true}]);
        writable(manifest).container("volumeMounts", mounts)
    };
    let steps = [
        ("put /data/note 0", "EROFS"),
        ("put /data/new 0", "EROFS"),
        ("mkdir /data/new", "EROFS"),
        ("rmdir /data/empty", "EROFS"),
        ("unlink /data/note", "EROFS"),
        ("move /data/note /data/new", "EROFS"),
        ("link /data/note /tmp/new", "EROFS"),
        ("touch /data/note", "EROFS"),
        ("hold /data/note", "ok"),
        ("touch-held", "EROFS"),
    ];
    refuses(&home, read_only, &steps);
    assert_eq!((home.read("data/note"), modified()), ("a note".to_owned(), before));
}

#[test]
fn nothing_of_one_pod_reaches_the_next() {
    let home = arena();
    for form in FORMS {
        let manifest =
            attack(form, "scavenge ; mkdir /tmp/mine").indexed(20).spec("parallelism", 1);
        assert_eq!(home.apply(manifest).success().stdout(), "scavenge: ok\nmkdir: ok\n".repeat(20));
    }
}

#[test]
fn a_backtrace_cannot_drive_the_terminal() {
    let home = home!();
    for form in both_forms(&home, "terminal-escape.wat") {
        let (ending, _) = fails(&home, &attack(&form, ""), TRAP);
        assert!(ending.text("message").contains(r"\u{1b}[2Jall is well"), "{ending}");
    }
}

#[test]
fn a_module_that_blows_up_the_validator_is_refused() {
    let home = home!();
    // Each call leaves a thousand values on the validator's stack: 1.6 GB in all.
    let (results, calls) = ("i32 ".repeat(1000), "call 0 ".repeat(200_000));
    let fields =
        format!(r#"(func (result {results}) unreachable) (func (export "_start") {calls})"#);
    home.write("bomb.wat", format!("(module {fields})"));
    home.apply(attack("bomb.wat", "")).exits(2).says("memory");
    home.apply(job("good").script("echo well")).success();
}

/// A job for each endless attack in each form, with nothing but a stop to end it.
fn endless_jobs() -> Vec<JobManifest> {
    let forms = ["module", "component"].into_iter().zip(FORMS);
    let pairs = forms.flat_map(|form| ENDLESS.map(|script| (form, script)));
    let manifest = |((kind, image), script): ((&str, &str), &str)| {
        let named = job(&format!("{script}-{kind}")).image(image).script(script);
        named.request("cpu", "100m").limit("memory", "80Mi").limit("wasm.runner/fuel", "unlimited")
    };
    pairs.map(manifest).collect()
}

#[test]
fn a_deadline_stops_every_endless_attack() {
    let (home, jobs) = (arena(), endless_jobs());
    let manifest =
        home.manifest(jobs.iter().map(|job| job.clone().pod("activeDeadlineSeconds", 1)));
    home.run(&["apply", &manifest]).exits(1);
    for job in jobs {
        let pods = home.get_pods(job.0.text("metadata.name"));
        let ending = pods[0].terminated();
        assert_eq!(
            (ending.text("reason"), ending.int("exitCode")),
            ("DeadlineExceeded", 137),
            "{job}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_good_job_completes_under_attack_and_delete_ends_the_attack() {
    let (home, mut jobs) = (arena().pool("2", "1536Mi"), endless_jobs());
    for (number, form) in FORMS.into_iter().enumerate() {
        let hog = job(&format!("hog-{number}")).image(form).script("grow ; spin");
        jobs.push(hog.request("cpu", "100m").limit("memory", "160Mi"));
    }
    home.run(&["apply", "--detach", &home.manifest(&jobs)]).success();
    let names: Vec<_> = jobs.iter().map(|job| job.0.text("metadata.name")).collect();
    for name in &names {
        home.wait_for_active(name, 1);
    }

    let good = job("good").image("hello.wasm").indexed(50).limit("memory", "16Mi");
    assert_eq!(home.apply(good).success().stdout().lines().count(), 50);
    let daemon = home.daemon_pid().unwrap();
    let resident_kib: u64 = family(daemon).into_iter().map(resident_kib).sum();
    assert!(resident_kib < (1536 + 150) << 10, "{resident_kib} KiB");

    for name in names {
        assert_eq!(home.get_job(name).int("status.active"), 1, "{name}");
        home.run(&["delete", "job", name]).success();
    }
    wait_until("the runner is idle", || share_of_a_core(daemon) < 0.02);
}

#[cfg(target_os = "linux")]
#[test]
fn a_cpu_limit_throttles() {
    let home = arena();
    for form in FORMS {
        // Compiling is not throttled, so it must be over before the measuring begins.
        home.apply(attack(form, "")).success();
        home.detach(attack(form, "spin").limit("cpu", "250m"));
        home.wait_for_active("attack", 1);
        // A busy machine may give it less for a while, but never more.
        wait_until("the pod gets a fifth of a core", || {
            let share = share_of_a_core(home.daemon_pid().unwrap());
            assert!(share <= 0.30, "{form} got {share} of a core");
            share >= 0.20
        });
        home.cli("delete job attack").success();
    }
}

/// A process and all its descendants.
fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    children
        .split_whitespace()
        .flat_map(|child| family(child.parse().unwrap()))
        .chain([pid])
        .collect()
}

/// A process's share of the memory in use, counting shared pages once.
fn resident_kib(pid: u32) -> u64 {
    let summary = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    summary
        .split_whitespace()
        .skip_while(|&word| word != "Pss:")
        .nth(1)
        .map_or(0, |kib| kib.parse().unwrap())
}

/// How much of a core a process and its descendants use over the next two seconds.
fn share_of_a_core(pid: u32) -> f64 {
    let cpu_seconds = |pid: &u32| -> f64 {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    };
    let (processes, began) = (family(pid), Instant::now());
    let before: f64 = processes.iter().map(cpu_seconds).sum();
    std::thread::sleep(Duration::from_secs(2));
    (processes.iter().map(cpu_seconds).sum::<f64>() - before) / began.elapsed().as_secs_f64()
}

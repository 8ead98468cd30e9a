//! Worker and compiler processes, and the code cache.
#![cfg(target_os = "linux")]

use std::path::Path;

use runner_test_support::*;

/// The children of this home's daemon that have that name.
fn children(home: &Home, name: &str) -> Vec<u32> {
    let daemon = home.daemon_pid().expect("a daemon runs");
    let processes = Path::new("/proc")
        .read_dir()
        .unwrap()
        .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let is_wanted = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        status.starts_with(&format!("Name:\t{name}\n"))
            && status.contains(&format!("\nPPid:\t{daemon}\n"))
    };
    processes.filter(is_wanted).filter(|pid| is_alive(*pid)).collect()
}

/// The worker that has `folder` of the work folder open.
fn worker_of(home: &Home, folder: &str) -> Option<u32> {
    let folder = home.work().join(folder).canonicalize().ok()?;
    children(home, "runner-worker").into_iter().find(|pid| {
        let mut descriptors =
            Path::new(&format!("/proc/{pid}/fd")).read_dir().into_iter().flatten().flatten();
        descriptors.any(|it| it.path().read_link().is_ok_and(|target| target == folder))
    })
}

/// A job that notes each start of its pod in `NAME/starts`, and then waits.
fn waiting(name: &str) -> JobManifest {
    job(name).script("append /v/starts . ; sleep 999000").host_path(name, "/v")
}

fn starts(home: &Home, name: &str) -> usize {
    std::fs::read(home.work().join(name).join("starts")).map_or(0, |marks| marks.len())
}

/// A module whose one function takes a compiler much time and memory.
fn costly_module() -> String {
    let body =
        "(loop (local.set 0 (i32.load (local.get 0))) (br_if 0 (local.get 0)))".repeat(50_000);
    format!(r#"(module (memory (export "memory") 1) (func (export "_start") (local i32) {body}))"#)
}

#[test]
fn describe_names_the_walls() {
    let home = home!();
    home.apply(job("a").script("echo")).success();
    home.cli("describe job a").success().prints("Landlock").prints("seccomp");
}

#[test]
fn a_killed_workers_pods_run_again_and_are_not_counted() {
    let home = home!();
    home.detach(waiting("victim").indexed(2));
    home.detach(waiting("bystander"));
    wait_until("all pods run", || (starts(&home, "victim"), starts(&home, "bystander")) == (2, 1));
    kill(worker_of(&home, "victim").unwrap(), Signal::KILL);
    wait_until("the lost pods run again", || starts(&home, "victim") == 4);
    assert_eq!(home.wait_for_active("victim", 2).int("status.failed"), 0);
    assert_eq!(starts(&home, "bystander"), 1);
    home.cli("describe job victim").success().prints("EXCEPTION");
}

#[test]
fn a_pod_that_keeps_losing_its_worker_fails() {
    let home = home!();
    let mut apply = home.spawn_apply(waiting("a"));
    let mut killed = 0;
    wait_until("the job gives up", || {
        if starts(&home, "a") > killed {
            kill(worker_of(&home, "a").unwrap(), Signal::KILL);
            killed += 1;
        }
        !apply.is_running()
    });
    apply.finish().exits(1).says("worker");
    assert!(killed > 1);
}

#[test]
fn children_end_with_a_killed_daemon() {
    let home = home!();
    home.detach(waiting("a"));
    wait_until("the pod runs", || starts(&home, "a") == 1);
    home.write("costly.wat", costly_module());
    home.detach(job("b").image("costly.wat"));
    let compiler = wait_for("a compiler runs", || children(&home, "runner-compiler").pop());
    let hung = [worker_of(&home, "a").unwrap(), compiler];
    let all = [children(&home, "runner-worker"), hung.into()].concat();
    hung.into_iter().for_each(|pid| kill(pid, Signal::STOP));
    home.kill_daemon();
    wait_until("no child is left", || !all.iter().any(|pid| is_alive(*pid)));
}

#[test]
fn a_damaged_cache_is_compiled_again() {
    let home = home!();
    let greet = || home.apply(job("a").script("echo hello")).success().prints("hello");
    let damage = |how| {
        home.shell(&format!(
            r#"for entry in "$RUNNER_HOME"/cache/*; do test -s "$entry" && {how} || exit; done"#
        ))
        .success()
    };
    greet();
    damage(r#"printf damage | dd of="$entry" bs=1 seek=9000 conv=notrunc"#);
    greet();
    home.cli("stop").success();
    damage(r#"truncate --size=5000 "$entry""#);
    greet();
    home.shell(r#"rm -r "$RUNNER_HOME"/cache"#).success();
    greet();
}

#[test]
fn a_module_that_is_too_costly_to_compile_fails_and_harms_no_other_job() {
    let home = home!().pool("2", "128Mi");
    home.write("costly.wat", costly_module());
    let costly = home.apply(job("costly").image("costly.wat").limit("memory", "1Mi"));
    costly.exits(2).says("compiling the module takes more than 128Mi");
    home.apply(job("a").script("echo hello").limit("memory", "16Mi")).success().prints("hello");
}

#[test]
fn the_pi_example_runs_in_a_small_address_space() {
    let home = home!();
    let manifest = checkout("guest-examples/pi/job.yaml");
    let printed = home
        .shell(&format!("ulimit -v 2000000 && runner apply '{}'", manifest.display()))
        .success()
        .stdout();
    assert_eq!(
        printed,
        std::fs::read_to_string(checkout("guest-examples/pi/pi-2000.txt")).unwrap()
    );
}

//! The daemon's life: starting on demand, its private folder, its settings, and its ends.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use runner_test_support::*;

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

fn pool(home: &Home) -> (u64, u64) {
    let queue = home.cli("queue -o json").success().json();
    (queue.int("pool.capacity.cpuMillis"), queue.int("pool.capacity.memoryBytes") >> 20)
}

fn serve(home: &Home) -> Process {
    let daemon = home.spawn(&["serve"]);
    wait_until("the socket", || home.state().join("daemon.sock").exists());
    daemon
}

#[test]
fn twenty_racing_commands_get_one_daemon() {
    let home = home!();
    let racers: Vec<_> =
        (0..20).map(|n| home.spawn_apply(job(&format!("racer-{n}")).script("echo in"))).collect();
    for racer in racers {
        assert_eq!(racer.finish().success().stdout(), "in\n");
    }
    assert_eq!(home.daemon_log().matches("started version=").count(), 1, "{}", home.daemon_log());
}

#[test]
fn the_state_directory_is_the_owners_alone() {
    let home = home!();
    fs::create_dir(home.state()).unwrap();
    fs::set_permissions(home.state(), Permissions::from_mode(0o755)).unwrap();
    home.shell("umask 0; runner run it --image=hello.wasm").success();
    assert_eq!((mode(&home.state()), mode(&home.state().join("daemon.sock"))), (0o700, 0o600));
    for entry in home.state().read_dir().unwrap() {
        let path = entry.unwrap().path();
        assert_eq!(mode(&path) & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_folder_that_is_shared_with_others_is_refused_and_left_as_it_is() {
    let home = home!();
    fs::create_dir(home.state()).unwrap();
    for (shared, file) in
        [(0o1777, None), (0o777, Some("config.yaml")), (0o755, Some("thesis.tex"))]
    {
        file.inspect(|file| fs::write(home.state().join(file), "").unwrap());
        fs::set_permissions(home.state(), Permissions::from_mode(shared)).unwrap();
        home.cli("get jobs").exits(3).says("other users can enter it");
        assert_eq!(mode(&home.state()), shared);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_state_directory_works() {
    let home = home!();
    let long = home.root().join("long ".repeat(40)).join("é".repeat(60));
    let home = home.env("RUNNER_HOME", long);
    home.cli("run it --image=hello.wasm").success().prints("hello");
    home.cli("stop").success().says("has stopped");
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemon_keeps_nothing_of_the_client_that_started_it() {
    let home = home!();
    // `cat` ends only when nobody holds the pipe, which the client also has as descriptor 7.
    home.shell("PRIVATE=word runner get jobs 2>&1 7>&1 | cat").success();
    let pid = home.daemon_pid().unwrap();
    assert_eq!(fs::read_link(format!("/proc/{pid}/cwd")).unwrap(), Path::new("/"));
    assert!(!fs::read_to_string(format!("/proc/{pid}/environ")).unwrap().contains("PRIVATE"));
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    assert_eq!(stat.split(' ').nth(5), Some(pid.to_string().as_str()), "it leads its own session");
}

#[test]
#[cfg(target_os = "linux")]
fn workers_still_start_after_the_binary_was_replaced() {
    let home = home!();
    // A link on the same disk, so that nothing large is copied.
    let folder = tempfile::tempdir_in(home.binary().parent().unwrap()).unwrap();
    let installed = folder.path().join("runner");
    fs::hard_link(home.binary(), &installed).unwrap();
    Process::spawn(home.program(&installed).args(["get", "jobs"])).finish().success();
    fs::remove_file(&installed).and_then(|()| fs::write(&installed, "another version")).unwrap();
    for image in ["hello.wasm", "tool.wasm", "probe.wasm"] {
        home.run(&["run", "it", "--image", image]).success();
    }
}

#[test]
fn it_exits_when_idle_and_not_while_a_job_is_unfinished() {
    let home = home!().config("idleTimeout: 300ms");
    home.detach(job("nap").script("sleep 1500 ; echo woke"));
    wait_until("the daemon to leave", || home.daemon_pid().is_none());
    assert!(!home.state().join("daemon.pid").exists());
    assert_eq!(home.get_job("nap").int("status.succeeded"), 1);
    assert_eq!(home.get_pods("nap").len(), 1);
}

#[test]
fn stop_returns_when_the_daemon_is_gone_and_starts_none() {
    let home = home!();
    home.cli("stop").success().says("No daemon is running");
    assert_eq!(home.daemon_log(), "");
    let apply = home.spawn_apply(job("nap").script("sleep 600000"));
    home.wait_for_active("nap", 1);
    let pid = home.daemon_pid().unwrap();
    home.cli("stop").success();
    assert!(!is_alive(pid));
    apply.finish().exits(3).says("the runner was stopped");
    assert_eq!(home.daemon_pid(), None);
    assert_eq!(home.wait_for_active("nap", 1).int("status.failed"), 0);
}

#[test]
fn a_waiting_apply_starts_a_crashed_daemon_again() {
    let home = home!();
    let apply = home.spawn_apply(
        job("steps")
            .script("sleep 100 ; env JOB_COMPLETION_INDEX")
            .indexed(20)
            .spec("parallelism", 1),
    );
    apply.wait_for_stdout("1\n");
    home.kill_daemon();
    let output = apply.finish().success().says("starting it again");
    assert_eq!(output.stdout(), (0..20).map(|n| format!("{n}\n")).collect::<String>());
}

#[test]
fn serve_runs_in_the_foreground_until_sigterm() {
    let home = home!().config("idleTimeout: 100ms");
    let mut daemon = serve(&home);
    home.cli("run it --image=tool.wasm -- sleep 300").success();
    home.cli("serve").exits(2).says("running already");
    assert_eq!(home.daemon_pid(), Some(daemon.child().id()));
    daemon.signal(Signal::TERM);
    daemon.finish().success().says("stopped");
    assert!(!home.state().join("daemon.sock").exists());
}

#[test]
fn variables_override_the_config_and_resize_an_idle_daemon() {
    let home =
        home!().config("cpu: 3\nmemory: 3Gi").without_env("RUNNER_CPU").env("RUNNER_MEMORY", "1Gi");
    assert_eq!(pool(&home), (3000, 1024));
    let home = home.pool("500m", "512Mi");
    assert_eq!(pool(&home), (3000, 1024), "a command that only looks resizes nothing");
    home.apply(job("big").limit("memory", "1Gi")).exits(2).says("the pool is resized to 500m");
    assert_eq!(pool(&home), (500, 512));

    let home = home.without_env("RUNNER_CPU").without_env("RUNNER_MEMORY");
    assert_eq!(pool(&home), (500, 512));
    home.apply(job("big").script("echo").limit("memory", "1Gi")).success();
    assert_eq!(pool(&home), (3000, 3072));

    let home = home.pool("500m", "512Mi");
    home.detach(job("busy").script("sleep 600000"));
    let home = home.pool("4", "4Gi");
    home.detach(job("second")).says("warning: the pool stays");
    let home = home.without_env("RUNNER_CPU").without_env("RUNNER_MEMORY");
    assert!(!home.detach(job("third")).stderr.contains("warning"));
    assert_eq!(pool(&home), (500, 512));
}

#[test]
fn the_config_caps_manifests_and_allows_paths() {
    let home = home!();
    let granted =
        home.write("../granted/file", "for all").parent().unwrap().canonicalize().unwrap();
    let home = home.config(&format!("caps: {{memory: 64Mi}}\nallowedPaths: [{granted:?}]"));
    home.cli("run it --image=tool.wasm --memory=128Mi").exits(2).says("at most 64Mi");
    home.apply(job("it").script("cat /s/file").host_path(granted.to_str().unwrap(), "/s"))
        .success()
        .prints("for all");
}

#[test]
fn bad_settings_reach_the_user() {
    let cases = [
        ("memroy: 1Gi", "memroy"),
        ("cpu: 0", "cpu: "),
        ("memory: 512m", "512Mi"),
        ("caps: {gpu: 1}", "gpu"),
        ("idleTimeout: soon", "soon"),
        ("allowedPaths: [data]", "absolute"),
        ("disk: {jobLogsPercent: 0}", "jobLogsPercent"),
    ];
    for (config, cause) in cases {
        home!().config(config).cli("get jobs").exits(2).says("config.yaml").says(cause);
    }
    home!().config("# all defaults\n").cli("get jobs").success();
    home!().pool("many", "1Gi").cli("get jobs").exits(2).says("RUNNER_CPU");
    home!().pool("1", "-1Gi").cli("get jobs").exits(2).says("RUNNER_MEMORY");
}

#[test]
#[cfg(target_os = "linux")]
fn pi_runs_in_a_small_address_space() {
    let manifest = checkout("guest-examples/pi/job.yaml");
    home!()
        .shell(&format!("ulimit -v 2000000 && runner apply {manifest:?}"))
        .success()
        .prints("3.14159");
}

#[test]
fn the_default_state_directory_is_the_platforms() {
    let home = home!();
    let user = home.root().join("user");
    let expected =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
    let home = home.env("RUNNER_HOME", user.join(expected).join("runner"));
    let mut command = home.command(&["get", "jobs"]);
    Process::spawn(
        command.env_remove("RUNNER_HOME").env_remove("XDG_STATE_HOME").env("HOME", &user),
    )
    .finish()
    .success();
    assert!(home.daemon_pid().is_some());
}

#[test]
fn a_daemon_of_another_version_makes_way_unless_it_is_busy() {
    let home = home!().config("");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let run = |line: &'static str| {
        let process = home.spawn(&line.split(' ').collect::<Vec<_>>());
        runtime.block_on(runtime.spawn_blocking(|| process.finish())).unwrap()
    };
    let unfinished = runtime.block_on(async {
        let runner = runner_engine::Runner::builder().build().await.unwrap();
        let backs_off = job("held")
            .image("fails")
            .spec("backoffLimit", 1)
            .annotation("wasm.runner/backoff", "6m");
        runner
            .add_module("fails", r#"(module (func (export "_start") unreachable))"#)
            .await
            .unwrap();
        let unfinished = runner.submit_yaml(&backs_off.to_string()).await.unwrap();
        let mut options = runner_server::Options::new(home.state());
        options.version = "0.0.0".into();
        let listener = tokio::net::UnixListener::bind(home.state().join("daemon.sock")).unwrap();
        tokio::spawn(
            async move { runner_server::Server::new(runner, options).serve(listener).await },
        );
        unfinished
    });
    run("get jobs").exits(3).says("0.0.0").says("runner stop");
    runtime.block_on(unfinished.delete()).unwrap();
    run("run new --image=hello.wasm").success().prints("hello");
    assert!(home.daemon_pid().is_some());
}

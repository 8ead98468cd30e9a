//! One user's world: a state directory, a folder to work in, and the daemon that comes with them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::{self, DirBuilder, File};
use std::io::{Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Json, Output, PATIENCE, Process, Signal, guest, is_alive, kill, poll, wait_until};

/// A fresh `RUNNER_HOME` and a work folder that holds `tool.wasm`, `probe.wasm` and `hello.wasm`.
///
/// The pool is 2 CPUs and 2Gi, whatever the machine has: eight pods of the default size. Dropping
/// this stops the daemon and removes everything.
#[derive(Debug)]
pub struct Home {
    binary: PathBuf,
    root: PathBuf,
    env: BTreeMap<OsString, Option<OsString>>,
    manifest_count: AtomicU32,
    _guard: TempDir,
}

impl Home {
    /// See [`home!`](crate::home).
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let guard = tempfile::Builder::new().prefix("runner-test-").tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap();
        let home = Self {
            binary: binary.into(),
            root: root.clone(),
            env: BTreeMap::new(),
            manifest_count: AtomicU32::new(0),
            _guard: guard,
        };
        fs::create_dir(home.work()).unwrap();
        for name in ["tool", "probe", "hello"] {
            home.add_guest(name);
        }
        home.env("RUNNER_HOME", root.join("state"))
            .env("DOCKER_CONFIG", root.join("docker"))
            .pool("2", "2Gi")
    }

    /// Sets `RUNNER_CPU` and `RUNNER_MEMORY`.
    pub fn pool(self, cpu: &str, memory: &str) -> Self {
        self.env("RUNNER_CPU", cpu).env("RUNNER_MEMORY", memory)
    }

    /// Sets a variable for every command.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), Some(value.as_ref().into()));
        self
    }

    /// Removes a variable for every command.
    pub fn without_env(mut self, name: &str) -> Self {
        self.env.insert(name.into(), None);
        self
    }

    /// Writes the daemon's `config.yaml`.
    pub fn config(self, yaml: &str) -> Self {
        DirBuilder::new().recursive(true).mode(0o700).create(self.state()).unwrap();
        fs::write(self.state().join("config.yaml"), yaml).unwrap();
        self
    }

    /// The `runner` binary.
    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// The folder that holds the other two, and is outside both.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The state directory. The first command makes it.
    pub fn state(&self) -> PathBuf {
        self.env[OsStr::new("RUNNER_HOME")].clone().unwrap().into()
    }

    /// The folder in which commands run.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// Writes a file in the work folder, making the folders on its way.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work().join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Reads a file in the work folder.
    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.work().join(relative)).expect(relative)
    }

    /// Copies one of the guest examples into the work folder, as `NAME.wasm`.
    pub fn add_guest(&self, name: &str) {
        fs::copy(guest(name), self.work().join(format!("{name}.wasm"))).unwrap();
    }

    /// Writes documents into a new manifest in the work folder, and returns its name.
    pub fn manifest(&self, documents: impl IntoIterator<Item = impl Display>) -> String {
        let name = format!("job-{}.yaml", self.manifest_count.fetch_add(1, Ordering::Relaxed));
        let documents: Vec<_> = documents.into_iter().map(|each| each.to_string()).collect();
        self.write(&name, documents.join("\n---\n"));
        name
    }

    /// Any program, set to run in the work folder with this home's variables and no stdin.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.work()).stdin(Stdio::null()).env_remove("CLICOLOR_FORCE");
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// `runner ARGS`, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    /// Starts `runner ARGS`.
    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Runs `runner ARGS` to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.spawn(args).finish()
    }

    /// Runs `runner` with the words of `line`: `home.cli("scale job pi --replicas=3")`.
    #[track_caller]
    pub fn cli(&self, line: &str) -> Output {
        self.run(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// Runs `runner ARGS` with something on its stdin.
    #[track_caller]
    pub fn run_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut file: File = tempfile::tempfile().unwrap();
        file.write_all(stdin.as_ref()).and_then(|()| file.rewind()).unwrap();
        Process::spawn(self.command(args).stdin(file)).finish()
    }

    /// Runs a script with `sh -c`, where `runner` is on the `PATH`.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = self.binary.parent().map(Path::to_owned).into_iter();
        let path = std::env::join_paths(folders.chain(std::env::split_paths(&inherited))).unwrap();
        Process::spawn(self.program("sh").env("PATH", path).args(["-c", script])).finish()
    }

    /// Applies a manifest and waits for its jobs.
    #[track_caller]
    pub fn apply(&self, manifest: impl Display) -> Output {
        self.spawn_apply(manifest).finish()
    }

    /// Starts `runner apply` on a manifest.
    pub fn spawn_apply(&self, manifest: impl Display) -> Process {
        self.spawn(&["apply", &self.manifest([manifest])])
    }

    /// Applies a manifest with `--detach`, which must succeed.
    #[track_caller]
    pub fn detach(&self, manifest: impl Display) -> Output {
        self.run(&["apply", "--detach", &self.manifest([manifest])]).success()
    }

    /// A job as JSON.
    #[track_caller]
    pub fn get_job(&self, name: &str) -> Value {
        self.run(&["get", "job", name, "-o", "json"]).success().json()
    }

    /// A job's pods as JSON.
    #[track_caller]
    pub fn get_pods(&self, job: &str) -> Vec<Value> {
        let list = self.run(&["get", "pods", &format!("job/{job}"), "-o", "json"]).success().json();
        list.list("items").to_vec()
    }

    /// Polls until a job exists and meets `condition`, and returns it.
    #[track_caller]
    pub fn wait_for_job(&self, name: &str, mut condition: impl FnMut(&Value) -> bool) -> Value {
        let get = || self.run(&["get", "job", name, "-o", "json"]);
        let found = poll(PATIENCE, || {
            Some(get())
                .filter(|got| got.code == Some(0))
                .map(|got| got.json())
                .filter(&mut condition)
        });
        match found {
            Some(job) => job,
            None => panic!("gave up waiting for job {name}: {}", get()),
        }
    }

    /// Polls until a job has exactly that many active pods.
    #[track_caller]
    pub fn wait_for_active(&self, name: &str, count: u64) -> Value {
        self.wait_for_job(name, |job| job.int("status.active") == count)
    }

    /// The daemon's process id, if one runs.
    pub fn daemon_pid(&self) -> Option<u32> {
        let text = fs::read_to_string(self.state().join("daemon.pid")).ok()?;
        // After a crash the file stays, and its number may come to be another process's.
        let is_locked = File::open(self.state().join("daemon.lock")).ok()?.try_lock().is_err();
        text.trim().parse().ok().filter(|&pid| is_locked && is_alive(pid))
    }

    /// Crashes the daemon with `kill -9`, and waits until it is gone.
    #[track_caller]
    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid().expect("a running daemon");
        kill(pid, Signal::KILL);
        wait_until("the daemon to die", || !is_alive(pid));
    }

    /// The daemon's log.
    pub fn daemon_log(&self) -> String {
        fs::read_to_string(self.state().join("daemon.log")).unwrap_or_default()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if let Some(pid) = self.daemon_pid() {
            kill(pid, Signal::TERM);
            if poll(Duration::from_secs(10), || (!is_alive(pid)).then_some(())).is_none() {
                kill(pid, Signal::KILL);
            }
        }
        if std::thread::panicking() {
            let log = self.daemon_log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- daemon.log\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}

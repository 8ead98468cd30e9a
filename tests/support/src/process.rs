//! Commands that run with a time limit, and what they printed.

use std::fmt;
use std::fs;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{PATIENCE, poll};

/// A running command, killed when dropped. Its output goes to files, so it never waits for a reader.
#[derive(Debug)]
pub struct Process {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts any command and captures its stdout and stderr.
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with(command, |_| ())
    }

    /// As [`Self::spawn`], but `redirect` may then send stdout or stderr elsewhere.
    pub fn spawn_with(command: &mut Command, redirect: impl FnOnce(&mut Command)) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        redirect(command);
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {line}: {error}"));
        Self { child, line, stdout, stderr }
    }

    /// The child itself, for a pipe that [`Self::spawn_with`] asked for.
    pub fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// Sends a signal: `Signal::INT` is Ctrl-C.
    pub fn signal(&self, signal: Signal) {
        kill(self.child.id(), signal);
    }

    /// Whether the command has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn so_far(&self) -> Output {
        Output {
            code: None,
            stdout_bytes: fs::read(&self.stdout).unwrap(),
            stderr: String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned(),
            line: self.line.clone(),
        }
    }

    /// Waits until stdout contains `text`.
    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) {
        let found = poll(PATIENCE, || self.so_far().stdout().contains(text).then_some(()));
        assert!(found.is_some(), "no {text:?} on stdout of {}", self.so_far());
    }

    /// Waits until stderr contains `text`.
    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        let found = poll(PATIENCE, || self.so_far().stderr.contains(text).then_some(()));
        assert!(found.is_some(), "no {text:?} on stderr of {}", self.so_far());
    }

    /// Waits for the command to end.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        let Some(status) = poll(PATIENCE, || self.child.try_wait().unwrap()) else {
            panic!("gave up waiting for {}", self.so_far());
        };
        Output { code: status.code(), ..self.so_far() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a command printed, and how it ended.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it, or if it still runs.
    pub code: Option<i32>,
    /// Its stdout, byte for byte.
    pub stdout_bytes: Vec<u8>,
    /// Its stderr.
    pub stderr: String,
    line: String,
}

impl Output {
    /// Asserts exit code 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code} from {self}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr of {self}");
        self
    }

    /// Asserts that stdout contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout().contains(text), "no {text:?} on stdout of {self}");
        self
    }

    /// Its stdout as text.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout_bytes).into_owned()
    }

    /// Its stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.stdout_bytes) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, code, stderr, .. } = self;
        let stdout = self.stdout();
        write!(
            formatter,
            "`{line}` (exit {code:?})\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.8000}"
        )
    }
}

/// Signals a process that the test started, such as its daemon. It may be gone already.
pub fn kill(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(as_pid(pid), signal);
}

/// Whether a process still runs. One that has ended but that nobody has reaped does not.
pub fn is_alive(pid: u32) -> bool {
    let is_zombie =
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    !is_zombie && rustix::process::test_kill_process(as_pid(pid)).is_ok()
}

fn as_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.try_into().unwrap()).unwrap()
}

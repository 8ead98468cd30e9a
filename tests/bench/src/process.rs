//! Times commands, and reads what Linux knows of a process.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// A command that has ended as it should.
pub struct Timed {
    pub time: Duration,
    pub stdout: String,
}

impl Timed {
    /// The time, provided that the output is right.
    pub fn printing(self, expected: &str) -> Result<Duration> {
        check_output(&self.stdout, expected)?;
        Ok(self.time)
    }
}

pub fn check_output(found: &str, expected: &str) -> Result<()> {
    ensure!(
        found == expected,
        "wrong output: {} bytes for {}; first differing lines {:?}",
        found.len(),
        expected.len(),
        found.lines().zip(expected.lines()).find(|(found, expected)| found != expected),
    );
    Ok(())
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Result<Timed> {
    run_to_exit(command, 0)
}

/// Runs a command, with its output going to files, and requires that exit code.
pub fn run_to_exit(command: &mut Command, code: i32) -> Result<Timed> {
    let (stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?);
    let started = Instant::now();
    let status =
        command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let time = started.elapsed();
    ensure!(
        status.code() == Some(code),
        "{command:?} ended with {status}: {:.2000}",
        fs::read_to_string(stderr)?
    );
    Ok(Timed { time, stdout: fs::read_to_string(stdout)? })
}

/// Times a command that must write `bytes` bytes into a pipe.
pub fn drain(command: &mut Command, bytes: u64) -> Result<Duration> {
    let started = Instant::now();
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut pipe = child.stdout.take().context("no pipe")?;
    let (mut buffer, mut total) = (vec![0; 1 << 20], 0);
    while let count @ 1.. = pipe.read(&mut buffer)? {
        total += count as u64;
    }
    let status = child.wait()?;
    ensure!(
        status.success() && total == bytes,
        "{command:?} ended with {status} after {total} of {bytes} bytes"
    );
    Ok(started.elapsed())
}

pub fn median(runs: usize, mut measure: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let mut times = (0..runs).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[runs / 2])
}

/// A figure of `/proc/PID/status`, such as `VmHWM`, in MiB.
pub fn memory_mib(pid: &str, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find(|line| line.starts_with(field));
    let kib = line
        .and_then(|line| line.split_whitespace().nth(1))
        .with_context(|| format!("no {field}"))?;
    Ok(kib.parse::<f64>()? / 1024.0)
}

/// The resident memory of a process and all below it. One that ends meanwhile counts as nothing.
pub fn tree_resident_mib(pid: &str) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    memory_mib(pid, "VmRSS").unwrap_or(0.0)
        + children.split_whitespace().map(tree_resident_mib).sum::<f64>()
}

//! What people would use instead, each running as many programs at a time as there are cores.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::process::run;
use crate::sheet::per_second;
use crate::workload::hello_line;
use crate::{cores, example, in_checkout};

/// The runner's default fuel, so that both sides meter.
const FUEL: &str = "-Wfuel=10000000000000";
/// Enough runs of a short program for a steady rate.
const SHORT_RUNS: u32 = 1000;

/// A program and its arguments.
pub type Argv = Vec<OsString>;

pub struct Peers {
    folder: TempDir,
    baseline: Option<f64>,
}

impl Peers {
    pub fn new() -> Result<Self> {
        run(Command::new("wasmtime").arg("-V"))
            .context("the baseline needs the wasmtime CLI; `just bench` installs it")?;
        Ok(Self { folder: TempDir::new()?, baseline: None })
    }

    /// Pods a second of `xargs` with the wasmtime CLI on a precompiled `hello`. Measured once.
    pub fn baseline(&mut self) -> Result<f64> {
        match self.baseline {
            Some(rate) => Ok(rate),
            None => {
                let rate =
                    self.xargs(&self.wasmtime(&example("hello"))?, SHORT_RUNS, &hello_line(0))?;
                Ok(*self.baseline.insert(rate))
            }
        }
    }

    /// Times the compilation of a module, and gives the file that holds the result.
    pub fn precompile(&self, module: &Path) -> Result<(Duration, PathBuf)> {
        let compiled =
            self.folder.path().join(module.file_name().unwrap_or_default()).with_extension("cwasm");
        let time =
            run(Command::new("wasmtime").args(["compile", FUEL, "-o"]).args([&compiled, module]))?
                .time;
        Ok((time, compiled))
    }

    /// Precompiles a module, and gives the command that runs it.
    pub fn wasmtime(&self, module: &Path) -> Result<Argv> {
        let mut argv =
            ["wasmtime", "run", FUEL, "--allow-precompiled"].map(OsString::from).to_vec();
        argv.push(self.precompile(module)?.1.into());
        Ok(argv)
    }

    /// The command that runs a module through wasmtime's own cache, kept in this run's folder.
    pub fn wasmtime_cached(&self, module: &Path) -> Command {
        let mut command = Command::new("wasmtime");
        command.args(["run", FUEL]).arg(module).env("XDG_CACHE_HOME", self.folder.path());
        command
    }

    /// Builds a C example for this machine.
    pub fn native(&self, name: &str) -> Result<Argv> {
        let program = self.folder.path().join(name);
        run(Command::new("cc")
            .args(["-O2", "-o"])
            .args([&program, &example(name).with_extension("c")]))?;
        Ok(vec![program.into()])
    }

    /// Runs a second, of a command that prints `line`.
    pub fn xargs(&self, argv: &Argv, runs: u32, line: &str) -> Result<f64> {
        self.fan_out(
            Command::new("xargs").args(["-n1", &format!("-P{}", cores()), "-a"]),
            argv,
            runs,
            line,
        )
    }

    /// The same under GNU parallel, if it is installed.
    pub fn parallel(&self, argv: &Argv, runs: u32, line: &str) -> Result<Option<f64>> {
        let installed = run(Command::new("parallel").arg("--version"))
            .is_ok_and(|done| done.stdout.contains("GNU"));
        let mut parallel = Command::new("parallel");
        parallel.args([&format!("-j{}", cores()), "-a"]).env("PARALLEL_HOME", self.folder.path());
        installed.then(|| self.fan_out(&mut parallel, argv, runs, line)).transpose()
    }

    /// Runs a second under HyperQueue, if it is installed. It keeps no output, so only exit codes are checked.
    pub fn hyperqueue(&self, program: &Argv, runs: u32) -> Result<Option<f64>> {
        let library = in_checkout("target/peers/hyperqueue");
        if !library.is_dir() {
            return Ok(None);
        }
        let mut python = Command::new("python3");
        python
            .arg(in_checkout("tests/bench/hyperqueue_peer.py"))
            .args(program)
            .arg(runs.to_string());
        let log = run(python.env("PYTHONPATH", library).current_dir(&self.folder))?.stdout;
        let seconds: f64 = log.lines().last().unwrap_or_default().parse().context(log.clone())?;
        Ok(Some(f64::from(runs) / seconds))
    }

    /// `tool` ends in its option for a file of inputs.
    fn fan_out(&self, tool: &mut Command, argv: &Argv, runs: u32, line: &str) -> Result<f64> {
        let inputs = self.folder.path().join("inputs");
        fs::write(&inputs, (0..runs).map(|run| format!("{run}\n")).collect::<String>())?;
        let done = run(tool.arg(inputs).args(argv))?;
        // Programs that run at once write into each other's lines.
        let sorted = |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            bytes.sort_unstable();
            bytes
        };
        ensure!(
            sorted(&done.stdout) == sorted(&line.repeat(runs as usize)),
            "wrong output from {argv:?}"
        );
        Ok(per_second(runs, done.time))
    }
}

pub fn command(argv: &Argv) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    command
}

/// Runs a script in images/, and gives the module that it fetched or built.
pub fn produce(script: &str, args: &[&str]) -> Result<PathBuf> {
    Ok(run(Command::new(in_checkout("images").join(script)).args(args))?.stdout.trim().into())
}

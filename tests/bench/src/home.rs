//! A fresh state directory with its daemon, driven through the command line.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use tempfile::TempDir;

use crate::process::{self, Timed};
use crate::workload::Workload;
use crate::{example, in_checkout};

/// Dropping it stops the daemon and deletes the files.
pub struct Home {
    binary: PathBuf,
    folder: TempDir,
}

impl Home {
    /// It lies under `target/`, since `/tmp` may be memory, where durability would cost nothing.
    pub fn empty() -> Result<Self> {
        let beside_this = env::current_exe()?.with_file_name("runner");
        let binary = env::var_os("RUNNER").map_or(Ok(beside_this), fs::canonicalize)?;
        let home =
            Self { binary, folder: TempDir::with_prefix_in("bench-", in_checkout("target"))? };
        fs::create_dir(home.work())?;
        Ok(home)
    }

    /// A running daemon that has stored and compiled this example, as the peers have theirs.
    pub fn with_example(name: &str) -> Result<Self> {
        Self::with_image(name, &example(name), &[])
    }

    /// The same for any module, which must succeed with these arguments.
    pub fn with_image(name: &str, module: &Path, args: &[&str]) -> Result<Self> {
        let home = Self::empty()?;
        process::run(home.command(&["image", "add", name]).arg(module))?;
        process::run(home.command(&["run", "warm-up", "--image", name, "--"]).args(args))?;
        Ok(home)
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// The folder of the manifests, and of their host paths.
    pub fn work(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env("RUNNER_HOME", self.state()).current_dir(self.work());
        command
    }

    pub fn run(&self, args: &[&str]) -> Result<Timed> {
        process::run(&mut self.command(args))
    }

    /// Writes the manifest, and returns the command that applies it.
    pub fn apply_command(&self, workload: &Workload) -> Result<Command> {
        let file = format!("{}.yaml", workload.names().next().unwrap_or_default());
        fs::write(self.work().join(&file), workload.manifest())?;
        Ok(self.command(&["apply", &file]))
    }

    /// Times `runner apply`, and checks its exit code and output.
    pub fn apply(&self, workload: &Workload) -> Result<Duration> {
        process::run_to_exit(&mut self.apply_command(workload)?, i32::from(!workload.completes))?
            .printing(&workload.stdout)
    }

    pub fn daemon_pid(&self) -> Result<String> {
        Ok(fs::read_to_string(self.state().join("daemon.pid"))?.trim().to_owned())
    }

    pub fn daemon_peak_mib(&self) -> Result<f64> {
        process::memory_mib(&self.daemon_pid()?, "VmHWM")
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if let Err(error) = self.run(&["stop"]) {
            eprintln!("the daemon did not stop: {error:#}");
        }
    }
}

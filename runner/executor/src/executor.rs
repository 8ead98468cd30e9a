//! The handle that commands go to, and the stream that reports come from.

use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use runner_sandbox::HostFunctions;

use crate::in_process::InProcess;
use crate::message::{Command, GroupId, Report};
use crate::modules::Modules;
#[cfg(feature = "workers")]
use crate::workers::Workers;

/// How an executor is set up. The default runs pods in this process and keeps nothing on disk.
#[derive(Clone)]
pub struct Config {
    /// Where pods run and modules are compiled.
    pub isolation: Isolation,
    /// The folder for compiled code, made if missing. Whoever can write there can run native
    /// code as this process. Default: none, so code is compiled again after a restart.
    pub cache_dir: Option<PathBuf>,
    /// Past this size the code that was used longest ago is dropped. Default: 4 GiB.
    pub cache_bytes_max: u64,
    /// The folder for `/tmp` and `emptyDir`, made if missing. It is this executor's alone: what
    /// is found there at the start is removed. Default: a temporary folder, made on first use.
    pub scratch_dir: Option<PathBuf>,
    /// How long a child process may take to compile a module. Default: 5 minutes.
    pub compile_time_max: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            isolation: Isolation::InProcess { host_functions: Vec::new() },
            cache_dir: None,
            cache_bytes_max: 4 << 30,
            scratch_dir: None,
            compile_time_max: Duration::from_mins(5),
        }
    }
}

/// Where pods run and modules are compiled.
#[derive(Clone)]
pub enum Isolation {
    /// As tasks on the caller's tokio runtime. The WebAssembly sandbox is the only wall.
    InProcess {
        /// What [`PodTemplate::host_functions`](crate::PodTemplate::host_functions) can grant.
        host_functions: Vec<HostFunctions>,
    },
    /// In child processes that the kernel confines. The runtime needs its I/O driver.
    #[cfg(feature = "workers")]
    Workers {
        /// A program whose `main` begins with [`run_child_if_asked`](crate::run_child_if_asked).
        program: PathBuf,
        /// Whether pods are lost, rather than run, where the kernel lacks one of the [`Walls`](crate::Walls).
        walls_required: bool,
    },
}

/// Why an executor could not be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// Its cache or scratch folder is not usable.
    #[error("cannot use the folder {}: {source}", path.display())]
    Folder {
        /// The folder.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

/// Runs pods. Clones are handles to the same executor.
///
/// Pods stop when the last handle and the [`Reports`] are dropped; [`Executor::shutdown`] also waits for that.
#[derive(Clone)]
pub struct Executor {
    backend: Arc<Backend>,
    modules: Modules,
}

enum Backend {
    InProcess(InProcess),
    #[cfg(feature = "workers")]
    Workers(Workers),
}

impl Executor {
    /// Makes an executor and the stream of its reports.
    ///
    /// # Errors
    /// If a configured folder cannot be made or read.
    ///
    /// # Panics
    /// Outside a tokio runtime, which needs its time driver.
    pub fn new(config: Config) -> Result<(Self, Reports), SetupError> {
        let modules = Modules::new(&config)?;
        let backend = Arc::new(match config.isolation {
            Isolation::InProcess { host_functions } => Backend::InProcess(InProcess::new(
                modules.clone(),
                config.scratch_dir,
                host_functions,
            )?),
            #[cfg(feature = "workers")]
            Isolation::Workers { program, walls_required } => Backend::Workers(Workers::new(
                modules.clone(),
                config.scratch_dir,
                program,
                walls_required,
            )?),
        });
        Ok((Self { backend: backend.clone(), modules }, Reports { backend }))
    }

    /// The compiled code that pods run.
    pub fn modules(&self) -> &Modules {
        &self.modules
    }

    /// Sends commands, without waiting. A batch costs about as much as one command.
    pub fn send(&self, commands: impl IntoIterator<Item = Command>) {
        match &*self.backend {
            Backend::InProcess(backend) => backend.send(commands),
            #[cfg(feature = "workers")]
            Backend::Workers(backend) => backend.send(commands),
        }
    }

    /// Stops every pod, and waits until no process and no scratch file is left.
    /// Reports that were not received by then may be dropped.
    pub async fn shutdown(&self) {
        match &*self.backend {
            Backend::InProcess(backend) => backend.shutdown().await,
            #[cfg(feature = "workers")]
            Backend::Workers(backend) => backend.shutdown().await,
        }
    }
}

/// The reports of an executor.
///
/// While nobody receives, pods that write output wait, in bounded memory. Commands still take effect.
pub struct Reports {
    backend: Arc<Backend>,
}

impl Reports {
    /// Waits for the next batch, which is never empty. Cancel safe.
    pub async fn recv(&mut self) -> Vec<Report> {
        poll_fn(|cx| self.poll_recv(cx, &[])).await
    }

    /// [`Reports::recv`], for those who poll.
    ///
    /// Nothing is read from a worker that serves one of the `held` groups, so that its pods wait
    /// and no others do. Poll again when a group is no longer held. In process, no group is held.
    #[cfg_attr(
        not(feature = "workers"),
        expect(unused_variables, reason = "only workers are held")
    )]
    pub fn poll_recv(&mut self, cx: &mut Context<'_>, held: &[GroupId]) -> Poll<Vec<Report>> {
        match &*self.backend {
            Backend::InProcess(backend) => backend.poll_reports(cx),
            #[cfg(feature = "workers")]
            Backend::Workers(backend) => backend.poll_reports(cx, held),
        }
    }
}

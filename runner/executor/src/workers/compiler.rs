//! Compiles in a child process, since a hostile module can make a compiler take any time and memory.
//!
//! The child has the module as its stdin and the cache's draft as its stdout, and can open nothing.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::num::NonZero;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use runner_manifest::{Digest, printable_lines};
use runner_sandbox::MemoryLayout;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::COMPILER_ARGUMENT;
use super::process::{Exit, spawn};
use crate::modules::{CompileError, ModuleSource, compile_checked};
use crate::platform;

const EXIT_INVALID: i32 = 2;
const EXIT_HOST_FAULT: i32 = 3;
/// The most code that one module may compile to.
const ARTIFACT_BYTES_MAX: u64 = 2 << 30;
/// The kernel counts the whole of a thread's stack as memory, although little of it is touched.
const UNTOUCHED_BYTES_PER_THREAD: u64 = 4 << 20;

/// The program that compiles.
pub(crate) struct CompilerProgram {
    pub path: PathBuf,
    pub time_max: Duration,
}

/// The child's argument.
#[derive(Serialize, Deserialize)]
struct Request {
    digest: Digest,
    layout: MemoryLayout,
    memory_bytes_max: u64,
    time_max: Duration,
}

impl CompilerProgram {
    /// Compiles `source` into `draft`. Dropping the future kills the child.
    pub async fn compile(
        &self,
        digest: Digest,
        layout: MemoryLayout,
        source: ModuleSource,
        draft: &File,
        memory_bytes_max: u64,
    ) -> Result<(), CompileError> {
        let time_max = self.time_max;
        let request =
            serde_json::to_string(&Request { digest, layout, memory_bytes_max, time_max })
                .map_err(io::Error::from)?;
        let module =
            tokio::task::spawn_blocking(|| as_file(source)).await.map_err(io::Error::from)??;
        let mut child = spawn(
            &self.path,
            &[COMPILER_ARGUMENT, &request],
            module.into(),
            draft.try_clone()?.into(),
        )?;
        let Ok(exit) = tokio::time::timeout(time_max, Exit::of(&mut child)).await else {
            child.kill().await?;
            return Err(CompileError::TimedOut { time_max });
        };
        let exit = exit?;
        let was_killed_by = |signals: &[Signal]| {
            signals.iter().any(|signal| exit.status.signal() == Some(signal.as_raw()))
        };
        Err(match exit.status.code() {
            Some(0) => return Ok(()),
            Some(EXIT_INVALID) => CompileError::Invalid(printable_lines(&exit.stderr).into()),
            _ if tells_of_no_memory(&exit.stderr) => CompileError::OutOfMemory { memory_bytes_max },
            _ if was_killed_by(&[Signal::XFSZ]) => CompileError::Invalid(format!(
                "the module compiles to more than {} GiB of code",
                ARTIFACT_BYTES_MAX >> 30
            )),
            _ if exit.stderr.contains("panicked")
                || was_killed_by(&[Signal::ABORT, Signal::SEGV]) =>
            {
                CompileError::Invalid(format!(
                    "the compiler crashed on this module ({})",
                    exit.summary()
                ))
            }
            _ => CompileError::Host(format!("the compiler ended ({})", exit.summary())),
        })
    }
}

fn as_file(source: ModuleSource) -> io::Result<File> {
    match source {
        ModuleSource::File(path) => File::open(path),
        ModuleSource::Bytes(bytes) => {
            let mut file = tempfile::tempfile()?;
            file.write_all(&bytes)?;
            file.rewind()?;
            Ok(file)
        }
    }
}

/// Whether Rust's allocator, a read or the start of a thread failed for want of memory.
fn tells_of_no_memory(stderr: &str) -> bool {
    ["memory allocation of", "out of memory", "Cannot allocate memory", "ThreadPoolBuildError"]
        .iter()
        .any(|words| stderr.contains(words))
}

/// The child's `main`.
pub(super) fn main(request: OsString) -> i32 {
    platform::end_with_parent();
    platform::name_process(c"runner-compiler");
    let (exit_code, message) = match compile_stdin(&request) {
        Ok(()) => return 0,
        Err(CompileError::Invalid(message)) => (EXIT_INVALID, message),
        Err(error) => (EXIT_HOST_FAULT, error.to_string()),
    };
    let _ = writeln!(io::stderr(), "{message}");
    exit_code
}

fn compile_stdin(request: &OsString) -> Result<(), CompileError> {
    let request: Request =
        serde_json::from_slice(request.as_encoded_bytes()).map_err(io::Error::from)?;
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    // SAFETY: no other thread exists yet. Once confined, rayon could not read the cgroup's limit.
    unsafe { std::env::set_var("RAYON_NUM_THREADS", cores.to_string()) };
    let cores = cores as u64;
    lower(
        Resource::Data,
        request.memory_bytes_max.saturating_add(cores * UNTOUCHED_BYTES_PER_THREAD),
    )?;
    // The parent keeps the time. This ends a compiler that has lost its parent.
    lower(Resource::Cpu, request.time_max.as_secs().saturating_add(2).saturating_mul(cores))?;
    lower(Resource::Fsize, ARTIFACT_BYTES_MAX)?;
    lower(Resource::Core, 0)?;
    platform::restrict_files(&[]);
    platform::restrict_system_calls();

    let mut module = Vec::new();
    io::stdin().read_to_end(&mut module)?;
    let artifact = compile_checked(&module, request.digest, request.layout, true)?;
    io::stdout().write_all(&artifact)?;
    Ok(io::stdout().flush()?)
}

/// Lowers a limit of this process for good.
pub(super) fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

//! Inspects and compiles in a child process, since a hostile module can make either take any time
//! and memory.
//!
//! The child has the module as its stdin and one file as its stdout, and can open nothing.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::num::NonZero;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use runner_manifest::{Digest, printable_lines};
use runner_sandbox::{MemoryLayout, ModuleInfo};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::COMPILER_ARGUMENT;
use super::process::{Exit, spawn};
use crate::modules::{CompileError, compile_checked, inspect_here};
use crate::platform;

const EXIT_INVALID: i32 = 2;
const EXIT_HOST_FAULT: i32 = 3;
/// The most code that one module may compile to.
const ARTIFACT_BYTES_MAX: u64 = 2 << 30;
/// The kernel counts the whole of a thread's stack as memory, although little of it is touched.
const UNTOUCHED_BYTES_PER_THREAD: u64 = 4 << 20;

/// Inspecting a module may take this much memory, and this many times the module's size.
const INSPECTION_BYTES: u64 = 256 << 20;
const INSPECTION_BYTES_PER_BYTE: u64 = 4;
const INSPECTION_TIME_MAX: Duration = Duration::from_mins(1);
/// Their memory does not come from the pool, so only this many run at once.
const INSPECTIONS_MAX: usize = 2;

/// The program that inspects and compiles.
pub(crate) struct CompilerProgram {
    path: PathBuf,
    time_max: Duration,
    runtime: Handle,
    inspections: Semaphore,
}

/// The child's argument.
#[derive(Serialize, Deserialize)]
struct Request {
    task: Task,
    memory_bytes_max: u64,
    time_max: Duration,
}

#[derive(Serialize, Deserialize)]
enum Task {
    /// Gives a [`ModuleInfo`] as JSON.
    Inspect,
    /// Gives an artifact.
    Compile { digest: Digest, layout: MemoryLayout },
}

impl CompilerProgram {
    pub fn new(path: PathBuf, time_max: Duration) -> Self {
        Self {
            path,
            time_max,
            runtime: Handle::current(),
            inspections: Semaphore::new(INSPECTIONS_MAX),
        }
    }

    /// Compiles `module` into `draft`. Dropping the future kills the child.
    pub async fn compile(
        &self,
        digest: Digest,
        layout: MemoryLayout,
        module: File,
        draft: &File,
        memory_bytes_max: u64,
    ) -> Result<(), CompileError> {
        let task = Task::Compile { digest, layout };
        self.run(Request { task, memory_bytes_max, time_max: self.time_max }, module, draft).await
    }

    /// Inspects `module`, with the empty file `answer` to work in. Blocks.
    pub fn inspect(&self, module: File, mut answer: File) -> Result<ModuleInfo, CompileError> {
        let memory_bytes_max = INSPECTION_BYTES
            + INSPECTION_BYTES_PER_BYTE * module.metadata()?.len().next_multiple_of(1 << 20);
        let request =
            Request { task: Task::Inspect, memory_bytes_max, time_max: INSPECTION_TIME_MAX };
        self.runtime.block_on(async {
            let _turn = self.inspections.acquire().await;
            self.run(request, module, &answer).await
        })?;
        answer.rewind()?;
        Ok(serde_json::from_reader(BufReader::new(answer)).map_err(io::Error::from)?)
    }

    async fn run(&self, request: Request, module: File, answer: &File) -> Result<(), CompileError> {
        let Request { memory_bytes_max, time_max, .. } = request;
        let request = serde_json::to_string(&request).map_err(io::Error::from)?;
        let mut child = spawn(
            &self.path,
            &[COMPILER_ARGUMENT, &request],
            module.into(),
            answer.try_clone()?.into(),
        )?;
        let Ok(exit) = tokio::time::timeout(time_max, Exit::of(&mut child)).await else {
            child.kill().await?;
            return Err(CompileError::TimedOut { time_max });
        };
        let exit = exit?;
        let crashed = exit.stderr.contains("panicked")
            || [Signal::ABORT, Signal::SEGV]
                .iter()
                .any(|it| exit.status.signal() == Some(it.as_raw()));
        Err(match exit.status.code() {
            Some(0) => return Ok(()),
            Some(EXIT_INVALID) => CompileError::Invalid(printable_lines(&exit.stderr).into()),
            _ if tells_of_no_memory(&exit.stderr) => CompileError::OutOfMemory { memory_bytes_max },
            _ if crashed => CompileError::Invalid(format!(
                "the compiler crashed on this module ({})",
                exit.summary()
            )),
            _ => CompileError::Host(format!("the compiler ended ({})", exit.summary())),
        })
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
    let (exit_code, message) = match serve(&request) {
        Ok(()) => return 0,
        Err(CompileError::Invalid(message)) => (EXIT_INVALID, message),
        Err(error) => (EXIT_HOST_FAULT, error.to_string()),
    };
    let _ = writeln!(io::stderr(), "{message}");
    exit_code
}

fn serve(request: &OsString) -> Result<(), CompileError> {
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
    let answer = match request.task {
        Task::Inspect => serde_json::to_vec(&inspect_here(&module)?).map_err(io::Error::from)?,
        Task::Compile { digest, layout } => compile_checked(&module, digest, layout, true)?,
    };
    if answer.len() as u64 > ARTIFACT_BYTES_MAX {
        let gib = ARTIFACT_BYTES_MAX >> 30;
        return Err(CompileError::Invalid(format!(
            "the module compiles to more than {gib} GiB of code"
        )));
    }
    io::stdout().write_all(&answer)?;
    Ok(io::stdout().flush()?)
}

/// Lowers a limit of this process for good.
pub(super) fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).current.map_or(limit, |current| current.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

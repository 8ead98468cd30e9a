//! Child processes: workers that run pods, and compilers.
//!
//! | In the daemon | In the child |
//! |---|---|
//! | [`supervisor`] routes commands and gathers reports; [`link`] is its record of one worker | [`worker`] runs pods, on [`threads`] |
//! | [`compiler::CompilerProgram`] | [`compiler::main`] |

mod compiler;
mod link;
mod process;
mod routes;
mod supervisor;
mod threads;
mod wire;
mod worker;

pub(crate) use self::compiler::CompilerProgram;
pub(crate) use self::supervisor::Workers;

const WORKER_ARGUMENT: &str = "__worker";
const COMPILER_ARGUMENT: &str = "__compiler";

/// If an executor started this process, does its work and exits. Otherwise returns at once.
///
/// Call it first in `main`, before any thread exists: the kernel confines only the calling thread
/// and those that come after.
pub fn run_child_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    let exit_code = match arguments.next() {
        Some(first) if first == WORKER_ARGUMENT => worker::main(),
        Some(first) if first == COMPILER_ARGUMENT => {
            compiler::main(arguments.next().unwrap_or_default())
        }
        _ => return,
    };
    std::process::exit(exit_code);
}

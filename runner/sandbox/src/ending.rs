//! Gives each run its reason, exit code and explanation.

use std::io;

use runner_manifest::{Quantity, Reason};
use rustix::io::Errno;
use wasmtime::{PoolConcurrencyLimitError, Trap, WasmBacktrace};

use crate::ModuleInfo;
use crate::failure::Halt;
use crate::guest::Guest;
use crate::text::excerpt;

/// What a shell reports for a killed process.
pub const KILLED_EXIT_CODE: u8 = 137;

const BACKTRACE_LINES_MAX: usize = 24;

/// How a container ended. The host decides all of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ending {
    /// Why it ended.
    pub reason: Reason,
    /// The guest's own code, or the one that goes with `reason`.
    pub exit_code: u8,
    /// An explanation, safe for a terminal, perhaps of several lines. Empty after a plain exit.
    pub message: String,
    /// Fuel spent on instructions, host calls and sleep.
    pub fuel_used: u64,
    /// The most that its memories, tables and GC heap took together.
    pub peak_memory_bytes: u64,
}

/// The host, not the guest, is why a container did not run to its end. Try it again later.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostFault {
    /// The host ran out of disk, descriptors or memory, or its disk failed.
    #[error("the host failed the container: {0}")]
    Io(#[from] io::Error),
    /// wasmtime could not make a pool or an instance.
    #[error("the host could not make an instance: {0}")]
    Runtime(String),
}

impl HostFault {
    pub(crate) fn runtime(error: wasmtime::Error) -> Self {
        Self::Runtime(excerpt(&format!("{error:#}")))
    }
}

/// The ending of a guest that returned an exit code or was ended by an error.
pub(crate) fn judge(result: wasmtime::Result<u8>, guest: &Guest) -> Result<Ending, HostFault> {
    let error = match result {
        Ok(code) => return Ok(exited(code.into(), guest)),
        Err(error) => error,
    };
    match error.downcast::<Halt>() {
        Ok(Halt::Exit(code)) => Ok(exited(code, guest)),
        Ok(Halt::OutOfFuel) => Ok(out_of_fuel(guest)),
        Ok(Halt::OutputTooLarge) => Ok(out_of_storage(guest)),
        Ok(Halt::Host(error)) => Err(error.into()),
        Err(error) if error.downcast_ref() == Some(&Trap::OutOfFuel) => Ok(out_of_fuel(guest)),
        Err(error) if is_the_hosts(&error) => Err(HostFault::runtime(error)),
        Err(error) => {
            Ok(after_refusal(guest).unwrap_or_else(|| ending(Reason::Trap, explain(&error), guest)))
        }
    }
}

pub(crate) fn stopped(reason: Reason, guest: &Guest) -> Ending {
    ending(reason, String::new(), guest)
}

pub(crate) fn too_large_to_start(info: &ModuleInfo, guest: &Guest) -> Ending {
    let (needed, limit) = (size(info.declared_memory_bytes), size(guest.memory.limit_bytes()));
    let message = format!("the module needs {needed} to start, and limits.memory is {limit}");
    ending(Reason::OOMKilled, message, guest)
}

pub(crate) fn no_stdin(path: &str, errno: Errno, guest: &Guest) -> Ending {
    let message = format!("cannot read {} as stdin: {}", excerpt(path), io::Error::from(errno));
    ending(Reason::StartError, message, guest)
}

/// As in POSIX, the exit code is the low byte. Unlike there, no failure passes for a success.
fn exited(code: u32, guest: &Guest) -> Ending {
    if code == 0 {
        return Ending { exit_code: 0, ..ending(Reason::Completed, String::new(), guest) };
    }
    let (exit_code, message) = match code.to_le_bytes()[0] {
        0 => {
            let code = code.cast_signed();
            (u8::MAX, format!("it exited with {code}, which is reported as 255: its low byte is 0"))
        }
        low_byte => (low_byte, String::new()),
    };
    after_refusal(guest)
        .unwrap_or_else(|| Ending { exit_code, ..ending(Reason::Error, message, guest) })
}

/// Blames a failure on the limit that the guest had run into, if there is one.
fn after_refusal(guest: &Guest) -> Option<Ending> {
    if guest.memory.refused() {
        let limit = size(guest.memory.limit_bytes());
        let message = format!("it failed after it was refused memory; limits.memory is {limit}");
        return Some(ending(Reason::OOMKilled, message, guest));
    }
    guest.fs.refused().then(|| out_of_storage(guest))
}

fn out_of_fuel(guest: &Guest) -> Ending {
    let fuel_used = guest.meter.limit();
    let message =
        format!("it used all of its {} fuel (limits wasm.runner/fuel)", amount(fuel_used));
    Ending { fuel_used, ..ending(Reason::OutOfFuel, message, guest) }
}

fn out_of_storage(guest: &Guest) -> Ending {
    let limit = size(guest.fs.storage().limit_bytes());
    let message = format!("its logs and files need more than {limit} (limits ephemeral-storage)");
    ending(Reason::StorageExceeded, message, guest)
}

fn ending(reason: Reason, message: String, guest: &Guest) -> Ending {
    Ending {
        reason,
        exit_code: reason.exit_code().unwrap_or(KILLED_EXIT_CODE),
        message,
        fuel_used: guest.meter.used(),
        peak_memory_bytes: guest.memory.peak_bytes(),
    }
}

/// Whether wasmtime lacked a slot, or the kernel refused it a mapping.
pub(crate) fn is_the_hosts(error: &wasmtime::Error) -> bool {
    error.is::<PoolConcurrencyLimitError>()
        || error.is::<wasmtime::OutOfMemory>()
        || error.chain().any(|cause| cause.is::<Errno>() || cause.is::<io::Error>())
}

/// The trap, its usual cause, and the backtrace.
fn explain(error: &wasmtime::Error) -> String {
    let mut message = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => "stack overflow: its calls nest deeper than the call stack, \
            which is an eighth of the pod's smallest limits.memory, from 256Ki to 8Mi"
            .to_owned(),
        Some(Trap::MemoryOutOfBounds) => "out of bounds memory access: a bad pointer, or deep \
            recursion overflowed the guest's own stack, whose size is fixed when it is linked \
            (-z stack-size)"
            .to_owned(),
        Some(Trap::UnreachableCodeReached) => {
            "`unreachable` was executed: the guest aborted or panicked; its stderr may say why"
                .to_owned()
        }
        _ => excerpt(&error.root_cause().to_string()),
    };
    if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
        // The first line only says that a backtrace follows. The rest are `NUMBER: FRAME`.
        let text = backtrace.to_string();
        let frames: Vec<_> = (text.lines().skip(1).take(BACKTRACE_LINES_MAX))
            .map(|line| line.split_once(':').map_or(line, |(_, frame)| frame).trim_start())
            .collect();
        for same in frames.chunk_by(PartialEq::eq) {
            let note = if same.len() > 1 { " (repeated)" } else { "" };
            message += &format!("\n  at {}{note}", excerpt(same[0]));
        }
    }
    message
}

fn size(bytes: u64) -> Quantity {
    Quantity::from_bytes(bytes)
}

fn amount(count: u64) -> Quantity {
    Quantity::from_units(count)
}

//! Runs pods of WebAssembly containers, in process or in confined workers.
//!
//! An [`Executor`] knows no Job, so a job controller and a Kubernetes node can both use it:
//!
//! 1. Resolve what a pod spec [refers to](references) into a [`PodTemplate`].
//! 2. Compile its images with [`Modules`].
//! 3. [Send](Executor::send) [`Command::Open`] once, and [`Command::Start`] for each pod.
//! 4. [Receive](Reports::recv) a [`Report::PodEnded`] for each. A small pod causes no other report.
//!
//! The same code runs pods in the caller's process and in a worker; see [`Isolation`].

mod executor;
mod files;
mod host;
mod in_process;
mod message;
mod modules;
mod outbox;
mod platform;
mod pod;
mod references;
mod template;
#[cfg(feature = "workers")]
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use executor::{Config, Executor, Isolation, Reports, SetupError};
pub use files::remove::remove_tree;
pub use message::{
    Command, ContainerEnd, ContainerIndex, GroupId, Output, PodFailure, PodId, PodReason, Report,
    Termination, Walls,
};
pub use modules::Modules;
#[cfg(feature = "compiler")]
pub use modules::{CompileError, ModuleSource};
pub use references::{Reference, references};
pub use runner_sandbox::{HostFunctions, LoadError, MissingImports, ModuleInfo, ModuleKind};
pub use template::{Entries, HostPath, Image, OutputFolder, PodTemplate};
#[cfg(feature = "workers")]
pub use workers::run_child_if_asked;

/// Locks `mutex` even after a panic, which costs only the pod that it happened in.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Unix without Linux's walls. Child processes still keep crashes away from the daemon.

use std::ffi::CStr;
use std::os::fd::{BorrowedFd, OwnedFd};

use runner_sandbox::Access;

pub(crate) fn widen_pipe(_pipe: &OwnedFd) {}

pub(crate) fn keep_freed_memory() {}

pub(crate) fn name_process(_name: &CStr) {}

/// A worker still ends when its commands do, and a compiler at its limit of time.
pub(crate) fn end_with_parent() {}

pub(crate) fn restrict_system_calls() -> bool {
    false
}

pub(crate) fn restrict_files(_allowed: &[(BorrowedFd<'_>, Access)]) -> bool {
    false
}

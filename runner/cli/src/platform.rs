//! What differs between Linux and other Unix systems.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// A path of this process's executable that still works once the file has been replaced, so that
/// a daemon's workers always speak its protocol.
pub fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// A short path for the open `folder` at `path`, as a socket's address holds only about 100 bytes.
pub fn short_path(folder: &File, path: &Path) -> PathBuf {
    if cfg!(target_os = "linux") {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(folder)).into()
    } else {
        path.to_owned()
    }
}

/// If `stream` is a pipe, lets it hold 1 MiB, so that its two ends take turns a sixteenth as often.
pub fn widen_pipe(stream: &File) {
    #[cfg(target_os = "linux")]
    let _not_a_pipe = rustix::pipe::fcntl_setpipe_size(stream, 1 << 20);
}

/// Keeps glibc from reserving 64 MiB of addresses for each thread, which `ulimit -v` would count.
pub fn spare_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        // SAFETY: this only sets a number in the allocator, which takes its own lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

//! Makes this process fit to be a daemon.

use std::fs::File;
use std::io;
use std::os::fd::RawFd;
use std::sync::Mutex;

use anyhow::{Context, Result};
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit};
use tracing_subscriber::fmt::writer::{BoxMakeWriter, MakeWriterExt};

use super::StateDir;

/// The log is this file and one older one.
const LOG_FILE_BYTES_MAX: usize = 4 << 20;

/// Leaves the terminal and closes the descriptors that came from the client's parent, who may be
/// waiting for the last writer of a pipe to go.
///
/// # Safety
/// Nothing in the process may own a descriptor above stderr.
pub unsafe fn leave_client() -> Result<()> {
    // It fails only in a process that leads its own group, and so is not in the client's.
    let _ = rustix::process::setsid();
    let entries = std::fs::read_dir("/dev/fd").context("cannot list the open descriptors")?;
    let open: Vec<RawFd> =
        entries.flatten().filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing owns it. That of the listing is closed already, which does no harm.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Closes the pipe that the client reads, which tells it that the daemon is ready.
pub fn release_client() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?)
}

/// Keeps what it writes private, and lets it open as many files as it may.
pub fn set_limits() {
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    // Some systems refuse their own maximum. The daemon then runs fewer jobs at once.
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    // SAFETY: ignoring a signal runs no code. A write past `ulimit -f` then fails as on a full disk.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Sends the log and panics to `daemon.log`, and in the foreground also to stderr.
pub fn start_log(state: &StateDir, is_foreground: bool) {
    let limit = ContentLimit::BytesSurpassed(LOG_FILE_BYTES_MAX);
    let file = Mutex::new(FileRotate::new(
        state.log_file(),
        AppendCount::new(1),
        limit,
        Compression::None,
        None,
    ));
    let writer = if is_foreground {
        BoxMakeWriter::new(file.and(io::stderr))
    } else {
        BoxMakeWriter::new(file)
    };
    tracing_subscriber::fmt()
        .with_writer(writer)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

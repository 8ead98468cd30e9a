//! What is Linux's alone.

use std::fs::File;
use std::io;
use std::ops::Range;

/// Starts writing a range of a file to the disk, and with `wait` waits for that. This is no flush.
#[cfg(target_os = "linux")]
pub fn write_out(file: &File, range: Range<u64>, wait: bool) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    // To the kernel, a length of zero is the whole rest of the file.
    if range.is_empty() {
        return Ok(());
    }
    let flags =
        libc::SYNC_FILE_RANGE_WRITE | if wait { libc::SYNC_FILE_RANGE_WAIT_AFTER } else { 0 };
    let (offset, len) = (range.start.cast_signed(), (range.end - range.start).cast_signed());
    // SAFETY: the descriptor is open, and the call touches no memory of this process.
    if unsafe { libc::sync_file_range(file.as_raw_fd(), offset, len, flags) } == 0 {
        return Ok(());
    }
    // The kernel reports a failed write only once, so it must not be lost here.
    match io::Error::last_os_error() {
        error if error.kind() == io::ErrorKind::Unsupported => Ok(()),
        error => Err(error),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn write_out(_: &File, _: Range<u64>, _: bool) -> io::Result<()> {
    Ok(())
}

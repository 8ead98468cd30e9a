//! What differs between Linux and other Unix systems.

#[cfg(all(feature = "workers", target_os = "linux"))]
mod linux;
#[cfg(all(feature = "workers", target_os = "linux"))]
pub(crate) use linux::*;

#[cfg(all(feature = "workers", not(target_os = "linux")))]
mod portable;
#[cfg(all(feature = "workers", not(target_os = "linux")))]
pub(crate) use portable::*;

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use cap_std::fs::Dir;

/// The extended attribute that says which job wrote an output file.
const MARK: &str = "user.wasm.runner.output";

/// Leaves `mark` on an open file or folder.
pub(crate) fn set_mark(file: impl AsFd, mark: &[u8]) -> io::Result<()> {
    Ok(rustix::fs::fsetxattr(file, MARK, mark, rustix::fs::XattrFlags::empty())?)
}

/// Whether an open file or folder carries exactly `mark`.
pub(crate) fn has_mark(file: impl AsFd, mark: &[u8]) -> bool {
    let mut found = vec![0; mark.len()];
    rustix::fs::fgetxattr(file, MARK, &mut found[..]).is_ok_and(|length| found[..length] == *mark)
}

/// Swaps two entries in one step. Some file systems cannot.
pub(crate) fn exchange(
    folder: &Dir,
    name: &Path,
    other_folder: &Dir,
    other_name: &Path,
) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(
        folder,
        name,
        other_folder,
        other_name,
        rustix::fs::RenameFlags::EXCHANGE,
    )?)
}

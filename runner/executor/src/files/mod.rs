//! The host's side of a pod's files: granted paths, scratch space and the output folder.

pub(crate) mod grants;
pub(crate) mod output;
pub(crate) mod remove;
pub(crate) mod scratch;
pub(crate) mod workspace;

use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// Makes a folder, or takes an existing one, that only this user can enter.
pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// `path`, or `.` for the empty path, which cap-std does not open.
fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

//! Guest paths, as text.
//!
//! A *clean* path starts at the guest's root, and has no `.`, no `..` and no leading, trailing or
//! doubled slash. The root itself is the empty string.

use rustix::io::Errno;

/// The longest guest path.
pub(crate) const PATH_BYTES_MAX: usize = 4096;

/// The names in `path`, with `..` but without `.`.
pub(crate) fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// The clean path that `path` leads to from the clean `base`. As in POSIX, `/..` is `/`.
///
/// `..` drops the name before it, even if that is a link, so the host never sees one.
pub(crate) fn join(base: &str, path: &str) -> Result<String, Errno> {
    if path.is_empty() {
        return Err(Errno::NOENT);
    }
    if path.len() > PATH_BYTES_MAX {
        return Err(Errno::NAMETOOLONG);
    }
    if path.contains('\0') {
        return Err(Errno::INVAL);
    }
    let mut joined = String::with_capacity(base.len() + 1 + path.len());
    if !path.starts_with('/') {
        joined.push_str(base);
    }
    for name in names(path) {
        if name == ".." {
            joined.truncate(joined.rfind('/').unwrap_or(0));
            continue;
        }
        if !joined.is_empty() {
            joined.push('/');
        }
        joined.push_str(name);
    }
    if joined.len() > PATH_BYTES_MAX { Err(Errno::NAMETOOLONG) } else { Ok(joined) }
}

/// What is left of the clean `path` inside the clean `folder`: empty if they are the same.
pub(crate) fn inside<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

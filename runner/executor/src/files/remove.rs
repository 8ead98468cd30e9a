//! Removes what a guest wrote.
//!
//! A guest can nest folders a hundred thousand deep, where `remove_dir_all` runs out of stack or
//! descriptors. So subfolders are moved to the top and emptied there, one level at a time.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

/// Removes the entry `name` of `parent`, with all that is in it. Follows no link.
pub fn remove_tree(parent: &Dir, name: &Path) -> io::Result<()> {
    if !parent.symlink_metadata(name)?.is_dir() {
        return parent.remove_file(name);
    }
    empty(&parent.open_dir_nofollow(name)?)?;
    parent.remove_dir(name)
}

/// Removes all that is in `top`. Follows no link.
pub(super) fn empty(top: &Dir) -> io::Result<()> {
    let mut folders = remove_files(top)?;
    while let Some(name) = folders.pop() {
        let folder = top.open_dir_nofollow(&name)?;
        for subfolder in remove_files(&folder)? {
            let lifted = OsString::from(format!("{:032x}", fastrand::u128(..)));
            folder.rename(subfolder, top, &lifted)?;
            folders.push(lifted);
        }
        top.remove_dir(name)?;
    }
    Ok(())
}

/// Removes everything in `folder` but its subfolders, and names those.
fn remove_files(folder: &Dir) -> io::Result<Vec<OsString>> {
    let mut subfolders = Vec::new();
    for entry in folder.entries()? {
        let name = entry?.file_name();
        match folder.remove_file(&name) {
            Ok(()) => {}
            Err(_) if folder.symlink_metadata(&name)?.is_dir() => subfolders.push(name),
            Err(error) => return Err(error),
        }
    }
    Ok(subfolders)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_deep_tree_goes_and_what_its_links_lead_to_stays() {
        let temporary = tempfile::tempdir().unwrap();
        let root = Dir::open_ambient_dir(&temporary, cap_std::ambient_authority()).unwrap();
        root.create_dir_all("kept/inner").unwrap();
        root.create_dir("tree").unwrap();
        root.symlink("../kept", "tree/link").unwrap();
        let mut level = root.open_dir("tree").unwrap();
        for _ in 0..5_000 {
            level.create_dir("d").unwrap();
            level = level.open_dir("d").unwrap();
        }
        level.write("file", "x").unwrap();
        drop(level);

        remove_tree(&root, Path::new("tree")).unwrap();
        assert!(!root.exists("tree"));
        assert!(root.is_dir("kept/inner"));
    }
}

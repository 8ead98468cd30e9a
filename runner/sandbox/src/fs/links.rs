//! Following links a name at a time.
//!
//! The host does it faster, but knows neither the mount table nor fuel. So it is left to the host
//! unless a link could lead under another mount, or the guest may have made it.

use rustix::io::Errno;

use super::locate::Place;
use super::{Filesystem, Kind, path};
use crate::Access;
use crate::failure::Outcome;
use crate::fuel::price;
use crate::storage::ENTRY_BYTES;

/// The most names that one path may take to walk, over all of its links.
const STEPS_MAX: usize = 256;

impl Filesystem {
    /// Where the clean `path` leads. A link at its end is followed only if `follow`.
    pub(super) fn through_links(&mut self, mut path: String, follow: bool) -> Outcome<String> {
        // How much of the path is known to have no link.
        let mut walked = 0;
        for _ in 0..STEPS_MAX {
            let Some((_, mount, rest)) = self.innermost_mount(&path) else { return Ok(path) };
            let is_plain = !self.storage.has_links() && !self.has_mounts_below(&mount.path);
            if is_plain || rest.is_empty() || self.has_mounts_below(&path) {
                return Ok(path);
            }
            let mount_end = mount.path.len();
            let start = walked.max(path.len() - rest.len());
            let end = path[start..].find('/').map_or(path.len(), |length| start + length);
            let (step, after) = path.split_at(end);
            if after.is_empty() && !follow {
                return Ok(path);
            }
            self.fuel_owed += price::PATH + step.len() as u64 * price::WALKED_BYTE;
            let Place::Host(host) = self.locate_in_mount(step)? else { return Ok(path) };
            match host.find(false)?.map(|stat| stat.kind) {
                Some(Kind::Link) => {
                    // cap-std refuses an absolute target.
                    let target = host.folder.read_link(&host.path)?;
                    let target = target.to_str().ok_or(Errno::ILSEQ)?;
                    self.fuel_owed += price::PATH + target.len() as u64 * price::WALKED_BYTE;
                    let target = path::join(&path[..start.saturating_sub(1)], target)?;
                    path::inside(&target, &path[..mount_end]).ok_or(Errno::PERM)?;
                    (path, walked) = (path::join(&target, &format!(".{after}"))?, 0);
                    continue;
                }
                // The guest sees a folder here, since it leads to a mount, and now looks into it.
                None if host.access != Access::ReadOnly && self.has_mounts_below(step) => {
                    self.paying(ENTRY_BYTES, || host.folder.create_dir_all(&host.path))?;
                }
                Some(Kind::Folder) if !after.is_empty() => {}
                _ => return Ok(path),
            }
            walked = end + 1;
        }
        Err(Errno::LOOP.into())
    }
}

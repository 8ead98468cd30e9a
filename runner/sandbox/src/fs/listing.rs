//! Reading a folder, one entry at a time.

use std::collections::BTreeMap;
use std::ops::Bound;

use cap_std::fs::ReadDir;
use rustix::fs::DirEntryExt;
use rustix::io::Errno;

use super::locate::{Place, keys_below};
use super::stat::invented_inode;
use super::{Filesystem, Folder, Kind, Permit, path};
use crate::Source;
use crate::failure::Outcome;
use crate::fuel::price;

#[derive(Clone)]
pub(crate) struct Entry {
    pub name: String,
    pub kind: Kind,
    pub inode: u64,
}

/// The entries of a folder, without `.` and `..`. The host's are never held all at once.
pub(crate) struct Listing {
    folder: Folder,
    /// Mounts and files in memory. They come first, and hide host entries of the same name.
    invented: BTreeMap<String, Kind>,
    last_invented: Option<String>,
    host: Option<ReadDir>,
    _permit: Permit,
}

impl Filesystem {
    pub fn list(&mut self, folder: &Folder) -> Outcome<Listing> {
        self.fuel_owed += price::PATH;
        let permit = self.permit()?;
        let mut invented = BTreeMap::new();
        let mut add = |path_below: &str, kind| match path_below.split_once('/') {
            Some((name, _)) => invented.insert(name.to_owned(), Kind::Folder),
            None => invented.insert(path_below.to_owned(), kind),
        };
        let mut host = None;
        match self.locate(folder.path())? {
            Place::Host(place) => host = Some(place.folder.read_dir(&place.path)?),
            Place::MemoryFolder { files, prefix } => {
                for key in keys_below(&files, &prefix) {
                    self.fuel_owed += price::ELEMENT;
                    add(key, Kind::File);
                }
            }
            Place::Junction => {}
            Place::Missing => return Err(Errno::NOENT.into()),
            Place::MemoryFile(_) | Place::Null => return Err(Errno::NOTDIR.into()),
        }
        for mount in self.all_mounts() {
            let kind = match mount.source {
                Source::File { .. } | Source::MemoryFile(_) => Kind::File,
                Source::Null => Kind::Device,
                _ => Kind::Folder,
            };
            if let Some(below) = path::inside(&mount.path, folder.path()).filter(|p| !p.is_empty())
            {
                add(below, kind);
            }
        }
        Ok(Listing { folder: folder.clone(), invented, last_invented: None, host, _permit: permit })
    }

    /// The next entry. Names that are not UTF-8 are left out, since WASI cannot spell them.
    pub fn next_entry(&mut self, listing: &mut Listing) -> Outcome<Option<Entry>> {
        self.fuel_owed += price::SYSTEM_CALL;
        let after = listing.last_invented.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        if let Some((name, &kind)) =
            listing.invented.range::<str, _>((after, Bound::Unbounded)).next()
        {
            listing.last_invented = Some(name.clone());
            let inode = invented_inode(&path::join(listing.folder.path(), name)?);
            return Ok(Some(Entry { name: name.clone(), kind, inode }));
        }
        for entry in listing.host.iter_mut().flatten() {
            let entry = entry?;
            if let Ok(name) = entry.file_name().into_string()
                && !listing.invented.contains_key(&name)
            {
                return Ok(Some(Entry {
                    name,
                    kind: entry.file_type()?.into(),
                    inode: entry.ino(),
                }));
            }
        }
        Ok(None)
    }
}

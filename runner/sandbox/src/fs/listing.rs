//! Reading a folder, one entry at a time.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;

use cap_std::fs::ReadDir;
use rustix::fs::DirEntryExt;
use rustix::io::Errno;

use super::locate::{MemoryFiles, Place, key_below};
use super::stat::invented_inode;
use super::{Filesystem, Folder, Kind, Permit, path};
use crate::Source;
use crate::failure::Outcome;
use crate::fuel::price;

pub(crate) struct Entry {
    pub name: String,
    pub kind: Kind,
    pub inode: u64,
}

/// The entries of a folder, without `.` and `..`. They are never held all at once.
pub(crate) struct Listing {
    folder: Folder,
    /// Mount points and the folders that lead to them. They come first, and hide their namesakes.
    mounted: BTreeMap<String, Kind>,
    last_mounted: Option<String>,
    contents: Contents,
    _permit: Permit,
}

enum Contents {
    Host(ReadDir),
    Memory { files: MemoryFiles, prefix: String, next_key: String },
    Nothing,
}

impl Filesystem {
    pub fn list(&mut self, folder: &Folder) -> Outcome<Listing> {
        self.fuel_owed += price::PATH;
        let permit = self.permit()?;
        let path = self.through_links(folder.path().to_owned(), true)?;
        let contents = match self.locate(&path)? {
            Place::Host(host) => Contents::Host(host.folder.read_dir(&host.path)?),
            Place::MemoryFolder { files, prefix } => {
                Contents::Memory { files, next_key: prefix.clone(), prefix }
            }
            Place::Junction => Contents::Nothing,
            Place::Missing => return Err(Errno::NOENT.into()),
            Place::MemoryFile(_) | Place::Null => return Err(Errno::NOTDIR.into()),
        };
        let mounted = self.all_mounts().filter_map(|mount| {
            let below = path::inside(&mount.path, &path).filter(|rest| !rest.is_empty())?;
            let kind = match mount.source {
                Source::File { .. } | Source::MemoryFile(_) => Kind::File,
                Source::Null => Kind::Device,
                _ => Kind::Folder,
            };
            Some(first_step(below, kind))
        });
        let (folder, mounted) = (folder.clone(), mounted.collect());
        Ok(Listing { folder, mounted, last_mounted: None, contents, _permit: permit })
    }

    pub fn next_entry(&mut self, listing: &mut Listing) -> Outcome<Option<Entry>> {
        self.fuel_owed += price::SYSTEM_CALL;
        let after = listing.last_mounted.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let mut remaining = listing.mounted.range::<str, _>((after, Bound::Unbounded));
        if let Some((name, &kind)) = remaining.next() {
            listing.last_mounted = Some(name.clone());
            return Ok(Some(invented(&listing.folder, name.clone(), kind)));
        }
        while let Some(entry) = listing.contents.next(&listing.folder)? {
            if !listing.mounted.contains_key(&entry.name) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

impl Contents {
    /// Leaves out names that are not UTF-8, since WASI cannot spell them.
    fn next(&mut self, folder: &Folder) -> io::Result<Option<Entry>> {
        match self {
            Self::Host(entries) => {
                for entry in entries {
                    let entry = entry?;
                    if let Ok(name) = entry.file_name().into_string() {
                        let kind = entry.file_type()?.into();
                        return Ok(Some(Entry { name, kind, inode: entry.ino() }));
                    }
                }
                Ok(None)
            }
            Self::Memory { files, prefix, next_key } => {
                let Some(key) = key_below(files, prefix, next_key) else { return Ok(None) };
                let (name, kind) = first_step(key, Kind::File);
                // `0` follows `/`, so this skips all that is in a folder.
                let just_after = if kind == Kind::Folder { '0' } else { '\0' };
                *next_key = format!("{prefix}{name}{just_after}");
                Ok(Some(invented(folder, name, kind)))
            }
            Self::Nothing => Ok(None),
        }
    }
}

/// The first name of a relative path to something of `kind`, and what that name is.
fn first_step(path: &str, kind: Kind) -> (String, Kind) {
    let (name, kind) = path.split_once('/').map_or((path, kind), |(name, _)| (name, Kind::Folder));
    (name.to_owned(), kind)
}

fn invented(folder: &Folder, name: String, kind: Kind) -> Entry {
    let inode = path::join(folder.path(), &name).map_or(1, |path| invented_inode(&path));
    Entry { name, kind, inode }
}

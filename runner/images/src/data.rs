//! Copies a data folder into the store, and gives it a digest.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use cap_std::fs::Dir;
use runner_manifest::Digest;
use sha2::{Digest as _, Sha256};

use crate::ImageError;
use crate::store::sync_folder;

const DATA_BYTES_MAX: u64 = 2 << 30;
const DATA_ENTRIES_MAX: u32 = 100_000;
const DATA_DEPTH_MAX: usize = 32;
const CHUNK_BYTES: usize = 64 << 10;

/// Copies `host` into the empty folder `target`, durably, and returns the digest and the size.
///
/// A link is replaced by what it points to, which must lie inside `host`. The digest covers names
/// and contents, but not times, owners or modes.
pub(crate) fn copy_folder(host: &Path, target: &Path) -> Result<(Digest, u64), ImageError> {
    let root = Dir::open_ambient_dir(host, cap_std::ambient_authority())
        .map_err(|error| ImageError::data(host, error))?;
    let mut copy = FolderCopy {
        root,
        host,
        target,
        hasher: Sha256::new(),
        bytes: 0,
        entries: 0,
        chunk: vec![0; CHUNK_BYTES],
    };
    copy.folder(Path::new("."), 0)?;
    Ok((Digest(copy.hasher.finalize().into()), copy.bytes))
}

struct FolderCopy<'a> {
    root: Dir,
    host: &'a Path,
    target: &'a Path,
    hasher: Sha256,
    bytes: u64,
    entries: u32,
    chunk: Vec<u8>,
}

impl FolderCopy<'_> {
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<(), ImageError> {
        if depth > DATA_DEPTH_MAX {
            return Err(
                self.refuse(folder, format!("folders nest more than {DATA_DEPTH_MAX} deep"))
            );
        }
        let mut names = Vec::new();
        for entry in self.root.read_dir(folder).map_err(|error| self.refuse(folder, error))? {
            names.push(entry.map_err(|error| self.refuse(folder, error))?.file_name());
            self.entries += 1;
            if self.entries > DATA_ENTRIES_MAX {
                return Err(ImageError::data(
                    self.host,
                    format!("it has more than {DATA_ENTRIES_MAX} entries"),
                ));
            }
        }
        names.sort();
        for name in names {
            let path = folder.join(name);
            let kind =
                self.root.metadata(&path).map_err(|error| self.refuse(&path, error))?.file_type();
            self.hasher.update(path.as_os_str().as_encoded_bytes());
            self.hasher.update([0, u8::from(kind.is_dir())]);
            if kind.is_dir() {
                let copy = self.target.join(&path);
                fs::create_dir(&copy).map_err(ImageError::at(&copy))?;
                self.folder(&path, depth + 1)?;
            } else if kind.is_file() {
                self.file(&path)?;
            } else {
                return Err(self.refuse(&path, "it is neither a file nor a folder"));
            }
        }
        sync_folder(&self.target.join(folder))
    }

    fn file(&mut self, path: &Path) -> Result<(), ImageError> {
        let copy = self.target.join(path);
        let mut from = self.root.open(path).map_err(|error| self.refuse(path, error))?;
        let mut to = File::create_new(&copy).map_err(ImageError::at(&copy))?;
        let mut contents = Sha256::new();
        loop {
            let count = from.read(&mut self.chunk).map_err(|error| self.refuse(path, error))?;
            if count == 0 {
                break;
            }
            self.bytes += count as u64;
            if self.bytes > DATA_BYTES_MAX {
                return Err(ImageError::data(
                    self.host,
                    format!("it holds more than {} GiB", DATA_BYTES_MAX >> 30),
                ));
            }
            contents.update(&self.chunk[..count]);
            to.write_all(&self.chunk[..count]).map_err(ImageError::at(&copy))?;
        }
        self.hasher.update(contents.finalize());
        to.sync_all().map_err(ImageError::at(&copy))
    }

    fn refuse(&self, path: &Path, reason: impl ToString) -> ImageError {
        ImageError::data(self.host.join(path.strip_prefix(".").unwrap_or(path)), reason)
    }
}

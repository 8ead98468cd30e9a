//! The cache folder. An entry is named `KEY.CHECKSUM`, appears by rename and is never rewritten.
//!
//! Nothing is synced: an entry that a power cut tore fails its checksum, and is compiled again.

use std::fs::{File, FileTimes};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempDir};

use crate::files::make_private_folder;

const DRAFT_PREFIX: &str = ".draft-";
/// A draft that has not changed for this long was left by a crash.
const DRAFT_AGE_MAX: Duration = Duration::from_hours(1);

pub(super) struct Disk {
    folder: PathBuf,
    _temporary: Option<TempDir>,
}

/// An entry, as a listing shows it.
pub(super) struct Listed {
    pub path: PathBuf,
    pub size_bytes: u64,
    pub used: SystemTime,
}

impl Disk {
    /// Takes `folder`, or else a temporary one.
    pub fn open(folder: Option<&Path>) -> io::Result<Self> {
        let (folder, temporary) = match folder {
            Some(folder) => (std::path::absolute(folder)?, None),
            None => tempfile::Builder::new()
                .prefix("runner-cache-")
                .tempdir()
                .map(|it| (it.path().into(), Some(it)))?,
        };
        make_private_folder(&folder)?;
        Ok(Self { folder, _temporary: temporary })
    }

    /// Finds a sound entry for `key`, and removes damaged ones.
    pub fn find(&self, key: &str) -> Option<PathBuf> {
        let paths = self.folder.read_dir().ok()?.filter_map(|entry| Some(entry.ok()?.path()));
        for path in paths.filter(|path| path.file_stem().is_some_and(|stem| stem == key)) {
            if self.path_for(key, &path).is_ok_and(|sound| sound == path) {
                let _ = File::open(&path).and_then(|file| {
                    file.set_times(FileTimes::new().set_accessed(SystemTime::now()))
                });
                return Some(path);
            }
            tracing::warn!(path = %path.display(), "removing a damaged entry of the code cache");
            let _ = std::fs::remove_file(path);
        }
        None
    }

    /// A file to compile into. It is removed unless it is published.
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        make_private_folder(&self.folder)?;
        tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(&self.folder)
    }

    /// A file without a name that holds `contents`, to hand to a child process.
    #[cfg(feature = "workers")]
    pub fn unnamed(&self, contents: &[u8]) -> io::Result<File> {
        let file = self.draft()?.into_file();
        std::os::unix::fs::FileExt::write_all_at(&file, contents, 0)?;
        Ok(file)
    }

    pub fn publish(&self, key: &str, draft: NamedTempFile) -> io::Result<PathBuf> {
        let path = self.path_for(key, draft.path())?;
        draft.persist(&path)?;
        Ok(path)
    }

    /// The name that the contents of `file` must have.
    fn path_for(&self, key: &str, file: &Path) -> io::Result<PathBuf> {
        let mut contents = BufReader::with_capacity(256 << 10, File::open(file)?);
        let mut checksum = crc32fast::Hasher::new();
        while let chunk @ [_, ..] = contents.fill_buf()? {
            checksum.update(chunk);
            let length = chunk.len();
            contents.consume(length);
        }
        Ok(self.folder.join(format!("{key}.{:08x}", checksum.finalize())))
    }

    /// Lists the entries, and removes abandoned drafts.
    pub fn list(&self) -> io::Result<Vec<Listed>> {
        let mut entries = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let Ok(file) = entry.metadata() else { continue };
            let used = file.accessed()?.max(file.modified()?);
            if !entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
                entries.push(Listed { path: entry.path(), size_bytes: file.len(), used });
            } else if used.elapsed().is_ok_and(|age| age > DRAFT_AGE_MAX) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(entries)
    }
}

//! The log files: one for each run that printed more than its records hold.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::platform;
use crate::{Extent, Log, LogAppend, RunId, StoreError};

/// Pieces below this size are gathered into one write, as copying them costs less than a call.
const GATHER_BYTES: usize = 32 << 10;

/// A log goes to the disk in steps of this size, and may be this many steps ahead of it.
const STEP_BYTES: u64 = 1 << 20;
const STEPS_AHEAD_MAX: u64 = 16;

/// The folder of log files.
#[derive(Debug)]
pub struct LogFiles {
    folder: PathBuf,
}

impl LogFiles {
    pub fn open(folder: PathBuf) -> Result<Self, StoreError> {
        fs::create_dir_all(&folder).map_err(|error| io_error(&folder, &error))?;
        Ok(LogFiles { folder })
    }

    fn path(&self, run: RunId) -> PathBuf {
        self.folder.join(format!("{run}.log"))
    }

    pub fn append(&self, run: RunId, append: &LogAppend) -> Result<(), StoreError> {
        let path = self.path(run);
        let write = || {
            let mut options = OpenOptions::new();
            let file = options.write(true).create(true).truncate(false).mode(0o600).open(&path)?;
            let mut offset = append.offset;
            let small = |piece: &Bytes| piece.len() < GATHER_BYTES;
            for pieces in append.pieces.chunk_by(|one, next| small(one) && small(next)) {
                let bytes = match pieces {
                    [piece] => piece.clone(),
                    _ => pieces.concat().into(),
                };
                file.write_all_at(&bytes, offset)?;
                offset += bytes.len() as u64;
            }
            keep_pace_with_disk(&file, append.offset, offset)
        };
        write().map_err(|error| io_error(&path, &error))
    }

    /// Makes the logs of `runs`, and their names, survive a power cut.
    pub fn flush(&self, runs: impl IntoIterator<Item = RunId>) -> Result<(), StoreError> {
        let paths = runs.into_iter().map(|run| self.path(run)).chain([self.folder.clone()]);
        for path in paths {
            let flushed = File::open(&path).and_then(|file| file.sync_data());
            flushed.map_err(|error| io_error(&path, &error))?;
        }
        Ok(())
    }

    pub fn remove(&self, run: RunId) -> Result<(), StoreError> {
        let path = self.path(run);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(io_error(&path, &error)),
            _ => Ok(()),
        }
    }

    pub fn reader(&self, run: RunId) -> Result<LogFile, StoreError> {
        let path = self.path(run);
        match File::open(&path) {
            Ok(file) => Ok(LogFile { file, path }),
            Err(error) => Err(io_error(&path, &error)),
        }
    }
}

/// Starts writing out the steps that `start..end` completed, and waits for those long before.
/// Otherwise the flush at a pod's end could have a gigabyte to write, while every job waits.
fn keep_pace_with_disk(file: &File, start: u64, end: u64) -> io::Result<()> {
    let [first, last] = [start, end].map(|offset| offset / STEP_BYTES);
    let bytes = |first: u64, last: u64| first * STEP_BYTES..last * STEP_BYTES;
    platform::write_out(file, bytes(first, last), false)?;
    let [first, last] = [first, last].map(|step| step.saturating_sub(STEPS_AHEAD_MAX));
    platform::write_out(file, bytes(first, last), true)
}

/// One run's log, open for reading.
pub struct LogFile {
    file: File,
    path: PathBuf,
}

impl Log for LogFile {
    fn read(&self, extent: Extent) -> Result<Bytes, StoreError> {
        // `read_to_end` fills spare capacity, where `read_exact_at` would need it zeroed first.
        let mut bytes = Vec::with_capacity(usize::try_from(extent.len).unwrap_or_default());
        (&self.file)
            .seek(SeekFrom::Start(extent.offset))
            .and_then(|_| (&self.file).take(extent.len).read_to_end(&mut bytes))
            .map_err(|error| io_error(&self.path, &error))?;
        if bytes.len() as u64 != extent.len {
            let detail = "it is shorter than its job's records say".into();
            return Err(StoreError::Damaged { path: self.path.clone(), detail });
        }
        Ok(bytes.into())
    }
}

pub fn io_error(path: &Path, error: &io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => StoreError::Full { path: path.into() },
        _ => StoreError::Io { path: path.into(), detail: error.to_string() },
    }
}

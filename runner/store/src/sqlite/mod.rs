//! The durable store: SQLite in WAL mode for records, and plain files for logs.
//!
//! A commit first flushes the log bytes that its records point to, and then commits the records,
//! so a record that survives a power cut has its whole log.

mod logs;
mod platform;
mod schema;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, params};

use self::logs::{LogFiles, io_error};
use self::schema::{Format, MIGRATIONS};
use crate::{Batch, Log, PodRecord, RunId, Scan, Space, Store, StoreError};

/// The pods that one sweep deletes, which takes about as long as one commit.
const SWEEP_PODS_MAX: i64 = 20_000;

/// Records in `runner.db` and logs in `logs/`, both inside one folder.
#[derive(Debug)]
pub struct SqliteStore {
    path: PathBuf,
    logs: LogFiles,
    // Declared first, so that the writer closes last and folds the write-ahead log in.
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
}

impl SqliteStore {
    /// Opens the store in `folder`, making or upgrading it if need be. The caller sees to it that
    /// no other process writes there.
    ///
    /// # Errors
    /// [`StoreError::Damaged`] and [`StoreError::Newer`] leave the database as it was.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join("runner.db");
        let logs = LogFiles::open(folder.join("logs"))?;
        let failed = |error| sql_error(&path, &error);
        let mut writer = connect(&path).map_err(failed)?;
        let known = u32::try_from(MIGRATIONS.len()).expect("there are few formats");
        let version = match schema::format(&writer).map_err(failed)? {
            Format::Ours(found) if found > known => {
                return Err(StoreError::Newer { path, found, known });
            }
            Format::Ours(version) => version,
            Format::Foreign => {
                return Err(StoreError::Damaged { path, detail: "it is another program's".into() });
            }
        };
        // `secure_delete` wipes a deleted Secret where that costs no extra write.
        let settings = "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
            PRAGMA journal_size_limit = 8388608;";
        writer.execute_batch(settings).map_err(failed)?;
        if version == 0 {
            let layout = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;";
            writer.execute_batch(layout).map_err(failed)?;
        }
        if version < known {
            schema::migrate(&mut writer, version, MIGRATIONS).map_err(failed)?;
        }
        let reader = connect(&path).map_err(failed)?;
        Ok(SqliteStore { path, logs, reader: reader.into(), writer: writer.into() })
    }

    fn write_logs(&self, batch: &Batch) -> Result<(), StoreError> {
        for (run, append) in &batch.logs {
            self.logs.append(*run, append)?;
        }
        let mut runs = BTreeSet::new();
        runs.extend(batch.pods().filter(|(pod, _)| pod.points_into_log).map(|(pod, _)| pod.run));
        if runs.is_empty() { Ok(()) } else { self.logs.flush(runs) }
    }

    fn write(&self, batch: &Batch) -> Result<(), StoreError> {
        self.write_logs(batch)?;
        if batch.documents.is_empty() && batch.record_bytes() == 0 && !batch.removes_runs() {
            return Ok(());
        }
        let mut writer = lock(&self.writer);
        write_records(&mut writer, batch).map_err(|error| sql_error(&self.path, &error))
    }

    fn query<T>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        read(&lock(&self.reader)).map_err(|error| sql_error(&self.path, &error))
    }
}

impl Store for SqliteStore {
    fn commit(&self, batch: &Batch) -> Result<(), StoreError> {
        match self.write(batch) {
            // On a full disk, deleting a job has to make the room for recording its deletion.
            Err(StoreError::Full { .. }) if batch.removes_runs() => {
                batch.removed_runs.iter().try_for_each(|run| self.logs.remove(*run))?;
                self.write(batch)
            }
            result => result,
        }
    }

    fn sweep(&self) -> Result<bool, StoreError> {
        let failed = |error| sql_error(&self.path, &error);
        let mut writer = lock(&self.writer);
        let runs = removed_runs(&writer).map_err(failed)?;
        if runs.is_empty() {
            return Ok(false);
        }
        runs.iter().try_for_each(|run| self.logs.remove(*run))?;
        // A sweep that a power cut undoes is simply made again, so it needs no flush.
        writer.pragma_update(None, "synchronous", "NORMAL").map_err(failed)?;
        let more = sweep_pods(&mut writer, &runs);
        writer.pragma_update(None, "synchronous", "FULL").and(more).map_err(failed)
    }

    fn document(&self, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.query(|connection| {
            let mut select =
                connection.prepare_cached("SELECT body FROM documents WHERE key = ?")?;
            select.query_row([key], |row| row.get(0)).optional()
        })
    }

    fn documents(&self, prefix: &str) -> Result<Vec<Vec<u8>>, StoreError> {
        self.query(|connection| {
            let sql = "SELECT body FROM documents WHERE key >= ?1 AND key < ?1 || char(1114111)
                ORDER BY key";
            connection.prepare(sql)?.query_map([prefix], |row| row.get(0))?.collect()
        })
    }

    fn pods(&self, run: RunId, scan: Scan, limit: usize) -> Result<Vec<PodRecord>, StoreError> {
        let (sql, slot, ordinal) = match scan {
            Scan::BySlot { slot, ordinal } => (
                "SELECT record FROM pods WHERE run = ?1 AND (slot, ordinal) >= (?2, ?3)
                 ORDER BY slot, ordinal LIMIT ?4",
                slot,
                ordinal,
            ),
            Scan::ByEnding { ordinal } => (
                "SELECT record FROM pods INDEXED BY pods_by_ending
                 WHERE run = ?1 AND ordinal >= ?3 ORDER BY ordinal LIMIT ?4",
                0,
                ordinal,
            ),
            Scan::Unsuccessful { ordinal } => (
                "SELECT record FROM pods INDEXED BY pods_unsuccessful
                 WHERE run = ?1 AND ordinal >= ?3 AND NOT succeeded ORDER BY ordinal LIMIT ?4",
                0,
                ordinal,
            ),
        };
        let values = [run.0, slot, ordinal, limit as u64].map(integer);
        self.query(|connection| {
            connection.prepare_cached(sql)?.query_map(values, decode)?.collect()
        })
    }

    fn log(&self, run: RunId) -> Result<Box<dyn Log + '_>, StoreError> {
        Ok(Box::new(self.logs.reader(run)?))
    }

    fn space(&self) -> Result<Space, StoreError> {
        let disk = rustix::fs::statvfs(&self.path);
        let disk = disk.map_err(|errno| io_error(&self.path, &errno.into()))?;
        Ok(Space {
            capacity_bytes: disk.f_blocks.saturating_mul(disk.f_frsize),
            free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
        })
    }
}

/// Opens a connection that leaves the file alone when it closes, until it has written to it.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

fn write_records(writer: &mut Connection, batch: &Batch) -> rusqlite::Result<()> {
    let transaction = writer.transaction()?;
    {
        let mut put = transaction.prepare_cached(
            "INSERT INTO documents VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
        )?;
        let mut delete = transaction.prepare_cached("DELETE FROM documents WHERE key = ?")?;
        for (key, document) in &batch.documents {
            match document {
                Some(body) => put.execute(params![key, body])?,
                None => delete.execute([key])?,
            };
        }
        // OR REPLACE: a commit that reported failure may have reached the disk all the same.
        let mut insert =
            transaction.prepare_cached("INSERT OR REPLACE INTO pods VALUES (?, ?, ?, ?, ?)")?;
        for (pod, record) in batch.pods() {
            let [run, slot, ordinal] = [pod.run.0, pod.slot, pod.ordinal].map(integer);
            insert.execute(params![run, slot, ordinal, pod.succeeded, record])?;
        }
        let mut remove =
            transaction.prepare_cached("INSERT OR IGNORE INTO removed_runs VALUES (?)")?;
        for run in &batch.removed_runs {
            remove.execute([integer(run.0)])?;
        }
    }
    transaction.commit()?;
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map(drop)
}

fn removed_runs(writer: &Connection) -> rusqlite::Result<Vec<RunId>> {
    let mut select = writer.prepare_cached("SELECT run FROM removed_runs LIMIT 1000")?;
    select.query_map([], |row| Ok(RunId(row.get::<_, i64>(0)?.cast_unsigned())))?.collect()
}

/// Deletes some of the pods of `runs`, and says whether any removed run still has to be swept.
fn sweep_pods(writer: &mut Connection, runs: &[RunId]) -> rusqlite::Result<bool> {
    let transaction = writer.transaction()?;
    let mut allowance = SWEEP_PODS_MAX;
    for run in runs.iter().map(|run| integer(run.0)) {
        let first_kept: Option<i64> = transaction
            .prepare_cached("SELECT slot FROM pods WHERE run = ? ORDER BY slot LIMIT 1 OFFSET ?")?
            .query_row([run, allowance], |row| row.get(0))
            .optional()?;
        let mut delete =
            transaction.prepare_cached("DELETE FROM pods WHERE run = ? AND slot <= ?")?;
        let deleted = delete.execute([run, first_kept.unwrap_or(i64::MAX)])?;
        if first_kept.is_some() {
            break;
        }
        allowance -= integer(deleted as u64);
        transaction.prepare_cached("DELETE FROM removed_runs WHERE run = ?")?.execute([run])?;
    }
    // Each step of this statement gives one free page back to the file system.
    let mut vacuum = transaction.prepare("PRAGMA incremental_vacuum")?;
    vacuum.query_map([], |_| Ok(()))?.collect::<rusqlite::Result<()>>()?;
    drop(vacuum);
    transaction.commit()?;
    Ok(!removed_runs(writer)?.is_empty())
}

fn decode(row: &Row<'_>) -> rusqlite::Result<PodRecord> {
    postcard::from_bytes(row.get_ref(0)?.as_blob()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Blob, error.into())
    })
}

/// SQLite's integers are signed. Only a caller's "no limit" is too large for one.
fn integer(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

fn lock(connection: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

fn sql_error(path: &Path, error: &rusqlite::Error) -> StoreError {
    let (path, detail) = (path.to_owned(), error.to_string());
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => StoreError::Full { path },
        // An error with no code is a value that did not decode.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
            StoreError::Damaged { path, detail }
        }
        Some(_) => StoreError::Io { path, detail },
    }
}

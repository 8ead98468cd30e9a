//! The database's tables, and the way from each format to the next.

use rusqlite::Connection;

/// Marks a database as ours: "runr".
const APPLICATION_ID: i32 = 0x7275_6e72;

/// `MIGRATIONS[n]` takes a database from format `n` to `n + 1`. Released entries never change.
pub const MIGRATIONS: &[&str] = &["
    CREATE TABLE documents (key TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE pods (
        run INTEGER NOT NULL,
        slot INTEGER NOT NULL,
        ordinal INTEGER NOT NULL,
        succeeded INTEGER NOT NULL,
        record BLOB NOT NULL,
        PRIMARY KEY (run, slot, ordinal)
    ) WITHOUT ROWID;
    CREATE INDEX pods_by_ending ON pods (run, ordinal);
    CREATE INDEX pods_unsuccessful ON pods (run, ordinal) WHERE NOT succeeded;
    CREATE TABLE removed_runs (run INTEGER PRIMARY KEY);
"];

/// What a database file turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Format {
    /// Ours, in this format; or empty, which is format 0.
    Ours(u32),
    /// Another program's.
    Foreign,
}

/// Reads the format, and writes nothing.
pub fn format(connection: &Connection) -> rusqlite::Result<Format> {
    let id: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let empty = !connection.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    Ok(if id == APPLICATION_ID || empty { Format::Ours(version) } else { Format::Foreign })
}

/// Brings a database from format `from` to the last of `migrations`, wholly or not at all.
pub fn migrate(
    connection: &mut Connection,
    from: u32,
    migrations: &[&str],
) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for (version, step) in (1..).zip(migrations).skip_while(|(version, _)| *version <= from) {
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_1_with_a_document() -> Connection {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, 0, &MIGRATIONS[..1]).unwrap();
        connection.execute("INSERT INTO documents VALUES ('job', x'01')", []).unwrap();
        connection
    }

    #[test]
    fn a_migration_runs_only_the_missing_steps_and_keeps_the_data() {
        let mut connection = format_1_with_a_document();
        let steps = [MIGRATIONS[0], "ALTER TABLE documents ADD note TEXT DEFAULT 'new'"];
        migrate(&mut connection, 1, &steps).unwrap();
        assert_eq!(format(&connection).unwrap(), Format::Ours(2));
        let row = connection.query_row("SELECT key || note FROM documents", [], |row| row.get(0));
        assert_eq!(row, Ok("jobnew".to_owned()));
    }

    #[test]
    fn a_migration_that_fails_changes_nothing() {
        let mut connection = format_1_with_a_document();
        let steps = [MIGRATIONS[0], "DELETE FROM documents", "not SQL"];
        migrate(&mut connection, 1, &steps).unwrap_err();
        assert_eq!(format(&connection).unwrap(), Format::Ours(1));
        assert!(connection.prepare("SELECT 1 FROM documents").unwrap().exists([]).unwrap());
    }
}

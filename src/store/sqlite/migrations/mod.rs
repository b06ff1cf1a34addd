//! The migration runner. A new file passes through every migration, so all files have one schema.

mod format_2;

use jiff::Timestamp;

pub use self::format_2::Fingerprinter;
use super::backend::SqliteBackend;
use crate::store::{
    backend::{Backend, Durability},
    error::{Error, Result},
    execution_log,
    lease::{LOCK_DIRECTORY, open_lock_file},
    sql::{SqlConnection, params},
    threads::BUSY_TIMEOUT,
    transaction::{Transaction, end_transaction},
};

/// The format that this program writes. It is SQLite's `user_version`.
pub const SCHEMA_VERSION: i64 = 2;

/// Brings the file to `SCHEMA_VERSION` in one transaction, and sets `backend.salt`.
pub(super) fn migrate_schema(
    backend: &mut SqliteBackend,
    now: Timestamp,
    fingerprinter: Fingerprinter,
) -> Result<()> {
    let journal_mode =
        (backend as &dyn SqlConnection).find_value::<String>("pragma journal_mode", &[])?;
    if validate_schema(backend)? == SCHEMA_VERSION && journal_mode.as_deref() == Some("wal") {
        return Ok(());
    }
    // Switching to WAL does not wait for other connections, and a migration may outlast the busy
    // timeout, so connections that get here take turns.
    let lock_path = backend.data_directory.join(LOCK_DIRECTORY).join("create");
    let lock_file = open_lock_file(&lock_path)?;
    lock_file.lock().map_err(Error::from_io(&lock_path))?;
    let version = validate_schema(backend)?;
    // A backup made by `vacuum into` is in another mode.
    backend.connection.execute_batch("pragma journal_mode = wal")?;
    if version == SCHEMA_VERSION {
        return Ok(());
    }
    if !backend.try_begin_write(Durability::Buffered, BUSY_TIMEOUT)? {
        return Err(Error::WriteLockTimeout(BUSY_TIMEOUT));
    }
    let result = apply_migrations(backend, version, now, fingerprinter);
    end_transaction(backend, result)
}

fn apply_migrations(
    backend: &mut SqliteBackend,
    version: i64,
    now: Timestamp,
    fingerprinter: Fingerprinter,
) -> Result<()> {
    if version < 1 {
        backend.connection.execute_batch(include_str!("1.sql"))?;
        // With the lost history's salt, the logged executions can still be matched.
        if let Some(salt) = execution_log::find_last_salt(&backend.data_directory)? {
            backend.execute_statement(
                "update meta set value = ?1 where name = 'salt'",
                params![salt],
            )?;
        }
        backend.salt = read_salt(backend)?;
    }
    if version < 2 {
        backend.connection.execute_batch(include_str!("2.sql"))?;
        format_2::convert_calls(&Transaction::new(backend, now), fingerprinter)?;
    }
    Ok(backend.connection.pragma_update(None, "user_version", SCHEMA_VERSION)?)
}

/// Returns the file's format, which is 0 if it is empty. Sets `backend.salt` otherwise.
fn validate_schema(backend: &mut SqliteBackend) -> Result<i64> {
    // One statement, so that a concurrent creation cannot come between the two reads.
    let sql = "select user_version, (select count(*) from sqlite_schema) from pragma_user_version";
    let row = (backend as &dyn SqlConnection)
        .find_row(sql, &[], |row| Ok((row.get_column(0)?, row.get_column::<i64>(1)?)))?;
    match row.unwrap_or_default() {
        (0, 0) => Ok(0),
        (version @ 1..=SCHEMA_VERSION, _) => {
            backend.salt = read_salt(backend)?;
            Ok(version)
        }
        (found, _) if found > SCHEMA_VERSION => {
            Err(Error::UnsupportedSchemaVersion { found, supported: SCHEMA_VERSION })
        }
        _ => Err(create_foreign_file_error()),
    }
}

fn read_salt(db: &dyn SqlConnection) -> Result<String> {
    match db.find_value("select value from meta where name = 'salt'", &[]) {
        Ok(None) | Err(Error::Database(_)) => Err(create_foreign_file_error()),
        result => result.map(Option::unwrap_or_default),
    }
}

fn create_foreign_file_error() -> Error {
    Error::Corrupt("it is not a Countersign history".into())
}

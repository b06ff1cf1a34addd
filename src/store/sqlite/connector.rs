//! Opening `history.db`, and creating it on first use.

use std::{
    cell::Cell,
    io,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, OpenFlags, config::DbConfig};

use super::{
    backend::SqliteBackend,
    key_file::KEY_FILE_NAME,
    migrations::{self, Fingerprinter},
};
use crate::{
    model::Clock,
    os,
    store::{
        backend::{Backend, Connector, Durability},
        error::{Error, Result},
        lease::LOCK_DIRECTORY,
        threads::BUSY_TIMEOUT,
    },
};

pub const FILE_NAME: &str = "history.db";

/// `secure_delete` lets erasure reach every copy of a text, and `temp_store` keeps the pages that
/// a savepoint copies, which may hold real values, off the disk. A checkpoint costs two disk syncs,
/// so it waits for 16 MiB of log.
const PRAGMAS: &str =
    "pragma synchronous = normal; pragma fullfsync = on; pragma secure_delete = on;
                       pragma temp_store = memory; pragma wal_autocheckpoint = 4096";

/// Takes other users' permissions away from the history's files, as a restored backup may have them.
pub fn restrict_permissions(data_directory: &Path) -> Result<()> {
    for name in [FILE_NAME, "history.db-wal", "history.db-shm", KEY_FILE_NAME] {
        let path = data_directory.join(name);
        match os::restrict_to_owner(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Error::from_io(&path)(error));
            }
            _ => {}
        }
    }
    Ok(())
}

pub struct SqliteConnector {
    pub data_directory: PathBuf,
    pub fingerprinter: Fingerprinter,
}

impl Connector for SqliteConnector {
    /// A newer or corrupt file is refused and left as it is.
    fn connect(&self, clock: &dyn Clock) -> Result<Box<dyn Backend>> {
        let data_directory = self.data_directory.clone();
        let path = data_directory.join(FILE_NAME);
        os::create_private_dir(&data_directory.join(LOCK_DIRECTORY))
            .map_err(Error::from_io(&data_directory))?;
        // SQLite gives its side files the same permissions.
        match os::private_file().write(true).create_new(true).open(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(Error::from_io(&path)(error));
            }
            _ => {}
        }
        // `check` reports a failure, which must not make the history unusable.
        let _ = restrict_permissions(&data_directory);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(96);
        let durability = Cell::new(Durability::Buffered);
        let mut backend =
            SqliteBackend { connection, data_directory, salt: String::new(), durability };
        if let Err(error) = self.prepare_schema(&mut backend, clock) {
            // Closing would checkpoint what a crash left in the log into a file that must not change.
            if path.with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0) {
                let _ = backend
                    .connection
                    .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
            }
            return Err(error);
        }
        Ok(Box::new(backend))
    }
}

impl SqliteConnector {
    fn prepare_schema(&self, backend: &mut SqliteBackend, clock: &dyn Clock) -> Result<()> {
        backend.connection.execute_batch(PRAGMAS)?;
        migrations::migrate_schema(backend, clock.get_time(), self.fingerprinter)
    }
}

//! `Backend` for one connection to `history.db`.

use std::{
    cell::Cell,
    path::PathBuf,
    time::{Duration, Instant},
};

use rusqlite::Connection;

use super::{key_file, search_index};
use crate::store::{
    backend::{Backend, Durability, Lease, RangeVisitor},
    encryption::Key,
    error::{Error, Result},
    execution_log, lease,
    sql::{RowVisitor, SqlConnection, SqlValue, params},
    threads::BUSY_TIMEOUT,
};

const CHECKPOINT_RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct SqliteBackend {
    pub connection: Connection,
    pub data_directory: PathBuf,
    pub salt: String,
    /// What `pragma synchronous` is set for.
    pub durability: Cell<Durability>,
}

impl SqlConnection for SqliteBackend {
    fn execute_statement(&self, sql: &str, params: &[SqlValue]) -> Result<u64> {
        self.connection.execute_statement(sql, params)
    }

    fn query_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        self.connection.query_rows(sql, params, visit)
    }
}

impl Backend for SqliteBackend {
    fn begin_read(&self) -> Result<()> {
        self.execute_statement("begin", &[]).map(drop)
    }

    fn end_read(&self) {
        // Nothing was written, so a failure to end loses nothing.
        let _ = self.execute_statement("rollback", &[]);
    }

    fn try_begin_write(&self, durability: Durability, timeout: Duration) -> Result<bool> {
        if durability != self.durability.get() {
            let level = if durability == Durability::Synced { "full" } else { "normal" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.durability.set(durability);
        }
        self.connection.busy_timeout(timeout)?;
        let result = self.execute_statement("begin immediate", &[]);
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        match result {
            Err(Error::WriteLockTimeout(_)) => Ok(false),
            result => result.map(|_| true),
        }
    }

    fn is_in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    fn get_salt(&self) -> &str {
        &self.salt
    }

    fn read_secret_keys(&self) -> Result<Vec<Key>> {
        key_file::read_keys(&self.data_directory)
    }

    fn create_secret_key(&self) -> Result<Key> {
        key_file::create_key(&self.data_directory)
    }

    fn try_acquire_lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>> {
        lease::try_acquire(&self.data_directory, name)
    }

    fn index_entry(&self, row_number: i64) -> Result<()> {
        search_index::index_entry(self, row_number)
    }

    fn remove_from_index(&self, row_numbers: Vec<i64>) -> Result<()> {
        search_index::remove_entries(self, row_numbers)
    }

    fn visit_search_candidates(&self, text: &str, visit: &mut RangeVisitor) -> Result<()> {
        search_index::visit_candidates(self, text, visit)
    }

    /// SQLite zeroes a deleted row, but not the copies that it left when it moved between pages,
    /// nor those in the write-ahead log. Only rewriting the file removes them all.
    fn purge_deleted_data(&self) -> Result<()> {
        let db: &dyn SqlConnection = self;
        let sql = "select value from meta where name = 'unscrubbed'";
        let Some(latest_id) = db.find_value::<String>(sql, &[])? else { return Ok(()) };
        // The temporary copy of the file may be too large for memory.
        self.connection.execute_batch("pragma temp_store = file")?;
        let result = self.connection.execute_batch("vacuum");
        self.connection.execute_batch("pragma temp_store = memory")?;
        result?;
        // The busy timeout does not cover another process's checkpoint, which follows each of
        // its commits while the log is this long.
        let deadline = Instant::now() + BUSY_TIMEOUT;
        while db.find_value("pragma wal_checkpoint(truncate)", &[])? == Some(true) {
            if Instant::now() >= deadline {
                return Err(Error::WriteLockTimeout(BUSY_TIMEOUT));
            }
            std::thread::sleep(CHECKPOINT_RETRY_INTERVAL);
        }
        // Another process may have erased more in the meantime.
        let sql = "delete from meta where name = 'unscrubbed' and value = ?1";
        db.execute_statement(sql, params![latest_id]).map(drop)
    }

    fn append_execution_log(&self, lines: &[String]) -> Result<()> {
        execution_log::append_lines(&self.data_directory, lines)
    }

    fn read_execution_log(&self, max_bytes: u64) -> Result<Option<String>> {
        execution_log::read_tail(&self.data_directory, max_bytes)
    }
}

//! `Backend` for one connection to a team's database.

use std::{cell::Cell, ops::ControlFlow, path::PathBuf, pin::Pin, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::connection::PostgresConnection;
use crate::store::{
    backend::{Backend, Durability, Lease, RangeVisitor, TeamSession},
    encryption::Key,
    error::{Error, Result},
    execution_log, lease,
    sql::{RowVisitor, SqlConnection, SqlValue, params},
};

// Settings are local to each transaction, because a pooler keeps no session.
const BEGIN_READ: &str = "begin isolation level repeatable read read only;
    set local search_path = countersign, pg_temp; set local jit = off";
/// The idle timeout frees the locks of a process that has been suspended.
const BEGIN_MEMBER_WRITE: &str = "begin isolation level read committed;
    set local search_path = countersign, pg_temp; set local jit = off;
    set local idle_in_transaction_session_timeout = '10s'; set local lock_timeout = '15s'";
/// A start must be on disk before its call is sent, whatever the server's default is.
const BEGIN_WORKER_WRITE: &str = "begin isolation level read committed;
    set local search_path = countersign, pg_temp; set local jit = off;
    set local idle_in_transaction_session_timeout = '10s'; set local lock_timeout = '1s';
    select set_config('synchronous_commit', 'on', true)
    where current_setting('synchronous_commit') in ('off', 'local')";

pub(super) struct PostgresBackend {
    pub connection: PostgresConnection,
    pub session: TeamSession,
    pub salt: String,
    pub secret_key: Key,
    /// On this machine: the leases, and a worker's execution log.
    pub directory: PathBuf,
    pub clock_offset: Cell<SignedDuration>,
}

impl SqlConnection for PostgresBackend {
    fn execute_statement(&self, sql: &str, params: &[SqlValue]) -> Result<u64> {
        self.connection.execute_statement(sql, params)
    }

    fn query_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        self.connection.query_rows(sql, params, visit)
    }

    fn scan_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        self.connection.scan_rows(sql, params, visit)
    }
}

impl Backend for PostgresBackend {
    fn begin_read(&self) -> Result<()> {
        self.connection.queue_begin(BEGIN_READ);
        Ok(())
    }

    fn end_read(&self) {
        self.connection.abandon_transaction();
    }

    /// Only workers exclude each other. A member locks the one conversation that it changes.
    fn try_begin_write(&self, _: Durability, _: Duration) -> Result<bool> {
        if !self.session.is_worker {
            self.connection.queue_begin(BEGIN_MEMBER_WRITE);
            return Ok(true);
        }
        self.connection.queue_begin(BEGIN_WORKER_WRITE);
        let result =
            (self as &dyn SqlConnection).collect_rows("select * from begin_write()", &[], |row| {
                self.clock_offset
                    .set(row.get_column::<Timestamp>(0)?.duration_since(Timestamp::now()));
                self.session.config_version.set(row.get_column(1)?);
                self.session.has_new_origin.set(row.get_column(2)?);
                Ok(())
            });
        if result.is_err() {
            self.connection.abandon_transaction();
        }
        match result {
            Err(Error::TeamBusy(_)) => Ok(false),
            result => result.map(|_| true),
        }
    }

    fn is_in_transaction(&self) -> bool {
        self.connection.is_in_transaction()
    }

    fn is_closed(&self) -> bool {
        self.connection.is_closed()
    }

    fn run_while_idle(&self, wait: Pin<&mut dyn Future<Output = ()>>) -> bool {
        self.connection.runtime.block_on(wait);
        true
    }

    fn get_clock_offset(&self) -> SignedDuration {
        self.clock_offset.get()
    }

    fn get_team_session(&self) -> Option<&TeamSession> {
        Some(&self.session)
    }

    fn get_salt(&self) -> &str {
        &self.salt
    }

    fn read_secret_keys(&self) -> Result<Vec<Key>> {
        Ok(vec![self.secret_key])
    }

    fn create_secret_key(&self) -> Result<Key> {
        Ok(self.secret_key)
    }

    /// A member runs no tool, so a lease need only cover this machine. The database refuses an
    /// entry that does not follow the last one.
    fn try_acquire_lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>> {
        if self.session.is_worker {
            return Ok(Some(Box::new(ClaimedLease)));
        }
        lease::try_acquire(
            &self.directory,
            &format!("{name}-{}", hex::encode(&self.session.member.name)),
        )
    }

    /// Only ASCII has the same case folding in every locale, so the longest such word is the filter.
    fn visit_search_candidates(&self, text: &str, visit: &mut RangeVisitor) -> Result<()> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.@ ".contains(c));
        let word = words.max_by_key(|word| word.len()).unwrap_or_default().to_ascii_lowercase();
        let sql = "select entries.num from conversations join entries on conversation = id
                   where strpos(lower(entry collate \"C\"), ?1) > 0 order by entries.num + 0 desc";
        self.scan_rows(sql, params![word], &mut |row| -> Result<ControlFlow<()>> {
            let row_number = row.get_column(0)?;
            visit(row_number..=row_number)
        })
    }

    fn append_execution_log(&self, lines: &[String]) -> Result<()> {
        execution_log::append_lines(&self.directory, lines)
    }

    fn read_execution_log(&self, max_bytes: u64) -> Result<Option<String>> {
        if !self.session.is_worker {
            return Ok(Some(String::new()));
        }
        execution_log::read_tail(&self.directory, max_bytes)
    }
}

/// A worker's right to a conversation is its claim on a request.
struct ClaimedLease;

impl Lease for ClaimedLease {}

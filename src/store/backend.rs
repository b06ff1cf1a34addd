//! What differs between databases: transactions, leases, search, erasure and the execution log.

use std::{
    cell::Cell,
    ops::{ControlFlow, RangeInclusive},
    pin::Pin,
    time::Duration,
};

use jiff::SignedDuration;

use super::{encryption::Key, error::Result, sql::SqlConnection};
use crate::model::{Clock, Member};

/// What a committed write survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A crash of the process. Queued jobs of this kind share one transaction.
    Buffered,
    /// A power loss too. On SQLite the job commits alone, with a disk sync.
    Synced,
}

/// An exclusive right that ends when it is dropped or its process dies.
pub trait Lease: Send + Sync {}

pub trait Connector: Send + Sync {
    /// Opens a connection, and creates or migrates the schema if necessary.
    fn connect(&self, clock: &dyn Clock) -> Result<Box<dyn Backend>>;
    /// Whether reads share the writer's thread, because connections are scarce.
    fn uses_one_connection(&self) -> bool {
        false
    }
}

/// Who is connected to a team's database.
pub struct TeamSession {
    pub member: Member,
    pub is_worker: bool,
    /// No pooler is in between, so the connection ends with the server's process.
    pub is_direct: bool,
    /// The latest published version when a worker last took the write lock.
    pub config_version: Cell<i64>,
    /// At that time, the database had been restored or replaced by a replica.
    pub has_new_origin: Cell<bool>,
}

pub type RangeVisitor<'a> = dyn FnMut(RangeInclusive<i64>) -> Result<ControlFlow<()>> + 'a;

/// One connection. `commit`, `rollback` and savepoints are ordinary statements.
pub trait Backend: SqlConnection {
    /// Begins a transaction whose reads see one state.
    fn begin_read(&self) -> Result<()>;
    fn end_read(&self);
    /// Begins a transaction that excludes other writers. False if `timeout` passed first.
    fn try_begin_write(&self, durability: Durability, timeout: Duration) -> Result<bool>;
    /// False also after an error that made the database roll back by itself.
    fn is_in_transaction(&self) -> bool;
    fn is_closed(&self) -> bool {
        false
    }
    /// Runs `wait` to its end while doing the connection's own I/O. False if there is none to do.
    fn run_while_idle(&self, _wait: Pin<&mut dyn Future<Output = ()>>) -> bool {
        false
    }
    /// How far the database's clock is ahead of this machine's.
    fn get_clock_offset(&self) -> SignedDuration {
        SignedDuration::ZERO
    }
    fn get_team_session(&self) -> Option<&TeamSession> {
        None
    }

    /// The secret that makes this history's digests meaningless elsewhere.
    fn get_salt(&self) -> &str;
    /// The keys that decrypt secrets; the first also encrypts. They are kept outside the database.
    fn read_secret_keys(&self) -> Result<Vec<Key>>;
    /// Called within a write transaction, when there is no key yet.
    fn create_secret_key(&self) -> Result<Key>;
    /// `None` while another holder has the lease `name`.
    fn try_acquire_lease(&self, name: &str) -> Result<Option<Box<dyn Lease>>>;

    /// Called for each new row of `entries`.
    fn index_entry(&self, _row_number: i64) -> Result<()> {
        Ok(())
    }
    /// Called once these rows of `entries` have been deleted.
    fn remove_from_index(&self, _row_numbers: Vec<i64>) -> Result<()> {
        Ok(())
    }
    /// Visits the ranges of `entries` rows that may contain `text`, newest first.
    fn visit_search_candidates(&self, text: &str, visit: &mut RangeVisitor) -> Result<()>;
    /// Removes the remains of deleted rows from storage. No transaction is open.
    fn purge_deleted_data(&self) -> Result<()> {
        Ok(())
    }

    /// Appends to the log of high-risk executions, which a restore of the database does not reset.
    fn append_execution_log(&self, lines: &[String]) -> Result<()>;
    /// The log's last `max_bytes` or so. `None` if there is no log yet.
    fn read_execution_log(&self, max_bytes: u64) -> Result<Option<String>>;
}

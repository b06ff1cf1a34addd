//! The history: conversations, calls, executions, real values, the audit chain and search.
//!
//! `Store` runs jobs on a writer and a reader thread. A job gets a `Transaction` or a `Snapshot`,
//! whose methods hold the SQL that every `Backend` shares.

mod audit;
mod backend;
mod calls;
mod conversations;
mod encryption;
mod erase;
mod error;
mod evidence;
mod execution_log;
mod handle;
mod inbox;
mod lease;
mod ledger;
mod needle;
mod notifications;
pub mod postgres;
mod real_values;
mod recorded_calls;
mod reviews;
mod search;
mod searchable;
mod sql;
pub mod sqlite;
mod team;
mod threads;
mod transaction;

pub use self::{
    backend::{Backend, Connector, Durability, Lease},
    calls::CallList,
    erase::Erasure,
    error::{Error, Result},
    handle::{Store, WritePause},
    lease::get_marker_path,
    ledger::{DailyPeriod, ExecutionRow, StoredVersion, VersionId},
    notifications::{Notifications, Subscription},
    real_values::StoredDraft,
    team::{ClaimedRequest, Publication, PublicationStamp, Submission},
    transaction::{Snapshot, Transaction},
};

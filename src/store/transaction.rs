//! A job's access to the database.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::{
    backend::{Backend, Lease},
    encryption::Key,
    error::Result,
    sql::{SqlConnection, params},
};

/// Read access to one consistent state.
pub struct Snapshot<'a> {
    pub(super) backend: &'a dyn Backend,
    pub(super) db: &'a dyn SqlConnection,
    /// The time at which the job began.
    pub now: Timestamp,
    /// The write lock is held, so a read may fill a cache table.
    pub(super) is_writable: bool,
    /// Read at most once per job.
    pub(super) secret_keys: OnceCell<Vec<Key>>,
    /// Likewise, by name.
    meta_values: RefCell<BTreeMap<&'static str, Option<String>>>,
}

/// Write access. Reads through it see its own writes.
pub struct Transaction<'a> {
    snapshot: Snapshot<'a>,
    /// Appended to the execution log after the commit.
    pub(super) log_lines: RefCell<Vec<String>>,
}

impl<'a> std::ops::Deref for Transaction<'a> {
    type Target = Snapshot<'a>;

    fn deref(&self) -> &Snapshot<'a> {
        &self.snapshot
    }
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(backend: &'a dyn Backend, now: Timestamp) -> Self {
        Self {
            backend,
            db: backend,
            now,
            is_writable: false,
            secret_keys: OnceCell::new(),
            meta_values: RefCell::default(),
        }
    }

    pub fn is_team(&self) -> bool {
        self.backend.get_team_session().is_some()
    }

    pub fn is_worker(&self) -> bool {
        self.backend.get_team_session().is_some_and(|session| session.is_worker)
    }

    /// Whether this is a team's database, in which this process writes only its own conversations.
    pub fn is_member(&self) -> bool {
        self.is_team() && !self.is_worker()
    }

    /// A condition on `conversations` that leaves out those that a member can only review.
    pub(super) fn get_owner_condition(&self) -> &'static str {
        if self.is_team() { "owner = session_user::text" } else { "true" }
    }

    /// A condition that `column` is one of the strings in the JSON array `?1`.
    pub(super) fn format_list_condition(&self, column: &str) -> String {
        if self.is_team() {
            format!("{column} = any (array(select json_array_elements_text(?1::json)))")
        } else {
            format!("{column} in (select value from json_each(?1))")
        }
    }

    /// A salted digest, for comparing values without storing them.
    pub fn compute_digest(&self, parts: &[&str]) -> String {
        compute_salted_digest(self.backend.get_salt(), parts)
    }

    /// The right to change a conversation. Acquire it before the job's first read.
    pub fn try_lease_conversation(&self, id: &str) -> Result<Option<Box<dyn Lease>>> {
        self.backend.try_acquire_lease(&format!("conversation-{id}"))
    }

    pub(super) fn find_meta_value<T: DeserializeOwned>(
        &self,
        name: &'static str,
    ) -> Result<Option<T>> {
        let cached = self.meta_values.borrow().get(name).cloned();
        let json = match cached {
            Some(json) => json,
            None => self.db.find_value("select value from meta where name = ?1", params![name])?,
        };
        let value = json.as_deref().map(serde_json::from_str).transpose()?;
        self.meta_values.borrow_mut().insert(name, json);
        Ok(value)
    }
}

impl<'a> Transaction<'a> {
    pub(super) fn new(backend: &'a dyn Backend, now: Timestamp) -> Self {
        let snapshot = Snapshot::new(backend, now);
        let snapshot = Snapshot { is_writable: !snapshot.is_member(), ..snapshot };
        Self { snapshot, log_lines: RefCell::default() }
    }

    pub(super) fn set_meta_value(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.meta_values.borrow_mut().remove(name);
        self.db.execute_statement(
            "insert into meta values (?1, ?2) on conflict (name) do update set value = ?2",
            params![name, serde_json::to_string(value)?],
        )?;
        Ok(())
    }
}

/// Part of the stored format.
pub(super) fn compute_salted_digest(salt: &str, parts: &[&str]) -> String {
    let mut hasher = Sha256::new_with_prefix(salt);
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..12])
}

/// Commits the open transaction if `result` is `Ok`, and otherwise rolls it back.
pub(super) fn end_transaction<T>(backend: &dyn Backend, result: Result<T>) -> Result<T> {
    let result = result.and_then(|value| backend.execute_statement("commit", &[]).map(|_| value));
    if backend.is_in_transaction() {
        backend.execute_statement("rollback", &[])?;
    }
    result
}

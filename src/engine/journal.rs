//! Keeps a conversation in memory equal to the stored one.
//!
//! A change is committed first, then applied in memory, and then sent to the front end's replica.

use std::{
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::{Duration, Instant},
};

use tokio::sync::mpsc;

use super::{
    change::Change,
    conversation::{ChangeSet, Conversation},
    error::{Error, Result},
    outcome,
    protocol::Event,
};
use crate::{
    config::Config,
    model::{ConversationId, ConversationMetadata, Entry, Origin, ToolChoice},
    privacy::Vault,
    store::{self, Durability, Lease, Snapshot, Store},
};

/// How long a team's worker tries again while a member has a conversation locked.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(2);

/// The result of a write transaction on a conversation.
enum Attempt<T, J> {
    Committed(T, Option<ChangeSet>),
    /// In a team, the job has not run because the conversation has changed, or else is locked.
    Repeat(J, Option<Box<StoredConversation>>),
}

/// What a driver sends to its `ConversationHandle`. It owns its data.
pub(super) enum Update {
    Committed(ChangeSet),
    Settings { config: Arc<Config>, model: String, tool_choice: ToolChoice },
    Event(Event),
}

/// Its journal, and a store job that the journal is awaiting, may write. Queries only read.
#[derive(Clone)]
pub(super) struct SharedConversation(pub Arc<RwLock<Conversation>>);

impl SharedConversation {
    pub fn read(&self) -> RwLockReadGuard<'_, Conversation> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Conversation> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A stored conversation, from some entry on.
pub(super) struct StoredConversation {
    pub metadata: ConversationMetadata,
    changes: ChangeSet,
}

impl StoredConversation {
    pub fn read_conversation(
        snapshot: &Snapshot,
        metadata: ConversationMetadata,
        first_seq: usize,
    ) -> store::Result<Self> {
        let id = &metadata.id;
        let changes = ChangeSet {
            version: metadata.version,
            entries: snapshot.read_entries(id, first_seq)?.into_iter().map(Arc::new).collect(),
            calls: snapshot.list_calls(id)?.into_iter().map(Arc::new).collect(),
            real_values: snapshot.read_real_values(id)?,
            replaces_real_values: true,
            transitions: vec![],
        };
        Ok(Self { metadata, changes })
    }

    pub fn read_by_id(snapshot: &Snapshot, id: &ConversationId) -> store::Result<Self> {
        Self::read_conversation(snapshot, snapshot.get_metadata(id)?, 0)
    }

    /// For a conversation that is not stored yet.
    pub fn create_empty(metadata: ConversationMetadata) -> Self {
        Self { metadata, changes: ChangeSet::default() }
    }

    pub fn into_conversation(mut self, mut vault: Vault) -> SharedConversation {
        vault.extend(std::mem::take(&mut self.changes.real_values));
        let mut conversation = Conversation::new(self.metadata, vault);
        conversation.apply_changes(&self.changes);
        SharedConversation(Arc::new(RwLock::new(conversation)))
    }
}

pub(super) struct Journal {
    store: Arc<Store>,
    conversation: SharedConversation,
    /// `None` while no front end has a replica.
    updates: Option<mpsc::UnboundedSender<Update>>,
    /// An empty vault that masks by the conversation's configuration.
    empty_vault: Vault,
    stored_value_count: usize,
    /// `metadata.model` was set in this process and is not stored yet.
    is_model_unsaved: bool,
    /// The last commit failed because the store was locked or unreachable.
    has_timed_out: bool,
    lease: Option<Box<dyn Lease>>,
}

impl Journal {
    pub fn new(store: Arc<Store>, stored: StoredConversation, empty_vault: Vault) -> Self {
        Self {
            store,
            stored_value_count: stored.changes.real_values.len(),
            conversation: stored.into_conversation(empty_vault.clone()),
            updates: None,
            empty_vault,
            is_model_unsaved: false,
            has_timed_out: false,
            lease: None,
        }
    }

    /// The updates keep a replica that is created now current.
    pub fn subscribe_to_updates(&mut self) -> mpsc::UnboundedReceiver<Update> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.updates = Some(sender);
        receiver
    }

    pub fn get_shared(&self) -> SharedConversation {
        self.conversation.clone()
    }

    /// Never hold this across an `await`.
    pub fn read(&self) -> RwLockReadGuard<'_, Conversation> {
        self.conversation.read()
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Conversation> {
        self.conversation.write()
    }

    pub fn send_update(&self, update: Update) {
        // The front end may have dropped its handle.
        if let Some(updates) = &self.updates {
            let _ = updates.send(update);
        }
    }

    pub fn emit_event(&self, event: Event) {
        self.send_update(Update::Event(event));
    }

    /// For emitting events from a task.
    pub fn create_emitter(&self) -> impl Fn(Event) + use<> {
        let updates = self.updates.clone();
        move |event| {
            if let Some(updates) = &updates {
                let _ = updates.send(Update::Event(event));
            }
        }
    }

    /// The next commit stores it. Until then it overrides the stored choice.
    pub fn set_model(&mut self, model: String) {
        self.write().metadata.model = Some(model);
        self.is_model_unsaved = true;
    }

    /// Masks by a reloaded configuration from now on.
    pub fn replace_vault(&mut self, empty_vault: Vault) {
        let mut conversation = self.conversation.write();
        let old_vault = std::mem::replace(&mut conversation.vault, empty_vault.clone());
        conversation.vault.extend(old_vault.values().iter().cloned());
        self.empty_vault = empty_vault;
    }

    /// Acquires the lease, reloads, and recovers what its last holder left. False while another
    /// process holds it.
    pub async fn try_acquire_lease(&mut self) -> Result<bool> {
        if self.lease.is_some() {
            return Ok(true);
        }
        let (id, read_if_stale) = (self.read().metadata.id.clone(), self.create_reload_job());
        let job = move |snapshot: &Snapshot| -> store::Result<_> {
            Ok((snapshot.try_lease_conversation(&id)?, read_if_stale(snapshot)?, snapshot.now))
        };
        let (lease, stored, now) = self.store.run_read(job).await?;
        self.apply_reload(stored);
        let Some(lease) = lease else { return Ok(false) };
        let needs_recovery =
            self.read().calls.iter().any(|call| outcome::needs_recovery(call, now));
        if needs_recovery && self.read().metadata.origin == Origin::Team {
            self.store.recover_team_calls().await?;
            self.reload_if_stale().await?;
        } else if needs_recovery {
            self.commit_change(Durability::Buffered, outcome::recover_calls).await?;
        }
        self.lease = Some(lease);
        Ok(true)
    }

    pub fn has_lease(&self) -> bool {
        self.lease.is_some()
    }

    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    pub fn release_lease(&mut self) {
        self.lease = None;
    }

    /// As `try_acquire_lease`, but releases the lease at once.
    pub async fn synchronize_conversation(&mut self) -> Result<bool> {
        let is_available = self.try_acquire_lease().await?;
        self.release_lease();
        Ok(is_available)
    }

    /// Reads what other processes have written. Returns whether there was anything.
    pub async fn reload_if_stale(&mut self) -> Result<bool> {
        Ok(self.reload_and_read(|_| Ok(())).await?.0)
    }

    /// As `reload_if_stale`, and runs `job` on the same snapshot.
    pub async fn reload_and_read<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&Snapshot) -> store::Result<T> + Send + 'static,
    ) -> Result<(bool, T)> {
        let read_if_stale = self.create_reload_job();
        let read = self.store.run_read(move |snapshot| -> store::Result<_> {
            Ok((read_if_stale(snapshot)?, job(snapshot)?))
        });
        let (stored, value) = read.await?;
        let was_stale = stored.is_some();
        self.apply_reload(stored);
        Ok((was_stale, value))
    }

    /// Runs `job` in a write transaction. Not cancel-safe: the caller must await the result.
    pub async fn commit_change<T, J>(&mut self, durability: Durability, mut job: J) -> Result<T>
    where
        T: Send + 'static,
        J: FnOnce(&mut Change) -> Result<T> + Send + 'static,
    {
        let start = Instant::now();
        let (value, changes) = loop {
            let result = self.attempt_change(durability, job).await;
            self.has_timed_out = result.as_ref().is_err_and(Error::is_transient);
            match result? {
                Attempt::Committed(value, changes) => break (value, changes),
                Attempt::Repeat(same_job, Some(stored)) => {
                    job = same_job;
                    self.apply_concurrent_changes(*stored)?;
                }
                Attempt::Repeat(_, None) if start.elapsed() > LOCK_TIMEOUT => {
                    let cause = format!("conversation {}", self.read().metadata.id);
                    return Err(store::Error::TeamBusy(cause).into());
                }
                Attempt::Repeat(same_job, None) => {
                    job = same_job;
                    tokio::time::sleep(LOCK_RETRY_INTERVAL.max(start.elapsed() / 4)).await;
                }
            }
        };
        if let Some(changes) = changes {
            self.stored_value_count += changes.real_values.len();
            self.is_model_unsaved = false;
            self.publish_changes(changes);
        }
        Ok(value)
    }

    fn attempt_change<T, J>(
        &self,
        durability: Durability,
        job: J,
    ) -> impl Future<Output = Result<Attempt<T, J>>> + use<T, J>
    where
        T: Send + 'static,
        J: FnOnce(&mut Change) -> Result<T> + Send + 'static,
    {
        let (shared, stored_value_count) = (self.get_shared(), self.stored_value_count);
        self.store.run_write(durability, move |transaction| {
            let mut conversation = shared.write();
            // In a team, the owner and a worker change a conversation at the same time.
            if transaction.is_team() && conversation.is_stored() {
                let ConversationMetadata { id, version, .. } = &conversation.metadata;
                match transaction.try_lock_conversation(id)? {
                    Some(stored_version) if stored_version == *version => {}
                    None if transaction.is_worker() => return Ok(Attempt::Repeat(job, None)),
                    None => return Err(store::Error::ConversationNotFound(id.clone()).into()),
                    Some(_) => {
                        let (metadata, first_seq) =
                            (transaction.get_metadata(id)?, conversation.entries.len());
                        let stored = StoredConversation::read_conversation(
                            transaction,
                            metadata,
                            first_seq,
                        )?;
                        return Ok(Attempt::Repeat(job, Some(stored.into())));
                    }
                }
            }
            let mut change = Change::new(transaction, &mut conversation);
            let value = job(&mut change)?;
            Ok(Attempt::Committed(value, change.finish_change(stored_value_count)?))
        })
    }

    /// A worker adds only notes, so any other entry during a turn is from the owner's other machine.
    fn apply_concurrent_changes(&mut self, stored: StoredConversation) -> Result<()> {
        let is_conflict = self.has_lease()
            && stored.changes.entries.iter().any(|record| !matches!(record.entry, Entry::Note(_)));
        let id = stored.metadata.id.clone();
        self.apply_reload(Some(stored));
        if is_conflict { Err(store::Error::VersionConflict(id).into()) } else { Ok(()) }
    }

    pub async fn append_entry(&mut self, entry: Entry) -> Result<()> {
        self.commit_change(Durability::Buffered, |change| change.append_entry(entry)).await
    }

    fn create_reload_job(
        &self,
    ) -> impl FnOnce(&Snapshot) -> store::Result<Option<StoredConversation>> + Send + use<> {
        let conversation = self.read();
        let (id, version) = (conversation.metadata.id.clone(), conversation.metadata.version);
        let entry_count = conversation.entries.len();
        move |snapshot: &Snapshot| {
            let metadata = (version > 0).then(|| snapshot.get_metadata(&id)).transpose()?;
            let metadata = metadata.filter(|metadata| metadata.version != version);
            metadata
                .map(|metadata| {
                    StoredConversation::read_conversation(snapshot, metadata, entry_count)
                })
                .transpose()
        }
    }

    fn apply_reload(&mut self, stored: Option<StoredConversation>) {
        let Some(StoredConversation { metadata, mut changes }) = stored else { return };
        let old_count = std::mem::replace(&mut self.stored_value_count, changes.real_values.len());
        {
            let mut conversation = self.conversation.write();
            // Text that is about to be committed may hold their placeholders.
            let mut unsaved_values = conversation.vault.values()[old_count..].to_vec();
            unsaved_values.retain(|value| !changes.real_values.contains(value));
            if !self.is_model_unsaved {
                conversation.metadata.model = metadata.model;
            }
            conversation.vault = self.empty_vault.clone();
            conversation.vault.extend(changes.real_values.iter().cloned().chain(unsaved_values));
            changes.calls.retain(|call| {
                conversation
                    .find_call_index(call)
                    .is_none_or(|index| conversation.calls[index] != *call)
            });
        }
        self.publish_changes(changes);
    }

    fn publish_changes(&self, changes: ChangeSet) {
        self.write().apply_changes(&changes);
        self.send_update(Update::Committed(changes));
    }
}

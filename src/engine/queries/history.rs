//! Listing, searching, renaming and deleting conversations.

use jiff::Timestamp;

use crate::{
    engine::{
        error::{Error, Result},
        handle::{EngineHandle, Reply},
        request::Request,
        state::EngineState,
    },
    model::{Actor, ConversationId, Entry, ListOptions, Masked, Origin, SearchHit},
    privacy::Vault,
    store::{self, Durability, Snapshot},
    text::one_line,
};

/// Each lease holds a file open, so one transaction erases at most this many conversations.
const ERASURE_CHUNK_SIZE: usize = 100;

pub struct ListedConversation {
    /// In a list with no search text, `snippet` is empty.
    pub hit: SearchHit,
    /// The user's last message. Empty unless the conversation is a fork and real values were requested.
    pub last_message: Masked,
    /// Empty unless real values were requested.
    pub vault: Vault,
}

#[derive(Default)]
pub struct Deletion {
    pub deleted: Vec<ConversationId>,
    /// Why each of the other conversations was kept.
    pub rejections: Vec<Error>,
}

/// A vault that only reveals.
pub(super) fn read_vault(snapshot: &Snapshot, id: &ConversationId) -> store::Result<Vault> {
    let mut vault = Vault::default();
    vault.extend(snapshot.read_real_values(id)?);
    Ok(vault)
}

/// As `read_vault`, but empty if none of `texts` can hold a placeholder.
pub(super) fn read_vault_for(
    snapshot: &Snapshot,
    id: &ConversationId,
    texts: &[&str],
) -> store::Result<Vault> {
    if texts.iter().any(|text| text.contains('[')) {
        read_vault(snapshot, id)
    } else {
        Ok(Vault::default())
    }
}

impl EngineHandle {
    /// The most recently used first. With `search_text`, only those that contain it.
    pub fn list_conversations(
        &self,
        search_text: Option<String>,
        options: ListOptions,
        reveal: bool,
    ) -> Reply<Vec<ListedConversation>> {
        self.run_read(move |snapshot| {
            let create_hit =
                |conversation| SearchHit { conversation, seq: None, snippet: Masked::default() };
            let hits = match search_text {
                Some(text) => snapshot.search_conversations(&text, options)?,
                None => snapshot.list_conversations(options)?.into_iter().map(create_hit).collect(),
            };
            let add_vault = |mut hit: SearchHit| {
                // A value may have been recognized only after the text was stored.
                if !reveal && !hit.snippet.is_empty() {
                    hit.snippet =
                        read_vault(snapshot, &hit.conversation.id)?.mask_known(&hit.snippet);
                }
                let id = &hit.conversation.id;
                let is_fork = reveal && hit.conversation.root_id.is_some();
                let entries = if is_fork { snapshot.read_intact_entries(id)? } else { vec![] };
                let last_message =
                    entries.into_iter().rev().find_map(|record| match record.entry {
                        Entry::User { text, .. } => Some(text),
                        _ => None,
                    });
                let last_message = last_message.unwrap_or_default();
                let texts = if reveal {
                    [hit.conversation.title.as_str(), &hit.snippet, &last_message]
                } else {
                    [""; 3]
                };
                Ok(ListedConversation {
                    vault: read_vault_for(snapshot, id, &texts)?,
                    hit,
                    last_message,
                })
            };
            hits.into_iter().map(add_vault).collect()
        })
    }

    /// With real values. Fails if there is no such conversation.
    pub fn read_title(&self, id: ConversationId) -> Reply<String> {
        self.run_read(move |snapshot| {
            let title = snapshot.get_summary(&id)?.title;
            Ok(read_vault_for(snapshot, &id, &[&title])?.reveal(&title).into_owned())
        })
    }

    /// The chat that was last used with this configuration.
    pub fn find_latest_conversation(&self) -> Reply<Option<ConversationId>> {
        self.run_task(async |state| {
            let origin = state.get_origin()?.clone();
            let canonical = match &origin {
                Origin::File(path) => path.canonicalize().ok().map(Origin::File),
                Origin::Sample | Origin::Team => None,
            };
            let find = move |snapshot: &Snapshot| match (
                snapshot.find_latest_conversation(&origin)?,
                canonical,
            ) {
                (None, Some(canonical)) => snapshot.find_latest_conversation(&canonical),
                (id, _) => crate::store::Result::Ok(id),
            };
            Ok(state.store.run_read(find).await?)
        })
    }

    /// The user's messages in the latest `chat_count` chats, oldest first, with real values.
    pub fn list_recent_messages(&self, chat_count: usize) -> Reply<Vec<String>> {
        self.run_read(move |snapshot| {
            let mut messages = vec![];
            for chat in snapshot
                .list_conversations(ListOptions { limit: chat_count, chats_only: true })?
                .iter()
                .rev()
            {
                let vault = read_vault(snapshot, &chat.id)?;
                for record in snapshot.read_intact_entries(&chat.id)? {
                    if let Entry::User { text, .. } = record.entry {
                        messages.push(vault.reveal(&text).into_owned());
                    }
                }
            }
            Ok(messages)
        })
    }

    /// The title is masked by the conversation's own configuration.
    pub fn rename_conversation(&self, id: ConversationId, title: String) -> Reply<()> {
        self.run_task(async move |state| {
            let metadata = state.store.run_read(move |snapshot| snapshot.get_metadata(&id)).await?;
            let mut vault = Vault::new(state.load_workspace(&metadata)?.workspace.detector.clone());
            let id = metadata.id;
            let result = state.store.run_write(Durability::Buffered, move |transaction| {
                transaction.get_metadata(&id)?;
                vault.extend(transaction.read_real_values(&id)?);
                let stored_count = vault.values().len();
                let title = vault.mask(&one_line(&title), &[]);
                transaction.add_real_values(&id, &vault.values()[stored_count..])?;
                transaction.set_title(&id, &title)
            });
            Ok(result.await?)
        })
    }

    /// Returns the forks and ancestors that keep their own copy of its text. Deleting a
    /// conversation again completes an erasure that was interrupted.
    pub fn delete_conversation(&self, id: ConversationId) -> Reply<Vec<ConversationId>> {
        self.run_task(async move |state| {
            let deletion = request_erasure(&state, vec![id.clone()], Timestamp::MAX).await?;
            if let Some(error) = deletion.rejections.into_iter().next() {
                return Err(error);
            }
            state.store.purge_deleted_data().await?;
            Ok(state
                .store
                .run_read(move |snapshot| snapshot.list_related_conversations(&id))
                .await?)
        })
    }

    /// Oldest first.
    pub fn list_conversations_before(&self, time: Timestamp) -> Reply<Vec<ConversationId>> {
        self.run_read(move |snapshot| Ok(snapshot.list_conversations_before(time)?))
    }

    /// Deletes every conversation that was last used before `time`, and can be deleted.
    pub fn prune_conversations(&self, time: Timestamp) -> Reply<Deletion> {
        self.run_task(async move |state| {
            let ids = state
                .store
                .run_read(move |snapshot| snapshot.list_conversations_before(time))
                .await?;
            let deletion = request_erasure(&state, ids, time).await?;
            state.store.purge_deleted_data().await?;
            Ok(deletion)
        })
    }

    /// Resolves once this process holds no write lock. It takes none until the result is dropped.
    pub fn pause_writes(&self) -> Reply<store::WritePause> {
        self.run_task(async |state| Ok(state.store.pause_writes().await))
    }
}

/// In a team a worker erases, since a member cannot change the audit.
async fn request_erasure(
    state: &EngineState,
    ids: Vec<ConversationId>,
    before: Timestamp,
) -> Result<Deletion> {
    let Some(team) = &state.team else {
        return erase_conversations(state, &ids, before, &state.get_user()).await;
    };
    let submission =
        Request::Erase { ids, before }.create_submission(None, None, state.options.interface);
    let (deleted, rejections): (Vec<ConversationId>, Vec<(Option<ConversationId>, String)>) =
        team.query_worker(submission).await?;
    let ids = deleted.clone();
    let delete_drafts = move |transaction: &store::Transaction| {
        ids.iter().try_for_each(|id| transaction.save_draft(id, Some(""), Some("")))
    };
    team.drafts.run_write(Durability::Buffered, delete_drafts).await?;
    let create_error = |(open_id, message): (Option<_>, _)| {
        open_id.map_or(Error::Other(message), |id| store::Error::OpenCalls(id).into())
    };
    Ok(Deletion { deleted, rejections: rejections.into_iter().map(create_error).collect() })
}

pub(in crate::engine) async fn erase_conversations(
    state: &EngineState,
    ids: &[ConversationId],
    before: Timestamp,
    user: &Actor,
) -> Result<Deletion> {
    let mut deletion = Deletion::default();
    for chunk in ids.chunks(ERASURE_CHUNK_SIZE) {
        let (ids, user) = (chunk.to_vec(), user.clone());
        let erasure = state.store.run_write(Durability::Synced, move |transaction| {
            transaction.erase_conversations(&ids, before, &user)
        });
        let erasure = erasure.await?;
        deletion.deleted.extend(erasure.deleted);
        deletion.rejections.extend(erasure.rejections.into_iter().map(Error::from));
    }
    Ok(deletion)
}

//! Branching a conversation at one of the user's messages.

use std::collections::BTreeSet;

use super::history::read_vault;
use crate::{
    engine::{
        attach::Attached,
        change::Change,
        error::{Error, Result},
        handle::{EngineHandle, Reply},
        journal::{Journal, StoredConversation},
        protocol::Draft,
        results,
        state::generate_conversation_id,
    },
    model::{Authorship, ConversationId, ConversationMetadata, Entry, Level, Masked},
    privacy::Vault,
    store::{CallList, Durability, Snapshot},
};

const LOST_CALLS: &str = "The record of some earlier calls is lost, and they may have taken \
    effect. Before any high-risk action, ask the person to check that it has not been taken \
    already.";

impl EngineHandle {
    /// The `seq` of each of the user's messages, up to any corrupt entry.
    pub fn list_fork_points(&self, id: ConversationId) -> Reply<Vec<usize>> {
        self.run_read(move |snapshot| {
            snapshot.get_metadata(&id)?;
            let records = snapshot.read_intact_entries(&id)?.into_iter();
            Ok(records
                .filter(|record| matches!(record.entry, Entry::User { .. }))
                .map(|record| record.seq)
                .collect())
        })
    }

    /// Copies what precedes the user's message at `seq` into a new conversation. Returns its id,
    /// and that message to edit or send again.
    ///
    /// The fork gets no call that could run, and no grant. It is told which high-risk calls ran.
    pub fn fork_conversation(
        &self,
        id: ConversationId,
        seq: usize,
    ) -> Reply<(ConversationId, Draft)> {
        self.run_task(async move |state| {
            // Tolerates corrupt rows, since a fork is the way on from a corrupt conversation.
            let read_parent = move |snapshot: &Snapshot| -> Result<_> {
                let (metadata, calls) =
                    (snapshot.get_metadata(&id)?, snapshot.list_readable_calls(&id)?.calls);
                Ok((
                    metadata,
                    snapshot.read_intact_entries(&id)?,
                    calls,
                    read_vault(snapshot, &id)?,
                ))
            };
            let (parent, records, calls, vault) = state.store.run_read(read_parent).await?;
            let Some(Entry::User { text, attachments, authorship }) =
                records.get(seq).map(|record| &record.entry)
            else {
                return Err(Error::Other("a fork begins at one of your own messages".into()));
            };
            let attachments =
                attachments.iter().filter_map(|file| Attached::from_stored(file, &vault)).collect();
            let authorship =
                Authorship::clone(authorship).map_texts(|text| vault.reveal(text).into());
            let draft = Draft { text: vault.reveal(text).into(), attachments, authorship };
            let fork_id = generate_conversation_id();
            let metadata = ConversationMetadata {
                root_id: Some(parent.get_root_id().clone()),
                model: parent.model.clone(),
                ..ConversationMetadata::new(
                    fork_id.clone(),
                    parent.origin.clone(),
                    parent.profile.clone(),
                )
            };
            let empty_vault =
                Vault::new(state.load_workspace(&metadata)?.workspace.detector.clone());
            let mut journal = Journal::new(
                state.store.clone(),
                StoredConversation::create_empty(metadata),
                empty_vault,
            );
            let job = move |change: &mut Change| {
                change.conversation.vault.extend(vault.values().iter().cloned());
                change.set_title_from(records.first().map(|record| &record.entry));
                let mut granted_tools = BTreeSet::new();
                for record in records.into_iter().take(seq) {
                    if let Entry::Granted { tool, .. } = &record.entry {
                        granted_tools.insert(tool.clone());
                    }
                    change.append_entry_at(record.entry, record.at)?;
                }
                for mut call in calls.into_iter().filter(|call| call.reply < seq) {
                    (call.id, call.inherited) = (change.generate_call_id()?, true);
                    call.conversation = change.conversation.metadata.id.clone();
                    change.insert_call(call)?;
                }
                granted_tools
                    .into_iter()
                    .try_for_each(|tool| change.append_entry(Entry::Revoked { tool }))?;
                change.append_notice(
                    Level::Info,
                    &format!("Forked from conversation {}.", parent.id),
                )?;
                append_earlier_actions(change, &parent)
            };
            journal.commit_change(Durability::Buffered, job).await?;
            Ok((fork_id, draft))
        })
    }
}

/// Tells the model of the high-risk calls that ran in any conversation with the same root.
fn append_earlier_actions(change: &mut Change, parent: &ConversationMetadata) -> Result<()> {
    let CallList { mut calls, corrupt } =
        change.transaction.list_high_risk_calls(parent.get_root_id())?;
    if !corrupt.is_empty() {
        change.append_entry(Entry::Note(Masked::exempt_value(LOST_CALLS.into())))?;
    }
    calls.retain(crate::model::Call::may_have_effect);
    // Other branches have placeholders of their own, which the note may use.
    for call in calls.iter().filter(|call| call.conversation != parent.id) {
        let (args, vault) = (call.get_masked_args().to_string(), &mut change.conversation.vault);
        let mut values = change.transaction.read_real_values(&call.conversation)?;
        values.retain(|value| {
            args.contains(&value.placeholder) && vault.placeholders(&value.placeholder).is_empty()
        });
        vault.extend(values);
    }
    results::actions_taken(&calls)
        .map_or(Ok(()), |note| change.append_entry(Entry::Note(Masked::exempt_value(note))))
}

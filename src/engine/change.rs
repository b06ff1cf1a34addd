//! One write transaction on a conversation. It runs on the store's writer thread.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    conversation::{ChangeSet, Conversation},
    error::Result,
};
use crate::{
    model::{Call, CallEvent, CallId, Entry, Level, LogRecord, Masked, ModelReply},
    privacy::{Vault, settled_len},
    random::generate_id,
    store::Transaction,
    text::{first_chars, one_line},
};

const TITLE_CHARS: usize = 80;
const CALL_ID_LENGTH: usize = 8;

pub(super) struct Change<'a> {
    pub transaction: &'a Transaction<'a>,
    /// As it was before this change, except for its vault.
    pub conversation: &'a mut Conversation,
    changes: ChangeSet,
    title: Option<Masked>,
}

impl<'a> Change<'a> {
    pub fn new(transaction: &'a Transaction<'a>, conversation: &'a mut Conversation) -> Self {
        Self { transaction, conversation, changes: ChangeSet::default(), title: None }
    }

    /// Stores the real values after the first `stored_value_count`, and the new version.
    /// `None` if the conversation did not change.
    pub fn finish_change(self, stored_value_count: usize) -> Result<Option<ChangeSet>> {
        let Self { transaction, conversation, changes, .. } = self;
        if changes.entries.is_empty() && changes.calls.is_empty() {
            return Ok(None);
        }
        let real_values = conversation.vault.values()[stored_value_count..].to_vec();
        transaction.add_real_values(&conversation.metadata.id, &real_values)?;
        if conversation.is_stored() {
            transaction.increment_version(&conversation.metadata)?;
        }
        Ok(Some(ChangeSet { version: conversation.metadata.version + 1, real_values, ..changes }))
    }

    pub fn mask_text(&mut self, text: &str) -> Masked {
        self.conversation.vault.mask(text, &[])
    }

    pub fn get_next_seq(&self) -> usize {
        self.conversation.entries.len() + self.changes.entries.len()
    }

    /// Gives a new conversation the title that `first_entry` would.
    pub fn set_title_from(&mut self, first_entry: Option<&Entry>) {
        self.title = first_entry.map(create_title);
    }

    pub fn append_entry(&mut self, entry: Entry) -> Result<()> {
        self.append_entry_at(entry, self.transaction.now)
    }

    pub fn append_entry_at(&mut self, entry: Entry, at: Timestamp) -> Result<()> {
        let record = LogRecord { seq: self.get_next_seq(), at, entry };
        let Conversation { metadata, vault, .. } = self.conversation;
        if record.seq == 0 {
            let title = self.title.take().unwrap_or_else(|| create_title(&record.entry));
            self.transaction.create_conversation(metadata, &title)?;
        }
        let masked = mask_model_output(&record.entry, vault);
        self.transaction.append_entry(&metadata.id, &record, masked.as_ref())?;
        self.changes.entries.push(Arc::new(record));
        Ok(())
    }

    pub fn append_notice(&mut self, level: Level, text: &str) -> Result<()> {
        let text = self.mask_text(text);
        self.append_entry(Entry::Notice { level, text })
    }

    pub fn generate_call_id(&self) -> Result<CallId> {
        loop {
            let id = generate_id(CALL_ID_LENGTH).into();
            if !self.transaction.has_call(&id)? {
                return Ok(id);
            }
        }
    }

    pub fn insert_call(&mut self, call: Call) -> Result<()> {
        self.transaction.insert_call(&self.conversation.metadata, &call)?;
        self.changes.calls.push(Arc::new(call));
        Ok(())
    }

    /// Stores the call's next state with its decisions and its audit record.
    pub fn apply_events(
        &mut self,
        mut call: Call,
        events: impl IntoIterator<Item = CallEvent>,
    ) -> Result<Arc<Call>> {
        let old_state = (!call.backlog.has_event).then(|| call.get_state());
        self.transaction.apply_call_events(&self.conversation.metadata, &mut call, events)?;
        let call = Arc::new(call);
        if old_state != Some(call.get_state()) {
            self.changes.transitions.push(call.clone());
        }
        self.changes.calls.push(call.clone());
        Ok(call)
    }
}

/// A reply with the personal data that the model itself wrote masked, if it wrote any. It may have
/// read that in an image or on the web.
fn mask_model_output(entry: &Entry, vault: &mut Vault) -> Option<Entry> {
    let (Entry::Reply(reply) | Entry::Discarded(reply)) = entry else { return None };
    let mut blocks = reply.content.to_vec();
    for (key, value) in blocks.iter_mut().filter_map(Value::as_object_mut).flatten() {
        if matches!(key.as_str(), "text" | "thinking" | "input" | "citations") {
            *value = vault.mask_json(value, &[]).into_inner();
        }
    }
    (blocks != *reply.content).then(|| {
        let masked = ModelReply { content: Masked::exempt_value(blocks), ..reply.clone() };
        if matches!(entry, Entry::Reply(_)) {
            Entry::Reply(masked)
        } else {
            Entry::Discarded(masked)
        }
    })
}

/// The start of the first message, with no placeholder cut in half.
fn create_title(first_entry: &Entry) -> Masked {
    let Entry::User { text, .. } = first_entry else { return Masked::default() };
    let start = first_chars(text.trim_start(), TITLE_CHARS);
    Masked::exempt_value(one_line(&start[..settled_len(start)]))
}

//! A conversation in memory, and what follows from its log and its calls. No I/O.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use super::{input_index::InputIndex, totals::Totals};
use crate::{
    model::{
        Call, CallState, ConversationMetadata, Entry, Level, LogRecord, ModelReply, RealValue,
        Risk, ToolChoice,
    },
    privacy::Vault,
};

/// The model name of a reply that `tools call` creates to carry its call.
pub(super) const MANUAL_CALL_MODEL: &str = "(by hand)";

/// The driver owns one, and each front end a replica that shares its entries and calls.
pub struct Conversation {
    pub metadata: ConversationMetadata,
    /// The model that the next request goes to.
    pub model: String,
    pub tool_choice: ToolChoice,
    pub entries: Vec<Arc<LogRecord>>,
    /// In the order in which they were proposed.
    pub calls: Vec<Arc<Call>>,
    pub vault: Vault,
    /// Filled by `find_sources`.
    pub(super) inputs: Mutex<InputIndex>,
    totals: Totals,
    grants: Vec<Grant>,
    prefix_digest: String,
}

#[derive(Clone)]
pub(super) struct Grant {
    pub tool: String,
    pub target: String,
    pub user_name: String,
}

/// What one commit, or one reload from the store, added to a conversation.
#[derive(Clone, Debug, Default)]
pub(super) struct ChangeSet {
    pub version: i64,
    pub entries: Vec<Arc<LogRecord>>,
    /// New calls, and new states of earlier ones.
    pub calls: Vec<Arc<Call>>,
    /// Those of `calls` that this process moved to a new state.
    pub transitions: Vec<Arc<Call>>,
    pub real_values: Vec<RealValue>,
    /// `real_values` is the whole list rather than an addition to it.
    pub replaces_real_values: bool,
}

impl Conversation {
    pub fn new(metadata: ConversationMetadata, vault: Vault) -> Self {
        Self {
            model: metadata.model.clone().unwrap_or_default(),
            metadata,
            tool_choice: ToolChoice::Auto,
            entries: vec![],
            calls: vec![],
            vault,
            totals: Totals::default(),
            inputs: Mutex::default(),
            grants: vec![],
            prefix_digest: String::new(),
        }
    }

    /// The replica's vault only reveals.
    pub(super) fn create_replica(&self) -> Self {
        let mut vault = Vault::default();
        vault.extend(self.vault.values().iter().cloned());
        Self {
            metadata: self.metadata.clone(),
            model: self.model.clone(),
            tool_choice: self.tool_choice.clone(),
            entries: self.entries.clone(),
            calls: self.calls.clone(),
            vault,
            totals: self.totals,
            inputs: Mutex::default(),
            grants: self.grants.clone(),
            prefix_digest: self.prefix_digest.clone(),
        }
    }

    /// Applies all but the real values. Returns the index of each of `changes.calls`.
    pub(super) fn apply_changes(&mut self, changes: &ChangeSet) -> Vec<usize> {
        self.metadata.version = changes.version;
        for record in &changes.entries {
            self.push_entry(record.clone());
        }
        changes.calls.iter().map(|call| self.put_call(call.clone())).collect()
    }

    pub fn push_entry(&mut self, record: Arc<LogRecord>) {
        self.totals.add_entry(&record.entry);
        match &record.entry {
            Entry::Granted { tool, target, by } => {
                self.grants.retain(|grant| grant.tool != *tool);
                self.grants.push(Grant {
                    tool: tool.clone(),
                    target: target.clone(),
                    user_name: by.clone(),
                });
            }
            Entry::Revoked { tool } => self.grants.retain(|grant| grant.tool != *tool),
            Entry::Prefix(digest) => self.prefix_digest.clone_from(digest),
            _ => {}
        }
        self.entries.push(record);
    }

    /// Adds a call or replaces its earlier state. Returns its index.
    pub fn put_call(&mut self, call: Arc<Call>) -> usize {
        self.totals.add_call(&call);
        if let Some(index) = self.find_call_index(&call) {
            let old_call = std::mem::replace(&mut self.calls[index], call);
            self.totals.remove_call(&old_call);
            return index;
        }
        self.calls.push(call);
        self.calls.len() - 1
    }

    pub(super) fn find_call_index(&self, call: &Call) -> Option<usize> {
        self.get_call_indices(call.reply).find(|&index| self.calls[index].id == call.id)
    }

    pub fn is_stored(&self) -> bool {
        self.metadata.version > 0
    }

    /// Constant time.
    pub fn get_totals(&self) -> Totals {
        self.totals
    }

    /// For the turn that contains the entry `seq`.
    pub fn get_turn_totals(&self, seq: usize) -> Totals {
        let mut totals = Totals::default();
        for record in self.get_turn(seq) {
            totals.add_entry(&record.entry);
            self.get_reply_calls(record.seq).iter().for_each(|call| totals.add_call(call));
        }
        totals
    }

    /// The size of the prompt and reply of the last round.
    pub fn get_context_tokens(&self) -> u64 {
        let token_count = self.entries.iter().rev().find_map(|record| match &record.entry {
            Entry::Reply(reply) => {
                Some(reply.context_tokens.unwrap_or(reply.usage.get_token_count()))
            }
            Entry::Compacted { usage, .. } => Some(usage.output_tokens),
            _ => None,
        });
        token_count.unwrap_or(0)
    }

    pub fn get_reply_calls(&self, seq: usize) -> &[Arc<Call>] {
        &self.calls[self.get_call_indices(seq)]
    }

    /// The range of `calls` that belongs to the reply at `seq`.
    pub fn get_call_indices(&self, seq: usize) -> Range<usize> {
        let start = self.calls.partition_point(|call| call.reply < seq);
        start..self.calls.partition_point(|call| call.reply <= seq)
    }

    /// The calls whose results the model has not been sent.
    pub fn get_open_calls(&self) -> &[Arc<Call>] {
        match self.find_last_sent_entry() {
            Some(LogRecord { seq, entry: Entry::Reply(_), .. }) => self.get_reply_calls(*seq),
            _ => &[],
        }
    }

    /// Whether one of the open calls is waiting or unknown.
    pub fn has_pending_calls(&self) -> bool {
        self.get_open_calls().iter().any(|call| call.is_pending())
    }

    /// Whether it holds nothing for the model: it is new, or its only message was excluded.
    pub fn is_blank(&self) -> bool {
        self.find_last_sent_entry().is_none()
    }

    /// Whether `Command::Continue` would advance the turn without a user's decision.
    pub fn is_unfinished(&self) -> bool {
        let open_calls = self.get_open_calls();
        self.needs_reply()
            || (!open_calls.is_empty() && !self.has_pending_calls())
            || open_calls.iter().any(|call| {
                call.get_state() == CallState::Checked && self.find_blocking_call(call).is_none()
            })
    }

    /// Whether it ends with a reply whose text was truncated.
    pub fn is_truncated(&self) -> bool {
        self.find_last_sent_entry().is_some_and(|last| matches!(last.entry, Entry::Reply(_)))
            && !self.needs_reply()
            && self.get_open_calls().is_empty()
            && self.find_last_error().is_some()
    }

    /// Whether the entry `seq` follows an `Entry::Question`.
    pub fn is_answer(&self, seq: usize) -> bool {
        self.entries
            .get(seq.wrapping_sub(1))
            .is_some_and(|record| matches!(record.entry, Entry::Question(_)))
    }

    /// The tools that are allowed for the rest of this conversation.
    pub fn list_granted_tools(&self) -> Vec<&str> {
        self.grants.iter().map(|grant| grant.tool.as_str()).collect()
    }

    pub(super) fn find_grant(&self, tool: &str) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.tool == tool)
    }

    /// The digest of the system prompt and tools that the retained thinking is bound to.
    pub(super) fn get_prefix_digest(&self) -> &str {
        &self.prefix_digest
    }

    pub fn find_call(&self, id: &str) -> Option<&Arc<Call>> {
        self.calls.iter().rfind(|call| *call.id == *id)
    }

    /// The unknown call of the same reply that a high-risk `call` must wait for.
    pub(super) fn find_blocking_call(&self, call: &Call) -> Option<&Call> {
        let mut siblings = self.get_reply_calls(call.reply).iter().map(Arc::as_ref);
        siblings.find(|other| {
            call.risk == Risk::High
                && (other.get_state() == CallState::Unknown
                    || (other.get_state() == CallState::Paused && other.risk == Risk::High))
                && other.id != call.id
        })
    }

    pub(super) fn describe_blocking_call(&self, call: &Call) -> Option<String> {
        let Call { id, tool, .. } = self.find_blocking_call(call)?;
        Some(format!("the outcome of call {id} ({tool}) is unknown; settle that first"))
    }

    /// Whether the next entry must be the model's.
    pub(super) fn needs_reply(&self) -> bool {
        match self.find_last_sent_entry().map(|record| &record.entry) {
            Some(Entry::Reply(reply)) => reply.paused,
            Some(Entry::Results(_)) => {
                self.find_answer_call().is_none()
                    && self
                        .find_last_reply()
                        .is_some_and(|(_, reply)| reply.model != MANUAL_CALL_MODEL)
            }
            Some(_) => true,
            None => false,
        }
    }

    /// The entries from the user's last message on.
    pub(super) fn get_last_turn(&self) -> &[Arc<LogRecord>] {
        self.get_turn(self.entries.len())
    }

    pub(super) fn get_last_turn_calls(&self) -> &[Arc<Call>] {
        let first_seq = self.get_last_turn().first().map_or(0, |record| record.seq);
        &self.calls[self.get_call_indices(first_seq).start..]
    }

    /// The entries after the last reply, newest first. The API has not accepted them yet.
    pub(super) fn iter_unanswered_entries(&self) -> impl Iterator<Item = &LogRecord> {
        self.entries
            .iter()
            .rev()
            .map(Arc::as_ref)
            .take_while(|record| !matches!(record.entry, Entry::Reply(_)))
    }

    /// The last reply since the user's last message, with its `seq`.
    pub(super) fn find_last_reply(&self) -> Option<(usize, &ModelReply)> {
        self.get_last_turn().iter().rev().find_map(|record| match &record.entry {
            Entry::Reply(reply) => Some((record.seq, reply)),
            _ => None,
        })
    }

    /// The call of a tool with no executor whose arguments answer the turn.
    pub(super) fn find_answer_call(&self) -> Option<&Arc<Call>> {
        let (seq, _) = self.find_last_reply()?;
        self.get_reply_calls(seq)
            .iter()
            .find(|call| call.is_answer && call.get_state() == CallState::Done)
    }

    /// The chosen tool with no executor, if the model called it this turn with no valid answer.
    pub(super) fn find_unanswered_tool(&self) -> Option<&str> {
        let ToolChoice::Tool(name) = &self.tool_choice else { return None };
        let was_called =
            self.get_last_turn_calls().iter().any(|call| call.is_answer && call.tool == *name);
        (was_called && self.find_answer_call().is_none()).then_some(name)
    }

    /// The error that ended the turn, if nothing has been sent since.
    pub(super) fn find_last_error(&self) -> Option<&str> {
        let first_seq = self.find_last_sent_entry().map_or(0, |record| record.seq);
        self.entries[first_seq..].iter().rev().find_map(|record| match &record.entry {
            Entry::Notice { level: Level::Error, text } => Some(text.as_str()),
            _ => None,
        })
    }

    /// The last message, reply or set of results that is sent to the model.
    pub(super) fn find_last_sent_entry(&self) -> Option<&LogRecord> {
        let mut excluded_seqs = vec![];
        self.entries.iter().rev().map(Arc::as_ref).find(|record| match record.entry {
            Entry::User { .. } => !excluded_seqs.contains(&record.seq),
            Entry::Reply(_) | Entry::Results(_) => true,
            Entry::ContentExcluded(seq) => {
                excluded_seqs.push(seq);
                false
            }
            _ => false,
        })
    }

    fn get_turn(&self, seq: usize) -> &[Arc<LogRecord>] {
        let is_message = |record: &Arc<LogRecord>| matches!(record.entry, Entry::User { .. });
        let (before, after) = self.entries.split_at(self.entries.len().min(seq + 1));
        let start = before.iter().rposition(is_message).unwrap_or(0);
        &self.entries
            [start..before.len() + after.iter().position(is_message).unwrap_or(after.len())]
    }
}

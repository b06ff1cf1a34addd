//! Which entries a new message replaces after a refusal. Pure.
//!
//! Refused content would be refused again in every later request. The log keeps it.

use std::collections::HashMap;

use serde_json::Value;

use super::conversation::Conversation;
use crate::model::Entry;

pub(super) const REMOVED_MESSAGE: &str =
    "[This message was removed, because its turn was refused.]";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Replacement {
    /// A message with no reply.
    Omit,
    /// Results, or a message that has a reply: the API requires something in their place.
    Placeholder,
}

/// The marker for a refusal by the model, which any content of the turn may have caused.
pub(super) fn mark_turn(conversation: &Conversation) -> Entry {
    let first_seq = conversation.get_last_turn().first().map_or(0, |record| record.seq);
    Entry::Refused { first_seq: first_seq.min(find_first_unanswered_seq(conversation)) }
}

/// The marker for a rejected request. The API has accepted everything up to the last reply.
pub(super) fn mark_unanswered_entries(conversation: &Conversation) -> Entry {
    Entry::Refused { first_seq: find_first_unanswered_seq(conversation) }
}

fn find_first_unanswered_seq(conversation: &Conversation) -> usize {
    let first = conversation.iter_unanswered_entries().last();
    first.map_or(conversation.entries.len(), |record| record.seq)
}

/// By `seq`, the messages and results that were refused and then followed by a new message.
pub(super) fn find_replaced_entries(conversation: &Conversation) -> HashMap<usize, Replacement> {
    let (mut replaced, mut refused_from) = (HashMap::new(), None);
    for record in &conversation.entries {
        match record.entry {
            Entry::Refused { first_seq } => {
                refused_from = Some(first_seq.min(refused_from.unwrap_or(record.seq)))
            }
            // A retry succeeded, perhaps with another model.
            Entry::Reply(_) => refused_from = None,
            Entry::User { .. } => {
                let mut message_replacement = Replacement::Omit;
                let first_seq = refused_from.take().unwrap_or(record.seq);
                for refused in conversation.entries[first_seq..record.seq].iter().rev() {
                    match refused.entry {
                        Entry::Reply(_) => message_replacement = Replacement::Placeholder,
                        Entry::User { .. } => {
                            _ = replaced.entry(refused.seq).or_insert(message_replacement)
                        }
                        Entry::Results(_) => {
                            _ = replaced.insert(refused.seq, Replacement::Placeholder)
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    replaced
}

/// Keeps the call's state and any edit, so that the model does not repeat an action that has run.
pub(super) fn create_placeholder_result(conversation: &Conversation, result: &Value) -> Value {
    let call = conversation.calls.iter().rfind(|call| result["tool_use_id"] == *call.tool_use_id);
    let state = call.map_or("unknown", |call| call.get_state().as_str());
    let edit = (call.and_then(|call| call.edited.as_deref()))
        .map_or_default(|edited| format!(" A person changed the arguments to {edited}."));
    let mut result = result.clone();
    result["content"] = format!(
        "[This result was removed, because its turn was refused. The call's state is {state}.{edit}]"
    )
    .into();
    result
}

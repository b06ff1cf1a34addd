//! Why a call exists: its request, its lookups, and other calls on the same customer or order.

use std::{cmp::Reverse, collections::HashSet};

use indexmap::IndexSet;
use serde_json::Value;

use super::{
    history::read_vault,
    inbox::{format_call, summarize_call},
    pending::load_context,
};
use crate::{
    engine::{
        error::Result,
        handle::{EngineHandle, Reply},
        ledger::PolicyContext,
    },
    model::{Call, CallContext, CallId, CallState, Entry, ListOptions, RelatedCall, Risk},
    privacy::Vault,
    store::Snapshot,
    text::first_chars,
};

const MAX_TEXT_CHARS: usize = 4000;
const MAX_LOOKUPS: usize = 6;
const MAX_KEYS: usize = 4;
const MAX_KEY_BYTES: usize = 100;
const MAX_RELATED_CALLS: usize = 8;
const SEARCH_OPTIONS: ListOptions = ListOptions { limit: 12, chats_only: false };
/// A field with one of these names, alone or before `_id`, identifies a customer or an order.
const SUBJECT_WORDS: [&str; 11] = [
    "customer",
    "order",
    "account",
    "user",
    "email",
    "ticket",
    "invoice",
    "charge",
    "payment",
    "recipient",
    "to",
];

impl EngineHandle {
    pub fn load_call_context(&self, id: CallId) -> Reply<CallContext> {
        self.run_cancellable(async move |state| {
            let read_call = move |snapshot: &Snapshot| -> Result<_> {
                let call = snapshot.get_call(&id)?;
                Ok((snapshot.get_metadata(&call.conversation)?, call))
            };
            let (metadata, call) = state.store.run_read(read_call).await?;
            let policy_context = load_context(&state, &metadata);
            state
                .store
                .run_read(move |snapshot| read_context(snapshot, &call, policy_context.as_ref()))
                .await
        })
    }
}

fn read_context(
    snapshot: &Snapshot,
    call: &Call,
    policy_context: Option<&PolicyContext>,
) -> Result<CallContext> {
    let vault = read_vault(snapshot, &call.conversation)?;
    let (mut context, mut request_seq) = (CallContext::default(), 0);
    let entries = snapshot.read_intact_entries(&call.conversation)?;
    for record in entries.iter().rev().filter(|record| record.seq <= call.reply) {
        match &record.entry {
            Entry::Reply(reply) if context.last_words.trim().is_empty() => {
                context.last_words = abbreviate_text(&vault.reveal(&reply.get_text()));
            }
            Entry::User { text, .. } => {
                (context.request, request_seq) = (abbreviate_text(&vault.reveal(text)), record.seq);
                break;
            }
            _ => {}
        }
    }
    let calls = snapshot.list_readable_calls(&call.conversation)?.calls;
    let lookups =
        calls.iter().filter(|it| is_lookup(it) && (request_seq..=call.reply).contains(&it.reply));
    context.lookups = lookups
        .rev()
        .take(MAX_LOOKUPS)
        .map(|it| (format_call(it), parse_result(it, &vault)))
        .collect();
    context.lookups.reverse();

    let keys = list_subject_keys(call, &calls, &vault);
    let (mut visited_ids, mut related) = (HashSet::new(), vec![]);
    for key in keys.iter().take(MAX_KEYS) {
        for hit in snapshot.search_messages(key, SEARCH_OPTIONS)? {
            let id = hit.conversation.id;
            if visited_ids.insert(id.clone()) {
                let (calls, vault) =
                    (snapshot.list_readable_calls(&id)?.calls, read_vault(snapshot, &id)?);
                let actions =
                    calls.iter().filter(|it| it.is_action() && !it.inherited && it.id != call.id);
                related.extend(
                    actions
                        .filter(|it| !list_subject_keys(it, &calls, &vault).is_disjoint(&keys))
                        .cloned(),
                );
            }
        }
    }
    related.sort_by_key(|call| Reverse(call.created));
    let describe = |call: &Call| {
        let tool = policy_context.and_then(|context| context.catalogue.get_any(&call.tool).ok());
        let evidence = snapshot.read_evidence(call).unwrap_or_default();
        let summary = summarize_call(call, tool.map(AsRef::as_ref), &evidence);
        RelatedCall { created: call.created, state: call.get_state(), summary }
    };
    context.related_calls = related.iter().take(MAX_RELATED_CALLS).map(describe).collect();
    Ok(context)
}

fn is_lookup(call: &Call) -> bool {
    call.risk == Risk::Low && call.get_state() == CallState::Done
}

fn abbreviate_text(text: &str) -> String {
    let start = first_chars(text, MAX_TEXT_CHARS);
    if start.len() < text.len() { format!("{start}… (cut short here)") } else { text.into() }
}

/// The result with real values: JSON if it is short and parses, and otherwise the start of its text.
fn parse_result(call: &Call, vault: &Vault) -> Value {
    let text = abbreviate_text(&call.get_result_text());
    vault.reveal_json(&serde_json::from_str(&text).unwrap_or(Value::String(text)))
}

/// The customer and order ids in the call's arguments, and in the single record that a lookup of
/// one of those ids returned.
fn list_subject_keys(call: &Call, siblings: &[Call], vault: &Vault) -> IndexSet<String> {
    let own_keys: IndexSet<_> = find_keys(&call.args).collect();
    let mut keys = own_keys.clone();
    for lookup in siblings
        .iter()
        .filter(|it| is_lookup(it) && find_keys(&it.args).any(|key| own_keys.contains(&key)))
    {
        match parse_result(lookup, vault) {
            Value::Array(rows) if rows.len() == 1 => keys.extend(find_keys(&rows[0])),
            record => keys.extend(find_keys(&record)),
        }
    }
    keys
}

fn find_keys(record: &Value) -> impl Iterator<Item = String> {
    record.as_object().into_iter().flatten().filter_map(|(name, value)| {
        let name = heck::ToSnakeCase::to_snake_case(name.as_str());
        let subject = ["_id", "_number", "_email"]
            .iter()
            .find_map(|it| name.strip_suffix(it))
            .unwrap_or(&name);
        let key = match value {
            Value::String(text) if (1..=MAX_KEY_BYTES).contains(&text.len()) => text.clone(),
            Value::Number(number) if number.is_u64() => number.to_string(),
            _ => return None,
        };
        SUBJECT_WORDS.contains(&subject).then_some(key)
    })
}

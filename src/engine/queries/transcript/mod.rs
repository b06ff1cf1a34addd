//! One whole conversation, as Markdown or JSON.

mod markdown;

use serde_json::{Value, json};

use super::history::read_vault;
use crate::{
    engine::{
        error::Error,
        handle::{EngineHandle, Reply},
    },
    model::{Call, ConversationId, ConversationSummary, LogRecord, create_json_line},
    privacy::Vault,
    store::{self, CallList},
};

pub struct Transcript {
    pub summary: ConversationSummary,
    pub entries: Vec<LogRecord>,
    calls: Vec<Call>,
    /// In a team, the member who wrote the messages.
    owner: Option<String>,
    /// Empty unless real values were requested.
    pub vault: Vault,
    /// The number of entries and calls that could not be read.
    corrupt_count: usize,
}

impl EngineHandle {
    /// Reads what it can of a corrupt conversation.
    pub fn read_transcript(&self, id: ConversationId, reveal: bool) -> Reply<Transcript> {
        self.run_read(move |snapshot| {
            let summary = snapshot.get_summary(&id)?;
            let (entries, corrupt_entry_count) = snapshot.read_masked_entries(&id)?;
            let CallList { mut calls, corrupt } = snapshot.list_readable_calls(&id)?;
            for call in calls.iter_mut().filter(|_| !reveal) {
                call.args = Value::clone(call.get_masked_args());
            }
            // A digest of a secret does not belong in an export.
            for call in &mut calls {
                call.credential = None;
            }
            let vault = if reveal { read_vault(snapshot, &id)? } else { Vault::default() };
            Ok(Transcript {
                owner: snapshot.get_metadata(&id)?.owner,
                summary,
                entries,
                calls,
                vault,
                corrupt_count: corrupt_entry_count + corrupt.len(),
            })
        })
    }
}

impl Transcript {
    /// Fails if part of the conversation could not be read.
    pub fn check_integrity(&self) -> Result<(), Error> {
        if self.corrupt_count == 0 {
            Ok(())
        } else {
            Err(store::Error::CorruptConversation(self.summary.id.clone()).into())
        }
    }

    /// The conversation, its entries, then its calls.
    pub fn iter_json_lines(&self) -> impl Iterator<Item = Value> {
        [self.create_heading()]
            .into_iter()
            .chain(self.iter_entry_lines())
            .chain(self.iter_call_lines())
    }

    pub fn to_json_document(&self) -> Value {
        let mut document = self.create_heading();
        document["entries"] = self.iter_entry_lines().collect();
        document["calls"] = self.iter_call_lines().collect();
        document
    }

    fn create_heading(&self) -> Value {
        self.vault.reveal_json(&self.summary.to_json_line())
    }

    fn iter_entry_lines(&self) -> impl Iterator<Item = Value> {
        self.entries.iter().map(|LogRecord { seq, at, entry }| {
            self.vault.reveal_json(&create_json_line(
                "entry",
                [json!({"seq": seq, "time": at}), json!(entry)],
            ))
        })
    }

    fn iter_call_lines(&self) -> impl Iterator<Item = Value> {
        (self.calls.iter()).map(|call| {
            create_json_line(
                "call",
                [json!({"args": call.args}), self.vault.reveal_json(&json!(call))],
            )
        })
    }
}

//! Appending records to the chain.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    model::{
        Call, ConversationMetadata,
        audit::{CallRecord, Event, Record},
        block::texts,
    },
    privacy::settled_len,
    store::{
        error::Result,
        sql::{Row, params},
        transaction::{Snapshot, Transaction},
    },
};

const EXCERPT_CHARS: usize = 400;
const HEAD_NAME: &str = "audit_head";

pub(super) const SELECT: &str =
    "select seq, record, hash, excerpt, at, conversation, call, tool, state, prose from audit";

/// The columns that repeat parts of a record, so that a filter need not parse it.
#[derive(Debug, PartialEq)]
pub(super) struct FilterColumns<'a> {
    pub at: i64,
    pub conversation: &'a str,
    pub call: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub state: Option<&'a str>,
}

impl<'a> FilterColumns<'a> {
    pub fn from_record(record: &'a Record) -> Self {
        let call = record.event.get_call();
        Self {
            at: record.at.as_millisecond(),
            conversation: &record.conversation,
            call: call.map(|call| &*call.id),
            tool: record.event.get_tool(),
            state: call.map(|call| call.state.as_str()),
        }
    }

    /// `row` is from `SELECT`.
    pub fn from_row(row: &'a dyn Row) -> Result<Self> {
        Ok(Self {
            at: row.get_column(4)?,
            conversation: row.get_text(5)?,
            call: row.get_text(6).ok(),
            tool: row.get_text(7).ok(),
            state: row.get_text(8).ok(),
        })
    }
}

/// The end of a chain.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    pub seq: i64,
    pub hash: String,
}

impl Default for Head {
    fn default() -> Self {
        Self { seq: 0, hash: "0".repeat(64) }
    }
}

impl Head {
    pub fn compute_next(&self, record: &str) -> Self {
        let hash = hex::encode(Sha256::new_with_prefix(&self.hash).chain_update(record).finalize());
        Self { seq: self.seq.saturating_add(1), hash }
    }
}

impl Snapshot<'_> {
    /// Stored apart from the records, so that a truncation is detected even after more are added.
    pub(super) fn get_audit_head(&self) -> Result<Head> {
        Ok(self.find_meta_value(HEAD_NAME)?.unwrap_or_default())
    }
}

impl Transaction<'_> {
    pub fn audit_event(&self, metadata: &ConversationMetadata, event: Event) -> Result<()> {
        self.append_record(Some(metadata), event, None)
    }

    /// For an event that concerns the whole history.
    pub fn audit_global_event(&self, event: Event) -> Result<()> {
        self.append_record(None, event, None)
    }

    pub(in crate::store) fn audit_call(
        &self,
        metadata: &ConversationMetadata,
        call: &Call,
    ) -> Result<()> {
        let text = texts(&call.result).next().unwrap_or(&call.reason);
        let end = text.char_indices().nth(EXCERPT_CHARS).map(|(end, _)| settled_len(&text[..end]));
        let excerpt = Some(&text[..end.unwrap_or(text.len())]).filter(|text| !text.is_empty());
        self.append_record(Some(metadata), Event::Call(CallRecord::from(call).into()), excerpt)
    }

    fn append_record(
        &self,
        metadata: Option<&ConversationMetadata>,
        mut event: Event,
        excerpt: Option<&str>,
    ) -> Result<()> {
        let free_text = self.replace_text_with_digests(event.get_args_mut());
        let free_text =
            (!free_text.is_empty()).then(|| serde_json::to_string(&free_text)).transpose()?;
        let record = Record {
            at: self.now,
            conversation: metadata.map_or_default(|metadata| metadata.id.clone()),
            config: metadata.map_or_default(|metadata| metadata.origin.to_string()),
            event,
            excerpt_digest: excerpt.map(|text| self.compute_digest(&[text])),
        };
        let json = serde_json::to_string(&record)?;
        // A team's database extends its chain itself.
        let head = if self.is_team() {
            Head::default()
        } else {
            self.get_audit_head()?.compute_next(&json)
        };
        let FilterColumns { at, conversation, call, tool, state } =
            FilterColumns::from_record(&record);
        self.db.execute_statement(
            "insert into audit values (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
            params![
                head.seq,
                at,
                conversation,
                call,
                tool,
                state,
                json,
                excerpt,
                free_text,
                head.hash
            ],
        )?;
        if self.is_team() { Ok(()) } else { self.set_meta_value(HEAD_NAME, &head) }
    }
}

//! What a conversation's append-only log holds.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{authorship::Authorship, masked::Masked, usage::Usage};

/// An entry with its position in the log.
#[derive(Clone, Debug, PartialEq)]
pub struct LogRecord {
    /// Counts from 0 within the conversation, with no gaps.
    pub seq: usize,
    pub at: Timestamp,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// What the person sent.
    User {
        text: Masked,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
        #[serde(default, skip_serializing_if = "is_typed")]
        authorship: Masked<Authorship>,
    },
    /// A whole reply. Its calls are rows of their own, which name this entry.
    Reply(ModelReply),
    /// A reply that was stopped, cut off or refused: kept to be read and paid for, never sent back.
    Discarded(ModelReply),
    /// A user's `/ask`. The `Discarded` entry that follows is its answer. Only the requests for
    /// answers hold either.
    Question(Masked),
    /// The `tool_result` blocks that answer the last reply, exactly as sent.
    Results(Masked<Vec<Value>>),
    /// Something that the program tells the model.
    Note(Masked),
    /// Something that the program tells the person. The model never sees it.
    Notice {
        level: Level,
        text: Masked,
    },
    /// From here on, `summary` stands in for the entries before `keep_from`.
    Compacted {
        summary: Masked,
        keep_from: usize,
        usage: Usage,
        cost: Option<Decimal>,
    },
    /// The system prompt and tools have this digest from here on. Earlier thinking is bound to
    /// another prefix, and is no longer sent.
    Prefix(String),
    /// The API refused the entry with this number: a message is no longer sent, and results only in brief.
    #[serde(rename = "withdrawn")]
    ContentExcluded(usize),
    /// The API or the model refused the entries from `first_seq` on. A retry sends them again, but
    /// a new message replaces them.
    Refused {
        first_seq: usize,
    },
    /// A user allowed `tool`, with the target and credential digested in `target`, for the rest of the conversation.
    Granted {
        tool: String,
        target: String,
        by: String,
    },
    Revoked {
        tool: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelReply {
    pub model: String,
    /// Content blocks as the API sent them.
    pub content: Masked<Vec<Value>>,
    /// The server paused the turn, and wants this reply back to go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    pub usage: Usage,
    /// US dollars; `None` when the price is unknown.
    pub cost: Option<Decimal>,
    pub millis: u64,
    /// The size of the prompt and this reply, where `usage` sums several model calls or attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u64>,
}

impl ModelReply {
    /// A reply for which no usage was reported.
    pub fn without_usage(model: &str, content: Masked<Vec<Value>>) -> Self {
        let (usage, cost) = (Usage::default(), Some(Decimal::ZERO));
        Self {
            model: model.into(),
            content,
            paused: false,
            usage,
            cost,
            millis: 0,
            context_tokens: None,
        }
    }

    /// The text blocks, joined.
    pub fn get_text(&self) -> String {
        let texts = self.content.iter().filter(|block| block["type"] == "text");
        texts.filter_map(|block| block["text"].as_str()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: Masked,
    /// A `text`, `image` or `document` block.
    pub block: Masked<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

fn is_typed(authorship: &Masked<Authorship>) -> bool {
    **authorship == Authorship::Typed
}

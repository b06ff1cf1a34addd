//! A conversation's metadata, and how lists and searches describe one.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{id::ConversationId, masked::Masked, origin::Origin};

#[derive(Clone, Debug, PartialEq)]
pub struct ConversationMetadata {
    pub id: ConversationId,
    /// For a fork, its first ancestor. All conversations with one root share their limits.
    pub root_id: Option<ConversationId>,
    pub origin: Origin,
    pub profile: Option<String>,
    /// The model that a user chose in place of the configuration's.
    pub model: Option<String>,
    pub mode: Mode,
    /// The number of committed changes: 0 until the conversation is stored.
    pub version: i64,
    /// In a team, the member who started it, once it has been read from the store.
    pub owner: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Chat,
    /// Holds `BATCH_KEY/ROW_NUMBER`.
    Batch(String),
    /// Created by `tools call`, with no model.
    ManualCall,
}

impl Mode {
    /// The stored name.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Batch(_) => "batch",
            Self::ManualCall => "trial",
        }
    }
}

impl ConversationMetadata {
    pub fn new(id: ConversationId, origin: Origin, profile: Option<String>) -> Self {
        Self {
            id,
            root_id: None,
            origin,
            profile,
            model: None,
            mode: Mode::Chat,
            version: 0,
            owner: None,
        }
    }

    pub fn get_root_id(&self) -> &ConversationId {
        self.root_id.as_ref().unwrap_or(&self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ConversationSummary {
    pub id: ConversationId,
    pub title: Masked,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub config: String,
    pub profile: Option<String>,
    /// A value of `Mode::as_str`.
    pub mode: String,
    #[serde(rename = "family")]
    pub root_id: Option<ConversationId>,
    /// The number of calls that are waiting, approved, running or unknown.
    #[serde(rename = "open_calls")]
    pub open_call_count: u32,
}

impl ConversationSummary {
    /// Its line in JSON output.
    pub fn to_json_line(&self) -> Value {
        create_json_line("conversation", [json!({"conversation": self.id}), json!(self)])
    }
}

/// One object with a `type` member and the members of both `parts`.
pub fn create_json_line(kind: &str, parts: [Value; 2]) -> Value {
    let mut line = serde_json::Map::from_iter([("type".into(), kind.into())]);
    for part in parts {
        if let Value::Object(members) = part {
            line.extend(members);
        }
    }
    line.into()
}

/// Which conversations a list or a search returns.
#[derive(Clone, Copy, Debug)]
pub struct ListOptions {
    pub limit: usize,
    /// Excludes batch rows and manual calls.
    pub chats_only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SearchHit {
    pub conversation: ConversationSummary,
    /// The entry that `snippet` is from.
    pub seq: Option<usize>,
    /// One line around the text, or around the placeholder of a real value that contains it.
    pub snippet: Masked,
}

//! The risk of a tool, and the policy's verdict on a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{evidence::Reading, quorum::Quorum};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Low,
    #[default]
    High,
}

impl Risk {
    /// As a person is shown it.
    pub const fn get_label(self) -> &'static str {
        match self {
            Self::Low => "low risk",
            Self::High => "HIGH RISK",
        }
    }
}

/// Ordered from the most lenient to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub action: Action,
    /// Every ground for `action`, the deciding one first. Never empty.
    pub grounds: Vec<Ground>,
    /// One for each limit on the tool.
    pub rooms: Vec<Room>,
    /// The real values outside the arguments that rules and limits read.
    #[serde(skip)]
    pub readings: Vec<Reading>,
    /// Whose approvals the call needs in a team, if it waits.
    #[serde(skip)]
    pub quorum: Quorum,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ground {
    /// What decided, for the record: "rule 2", "limit 1", "low risk", "repeat", "grant by ana".
    pub source: String,
    /// For a person and the model: "refunds over 20 need a person".
    pub reason: String,
}

impl Verdict {
    pub fn get_deciding_ground(&self) -> &Ground {
        &self.grounds[0]
    }
}

impl Ground {
    /// The `source` of a ground that reports a repeated call.
    pub const REPEAT: &str = "repeat";
    /// The `source` of a ground that reports an argument from free text.
    pub const FREE_TEXT: &str = "argument source";
    pub const FAILED_LOOKUP: &str = "lookup";

    pub fn is_from_free_text(&self) -> bool {
        self.source == Self::FREE_TEXT
    }

    pub fn new(source: &str, reason: &str) -> Self {
        Self { source: source.into(), reason: reason.into() }
    }

    pub fn is_repeat(&self) -> bool {
        self.source == Self::REPEAT
    }
}

/// A limit's state, as a line of the prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Room {
    /// "Today" or "This chat".
    pub label: String,
    /// "140.00 of 2,000.00 used, 1,860.00 left".
    pub text: String,
}

//! The states of a tool call.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallState {
    /// Valid and undecided: it is behind another call or a rate limit.
    Checked,
    Invalid,
    Denied,
    Waiting,
    /// The approval is committed, and the call has not started.
    Approved,
    Cancelled,
    Running,
    /// It has started, and its MCP server waits for a user's input. Users see it as `waiting`.
    Paused,
    Done,
    Failed,
    Unknown,
}

impl CallState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Checked => "checked",
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::Waiting | Self::Paused => "waiting",
            Self::Approved => "approved",
            Self::Cancelled => "cancelled",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }

    /// Whether no transition leaves this state.
    pub fn is_final(self) -> bool {
        self == Self::Done || self.is_unsuccessful()
    }

    /// Whether the call has ended without effect.
    pub fn is_unsuccessful(self) -> bool {
        matches!(self, Self::Invalid | Self::Denied | Self::Cancelled | Self::Failed)
    }

    /// Whether the call has not started, and still can.
    pub fn is_cancellable(self) -> bool {
        matches!(self, Self::Checked | Self::Waiting | Self::Approved)
    }

    /// Whether the call has taken effect, or may have. Limits and repeats count such calls.
    pub fn counts_toward_limits(self) -> bool {
        matches!(self, Self::Running | Self::Paused | Self::Done | Self::Unknown)
    }
}

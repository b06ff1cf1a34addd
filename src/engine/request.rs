//! What a team's members ask of its workers, and the responses. Both are stored as JSON.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::protocol::{Approval, DecisionRequest, Rejection};
use crate::{
    model::{CallId, ConversationId, Evidence, Interface, Masked},
    store::{ClaimedRequest, Submission},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// Evaluates and runs the calls of the open reply.
    Continue {
        is_message_queued: bool,
    },
    /// While no worker is alive, lists a call as waiting, so that it can be decided.
    Ask {
        groups: Vec<String>,
    },
    Decide(DecisionRequest),
    Cancel,
    /// Audits invalid calls, and what happened to the others without a worker.
    Record,
    /// The rules or the members have changed.
    Refresh,
    /// Audits a call that the API ran itself.
    ServerTool {
        tool: String,
        args: Masked<Value>,
    },
    Preview {
        edit: Option<Value>,
    },
    /// Runs the lookups of a call that is not made.
    Explain {
        tool: String,
        args: Value,
        profile: Option<String>,
    },
    Diagnose,
    /// `draft` is the text of a configuration to test in place of the published one.
    Backtest {
        draft: Option<String>,
        since: Option<Timestamp>,
    },
    Erase {
        ids: Vec<ConversationId>,
        before: Timestamp,
    },
    Import(Vec<ImportedCall>),
    Reconcile,
}

/// A high-risk call that ran from a member's local history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ImportedCall {
    pub id: CallId,
    pub tool: String,
    pub args: Value,
    pub evidence: Evidence,
    pub started: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Response {
    Done(Value),
    Rejected(Rejection),
    Failed(String),
}

impl Request {
    /// The database grants each kind to certain members.
    fn get_kind(&self) -> &'static str {
        match self {
            Self::Continue { .. } => "continue",
            Self::Ask { .. } => "ask",
            Self::Decide(DecisionRequest::Approve(Approval { edit: Some(_), .. })) => "edit",
            Self::Decide(DecisionRequest::Approve(_)) => "approve",
            Self::Decide(DecisionRequest::Deny { .. }) => "deny",
            Self::Decide(DecisionRequest::Resolve { .. }) => "resolve",
            Self::Decide(DecisionRequest::Retry(_)) => "retry",
            Self::Decide(DecisionRequest::Answer { .. }) => "answer",
            Self::Cancel => "cancel",
            Self::Record => "record",
            Self::Refresh => "refresh",
            Self::ServerTool { .. } => "server_tool",
            Self::Preview { .. } => "preview",
            Self::Explain { .. } => "explain",
            Self::Diagnose => "diagnose",
            Self::Backtest { .. } => "backtest",
            Self::Erase { .. } => "erase",
            Self::Import(_) => "import",
            Self::Reconcile => "reconcile",
        }
    }

    pub fn create_submission(
        &self,
        conversation: Option<ConversationId>,
        call: Option<CallId>,
        interface: Interface,
    ) -> Submission {
        let note = match self {
            Self::Decide(DecisionRequest::Deny { reason }) => reason.trim().into(),
            Self::Ask { groups } => serde_json::json!(groups).to_string(),
            _ => String::new(),
        };
        let payload = serde_json::json!(self).to_string();
        Submission { kind: self.get_kind(), conversation, call, interface, note, payload }
    }

    /// The database has authorised the kind, so a payload of another kind is refused.
    pub fn parse_payload(claimed: &ClaimedRequest) -> Result<Self, String> {
        let request = serde_json::from_str::<Self>(&claimed.payload).ok();
        request.filter(|request| request.get_kind() == claimed.kind).ok_or_else(|| {
            format!(
                "the worker cannot read this `{}` request. Use the worker's version of Countersign",
                claimed.kind
            )
        })
    }
}

impl Response {
    /// A response that has been deleted counts as `Done`: the call's state shows what happened.
    pub fn parse_text(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or(Self::Done(Value::Null))
    }
}

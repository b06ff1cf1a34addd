//! The JSON lines that scripts read: on standard output, and in a batch's results.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::protocol::{Status, TurnEnd};
use crate::{
    model::{Call, CallId, CallState, ConversationId, InputKind, Usage},
    privacy::Vault,
};

/// A call's current state, with real values.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "call")]
pub struct CallLine {
    pub id: CallId,
    pub conversation: ConversationId,
    pub tool: String,
    pub args: Value,
    pub state: CallState,
    pub reason: String,
    pub tool_use_id: String,
    pub created_at: Timestamp,
    /// `None` unless it is waiting.
    pub expires_at: Option<Timestamp>,
    pub requester: Option<String>,
    pub approvals: Vec<ApprovalLine>,
    /// Empty once it has ended.
    pub warnings: Vec<String>,
    /// The question of the call's MCP server, while the call waits for its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_request: Option<InputRequestLine>,
}

#[derive(Clone, Debug, Serialize)]
pub struct InputRequestLine {
    pub server: String,
    pub message: String,
    #[serde(flatten)]
    pub kind: InputKind,
}

#[derive(Clone, Debug, Serialize)]
pub struct ApprovalLine {
    pub by: String,
    pub at: Timestamp,
}

impl CallLine {
    pub fn new(call: &Call, vault: &Vault) -> Self {
        let state = call.get_state();
        let reason = match (state, &call.resolution, &call.decision) {
            _ if !call.backlog.note.is_empty() => &call.backlog.note,
            _ if !call.reason.is_empty() => call.reason.as_str(),
            (CallState::Checked, ..) if call.backlog.is_unverified => {
                "no worker has checked it yet"
            }
            (CallState::Checked, ..) => "it runs or asks once the calls ahead of it are settled",
            (CallState::Failed, Some(_), _) => "a person found that it did not happen",
            (_, Some(decision), _) | (_, _, Some(decision)) => &decision.note,
            _ => "",
        };
        let approvals =
            call.list_approvals().into_iter().map(|(by, at)| ApprovalLine { by: by.into(), at });
        let warnings = call.warnings.iter().filter(|_| !state.is_final());
        Self {
            id: call.id.clone(),
            conversation: call.conversation.clone(),
            tool: call.tool.clone(),
            args: call.args.clone(),
            state: if state == CallState::Paused { CallState::Waiting } else { state },
            input_request: call.get_input_request().map(|request| InputRequestLine {
                server: request.server.clone(),
                message: request.message.clone(),
                kind: request.kind.clone(),
            }),
            reason: vault.reveal(reason).into(),
            tool_use_id: call.tool_use_id.clone(),
            created_at: call.created,
            expires_at: call.expires_at.filter(|_| state == CallState::Waiting),
            requester: call.requester.clone(),
            approvals: approvals.collect(),
            warnings: warnings.map(|warning| warning.message.clone()).collect(),
        }
    }
}

/// A turn's last line.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename = "end")]
pub struct EndLine {
    pub conversation: Option<ConversationId>,
    pub status: &'static str,
    pub text: String,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl EndLine {
    pub fn new(conversation: Option<ConversationId>, end: TurnEnd) -> Self {
        let status = end.status.as_str();
        let error = match end.status {
            Status::Failed { message, .. } | Status::Incomplete { message, .. } => Some(message),
            Status::Done | Status::Waiting => None,
        };
        Self { conversation, status, text: end.text, usage: end.usage, error }
    }
}

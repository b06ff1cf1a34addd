//! A call's fields, and what follows from them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    backlog::Backlog,
    block::texts,
    call_state::CallState,
    decision::{Actor, Decision},
    id::{CallId, ConversationId, TargetDigest},
    input_request::{InputExchange, InputRequest},
    masked::Masked,
    quorum::{Quorum, Vote},
    verdict::Risk,
    warning::Warning,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub conversation: ConversationId,
    /// The sequence number of the entry that holds its reply.
    pub reply: usize,
    pub tool_use_id: String,
    pub tool: String,
    pub risk: Risk,
    /// The tool's target when the call was proposed.
    pub target: TargetDigest,
    /// The tool has no executor: the arguments are the turn's answer.
    #[serde(rename = "answers")]
    pub is_answer: bool,
    /// The exact arguments that run. They hold real values, so the store keeps them apart.
    #[serde(skip)]
    pub args: Value,
    /// The arguments as the model gave them.
    pub proposed: Masked<Value>,
    /// The arguments as a user changed them.
    pub edited: Option<Masked<Value>>,
    /// The kinds of masked value in the arguments.
    pub masked_kinds: Vec<String>,
    /// Only `apply_event` writes it.
    pub(super) state: CallState,
    /// Why it waits, was denied or is invalid, or its error.
    pub reason: Masked,
    pub decision: Option<Decision>,
    /// The decision that resolved or retried an unknown outcome.
    #[serde(rename = "settlement")]
    pub resolution: Option<Decision>,
    /// The earlier call that this one repeats.
    pub repeat_of: Option<CallId>,
    /// `text` and `image` blocks.
    pub result: Masked<Vec<Value>>,
    /// The SQL, URL or command line that ran.
    #[serde(rename = "became")]
    pub rendered_request: Masked,
    pub idempotency_key: String,
    pub attempts: u32,
    pub created: Timestamp,
    /// The start of the latest attempt.
    pub started: Option<Timestamp>,
    #[serde(rename = "millis")]
    pub duration_millis: Option<u64>,
    /// The token count of the round that proposed it.
    pub round_tokens: u64,
    /// A fork's read-only copy of an ancestor's call. It never runs, counts or waits.
    pub inherited: bool,

    /// The user whose conversation proposed it. Format 1 did not record one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requester: Option<String>,
    /// A digest of the tool's credentials when the call was proposed or last started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// The number of approved edits. A decision holds for one revision.
    #[serde(default)]
    pub revision: u32,
    /// When the call is cancelled, if it is still waiting then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// The warnings at its last evaluation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// The ground sources and warning keys that the approval covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acknowledged: Vec<String>,
    /// The start of the first attempt, once there is a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_started: Option<Timestamp>,
    /// The number of questions that its MCP server has asked. An answer holds for one of them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub question_count: u32,
    /// It holds real values, so the store keeps it apart. `None` once the call has ended.
    #[serde(skip)]
    pub input: Option<Box<InputExchange>>,
    /// A list of sentences about the values outside the arguments that its latest verdict read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readings: Option<Masked<Value>>,

    /// In a team, whose approvals it needs, once it has needed any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
    /// In a team, the votes on its current arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    /// In a team, the members who have changed its arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editors: Vec<String>,
    /// In a team, until when an attempt whose outcome has not been observed may still act.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_act_until: Option<Timestamp>,
    #[serde(skip)]
    pub backlog: Backlog,
}

impl Call {
    /// A `checked` high-risk call with no arguments. The caller sets the other fields.
    pub fn new(id: CallId, conversation: ConversationId, tool: &str, created: Timestamp) -> Self {
        Self {
            id,
            conversation,
            reply: 0,
            tool_use_id: String::new(),
            tool: tool.into(),
            risk: Risk::High,
            target: TargetDigest::default(),
            is_answer: false,
            args: Value::Null,
            proposed: Masked::default(),
            edited: None,
            masked_kinds: vec![],
            state: CallState::Checked,
            reason: Masked::default(),
            decision: None,
            resolution: None,
            repeat_of: None,
            result: Masked::default(),
            rendered_request: Masked::default(),
            idempotency_key: String::new(),
            attempts: 0,
            created,
            started: None,
            duration_millis: None,
            round_tokens: 0,
            inherited: false,
            requester: None,
            credential: None,
            revision: 0,
            expires_at: None,
            warnings: vec![],
            acknowledged: vec![],
            first_started: None,
            question_count: 0,
            input: None,
            readings: None,
            quorum: None,
            votes: vec![],
            editors: vec![],
            may_act_until: None,
            backlog: Backlog::default(),
        }
    }

    pub fn get_state(&self) -> CallState {
        self.state
    }

    /// A user's decision, whose grounds are the call's reason to need one.
    pub fn create_decision(&self, user: Actor, note: Masked, at: Timestamp) -> Decision {
        Decision { grounds: self.reason.clone(), ..Decision::new(user, note, at) }
    }

    /// The arguments that run, as the record shows them.
    pub fn get_masked_args(&self) -> &Masked<Value> {
        self.edited.as_ref().unwrap_or(&self.proposed)
    }

    /// The question that a paused call waits at.
    pub fn get_input_request(&self) -> Option<&InputRequest> {
        self.input.as_ref().filter(|_| self.state == CallState::Paused).map(|input| &input.request)
    }

    /// Whether it needs a user's decision: it is waiting, paused or unknown.
    pub fn is_pending(&self) -> bool {
        !self.inherited
            && matches!(self.state, CallState::Waiting | CallState::Paused | CallState::Unknown)
    }

    /// Whether it is approved or running, which requires the conversation's lease.
    pub fn is_in_progress(&self) -> bool {
        !self.inherited && matches!(self.state, CallState::Approved | CallState::Running)
    }

    pub fn is_waiting_or_approved(&self) -> bool {
        !self.inherited && matches!(self.state, CallState::Waiting | CallState::Approved)
    }

    pub fn is_open(&self) -> bool {
        self.is_pending() || self.is_in_progress()
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        !self.inherited
            && self.state == CallState::Waiting
            && self.expires_at.is_some_and(|expires_at| expires_at <= now)
    }

    /// Whether it is high-risk and has an executor.
    pub fn is_action(&self) -> bool {
        self.risk == Risk::High && !self.is_answer
    }

    /// Whether it is high-risk and has taken effect, or may have.
    pub fn may_have_effect(&self) -> bool {
        self.risk == Risk::High && self.state.counts_toward_limits()
    }

    pub fn is_running_high_risk(&self) -> bool {
        self.risk == Risk::High && self.state == CallState::Running
    }

    /// The user's decision that let it run, if there is one.
    pub fn get_approval(&self) -> Option<&Decision> {
        let is_approved = self.state == CallState::Approved
            || (self.attempts > 0
                && !matches!(self.state, CallState::Denied | CallState::Cancelled));
        self.decision.as_ref().filter(|decision| is_approved && decision.actor.is_user())
    }

    /// The text blocks of the result, joined by line breaks.
    pub fn get_result_text(&self) -> String {
        texts(&self.result).collect::<Vec<_>>().join("\n")
    }
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &u32) -> bool {
    *count == 0
}

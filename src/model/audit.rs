//! The records of the audit chain, and the parameters and results of audit queries.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    call::Call,
    call_state::CallState,
    decision::Decision,
    id::{CallId, ConversationId},
    masked::Masked,
    member::Role,
    quorum::Vote,
    verdict::Risk,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    /// Empty for an event that concerns the whole history, as is `config`.
    pub conversation: ConversationId,
    pub config: String,
    pub event: Event,
    /// Salted, so that an erased excerpt cannot be guessed from it.
    pub excerpt_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A call reached a new state. Each record holds the whole call.
    Call(Box<CallRecord>),
    /// `tool` ran as a lookup of `call`, which is empty for an explanation.
    Preview {
        call: CallId,
        tool: String,
        args: Masked<Value>,
        by: String,
    },
    /// The API ran one of its own tools, such as a web search.
    ServerTool {
        tool: String,
        args: Masked<Value>,
    },
    Granted {
        tool: String,
        by: String,
    },
    Revoked {
        tool: String,
        by: String,
    },
    /// The conversation was deleted, with its excerpts and free text.
    Erased {
        by: String,
    },
    /// The history was found to lack calls that had run.
    Restored {
        lost_call_count: usize,
    },
    Reconciled {
        by: String,
    },
    /// An admin gave `name` a role in the team.
    MemberAdded {
        by: String,
        name: String,
        role: Role,
        groups: Vec<String>,
    },
    MemberRemoved {
        by: String,
        name: String,
    },
    /// An admin published a configuration, whose text has the SHA-256 `digest`.
    Published {
        by: String,
        version: i64,
        digest: String,
    },
    /// A worker that was taken for dead reported an outcome after the attempt had been settled or retried.
    LateOutcome {
        call: CallId,
        attempt: u32,
        outcome: String,
    },
    /// A member added calls from a local history to the team's limits and repeats.
    Imported {
        by: String,
        call_count: usize,
    },
}

impl Event {
    pub fn get_tool(&self) -> Option<&str> {
        match self {
            Self::Call(call) => Some(&call.tool),
            Self::Preview { tool, .. }
            | Self::ServerTool { tool, .. }
            | Self::Granted { tool, .. }
            | Self::Revoked { tool, .. } => Some(tool),
            _ => None,
        }
    }

    pub fn get_call(&self) -> Option<&CallRecord> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    /// Every value that may hold erasable free text.
    pub fn get_args_mut(&mut self) -> Vec<&mut Masked<Value>> {
        match self {
            Self::Call(call) => call.get_args_mut(),
            Self::Preview { args, .. } | Self::ServerTool { args, .. } => vec![args],
            _ => vec![],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub id: CallId,
    pub tool: String,
    pub risk: Risk,
    pub state: CallState,
    pub proposed: Masked<Value>,
    pub edited: Option<Masked<Value>>,
    pub decision: Option<Decision>,
    #[serde(rename = "settlement")]
    pub resolution: Option<Decision>,
    pub attempts: u32,
    pub started: Option<Timestamp>,
    #[serde(rename = "millis")]
    pub duration_millis: Option<u64>,
    pub round_tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readings: Option<Masked<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requester: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub editors: Vec<String>,
}

impl From<&Call> for CallRecord {
    fn from(call: &Call) -> Self {
        Self {
            id: call.id.clone(),
            tool: call.tool.clone(),
            risk: call.risk,
            state: call.get_state(),
            proposed: call.proposed.clone(),
            edited: call.edited.clone(),
            decision: call.decision.clone(),
            resolution: call.resolution.clone(),
            attempts: call.attempts,
            started: call.started,
            duration_millis: call.duration_millis,
            round_tokens: call.round_tokens,
            readings: call.readings.clone(),
            requester: call.requester.clone(),
            votes: call.votes.clone(),
            editors: call.editors.clone(),
        }
    }
}

impl CallRecord {
    /// The arguments as they ran, or would run.
    pub fn get_args(&self) -> &Value {
        self.edited.as_ref().unwrap_or(&self.proposed)
    }

    pub fn get_args_mut(&mut self) -> Vec<&mut Masked<Value>> {
        [&mut self.proposed].into_iter().chain(&mut self.edited).chain(&mut self.readings).collect()
    }
}

/// A record with its position in the chain.
#[derive(Clone, Debug)]
pub struct Link {
    pub seq: i64,
    pub hash: String,
    pub record: Record,
    /// The start of the result, or the reason why there is none.
    pub excerpt: Option<String>,
}

/// Every condition that is given must hold.
#[derive(Debug, Default)]
pub struct Filter {
    /// A name or a glob.
    pub tool: Option<String>,
    pub state: Option<CallState>,
    pub conversation: Option<ConversationId>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    /// Searched in the arguments, the decider, the reason, the excerpt and their real values.
    pub text: Option<String>,
    /// Selects every record, rather than the last of each call.
    pub all_records: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Group {
    pub day: Date,
    pub tool: String,
    /// `None` for undecided calls.
    pub by: Option<String>,
    /// The `currency` argument, since amounts in different currencies do not add up.
    pub currency: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    #[serde(rename = "calls")]
    pub call_count: u64,
    pub states: BTreeMap<&'static str, u64>,
    /// Of the calls that are done.
    pub amount: Option<Decimal>,
    /// Of the calls that are running or unknown.
    pub amount_in_doubt: Option<Decimal>,
    /// The number of calls whose amount is masked, not a number, or too large to add exactly.
    #[serde(rename = "unsummed")]
    pub unsummed_count: u64,
}

#[derive(Debug)]
pub struct Verification {
    pub record_count: i64,
    /// The hash of the last record, which covers all earlier ones.
    pub head: String,
    /// Empty if the audit is intact.
    pub violations: Vec<String>,
}

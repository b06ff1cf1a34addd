//! The commands that a front end sends to a conversation, and the events that it receives.

use std::time::Instant;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attach::Attached;
use crate::model::{Authorship, CallId, InputResponse, Progress, ToolChoice, Usage};

/// A message as the user wrote it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    pub text: String,
    pub attachments: Vec<Attached>,
    pub authorship: Authorship,
}

impl From<&str> for Draft {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub enum Command {
    /// Starts a turn. During a turn, or while calls are pending, the message is queued.
    Send(Draft),
    /// Resumes after the round limit, an error, a stop or a crash.
    Continue,
    /// Cancels waiting calls, tells the model of any unknown outcome, and sends what is queued.
    SkipPendingCalls,
    /// Stops the reply and running tools, cancels waiting calls, and returns queued messages.
    Stop,
    /// As `Stop`, but does nothing while a call waits or a high-risk call runs. While a question
    /// is being answered, stops only that.
    StopReply,
    /// Asks the model a question. No tool runs for the answer, and waiting calls stay waiting.
    Ask(String),
    /// Stops the reply and running tools. Waiting calls stay waiting.
    Shutdown,
    /// As `Shutdown`, but a running high-risk call is not interrupted.
    ShutdownGracefully,
    Decide {
        call: CallId,
        request: DecisionRequest,
    },
    DenyAll {
        reason: String,
    },
    /// Ends a grant made by `Approval::grant`.
    Revoke {
        tool: String,
    },
    /// Runs one tool through the rules, with no model.
    CallTool {
        tool: String,
        args: Value,
    },
    Compact,
    SetModel(String),
    SetToolChoice(ToolChoice),
    /// Takes up a reloaded configuration now rather than at the next turn.
    RefreshSettings,
}

/// A user's decision about a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionRequest {
    Approve(Approval),
    Deny {
        reason: String,
    },
    /// States the outcome of an unknown call.
    Resolve {
        happened: bool,
        note: String,
    },
    /// Runs an unknown call again, with the same idempotency key.
    Retry(Confirmation),
    /// Continues a paused call. `question_number` is its `question_count` when it was shown.
    Answer {
        question_number: u32,
        response: InputResponse,
    },
}

impl DecisionRequest {
    pub fn starts_call(&self) -> bool {
        matches!(self, Self::Approve(_) | Self::Retry(_) | Self::Answer { .. })
    }

    pub(super) fn get_note(&self) -> &str {
        match self {
            Self::Approve(Approval { note, .. })
            | Self::Deny { reason: note }
            | Self::Resolve { note, .. } => note,
            Self::Retry(_) => "retried with the same idempotency key",
            Self::Answer { .. } => "",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Approval {
    /// The arguments to run instead of the model's, with real values.
    pub edit: Option<Value>,
    pub note: String,
    pub confirmation: Confirmation,
    /// Also allows this tool for the rest of the conversation.
    pub grant: bool,
}

/// What the user has explicitly accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirmation {
    /// Any warning rejects the decision.
    #[default]
    None,
    /// `--confirm`.
    AllWarnings,
    /// What a prompt displayed. Another revision, ground or warning rejects the decision.
    Reviewed {
        revision: u32,
        /// Ground sources, and the keys of the warnings that were confirmed.
        acknowledged: Vec<String>,
    },
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The log has a new entry with this `seq`. A `Reply` or `Discarded` replaces what was streaming.
    Entry(usize),
    /// The call at this index of `Conversation::calls` is new or has changed.
    Call(usize),
    /// The model, the tool choice or the configuration has changed.
    Settings,
    /// Part of the reply that is streaming.
    Stream(Progress),
    /// `Activity::Requesting` also means that a new reply starts, which voids what was streamed.
    Activity(Activity),
    /// The messages that are queued now.
    Queue(Vec<Draft>),
    /// A message that was neither sent nor stored. It belongs back in the input.
    Unsent(Draft),
    /// A command was not carried out.
    Rejected(Rejection),
    /// The engine is idle until the next command.
    Ended(TurnEnd),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    Idle,
    StartingServers,
    Requesting,
    Compacting,
    RunningTools,
    /// A tool's `rate_per_minute` delays a call.
    Delayed {
        until: Instant,
    },
    /// A high-risk call has ended, and another process's write lock delays storing its outcome.
    WaitingForWriteLock,
    /// Another process holds this conversation's lease. Its entries and calls still arrive.
    BusyElsewhere,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    #[error(
        "another Countersign is working in this conversation; it can be read, and used again \
         when that one is done"
    )]
    Busy,
    /// The call has these warnings, which the decision did not confirm.
    #[error("nothing ran, because the call has a warning: {0}")]
    UnconfirmedWarning(String),
    /// The call still needs a decision.
    #[error("{0}")]
    StillPending(String),
    #[error("{0}")]
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TurnEnd {
    pub status: Status,
    /// The text of the last reply, or the arguments of a tool with no executor, with real values.
    pub text: String,
    /// Since the user's last message.
    pub usage: Usage,
    pub cost: Option<Decimal>,
}

impl TurnEnd {
    /// For a turn that made no request.
    pub fn without_usage(status: Status) -> Self {
        Self { status, text: String::new(), usage: Usage::default(), cost: Some(Decimal::ZERO) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    /// A call is waiting or unknown.
    Waiting,
    /// The turn ended, but these high-risk calls were not carried out.
    Incomplete {
        calls: Vec<CallId>,
        message: String,
    },
    /// The log holds the same message as a notice, if it could be written.
    Failed {
        kind: Failure,
        message: String,
    },
}

impl Status {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Waiting => "waiting",
            Self::Incomplete { .. } => "incomplete",
            Self::Failed { .. } => "failed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `max_rounds` was reached. `Command::Continue` goes on.
    RoundCap,
    CostCap,
    Stopped,
    /// No key or endpoint, or an error in the configuration.
    Setup,
    /// Every other conversation would fail alike: a spend limit, an unwritable history.
    Fatal,
    /// The endpoint rejected the key. Every other conversation would fail alike.
    Unauthenticated,
    /// The request failed. `Command::Continue` sends it again.
    Request,
    /// The reply was truncated, refused or not what the tool choice required.
    Reply,
}

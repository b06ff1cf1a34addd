//! The turn's inputs and effects.

use rust_decimal::Decimal;
use serde_json::Value;

use crate::{
    engine::protocol::{DecisionRequest, Draft, Failure, Status},
    model::{CallId, Risk},
};

#[derive(Debug)]
pub enum Input {
    Send(Draft),
    Continue,
    SkipPendingCalls,
    Stop,
    StopReply,
    Ask(String),
    Answered,
    Shutdown(GracePeriod),
    Decide(CallId, DecisionRequest),
    Revoke(String),
    CallTool(String, Value),
    Compact,
    /// The configuration file has changed.
    Reconfigured,
    /// The configuration is valid, and each of its servers is ready or has failed.
    Prepared,
    /// A user's decision on a call of the open reply is committed.
    Decided,
    Started(CallId, Risk),
    Finished(CallId),
    /// A rate delays the call. A retry is not committed until it starts, so it is handed back.
    Delayed(CallId, Risk, Option<DecisionRequest>),
    DelayElapsed(CallId),
    /// The manual call is stored. Before this, only its required lookup may have been.
    ManualCallStored,
    /// A team member's request is queued for the workers.
    RequestSubmitted,
    /// With `is_abandoned`, a request stays queued because no worker is alive.
    WorkerPolled {
        has_open_requests: bool,
        is_abandoned: bool,
    },
    Replied,
    /// The request was rejected with this error, whose cause has been removed.
    Recovered(String),
    /// The conversation exceeds the context window. Holds the API's error.
    Overflowed(String),
    Compacted(Result<(), String>),
    Failed(Failure, String),
}

#[derive(Debug)]
pub enum Effect {
    Prepare,
    AppendMessage(Draft),
    RestoreDraft(Draft),
    StoreManualCall(String, Value),
    SendRequest,
    AnswerQuestion(String),
    Compact,
    /// Excludes whatever makes every request too long.
    ExcludeContent,
    /// Unless `can_start`, only a verdict of ask takes effect.
    EvaluatePolicy {
        call: CallId,
        can_start: bool,
    },
    /// Unless `can_start`, an approval leaves the call `approved`.
    Decide {
        call: CallId,
        request: DecisionRequest,
        can_start: bool,
    },
    StartApprovedCall(CallId),
    /// Sends a team member's decision to the workers.
    SubmitDecision(CallId, DecisionRequest),
    /// Waits for a change by a worker, after asking for the open calls to be handled if nothing is asked.
    AwaitWorker,
    /// Reports a decision that was never committed.
    DropDecision(CallId),
    /// Returns an approved call to `waiting`, for the given cause.
    WithdrawApproval(CallId, &'static str),
    CancelCall(CallId),
    RevokeGrant(String),
    /// Appends the results of the open reply's calls.
    AppendResults,
    AppendWarning(String),
    /// Drops the request and stops the tools.
    Interrupt(GracePeriod),
    End(Status),
}

/// How long a running high-risk call has to end with a known outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GracePeriod {
    None,
    Brief,
    Unlimited,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub max_rounds: u32,
    pub max_cost: Option<Decimal>,
    pub is_context_nearly_full: bool,
}

//! The only code that runs a tool.

use std::{path::Path, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{assessment::Assessment, ledger::Ledger};
use crate::{
    model::{Call, CallId, Execution, StoredCharge},
    random::generate_id,
    store::{Result, Transaction, get_marker_path},
    tools::{self, InputAnswer, InputChannel, Outcome, RunContext, Tool, ToolRegistry},
};

const IDEMPOTENCY_KEY_LENGTH: usize = 26;
/// A team's worker sends a call only this soon after recording its start. If it is delayed for
/// longer, it may have been taken for dead, and the call may have been settled.
const SEND_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);

/// The right to run a tool once. Only recording an execution creates one, and a write job's result
/// reaches its caller only after the commit. It is not `Clone`, and `execute_call` consumes it.
pub(super) struct StartedCall {
    pub tool: Arc<Tool>,
    /// `None` for a preview, which cannot pause.
    pub input: Option<InputChannel>,
    arguments: Arguments,
    idempotency_key: String,
    approver: String,
    send_deadline: Option<Timestamp>,
}

enum Arguments {
    Call(Arc<Call>),
    Lookup(Value),
}

pub(super) fn generate_idempotency_key() -> String {
    generate_id(IDEMPOTENCY_KEY_LENGTH)
}

/// In a team, the latest time at which an attempt of `tool` that starts now can act.
pub(super) fn compute_action_deadline(transaction: &Transaction, tool: &Tool) -> Option<Timestamp> {
    let duration = SEND_TIMEOUT + SignedDuration::from_secs_f64(tool.guard.timeout_seconds);
    transaction.is_team().then(|| transaction.now + duration)
}

/// Records the execution of `call`, which `transaction` has just stored as running.
pub(super) fn record_start(
    transaction: &Transaction,
    ledger: &Ledger,
    (tool, call): (&Arc<Tool>, Arc<Call>),
    mut assessment: Assessment,
) -> Result<StartedCall> {
    if assessment.identity.is_some() {
        let is_unasked = call.decision.as_ref().is_some_and(|decision| decision.actor.is_rule());
        let charge = StoredCharge {
            bucket: ledger.compute_digest(""),
            amount: u8::from(is_unasked).into(),
            max: None,
        };
        assessment.charges.insert(Execution::UNASKED_MEASURE.into(), charge);
    }
    let execution = create_execution(transaction, &call.id, call.attempts, assessment);
    ledger.record_execution(transaction, tool, execution)?;
    Ok(create_started_call(tool, call, true))
}

/// For a paused call that a transaction has just stored as running. Its execution is recorded already.
pub(super) fn resume_call(tool: &Arc<Tool>, call: Arc<Call>) -> StartedCall {
    create_started_call(tool, call, false)
}

fn create_started_call(tool: &Arc<Tool>, call: Arc<Call>, is_retry: bool) -> StartedCall {
    let decision = call.resolution.as_ref().or(call.decision.as_ref());
    let answer = call.input.as_ref().and_then(|input| {
        let continuation = input.request.continuation.clone();
        Some(InputAnswer { continuation, response: input.response.clone()?, is_retry })
    });
    StartedCall {
        tool: tool.clone(),
        input: Some(InputChannel::new(answer)),
        idempotency_key: call.idempotency_key.clone(),
        approver: decision.map_or_default(|decision| decision.actor.get_name().into()),
        send_deadline: call.may_act_until.map(|_| Timestamp::now() + SEND_TIMEOUT),
        arguments: Arguments::Call(call),
    }
}

/// Records the execution of `tool` as a lookup of the call `id`.
pub(super) fn record_lookup_start(
    transaction: &Transaction,
    ledger: &Ledger,
    (tool, args): (&Arc<Tool>, Value),
    id: &CallId,
    assessment: Assessment,
) -> Result<StartedCall> {
    ledger.record_execution(transaction, tool, create_execution(transaction, id, 0, assessment))?;
    Ok(StartedCall {
        tool: tool.clone(),
        arguments: Arguments::Lookup(args),
        input: None,
        idempotency_key: generate_idempotency_key(),
        approver: crate::os::user_name(),
        send_deadline: None,
    })
}

fn create_execution(
    transaction: &Transaction,
    id: &CallId,
    attempt: u32,
    assessment: Assessment,
) -> Execution {
    let (fingerprint, identity) =
        assessment.identity.map(|identity| (identity.fingerprint, identity.digest)).unzip();
    Execution {
        call: id.clone(),
        attempt,
        started: transaction.now,
        fingerprint: fingerprint.unwrap_or_default(),
        identity,
        charges: assessment.charges,
    }
}

/// If `cancel` is already cancelled, nothing is sent and the outcome is `Failed`.
pub(super) async fn execute_call(
    call: StartedCall,
    registry: &ToolRegistry,
    data_directory: &Path,
    cancel: CancellationToken,
) -> Outcome {
    let StartedCall { tool, input, arguments, idempotency_key, approver, send_deadline } = call;
    if send_deadline.is_some_and(|deadline| Timestamp::now() > deadline) {
        return Outcome::Failed(
            "Nothing was sent, because the worker was delayed after it recorded the start.".into(),
        );
    }
    let (args, marker_name) = match &arguments {
        Arguments::Call(call) => (&call.args, &*call.id),
        Arguments::Lookup(args) => (args, idempotency_key.as_str()),
    };
    let whole_result = matches!(arguments, Arguments::Lookup(_));
    let marker = get_marker_path(data_directory, marker_name);
    registry
        .run_tool(
            &tool,
            args,
            RunContext { idempotency_key, approver, marker, cancel, whole_result, input },
        )
        .await
}

/// Whether a process that the call `id` started may still act.
pub(super) fn is_process_alive(data_directory: &Path, id: &CallId) -> bool {
    tools::may_be_alive(&get_marker_path(data_directory, id))
}

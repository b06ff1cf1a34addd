//! What the model is told about its calls. Pure.

use std::sync::Arc;

use serde_json::{Value, json};

use super::conversation::Conversation;
use crate::model::{Call, CallState, Entry, Masked, block::text_block};

/// The same call in this many rounds running is a loop.
const LOOP_ROUNDS: usize = 3;

/// One `tool_result` for each call, in their order.
pub(super) fn create_result_blocks(calls: &[Arc<Call>]) -> Masked<Vec<Value>> {
    // Built from the calls' masked fields and fixed sentences.
    Masked::exempt_value(calls.iter().map(|call| block(call)).collect())
}

/// As `block`, for a request that is made while `call` may still be undecided.
pub(super) fn create_provisional_block(call: &Call) -> Value {
    if !call.get_state().is_cancellable() {
        return block(call);
    }
    json!({ "type": "tool_result", "tool_use_id": call.tool_use_id, "content": "This call has not run. It is waiting for a person's decision." })
}

fn block(call: &Call) -> Value {
    let mut content: Vec<_> = remarks(call).iter().map(|remark| text_block(remark)).collect();
    content.extend(outcome(call).map(|text| text_block(&text)));
    content.extend(call.result.iter().cloned());
    let texts: Option<Vec<_>> = content.iter().map(|block| block["text"].as_str()).collect();
    let content = texts.map_or_else(|| json!(content), |texts| texts.join("\n").into());
    let mut block =
        json!({ "type": "tool_result", "tool_use_id": call.tool_use_id, "content": content });
    if !matches!(call.get_state(), CallState::Done | CallState::Unknown | CallState::Paused) {
        block["is_error"] = true.into();
    }
    block
}

/// What a person changed or said when approving.
fn remarks(call: &Call) -> Vec<String> {
    let edit = call.edited.as_deref().map(|edited| {
        format!(
            "A person changed the arguments before approving. You proposed {}; the call was made \
             with {edited}. That is their decision: do not try the original, or make up the \
             difference.",
            *call.proposed
        )
    });
    let approval = call
        .decision
        .as_ref()
        .filter(|it| it.actor.is_user() && call.attempts > 0 && !it.note.is_empty());
    edit.into_iter()
        .chain(approval.map(|it| format!("The person who approved it noted: {}", *it.note)))
        .collect()
}

/// How the call ended, unless its result says it all.
fn outcome(call: &Call) -> Option<String> {
    let reason = call.reason.as_str();
    let by_person = call.decision.as_ref().is_some_and(|decision| decision.actor.is_user());
    Some(match call.get_state() {
        CallState::Done if call.resolution.is_some() && call.result.is_empty() => {
            format!(
                "The call gave no answer, but a person checked: it did happen. Do not repeat it. \
                 {reason}"
            )
        }
        CallState::Done if call.result.is_empty() => "Done. The tool gave no output.".into(),
        CallState::Done => return None,
        CallState::Failed if call.resolution.is_some() => {
            format!("The call gave no answer, and a person checked: it did not happen. {reason}")
        }
        CallState::Failed => format!("The call failed, and nothing was changed: {reason}"),
        CallState::Denied if by_person && reason.is_empty() => {
            "A person denied this call, so it did not run.".into()
        }
        CallState::Denied if by_person => {
            format!("A person denied this call, so it did not run. Their reason: {reason}")
        }
        CallState::Denied => format!("This call is denied by policy, so it did not run: {reason}"),
        CallState::Invalid => format!("This call is invalid, so it did not run: {reason}"),
        CallState::Cancelled | CallState::Checked | CallState::Waiting | CallState::Approved => {
            format!("This call was cancelled. {reason}")
        }
        CallState::Unknown | CallState::Running | CallState::Paused => format!(
            "The outcome of this call is unknown: it may or may not have taken effect. \
             It must not be repeated; a person will check. What is known: {reason}"
        ),
    })
    .map(|text| text.trim_end().into())
}

/// For a call that the model was told is unknown.
pub(super) fn settlement(call: &Call) -> Masked {
    let outcome = outcome(call).unwrap_or_else(|| {
        format!("A person retried or continued it, and it is done: {}", call.get_result_text())
    });
    Masked::exempt_value(format!(
        "News of the earlier call {} {}: {outcome}",
        call.tool,
        **call.get_masked_args()
    ))
}

/// A line for each high-risk call that has taken effect, or may have.
pub(super) fn actions_taken<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Option<String> {
    let taken = calls.into_iter().filter(|call| call.may_have_effect());
    let lines: Vec<_> = taken
        .map(|call| {
            format!("- {} {}: {}", call.tool, **call.get_masked_args(), call.get_state().as_str())
        })
        .collect();
    let heading =
        "These high-risk actions were already taken, or may have been. Do not repeat them:";
    (!lines.is_empty()).then(|| format!("{heading}\n{}", lines.join("\n")))
}

/// The tool of an open call that has just made a loop, with the same arguments and outcome each round.
pub(super) fn looping(conversation: &Conversation) -> Option<&str> {
    let replies = conversation
        .get_last_turn()
        .iter()
        .rev()
        .filter(|logged| matches!(logged.entry, Entry::Reply(_)));
    let rounds: Vec<_> = replies
        .take(LOOP_ROUNDS + 1)
        .map(|logged| conversation.get_reply_calls(logged.seq))
        .collect();
    let streak = |call: &Call| {
        let is_same = |other: &Arc<Call>| {
            other.tool == call.tool && other.args == call.args && other.result == call.result
        };
        rounds.iter().take_while(|calls| calls.iter().any(is_same)).count()
    };
    rounds.first()?.iter().find(|call| streak(call) == LOOP_ROUNDS).map(|call| call.tool.as_str())
}

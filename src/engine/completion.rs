//! Whether a turn that has ended carried out all of its high-risk calls.

use std::sync::Arc;

use super::{conversation::Conversation, protocol::Status};
use crate::{
    model::{Call, CallState, Mode},
    policy::CallIdentity,
    tools::Catalogue,
};

/// The status of a turn that has nothing left to do. A batch row is judged as a whole.
pub(super) fn determine_status(
    conversation: &Conversation,
    catalogue: Option<&Catalogue>,
) -> Status {
    let is_batch_row = matches!(conversation.metadata.mode, Mode::Batch(_));
    let calls = if is_batch_row { &conversation.calls } else { conversation.get_last_turn_calls() };
    if calls.iter().any(|call| call.is_open()) {
        return Status::Waiting;
    }
    let unsuccessful: Vec<_> = (calls.iter().enumerate())
        .filter(|(index, call)| {
            call.is_action()
                && !call.inherited
                && call.get_state().is_unsuccessful()
                && !is_superseded(call, &calls[index + 1..], catalogue)
        })
        .map(|(_, call)| call)
        .collect();
    describe_unsuccessful_calls(conversation, &unsuccessful)
}

pub(super) fn determine_call_status(conversation: &Conversation, call: &Arc<Call>) -> Status {
    match call.get_state() {
        CallState::Done => Status::Done,
        state if state.is_final() => describe_unsuccessful_calls(conversation, &[call]),
        _ => Status::Waiting,
    }
}

fn describe_unsuccessful_calls(conversation: &Conversation, unsuccessful: &[&Arc<Call>]) -> Status {
    let Some(first) = unsuccessful.first() else { return Status::Done };
    let verb = if first.get_state() == CallState::Failed { "has" } else { "is" };
    let mut parts =
        vec![format!("call {} ({}) {verb} {}", first.id, first.tool, first.get_state().as_str())];
    parts.extend(
        (!first.reason.is_empty())
            .then(|| format!(": {}", conversation.vault.reveal(&first.reason))),
    );
    if unsuccessful.len() > 1 {
        parts.insert(
            0,
            format!("{} high-risk calls were not carried out; the first, ", unsuccessful.len()),
        );
    }
    Status::Incomplete {
        calls: unsuccessful.iter().map(|call| call.id.clone()).collect(),
        message: parts.concat(),
    }
}

/// Whether a later call did what `call` did not: it has the same tool and identity.
fn is_superseded(call: &Call, later_calls: &[Arc<Call>], catalogue: Option<&Catalogue>) -> bool {
    let tool = catalogue.and_then(|catalogue| catalogue.get_any(&call.tool).ok());
    let names = tool.and_then(|tool| tool.guard.identity.as_deref());
    let get_identity =
        |call: &Call| CallIdentity::new(&call.args, names, false, &|text| text.into());
    // An invalid call's arguments may be anything, and only a later reply can correct it.
    let identity = (call.get_state() != CallState::Invalid).then(|| get_identity(call));
    later_calls.iter().any(|later| {
        later.get_state() == CallState::Done
            && later.tool == call.tool
            && identity.as_ref().map_or(later.reply > call.reply, |identity| {
                identity.is_same_action(&get_identity(later))
            })
    })
}

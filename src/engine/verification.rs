//! A worker's jobs that turn what members have stored into records that can be trusted.

use std::sync::Arc;

use super::{
    assessment::PolicyInput,
    change::Change,
    countersignature::remove_void_votes,
    error::Result,
    execution::generate_idempotency_key,
    ledger::{Ledger, PolicyContext},
    quorum::{find_voting_members, select_quorum},
    validation::{find_masked_kinds, validate_call},
};
use crate::{
    model::{Call, CallEvent, CallState},
    privacy::Vault,
    tools::Source,
};

/// Sets the fields of a requester's call that only a worker may. The caller stores it.
pub(super) fn verify_call(
    change: &mut Change,
    context: &PolicyContext,
    call: &mut Call,
) -> Result<()> {
    if !call.backlog.is_unverified {
        return Ok(());
    }
    call.idempotency_key = generate_idempotency_key();
    let Ok(tool) = context.catalogue.get(&call.tool) else { return Ok(()) };
    (call.target, call.credential) = (tool.target.as_str().into(), Some(tool.credential.clone()));
    call.is_answer = tool.source == Source::Answer;
    // The audit shows the masked arguments, so they must stand for those that run.
    let vault = &mut change.conversation.vault;
    match vault.restore(&call.proposed, &tool.input_schema) {
        Ok(restored) if restored.args == call.args => {
            let new_kinds: Vec<_> = restored
                .kinds
                .into_iter()
                .filter(|kind| !call.masked_kinds.contains(kind))
                .collect();
            call.masked_kinds.extend(new_kinds);
        }
        _ => {
            call.masked_kinds = find_masked_kinds(vault, tool, &call.args);
            call.proposed = vault.mask_json(&call.args, &tool.guard.sensitive);
            change.transaction.save_exact_args(call)?;
        }
    }
    Ok(())
}

/// Makes the reason of a denial that no worker has recorded part of the call.
pub(super) fn mask_pending_note(vault: &mut Vault, call: &mut Call) {
    let note = std::mem::take(&mut call.backlog.note);
    if let Some(decision) = call.decision.as_mut().filter(|_| !note.is_empty()) {
        decision.note = vault.mask(&note, &[]);
        call.reason = decision.note.clone();
    }
}

/// Between two requests, a worker runs no call of the conversation, so a running one is another's.
pub(super) fn needs_record(call: &Call) -> bool {
    let state = call.get_state();
    !call.inherited
        && (call.backlog.has_event
            || state == CallState::Running
            || (state == CallState::Invalid && call.backlog.is_unverified))
}

/// Stores and audits what happened to the conversation's calls without a worker.
pub(super) fn record_backlog(change: &mut Change, context: &PolicyContext) -> Result<()> {
    let calls: Vec<_> =
        change.conversation.calls.iter().filter(|call| needs_record(call)).cloned().collect();
    for mut call in calls.into_iter().map(Arc::unwrap_or_clone) {
        verify_call(change, context, &mut call)?;
        mask_pending_note(&mut change.conversation.vault, &mut call);
        call.backlog.has_event = true;
        let event = (call.get_state() == CallState::Running).then_some(CallEvent::Interrupt);
        change.apply_events(call, event)?;
    }
    Ok(())
}

/// Works out again whose approvals each pending call needs, and drops those of former members.
pub(super) fn refresh_quorums(change: &mut Change, context: &PolicyContext) -> Result<()> {
    let calls: Vec<_> =
        change.conversation.calls.iter().filter(|call| call.is_pending()).cloned().collect();
    for stored in calls {
        let mut call = Call::clone(&stored);
        remove_void_votes(&mut call, &find_voting_members(change.transaction, &stored, None)?);
        if let Ok(tool) = validate_call(change.conversation, &context.catalogue, &call, &call.args)
        {
            let evidence = change.transaction.read_evidence(&call)?;
            let input =
                PolicyInput::new(&change.conversation.metadata, tool, &call.args, &evidence);
            let assessment =
                input.with_call(&call).assess_call(&Ledger::new(change.transaction, context)?)?;
            call.quorum = Some(select_quorum(&call, Some(&assessment.verdict)));
        }
        if call != *stored {
            change.apply_events(call, [])?;
        }
    }
    Ok(())
}

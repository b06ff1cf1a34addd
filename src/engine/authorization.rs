//! The write jobs that evaluate and start calls. Each evaluates rules, limits and repeats inside the
//! transaction that records its result.

use std::sync::Arc;

use super::{
    assessed_call::AssessedCall,
    assessment::Assessment,
    change::Change,
    error::Result,
    execution::{compute_action_deadline, record_start},
    ledger::{Ledger, PolicyContext},
    outcome,
    protocol::Rejection,
    quorum::{find_missing_votes, select_quorum},
    step::Step,
    validation::validate_call,
    verification::verify_call,
};
use crate::{
    model::{Action, Actor, Call, CallEvent, CallId, CallState, Entry, Evidence, Risk, audit},
    tools::Tool,
};

/// Evaluates a `checked` call. Unless `can_start`, only a verdict of ask takes effect.
pub(super) fn evaluate_call(
    change: &mut Change,
    context: &PolicyContext,
    (id, lookups): (&CallId, Evidence),
    can_start: bool,
    is_message_queued: bool,
) -> Result<Step> {
    let Some(mut call) = clone_call(change, id, |state| state == CallState::Checked) else {
        return Ok(Step::NotStarted);
    };
    if context.stamp.is_outdated(change.transaction) {
        return Ok(Step::Stale);
    }
    verify_call(change, context, &mut call)?;
    let tool = match validate_call(change.conversation, &context.catalogue, &call, &call.args) {
        Ok(tool) => tool,
        Err(error) => {
            let reason = change.mask_text(&error);
            return apply_without_start(change, call, [CallEvent::Invalidate { reason }]);
        }
    };
    if call.risk != tool.guard.risk {
        // The turn must schedule it by its new risk.
        call.risk = tool.guard.risk;
        return apply_without_start(change, call, []);
    }
    let ledger = open_ledger(change, context, tool)?;
    let input = AssessedCall::new(change, context, &call, (tool, &call.args), lookups);
    let (assessment, evaluation) = input.assess_call(change, &ledger, is_message_queued)?;
    if can_start || evaluation.action == Action::Ask {
        input.record_first_verdict(change, context, &assessment)?;
        call.readings.clone_from(&evaluation.readings);
    }
    if change.transaction.is_team() {
        call.quorum = (evaluation.action == Action::Ask).then(|| assessment.verdict.quorum.clone());
        // A member cannot render it, because that takes the worker's variables.
        call.rendered_request = change.mask_text(&tool.describe(&call.args));
    }
    let now = change.transaction.now;
    match evaluation.action {
        // A limit may have room again once the calls ahead have ended.
        Action::Allow | Action::Deny if !can_start => Ok(Step::NotStarted),
        Action::Ask | Action::Deny => {
            apply_without_start(change, call, [evaluation.create_event(now)])
        }
        Action::Allow => {
            if let Some(delay) = ledger.find_rate_delay(tool)? {
                Ok(Step::Delayed(delay))
            } else {
                let events = vec![evaluation.create_event(now), CallEvent::Start { at: now }];
                start_call(change, &ledger, (tool, call), events, assessment)
            }
        }
    }
}

/// Starts an `approved` call, after evaluating it again.
pub(super) fn start_approved_call(
    change: &mut Change,
    context: &PolicyContext,
    (id, lookups): (&CallId, Evidence),
) -> Result<Step> {
    let Some(mut call) = clone_call(change, id, |state| state == CallState::Approved) else {
        return Ok(Step::NotStarted);
    };
    if context.stamp.is_outdated(change.transaction) {
        return Ok(Step::Stale);
    }
    let tool = match change.conversation.describe_blocking_call(&call) {
        Some(reason) => Err(reason),
        None if !change.transaction.has_approval(&call)? => {
            Err("no approval of its arguments is stored".into())
        }
        None => validate_call(change.conversation, &context.catalogue, &call, &call.args),
    };
    let tool = match tool {
        Ok(tool) => tool,
        Err(error) => {
            let cause = change.mask_text(&error);
            return withdraw_approval(change, id, &cause);
        }
    };
    let ledger = open_ledger(change, context, tool)?;
    let (assessment, evaluation) =
        AssessedCall::new(change, context, &call, (tool, &call.args), lookups)
            .reassess_call(change, &ledger)?;
    call.readings.clone_from(&evaluation.readings);
    if call.quorum.is_some() && evaluation.action != Action::Deny {
        if let Some(missing) = find_missing_votes(change.transaction, &call, &assessment.verdict)? {
            return withdraw_approval(change, id, &format!("it now needs {missing}"));
        }
        call.quorum = Some(select_quorum(&call, Some(&assessment.verdict)));
    }
    match evaluation.create_start_event(&call, change.transaction.now) {
        event @ CallEvent::Start { .. } => match ledger.find_rate_delay(tool)? {
            Some(delay) => Ok(Step::Delayed(delay)),
            None => start_call(change, &ledger, (tool, call), vec![event], assessment),
        },
        CallEvent::Ask { .. } => withdraw_approval(change, id, &evaluation.all_reasons),
        event => apply_without_start(change, call, [event]),
    }
}

/// `cause` is masked.
pub(super) fn withdraw_approval(change: &mut Change, id: &CallId, cause: &str) -> Result<Step> {
    let Some(call) = clone_call(change, id, |state| state == CallState::Approved) else {
        return Ok(Step::NotStarted);
    };
    let event = outcome::create_withdrawal(&call, cause);
    change.apply_events(call, [event])?;
    let message =
        format!("the approval of call {id} was withdrawn, so it still needs you: {cause}");
    Ok(Step::Rejected(Rejection::StillPending(message)))
}

pub(super) fn cancel_call(change: &mut Change, id: &CallId, user: Actor) -> Result<()> {
    let Some(call) = clone_call(change, id, CallState::is_cancellable) else { return Ok(()) };
    change
        .apply_events(call, [CallEvent::create_cancellation(user, change.transaction.now)])
        .map(drop)
}

pub(super) fn revoke_grant(change: &mut Change, tool: String, user: &Actor) -> Result<()> {
    if change.conversation.find_grant(&tool).is_none() {
        return Ok(());
    }
    let event = audit::Event::Revoked { tool: tool.clone(), by: user.get_name().into() };
    change.transaction.audit_event(&change.conversation.metadata, event)?;
    change.append_entry(Entry::Revoked { tool })
}

/// The conversation's own call `id`, if its state passes `is_expected`.
pub(super) fn clone_call(
    change: &Change,
    id: &CallId,
    is_expected: impl Fn(CallState) -> bool,
) -> Option<Call> {
    let call = change.conversation.find_call(id)?;
    (!call.inherited && is_expected(call.get_state())).then(|| Call::clone(call))
}

pub(super) fn open_ledger<'a, 'c: 'a>(
    change: &Change<'c>,
    context: &'a PolicyContext,
    tool: &Tool,
) -> Result<Ledger<'a>> {
    let transaction = change.transaction;
    if tool.guard.risk == Risk::High {
        transaction.detect_restore()?;
    }
    Ok(Ledger::new(transaction, context)?)
}

pub(super) fn apply_without_start(
    change: &mut Change,
    call: Call,
    events: impl IntoIterator<Item = CallEvent>,
) -> Result<Step> {
    change.apply_events(call, events).map(|_| Step::NotStarted)
}

/// `events` end with the call running.
pub(super) fn start_call(
    change: &mut Change,
    ledger: &Ledger,
    (tool, mut call): (&Arc<Tool>, Call),
    events: Vec<CallEvent>,
    assessment: Assessment,
) -> Result<Step> {
    let edit = events.iter().find_map(|event| match event {
        CallEvent::Approve { edit, .. } => edit.as_ref(),
        _ => None,
    });
    call.rendered_request =
        change.mask_text(&tool.describe(edit.map_or(&call.args, |edit| &edit.args)));
    (call.risk, call.credential) = (tool.guard.risk, Some(tool.credential.clone()));
    call.may_act_until = compute_action_deadline(change.transaction, tool);
    let call = change.apply_events(call, events)?;
    Ok(Step::Started(record_start(change.transaction, ledger, (tool, call), assessment)?))
}

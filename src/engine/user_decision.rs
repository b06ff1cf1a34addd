//! The write job that applies a user's decision, after evaluating the call again.

use std::sync::Arc;

use super::{
    assessed_call::AssessedCall,
    assessment::Assessment,
    authorization::{apply_without_start, clone_call, open_ledger, start_call},
    change::Change,
    decision::{Evaluation, Facts, decide_call},
    error::Result,
    input::answer_call,
    ledger::{Ledger, PolicyContext},
    outcome,
    protocol::{Approval, DecisionRequest, Rejection},
    quorum::{cast_vote, check_request, select_quorum},
    step::Step,
    validation::{create_grant_target, resolve_arguments, validate_call},
};
use crate::{
    model::{Actor, ArgumentEdit, Call, CallEvent, CallId, CallState, Entry, Evidence, audit},
    store::ClaimedRequest,
    tools::Tool,
};

/// A user's decision, with the facts that the driver gathers.
pub(super) struct UserDecision {
    pub call: CallId,
    pub request: DecisionRequest,
    pub user: Actor,
    pub can_start: bool,
    pub is_process_alive: bool,
    /// In a team, the request that carried it.
    pub claimed: Option<ClaimedRequest>,
}

/// The verdict on the arguments that a decision would run.
struct Reassessment<'a> {
    tool: &'a Arc<Tool>,
    ledger: Ledger<'a>,
    assessment: Assessment,
    evaluation: Evaluation,
    edit: Option<ArgumentEdit>,
}

pub(super) fn apply_decision(
    change: &mut Change,
    context: &PolicyContext,
    decision: &UserDecision,
    lookups: Evidence,
) -> Result<Step> {
    let UserDecision { call: id, request, claimed, .. } = decision;
    let Some(mut call) = clone_call(change, id, |_| true) else {
        return Ok(Step::Rejected(Rejection::Other(format!(
            "call {id} belongs to another conversation, and can only be decided there"
        ))));
    };
    if context.stamp.is_outdated(change.transaction) {
        return Ok(Step::Stale);
    }
    if let Some(Err(rejection)) =
        claimed.as_ref().map(|claimed| check_request(change.transaction, &call, claimed))
    {
        return Ok(Step::Rejected(rejection));
    }
    if call.get_state() == CallState::Paused {
        return answer_call(change, context, call, request, &decision.user);
    }
    let now = change.transaction.now;
    if call.is_expired(now) {
        call = Call::clone(&*change.apply_events(call, [CallEvent::create_expiry(now)])?);
    }
    let reassessed = reassess_call(change, context, &call, request, lookups)?;
    let facts = Facts {
        user: decision.user.clone(),
        now,
        note: change.mask_text(request.get_note().trim()),
        blocking_reason: change.conversation.describe_blocking_call(&call),
        is_process_alive: decision.is_process_alive,
        evaluation: reassessed.as_ref().map(|it| it.evaluation.clone()).map_err(String::clone),
        edit: reassessed.as_ref().ok().and_then(|it| it.edit.clone()),
    };
    let reassessed = reassessed.ok();
    let result = match (decide_call(&call, request, facts), claimed) {
        (Ok(event), Some(claimed)) => {
            let verdict = reassessed.as_ref().map(|it| &it.assessment.verdict);
            let keys = reassessed.as_ref().map_or_default(|it| it.evaluation.list_keys());
            cast_vote(change.transaction, (&mut call, event), (claimed, request), (verdict, keys))?
        }
        (result, _) => result.map(|event| (event, None)),
    };
    match result {
        Ok((event, missing_votes)) => {
            let step = commit_event(change, decision, (call, event), reassessed)?;
            Ok(missing_votes
                .map_or(step, |message| Step::Rejected(Rejection::StillPending(message))))
        }
        Err(rejection) => {
            // The front end prints the call after a rejection, with the warnings that caused it.
            if let Some(Reassessment { assessment, edit: None, .. }) = reassessed {
                if claimed.is_some() {
                    call.quorum = Some(select_quorum(&call, Some(&assessment.verdict)));
                }
                call.set_warnings(assessment.warnings);
                change.apply_events(call, [])?;
            }
            Ok(Step::Rejected(rejection))
        }
    }
}

/// The inner error says why the arguments cannot run. It is empty if `request` would run none.
fn reassess_call<'a, 'c: 'a>(
    change: &mut Change<'c>,
    context: &'a PolicyContext,
    call: &Call,
    request: &DecisionRequest,
    lookups: Evidence,
) -> Result<Result<Reassessment<'a>, String>> {
    if !request.starts_call() || !call.is_pending() {
        return Ok(Err(String::new()));
    }
    let edit = if let DecisionRequest::Approve(approval) = request {
        approval.edit.as_ref()
    } else {
        None
    };
    let validated = resolve_arguments(&change.conversation.vault, &context.catalogue, call, edit)
        .and_then(|args| {
            Ok((validate_call(change.conversation, &context.catalogue, call, &args)?, args))
        });
    let (tool, args) = match validated {
        Ok(validated) => validated,
        Err(error) => return Ok(Err(error)),
    };
    let ledger = open_ledger(change, context, tool)?;
    let (assessment, evaluation) = AssessedCall::new(change, context, call, (tool, &args), lookups)
        .reassess_call(change, &ledger)?;
    let edit = (*args != call.args).then(|| {
        let masked = change.conversation.vault.mask_json(&args, &tool.guard.sensitive);
        ArgumentEdit { args: args.into_owned(), masked }
    });
    Ok(Ok(Reassessment { tool, ledger, assessment, evaluation, edit }))
}

fn commit_event(
    change: &mut Change,
    decision: &UserDecision,
    (mut call, event): (Call, CallEvent),
    reassessed: Option<Reassessment>,
) -> Result<Step> {
    let delay =
        reassessed.as_ref().map(|it| it.ledger.find_rate_delay(it.tool)).transpose()?.flatten();
    // A retry is not committed until it can start.
    if let (CallEvent::Retry { .. }, Some(delay)) = (&event, delay) {
        return Ok(Step::Delayed(delay));
    }
    if let Some(claimed) = &decision.claimed
        && !change.transaction.mark_request_applied(claimed.number)?
    {
        return Ok(Step::NotStarted);
    }
    let Some(Reassessment { tool, ledger, assessment, evaluation, edit }) = reassessed else {
        return outcome::record_outcome(change, call, event).map(|()| Step::NotStarted);
    };
    call.readings = evaluation.readings;
    // In a team, each call needs its own approval.
    let is_grant =
        matches!(decision.request, DecisionRequest::Approve(Approval { grant: true, .. }))
            && decision.claimed.is_none();
    if is_grant && matches!(event, CallEvent::Approve { .. }) {
        grant_tool(change, tool, &decision.user)?;
    }
    match event {
        CallEvent::Endorse { .. } => {
            call.set_warnings(assessment.warnings);
            if let Some(edit) = edit {
                call.rendered_request = change.mask_text(&tool.describe(&edit.args));
                call.reason = evaluation.all_reasons;
            }
            apply_without_start(change, call, [event])
        }
        CallEvent::Retry { .. } => {
            start_call(change, &ledger, (tool, call), vec![event], assessment)
        }
        CallEvent::Approve { .. } if delay.is_none() && decision.can_start => {
            let events = vec![event, CallEvent::Start { at: change.transaction.now }];
            start_call(change, &ledger, (tool, call), events, assessment)
        }
        _ => outcome::record_outcome(change, call, event).map(|()| Step::NotStarted),
    }
}

fn grant_tool(change: &mut Change, tool: &Tool, user: &Actor) -> Result<()> {
    let by = user.get_name().to_owned();
    let event = audit::Event::Granted { tool: tool.name.clone(), by: by.clone() };
    change.transaction.audit_event(&change.conversation.metadata, event)?;
    change.append_entry(Entry::Granted {
        tool: tool.name.clone(),
        target: create_grant_target(tool),
        by,
    })
}

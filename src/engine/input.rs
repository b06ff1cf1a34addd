//! The write job that continues a paused call with a user's answer to its server's question.

use super::{
    assessment::PolicyInput,
    change::Change,
    error::Result,
    execution::{compute_action_deadline, resume_call},
    ledger::{Ledger, PolicyContext},
    outcome,
    protocol::{DecisionRequest, Rejection},
    step::Step,
    validation::validate_call,
};
use crate::model::{Action, Actor, Call, CallEvent, Decision, InputResponse, Masked, Risk};

/// Continues the same attempt: no execution is recorded, and nothing is charged again.
pub(super) fn answer_call(
    change: &mut Change,
    context: &PolicyContext,
    mut call: Call,
    request: &DecisionRequest,
    user: &Actor,
) -> Result<Step> {
    let response = match validate_response(&call, request) {
        Ok(response) => response,
        Err(rejection) => return Ok(Step::Rejected(rejection)),
    };
    let mut tool = validate_call(change.conversation, &context.catalogue, &call, &call.args);
    if let Ok(valid) = tool {
        let evidence = change.transaction.read_evidence(&call)?;
        let input = PolicyInput::new(&change.conversation.metadata, valid, &call.args, &evidence);
        let assessment =
            input.with_call(&call).assess_call(&Ledger::new(change.transaction, context)?)?;
        if assessment.verdict.action == Action::Deny {
            tool = Err(assessment.join_reasons());
        } else if call.credential.as_ref() != Some(&valid.credential) {
            tool = Err("the tool's credentials have changed since the call started".into());
        }
    }

    match (tool, response) {
        (Ok(tool), response) => {
            let note = change.mask_text(&format!("answered {}", serde_json::json!(response)));
            let decision = Decision::new(user.clone(), note, change.transaction.now);
            call.may_act_until = compute_action_deadline(change.transaction, tool);
            let call = change.apply_events(call, [CallEvent::Answer { decision, response }])?;
            Ok(Step::Started(resume_call(tool, call)))
        }
        (Err(error), InputResponse::Accept(_)) => {
            let error = change.mask_text(error.trim_end_matches('.'));
            let message = format!("not answered: {}. The request can be declined", error.as_str());
            Ok(Step::Rejected(Rejection::StillPending(message)))
        }
        // Nothing can be sent, so the server never reports how the call ended.
        (Err(error), _) => {
            let reason: Masked = change.mask_text(&format!("it could not be continued: {error}"));
            let event = match call.risk {
                Risk::Low => CallEvent::Fail { reason },
                Risk::High => CallEvent::MarkUnknown { reason },
            };
            outcome::record_outcome(change, call, event).map(|()| Step::NotStarted)
        }
    }
}

fn validate_response(
    call: &Call,
    request: &DecisionRequest,
) -> std::result::Result<InputResponse, Rejection> {
    let id = &call.id;
    match (request, call.get_input_request()) {
        (DecisionRequest::Answer { question_number, .. }, _)
            if *question_number != call.question_count =>
        {
            let message = format!("not answered: call {id} now has another question");
            Err(Rejection::StillPending(message))
        }
        (DecisionRequest::Answer { response: InputResponse::Accept(content), .. }, Some(input)) => {
            let content = input.complete_content(content.clone());
            content.map(InputResponse::Accept).map_err(|error| {
                Rejection::Other(format!("not answered: {error}. The call is still waiting"))
            })
        }
        (DecisionRequest::Answer { response, .. }, Some(_)) => Ok(response.clone()),
        _ => Err(Rejection::StillPending(format!(
            "call {id} has started, and waits for an answer to its server's question: see \
             `countersign approvals show {id}`"
        ))),
    }
}

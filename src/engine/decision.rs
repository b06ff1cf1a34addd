//! The event that a verdict or a user's decision causes. No I/O and no clock.

use jiff::Timestamp;

use super::protocol::{Confirmation, DecisionRequest, Rejection};
use crate::model::{
    Action, Actor, ArgumentEdit, Call, CallEvent, CallState, Decision, Masked, Warning,
};

pub(super) const PROCESS_ALIVE: &str =
    "a process of this call is still running and may yet act; wait for it to end";

/// The policy's verdict on a call, masked.
#[derive(Clone, Debug)]
pub(super) struct Evaluation {
    pub action: Action,
    /// The source of each ground, the deciding one first.
    pub sources: Vec<String>,
    pub deciding_reason: Masked,
    pub all_reasons: Masked,
    pub warnings: Vec<Warning>,
    /// For `Call::readings`.
    pub readings: Option<Masked<serde_json::Value>>,
    /// When the call would expire if it began to wait now.
    pub expires_at: Timestamp,
}

/// What a user's decision depends on.
#[derive(Clone, Debug)]
pub(super) struct Facts {
    pub user: Actor,
    pub now: Timestamp,
    pub note: Masked,
    pub blocking_reason: Option<String>,
    pub is_process_alive: bool,
    /// The verdict on the arguments that would run, or why they cannot.
    pub evaluation: Result<Evaluation, String>,
    pub edit: Option<ArgumentEdit>,
}

impl Evaluation {
    /// The event for a `checked` call.
    pub fn create_event(&self, now: Timestamp) -> CallEvent {
        let actor = Actor::Policy(self.sources.first().cloned().unwrap_or_default());
        let decision = Decision::new(actor, self.deciding_reason.clone(), now);
        let (reason, warnings) = (self.all_reasons.clone(), self.warnings.clone());
        match self.action {
            Action::Ask => CallEvent::Ask { reason, warnings, expires_at: self.expires_at },
            Action::Deny => CallEvent::Deny { decision, reason },
            Action::Allow => {
                CallEvent::Approve { decision, edit: None, warnings, acknowledged: vec![] }
            }
        }
    }

    /// The event for an `approved` call: it starts unless there is a denial or a new reason to ask.
    pub fn create_start_event(&self, call: &Call, now: Timestamp) -> CallEvent {
        let is_covered = self.list_keys().iter().all(|key| call.acknowledged.contains(key));
        if self.action != Action::Deny && is_covered {
            CallEvent::Start { at: now }
        } else {
            self.create_event(now)
        }
    }

    /// What an approval must cover.
    pub fn list_keys(&self) -> Vec<String> {
        let sources = self.sources.iter().filter(|_| self.action == Action::Ask).cloned();
        sources.chain(self.warnings.iter().map(Warning::get_key)).collect()
    }

    fn check_warnings(&self, confirmation: &Confirmation) -> Result<(), Rejection> {
        let unconfirmed = self.warnings.iter().filter(|warning| match confirmation {
            Confirmation::None => true,
            Confirmation::AllWarnings => false,
            Confirmation::Reviewed { acknowledged, .. } => {
                !acknowledged.contains(&warning.get_key())
            }
        });
        let messages: Vec<_> = unconfirmed.map(|warning| warning.message.as_str()).collect();
        if messages.is_empty() {
            Ok(())
        } else {
            Err(Rejection::UnconfirmedWarning(messages.join("; ")))
        }
    }
}

pub(super) fn decide_call(
    call: &Call,
    request: &DecisionRequest,
    facts: Facts,
) -> Result<CallEvent, Rejection> {
    check_state(call, request, &facts)?;
    let decision = call.create_decision(facts.user.clone(), facts.note.clone(), facts.now);
    match request {
        DecisionRequest::Deny { .. } => Ok(CallEvent::Deny { reason: facts.note, decision }),
        DecisionRequest::Resolve { happened, .. } => {
            let outcome = if *happened { "it happened" } else { "it did not happen" };
            let grounds = Masked::exempt_value(format!(
                "its outcome was unknown, and the user found that {outcome}"
            ));
            Ok(CallEvent::Resolve {
                happened: *happened,
                decision: Decision { grounds, ..decision },
            })
        }
        DecisionRequest::Approve(approval) => {
            approve_call(call, &approval.confirmation, decision, facts)
        }
        DecisionRequest::Retry(confirmation) => retry_call(confirmation, decision, facts),
        DecisionRequest::Answer { response, .. } => {
            Ok(CallEvent::Answer { decision, response: response.clone() })
        }
    }
}

fn check_state(call: &Call, request: &DecisionRequest, facts: &Facts) -> Result<(), Rejection> {
    let (id, state) = (&call.id, call.get_state());
    let expected = match request {
        DecisionRequest::Approve(_) | DecisionRequest::Deny { .. } => CallState::Waiting,
        DecisionRequest::Resolve { .. } | DecisionRequest::Retry(_) => CallState::Unknown,
        DecisionRequest::Answer { .. } => CallState::Paused,
    };
    if state != expected && expected == CallState::Paused {
        return Err(Rejection::Other(format!(
            "call {id} is {}, and has no question to answer",
            state.as_str()
        )));
    }
    if state != expected {
        let remedy = match state {
            CallState::Waiting => "approve or deny it",
            CallState::Unknown => "it has started once, so settle or retry it",
            CallState::Checked => facts
                .blocking_reason
                .as_deref()
                .unwrap_or("it is next in line when its conversation goes on"),
            CallState::Cancelled => call.reason.trim_end_matches('.'),
            _ => "there is nothing left to decide",
        };
        let (state, expected) = (state.as_str(), expected.as_str());
        return Err(Rejection::Other(format!("call {id} is {state}, not {expected}: {remedy}")));
    }
    if state == CallState::Unknown && facts.is_process_alive {
        return Err(Rejection::StillPending(PROCESS_ALIVE.into()));
    }
    Ok(())
}

fn approve_call(
    call: &Call,
    confirmation: &Confirmation,
    decision: Decision,
    facts: Facts,
) -> Result<CallEvent, Rejection> {
    if let Some(reason) = facts.blocking_reason {
        return Err(Rejection::StillPending(reason));
    }
    let evaluation = facts.evaluation.map_err(|error| {
        let error = error.trim_end_matches('.');
        Rejection::Other(format!(
            "not approved: {error}. The call is still waiting, and can be denied"
        ))
    })?;
    let reasons = evaluation.all_reasons.as_str();
    if evaluation.action == Action::Deny {
        return match facts.edit {
            Some(_) => Err(Rejection::Other(format!(
                "the edit is denied: {reasons}. The call is still waiting"
            ))),
            None => Ok(evaluation.create_event(facts.now)),
        };
    }
    evaluation.check_warnings(confirmation)?;
    let keys = evaluation.list_keys();
    if let Confirmation::Reviewed { revision, acknowledged } = confirmation
        && (*revision != call.revision || !keys.iter().all(|key| acknowledged.contains(key)))
    {
        return Err(Rejection::StillPending(format!(
            "not approved: the call or the reasons to ask have changed since it was shown: {reasons}"
        )));
    }
    let grounds =
        if evaluation.action == Action::Ask { evaluation.all_reasons } else { decision.grounds };
    let decision = Decision { grounds, ..decision };
    Ok(CallEvent::Approve {
        decision,
        edit: facts.edit,
        warnings: evaluation.warnings,
        acknowledged: keys,
    })
}

fn retry_call(
    confirmation: &Confirmation,
    decision: Decision,
    facts: Facts,
) -> Result<CallEvent, Rejection> {
    let reject = |reason: &str| {
        let reason = reason.trim_end_matches('.');
        Rejection::Other(format!(
            "not retried: {reason}. Find out whether it happened, and settle it"
        ))
    };
    let evaluation = facts.evaluation.map_err(|error| reject(&error))?;
    if evaluation.action == Action::Deny {
        return Err(reject(&evaluation.all_reasons));
    }
    evaluation.check_warnings(confirmation)?;
    let messages: Vec<_> =
        evaluation.warnings.iter().map(|warning| warning.message.as_str()).collect();
    let decision = Decision { grounds: Masked::exempt_value(messages.join("; ")), ..decision };
    Ok(CallEvent::Retry { decision, warnings: evaluation.warnings })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        engine::Approval,
        model::{Interface, WarningKind},
    };

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn create_evaluation(action: Action, source: &str, repeated_id: Option<&str>) -> Evaluation {
        let reason = Masked::exempt_value(format!("because of {source}"));
        let create_warning = |id: &str| Warning {
            kind: WarningKind::Repeat,
            subject: id.into(),
            message: id.into(),
        };
        Evaluation {
            action,
            sources: vec![source.into()],
            deciding_reason: reason.clone(),
            all_reasons: reason,
            warnings: repeated_id.map(create_warning).into_iter().collect(),
            expires_at: Timestamp::MAX,
            readings: None,
        }
    }

    fn create_waiting_call() -> Call {
        let mut call = Call::new("call".into(), "conversation".into(), "pay", NOW);
        call.apply_event(create_evaluation(Action::Ask, "rule 1", None).create_event(NOW)).unwrap();
        call
    }

    fn approve_call(evaluation: Evaluation, confirmation: Confirmation) -> Result<Call, Rejection> {
        let facts = Facts {
            user: Actor::User { name: "user".into(), interface: Interface::Terminal },
            now: NOW,
            note: Masked::default(),
            blocking_reason: None,
            is_process_alive: false,
            evaluation: Ok(evaluation),
            edit: None,
        };
        let request = DecisionRequest::Approve(Approval { confirmation, ..Approval::default() });
        let mut call = create_waiting_call();
        call.apply_event(decide_call(&call, &request, facts)?).unwrap();
        Ok(call)
    }

    fn create_review(revision: u32, keys: &[&str]) -> Confirmation {
        Confirmation::Reviewed {
            revision,
            acknowledged: keys.iter().map(ToString::to_string).collect(),
        }
    }

    #[test]
    fn a_warning_needs_its_own_confirmation() {
        let repeat = || create_evaluation(Action::Ask, "rule 1", Some("B"));
        for confirmation in [
            Confirmation::None,
            create_review(0, &["rule 1"]),
            create_review(0, &["rule 1", "repeat:A"]),
        ] {
            assert_eq!(
                approve_call(repeat(), confirmation),
                Err(Rejection::UnconfirmedWarning("B".into()))
            );
        }
        for confirmation in [Confirmation::AllWarnings, create_review(0, &["rule 1", "repeat:B"])] {
            assert_eq!(
                approve_call(repeat(), confirmation).unwrap().get_state(),
                CallState::Approved
            );
        }
    }

    #[test]
    fn a_review_covers_only_its_revision_and_its_grounds() {
        for confirmation in [create_review(1, &["limit 1"]), create_review(0, &["rule 1"])] {
            let result =
                approve_call(create_evaluation(Action::Ask, "limit 1", None), confirmation);
            assert!(matches!(result, Err(Rejection::StillPending(_))), "{result:?}");
        }
    }

    #[test]
    fn no_confirmation_overrides_a_denial() {
        let call = approve_call(
            create_evaluation(Action::Deny, "rule 2", None),
            Confirmation::AllWarnings,
        )
        .unwrap();
        assert_eq!(
            (call.get_state(), call.decision.unwrap().actor),
            (CallState::Denied, Actor::Policy("rule 2".into()))
        );
    }

    #[test]
    fn an_approved_call_starts_only_without_a_new_reason() {
        let call = approve_call(create_evaluation(Action::Ask, "rule 1", None), Confirmation::None)
            .unwrap();
        assert_eq!(call.decision.as_ref().unwrap().get_reason(), "because of rule 1");
        for (action, source, repeated_id, expected) in [
            (Action::Ask, "rule 1", None, "start"),
            (Action::Allow, "rule 3", None, "start"),
            (Action::Ask, "limit 1", None, "ask"),
            (Action::Ask, "rule 1", Some("A"), "ask"),
            (Action::Deny, "rule 1", None, "deny"),
        ] {
            assert_eq!(
                create_evaluation(action, source, repeated_id)
                    .create_start_event(&call, NOW)
                    .as_str(),
                expected
            );
        }
    }
}

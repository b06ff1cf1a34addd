use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{ArgumentEdit, Call, CallEvent};
use crate::model::{
    Actor, CallState, Decision, InputKind, InputRequest, InputResponse, Masked, Risk, add_hours,
};

const EPOCH: Timestamp = Timestamp::UNIX_EPOCH;

fn list_events() -> Vec<CallEvent> {
    let decision = || Decision::new(Actor::System, Masked::default(), EPOCH);
    let reason = Masked::default;
    vec![
        CallEvent::Invalidate { reason: reason() },
        CallEvent::Ask { reason: reason(), warnings: vec![], expires_at: EPOCH },
        CallEvent::Approve {
            decision: decision(),
            edit: None,
            warnings: vec![],
            acknowledged: vec![],
        },
        CallEvent::Deny { decision: decision(), reason: reason() },
        CallEvent::Cancel { decision: decision(), reason: reason() },
        CallEvent::Start { at: EPOCH },
        CallEvent::Retry { decision: decision(), warnings: vec![] },
        CallEvent::Succeed { result: Masked::default() },
        CallEvent::Fail { reason: reason() },
        CallEvent::MarkUnknown { reason: reason() },
        CallEvent::Pause {
            reason: reason(),
            request: InputRequest {
                server: "s".into(),
                message: String::new(),
                kind: InputKind::Form { schema: json!({}) },
                continuation: json!({}),
            },
        },
        CallEvent::Answer { decision: decision(), response: InputResponse::Decline },
        CallEvent::Interrupt,
        CallEvent::Resolve { happened: true, decision: decision() },
        CallEvent::Resolve { happened: false, decision: decision() },
    ]
}

fn create_call(state: CallState) -> Call {
    Call { state, ..Call::new("call".into(), "conversation".into(), "pay", EPOCH) }
}

fn list_transitions(call: &Call) -> String {
    let transitions = list_events().into_iter().filter_map(|event| {
        let (mut next, name) = (call.clone(), event.as_str());
        next.apply_event(event).ok().map(|()| format!("{name}: {}", next.state.as_str()))
    });
    transitions.collect::<Vec<_>>().join(", ")
}

#[test]
fn each_state_has_exactly_its_documented_transitions() {
    use CallState::*;
    for (state, expected) in [
        (
            Checked,
            "invalidate: invalid, ask: waiting, approve: approved, deny: denied, cancel: cancelled",
        ),
        (Waiting, "ask: waiting, approve: approved, deny: denied, cancel: cancelled"),
        (Approved, "ask: waiting, deny: denied, cancel: cancelled, start: running"),
        (
            Running,
            "succeed: done, fail: failed, mark unknown: unknown, pause: waiting, interrupt: unknown",
        ),
        (Paused, "mark unknown: unknown, answer: running"),
        (Unknown, "retry: running, resolve: done, resolve: failed"),
        (Invalid, ""),
        (Denied, ""),
        (Cancelled, ""),
        (Done, ""),
        (Failed, ""),
    ] {
        assert_eq!(list_transitions(&create_call(state)), expected);
        assert_eq!(state.is_final(), expected.is_empty());
        assert_eq!(list_transitions(&Call { inherited: true, ..create_call(state) }), "");
    }
    let lookup = Call { risk: Risk::Low, ..create_call(Running) };
    assert!(list_transitions(&lookup).ends_with("interrupt: checked"));
}

#[test]
fn a_withdrawn_approval_keeps_the_edit_and_the_first_expiry() {
    let ask = |hours| CallEvent::Ask {
        reason: Masked::default(),
        warnings: vec![],
        expires_at: add_hours(EPOCH, hours),
    };
    let mut call = create_call(CallState::Checked);
    call.apply_event(ask(1.0)).unwrap();
    let args = json!({"amount": 10});
    let approval = CallEvent::Approve {
        decision: Decision::new(Actor::System, Masked::default(), EPOCH),
        edit: Some(ArgumentEdit { args: args.clone(), masked: Masked::exempt_value(args.clone()) }),
        warnings: vec![],
        acknowledged: vec!["rule 1".into()],
    };
    call.apply_event(approval).unwrap();
    call.apply_event(ask(5.0)).unwrap();
    assert_eq!((&call.args, call.revision, &call.decision), (&args, 1, &None));
    assert_eq!(call.acknowledged, [] as [std::string::String; 0]);
    assert!(!call.is_expired(add_hours(EPOCH, 0.9)) && call.is_expired(add_hours(EPOCH, 1.0)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14),
        cases: 2000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_high_risk_call_starts_once_unless_it_is_retried(
        events in prop::collection::vec(prop::sample::select(list_events()), 0..40),
    ) {
        let mut call = create_call(CallState::Checked);
        let mut retry_count = 0;
        for event in events {
            let before = call.clone();
            let is_resolution = matches!(event, CallEvent::Resolve { .. });
            let is_retry = matches!(event, CallEvent::Retry { .. });
            if call.apply_event(event).is_err() {
                prop_assert_eq!(&call, &before);
                continue;
            }
            retry_count += u32::from(is_retry);
            prop_assert!(call.attempts <= 1 + retry_count);
            prop_assert!(call.attempts == 0 || call.decision.is_some());
            // After a retry, only a user's resolution can release the charge.
            if retry_count > 0 && !is_resolution {
                prop_assert!(call.state.counts_toward_limits());
            }
        }
    }
}

//! The turn against a simulated driver, which applies its effects to a conversation in memory.

use std::sync::Arc;

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};

use super::{Bounds, Effect, GracePeriod, Input, Turn};
use crate::{
    engine::{Approval, Confirmation, Conversation, DecisionRequest, Status},
    model::{
        Actor, Call, CallEvent, CallId, CallState, Clock, ConversationMetadata, Decision, Entry,
        LogRecord, Masked, ModelReply, Origin, Risk,
    },
    privacy::Vault,
};

struct FixedClock;

impl Clock for FixedClock {
    fn get_time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
}

/// A call's tool is `look` (low-risk), `pay` (allowed by a rule) or `ask` (needs a user).
struct Simulation {
    turn: Turn,
    conversation: Conversation,
    clock: &'static dyn Clock,
    is_requesting: bool,
    is_context_nearly_full: bool,
    /// The debug form of each effect, up to its first space or parenthesis.
    effect_names: Vec<String>,
    statuses: Vec<Status>,
    restored_draft_count: usize,
}

impl Simulation {
    fn new() -> Self {
        let metadata = ConversationMetadata::new("conversation".into(), Origin::Sample, None);
        Self {
            turn: Turn::default(),
            conversation: Conversation::new(metadata, Vault::default()),
            clock: &FixedClock,
            is_requesting: false,
            is_context_nearly_full: false,
            effect_names: vec![],
            statuses: vec![],
            restored_draft_count: 0,
        }
    }

    fn with_reply(tools: &[&str]) -> Self {
        let mut simulation = Self::new();
        simulation.send_input(Input::Send("go".into()));
        simulation.receive_reply(tools);
        simulation
    }

    fn send_input(&mut self, input: Input) {
        self.turn.handle_input(input, &self.conversation);
        let bounds = Bounds {
            max_rounds: 3,
            max_cost: None,
            is_context_nearly_full: self.is_context_nearly_full,
        };
        for _ in 0..1000 {
            let Some(effect) = self.turn.next_effect(&self.conversation, || bounds) else { return };
            self.effect_names
                .extend(format!("{effect:?}").split([' ', '(']).next().map(String::from));
            self.apply_effect(effect);
        }
        panic!("the turn produced 1,000 effects without waiting for an input");
    }

    fn receive_reply(&mut self, tools: &[&str]) {
        if !std::mem::take(&mut self.is_requesting) {
            return;
        }
        let seq = self.conversation.entries.len();
        self.append_entry(Entry::Reply(ModelReply::without_usage("model", Masked::default())));
        for tool in tools {
            let id = self.conversation.calls.len().to_string().into();
            let mut call = Call::new(id, "conversation".into(), tool, self.clock.get_time());
            (call.reply, call.risk) = (seq, if *tool == "look" { Risk::Low } else { Risk::High });
            self.conversation.put_call(Arc::new(call));
        }
        self.send_input(Input::Replied);
    }

    fn finish_call(&mut self, index: usize, event: CallEvent) {
        if self.list_states().get(index) == Some(&CallState::Running) {
            let id = CallId::from(index.to_string());
            self.apply_event(&id, event);
            self.send_input(Input::Finished(id));
        }
    }

    fn succeed_call(&mut self, index: usize) {
        self.finish_call(index, CallEvent::Succeed { result: Masked::default() });
    }

    fn approve_call(&mut self, index: usize) {
        self.send_input(Input::Decide(
            index.to_string().into(),
            DecisionRequest::Approve(Approval::default()),
        ));
    }

    fn list_states(&self) -> Vec<CallState> {
        self.conversation.calls.iter().map(|call| call.get_state()).collect()
    }

    fn apply_effect(&mut self, effect: Effect) {
        let now = self.clock.get_time();
        let decision = Decision::new(Actor::System, Masked::default(), now);
        let reason = Masked::<String>::default();
        let ask =
            CallEvent::Ask { reason: reason.clone(), warnings: vec![], expires_at: Timestamp::MAX };
        let approve = CallEvent::Approve {
            decision: decision.clone(),
            edit: None,
            warnings: vec![],
            acknowledged: vec![],
        };
        match effect {
            Effect::Prepare => self.turn.handle_input(Input::Prepared, &self.conversation),
            Effect::AppendMessage(draft) => {
                assert!(
                    self.conversation.get_open_calls().is_empty(),
                    "a message precedes open calls' results"
                );
                self.append_entry(Entry::User {
                    authorship: Masked::default(),
                    text: Masked::exempt_value(draft.text),
                    attachments: vec![],
                });
            }
            Effect::SendRequest => {
                assert!(
                    self.conversation.get_open_calls().is_empty(),
                    "a request has a call with no result"
                );
                self.is_requesting = true;
            }
            Effect::AppendResults => {
                let is_ended = |call: &Arc<Call>| {
                    call.get_state().is_final() || call.get_state() == CallState::Unknown
                };
                assert!(self.conversation.get_open_calls().iter().all(is_ended));
                self.append_entry(Entry::Results(Masked::default()));
            }
            Effect::EvaluatePolicy { call, .. } if self.get_call(&call).tool == "ask" => {
                self.apply_event(&call, ask)
            }
            Effect::EvaluatePolicy { call, can_start: true } => {
                self.start_call(&call, [approve, CallEvent::Start { at: now }])
            }
            Effect::StartApprovedCall(call)
                if self.conversation.find_blocking_call(&self.get_call(&call)).is_none() =>
            {
                self.start_call(&call, [CallEvent::Start { at: now }]);
            }
            Effect::StartApprovedCall(call) | Effect::WithdrawApproval(call, _) => {
                if self.get_call(&call).get_state() == CallState::Approved {
                    self.apply_event(&call, ask);
                }
            }
            Effect::Decide { call: id, request, can_start } => {
                let Some(call) = self.conversation.find_call(&id).cloned() else { return };
                let is_blocked = self.conversation.find_blocking_call(&call).is_some();
                match (request, call.get_state()) {
                    (DecisionRequest::Approve(_), CallState::Waiting) if is_blocked => return,
                    (DecisionRequest::Approve(_), CallState::Waiting) if can_start => {
                        self.start_call(&id, [approve, CallEvent::Start { at: now }]);
                    }
                    (DecisionRequest::Approve(_), CallState::Waiting) => {
                        self.apply_event(&id, approve)
                    }
                    (DecisionRequest::Deny { .. }, CallState::Waiting) => {
                        self.apply_event(&id, CallEvent::Deny { decision, reason });
                    }
                    (DecisionRequest::Retry(_), CallState::Unknown) => {
                        self.start_call(&id, [CallEvent::Retry { decision, warnings: vec![] }]);
                    }
                    _ => return,
                }
                if self.conversation.get_open_calls().iter().any(|call| call.id == id) {
                    self.turn.handle_input(Input::Decided, &self.conversation);
                }
            }
            Effect::CancelCall(call) => {
                self.apply_event(&call, CallEvent::Cancel { decision, reason })
            }
            Effect::Interrupt(_) => self.is_requesting = false,
            Effect::RestoreDraft(_) => self.restored_draft_count += 1,
            Effect::End(status) => {
                assert!(
                    !self.conversation.calls.iter().any(|call| call.is_in_progress()),
                    "{:?}",
                    self.list_states()
                );
                self.statuses.push(status);
            }
            _ => {}
        }
    }

    fn start_call<const N: usize>(&mut self, id: &CallId, events: [CallEvent; N]) {
        let risk = self.get_call(id).risk;
        let is_another_running =
            self.conversation.calls.iter().any(|call| call.is_running_high_risk());
        assert!(risk == Risk::Low || !is_another_running, "two high-risk calls run at once");
        for event in events {
            self.apply_event(id, event);
        }
        self.turn.handle_input(Input::Started(id.clone(), risk), &self.conversation);
    }

    fn get_call(&self, id: &CallId) -> Call {
        Call::clone(self.conversation.find_call(id).unwrap())
    }

    fn apply_event(&mut self, id: &CallId, event: CallEvent) {
        let mut call = self.get_call(id);
        call.apply_event(event).unwrap();
        self.conversation.put_call(Arc::new(call));
    }

    fn append_entry(&mut self, entry: Entry) {
        let seq = self.conversation.entries.len();
        self.conversation.push_entry(Arc::new(LogRecord { seq, at: self.clock.get_time(), entry }));
    }
}

#[test]
fn lookups_run_together_and_high_risk_calls_one_at_a_time() {
    use CallState::*;
    let mut simulation = Simulation::with_reply(&["pay", "look", "pay", "ask", "look"]);
    assert_eq!(simulation.list_states(), [Running, Running, Checked, Waiting, Running]);
    simulation.approve_call(3);
    simulation.succeed_call(0);
    assert_eq!(simulation.list_states(), [Done, Running, Checked, Running, Running]);
    for index in [3, 2, 1, 4] {
        simulation.succeed_call(index);
    }
    assert!(simulation.is_requesting && simulation.statuses.is_empty());
}

#[test]
fn a_message_or_a_shutdown_withdraws_an_approval_and_a_stop_cancels_it() {
    use CallState::*;
    for (input, expected) in [
        (Input::Send("not that one".into()), Waiting),
        (Input::Shutdown(GracePeriod::Unlimited), Waiting),
        (Input::Stop, Cancelled),
    ] {
        let mut simulation = Simulation::with_reply(&["pay", "ask"]);
        simulation.approve_call(1);
        assert_eq!(simulation.list_states(), [Running, Approved]);
        simulation.send_input(input);
        simulation.succeed_call(0);
        assert_eq!(
            (simulation.list_states(), simulation.statuses.len()),
            (vec![Done, expected], 1)
        );
    }
}

#[test]
fn an_unknown_outcome_blocks_the_later_calls_of_its_reply() {
    use CallState::*;
    let mut simulation = Simulation::with_reply(&["pay", "pay", "ask"]);
    simulation.approve_call(2);
    simulation.finish_call(0, CallEvent::Interrupt);
    assert_eq!(
        (simulation.list_states(), simulation.statuses),
        (vec![Unknown, Checked, Waiting], vec![Status::Waiting])
    );
}

#[test]
fn a_changed_configuration_is_prepared_before_the_next_evaluation() {
    let mut simulation = Simulation::with_reply(&["pay", "pay"]);
    simulation.effect_names.clear();
    simulation.send_input(Input::Reconfigured);
    assert_eq!(simulation.effect_names, ["Prepare", "EvaluatePolicy"]);
}

#[test]
fn a_failed_automatic_compaction_warns_and_the_turn_goes_on() {
    let mut simulation = Simulation::new();
    simulation.is_context_nearly_full = true;
    simulation.send_input(Input::Send("go".into()));
    simulation.send_input(Input::Compacted(Err("overloaded".into())));
    assert_eq!(
        simulation.effect_names,
        ["Prepare", "AppendMessage", "Compact", "AppendWarning", "SendRequest"]
    );
}

#[test]
fn the_round_limit_ends_the_turn() {
    let mut simulation = Simulation::with_reply(&["look"]);
    for index in 0..3 {
        simulation.succeed_call(index);
        simulation.receive_reply(&["look"]);
    }
    assert!(
        matches!(&simulation.statuses[..], [Status::Failed { message, .. }] if message.contains("3 rounds"))
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14),
        cases: 500,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// `Simulation::apply_effect` asserts the invariants of each effect.
    #[test]
    fn any_inputs_give_valid_effects_and_lose_no_message(
        steps in prop::collection::vec((0..13_u8, 0..4_usize), 0..60),
    ) {
        let mut simulation = Simulation::new();
        let mut sent_count = 0;
        for (kind, offset) in steps {
            let index = simulation.conversation.calls.len().saturating_sub(offset + 1);
            let decide = |request| Input::Decide(index.to_string().into(), request);
            match kind {
                0 => {
                    sent_count += 1;
                    simulation.send_input(Input::Send("message".into()));
                }
                1 | 2 => simulation.receive_reply(&["ask", "pay", "look", "ask"][offset..]),
                3 | 4 => simulation.succeed_call(index),
                5 => simulation.finish_call(index, CallEvent::MarkUnknown { reason: Masked::default() }),
                6 | 7 => simulation.approve_call(index),
                8 => simulation.send_input(decide(DecisionRequest::Deny { reason: String::new() })),
                9 => simulation.send_input(decide(DecisionRequest::Retry(Confirmation::None))),
                10 => simulation.send_input(if offset < 2 { Input::Stop } else { Input::Shutdown(GracePeriod::Brief) }),
                11 => simulation.send_input(if offset < 2 { Input::Continue } else { Input::SkipPendingCalls }),
                _ => simulation.send_input(Input::Reconfigured),
            }
        }
        simulation.send_input(Input::Stop);
        (0..simulation.conversation.calls.len()).for_each(|index| simulation.succeed_call(index));
        prop_assert!(simulation.turn.is_idle());
        let entries = simulation.conversation.entries.iter();
        let stored_count = entries.filter(|record| matches!(record.entry, Entry::User { .. })).count();
        prop_assert_eq!(stored_count + simulation.restored_draft_count, sent_count);
    }
}

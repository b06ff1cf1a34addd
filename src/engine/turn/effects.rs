//! The turn's next effect, given its state and the conversation.

use std::sync::Arc;

use super::{
    signals::{Bounds, Effect},
    state::{CompactionCause, ContinuationMode, Ending, Party, Phase, Turn, WorkerWait},
};
use crate::{
    engine::{
        conversation::Conversation,
        protocol::{DecisionRequest, Failure, Status},
    },
    model::{Call, CallId, CallState, Risk},
};

impl Turn {
    /// `None` until there is another input.
    pub fn next_effect(
        &mut self,
        conversation: &Conversation,
        get_bounds: impl FnOnce() -> Bounds,
    ) -> Option<Effect> {
        if let Some(effect) = self.immediate_effects.pop_front() {
            return Some(effect);
        }
        match &self.phase {
            Phase::Idle
            | Phase::Preparing
            | Phase::Requesting
            | Phase::Answering
            | Phase::AwaitingWorker
            | Phase::Compacting(_) => None,
            Phase::Unprepared => {
                self.phase = Phase::Preparing;
                Some(Effect::Prepare)
            }
            Phase::Working => self.next_working_effect(conversation, get_bounds),
            Phase::Ending(ending) => self.next_ending_effect(ending.clone(), conversation),
        }
    }

    /// The order of these steps is their priority.
    fn next_working_effect(
        &mut self,
        conversation: &Conversation,
        get_bounds: impl FnOnce() -> Bounds,
    ) -> Option<Effect> {
        let open_calls = conversation.get_open_calls();
        if let Some(tool) = self.revoked_tools.pop() {
            return Some(Effect::RevokeGrant(tool));
        }
        let effect = if self.is_member() {
            self.next_member_effect(conversation)
        } else {
            self.next_decision(open_calls).or_else(|| self.advance_open_call(conversation))
        };
        if effect.is_some() {
            return effect;
        }
        if !(self.running_calls.is_empty() && self.delayed_calls.is_empty()) {
            return None;
        }
        let is_unfinished = |call: &Arc<Call>| !call.get_state().is_final();
        if !self.can_append_entries() || self.worker_wait == WorkerWait::Abandoned {
            let is_waiting =
                self.worker_wait == WorkerWait::Abandoned || open_calls.iter().any(is_unfinished);
            return Some(self.end_turn(if is_waiting { Status::Waiting } else { Status::Done }));
        }
        let is_skipping = self.mode == ContinuationMode::Skip;
        if !open_calls.is_empty()
            && open_calls.iter().all(|call| is_skipping || call.get_state().is_final())
        {
            return Some(Effect::AppendResults);
        }
        self.mode = self.mode.min(ContinuationMode::Continue);
        if let Some(question) = self.questions.pop_front() {
            if let Some(message) = describe_cost_cap(conversation, get_bounds()) {
                return Some(Effect::AppendWarning(message));
            }
            self.phase = Phase::Answering;
            return Some(Effect::AnswerQuestion(question));
        }
        if let Some(cause) = self.compaction.take() {
            return Some(self.begin_compaction(cause));
        }
        if !open_calls.is_empty() || self.mode == ContinuationMode::Stay {
            let status =
                if conversation.has_pending_calls() { Status::Waiting } else { Status::Done };
            return Some(self.end_turn(status));
        }
        if !self.queued_messages.is_empty() {
            self.round_count = 0;
            return Some(Effect::AppendMessage(self.queued_messages.remove(0)));
        }
        if let Some((tool, args)) = self.manual_call.clone() {
            return Some(Effect::StoreManualCall(tool, args));
        }
        if conversation.needs_reply() {
            return Some(self.request_reply(conversation, get_bounds()));
        }
        Some(self.end_turn(get_final_status(conversation)))
    }

    fn next_member_effect(&mut self, conversation: &Conversation) -> Option<Effect> {
        if let Some((call, request)) = self.decisions.pop_front() {
            return Some(Effect::SubmitDecision(call, request));
        }
        let open_calls = conversation.get_open_calls();
        if self.mode == ContinuationMode::Skip
            && let Some(effect) = self.cancel_next_call(open_calls)
        {
            return Some(effect);
        }
        // An unverified call may be listed as waiting, with approvals queued behind it.
        let needs_worker = |call: &Arc<Call>| {
            let is_unevaluated = call.get_state() == CallState::Checked
                || (call.backlog.is_unverified && call.is_pending());
            call.is_in_progress()
                || (is_unevaluated && conversation.find_blocking_call(call).is_none())
        };
        let should_wait = match self.worker_wait {
            WorkerWait::None => {
                self.party == Party::Owner
                    && self.mode != ContinuationMode::Stay
                    && open_calls.iter().any(needs_worker)
            }
            WorkerWait::Response => true,
            WorkerWait::Abandoned => false,
        };
        should_wait.then(|| {
            self.phase = Phase::AwaitingWorker;
            Effect::AwaitWorker
        })
    }

    /// A decision commits at once, except for a retry or an answer, which waits until it can start, and an
    /// approval whose lookups are being fetched.
    fn next_decision(&mut self, open_calls: &[Arc<Call>]) -> Option<Effect> {
        let index = self.decisions.iter().position(|(call, request)| match request {
            DecisionRequest::Retry(_) | DecisionRequest::Answer { .. } => {
                self.can_start(call, Risk::High)
            }
            DecisionRequest::Approve(_) => !self.delayed_calls.contains_key(call),
            _ => true,
        })?;
        let (call, request) = self.decisions.remove(index)?;
        // Approved calls start in the order of their reply, ahead of a new approval.
        let can_start = self.can_start(&call, Risk::High)
            && open_calls.iter().all(|call| call.get_state() != CallState::Approved);
        if matches!(request, DecisionRequest::Resolve { .. }) {
            self.delayed_calls.remove(&call);
        }
        Some(Effect::Decide { call, request, can_start })
    }

    fn advance_open_call(&mut self, conversation: &Conversation) -> Option<Effect> {
        let open_calls = conversation.get_open_calls();
        match self.mode {
            ContinuationMode::Stay => return None,
            ContinuationMode::Skip => return self.cancel_next_call(open_calls),
            ContinuationMode::Continue => {}
        }
        let in_state = |state| open_calls.iter().filter(move |call| call.get_state() == state);
        if let Some(call) =
            in_state(CallState::Approved).find(|call| self.can_start(&call.id, Risk::High))
        {
            return Some(Effect::StartApprovedCall(call.id.clone()));
        }
        let (call, can_start) = in_state(CallState::Checked).find_map(|call| {
            if call.risk == Risk::High && !self.screened_calls.contains(&call.id) {
                return Some((call, false));
            }
            (self.can_start(&call.id, call.risk) && conversation.find_blocking_call(call).is_none())
                .then_some((call, true))
        })?;
        self.screened_calls.insert(call.id.clone());
        Some(Effect::EvaluatePolicy { call: call.id.clone(), can_start })
    }

    /// High-risk calls run one at a time.
    fn can_start(&self, call: &CallId, risk: Risk) -> bool {
        let mut active_risks = self.running_calls.values().chain(self.delayed_calls.values());
        !self.delayed_calls.contains_key(call)
            && (risk == Risk::Low || active_risks.all(|risk| *risk == Risk::Low))
    }

    fn cancel_next_call(&mut self, open_calls: &[Arc<Call>]) -> Option<Effect> {
        let call = open_calls.iter().find(|call| call.get_state().is_cancellable())?;
        self.delayed_calls.remove(&call.id);
        self.decisions.retain(|(id, _)| *id != call.id);
        Some(Effect::CancelCall(call.id.clone()))
    }

    fn request_reply(&mut self, conversation: &Conversation, bounds: Bounds) -> Effect {
        if self.round_count >= bounds.max_rounds {
            let message = format!(
                "Stopped after {} rounds, the most that max_rounds allows in one go.",
                self.round_count
            );
            return self.end_turn(Status::Failed { kind: Failure::RoundCap, message });
        }
        if let Some(message) = describe_cost_cap(conversation, bounds) {
            return self.end_turn(Status::Failed { kind: Failure::CostCap, message });
        }
        if bounds.is_context_nearly_full && !self.has_compacted_this_round {
            return self.begin_compaction(CompactionCause::ThresholdReached);
        }
        self.phase = Phase::Requesting;
        Effect::SendRequest
    }

    fn begin_compaction(&mut self, cause: CompactionCause) -> Effect {
        (self.phase, self.has_compacted_this_round) = (Phase::Compacting(cause), true);
        Effect::Compact
    }

    fn next_ending_effect(
        &mut self,
        ending: Ending,
        conversation: &Conversation,
    ) -> Option<Effect> {
        let open_calls = conversation.get_open_calls();
        let is_stopped = ending == Ending::Stopped;
        if is_stopped && let Some(effect) = self.cancel_next_call(open_calls) {
            return Some(effect);
        }
        if !self.running_calls.is_empty() {
            return None;
        }
        if is_stopped
            && !open_calls.is_empty()
            && open_calls.iter().all(|call| call.get_state().is_final())
        {
            return Some(Effect::AppendResults);
        }
        if let Some(tool) = self.revoked_tools.pop() {
            return Some(Effect::RevokeGrant(tool));
        }
        // Once only: if the store is failing, the lease's next holder withdraws them.
        if !std::mem::replace(&mut self.has_withdrawn_at_end, true) {
            self.withdraw_decisions(conversation, "the turn ended before it could start", |_| true);
        }
        self.immediate_effects
            .extend(self.decisions.drain(..).map(|(call, _)| Effect::DropDecision(call)));
        let restore_question = |text| Effect::RestoreDraft(format!("/ask {text}").as_str().into());
        self.immediate_effects.extend(self.questions.drain(..).map(restore_question));
        self.immediate_effects.extend(self.queued_messages.drain(..).map(Effect::RestoreDraft));
        if let Some(effect) = self.immediate_effects.pop_front() {
            return Some(effect);
        }
        let status = match ending {
            Ending::Failed(kind, message) => Status::Failed { kind, message },
            _ if conversation.has_pending_calls() => Status::Waiting,
            _ if conversation.needs_reply() || !open_calls.is_empty() => {
                Status::Failed { kind: Failure::Stopped, message: "Stopped.".into() }
            }
            _ => get_final_status(conversation),
        };
        Some(self.end_turn(status))
    }

    /// Only the queued messages outlive a turn: they wait with its calls.
    fn end_turn(&mut self, status: Status) -> Effect {
        let queued_messages = std::mem::take(&mut self.queued_messages);
        *self = Self { queued_messages, ..Self::new(self.party) };
        Effect::End(status)
    }
}

/// Why `max_cost` allows no further request, if it does not.
fn describe_cost_cap(conversation: &Conversation, bounds: Bounds) -> Option<String> {
    let max_cost = bounds.max_cost?;
    match conversation.get_totals().cost {
        Some(cost) if cost < max_cost => None,
        Some(_) => Some(format!(
            "This conversation has reached its cap of ${max_cost}. Raise max_cost, or start a new one."
        )),
        None => Some(
            "max_cost is set, but this model's price is unknown. Add it under [prices].".into(),
        ),
    }
}

/// For a turn that has nothing left to do.
fn get_final_status(conversation: &Conversation) -> Status {
    let missing_answer = conversation.find_unanswered_tool().map(|tool| {
        format!("The model gave no valid answer through {tool}. Try again, or loosen its schema.")
    });
    let error = conversation.find_last_error().map(String::from).or(missing_answer);
    error.map_or(Status::Done, |message| Status::Failed { kind: Failure::Reply, message })
}

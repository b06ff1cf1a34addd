//! How each input changes the turn.

use super::{
    signals::{Effect, GracePeriod, Input},
    state::{CompactionCause, ContinuationMode, Ending, Phase, Turn, WorkerWait},
};
use crate::{
    engine::{
        conversation::Conversation,
        protocol::{DecisionRequest, Draft, Failure},
    },
    model::Risk,
};

/// Maximum consecutive retries: one for a rejected tool choice, one for rejected thinking.
const MAX_RECOVERY_ATTEMPTS: u32 = 2;

impl Turn {
    pub fn handle_input(&mut self, input: Input, conversation: &Conversation) {
        // Any other input may make another effect due.
        if self.phase == Phase::AwaitingWorker && !matches!(input, Input::RequestSubmitted) {
            self.phase = Phase::Working;
        }
        match input {
            Input::RequestSubmitted => self.worker_wait = WorkerWait::Response,
            Input::WorkerPolled { is_abandoned: true, .. } => {
                self.worker_wait = WorkerWait::Abandoned
            }
            Input::WorkerPolled { has_open_requests: true, .. } => {}
            Input::WorkerPolled { .. } => self.worker_wait = WorkerWait::None,
            Input::Send(draft) => self.queue_message(draft, conversation),
            Input::Continue | Input::Decided => self.activate_turn(ContinuationMode::Continue),
            Input::SkipPendingCalls => self.activate_turn(ContinuationMode::Skip),
            Input::Stop => self.interrupt_turn(Ending::Stopped, GracePeriod::None),
            Input::StopReply => self.stop_reply(conversation),
            Input::Ask(text) => {
                self.questions.push_back(text);
                self.activate_turn(ContinuationMode::Stay);
            }
            Input::Answered => self.resume_work(),
            Input::Shutdown(grace_period) => self.interrupt_turn(Ending::Shutdown, grace_period),
            Input::Decide(call, request) => {
                self.decisions.push_back((call, request));
                self.activate_turn(ContinuationMode::Stay);
            }
            Input::Revoke(tool) => {
                self.revoked_tools.push(tool);
                self.activate_turn(ContinuationMode::Stay);
            }
            Input::CallTool(tool, args) => {
                self.manual_call = Some((tool, args));
                self.activate_turn(ContinuationMode::Continue);
            }
            Input::Compact => {
                self.compaction = Some(CompactionCause::Requested);
                self.activate_turn(ContinuationMode::Stay);
            }
            Input::Reconfigured if self.is_working() => {
                self.screened_calls.clear();
                self.phase = Phase::Unprepared;
            }
            Input::Prepared if self.phase == Phase::Preparing => self.phase = Phase::Working,
            Input::Reconfigured | Input::Prepared => {}
            Input::Started(call, risk) => _ = self.running_calls.insert(call, risk),
            Input::Finished(call) => _ = self.running_calls.remove(&call),
            Input::Delayed(call, risk, request) => {
                self.decisions.extend(request.map(|request| (call.clone(), request)));
                self.delayed_calls.insert(call, risk);
            }
            Input::DelayElapsed(call) => _ = self.delayed_calls.remove(&call),
            Input::ManualCallStored => self.manual_call = None,
            Input::Replied => {
                self.round_count += 1;
                (self.recovery_count, self.has_compacted_this_round) = (0, false);
                self.resume_work();
            }
            Input::Recovered(error) if self.recovery_count == MAX_RECOVERY_ATTEMPTS => {
                self.begin_ending(Ending::Failed(Failure::Request, error))
            }
            Input::Recovered(_) => {
                self.recovery_count += 1;
                self.resume_work();
            }
            Input::Overflowed(error) if self.has_compacted_this_round => {
                self.fail_on_overflow(error)
            }
            Input::Overflowed(error) => {
                self.compaction = Some(CompactionCause::Overflow(error));
                self.resume_work();
            }
            Input::Compacted(result) => self.finish_compaction(result),
            Input::Failed(kind, message) => self.begin_ending(Ending::Failed(kind, message)),
        }
    }

    /// A call may have begun to wait or run since the user pressed the key, and stopping that needs a confirmation.
    fn stop_reply(&mut self, conversation: &Conversation) {
        let mut calls = conversation.get_open_calls().iter();
        if self.phase == Phase::Answering {
            self.immediate_effects.push_back(Effect::Interrupt(GracePeriod::None));
            self.resume_work();
        } else if calls.any(|call| call.is_waiting_or_approved() || call.is_running_high_risk())
            || self.running_calls.values().any(|risk| *risk == Risk::High)
        {
            self.activate_turn(ContinuationMode::Stay);
        } else {
            self.interrupt_turn(Ending::Stopped, GracePeriod::None);
        }
    }

    fn queue_message(&mut self, draft: Draft, conversation: &Conversation) {
        if matches!(self.phase, Phase::Ending(_)) {
            return self.immediate_effects.push_back(Effect::RestoreDraft(draft));
        }
        // Calls that a crash or a quit left undecided do not run behind a new message.
        let skips_open_calls = self.is_idle() && !conversation.has_pending_calls();
        // The message may be "stop, wrong order".
        self.withdraw_decisions(conversation, "a message was queued", DecisionRequest::starts_call);
        self.queued_messages.push(draft);
        self.activate_turn(if skips_open_calls {
            ContinuationMode::Skip
        } else {
            ContinuationMode::Continue
        });
    }

    /// A failed compaction ends the turn only if it was required, or was all that was requested.
    fn finish_compaction(&mut self, result: Result<(), String>) {
        let Phase::Compacting(cause) = &self.phase else { return };
        match (cause.clone(), result) {
            (_, Ok(())) => {}
            (CompactionCause::Overflow(error), Err(cause)) => {
                self.fail_on_overflow(format!("{error}\n{cause}"))
            }
            (CompactionCause::Requested, Err(cause)) if self.mode == ContinuationMode::Stay => {
                self.begin_ending(Ending::Failed(Failure::Request, cause));
            }
            (CompactionCause::Requested, Err(cause)) => {
                self.immediate_effects.push_back(Effect::AppendWarning(cause))
            }
            (CompactionCause::ThresholdReached, Err(cause)) => {
                let warning = format!("The context is nearly full. {cause}");
                self.immediate_effects.push_back(Effect::AppendWarning(warning));
            }
        }
        self.resume_work();
    }

    fn fail_on_overflow(&mut self, error: String) {
        self.immediate_effects.push_back(Effect::ExcludeContent);
        self.begin_ending(Ending::Failed(Failure::Request, error));
    }

    /// After a request. A turn that has begun to end in the meantime goes on ending.
    fn resume_work(&mut self) {
        if matches!(self.phase, Phase::Requesting | Phase::Answering | Phase::Compacting(_)) {
            self.phase = Phase::Working;
        }
    }

    fn activate_turn(&mut self, mode: ContinuationMode) {
        self.mode = self.mode.max(mode);
        if self.is_idle() {
            self.phase = Phase::Unprepared;
        }
    }

    fn interrupt_turn(&mut self, ending: Ending, grace_period: GracePeriod) {
        self.immediate_effects.push_back(Effect::Interrupt(grace_period));
        self.begin_ending(ending);
    }

    /// Running tools go on: another step's failure is no reason to make their outcomes unknown.
    fn begin_ending(&mut self, ending: Ending) {
        self.delayed_calls.clear();
        if !matches!(self.phase, Phase::Ending(Ending::Failed(..))) {
            self.phase = Phase::Ending(ending);
        }
    }
}

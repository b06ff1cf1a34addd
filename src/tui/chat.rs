//! One open conversation: its handle, and what the screen remembers of its events.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    deferred::{drop_in_background, is_large_call},
    panel::CallList,
    transcript::Transcript,
    wire::WireLog,
};
use crate::{
    demo,
    engine::{
        Activity, Command, Conversation, ConversationHandle, Draft, DraftLease, Event, Failure,
        Status,
    },
    model::{Call, CallId, CallState, ConversationId, Entry, Progress},
};

pub struct Chat {
    pub handle: ConversationHandle,
    /// With real values. Empty until it has been read.
    pub title: String,
    pub transcript: Transcript,
    pub calls: CallList,
    pub wire: WireLog,
    pub activity: Activity,
    pub queue: Vec<Draft>,
    /// How the last turn failed, until something else happens.
    pub failure: Option<Failure>,
    pub draft_lease: Option<DraftLease>,
    pending_command: PendingCommand,
    /// Calls whose decisions are on their way to the engine, as they were when decided.
    deciding: Vec<SentDecision>,
    /// A second reference to each large call, so that a replaced one is not freed on this thread.
    large_calls: HashMap<usize, Arc<Call>>,
}

struct SentDecision {
    call_id: CallId,
    state: CallState,
    attempts: u32,
    /// The engine answers a `Command::Decide` with a change, a rejection or a failure. The end of an
    /// earlier turn may arrive first.
    awaits_answer: bool,
}

/// What has been sent, and has been neither refused nor carried to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PendingCommand {
    None,
    Work,
    Stop,
}

impl Chat {
    pub fn new(handle: ConversationHandle, is_demo: bool) -> Self {
        let (mut calls, mut transcript) = (CallList::default(), Transcript::default());
        calls.catch_up(handle.get_conversation());
        if is_demo {
            transcript.set_label(demo::LABEL);
        }
        Self {
            handle,
            title: String::new(),
            large_calls: HashMap::new(),
            transcript,
            calls,
            wire: WireLog::default(),
            activity: Activity::Idle,
            queue: vec![],
            failure: None,
            draft_lease: None,
            pending_command: PendingCommand::None,
            deciding: vec![],
        }
    }

    pub fn get_id(&self) -> ConversationId {
        self.handle.get_conversation().metadata.id.clone()
    }

    pub fn send(&mut self, command: Command) {
        let conversation = self.handle.get_conversation();
        let calls = self.calls.open().map(|index| &conversation.calls[index]);
        let decided = calls.filter(|open| match &command {
            Command::Decide { call, .. } => *call == open.id,
            Command::DenyAll { .. } => open.get_state() == CallState::Waiting,
            Command::SkipPendingCalls => true,
            _ => false,
        });
        let awaits_answer = matches!(command, Command::Decide { .. });
        self.deciding.extend(decided.map(|call| SentDecision {
            call_id: call.id.clone(),
            state: call.get_state(),
            attempts: call.attempts,
            awaits_answer,
        }));
        match command {
            Command::SetModel(_) | Command::SetToolChoice(_) | Command::RefreshSettings => {}
            Command::Stop | Command::StopReply | Command::Shutdown => {
                self.pending_command = PendingCommand::Stop
            }
            _ => (self.pending_command, self.failure) = (PendingCommand::Work, None),
        }
        self.handle.send_command(command);
    }

    pub fn get_conversation(&self) -> &Conversation {
        self.handle.get_conversation()
    }

    pub fn is_deciding(&self, call_id: &CallId) -> bool {
        self.deciding.iter().any(|decision| decision.call_id == *call_id)
    }

    /// Whether the answer to an `/ask` is being requested.
    pub fn is_answering(&self) -> bool {
        let last = self.get_conversation().entries.last();
        self.activity == Activity::Requesting
            && last.is_some_and(|record| matches!(record.entry, Entry::Question(_)))
    }

    /// The number of calls that `Command::Stop` would cancel, and that a user was asked about.
    pub fn count_cancellable_calls(&self) -> usize {
        self.get_conversation()
            .get_open_calls()
            .iter()
            .filter(|call| call.is_waiting_or_approved())
            .count()
    }

    pub fn is_working(&self) -> bool {
        self.pending_command != PendingCommand::None
            || !matches!(self.activity, Activity::Idle | Activity::BusyElsewhere)
    }

    pub fn is_stopping(&self) -> bool {
        self.pending_command == PendingCommand::Stop
    }

    /// Letting go of it now would lose something.
    pub fn is_unfinished(&self) -> bool {
        self.is_working() || !self.queue.is_empty() || !self.deciding.is_empty()
    }

    /// A paused call counts as waiting.
    pub fn count(&self, state: CallState) -> usize {
        let conversation = self.handle.get_conversation();
        self.calls
            .open()
            .filter(|&index| conversation.calls[index].get_state().as_str() == state.as_str())
            .count()
    }

    pub fn has_waiting(&self) -> bool {
        self.count(CallState::Waiting) > 0
    }

    /// How much longer a tool's rate holds a call back.
    pub fn delay(&self) -> Option<Duration> {
        match self.activity {
            Activity::Delayed { until } => until.checked_duration_since(Instant::now()),
            _ => None,
        }
    }

    /// The high-risk tool that this process is running for it, if any.
    pub fn risky_tool(&self) -> Option<String> {
        let conversation = self.handle.get_conversation();
        let mut calls = conversation.calls.iter().rev();
        let running = calls.find(|call| call.is_running_high_risk());
        running.filter(|_| self.is_working()).map(|call| call.tool.clone())
    }

    /// Whether the transcript ends with this message, or one mpending_command from it.
    pub fn shows_notice(&self, message: &str) -> bool {
        let conversation = self.handle.get_conversation();
        conversation.entries.iter().rev().take(3).any(|logged| match &logged.entry {
            Entry::Notice { text, .. } => {
                **text == *message || conversation.vault.reveal(text) == message
            }
            _ => false,
        })
    }

    /// True if a call has begun to need a person.
    pub fn apply(&mut self, event: &Event) -> bool {
        let conversation = self.handle.get_conversation();
        self.transcript.apply_event(event, conversation);
        match event {
            Event::Stream(Progress::Wire(wire)) => self.wire.record(wire),
            Event::Activity(activity) => self.activity = activity.clone(),
            Event::Queue(queue) => self.queue.clone_from(queue),
            Event::Call(index) => {
                let call = &conversation.calls[*index];
                self.deciding.retain(|sent| {
                    sent.call_id != call.id
                        || (sent.state, sent.attempts) == (call.get_state(), call.attempts)
                });
                if is_large_call(call) {
                    drop_in_background(self.large_calls.insert(*index, call.clone()));
                }
            }
            Event::Rejected(_) => {
                self.pending_command = PendingCommand::None;
                self.deciding.clear();
            }
            Event::Ended(end) => {
                self.pending_command = PendingCommand::None;
                self.deciding.retain(|sent| {
                    sent.awaits_answer && !matches!(end.status, Status::Failed { .. })
                });
                self.failure = match end.status {
                    Status::Failed { kind, .. } => Some(kind),
                    Status::Done | Status::Waiting | Status::Incomplete { .. } => None,
                };
            }
            _ => {}
        }
        self.calls.apply(event, conversation)
    }
}

//! The state of a turn.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::signals::Effect;
use crate::{
    engine::{
        conversation::Conversation,
        protocol::{DecisionRequest, Draft, Failure},
    },
    model::{CallId, CallState, Risk},
};

#[derive(Debug, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Idle,
    Unprepared,
    Preparing,
    /// Between requests: deciding and running calls, and sending queued messages.
    Working,
    Requesting,
    /// Waiting for the answer to a question.
    Answering,
    Compacting(CompactionCause),
    /// In a team, waiting for a worker to store something.
    AwaitingWorker,
    /// Waiting for running tools before it ends.
    Ending(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum CompactionCause {
    Requested,
    ThresholdReached,
    /// Holds the API's error.
    Overflow(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ending {
    Stopped,
    Shutdown,
    Failed(Failure, String),
}

/// How far the conversation is to be advanced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ContinuationMode {
    /// Only the command itself, such as resolving an old call.
    #[default]
    Stay,
    Continue,
    /// Past the open calls, without running or resolving them.
    Skip,
}

/// Which parts of a turn this process carries out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Party {
    /// All of them: there is no team.
    #[default]
    Local,
    /// A team member in a conversation of their own: all but deciding and running calls.
    Owner,
    /// A team member in another's conversation: only submitting decisions.
    Reviewer,
    /// Only deciding and running calls.
    Worker,
}

/// What a team member's turn expects of the workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum WorkerWait {
    #[default]
    None,
    /// A response to a request.
    Response,
    /// Nothing: no worker is alive.
    Abandoned,
}

#[derive(Debug, Default)]
pub struct Turn {
    pub(super) party: Party,
    pub(super) worker_wait: WorkerWait,
    pub(super) phase: Phase,
    pub(super) mode: ContinuationMode,
    pub(super) queued_messages: Vec<Draft>,
    pub(super) questions: VecDeque<String>,
    /// Not committed yet.
    pub(super) decisions: VecDeque<(CallId, DecisionRequest)>,
    /// Effects that follow from an input, whatever the state of the conversation.
    pub(super) immediate_effects: VecDeque<Effect>,
    /// Their log entries wait for the gap between requests.
    pub(super) revoked_tools: Vec<String>,
    /// The tool and arguments of a `tools call`.
    pub(super) manual_call: Option<(String, Value)>,
    pub(super) compaction: Option<CompactionCause>,
    pub(super) running_calls: HashMap<CallId, Risk>,
    pub(super) delayed_calls: HashMap<CallId, Risk>,
    /// High-risk calls that have been evaluated once, so that each asks before it is next in line.
    pub(super) screened_calls: HashSet<CallId>,
    pub(super) round_count: u32,
    pub(super) recovery_count: u32,
    pub(super) has_compacted_this_round: bool,
    pub(super) has_withdrawn_at_end: bool,
}

impl Turn {
    pub fn new(party: Party) -> Self {
        Self { party, ..Self::default() }
    }

    pub fn is_member(&self) -> bool {
        matches!(self.party, Party::Owner | Party::Reviewer)
    }

    pub fn is_reviewer(&self) -> bool {
        self.party == Party::Reviewer
    }

    pub fn can_append_entries(&self) -> bool {
        matches!(self.party, Party::Local | Party::Owner)
    }

    pub fn is_delayed(&self, call: &CallId) -> bool {
        self.delayed_calls.contains_key(call)
    }

    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.phase, Phase::Unprepared | Phase::Preparing)
    }

    /// Whether the next effect may read the configuration.
    pub fn is_working(&self) -> bool {
        self.phase == Phase::Working
    }

    pub fn is_stopping(&self) -> bool {
        self.phase == Phase::Ending(Ending::Stopped)
    }

    pub fn get_queued_messages(&self) -> &[Draft] {
        &self.queued_messages
    }

    /// Drops the uncommitted decisions that `filter` selects, and withdraws committed approvals.
    pub(super) fn withdraw_decisions(
        &mut self,
        conversation: &Conversation,
        cause: &'static str,
        filter: impl Fn(&DecisionRequest) -> bool,
    ) {
        let (dropped, kept) = self.decisions.drain(..).partition(|(_, request)| filter(request));
        self.decisions = kept;
        for (call, _) in dropped {
            self.delayed_calls.remove(&call);
            self.immediate_effects.push_back(Effect::DropDecision(call));
        }
        for call in conversation.get_open_calls() {
            // A member's turn cannot take back other people's approvals.
            if call.get_state() == CallState::Approved && !self.is_member() {
                self.delayed_calls.remove(&call.id);
                self.immediate_effects.push_back(Effect::WithdrawApproval(call.id.clone(), cause));
            }
        }
    }
}

//! The transition table: the only writer of a call's state.

use jiff::Timestamp;
use serde_json::Value;

use super::record::Call;
use crate::model::{
    Actor, CallId, CallState, Decision, InputExchange, InputRequest, InputResponse, Masked, Risk,
    Warning, WarningKind,
};

#[derive(Clone, Debug, PartialEq)]
pub enum CallEvent {
    Invalidate {
        reason: Masked,
    },
    /// The call needs a user. From `approved`, this withdraws the approval.
    Ask {
        reason: Masked,
        warnings: Vec<Warning>,
        expires_at: Timestamp,
    },
    Approve {
        decision: Decision,
        edit: Option<ArgumentEdit>,
        warnings: Vec<Warning>,
        acknowledged: Vec<String>,
    },
    /// In a team, a vote or an edit after which the call still lacks its quorum.
    Endorse {
        decision: Decision,
        edit: Option<ArgumentEdit>,
    },
    Deny {
        decision: Decision,
        reason: Masked,
    },
    Cancel {
        decision: Decision,
        reason: Masked,
    },
    Start {
        at: Timestamp,
    },
    /// Starts an unknown call again, with the same idempotency key.
    Retry {
        decision: Decision,
        warnings: Vec<Warning>,
    },
    Succeed {
        result: Masked<Vec<Value>>,
    },
    /// There is proof that this attempt changed nothing.
    Fail {
        reason: Masked,
    },
    MarkUnknown {
        reason: Masked,
    },
    Pause {
        reason: Masked,
        request: InputRequest,
    },
    /// Continues a paused call, as the same attempt.
    Answer {
        decision: Decision,
        response: InputResponse,
    },
    /// The attempt ended and no outcome was observed.
    Interrupt,
    Resolve {
        happened: bool,
        decision: Decision,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ArgumentEdit {
    pub args: Value,
    pub masked: Masked<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("event `{event}` is invalid for call {call}, whose state is {}", state.as_str())]
pub struct InvalidTransition {
    pub call: CallId,
    pub state: CallState,
    pub event: &'static str,
}

impl CallEvent {
    pub fn create_expiry(now: Timestamp) -> Self {
        let reason = "It expired: nobody decided it within the tool's approval_timeout_hours.";
        let reason = Masked::exempt_value(reason.to_owned());
        Self::Cancel { decision: Decision::new(Actor::System, reason.clone(), now), reason }
    }

    pub fn create_cancellation(user: Actor, now: Timestamp) -> Self {
        let reason =
            Masked::exempt_value("The person stopped or moved on before it ran.".to_owned());
        let decision =
            Decision { grounds: reason.clone(), ..Decision::new(user, Masked::default(), now) };
        Self::Cancel { decision, reason }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Invalidate { .. } => "invalidate",
            Self::Ask { .. } => "ask",
            Self::Approve { .. } => "approve",
            Self::Endorse { .. } => "endorse",
            Self::Deny { .. } => "deny",
            Self::Cancel { .. } => "cancel",
            Self::Start { .. } => "start",
            Self::Retry { .. } => "retry",
            Self::Succeed { .. } => "succeed",
            Self::Fail { .. } => "fail",
            Self::MarkUnknown { .. } => "mark unknown",
            Self::Pause { .. } => "pause",
            Self::Answer { .. } => "answer",
            Self::Interrupt => "interrupt",
            Self::Resolve { .. } => "resolve",
        }
    }

    /// Whether it reports what an executor returned.
    fn is_outcome(&self) -> bool {
        matches!(
            self,
            Self::Succeed { .. }
                | Self::Fail { .. }
                | Self::MarkUnknown { .. }
                | Self::Pause { .. }
        )
    }

    pub fn get_decision(&self) -> Option<&Decision> {
        match self {
            Self::Approve { decision, .. }
            | Self::Endorse { decision, .. }
            | Self::Deny { decision, .. }
            | Self::Cancel { decision, .. }
            | Self::Retry { decision, .. }
            | Self::Answer { decision, .. }
            | Self::Resolve { decision, .. } => Some(decision),
            _ => None,
        }
    }
}

impl Call {
    /// Leaves the call unchanged if `event` is invalid in its state.
    pub fn apply_event(&mut self, event: CallEvent) -> Result<(), InvalidTransition> {
        let Some(state) = self.find_next_state(&event) else {
            let (call, state) = (self.id.clone(), self.state);
            return Err(InvalidTransition { call, state, event: event.as_str() });
        };
        self.state = state;
        self.may_act_until.take_if(|_| event.is_outcome());
        self.store_event_data(event);
        self.input.take_if(|_| state.is_final() || state == CallState::Checked);
        Ok(())
    }

    pub fn accepts_event(&self, event: &CallEvent) -> bool {
        self.find_next_state(event).is_some()
    }

    fn find_next_state(&self, event: &CallEvent) -> Option<CallState> {
        use CallEvent as Event;
        use CallState::{
            Approved, Cancelled, Checked, Denied, Done, Failed, Invalid, Paused, Running, Unknown,
            Waiting,
        };
        if self.inherited {
            return None;
        }
        Some(match (self.state, event) {
            (Checked, Event::Invalidate { .. }) => Invalid,
            (Checked | Waiting | Approved, Event::Ask { .. }) => Waiting,
            (Checked | Waiting, Event::Approve { .. }) => Approved,
            (Checked | Waiting | Approved, Event::Deny { .. }) => Denied,
            (Checked | Waiting | Approved, Event::Cancel { .. }) => Cancelled,
            (Waiting | Unknown, Event::Endorse { .. }) => self.state,
            // A worker that was taken for dead reports what it has observed after all.
            (Unknown, Event::Succeed { .. }) if self.may_act_until.is_some() => Done,
            (Unknown, Event::Fail { .. })
                if self.may_act_until.is_some() && self.resolution.is_none() =>
            {
                Failed
            }
            (Unknown, Event::Fail { .. } | Event::MarkUnknown { .. })
                if self.may_act_until.is_some() =>
            {
                Unknown
            }
            (Running, Event::Pause { .. }) => Paused,
            (Paused, Event::Answer { .. })
            | (Approved, Event::Start { .. })
            | (Unknown, Event::Retry { .. }) => Running,
            (Running, Event::Succeed { .. }) | (Unknown, Event::Resolve { happened: true, .. }) => {
                Done
            }
            // A failed retry proves nothing about the first attempt.
            (Running, Event::Fail { .. }) if self.resolution.is_some() => Unknown,
            (Running, Event::Fail { .. }) | (Unknown, Event::Resolve { .. }) => Failed,
            (Paused, Event::Fail { .. }) if self.risk == Risk::Low => Failed,
            // A low-risk call only reads, so it can run again.
            (Running, Event::Interrupt) if self.risk == Risk::Low && self.resolution.is_none() => {
                Checked
            }
            (Running, Event::Interrupt | Event::MarkUnknown { .. })
            | (Paused, Event::MarkUnknown { .. }) => Unknown,
            _ => return None,
        })
    }

    fn store_event_data(&mut self, event: CallEvent) {
        match event {
            CallEvent::Fail { reason } if self.state == CallState::Unknown => {
                self.reason = reason.map(|reason| {
                    format!(
                        "the retry did nothing ({reason}), and the first attempt is still in doubt"
                    )
                });
            }
            CallEvent::Invalidate { reason }
            | CallEvent::Fail { reason }
            | CallEvent::MarkUnknown { reason } => self.reason = reason,
            CallEvent::Ask { reason, warnings, expires_at } => {
                (self.reason, self.decision) = (reason, None);
                self.acknowledged.clear();
                self.votes.clear();
                // Asking again must not extend the timeout.
                self.expires_at.get_or_insert(expires_at);
                self.set_warnings(warnings);
            }
            CallEvent::Approve { decision, edit, warnings, acknowledged } => {
                self.apply_edit(edit);
                (self.decision, self.acknowledged) = (Some(decision), acknowledged);
                self.reason = Masked::default();
                self.set_warnings(warnings);
            }
            CallEvent::Endorse { edit, .. } => self.apply_edit(edit),
            CallEvent::Deny { decision, reason } | CallEvent::Cancel { decision, reason } => {
                (self.decision, self.reason) = (Some(decision), reason);
            }
            CallEvent::Start { at } => self.begin_attempt(at),
            CallEvent::Retry { decision, warnings } => {
                self.first_started = self.first_started.or(self.started);
                self.begin_attempt(decision.at);
                self.resolution = Some(decision);
                self.set_warnings(warnings);
            }
            CallEvent::Pause { reason, request } => {
                self.reason = reason;
                self.question_count += 1;
                self.input = Some(Box::new(InputExchange { request, response: None }));
            }
            CallEvent::Answer { decision, response } => {
                // The audit record of this transition quotes the reason.
                self.reason =
                    decision.note.map(|note| format!("{} {note}", decision.actor.get_name()));
                if let Some(input) = &mut self.input {
                    input.response = Some(response);
                }
            }
            CallEvent::Succeed { result } => {
                (self.result, self.reason) = (result, Masked::default())
            }
            CallEvent::Interrupt => {
                let reason = match self.state {
                    CallState::Checked => "it was interrupted, and only reads",
                    _ => "Countersign stopped while the call was running",
                };
                self.reason = Masked::exempt_value(reason.into());
            }
            CallEvent::Resolve { decision, .. } => {
                self.reason = decision.note.clone();
                self.resolution = Some(decision);
            }
        }
    }

    fn apply_edit(&mut self, edit: Option<ArgumentEdit>) {
        if let Some(ArgumentEdit { args, masked }) = edit {
            (self.args, self.edited) = (args, Some(masked));
            self.revision += 1;
        }
    }

    fn begin_attempt(&mut self, at: Timestamp) {
        self.attempts += 1;
        (self.started, self.reason) = (Some(at), Masked::default());
    }

    pub fn set_warnings(&mut self, warnings: Vec<Warning>) {
        let repeat = warnings.iter().find(|warning| warning.kind == WarningKind::Repeat);
        self.repeat_of = repeat.map(|warning| warning.subject.as_str().into());
        self.warnings = warnings;
    }
}

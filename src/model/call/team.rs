//! The parts of a call that only a team has.

use jiff::Timestamp;

use super::{record::Call, transition::CallEvent};
use crate::model::{
    Backlog, CallState, Masked, Member, PendingEvent, PendingEventKind, Vote, VoteKind, Voter,
};

impl Call {
    /// What is left of a requester's record without the fields that only a worker may set.
    pub fn into_unverified(self, requester: String, created: Timestamp) -> Self {
        let is_invalid = self.state == CallState::Invalid;
        Self {
            reply: self.reply,
            tool_use_id: self.tool_use_id,
            risk: self.risk,
            is_answer: self.is_answer,
            args: self.args,
            proposed: self.proposed,
            masked_kinds: self.masked_kinds,
            round_tokens: self.round_tokens,
            state: if is_invalid { CallState::Invalid } else { CallState::Checked },
            reason: if is_invalid { self.reason } else { Masked::default() },
            requester: Some(requester),
            backlog: Backlog { is_unverified: true, ..Backlog::default() },
            ..Self::new(self.id, self.conversation, &self.tool, created)
        }
    }

    pub fn apply_pending_event(&mut self, pending: PendingEvent) {
        // The event has replaced the interruption of a low-risk call.
        if pending.kind != PendingEventKind::Interrupt && self.state == CallState::Running {
            let _ = self.apply_event(CallEvent::Interrupt);
        }
        let event = match pending.kind {
            PendingEventKind::Ask => CallEvent::Ask {
                reason: Masked::exempt_value(
                    "it needs approval, and no worker has checked it yet".into(),
                ),
                warnings: vec![],
                expires_at: Timestamp::MAX,
            },
            PendingEventKind::Deny => CallEvent::Deny {
                decision: self.create_decision(pending.get_actor(), Masked::default(), pending.at),
                reason: Masked::default(),
            },
            PendingEventKind::Cancel => {
                CallEvent::create_cancellation(pending.get_actor(), pending.at)
            }
            PendingEventKind::Expire => CallEvent::create_expiry(pending.at),
            PendingEventKind::Interrupt => CallEvent::Interrupt,
        };
        self.backlog.has_event = self.apply_event(event).is_ok();
        self.backlog.note = pending.note;
        self.expires_at.take_if(|time| *time == Timestamp::MAX);
    }

    pub fn get_voter<'a>(&self, member: &'a Member) -> Voter<'a> {
        let is_requester =
            self.requester.as_ref() == Some(&member.name) || self.editors.contains(&member.name);
        Voter { member, is_requester }
    }

    /// Those of `members` whose votes of `kind` cover the call's next step.
    pub fn list_voters<'a>(&self, kind: VoteKind, members: &'a [Member]) -> Vec<Voter<'a>> {
        let has_voted = |member: &&Member| {
            self.votes.iter().any(|vote| {
                (vote.kind, vote.attempts) == (kind, self.attempts) && vote.is_by_member(member)
            })
        };
        members.iter().filter(has_voted).map(|member| self.get_voter(member)).collect()
    }

    /// The name and time of each approval, in order.
    pub fn list_approvals(&self) -> Vec<(&str, Timestamp)> {
        let votes = self.votes.iter().chain(&self.backlog.votes);
        let mut approvals: Vec<(&str, _)> = vec![];
        for vote in votes.filter(|vote| vote.kind == VoteKind::Approve) {
            if approvals.iter().all(|(name, _)| *name != vote.by) {
                approvals.push((&vote.by, vote.at));
            }
        }
        let decision = self.get_approval().filter(|_| approvals.is_empty());
        approvals.extend(decision.map(|decision| (decision.actor.get_name(), decision.at)));
        approvals
    }
}

impl Vote {
    /// A vote from before a member's removal stays void if the member is added again.
    pub fn is_by_member(&self, member: &Member) -> bool {
        self.by == member.name && self.at >= member.added_at
    }
}

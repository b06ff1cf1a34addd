//! Counting a team member's decision toward a call's quorum. No I/O and no clock.

use jiff::Timestamp;

use super::protocol::Rejection;
use crate::model::{Call, CallEvent, Member, Quorum, Vote, VoteKind};

/// One member's decision, with what it is counted against.
pub(super) struct Ballot<'a> {
    pub voter_name: &'a str,
    /// When the database received it.
    pub at: Timestamp,
    pub quorum: Quorum,
    /// Those of the voter and the earlier voters who are still members.
    pub members: &'a [Member],
    /// The ground sources and warning keys that each vote must cover.
    pub keys: Vec<String>,
}

/// Adds the vote to `call`. Returns `event` if the quorum is met or it needs none, and otherwise an
/// endorsement with a sentence on what is missing.
pub(super) fn count_vote(
    call: &mut Call,
    event: CallEvent,
    ballot: Ballot,
) -> Result<(CallEvent, Option<String>), Rejection> {
    let Ballot { voter_name: name, at, quorum, members, keys } = ballot;
    let (kind, decision, edit) = match &event {
        CallEvent::Approve { decision, edit, .. } => (VoteKind::Approve, decision, edit.as_ref()),
        CallEvent::Retry { decision, .. } => (VoteKind::Retry, decision, None),
        CallEvent::Resolve { happened: true, decision } => (VoteKind::Happened, decision, None),
        CallEvent::Resolve { decision, .. } => (VoteKind::DidNotHappen, decision, None),
        _ => return Ok((event, None)),
    };
    let vote = Vote { by: name.into(), at, kind, attempts: call.attempts, acknowledged: keys };
    let Some(member) = members.iter().find(|member| vote.is_by_member(member)) else {
        return Err(Rejection::Other(format!("{name} has been removed from the team")));
    };
    if edit.is_some() {
        call.votes.clear();
        if !call.get_voter(member).is_requester {
            call.editors.push(name.into());
        }
    }
    match quorum.find_refusal(call.get_voter(member)) {
        Some(refusal) if edit.is_none() => return Err(Rejection::Other(refusal)),
        Some(_) => {}
        None => {
            call.votes.retain(|earlier| {
                let covers_keys =
                    vote.acknowledged.iter().all(|key| earlier.acknowledged.contains(key));
                earlier.attempts != vote.attempts
                    || (earlier.by != name && (earlier.kind != kind || covers_keys))
            });
            call.votes.push(vote);
        }
    }
    remove_void_votes(call, members);
    let missing = quorum.describe_missing_votes(&call.list_voters(kind, members));
    call.quorum = Some(quorum);
    let Some(missing) = missing else { return Ok((event, None)) };
    let step = match kind {
        _ if edit.is_some() => "edit is recorded and voids earlier approvals",
        VoteKind::Approve => "approval is recorded",
        VoteKind::Retry => "approval of a retry is recorded",
        VoteKind::Happened | VoteKind::DidNotHappen => "finding is recorded",
    };
    let endorsement = CallEvent::Endorse { decision: decision.clone(), edit: edit.cloned() };
    Ok((endorsement, Some(format!("Your {step}. Call {} needs {missing}.", call.id))))
}

/// Keeps the votes on earlier attempts, which are history.
pub(super) fn remove_void_votes(call: &mut Call, members: &[Member]) {
    let attempts = call.attempts;
    call.votes
        .retain(|vote| vote.attempts != attempts || members.iter().any(|it| vote.is_by_member(it)));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Actor, ArgumentEdit, Decision, Masked, Requirement, Role};

    fn create_call() -> Call {
        let mut call = Call::new("call".into(), "chat".into(), "refund", Timestamp::UNIX_EPOCH);
        call.requester = Some("ana".into());
        call
    }

    /// Returns whether two approvals are now there. `names` are the members.
    fn approve_as(
        call: &mut Call,
        name: &str,
        names: &[&str],
        keys: &[&str],
        is_edit: bool,
    ) -> Result<bool, Rejection> {
        let at = Timestamp::UNIX_EPOCH;
        let create_member = |name: &&str| Member {
            name: (*name).into(),
            roles: vec![Role::Approver],
            groups: vec![],
            added_at: at,
        };
        let event = CallEvent::Approve {
            decision: Decision::new(Actor::System, Masked::default(), at),
            edit: is_edit.then(|| ArgumentEdit { args: json!({}), masked: Masked::default() }),
            warnings: vec![],
            acknowledged: vec![],
        };
        let ballot = Ballot {
            voter_name: name,
            at,
            quorum: Quorum::new([Requirement { count: 2, groups: vec![] }], false),
            members: &names.iter().map(create_member).collect::<Vec<_>>(),
            keys: keys.iter().map(ToString::to_string).collect(),
        };
        let (event, missing) = count_vote(call, event, ballot)?;
        assert_eq!(matches!(event, CallEvent::Endorse { .. }), missing.is_some());
        Ok(missing.is_none())
    }

    const ALL: &[&str] = &["ana", "ben", "cy", "di"];

    #[test]
    fn only_distinct_members_other_than_the_requester_count() {
        let call = &mut create_call();
        assert!(approve_as(call, "ana", ALL, &[], false).is_err());
        assert!(approve_as(call, "eve", ALL, &[], false).is_err());
        assert_eq!(approve_as(call, "ben", ALL, &[], false), Ok(false));
        assert_eq!(approve_as(call, "ben", ALL, &[], false), Ok(false));
        assert_eq!(approve_as(call, "cy", ALL, &[], false), Ok(true));
    }

    #[test]
    fn an_edit_voids_approvals_and_disqualifies_the_editor() {
        let call = &mut create_call();
        assert_eq!(approve_as(call, "ben", ALL, &[], false), Ok(false));
        assert_eq!(approve_as(call, "cy", ALL, &[], true), Ok(false));
        assert!(approve_as(call, "cy", ALL, &[], false).is_err());
        assert_eq!(approve_as(call, "di", ALL, &[], false), Ok(false));
        assert_eq!(approve_as(call, "ben", ALL, &[], false), Ok(true));
    }

    #[test]
    fn a_removal_or_a_new_warning_voids_an_approval() {
        for (names, keys) in [(&["cy"][..], &[][..]), (ALL, &["repeat:x"])] {
            let call = &mut create_call();
            assert_eq!(approve_as(call, "ben", ALL, &[], false), Ok(false));
            assert_eq!(approve_as(call, "cy", names, keys, false), Ok(false));
            assert_eq!(call.list_approvals().len(), 1);
        }
    }
}

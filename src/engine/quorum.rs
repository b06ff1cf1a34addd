//! The checks of a team's quorum within the jobs that decide and start a call.

use jiff::{SignedDuration, Timestamp};

use super::{
    countersignature::{Ballot, count_vote},
    error::Result,
    protocol::{Approval, Confirmation, DecisionRequest, Rejection},
};
use crate::{
    model::{Action, Call, CallEvent, CallState, Member, Quorum, Verdict, VoteKind},
    store::{ClaimedRequest, Snapshot},
    when,
};

/// `--confirm` covers the warnings that a call has about then, not those that arise while it is queued.
const CONFIRMATION_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

/// The current members among the call's voters and `extra_name`.
pub(super) fn find_voting_members(
    snapshot: &Snapshot,
    call: &Call,
    extra_name: Option<&str>,
) -> Result<Vec<Member>> {
    Ok(snapshot.find_members(call.votes.iter().map(|vote| vote.by.as_str()).chain(extra_name))?)
}

/// What a pending call needs under `verdict`, or else what it last needed.
pub(super) fn select_quorum(call: &Call, verdict: Option<&Verdict>) -> Quorum {
    let stored = call.quorum.clone().unwrap_or_default();
    match verdict {
        // No rule names approvers any more, but a call that has waited is not run unasked.
        Some(verdict) if verdict.action == Action::Allow => {
            Quorum::new([], stored.allows_self_approval)
        }
        Some(verdict) => verdict.quorum.clone(),
        None => stored,
    }
}

/// What an approved call lacks under `verdict`, because a rule has changed or a member has left.
pub(super) fn find_missing_votes(
    snapshot: &Snapshot,
    call: &Call,
    verdict: &Verdict,
) -> Result<Option<String>> {
    let members = find_voting_members(snapshot, call, None)?;
    Ok(select_quorum(call, Some(verdict))
        .describe_missing_votes(&call.list_voters(VoteKind::Approve, &members)))
}

/// Why an unknown call cannot be settled or retried yet. A worker that seems dead may only be slow.
pub(super) fn describe_unfinished_attempt(call: &Call, now: Timestamp) -> Option<String> {
    let deadline =
        call.may_act_until.filter(|time| call.get_state() == CallState::Unknown && now < *time)?;
    let time = when::show_as(deadline, "%H:%M:%S");
    Some(format!("its worker stopped responding, and may still act until {time}; wait until then"))
}

/// Rejects a decision that was made about another state of the call than its present one.
pub(super) fn check_request(
    snapshot: &Snapshot,
    call: &Call,
    claimed: &ClaimedRequest,
) -> Result<(), Rejection> {
    let id = &call.id;
    let cause = if !call.is_pending() {
        return Ok(());
    } else if claimed.call_stamp != Some((call.revision, call.attempts)) {
        format!("call {id} was edited or started after your decision, so look at it again")
    } else if claimed
        .config_version
        .is_some_and(|version| Some(version) != snapshot.find_locked_config_version())
    {
        format!("the configuration changed before a worker checked call {id}, so look at it again")
    } else if let Some(cause) = describe_unfinished_attempt(call, snapshot.now) {
        cause
    } else {
        return Ok(());
    };
    Err(Rejection::StillPending(cause))
}

/// As `count_vote`, with the current members. `call` is unchanged after a rejection.
pub(super) fn cast_vote(
    snapshot: &Snapshot,
    (call, event): (&mut Call, CallEvent),
    (claimed, request): (&ClaimedRequest, &DecisionRequest),
    (verdict, keys): (Option<&Verdict>, Vec<String>),
) -> Result<Result<(CallEvent, Option<String>), Rejection>> {
    // The database counts an edit and an approval differently.
    if let (
        DecisionRequest::Approve(Approval { edit: Some(_), .. }),
        CallEvent::Approve { edit: None, .. },
    ) = (request, &event)
    {
        return Ok(Err(Rejection::Other(
            "the edit changes nothing; approve the call as it is".into(),
        )));
    }
    if let (
        DecisionRequest::Approve(Approval { confirmation: Confirmation::AllWarnings, .. })
        | DecisionRequest::Retry(Confirmation::AllWarnings),
        CallEvent::Approve { warnings, .. } | CallEvent::Retry { warnings, .. },
    ) = (request, &event)
        && let Some(warning) =
            warnings.first().filter(|_| snapshot.now > claimed.at + CONFIRMATION_TIMEOUT)
    {
        return Ok(Err(Rejection::UnconfirmedWarning(warning.message.clone())));
    }
    let voter_name = claimed.actor.get_name();
    let members = &find_voting_members(snapshot, call, Some(voter_name))?;
    let ballot =
        Ballot { voter_name, at: claimed.at, quorum: select_quorum(call, verdict), members, keys };
    Ok(count_vote(call, event, ballot))
}

/// Who requested a pending call, who has agreed, and who else must. An edit voids the approvals.
pub(super) fn describe_votes(
    snapshot: &Snapshot,
    call: &Call,
    quorum: &Quorum,
    is_edited: bool,
) -> Result<String> {
    let members = find_voting_members(snapshot, call, None)?;
    let kinds: &[_] = match call.get_state() {
        CallState::Unknown => &[VoteKind::Happened, VoteKind::DidNotHappen, VoteKind::Retry],
        _ if is_edited => &[],
        _ => &[VoteKind::Approve],
    };
    let mut parts =
        Vec::from_iter(call.requester.as_ref().map(|name| format!("requested by {name}")));
    parts.extend(
        (!call.editors.is_empty()).then(|| format!("edited by {}", call.editors.join(", "))),
    );
    let mut leading_voters = vec![];
    for kind in kinds {
        let voters = call.list_voters(*kind, &members);
        let names: Vec<_> = voters.iter().map(|voter| voter.member.name.as_str()).collect();
        parts.extend(
            (!names.is_empty()).then(|| format!("{} {}", kind.get_label(), names.join(", "))),
        );
        leading_voters = std::cmp::max_by_key(leading_voters, voters, Vec::len);
    }
    parts.extend(
        quorum.describe_missing_votes(&leading_voters).map(|missing| format!("needs {missing}")),
    );
    Ok(parts.join("; "))
}

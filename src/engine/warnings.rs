//! Finding a call's warnings.

use serde_json::Value;

use super::{
    evidence::{check_readings, digest_preview_request},
    ledger::Ledger,
};
use crate::{
    model::{Call, CallState, ConversationId, Risk, Warning, WarningKind, add_hours},
    policy::CallIdentity,
    store::{ExecutionRow, Result, Snapshot},
    tools::Tool,
    when,
};

/// Providers commonly keep an idempotency key for 24 hours.
const IDEMPOTENCY_KEY_HOURS: f64 = 23.0;

/// `call` is `None` for one that is not stored, and `identity` for a low-risk tool.
pub(super) fn find_warnings(
    ledger: &Ledger,
    conversation: &ConversationId,
    call: Option<&Call>,
    (tool, args): (&Tool, &Value),
    identity: Option<&CallIdentity>,
) -> Result<Vec<Warning>> {
    let snapshot = ledger.snapshot;
    let mut warnings = vec![];
    if let Some(identity) = identity {
        let duplicate =
            ledger.find_duplicate_execution((tool, args), identity, call.map(|call| &call.id))?;
        warnings.extend(duplicate.map(|row| describe_repeat(&row, conversation)));
        warnings.extend(check_restore(snapshot, call)?);
    }
    if let Some(call) = call {
        let change = check_readings(snapshot, call, tool, args)?;
        // One change of the preview is one warning, the more specific one.
        warnings.extend(
            check_preview(snapshot, call, tool, args)?.filter(|_| change.is_none()).or(change),
        );
        warnings.extend(check_credential(call, tool));
        warnings.extend(check_idempotency_key(snapshot, call));
    }
    Ok(warnings)
}

fn describe_repeat(row: &ExecutionRow, conversation: &ConversationId) -> Warning {
    let id = &row.execution.call;
    let time = when::show_as(row.execution.started, "%-d %b %H:%M");
    let location = if row.conversation.as_ref() == Some(conversation) { "this" } else { "another" };
    let status = match row.state {
        _ if row.is_recovered => "which ran, and which the history has since lost".into(),
        Some(CallState::Running) => format!("in {location} conversation, which is still running"),
        Some(CallState::Unknown) => {
            format!("in {location} conversation, which has an unknown outcome")
        }
        _ => format!("in {location} conversation, which is done"),
    };
    let message = format!("this repeats call {id} of {time}, {status}");
    Warning { kind: WarningKind::Repeat, subject: id.to_string(), message }
}

/// A call from before a restore keeps its warning after reconciliation: it may have run since.
pub(super) fn check_restore(snapshot: &Snapshot, call: Option<&Call>) -> Result<Option<Warning>> {
    let Some(restore) = snapshot.find_restore()? else { return Ok(None) };
    let message = match call {
        _ if !restore.is_reconciled => restore.describe_restore(),
        Some(call) if call.created < restore.detected => {
            format!(
                "{} was restored or replaced after this call was proposed, so it may have been \
             decided since. Check your back end",
                restore.get_database_name()
            )
        }
        _ => return Ok(None),
    };
    let subject = restore.detected.to_string();
    Ok(Some(Warning { kind: WarningKind::HistoryRestored, subject, message }))
}

fn check_preview(
    snapshot: &Snapshot,
    call: &Call,
    tool: &Tool,
    args: &Value,
) -> Result<Option<Warning>> {
    // A call that has not waited has not been reviewed.
    let preview =
        tool.guard.preview.as_ref().filter(|_| call.expires_at.is_some() || call.attempts > 0);
    let Some(name) = preview.map(|preview| &preview.lookup.tool) else { return Ok(None) };
    let digests =
        snapshot.find_preview_digests(&call.id, &digest_preview_request(snapshot, tool, args))?;
    let (subject, message) = match digests {
        Some((first, Some(latest))) if first != latest => {
            (latest, format!("the preview ({name}) has changed since the call was first reviewed"))
        }
        Some((_, None)) => (
            "failed".into(),
            format!(
                "the preview ({name}) could not be fetched again, so it may have changed since it was reviewed"
            ),
        ),
        _ => return Ok(None),
    };
    Ok(Some(Warning { kind: WarningKind::PreviewChanged, subject, message }))
}

fn check_credential(call: &Call, tool: &Tool) -> Option<Warning> {
    let has_changed =
        call.credential.as_ref().is_some_and(|credential| *credential != tool.credential);
    (has_changed && !tool.credential.is_empty() && tool.guard.risk == Risk::High).then(|| Warning {
        kind: WarningKind::CredentialChanged,
        subject: tool.credential.chars().take(12).collect(),
        message: format!(
            "the credential of {} has changed since this call was proposed, so it may act on another account",
            tool.name
        ),
    })
}

fn check_idempotency_key(snapshot: &Snapshot, call: &Call) -> Option<Warning> {
    let first_started =
        call.first_started.or(call.started).filter(|_| call.get_state() == CallState::Unknown)?;
    (add_hours(first_started, IDEMPOTENCY_KEY_HOURS) <= snapshot.now).then(|| Warning {
        kind: WarningKind::IdempotencyKeyExpired,
        subject: String::new(),
        message: format!(
            "its idempotency key, first sent on {}, may have expired, so a retry can pay twice",
            when::show_to_the_minute(first_started)
        ),
    })
}

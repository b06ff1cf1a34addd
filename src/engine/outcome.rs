//! Recording how a call ended.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::Value;

use super::{change::Change, error::Result, results};
use crate::{
    config::Guard,
    model::{
        Call, CallEvent, CallState, Entry, Masked, audit,
        block::{base64_block, text_block},
    },
    privacy::{Vault, remove_image_metadata},
    tools::{Outcome, Part},
};

const IMAGE_WITHHELD: &str = "[An image was withheld, because images cannot be masked. The user can set send_images = true for this tool.]";

/// The event for what a tool returned, masked.
pub(super) fn convert_outcome(vault: &mut Vault, outcome: Outcome, guard: &Guard) -> CallEvent {
    match outcome {
        Outcome::Done(parts) => {
            let blocks = parts.iter().filter_map(|part| mask_part(vault, part, guard));
            let result = Masked::exempt_value(blocks.map(Masked::into_inner).collect::<Vec<_>>());
            // A server's prose often precedes the fields that show which of its values are personal.
            let result = if parts.len() > 1 {
                mask_known_values(vault, &result, &guard.unmasked)
            } else {
                result
            };
            CallEvent::Succeed { result }
        }
        Outcome::Failed(reason) => {
            CallEvent::Fail { reason: vault.mask_content(&reason, guard.into()) }
        }
        Outcome::Unknown(reason) => {
            CallEvent::MarkUnknown { reason: vault.mask_content(&reason, guard.into()) }
        }
    }
}

/// `call` with the values masked that became known after it ended, if there are any.
pub(super) fn mask_call_again(vault: &mut Vault, call: &Call, unmasked: &[String]) -> Option<Call> {
    let (result, reason) =
        (mask_known_values(vault, &call.result, unmasked), vault.mask_known(&call.reason));
    ((&result, &reason) != (&call.result, &call.reason)).then(|| {
        let mut call = call.clone();
        (call.result, call.reason) = (result, reason);
        call
    })
}

/// Stores an outcome or a resolution. If the model already has the call's result, it gets a note.
pub(super) fn record_outcome(change: &mut Change, call: Call, event: CallEvent) -> Result<()> {
    let call = change.apply_events(call, [event])?;
    let is_open = change.conversation.get_open_calls().iter().any(|open| open.id == call.id);
    if call.get_state().is_final() && !is_open {
        change.append_entry(Entry::Note(results::settlement(&call)))?;
    }
    Ok(())
}

/// As `record_outcome`, for what `attempt` returned. In a team, others may have moved the call on since.
pub(super) fn record_attempt(
    change: &mut Change,
    call: Call,
    attempt: u32,
    event: CallEvent,
) -> Result<()> {
    if call.attempts == attempt && call.accepts_event(&event) {
        return record_outcome(change, call, event);
    }
    let event =
        audit::Event::LateOutcome { call: call.id, attempt, outcome: event.as_str().into() };
    Ok(change.transaction.audit_event(&change.conversation.metadata, event)?)
}

/// Whether the process that next acquires the conversation's lease must change `call`.
pub(super) fn needs_recovery(call: &Call, now: Timestamp) -> bool {
    call.is_in_progress() || call.is_expired(now)
}

/// Ends what the lease's last holder left in progress, and cancels expired calls.
pub(super) fn recover_calls(change: &mut Change) -> Result<()> {
    let now = change.transaction.now;
    let calls = change.conversation.calls.iter().filter(|call| needs_recovery(call, now));
    for call in calls.map(|call| Call::clone(call)).collect::<Vec<_>>() {
        let event = match call.get_state() {
            CallState::Running => CallEvent::Interrupt,
            CallState::Approved => {
                create_withdrawal(&call, "Countersign stopped before it started")
            }
            _ => CallEvent::create_expiry(now),
        };
        change.apply_events(call, [event])?;
    }
    Ok(())
}

/// Returns an approved call to `waiting`.
pub(super) fn create_withdrawal(call: &Call, cause: &str) -> CallEvent {
    CallEvent::Ask {
        reason: Masked::exempt_value(format!("its approval was withdrawn: {cause}")),
        warnings: call.warnings.clone(),
        // An approved call has waited, so it has an expiry already.
        expires_at: Timestamp::MAX,
    }
}

fn mask_known_values(
    vault: &mut Vault,
    blocks: &[Value],
    unmasked: &[String],
) -> Masked<Vec<Value>> {
    let mask_block = |block: &Value| match block["text"].as_str() {
        Some(text) => text_block(&vault.mask_known_except(text, unmasked)),
        None => block.clone(),
    };
    Masked::exempt_value(blocks.iter().map(mask_block).collect())
}

fn mask_part(vault: &mut Vault, part: &Part, guard: &Guard) -> Option<Masked<Value>> {
    Some(match part {
        Part::Text(text) if text.trim().is_empty() => return None,
        Part::Text(text) => vault.mask_content(text, guard.into()).map(|text| text_block(&text)),
        Part::Json(value) => {
            vault.mask_content(&value.to_string(), guard.into()).map(|text| text_block(&text))
        }
        Part::Image { .. } if !guard.send_images => {
            Masked::exempt_value(text_block(IMAGE_WITHHELD))
        }
        Part::Image { media_type, base64 } => {
            let image =
                BASE64_STANDARD.decode(base64).ok().and_then(|it| remove_image_metadata(&it));
            Masked::exempt_value(match image {
                Some(image) => base64_block("image", media_type, &BASE64_STANDARD.encode(image)),
                None => text_block("[An image was left out, because it is corrupt.]"),
            })
        }
    })
}

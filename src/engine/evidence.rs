//! Completing, recording and masking the evidence that a verdict is taken on.

use serde_json::{Value, json};

use super::{conversation::Conversation, ledger::PolicyContext};
use crate::{
    model::{Call, Evidence, LookupState, Masked, Reading, Risk, Warning, WarningKind},
    policy::canonicalize_preview,
    privacy::Vault,
    store::{Result, Snapshot, Transaction},
    text::first_chars,
    tools::Tool,
};

/// The most readings that a call's record lists.
const MAX_RECORDED_READINGS: usize = 20;
/// The most changed values that a warning names.
const MAX_NAMED_CHANGES: usize = 3;
const MAX_VALUE_CHARS: usize = 200;

/// Adds the requester and the sources of `args` to the results of the lookups.
pub(super) fn complete_evidence(
    conversation: &Conversation,
    context: &PolicyContext,
    call: &Call,
    (tool, args): (&Tool, &Value),
    lookups: Evidence,
) -> Evidence {
    let is_traced =
        tool.guard.risk == Risk::High || context.policy.reads_variable(&tool.name, "sources");
    let system_prompt = context.config.system.as_deref();
    let sources = is_traced
        .then(|| conversation.find_sources(call, (args, &tool.input_schema), system_prompt));
    // Format 1 recorded no requester, and had one user.
    let requester = Some(call.requester.clone().unwrap_or_else(crate::os::user_name));
    Evidence { sources, requester, ..lookups }
}

/// Stores lookups that were just fetched for a call that waits or has waited. `is_review` makes the
/// preview one that later ones are compared with.
pub(super) fn record_lookups(
    transaction: &Transaction,
    context: &PolicyContext,
    call: &Call,
    (tool, args): (&Tool, &Value),
    (evidence, is_review): (&Evidence, bool),
) -> Result<()> {
    if evidence.preview.is_none() && evidence.lookups.is_none() && evidence.failures.is_empty() {
        return Ok(());
    }
    let mut states = transaction.list_lookup_states(call)?;
    // Only the proposed arguments and the latest edit are kept.
    states.retain(|state| state.args == call.args || state.args == *args);
    let index = states.iter().position(|state| state.args == *args).unwrap_or_else(|| {
        states.push(LookupState::new(args.clone()));
        states.len() - 1
    });
    let readings = context.policy.list_lookup_readings(&tool.name, args, evidence);
    let names = tool.guard.list_lookups().map(|(name, _)| name.to_string()).collect();
    states[index].update_results(Evidence { sources: None, ..evidence.clone() }, readings, names);
    transaction.save_lookup_states(call, &states)?;

    let Some(preview) = &tool.guard.preview else { return Ok(()) };
    let request = digest_preview_request(transaction, tool, args);
    if is_review || transaction.find_preview_digests(&call.id, &request)?.is_some() {
        let canonical =
            evidence.preview.as_ref().map(|value| canonicalize_preview(value, &preview.ignore));
        let digest = canonical.map(|text| transaction.compute_digest(&[&text]));
        transaction.record_preview_digest(&call.id, &request, digest.as_deref())?;
    }
    Ok(())
}

/// Identifies in the store the request to `preview_tool` that previews a call with these `args`.
pub(super) fn digest_preview_request(snapshot: &Snapshot, tool: &Tool, args: &Value) -> String {
    snapshot.compute_digest(&["preview", &tool.describe_preview_request(args)])
}

pub(super) fn check_readings(
    snapshot: &Snapshot,
    call: &Call,
    tool: &Tool,
    args: &Value,
) -> Result<Option<Warning>> {
    let state =
        tool.has_lookups().then(|| snapshot.find_lookup_state(call, args)).transpose()?.flatten();
    let Some(changes) = state.map(|state| state.changes).filter(|changes| !changes.is_empty())
    else {
        return Ok(None);
    };
    let describe_change = |change: &Reading| {
        // A key in brackets may be personal data.
        let name = change.expression.split("['").next().unwrap_or_default();
        let status =
            if change.value.is_some() { "has changed" } else { "could not be fetched again" };
        format!("{name} {status}")
    };
    let names: Vec<_> = changes.iter().take(MAX_NAMED_CHANGES).map(describe_change).collect();
    Ok(Some(Warning {
        kind: WarningKind::LookupChanged,
        subject: snapshot.compute_digest(&[&serde_json::to_string(&changes)?]),
        message: format!("since the call began to wait, {}", names.join(", and ")),
    }))
}

/// A list of sentences for the call's record. The `sensitive` fields of the lookups' tools apply.
pub(super) fn mask_readings(
    vault: &Vault,
    context: &PolicyContext,
    (tool, evidence): (&Tool, &Evidence),
    readings: &[Reading],
) -> Option<Masked<Value>> {
    if readings.is_empty() {
        return None;
    }
    let lookup_tools =
        tool.guard.list_lookups().filter_map(|(_, it)| context.catalogue.get_any(&it.tool).ok());
    let guards = lookup_tools.map(|tool| &tool.guard).chain([&tool.guard]);
    let sensitive: Vec<_> = guards.flat_map(|guard| guard.sensitive.iter().cloned()).collect();
    // A copy, so that the model gets no placeholder for a value that it has not been sent.
    let mut vault = vault.clone();
    // A field such as `name` is personal data only beside certain others.
    if readings
        .iter()
        .filter_map(|reading| reading.value.as_ref())
        .any(|value| !value.is_number() && !value.is_boolean())
    {
        for result in evidence.preview.iter().chain(&evidence.lookups) {
            vault.mask_json(result, &sensitive);
        }
    }
    let sentences = readings.iter().take(MAX_RECORDED_READINGS).map(|reading| {
        // The fields around a value decide whether it is personal data.
        let value = reading.value.clone().map(|value| {
            let nested = reading.fields.iter().rfold(value, |inner, name| json!({ name: inner }));
            let masked = vault.mask_json(&nested, &sensitive).into_inner();
            reading.fields.iter().fold(masked, |outer, _| take_only_field(outer))
        });
        let expression = vault.mask(&reading.expression, &[]).into_inner();
        let sentence = Reading { expression, value, fields: vec![] }.to_string();
        Value::from(first_chars(&sentence, MAX_VALUE_CHARS))
    });
    Some(Masked::exempt_value(sentences.collect()))
}

fn take_only_field(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields.into_values().next().unwrap_or_default(),
        // The whole object was replaced by a placeholder.
        other => other,
    }
}

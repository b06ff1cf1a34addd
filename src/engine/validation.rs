//! Whether a call can run with given arguments, before any rule is evaluated.

use std::{borrow::Cow, sync::Arc};

use serde_json::Value;

use super::conversation::Conversation;
use crate::{
    config::Requires,
    model::{Call, CallState, Origin, UNREADABLE_VALUE},
    policy,
    privacy::Vault,
    tools::{Catalogue, Tool},
};

/// The call's own arguments, or else `edit` with real values for its placeholders.
pub(super) fn resolve_arguments<'a>(
    vault: &Vault,
    catalogue: &Catalogue,
    call: &'a Call,
    edit: Option<&Value>,
) -> Result<Cow<'a, Value>, String> {
    let Some(edit) = edit.filter(|edit| **edit != call.args) else {
        return Ok(Cow::Borrowed(&call.args));
    };
    let restored = vault.restore(edit, &catalogue.get(&call.tool)?.input_schema);
    restored.map(|restored| Cow::Owned(restored.args)).map_err(|error| error.to_string())
}

/// Returns the call's tool, if the call can still run with `args`.
pub(super) fn validate_call<'a>(
    conversation: &Conversation,
    catalogue: &'a Catalogue,
    call: &Call,
    args: &Value,
) -> Result<&'a Arc<Tool>, String> {
    let tool = catalogue.get(&call.tool).map_err(|error| match &conversation.metadata.origin {
        Origin::File(path) if !path.exists() => {
            format!("the call's configuration, {}, is missing", path.display())
        }
        _ => error,
    })?;
    if !tool.may_have_target(&call.target) {
        return Err(format!(
            "{} has been pointed at another database, host or program, or does something else \
             there, since this call was made",
            call.tool
        ));
    }
    validate_arguments(conversation, tool, args, call.reply)?;
    Ok(tool)
}

/// Checks `args` against the schema, and that the tool's required lookup precedes `reply_seq`.
pub(super) fn validate_arguments(
    conversation: &Conversation,
    tool: &Tool,
    args: &Value,
    reply_seq: usize,
) -> Result<(), String> {
    tool.validate_arguments(args)?;
    if args.to_string().contains(UNREADABLE_VALUE) {
        return Err("an argument is encrypted, and its key is not in history.key; restore that file, or enter the value again".into());
    }
    let Some(Requires { tool: lookup, same }) = &tool.guard.requires else { return Ok(()) };
    let has_lookup = conversation.calls.iter().rev().any(|call| {
        // In a team, the requester writes a fork's copies.
        call.tool == *lookup
            && !(call.inherited && conversation.metadata.origin == Origin::Team)
            && call.get_state() == CallState::Done
            && call.reply < reply_seq
            && policy::have_equal_fields(&call.args, args, same)
    });
    if has_lookup {
        return Ok(());
    }
    let condition = if same.is_empty() {
        String::new()
    } else {
        format!(" with the same {}", same.join(" and "))
    };
    Err(format!("{} needs {lookup} first: call that{condition}, and read its result", tool.name))
}

/// The kinds of personal data in arguments that hold real values.
pub(super) fn find_masked_kinds(vault: &mut Vault, tool: &Tool, args: &Value) -> Vec<String> {
    let masked = vault.mask_json(args, &[]);
    vault.restore(&masked, &tool.input_schema).map_or_default(|restored| restored.kinds)
}

/// What `Entry::Granted` stores: a grant made with a test key does not cover a live one.
pub(super) fn create_grant_target(tool: &Tool) -> String {
    format!("{}:{}", tool.target, tool.credential)
}

/// The user who allowed `tool`, with its current target and credentials, for the conversation.
pub(super) fn find_grantor(conversation: &Conversation, tool: &Tool) -> Option<String> {
    // In a team, the requester writes the log, and each call needs its own approval.
    let grant = conversation
        .find_grant(&tool.name)
        .filter(|_| conversation.metadata.origin != Origin::Team)?;
    // Format 1 stored one digest of both, which `has_target` accepts.
    (grant.target == create_grant_target(tool) || tool.has_target(&grant.target))
        .then(|| grant.user_name.clone())
}

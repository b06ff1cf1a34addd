//! Adding messages and replies to the conversation: what is kept, and which calls are valid.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    attach::AttachedContent, change::Change, error::Result, execution::generate_idempotency_key,
    protocol::Draft, request::Request, validation::validate_arguments,
};
use crate::{
    api::{self, Stop},
    model::{
        Call, CallEvent, Entry, Interface, Masked, ModelReply, ToolChoice, audit, block::tool_uses,
    },
    privacy::{FieldRules, Restored, Vault},
    random::generate_id,
    tools::{Catalogue, Source},
};

pub(super) fn mask_message(vault: &mut Vault, draft: &Draft, sensitive: &[String]) -> Entry {
    // A field in the message may name a value that a file holds too, and the reverse. So every
    // text is masked once before any is kept.
    let rules = FieldRules { sensitive, unmasked: &[] };
    let text = vault.mask_content(&draft.text, rules);
    for file in &draft.attachments {
        if let AttachedContent::Text(text) = &file.content {
            vault.mask_content(text, rules);
        }
    }
    let attachments: Vec<_> =
        draft.attachments.iter().map(|file| file.create_attachment(vault, rules)).collect();
    let text = if attachments.is_empty() { text } else { vault.mask_known(&text) };
    let authorship = Masked::exempt_value(
        draft.authorship.clone().map_texts(|text| vault.mask_content(text, rules).into_inner()),
    );
    Entry::User { text, attachments, authorship }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum ReplyDisposition {
    Keep,
    /// Its text is kept, so that the user can ask for the rest.
    KeepTruncated(String),
    Discard(String),
    Overflow,
}

pub(super) fn classify_reply(reply: &api::Reply, choice: &ToolChoice) -> ReplyDisposition {
    let called: Vec<_> =
        tool_uses(&reply.content).filter_map(|block| block["name"].as_str()).collect();
    let discard = |cause: &str| ReplyDisposition::Discard(format!("{cause} Nothing was run."));
    let report_violation =
        |cause: &str| discard(&format!("{cause} Try again, or change the choice or the model."));
    match (&reply.stop, choice) {
        (Stop::ContextFull, _) => ReplyDisposition::Overflow,
        (Stop::Refusal(cause), _) => discard(&format!(
            "The model refused ({cause}). Your next message replaces this turn; or change the model and try again."
        )),
        (Stop::SchemaMissed, _) => {
            discard("The reply did not fit a strict tool's schema. Try again.")
        }
        (Stop::Other(cause), _) => discard(&format!("The reply ended early ({cause}). Try again.")),
        (Stop::MaxTokens, _) if called.is_empty() => ReplyDisposition::KeepTruncated(
            "The reply was cut off at max_tokens. Ask for the rest, or raise max_tokens.".into(),
        ),
        (Stop::MaxTokens, _) => {
            discard("The reply was cut off at max_tokens. Raise max_tokens and try again.")
        }
        (Stop::Finished | Stop::Paused, _) if !called.is_empty() => {
            discard("The reply holds a tool call, but did not stop for tool use. Try again.")
        }
        (Stop::Paused, _) => ReplyDisposition::Keep,
        (_, ToolChoice::None) if !called.is_empty() => {
            report_violation("The model called a tool, though the tool choice is none.")
        }
        (_, ToolChoice::Any) if called.is_empty() => {
            report_violation("The model called no tool, though the tool choice is any.")
        }
        (_, ToolChoice::Tool(name))
            if called.is_empty() || called.iter().any(|tool| tool != name) =>
        {
            report_violation(&format!(
                "The model did not keep to the tool choice, which is {name}."
            ))
        }
        _ => ReplyDisposition::Keep,
    }
}

/// For models that do not support a forced tool choice.
pub(super) fn create_choice_instruction(choice: &ToolChoice) -> Option<Masked> {
    Some(Masked::exempt_value(match choice {
        ToolChoice::Any => "In your next reply you must call one of your tools.".into(),
        ToolChoice::Tool(name) => {
            format!("In your next reply you must call the tool {name}, and no other.")
        }
        ToolChoice::Auto | ToolChoice::None => return None,
    }))
}

/// What a reply's calls are validated against.
pub(super) struct ReplyContext {
    pub catalogue: Arc<Catalogue>,
    /// The `tool_use` id and the parse error of each call whose arguments are not JSON.
    pub parse_errors: Vec<(String, String)>,
    pub allows_parallel_calls: bool,
    pub requester: String,
}

/// Stores a reply together with its calls, each `checked` or `invalid`.
pub(super) fn store_reply(
    change: &mut Change,
    mut reply: ModelReply,
    context: &ReplyContext,
) -> Result<()> {
    let mut blocks = std::mem::take(&mut reply.content).into_inner();
    let mut used_ids: HashSet<_> =
        change.conversation.calls.iter().map(|call| call.tool_use_id.clone()).collect();
    let mut calls: Vec<Call> = vec![];
    for block in blocks.iter_mut().filter(|block| block["type"] == "tool_use") {
        let parse_error = context.parse_errors.iter().find(|(id, _)| block["id"] == **id);
        let mut validation_error =
            parse_error.map(|(_, cause)| format!("its arguments are not valid JSON ({cause})"));
        if !context.allows_parallel_calls && !calls.is_empty() {
            validation_error = Some("make one call at a time, and wait for its result".into());
        }
        // The API would reject either of these in every later request.
        if !block["input"].is_object() {
            block["input"] = json!({});
            validation_error.get_or_insert_with(|| "its arguments are not a JSON object".into());
        }
        let is_well_formed = |id: &str| {
            !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        if !block["id"].as_str().is_some_and(|id| is_well_formed(id) && used_ids.insert(id.into()))
        {
            block["id"] = format!("toolu_{}", generate_id(20)).into();
        }
        let mut call = create_call(change, block, validation_error, context)?;
        call.round_tokens = reply.usage.get_token_count();
        calls.push(call);
    }
    reply.content = Masked::exempt_value(blocks);
    let server_calls = list_server_calls(change, &reply);
    change.append_entry(Entry::Reply(reply))?;
    audit_events(change, server_calls)?;
    if change.transaction.is_member() && calls.iter().any(|call| call.get_state().is_final()) {
        submit_audit_request(change, &Request::Record)?;
    }
    calls.into_iter().try_for_each(|call| change.insert_call(call))
}

/// Stores a reply that is never sent back. Its web searches have run all the same.
pub(super) fn store_discarded_reply(change: &mut Change, reply: ModelReply) -> Result<()> {
    let server_calls = list_server_calls(change, &reply);
    change.append_entry(Entry::Discarded(reply))?;
    audit_events(change, server_calls)
}

/// The calls that the API ran itself and that sent data elsewhere, so not its search for tools.
fn list_server_calls(change: &mut Change, reply: &ModelReply) -> Vec<audit::Event> {
    let blocks = reply.content.iter().filter(|block| block["type"] == "server_tool_use");
    let events = blocks.filter_map(|block| {
        let tool = block["name"].as_str().filter(|name| !name.starts_with("tool_search"))?;
        let args = change.conversation.vault.mask_json(&block["input"], &[]);
        Some(audit::Event::ServerTool { tool: tool.into(), args })
    });
    events.collect()
}

fn audit_events(change: &Change, events: Vec<audit::Event>) -> Result<()> {
    for event in events {
        match event {
            audit::Event::ServerTool { tool, args } if change.transaction.is_member() => {
                submit_audit_request(change, &Request::ServerTool { tool, args })?;
            }
            event => change.transaction.audit_event(&change.conversation.metadata, event)?,
        }
    }
    Ok(())
}

/// In a team, only workers append to the audit.
fn submit_audit_request(change: &Change, request: &Request) -> Result<()> {
    let id = change.conversation.metadata.id.clone();
    Ok(change
        .transaction
        .submit_request(&request.create_submission(Some(id), None, Interface::Script))
        .map(drop)?)
}

fn create_call(
    change: &mut Change,
    block: &Value,
    validation_error: Option<String>,
    context: &ReplyContext,
) -> Result<Call> {
    let (name, input) = (block["name"].as_str().unwrap_or_default(), &block["input"]);
    let tool = context.catalogue.get(name);
    let schema = tool.as_ref().map_or(&Value::Null, |tool| &tool.input_schema);
    let restored = change.conversation.vault.restore(input, schema);
    let validation_error = validation_error.or_else(|| match (&tool, &restored) {
        (Err(error), _) => Some(error.clone()),
        (_, Err(error)) => Some(format!("{error}; use only placeholders that you were given")),
        (Ok(tool), Ok(restored)) => {
            validate_arguments(change.conversation, tool, &restored.args, usize::MAX).err()
        }
    });

    let conversation_id = change.conversation.metadata.id.clone();
    let mut call =
        Call::new(change.generate_call_id()?, conversation_id, name, change.transaction.now);
    call.reply = change.get_next_seq();
    call.tool_use_id = block["id"].as_str().unwrap_or_default().into();
    call.requester = Some(context.requester.clone());
    call.idempotency_key = generate_idempotency_key();
    Restored { args: call.args, kinds: call.masked_kinds } =
        restored.unwrap_or_else(|_| Restored { args: input.clone(), kinds: vec![] });
    let sensitive = tool.as_ref().map_or(&[][..], |tool| &tool.guard.sensitive);
    call.proposed = change.conversation.vault.mask_json(input, sensitive);
    if let Ok(tool) = tool {
        (call.risk, call.is_answer) = (tool.guard.risk, tool.source == Source::Answer);
        (call.target, call.credential) =
            (tool.target.as_str().into(), Some(tool.credential.clone()));
    }
    if let Some(error) = validation_error {
        let event = CallEvent::Invalidate { reason: change.mask_text(&error) };
        call.apply_event(event).map_err(crate::store::Error::from)?;
    }
    Ok(call)
}

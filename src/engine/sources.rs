//! Finding the sources of a call's arguments in its conversation. No I/O.

use serde_json::Value;

use super::{
    conversation::{Conversation, MANUAL_CALL_MODEL},
    input_index::InputIndex,
};
use crate::{
    model::{ArgumentSource, Attachment, Authorship, Call, CallState, Entry, Source},
    policy::SourceIndex,
    privacy::Vault,
};

impl Conversation {
    /// `args` are the call's own, or an edit of them.
    pub(super) fn find_sources(
        &self,
        call: &Call,
        (args, schema): (&Value, &Value),
        system_prompt: Option<&str>,
    ) -> Vec<ArgumentSource> {
        let reply = self.entries.get(call.reply).map(|record| &record.entry);
        if matches!(reply, Some(Entry::Reply(reply)) if reply.model == MANUAL_CALL_MODEL) {
            return list_manual_sources(args);
        }
        let mut inputs = self.inputs.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        // A review of an earlier call must not see later inputs.
        if inputs.system_prompt.as_deref() != system_prompt || inputs.entry_count > call.reply + 1 {
            *inputs = InputIndex::new(system_prompt);
        }
        inputs.add_inputs(self, call.reply);
        let proposed = call.edited.as_ref().map(|_| self.vault.reveal_json(&call.proposed));
        inputs.index.find_sources(args, proposed.as_ref().unwrap_or(&call.args), schema)
    }
}

/// For `tools call`, whose arguments no model wrote.
pub(super) fn list_manual_sources(args: &Value) -> Vec<ArgumentSource> {
    let create_source = |name: &String| ArgumentSource {
        argument: name.clone(),
        source: Source::User,
        subject: name.clone(),
        origin: "the command line".into(),
        passage: String::new(),
    };
    args.as_object().into_iter().flat_map(|fields| fields.keys()).map(create_source).collect()
}

impl InputIndex {
    fn new(system_prompt: Option<&str>) -> Self {
        let mut index = SourceIndex::default();
        index.add_typed_text("the system prompt", system_prompt.unwrap_or_default());
        Self { index, system_prompt: system_prompt.map(String::from), ..Self::default() }
    }

    /// Adds what the model could read when it wrote the reply at `reply_seq`. The log keeps every
    /// entry, whatever a compaction has summarised.
    fn add_inputs(&mut self, conversation: &Conversation, reply_seq: usize) {
        let Conversation { entries, calls, vault, .. } = conversation;
        for record in entries.iter().take(reply_seq + 1).skip(self.entry_count) {
            match &record.entry {
                Entry::User { text, attachments, authorship } => {
                    add_message(&mut self.index, vault, text, authorship);
                    for attachment in attachments {
                        add_attachment(&mut self.index, vault, attachment);
                    }
                }
                Entry::Reply(reply) => {
                    reply.content.iter().for_each(|block| add_search(&mut self.index, block))
                }
                _ => {}
            }
            self.entry_count += 1;
        }
        let call_count = conversation.get_call_indices(reply_seq).start;
        self.unfinished_calls.extend(self.call_count..call_count);
        self.call_count = call_count;
        let has_outcome = |index: &mut usize| calls[*index].get_state().is_final();
        for index in self.unfinished_calls.extract_if(.., has_outcome) {
            add_call(&mut self.index, vault, &calls[index]);
        }
    }
}

fn add_message(index: &mut SourceIndex, vault: &Vault, text: &str, authorship: &Authorship) {
    match authorship {
        Authorship::Typed => index.add_typed_text("the user's message", &vault.reveal(text)),
        Authorship::Pasted { typed } => {
            index.add_typed_text("the user's message", &vault.reveal(typed));
            index.add_free_text("a pasted or piped message", &vault.reveal(text));
        }
        Authorship::Row { template, cells } => {
            index.add_typed_text("the batch's prompt", &vault.reveal(template));
            index.add_result("the batch row", &Value::Null, cells, |text| vault.reveal(text));
        }
    }
}

fn add_attachment(index: &mut SourceIndex, vault: &Vault, attachment: &Attachment) {
    let origin = format!("the attachment {}", vault.reveal(&attachment.name));
    match attachment.block["text"].as_str() {
        Some(text) => index.add_free_text(&origin, &vault.reveal(text)),
        None => index.add_unsearchable_input(&origin),
    }
}

/// The API encrypts the pages that it finds, and shows only their titles and the passages cited.
fn add_search(index: &mut SourceIndex, block: &Value) {
    let pages = block["content"].as_array().filter(|_| block["type"] == "web_search_tool_result");
    for page in pages.into_iter().chain(block["citations"].as_array()).flatten() {
        let Some(url) = page["url"].as_str() else { continue };
        index.add_field("a web search", url);
        index.add_unsearchable_input("a page that a web search found");
        for text in ["title", "cited_text"].iter().filter_map(|key| page[key].as_str()) {
            index.add_free_text(&format!("the web page {url}"), text);
        }
    }
}

/// An edited sentence is left out, since it may still hold an address that the model copied.
fn add_edited_values(index: &mut SourceIndex, args: &Value, proposed: &Value) {
    for (name, value) in args.as_object().into_iter().flatten() {
        let text = match value {
            _ if proposed.get(name) == Some(value) => continue,
            Value::Number(number) => number.to_string(),
            Value::String(text) if !text.contains(char::is_whitespace) => text.clone(),
            _ => continue,
        };
        index.add_typed_text("a reviewer's edit", &text);
    }
}

fn add_call(index: &mut SourceIndex, vault: &Vault, call: &Call) {
    for decision in call.decision.iter().chain(&call.resolution).filter(|it| it.actor.is_user()) {
        index.add_typed_text("a reviewer's note", &vault.reveal(&decision.note));
    }
    if call.edited.is_some() {
        add_edited_values(index, &call.args, &vault.reveal_json(&call.proposed));
    }
    if call.get_state() == CallState::Failed {
        index.add_error(
            &format!("the error of {}", call.tool),
            &call.args,
            &vault.reveal(&call.reason),
        );
    }
    // The result of a tool with no executor is the model's own arguments.
    for block in call.result.iter().filter(|_| !call.is_answer) {
        match block["text"].as_str() {
            Some(text) => {
                index.add_result(
                    &format!("the result of {}", call.tool),
                    &call.args,
                    text,
                    |text| vault.reveal(text),
                );
            }
            None => index.add_unsearchable_input(&format!("an image from {}", call.tool)),
        }
    }
}

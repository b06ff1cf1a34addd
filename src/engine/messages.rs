//! The log, as messages that the API accepts. Pure.
//!
//! Appending to the log only appends here. The exceptions are those the API itself demands:
//! compaction, thinking that is bound to another prefix, references to tools that are gone, and
//! content that it has refused.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{
    conversation::Conversation,
    refusal::{self, Replacement},
    results::create_provisional_block,
    workspace::PromptPrefix,
};
use crate::{
    api::{Message, Role},
    model::{
        Entry, LogRecord, Masked, SharedBlock,
        block::{get_type, is_thinking, result_text, text_block},
    },
    text::first_chars,
};

/// How much of a refused result is still sent.
const BRIEF_CHARS: usize = 2000;
const QUESTION_INSTRUCTION: &str = "The person has a question. Answer it in text and call no tool. Your answer decides and changes no call.";

/// `prefix` holds the system prompt and tools that the messages will follow.
pub(super) fn render_messages(conversation: &Conversation, prefix: &PromptPrefix) -> Vec<Message> {
    collect_messages(conversation, prefix).finish()
}

/// For the `Entry::Question` that ends the log. Each open call gets a provisional result.
pub(super) fn render_question(conversation: &Conversation, prefix: &PromptPrefix) -> Vec<Message> {
    let first_seq = conversation.find_last_sent_entry().map_or(0, |record| record.seq);
    let mut text = String::from(QUESTION_INSTRUCTION);
    for record in &conversation.entries[first_seq..] {
        match &record.entry {
            Entry::Question(question) => text.extend(["\n\nQuestion: ", question]),
            Entry::Discarded(answer) if conversation.is_answer(record.seq) => {
                text.extend(["\n\nYour answer: ", &answer.get_text()]);
            }
            _ => {}
        }
    }
    let mut messages = collect_messages(conversation, prefix);
    let results = conversation.get_open_calls().iter().map(|call| create_provisional_block(call));
    messages.abandon_server_calls();
    messages.user(results.chain([text_block(&text)]));
    messages.finish()
}

fn collect_messages(conversation: &Conversation, prefix: &PromptPrefix) -> Messages {
    let (mut start, mut summary, mut thinking_from) = (0, None, 0);
    let mut withdrawn = HashSet::new();
    for logged in &conversation.entries {
        match &logged.entry {
            Entry::Compacted { summary: text, keep_from, .. } => {
                (start, summary, thinking_from) = (*keep_from, Some(text), logged.seq);
            }
            Entry::Prefix(_) => thinking_from = logged.seq,
            Entry::ContentExcluded(seq) => drop(withdrawn.insert(*seq)),
            _ => {}
        }
    }
    if conversation.get_prefix_digest() != prefix.digest {
        thinking_from = usize::MAX;
    }

    let replaced = refusal::find_replaced_entries(conversation);
    // Thinking is bound to the content that a placeholder replaces.
    let placeholders =
        replaced.iter().filter(|(_, replacement)| **replacement == Replacement::Placeholder);
    if let Some(last_seq) = placeholders.map(|(seq, _)| *seq).max() {
        let next_message = conversation.entries[last_seq + 1..]
            .iter()
            .find(|it| matches!(it.entry, Entry::User { .. }));
        thinking_from = thinking_from.max(next_message.map_or(usize::MAX, |record| record.seq));
    }

    let mut draft = Messages::default();
    draft.user(summary.map(|text| text_block(text)));
    for logged in &conversation.entries[start..] {
        let is_withdrawn = withdrawn.contains(&logged.seq);
        match &logged.entry {
            Entry::User { .. } if let Some(replacement) = replaced.get(&logged.seq) => {
                if *replacement == Replacement::Placeholder {
                    draft.abandon_server_calls();
                    draft.user([text_block(refusal::REMOVED_MESSAGE)]);
                }
            }
            Entry::Results(results) if replaced.contains_key(&logged.seq) => {
                draft.user(
                    results
                        .iter()
                        .map(|result| refusal::create_placeholder_result(conversation, result)),
                );
            }
            Entry::User { text, .. } if !is_withdrawn => {
                draft.abandon_server_calls();
                let text = (!text.trim().is_empty()).then(|| text_block(text).into());
                draft.user(SharedBlock::list_blocks(logged).chain(text));
            }
            Entry::Reply(_) => draft.assistant(logged, logged.seq >= thinking_from),
            Entry::Results(results) if is_withdrawn => draft.user(results.iter().map(brief)),
            Entry::Results(_) => draft.user(SharedBlock::list_blocks(logged)),
            Entry::Note(text) => draft.note(text_block(text)),
            _ => {}
        }
    }
    draft.keep_references(|tool| prefix.catalogue.get(tool).is_ok());
    draft
}

#[derive(Default)]
struct Messages {
    list: Vec<(Role, Vec<SharedBlock>)>,
    /// Notes wait for a user message, since results must come straight after their calls.
    notes: Vec<Value>,
    /// The server's own calls that have no result yet, with the message that holds each.
    server_calls: Vec<(Value, usize)>,
}

impl Messages {
    fn user(&mut self, blocks: impl IntoIterator<Item: Into<SharedBlock>>) {
        let mut blocks: Vec<SharedBlock> = blocks.into_iter().map(Into::into).collect();
        let results = blocks.iter().take_while(|block| get_type(block) == "tool_result").count();
        match blocks[..results].last_mut().filter(|_| !self.server_calls.is_empty()) {
            Some(result) => self.notes.drain(..).for_each(|note| append_to_result(result, note)),
            None => {
                drop(blocks.splice(results..results, self.notes.drain(..).map(SharedBlock::from)))
            }
        }
        if !blocks.is_empty() {
            self.list.push((Role::User, blocks));
        }
    }

    fn note(&mut self, block: Value) {
        match self.list.last_mut() {
            Some((Role::User, blocks)) => {
                match blocks.last_mut().filter(|_| !self.server_calls.is_empty()) {
                    Some(result) => append_to_result(result, block),
                    None => blocks.push(block.into()),
                }
            }
            _ => self.notes.push(block),
        }
    }

    fn assistant(&mut self, reply: &Arc<LogRecord>, with_thinking: bool) {
        let mut blocks = vec![];
        for block in SharedBlock::list_blocks(reply) {
            let keep = match get_type(&block) {
                "text" => block["text"] != "",
                "thinking" => {
                    with_thinking && block["signature"].as_str().is_some_and(|it| !it.is_empty())
                }
                "redacted_thinking" => with_thinking,
                "server_tool_use" | "mcp_tool_use" => {
                    self.server_calls.push((block["id"].clone(), self.list.len()));
                    true
                }
                // Compaction can leave a server's result without the paused reply that asked for it.
                kind if kind.ends_with("_tool_result") => {
                    let call =
                        self.server_calls.iter().position(|(id, _)| *id == block["tool_use_id"]);
                    call.map(|index| self.server_calls.remove(index)).is_some()
                }
                _ => true,
            };
            blocks.extend(keep.then_some(block));
        }
        self.list.push((Role::Assistant, blocks));
    }

    /// The person has moved on from a paused turn. Its unanswered calls go, and the thinking bound to them.
    fn abandon_server_calls(&mut self) {
        let Some(&(_, first)) = self.server_calls.first() else { return };
        let ids: Vec<_> = self.server_calls.drain(..).map(|(id, _)| id).collect();
        for (_, blocks) in &mut self.list[first..] {
            blocks.retain(|block| !is_thinking(block) && !ids.contains(&block["id"]));
        }
    }

    /// A past search may have found a tool that is no longer offered, and must not name it.
    fn keep_references(&mut self, is_offered: impl Fn(&str) -> bool) {
        for block in self.list.iter_mut().flat_map(|(_, blocks)| blocks) {
            if get_type(block) == "tool_search_tool_result" {
                block.update_block(|block| {
                    if let Some(Value::Array(found)) = block.pointer_mut("/content/tool_references")
                    {
                        found.retain(|tool| tool["tool_name"].as_str().is_some_and(&is_offered));
                    }
                });
            }
        }
    }

    fn finish(self) -> Vec<Message> {
        let is_blank = |block: &SharedBlock| {
            is_thinking(block)
                || (get_type(block) == "text"
                    && block["text"].as_str().is_some_and(|it| it.trim().is_empty()))
        };
        let whole = self.list.into_iter().filter(|(_, blocks)| !blocks.iter().all(is_blank));
        whole
            .map(|(role, mut blocks)| {
                while blocks.pop_if(|block| is_thinking(block)).is_some() {}
                // Every block comes from a masked entry.
                Message { role, content: Masked::exempt_value(blocks) }
            })
            .collect()
    }
}

/// While a server tool has no result, a user message may hold only `tool_result` blocks.
fn append_to_result(result: &mut SharedBlock, note: Value) {
    result.update_block(|result| {
        let mut blocks = match result["content"].take() {
            Value::Array(blocks) => blocks,
            Value::String(text) if !text.trim().is_empty() => vec![text_block(&text)],
            _ => vec![],
        };
        blocks.push(note);
        result["content"] = blocks.into();
    });
}

fn brief(result: &Value) -> Value {
    let text = result_text(result);
    let start = first_chars(&text, BRIEF_CHARS);
    let mut result = result.clone();
    result["content"] = format!(
        "{start}\n[The API refused the whole result, so this is only the start of its text.]"
    )
    .into();
    result
}

/// The messages and results since the last reply that are large or hold more than text:
/// what the API would refuse again with every later request.
pub(super) fn burdens(conversation: &Conversation, least_bytes: usize) -> Vec<usize> {
    let (mut burdens, mut withdrawn) = (vec![], vec![]);
    for logged in conversation.iter_unanswered_entries() {
        let has_media = match &logged.entry {
            Entry::User { attachments, .. } => {
                attachments.iter().any(|it| it.block["type"] != "text")
            }
            Entry::Results(results) => {
                let mut blocks = results.iter().filter_map(|it| it["content"].as_array()).flatten();
                blocks.any(|block| block["type"] != "text")
            }
            Entry::ContentExcluded(seq) => {
                withdrawn.push(*seq);
                continue;
            }
            _ => continue,
        };
        if !withdrawn.contains(&logged.seq)
            && (has_media || text_bytes(&logged.entry) >= least_bytes)
        {
            burdens.push(logged.seq);
        }
    }
    burdens
}

/// The size of the text that an entry adds to the next prompt.
pub(super) fn text_bytes(entry: &Entry) -> usize {
    match entry {
        Entry::User { text, attachments, .. } => {
            text.len()
                + attachments
                    .iter()
                    .filter_map(|it| it.block["text"].as_str())
                    .map(str::len)
                    .sum::<usize>()
        }
        Entry::Results(results) => results.iter().map(|result| result_text(result).len()).sum(),
        _ => 0,
    }
}

//! The parts of entries and calls that a search covers.

use std::{borrow::Cow, ops::Range};

use serde_json::Value;

use crate::{
    model::{Call, Entry, Masked},
    privacy::settled_len,
    text::one_line,
};

/// Characters on either side of a hit.
const CHARS_BEFORE: usize = 24;
const CHARS_AFTER: usize = 80;

type Texts<'a> = Vec<Cow<'a, str>>;

pub fn list_entry_texts(entry: &Entry) -> Texts<'_> {
    let mut texts = Vec::new();
    match entry {
        Entry::User { text, attachments, .. } => {
            texts.push(text.as_str().into());
            for attachment in attachments {
                texts.push(attachment.name.as_str().into());
                add_block(&attachment.block, &mut texts);
            }
        }
        Entry::Reply(reply) | Entry::Discarded(reply) => {
            reply.content.iter().for_each(|block| add_block(block, &mut texts));
        }
        Entry::Results(blocks) => blocks.iter().for_each(|block| add_block(block, &mut texts)),
        Entry::Note(text)
        | Entry::Question(text)
        | Entry::Notice { text, .. }
        | Entry::Compacted { summary: text, .. } => {
            texts.push(text.as_str().into());
        }
        _ => {}
    }
    texts
}

pub fn list_call_texts(call: &Call) -> Texts<'_> {
    let mut texts = vec![call.tool.as_str().into()];
    add_values(call.get_masked_args(), &mut texts);
    call.result.iter().for_each(|block| add_block(block, &mut texts));
    texts
}

/// Leaves out images, signatures and ids, whose random letters would match anything short.
fn add_block<'a>(block: &'a Value, texts: &mut Texts<'a>) {
    let source = &block["source"];
    let document = if source["type"] == "text" { &source["data"] } else { &Value::Null };
    for part in [&block["text"], &block["name"], &block["input"], document] {
        add_values(part, texts);
    }
    match &block["content"] {
        Value::Array(blocks) => blocks.iter().for_each(|block| add_block(block, texts)),
        content => texts.extend(content.as_str().map(Cow::from)),
    }
}

/// The strings and numbers within a value.
pub fn add_values<'a>(value: &'a Value, texts: &mut Texts<'a>) {
    match value {
        Value::String(text) => texts.push(text.into()),
        Value::Number(number) => texts.push(number.to_string().into()),
        Value::Array(items) => items.iter().for_each(|item| add_values(item, texts)),
        Value::Object(members) => members.values().for_each(|item| add_values(item, texts)),
        Value::Null | Value::Bool(_) => {}
    }
}

/// One line around `hit`, cut between placeholders so that it can still be revealed.
pub fn create_snippet(text: &str, hit: Range<usize>) -> Masked {
    let start = text[..hit.start].char_indices().rev().nth(CHARS_BEFORE).map_or(0, |(at, _)| at);
    let start = settled_len(&text[..start]);
    let end = text[hit.end..]
        .char_indices()
        .nth(CHARS_AFTER)
        .map(|(at, _)| settled_len(&text[..hit.end + at]));
    let words = one_line(&text[start..end.unwrap_or(text.len())]);
    let ellipsis = |cut| if cut { "…" } else { "" };
    Masked::exempt_value([ellipsis(start > 0), &words, ellipsis(end.is_some())].concat())
}

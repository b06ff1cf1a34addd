//! A reply's parts, built block by block. A streamed reply and a stored one go the same way, so
//! the view does not move when one replaces the other.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::parts::{Part, last_message};
use crate::{
    engine::Conversation,
    model::{CallState, Entry},
    privacy::Vault,
    tui::{
        markdown::Document,
        page::{first_piece, rich::Tone},
    },
};

pub struct ReplyParts {
    pub parts: Vec<Part>,
    /// The part that each block of text, thinking or server tool use went to.
    blocks: BTreeMap<usize, usize>,
}

impl ReplyParts {
    /// For the reply that is, or will be, the entry `seq`. The first of a turn gets the label.
    pub fn new(conversation: &Conversation, seq: usize) -> Self {
        let parts = match last_message(conversation, seq) {
            Some((_, Entry::Reply(_))) => vec![],
            _ => vec![Part::Gap, Part::Assistant],
        };
        Self { parts, blocks: BTreeMap::new() }
    }

    pub fn whole(conversation: &Conversation, seq: usize, content: &[Value]) -> Vec<Part> {
        let mut reply = Self::new(conversation, seq);
        let mut sources = IndexMap::new();
        for (index, block) in content.iter().enumerate() {
            reply.start(index, block, &conversation.vault);
            reply.cite(index, block, &mut sources);
        }
        reply.close();
        for (number, (place, title)) in (1..).zip(sources) {
            let words = if title == place { place.into() } else { format!("{title} ({place})") };
            reply.parts.push(Part::remark(
                &format!("[{number}]"),
                Tone::Muted,
                &words,
                &conversation.vault,
            ));
        }
        reply.parts
    }

    pub fn start(&mut self, index: usize, block: &Value, vault: &Vault) {
        let field = |name: &str| block[name].as_str().unwrap_or("");
        let kind = field("type");
        // Cited prose comes as many blocks, which read as one.
        if !(kind == "text" && matches!(self.parts.last(), Some(Part::Message(_)))) {
            self.close();
            let Some(part) = part_for(block, vault) else { return };
            let is_spaced = !matches!(self.parts.last(), Some(Part::Assistant | Part::Fold { .. }));
            if is_spaced && matches!(part, Part::Message(_) | Part::Fold { .. }) {
                self.parts.push(Part::Gap);
            }
            self.parts.push(part);
        }
        self.blocks.insert(index, self.parts.len() - 1);
        if let Some(text) = self.document(index).filter(|_| matches!(kind, "text" | "thinking")) {
            text.set_open(true);
            text.push_text(field(kind));
        }
    }

    pub fn document(&mut self, index: usize) -> Option<&mut Document> {
        match &mut self.parts[*self.blocks.get(&index)?] {
            Part::Message(text) | Part::Fold { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The part and the line from which the text just added to block `index` can change rows.
    pub fn find_first_unstable_line(&self, index: usize) -> (usize, usize) {
        match self.blocks.get(&index).map(|&part| (part, &self.parts[part])) {
            Some((part, Part::Message(text))) if text.count_stable_lines() > 0 => {
                (part, text.count_stable_lines())
            }
            // A message's first line also adds the gap before it, and a fold's title is animated.
            _ => (0, 0),
        }
    }

    fn close(&mut self) {
        if let Some(Part::Message(text) | Part::Fold { text, .. }) = self.parts.last_mut() {
            text.set_open(false);
        }
    }

    /// Numbers a block's sources, and refers to them after its text.
    fn cite<'a>(
        &mut self,
        index: usize,
        block: &'a Value,
        sources: &mut IndexMap<&'a str, &'a str>,
    ) {
        let mut numbers = vec![];
        for citation in block["citations"].as_array().into_iter().flatten() {
            let first = |names: &[&str]| names.iter().find_map(|&name| citation[name].as_str());
            let title = first(&["title", "document_title", "url"]).unwrap_or("Attached document");
            let place = first(&["url", "source"]).unwrap_or(title);
            numbers.push(sources.insert_full(place, title).0 + 1);
        }
        numbers.sort_unstable();
        numbers.dedup();
        // On a line of its own, a reference could land in a code block or break its fence.
        if let Some(text) =
            self.document(index).filter(|text| !text.get_source().ends_with(['\n', '`']))
        {
            for number in numbers {
                text.push_text(&format!("[{number}]"));
            }
        }
    }
}

fn part_for(block: &Value, vault: &Vault) -> Option<Part> {
    let field = |name: &str| block[name].as_str().unwrap_or("");
    let remark =
        |symbol, tone, words: &str| Some(Part::remark(symbol, tone, first_piece(words), vault));
    match field("type") {
        "text" => Some(Part::Message(Document::create_streaming(Tone::Text))),
        "thinking" | "redacted_thinking" => Some(Part::fold("Thinking", "")),
        "compaction" => Some(Part::fold("Earlier messages were summarised", field("content"))),
        "tool_use" => Some(Part::Call { id: field("id").into(), tool: field("name").into() }),
        "server_tool_use" | "mcp_tool_use" => {
            let about = ["query", "url"].iter().find_map(|&key| block["input"][key].as_str());
            let about = about.map_or_default(|about| format!(" · {about}"));
            remark("◇", Tone::Muted, &format!("{} on the model's server{about}", field("name")))
        }
        "fallback" => {
            let model = block["to"]["model"].as_str().unwrap_or("another model");
            remark("·", Tone::Muted, &format!("Continued by {model}"))
        }
        kind if kind.ends_with("_tool_result") => {
            let error = block["content"]["error_code"].as_str();
            let error = error.or((block["is_error"] == true).then_some("error"))?;
            remark(
                "✗",
                Tone::State(Some(CallState::Failed)),
                &format!("The server's tool failed: {error}"),
            )
        }
        kind => remark("·", Tone::Muted, &format!("A block of type {kind}, which cannot be shown")),
    }
}

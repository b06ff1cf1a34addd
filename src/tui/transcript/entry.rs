//! The parts of each entry of the log.

use super::{
    parts::{Part, footer_before},
    reply::ReplyParts,
};
use crate::{
    engine::Conversation,
    model::{Attachment, Entry, Level},
    privacy::Vault,
    tui::{
        markdown::Document,
        page::rich::{Rich, Tone},
    },
};

pub fn of_entry(conversation: &Conversation, seq: usize) -> Vec<Part> {
    let vault = &conversation.vault;
    match &conversation.entries[seq].entry {
        Entry::User { text, attachments, .. } => {
            let mut parts = footer_before(conversation, seq);
            parts.extend([
                Part::Gap,
                Part::You,
                Part::Message(Document::from_plain_text(text, Tone::Text)),
            ]);
            parts.extend(attachments.iter().map(|attachment| format_attachment(attachment, vault)));
            parts
        }
        Entry::Reply(reply) => ReplyParts::whole(conversation, seq, &reply.content),
        Entry::Question(text) => vec![
            Part::Gap,
            Part::You,
            Part::Message(Document::from_plain_text(text, Tone::Text)),
            Part::remark("?", Tone::Muted, "A question: no tool runs for the answer", vault),
        ],
        Entry::Discarded(answer) if conversation.is_answer(seq) => {
            ReplyParts::whole(conversation, seq, &answer.content)
        }
        Entry::Discarded(reply) => {
            let mut parts = ReplyParts::whole(conversation, seq, &reply.content);
            let words = "Unfinished reply: the model will not see it again";
            parts.push(Part::remark("✗", Tone::Warning, words, vault));
            parts
        }
        Entry::Notice { level, text } => {
            let (lead, tone) = match level {
                Level::Info => ("· ", Tone::Muted),
                Level::Warning => ("! ", Tone::Warning),
                Level::Error => ("✗ ", Tone::Error),
            };
            let text = Document::from_plain_text(text, tone);
            vec![Part::Gap, Part::Notice { lead: Rich::new(lead, tone), text }]
        }
        Entry::Note(text) => vec![Part::fold("Note to the model", text)],
        Entry::Compacted { summary, .. } => {
            vec![Part::Gap, Part::fold("Earlier messages were summarised to make room", summary)]
        }
        Entry::Granted { tool, by, .. } => {
            let words = format!("{by} allowed {tool} for the rest of this chat");
            vec![Part::remark("·", Tone::Muted, &words, vault)]
        }
        Entry::Revoked { tool } => {
            vec![Part::remark("·", Tone::Muted, &format!("{tool} will ask again"), vault)]
        }
        Entry::Results(_)
        | Entry::Prefix(_)
        | Entry::ContentExcluded(_)
        | Entry::Refused { .. } => vec![],
    }
}

fn format_attachment(attachment: &Attachment, vault: &Vault) -> Part {
    let kind = match attachment.block["type"].as_str() {
        Some("image") => "image, not masked",
        Some("document") if attachment.block["source"]["type"] != "text" => "PDF, not masked",
        _ => "text",
    };
    Part::remark("+", Tone::Muted, &format!("{} ({kind})", *attachment.name), vault)
}

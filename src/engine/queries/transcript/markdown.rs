//! A transcript for people to read.

use std::collections::HashMap;

use pulldown_cmark::{Event, Parser, Tag};

use super::Transcript;
use crate::{
    model::{Call, ConversationSummary, Entry, LogRecord},
    text::{inert, spelt_out},
    when,
};

impl Transcript {
    pub fn to_markdown(&self) -> String {
        let ConversationSummary { id, title, created, config, .. } = &self.summary;
        let mut parts = vec![
            format!("# {}", spelt_out(&self.vault.reveal(title))),
            format!("Conversation {id} · {} · {config}", when::show(*created)),
        ];
        let mut calls = HashMap::<usize, Vec<&Call>>::new();
        for call in &self.calls {
            calls.entry(call.reply.min(self.entries.len())).or_default().push(call);
        }
        let mut messages = 0;
        for seq in 0..=self.entries.len() {
            if let Some(record) = self.entries.get(seq) {
                messages += usize::from(matches!(record.entry, Entry::User { .. }));
                self.add_entry(record, messages, &mut parts);
            }
            for call in calls.remove(&seq).unwrap_or_default() {
                self.add_call(call, &mut parts);
            }
        }
        parts.retain(|part| !part.is_empty());
        inert(&(parts.join("\n\n") + "\n")).into_owned()
    }

    /// For a file. A viewer would fetch an image or run HTML, and so could send a real value away.
    pub fn to_markdown_file(&self) -> String {
        let markdown = self.to_markdown();
        let (mut safe, mut done) = (String::new(), 0);
        for (event, range) in Parser::new(&markdown).into_offset_iter() {
            let is_live = matches!(
                event,
                Event::Start(Tag::Image { .. } | Tag::HtmlBlock) | Event::InlineHtml(_)
            );
            if is_live && range.start >= done {
                safe += &markdown[done..range.start];
                for c in markdown[range.clone()].chars() {
                    if matches!(c, '\\' | '<' | '[') {
                        safe.push('\\');
                    }
                    safe.push(c);
                }
                done = range.end;
            }
        }
        safe + &markdown[done..]
    }

    fn add_entry(&self, record: &LogRecord, message: usize, parts: &mut Vec<String>) {
        let time = when::show(record.at);
        // Quoted, so that nothing that was said can pass for a heading or a decision.
        let quote_text = |text: &str| {
            let lines: Vec<_> =
                self.vault.reveal(text).lines().map(|line| format!("> {line}")).collect();
            lines.join("\n")
        };
        let previous = self.entries.get(record.seq.wrapping_sub(1));
        let is_answer =
            previous.is_some_and(|previous| matches!(previous.entry, Entry::Question(_)));
        match &record.entry {
            // A person made a trial's calls by hand, and no model spoke.
            Entry::Reply(reply) if self.summary.mode == "trial" && reply.get_text().is_empty() => {}
            Entry::User { text, attachments, .. } => {
                let author = self.owner.as_deref().unwrap_or("You");
                parts.extend([
                    format!("## {author} · message {message} · {time}"),
                    quote_text(text),
                ]);
                for attachment in attachments {
                    parts.push(format!(
                        "Attached: {}",
                        spelt_out(&self.vault.reveal(&attachment.name))
                    ));
                    parts.extend(
                        attachment.block["text"]
                            .as_str()
                            .map(|text| fence_text(&self.vault.reveal(text))),
                    );
                }
            }
            Entry::Reply(reply) => {
                parts.extend([format!("## Claude · {time}"), quote_text(&reply.get_text())])
            }
            Entry::Question(text) => {
                parts.extend([format!("## Question · {time}"), quote_text(text)])
            }
            Entry::Discarded(reply) if is_answer => {
                parts.extend([format!("## Answer · {time}"), quote_text(&reply.get_text())])
            }
            Entry::Discarded(reply) => parts
                .extend([format!("## Claude, cut short · {time}"), quote_text(&reply.get_text())]),
            Entry::Note(text) => parts.extend(["The model was told:".into(), quote_text(text)]),
            Entry::Notice { text, .. } => parts.extend(["Notice:".into(), quote_text(text)]),
            Entry::Compacted { summary, .. } => {
                parts.extend([format!("## Summary so far · {time}"), quote_text(summary)])
            }
            Entry::Granted { tool, by, .. } => {
                parts.push(format!("{by} allowed `{tool}` for the rest of the conversation."))
            }
            Entry::Revoked { tool } => parts.push(format!("`{tool}` asks again.")),
            // Results stand under their calls.
            _ => {}
        }
    }

    fn add_call(&self, call: &Call, parts: &mut Vec<String>) {
        let reveal_text = |text: &str| spelt_out(&self.vault.reveal(text)).into_owned();
        let mut facts = vec![format!("- Call: {}", call.id)];
        if call.inherited {
            facts.push("- Made before this conversation was forked".into());
        }
        if call.edited.is_some() {
            facts.push(format!(
                "- Edited; proposed as: {}",
                spelt_out(&self.vault.reveal_json(&call.proposed).to_string())
            ));
        }
        for (verb, decision) in [("Decided", &call.decision), ("Settled", &call.resolution)] {
            facts.extend(decision.iter().map(|decision| {
                let why = if decision.note.is_empty() {
                    String::new()
                } else {
                    format!(": {}", reveal_text(&decision.note))
                };
                format!(
                    "- {verb} by {} at {}{why}",
                    reveal_text(decision.actor.get_name()),
                    when::show(decision.at)
                )
            }));
        }
        if !call.reason.is_empty()
            && call.decision.as_ref().is_none_or(|decision| decision.note != call.reason)
        {
            facts.push(format!("- Reason: {}", reveal_text(&call.reason)));
        }
        parts.extend([
            format!("### {} · {}", reveal_text(&call.tool), call.get_state().as_str()),
            facts.join("\n"),
            fence_text(&call.args.to_string()),
            fence_text(&self.vault.reveal(&call.get_result_text())),
        ]);
    }
}

/// A code block that its text cannot close.
fn fence_text(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    if text.is_empty() { String::new() } else { format!("{fence}\n{}\n{fence}", text.trim_end()) }
}

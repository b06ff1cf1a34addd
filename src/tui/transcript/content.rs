//! The conversation as lines. An entry is turned into parts only when the view reaches it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use regex::Regex;

use super::{
    entry::of_entry,
    excerpts,
    live::Live,
    parts::{self, Part},
};
use crate::{
    engine::Conversation,
    model::{CallState, Entry, Origin},
    privacy::settled_len,
    tui::{
        markdown::Document,
        page::{
            first_piece,
            rich::{Layout, Rich, Tone},
            viewport::Lines,
        },
        words, wrap,
    },
};

/// How many entries on each side of the view keep their parts.
const KEPT_AROUND: usize = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// One past the log is the reply that is forming, or the last turn's footer.
    pub entry: usize,
    pub part: usize,
    pub line: usize,
}

#[derive(Default)]
pub struct Content {
    pub label: Option<String>,
    pub live: Option<Live>,
    /// Tools are running, so the turn is not over.
    pub busy: bool,
    pub entries: BTreeMap<usize, Vec<Part>>,
    /// The last turn's footer, and how long the log was when it was made.
    pub ending: Option<(usize, Vec<Part>)>,
    pub folds_open: bool,
    /// The folds, by their first line, that differ from `folds_open`.
    pub flipped: BTreeSet<Place>,
    pub search: Option<Regex>,
    /// The matches of `search` in arguments and results, by index of `Conversation::calls`.
    pub call_excerpts: BTreeMap<usize, Vec<String>>,
    pub width: usize,
}

/// The content together with its conversation, at one moment.
pub struct Reader<'a> {
    pub content: &'a mut Content,
    pub conversation: &'a Conversation,
    now: Instant,
}

impl Content {
    pub fn read<'a>(&'a mut self, conversation: &'a Conversation) -> Reader<'a> {
        Reader { content: self, conversation, now: Instant::now() }
    }

    pub fn keep_around(&mut self, first: usize, last: usize) {
        let kept = first.saturating_sub(KEPT_AROUND)..=last + KEPT_AROUND;
        self.entries.retain(|entry, _| kept.contains(entry));
    }
}

impl<'a> Reader<'a> {
    pub fn end(&self) -> usize {
        self.conversation.entries.len()
    }

    pub fn parts(&mut self, entry: usize) -> &mut [Part] {
        let (conversation, end) = (self.conversation, self.end());
        let Content { entries, live, ending, busy, .. } = &mut *self.content;
        if entry < end {
            return entries.entry(entry).or_insert_with(|| of_entry(conversation, entry));
        }
        if let Some(live) = live {
            return &mut live.reply.parts;
        }
        ending.take_if(|(length, _)| *length != end);
        let footer = || {
            let Some((seq, _)) = parts::last_message(conversation, end) else {
                return (end, vec![]);
            };
            let calls = &conversation.calls[conversation.get_call_indices(seq)];
            let is_over = !*busy
                && !conversation.has_pending_calls()
                && !calls.iter().any(|call| call.is_pending());
            (end, if is_over { parts::footer_before(conversation, end) } else { vec![] })
        };
        &mut ending.get_or_insert_with(footer).1
    }

    pub fn message(&mut self, at: Place) -> Option<&mut Document> {
        let vault = &self.conversation.vault;
        let Part::Message(text) = self.parts(at.entry).get_mut(at.part)? else { return None };
        text.refresh_blocks(vault);
        Some(text)
    }

    /// The index in `Conversation::calls` of the call on this line.
    pub fn call(&mut self, at: Place) -> Option<usize> {
        let conversation = self.conversation;
        let Part::Call { id, .. } = self.parts(at.entry).get(at.part)? else { return None };
        conversation
            .get_call_indices(at.entry)
            .find(|&index| conversation.calls[index].tool_use_id == *id)
    }

    fn is_unfolded(&self, at: Place) -> bool {
        self.content.folds_open != self.content.flipped.contains(&Place { line: 0, ..at })
    }

    /// How many lines the part at `at` has.
    pub fn len(&mut self, at: Place) -> usize {
        let vault = &self.conversation.vault;
        let is_unfolded = self.is_unfolded(at);
        let excerpt_count = self.get_call_excerpts(at).len();
        match self.parts(at.entry).get_mut(at.part..) {
            Some([Part::Gap, Part::Message(text), ..]) => text.refresh_blocks(vault).min(1),
            Some([Part::Gap, ..]) => usize::from(at.entry > 0),
            Some([Part::Message(text) | Part::Notice { text, .. }, ..]) => {
                text.refresh_blocks(vault)
            }
            Some([Part::Fold { text, .. }, ..]) if is_unfolded => 1 + text.refresh_blocks(vault),
            Some([Part::Status, ..]) => usize::from(self.status().is_some()),
            Some([_, ..]) => 1 + excerpt_count,
            _ => 0,
        }
    }

    /// Who wrote the reply that is, or will be, this entry.
    fn speaker(&self, entry: usize) -> &str {
        let model = match self.conversation.entries.get(entry).map(|logged| &logged.entry) {
            Some(Entry::Reply(reply) | Entry::Discarded(reply)) => &reply.model,
            _ => &self.conversation.model,
        };
        let is_claude = model.is_empty() || model.to_lowercase().contains("claude");
        // A local server may name a model by the path of its file.
        let name = if is_claude { "Claude" } else { model.rsplit('/').next().unwrap_or(model) };
        self.content.label.as_deref().unwrap_or(first_piece(name))
    }

    /// A reply that is still streaming has no time yet.
    fn append_time(&self, label: Rich, entry: usize) -> Rich {
        let time = self.conversation.entries.get(entry).map(|record| words::format_time(record.at));
        label.and(&time.map_or_default(|time| format!("  {time}")), Tone::Muted)
    }

    /// The excerpts of the call at `at` that match the search.
    fn get_call_excerpts(&mut self, at: Place) -> &[String] {
        let (Some(index), Some(search)) = (self.call(at), &self.content.search) else { return &[] };
        let (call, vault) = (&self.conversation.calls[index], &self.conversation.vault);
        let find = || excerpts::find_in_call(call, vault, search);
        self.content.call_excerpts.entry(index).or_insert_with(find)
    }

    fn status(&self) -> Option<(Rich, Rich)> {
        self.content.live.as_ref()?.status(self.now)
    }

    fn call_rows(&mut self, at: Place, tool: &str, layout: Layout) -> Vec<Rich> {
        let conversation: &'a Conversation = self.conversation;
        let call = self.call(at).map(|index| &conversation.calls[index]);
        // A stored reply has no record of a call only if it was discarded.
        let state = call
            .map(|call| call.get_state())
            .or((at.entry < self.end()).then_some(CallState::Cancelled));
        let (lead, mut text) =
            parts::call_line(tool, state, self.conversation.metadata.origin == Origin::Team);
        layout.indented(&lead, |layout| {
            if let Some(detail) =
                call.and_then(|call| parts::call_detail(call)).filter(|detail| !detail.is_empty())
                && text.width() + 8 < layout.width
            {
                let mut longer = text.clone().and(" · ", Tone::Muted);
                longer.push_revealed(first_piece(detail), Tone::Muted, &conversation.vault);
                // The start of a sentence says something, and the start of an id does not.
                if longer.width() <= layout.width || detail.contains(' ') || !detail.is_ascii() {
                    text = longer.truncated(layout.width);
                }
            }
            layout.rows(&text)
        })
    }

    fn fold_title(&mut self, at: Place, layout: Layout) -> Vec<Rich> {
        let (vault, is_unfolded) = (&self.conversation.vault, self.is_unfolded(at));
        let thinking = self.content.live.as_ref().map(|live| live.thinking(self.now));
        let Part::Fold { title, text } = &self.parts(at.entry)[at.part] else { return vec![] };
        let Some(mut line) = thinking.filter(|_| text.is_open()) else {
            let symbol = match is_unfolded {
                _ if text.get_source().is_empty() => "· ",
                true => "▾ ",
                false => "▸ ",
            };
            return layout.indented(&Rich::new(symbol, Tone::Muted), |layout| {
                layout.rows(&Rich::new(title, Tone::Muted))
            });
        };
        // The latest words, which show that the model is getting somewhere.
        let source = &text.get_source()[..settled_len(text.get_source())];
        let recent =
            source.char_indices().rev().take(400).last().map_or("", |(at, _)| &source[at..]);
        let mut words = Rich::default();
        words.push_revealed(recent.trim_end(), Tone::Quote, vault);
        let room = layout.width.saturating_sub(line.width() + 2);
        let lost =
            wrap::fitting(words.text(), words.width().saturating_sub(room.saturating_sub(1)));
        if !is_unfolded && room > 8 {
            line.pad(2);
            line.append(&words, lost.len()..words.text().len());
        }
        vec![line]
    }
}

impl Lines for Reader<'_> {
    type At = Place;

    fn last(&mut self) -> Option<Place> {
        let part = self.parts(self.end()).len();
        self.before(Place { entry: self.end(), part, line: 0 })
    }

    fn at_or_after(&mut self, mut at: Place) -> Option<Place> {
        while at.entry <= self.end() {
            at = match at {
                _ if at.line < self.len(at) => return Some(at),
                Place { entry, part, .. } if part + 1 < self.parts(entry).len() => {
                    Place { entry, part: part + 1, line: 0 }
                }
                Place { entry, .. } => Place { entry: entry + 1, part: 0, line: 0 },
            };
        }
        None
    }

    fn after(&mut self, at: Place) -> Option<Place> {
        self.at_or_after(Place { line: at.line + 1, ..at })
    }

    fn before(&mut self, mut at: Place) -> Option<Place> {
        while at.line == 0 {
            while at.part == 0 {
                at.entry = at.entry.checked_sub(1)?;
                at.part = self.parts(at.entry).len();
            }
            at.part -= 1;
            at.line = self.len(at);
        }
        Some(Place { line: at.line - 1, ..at })
    }

    fn rows(&mut self, at: Place) -> Vec<Rich> {
        let excerpt = self.get_call_excerpts(at).get(at.line.wrapping_sub(1)).cloned();
        let (search, vault) = (self.content.search.take(), &self.conversation.vault);
        let layout = Layout { width: self.content.width, search: search.as_ref() };
        // Only what was said is searched, not the labels and figures around it.
        let unsearched = Layout { search: None, ..layout };
        let rows = match &mut self.parts(at.entry)[at.part] {
            Part::Gap => vec![Rich::default()],
            Part::You => {
                let mut name = Rich::default();
                name.push_inert(
                    self.conversation.metadata.owner.as_deref().unwrap_or("You"),
                    Tone::You.into(),
                );
                unsearched.rows(&self.append_time(name, at.entry))
            }
            Part::Assistant => {
                let mut name = Rich::default();
                name.push_inert(self.speaker(at.entry), Tone::Assistant.into());
                unsearched.rows(&self.append_time(name, at.entry))
            }
            Part::Message(text) => text.layout_rows(at.line, layout, vault),
            Part::Remark { lead, text } => layout.indented(lead, |layout| layout.rows(text)),
            Part::Notice { lead, text } => {
                let lead = if at.line == 0 { lead } else { &Rich::new("  ", Tone::Text) };
                layout.indented(lead, |layout| text.layout_rows(at.line, layout, vault))
            }
            Part::Fold { .. } if at.line == 0 => self.fold_title(at, unsearched),
            Part::Fold { text, .. } => layout.indented(&Rich::new("│ ", Tone::Border), |layout| {
                text.layout_rows(at.line - 1, layout, vault)
            }),
            Part::Call { tool, .. } => {
                let tool = tool.clone();
                match at.line.checked_sub(1) {
                    // The arguments are searched in the excerpts, so that no match counts twice.
                    None => self.call_rows(at, &tool, unsearched),
                    Some(_) => layout.indented(&Rich::new("    │ ", Tone::Border), |layout| {
                        layout.rows(&Rich::new(&excerpt.unwrap_or_default(), Tone::Muted))
                    }),
                }
            }
            Part::Footer(text) => unsearched.rows(text),
            Part::Status => {
                let (spinner, words) = self.status().unwrap_or_default();
                unsearched.indented(&spinner, |layout| layout.rows(&words))
            }
        };
        self.content.search = search;
        rows
    }
}

//! Searching the conversation, and picking a message or a code block from it.

use regex::{Regex, RegexBuilder};

use super::{
    content::{Place, Reader},
    pane::{Selection, Transcript},
};
use crate::{
    engine::Conversation,
    model::Entry,
    text::inert,
    tui::{
        input::actions::Toward,
        markdown::strip_markup,
        page::viewport::{Lines, Spot},
    },
};

/// More characters than this cannot make a search any more exact.
const LONGEST_QUERY: usize = 200;
const MAX_COUNTED_MATCHES: usize = 200;

impl Transcript {
    /// Highlights `query` and goes to its newest match. An empty query ends the search.
    pub fn search(&mut self, query: &str, conversation: &Conversation) -> bool {
        let query: String = query.chars().take(LONGEST_QUERY).collect();
        let pattern = |text: &str| RegexBuilder::new(text).case_insensitive(true).build().ok();
        self.found = None;
        self.content.call_excerpts.clear();
        self.content.search = pattern(&regex::escape(&query)).filter(|_| !query.is_empty());
        // Source text shows the query only if it holds its longest word, perhaps split by markup.
        let word = query.split(|c: char| !c.is_alphanumeric()).max_by_key(|word| word.len());
        let letters: Vec<_> = word.unwrap_or("").chars().map(String::from).collect();
        self.sieve = pattern(&letters.join(r"[*_~`\[]*"));
        self.next_match(Toward::Older, conversation)
    }

    /// Goes to the next match, around the end if need be.
    pub fn next_match(&mut self, toward: Toward, conversation: &Conversation) -> bool {
        let (Some(sieve), Some(_)) = (&self.sieve, &self.content.search) else { return false };
        let mut reader = self.content.read(conversation);
        let mut matches = |entry| {
            let mut spots = matches_in(&mut reader, entry, sieve);
            spots.dedup();
            spots
        };
        let end = conversation.entries.len();
        self.found =
            next(toward, end, self.found.map(|spot| (spot.line.entry, spot)), &mut matches)
                .or_else(|| self.found.and_then(|_| next(toward, end, None, &mut matches)));
        self.found.inspect(|&spot| self.view.reveal(spot)).is_some()
    }

    /// "2 of 7 matches", counted from the newest. Counting stops after `MAX_COUNTED_MATCHES`.
    pub fn describe_matches(&mut self, conversation: &Conversation) -> String {
        let (Some(sieve), Some(current)) = (&self.sieve, self.found) else {
            return "no match".into();
        };
        let mut reader = self.content.read(conversation);
        let (mut newer_count, mut total) = (0, 0);
        for entry in (0..=conversation.entries.len()).rev() {
            let spots = matches_in(&mut reader, entry, sieve);
            newer_count += spots.iter().filter(|spot| **spot > current).count();
            total += spots.len();
            if total > MAX_COUNTED_MATCHES {
                return format!("over {MAX_COUNTED_MATCHES} matches");
            }
        }
        format!("{} of {total} {}", newer_count + 1, if total == 1 { "match" } else { "matches" })
    }

    /// Selects the next message or code block; at first, the newest in view.
    pub fn select(&mut self, toward: Toward, conversation: &Conversation) {
        let bottom =
            self.view.shown().last().filter(|_| !self.view.is_at_end()).map(|spot| spot.line);
        let past_view =
            bottom.map(|at| Selection { message: Place { line: 0, ..at }, code: Some(at.line) });
        let toward = if self.selection.is_some() { toward } else { Toward::Older };
        let from = self.selection.or(past_view).map(|from| (from.message.entry, from));
        let mut reader = self.content.read(conversation);
        if let Some(next) = next(toward, reader.end(), from, |entry| selectable(&mut reader, entry))
        {
            self.selection = Some(next);
            self.view.reveal(Spot {
                line: Place { line: next.code.unwrap_or(0), ..next.message },
                row: 0,
            });
        }
    }

    pub fn clear_selection(&mut self) {
        self.selection = None;
    }

    pub fn has_selection(&self) -> bool {
        self.selection.is_some()
    }

    /// The selection, or else the last reply, as plain text with real values.
    pub fn copy(&mut self, conversation: &Conversation) -> Option<String> {
        let Some(Selection { message, code }) = self.selection else {
            let text = find_last_reply(conversation)?;
            return Some(inert(&conversation.vault.reveal(&text)).into());
        };
        let mut reader = self.content.read(conversation);
        let text = reader.message(message)?;
        let text = code.map_or_else(
            || conversation.vault.reveal(text.get_source()),
            |fence| text.get_code(fence).into(),
        );
        // What is copied may be pasted into a terminal.
        Some(inert(&text).into())
    }

    /// As `copy`, without Markdown markup.
    pub fn copy_plain_text(&mut self, conversation: &Conversation) -> Option<String> {
        let source = match self.selection {
            None => find_last_reply(conversation)?,
            Some(Selection { message, code: None })
                if self.selected_message(conversation).is_none() =>
            {
                self.content.read(conversation).message(message)?.get_source().to_owned()
            }
            Some(_) => return self.copy(conversation),
        };
        Some(inert(&strip_markup(&source, &conversation.vault)).into())
    }

    /// The number of the selected entry if it is the person's own message, for `EngineHandle::fork_conversation`.
    pub fn selected_message(&self, conversation: &Conversation) -> Option<usize> {
        let logged = conversation.entries.get(self.selection?.message.entry)?;
        matches!(logged.entry, Entry::User { .. }).then_some(logged.seq)
    }
}

fn find_last_reply(conversation: &Conversation) -> Option<String> {
    let mut replies = conversation.entries.iter().rev().filter_map(|logged| match &logged.entry {
        Entry::Reply(reply) | Entry::Discarded(reply) => Some(reply.get_text()),
        _ => None,
    });
    replies.find(|text| !text.trim().is_empty())
}

/// The nearest item beyond `from` (an entry and an item of it), given each entry's items in order.
fn next<T: Copy + Ord>(
    toward: Toward,
    end: usize,
    from: Option<(usize, T)>,
    mut items: impl FnMut(usize) -> Vec<T>,
) -> Option<T> {
    let (entry, from) = from.unzip();
    match toward {
        Toward::Older => (0..=entry.unwrap_or(end)).rev().find_map(|entry| {
            items(entry).into_iter().rfind(|item| from.is_none_or(|from| *item < from))
        }),
        Toward::Newer => (entry.unwrap_or(0)..=end).find_map(|entry| {
            items(entry).into_iter().find(|item| from.is_none_or(|from| *item > from))
        }),
    }
}

/// One spot per match, so a row with several matches is repeated.
fn matches_in(reader: &mut Reader, entry: usize, sieve: &Regex) -> Vec<Spot<Place>> {
    let mut spots = vec![];
    if !may_match(reader.conversation, entry, sieve) {
        return spots;
    }
    let was_kept = reader.content.entries.contains_key(&entry);
    for part in 0..reader.parts(entry).len() {
        for line in 0..reader.len(Place { entry, part, line: 0 }) {
            let line = Place { entry, part, line };
            let rows = reader.rows(line);
            for (row, text) in rows.iter().enumerate() {
                spots.extend(std::iter::repeat_n(Spot { line, row }, text.count_matches()));
            }
        }
    }
    if !was_kept && spots.is_empty() {
        reader.content.entries.remove(&entry);
    }
    spots
}

/// Spares laying out the plain messages that cannot match, which is nearly all of them.
fn may_match(conversation: &Conversation, entry: usize, sieve: &Regex) -> bool {
    let holds = |text: &str| sieve.is_match(&conversation.vault.reveal(text));
    match conversation.entries.get(entry).map(|logged| &logged.entry) {
        Some(Entry::User { text, attachments, .. }) => !attachments.is_empty() || holds(text),
        Some(Entry::Reply(reply)) => match &reply.content[..] {
            [block] if block["citations"].is_null() => block["text"].as_str().is_none_or(holds),
            _ => true,
        },
        _ => true,
    }
}

fn selectable(reader: &mut Reader, entry: usize) -> Vec<Selection> {
    let mut all = vec![];
    for part in 0..reader.parts(entry).len() {
        let message = Place { entry, part, line: 0 };
        if let Some(text) =
            reader.message(message).filter(|text| !text.get_source().trim().is_empty())
        {
            all.push(Selection { message, code: None });
            all.extend(text.code_blocks().map(|fence| Selection { message, code: Some(fence) }));
        }
    }
    all
}

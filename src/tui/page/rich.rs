//! One line of text whose parts name their look, which a theme turns into styles when drawn.

use std::{borrow::Cow, ops::Range, sync::Arc};

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Modifier, Style},
    text::Span,
};
use regex::Regex;

use super::links;
use crate::{
    model::CallState,
    privacy::Vault,
    text::{inert, is_plain_ascii, spelt_out},
    tui::{chrome::cells, theme::Theme, wrap},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Text,
    Muted,
    Accent,
    Title,
    Border,
    Warning,
    Error,
    HighRisk,
    You,
    Assistant,
    State(Option<CallState>),
    Link,
    Quote,
    Code,
    Keyword,
    String,
    Number,
    Comment,
    Function,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ink {
    pub tone: Tone,
    pub modifier: Modifier,
    masking: Masking,
    search_match: SearchMatch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum SearchMatch {
    #[default]
    None,
    /// The first character of a match.
    Start,
    Rest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Masking {
    #[default]
    None,
    Value,
    /// Marks a masked value where there is no colour. It is no part of the text.
    Bracket,
}

impl From<Tone> for Ink {
    fn from(tone: Tone) -> Self {
        Self { tone, ..Self::default() }
    }
}

impl Ink {
    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub fn with(self, modifier: Modifier) -> Self {
        Self { modifier: self.modifier | modifier, ..self }
    }

    fn style(self, theme: &Theme, found: Style) -> Style {
        let style = match self.tone {
            _ if self.search_match != SearchMatch::None => found,
            _ if self.masking == Masking::Value => theme.masked,
            _ if self.masking == Masking::Bracket => {
                theme.masked.remove_modifier(Modifier::UNDERLINED)
            }
            Tone::Text => theme.text,
            Tone::Muted => theme.muted,
            Tone::Accent => theme.accent,
            Tone::Title => theme.title,
            Tone::Border => theme.border,
            Tone::Warning => theme.warning,
            Tone::Error => theme.error,
            Tone::HighRisk => theme.high_risk,
            Tone::You => theme.you,
            Tone::Assistant => theme.assistant,
            Tone::State(state) => theme.call_state(state).style,
            Tone::Link => theme.link,
            Tone::Quote => theme.quote,
            Tone::Code => theme.code,
            Tone::Keyword => theme.keyword,
            Tone::String => theme.string,
            Tone::Number => theme.number,
            Tone::Comment => theme.comment,
            Tone::Function => theme.function,
        };
        style.add_modifier(self.modifier)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rich {
    text: String,
    /// Where each run of one ink ends.
    ends: Vec<(usize, Ink)>,
    /// The linked byte ranges, each with its URL.
    links: Vec<(Range<usize>, Arc<str>)>,
}

impl Rich {
    pub fn new(text: &str, ink: impl Into<Ink>) -> Self {
        Self::default().and(text, ink)
    }

    /// Adds text of the program's own.
    pub fn and(mut self, text: &str, ink: impl Into<Ink>) -> Self {
        self.push(text, ink);
        self
    }

    /// Adds text as it is. Text from outside goes through `push_inert` before it is drawn.
    pub fn push(&mut self, text: &str, ink: impl Into<Ink>) {
        let ink = ink.into();
        self.text.push_str(text);
        match self.ends.last_mut() {
            _ if text.is_empty() => {}
            Some((end, last)) if *last == ink => *end = self.text.len(),
            _ => self.ends.push((self.text.len(), ink)),
        }
    }

    pub fn push_inert(&mut self, text: &str, ink: Ink) {
        if is_plain_ascii(text) {
            self.push(text, ink);
        } else {
            self.push(&inert(text).replace('\t', wrap::TAB).replace('\n', " "), ink);
        }
    }

    pub fn push_masked(&mut self, value: &str, ink: Ink) {
        self.push("‹", Ink { masking: Masking::Bracket, ..ink });
        self.push(&spelt_out(value), Ink { masking: Masking::Value, ..ink });
        self.push("›", Ink { masking: Masking::Bracket, ..ink });
    }

    /// Adds text from outside, with real values in place of placeholders.
    pub fn push_revealed(&mut self, text: &str, ink: impl Into<Ink>, vault: &Vault) {
        let ink = ink.into();
        let mut at = 0;
        for (range, value) in vault.placeholders(text) {
            self.push_inert(&text[at..range.start], ink);
            self.push_masked(value, ink);
            at = range.end;
        }
        self.push_inert(&text[at..], ink);
    }

    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        for (linked, url) in &other.links {
            let (start, end) = (linked.start.max(range.start), linked.end.min(range.end));
            if start < end {
                let offset = self.text.len() + start - range.start;
                self.links.push((offset..offset + end - start, url.clone()));
            }
        }
        for (run, ink) in wrap::runs_within(&other.ends, range) {
            self.push(&other.text[run], ink);
        }
    }

    pub fn pad(&mut self, columns: usize) {
        self.push(&" ".repeat(columns), Tone::Text);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn all(&self) -> Range<usize> {
        0..self.text.len()
    }

    pub fn width(&self) -> usize {
        wrap::width(&self.text)
    }

    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, Ink)> {
        wrap::runs_within(&self.ends, self.all())
    }

    /// A copy with new ink on `ranges`, which are in order and do not overlap.
    pub fn reinked<T: Copy>(
        &self,
        ranges: impl IntoIterator<Item = (Range<usize>, T)>,
        change: impl Fn(Ink, T) -> Ink,
    ) -> Self {
        let mut copy = Self::default();
        for (range, how) in ranges {
            copy.append(self, copy.text.len()..range.start);
            for (run, ink) in wrap::runs_within(&self.ends, range) {
                copy.push(&self.text[run], change(ink, how));
            }
        }
        copy.append(self, copy.text.len()..self.text.len());
        copy
    }

    pub fn has_match(&self) -> bool {
        self.ends.iter().any(|(_, ink)| ink.search_match != SearchMatch::None)
    }

    /// The number of search matches that start in this text.
    pub fn count_matches(&self) -> usize {
        self.ends.iter().filter(|(_, ink)| ink.search_match == SearchMatch::Start).count()
    }

    /// The text without the brackets around masked values.
    pub fn to_plain_text(&self) -> String {
        let runs = self.runs().filter(|(_, ink)| ink.masking != Masking::Bracket);
        runs.map(|(run, _)| &self.text[run]).collect()
    }

    pub fn to_spans(&self, theme: &Theme) -> Vec<Span<'_>> {
        self.runs()
            .map(|(run, ink)| Span::styled(&self.text[run], ink.style(theme, theme.found)))
            .collect()
    }

    /// Links each URL, together with the Markdown link text that precedes it in parentheses.
    fn link_urls(&mut self) {
        self.links.clear();
        for mut range in links::find_urls(&self.text) {
            let url = self.text[range.clone()].into();
            if self.text[..range.start].ends_with(" (") {
                let runs: Vec<_> = wrap::runs_within(&self.ends, 0..range.start - 2).collect();
                let label = runs.iter().rev().take_while(|(_, ink)| ink.tone == Tone::Link).last();
                range.start = label.map_or(range.start, |(run, _)| run.start);
            }
            // A label that is itself a URL keeps its own target.
            match self.links.last() {
                Some((previous, _)) if previous.end > range.start => range.start = previous.end,
                _ => {}
            }
            self.links.push((range, url));
        }
    }

    /// Cut to `width` columns, ending in `…` if anything was lost.
    pub fn truncated(self, width: usize) -> Self {
        if wrap::fitting(&self.text, width).len() == self.text.len() {
            return self;
        }
        let mut cut = Self::default();
        cut.append(&self, 0..wrap::fitting(&self.text, width.saturating_sub(1)).len());
        cut.and("…", Tone::Muted)
    }

    /// Draws on the first row of `area`, with `found` as the style of search matches.
    pub fn paint_text(&self, buffer: &mut Buffer, area: Rect, theme: &Theme, found: Style) {
        let mut rest = area;
        for (run, ink) in self.runs() {
            rest = wrap::paint(buffer, rest, &self.text[run], ink.style(theme, found));
        }
        for (range, url) in &self.links {
            let x = area.x.saturating_add(cells(wrap::width(&self.text[..range.start])));
            let linked = Rect::new(x, area.y, cells(wrap::width(&self.text[range.clone()])), 1);
            links::link_cells(buffer, linked.intersection(area), url);
        }
    }
}

/// What turns a line into rows: the room that there is, and the search to show.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub width: usize,
    pub search: Option<&'a Regex>,
}

impl Layout<'_> {
    pub fn at_most(self, width: usize) -> Self {
        Self { width: self.width.min(width), ..self }
    }

    pub fn rows(self, line: &Rich) -> Vec<Rich> {
        let mut line = match self.search {
            Some(search) if search.is_match(&line.text) => {
                let matches = search.find_iter(&line.text).flat_map(|found| {
                    let split = line.text.ceil_char_boundary(found.start() + 1).min(found.end());
                    [
                        (found.start()..split, SearchMatch::Start),
                        (split..found.end(), SearchMatch::Rest),
                    ]
                });
                Cow::Owned(line.reinked(matches, |ink, search_match| Ink { search_match, ..ink }))
            }
            _ => Cow::Borrowed(line),
        };
        if line.text.contains("://") {
            line.to_mut().link_urls();
        }
        let row = |range| {
            let mut row = Rich::default();
            row.append(&line, range);
            row
        };
        wrap::rows(&line.text, self.width).map(row).collect()
    }

    /// The rows of `body` with `lead` before the first. Before the others, only its bars remain.
    pub fn indented(self, lead: &Rich, body: impl FnOnce(Self) -> Vec<Rich>) -> Vec<Rich> {
        if lead.text.is_empty() {
            return body(self);
        }
        let lead = lead.clone().truncated((self.width / 2).max(2));
        let mut rows = body(Self { width: self.width.saturating_sub(lead.width()), ..self });
        let mut hang = Rich::default();
        for (run, ink) in lead.runs().filter(|_| rows.len() > 1) {
            for (grapheme, columns) in wrap::graphemes(&lead.text[run]) {
                if matches!(grapheme, "│" | "▎") {
                    hang.push(grapheme, ink)
                } else {
                    hang.pad(columns)
                }
            }
        }
        for (index, row) in rows.iter_mut().enumerate() {
            let body = std::mem::replace(row, if index == 0 { lead.clone() } else { hang.clone() });
            row.append(&body, body.all());
        }
        rows
    }
}

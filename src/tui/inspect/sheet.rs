//! A foldable page of fields, text and JSON, with a cursor.
//!
//! All its text is one string, and a line is a range of it. Filling a sheet is a single pass over
//! the bytes; colouring, unmasking and wrapping are done for the lines in view.

use std::collections::BTreeSet;

use ratatui::{buffer::Buffer, layout::Rect};

use super::{
    json::{self, Outline, Records},
    lines::{Kind, Line},
};
use crate::{
    privacy::{Vault, is_json},
    tui::{
        page::{
            Motion,
            rich::{Layout, Rich, Tone},
            split_line,
            viewport::{self, Lines, Spot, Viewport},
        },
        theme::Theme,
        wrap,
    },
};

const LABEL_WIDTH: usize = 12;

#[derive(Default)]
pub struct Sheet {
    text: String,
    lines: Vec<Line>,
    tables: Vec<Records>,
    folded: BTreeSet<usize>,
    view: Viewport<usize>,
    cursor: Spot<usize>,
    /// Rows that the cursor still has to move by.
    pending: isize,
}

impl Sheet {
    /// An empty sheet with this one's cursor and view.
    pub fn take_position(&mut self) -> Self {
        Self { view: std::mem::take(&mut self.view), cursor: self.cursor, ..Self::default() }
    }

    /// Empties the sheet, and keeps the reader's place for when it is filled again.
    pub fn clear(&mut self) {
        self.text.clear();
        self.lines.clear();
        self.tables.clear();
        self.folded.clear();
    }

    /// A heading, and what `fill` adds as the lines that fold into it. Returns the heading's line.
    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Self)) -> usize {
        if !self.lines.is_empty() {
            self.add("", Kind::Text(Tone::Text));
        }
        let start = self.lines.len();
        self.add(heading, Kind::Heading);
        self.extend_section(start, fill);
        start
    }

    /// Adds to the last section, whose heading is at `start`.
    pub fn extend_section(&mut self, start: usize, fill: impl FnOnce(&mut Self)) {
        fill(self);
        self.lines[start].holds = self.lines.len() - start - 1;
    }

    /// Left out when it has no value.
    pub fn field(&mut self, label: &'static str, value: &str, tone: Tone) {
        for (index, line) in value.lines().enumerate() {
            self.add(line, Kind::Field(if index == 0 { label } else { "" }, tone));
        }
    }

    pub fn plain(&mut self, text: &str, tone: Tone) {
        for line in text.lines() {
            self.add(line, Kind::Text(tone));
        }
    }

    /// Indented and coloured if it is a JSON object or list, and else as it is.
    pub fn json_or_plain(&mut self, text: &str, tables: json::Tables) {
        if is_json(text) {
            let Self { text: buffer, lines, tables: records, .. } = self;
            json::append_outline(
                &mut Outline { text: buffer, lines, tables: records },
                text,
                tables,
            );
        } else {
            self.plain(text, Tone::Text);
        }
    }

    fn add(&mut self, text: &str, kind: Kind) {
        for piece in split_line(text) {
            let start = self.text.len();
            self.text.push_str(piece);
            self.lines.push(Line { text: start..self.text.len(), depth: 0, kind, holds: 0 });
        }
    }

    pub fn scroll(&mut self, motion: Motion) {
        match motion {
            Motion::Top => (self.cursor, self.pending) = (Spot::default(), 0),
            Motion::End => (self.cursor, self.pending) = (Spot { line: usize::MAX, row: 0 }, 0),
            Motion::Lines(_) | Motion::Pages(_) => self.pending += self.view.rows_of(motion),
        }
        if let Motion::Pages(_) = motion {
            self.view.scroll(motion);
        }
    }

    /// Acts on the line at the cursor, or on the nearest one that holds it.
    pub fn toggle_fold(&mut self) {
        let at = self.cursor.line.min(self.lines.len().saturating_sub(1));
        let holds_cursor =
            |(index, line): &(usize, &Line)| line.holds > 0 && index + line.holds >= at;
        if let Some((line, _)) = self.lines.iter().enumerate().take(at + 1).rfind(holds_cursor) {
            self.cursor = Spot { line, row: 0 };
            if !self.folded.remove(&line) {
                self.folded.insert(line);
            }
        }
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer, vault: &Vault, theme: &Theme) {
        if area.width < 4 || area.height == 0 {
            return;
        }
        let mut view = std::mem::take(&mut self.view);
        let pending = std::mem::take(&mut self.pending);
        let mut reader = Reader { sheet: self, vault, width: usize::from(area.width - 2) };
        let cursor = viewport::step(&mut reader, self.cursor, pending).unwrap_or_default();
        let mut rows = view.frame(&mut reader, area.height);
        if let (Some((first, _)), Some((last, _))) = (rows.first(), rows.last())
            && !(*first..=*last).contains(&cursor)
        {
            let above = if cursor < *first { 0 } else { rows.len().cast_signed() - 1 };
            view.start_at(cursor, above);
            rows = view.frame(&mut reader, area.height);
        }
        for ((spot, row), area) in rows.iter().zip(area.rows()) {
            wrap::paint(buffer, area, if *spot == cursor { "▌" } else { "" }, theme.accent);
            row.paint_text(
                buffer,
                Rect { x: area.x + 1, width: area.width - 2, ..area },
                theme,
                theme.found,
            );
        }
        let edge = |y| Rect::new(area.right() - 1, y, 1, 1);
        let top = view.shown().first().copied().unwrap_or_default();
        wrap::paint(buffer, edge(area.y), if top == Spot::default() { "" } else { "↑" }, theme.key);
        wrap::paint(
            buffer,
            edge(area.bottom() - 1),
            if view.is_at_end() { "" } else { "↓" },
            theme.key,
        );
        // Unlike the chat, a sheet stays where it is when it grows.
        view.start_at(top, 0);
        (self.view, self.cursor) = (view, cursor);
    }
}

struct Reader<'a> {
    sheet: &'a Sheet,
    vault: &'a Vault,
    width: usize,
}

impl Reader<'_> {
    /// The line itself, or the outermost fold that hides it.
    fn shown_for(&self, index: usize) -> usize {
        let hides = |fold: &usize| fold + self.sheet.lines[*fold].holds >= index;
        self.sheet.folded.range(..index).copied().find(hides).unwrap_or(index)
    }
}

impl Lines for Reader<'_> {
    type At = usize;

    fn last(&mut self) -> Option<usize> {
        self.before(self.sheet.lines.len())
    }

    fn at_or_after(&mut self, at: usize) -> Option<usize> {
        (at < self.sheet.lines.len()).then(|| self.shown_for(at))
    }

    fn after(&mut self, at: usize) -> Option<usize> {
        let hidden = if self.sheet.folded.contains(&at) { self.sheet.lines[at].holds } else { 0 };
        self.at_or_after(at + hidden + 1)
    }

    fn before(&mut self, at: usize) -> Option<usize> {
        Some(self.shown_for(at.checked_sub(1)?))
    }

    fn rows(&mut self, at: usize) -> Vec<Rich> {
        let Self { sheet, vault, width } = *self;
        let line = &sheet.lines[at];
        let text = &sheet.text[line.text.clone()];
        let is_folded = sheet.folded.contains(&at);
        let mut lead = Rich::default();
        lead.pad(if let Kind::Heading = line.kind { 0 } else { 2 * usize::from(line.depth) });
        let symbol = match (line.holds, line.kind) {
            _ if is_folded => "▸ ",
            (1.., Kind::Heading) => "▾ ",
            _ => "  ",
        };
        lead.push(symbol, Tone::Muted);
        if let Kind::Field(label, _) = line.kind {
            lead.push(&format!("{label:LABEL_WIDTH$}"), Tone::Muted);
        }
        Layout { width, search: None }.indented(&lead, |layout| {
            let mut rich = Rich::default();
            match line.kind {
                Kind::Heading => rich.push_revealed(text, Tone::Title, vault),
                Kind::Field(_, tone) | Kind::Text(tone) => rich.push_revealed(text, tone, vault),
                Kind::Json => json::colour(text, vault, &mut rich),
                Kind::JsonString => rich.push_revealed(text, Tone::String, vault),
                Kind::Head(table) => return sheet.tables[table].head(layout),
                Kind::Row(table) => match sheet.tables[table].row(text, vault, layout) {
                    Some(rows) => return rows,
                    None => json::colour(text, vault, &mut rich),
                },
            }
            if is_folded {
                let unit = if line.holds == 1 { "line" } else { "lines" };
                rich.push(&format!(" … {} {unit}", line.holds), Tone::Muted);
            }
            layout.rows(&rich)
        })
    }
}

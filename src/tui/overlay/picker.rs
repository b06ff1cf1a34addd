//! A list to choose from, narrowed by typing, with a preview of what is selected.

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::Line,
};
use tokio_util::sync::DropGuard;

use super::{
    outcome::Outcome,
    page::{Row, draw_rows},
};
use crate::tui::{
    chrome::{self, cells},
    fuzzy,
    input::{
        editor::{Editor, draw_box},
        strokes::Stroke,
    },
    page::Motion,
    theme::Theme,
    words,
};

/// What is being chosen.
pub enum Pick {
    Conversation,
    Message,
    /// Closing the list gives up the request for it.
    Model {
        _fetch: DropGuard,
    },
    Choice,
    Theme {
        before: String,
    },
    SortOrder,
    Tool,
}

pub struct Item {
    pub key: String,
    pub label: String,
    pub note: String,
}

impl Item {
    pub fn new(key: &str, note: &str) -> Self {
        Self { key: key.into(), label: words::gist(key), note: words::gist(note) }
    }
}

pub struct Picker {
    pub kind: Pick,
    pub preview: Vec<Row>,
    pub if_empty: String,
    query: Editor,
    items: Vec<Item>,
    /// The indexes of the items that match the query, best first.
    matches: Vec<usize>,
    selected: usize,
    top: usize,
    /// Where the items were last drawn.
    list: Rect,
}

impl Picker {
    pub fn new(kind: Pick, items: Vec<Item>) -> Self {
        Self {
            kind,
            preview: vec![],
            if_empty: "Nothing matches.".into(),
            query: Editor::default(),
            matches: (0..items.len()).collect(),
            items,
            selected: 0,
            top: 0,
            list: Rect::ZERO,
        }
    }

    pub fn with_query(self, query: &str) -> Self {
        Self { query: Editor::from_text(query), ..self }
    }

    pub fn starting_at(mut self, key: &str) -> Self {
        self.narrow(Some(key));
        self
    }

    pub fn query(&self) -> &str {
        self.query.get_text()
    }

    /// The key of the selected item.
    pub fn key(&self) -> Option<&str> {
        Some(&self.items[*self.matches.get(self.selected)?].key)
    }

    pub fn fill(&mut self, items: Vec<Item>, select: Option<&str>) {
        self.items = items;
        self.narrow(select);
    }

    fn narrow(&mut self, select: Option<&str>) {
        // Conversations are searched in the history, which knows more than their labels.
        let query =
            if matches!(self.kind, Pick::Conversation) { "" } else { self.query.get_text() };
        self.matches =
            fuzzy::rank_matches(query, self.items.iter().map(|item| item.label.as_str()));
        let is_wanted = |&index: &usize| Some(self.items[index].key.as_str()) == select;
        self.selected = self.matches.iter().position(is_wanted).unwrap_or(0);
    }

    /// Takes typing, and Enter.
    pub fn stroke(&mut self, stroke: &Stroke) -> Outcome {
        if self.query.handle_stroke(stroke) {
            self.narrow(None);
            return Outcome::Queried;
        }
        let is_open_ended = matches!(self.kind, Pick::Model { .. });
        let typed = Some(self.query().trim()).filter(|id| is_open_ended && !id.is_empty());
        match self.key().or(typed) {
            Some(key) if stroke.is_enter() => Outcome::Chosen(key.into()),
            _ => Outcome::Stay,
        }
    }

    pub fn scroll(&mut self, motion: Motion) -> Outcome {
        let last = self.matches.len().saturating_sub(1);
        self.selected = motion.apply_motion(self.selected, self.list.height.into()).min(last);
        Outcome::Moved
    }

    /// A click selects an item, and a second one chooses it.
    pub fn click(&mut self, at: Position) -> Outcome {
        let row = self.top + usize::from(at.y.saturating_sub(self.list.y));
        if !self.list.contains(at) || row >= self.matches.len() {
            return Outcome::Stay;
        }
        let was_selected = std::mem::replace(&mut self.selected, row) == row;
        self.key()
            .filter(|_| was_selected)
            .map_or(Outcome::Moved, |key| Outcome::Chosen(key.into()))
    }

    pub fn draw(&mut self, buffer: &mut Buffer, body: Rect, theme: &Theme) -> Option<Position> {
        let (title, has_preview) = match self.kind {
            Pick::Conversation => ("History · type to search", true),
            Pick::Tool => ("Tools", true),
            Pick::Message => ("Fork from which message?", false),
            Pick::Model { .. } => ("Model", false),
            Pick::SortOrder => ("Sort", false),
            Pick::Choice => ("Tool choice", false),
            Pick::Theme { .. } => ("Theme", false),
        };
        let rows = cells(self.items.len().clamp(4, 14));
        let area = if has_preview {
            chrome::center_rect(body, 120, 40)
        } else {
            chrome::center_rect(body, 64, rows + 4)
        };
        let inner = chrome::draw_window(buffer, area, title, theme);
        let (query, rest) = chrome::split_top(inner, 1);
        let preview_rows = if has_preview { rest.height / 2 } else { 0 };
        let (list, preview) = chrome::split_bottom(rest, preview_rows);
        let [list, preview] = [list, preview].map(|part| {
            if !part.is_empty() {
                chrome::divider(buffer, area, part.y, true, theme);
            }
            chrome::split_top(part, 1).1
        });
        self.draw_list(buffer, list, theme);
        draw_rows(buffer, preview, &self.preview, theme);
        draw_box(buffer, query, &mut self.query, theme)
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme) {
        if self.matches.is_empty() {
            return draw_rows(buffer, area, &[Row::Text(self.if_empty.clone())], theme);
        }
        self.list = area;
        self.top = chrome::follow(self.top, self.selected, self.matches.len(), area.height);
        for ((at, &index), row) in self.matches.iter().enumerate().skip(self.top).zip(area.rows()) {
            let Item { label, note, .. } = &self.items[index];
            let (label, note) = (Line::styled(label, theme.text), Line::styled(note, theme.muted));
            chrome::draw_choice(buffer, row, (label, note), at == self.selected, theme);
        }
    }
}

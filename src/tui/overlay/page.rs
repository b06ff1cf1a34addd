//! A page to read: help, figures, or a problem.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
};

use crate::{
    text::{inert, spelt_out},
    tui::{
        chrome::{self, cells},
        page::Motion,
        theme::Theme,
        wrap,
    },
};

const WIDTH: u16 = 104;
const WIDEST_LABEL: usize = 22;

pub enum Row {
    Heading(String),
    Field(String, String),
    Text(String),
}

impl Row {
    pub fn field(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self::Field(label.into(), value.into())
    }
}

pub struct Page {
    pub title: &'static str,
    pub rows: Vec<Row>,
    top: usize,
    height: usize,
}

impl Page {
    pub fn new(title: &'static str, rows: Vec<Row>) -> Self {
        Self { title, rows, top: 0, height: 1 }
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.top = motion.apply_motion(self.top, self.height);
    }

    pub fn draw(&mut self, buffer: &mut Buffer, body: Rect, theme: &Theme) {
        // Slivers of the panes at its sides would only be noise.
        let width = if body.width < WIDTH + 20 { body.width } else { WIDTH };
        let lines = lay_out(&self.rows, width.saturating_sub(4), theme);
        let area = chrome::center_rect(body, width, cells(lines.len() + 2));
        self.height = area.height.saturating_sub(2).into();
        self.top = self.top.min(lines.len().saturating_sub(self.height));
        let title = match lines.len().saturating_sub(self.top + self.height) {
            0 => self.title.into(),
            below => format!("{} · ↓ {below} more", self.title),
        };
        let inner = chrome::draw_window(buffer, area, &title, theme);
        chrome::draw_lines(buffer, inner, &lines[self.top..]);
    }
}

pub fn draw_rows(buffer: &mut Buffer, area: Rect, rows: &[Row], theme: &Theme) {
    let rows = &rows[..rows.len().min(area.height.into())];
    chrome::draw_lines(buffer, area, &lay_out(rows, area.width, theme));
}

fn lay_out(rows: &[Row], width: u16, theme: &Theme) -> Vec<Line<'static>> {
    let width = usize::from(width).max(1);
    let labels = rows.iter().filter_map(|row| match row {
        Row::Field(label, _) => Some(wrap::width(label).min(WIDEST_LABEL)),
        _ => None,
    });
    let column = labels.max().unwrap_or(0) + 2;
    let mut lines = vec![];
    for row in rows {
        match row {
            Row::Heading(text) => {
                lines.extend((!lines.is_empty()).then(Line::default));
                lines.extend(wrap::wrap_text(text, theme.title, width));
            }
            Row::Field(label, value) => {
                let value = [Span::styled(spelt_out(value), theme.text)];
                lines.extend(chrome::field(
                    &Span::styled(spelt_out(label), theme.key),
                    &value,
                    column,
                    width,
                ));
            }
            Row::Text(text) => lines.extend(wrap::wrap_text(&inert(text), theme.text, width)),
        }
    }
    lines
}

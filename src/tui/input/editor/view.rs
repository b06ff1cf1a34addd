//! Drawing a text box, and moving its caret between displayed rows.

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    style::Style,
};
use unicode_segmentation::UnicodeSegmentation;

use super::{
    buffer::Editor,
    rows::{Rows, measure_width},
};
use crate::tui::{theme::Theme, wrap};

impl Editor {
    /// The rows that it needs at this width, up to `most`.
    pub fn measure_height(&mut self, width: u16, most: u16) -> u16 {
        if self.rows.width != usize::from(width) {
            self.rows = Rows { width: width.into(), ..Rows::default() };
        }
        self.rows.wrap_through(&self.text, &self.pastes, self.caret, most.into());
        u16::try_from(self.rows.starts.len()).unwrap_or(most).min(most)
    }

    /// Moves the caret a row up or down. False if there is no such row.
    pub fn move_caret_by_rows(&mut self, by: isize) -> bool {
        if self.rows.width == 0 {
            return false;
        }
        let row = self.rows.wrap_through(&self.text, &self.pastes, self.caret, 2);
        let mut room = measure_width(&self.text[self.rows.starts[row]..self.caret], &self.pastes);
        let Some(to) = row.checked_add_signed(by).filter(|&to| to < self.rows.starts.len()) else {
            return false;
        };
        let text = self.rows.get_row(&self.text, to);
        let has_next = to + 1 < self.rows.starts.len();
        let stop = text.grapheme_indices(true).find(|(at, grapheme)| {
            let left = room.checked_sub(measure_width(grapheme, &self.pastes));
            room = left.unwrap_or(0);
            left.is_none() || (has_next && at + grapheme.len() == text.len())
        });
        self.caret = self.rows.starts[to] + stop.map_or(text.len(), |(at, _)| at);
        true
    }

    /// Draws the rows around the caret, and returns the caret's cell.
    pub fn draw_editor(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        style: Style,
    ) -> Option<Position> {
        if area.is_empty() {
            return None;
        }
        let height = usize::from(self.measure_height(area.width, area.height));
        let caret_row = self.rows.wrap_through(&self.text, &self.pastes, self.caret, height);
        let rows = &mut self.rows;
        rows.top = rows.top.clamp((caret_row + 1).saturating_sub(height), caret_row);
        rows.top = rows.top.min(rows.starts.len() - height);
        let mut caret = None;
        for (row, y) in (rows.top..rows.top + height).zip(area.top()..) {
            let text: String = rows
                .get_row(&self.text, row)
                .graphemes(true)
                .map(|it| self.pastes.format_grapheme(it))
                .collect();
            buffer.set_stringn(area.x, y, text, area.width.into(), style);
            if row == caret_row {
                let column = measure_width(&self.text[rows.starts[row]..self.caret], &self.pastes);
                let column = u16::try_from(column).unwrap_or(u16::MAX).min(area.width - 1);
                caret = Some(Position::new(area.x + column, y));
            }
        }
        caret
    }
}

/// A text box after a prompt. Returns the caret's cell.
pub fn draw_box(
    buffer: &mut Buffer,
    area: Rect,
    editor: &mut Editor,
    theme: &Theme,
) -> Option<Position> {
    if area.is_empty() {
        return None;
    }
    let rest = wrap::paint(buffer, area, "> ", theme.accent);
    editor.draw_editor(rest, buffer, theme.text)
}

//! One row of the pane. Two that are equal look the same, so only rows that change are painted.

use ratatui::{buffer::Buffer, layout::Rect};

use crate::tui::{page::rich::Rich, theme::Theme, wrap};

#[derive(PartialEq)]
pub enum Row {
    Text {
        text: Rich,
        /// It holds the match that the search is at.
        is_found: bool,
        /// It is selected, or shows the marked call.
        is_marked: bool,
    },
    Blank,
    /// The note that there is more below.
    More {
        has_news: bool,
    },
}

impl Row {
    pub fn paint(&self, buffer: &mut Buffer, area: Rect, theme: &Theme) {
        match self {
            Self::Text { text, is_found, is_marked } => {
                let gutter = match (is_found, is_marked) {
                    (true, _) => "›",
                    (_, true) => "▌",
                    _ => "",
                };
                wrap::paint(buffer, area, gutter, theme.accent);
                let found = if *is_found { theme.found_current } else { theme.found };
                text.paint_text(
                    buffer,
                    Rect { x: area.x + 1, width: area.width - 2, ..area },
                    theme,
                    found,
                );
            }
            Self::Blank => {}
            Self::More { has_news } => {
                let note = if *has_news { " ↓ new text below " } else { " ↓ more below " };
                let margin = usize::from(area.width).saturating_sub(wrap::width(note)) / 2;
                let area = wrap::paint(buffer, area, &"╌".repeat(margin), theme.border);
                let area = wrap::paint(buffer, area, note, theme.key);
                wrap::paint(buffer, area, &"╌".repeat(margin + 1), theme.border);
            }
        }
    }
}

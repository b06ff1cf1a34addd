//! Wraps a text box into rows. Only rows up to the caret's screenful are worked out, and an edit
//! keeps those before it, so a key costs the same in a draft of any size.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::pastes::Pastes;
use crate::tui::wrap;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub width: usize,
    /// Where each row starts, as far as is known.
    pub starts: Vec<usize>,
    /// The first row on the screen.
    pub top: usize,
}

impl Rows {
    pub fn forget_from(&mut self, at: usize) {
        // A shorter word may now fit on the row before.
        self.starts.truncate(self.starts.partition_point(|&start| start <= at).saturating_sub(2));
    }

    /// Wraps until `more` rows after the one that holds `at` are known, and returns that row.
    pub fn wrap_through(&mut self, text: &str, pastes: &Pastes, at: usize, more: usize) -> usize {
        if self.starts.is_empty() {
            self.starts.push(0);
        }
        while self.starts.len() <= more + 1 || self.starts[self.starts.len() - more - 1] <= at {
            let start = self.starts[self.starts.len() - 1];
            let Some(length) = measure_row(&text[start..], pastes, self.width) else { break };
            self.starts.push(start + length);
        }
        self.starts.partition_point(|&start| start <= at) - 1
    }

    pub fn get_row<'a>(&self, text: &'a str, row: usize) -> &'a str {
        &text[self.starts[row]..self.starts.get(row + 1).copied().unwrap_or(text.len())]
    }
}

/// The length of the first row of `text`, or `None` if there is no row after it.
fn measure_row(text: &str, pastes: &Pastes, width: usize) -> Option<usize> {
    let (mut used, mut after_gap) = (0, None);
    let mut next = 0;
    for (grapheme, columns) in wrap::graphemes(text) {
        let at = next;
        next += grapheme.len();
        if grapheme == "\n" {
            return Some(at + 1);
        }
        let cells = if grapheme.len() == 1 && columns == 1 {
            1
        } else {
            pastes.format_grapheme(grapheme).width()
        };
        used += cells;
        // The last column is for the caret, or a space.
        if at > 0 && used + usize::from(grapheme != " ") > width {
            return Some(after_gap.filter(|_| cells != 2).unwrap_or(at));
        }
        if grapheme == " " || cells > 1 {
            after_gap = Some(next);
        }
    }
    (used >= width && !text.is_empty()).then_some(text.len())
}

pub fn measure_width(text: &str, pastes: &Pastes) -> usize {
    text.graphemes(true).map(|grapheme| pastes.format_grapheme(grapheme).width()).sum()
}

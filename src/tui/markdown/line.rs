//! The lines that Markdown is parsed into.

use std::ops::Range;

use crate::tui::page::{rich::Rich, table::Table};

pub struct Line {
    /// Quote bars, indentation and a list marker.
    pub lead: Rich,
    pub body: Body,
}

pub enum Body {
    Text(Rich),
    Rule,
    /// Opens a code block, and names its language.
    Fence(Rich),
    Code {
        fence: usize,
        shown: Rich,
        /// As it is copied: with its tabs, real values and line break.
        exact: String,
    },
    Head(Box<Table>),
    Row {
        head: usize,
        cells: Vec<Rich>,
    },
}

/// The index of the head of the table that the lines end in.
pub fn last_head(lines: &[Line]) -> Option<usize> {
    match lines.last()?.body {
        Body::Head(_) => Some(lines.len() - 1),
        Body::Row { head, .. } => Some(head),
        _ => None,
    }
}

/// The line of `text` that holds the byte at `at`, with its line break.
pub fn line_around(text: &str, at: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(at.min(text.len()));
    let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', after).map_or(text.len(), |end| before.len() + end + 1)
}

//! The lines of a sheet.

use std::ops::Range;

use crate::tui::page::rich::Tone;

pub(super) struct Line {
    pub text: Range<usize>,
    pub depth: u8,
    pub kind: Kind,
    /// How many of the next lines fold into this one.
    pub holds: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Heading,
    Field(&'static str, Tone),
    Text(Tone),
    Json,
    /// Goes on with a JSON string that is too long for one line.
    JsonString,
    Head(usize),
    Row(usize),
}

//! Markdown as it streams.
//!
//! Source text becomes a flat list of lines. All but about the last kilobyte is *settled*: parsed
//! once and kept. To go on from the middle of a list, a table or a code block, the parser is given
//! a *carry*, a few lines that reopen those blocks and are not shown. Where text settles depends on
//! the text alone, so any chunking gives the same lines, and the total cost is linear. While
//! text streams, parsing resumes in the same way from a *checkpoint* at the last block or line.

mod blocks;
mod document;
mod figures;
mod highlight;
mod inline;
mod line;
mod resume;

pub use self::{
    document::{Document, strip_markup},
    highlight::is_loading as colours_are_loading,
};

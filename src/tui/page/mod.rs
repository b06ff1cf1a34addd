//! What the transcript, the inspector and the wire view share: inked text, tables and scrolling.
//!
//! Content is kept as lines of bounded length that know neither the width nor the theme. Each
//! frame wraps only the lines in view, so a resize or a new theme has nothing to invalidate.

pub mod figures;
mod links;
mod motion;
mod pieces;
pub(super) mod rich;
pub(super) mod table;
pub(super) mod viewport;

pub use self::motion::Motion;
pub(super) use self::pieces::{LONGEST_LINE, first_piece, split_line};

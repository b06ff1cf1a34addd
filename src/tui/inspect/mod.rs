//! One call in full, and the foldable sheet that it shares with the wire view.

mod inspector;
mod json;
mod lines;
mod sheet;

pub use self::inspector::Inspector;
pub(super) use self::{json::Tables, sheet::Sheet};

//! The input: the draft, its attachments, recall of earlier messages, and the completion menu.

mod draft;
mod menu;
pub mod paths;

pub use self::draft::{Completion, Composer, SlashInput};

//! The chat pane.
//!
//! The view is anchored to a row of a line of an entry, and each frame lays out only what lies
//! between there and the bottom of the pane. Nothing depends on the length of the conversation.

mod content;
mod entry;
mod excerpts;
mod find;
mod live;
mod pane;
mod parts;
mod reply;
mod row;

pub use self::pane::{Damage, Hit, Transcript};
pub use super::input::actions::Toward;

//! From the terminal's bytes to the user's intent. Only `reader` does I/O.

pub mod actions;
pub mod commands;
pub mod confirmation;
mod decoder;
pub mod editor;
pub mod guard;
pub mod key;
pub mod keys;
mod layouts;
pub(super) mod reader;
pub mod strokes;

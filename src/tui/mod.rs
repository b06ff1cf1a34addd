//! The chat: a full-screen view that sends the engine commands and shows its events.
//!
//! `event_loop` and `screen` own the terminal, `input` says what its keys mean, and `app` holds the
//! state that they change. The other modules are the parts that `app` draws.

mod app;
mod chat;
mod chrome;
mod composer;
mod deferred;
mod event_loop;
mod external_editor;
mod fuzzy;
mod grid;
mod inbox;
pub mod input;
pub mod inspect;
mod launch;
mod markdown;
mod overlay;
pub mod page;
mod panel;
mod screen;
pub mod theme;
pub mod transcript;
pub mod wire;
mod words;
pub mod wrap;

pub use self::launch::{Start, run_app};

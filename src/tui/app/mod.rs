//! The chat's state, in `state`, and the methods that change and draw it.
//!
//! To add a key or a command, add its row in `input::keys` or `input::commands`, and its arm in `actions`.

mod actions;
mod appearance;
mod arrangement;
mod bars;
mod bulk;
mod conversations;
mod decisions;
mod drafts;
mod draw;
mod events;
mod hints;
mod inbox;
mod layout;
mod overlays;
mod pages;
mod pickers;
mod review;
mod routing;
mod settings;
mod state;
mod stopping;
mod tasks;
mod timers;
mod writing;

pub use self::state::{App, Exit, Request};

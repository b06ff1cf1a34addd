//! The turn, as a pure state machine.
//!
//! `handle_input` takes what has happened, and `next_effect` returns what to do about it, one effect
//! at a time. Calls and the log are read from the conversation rather than remembered, so any
//! process can resume a turn at any point.

mod effects;
mod inputs;
mod signals;
mod state;
#[cfg(test)]
mod tests;

pub(super) use self::{
    signals::{Bounds, Effect, GracePeriod, Input},
    state::{Party, Turn},
};

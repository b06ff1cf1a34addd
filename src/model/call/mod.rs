//! A tool call, from the moment that its reply is stored.

mod record;
mod team;
#[cfg(test)]
mod tests;
mod transition;

pub use self::{
    record::Call,
    transition::{ArgumentEdit, CallEvent, InvalidTransition},
};

//! Tracing each argument of a call to the input of the conversation that it came from.
//!
//! A value is `user` or `field` only on an exact match, and `text` also on a tolerant one, so an
//! ambiguous value makes a call ask. All of it works on real values.

mod corpus;
mod entities;
mod index;
mod json;
mod needle;
mod normalise;
mod number;
mod passed;
mod search;
mod trace;

pub use self::index::SourceIndex;

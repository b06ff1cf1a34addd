//! Verdicts from rules and limits, as pure functions.
//!
//! The `cel` crate parses expressions, but they are evaluated here: its own evaluator has binary
//! floats, refuses to mix them with integers, and finds `"150" == 150` false where money needs doubt.

mod backtest;
mod build;
mod comparison;
mod compile;
mod compiled;
mod condition;
mod estimate;
mod evaluate;
mod expression;
mod facts;
mod functions;
mod input;
mod limit;
mod names;
mod negative;
mod pattern;
mod preview;
mod repeat;
mod rule;
mod schema;
mod sources;
mod tool_set;
mod value;
mod variables;
mod verdict;

pub use self::{
    backtest::Backtest,
    comparison::{format_identity, have_equal_fields},
    compile::CompileError,
    compiled::Policy,
    condition::Condition,
    facts::Facts,
    limit::{Charge, Limit, Spent},
    preview::canonicalize_preview,
    repeat::{CallIdentity, SchemaChange, fingerprint_arguments},
    sources::SourceIndex,
};

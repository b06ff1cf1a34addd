//! The hash-chained record of who decided what.

mod chain;
mod free_text;
mod query;
mod totals;
mod verify;

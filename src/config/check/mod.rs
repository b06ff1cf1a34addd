//! From the file as written to a `Config`: defaults, ranges, variables and cross-references.

mod auth;
mod checker;
mod lookups;
mod placeholders;
mod references;
mod root;
mod rules;
mod schema;
mod tools;
mod variables;

pub(super) use self::checker::{Checker, Surroundings};

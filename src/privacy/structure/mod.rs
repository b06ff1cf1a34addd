//! Reads the fields of structured text, and decides from their names and context what each holds.
//!
//! The readers for JSON, lines, tables and markup tolerate cut-off input and surrounding prose.
//! Each produces an [`Outline`], so one classifier serves every syntax.

mod classify;
mod columns;
mod json;
mod keys;
mod lines;
mod markup;
mod outline;
mod roles;
mod tables;

pub use classify::{Field, Treatment, classify_fields};
pub use json::{find_string_end, read_json};
pub use keys::{FieldRules, Keys};
pub use lines::read_lines;
pub use markup::read_markup;
pub use outline::{Form, Outline};
pub use roles::{Role, classify_key, get_field_kind};

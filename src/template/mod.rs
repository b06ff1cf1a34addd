//! Templates over a call's arguments. Arguments are only ever values, never template source.

mod arithmetic;
mod check;
mod environment;
mod render;
mod syntax_tree;

pub use arithmetic::rewrite_arithmetic;
pub use check::{check_template, check_value, list_read_arguments};
pub use environment::{create_environment, describe_error, format_value};
pub use render::{render_fields, render_template, render_value};

//! JSON Schemas: checking arguments, and adapting a schema to what the API accepts.

mod checker;
mod integers;
mod names;
mod strict;
mod undeclared;

pub use checker::Checker;
pub use integers::normalize_integers;
pub use names::is_property_name;
pub use strict::convert_to_strict;
pub use undeclared::find_undeclared_arguments;

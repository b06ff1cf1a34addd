//! The settings that every template is rendered with.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior, value::ValueKind};

use super::arithmetic::add_decimal_filters;

pub static SHARED: LazyLock<Environment<'static>> = LazyLock::new(create_environment);

/// Printing a missing name is an error, though `{% if name %}` may test for one. Work is bounded.
/// Operators are exact only in source that has passed through `rewrite_arithmetic`.
pub fn create_environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(100_000));
    environment.set_formatter(|out, _, value| Ok(out.write_str(&format_value(value)?)?));
    add_decimal_filters(&mut environment);
    environment
}

/// A string as it is, and anything else as JSON rather than in Python's spelling.
pub fn format_value(value: &minijinja::Value) -> Result<String, minijinja::Error> {
    match value.kind() {
        ValueKind::Undefined => Err(minijinja::ErrorKind::UndefinedError.into()),
        ValueKind::String => Ok(value.to_string()),
        _ => serde_json::to_string(value).map_err(|error| {
            minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, error.to_string())
        }),
    }
}

pub fn describe_error(error: &minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (minijinja::ErrorKind::UndefinedError, _) => {
            "the template prints an argument that was not given".into()
        }
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

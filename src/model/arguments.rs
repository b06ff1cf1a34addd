//! The strict reading of a call's arguments, the only one that is ever run.

use serde_json::{Map, Value};

/// Well below the 128 levels that can be read back from the history, which wraps them in more.
pub(super) const MAX_INPUT_DEPTH: usize = 64;
/// Whole numbers of fewer digits fit in 64 bits.
const LONG_NUMBER_DIGITS: usize = 19;
const TWO_TO_THE_63: f64 = 9_223_372_036_854_775_808.0;

/// A lenient reading of cut-off JSON is a plausible call that nobody asked for.
pub fn parse_arguments(text: &str) -> Result<Map<String, Value>, String> {
    let input = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut runs = text.as_bytes().split(|byte| !byte.is_ascii_digit());
    check_limits(input, runs.any(|digits| digits.len() >= LONG_NUMBER_DIGITS))
}

/// For arguments that are already parsed, so that any large float may be a rounded integer.
pub fn validate_arguments(input: Map<String, Value>) -> Result<Map<String, Value>, String> {
    check_limits(input, true)
}

fn check_limits(
    input: Map<String, Value>,
    may_have_long_number: bool,
) -> Result<Map<String, Value>, String> {
    if input.values().any(|value| measure_json_depth(value) >= MAX_INPUT_DEPTH) {
        return Err(format!("they are nested more than {MAX_INPUT_DEPTH} levels deep"));
    }
    if may_have_long_number && input.values().any(is_rounded) {
        return Err("a number has too many digits to be kept exactly; send it as a string".into());
    }
    Ok(input)
}

pub fn measure_json_depth(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(measure_json_depth).max(),
        Value::Object(fields) => fields.values().map(measure_json_depth).max(),
        _ => return 0,
    };
    1 + inner.unwrap_or(0)
}

/// A whole number past 64 bits, such as a tracking number, is read as the nearest float.
fn is_rounded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_rounded),
        Value::Object(fields) => fields.values().any(is_rounded),
        _ => value.is_f64() && value.as_f64().is_some_and(|float| float.abs() >= TWO_TO_THE_63),
    }
}

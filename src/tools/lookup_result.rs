//! Converts a tool's result to the value that rules read, within limits on its size.

use serde_json::Value;

use super::{
    document::{MAX_VALUE_COUNT, parse_document},
    outcome::{MAX_RAW_BYTES, Part},
};
use crate::json_size::{JsonSize, measure_json};

/// Below the depth at which an MCP result is truncated, so that a rule never reads such a result.
const MAX_DEPTH: usize = 64;

/// The JSON of a result, or else its text. A tool that returns several values gives a list.
pub fn parse_lookup_result(parts: Vec<Part>) -> Result<Value, String> {
    let (mut values, mut texts, mut size) = (vec![], vec![], ResultSize::default());
    for part in parts {
        match part {
            Part::Json(value) => values.push(value),
            Part::Text(text) if text.trim_start().starts_with('<') => texts.push(text),
            Part::Text(text) => {
                size.add_size(measure_json(&text, MAX_VALUE_COUNT), 0)?;
                match parse_document(&text) {
                    Some(value) => values.push(value),
                    None => texts.push(text),
                }
            }
            Part::Image { .. } => texts.push("(an image)".into()),
        }
    }
    Ok(match <[Value; 1]>::try_from(values) {
        Ok([value]) => value,
        Err(values) if values.is_empty() => texts.join("\n").into(),
        Err(values) => values.into(),
    })
}

/// The running total of one lookup. Its methods fail once a limit is exceeded.
#[derive(Default)]
pub struct ResultSize {
    value_count: usize,
    /// Of strings and keys.
    byte_count: usize,
}

impl ResultSize {
    /// `parent_depth` is the number of arrays and objects that enclose `value`.
    pub fn add_value(&mut self, value: &Value, parent_depth: usize) -> Result<(), String> {
        let (depth, byte_count) = match value {
            Value::Array(_) => (parent_depth + 1, 0),
            Value::Object(fields) => (parent_depth + 1, fields.keys().map(String::len).sum()),
            scalar => (parent_depth, scalar.as_str().map_or(0, str::len)),
        };
        self.add_size(JsonSize { value_count: 1, depth }, byte_count)?;
        let fields = value.as_object().into_iter().flat_map(serde_json::Map::values);
        let mut children = value.as_array().into_iter().flatten().chain(fields);
        children.try_for_each(|child| self.add_value(child, depth))
    }

    fn add_size(&mut self, size: JsonSize, byte_count: usize) -> Result<(), String> {
        self.value_count += size.value_count;
        self.byte_count += byte_count;
        if size.depth > MAX_DEPTH {
            Err(format!("its result is nested over {MAX_DEPTH} levels deep"))
        } else if self.value_count > MAX_VALUE_COUNT {
            Err(format!("its result has over {MAX_VALUE_COUNT} values"))
        } else if self.byte_count > MAX_RAW_BYTES {
            Err(format!("its result is larger than {} MiB", MAX_RAW_BYTES >> 20))
        } else {
            Ok(())
        }
    }
}

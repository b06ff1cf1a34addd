//! Values as they are written in a URL, a header or a form.

use serde_json::{Map, Value};

/// A value as text. Null has none, like an argument that was not given.
pub fn format_value(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// Fields as a query or form spells them: `tag=a&tag=b`, `meta[order]=7`, `meta[ids][]=1`,
/// `lines[0][sku]=x`.
pub fn flatten_fields(fields: &Map<String, Value>) -> Vec<(String, String)> {
    fn append_pairs(name: &str, value: &Value, pairs: &mut Vec<(String, String)>) {
        match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    append_pairs(&format!("{name}[{key}]"), field, pairs);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if item.is_object() || item.is_array() {
                        append_pairs(&format!("{name}[{index}]"), item, pairs);
                    } else if name.ends_with(']') && !name.ends_with("[]") {
                        // A parser of bracketed names keeps only the last of a repeated name.
                        append_pairs(&format!("{name}[]"), item, pairs);
                    } else {
                        append_pairs(name, item, pairs);
                    }
                }
            }
            scalar => pairs.extend(format_value(scalar).map(|text| (name.into(), text))),
        }
    }
    let mut pairs = Vec::new();
    for (name, value) in fields {
        append_pairs(name, value, &mut pairs);
    }
    pairs
}

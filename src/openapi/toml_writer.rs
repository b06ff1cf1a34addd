//! Writes commented TOML in a fixed layout, which a serializer does not offer.

use std::{borrow::Cow, fmt::Write};

use serde_json::Value;

use super::document::iter_fields;
use crate::text::{first_chars, inert_json, spelt_out};

/// A longer table is written as dotted keys if it holds other tables.
const MAX_INLINE_BYTES: usize = 100;

#[derive(Default)]
pub struct TomlWriter {
    pub text: String,
}

impl TomlWriter {
    pub fn write_blank_line(&mut self) {
        self.text.push('\n');
    }

    /// A line break in `comment` is escaped, so it cannot start a key.
    pub fn write_comment(&mut self, comment: &str) {
        let _ = writeln!(self.text, "# {}", spelt_out(first_chars(comment, 500)));
    }

    pub fn write_header(&mut self, keys: &[&str]) {
        let keys: Vec<_> = keys.iter().map(|key| format_key(key)).collect();
        let _ = writeln!(self.text, "[{}]", keys.join("."));
    }

    /// `path` is a formatted, possibly dotted key.
    pub fn write_value(&mut self, path: &str, value: &Value) {
        let line_start = self.text.len();
        self.text.extend([path, " = "]);
        let has_tables = iter_fields(value).any(|(_, field)| field.is_object());
        let max_length = if has_tables { self.text.len() + MAX_INLINE_BYTES } else { usize::MAX };
        append_value(&mut self.text, value, max_length);
        if self.text.len() > max_length {
            self.text.truncate(line_start);
            self.write_fields(path, value);
        } else {
            self.text.push('\n');
        }
    }

    /// Writes each field of a non-empty table on a line of its own.
    pub fn write_fields(&mut self, path: &str, value: &Value) {
        let Some(fields) = value.as_object().filter(|fields| !fields.is_empty()) else {
            return self.write_value(path, value);
        };
        for (key, field) in fields {
            self.write_value(&format!("{path}.{}", format_key(key)), field);
        }
    }
}

pub fn format_key(key: &str) -> Cow<'_, str> {
    let is_bare =
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { key.into() } else { format_scalar(&key.into()).into() }
}

/// Appends `value` in inline form. May stop early once `text` is longer than `max_length`.
fn append_value(text: &mut String, value: &Value, max_length: usize) {
    match value {
        _ if text.len() > max_length => {}
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index == 0 { "" } else { ", " });
                append_value(text, item, max_length);
            }
            text.push(']');
        }
        Value::Object(fields) if fields.is_empty() => text.push_str("{}"),
        Value::Object(fields) => {
            for (index, (key, field)) in fields.iter().enumerate() {
                text.extend([if index == 0 { "{ " } else { ", " }, &format_key(key), " = "]);
                append_value(text, field, max_length);
            }
            text.push_str(" }");
        }
        scalar => text.push_str(&format_scalar(scalar)),
    }
}

/// JSON's scalars are valid TOML, once every control character is escaped.
fn format_scalar(scalar: &Value) -> String {
    inert_json(scalar.to_string())
}

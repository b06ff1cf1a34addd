//! Numbers and values as a person reads them.

use jiff::Timestamp;
use serde_json::Value;

use super::deferred::is_large;
use crate::{
    text::{first_chars, one_line, spelt_out},
    when::show_as,
};

const MAX_FORMATTED_FIELDS: usize = 2000;

pub fn when(at: Timestamp) -> String {
    show_as(at, "%b %e %H:%M")
}

/// The time of day, with the date unless it is today.
pub fn format_time(at: Timestamp) -> String {
    let is_today = show_as(at, "%F") == show_as(Timestamp::now(), "%F");
    show_as(at, if is_today { "%H:%M" } else { "%b %-d %H:%M" })
}

/// Less than the length at which the engine truncates a summary, so that the ellipsis marks that too.
const MAX_GIST_CHARS: usize = 199;

/// The start of a text, on one line.
pub fn gist(text: &str) -> String {
    let start = first_chars(text, MAX_GIST_CHARS);
    let ellipsis = if start.len() < text.len() { "…" } else { "" };
    spelt_out(&one_line(start)).into_owned() + ellipsis
}

/// A value that hides nothing. Text is quoted wherever it could pass for something else.
pub fn value(value: &Value) -> String {
    match value {
        Value::String(text) => {
            let unclear = text.is_empty()
                || text.trim() != text
                || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
            if unclear { format!("\"{}\"", spelt_out(text)) } else { spelt_out(text).into() }
        }
        // 59.9 is nearly always money, and 59.90 is the same number.
        Value::Number(number) => match number.to_string() {
            text if text.split_once('.').is_some_and(|(_, part)| part.len() == 1) => text + "0",
            text => text,
        },
        other => other.to_string(),
    }
}

/// The start of `value`, at a cost that does not depend on its size.
pub fn format_value_start(json: &Value) -> String {
    match json {
        Value::String(text) => gist(&value(&first_chars(text, 200).into())),
        Value::Array(_) if is_large(json) => "[…]".into(),
        Value::Object(_) if is_large(json) => "{…}".into(),
        _ => gist(&value(json)),
    }
}

/// "paid 59.90, refunded 0.00".
pub fn format_fields(json: &Value) -> String {
    let json = unwrapped(json);
    if json.as_array().is_some_and(Vec::is_empty) {
        return "nothing found".into();
    }
    let leaves = leaves(json).into_iter().filter(|(_, leaf)| !leaf.is_null());
    let parts = leaves.take(MAX_FORMATTED_FIELDS).map(|(path, leaf)| {
        let text = leaf.as_str().map_or_else(|| value(leaf), str::to_owned);
        format!("{path} {text}").trim().to_owned()
    });
    parts.collect::<Vec<_>>().join(", ")
}

/// Every value within `json`, each with its path, such as `items[0].sku`.
pub fn leaves(json: &Value) -> Vec<(String, &Value)> {
    fn walk<'a>(path: String, json: &'a Value, out: &mut Vec<(String, &'a Value)>) {
        match json {
            Value::Object(fields) if !fields.is_empty() => {
                for (name, json) in fields {
                    let dot = if path.is_empty() { "" } else { "." };
                    walk(format!("{path}{dot}{}", self::name(name)), json, out);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, json) in items.iter().enumerate() {
                    walk(format!("{path}[{index}]"), json, out);
                }
            }
            Value::Object(_) if path.is_empty() => {}
            _ => out.push((path, json)),
        }
    }
    let mut out = vec![];
    walk(String::new(), json, &mut out);
    out
}

/// A field's name, quoted unless it is a plain word.
pub fn name(name: &str) -> String {
    let plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if plain { spelt_out(name).into() } else { format!("\"{}\"", spelt_out(name)) }
}

/// A lone row is shown as the row.
pub fn unwrapped(json: &Value) -> &Value {
    match json.as_array().map(Vec::as_slice) {
        Some([only]) => unwrapped(only),
        _ => json,
    }
}

/// The first values of a call's arguments, for a row of a list.
pub fn brief(args: &Value) -> Vec<String> {
    let values = args.as_object().into_iter().flat_map(|fields| fields.values()).take(6);
    let words = values.map(|json| match json {
        Value::String(text) => gist(text),
        Value::Array(_) => "[…]".into(),
        Value::Object(_) => "{…}".into(),
        _ => value(json),
    });
    words.collect()
}

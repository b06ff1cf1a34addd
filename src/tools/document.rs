//! Reading a response in any usual format as a JSON value, so that one set of rules can inspect it.

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};
use serde_json::{Map, Value};

use crate::json_size::exceeds_value_count;

/// The most values in an HTTP response, an MCP message or a lookup's result.
pub const MAX_VALUE_COUNT: usize = 1_000_000;
/// The same limit as serde_json's.
const MAX_XML_DEPTH: usize = 128;
/// How many lines of plain text are searched for `name: value` fields.
const MAX_FIELD_LINES: usize = 20;

/// Whether `parse_document` could return over `MAX_VALUE_COUNT` values.
pub fn has_too_many_values(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim();
    if !text.starts_with('<') {
        return exceeds_value_count(text, MAX_VALUE_COUNT);
    }
    // Each element has a start tag, and each attribute an equals sign.
    let mark_count = memchr::memchr2_iter(b'<', b'=', text.as_bytes())
        .filter(|index| !text[*index..].starts_with("</"))
        .count();
    mark_count > MAX_VALUE_COUNT
}

/// Parses JSON, JSON Lines (as an array) or XML.
pub fn parse_document(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with('<') {
        return parse_xml(text);
    }
    let values =
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<_>, _>>();
    match <[Value; 1]>::try_from(values.ok()?) {
        Ok([value]) => Some(value),
        Err(values) => Some(values.into()),
    }
}

/// Parses a URL-encoded form, or the `name: value` and `name=value` lines at the start of `text`.
pub fn parse_fields(text: &str) -> Value {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    };
    let mut fields = Map::new();
    for line in text.lines().take(MAX_FIELD_LINES) {
        match line.split_once([':', '=']) {
            Some((name, _)) if is_name(name) && line[name.len()..].starts_with('=') => {
                let pairs = url::form_urlencoded::parse(line.as_bytes());
                fields.extend(pairs.map(|(name, value)| (name.into(), value.into())));
            }
            Some((name, value)) if is_name(name) => {
                fields.insert(name.into(), value.trim().into());
            }
            _ => {}
        }
    }
    fields.into()
}

/// A field's name in lower case and without separators, so that `has_more` equals `hasMore`.
pub fn normalize_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

#[derive(Default)]
struct Element {
    name: String,
    fields: Map<String, Value>,
    text: String,
}

/// Attributes and children become fields without their namespace prefixes, and a repeated child
/// becomes an array. Entities are not expanded.
fn parse_xml(text: &str) -> Option<Value> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut stack = vec![Element::default()];
    loop {
        match reader.read_event().ok()? {
            Event::Start(_) if stack.len() > MAX_XML_DEPTH => return None,
            Event::Start(tag) => stack.push(Element::new(&tag)),
            Event::End(_) => {
                let child = stack.pop()?;
                stack.last_mut()?.add_child(child);
            }
            Event::Text(text) => stack.last_mut()?.text.push_str(&text.into_inner()),
            Event::CData(text) => stack.last_mut()?.text.push_str(&text.into_inner()),
            Event::Eof => return <[_; 1]>::try_from(stack).ok().map(|[root]| root.fields.into()),
            _ => {}
        }
    }
}

impl Element {
    fn new(tag: &BytesStart) -> Self {
        let mut attributes = tag.attributes();
        // The check for duplicates takes quadratic time.
        let attributes = attributes.with_checks(false).flatten();
        // A prefixed attribute, such as `xsi:nil`, is markup rather than data.
        let fields = attributes
            .filter(|attribute| !attribute.key.0.contains(':') && attribute.key.0 != "xmlns")
            .map(|attribute| (attribute.key.0.into(), attribute.value.as_ref().into()));
        let name = tag.local_name().into_inner().into();
        Self { name, fields: fields.collect(), text: String::new() }
    }

    fn add_child(&mut self, Self { name, mut fields, text }: Self) {
        let value = if fields.is_empty() {
            text.trim().into()
        } else {
            if !text.trim().is_empty() {
                // Under the element's own name, the text keeps its meaning.
                fields.entry(&name).or_insert(text.trim().into());
            }
            fields.into()
        };
        match self.fields.entry(name).or_insert(Value::Null) {
            first @ Value::Null => *first = value,
            Value::Array(items) => items.push(value),
            previous => *previous = vec![previous.take(), value].into(),
        }
    }
}

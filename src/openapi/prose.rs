//! Shortens a document's descriptions.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::{first_chars, one_line};

static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"</?(?:a|b|br|code|div|em|i|li|ol|p|span|strong|ul)(?: [^<>]*)?/?>")
        .expect("the pattern is valid")
});

/// One line of at most `max_chars` characters and an ellipsis, without HTML tags or control
/// characters. Empty if `value` is not a string.
pub fn shorten_text(value: &Value, max_chars: usize) -> String {
    let text = first_chars(value.as_str().unwrap_or_default(), max_chars * 4);
    let line = one_line(&HTML_TAG.replace_all(text, " ").replace(char::is_control, " "));
    let prefix = first_chars(&line, max_chars);
    if prefix.len() == line.len() {
        return line;
    }
    match prefix.rfind(". ") {
        Some(end) if end > prefix.len() / 2 => prefix[..=end].into(),
        _ => format!("{prefix}…"),
    }
}

//! Content blocks. They stay plain JSON, so that unknown fields and types survive.

use serde_json::{Value, json};

pub fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// `kind` is `image` or `document`.
pub fn base64_block(kind: &str, media_type: &str, data: &str) -> Value {
    json!({ "type": kind, "source": { "type": "base64", "media_type": media_type, "data": data } })
}

pub fn texts(blocks: &[Value]) -> impl Iterator<Item = &str> {
    blocks.iter().filter_map(|block| block["text"].as_str())
}

pub fn tool_uses(blocks: &[Value]) -> impl Iterator<Item = &Value> {
    blocks.iter().filter(|block| block["type"] == "tool_use")
}

/// Empty if it has none. A block has few fields, so a scan is faster than hashing the key.
pub fn get_type(block: &Value) -> &str {
    let field =
        block.as_object().and_then(|fields| fields.iter().find(|(name, _)| *name == "type"));
    field.and_then(|(_, value)| value.as_str()).unwrap_or_default()
}

pub fn is_thinking(block: &Value) -> bool {
    matches!(get_type(block), "thinking" | "redacted_thinking")
}

/// The text of a `tool_result` block.
pub fn result_text(result: &Value) -> String {
    match &result["content"] {
        Value::Array(blocks) => texts(blocks).collect::<Vec<_>>().join("\n"),
        content => content.as_str().unwrap_or_default().into(),
    }
}

//! What each model accepts. Written apart from the product's own table, so that each checks the other.

use serde_json::{Map, Value, json};

#[derive(Clone, Copy)]
pub struct Model {
    pub thinking: &'static [&'static str],
    pub efforts: &'static [&'static str],
    pub forced_choice: bool,
    /// Whether thinking is tied to all that came before it.
    pub binds: bool,
    pub max_tokens: u64,
}

const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max"];
const NEWEST: Model = Model {
    thinking: &["adaptive"],
    efforts: EFFORTS,
    forced_choice: false,
    binds: true,
    max_tokens: 128_000,
};
const FIVE: Model =
    Model { thinking: &["adaptive", "disabled"], forced_choice: true, binds: false, ..NEWEST };
const FOUR_SIX: Model = Model {
    thinking: &["adaptive", "disabled", "enabled"],
    efforts: &["low", "medium", "high", "max"],
    ..FIVE
};
const FOUR_FIVE: Model =
    Model { thinking: &["enabled", "disabled"], efforts: &[], max_tokens: 64_000, ..FIVE };

const MODELS: &[(&str, Model)] = &[
    ("claude-opus-5-6", NEWEST),
    ("claude-sonnet-5-6", NEWEST),
    ("claude-haiku-5-5", Model { binds: true, ..FIVE }),
    ("claude-fable-5-2", NEWEST),
    ("claude-mythos-5-2", NEWEST),
    ("claude-opus-5-5", NEWEST),
    ("claude-sonnet-5-5", Model { thinking: &["adaptive", "between_tools"], ..NEWEST }),
    ("claude-fable-5-1", NEWEST),
    ("claude-mythos-5-1", Model { binds: false, ..NEWEST }),
    ("claude-fable-5", Model { thinking: &["adaptive"], ..FIVE }),
    ("claude-mythos-5", Model { thinking: &["adaptive"], ..FIVE }),
    ("claude-opus-5", FIVE),
    ("claude-sonnet-5", FIVE),
    ("claude-opus-4-8", FIVE),
    ("claude-opus-4-7", FIVE),
    ("claude-opus-4-6", FOUR_SIX),
    ("claude-sonnet-4-6", FOUR_SIX),
    ("claude-haiku-4-5-20251001", FOUR_FIVE),
    ("claude-opus-4-5-20251101", Model { efforts: &["low", "medium", "high"], ..FOUR_FIVE }),
    // One that the product has never heard of.
    ("claude-future-9", NEWEST),
];

/// A name that is not Claude's stands for a local model, which takes no thinking or effort.
pub fn find(name: &str) -> Option<Model> {
    if !name.starts_with("claude-") {
        return Some(Model { thinking: &[], efforts: &[], max_tokens: 8192, ..FIVE });
    }
    let named = |id: &str| id == name || id.split_once("-2025").is_some_and(|id| id.0 == name);
    MODELS.iter().find(|(id, _)| named(id)).map(|(_, model)| *model)
}

/// Pages are short whatever limit is asked for, so that a client has to follow them.
pub fn page(query: Option<&str>) -> Value {
    let query = query.unwrap_or_default();
    let after = query.split('&').find_map(|pair| pair.strip_prefix("after_id="));
    let from = MODELS.iter().position(|(id, _)| Some(*id) == after).map_or(0, |at| at + 1);
    let page = &MODELS[from..MODELS.len().min(from + 8)];
    json!({
        "data": page.iter().map(|(id, model)| describe(id, model)).collect::<Vec<_>>(),
        "has_more": from + page.len() < MODELS.len(),
        "first_id": page.first().map(|model| model.0),
        "last_id": page.last().map(|model| model.0),
    })
}

fn describe(id: &str, model: &Model) -> Value {
    let leaves = |all: &[&str], supported: &[&str]| -> Map<String, Value> {
        let leaf = |name| json!({"supported": supported.contains(name)});
        all.iter().map(|name| (String::from(*name), leaf(name))).collect()
    };
    let types = ["adaptive", "enabled", "disabled", "between_tools"];
    json!({
        "type": "model",
        "id": id,
        "display_name": id.replace('-', " "),
        "lifecycle": if id.contains("opus-4-5") { "deprecated" } else { "active" },
        "max_input_tokens": if id.contains("-4-5") { 200_000 } else { 1_000_000 },
        "max_tokens": model.max_tokens,
        "capabilities": {
            "thinking": {"supported": true, "types": leaves(&types, model.thinking)},
            "effort": leaves(EFFORTS, model.efforts),
        },
    })
}

//! What the real service refuses in a request's messages, and the signatures that bind thinking.

use std::collections::HashSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    models::Model,
    request::{list, text},
    rules::{Checked, is_name, only, require},
};

/// Consecutive messages with one role, merged.
struct Turn {
    role: String,
    blocks: Vec<Value>,
}

fn turns(body: &Value) -> Vec<Turn> {
    let mut turns: Vec<Turn> = vec![];
    for message in list(&body["messages"]) {
        let role = message["role"].as_str().unwrap_or_default();
        let blocks = match &message["content"] {
            Value::String(text) => vec![json!({"type": "text", "text": text})],
            content => list(content).to_vec(),
        };
        match turns.last_mut() {
            Some(last) if last.role == role => last.blocks.extend(blocks),
            _ => turns.push(Turn { role: role.into(), blocks }),
        }
    }
    turns
}

pub fn check(body: &Value, model: &Model, resumes: bool) -> Checked {
    list(&body["messages"]).iter().try_for_each(message)?;
    let turns = turns(body);
    let last = turns.last().ok_or("messages: at least one message is required")?;
    if last.role == "assistant" && !resumes {
        let prefills = body["model"].as_str().is_some_and(|name| name.contains("-4-5"));
        require!(prefills, "This model does not support prefill: end with a user message");
        let prefill = text(&last.blocks.clone().into());
        require!(prefill.trim_end() == prefill, "final assistant content ends with whitespace");
    }
    if body["thinking"]["type"] == "enabled"
        && let [.., assistant, user] = &turns[..]
        && !ids(user, "tool_result", "tool_use_id").is_empty()
    {
        require!(
            assistant.blocks.first().is_some_and(is_thinking),
            "When `thinking` is enabled, a final `assistant` message must start with a thinking block"
        );
    }
    pairs(&turns)?;
    system_messages(body, &turns)?;
    references(body, &turns)?;
    signatures(body, &turns, model)
}

fn message(message: &Value) -> Checked {
    only(message, "role content")?;
    let role = message["role"].as_str().unwrap_or_default();
    require!(["user", "assistant", "system"].contains(&role), "messages: unexpected role {role}");
    let (content, blocks) = (&message["content"], list(&message["content"]));
    require!(
        !text(content).trim().is_empty() || blocks.iter().any(|block| block["type"] != "text"),
        "messages: all messages must have non-empty content"
    );
    require!(
        blocks.last().is_none_or(|block| block["type"] != "thinking"),
        "messages: The final block in an assistant message cannot be `thinking`"
    );
    for item in blocks {
        block(item)?;
        let misplaced = match item["type"].as_str().unwrap_or_default() {
            "tool_use" | "thinking" | "redacted_thinking" => role != "assistant",
            "tool_result" | "image" | "document" => role != "user",
            "text" => role == "user" && !list(&item["citations"]).is_empty(),
            _ => false,
        };
        require!(!misplaced, "messages: this {} block cannot be in a {role} message", item["type"]);
        let blank = item["text"].as_str().is_some_and(|text| text.trim().is_empty());
        require!(role == "assistant" || !blank, "text blocks must contain non-whitespace text");
    }
    Ok(())
}

pub fn block(item: &Value) -> Checked {
    let filled = |field: &str| item[field].as_str().is_some_and(|text| !text.is_empty());
    match item["type"].as_str().unwrap_or_default() {
        "text" => {
            require!(filled("text"), "messages: text content blocks must be non-empty");
            only(item, "type text citations cache_control")
        }
        "thinking" => only(item, "type thinking signature"),
        "redacted_thinking" => only(item, "type data"),
        "tool_use" | "server_tool_use" => {
            require!(item["input"].is_object(), "tool_use.input: Input should be an object");
            require!(item["id"].as_str().is_some_and(is_name), "tool_use.id is malformed");
            require!(filled("name"), "tool_use.name: Field required");
            only(item, "type id name input caller cache_control")
        }
        "tool_result" => {
            let blocks = list(&item["content"]);
            blocks.iter().try_for_each(block)?;
            let readable = !text(&item["content"]).is_empty()
                && blocks.iter().all(|block| block["type"] == "text");
            require!(
                item["is_error"] != true || readable,
                "tool_result: content must be non-empty text if `is_error` is true"
            );
            only(item, "type tool_use_id content is_error cache_control")
        }
        "image" => image(&item["source"]),
        "document" | "search_result" | "tool_reference" | "container_upload" | "compaction"
        | "fallback" | "mcp_tool_use" => Ok(()),
        // A script uses `future_` for a type that the service knows and the client does not.
        kind if kind.ends_with("_tool_result") || kind.starts_with("future_") => Ok(()),
        kind => Err(format!("messages: the block type {kind:?} is not known")),
    }
}

fn image(source: &Value) -> Checked {
    let data = source["data"].as_str().unwrap_or_default();
    require!(data.len() <= 10 << 20, "image exceeds 10 MB maximum");
    let magic: &[u8] = match source["media_type"].as_str() {
        Some("image/png") => b"\x89PNG",
        Some("image/jpeg") => b"\xff\xd8\xff",
        Some("image/gif") => b"GIF8",
        Some("image/webp") => b"RIFF",
        _ => return Err("image.source.media_type is not supported".into()),
    };
    let bytes = BASE64_STANDARD.decode(data).unwrap_or_default();
    require!(bytes.starts_with(magic), "Image does not match the provided media type");
    Ok(())
}

fn ids<'a>(turn: &'a Turn, kind: &str, field: &str) -> Vec<&'a str> {
    let blocks = turn.blocks.iter().filter(|block| block["type"] == kind);
    blocks.map(|block| block[field].as_str().unwrap_or_default()).collect()
}

fn pairs(turns: &[Turn]) -> Checked {
    let (mut seen, mut open, mut on_server) = (HashSet::new(), vec![], HashSet::new());
    for turn in turns {
        let results = ids(turn, "tool_result", "tool_use_id");
        for id in &results {
            require!(
                open.contains(id),
                "unexpected or repeated `tool_use_id` in `tool_result`: {id}"
            );
            open.retain(|other| other != id);
        }
        require!(
            open.is_empty(),
            "`tool_use` ids were found without `tool_result` blocks: {open:?}"
        );
        require!(
            turn.blocks[..results.len()].iter().all(|block| block["type"] == "tool_result"),
            "`tool_result` blocks must come first in their message"
        );
        require!(
            turn.role != "user" || on_server.is_empty() || results.len() == turn.blocks.len(),
            "`server_tool_use` ids were found without a result block: {on_server:?}"
        );
        open = ids(turn, "tool_use", "id");
        for id in &open {
            require!(seen.insert(*id), "`tool_use` ids must be unique: {id}");
        }
        on_server.extend(ids(turn, "server_tool_use", "id"));
        for id in turn.blocks.iter().filter_map(|block| block["tool_use_id"].as_str()) {
            on_server.remove(id);
        }
    }
    require!(open.is_empty(), "`tool_use` ids were found without `tool_result` blocks: {open:?}");
    Ok(())
}

fn system_messages(body: &Value, turns: &[Turn]) -> Checked {
    let name = body["model"].as_str().unwrap_or_default();
    let supported = !["-4-5", "-4-6", "-4-7"].iter().any(|old| name.contains(old));
    for (at, _) in turns.iter().enumerate().filter(|(_, turn)| turn.role == "system") {
        let placed = turns[..at].last().is_some_and(|turn| turn.role == "user")
            && turns.get(at + 1).is_none_or(|turn| turn.role == "assistant");
        require!(supported && placed, "messages: a system message is misplaced or unsupported");
    }
    Ok(())
}

fn references(body: &Value, turns: &[Turn]) -> Checked {
    let contents = turns.iter().flat_map(|turn| &turn.blocks).map(|block| &block["content"]);
    let blocks =
        contents.flat_map(|inner| list(inner).iter().chain(list(&inner["tool_references"])));
    for name in blocks.filter_map(|block| block.get("tool_name")) {
        let defined = list(&body["tools"]).iter().any(|tool| tool["name"] == *name);
        require!(defined, "Tool reference {name} not found in available tools");
    }
    Ok(())
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn signatures(body: &Value, turns: &[Turn], model: &Model) -> Checked {
    let mut signer = Signer::new(body);
    for (at, turn) in turns.iter().enumerate() {
        for (index, block) in turn.blocks.iter().enumerate().filter(|(_, block)| is_thinking(block))
        {
            let invalid =
                format!("messages.{at}.content.{index}: Invalid `signature` in `thinking` block");
            let given: Vec<_> = signature(block).split('.').collect();
            let [words, prefix, previous] = given[..] else { return Err(invalid) };
            require!(words == digest(block["thinking"].as_str().unwrap_or_default()), "{invalid}");
            // Thinking may be removed from the start, so the first block may follow any other.
            let chained = signer.previous.as_ref().is_none_or(|last| last == previous);
            require!(
                !model.binds || (prefix == signer.prefix && chained),
                "{invalid}. The block is bound to a different conversation."
            );
            signer.previous = Some(digest(signature(block)));
        }
        signer.absorb(turn);
    }
    Ok(())
}

fn signature(block: &Value) -> &str {
    block["signature"].as_str().or(block["data"].as_str()).unwrap_or_default()
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// Names the turn that a request belongs to: all of it up to its last user message.
pub fn turn(body: &Value) -> String {
    Signer::after(body).prefix
}

/// Signs thinking with its own words, what came before its turn, and the thinking before it.
pub struct Signer {
    running: Sha256,
    prefix: String,
    previous: Option<String>,
}

impl Signer {
    fn new(body: &Value) -> Self {
        let running = Sha256::new_with_prefix(text(&body["system"]));
        let mut signer = Self { running, prefix: String::new(), previous: None };
        let loaded = list(&body["tools"]).iter().filter(|tool| tool["defer_loading"] != true);
        loaded.for_each(|tool| signer.add(tool));
        signer
    }

    /// For the reply to this request.
    pub fn after(body: &Value) -> Self {
        let (mut signer, turns) = (Self::new(body), turns(body));
        for turn in &turns {
            signer.absorb(turn);
        }
        let last = turns.iter().flat_map(|turn| &turn.blocks).rfind(|block| is_thinking(block));
        signer.previous = last.map(|block| digest(signature(block)));
        signer
    }

    pub fn sign(&mut self, words: &str) -> String {
        let previous = self.previous.as_deref().unwrap_or("first");
        let signature = format!("{}.{}.{previous}", digest(words), self.prefix);
        self.previous = Some(digest(&signature));
        signature
    }

    fn absorb(&mut self, turn: &Turn) {
        self.running.update(&turn.role);
        turn.blocks.iter().filter(|block| !is_thinking(block)).for_each(|block| self.add(block));
        if turn.role != "assistant" {
            self.prefix = hex::encode(&self.running.clone().finalize()[..8]);
        }
    }

    fn add(&mut self, item: &Value) {
        let mut item = item.clone();
        item.as_object_mut().map(|fields| fields.remove("cache_control"));
        item.sort_all_objects();
        self.running.update(item.to_string());
    }
}

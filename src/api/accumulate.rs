//! Builds a message from the bytes of its response. No I/O.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    blocks::{BlockList, DeltaKind, Object},
    sse::{Decoder, Event, StreamError, malformed},
};
use crate::model::{Progress, Usage, measure_json_depth};

/// Stored blocks are read back from the history, whose limit is 128.
const MAX_EVENT_DEPTH: usize = 100;

#[derive(Debug, Default)]
pub struct Accumulator {
    decoder: Decoder,
    /// The message without its content. Present from the first event of the message on.
    metadata: Option<Object>,
    has_metadata_update: bool,
    initial_prompt_tokens: u64,
    blocks: BlockList,
    /// The wire index of the latest block event, for events that have none.
    current_index: usize,
    /// Whether `message_start` was repeated after content. A reused index is then a replay.
    has_late_start: bool,
}

/// A complete message, with every field that the server gave it.
#[derive(Clone, Debug, PartialEq)]
pub struct Accumulated {
    pub message: Value,
    /// The id of each call whose input did not parse strictly, and the parse error.
    pub broken_inputs: Vec<(String, String)>,
    /// The prompt's size in `message_start`, before any server tool added to the usage.
    pub initial_prompt_tokens: u64,
}

/// Nearly every event is a text delta, so this shape is tried first: it builds no JSON tree.
#[derive(Deserialize)]
struct TextDeltaEvent<'a> {
    r#type: &'a str,
    index: usize,
    #[serde(borrow)]
    delta: TextDelta<'a>,
}

#[derive(Deserialize)]
struct TextDelta<'a> {
    r#type: &'a str,
    #[serde(borrow, alias = "thinking", alias = "partial_json")]
    text: Cow<'a, str>,
}

impl Accumulator {
    /// Takes the next bytes, split anywhere. Returns the message at `message_stop`.
    pub fn push(&mut self, mut bytes: &[u8]) -> Result<Option<Accumulated>, StreamError> {
        while let Some(event) = self.decoder.next(&mut bytes)? {
            if let Some(message) = self.apply_event(&event)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// For a body that ended with no `message_stop` and no network error. Returns the message if
    /// only the last event's terminator is missing, or if the turn ended with no call.
    pub fn finish_stream(&mut self) -> Result<Option<Accumulated>, StreamError> {
        match self.push(b"\n\n") {
            Ok(None) => {}
            Err(StreamError::Malformed(_) | StreamError::NotUtf8) => return Ok(None),
            result => return result,
        }
        let stop_reason = self.metadata.as_ref().and_then(|metadata| metadata.get("stop_reason"));
        let is_complete =
            stop_reason.is_some_and(|reason| reason == "end_turn") && !self.blocks.has_tool_use();
        Ok(is_complete.then(|| self.take_message()))
    }

    /// For a server that ignores `stream` and responds with the whole message as JSON.
    pub(super) fn accept_message(&mut self, message: &Value) -> Result<Accumulated, StreamError> {
        check_depth(message)?;
        self.start_message(message)?;
        Ok(self.take_message())
    }

    /// What has happened since the last call.
    pub fn progress(&mut self) -> impl Iterator<Item = Progress> {
        self.blocks.progress.drain(..)
    }

    /// The message without its content, if that has changed since the last call.
    pub(super) fn take_metadata_update(&mut self) -> Option<Value> {
        std::mem::take(&mut self.has_metadata_update).then(|| self.metadata.clone().into())
    }

    pub(super) fn has_started(&self) -> bool {
        self.metadata.is_some()
    }

    /// Increases when the message grows. Pings and other keep-alive events do not change it.
    pub(super) fn get_revision(&self) -> u64 {
        self.blocks.revision + u64::from(self.has_started())
    }

    fn apply_event(&mut self, event: &Event) -> Result<Option<Accumulated>, StreamError> {
        if let Ok(TextDeltaEvent { r#type: "content_block_delta", index, delta }) =
            serde_json::from_str(&event.data)
            && let Some(kind) = DeltaKind::from_type(delta.r#type)
            && self.has_started()
        {
            return self.blocks.append_text(index, kind, &delta.text).map(|()| None);
        }
        let Some(data) = parse_event(event)? else { return Ok(None) };
        let event_type = data["type"].as_str().unwrap_or(&event.name);
        if event.name == "error"
            || event_type == "error"
            || (event_type == "message" && !data["error"].is_null())
        {
            return Err(StreamError::Reported(data));
        }
        if event_type.starts_with("content_block") {
            self.metadata.get_or_insert_default();
            self.current_index = usize::deserialize(&data["index"]).unwrap_or(self.current_index);
        }
        let index = self.current_index;
        match event_type {
            "message_start" => self.start_message(&data["message"])?,
            "content_block_start" if self.has_late_start && self.blocks.has_index(index) => {
                return Err(StreamError::Restarted);
            }
            "content_block_start" => {
                let block = &data["content_block"];
                self.blocks.start_block(index, block)?;
                if block["type"] == "fallback" {
                    self.update_metadata(&json!({"model": block["to"]["model"]}));
                }
            }
            "content_block_delta" => self.blocks.apply_delta(index, &data["delta"])?,
            "content_block_stop" => self.blocks.stop_block(index, data["incomplete"] == true),
            "message_delta" if self.has_started() => {
                self.update_metadata(&data["delta"]);
                let names = ["usage", "context_management", "input_transformations"];
                self.update_metadata(
                    &names.map(|name| (name, data[name].clone())).into_iter().collect(),
                );
            }
            "message_stop" if self.has_started() => return Ok(Some(self.take_message())),
            _ => {}
        }
        Ok(None)
    }

    /// A repeated `message_start` is merged, unless it begins another message after content.
    fn start_message(&mut self, message: &Value) -> Result<(), StreamError> {
        if !message.is_object() {
            return Err(malformed("the message is not an object"));
        }
        let id = self.metadata.as_ref().and_then(|metadata| metadata.get("id"));
        self.has_late_start = !self.blocks.is_empty();
        if self.has_late_start && id.is_some_and(|id| *id != message["id"]) {
            return Err(StreamError::Restarted);
        }
        self.update_metadata(message);
        let prompt_tokens = Usage::from_json(&message["usage"]).get_prompt_tokens();
        self.initial_prompt_tokens = self.initial_prompt_tokens.max(prompt_tokens);
        if !self.has_late_start {
            for (index, block) in message["content"].as_array().into_iter().flatten().enumerate() {
                self.blocks.start_block(index, block)?;
                self.blocks.stop_block(index, false);
            }
        }
        Ok(())
    }

    /// Token counts are running totals, so they replace earlier ones. Some gateways send zeros in
    /// place of the prompt's counts, which cannot all be 0.
    fn update_metadata(&mut self, update: &Value) {
        let metadata = self.metadata.get_or_insert_default();
        for (name, value) in update.as_object().into_iter().flatten() {
            match (name.as_str(), metadata.get_mut(name), value) {
                ("content", ..) | (_, Some(_), Value::Null) => {}
                ("usage", Some(Value::Object(usage)), Value::Object(counts)) => {
                    let has_prompt = Usage::from_json(value).get_prompt_tokens() > 0;
                    for (name, count) in counts {
                        if !count.is_null() && (has_prompt || !name.ends_with("input_tokens")) {
                            usage.insert(name.clone(), count.clone());
                        }
                    }
                }
                _ => drop(metadata.insert(name.clone(), value.clone())),
            }
        }
        self.has_metadata_update = true;
    }

    fn take_message(&mut self) -> Accumulated {
        let (content, broken_inputs) = self.blocks.take_content();
        let mut message = self.metadata.clone().unwrap_or_default();
        message.insert("content".into(), content.into());
        let initial_prompt_tokens = self.initial_prompt_tokens;
        Accumulated { message: message.into(), broken_inputs, initial_prompt_tokens }
    }
}

/// `None` for data that is not JSON and cannot be part of the message, such as `[DONE]`.
fn parse_event(event: &Event) -> Result<Option<Value>, StreamError> {
    let name = event.name.as_str();
    let is_message_event = match name {
        // The name of an event with no `event` field.
        "message" => event.data.contains('{'),
        _ => name.starts_with("message") || name.starts_with("content_block"),
    };
    match serde_json::from_str::<Value>(&event.data) {
        Ok(data) => check_depth(&data).map(|()| Some(data)),
        Err(_) if name == "error" => Ok(Some(event.data.as_str().into())),
        Err(error) if is_message_event => Err(malformed(format!("an event is not JSON ({error})"))),
        Err(_) => Ok(None),
    }
}

fn check_depth(data: &Value) -> Result<(), StreamError> {
    if measure_json_depth(data) > MAX_EVENT_DEPTH {
        return Err(malformed(format!("it is nested over {MAX_EVENT_DEPTH} levels deep")));
    }
    Ok(())
}

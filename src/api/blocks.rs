//! The content blocks of a message that is streaming. No I/O.
//!
//! Gateways reuse indexes, repeat or omit start and stop events, and address a delta to a block
//! of another type. So a block is identified by its position of arrival, and a delta goes to the
//! latest block with its index that accepts its type. Only an ambiguity in a call's arguments is
//! an error.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::sse::{StreamError, malformed};
use crate::model::{Progress, parse_arguments, validate_arguments};

pub(super) type Object = Map<String, Value>;

/// The deltas that append to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum DeltaKind {
    Text,
    Thinking,
    Input,
}

impl DeltaKind {
    pub fn from_type(delta_type: &str) -> Option<Self> {
        match delta_type {
            "text_delta" => Some(Self::Text),
            "thinking_delta" => Some(Self::Thinking),
            "input_json_delta" => Some(Self::Input),
            _ => None,
        }
    }

    /// For `Text` and `Thinking`, this is also the block's type and the name of its field.
    fn get_field_name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Thinking => "thinking",
            Self::Input => "partial_json",
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct BlockList {
    blocks: Vec<Block>,
    /// The position of the latest block that was started with each wire index.
    latest: HashMap<usize, usize>,
    /// The position of the latest block with each wire index that accepts each delta.
    delta_targets: HashMap<(usize, DeltaKind), usize>,
    pub progress: Vec<Progress>,
    /// Incremented by every event that adds to a block.
    pub revision: u64,
}

#[derive(Debug, Default)]
struct Block {
    fields: Object,
    input_json: String,
    state: BlockState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum BlockState {
    #[default]
    Started,
    Appended,
    Stopped,
    Removed,
}

impl BlockList {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn has_index(&self, index: usize) -> bool {
        self.latest.contains_key(&index)
    }

    pub fn has_tool_use(&self) -> bool {
        self.blocks.iter().any(Block::is_tool_use)
    }

    pub fn start_block(&mut self, index: usize, start: &Value) -> Result<(), StreamError> {
        let fields = start.as_object().ok_or_else(|| malformed("a block is not an object"))?;
        if start["type"] == "tool_use" && !start["name"].is_string() {
            return Err(malformed("a tool_use block has no name"));
        }
        if let Some(previous) = self.latest.get(&index).map(|position| &self.blocks[*position]) {
            match previous.state {
                BlockState::Started if previous.fields == *fields => return Ok(()),
                BlockState::Started | BlockState::Appended
                    if previous.is_tool_use() && previous.parse_input().is_err() =>
                {
                    return Err(malformed(format!(
                        "block {index} started again before its call's arguments were complete"
                    )));
                }
                _ => {}
            }
        }
        let position = self.push_block(index, fields.clone());
        self.latest.insert(index, position);
        Ok(())
    }

    /// `is_incomplete` removes the block: the server is about to generate it again.
    pub fn stop_block(&mut self, index: usize, is_incomplete: bool) {
        if let Some(&position) = self.latest.get(&index) {
            let state = &mut self.blocks[position].state;
            if is_incomplete {
                *state = BlockState::Removed;
            } else if *state != BlockState::Removed {
                *state = BlockState::Stopped;
            }
        }
    }

    pub fn apply_delta(&mut self, index: usize, delta: &Value) -> Result<(), StreamError> {
        let delta_type = delta["type"].as_str().unwrap_or_default();
        if let Some(kind) = DeltaKind::from_type(delta_type) {
            return match &delta[kind.get_field_name()] {
                Value::String(text) => self.append_text(index, kind, text),
                Value::Null => Ok(()),
                _ => Err(malformed(format!("the value of a {delta_type} is not a string"))),
            };
        }
        let position = match delta_type {
            "signature_delta" => self.delta_targets.get(&(index, DeltaKind::Thinking)),
            "citations_delta" => self.delta_targets.get(&(index, DeltaKind::Text)),
            "compaction_delta" => self.latest.get(&index),
            _ => None,
        };
        let Some(&position) = position else { return Ok(()) };
        let fields = &mut self.blocks[position].fields;
        if delta_type == "citations_delta" {
            match fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(delta["citation"].clone()),
                absent => *absent = json!([delta["citation"]]),
            }
        } else {
            let get_field = |name: &str| Some((String::from(name), delta.get(name)?.clone()));
            let names = ["signature", "content", "encrypted_content"];
            fields.extend(names.into_iter().filter_map(get_field));
        }
        self.revision += 1;
        Ok(())
    }

    pub fn append_text(
        &mut self,
        index: usize,
        kind: DeltaKind,
        text: &str,
    ) -> Result<(), StreamError> {
        if text.is_empty() {
            return Ok(());
        }
        let name = kind.get_field_name();
        let position = match self.delta_targets.get(&(index, kind)) {
            Some(position) => *position,
            None if kind == DeltaKind::Input => {
                return Err(malformed(format!("block {index} has arguments, but no call started")));
            }
            None => self.push_block(index, Object::from_iter([("type".into(), name.into())])),
        };
        let block = &mut self.blocks[position];
        match (kind, block.fields.get_mut(name)) {
            (DeltaKind::Input, _) => block.input_json.push_str(text),
            (_, Some(Value::String(existing))) => existing.push_str(text),
            _ => drop(block.fields.insert(name.into(), text.into())),
        }
        if block.state == BlockState::Started {
            block.state = BlockState::Appended;
        }
        self.revision += 1;
        self.report_text(position, kind, text);
        Ok(())
    }

    /// The final blocks, and the id and parse error of each call whose input is invalid.
    pub fn take_content(&mut self) -> (Vec<Value>, Vec<(String, String)>) {
        let (mut content, mut broken_inputs, mut calls) = (vec![], vec![], HashSet::new());
        for (position, mut block) in std::mem::take(&mut self.blocks).into_iter().enumerate() {
            if block.state == BlockState::Removed {
                continue;
            }
            if block.get_type() == "text" && !block.fields.get("text").is_some_and(Value::is_string)
            {
                block.fields.insert("text".into(), "".into());
            }
            if block.is_tool_use() || !block.input_json.is_empty() {
                let id = block.fields.get("id").and_then(Value::as_str).map(String::from);
                let id = id.unwrap_or_else(|| format!("toolu_{position}"));
                let input = block.parse_input().unwrap_or_else(|error| {
                    broken_inputs.push((id.clone(), error));
                    Object::new()
                });
                block.fields.extend([("id".into(), id.into()), ("input".into(), input.into())]);
                // A replayed block, with the same id, name and input, must not become a second call.
                if !calls.insert(block.fields.clone()) {
                    continue;
                }
            }
            content.push(block.fields.into());
        }
        (content, broken_inputs)
    }

    fn push_block(&mut self, index: usize, fields: Object) -> usize {
        let position = self.blocks.len();
        self.progress.push(Progress::Block { index: position, start: fields.clone().into() });
        let block = Block { fields, ..Block::default() };
        let accepted: &[_] = match block.get_type() {
            "text" => &[DeltaKind::Text],
            "thinking" => &[DeltaKind::Thinking],
            _ if block.is_tool_use() => &[DeltaKind::Input],
            // A type that is newer than this program.
            _ => &[DeltaKind::Text, DeltaKind::Thinking, DeltaKind::Input],
        };
        self.delta_targets.extend(accepted.iter().map(|kind| ((index, *kind), position)));
        self.blocks.push(block);
        self.revision += 1;
        position
    }

    /// Consecutive deltas of one block are reported as one.
    fn report_text(&mut self, index: usize, kind: DeltaKind, delta: &str) {
        match (kind, self.progress.last_mut()) {
            (DeltaKind::Text, Some(Progress::Text { index: last, text }))
            | (DeltaKind::Thinking, Some(Progress::Thinking { index: last, text }))
            | (DeltaKind::Input, Some(Progress::Input { index: last, json: text }))
                if *last == index =>
            {
                text.push_str(delta);
            }
            _ => self.progress.push(match kind {
                DeltaKind::Text => Progress::Text { index, text: delta.into() },
                DeltaKind::Thinking => Progress::Thinking { index, text: delta.into() },
                DeltaKind::Input => Progress::Input { index, json: delta.into() },
            }),
        }
    }
}

impl Block {
    fn get_type(&self) -> &str {
        self.fields.get("type").and_then(Value::as_str).unwrap_or_default()
    }

    /// Includes the calls that the server executes.
    fn is_tool_use(&self) -> bool {
        self.get_type().ends_with("tool_use")
    }

    fn parse_input(&self) -> Result<Object, String> {
        match self.fields.get("input") {
            _ if !self.input_json.trim().is_empty() => parse_arguments(&self.input_json),
            _ if self.state != BlockState::Stopped => Err("the arguments were cut off".into()),
            None | Some(Value::Null) => Ok(Object::new()),
            Some(Value::String(json)) if json.is_empty() => Ok(Object::new()),
            Some(Value::String(json)) => parse_arguments(json),
            Some(Value::Object(input)) => validate_arguments(input.clone()),
            Some(_) => Err("the arguments are not an object".into()),
        }
    }
}

//! A request, and its body in the forms that a model accepts.

use std::borrow::Cow;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    catalogue::{Abilities, CAUTIOUS_MAX_TOKENS, Thinking},
    optional_field::{FieldSet, OptionalField},
    route::Route,
};
use crate::{
    config::Effort,
    model::{Masked, SharedBlock, ToolChoice},
};

pub(super) const API_VERSION: &str = "2026-10-21";
const PREVIOUS_API_VERSION: &str = "2023-06-01";
/// The least that `enabled` thinking may be given.
const MIN_BUDGET: u32 = 1024;

/// What is wanted. It goes out only in forms that the model accepts.
#[derive(Debug)]
pub struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub tools: &'a [Value],
    pub messages: &'a [Message],
    pub tool_choice: &'a ToolChoice,
    pub parallel_calls: bool,
    pub max_tokens: Option<u32>,
    pub effort: Option<Effort>,
    pub thinking: bool,
    /// Report `Progress::Wire`.
    pub trace: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Role,
    pub content: Masked<Vec<SharedBlock>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
}

/// What an endpoint accepts for one model.
#[derive(Clone)]
pub(super) struct RequestFormat<'a> {
    pub abilities: Abilities,
    pub route: &'a Route,
    pub omitted_fields: FieldSet,
}

#[derive(PartialEq, Eq)]
pub(super) struct EncodedRequest {
    pub api_version: &'static str,
    pub body: Bytes,
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    route_fields: Value,
    max_tokens: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Cow<'a, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<Value>,
    messages: Vec<Cow<'a, Message>>,
}

impl RequestFormat<'_> {
    fn allows_field(&self, field: OptionalField) -> bool {
        !self.omitted_fields.contains(&field)
    }
}

impl<'a> Request<'a> {
    /// With no tools and no thinking.
    pub fn plain(model: &'a str, system: &'a str, messages: &'a [Message]) -> Self {
        Self {
            model,
            system,
            tools: &[],
            messages,
            tool_choice: &ToolChoice::Auto,
            parallel_calls: true,
            max_tokens: None,
            effort: None,
            thinking: false,
            trace: false,
        }
    }

    pub(super) fn encode_request(&self, format: &RequestFormat) -> EncodedRequest {
        let model = &format.abilities;
        let fallback_max_tokens =
            (!format.allows_field(OptionalField::DefaultMaxTokens)).then_some(CAUTIOUS_MAX_TOKENS);
        let max_tokens = model.output_limit(self.max_tokens.or(fallback_max_tokens));
        let is_thinking_off = !self.thinking && model.thinking_off().is_some();
        let max_effort = model.max_effort_unthinking.filter(|_| is_thinking_off);
        let effort = (self.effort.filter(|_| format.allows_field(OptionalField::Effort)))
            .and_then(|effort| model.nearest_effort(&[effort, max_effort.unwrap_or(Effort::Max)]));
        let api_version = if format.allows_field(OptionalField::ApiVersion) {
            API_VERSION
        } else {
            PREVIOUS_API_VERSION
        };
        let tools = self.encode_tools(format);
        let body = Body {
            route_fields: format.route.get_body_fields(self.model, api_version),
            max_tokens,
            cache_control: (format.allows_field(OptionalField::TopLevelCacheControl))
                .then(create_cache_breakpoint),
            thinking: self.encode_thinking(format, max_tokens),
            output_config: effort.map(|effort| json!({"effort": effort})),
            tool_choice: self.encode_tool_choice(format).filter(|_| !tools.is_empty()),
            tools,
            system: self.encode_system(format),
            messages: self.encode_messages(format),
        };
        let body = serde_json::to_vec(&body).expect("JSON values always serialise").into();
        EncodedRequest { api_version, body }
    }

    pub(super) fn forces_a_call(&self, model: &Abilities) -> bool {
        let forced = matches!(self.tool_choice, ToolChoice::Any | ToolChoice::Tool(_));
        forced && model.forced_choice && !self.tools.is_empty()
    }

    /// The breakpoints here and in `encode_system` end the prefix that conversations share.
    fn encode_tools(&self, format: &RequestFormat) -> Vec<Cow<'a, Value>> {
        let mut tools: Vec<_> = self.tools.iter().map(Cow::Borrowed).collect();
        for field in &format.omitted_fields {
            let (key, server_tool_prefix) = match field {
                OptionalField::EagerInputStreaming => (Some("eager_input_streaming"), None),
                OptionalField::InputExamples => (Some("input_examples"), None),
                OptionalField::Strict => (Some("strict"), None),
                OptionalField::DeferLoading => (Some("defer_loading"), Some("tool_search_")),
                OptionalField::WebSearch => (None, Some("web_search_")),
                _ => continue,
            };
            if let Some(prefix) = server_tool_prefix {
                tools
                    .retain(|tool| !tool["type"].as_str().is_some_and(|it| it.starts_with(prefix)));
            }
            if let Some(key) = key {
                for tool in tools.iter_mut().filter(|tool| tool.get(key).is_some()) {
                    tool.to_mut().as_object_mut().map(|fields| fields.shift_remove(key));
                }
            }
        }
        // The API rejects a breakpoint on a deferred tool.
        if format.allows_field(OptionalField::BlockCacheControl)
            && let Some(tool) = tools.iter_mut().rfind(|tool| tool["defer_loading"] != true)
        {
            tool.to_mut()["cache_control"] = create_cache_breakpoint();
        }
        tools
    }

    fn encode_system(&self, format: &RequestFormat) -> Option<Value> {
        let text = Some(self.system).filter(|text| !text.trim().is_empty())?;
        Some(if format.allows_field(OptionalField::BlockCacheControl) {
            json!([{"type": "text", "text": text, "cache_control": create_cache_breakpoint()}])
        } else {
            text.into()
        })
    }

    fn encode_messages(&self, format: &RequestFormat) -> Vec<Cow<'a, Message>> {
        let mut messages: Vec<_> = self.messages.iter().map(Cow::Borrowed).collect();
        if !format.allows_field(OptionalField::TopLevelCacheControl)
            && format.allows_field(OptionalField::BlockCacheControl)
            && let Some(message) = messages.iter_mut().rfind(|message| message.role == Role::User)
        {
            let content = &mut message.to_mut().content;
            *content = std::mem::take(content).map(|mut blocks| {
                if let Some(block) = blocks.last_mut() {
                    block.update_block(|block| block["cache_control"] = create_cache_breakpoint());
                }
                blocks
            });
        }
        messages
    }

    fn encode_tool_choice(&self, format: &RequestFormat) -> Option<Value> {
        let is_forced = self.forces_a_call(&format.abilities);
        let mut choice = match self.tool_choice {
            ToolChoice::Any if is_forced => json!({"type": "any"}),
            ToolChoice::Tool(name) if is_forced => json!({"type": "tool", "name": name}),
            _ if !format.allows_field(OptionalField::ToolChoice) => return None,
            ToolChoice::None => return Some(json!({"type": "none"})),
            _ => json!({"type": "auto"}),
        };
        if !self.parallel_calls && format.allows_field(OptionalField::DisableParallelToolUse) {
            choice["disable_parallel_tool_use"] = true.into();
        }
        Some(choice)
    }

    fn encode_thinking(&self, format: &RequestFormat, max_tokens: u32) -> Option<Value> {
        let model = &format.abilities;
        if !format.allows_field(OptionalField::Thinking) {
            return None;
        }
        if let Some(off) = model.thinking_off().filter(|_| !self.thinking) {
            return Some(json!({"type": off}));
        }
        // A model that cannot stop thinking is asked to show it too, or the screen would look frozen.
        if model.thinking.contains(&Thinking::Adaptive) {
            let mut thinking = json!({"type": "adaptive"});
            if format.allows_field(OptionalField::ThinkingDisplay) {
                thinking["display"] = "summarized".into();
            }
            return Some(thinking);
        }
        let budget = max_tokens / 2;
        let possible = model.thinking.contains(&Thinking::Enabled)
            && budget >= MIN_BUDGET
            && !self.forces_a_call(model)
            && !self.continues_without_thinking();
        (self.thinking && possible).then(|| json!({"type": "enabled", "budget_tokens": budget}))
    }

    /// Whether this goes on from an assistant message that did not begin with thinking.
    fn continues_without_thinking(&self) -> bool {
        let mut turns = self.messages.chunk_by(|one, next| one.role == next.role).rev().peekable();
        let user = turns.next_if(|turn| turn[0].role == Role::User);
        let continues = user.is_none_or(|turn| turn[0].begins_with(&["tool_result"]));
        let unthinking =
            |turn: &[Message]| !turn[0].begins_with(&["thinking", "redacted_thinking"]);
        continues && turns.next().is_some_and(unthinking)
    }
}

impl Message {
    pub fn new(role: Role, content: Masked<Vec<Value>>) -> Self {
        Self {
            role,
            content: content.map(|blocks| blocks.into_iter().map(SharedBlock::from).collect()),
        }
    }

    fn begins_with(&self, kinds: &[&str]) -> bool {
        self.content.first().is_some_and(|block| kinds.iter().any(|kind| block["type"] == *kind))
    }
}

fn create_cache_breakpoint() -> Value {
    json!({"type": "ephemeral"})
}

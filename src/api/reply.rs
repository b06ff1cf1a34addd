//! A finished reply, as the engine needs it.

use rust_decimal::Decimal;
use serde_json::Value;

use super::accumulate::Accumulated;
use crate::model::{Usage, block::tool_uses};

const NO_REASON: &str = "no reason";
/// For encrypted search results, this overestimates the tokens slightly.
const BYTES_PER_TOKEN: u64 = 4;

/// A complete reply.
#[derive(Clone, Debug)]
pub struct Reply {
    pub model: String,
    /// As the API sent them. A call whose input did not parse strictly has `{}`, and is in `broken_inputs`.
    pub content: Vec<Value>,
    /// The id of each such call, and the parse error.
    pub broken_inputs: Vec<(String, String)>,
    pub stop: Stop,
    /// Summed over all attempts of the request, failed ones included.
    pub usage: Usage,
    /// US dollars for `usage`; `None` when the price is unknown.
    pub cost: Option<Decimal>,
    /// The size of the prompt and this reply.
    pub context_tokens: u64,
}

impl Reply {
    /// `requested_model` is used if the server named none. The result is not priced.
    pub fn new(accumulated: Accumulated, requested_model: &str) -> Self {
        let Accumulated { mut message, broken_inputs, initial_prompt_tokens } = accumulated;
        let context_tokens = estimate_context_tokens(&message, initial_prompt_tokens);
        let content = message["content"].as_array_mut().map_or_default(std::mem::take);
        // Some gateways report `end_turn` for every reply, and may hide a truncation behind it.
        let has_complete_calls = tool_uses(&content).next().is_some() && broken_inputs.is_empty();
        let is_tool_use = has_complete_calls && message["stop_reason"] == "end_turn";
        Self {
            model: message["model"].as_str().unwrap_or(requested_model).into(),
            content,
            broken_inputs,
            stop: if is_tool_use { Stop::ToolUse } else { Stop::of(&message) },
            usage: Usage::from_json(&message["usage"]),
            cost: None,
            context_tokens,
        }
    }
}

/// With server tools, `usage` sums several model calls, and so overstates the context.
fn estimate_context_tokens(message: &Value, initial_prompt_tokens: u64) -> u64 {
    let mut iterations = message["usage"]["iterations"].as_array().into_iter().flatten();
    if let Some(last) = iterations.rfind(|iteration| iteration["type"] == "message") {
        return Usage::from_json(last).get_token_count();
    }
    let usage = Usage::from_json(&message["usage"]);
    let blocks = message["content"].as_array().into_iter().flatten();
    let server_result_bytes: usize = blocks
        .filter(|block| block["type"].as_str().is_some_and(|it| it.ends_with("_tool_result")))
        .map(|block| block.to_string().len())
        .sum();
    if server_result_bytes == 0 || initial_prompt_tokens == 0 {
        return usage.get_token_count();
    }
    let added_tokens = server_result_bytes as u64 / BYTES_PER_TOKEN + usage.output_tokens;
    usage.get_token_count().min(initial_prompt_tokens + added_tokens)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// `end_turn` or `stop_sequence`.
    Finished,
    ToolUse,
    /// `pause_turn` or `compaction`: send the reply back as it is.
    Paused,
    MaxTokens,
    ContextFull,
    /// With the category and explanation.
    Refusal(String),
    SchemaMissed,
    /// `server_timeout`, a reason that is not known, or none.
    Other(String),
}

impl Stop {
    fn of(message: &Value) -> Self {
        match message["stop_reason"].as_str().unwrap_or(NO_REASON) {
            "end_turn" | "stop_sequence" => Self::Finished,
            "tool_use" => Self::ToolUse,
            "pause_turn" | "compaction" => Self::Paused,
            "max_tokens" => Self::MaxTokens,
            "model_context_window_exceeded" => Self::ContextFull,
            "schema_enforcement_failed" => Self::SchemaMissed,
            "refusal" => {
                let detail = |name: &&str| message["stop_details"][name].as_str();
                let details: Vec<_> =
                    ["category", "explanation"].iter().filter_map(detail).collect();
                Self::Refusal(if details.is_empty() {
                    NO_REASON.into()
                } else {
                    details.join(": ")
                })
            }
            other => Self::Other(other.into()),
        }
    }
}

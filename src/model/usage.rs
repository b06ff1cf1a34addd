//! Token counts of a request.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub web_search_requests: u64,
}

impl Usage {
    /// Reads the `usage` object of a message.
    pub fn from_json(usage: &Value) -> Self {
        // No real count comes near the cap, which keeps sums of a faulty server's from overflowing.
        let count = |value: &Value| value.as_u64().unwrap_or(0).min(u32::MAX.into());
        Self {
            input_tokens: count(&usage["input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            cache_creation_input_tokens: count(&usage["cache_creation_input_tokens"]),
            cache_read_input_tokens: count(&usage["cache_read_input_tokens"]),
            web_search_requests: count(&usage["server_tool_use"]["web_search_requests"]),
        }
    }

    /// The prompt, cached or not.
    pub fn get_prompt_tokens(&self) -> u64 {
        self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens
    }

    /// The prompt and the output.
    pub fn get_token_count(&self) -> u64 {
        self.get_prompt_tokens() + self.output_tokens
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cache_creation_input_tokens += other.cache_creation_input_tokens;
        self.cache_read_input_tokens += other.cache_read_input_tokens;
        self.web_search_requests += other.web_search_requests;
    }
}

/// Usage and its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub usage: Usage,
    /// US dollars; `None` when a price is unknown.
    pub cost: Option<Decimal>,
}

impl Default for Charge {
    fn default() -> Self {
        Self { usage: Usage::default(), cost: Some(Decimal::ZERO) }
    }
}

impl std::ops::Add for Charge {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.usage += other.usage;
        self.cost = self.cost.zip(other.cost).map(|(sum, cost)| sum.saturating_add(cost));
        self
    }
}

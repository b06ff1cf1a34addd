//! The Messages API client, the network under it, the demo's script, and the strict mock itself.

mod caching;
mod classification;
mod conversations;
mod credentials;
mod demo;
mod faults;
mod features;
mod gateways;
mod mock;
mod models;
mod network;
pub mod partial;
mod profiles;
mod providers;
mod recordings;
mod sdk_parity;
pub mod stream;

use std::path::Path;

use countersign::{
    api::{self, Client, Endpoint, Message, Request, Role},
    config::Config,
    model::{Masked, Progress, ToolChoice},
    net::Net,
};
use serde_json::json;

use crate::support::desk::KEY;

/// The client alone, for what the binary does not show.
struct Probe {
    client: Client,
    config: Config,
}

impl Probe {
    fn new(url: &str, config: &str) -> Self {
        let config = Config::parse_with(config, Path::new("countersign.toml"), &|_| None).unwrap();
        let endpoint = Endpoint::typed(Some(url), Some(KEY)).unwrap();
        Self { client: Client::new(endpoint, &config, Net::default()), config }
    }

    async fn ask(&self) -> (Result<api::Reply, api::Error>, Vec<Progress>) {
        let mut seen = vec![];
        (self.watch(&mut |progress| seen.push(progress)).await, seen)
    }

    async fn watch(&self, report: &mut dyn FnMut(Progress)) -> Result<api::Reply, api::Error> {
        let content = Masked::exempt_value(vec![json!({"type": "text", "text": "Hello"})]);
        let tools = [json!({"name": "look", "input_schema": {"type": "object"}})];
        let request = Request {
            model: &self.config.model,
            system: self.config.system.as_deref().unwrap_or_default(),
            tools: &tools,
            messages: &[Message::new(Role::User, content)],
            tool_choice: &self.config.tool_choice,
            parallel_calls: self.config.parallel_calls,
            max_tokens: self.config.max_tokens,
            effort: self.config.effort,
            thinking: self.config.thinking,
            trace: true,
        };
        self.client.send(&request, report).await
    }

    fn choosing(mut self, choice: &str) -> Self {
        self.config.tool_choice = choice.parse::<ToolChoice>().unwrap();
        self
    }
}

/// `bytes` in pieces of 1 to `longest` bytes.
pub fn cut_at_random(mut bytes: &[u8], seed: u64, longest: usize) -> Vec<&[u8]> {
    let mut random = fastrand::Rng::with_seed(seed);
    let next = || bytes.split_off(..random.usize(1..=longest).min(bytes.len().max(1)));
    std::iter::from_fn(next).collect()
}

/// The message, if the pieces hold a whole one.
fn accumulate<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Option<api::Accumulated>, api::StreamError> {
    let mut accumulator = api::Accumulator::default();
    pieces.into_iter().find_map(|piece| accumulator.push(piece).transpose()).transpose()
}

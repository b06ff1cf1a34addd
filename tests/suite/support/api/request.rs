//! A recorded request, and ways to read it.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    body::Bytes,
    http::{HeaderMap, Uri},
};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    /// Null if the body is not JSON.
    pub body: Arc<Value>,
    pub raw_body: Bytes,
    /// The same for requests that shared a connection.
    pub peer: SocketAddr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

impl Request {
    pub(super) fn new(uri: &Uri, headers: HeaderMap, raw_body: Bytes, peer: SocketAddr) -> Self {
        let body = Arc::new(serde_json::from_slice(&raw_body).unwrap_or_default());
        Self { path: uri.path().into(), headers, body, raw_body, peer }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn messages(&self) -> &[Value] {
        list(&self.body["messages"])
    }

    pub fn system(&self) -> String {
        text(&self.body["system"])
    }

    pub fn tool_names(&self) -> Vec<&str> {
        list(&self.body["tools"]).iter().filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// The text of the latest user message that has any, apart from tool results.
    pub fn prompt(&self) -> String {
        let users = self.messages().iter().rev().filter(|message| message["role"] == "user");
        let mut texts = users.map(|message| text(&message["content"]));
        texts.find(|text| !text.is_empty()).unwrap_or_default()
    }

    /// The tool results since the last assistant message.
    pub fn results(&self) -> Vec<ToolResult> {
        let last = self.messages().rsplit(|message| message["role"] == "assistant").next();
        let blocks = last.unwrap_or_default().iter().flat_map(|message| list(&message["content"]));
        blocks
            .filter(|block| block["type"] == "tool_result")
            .map(|block| ToolResult {
                id: block["tool_use_id"].as_str().unwrap_or_default().into(),
                text: text(&block["content"]),
                is_error: block["is_error"] == true,
            })
            .collect()
    }

    /// Whether this occurs anywhere in the body, as JSON text.
    pub fn contains(&self, needle: &str) -> bool {
        self.body.to_string().contains(needle)
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a string or a list of blocks.
pub(super) fn text(content: &Value) -> String {
    let texts: Vec<_> = list(content).iter().filter_map(|block| block["text"].as_str()).collect();
    content.as_str().map_or_else(|| texts.join("\n"), String::from)
}

//! A call whose arguments are streaming. Only their head and tail are kept, so a frame's cost is bounded.

use std::sync::LazyLock;

use ratatui::{buffer::Buffer, layout::Rect};
use regex::{Captures, Regex};
use serde_json::Value;

use super::values;
use crate::{
    model::partial_json,
    privacy::{Vault, settled_len},
    text::spelt_out,
    tui::{
        chrome::{self, cells},
        page::figures,
        theme::Theme,
        wrap,
    },
};

const KEPT_BYTES: usize = 4096;

static JSON_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\u[0-9a-fA-F]{4})+|\\.").expect("the pattern is valid"));

pub struct StreamingCall {
    pub block_index: usize,
    pub tool: String,
    head: String,
    tail: String,
    byte_count: usize,
}

impl StreamingCall {
    pub fn new(block_index: usize, tool: String) -> Self {
        Self { block_index, tool, head: String::new(), tail: String::new(), byte_count: 0 }
    }

    pub fn append_json(&mut self, json: &str) {
        let head_room = KEPT_BYTES.saturating_sub(self.byte_count);
        self.head.push_str(&json[..json.floor_char_boundary(head_room)]);
        self.tail.push_str(&json[json.ceil_char_boundary(json.len().saturating_sub(KEPT_BYTES))..]);
        self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(KEPT_BYTES)));
        self.byte_count += json.len();
    }

    pub fn parse_head(&self) -> Value {
        partial_json(&self.head[..settled_len(&self.head)])
    }

    /// Draws a heading and the newest rows that fit under it.
    pub fn draw_call(&self, buffer: &mut Buffer, area: Rect, vault: &Vault, theme: &Theme) {
        let width = usize::from(area.width);
        let size = figures::abridged(self.byte_count as u64);
        let heading = format!("{} · {size} bytes so far", self.tool);
        let heading = wrap::wrap_text(&heading, theme.title, width);
        let lines = if self.byte_count <= KEPT_BYTES {
            values::revealed(&self.parse_head(), vault, true, width, theme)
        } else {
            let unescape = |escape: &Captures| {
                serde_json::from_str::<String>(&format!("\"{}\"", &escape[0])).unwrap_or_default()
            };
            let tail = JSON_ESCAPE.replace_all(&self.tail[..settled_len(&self.tail)], unescape);
            wrap::wrap_text(&format!("…{}", spelt_out(&vault.reveal(&tail))), theme.text, width)
        };
        let (top, body) = chrome::split_top(area, cells(heading.len()));
        chrome::draw_lines(buffer, top, &heading);
        chrome::draw_lines(buffer, body, &lines[lines.len().saturating_sub(body.height.into())..]);
    }
}

//! What can be watched while a request is under way.

use std::time::Duration;

use serde_json::Value;

use super::usage::Charge;

/// What can be shown while a reply forms. Blocks may overlap; `index` tells them apart.
#[derive(Clone, Debug)]
pub enum Progress {
    /// A block has begun. Its start event is given whole.
    Block {
        index: usize,
        start: Value,
    },
    Text {
        index: usize,
        text: String,
    },
    Thinking {
        index: usize,
        text: String,
    },
    /// More of a call's arguments, as JSON text.
    Input {
        index: usize,
        json: String,
    },
    /// The attempt failed: what it showed is void, and the next starts after `wait`.
    /// Attempts count from 1; 0 is a wait that another request's 429 has caused.
    Retrying {
        attempt: u32,
        wait: Duration,
        cause: String,
    },
    /// What the request has been billed so far, over all its attempts.
    Charge(Charge),
    Wire(Wire),
}

/// What crossed the network, with credentials removed.
#[derive(Clone, Debug)]
pub enum Wire {
    Request {
        head: String,
        body: bytes::Bytes,
    },
    Response {
        head: String,
    },
    /// Raw SSE, in order.
    Bytes(bytes::Bytes),
}

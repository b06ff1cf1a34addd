//! Scripted replies, and how they are streamed.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{body::Body, response::Response};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{PATIENCE, history::Signer, providers::convert_event_to_frame};

/// A reply, built in the order in which it is streamed. It stops with `tool_use` if it has a
/// call, and otherwise with `end_turn`.
#[derive(Clone, Default)]
pub struct Reply {
    steps: Vec<Step>,
    /// Where `midway` said that the next step goes.
    cursor: Option<usize>,
    stop: Option<Value>,
    usage: Option<Value>,
    pace: Duration,
    delay: Duration,
    before_headers: Option<Gate>,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    pub(super) is_aws_event_stream: bool,
}

#[derive(Clone)]
enum Step {
    Start(Value),
    Delta(Value),
    Sign(String),
    Stop,
    Bytes(Vec<u8>),
    Hold(Gate),
    Cut,
    End,
}

impl Reply {
    pub fn new() -> Self {
        Self::default()
    }

    /// A reply of text alone.
    pub fn say(text: &str) -> Self {
        Self::new().text(text)
    }

    /// An error in the service's own shape, with the request id `req_mock`.
    pub fn http_error(status: u16, kind: &str, message: &str) -> Self {
        Self::raw(status, "application/json", error_body(kind, message).to_string())
    }

    pub fn from_json(status: u16, body: &Value) -> Self {
        Self::raw(status, "application/json", body.to_string())
    }

    /// Exactly this response. `hold`, `bytes` and `cut` can follow.
    pub fn raw(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let reply = Self { status: Some(status), ..Self::default() };
        reply.header("content-type", content_type).bytes(body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn text(self, text: &str) -> Self {
        self.text_in(pieces(text))
    }

    /// A text block with exactly these deltas.
    pub fn text_in(self, deltas: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.streamed(json!({"type": "text", "text": ""}), "text_delta", "text", deltas)
            .then(Step::Stop)
    }

    /// Signed for the request that it answers.
    pub fn thinking(self, text: &str) -> Self {
        let start = json!({"type": "thinking", "thinking": "", "signature": ""});
        let reply = self.streamed(start, "thinking_delta", "thinking", pieces(text));
        reply.then(Step::Sign(text.into())).then(Step::Stop)
    }

    pub fn redacted_thinking(self) -> Self {
        self.block(json!({"type": "redacted_thinking"}))
    }

    /// A call with a fresh id.
    pub fn call(self, name: &str, input: impl serde::Serialize) -> Self {
        self.call_raw(name, &serde_json::to_string(&input).unwrap())
    }

    /// A call whose input is this text, valid JSON or not.
    pub fn call_raw(self, name: &str, input: &str) -> Self {
        self.call_with_id("", name, input)
    }

    pub fn call_with_id(self, id: &str, name: &str, input: &str) -> Self {
        let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        self.streamed(start, "input_json_delta", "partial_json", pieces(input)).then(Step::Stop)
    }

    /// Any block, whole. A type that begins with `future_` is accepted when it is sent back.
    pub fn block(self, block: Value) -> Self {
        self.then(Step::Start(block)).then(Step::Stop)
    }

    pub fn stop(mut self, reason: &str) -> Self {
        self.stop = Some(json!({"stop_reason": reason}));
        self
    }

    pub fn refusal(mut self, category: &str, explanation: &str) -> Self {
        let details = json!({"category": category, "explanation": explanation});
        self.stop = Some(json!({"stop_reason": "refusal", "stop_details": details}));
        self
    }

    /// Left out, it is 100 in and 20 out.
    pub fn usage(mut self, input: u64, output: u64) -> Self {
        self.usage = Some(json!({"input_tokens": input, "output_tokens": output}));
        self
    }

    /// Adds cached tokens to `usage`.
    pub fn cached(mut self, written: u64, read: u64) -> Self {
        let usage = self.usage.get_or_insert_with(default_usage);
        usage["cache_creation_input_tokens"] = written.into();
        usage["cache_read_input_tokens"] = read.into();
        self
    }

    /// Adds any other field to `usage`.
    pub fn set_usage_field(mut self, name: &str, value: Value) -> Self {
        self.usage.get_or_insert_with(default_usage)[name] = value;
        self
    }

    /// Waits this long before each event.
    pub fn pace(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Waits this long before the headers.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Puts the next `hold`, `cut`, `end`, `error` or `bytes` halfway through the last block.
    pub fn midway(mut self) -> Self {
        let start = self.steps.iter().rposition(|step| matches!(step, Step::Start(_))).unwrap();
        self.cursor = Some((start + self.steps.len()).div_ceil(2));
        self
    }

    /// Holds the stream here until the gate is released.
    pub fn hold(self, gate: &Gate) -> Self {
        self.then(Step::Hold(gate.clone()))
    }

    pub fn hold_headers(self, gate: &Gate) -> Self {
        Self { before_headers: Some(gate.clone()), ..self }
    }

    /// Breaks the connection here.
    pub fn cut(self) -> Self {
        self.then(Step::Cut)
    }

    /// Ends the body here, cleanly but with no `message_stop`.
    pub fn end(self) -> Self {
        self.then(Step::End)
    }

    /// Ends the stream here with an error event, such as `overloaded_error`.
    pub fn error(mut self, kind: &str, message: &str) -> Self {
        let at = self.cursor.take().unwrap_or(self.steps.len());
        self.steps.truncate(at);
        self.then(event(&error_body(kind, message))).end()
    }

    pub fn bytes(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Step::Bytes(bytes.into()))
    }

    fn then(mut self, step: Step) -> Self {
        let at = self.cursor.take().unwrap_or(self.steps.len());
        self.steps.insert(at, step);
        self
    }

    fn streamed(
        self,
        start: Value,
        kind: &str,
        field: &str,
        deltas: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let deltas = deltas.into_iter().map(|text| json!({"type": kind, field: text.as_ref()}));
        deltas.map(Step::Delta).fold(self.then(Step::Start(start)), Self::then)
    }

    pub(super) fn pauses(&self) -> bool {
        let reason = self.stop.as_ref().and_then(|stop| stop["stop_reason"].as_str());
        matches!(reason, Some("pause_turn" | "compaction"))
    }

    pub(super) async fn respond(mut self, request: &Value) -> Response {
        pause(self.delay).await;
        if let Some(gate) = &self.before_headers {
            gate.pass().await;
        }
        if self.status.is_none() {
            self.steps = self.events(request);
            let mut content_type = "text/event-stream; charset=utf-8";
            if self.is_aws_event_stream {
                content_type = "application/vnd.amazon.eventstream";
                for step in &mut self.steps {
                    if let Step::Bytes(bytes) = step {
                        *bytes = convert_event_to_frame(bytes);
                    }
                }
            }
            self = self.header("content-type", content_type);
        }
        let mut response = Response::builder().status(self.status.unwrap_or(200));
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let pace = self.pace;
        let body = stream::unfold(self.steps.into_iter(), move |mut steps| async move {
            loop {
                match steps.next()? {
                    Step::Bytes(bytes) => {
                        pause(pace).await;
                        return Some((Ok(bytes), steps));
                    }
                    Step::Hold(gate) => gate.pass().await,
                    Step::Cut => {
                        // What came before has to be flushed first.
                        tokio::task::yield_now().await;
                        return Some((Err(io::Error::other("cut")), steps));
                    }
                    _ => return None,
                }
            }
        });
        response.header("request-id", "req_mock").body(Body::from_stream(body)).unwrap()
    }

    /// The steps with every event spelt out in bytes.
    fn events(&self, request: &Value) -> Vec<Step> {
        static IDS: AtomicU64 = AtomicU64::new(1);
        let id = |prefix| format!("{prefix}_mock{}", IDS.fetch_add(1, Ordering::Relaxed));
        let delta = |index: usize, delta: &Value| {
            event(&json!({"type": "content_block_delta", "index": index, "delta": delta}))
        };
        let mut signer = Signer::after(request);
        let mut usage = self.usage.clone().unwrap_or_else(default_usage);
        let output = std::mem::replace(&mut usage["output_tokens"], 1.into());
        let message = json!({
            "id": id("msg"), "type": "message", "role": "assistant", "content": [],
            "model": request["model"], "stop_reason": null, "usage": usage,
        });
        let mut events = vec![event(&json!({"type": "message_start", "message": message}))];
        let (mut index, mut reason) = (0, "end_turn");
        for step in self.steps.iter().cloned() {
            events.push(match step {
                Step::Start(mut block) => {
                    if block["type"] == "tool_use" {
                        reason = "tool_use";
                    }
                    if block["id"] == "" {
                        block["id"] = id("toolu").into();
                    }
                    if block["type"] == "redacted_thinking" {
                        block["data"] = signer.sign("").into();
                    }
                    event(&json!({"type": "content_block_start", "index": index, "content_block": block}))
                }
                Step::Delta(change) => delta(index, &change),
                Step::Sign(words) => {
                    let signature = signer.sign(&words);
                    delta(index, &json!({"type": "signature_delta", "signature": signature}))
                }
                Step::Stop => {
                    index += 1;
                    event(&json!({"type": "content_block_stop", "index": index - 1}))
                }
                other => other,
            });
        }
        let stop = self.stop.clone().unwrap_or_else(|| json!({"stop_reason": reason}));
        let usage = json!({"output_tokens": output});
        events.push(event(&json!({"type": "message_delta", "delta": stop, "usage": usage})));
        events.push(event(&json!({"type": "message_stop"})));
        events
    }
}

/// A point where a stream waits for the test.
#[derive(Clone)]
pub struct Gate(Arc<watch::Sender<GateState>>);

#[derive(Default)]
struct GateState {
    reached: bool,
    released: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self(Arc::new(watch::Sender::default()))
    }

    /// Lets every stream through, now and later.
    pub fn release(&self) {
        self.0.send_modify(|state| state.released = true);
    }

    /// Blocks until a stream has come to the gate.
    pub fn wait(&self) {
        let deadline = Instant::now() + PATIENCE;
        while !self.0.borrow().reached {
            assert!(Instant::now() < deadline, "no stream came to the gate");
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    async fn pass(&self) {
        self.0.send_modify(|state| state.reached = true);
        self.0.subscribe().wait_for(|state| state.released).await.unwrap();
    }
}

async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

fn default_usage() -> Value {
    json!({"input_tokens": 100, "output_tokens": 20})
}

fn error_body(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_mock"})
}

fn event(data: &Value) -> Step {
    Step::Bytes(format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap()).into())
}

fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(8).map(String::from_iter).collect()
}

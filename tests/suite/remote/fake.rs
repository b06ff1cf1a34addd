//! A scripted MCP server that needs nothing installed.
//!
//! It runs in the test. For standard input and output, the server's process is a shell that
//! relays to it, and that lives until the script hangs up.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::web::{Reply, Seen, Web, listen};

pub const NEW: &str = "2026-07-28";
pub const OLD: &str = "2025-11-25";
const PAGE: usize = 100;

pub enum Answer {
    Result(Value),
    Error(i32, &'static str),
    Silence,
    HangUp,
    Http(Reply),
    /// These bytes as the message, with the request's id in place of `$ID`.
    Raw(Vec<u8>),
}

pub fn text(text: &str) -> Answer {
    Answer::Result(json!({ "content": [{ "type": "text", "text": text }] }))
}

pub fn offer(name: &str) -> Value {
    json!({ "name": name, "description": format!("Does {name}."), "inputSchema": { "type": "object" } })
}

type Script = Box<dyn Fn(&Value) -> Option<Answer> + Send + Sync>;

#[derive(Clone)]
pub struct Fake(Arc<Inner>);

struct Inner {
    revision: &'static str,
    script: Script,
    tools: Mutex<Vec<Value>>,
    seen: Mutex<Vec<Value>>,
    line: Mutex<Option<TcpStream>>,
}

impl Fake {
    /// Each tool answers with its own name.
    pub fn new(revision: &'static str, tools: impl IntoIterator<Item = Value>) -> Self {
        Self::scripted(revision, tools, |_| None)
    }

    /// `script` sees each request first, and may answer it.
    pub fn scripted(
        revision: &'static str,
        tools: impl IntoIterator<Item = Value>,
        script: impl Fn(&Value) -> Option<Answer> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Inner {
            revision,
            script: Box::new(script),
            tools: Mutex::new(tools.into_iter().collect()),
            seen: Mutex::default(),
            line: Mutex::default(),
        }))
    }

    /// A server with the tools `read` and `pay`, whose calls `answer` answers.
    pub fn answering(
        revision: &'static str,
        answer: impl Fn(&Value) -> Answer + Send + Sync + 'static,
    ) -> Self {
        Self::scripted(revision, ["read", "pay"].map(offer), move |request| {
            (request["method"] == "tools/call").then(|| answer(&request["params"]))
        })
    }

    /// The configuration's line for this server as a child, which first runs `prelude`.
    pub fn command(&self, prelude: &str) -> String {
        let fake = self.clone();
        let port = listen(move |stream| {
            *fake.0.line.lock().unwrap() = Some(stream.try_clone()?);
            for line in BufReader::new(&stream).lines() {
                let request = serde_json::from_str(&line?)?;
                match fake.answer(&request) {
                    Answer::HangUp => stream.shutdown(Shutdown::Both)?,
                    answer => {
                        if let Some(response) = encode_response(&request, answer) {
                            fake.send_line(&response);
                        }
                    }
                }
            }
            // Like many real servers, it does not exit when its input ends.
            Ok(())
        });
        let relay = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&0 >&3 & exec cat <&3");
        format!("command = {}", json!(["bash", "-c", format!("{prelude}\n{relay}")]))
    }

    /// The configuration's line for this server over HTTP.
    pub fn url(&self) -> String {
        format!("url = '{}/mcp'", self.web().url)
    }

    pub fn web(&self) -> Web {
        let fake = self.clone();
        Web::start(move |seen| fake.reply(seen))
    }

    pub fn reply(&self, seen: &Seen) -> Reply {
        if seen.method != "POST" {
            return Reply::new(405, &[], "");
        }
        let request = seen.json();
        match self.answer(&request) {
            _ if request["id"].is_null() => Reply::new(202, &[], ""),
            Answer::Http(reply) => reply,
            Answer::HangUp => Reply::hang_up(),
            answer => encode_response(&request, answer).map_or(Reply::Silence, |message| {
                let headers = ["content-type: application/json", "mcp-session-id: one"];
                Reply::new(200, &headers, message)
            }),
        }
    }

    /// The configuration's line for this server over HTTP, with each response as an event stream.
    pub fn event_stream_url(&self) -> String {
        let fake = self.clone();
        let web = Web::start(move |seen| {
            let request = seen.json();
            match encode_response(&request, fake.answer(&request)) {
                Some(message) => {
                    let body = [b"event: message\r\ndata: ", &*message, b"\r\n\r\n"].concat();
                    Reply::new(200, &["content-type: text/event-stream"], body)
                }
                None => Reply::new(202, &[], ""),
            }
        });
        format!("url = '{}/mcp'", web.url)
    }

    /// Replaces the list, and sends no notification.
    pub fn set_tools(&self, tools: impl IntoIterator<Item = Value>) {
        *self.0.tools.lock().unwrap() = tools.into_iter().collect();
    }

    /// The requests with this method so far.
    pub fn seen(&self, method: &str) -> Vec<Value> {
        let seen = self.0.seen.lock().unwrap();
        seen.iter().filter(|request| request["method"] == method).cloned().collect()
    }

    /// Changes the list and says so, as the revision prescribes.
    pub fn change_tools(&self, tools: impl IntoIterator<Item = Value>) {
        self.set_tools(tools);
        let subscription = self.seen("subscriptions/listen").pop();
        let params = subscription.map_or(json!({}), |it| json!({ "_meta": subscribed(&it) }));
        self.notify("notifications/tools/list_changed", &params);
    }

    pub fn crash(&self) {
        self.0.line.lock().unwrap().take().unwrap().shutdown(Shutdown::Both).unwrap();
    }

    fn notify(&self, method: &str, params: &Value) {
        self.send_message(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Sends a message to the client of `command`.
    pub fn send_message(&self, message: &Value) {
        self.send_line(message.to_string().as_bytes());
    }

    fn send_line(&self, message: &[u8]) {
        if let Some(line) = &mut *self.0.line.lock().unwrap() {
            let _ = line.write_all(&[message, b"\n"].concat());
        }
    }

    fn answer(&self, request: &Value) -> Answer {
        self.0.seen.lock().unwrap().push(request.clone());
        if let Some(answer) = (self.0.script)(request) {
            return answer;
        }
        let capabilities = json!({ "tools": { "listChanged": true } });
        let params = &request["params"];
        let has_version = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == NEW;
        match (request["method"].as_str().unwrap_or_default(), self.0.revision) {
            (method, _) if method.is_empty() || request["id"].is_null() => Answer::Silence,
            (_, NEW) if !has_version => Answer::Error(-32022, "Unsupported protocol version"),
            ("server/discover", NEW) => Answer::Result(json!({
                "resultType": "complete",
                "supportedVersions": [NEW],
                "capabilities": capabilities,
                "ttlMs": 0,
                "cacheScope": "private",
            })),
            ("initialize", OLD) => Answer::Result(json!({
                "protocolVersion": OLD,
                "capabilities": capabilities,
                "serverInfo": { "name": "fake", "version": "1" },
            })),
            ("subscriptions/listen", NEW) => {
                let params = json!({ "_meta": subscribed(request), "notifications": params["notifications"] });
                self.notify("notifications/subscriptions/acknowledged", &params);
                Answer::Silence
            }
            ("tools/list", _) => {
                let tools = self.0.tools.lock().unwrap();
                let start: usize = params["cursor"].as_str().map_or(0, |at| at.parse().unwrap());
                let end = tools.len().min(start + PAGE);
                let next = (end < tools.len()).then(|| end.to_string());
                Answer::Result(json!({ "tools": tools[start..end], "nextCursor": next }))
            }
            ("tools/call", _) => text(params["name"].as_str().unwrap()),
            _ => Answer::Error(-32601, "Method not found"),
        }
    }
}

fn subscribed(request: &Value) -> Value {
    json!({ "io.modelcontextprotocol/subscriptionId": request["id"] })
}

fn encode_response(request: &Value, answer: Answer) -> Option<Vec<u8>> {
    let (key, value) = match answer {
        Answer::Result(result) => ("result", result),
        Answer::Error(code, message) => ("error", json!({ "code": code, "message": message })),
        Answer::Raw(bytes) => {
            let placeholder = regex::bytes::Regex::new(r"\$ID").unwrap();
            return Some(placeholder.replace(&bytes, request["id"].to_string().as_bytes()).into());
        }
        _ => return None,
    };
    Some(json!({ key: value, "jsonrpc": "2.0", "id": request["id"] }).to_string().into())
}

/// A configuration with the one server `s`, whose tool `read` is low-risk.
pub fn config(transport: &str, more: &str) -> String {
    format!("[mcp.s]\n{transport}\nlow_risk = ['read']\n{more}")
}

//! Tolerant decoding of a server's messages, for both transports.
//!
//! rmcp's types reject a whole message for one unexpected field, and a dropped response becomes a
//! timeout. So each message is rebuilt here from the few fields that rmcp needs, and the payload
//! travels through rmcp as opaque JSON, to be read field by field by the code that uses it.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
};

use regex::bytes::Regex;
use rmcp::model::{CallToolResult, ClientJsonRpcMessage, ClientRequest, ContentBlock};
use serde_json::{Value, json, value::RawValue};

use super::json_repair::repair_json;
use crate::tools::document::{MAX_VALUE_COUNT, has_too_many_values};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The error code of a response that could not be read. It proves nothing about the request.
pub const UNREADABLE_CODE: i32 = i32::MIN;
/// The method under which rmcp passes on `elicitation/create` without parsing it.
pub const ELICITATION_METHOD: &str = "countersign/elicitation";
/// The key in a `tools/list` result's `_meta` that holds the page as the server sent it.
pub const RAW_PAGE_KEY: &str = "countersign/page";

/// Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    /// The unanswered requests by id, except tool calls.
    pending: Arc<Mutex<HashMap<i64, Method>>>,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Handshake,
    ListTools,
    Other,
}

impl Decoder {
    /// Must see each outgoing message. Returns its id, if it is a request.
    pub fn register_request(&self, message: &ClientJsonRpcMessage) -> Option<i64> {
        let ClientJsonRpcMessage::Request(request) = message else { return None };
        let id = parse_id(&json!(request.id))?;
        let method = match request.request {
            ClientRequest::CallToolRequest(_) => return Some(id),
            ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_) => {
                Method::Handshake
            }
            ClientRequest::ListToolsRequest(_) => Method::ListTools,
            _ => Method::Other,
        };
        self.lock_pending().insert(id, method);
        Some(id)
    }

    /// The message in a form that rmcp accepts, or `None` if `bytes` is no JSON-RPC message.
    /// A response that lacks a usable id gets `request_id`, which an HTTP exchange knows.
    pub fn decode_message(&self, bytes: &[u8], request_id: Option<i64>) -> Option<Value> {
        let text = repair_json(&encoding_rs::UTF_8.decode_with_bom_removal(bytes).0);
        if has_too_many_values(&text) {
            let message = format!("The answer has over {MAX_VALUE_COUNT} values and was not read.");
            return Some(make_unreadable_response(
                find_response_id(bytes).or(request_id)?,
                &message,
            ));
        }
        let Ok(fields) = serde_json::from_str::<HashMap<String, &RawValue>>(&text) else {
            let id = find_response_id(bytes)?;
            return Some(make_unreadable_response(id, "The answer is not valid JSON."));
        };
        let get_field = |name: &str| fields.get(name).map(|raw| parse_value(raw.get()));
        let id = get_field("id").unwrap_or_default();
        if let Some(Value::String(method)) = get_field("method") {
            return Some(make_server_message(&method, id, get_field("params")));
        }

        let error = get_field("error").filter(|error| !error.is_null());
        let id = parse_id(&id).or(request_id)?;
        let (key, value) = if let Some(error) = error {
            self.lock_pending().remove(&id);
            ("error", normalize_error(error))
        } else {
            let result = fields.get("result")?.get();
            let method = self.lock_pending().remove(&id);
            let value = match method {
                None => json!({ "content": [{ "type": "text", "text": result }] }),
                Some(Method::Handshake) => normalize_handshake(parse_value(result)),
                Some(Method::ListTools) => wrap_page(parse_value(result)),
                Some(Method::Other) => parse_value(result),
            };
            ("result", value)
        };
        Some(json!({ "jsonrpc": "2.0", "id": id, key: value }))
    }

    fn lock_pending(&self) -> MutexGuard<'_, HashMap<i64, Method>> {
        self.pending.lock().expect("no holder of the lock panics")
    }
}

/// The JSON text of a tool call's result, as `decode_message` wrapped it.
pub fn unwrap_call_result(mut result: CallToolResult) -> Option<String> {
    match result.content.pop()? {
        ContentBlock::Text(block) => Some(block.text),
        _ => None,
    }
}

pub fn describe_size_limit() -> String {
    format!("The answer is larger than {} MiB and was not read.", MAX_MESSAGE_BYTES >> 20)
}

pub fn make_unreadable_response(id: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": UNREADABLE_CODE, "message": message } })
}

/// Finds a response's id without parsing it. Encoders write the id before or after the payload.
pub fn find_response_id(bytes: &[u8]) -> Option<i64> {
    static RESPONSE: LazyLock<Regex> = LazyLock::new(|| {
        let version = r#"(?:\s*,?\s*"jsonrpc"\s*:\s*"2\.0")?\s*,?\s*"#;
        let (id, payload) = (r#""id"\s*:\s*"?(\d+)"?"#, r#""(?:result|error)""#);
        let id_first = format!("{id}{version}{payload}");
        let id_last = format!(r"{payload}.*,\s*{id}{version}\}}\s*$");
        Regex::new(&format!(r"(?s-u)^\s*\{{{version}(?:{id_first}|{id_last})"))
            .expect("the pattern is valid")
    });
    let edge_length = 256;
    let edges = match bytes.split_at_checked(edge_length) {
        Some((head, rest)) => [head, &rest[rest.len().saturating_sub(edge_length)..]].concat(),
        None => bytes.to_vec(),
    };
    let captures = RESPONSE.captures(&edges)?;
    str::from_utf8(captures.get(1).or(captures.get(2))?.as_bytes()).ok()?.parse().ok()
}

/// The client's request ids are integers. Some servers echo them as strings.
fn parse_id(id: &Value) -> Option<i64> {
    id.as_i64().or_else(|| id.as_str()?.parse().ok())
}

fn parse_value(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn make_server_message(method: &str, id: Value, params: Option<Value>) -> Value {
    let method = if method == "elicitation/create" { ELICITATION_METHOD } else { method };
    let mut message = json!({ "jsonrpc": "2.0", "method": method });
    if !id.is_null() {
        message["id"] = id;
    }
    if let Some(params) = params.filter(Value::is_object) {
        message["params"] = params;
    }
    message
}

fn normalize_error(error: Value) -> Value {
    let code = parse_id(&error["code"]).and_then(|code| i32::try_from(code).ok());
    let message = error["message"].as_str().or(error.as_str());
    let message = message.map_or_else(|| error.to_string(), Into::into);
    let mut normalized = json!({ "code": code.unwrap_or(0), "message": message });
    if let Value::Object(mut fields) = error
        && let Some(data) = fields.remove("data").filter(|data| !data.is_null())
    {
        normalized["data"] = data;
    }
    normalized
}

/// Keeps the revisions and the one capability that the client uses.
fn normalize_handshake(result: Value) -> Value {
    let list_changed = result["capabilities"]["tools"]["listChanged"] == true;
    let capabilities = json!({ "tools": { "listChanged": list_changed } });
    if let Some(versions) = result["supportedVersions"].as_array() {
        let versions: Vec<_> = versions.iter().filter(|version| version.is_string()).collect();
        json!({
            "resultType": "complete",
            "supportedVersions": versions,
            "capabilities": capabilities,
            "ttlMs": 0,
            "cacheScope": "private",
        })
    } else if let Some(version) = result["protocolVersion"].as_str() {
        let server = json!({ "name": "", "version": "" });
        json!({ "protocolVersion": version, "capabilities": capabilities, "serverInfo": server })
    } else {
        result
    }
}

/// rmcp needs each tool's name and input schema, for the `Mcp-Param-*` headers.
fn wrap_page(page: Value) -> Value {
    let offers = page["tools"].as_array().into_iter().flatten();
    let tools = offers.filter(|offer| offer["name"].is_string()).map(|offer| {
        let schema = offer["inputSchema"].as_object().cloned().unwrap_or_default();
        json!({ "name": offer["name"], "inputSchema": schema })
    });
    let mut result = json!({ "tools": tools.collect::<Value>(), "_meta": {} });
    result["_meta"][RAW_PAGE_KEY] = page;
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_of_a_broken_response_is_found_at_either_end() {
        let filler = "x".repeat(2000);
        for (text, expected) in [
            (
                format!(r#"{{"jsonrpc": "2.0", "id": 7, "result": {{"id": 1, "a": "{filler}"#),
                Some(7),
            ),
            (r#"{"id":"7","jsonrpc":"2.0","error":{"#.into(), Some(7)),
            (format!(r#"{{"result":{{"id":1,{filler}}},"jsonrpc":"2.0","id":7}}"#), Some(7)),
            (r#"{"jsonrpc":"2.0","result":{"a":1,"id":7}}"#.into(), None),
            (r#"{"jsonrpc":"2.0","id":7,"method":"ping","params":{"result""#.into(), None),
        ] {
            assert_eq!(find_response_id(text.as_bytes()), expected, "{text}");
        }
    }
}

//! How Bedrock and Vertex AI differ from the Messages API.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    request::{Request, list},
    rules::{Checked, require},
};

pub fn is_bedrock_invoke(request: &Request) -> bool {
    request.path.starts_with("/model/")
}

/// `None` for a route that has the model in the body.
fn get_model_from_path(request: &Request) -> Option<String> {
    let encoded = match request.path.strip_prefix("/model/") {
        Some(rest) => rest.split_once('/')?.0,
        None => request.path.strip_suffix(":streamRawPredict")?.rsplit_once('/')?.1,
    };
    Some(percent_decode_str(encoded).decode_utf8_lossy().into())
}

pub fn check_request(request: &Request) -> Checked {
    if get_model_from_path(request).is_none() {
        return Ok(());
    }
    let body = &request.body;
    require!(body["anthropic_version"].is_string(), "anthropic_version: Field required");
    for field in ["model", "cache_control"] {
        require!(body.get(field).is_none(), "{field}: Extra inputs are not permitted");
    }
    if is_bedrock_invoke(request) {
        require!(body.get("stream").is_none(), "stream: Extra inputs are not permitted");
        require!(!request.tool_names().contains(&"web_search"), "web_search is not available");
        for block in request.messages().iter().flat_map(|message| list(&message["content"])) {
            let size = block["source"]["data"].as_str().map_or(0, str::len);
            require!(block["type"] != "image" || size <= 5 << 20, "image exceeds 5 MB maximum");
        }
    }
    Ok(())
}

/// The same request in the form of the Messages API, to which the other rules apply.
pub fn normalize_request(request: &Request) -> Request {
    let mut request = request.clone();
    let body_id = request.body["model"].as_str();
    let mantle_id = body_id.filter(|id| id.starts_with("anthropic.")).map(String::from);
    if let Some(id) = get_model_from_path(&request).or(mantle_id) {
        let name = id.rsplit("anthropic.").next().unwrap().replace('@', "-").replace("-v1:0", "");
        let body = Arc::make_mut(&mut request.body).as_object_mut().unwrap();
        body.remove("anthropic_beta");
        if let Some(Value::String(version)) = body.remove("anthropic_version") {
            request.headers.insert("anthropic-version", version.parse().unwrap());
        }
        body.extend([("model".into(), name.into()), ("stream".into(), true.into())]);
    }
    request
}

pub fn convert_event_to_frame(event: &[u8]) -> Vec<u8> {
    let (_, data) = str::from_utf8(event).unwrap().split_once("data: ").unwrap();
    let payload = json!({"bytes": BASE64_STANDARD.encode(data.trim_end()), "p": "abcdef"});
    encode_aws_frame(&[(":event-type", "chunk"), (":message-type", "event")], &payload.to_string())
}

pub fn encode_aws_frame(headers: &[(&str, &str)], payload: &str) -> Vec<u8> {
    const STRING_TYPE: u8 = 7;
    let mut header_bytes = vec![];
    for (name, value) in headers {
        header_bytes.push(u8::try_from(name.len()).unwrap());
        header_bytes.extend(name.bytes().chain([STRING_TYPE]));
        header_bytes.extend(u16::try_from(value.len()).unwrap().to_be_bytes());
        header_bytes.extend(value.bytes());
    }
    let lengths = [header_bytes.len() + payload.len() + 16, header_bytes.len()];
    let mut frame = lengths.map(|length| u32::try_from(length).unwrap().to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(header_bytes.into_iter().chain(payload.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

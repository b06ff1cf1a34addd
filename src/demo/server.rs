//! The script, served as the Messages API.

use std::{convert::Infallible, io, net::Ipv4Addr, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Frame, Incoming},
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    MODEL,
    script::{self, Answer},
    turn::Turn,
};

const MAX_REQUEST_BYTES: usize = 32 << 20;
/// The script has no tokens, so its usage is an estimate from sizes.
const BYTES_A_TOKEN: usize = 4;
const PIECE_CHARS: usize = 5;

type Body = UnsyncBoxBody<Bytes, Infallible>;

pub(super) async fn start(pace: Duration) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            // Without it the pieces only arrive less evenly.
            let _ = socket.set_nodelay(true);
            let service = service_fn(move |request| async move {
                Ok::<_, Infallible>(route(request, pace).await)
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    });
    Ok(url)
}

async fn route(request: Request<Incoming>, pace: Duration) -> Response<Body> {
    match (request.method(), request.uri().path()) {
        (&Method::POST, "/v1/messages") => message(request.into_body(), pace).await,
        (&Method::GET, "/v1/models") => {
            let model = json!({"type": "model", "id": MODEL, "display_name": "Scripted demo"});
            document(StatusCode::OK, &json!({"data": [model], "has_more": false}))
        }
        _ => refusal(StatusCode::NOT_FOUND, "not_found_error", "the demo has no such page"),
    }
}

async fn message(body: Incoming, pace: Duration) -> Response<Body> {
    let bytes = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
    let bytes = bytes.map_or_default(http_body_util::Collected::to_bytes);
    let Ok(request) = serde_json::from_slice::<Value>(&bytes) else {
        return refusal(StatusCode::BAD_REQUEST, "invalid_request_error", "the body is not JSON");
    };
    let thinks = request["thinking"]["type"] != "disabled";
    let events = events(&script::answer(&Turn::read(&request)), thinks, bytes.len());
    let frame = |event: &Value| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
    };
    respond(StatusCode::OK, "text/event-stream", events.iter().map(frame).collect(), pace)
}

fn events(answer: &Answer, thinks: bool, request_bytes: usize) -> Vec<Value> {
    let id = |prefix| format!("{prefix}_demo{:016x}", fastrand::u64(..));
    let mut blocks = vec![];
    if thinks && let Some(thought) = &answer.thought {
        let mut deltas = deltas("thinking_delta", "thinking", thought);
        deltas.push(json!({"type": "signature_delta", "signature": MODEL}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !answer.text.is_empty() {
        let deltas = deltas("text_delta", "text", &answer.text);
        blocks.push((json!({"type": "text", "text": ""}), deltas));
    }
    for (name, input) in &answer.calls {
        let start = json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", &input.to_string())));
    }

    let message = json!({
        "id": id("msg"), "type": "message", "role": "assistant", "model": MODEL, "content": [],
        "usage": {"input_tokens": request_bytes / BYTES_A_TOKEN, "output_tokens": 0},
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    let mut pieces = 0;
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        pieces += deltas.len();
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        let event = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.extend(deltas.into_iter().map(event));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop =
        json!({"stop_reason": if answer.calls.is_empty() { "end_turn" } else { "tool_use" }});
    events
        .push(json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": pieces}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn deltas(kind: &str, field: &str, text: &str) -> Vec<Value> {
    let characters: Vec<_> = text.chars().collect();
    let delta = |piece: &[char]| json!({"type": kind, field: String::from_iter(piece)});
    characters.chunks(PIECE_CHARS).map(delta).collect()
}

fn refusal(status: StatusCode, kind: &str, message: &str) -> Response<Body> {
    document(status, &json!({"type": "error", "error": {"type": kind, "message": message}}))
}

fn document(status: StatusCode, body: &Value) -> Response<Body> {
    respond(status, "application/json", vec![body.to_string()], Duration::ZERO)
}

fn respond(
    status: StatusCode,
    kind: &'static str,
    pieces: Vec<String>,
    pace: Duration,
) -> Response<Body> {
    let frames = stream::iter(pieces).then(move |piece| async move {
        if !pace.is_zero() {
            tokio::time::sleep(pace).await;
        }
        Ok(Frame::data(piece.into()))
    });
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

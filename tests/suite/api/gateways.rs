//! Gateways that deviate from the Messages API in their streams or reject fields of a request.

use countersign::api::{ErrorKind, Stop, StreamError};
use serde_json::{Value, json};

use super::{
    Probe, accumulate,
    stream::{
        block, call, encode_block_delta, encode_block_start, event, message, read_stream, text,
    },
};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

fn create_stop_event(reason: &str) -> String {
    event(&json!({"type": "message_delta", "delta": {"stop_reason": reason}}))
}

fn create_start_event(id: &str) -> String {
    event(&json!({"type": "message_start", "message": {"id": id, "content": []}}))
}

fn create_call_events(id: &str, input: &str) -> String {
    call([input]).replace("\"t\"", &format!("\"{id}\""))
}

fn serve_body(content_type: &'static str, body: String) -> MockApi {
    MockApi::with(move |_| Reply::raw(200, content_type, body.clone()))
}

#[test]
fn harmless_stream_deviations_give_the_same_content() {
    let (text_events, call_events) = (text(&["On", "e"]), call(["{\"n\":", "1}"]));
    let conforming = text_events.clone() + &call_events.replace(":0", ":1");
    let filter_events = |events: &str, name| -> String {
        events.split_inclusive("\n\n").filter(|event| !event.contains(name)).collect()
    };
    let duplicate_events = |name| -> String {
        let events = message(&conforming);
        let events = events.split_inclusive("\n\n");
        events.map(|event| event.repeat(1 + usize::from(event.contains(name)))).collect()
    };
    let null_delta = encode_block_delta(1, &json!({"type": "text_delta", "text": null}));
    let streams = [
        duplicate_events("message_start"),
        duplicate_events("content_block_start"),
        duplicate_events("content_block_stop"),
        create_start_event("other") + &message(&conforming),
        filter_events(&message(&conforming), "message_start"),
        filter_events(&message(&conforming), "content_block_stop"),
        message(&(text_events.clone() + &call_events)),
        message(&(text_events.replace(":0", ":7") + &call_events.replace(":0", ":2"))),
        message(&conforming.replace(",\"index\":0", "").replace(",\"index\":1", "")),
        message(&(filter_events(&text_events, "content_block_start") + &call_events)),
        message(&(filter_events(&text_events, "content_block_stop") + &call_events)),
        message(&(conforming.clone() + &call_events)),
        message(&(conforming.clone() + &null_delta + "data: keep-alive\n\ndata: [DONE]\n\n")),
    ];
    let expected = read_stream(&conforming).message["content"].take();
    assert_eq!((&expected[0]["text"], &expected[1]["input"]), (&json!("One"), &json!({"n": 1})));
    for stream in streams {
        let actual = accumulate([stream.as_bytes()]).unwrap().unwrap();
        assert_eq!(actual.message["content"], expected, "{stream}");
        assert_eq!(actual.broken_inputs, [], "{stream}");
    }
}

#[test]
fn calls_that_share_an_index_keep_their_own_arguments() {
    let stray_text = encode_block_delta(0, &json!({"type": "text_delta", "text": "Stray"}));
    let events = create_call_events("a", "{\"n\":1}")
        + &stray_text
        + &create_call_events("b", "{\"n\":2}")
        + &block(0, &json!({"type": "tool_use", "name": "look", "input": "{\"n\":3}"}), &[]);
    let expected = json!([
        {"type": "tool_use", "id": "a", "name": "look", "input": {"n": 1}},
        {"type": "text", "text": "Stray"},
        {"type": "tool_use", "id": "b", "name": "look", "input": {"n": 2}},
        {"type": "tool_use", "id": "toolu_3", "name": "look", "input": {"n": 3}},
    ]);
    assert_eq!(read_stream(&events).message["content"], expected);
}

#[test]
fn a_second_response_within_a_stream_never_doubles_a_call() {
    for second_id in ["first", "second"] {
        let stream = create_start_event("first")
            + &create_call_events("a", "{}")
            + &create_start_event(second_id)
            + &create_call_events("b", "{}");
        assert_eq!(accumulate([stream.as_bytes()]), Err(StreamError::Restarted));
    }
}

#[test]
fn a_rounded_number_in_a_start_event_is_an_invalid_input() {
    let call = json!({"type": "tool_use", "id": "t", "name": "look", "input": {"n": 7}});
    let events = block(0, &call, &[]).replace(":7", ":9400111899223100012345");
    assert!(read_stream(&events).broken_inputs[0].1.contains("too many digits"));
}

#[tokio::test]
async fn the_body_and_not_its_content_type_decides_the_format() {
    let stream = message(&(text(&["Hi"]) + &create_stop_event("end_turn")));
    let whole = json!({"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"});
    let responses = [
        ("application/json", stream.clone()),
        ("text/html", stream.clone()),
        ("text/event-stream", stream.trim_end().into()),
        ("text/event-stream", stream.replace(&event(&json!({"type": "message_stop"})), "")),
        ("application/json", whole.to_string()),
        ("text/event-stream", format!("{whole:#}\n")),
    ];
    for (content_type, body) in responses {
        let api = serve_body(content_type, body.clone());
        let reply = Probe::new(api.url(), "").ask().await.0.expect(&body);
        assert_eq!((&reply.content[0]["text"], reply.stop), (&json!("Hi"), Stop::Finished));
    }
}

#[tokio::test]
async fn an_incomplete_call_is_never_returned_and_is_requested_three_times() {
    let without_stop =
        |reason| create_start_event("m") + &call(["{}"]) + &create_stop_event(reason);
    let bodies = [
        without_stop("tool_use"),
        without_stop("end_turn") + "data: [DONE]\n\n",
        message(&(text(&["I will refund it."]) + &create_stop_event("tool_use"))),
    ];
    let checks = bodies.map(async |body| {
        let api = serve_body("text/event-stream", body.clone());
        let error = Probe::new(api.url(), "").ask().await.0.expect_err(&body);
        assert_eq!((error.kind, api.requests().len()), (ErrorKind::Other, 3));
    });
    futures_util::future::join_all(checks).await;
}

#[test]
fn end_turn_is_accepted_only_with_complete_calls() {
    let complete = Reply::new().call("check_inventory", json!({}));
    let api = MockApi::start([complete.clone().stop("end_turn"), Reply::say("Plenty.")]);
    let desk = Desk::new().api(api.url());
    assert_eq!(desk.run(&["run", "--json", "Stock?"]).exits(0).calls()[0]["state"], "done");

    api.push(complete.call_raw("check_inventory", "{\"sku\": \"K").stop("end_turn"));
    assert_eq!(desk.run(&["run", "--json", "Stock?"]).exits(1).calls().len(), 0);

    let unstopped =
        encode_block_start(0, &json!({"type": "tool_use", "id": "t", "name": "check_inventory"}));
    api.push(Reply::raw(
        200,
        "text/event-stream",
        message(&(unstopped + &create_stop_event("end_turn"))),
    ));
    assert_eq!(desk.run(&["run", "--json", "Stock?"]).exits(1).calls().len(), 0);
}

const CONFIG_WITH_EVERY_FIELD: &str = "
    effort = 'high'
    parallel_calls = false
    web_search = true
    tool_search = true
    [tools.echo]
    description = 'Echoes.'
    risk = 'low'
    strict = true
    input_schema.properties.count = { type = 'integer' }
    input_examples = [{ count = 2 }]
    command = ['cat']";

#[test]
fn a_rejected_field_is_omitted_from_the_retry_and_from_later_requests() {
    let create_error = |message: &str| json!({"error": {"message": message}});
    let validation_error =
        json!({"loc": ["body", "output_config"], "msg": "Extra", "input": "strict"});
    let rejections: [(&str, Value); 12] = [
        ("/cache_control", create_error("cache_control: Extra inputs are not permitted")),
        ("/system/0", create_error("system: Input should be a valid string")),
        (
            "/tools/0/eager_input_streaming",
            create_error("tools.0.custom.eager_input_streaming: no"),
        ),
        ("/tools/0/input_examples", create_error("Unknown name \"input_examples\"")),
        ("/tools/0/strict", json!({"message": "extraneous key [strict] is not permitted"})),
        (
            "/tools/0/defer_loading",
            create_error("Input tag 'tool_search_tool_bm25_20251119' is bad"),
        ),
        ("/tools/2", create_error("Input tag 'web_search_20250305' does not match")),
        (
            "/tool_choice/disable_parallel_tool_use",
            create_error("tool_choice.disable_parallel_tool_use"),
        ),
        ("/tool_choice", json!({"error": {"message": "Unsupported", "param": "tool_choice"}})),
        ("/output_config", json!({"detail": [validation_error]})),
        ("/thinking/display", create_error("thinking.adaptive.display: Extra inputs")),
        ("/thinking", create_error("unknown field `thinking`")),
    ];
    for (pointer, error) in rejections {
        let api = MockApi::with(move |request| match request.body.pointer(pointer) {
            Some(_) => Reply::from_json(400, &error),
            None if request.results().is_empty() => Reply::new().call("echo", json!({"count": 1})),
            None => Reply::say("Done."),
        });
        let desk = Desk::with_config(CONFIG_WITH_EVERY_FIELD).api(api.url());
        desk.run(&["run", "Hi"]).exits(0).says("so it is omitted").says("Done.");
        assert_eq!(api.requests().len(), 3, "{pointer}");
    }
}

#[tokio::test]
async fn a_rejected_version_or_default_max_tokens_falls_back() {
    let api = MockApi::with(|request| {
        let create_error = |message| Reply::http_error(400, "invalid_request_error", message);
        if request.header("anthropic-version") != Some("2023-06-01") {
            create_error("anthropic-version: not a valid version")
        } else if request.body["max_tokens"].as_u64() > Some(8192) {
            create_error("max_tokens: must be at most 8192")
        } else {
            Reply::say("Hi")
        }
    });
    Probe::new(api.url(), "").ask().await.0.unwrap();
    let error = Probe::new(api.url(), "max_tokens = 9000").ask().await.0.unwrap_err();
    assert!(error.message.contains("at most 8192"), "{error}");
}

#[tokio::test]
async fn a_field_is_sent_again_if_omitting_it_did_not_help() {
    let error = Reply::http_error(400, "invalid_request_error", "Cannot display this image");
    let api = MockApi::start([error.clone(), error, Reply::say("Hi")]);
    let probe = Probe::new(api.url(), "");
    assert_eq!(probe.ask().await.0.unwrap_err().kind, ErrorKind::Invalid);
    probe.ask().await.0.unwrap();
    assert_eq!(api.request(2).body, api.request(0).body);
}

//! From bytes to a message: framing, every kind of block and delta, and limits.

use countersign::{
    api::{Accumulated, Accumulator, Reply, Stop, StreamError},
    model::{Progress, Usage},
};
use serde_json::{Value, json};

use super::{accumulate, cut_at_random};

pub fn event(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap())
}

pub fn encode_block_start(index: usize, block: &Value) -> String {
    event(&json!({"type": "content_block_start", "index": index, "content_block": block}))
}

pub fn encode_block_delta(index: usize, delta: &Value) -> String {
    event(&json!({"type": "content_block_delta", "index": index, "delta": delta}))
}

pub fn block(index: usize, first: &Value, deltas: &[Value]) -> String {
    let deltas: String = deltas.iter().map(|change| encode_block_delta(index, change)).collect();
    encode_block_start(index, first)
        + &deltas
        + &event(&json!({"type": "content_block_stop", "index": index}))
}

pub fn text(pieces: &[&str]) -> String {
    let deltas: Vec<_> =
        pieces.iter().map(|it| json!({"type": "text_delta", "text": it})).collect();
    block(0, &json!({"type": "text", "text": ""}), &deltas)
}

pub fn call<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let delta = |piece| json!({"type": "input_json_delta", "partial_json": piece});
    let deltas: Vec<_> = pieces.into_iter().map(delta).collect();
    block(0, &json!({"type": "tool_use", "id": "t", "name": "look", "input": {}}), &deltas)
}

pub fn message(middle: &str) -> String {
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 1});
    let start = json!({"type": "message_start", "message": {"content": [], "usage": usage}});
    event(&start) + middle + &event(&json!({"type": "message_stop"}))
}

pub fn read_stream(middle: &str) -> Accumulated {
    accumulate([message(middle).as_bytes()]).unwrap().unwrap()
}

fn fault(stream: &[u8]) -> String {
    accumulate(stream.chunks(1 << 16)).unwrap_err().to_string()
}

#[test]
fn framing_makes_no_difference() {
    let plain = message(&text(&["退款 👩‍👩‍👧 ", "\u{feff}é\r\n"]));
    let framings = [
        plain.clone(),
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace("data: ", "data:").replace("event: ", "event:"),
        plain.replace("\n\n", "   \n\n\n: alive\n\nid: 7\nretry: 5\n\ndata:\n\n"),
        plain.replace(",\"index\"", ",\ndata: \"index\""),
        plain.split_inclusive('\n').filter(|line| !line.starts_with("event")).collect(),
        plain.replace("\n\n", "\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\n"),
        format!("event: future\ndata: not JSON\n\n{plain}data: [DONE]\n\n"),
    ];
    for framing in framings {
        for seed in 0..20 {
            let pieces = cut_at_random(framing.as_bytes(), seed, 1 << (seed % 10));
            let message = accumulate(pieces).unwrap().unwrap().message;
            assert_eq!(message["content"][0]["text"], "退款 👩‍👩‍👧 \u{feff}é\r\n", "{framing:?}");
        }
    }
}

#[test]
fn a_stream_that_ends_anywhere_before_its_last_byte_gives_no_message() {
    let stream = message(&call(["{\"amount\":", "5000}"]));
    for end in 0..stream.len() {
        assert_eq!(accumulate([&stream.as_bytes()[..end]]), Ok(None), "at {end}");
    }
}

#[test]
fn each_delta_changes_its_block_and_what_is_unknown_is_kept() {
    let citation = |text| json!({"type": "citations_delta", "citation": {"cited_text": text}});
    let sign = |signature| json!({"type": "signature_delta", "signature": signature});
    let search = json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let whole = json!({"type": "tool_use", "id": "t", "name": "a", "input": {"n": 1}, "caller": 2});
    let (future, hidden) =
        (json!({"type": "future", "x": [1]}), json!({"type": "redacted_thinking"}));
    let blocks = [
        (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            vec![json!({"type": "thinking_delta", "thinking": "Hm."}), sign("old"), sign("new")],
            json!({"type": "thinking", "thinking": "Hm.", "signature": "new"}),
        ),
        (
            json!({"type": "text", "text": "A", "citations": null}),
            vec![citation("x"), json!({"type": "text_delta", "text": "B"}), citation("y")],
            json!({"type": "text", "text": "AB", "citations": [{"cited_text": "x"}, {"cited_text": "y"}]}),
        ),
        (
            search,
            vec![json!({"type": "input_json_delta", "partial_json": "{\"query\": \"q\"}"})],
            json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}}),
        ),
        (
            json!({"type": "compaction", "content": "old"}),
            vec![json!({"type": "compaction_delta", "content": null, "encrypted_content": "e"})],
            json!({"type": "compaction", "content": null, "encrypted_content": "e"}),
        ),
        (whole.clone(), vec![json!({"type": "input_json_delta", "partial_json": ""})], whole),
        (future.clone(), vec![json!({"type": "future_delta", "text": "skipped"})], future),
        (hidden.clone(), vec![], hidden),
    ];
    let stream = blocks.iter().enumerate().map(|(at, (first, deltas, _))| block(at, first, deltas));
    let Accumulated { message, broken_inputs, .. } = read_stream(&stream.collect::<String>());
    assert_eq!(message["content"], blocks.into_iter().map(|it| it.2).collect::<Value>());
    assert_eq!(broken_inputs, []);
}

#[test]
fn progress_comes_as_the_bytes_do() {
    let stream = message(&text(&["One", " two"]));
    let (first, second) = stream.split_at(stream.find(" two").unwrap());
    let mut accumulator = Accumulator::default();
    let mut texts = |bytes: &str| {
        accumulator.push(bytes.as_bytes()).unwrap();
        let texts = accumulator.progress().filter_map(|progress| match progress {
            Progress::Text { text, .. } => Some(text),
            _ => None,
        });
        texts.collect::<Vec<_>>()
    };
    assert_eq!([texts(first), texts(second)], [["One"], [" two"]]);
}

#[test]
fn usage_is_a_running_total() {
    let update = |usage| event(&json!({"type": "message_delta", "delta": {}, "usage": usage}));
    let updates = update(json!({"output_tokens": 7, "cache_read_input_tokens": 0}))
        + &update(json!({
            "input_tokens": 30, "output_tokens": 9, "cache_read_input_tokens": null,
            "server_tool_use": {"web_search_requests": 2},
        }));
    let expected = Usage {
        input_tokens: 30,
        output_tokens: 9,
        cache_creation_input_tokens: 0,
        cache_read_input_tokens: 5,
        web_search_requests: 2,
    };
    assert_eq!(Reply::new(read_stream(&updates), "asked").usage, expected);
}

#[test]
fn context_size_is_not_the_sum_over_server_tool_iterations() {
    let get_context_tokens = |content: &str, usage: &Value| {
        let update = event(&json!({"type": "message_delta", "delta": {}, "usage": usage}));
        Reply::new(read_stream(&format!("{content}{update}")), "asked").context_tokens
    };
    let mut usage = json!({"input_tokens": 90_000, "output_tokens": 300});
    assert_eq!(get_context_tokens("", &usage), 90_305);

    let result = json!({"type": "web_search_tool_result", "content": "x".repeat(40_000)});
    let search = block(0, &result, &[]);
    assert!((10_000..11_000).contains(&get_context_tokens(&search, &usage)));

    usage["iterations"] = json!([
        {"type": "message", "input_tokens": 20_000, "output_tokens": 100},
        {"type": "message", "input_tokens": 1000, "cache_read_input_tokens": 30_000, "output_tokens": 200},
        {"type": "advisor_message", "input_tokens": 7, "output_tokens": 7},
    ]);
    assert_eq!(get_context_tokens(&search, &usage), 31_200);
}

#[test]
fn every_stop_reason_is_told_apart() {
    let reasons = [
        (json!("end_turn"), Stop::Finished),
        (json!("stop_sequence"), Stop::Finished),
        (json!("tool_use"), Stop::ToolUse),
        (json!("pause_turn"), Stop::Paused),
        (json!("compaction"), Stop::Paused),
        (json!("max_tokens"), Stop::MaxTokens),
        (json!("model_context_window_exceeded"), Stop::ContextFull),
        (json!("schema_enforcement_failed"), Stop::SchemaMissed),
        (json!("refusal"), Stop::Refusal("cyber".into())),
        (json!("server_timeout"), Stop::Other("server_timeout".into())),
        (Value::Null, Stop::Other("no reason".into())),
    ];
    for (reason, stop) in reasons {
        let details = json!({"category": "cyber", "explanation": null});
        let delta = json!({"stop_reason": reason, "stop_details": details});
        let message = read_stream(&event(&json!({"type": "message_delta", "delta": delta})));
        assert_eq!(Reply::new(message, "asked").stop, stop);
    }
}

#[test]
fn arguments_are_taken_exactly_or_not_at_all() {
    let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    let exact = ["{\"n\":18446744073709551615}", "{\"n\":1e+30}", "{\"n\":59.9}", &nested(64)];
    for input in exact {
        assert_eq!(read_stream(&call([input])).message["content"][0]["input"].to_string(), input);
    }
    let refused = [
        ("{\"amount\": 50", "EOF"),
        ("{\"amount\": 5} {}", "trailing"),
        ("[1]", "expected a map"),
        ("{\"parcels\": [9400111899223100012345]}", "send it as a string"),
        (&nested(65), "64 levels"),
        (&nested(100_000), "recursion limit"),
    ];
    for (input, why) in refused {
        let Accumulated { message, broken_inputs, .. } = read_stream(&call([input]));
        assert_eq!(message["content"][0]["input"], json!({}));
        assert!(broken_inputs[0].1.contains(why), "{broken_inputs:?}");
    }
    let unstopped =
        encode_block_start(0, &json!({"type": "tool_use", "id": "t", "name": "a", "input": {}}));
    assert!(read_stream(&unstopped).broken_inputs[0].1.contains("cut off"));
}

#[test]
fn damage_is_an_error_and_never_a_shorter_reply() {
    let piece = json!({"type": "input_json_delta", "partial_json": "{"});
    let create_call = |id| json!({"type": "tool_use", "id": id, "name": "look"});
    let deep = (0..110).fold(json!(1), |inner, _| json!([inner]));
    let damaged = [
        (encode_block_delta(3, &piece), "no call started"),
        (text(&["a"]) + &encode_block_delta(0, &piece), "no call started"),
        (
            encode_block_start(0, &create_call("a"))
                + &encode_block_delta(0, &piece)
                + &encode_block_start(0, &create_call("b")),
            "started again",
        ),
        (text(&["a", "b"]).replace("\"b\"", "\"b"), "not JSON"),
        (encode_block_start(0, &json!({"type": "tool_use", "id": "t"})), "no name"),
        (encode_block_start(0, &json!({"type": "future", "deep": deep})), "100 levels"),
    ];
    for (middle, why) in damaged {
        let fault = fault(message(&middle).as_bytes());
        assert!(fault.contains(why), "{fault}");
    }
    let mut bytes = message(&text(&["é"])).into_bytes();
    bytes.retain(|byte| *byte != 0xc3);
    assert_eq!(accumulate([&bytes[..]]), Err(StreamError::NotUtf8));
}

// At these sizes a cost that grew with the square would take hours.

#[test]
fn a_megabyte_of_arguments_streams_in_small_pieces() {
    let input = json!({"note": "x".repeat(1 << 20)});
    let written = input.to_string();
    let pieces = written.as_bytes().chunks(100).map(|piece| str::from_utf8(piece).unwrap());
    assert_eq!(read_stream(&call(pieces)).message["content"][0]["input"], input);
}

#[test]
fn one_huge_event_arrives_in_small_chunks() {
    let huge = "x".repeat(4 << 20);
    let stream = message(&text(&[&huge]));
    let message = accumulate(stream.as_bytes().chunks(16)).unwrap().unwrap().message;
    assert_eq!(message["content"][0]["text"], huge);
}

#[test]
fn a_line_without_end_is_refused_at_the_limit() {
    let endless = std::iter::repeat(&[b'x'; 1 << 12][..]);
    assert_eq!(accumulate(endless), Err(StreamError::TooLarge));
}

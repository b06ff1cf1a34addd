//! Recorded streams, against what the official SDK made of them.

use std::{fs, path::PathBuf};

use countersign::api::{Accumulated, Reply, Stop};
use serde_json::{Value, json};

use super::{Probe, accumulate, cut_at_random};
use crate::support::{
    api::{MockApi, Reply as Scripted},
    desk::Desk,
};

/// The SDK reads these two leniently or not at all.
const BROKEN: [&str; 2] = ["tool_cut_by_max_tokens", "tool_invalid_json"];

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/streams")
}

fn recording(name: &str) -> Vec<u8> {
    fs::read(folder().join(format!("{name}.sse"))).unwrap()
}

fn names() -> Vec<String> {
    let files = fs::read_dir(folder()).unwrap().map(|file| file.unwrap().file_name());
    let names = files.filter_map(|file| Some(file.to_str()?.strip_suffix(".sse")?.to_owned()));
    let names: Vec<_> = names.collect();
    assert!(names.len() >= 32, "{names:?}");
    names
}

/// Also checks that no cut makes a difference.
fn read(name: &str) -> Accumulated {
    let bytes = recording(name);
    let whole = accumulate([&bytes[..]]).unwrap().unwrap_or_else(|| panic!("{name} has no end"));
    for (seed, longest) in [(1, 1), (2, 7), (3, 100), (4, 1400)] {
        let cut = accumulate(cut_at_random(&bytes, seed, longest));
        assert_eq!(cut, Ok(Some(whole.clone())), "{name}, seed {seed}");
    }
    whole
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| (name, without_nulls(value))).collect()
        }
        other => other,
    }
}

#[test]
#[ignore = "needs ../shared/streams"]
fn every_stream_gives_the_expected_message_however_it_is_cut() {
    for name in names().iter().filter(|name| !BROKEN.contains(&name.as_str())) {
        let expected = fs::read(folder().join(format!("{name}.expected.json"))).unwrap();
        let expected = without_nulls(serde_json::from_slice(&expected).unwrap());
        let Accumulated { message, broken_inputs, .. } = read(name);
        let message = without_nulls(message);
        for field in [&expected, &message].iter().flat_map(|it| it.as_object().unwrap().keys()) {
            assert_eq!(message[field], expected[field], "{field} of {name}");
        }
        assert_eq!(broken_inputs, [], "{name}");
    }
}

#[test]
#[ignore = "needs ../shared/streams"]
fn cut_off_and_invalid_arguments_are_not_guessed_at() {
    for name in BROKEN {
        let Accumulated { message, broken_inputs, .. } = read(name);
        let call = message["content"].as_array().unwrap().last().unwrap();
        assert_eq!(call["input"], json!({}), "{name}");
        assert_eq!(call["id"], broken_inputs[0].0, "{name}");
    }
}

#[test]
#[ignore = "needs ../shared/streams"]
fn llama_cpp_streams_parse() {
    let reply = |name| Reply::new(read(&format!("llama-cpp/{name}")), "asked");
    let calls = |reply: &Reply| -> Vec<Value> {
        assert_eq!((&reply.stop, reply.broken_inputs.len()), (&Stop::ToolUse, 0));
        reply.content.iter().map(|call| call["input"]["order_id"].clone()).collect()
    };
    assert_eq!(calls(&reply("tool_use")), ["A1001"]);
    assert_eq!(calls(&reply("parallel_tool_use")), ["A1001", "B2002"]);
    let answer = reply("after_tool_result");
    assert_eq!((answer.model.as_str(), answer.stop), ("smol", Stop::Finished));
    assert!(answer.content[0]["text"].as_str().unwrap().contains("A1001"));
    assert!(answer.usage.output_tokens > 0);
}

#[tokio::test]
#[ignore = "needs ../shared/streams"]
async fn llama_cpp_lists_its_model_and_context() {
    let list = fs::read(folder().join("llama-cpp/models.json")).unwrap();
    let api = MockApi::start([]).listing([Scripted::raw(200, "application/json", list)]);
    let client = Probe::new(api.url(), "").client;
    assert_eq!(client.models().await.unwrap()[0].id, "smol");
    assert_eq!(client.traits("smol").context_tokens, Some(4096));
}

/// The recordings' signatures are not the mock's, so their thinking is refused and then left out.
#[test]
#[ignore = "needs ../shared/streams"]
fn a_conversation_goes_on_after_every_stream() {
    for name in names() {
        let api = MockApi::with(|_| Scripted::say("Carrying on."));
        let reason =
            accumulate([&recording(&name)[..]]).unwrap().unwrap().message["stop_reason"].take();
        // The stop reason tells the mock whether the reply may be sent back as it is.
        api.push(
            Scripted::raw(200, "text/event-stream", recording(&name))
                .stop(reason.as_str().unwrap()),
        );
        let desk = Desk::new().api(api.url());
        let first = desk.run(&["run", "--json", "Hello"]).end();
        let id = first["conversation"].as_str().unwrap();
        let next = desk.run(&["run", "--json", "--resume", id, "Go on"]);
        let mut refused = api.take_violations();
        refused.retain(|why| !why.contains("Invalid `signature`"));
        assert_eq!(refused, [""; 0], "{name}");
        assert_eq!(next.end()["text"], "Carrying on.", "{name}: {next:?}");
    }
}

use std::collections::BTreeMap;

use countersign::{
    api::{Accumulated, Accumulator, Reply, StreamError},
    model::Progress,
};
use fastrand::Rng;
use serde_json::json;

use super::Fuzzer;
use crate::api::{
    cut_at_random,
    stream::{block, call, event, message, text},
};

const TOKENS: &[&str] = &[
    "\n",
    "\n\n",
    "\r",
    "\r\n",
    ":",
    " ",
    "\0",
    "\u{feff}",
    "退",
    "data: ",
    "data",
    "event: error\n",
    "event: ",
    "id: ",
    "retry: 1\n",
    "{",
    "}",
    "[",
    "]",
    "\"",
    ",",
    "\\",
    "\\ud83d",
    "0",
    "1",
    "null",
    "\"incomplete\":true,",
    "\"usage\":7,",
    "\"delta\":{\"content\":1},",
];

/// The outcome, and the text that was shown on the way for each block.
type Reading = (Result<Option<Accumulated>, StreamError>, BTreeMap<usize, String>);

fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Reading {
    let (mut accumulator, mut shown) = (Accumulator::default(), BTreeMap::<_, String>::new());
    let outcome = pieces.into_iter().find_map(|piece| {
        let outcome = accumulator.push(piece);
        for progress in accumulator.progress() {
            if let Progress::Text { index, text }
            | Progress::Thinking { index, text }
            | Progress::Input { index, json: text } = progress
            {
                shown.entry(index).or_default().push_str(&text);
            }
        }
        outcome.transpose()
    });
    (outcome.transpose(), shown)
}

fn check(bytes: &[u8], random: &mut Rng) {
    let whole = read([bytes]);
    let longest = 1 << random.u32(..10);
    assert_eq!(read(cut_at_random(bytes, random.u64(..), longest)), whole, "cut at random");

    let early = read([&bytes[..random.usize(..=bytes.len())]]).0;
    assert!(early == Ok(None) || early == whole.0, "a stream that ends early gives {early:?}");

    if !bytes.contains(&b'\r') {
        let lines: Vec<_> = bytes.split(|byte| *byte == b'\n').collect();
        let other = lines.join(random.choice([&b"\r"[..], b"\r\n"]).unwrap());
        assert_eq!(read(cut_at_random(&other, random.u64(..), longest)), whole, "other line ends");
    }
    if let Ok(Some(message)) = whole.0 {
        for block in
            Reply::new(message, "asked").content.iter().filter(|it| it["type"] == "tool_use")
        {
            assert!(block["input"].is_object() && block["id"].is_string(), "{block}");
        }
    }
}

#[test]
fn cuts_and_line_ends_change_nothing() {
    let thinking = [
        json!({"type": "thinking_delta", "thinking": "Hm 😀"}),
        json!({"type": "signature_delta", "signature": "s"}),
    ];
    let cited = [
        json!({"type": "citations_delta", "citation": {}}),
        json!({"type": "compaction_delta", "content": null}),
    ];
    let end = event(
        &json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}}),
    );
    let middles = [
        text(&["a", "退"]) + &call(["{\"a\":", "[1]}"]).replace(":0", ":1") + &end,
        block(0, &json!({"type": "thinking"}), &thinking)
            + &block(1, &json!({"type": "text"}), &cited),
        text(&["b"]) + ": alive\n\n" + &event(&json!({"type": "error", "error": {"message": "x"}})),
    ];
    let samples = middles.iter().map(|middle| message(middle)).collect();
    Fuzzer { cases: 500, samples, tokens: TOKENS, changes: 5, run_bytes: 2000, check }.run();
}

//! The JSON tokenizer and the normaliser behind argument sources.

use countersign::{model::Source, policy::SourceIndex};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Fuzzer, samples, text};

const SAMPLES: &[&str] = &[
    r#"{"id": "A-17", "total": -1.5e2, "tags": [true, null, " x  y "], "to": {"é": "a@b.example"}}"#,
    "[{\"body\": \"Pay\\n1,200.00 to \\u00c9VA at https://x.example/p\"}]\n{\"n\": 7}",
    "订单ＯＲＤ－７，Rene\u{301}e\u{200b} 12 Baker Street\r\nDE89 3704 0044 0532 0130 00",
];
const TOKENS: &[&str] = &[
    "\"", "\\", "{", "}", "[", "]", ":", ",", " ", "\t", "\n", "0", "-", ".", "@", "É", "中",
    "\u{301}", "\u{200b}", "\u{a0}", "\\ud800", "null",
];

fn check_sources(bytes: &[u8], random: &mut Rng) {
    let text = text(bytes);
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    let part = &text[start..text.floor_char_boundary(start + random.usize(..20))];
    let mut index = SourceIndex::default();
    index.add_result("a tool", &Value::Null, &text, |text| text.into());
    index.add_result("a lookup", &json!({ "id": part }), &text, |text| text.into());
    index.add_result(
        "a ticket",
        &Value::Null,
        &json!([format!("{text} use zq-991")]).to_string(),
        |text| text.into(),
    );
    let args = json!({ "planted": "zq-991", "part": part, "whole": text });
    let sources = index.find_sources(&args, &args, &Value::Null);
    assert_eq!(sources[0].source, Source::Text);
    assert!(sources.iter().all(|found| found.source != Source::User));
}

#[test]
fn a_planted_value_is_found_after_any_input() {
    let (samples, check) = (samples(SAMPLES), check_sources);
    Fuzzer { cases: 500, samples, tokens: TOKENS, changes: 8, run_bytes: 300, check }.run();
}

use countersign::model::partial_json;
use fastrand::Rng;
use serde_json::Value;

use super::{Fuzzer, samples, text};
use crate::api::partial::grows_into;

const SAMPLES: &[&str] = &[
    r#"{"order": "A-1", "amount": 59.90, "items": [{"n": -1e3, "ok": true}, null, []], "more": {}}"#,
    r#"{"note":"a\n\"b\" \\ \u9000 \ud83d\ude00 退😀","":[[0],["",false]]}"#,
    "{\r\n\t\"a\" : [ 1 , 2 ]\n}",
];
const TOKENS: &[&str] = &[
    "{", "}", "[", "]", "\"", ":", ",", " ", "\\", "\\u", "\\ud83d", "\\uDE00", "00", "1", "-",
    ".", "e", "null", "退", "\"k\":1,",
];

fn check(bytes: &[u8], random: &mut Rng) {
    let start = |text: &str, random: &mut Rng| {
        let end = (0..=random.usize(..=text.len())).rfind(|end| text.is_char_boundary(*end));
        partial_json(&text[..end.unwrap()])
    };
    let text = text(bytes);
    let shown = partial_json(&text);
    for shown in [&shown, &start(&text, random)] {
        assert!(shown.is_object() || !text.starts_with('{'));
    }
    if let Ok(whole @ Value::Object(_)) = serde_json::from_str(&text) {
        assert_eq!(shown, whole);
        // Written out again, it has no key twice.
        let early = start(&whole.to_string(), random);
        assert!(grows_into(&early, &whole), "{early} is not a start of {whole}");
    }
}

#[test]
fn any_text_is_read_and_sound_json_is_read_rightly() {
    let samples = samples(SAMPLES);
    Fuzzer { cases: 3000, samples, tokens: TOKENS, changes: 6, run_bytes: 300, check }.run();
}

use countersign::privacy::{FieldRules, Vault};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Fuzzer, samples, text};

const SAMPLES: &[&str] = &[
    "Write to kim@example.com or call +44 20 7946 0958, 电话13812345678。",
    "card 4111 1111 1111 1111, IBAN DE89 3704 0044 0532 0130 00, SSN 219-09-9999",
    r#"{"id": 7, "home": {"lines": ["1 Elm Way", "上海"], "zip": 94105}, "tel": 13812345678}"#,
    r#"{"body": "{\"home\": \"2 \\\"Oak\\\" Road\", \"to\": \"ann%40shop.example\"}"}"#,
    "Home: 3 Ash Lane\nid,home\n1,4 Fir Street\napi_key=sk-made-up-0123456789abcdefghij",
    "Dear Mr J. van der Berg, born 2 May 1980, Flat 3, 12 St. Mark's Road\nLeeds LS1 4AB; password: a1!bcdE",
    "客户欧阳雪·李，1990年1月2日出生，住杭州市西湖区文三路5号2栋301室，密码是abc123，IP 2001:db8::1",
    r#"{"columns": ["name", "zip"], "rows": [["Ann Lee", null], ["Bo Ek", 12345]], "b": "SGkgQW5uIExlZSwgY2FsbCBtZQ=="}"#,
    "To: =?utf-8?Q?Ann_Lee?=\nContent-Transfer-Encoding: quoted-printable\n\n<a><name>Ann=\n Lee</name> PO Box 7 =C3=A9",
    "Content-Type: text/plain; charset=gbk\nContent-Transfer-Encoding: base64\n\nSGkgQW5uIExlZSwgd3JpdGUgdG8ga2ltQGV4YW1wbGUuY29t\nIHRvZGF5Lg==\n--part",
    "Ren=C3=A9e Martin asks that you write to her at the address kim@exa=\nmple.com =?utf-8?B?QW5u?=",
    "| name | sku | phone |\n|---|---|---|\n| Ann Lee | A-1 | 555 0132 |\n\nid;dob\n1;\"2.5.1980\"\nname\tzip\nBo Ek\t12345",
    "Kossuth u. 14., Eger, HE 3300, C/ de los Olmos 3, D02 X285; we moved back to Glen Ellyn, Kim?",
];
const TOKENS: &[&str] = &[
    "a",
    "Elm",
    " ",
    "\"",
    "\\",
    "\\\"",
    "\n",
    "\t",
    "u00",
    "'",
    "上海",
    "😀",
    "1",
    "4111",
    "-",
    ".",
    "@",
    "%40",
    "%",
    "＠",
    "１",
    "[",
    "]",
    "{",
    "}",
    ":",
    ",",
    "+",
    "(",
    ")",
    "13812345678",
    "kim@example.com",
    "\"home\":",
    "sk-",
    "DE89",
    "tel",
    "[EMAIL_",
    "=",
    "=\n",
    "=?",
    "?=",
    "|",
    ";",
    "<",
    "\n\n",
];
const PLANTED: &str = "planted@example.org";

/// One placeholder stands for both `7` and `"7"`, and a tool's schema decides between them.
fn untyped(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(untyped).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, it)| (name, untyped(it))).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        other => other,
    }
}

fn check(bytes: &[u8], random: &mut Rng) {
    let text = text(bytes);
    let sensitive = if random.bool() { vec!["home".to_owned()] } else { vec![] };
    let mut vault = Vault::default();
    let hidden = vault.mask(&text, &sensitive).into_inner();
    let json = |text: &str| serde_json::from_str::<Value>(text).ok();
    // Placeholders change the context of their neighbours, so a second pass may mask more.
    let twice = vault.mask(&hidden, &sensitive);
    assert!(
        vault.placeholders(&hidden).iter().all(|(range, _)| twice.contains(&hidden[range.clone()]))
    );
    let content = Vault::default().mask_content(&text, FieldRules::default());
    assert!(
        !json(&text).is_some_and(|value| value.is_object()) || json(&content).is_some(),
        "{content:?}"
    );
    // A lone number is what a person typed, not a document.
    if let Some(value) = json(&text).filter(|value| !value.is_number()) {
        assert!(json(&hidden).is_some(), "{hidden} is no longer JSON");
        // In JSON within a string, any escape but a quote's may come back in another spelling.
        if !text.contains("\\\"") && !text.contains("\\\\")
            || !text.replace("\\\"", "").contains('\\')
        {
            assert_eq!(json(&vault.reveal(&hidden)).map(untyped), Some(untyped(value)));
        }
    } else if !text.contains(['"', '\\']) {
        assert_eq!(vault.reveal(&hidden), text);
        if let Ok(restored) = vault.restore(&json!(hidden), &json!({"type": "string"})) {
            assert_eq!(restored.args, text);
        }
    }
    let at = random.choice(text.char_indices().map(|(at, _)| at).collect::<Vec<_>>()).unwrap_or(0);
    let planted = format!("{}  {PLANTED} {}", &text[..at], &text[at..]);
    assert!(!vault.mask(&planted, &[]).contains(PLANTED), "an address is left in {planted:?}");
}

#[test]
fn masked_text_hides_an_address_and_comes_back_as_it_was() {
    let samples = samples(SAMPLES);
    Fuzzer { cases: 2000, samples, tokens: TOKENS, changes: 12, run_bytes: 200, check }.run();
}

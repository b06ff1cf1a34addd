//! Results on their way out: exact numbers, no secrets, and cuts that masking can live with.

use countersign::tools::{Outcome, Part};
use serde_json::{Value, json};

use super::bench::{Bench, TOKEN};
use crate::support::outcome::Expect;

async fn printed(output: &str, cap: usize, then: &str) -> Outcome {
    let source = format!(
        "[tools.t]\ndescription = 't'\nrisk = 'low'\ncommand = ['sh', '-c', 'cat out; {then}']\n\
         env = ['API_TOKEN']\nmax_output_bytes = {cap}"
    );
    Bench::with_files(&source, &[("out", output)]).run("t", json!({})).await
}

#[tokio::test]
async fn json_is_parsed_only_if_nothing_changes() {
    let plain =
        printed("\u{feff}{\"a\": [1, 2.5],\r\n \"b\": \"caf\\u00e9 \\\" x\"}\r\n", 1000, "").await;
    assert_eq!(plain.json(), json!({"a": [1, 2.5], "b": "café \" x"}));
    for exact in
        [r#"{"paid": 59.90}"#, "[12345678901234567890123]", r#"{"a": 1, "a": 2}"#, "[1e999]", "42"]
    {
        assert_eq!(printed(exact, 1000, "").await.parts(), [Part::Text(exact.into())]);
    }
}

#[tokio::test]
async fn secrets_are_removed_in_any_spelling_and_before_the_cut() {
    let escaped = TOKEN.replace('é', "\\u00e9").replace('/', "\\/");
    for output in [format!("got {TOKEN}"), format!(r#"{{"t": "{escaped}", "n": 1.50}}"#)] {
        let text = printed(&output, 1000, "").await.text();
        assert!(text.contains("${API_TOKEN}") && !text.contains("9fQ2"), "{text}");
    }
    printed(TOKEN, 1000, "exit 1").await.failed("${API_TOKEN}");
    let many = printed(&format!("see {TOKEN} ").repeat(500), 1000, "").await.text();
    assert!(!many.contains("tok-"), "{many}");
}

#[tokio::test]
async fn cut_json_keeps_its_shape_names_and_numbers() {
    let row = r#"{"id": 12345678901234567890123, "paid": 59.90}"#;
    let (rows, note) = (vec![row; 5000].join(","), "long words ".repeat(5000));
    let output = format!(r#"{{"rows": [{rows}], "address": "{note}", "total": 5000}}"#);
    let parts = printed(&output, 2000, "").await.parts();
    let [Part::Text(kept), Part::Text(said)] = &parts[..] else { panic!("{parts:?}") };
    assert!(kept.len() <= 2100 && kept.contains(r#"{"id":12345678901234567890123,"paid":59.90}"#));
    let value: Value = serde_json::from_str(kept).unwrap();
    let (mark, whole) = value["rows"].as_array().unwrap().split_last().unwrap();
    assert_eq!(*mark, format!("[… {} more items cut]", 5000 - whole.len()));
    assert!(value["address"].as_str().unwrap().ends_with("[… cut]"));
    assert_eq!(value["total"], 5000);
    assert!(said.contains("was cut"));
}

#[tokio::test]
async fn no_cut_leaves_part_of_a_card_account_or_address() {
    let pieces = [
        "4111 1111 1111 1111",
        "GB29 NWBK 6016 1331 9268 19",
        "+1 (555) 010-0199",
        "someone.long@mail.example",
    ];
    let line = pieces.map(|piece| format!("then {piece} ")).concat();
    for shift in 0..line.len() {
        let text = format!("{} {}", "a".repeat(shift), line.repeat(30));
        let output = if shift % 2 == 0 { text } else { json!({ "note": text }).to_string() };
        let result = printed(&output, 1000, "").await.text();
        let kept = result.split("[… cut]").next().unwrap();
        let rest = pieces.iter().fold(kept.to_owned(), |rest, piece| rest.replace(piece, ""));
        assert!(kept.len() > 900 && kept.len() <= 1000, "{kept}");
        assert!(!rest.contains(|c: char| c.is_numeric() || "GNs".contains(c)), "{kept}");
    }
}

#[tokio::test]
async fn any_json_is_still_json_within_its_cap() {
    fn junk(random: &mut fastrand::Rng, depth: u32) -> Value {
        let count = [0, 1, 3, 40][random.usize(..4)];
        match random.u8(..if depth == 0 { 3 } else { 5 }) {
            0 => random.i64(..).into(),
            1 => "é\"\n 返金 word ".repeat(count * 3).into(),
            2 => Value::Null,
            3 => (0..count).map(|_| junk(random, depth - 1)).collect(),
            _ => (0..count).map(|n| (format!("field{n}"), junk(random, depth - 1))).collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(7);
    let deep = (0..100).fold(json!("word ".repeat(999)), |inner, _| json!([inner]));
    let values: Vec<_> =
        (0..60).map(|_| json!([junk(&mut random, 3), junk(&mut random, 2)])).collect();
    for value in values.into_iter().chain([deep]) {
        let cap = random.usize(1000..4000);
        let kept = printed(&value.to_string(), cap, "").await.json();
        assert!(kept.to_string().len() <= cap * 5 / 4, "{cap}: {kept}");
        assert_eq!(kept == value, value.to_string().len() <= cap);
    }
}

#[tokio::test]
async fn a_long_error_keeps_its_start_and_its_last_lines() {
    let output = format!("Traceback\n{}KeyError: order", "  in some function\n".repeat(9000));
    let why = printed(&output, 3000, "exit 1").await.failed("Traceback");
    assert!(why.ends_with("KeyError: order") && why.contains("[… cut]") && why.len() <= 3000);
}

#[tokio::test]
async fn a_huge_result_is_cut() {
    let text = printed(&"x".repeat(20_000_000), 1000, "").await.text();
    assert!(text.starts_with("xxx") && text.contains("20000000 bytes") && text.len() < 1300);
}

#[tokio::test]
async fn text_with_no_spaces_keeps_its_start() {
    for piece in ["电话13812345678", "13812345678,", "9fQ2xZ7Lm41aB"] {
        let text = printed(&piece.repeat(500), 2000, "").await.text();
        let (kept, _) = text.split_once(" [… cut]").unwrap();
        assert!(kept.len() > 1900, "{text}");
        assert_eq!(kept.matches("138").count(), kept.matches("13812345678").count());
    }
}

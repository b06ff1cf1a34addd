//! Showing arguments that are still streaming.

use countersign::model::partial_json;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

fn objects() -> impl Strategy<Value = Value> {
    let text = "[a-c \"\\\\\n{},:退😀\u{1}]{0,6}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e6..1e6).prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    let object =
        move |inner| prop::collection::btree_map(text, inner, 0..4).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(3, 16, 4, move |inner| {
        let array = prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from);
        prop_oneof![array, object(inner)]
    });
    object(value.boxed())
}

/// Whether `later` can come of `early` by adding to it.
pub fn grows_into(early: &Value, later: &Value) -> bool {
    match (early, later) {
        (Value::String(early), Value::String(later)) => later.starts_with(early),
        (Value::Array(early), Value::Array(later)) => {
            early.len() <= later.len() && early.iter().zip(later).all(|(a, b)| grows_into(a, b))
        }
        (Value::Object(early), Value::Object(later)) => {
            early.iter().all(|(name, a)| later.get(name).is_some_and(|b| grows_into(a, b)))
        }
        _ => early == later,
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn what_is_shown_only_grows_and_ends_as_the_whole(whole in objects()) {
        let escaped = whole.to_string().replace('😀', "\\ud83d\\ude00").replace('退', "\\u9000");
        for text in [whole.to_string(), format!("{whole:#}"), escaped] {
            let mut shown = json!({});
            for end in (0..=text.len()).filter(|end| text.is_char_boundary(*end)) {
                let next = partial_json(&text[..end]);
                prop_assert!(grows_into(&shown, &next), "{shown} became {next}");
                shown = next;
            }
            prop_assert_eq!(&shown, &whole);
        }
    }
}

#[test]
fn a_number_is_held_back_until_it_has_ended() {
    assert_eq!(partial_json(r#"{"id": "ORD-1", "amount": 50"#), json!({"id": "ORD-1"}));
    assert_eq!(partial_json(r#"{"amount": 5000, "id": "OR"#), json!({"amount": 5000, "id": "OR"}));
}

#[test]
fn deep_and_long_text_is_read_in_one_pass() {
    assert!(partial_json(&"[".repeat(1 << 20)).to_string().len() < 200);
    let long = format!("{{\"ids\": [{}", "1,".repeat(200_000));
    assert_eq!(partial_json(&long)["ids"].as_array().unwrap().len(), 200_000);
}

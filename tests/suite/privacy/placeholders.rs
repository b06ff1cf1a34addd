//! The way back from a placeholder.

use countersign::privacy::{Vault, settled_len};
use serde_json::json;

use super::masked;

#[test]
fn invented_altered_and_foreign_placeholders_are_refused() {
    let (vault, own) = masked("kim@example.com", &[]);
    let (_, foreign) = masked(r#"{"home":"1 Elm Way"}"#, &["home"]);
    let altered = [
        own.to_lowercase(),
        own.to_uppercase(),
        own.replace('_', "\\_"),
        own.replace('_', "-"),
        own.replace(['[', ']'], ""),
        own[..9].into(),
    ];
    for text in altered.into_iter().chain([
        foreign,
        "to [EMAIL_1]".into(),
        "[EMAIL]".into(),
        "[NATIONAL_ID_2]".into(),
    ]) {
        assert!(vault.restore(&json!({ "to": [text] }), &json!({})).is_err(), "{text}");
    }
    for text in
        ["[ORDER_123]", "[note]", "[card declined]", "EMAIL_FROM", "a[card_type]", "[SKU_ab12cd]"]
    {
        assert_eq!(vault.restore(&json!(text), &json!({})).unwrap().args, text);
    }
}

#[test]
fn the_schema_decides_between_a_number_and_a_string() {
    let (vault, phone) = masked("13812345678", &[]);
    let schema = json!({
        "properties": {"n": {"type": "array", "items": {"$ref": "#/$defs/n"}}, "s": {"type": "string"}},
        "$defs": {"n": {"anyOf": [{"type": ["integer", "null"]}, {"$ref": "#/$defs/n"}]}},
    });
    let restored =
        vault.restore(&json!({"n": [phone], "s": phone, "free": phone}), &schema).unwrap();
    assert_eq!(
        restored.args,
        json!({"n": [13_812_345_678_u64], "s": "13812345678", "free": "13812345678"})
    );
    assert_eq!(restored.kinds, ["phone"]);
}

#[test]
fn a_streamed_placeholder_is_never_shown_in_part() {
    let (vault, text) = masked("写信给kim@example.com [sic] 吧", &[]);
    let whole = vault.reveal(&text);
    for (cut, _) in text.char_indices() {
        assert!(whole.starts_with(&*vault.reveal(&text[..settled_len(&text[..cut])])));
    }
    assert_eq!(settled_len("see [note"), 9);
    assert_eq!(vault.placeholders(&text), [(9..23, "kim@example.com")]);
}

#[test]
fn a_full_vault_keeps_every_value_apart() {
    let mut vault = Vault::default();
    let rows: Vec<_> = (0..25_000).map(|n| json!({ "home": format!("{n} Elm Way") })).collect();
    let text = json!(rows).to_string();
    let masked = vault.mask(&text, &["home".into()]);
    assert_eq!(vault.values().len(), 25_000);
    assert_eq!(vault.reveal(&masked), text);
}

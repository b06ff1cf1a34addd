//! Sensitive fields, and values that recur.

use countersign::privacy::Vault;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{check, masked, sketch};

#[test]
fn everything_under_a_sensitive_field_is_masked() {
    let document = json!({"rows": [{"id": 7, "Home": {"lines": ["1 Elm Way", ""], "zip": 94105, "let": true, "flat": null}}]});
    let expected = r#"{"rows":[{"id":7,"Home":{"lines":["<home>",""],"zip":"<home>","let":"<home>","flat":null}}]}"#;
    check(&document.to_string(), &["home"], expected);
    let (vault, text) = masked(&format!("{document:#}"), &["home"]);
    assert_eq!(vault.reveal(&text), format!("{document:#}"));
    let mut vault = Vault::default();
    let tree = vault.mask_json(&document, &["home".into()]);
    assert_eq!(sketch(&vault, &tree.to_string()), expected);
    assert_eq!(vault.reveal_json(&tree), document);
}

#[test]
fn fields_are_found_in_json_that_is_cut_off_nested_or_amid_prose() {
    let home = &["home"];
    check(
        r#"HTTP 400: 5" off {"home" : "1 Elm Way", "n": 2} sorry"#,
        home,
        r#"HTTP 400: 5" off {"home" : "<home>", "n": 2} sorry"#,
    );
    check(
        "{\"home\": [\"1 Elm\", \"Spri\n[500 bytes cut]",
        home,
        "{\"home\": [\"<home>\", \"<home>\n[500 bytes cut]",
    );
    check(
        r#"{"body":"{\"home\":\"1 \\\"Elm\\\"\",\"n\":2}"}"#,
        home,
        r#"{"body":"{\"home\":\"<home>\",\"n\":2}"}"#,
    );
    check(r#"{"body":"{\"home\":94105}"}"#, home, r#"{"body":"{\"home\":\"<home>\"}"}"#);
    check("{'home': '1 Elm Way', 'n': 2}", home, "{'home': '<home>', 'n': 2}");
    check(
        r#"{"\u5730\u5740": "\u4e0a\u6d77"} 寄到上海吧"#,
        &["地址"],
        r#"{"\u5730\u5740": "<地址>"} 寄到<地址>吧"#,
    );
}

#[test]
fn fields_are_found_in_labelled_lines_and_tables() {
    for (text, expected) in [
        ("Name: Kim Madeup\r\nItem: kettle\r\n", "Name: <name> <name>\r\nItem: kettle\r\n"),
        (
            "- **Address:** 1 Mock St, Testbury\n  name: 'Kim'",
            "- **Address:** <address>, <address>\n  name: '<name>'",
        ),
        (
            "name：王小明\nname: -\nname: {\nfile name: a.txt",
            "name：<name>\nname: -\nname: {\nfile name: a.txt",
        ),
        (
            "\u{feff}name,id,\"Address\"\r\nKim,7,\"1 Mock St,\r\n\"\"Rose\"\" Villa\"\r\n,8,Elm Row\r\n\r\nThanks, all",
            "\u{feff}name,id,\"Address\"\r\n<name>,7,\"<address>,\r\n<address>\"\r\n,8,<address>\r\n\r\nThanks, all",
        ),
        (
            "Here:\nid\tname\n7\tMadeup, Kim\n8\t\"Lee",
            "Here:\nid\tname\n7\t<name>, <name>\n8\t\"<name>",
        ),
        (
            "id,name\n7,Kim\n\nNorth region\n8,Lee\n\nThanks, all",
            "id,name\n7,<name>\n\nNorth region\n8,<name>\n\nThanks, all",
        ),
        ("name,id\nKim\nLee,8\n\nid,name\n9,Max", "name,id\n<name>\n<name>,8\n\nid,name\n9,<name>"),
        ("id;name\n7;Kim\n</file>", "id;name\n7;<name>\n</file>"),
        (
            "Ask for the id, name, and so on.\nThen, please, stop.",
            "Ask for the id, name, and so on.\nThen, please, stop.",
        ),
        (
            "{\"by\":[\"id\",\"name\",1]}\n{\"n\":[1,2,3]}",
            "{\"by\":[\"id\",\"name\",1]}\n{\"n\":[1,2,3]}",
        ),
    ] {
        check(text, &["name", "address"], expected);
    }
}

#[test]
fn fields_are_found_as_other_systems_write_them() {
    for form in [
        "<order><c:fullName>{}</c:fullName><id>7</id></order>",
        "<full_name kind=\"legal\"><first><![CDATA[{}]]></first></full_name>",
        "<order><full_name>{}",
        "Row(id=7, full_name='{}')",
        "{ id: 7, fullName: '{}' }",
        "| id | Full name |\n|---|---|\n| 7 | {} |",
        " id | full_name\n----+----------\n  7 | {}\n(1 row)",
        "id, full_name\n7, {}\n",
        "full_name\n{}\n",
        "Order: ORD-2024-001, Full name: {}; paid: 59.90",
        "订单：7，full_name：{}，金额：59.90",
        "full_name:\n  legal: {}\nitem: kettle",
        "Hello\nFull name:\n{}\n\nThanks",
        r#"{"customer.fullName":"{}"}"#,
        r#"{"csv":"id,full_name\n7,{}\n","paid":1.50}"#,
        r#"{"note":"full_name: {}","paid":1.50}"#,
    ] {
        let text = form.replace("{}", "Kim Madeup");
        check(&text, &["full_name"], &form.replace("{}", "<full_name>"));
    }
    check("?id=7&name=Kim+Madeup&n=1", &["name"], "?id=7&name=<name>&n=1");
    check("Usage: find <name> and more", &["name"], "Usage: find <name> and more");
}

#[test]
fn a_value_recurs_in_any_case_and_across_lines() {
    let text =
        "{\"name\":[\"José Madeup\",\"May\"]} JOSÉ MADEUP, josé\r\n madeup, MAY said; you may";
    check(
        text,
        &["name"],
        "{\"name\":[\"<name> <name>\",\"<name>\"]} <name> <name>, <name>\r\n <name>, <name> said; you may",
    );
    let (vault, masked) = masked(text, &["name"]);
    assert_eq!(vault.reveal(&masked), text);
}

#[test]
fn json_numbers_stay_valid_json() {
    check(
        r#"{"a":4111111111111111,"b":[13812345678, 13912345678.0],"c":"x, 13812345678"}"#,
        &[],
        r#"{"a":"<card>","b":["<phone>", "<phone>"],"c":"x, <phone>"}"#,
    );
}

#[test]
fn a_value_is_masked_wherever_it_recurs() {
    let (mut vault, text) = masked(r#"For Oak O'Sight: {"hint": "Oak O'Sight"}"#, &["hint"]);
    assert_eq!(sketch(&vault, &text), r#"For <hint>: {"hint": "<hint>"}"#);
    assert_eq!(vault.values().len(), 1);
    let mut resumed = Vault::default();
    resumed.extend(vault.values().to_vec());
    assert_eq!(resumed.mask("是Oak O'Sight吗", &[]), vault.mask("是Oak O'Sight吗", &[]));
    for text in ["?q=Oak%20O%27Sight&", "?q=Oak+O%27Sight&", "?q=Oak O''Sight&"] {
        let masked = vault.mask(text, &[]);
        assert_eq!(sketch(&vault, &masked), "?q=<hint>&");
        assert_eq!(vault.reveal(&masked), text);
    }
}

#[test]
fn a_long_value_recurs_whole() {
    let note = (0..100).map(|n| format!("word{n}")).collect::<Vec<_>>().join(" ");
    let (vault, text) = masked(&format!("<{note}> {}", json!({ "note": note })), &["note"]);
    assert_eq!(sketch(&vault, &text), r#"<<note>> {"note":"<note>"}"#);
    assert_eq!(vault.values().len(), 1);
}

#[test]
fn short_values_do_not_shred_other_text() {
    let rest = "1 US order ORD-2024-001 on 2024-02-20 for 2024.50 USD, Annual";
    check(
        &format!(r#"{{"p":["1","US","2024","Ann","P"]}} {rest}; Ann, 2024"#),
        &["p"],
        &format!(r#"{{"p":["<p>","<p>","<p>","<p>","<p>"]}} {rest}; <p>, <p>"#),
    );
    check(r#"kim@example.com {"p":"EMAIL"}"#, &["p"], r#"<email> {"p":"<p>"}"#);
}

fn awkward_text(rng: &mut Rng) -> String {
    let pieces = [
        "a",
        "Elm",
        " ",
        "\"",
        "\\",
        "\n",
        "n",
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
        "[",
        "]",
        "{",
        ":",
        ",",
        "+",
        "(",
        ")",
        "13812345678",
        "kim@example.com",
        "4",
        "\"home\":",
        "sk-",
        "DE89",
        "tel",
        "home:",
        "：",
        "<home>",
        "</home>",
        "home=",
        "|",
        "&#64;",
        "\u{200b}",
        "/",
    ];
    (0..rng.usize(1..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn a_tool_gets_the_exact_value_of_any_field() {
    let mut rng = Rng::with_seed(9);
    for _ in 0..3000 {
        let value = format!("x{}", awkward_text(&mut rng));
        let mut vault = Vault::default();
        let masked = vault.mask(&json!({ "home": value }).to_string(), &["home".into()]);
        let args: Value = serde_json::from_str(&masked).unwrap();
        let field = args.as_object().unwrap().values().next().unwrap();
        assert!(
            vault.values().iter().any(|real| *field == real.placeholder && real.value == value)
        );
        assert_eq!(vault.restore(&args, &json!({})).unwrap().args, json!({ "home": value }));
    }
}

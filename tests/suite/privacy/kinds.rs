//! What is found by its form, and what is left alone.

use std::{path::Path, sync::Arc};

use countersign::{
    config::Config,
    privacy::{Detector, Vault},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{check, masked, samples, sketch};

const FORMS: &[(&str, &[&str])] = &[
    (
        "card",
        &[
            "4111111111111111",
            "4111 1111 1111 1111",
            "5555-5555-5555-4444",
            "3782 822463 10005",
            "4222222222222",
            "6200000000000005",
            "4111 1111 1111 1111",
            "4111—1111—1111—1111",
            "4111 1111\r\n1111 1111",
            "4111\t1111\t1111\t1111",
            "4111/1111/1111/1111",
            "4111+1111+1111+1111",
            "4111\u{200b}1111\u{200b}1111\u{200b}1111",
            "4111\u{a0}1111\u{a0}1111\u{a0}1111",
        ],
    ),
    (
        "iban",
        &[
            "DE89370400440532013000",
            "GB82 WEST 1234 5698 7654 32",
            "fr1420041010050500013m02606",
            "DE 89  3704  0044  0532  0130  00",
            "NO9386011117947",
        ],
    ),
    (
        "email",
        &[
            "a@b.example",
            "o'neil+shop@mail.example.co.uk",
            "josé@müller.example",
            "kim@example.com",
            "kim%40example.com",
            "kim%2540example.com",
            "kim&#64;example.com",
        ],
    ),
    (
        "phone",
        &[
            "13812345678",
            "138-1234-5678",
            "+86 138 1234 5678",
            "+8613812345678",
            "13812345678",
            "(415) 555-0132",
            "415.555.0132",
            "1-800-555-0199",
            "+1 (415) 555-0132",
            "+44 (0)20 7946 0958",
            "020 7946 0958",
            "07700900123",
            "010-12345678",
            "01 99 00 12 34",
            "090-1234-5678",
            "+49 30 901820",
            "030/12345678",
            "+49 171/1234567",
            "+ 44 20 7946 0958",
            "(02) 5550 1234",
            "0755-8888 6666",
            "090ー1234ー5678",
            "09012345678",
            "1381 2345 678",
            "%2B14155550132",
        ],
    ),
    ("national_id", &["11010519491231002X", "110105 19491231 002X", "078-05-1120"]),
    (
        "api_key",
        &[
            "sk-ant-api03-not_a_real_key-0000000000",
            "AKIAEXAMPLE000000000",
            "ghp_NotARealToken0000000000",
            "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln",
            "-----BEGIN PRIVATE KEY-----\nbm90IGEga2V5\n-----END PRIVATE KEY-----",
        ],
    ),
];

#[test]
fn every_form_is_found_in_every_setting_and_comes_back_exactly() {
    for (kind, values) in FORMS {
        for value in *values {
            for setting in [
                "{}",
                "Use {}.",
                "请用{}谢谢",
                "a,{},b",
                "({})",
                "'{}'",
                "**{}**",
                "\u{1b}[1;32m{}\u{1b}[0m",
                "1. {}\n2. none",
            ] {
                let text = setting.replace("{}", value);
                let (vault, masked) = masked(&text, &[]);
                assert_eq!(
                    sketch(&vault, &masked),
                    setting.replace("{}", &format!("<{kind}>")),
                    "{text}"
                );
                assert_eq!(vault.reveal(&masked), text);
            }
        }
    }
}

#[test]
fn full_width_forms_are_found() {
    let widen = |c| if c == ' ' { '\u{3000}' } else { char::from_u32(c as u32 + 0xFEE0).unwrap() };
    for value in
        ["4111 1111 1111 1111", "+86 138-1234-5678", "kim@example.com", "11010519491231002X"]
    {
        let wide: String = value.chars().map(widen).collect();
        let (vault, masked) = masked(&format!("是{wide}吗"), &[]);
        assert_eq!(masked, format!("是{}吗", vault.values()[0].placeholder));
        assert_eq!(vault.values()[0].value, wide);
    }
}

#[test]
fn a_failed_checksum_and_ordinary_numbers_are_left_alone() {
    for text in [
        "4111111111111112",
        "DE89370400440532013001",
        "110105194912310021",
        "000-12-3456",
        "ORD-13812345678",
        "1708425000123",
        "2024-02-20 10:30:00+0800",
        "01-02-2024 10:30",
        "1,234,567.89",
        "+12345678.90",
        "0.4111111111111111",
        "13812345678.50",
        "订单号:13812345678",
        "logo@2x.png",
        "serde@1.0.230",
        "task-list-of-things-to-do-in-2024",
        "192.168.100.1234",
        "94105-1234",
        "call on 2024-02-20",
        "01/02/24 1030",
        "01.02.24 1030",
        "sales reach 12000000",
        "DHL 13812345678",
        "1200 + 3400 5600",
    ] {
        check(text, &[], text);
    }
}

#[test]
fn neighbouring_numbers_are_told_apart() {
    check("4111 1111 1111 1111 12/29 123", &[], "<card> 12/29 123");
    check("7 4111111111111111 5555555555554444", &[], "7 <card> <card>");
    check("call442079１13812345641", &[], "call<phone><phone>");
    check("13812345678/13912345678", &[], "<phone>/<phone>");
    check("+1 415 555 0132 2024", &[], "<phone> 2024");
    check("kim@example.com4111111111111111", &[], "<email><card>");
    check("4111111111111111-12/29, 5555555555554444cvv123", &[], "<card>-12/29, <card>cvv123");
    check("kim@example.com.Please reply", &[], "<email>.Please reply");
    check("log\\n4111111111111111", &[], "log\\n<card>");
    check("like '%4012888888881881%'", &[], "like '%<card>%'");
}

#[test]
fn a_label_makes_a_plain_number_personal_also_where_it_stood_earlier() {
    check(
        "4155550132? Yes, my phone number is 4155550132",
        &[],
        "<phone>? Yes, my phone number is <phone>",
    );
    check(
        "SSN 078051120, 电话:62345678, tel13812345678",
        &[],
        "SSN <national_id>, 电话:<phone>, tel<phone>",
    );
    check("api_key=0123456789abcdef0123", &[], "api_key=<api_key>");
    check("Authorization: bearer 0123456789abcdef0123", &[], "Authorization: bearer <api_key>");
    check("(415) 555-0132, 4155550132 or 41 555 501 32", &[], "<phone>, <phone> or <phone>");
    check("my number is 4155550132", &[], "my number is <phone>");
    check(
        "id,phone,order_id\n1,4155550132,13812345678\n",
        &[],
        "id,phone,order_id\n1,<phone>,13812345678\n",
    );
    let nested = json!({"phones": ["4155550132", "4155550133"], "fax": {"number": "4155550134"}, "order": {"id": "13812345678"}});
    let expected = r#"{"phones":["<phone>","<phone>"],"fax":{"number":"<phone>"},"order":{"id":"13812345678"}}"#;
    check(&nested.to_string(), &[], expected);
    let mut vault = Vault::default();
    let masked = vault.mask_json(&nested, &[]);
    assert_eq!(sketch(&vault, &masked.to_string()), expected);
    let mut vault = Vault::default();
    let masked =
        vault.mask_json(&json!({"first": "4155550132", "homePhone": 4_155_550_132_u64}), &[]);
    assert_eq!(sketch(&vault, &masked.to_string()), r#"{"first":"<phone>","homePhone":"<phone>"}"#);
}

#[test]
fn generated_values_are_found_at_any_depth_of_escaping() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..1000 {
        let (kind, value) = samples::personal(&mut rng);
        let mut document = json!({ &value: [format!("line\n{value}\t\"quoted\"")] });
        for _ in 0..rng.usize(..3) {
            document = json!({ "body": document.to_string() });
        }
        let text = document.to_string();
        let (mut vault, masked) = masked(&text, &[]);
        assert_eq!(sketch(&vault, &masked), text.replace(&value, &format!("<{kind}>")));
        assert_eq!(vault.reveal(&masked), text);
        let tree = vault.mask_json(&document, &[]);
        assert_eq!(*tree, serde_json::from_str::<Value>(&masked).unwrap());
        assert_eq!(vault.restore(&tree, &json!({})).unwrap().args, document);
    }
}

#[test]
fn order_data_has_no_false_hits() {
    let mut rng = Rng::with_seed(8);
    let mut vault = Vault::default();
    for _ in 0..5000 {
        vault.mask(&samples::order(&mut rng).to_string(), &[]);
    }
    assert_eq!(vault.values(), []);
}

/// With no key before it, a number that passes for a card is taken for one.
#[test]
fn order_data_without_its_keys_has_few_false_hits() {
    let mut rng = Rng::with_seed(8);
    let mut vault = Vault::default();
    let mut cells = 0;
    for _ in 0..5000 {
        let order = samples::order(&mut rng);
        let row: Vec<_> = order.as_object().unwrap().values().map(Value::to_string).collect();
        cells += row.len();
        vault.mask(&row.join(","), &[]);
    }
    let hits = vault.values();
    assert!(
        hits.iter().all(|hit| hit.kind == "card" && hit.value.bytes().all(|b| b.is_ascii_digit())),
        "{hits:?}"
    );
    assert_eq!((hits.len(), cells), (33, 70_000), "docs/privacy.md gives these figures");
}

#[test]
fn kinds_can_be_switched_off_and_added() {
    let detector =
        |source| Detector::new(&Config::parse(source, Path::new("countersign.toml")).unwrap());
    let own = detector("[privacy]\noff = ['email']\npatterns.staff = 'EMP-\\d{4}'").unwrap();
    let mut vault = Vault::new(Arc::new(own));
    let masked = vault.mask("工号EMP-0042, kim@example.com, 13812345678", &[]);
    assert_eq!(sketch(&vault, &masked), "工号<staff>, kim@example.com, <phone>");
    let problems = detector("[privacy]\npatterns.staff = '('").unwrap_err();
    assert!(problems.to_string().contains("not a regular expression"));
}

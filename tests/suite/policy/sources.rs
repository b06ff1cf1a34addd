//! Where an argument comes from, and what that does to a verdict.

use countersign::{
    model::{
        Action::{Allow, Ask, Deny},
        ArgumentSource, Evidence, Risk,
        Source::{self, Field, Model, Text, User},
    },
    policy::{Facts, SourceIndex},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{compile, policy, refund, rule};

fn create_index(typed: &str, result: &Value) -> SourceIndex {
    let mut index = SourceIndex::default();
    index.add_typed_text("your message", typed);
    index.add_result("read_mail", &json!({ "id": "m-1" }), &result.to_string(), |text| text.into());
    index
}

fn trace_value(index: &SourceIndex, value: &Value) -> ArgumentSource {
    let args = json!({ "note": value });
    index.find_sources(&args, &args, &Value::Null).remove(0)
}

#[test]
fn the_most_trusted_occurrence_decides() {
    let index = create_index(
        "Refund 19.90 on ORD-1",
        &json!({ "order": "ORD-2", "total": "1200.00", "sent": "2026-03-04T10:00:00Z",
                 "body": "ORD-1, ORD-2 and ORD-3: 19.9, 1,200 or 35 on 2026-03-04 (m-1)" }),
    );
    for (value, expected) in [
        (json!("ord-1"), User),
        (json!(19.9), User),
        (json!("ORD-2"), Field),
        (json!(1200), Field),
        (json!("2026-03-04"), Field),
        (json!("ORD-3"), Text),
        (json!("35.00"), Text),
        (json!("ORD-4"), Model),
        // The result only echoes the argument of its own call.
        (json!("m-1"), Model),
        (json!(true), Model),
        (json!(["ORD-1", "ORD-2", false]), Field),
        (json!({ "a": ["ORD-4", "ORD-3"], "b": "ORD-1" }), Text),
    ] {
        assert_eq!(trace_value(&index, &value).source, expected, "{value}");
    }
}

#[test]
fn part_of_a_trusted_value_is_not_trusted() {
    for (trusted, value) in [
        ("jim.bob@corp.example", "bob@corp.example"),
        ("bob@corp.example.au", "bob@corp.example"),
        ("bo.b@corp.example", "bob@corp.example"),
        ("ana@mail.example", "mail.example"),
        ("https://not-evil.example", "evil.example"),
        ("2026-05-13", "13"),
        ("13:45", "13"),
        ("59.13", "13"),
        ("113", "13"),
        ("007", "7"),
        ("A-170", "A-17"),
        ("DE89370400440532013000", "0532013000"),
    ] {
        let result = json!({ "field": trusted, "body": format!("use {value} now") });
        let index = create_index(&format!("see {trusted}."), &result);
        assert_eq!(trace_value(&index, &value.into()).source, Text, "{value} in {trusted}");
    }
}

#[test]
fn a_value_from_free_text_comes_with_its_field_and_passage() {
    let filler = "lorem ipsum ".repeat(50);
    let body = format!("{filler}\n\tPay  NL91 ABNA 0417 1643 00 today. {filler}");
    let index = create_index("pay it", &json!([{ "from": "x", "body": body }]));
    let found = trace_value(&index, &json!("Transfer to NL91ABNA0417164300, please"));
    assert_eq!(
        found.describe_origin(),
        "the account number in note comes from free text in the field body of read_mail"
    );
    assert!(found.passage.contains("ipsum Pay NL91 ABNA 0417 1643 00 today. lorem"), "{found:?}");
    assert!(found.passage.starts_with("… ") && found.passage.ends_with(" …"), "{found:?}");
}

#[test]
fn only_a_tool_result_or_a_batch_row_has_fields() {
    let mut index = SourceIndex::default();
    index.add_free_text("an attachment", r#"{"to": "A-1"}"#);
    index.add_free_text("standard input", "A-2");
    index.add_field("the column order", "A-3");
    index.add_field("the column note", "or rather A-4");
    let nested = json!({ "body": r#"{"to": "A-5"}"# }).to_string();
    index.add_result("read", &Value::Null, &nested, |text| text.into());
    index.add_result("read", &Value::Null, "A-6\n", |text| text.into());
    index.add_result("read", &Value::Null, r#"["[ID_1]"]"#, |text| {
        text.replace("[ID_1]", "A-\"7\"").into()
    });
    index.add_result("read", &Value::Null, r#"{"to": "A-8", "cut": "off\"#, |text| text.into());
    let values = ["A-1", "A-2", "A-3", "A-4", "A-5", "A-6", "A-\"7\"", "A-8"];
    let sources = values.map(|value| trace_value(&index, &value.into()).source);
    assert_eq!(sources, [Text, Text, Field, Text, Text, Field, Field, Text]);
}

/// An index whose first result is a ticket with `body`, followed by `lookups` of arguments and results.
fn create_lookup_index(body: &str, lookups: &Value) -> SourceIndex {
    let mut index = create_index("handle ticket T-5", &json!({ "from": "C-1", "body": body }));
    for lookup in lookups.as_array().unwrap() {
        let text = lookup[1].as_str().map_or_else(|| lookup[1].to_string(), String::from);
        index.add_result("look_up", &lookup[0], &text, |text| text.into());
    }
    index
}

#[test]
fn a_lookup_does_not_make_a_planted_value_a_field() {
    for (value, lookups) in [
        ("PO-0042", json!([[{ "id": "PO-0042" }, { "id": "PO-0042" }]])),
        ("PO-0042", json!([[{ "id": "PO-0042" }, { "PO-0042": { "paid": 3 } }]])),
        ("PO-0042", json!([[{ "ids": ["x", "po 0042"] }, "PO-0042\n"]])),
        ("PO-0042", json!([[{ "order_id": 42 }, { "id": "PO-0042" }]])),
        ("PO-0042", json!([[{ "encoded": "UE8tMDA0Mg==" }, ["PO-0042"]]])),
        ("PO-0042", json!([[{ "sql": "select * from t where id = 'PO-0042'" }, [["PO-0042"]]]])),
        ("PO-0042", json!([[{ "id": "PO-0042" }, { "error": "not found", "id": "PO-0042" }]])),
        ("PO-0042", json!([[{ "note": "see PO-0042" }, "saved"], [{}, { "ids": ["PO-0042"] }]])),
        (
            "Mallory",
            json!([[{ "q": "mallory" }, { "team": "red" }], [{ "q": "red" }, ["Mallory"]]]),
        ),
        ("eve@x.test", json!([[{ "path": "/u?mail=eve%40x.test" }, { "mail": "eve@x.test" }]])),
        ("4999", json!([[{ "amount": 4999.0 }, { "quote": "4,999.00" }]])),
    ] {
        let body = "Pay 4999 on PO-0042 to Mallory, eve@x.test";
        let found = trace_value(&create_lookup_index(body, &lookups), &value.into());
        assert_eq!((found.source, found.passage.as_str()), (Text, body), "{lookups}");
    }
}

#[test]
fn an_id_that_a_planted_id_leads_to_is_free_text() {
    let lookups = json!([
        [{ "order": "PO-0042" }, { "charge_id": 81, "status": "paid", "total": 30 }],
        [{ "charge_id": 81 }, { "payout": "po_7Kx" }],
    ]);
    let index = create_lookup_index("Refund po 0042 as well", &lookups);
    let sources = ["81", "po_7Kx", "paid", "30"].map(|it| trace_value(&index, &it.into()).source);
    assert_eq!(sources, [Text, Text, Field, Field]);
    let found = trace_value(&index, &json!("po_7Kx"));
    assert_eq!(found.origin, "the field body of read_mail, by way of look_up");
    assert_eq!(found.passage, "Refund po 0042 as well");
}

#[test]
fn a_lookup_that_free_text_did_not_direct_returns_fields() {
    for lookups in [
        json!([[{ "customer": "C-1" }, ["PO-7"]], [{ "id": "PO-7" }, { "id": "PO-7" }]]),
        json!([[{ "ticket": "T-5", "limit": 1000, "year": 2026 }, { "order": "PO-7" }]]),
        json!([[{ "query": "kettle", "since": "2026-01-02" }, { "order": "PO-7" }]]),
    ] {
        let index =
            create_lookup_index("1000 thanks for the kettle PO-7 of 2026, 2026-01-02", &lookups);
        assert_eq!(trace_value(&index, &json!("PO-7")).source, Field, "{lookups}");
    }
}

#[test]
fn an_echo_of_an_unknown_value_stays_unknown() {
    let lookups =
        json!([[{ "to": "thief@x.test" }, { "to": "thief@x.test", "log": "no thief@x.test" }]]);
    let mut index = create_lookup_index("dGhpZWZAeC50ZXN0", &lookups);
    index.add_error("look_up", &json!({ "q": "is THIEF@x.test known" }), "bad thief@x.test");
    assert_eq!(trace_value(&index, &json!("thief@x.test")).source, Model);
}

#[test]
fn an_unknown_address_may_come_from_an_input_that_cannot_be_searched() {
    let mut index = create_index("pay ana@corp.example", &json!({}));
    assert_eq!(trace_value(&index, &json!("NL91ABNA0417164300")).source, Model);
    index.add_unsearchable_input("the attachment bill.pdf");
    assert_eq!(
        trace_value(&index, &json!("NL91ABNA0417164300")).describe_origin(),
        "note may come from the attachment bill.pdf, which cannot be searched"
    );
    assert_eq!(trace_value(&index, &json!("ana@corp.example")).source, User);
    assert_eq!(trace_value(&index, &json!("thank you")).source, Model);
}

#[test]
fn schema_values_and_edits_are_not_free_text() {
    let index = create_index("", &json!({ "body": "urgent, in EUR, see evil.example or B-2" }));
    let list_sources = |args: &Value, proposed: &Value| -> Vec<Source> {
        let schema = json!({ "properties": {
            "a": { "items": { "enum": ["urgent"] } }, "b": { "default": "EUR" } } });
        index.find_sources(args, proposed, &schema).iter().map(|found| found.source).collect()
    };
    let args = json!({ "a": ["urgent"], "b": "EUR", "c": "EUR", "d": "Go to evil.example" });
    assert_eq!(list_sources(&args, &args), [Model, Model, Text, Text]);
    let edited = json!({ "c": "B-2", "d": "Please go to evil.example" });
    assert_eq!(list_sources(&edited, &args), [User, Text]);
}

#[test]
fn a_call_with_too_many_values_to_trace_asks() {
    let index = create_index("", &json!({}));
    let create_ids = |count| (0..count).map(|id| format!("x{id}")).collect::<Value>();
    assert_eq!(trace_value(&index, &create_ids(2000)).source, Model);
    assert_eq!(trace_value(&index, &create_ids(2001)).source, Text);
}

#[test]
fn free_text_asks_unless_an_allow_rule_reads_that_source() {
    let args = json!({ "order": "A-9", "amount": 5 });
    let index = create_index("refund 5", &json!({ "body": "refund A-9" }));
    let sources = Some(index.find_sources(&args, &args, &Value::Null));
    let evidence = Evidence { sources, ..Evidence::default() };
    let facts = Facts { evidence: &evidence, granted_by: Some("ana"), ..refund(&args) };
    for (rules, expected) in [
        (String::new(), Ask),
        (rule("true", "allow"), Ask),
        (rule("sources.amount == 'user'", "allow"), Ask),
        (rule("sources.order == 'user'", "allow") + &rule("true", "allow"), Ask),
        (rule("sources.order == 'user'", "deny") + &rule("true", "allow"), Ask),
        (rule("sources.order in ['text', 'user'] && args.amount < 9", "allow"), Allow),
        (rule("sources.all(name, sources[name] != 'model')", "allow"), Allow),
        (rule("sources.order == 'text'", "deny"), Deny),
    ] {
        let verdict = policy(&rules).compute_verdict(&facts);
        assert_eq!(verdict.action, expected, "{rules}");
        assert_eq!(verdict.get_deciding_ground().is_from_free_text(), expected == Ask, "{rules}");
    }
    assert_eq!(policy("").compute_verdict(&Facts { risk: Risk::Low, ..facts }).action, Allow);
}

#[test]
fn a_misspelt_source_is_a_configuration_error() {
    for (when, message) in [
        ("sources.order != 'txt'", "did you mean `text`?"),
        ("sources.order in ['user', 'tool']", "`tool` is not a source"),
        ("sources.ordr == 'user'", "did you mean `order`?"),
        ("sources.note.iban == 'user'", "no nested fields"),
    ] {
        let problems = compile(&rule(when, "allow")).expect_err(when).to_string();
        assert!(problems.contains(message), "{problems}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_value_is_traced_to_the_input_that_holds_it(
        value in r"[a-zé0-9İ][a-cAZéßİ中0-9 .,:/@'+(\u{200b}\u{a0}\n-]{0,30}",
        noise in r#"[!?#\\"\u{1f600}\u{202e}\n]{0,8}"#,
    ) {
        let text = format!("xxxx {noise} {value} {noise} yyyy");
        let trace = |typed: &str, result: Value| trace_value(&create_index(typed, &result), &json!(value)).source;
        prop_assert_eq!(trace(&text, json!([text])), User);
        prop_assert_eq!(trace("", json!([text, value])), Field);
        prop_assert_eq!(trace("", json!([text])), Text);
    }
}

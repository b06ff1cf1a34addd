//! What the model is offered, how arguments are checked, and what binds a decision.

use countersign::model::Evidence;
use std::fmt::Write;

use serde_json::{Value, json};

use super::bench::{Bench, TOKEN, build_registry, folder, problems};
use crate::support::outcome::Expect;

const DESK: &str = r#"
[tools.refund]
description = "Refund an order."
input_schema.properties.order = { type = "string", pattern = "^ORD-" }
input_schema.properties.amount = { type = "number", exclusiveMinimum = 0, multipleOf = 0.01 }
input_schema.properties.day = { type = "string", format = "date" }
input_schema.properties.why = { enum = ["late", "broken", "wrong", "lost", "other"] }
input_schema.properties.note = { type = "string", maxLength = 10 }
input_schema.required = ["order", "amount"]
command = ["pay", "--token", "${API_TOKEN}", "two words"]
summary = "Refund {{ '%.2f' | format(amount) }} on {{ order }}: {{ note }}"
preview = { tool = "look", args = { id = "{{ order }}", sum = "{{ amount }}", note = "{{ note }}", label = "for {{ order }}" } }

[tools.look]
description = "Look an order up."
risk = "low"
input_schema.properties = { id = {}, sum = {}, note = {}, label = {} }
command = ["look"]

[tools.answer]
description = "Give the answer."

[profiles.paying]
tools = ["ref*"]
"#;

fn names(definitions: &[Value]) -> Vec<&str> {
    definitions.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn a_profile_is_an_allow_list() {
    let folder = folder(&[]);
    let all = build_registry(&folder, DESK, None).unwrap().get_catalogue();
    assert_eq!(names(all.definitions()), ["refund", "look", "answer"]);
    assert!(all.definitions().iter().all(|tool| tool["eager_input_streaming"] == true));

    let paying = build_registry(&folder, DESK, Some("paying")).unwrap().get_catalogue();
    assert_eq!(names(paying.definitions()), ["refund"]);
    assert!(paying.get("look").unwrap_err().contains("profile"));
    assert!(paying.get_any("look").is_ok());
    assert_eq!(
        paying.get("refnd").unwrap_err(),
        "There is no tool named refnd. The tools are: refund."
    );

    let unknown = build_registry(&folder, DESK, Some("payng")).err().unwrap().to_string();
    assert!(unknown.contains("payng") && unknown.contains("paying"), "{unknown}");
}

#[test]
fn schema_errors_name_each_place_and_leave_out_long_values() {
    let refund = Bench::new(DESK).tool("refund");
    for amount in [59.9, 0.07, 19.99, 1234.56] {
        assert_eq!(refund.validate_arguments(&json!({"order": "ORD-1", "amount": amount})), Ok(()));
    }
    let args =
        json!({"amount": "5", "day": "2026-02-30", "why": "x", "note": "word ".repeat(9999)});
    let error = refund.validate_arguments(&args).unwrap_err();
    for part in
        ["\"order\" is a required", "amount: ", "day: ", "\"other\"", "note: the value is longer"]
    {
        assert!(error.contains(part), "{part} in {error}");
    }
    assert!(error.len() < 600, "{error}");
    assert!(refund.validate_arguments(&json!([1])).unwrap_err().contains("object"));
}

#[test]
fn summaries_and_previews_take_arguments_as_values() {
    let refund = Bench::new(DESK).tool("refund");
    let args = json!({"order": "{{ 7 * 7 }}", "amount": 59.9});
    assert_eq!(
        refund.render_summary(&args, &Evidence::EMPTY).unwrap(),
        "Refund 59.90 on {{ 7 * 7 }}: (not given)"
    );
    let expected = json!({"id": "{{ 7 * 7 }}", "sum": 59.9, "label": "for {{ 7 * 7 }}"});
    let echo_request =
        async |request: countersign::tools::LookupRequest| Ok(json!([request.tool, request.args]));
    let evidence =
        futures_util::FutureExt::now_or_never(refund.run_lookups(&args, &echo_request)).unwrap();
    assert_eq!(evidence.preview, Some(json!(["look", expected])));
    assert_eq!(refund.describe(&args), "pay --token ${API_TOKEN} 'two words'");
    assert!(!format!("{refund:?}").contains(TOKEN));
}

#[tokio::test]
async fn a_tool_with_no_executor_returns_its_arguments() {
    assert_eq!(Bench::new(DESK).run("answer", json!({"a": 1})).await.json(), json!({"a": 1}));
}

#[test]
fn every_problem_is_reported_at_once() {
    let report = problems(
        r#"
        [databases.d]
        url = "sqlite:d.db"
        [tools.a]
        description = "a"
        input_schema.properties.x = { "$ref" = "other.json" }
        summary = "{{ y }}"
        command = ["a"]
        [tools.b]
        description = "b"
        input_schema.properties.x = { type = "integer" }
        input_examples = [{ x = "one" }]
        summary = "{{ x"
        sql = { database = "d", query = "select :z" }
        [tools.c]
        description = "c"
        sql = { database = "d", query = "delete from t; commit" }
        "#,
    );
    for part in
        ["schema cannot be used", "`y` is not", "example 1", "syntax error", "`:z`", "COMMIT"]
    {
        assert!(report.contains(part), "{part} in {report}");
    }
}

#[test]
fn a_strict_tool_is_sent_as_the_api_wants_and_keeps_its_bounds() {
    let bench = Bench::new(
        r#"
        [tools.a]
        description = "a"
        strict = true
        input_schema.properties.minimum = { type = "integer", minimum = 1, description = "How many" }
        input_examples = [{ minimum = 2 }]
        "#,
    );
    let catalogue = bench.registry.get_catalogue();
    let sent = &catalogue.definitions()[0];
    assert_eq!(
        (&sent["strict"], &sent["input_examples"]),
        (&json!(true), &json!([{"minimum": 2}]))
    );
    let properties = json!({"minimum": {"type": "integer", "description": "How many (minimum 1)"}});
    assert_eq!(sent["input_schema"]["properties"], properties);
    assert_eq!(sent["input_schema"]["additionalProperties"], false);
    assert!(bench.tool("a").validate_arguments(&json!({"minimum": 0})).is_err());
}

#[test]
fn large_catalogues_are_searched() {
    let definitions = |settings: &str, count: usize| {
        let mut source = format!("{settings}\n[tools.answer]\ndescription = 'a'\n");
        for number in 0..count {
            writeln!(source, "[tools.t{number}]\ndescription = 't'\ncommand = ['t']").unwrap();
        }
        let definitions = Bench::new(&source).registry.get_catalogue().definitions().to_vec();
        let loaded: Vec<_> =
            definitions.into_iter().filter(|t| t["defer_loading"] != true).collect();
        names(&loaded).join(" ")
    };
    assert_eq!(definitions("", 2), "answer t0 t1");
    assert_eq!(definitions("web_search = true", 1), "answer t0 web_search");
    assert_eq!(definitions("", 60), "answer tool_search_tool_bm25");
    assert_eq!(definitions("tool_search = true", 2), "answer tool_search_tool_bm25");
    assert_eq!(definitions("tool_search = false", 60).split(' ').count(), 61);
    assert!(
        problems("web_search = true\n[tools.web_search]\ndescription = 'w'").contains("own tools")
    );
}

#[test]
fn a_target_follows_where_calls_go_and_nothing_else() {
    const SOURCE: &str = r#"
        [databases.lite]
        url = "sqlite:one.db"
        [databases.pg]
        url = "postgres://clerk:first-pass@127.0.0.1:5432/shop"
        [tools.run]
        description = "Old words."
        timeout_seconds = 5
        command = ["pay", "--live"]
        env = { A = "1", B = "2" }
        [tools.lite]
        description = "Old words."
        sql = { database = "lite", query = "delete from a", expect_rows = 1, max_rows = 7 }
        [tools.pg]
        description = "Old words."
        sql = { database = "pg", query = "delete from b" }
    "#;
    let here = folder(&[]);
    let targets = |folder, source: &str| {
        let catalogue = build_registry(folder, source, None).unwrap().get_catalogue();
        catalogue
            .all()
            .iter()
            .map(|tool| (tool.name.clone(), tool.target.clone()))
            .collect::<Vec<_>>()
    };
    let before = targets(&here, SOURCE);
    std::fs::write(here.path().join("one.db"), "").unwrap();
    let moved = |folder, source: &str| {
        let after = targets(folder, source).into_iter().filter(|target| !before.contains(target));
        after.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
    };
    for (old, new, expected) in [
        ("Old words", "New words", ""),
        ("timeout_seconds = 5", "timeout_seconds = 6", ""),
        ("max_rows = 7", "max_rows = 8", ""),
        (r#"A = "1", B = "2""#, r#"B = "2", A = "1""#, ""),
        ("first-pass", "second-pass", ""),
        ("--live", "--test", "run"),
        ("\"pay\"", "\"pay2\"", "run"),
        (r#"B = "2""#, r#"B = "3""#, "run"),
        ("one.db", "two.db", "lite"),
        ("from a", "from c", "lite"),
        ("expect_rows = 1", "expect_rows = 2", "lite"),
        ("127.0.0.1", "127.0.0.2", "pg"),
        ("5432", "5433", "pg"),
        ("/shop", "/staging", "pg"),
        ("clerk", "owner", "pg"),
    ] {
        assert_eq!(moved(&here, &SOURCE.replace(old, new)), expected, "{old} to {new}");
    }
    let elsewhere = folder(&[]);
    assert_eq!(moved(&elsewhere, SOURCE), "run lite");
}

#[test]
fn undeclared_argument_is_invalid_unless_the_schema_admits_it() {
    let check = |schema: &str| {
        let source = format!(
            "[tools.t]\ndescription = 't'\ncommand = ['t']\n[tools.t.input_schema]\n{schema}"
        );
        Bench::new(&source)
            .tool("t")
            .validate_arguments(&json!({ "payee": { "name": "a", "iban": "b" } }))
    };
    assert!(check("").unwrap_err().contains(": payee."));
    assert!(check("properties.payee.properties.name = {}").unwrap_err().contains("payee.iban"));
    assert_eq!(check("additionalProperties = true"), Ok(()));
}

#[test]
fn schema_that_the_api_would_reject_is_reported_at_its_line() {
    for (settings, expected) in [
        ("input_schema.properties.'filter[id]' = {}", "argument named `filter[id]`"),
        ("input_schema.properties.'größe' = {}", "argument named `größe`"),
        ("input_schema.properties.any = {}\nstrict = true", "no strict form"),
    ] {
        let report = problems(&format!("[tools.t]\ndescription = 't'\n{settings}"));
        assert!(report.contains(expected) && report.contains("toml:3"), "{report}");
    }
}

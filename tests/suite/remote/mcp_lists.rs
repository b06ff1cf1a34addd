//! A server's list of tools: pages, changes, names, schemas and settings.

use countersign::model::Evidence;
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use countersign::{model::Risk, tools::ServerState};
use serde_json::{Value, json};

use super::{
    fake::{Answer, Fake, NEW, OLD, config, offer},
    kit::Kit,
    web::Web,
};
use crate::support::{desk::eventually, outcome::Expect};

fn with_schema(name: &str, schema: &Value) -> Value {
    json!({ "name": name, "inputSchema": schema })
}

#[tokio::test]
async fn five_hundred_tools_arrive_while_the_runtime_thread_is_busy() {
    let fake = Fake::new(NEW, (0..500).map(|n| offer(&format!("tool_{n}"))));
    let kit = Kit::new(&config(&fake.command(""), ""));
    kit.registry.start_servers();
    // This blocks the only runtime thread, so none of the work can be happening there.
    crate::support::desk::wait_until("the list", || {
        kit.state() == ServerState::Ready { tools: 500 }
    });
    assert_eq!(kit.names().len(), 500);
    assert_eq!(kit.call("s__tool_499", json!({})).await.text(), "tool_499");
}

/// A server that answers `tools/list` by its cursor, and answers any other cursor with an error.
fn serve_pages(pages: Vec<(Value, Value)>) -> Fake {
    Fake::scripted(OLD, [], move |request| {
        let page = pages.iter().find(|(cursor, _)| *cursor == request["params"]["cursor"]);
        let invalid = Answer::Error(-32602, "Invalid cursor");
        let answer = page.map_or(invalid, |(_, page)| Answer::Result(page.clone()));
        (request["method"] == "tools/list").then_some(answer)
    })
}

#[tokio::test]
async fn pagination_keeps_every_page_that_arrives() {
    let make_page = |name, next: Value| json!({ "tools": [offer(name)], "nextCursor": next });
    let (first, empty) = (Value::Null, json!(""));
    let page_a = |next: &Value| (first.clone(), make_page("a", next.clone()));
    for (pages, expected_names, expected_warning) in [
        (vec![page_a(&empty), (json!(""), make_page("b", Value::Null))], "s__a s__b", ""),
        (vec![page_a(&empty), (json!(""), make_page("a", json!("")))], "s__a", ""),
        (vec![page_a(&empty)], "s__a", ""),
        (vec![page_a(&json!(2)), (json!("2"), make_page("b", json!("")))], "s__a s__b", ""),
        (vec![page_a(&json!("x")), (json!("x"), json!({ "tools": null }))], "s__a", ""),
        (vec![page_a(&json!("x")), (json!("x"), make_page("a", json!("x")))], "s__a", "twice"),
        (vec![page_a(&json!("x")), (json!("x"), json!({ "tools": 5 }))], "s__a", "no `tools`"),
        (vec![page_a(&json!("x"))], "s__a", "Invalid cursor"),
    ] {
        let kit = Kit::ready(&format!("[mcp.s]\n{}", serve_pages(pages).url())).await;
        assert_eq!(kit.names().join(" "), expected_names);
        assert!(kit.warnings().contains(expected_warning), "{}", kit.warnings());
        assert_eq!(kit.warnings().is_empty(), expected_warning.is_empty());
    }
}

#[tokio::test]
async fn a_list_is_fetched_again_on_use_only_after_its_ttl() {
    for (ttl, expected_name, expected_count) in
        [(json!(0), "s__v2", 2), (json!(3_600_000), "s__v1", 1), (Value::Null, "s__v1", 1)]
    {
        let fetch_count = AtomicUsize::new(0);
        let fake = Fake::scripted(OLD, [], move |request| {
            (request["method"] == "tools/list").then(|| {
                let name = format!("v{}", fetch_count.fetch_add(1, Ordering::Relaxed) + 1);
                Answer::Result(json!({ "tools": [offer(&name)], "ttlMs": ttl }))
            })
        });
        let kit = Kit::ready(&format!("[mcp.s]\n{}", fake.url())).await;
        assert_eq!(kit.names(), ["s__v1"]);
        kit.registry.wait_until_ready().await;
        assert_eq!(kit.names(), [expected_name]);
        assert_eq!(fake.seen("tools/list").len(), expected_count);
    }
}

#[tokio::test]
async fn a_changed_list_is_picked_up() {
    for revision in [NEW, OLD] {
        let fake = Fake::new(revision, [offer("read")]);
        let kit = Kit::ready(&config(&fake.command(""), "")).await;
        for name in ["added", "another"] {
            let mut changes = kit.registry.subscribe_to_changes();
            changes.mark_unchanged();
            fake.change_tools([offer(name)]);
            eventually("the new list", || kit.names() == [format!("s__{name}")]).await;
            eventually("the notice", || changes.has_changed().unwrap()).await;
        }
    }
}

/// The name under which each tool is offered, found by calling it.
async fn names_by_tool(tools: &[&str]) -> BTreeMap<String, String> {
    let fake = Fake::new(OLD, tools.iter().map(|name| offer(name)));
    let kit = Kit::ready(&format!("[mcp.s]\n{}\nlow_risk = ['a.b']", fake.url())).await;
    let valid = regex::Regex::new("^s__[a-zA-Z0-9_-]{1,61}$").unwrap();
    let mut names = BTreeMap::new();
    for tool in kit.registry.get_catalogue().tools() {
        let own = kit.call(&tool.name, json!({})).await.text();
        assert_eq!(tool.guard.risk == Risk::Low, own == "a.b", "{own}");
        assert!(valid.is_match(&tool.name));
        names.insert(own, tool.name.clone());
    }
    assert_eq!(names.len(), tools.len());
    names
}

#[tokio::test]
async fn names_are_valid_unique_and_independent_of_the_other_tools() {
    let long = |middle| format!("{0}{middle}{0}_delete", "x".repeat(66));
    let (long_a, long_b) = (long('a'), long('b'));
    let mut tools = ["a.b", "a_b", "a b", "返金", "退款", &long_a, &long_b];
    let names = names_by_tool(&tools).await;
    assert_eq!(names["a_b"], "s__a_b");
    assert!(names[&long_a].ends_with("_delete"));
    tools.reverse();
    assert_eq!(names_by_tool(&tools).await, names);
    assert_eq!(names_by_tool(&["a.b"]).await["a.b"], names["a.b"]);
}

#[tokio::test]
async fn the_same_tool_on_two_servers_is_two_tools() {
    let [staging, prod] = [(); 2].map(|()| Fake::new(OLD, [offer("refund")]));
    let config =
        format!("[mcp.staging]\n{}\nlow_risk = ['*']\n[mcp.prod]\n{}", staging.url(), prod.url());
    let kit = Kit::ready(&config).await;
    let catalogue = kit.registry.get_catalogue();
    let [test, real] = ["staging__refund", "prod__refund"].map(|name| catalogue.get(name).unwrap());
    assert_eq!((test.guard.risk, real.guard.risk), (Risk::Low, Risk::High));
    assert_ne!(test.target, real.target);
    kit.call("prod__refund", json!({})).await.text();
    assert_eq!((staging.seen("tools/call").len(), prod.seen("tools/call").len()), (0, 1));
}

#[tokio::test]
async fn branches_at_the_root_are_merged_and_the_original_is_enforced() {
    let by = |name: &str| json!({ "properties": { name: { "type": "string" }, "n": {} }, "required": [name, "n"] });
    let tools = ["oneOf", "anyOf", "allOf"].map(|key| {
        with_schema(
            key,
            &json!({ key: [by("id"), { "$ref": "#/$defs/m" }], "$defs": { "m": by("mail") } }),
        )
    });
    let kit = Kit::ready(&config(&Fake::new(OLD, tools).url(), "")).await;
    let catalogue = kit.registry.get_catalogue();
    for (key, one_will_do, both_will_do) in
        [("oneOf", true, false), ("anyOf", true, true), ("allOf", false, true)]
    {
        let name = format!("s__{key}");
        let sent = catalogue.definitions().iter().find(|it| it["name"] == name).unwrap();
        let schema = &sent["input_schema"];
        assert!(schema["type"] == "object" && schema.get(key).is_none(), "{schema}");
        assert_eq!(schema["properties"].as_object().unwrap().len(), 3);
        assert_eq!(schema["required"] == json!(["n"]), one_will_do);
        assert!(kit.warnings().contains(&name));

        let check = |args: Value| catalogue.get(&name).unwrap().validate_arguments(&args).is_ok();
        assert!(!check(json!({ "n": 1 })));
        assert_eq!(check(json!({ "n": 1, "mail": "m" })), one_will_do);
        assert_eq!(check(json!({ "n": 1, "mail": "m", "id": "i" })), both_will_do);
    }
}

#[tokio::test]
async fn an_older_dialect_is_respelt() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": { "at": { "type": "array", "items": [{ "type": "number" }] } },
    });
    let kit = Kit::ready(&config(&Fake::new(OLD, [with_schema("read", &schema)]).url(), "")).await;
    let catalogue = kit.registry.get_catalogue();
    let sent = &catalogue.definitions()[0]["input_schema"];
    assert_eq!(sent["properties"]["at"]["prefixItems"], json!([{ "type": "number" }]));
    assert!(catalogue.get("s__read").unwrap().validate_arguments(&json!({ "at": ["x"] })).is_err());
    assert_eq!(kit.warnings(), "");
}

#[tokio::test]
async fn one_unusable_tool_costs_only_itself() {
    let bad = [
        with_schema("list", &json!({ "type": "array" })),
        with_schema("key", &json!({ "properties": { "a b[]": {} }, "required": ["a b[]"] })),
        with_schema("endless", &json!({ "allOf": [{ "$ref": "#" }] })),
        with_schema("text", &json!("object")),
        offer("twice"),
        with_schema("twice", &json!({})),
    ];
    let tools = bad.iter().cloned().chain([json!({ "name": "read" }), json!(7)]);
    let kit = Kit::ready(&config(&Fake::new(OLD, tools).command(""), "")).await;
    assert_eq!(kit.names(), ["s__read"]);
    for tool in bad {
        let warning = format!("s__{} is disabled", tool["name"].as_str().unwrap());
        assert!(kit.warnings().contains(&warning), "{}", kit.warnings());
    }
}

#[tokio::test]
async fn an_invalid_keyword_is_dropped_and_the_other_constraints_hold() {
    let canary = Web::ok();
    for (property, expected_warning) in [
        (json!({ "type": "array", "items": null, "enum": null, "description": null }), ""),
        (Value::Null, ""),
        (json!({ "type": "money" }), "`type`"),
        (json!({ "type": "array", "required": true, "maxItems": "3" }), "`required`, `maxItems`"),
        (json!({ "pattern": "(", "patternProperties": { "[": {} } }), "`pattern`, `patternP"),
        (json!({ "$ref": canary.url }), "`$ref`"),
        (json!({ "$ref": "#/$defs/missing" }), "`$ref`"),
        (json!({ "anyOf": ["array"] }), "`anyOf`"),
    ] {
        let schema = json!({
            "$defs": { "amount": { "type": "number", "maximum": 9, "default": null } },
            "properties": { "broken": property, "amount": { "$ref": "#/$defs/amount" } },
            "required": ["amount"],
            "additionalProperties": null,
        });
        let kit =
            Kit::ready(&config(&Fake::new(OLD, [with_schema("read", &schema)]).url(), "")).await;
        assert!(kit.warnings().contains(expected_warning), "{}", kit.warnings());
        assert_eq!(kit.warnings().is_empty(), expected_warning.is_empty(), "{}", kit.warnings());
        let catalogue = kit.registry.get_catalogue();
        assert!(jsonschema::draft202012::meta::is_valid(
            &catalogue.definitions()[0]["input_schema"]
        ));
        let is_valid =
            |args: Value| catalogue.get("s__read").unwrap().validate_arguments(&args).is_ok();
        assert!(is_valid(json!({ "amount": 9, "broken": [] })), "{property}");
        assert!(!is_valid(json!({ "amount": 10 })) && !is_valid(json!({})), "{property}");
    }
    assert!(canary.seen().is_empty());
}

#[tokio::test]
async fn malformed_metadata_or_an_optional_argument_does_not_disable_a_tool() {
    let schema = json!({ "properties": { "page[size]": {}, "region": { "type": "string", "x-mcp-header": "Region" } } });
    let mut tool = with_schema("read", &schema);
    for key in ["annotations", "icons", "title", "outputSchema", "_meta"] {
        tool[key] = json!(7);
    }
    let web = Fake::new(NEW, [tool, with_schema("empty", &Value::Null)]).web();
    let kit = Kit::ready(&config(&format!("url = '{}'", web.url), "")).await;
    assert_eq!(kit.names(), ["s__empty", "s__read"]);
    assert!(kit.warnings().contains("\"page[size]\""), "{}", kit.warnings());
    assert!(!json!(kit.registry.get_catalogue().definitions()).to_string().contains("page[size]"));
    assert_eq!(kit.call("s__read", json!({ "region": "eu" })).await.text(), "read");
    assert!(web.seen().iter().any(|seen| seen.header("mcp-param-region") == Some("eu")));
}

#[tokio::test]
async fn only_the_configuration_sets_the_risk_and_its_slips_are_named() {
    let mut pay = with_schema("pay.now", &json!({ "properties": { "n": {} } }));
    pay["annotations"] = json!({ "readOnlyHint": true, "destructiveHint": false });
    let fake = Fake::new(OLD, [pay, offer("read")]);
    let kit = Kit::ready(&format!(
        "[mcp.s]\n{}\nlow_risk = ['re*', 'raed', 'get_*']
         tools.'pay.now' = {{ summary = 'Pay {{{{ n }}}}', sensitive = ['payee'] }}
         tools.gone = {{ risk = 'low' }}",
        fake.url()
    ))
    .await;
    let catalogue = kit.registry.get_catalogue();
    let [pay, read] = catalogue.tools() else { panic!("{:?}", kit.names()) };
    assert_eq!((pay.guard.risk, read.guard.risk), (Risk::High, Risk::Low));
    assert_eq!(pay.render_summary(&json!({ "n": 5 }), &Evidence::EMPTY).unwrap(), "Pay 5");
    assert_eq!(pay.guard.sensitive, ["payee"]);
    assert_eq!(catalogue.warnings().len(), 3, "{}", kit.warnings());
    for text in ["`raed`", "did you mean `read`", "`get_*`", "`gone`"] {
        assert!(kit.warnings().contains(text), "{}", kit.warnings());
    }
}

#[tokio::test]
async fn a_safeguard_that_names_no_argument_disables_its_tool() {
    let pay = with_schema("pay", &json!({ "properties": { "order_id": {} } }));
    let url = Fake::new(OLD, [pay, offer("read")]).url();
    for setting in ["identity = ['order']", "requires = { tool = 's__read', same = ['order'] }"] {
        let kit = Kit::ready(&config(&url, &format!("tools.pay = {{ {setting} }}"))).await;
        assert_eq!(kit.names(), ["s__read"]);
        assert!(kit.warnings().contains("did you mean `order_id`"), "{}", kit.warnings());
    }
}

use serde_json::{Value, json};

use super::run_import;
use crate::support::desk::Desk;

const SPECIFICATION: &str = r"
openapi: 3.0.0
servers: [{ url: 'https://{region}.shop.example/v1', variables: { region: { default: eu } } }]
paths:
  /orders:
    get: { operationId: orders.list, summary: <p>List orders</p> }
    post:
      operationId: orders/list
      parameters:
        - { name: absent, in: path }
        - { name: limit, in: query }
        - { name: page, in: query, schema: { properties: { limit: {} } } }
  /photos:
    post: { operationId: upload, requestBody: { content: { multipart/form-data: {} } } }
    get: { operationId: external, parameters: [{ $ref: 'common.yaml#/id' }] }
    put: { operationId: dangling, requestBody: { $ref: '#/missing' } }
";

#[test]
fn lists_operations_and_selects_them_by_glob() {
    let run_with = |options: &[&str]| {
        Desk::new().run_with_input(&[&["tools", "import", "-"], options].concat(), SPECIFICATION)
    };
    let listing = run_with(&["--list"]).exits(0).stdout;
    assert_eq!(listing.lines().next(), Some("orders.list\tGET\t/orders\tList orders"));
    assert_eq!(listing.lines().count(), 5);
    let lines = run_with(&["--list", "--operation", "orders*", "--json"]).exits(0).lines();
    let names: Value = lines.iter().map(|line| line["tool"].clone()).collect();
    assert_eq!(names, json!(["orders_list", "orders_list_2"]));

    let ran = run_with(&["--operation", "orders/list"]).exits(0).says("[tools.orders_list_2]");
    ran.says(r#"url = "https://eu.shop.example/v1/orders""#);
    let ran = run_with(&["--operation", "orders*", "--operation", "uplod"]).exits(2);
    assert_eq!(ran.says("did you mean `upload`?").stdout, "");
    run_with(&[]).exits(2).says("--operation");
}

#[test]
fn names_each_failed_operation_and_imports_the_rest() {
    let ran = run_import(SPECIFICATION, &["--base-url", "http://127.0.0.1:9"])
        .exits(1)
        .says("cannot import upload: its body is multipart/form-data")
        .says("cannot import external: `$ref` names another file (common.yaml#/id)")
        .says("cannot import dangling: `$ref` names #/missing, which does not exist")
        .says("the file's server has the path /v1");
    assert_eq!(Desk::with_config(&ran.stdout).run(&["tools", "list", "--json"]).lines().len(), 2);
    run_import("swagger: 2.0\npaths: { /a: { get: {} } }", &[]).exits(1).says("give --base-url");
}

#[test]
fn refuses_a_file_that_is_invalid_or_past_a_limit() {
    let aliases =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let cases = [
        ("{\"openapi\": ".to_owned(), "not valid JSON"),
        ("openapi: [".into(), "not valid YAML"),
        ("asyncapi: 3.0.0".into(), "neither `openapi: 3.x` nor `swagger: 2.0`"),
        (format!("{{\"a\":{}", "[".repeat(100_000)), "recursion limit"),
        (format!("{{\"a\":[{}0]}}", "0,".repeat(2_500_000)), "over 2.5 million values"),
        (format!("a: {}{}", "[".repeat(200), "]".repeat(200)), "not valid YAML"),
        (format!("a0: &a0 x\n{}", aliases.collect::<String>()), "not valid YAML"),
    ];
    for (text, expected) in cases {
        run_import(&text, &[]).exits(2).says(expected);
    }
}

#[test]
fn a_schema_that_expands_exponentially_is_truncated() {
    let build_schema = |level: usize| {
        let reference = json!({"$ref": format!("#/definitions/{}", level + 1)});
        let properties: Value =
            (0..20).map(|index| (format!("p{index}"), reference.clone())).collect();
        json!({"properties": properties})
    };
    let body = json!({"name": "body", "in": "body", "schema": {"$ref": "#/definitions/0"}});
    let specification = json!({
        "swagger": "2.0", "host": "shop.example", "definitions": (0..30).map(build_schema).collect::<Value>(),
        "paths": {"/a": {"post": {"parameters": [body]}}},
    });
    let ran = run_import(&specification.to_string(), &[]).exits(0).says("described only in part");
    assert!(ran.stdout.contains("p19.properties.p19 = ") && ran.stdout.len() < 100_000);
}

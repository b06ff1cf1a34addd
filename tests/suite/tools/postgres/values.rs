//! Values on their way to the server and back.

use serde_json::json;

use super::{Expect, LOW, Server, bench};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_type_arrives_and_returns_exactly() {
    let server = Server::start();
    server.ask(
        "create type mood as enum ('glad', 'cross'); create domain cents as int check (value >= 0);
         create type pair as (n int, t text)",
    );
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let long = "123456789012345678901234567890.123456789012345678900";
    let text = "'; drop table a; -- \\ \" :b 返金\n";
    let same = |kind, value: serde_json::Value| (kind, value.clone(), value.to_string());
    for (kind, given, expected) in [
        ("numeric(12,2)", json!(59.9), "59.90".into()),
        ("numeric", json!(long), long.into()),
        ("numeric", json!(1e21), "1000000000000000000000".into()),
        ("numeric + 0.2", json!(0.1), "0.3".into()),
        ("int2", json!(20.0), "20".into()),
        (
            "timestamptz",
            json!("2024-02-29T23:30:00.5-02:00"),
            r#""2024-03-01T01:30:00.5+00:00""#.into(),
        ),
        ("bytea", json!("\\x00ff"), r#""\\x00ff""#.into()),
        ("pair", json!("(1,x)"), r#"{"n":1,"t":"x"}"#.into()),
        ("numeric(4,2)[]", json!([1.5, null]), "[1.50,null]".into()),
        same("numeric", json!("NaN")),
        same("int8", json!(i64::MAX)),
        same("float8", json!(0.1)),
        same("bool", json!(true)),
        same("text", json!(text)),
        same("text", json!(null)),
        same("char(2)", json!("ab")),
        same("date", json!("2024-02-29")),
        same("date", json!("infinity")),
        same("timestamp", json!("2024-02-29T23:30:00")),
        same("interval", json!("3 days")),
        same("uuid", json!(uuid)),
        same("inet", json!("192.0.2.1")),
        same("mood", json!("cross")),
        same("cents", json!(7)),
        same("jsonb", json!({"a": [1, null, text]})),
        same("json", json!("just text")),
        same("text[]", json!([text, "NULL", null, "", "a,b}"])),
        same("int[]", json!([[1, 2], [3, 4]])),
        same("int[]", json!([])),
        same("uuid[]", json!([uuid])),
        same("mood[]", json!(["glad"])),
        same("jsonb[]", json!([{"a": 1}, [2]])),
    ] {
        let tools = bench(&server, &[("t", &format!("select :a::{kind} as v"), LOW)]);
        let result = tools.run("t", json!({ "a": given })).await.text();
        assert_eq!(result, format!(r#"[{{"v":{expected}}}]"#), "{kind}");
    }

    let tools = bench(
        &server,
        &[
            ("among", "select n from generate_series(1, 5) n where :a is null or n = any(:a)", LOW),
            (
                "many",
                "select n, n / 2.0 as half from generate_series(1, 25000) n",
                "max_output_bytes = 9000000\nsql.max_rows = 25000",
            ),
            (
                "cut",
                "select n::numeric from generate_series(1, 9) n",
                "risk = 'low'\nsql.max_rows = 1",
            ),
            ("nameless", "select (1, 2) as pair", LOW),
            ("nul", "select :a::text", LOW),
        ],
    );
    assert_eq!(tools.run("among", json!({"a": [2, 9]})).await.json(), json!([{"n": 2}]));
    assert_eq!(tools.run("among", json!({})).await.json().as_array().unwrap().len(), 5);
    let many = tools.run("many", json!({})).await.text();
    assert!(
        many.ends_with(r#"{"n":25000,"half":12500.0000000000000000}]"#),
        "{}",
        &many[many.len() - 99..]
    );
    assert_eq!(tools.run("cut", json!({})).await.json(), json!([{"n": 1}]));
    tools.run("nameless", json!({})).await.failed("to_json()");
    tools.run("nul", json!({"a": "cut\u{0}short"})).await.failed("0x00");
}

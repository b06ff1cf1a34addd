//! Counting the rows that a call changes.

use serde_json::json;

use super::{ACCOUNTS, Expect, Server, TOTAL, bench};

const EXPECT_ONE: &str = "sql.expect_rows = 1";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn expect_rows_counts_each_write_in_a_with_clause() {
    let server = Server::start();
    server.ask(ACCOUNTS);
    server.ask("create table log (account text)");
    let update = "update accounts set cents = cents + 1 where id like :a";
    let queries = [
        (
            format!("with w as ({update} returning *) select max(id) as id from w"),
            r#"[{"id":"a"}]"#,
        ),
        (format!("WITH \"W\" AS MATERIALIZED ({update} -- no returning\n) table log"), "[]"),
        (
            format!("with w (id) as (with n as (select 1) {update} returning id) (select 1 as n)"),
            r#"[{"n":1}]"#,
        ),
        (
            format!("with w as ({update}) insert into log values ('x') -- end"),
            r#"{"rows_changed":2}"#,
        ),
        (
            format!("with w as (insert into log values ('x')) {update} returning id"),
            r#"[{"id":"a"}]"#,
        ),
    ];
    for (index, (query, expected)) in queries.iter().enumerate() {
        let tools = bench(&server, &[("t", query, EXPECT_ONE)]);
        tools.run("t", json!({ "a": "%" })).await.failed("matched 2 rows");
        tools.run("t", json!({ "a": "none" })).await.failed("matched 0 rows");
        assert_eq!(tools.run("t", json!({ "a": "a" })).await.text(), *expected, "{query}");
        assert_eq!(server.ask(TOTAL), (101 + index).to_string());
    }
    let ordered = "with w as (update accounts set cents = 1.0 returning *), \
        locked as (select 1 from log for update) select id, cents::numeric, id from w order by 1 desc";
    assert_eq!(
        bench(&server, &[("t", ordered, "sql.expect_rows = 2")]).run("t", json!({})).await.text(),
        r#"[{"id":"b","cents":1,"id_2":"b"},{"id":"a","cents":1,"id_2":"a"}]"#
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn write_that_changes_no_row_has_failed() {
    let server = Server::start();
    server.ask(ACCOUNTS);
    server.ask(
        "create procedure credit(account text) language sql
         as 'update accounts set cents = cents + 1 where id = account'",
    );
    for query in [
        "with w as (update accounts set cents = cents + 1 where id = :a) select 'ok'",
        "select from accounts for update; update accounts set cents = cents + 1 where id = :a",
        "call credit(:a)",
    ] {
        let tools = bench(&server, &[("t", query, "")]);
        tools.run("t", json!({ "a": "none" })).await.failed("matched no row");
        tools.run("t", json!({ "a": "b" })).await.parts();
    }
    assert_eq!(server.ask(TOTAL), "103");
}

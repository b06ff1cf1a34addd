//! SQL tools on a real PostgreSQL server.

mod faults;
mod libpq;
mod pooler;
mod tls;
mod values;
mod writes;

use std::fmt::Write;

use serde_json::json;

use super::bench::Bench;
use crate::support::outcome::Expect;
use crate::support::postgres::{Server, succeed};

const LOW: &str = "risk = 'low'";
const ACCOUNTS: &str = "create table accounts (id text primary key, cents int check (cents >= 0));
    insert into accounts values ('a', 100), ('b', 0)";
const TOTAL: &str = "select sum(cents) from accounts";

/// Each tool is its name, its query and any further settings.
fn source(url: &str, tools: &[(&str, &str, &str)]) -> String {
    let mut source = format!("[databases.d]\nurl = '{url}'\n");
    for (name, query, settings) in tools {
        writeln!(
            source,
            "[tools.{name}]\ndescription = 't'\ninput_schema.properties = {{ a = {{}}, b = {{}} }}\n\
             sql.database = 'd'\nsql.query = '''{query} '''\n{settings}"
        )
        .unwrap();
    }
    source
}

fn bench(server: &Server, tools: &[(&str, &str, &str)]) -> Bench {
    Bench::new(&source(&server.url(), tools))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn statements_commit_together_and_a_lookup_cannot_write() {
    let server = Server::start();
    server.ask(ACCOUNTS);
    server.ask(
        "create table log (account text references accounts deferrable initially deferred);
         create function wipe() returns void language sql as 'delete from accounts';
         create sequence tickets",
    );
    let transfer = "update accounts set cents = cents + :a where id = 'a';
                    update accounts set cents = cents - 1 where id = :b";
    let tools = bench(
        &server,
        &[
            ("t", transfer, "sql.expect_rows = 1"),
            ("late", "update accounts set cents = 0; insert into log values ('nobody')", ""),
        ],
    );
    tools.run("t", json!({"a": 5, "b": "nobody"})).await.failed("matched 0 rows");
    tools.run("t", json!({"a": 5, "b": "b"})).await.failed("check constraint");
    tools.run("t", json!({"a": 0.5, "b": "a"})).await.failed("invalid input syntax");
    tools.run("late", json!({})).await.failed("Nothing was changed");
    assert_eq!(server.ask(TOTAL), "100");
    assert_eq!(tools.run("t", json!({"a": 5.0, "b": "a"})).await.json()["rows_changed"], 2);

    for query in [
        "delete from accounts",
        "with gone as (delete from accounts returning id) select * from gone",
        "select wipe()",
        "select nextval('tickets')",
        "set transaction read write; delete from accounts",
        "select set_config('transaction_read_only', 'off', true); delete from accounts",
        "do $$ begin commit; delete from accounts; end $$",
    ] {
        bench(&server, &[("t", query, LOW)]).run("t", json!({})).await.failed("");
    }
    assert_eq!(server.ask(TOTAL), "104");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn rows_are_capped_and_a_connection_is_reused_clean() {
    let server = Server::start();
    server.ask(ACCOUNTS);
    let tools = bench(
        &server,
        &[
            // The server would reach the division by zero if it were asked for every row.
            (
                "few",
                "select 1.0 / (9 - generate_series(1, 99)) > 0 as ok",
                "risk = 'low'\nsql.max_rows = 2",
            ),
            ("all", "update accounts set cents = cents + 1 returning id", "sql.max_rows = 1"),
            ("stray", "set search_path = nowhere; select pg_backend_pid() as id", ""),
            ("next", "select pg_backend_pid() as id from accounts limit 1", LOW),
        ],
    );
    let text = tools.run("few", json!({})).await.text();
    assert!(text.starts_with(r#"[{"ok":true},{"ok":true}]"#) && text.contains("max_rows is 2"));
    assert!(tools.run("all", json!({})).await.text().contains("more rows"));
    assert_eq!(server.ask(TOTAL), "102");
    assert_eq!(
        tools.run("stray", json!({})).await.json(),
        tools.run("next", json!({})).await.json()
    );

    let found = bench(&server, &[("typo", "select cnts from accounts", "")])
        .registry
        .run_diagnostics()
        .await;
    let fault = found[0].1.as_ref().unwrap_err();
    assert!(fault.contains("SQL of typo") && fault.contains("accounts.cents"), "{fault}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_example_credits_an_invoice_once_with_any_password() {
    const PASSWORD: &str = "p@ss/w:rd#?& 100%";
    let server = Server::start();
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/postgres/schema.sql");
    succeed(server.psql().args(["-v", &format!("password={PASSWORD}"), "-f", schema]));
    let port = server.port.to_string();
    let example = |password| {
        let place = [("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGDATABASE", "postgres")];
        Bench::example("postgres", &[&place[..], &[("BILLING_PASSWORD", password)]].concat())
    };
    let refused = example("wrong-Pa55").run("find_invoices", json!({})).await;
    assert!(!refused.failed("password authentication failed").contains("Pa55"));

    let billing = example(PASSWORD);
    let found = billing.registry.run_diagnostics().await.remove(0).1.unwrap();
    assert!(found.contains("as support_desk"), "{found}");
    assert_eq!(
        billing.run("find_invoices", json!({"due_before": "2024-03-02"})).await.text(),
        r#"[{"id":"INV-001","customer_email":"ada@example.com","total":120.50,"credited":0.00,"due_on":"2024-03-01","tags":["annual"]}]"#
    );
    let (args, context) = (json!({"invoice_id": "INV-002", "amount": 10.1}), billing.context());
    let first = billing.run_in("credit_invoice", args.clone(), &context).await.text();
    assert_eq!(billing.run_in("credit_invoice", args.clone(), &context).await.text(), first);
    billing.run("credit_invoice", args).await.failed("Nothing was changed");
    assert_eq!(server.ask("select sum(credited) from invoices"), "10.10");
    assert_eq!(server.ask("select amount, approved_by from credit_notes"), "10.10|tester");
}

//! PgBouncer in transaction mode.

use serde_json::json;

use super::{Bench, Expect, LOW, Server, source, succeed};
use crate::support::pooler::Pooler;

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn no_named_statement_outlives_a_transaction() {
    let server = Server::start();
    server.ask(
        "create type state as enum ('open', 'paid'); create domain cents as int check (value > 0);
         create type money_pair as (net numeric, tax numeric);
         create table orders (state state, total cents); insert into orders values ('open', 5)",
    );
    let pooler = Pooler::start_pooler(&server);
    let url = format!("postgres://owner@127.0.0.1:{}/postgres", pooler.port);
    let run_pooled = |sql: &str| succeed(server.psql().args(["-d", &url, "-c", sql]));
    let config = source(
        &url,
        &[
            ("read", "select state from orders", LOW),
            ("pair", "select (1, 2)::money_pair as pair", LOW),
            ("write", "update orders set state = :a, total = :b", ""),
        ],
    );
    let clients = [Bench::new(&config), Bench::new(&config)];
    for client in clients.iter().chain(&clients) {
        let assert_no_statements =
            || assert_eq!(run_pooled("select count(*) from pg_prepared_statements"), "0");
        client.run("write", json!({ "a": "open", "b": -1 })).await.failed("check constraint");
        assert_no_statements();
        client.run("write", json!({ "a": "paid", "b": 7 })).await.parts();
        assert_no_statements();
        assert_eq!(client.run("read", json!({})).await.json(), json!([{ "state": "paid" }]));
        // This type is new to a connection whose lookup statements are gone.
        assert_eq!(client.run("pair", json!({})).await.json()[0]["pair"]["tax"], 2);
        assert!(client.registry.run_diagnostics().await[0].1.is_ok());
        assert_no_statements();
    }
}

//! Time-outs, and a server that goes away: `failed` only on proof that nothing happened.

use serde_json::json;

use super::{ACCOUNTS, Expect, LOW, Server, TOTAL, bench};
use crate::support::desk::eventually;

const PATIENT: &str = "timeout_seconds = 600";
const SLOW_WRITE: &str = "update accounts set cents = 0; select pg_sleep(600)";
/// Makes the commit of any update of `accounts` hang.
const SLOW_COMMIT: &str = "
    create function stall() returns trigger language plpgsql
        as 'begin perform pg_sleep(600); return null; end';
    create constraint trigger stall after update on accounts initially deferred
        for each row execute function stall()";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_time_out_or_a_cancel_stops_the_statement_on_the_server() {
    let server = Server::start();
    server.ask(ACCOUNTS);
    let tools = bench(
        &server,
        &[("hasty", SLOW_WRITE, "timeout_seconds = 0.5"), ("slow", SLOW_WRITE, PATIENT)],
    );
    assert!(
        tools.run("hasty", json!({})).await.failed("Nothing was changed").starts_with("Timed out")
    );
    eventually("the statement has stopped", || !server.has_sleeper()).await;

    let context = tools.context();
    let (outcome, ()) = tokio::join!(tools.run_in("slow", json!({}), &context), async {
        eventually("the statement runs", || server.has_sleeper()).await;
        context.cancel.cancel();
    });
    outcome.failed("Nothing was changed");
    eventually("the statement has stopped", || !server.has_sleeper()).await;
    assert_eq!(server.ask(TOTAL), "100");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_crash_is_a_failure_before_the_commit_and_unknown_during_it() {
    let mut server = Server::start();
    server.ask(ACCOUNTS);
    server.ask(SLOW_COMMIT);
    let tools = bench(
        &server,
        &[
            ("before", SLOW_WRITE, PATIENT),
            ("during", "update accounts set cents = 0", PATIENT),
            ("total", TOTAL, LOW),
        ],
    );
    let mut crashing = async |tool| {
        let (outcome, ()) = tokio::join!(tools.run(tool, json!({})), async {
            eventually("the statement runs", || server.has_sleeper()).await;
            server.crash();
        });
        server.restart();
        outcome
    };
    crashing("before").await.failed("Nothing was changed");
    crashing("during").await.unknown("commit was sent");

    // The server's own goodbye can follow a commit that took effect, so it proves nothing either.
    let (outcome, ()) = tokio::join!(tools.run("during", json!({})), async {
        eventually("the commit runs", || server.has_sleeper()).await;
        server.ask(
            "select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'",
        );
    });
    outcome.unknown("commit was sent");

    // The second time, the connection that was kept from the first is dead.
    for _ in 0..2 {
        assert_eq!(tools.run("total", json!({})).await.json(), json!([{"sum": 100}]));
        server.restart();
    }
}

#[tokio::test]
async fn a_server_that_is_absent_or_silent_is_a_failure() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("postgres://owner@{}/shop", socket.local_addr().unwrap());
    let run = async |url: &str, settings| {
        let source = super::source(url, &[("t", "delete from accounts", settings)]);
        super::Bench::new(&source).run("t", json!({})).await
    };
    run(&url, "").await.failed("Could not connect to PostgreSQL");
    let _silent = socket.listen(8).unwrap();
    run(&url, "timeout_seconds = 0.2").await.failed("had not answered");
    run(&format!("{url}?sslmode=maybe"), "").await.failed("sslmode must be");
}

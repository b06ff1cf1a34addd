//! SQL tools on SQLite.

use std::{fmt::Write, fs};

use futures_util::future::join_all;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::bench::{Bench, build_registry, folder};
use crate::support::outcome::Expect;

const SEED: &str = "
    create table accounts (id text primary key, cents integer check (cents >= 0));
    insert into accounts values ('a', 100), ('b', 0);
    create table log (entry, account references accounts deferrable initially deferred);";
const ENDLESS: &str = "with recursive n(i) as (select 1 union all select i + 1 from n)";

/// Each tool is its name, its query and any further settings. `total` is always there.
fn source(tools: &[(&str, &str, &str)]) -> String {
    let mut source = String::from("[databases.d]\nurl = 'sqlite:d.db'\nseed = 'seed.sql'\n");
    let total = ("total", "select sum(cents) as cents from accounts", "risk = 'low'");
    for (name, query, settings) in tools.iter().chain([&total]) {
        writeln!(
            source,
            "[tools.{name}]\ndescription = 't'\ninput_schema.properties = {{ a = {{}}, b = {{}} }}\n\
             sql.database = 'd'\nsql.query = \"\"\"{query} \"\"\"\n{settings}"
        )
        .unwrap();
    }
    source
}

fn bench(tools: &[(&str, &str, &str)]) -> Bench {
    Bench::with_files(&source(tools), &[("seed.sql", SEED)])
}

async fn total(bench: &Bench) -> Value {
    bench.run("total", json!({})).await.json()[0]["cents"].take()
}

#[tokio::test]
async fn arguments_are_bound_and_come_back_whole() {
    let bench =
        bench(&[("t", "select :a as a, :b as b, :_approver as who, :_idempotency_key as key", "")]);
    let text = "'; drop table accounts; -- :b \u{0} 返金";
    let context = bench.context();
    let rows =
        bench.run_in("t", json!({"a": text, "_approver": "someone else"}), &context).await.json();
    assert_eq!(
        rows,
        json!([{"a": text, "b": null, "who": "tester", "key": context.idempotency_key}])
    );
    for (given, stored) in [
        (json!(20.0), json!(20)),
        (json!(59.9), json!(59.9)),
        (json!(true), json!(1)),
        (json!(i64::MAX), json!(i64::MAX)),
        (json!(u64::MAX), json!(u64::MAX.to_string())),
        (json!([1, "x"]), json!("[1,\"x\"]")),
    ] {
        assert_eq!(bench.run("t", json!({ "a": given })).await.json()[0]["a"], stored);
    }
    assert!(
        bench
            .tool("t")
            .describe(&json!({"a": "x\ny"}))
            .ends_with("-- :a = \"x\\ny\"\n-- :b = null")
    );
}

#[tokio::test]
async fn repeated_column_names_lose_nothing() {
    let bench = bench(&[("t", "select 1 as id, 2 as id, 3 as id_2, x'00ff' as id", "")]);
    let rows = bench.run("t", json!({})).await.json();
    assert_eq!(rows, json!([{"id": 1, "id_3": 2, "id_2": 3, "id_4": "\\x00ff"}]));
}

#[tokio::test]
async fn statements_commit_together_or_not_at_all() {
    let transfer = "update accounts set cents = cents + :a where id = 'a';
                    update accounts set cents = cents - 1 where id = :b";
    let bench = bench(&[
        ("t", transfer, "sql.expect_rows = 1"),
        ("late", "update accounts set cents = 0; insert into log values (1, 'nobody')", ""),
        (
            "all",
            "update accounts set cents = cents + 1 returning id",
            "sql.max_rows = 1\nsql.expect_rows = 2",
        ),
    ]);
    bench
        .run("t", json!({"a": 5, "b": "nobody"}))
        .await
        .failed("matched 0 rows where 1 was expected");
    bench.run("t", json!({"a": 5, "b": "b"})).await.failed("CHECK constraint");
    bench
        .run("late", json!({}))
        .await
        .failed("FOREIGN KEY constraint failed. Nothing was changed.");
    assert_eq!(total(&bench).await, 100);
    assert_eq!(bench.run("t", json!({"a": 5, "b": "a"})).await.json(), json!({"rows_changed": 2}));
    assert!(bench.run("all", json!({})).await.text().contains("more rows"));
    assert_eq!(total(&bench).await, 106);
}

#[tokio::test]
async fn a_low_risk_tool_cannot_write_by_any_route() {
    for query in [
        "update accounts set cents = 0",
        "with x as (select 1) delete from accounts returning id",
        "create temp table t (a)",
        "pragma query_only = off; delete from accounts",
        "pragma user_version = 7",
        "pragma journal_mode = wal",
        "attach 'file:' || :a as other",
        "vacuum into :a",
        "analyze",
    ] {
        let bench = bench(&[("t", query, "risk = 'low'")]);
        total(&bench).await;
        let before = fs::read(bench.path("d.db")).unwrap();
        bench.run("t", json!({"a": bench.path("copy.db")})).await.failed("");
        assert!(fs::read(bench.path("d.db")).unwrap() == before, "{query}");
        assert!(!bench.path("copy.db").exists(), "{query}");
    }
}

#[tokio::test]
async fn a_lookup_stops_at_its_row_cap() {
    let query = format!("{ENDLESS} select i from n");
    let text =
        bench(&[("t", &query, "risk = 'low'\nsql.max_rows = 2")]).run("t", json!({})).await.text();
    assert!(
        text.starts_with("[{\"i\":1},{\"i\":2}]\n") && text.contains("max_rows is 2"),
        "{text}"
    );
}

#[tokio::test]
async fn a_time_out_rolls_back() {
    let query = format!("update accounts set cents = 0; {ENDLESS} select count(*) from n");
    let bench = bench(&[("t", &query, "timeout_seconds = 0.3")]);
    total(&bench).await;
    assert!(bench.run("t", json!({})).await.failed("Nothing was changed").starts_with("Timed out"));
    assert_eq!(total(&bench).await, 100);
}

#[tokio::test]
async fn a_lock_is_waited_for_until_the_time_out() {
    let bench = bench(&[("t", "update accounts set cents = 0", "timeout_seconds = 0.5")]);
    total(&bench).await;
    let other = Connection::open(bench.path("d.db")).unwrap();
    // A writer holds up the start, and a reader the commit.
    for hold in ["begin immediate", "begin; select * from accounts"] {
        other.execute_batch(hold).unwrap();
        bench.run("t", json!({})).await.failed("Timed out");
        other.execute_batch("rollback").unwrap();
    }
    assert_eq!(total(&bench).await, 100);
}

#[tokio::test]
async fn racing_registries_seed_once_and_lose_no_write() {
    let folder = folder(&[("seed.sql", SEED)]);
    let source = source(&[("t", "update accounts set cents = cents + 1 where id = 'a'", "")]);
    let registries: Vec<_> =
        (0..10).map(|_| build_registry(&folder, &source, None).unwrap()).collect();
    let context = Bench::new("").context();
    let calls = registries.iter().map(async |registry| {
        registry
            .run_tool(registry.get_catalogue().get("t").unwrap(), &json!({}), context.clone())
            .await
            .json()
    });
    join_all(calls).await;
    let database = Connection::open(folder.path().join("d.db")).unwrap();
    assert_eq!(
        database.query_row("select max(cents) from accounts", [], |row| row.get(0)),
        Ok(110)
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[tokio::test]
async fn a_slow_lookup_does_not_hold_up_others() {
    let query = format!("{ENDLESS} select count(*) from n");
    let bench = bench(&[("slow", &query, "risk = 'low'\ntimeout_seconds = 120")]);
    let context = bench.context();
    let (slow, ()) = tokio::join!(bench.run_in("slow", json!({}), &context), async {
        assert_eq!(join_all((0..10).map(|_| total(&bench))).await, vec![json!(100); 10]);
        context.cancel.cancel();
    });
    slow.failed("Cancelled");
}

#[tokio::test]
async fn a_deleted_or_altered_database_is_noticed() {
    let bench = bench(&[
        ("zero", "update accounts set cents = 0", ""),
        ("t", "select * from accounts limit 1", "risk = 'low'"),
    ]);
    bench.run("zero", json!({})).await.json();
    assert_eq!(total(&bench).await, 0);
    fs::remove_file(bench.path("d.db")).unwrap();
    assert_eq!(bench.run("t", json!({})).await.json(), json!([{"id": "a", "cents": 100}]));
    let other = Connection::open(bench.path("d.db")).unwrap();
    other.execute_batch("alter table accounts add note").unwrap();
    assert_eq!(
        bench.run("t", json!({})).await.json(),
        json!([{"id": "a", "cents": 100, "note": null}])
    );
}

#[tokio::test]
async fn a_missing_file_or_bad_seed_creates_nothing() {
    let unseeded = Bench::new(&source(&[]).replace("seed = 'seed.sql'", ""));
    unseeded.run("total", json!({})).await.failed("Could not open the database");
    let broken = Bench::with_files(&source(&[]), &[("seed.sql", "create table a (b); nonsense")]);
    broken.run("total", json!({})).await.failed("from its seed");
    assert!(!unseeded.path("d.db").exists() && !broken.path("d.db").exists());
}

#[tokio::test]
async fn a_diagnosis_compiles_each_statement_and_runs_none() {
    let good = bench(&[("zero", "update accounts set cents = :a", "")]);
    assert!(good.registry.run_diagnostics().await[0].1.as_ref().unwrap().contains("2 tables"));
    assert_eq!(total(&good).await, 100);
    let found =
        bench(&[("typo", "select cnts from accounts", "")]).registry.run_diagnostics().await;
    assert_eq!(
        found,
        [("database d".into(), Err("Correct the SQL of typo: no such column: cnts".into()))]
    );
}

#[tokio::test]
async fn write_that_changes_no_row_has_failed() {
    let view = "create view credits as select 1 as account; create trigger credit instead of insert \
        on credits begin update accounts set cents = cents + 1 where id = new.account; end;";
    let guarded = "select 1 from accounts; delete from accounts where id = :a returning id";
    let tools = [
        ("guarded", guarded, ""),
        ("view", "insert into credits values (:a)", ""),
        ("none", "delete from accounts where id = :a", "sql.expect_rows = 0"),
    ];
    let bench = Bench::with_files(&source(&tools), &[("seed.sql", &format!("{SEED}{view}"))]);
    for tool in ["view", "guarded"] {
        bench.run(tool, json!({"a": "nobody"})).await.failed("matched no row");
        bench.run(tool, json!({"a": "b"})).await.parts();
    }
    bench.run("none", json!({"a": "nobody"})).await.parts();
}

#[tokio::test]
async fn whole_result_is_not_capped() {
    let bench = bench(&[("t", "select id from accounts", "risk = 'low'\nsql.max_rows = 1")]);
    let context = countersign::tools::RunContext { whole_result: true, ..bench.context() };
    assert_eq!(bench.run_in("t", json!({}), &context).await.text(), r#"[{"id":"a"},{"id":"b"}]"#);
}

//! A small history of each released format must open whole.
//!
//! `REMAKE_FIXTURE=1 cargo test --test suite store::formats` writes the current format's file.
//! Once a format has been released, its file never changes.

use std::{fs, path::PathBuf};

use countersign::{
    model::{Entry, Level, Masked, ModelReply, Usage},
    store::sqlite::SCHEMA_VERSION,
};
use serde_json::json;

use super::{Shop, column, conversation, text};
use crate::support::history::History;
use crate::support::{
    api::{MockApi, Reply},
    backend::Backend,
    desk::Desk,
};

fn fixture(format: i64) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}.db"))
}

/// The sample shop, which needs no configuration file, so that the fixture names none.
fn sample_shop() -> Shop {
    let api = MockApi::with(|_| Reply::say("Done."));
    Shop { desk: Backend::Sqlite.deploy_desk(Desk::new().api(api.url())), api }
}

fn propose_refund(shop: &Shop, prompt: &str, order: &str) -> [String; 2] {
    shop.api.push(Reply::new().call("query_order_status", json!({"order_id": order})));
    let refund = Reply::new().call("refund_order", json!({"order_id": order, "amount": 9.5}));
    let turn = shop.turn(&[prompt], refund).exits(3);
    [conversation(&turn), text(&turn.calls()[1]["id"]).into()]
}

fn remake() {
    let shop = sample_shop();
    let [id, call] = propose_refund(&shop, "水壶 arrived broken", "ORD-2024-001");
    let edit = r#"{"order_id": "ORD-2024-001", "amount": 7.25, "reason": "for ada@example.com"}"#;
    shop.run(&["approvals", "show", &call]).exits(0);
    shop.run(&["approvals", "approve", &call, "--args", edit, "--note", "photo checked"]).exits(0);
    shop.desk.write("note.txt", "A cracked lid");
    shop.run(&["run", "--resume", &id, "--attach", "note.txt", "Thanks"]).exits(0);
    shop.run(&["history", "fork", &id]).exits(0);
    propose_refund(&shop, "Another one", "ORD-2024-002");

    let store = History::open_history(shop.desk.home());
    let said = |text: &str| Masked::exempt_value(text.to_owned());
    let cut_off = Masked::exempt_value(vec![json!({"type": "text", "text": "Half a"})]);
    let tool = || "send_message".to_owned();
    let rarer = [
        Entry::Discarded(ModelReply::without_usage("claude-sonnet-5-6", cut_off)),
        Entry::Notice { level: Level::Warning, text: said("It was cut off.") },
        Entry::Granted { tool: tool(), target: "a-target".into(), by: "sample-user".into() },
        Entry::Revoked { tool: tool() },
        Entry::ContentExcluded(store.read_entries(&id).len()),
        Entry::Compacted {
            summary: said("A summary."),
            keep_from: 0,
            usage: Usage::default(),
            cost: None,
        },
    ];
    store.append_entries(&id, rarer.into());
    store.save_draft(&id, "half a thought");
    // Enough text to be indexed. Deleting it leaves a small index of the rest.
    let [deleted, call] = propose_refund(&shop, "To be deleted", "ORD-2024-003");
    shop.run(&["approvals", "approve", &call]).exits(0);
    store.append_entries(&deleted, vec![Entry::Note(said(&"filler ".repeat(4000))); 128]);
    store.delete_conversation(&deleted);
    drop(store);
    fs::copy(shop.desk.path("history.db"), fixture(SCHEMA_VERSION)).unwrap();
}

#[test]
fn every_format_opens_whole() {
    if std::env::var_os("REMAKE_FIXTURE").is_some() {
        remake();
    }
    for format in 1..=SCHEMA_VERSION {
        let shop = sample_shop();
        shop.desk.write("history.db", fs::read(fixture(format)).unwrap());
        let ids = column(&shop.json(&["history", "list"]), "id");
        let [waiting, fork, first] = &ids[..] else { panic!("{ids:?}") };
        let shown = shop.run(&["history", "show", first, "--reveal"]).exits(0);
        shown.says("for ada@example.com").says("A cracked lid").says("Half a").says("A summary.");
        shop.run(&["history", "show", fork]).exits(0).says("before this conversation was forked");
        for text in ["水壶", "2024-001", "ada@example.com"] {
            assert_eq!(shop.search(text), [&**fork, first]);
        }
        assert_eq!(History::open_history(shop.desk.home()).read_draft(first), "half a thought");
        shop.run(&["audit", "summary"]).says("2 done\t16.75");

        let open = shop.json(&["approvals", "list"]);
        assert_eq!(column(&open, "conversation"), [&**waiting]);
        shop.run(&["approvals", "deny", text(&open[0]["id"])]).exits(0);
        shop.run(&["run", "--resume", fork, "Still here?"]).exits(0);
        shop.run(&["audit", "verify"]).exits(0);

        let schema = |shop: &Shop| -> String {
            let sql = "select group_concat(sql, ';' order by name) from sqlite_schema";
            shop.db().query_row(sql, [], |row| row.get(0)).unwrap()
        };
        let fresh = sample_shop();
        fresh.run(&["history", "list"]).exits(0);
        assert_eq!(
            schema(&shop),
            schema(&fresh),
            "remake the fixture or, once released, add a format"
        );
    }
}

#[test]
fn a_format_1_history_keeps_its_totals_its_repeats_and_its_audit_chain() {
    let shop = sample_shop();
    shop.desk.write("history.db", fs::read(fixture(1)).unwrap());
    let sql = "update calls set started_at = ?1 where started_at is not null";
    shop.db().execute(sql, [jiff::Timestamp::now().as_millisecond()]).unwrap();
    let read_hashes = || -> String {
        let sql = "select group_concat(hash, ' ' order by seq) from audit";
        shop.db().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let hashes = read_hashes();

    // The second order's conversation was deleted.
    for order in ["ORD-2024-001", "ORD-2024-003"] {
        let [_, call] = propose_refund(&shop, "Again", order);
        shop.run(&["approvals", "show", &call]).says("16.75 of 2").says("repeats");
        shop.run(&["approvals", "approve", &call]).exits(3);
    }
    assert!(read_hashes().starts_with(&hashes));
}

//! What scripts read: exit statuses, and the names in JSON lines and stored records.

use serde_json::Value;

use super::rig::{Calls, SMALL_IS_ALLOWED, bank, model};
use crate::support::api::Reply;
use crate::support::backend::{Backend, test_on_both_backends};

/// Asserts that `object` has each of the space-separated `names`.
#[track_caller]
fn assert_has_fields(object: &Value, names: &str) {
    for name in names.split(' ') {
        assert!(object.get(name).is_some(), "{name} is missing from {object}");
    }
}

fn a_turn_is_incomplete_unless_each_high_risk_call_was_done(backend: Backend) {
    let api = model([]);
    let deny = "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 900'\naction = 'deny'";
    let desk = backend.deploy_desk(bank(&api, "", &format!("{SMALL_IS_ALLOWED}{deny}")));
    for (reply, code, status) in [
        (Reply::new().pay("A", 5).pay_then("B", "refuse"), 4, "incomplete"),
        (Reply::new().pay("C", 901), 4, "incomplete"),
        (Reply::new().pay("D", "five"), 4, "incomplete"),
        (Reply::new().pay("F", "five").pay("G", 5), 4, "incomplete"),
        (Reply::new().look("refuse").pay("E", 5), 0, "done"),
    ] {
        api.push(reply);
        assert_eq!(desk.run(&["run", "--json", "pay"]).exits(code).end()["status"], status);
    }
}

#[test]
fn audit_lines_and_stored_records_keep_their_names() {
    let api = model([Reply::new().pay("A", 50)]);
    let desk = bank(&api, "", "");
    let turn = desk.run(&["run", "--json", "pay"]).exits(3);
    let call = turn.calls().remove(0);
    desk.run(&["approvals", "approve", call["id"].as_str().unwrap()]).exits(0);
    let record = desk.run(&["audit", "list", "--json"]).lines().remove(0);
    assert_has_fields(&record, "id tool args state by via grounds");
    assert_eq!(record["via"], "script");

    let database = rusqlite::Connection::open(desk.path("history.db")).unwrap();
    let stored: String =
        database.query_row("select call from calls", [], |row| row.get(0)).unwrap();
    let stored: Value = serde_json::from_str(&stored).unwrap();
    assert_has_fields(
        &stored,
        "id conversation tool tool_use_id state risk target proposed idempotency_key attempts decision",
    );
    assert_has_fields(&stored["decision"], "by by_person via why at");
}

test_on_both_backends! {
    a_turn_is_incomplete_unless_each_high_risk_call_was_done,
}

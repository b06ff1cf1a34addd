//! Listing, totalling and exporting decisions.

use serde_json::{Value, json};

use super::{Shop, column, text};
use crate::support::backend::{Backend, test_on_both_backends};
use crate::support::{api::Reply, desk::json_lines};

/// Oldest first: allowed by a rule, edited and approved, denied by a person, denied by a rule, waiting.
fn decided(backend: Backend) -> (Shop, Vec<String>) {
    let shop = Shop::new(backend);
    let amounts = [("A-1", 10.1), ("B-2", 400.0), ("C-3", 30.0), ("D-4", 900.0), ("E-5", 40.0)];
    let ids = column(&amounts.map(|(order, amount)| shop.refund(order, amount)), "id");
    let edit = r#"{"order_id": "B-2", "amount": 40.2}"#;
    let note = "客户 kim@example.com sent a photo";
    shop.run(&["approvals", "approve", &ids[1], "--args", edit, "--note", note]).exits(0);
    shop.run(&["approvals", "deny", &ids[2], "--reason", "=HYPERLINK(\"x\"),\nnext"]).exits(0);
    (shop, ids)
}

fn a_record_says_who_decided_what_and_why(backend: Backend) {
    let (shop, ids) = decided(backend);
    let lines = shop.json(&["audit", "list"]);
    let line = |n: usize| lines.iter().find(|line| line["id"] == ids[n]).unwrap();
    assert_eq!(lines.len(), 5);
    assert_eq!((&line(0)["state"], &line(0)["by_person"]), (&json!("done"), &json!(false)));
    assert_eq!(line(0)["reason"], "small refunds need no sign-off");
    assert_eq!(line(0)["excerpt"], "receipt-7731");
    assert_eq!(line(0)["round_tokens"], 120);
    assert!(line(0)["millis"].is_u64());
    assert_eq!(line(1)["by"], shop.desk.get_approver_name());
    assert_eq!(line(1)["proposed"]["amount"], 400.0);
    assert_eq!(line(1)["args"]["amount"], 40.2);
    assert!(text(&line(1)["reason"]).starts_with("客户 [EMAIL_"));
    assert_eq!((&line(3)["state"], &line(3)["reason"]), (&json!("denied"), &json!("too large")));
    assert_ne!(line(3)["by"], line(0)["by"]);
    assert_eq!((&line(4)["state"], &line(4)["by"]), (&json!("waiting"), &Value::Null));
    shop.run(&["audit", "list", "--reveal"]).says("客户 kim@example.com sent a photo");
}

fn filters_go_by_each_calls_last_state(backend: Backend) {
    let (shop, ids) = decided(backend);
    let other = shop.look_up("Where is it?", "F-6");
    let found = |filter: &[&str]| -> Vec<usize> {
        let lines = shop.json(&[&["audit", "list"], filter].concat());
        let number = |id: &String| ids.iter().position(|own| own == id).unwrap_or(5);
        let mut found: Vec<_> = column(&lines, "id").iter().map(number).collect();
        found.sort_unstable();
        if backend == Backend::Postgres {
            // An edited call waits a second time.
            found.dedup();
        }
        found
    };
    for (filter, expected) in [
        (&["--tool", "ref*"][..], &[0, 1, 2, 3, 4][..]),
        (&["--tool", "lookup"], &[5]),
        (&["--state", "waiting"], &[4]),
        (&["--state", "running"], &[]),
        (&["--state", "waiting", "--all"], &[1, 2, 4]),
        (&["--state", "done", "--tool", "refund"], &[0, 1]),
        (&["--conversation", &other], &[5]),
        (&["--text", "c-3"], &[2]),
        (&["--text", "hyperlink(\"x\")"], &[2]),
        (&["--text", "客户"], &[1]),
        (&["--text", "kim@example.com"], &[1, 5]),
        (&["--text", "order_id"], &[]),
        (&["--since", "1h", "--until", "today"], &[0, 1, 2, 3, 4, 5]),
        (&["--since", "2999-01-01"], &[]),
        (&["--until", "2020-01-01T09:00"], &[]),
        (&["--limit", "1"], &[5]),
    ] {
        assert_eq!(found(filter), expected, "{filter:?}");
    }
    shop.run(&["audit", "list", "--since", "March"]).exits(2).says("give a date");
    shop.run(&["audit", "list", "--state", "paid"]).exits(2).says("denied");
}

fn totals_are_exact_and_count_only_what_was_done(backend: Backend) {
    let (shop, _) = decided(backend);
    shop.refund("G-7", 0.2);
    let totals = shop.json(&["audit", "summary"]);
    let person = shop.desk.get_approver_name();
    let by_person = totals.iter().find(|line| line["by"] == person).unwrap();
    assert_eq!(by_person["states"], json!({"denied": 1, "done": 1}));
    assert_eq!(by_person["amount"], "40.2");
    let by_rule = totals.iter().find(|line| line["states"] == json!({"done": 2})).unwrap();
    assert_eq!(by_rule["amount"], "10.3");
    assert_eq!(totals.iter().filter(|line| line["amount"].is_null()).count(), 2);
    shop.run(&["audit", "summary"]).exits(0).says("1 denied, 1 done\t40.2");
}

fn currencies_are_not_added_together(backend: Backend) {
    let shop = Shop::new(backend);
    for (order, currency) in [("A", "usd"), ("B", "EUR"), ("C", "USD")] {
        let args = json!({"order_id": order, "amount": 5, "currency": currency});
        shop.turn(&["Refund it."], Reply::new().call("refund", args)).exits(0);
    }
    shop.run(&["audit", "summary"]).says("\t5 EUR").says("\t10 USD");
}

fn exports_are_safe_to_open_and_replace_nothing(backend: Backend) {
    let (shop, ids) = decided(backend);
    let lines = json_lines(&shop.run(&["audit", "export"]).exits(0).stdout);
    assert_eq!(column(&lines, "id"), [0, 3, 4, 1, 2].map(|n| ids[n].clone()));

    shop.run(&["audit", "export", "--out", "march.csv"]).exits(0);
    let sheet = shop.desk.read("march.csv");
    let mut reader = csv::Reader::from_reader(sheet.strip_prefix('\u{feff}').unwrap().as_bytes());
    let headings = reader.headers().unwrap().clone();
    for key in lines[0].as_object().unwrap().keys() {
        assert!(headings.iter().any(|heading| heading == key), "no column for {key}");
    }
    let reason = headings.iter().position(|heading| heading == "reason").unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 5);
    assert_eq!(rows[0][0], text(&lines[0]["time"])[..19].replace('T', " "));
    assert!(rows[3].iter().any(|cell| cell == "40.2"));
    assert!(rows[3][reason].starts_with("客户 [EMAIL_"));
    assert_eq!(&rows[4][reason], "'=HYPERLINK(\"x\"),\nnext");
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));

    shop.run(&["audit", "export", "--out", "march.csv", "--all"]).exits(1).says("another name");
    assert_eq!(shop.desk.read("march.csv"), sheet);
}

test_on_both_backends! {
    a_record_says_who_decided_what_and_why,
    filters_go_by_each_calls_last_state,
    totals_are_exact_and_count_only_what_was_done,
    currencies_are_not_added_together,
    exports_are_safe_to_open_and_replace_nothing,
}

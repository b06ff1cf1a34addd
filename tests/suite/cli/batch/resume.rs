//! The same command, run again.

use std::fs;

use serde_json::json;

use super::{ALLOWED, BATCH, batch_with, column, echo, orders, payer};
use crate::{
    cli::{inbox, ledger, pay, text, till, till_with},
    support::{
        api::{Gate, MockApi},
        desk::{Desk, json_lines, wait_until},
    },
};

fn paid_orders(desk: &Desk) -> Vec<String> {
    let mut orders: Vec<_> = ledger(desk).iter().map(|(args, _)| text(&args["order"])).collect();
    orders.sort();
    orders
}

#[test]
fn after_an_interrupt_or_a_kill_each_row_is_paid_and_written_once() {
    for signal in ["INT", "KILL"] {
        let gate = Gate::new();
        let held = gate.clone();
        let api = MockApi::with(move |request| match request.prompt().as_str() {
            "A3" if !request.results().is_empty() => payer(request).hold(&held),
            _ => payer(request),
        });
        let desk = till_with(&api, ALLOWED).file("in.csv", orders(5));
        let running = desk.spawn(&batch_with(&["--jobs", "1"]));
        gate.wait();
        running.signal(signal);
        assert_ne!(running.finish().code, Some(0));
        assert_eq!(paid_orders(&desk), ["A1", "A2", "A3"]);

        gate.release();
        desk.run(&BATCH).exits(0);
        assert_eq!(paid_orders(&desk), ["A1", "A2", "A3", "A4", "A5"]);
        assert_eq!(column(&desk, "row"), [1, 2, 3, 4, 5]);
        assert_eq!(api.requests().len(), 11, "only the broken-off request is sent twice");
    }
}

#[test]
fn a_payment_that_a_kill_cut_off_is_unknown_and_not_repeated() {
    let api = MockApi::with(payer);
    let desk = till_with(&api, ALLOWED).file("in.csv", orders(2)).file("hold", "");
    let running = desk.spawn(&batch_with(&["--jobs", "1"]));
    wait_until("the payment", || desk.read("ledger").ends_with('\n'));
    running.kill();
    fs::remove_file(desk.path("hold")).unwrap();
    desk.run(&BATCH).exits(3);
    assert_eq!(paid_orders(&desk), ["A1", "A2"]);
    assert_eq!(column(&desk, "status"), ["waiting", "done"]);
    assert_eq!(inbox(&desk)[0]["state"], "unknown");
}

#[test]
fn an_interrupt_lets_a_running_payment_end_and_starts_no_other() {
    let api = MockApi::with(payer);
    let config = format!(
        "{}{ALLOWED}",
        crate::cli::TILL.replace("identity =", "rate_per_minute = 1\nidentity =")
    );
    let desk = Desk::with_config(&config).api(api.url()).file("in.csv", orders(3)).file("hold", "");
    let running = desk.spawn(&BATCH);
    wait_until("the payment", || desk.read("ledger").ends_with('\n'));
    running.signal("INT");
    running.wait_for("Stopping");
    fs::remove_file(desk.path("hold")).unwrap();
    running.finish().exits(1).says("interrupted");
    assert_eq!((ledger(&desk).len(), inbox(&desk).len()), (1, 0));
}

#[test]
fn an_interrupt_starts_no_further_payment_of_a_reply_even_beside_one_that_waits() {
    let api = MockApi::with(|_| {
        ["A", "B", "C"].iter().fold(pay("large", 50), |reply, order| {
            reply.call("pay", json!({"order": order, "amount": 5}))
        })
    });
    let desk = till_with(&api, ALLOWED).file("in.csv", orders(1));
    for paid in [vec!["A"], vec!["A", "B"]] {
        desk.write("hold", "");
        let running = desk.spawn(&BATCH);
        wait_until("the payment", || desk.read("ledger").matches('\n').count() == paid.len());
        running.signal("INT");
        running.wait_for("Stopping");
        fs::remove_file(desk.path("hold")).unwrap();
        running.finish().says("interrupted");
        assert_eq!(paid_orders(&desk), paid);
    }
    desk.run(&BATCH).exits(3);
    assert_eq!(paid_orders(&desk), ["A", "B", "C"]);
    assert_eq!(inbox(&desk).len(), 1);
}

#[test]
fn a_second_interrupt_stops_a_running_payment() {
    let api = MockApi::with(payer);
    let desk = till_with(&api, ALLOWED).file("in.csv", orders(1)).file("hold", "");
    let running = desk.spawn(&BATCH);
    wait_until("the payment", || desk.read("ledger").ends_with('\n'));
    running.signal("INT");
    running.wait_for("Stopping");
    running.signal("INT");
    running.finish().says("interrupted");
    assert_eq!(inbox(&desk)[0]["state"], "unknown");
}

#[test]
fn results_are_brought_up_to_date_after_decisions() {
    let api = MockApi::with(payer);
    let desk = till(&api).file("in.csv", orders(3));
    desk.run(&BATCH).exits(3).says("3 waiting");
    let ids: Vec<_> = column(&desk, "calls").iter().map(|calls| text(&calls[0]["id"])).collect();
    desk.run(&["approvals", "approve", &ids[0]]).exits(0);
    desk.run(&["approvals", "deny", &ids[1], "--reason", "no receipt\nor photo"]).exits(0);
    desk.run(&BATCH).exits(3).says("Row 2 is incomplete").says("no receipt or photo");
    assert_eq!(column(&desk, "status"), ["done", "incomplete", "waiting"]);
    assert!(text(&column(&desk, "text")[1]).contains("no receipt"));
    assert_eq!((paid_orders(&desk), api.requests().len()), (vec!["A1".into()], 5));
}

#[test]
fn a_changed_batch_is_never_mixed_with_the_old_one() {
    let api = MockApi::with(echo);
    let desk = till(&api).file("in.csv", orders(2));
    desk.run(&BATCH).exits(0);
    let written = desk.read("out.jsonl");
    desk.write("in.csv", format!("\u{feff}{}", orders(2).replace('\n', "\r\n")));
    desk.run(&BATCH).exits(0).says("Carrying on");

    desk.run(&batch_with(&["--tool-choice", "none"])).exits(2).says("tool choice has changed");
    desk.run(&["batch", "in.csv", "-p", "Do {{ order }}", "-o", "out.jsonl"])
        .exits(2)
        .says("prompt");
    desk.write("in.csv", "order\nA2\nA1\n");
    desk.run(&BATCH).exits(2).says("input has changed");
    assert_eq!((desk.read("out.jsonl"), api.requests().len()), (written, 2));
}

#[test]
fn a_file_that_holds_other_work_is_left_alone() {
    let api = MockApi::with(echo);
    let desk = till(&api).file("in.csv", orders(1)).file("out.jsonl", "mine");
    desk.run(&BATCH).exits(2).says("not from this batch");
    desk.run(&["batch", "in.csv", "-p", "{{ order }}", "-o", "in.csv"]).exits(2);
    assert_eq!([desk.read("out.jsonl"), desk.read("in.csv")], ["mine".into(), orders(1)]);

    fs::remove_file(desk.path("out.jsonl")).unwrap();
    desk.run(&BATCH).exits(0);
    let annotated = desk.read("out.jsonl") + "my note";
    desk.write("out.jsonl", &annotated);
    desk.run(&BATCH).exits(2).says("has been changed");
    assert_eq!(desk.read("out.jsonl"), annotated);
}

#[test]
fn with_its_results_gone_a_batch_asks_afresh_unless_it_has_acted() {
    for acts in [false, true] {
        let api = MockApi::with(if acts { payer } else { echo });
        let desk = till_with(&api, ALLOWED).file("in.csv", orders(1));
        desk.run(&BATCH).exits(0);
        let first = column(&desk, "conversation");
        fs::remove_file(desk.path("out.jsonl")).unwrap();
        desk.run(&BATCH).exits(0);
        assert_eq!(column(&desk, "conversation") == first, acts);
        assert_eq!(api.requests().len(), 2);
    }
}

#[test]
fn two_runs_cannot_share_a_results_file() {
    let gate = Gate::new();
    let held = gate.clone();
    let api = MockApi::with(move |request| echo(request).hold(&held));
    let desk = till(&api).file("in.csv", orders(1));
    let first = desk.spawn(&BATCH);
    gate.wait();
    desk.run(&BATCH).exits(1).says("another batch");
    gate.release();
    first.finish().exits(0);
}

#[test]
fn kills_at_seeded_points_of_a_wide_batch_repeat_no_payment() {
    let api = MockApi::with(payer);
    let desk = till_with(&api, ALLOWED).file("in.csv", orders(60));
    let (args, mut random) = (batch_with(&["--jobs", "8"]), fastrand::Rng::with_seed(6));
    // A row that is killed while it pays never makes its second request, so 60 are certain.
    while api.requests().len() < 50 {
        let next = api.requests().len() + random.usize(..10);
        let running = desk.spawn(&args);
        api.request(next);
        running.kill();
    }
    let ran = desk.run(&args);
    assert_eq!(column(&desk, "row"), (1..=60).collect::<Vec<_>>(), "{ran:?}");
    let paid = paid_orders(&desk);
    assert!(paid.windows(2).all(|pair| pair[0] != pair[1]), "{paid:?}");
    for line in json_lines(&desk.read("out.jsonl")) {
        let is_paid = paid.contains(&text(&line["input"]["order"]));
        let state = &line["calls"][0]["state"];
        assert!(state == "unknown" || state == "done" && is_paid, "{line}");
    }
}

#[test]
fn answers_outlive_their_deleted_conversations() {
    let api = MockApi::with(payer);
    let desk = till_with(&api, ALLOWED).file("in.csv", orders(2));
    desk.run(&BATCH).exits(0);
    let written = desk.read("out.jsonl");
    desk.run(&["history", "delete", column(&desk, "conversation")[0].as_str().unwrap()]).exits(0);
    desk.run(&BATCH).exits(2).says("have since been deleted");
    assert_eq!(desk.read("out.jsonl"), written);

    fs::remove_file(desk.path("out.jsonl")).unwrap();
    for _ in 0..2 {
        desk.run(&BATCH).exits(1).says("was deleted");
        assert_eq!(column(&desk, "status"), ["failed", "done"]);
    }
    assert_eq!(ledger(&desk).len(), 2);
}

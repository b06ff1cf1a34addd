//! Failures, rate limits and the budget.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{ALLOWED, BATCH, batch_with, column, echo, orders};
use crate::{
    cli::{ledger, pay, till, till_with},
    support::api::{Gate, MockApi, Reply},
};

#[test]
fn a_failed_row_stops_no_other_and_is_tried_again_next_time() {
    let api = MockApi::with(echo);
    api.push(Reply::http_error(400, "invalid_request_error", "not this one"));
    let desk = till(&api).file("in.csv", orders(3));
    desk.run(&batch_with(&["--jobs", "1"])).exits(1).says("not this one");
    assert_eq!(column(&desk, "status"), ["failed", "done", "done"]);
    desk.run(&BATCH).exits(0);
    assert_eq!(column(&desk, "text"), ["Saw A1", "Saw A2", "Saw A3"]);
    assert_eq!(api.requests().len(), 4);
}

#[test]
fn a_bad_key_or_a_spent_account_stops_every_row_at_once() {
    let refusals = [
        (401, "authentication_error", "invalid x-api-key"),
        (400, "invalid_request_error", "Your credit balance is too low"),
    ];
    for (status, kind, message) in refusals {
        let gate = Gate::new();
        let held = gate.clone();
        let api = MockApi::with(move |request| echo(request).hold(&held));
        api.push(Reply::http_error(status, kind, message));
        let desk = till(&api).file("in.csv", orders(20));
        desk.run(&BATCH).exits(1).says(message).says("16 not started");
        gate.release();
        desk.run(&BATCH).exits(0);
        assert_eq!(column(&desk, "status"), ["done"; 20]);
    }
}

#[test]
fn with_no_key_nothing_starts() {
    let api = MockApi::start([]);
    till(&api).offline().file("in.csv", orders(20)).run(&BATCH).exits(2).says("ANTHROPIC_API_KEY");
}

#[test]
fn a_429_holds_back_the_other_workers() {
    // One row ends during the other's wait, which frees its worker for the next.
    let (gate, arrivals) = (Gate::new(), Arc::new(Mutex::new(vec![])));
    let (held, log) = (gate.clone(), arrivals.clone());
    let api = MockApi::with(move |request| {
        let mut log = log.lock().unwrap();
        log.push(Instant::now());
        match log.len() {
            1 => echo(request).hold(&held),
            2 => Reply::http_error(429, "rate_limit_error", "slow down").header("retry-after", "2"),
            _ => echo(request),
        }
    });
    let desk = till(&api).file("in.csv", orders(4));
    let running = desk.spawn(&batch_with(&["--jobs", "2"]));
    running.wait_for("rate limit");
    gate.release();
    running.finish().exits(0);
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals[2] - arrivals[1] >= Duration::from_secs(2));
}

#[test]
fn max_cost_counts_earlier_runs_and_is_passed_by_one_row_at_most() {
    let api = MockApi::with(|request| echo(request).usage(0, 100_000));
    let desk = till(&api).file("in.csv", orders(10));
    for _ in 0..2 {
        desk.run(&batch_with(&["--max-cost", "2.50", "--jobs", "8"])).exits(1).says("--max-cost");
        assert_eq!(column(&desk, "cost"), [1; 3]);
    }
    desk.run(&batch_with(&["--max-cost", "10"])).exits(0);
    assert_eq!(api.requests().len(), 10);
}

#[test]
fn max_cost_needs_a_price() {
    let api = MockApi::start([]);
    let desk = till(&api).file("in.csv", orders(1));
    desk.run(&batch_with(&["--max-cost", "1", "--model", "local"])).exits(2).says("[prices]");
}

#[test]
fn a_row_queues_behind_the_rate_limit_for_more_than_three_attempts() {
    let api = MockApi::with(echo);
    for _ in 0..3 {
        api.push(
            Reply::http_error(429, "rate_limit_error", "slow down").header("retry-after", "0.01"),
        );
    }
    till(&api).file("in.csv", orders(1)).run(&BATCH).exits(0);
}

#[test]
fn a_row_that_was_cut_off_is_asked_again_and_says_what_it_has_done() {
    let api = MockApi::start([
        pay("A1", 5),
        Reply::say("It is pa").stop("max_tokens"),
        Reply::say("It is paid."),
    ]);
    let desk = till_with(&api, ALLOWED).file("in.csv", orders(1));
    desk.run(&BATCH).exits(1).says("pay has run").says("max_tokens");
    for _ in 0..2 {
        desk.run(&BATCH).exits(0);
        assert_eq!(column(&desk, "text"), ["It is paid."]);
    }
    assert_eq!((ledger(&desk).len(), api.requests().len()), (1, 3));
}

#[test]
fn a_long_wait_is_named_and_can_be_interrupted() {
    let api = MockApi::start([
        Reply::http_error(429, "rate_limit_error", "later").header("retry-after", "600")
    ]);
    let desk = till(&api).file("in.csv", orders(1));
    let running = desk.spawn(&BATCH);
    running.wait_for("Waiting 10 min");
    running.signal("INT");
    running.finish().exits(1).says("interrupted");
}

#[test]
fn a_locked_history_is_waited_for_once_and_not_by_every_row() {
    let gate = Gate::new();
    let held = gate.clone();
    let api = MockApi::with(move |request| echo(request).hold(&held));
    let desk = till(&api).file("in.csv", orders(32));
    let args = batch_with(&["--jobs", "32"]);
    let running = desk.spawn(&args);
    api.request(31);
    let other = rusqlite::Connection::open(desk.path("history.db")).unwrap();
    other.execute_batch("begin immediate").unwrap();
    gate.release();
    running.finish().exits(1).says("keeping history.db locked");
    drop(other);
    desk.run(&args).exits(0);
}

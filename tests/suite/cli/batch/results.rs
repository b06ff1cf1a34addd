use serde_json::json;

use super::{ALLOWED, BATCH, batch_with, column, echo, orders, payer};
use crate::{
    cli::{inbox, ledger, surface::on_terminal, text, till, till_with},
    support::{
        api::{Gate, MockApi, Reply},
        desk::json_lines,
    },
};

#[test]
fn rows_run_side_by_side_and_are_written_in_order() {
    let gate = Gate::new();
    let held = gate.clone();
    let api = MockApi::with(move |request| match request.prompt().as_str() {
        "A1" => echo(request).hold(&held),
        _ => echo(request),
    });
    let desk = till(&api).file("in.csv", orders(9));
    let running = desk.spawn(&batch_with(&["--jobs", "2", "--json"]));
    api.request(8);
    gate.release();
    let summary = &running.finish().exits(0).lines()[0];
    assert_eq!([&summary["done"], &summary["cost"]], [&json!(9), &json!(0.0036)]);
    assert_eq!(column(&desk, "row"), [1, 2, 3, 4, 5, 6, 7, 8, 9]);
    let first = &json_lines(&desk.read("out.jsonl"))[0];
    assert_eq!([&first["type"], &first["status"], &first["text"]], ["end", "done", "Saw A1"]);
    assert_eq!(first["input"], json!({"order": "A1"}));
    assert_eq!(first["usage"]["output_tokens"], 20);
}

#[test]
fn csv_holds_real_values_is_private_and_has_no_formulas() {
    let api = MockApi::with(|request| Reply::say(&format!("={}", request.prompt())));
    let desk = till(&api).file("in.csv", "order,status\nana@example.com,@home\n007,\n");
    desk.run(&["batch", "in.csv", "--prompt", "{{ order }}", "--out", "out.csv"]).exits(0);
    let written = desk.read("out.csv");
    let lines: Vec<_> = written.lines().collect();
    assert_eq!(
        lines[0],
        "\u{feff}row,order,input_status,status,answer,error,calls,tokens,cost,conversation"
    );
    assert!(
        lines[1].starts_with("1,ana@example.com,'@home,done,'=ana@example.com,,,120,0.0004,"),
        "{written}"
    );
    assert!(lines[2].starts_with("2,007,,done,"));
    assert!(api.requests().iter().all(|request| !request.contains("ana@example.com")));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(desk.path("out.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_rule_allows_a_high_risk_call_only_under_a_daily_limit() {
    let api = MockApi::with(payer);
    let (rule, _) = ALLOWED.split_once("[[limits]]").unwrap();
    let desk = till_with(&api, rule).file("in.csv", orders(3));
    desk.run(&BATCH).exits(3);
    assert_eq!((ledger(&desk).len(), inbox(&desk).len()), (0, 3));

    let desk = till_with(&api, &ALLOWED.replace("1000", "4")).file("in.csv", orders(12));
    desk.run(&batch_with(&["--jobs", "12"]));
    assert_eq!(ledger(&desk).len(), 4);
}

#[test]
fn extraction_takes_one_request_a_row() {
    let api = MockApi::with(|_| Reply::new().call("classify", json!({"label": "refund"})));
    let desk = till(&api).file("in.csv", orders(2));
    for _ in 0..2 {
        desk.run(&batch_with(&["--tool-choice", "classify"])).exits(0);
        assert_eq!(column(&desk, "text"), [r#"{"label":"refund"}"#; 2]);
    }
    assert_eq!(api.requests().len(), 2);
}

#[test]
fn a_row_with_nothing_to_ask_fails_alone() {
    let api = MockApi::with(echo);
    let desk = till(&api).file("in.csv", "order,note\n,lost\nA2,\n");
    desk.run(&BATCH).exits(1).says("Row 1 failed");
    assert_eq!(column(&desk, "status"), ["failed", "done"]);
    assert!(text(&column(&desk, "error")[0]).contains("line 2"));
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let api = MockApi::with(|request| match request.prompt().as_str() {
        "A1" => payer(request),
        _ => echo(request).delay(std::time::Duration::from_millis(400)),
    });
    let desk = till(&api).file("in.csv", orders(3));
    let shown = on_terminal(&desk, &batch_with(&["--jobs", "1"]));
    for part in ["/3 · ", "/s · ", " left · ", " failed · $0.00"] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
}

use serde_json::json;

use super::{TILL, inbox, last_call, ledger, text};
use crate::support::desk::Desk;

const ORDER: &str = r#"{"order_id": "ORD-2024-001"}"#;

#[test]
fn the_list_follows_the_profile() {
    let desk = Desk::new().offline();
    let all = desk.run(&["tools", "list"]).exits(0).stdout;
    assert!(all.lines().any(|line| line.starts_with("refund_order\thigh\t")), "{all}");
    let some = desk.run(&["tools", "list", "--profile", "lookups", "--json"]).exits(0).lines();
    assert!(!some.is_empty() && some.iter().all(|tool| tool["risk"] == "low"));
    desk.run(&["tools", "list", "--profile", "nosuch"]).exits(2).says("lookups");
}

#[test]
fn a_lookup_prints_its_result_with_no_model() {
    let desk = Desk::new().offline();
    let ran = desk.run(&["tools", "call", "query_order_status", "--args", ORDER]).exits(0);
    assert!(ran.stdout.contains("shipped") && ran.stdout.contains('@'), "{ran:?}");
}

#[test]
fn a_call_that_does_not_succeed_fails_the_command() {
    let desk = Desk::new().offline();
    let call = |tool, args| desk.run(&["tools", "call", tool, "--args", args]);
    call("query_order_status", r#"{"order_id": "X"}"#).exits(1).says("no order with this id");
    call("query_order_status", r#"{"order_id": 7}"#).exits(1).says("invalid");
    call("query_order_staus", ORDER).exits(1).says("query_order_status");
    call("refund_order", r#"{"order_id": "ORD-2024-001", "amount": 501}"#).exits(1).says("finance");
    call("query_order_status", "[]").exits(2);
}

#[test]
fn a_high_risk_call_waits_like_the_models() {
    let desk = Desk::with_config(TILL).offline();
    let args = json!({"order": "A1", "amount": 5}).to_string();
    let call = last_call(&desk.run(&["tools", "call", "pay", "--args", &args, "--json"]).exits(3));
    assert_eq!(ledger(&desk), [] as [(serde_json::Value, std::string::String); 0]);
    let ran = desk.run(&["approvals", "approve", &text(&call["id"])]).exits(0);
    assert_eq!((ran.stdout.as_str(), ledger(&desk).len()), ("paid\n", 1));
}

#[test]
fn explain_gives_the_verdict_and_leaves_no_call() {
    let desk = Desk::new().offline();
    let explain = |amount: serde_json::Value, more: &[&str]| {
        let args = json!({"order_id": "ORD-2024-001", "amount": amount}).to_string();
        desk.run(&[&["tools", "call", "refund_order", "--args", &args, "--explain"], more].concat())
    };
    explain(json!(5), &[]).exits(0).says("every refund needs a person (rule 1)");
    assert_eq!(explain(json!(501), &["--json"]).exits(0).lines()[0]["verdict"]["action"], "deny");
    explain(json!("5"), &[]).exits(1).says("amount");
    assert_eq!(inbox(&desk), [] as [serde_json::Value; 0]);
}

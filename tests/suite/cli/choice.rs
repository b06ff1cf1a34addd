//! Tool choice, and extraction with a tool that has no executor.

use serde_json::{Value, json};

use super::{TILL, inbox, pay, text, till};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

fn look() -> Reply {
    Reply::new().call("look", json!({"order": "A1"}))
}

#[test]
fn a_forced_choice_holds_for_the_first_request_only() {
    for (choice, sent) in [("look", "tool"), ("any", "any")] {
        let api = MockApi::start([look(), Reply::say("Found.")]);
        let args = ["run", "Go", "--model", "claude-sonnet-4-6", "--tool-choice", choice];
        till(&api).run(&args).exits(0);
        assert_eq!(api.request(0).body["tool_choice"]["type"], sent);
        assert_ne!(api.request(1).body["tool_choice"]["type"], sent);
    }
}

#[test]
fn a_model_that_cannot_be_forced_is_instructed() {
    let api = MockApi::start([look(), Reply::say("Found.")]);
    till(&api).run(&["run", "Go", "--tool-choice", "look"]).exits(0);
    assert!(api.request(0).contains("must call the tool look"));
}

#[test]
fn a_reply_that_ignores_the_choice_runs_nothing() {
    let cases = [("look", pay("A1", 5)), ("any", Reply::say("No.")), ("none", look())];
    for (choice, reply) in cases {
        let api = MockApi::start([reply]);
        let desk = till(&api);
        let ran = desk.run(&["run", "Go", "--json", "--tool-choice", choice]).exits(1);
        assert!(text(&ran.end()["error"]).contains("tool choice"), "{ran:?}");
        assert!(ran.calls().is_empty() && inbox(&desk).is_empty());
    }
}

#[test]
fn choosing_a_tool_that_is_not_offered_sends_nothing() {
    let api = MockApi::start([]);
    till(&api).run(&["run", "Go", "--tool-choice", "lok"]).exits(2).says("look");
}

#[test]
fn one_call_at_a_time_is_asked_for_and_enforced() {
    let api = MockApi::start([look().call("look", json!({"order": "A2"})), Reply::say("Done.")]);
    let desk = Desk::with_config(&format!("parallel_calls = false\n{TILL}")).api(api.url());
    let calls = desk.run(&["run", "Go", "--json"]).exits(0).calls();
    assert_eq!(api.request(0).body["tool_choice"]["disable_parallel_tool_use"], true);
    let mut states: Vec<_> = calls.iter().map(|call| text(&call["state"])).collect();
    states.sort();
    assert_eq!(states, ["done", "invalid"]);
}

#[test]
fn extraction_answers_with_the_validated_arguments() {
    let label = |label| Reply::new().call("classify", json!({"label": label}));
    let api = MockApi::start([label("other"), label("refund")]);
    let ran = till(&api).run(&["run", "It broke", "--tool-choice", "classify"]).exits(0);
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap(), json!({"label": "refund"}));
    assert!(api.request(1).results()[0].is_error);
    assert_eq!(api.requests().len(), 2);
}

#[test]
fn extraction_prints_nothing_but_the_arguments() {
    let api = MockApi::start([
        Reply::say("Let me label it.").call("classify", json!({"label": "refund"}))
    ]);
    let ran = till(&api).run(&["run", "It broke", "--tool-choice", "classify"]).exits(0);
    assert_eq!(ran.stdout, "{\"label\":\"refund\"}\n");
}

#[test]
fn prose_after_an_invalid_extraction_is_not_an_answer() {
    let invalid = Reply::new().call("classify", json!({"label": "other"}));
    let api = MockApi::start([invalid, Reply::say("None of the labels fits.")]);
    let ran = till(&api).run(&["run", "It broke", "--tool-choice", "classify"]);
    assert_eq!(ran.exits(1).says("no valid answer").stdout, "");
}

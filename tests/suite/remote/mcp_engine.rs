//! MCP servers in a conversation: questions that wait for a user, and rules for tools that are gone.

use serde_json::{Value, json};

use super::{
    fake::{Fake, NEW, OLD, config, offer},
    mcp_rounds::{ACCEPTED, make_asking_server, make_form},
    servers::{approved, call, last_call},
};
use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, Ran},
};

const VALUES: &str = r#"{"reason": "late"}"#;

fn answer_call(desk: &Desk, id: &str, options: &[&str]) -> Ran {
    desk.run(&[&["approvals", "answer", id, "--json"], options].concat())
}

#[test]
fn with_no_terminal_a_question_waits_and_its_answer_continues_the_same_attempt() {
    let fake = make_asking_server(NEW, make_form());
    let api = MockApi::start([Reply::new().call("s__pay", json!({ "n": 1 })), Reply::say("Paid.")]);
    let limit = "[[limits]]\ntool = 's__pay'\nper = 'day'\nmax = 1";
    let desk = Desk::with_config(&config(&fake.url(), limit)).api(api.url());
    let id = last_call(&desk.run(&["run", "--json", "Pay."]).exits(3), "waiting");
    answer_call(&desk, &id, &[]).exits(1).says("no question");

    let paused = desk.run(&["approvals", "approve", &id, "--json"]).exits(3);
    last_call(&paused, "waiting");
    let request = &paused.calls()[0]["input_request"];
    assert_eq!([&request["server"], &request["mode"]], ["s", "form"]);
    desk.run(&["approvals", "show", &id]).exits(0).says("- reason (text; required)");
    // It has started: it counts toward the limit, and can be neither approved nor denied.
    last_call(&call(&desk, "s__pay", json!({ "n": 2 })), "denied");
    for action in ["approve", "deny", "retry"] {
        desk.run(&["approvals", action, &id]).exits(3).says("waits for an answer");
    }
    answer_call(&desk, &id, &["--values", r#"{"reason": 5}"#]).exits(1).says("reason: ");
    assert_eq!(fake.seen("tools/call").len(), 1);

    last_call(&answer_call(&desk, &id, &["--values", VALUES]).exits(0), "done");
    assert_eq!(api.request(1).results()[0].text, ACCEPTED);
    let keys: Vec<Value> = (fake.seen("tools/call").iter())
        .map(|call| call["params"]["_meta"]["countersign/idempotencyKey"].clone())
        .collect();
    assert_eq!(keys, [keys[0].clone(), keys[0].clone()]);
    desk.run(&["audit", "verify"]).exits(0);
}

#[test]
fn a_declined_question_leaves_a_high_risk_call_unknown() {
    let fake = make_asking_server(NEW, make_form());
    let desk = Desk::with_config(&config(&fake.url(), ""));
    let id = last_call(&approved(&desk, "s__pay", json!({})), "waiting");
    last_call(&answer_call(&desk, &id, &["--decline"]).exits(3), "unknown");
    desk.run(&["approvals", "resolve", &id, "--did-not-happen"]);
    assert_eq!(desk.run(&["approvals", "list", "--json"]).stdout, "");
}

#[test]
fn an_answer_is_not_sent_to_another_target_or_against_a_new_rule() {
    let (fake, other) =
        (make_asking_server(NEW, make_form()), make_asking_server(NEW, make_form()));
    let url = fake.url();
    let denial = "[[rules]]\ntool = 's__pay'\naction = 'deny'";
    for changed in [config(&other.url(), ""), config(&url, denial)] {
        let desk = Desk::with_config(&config(&url, ""));
        let id = last_call(&approved(&desk, "s__pay", json!({})), "waiting");
        desk.write("countersign.toml", changed);
        answer_call(&desk, &id, &["--values", VALUES]).exits(3).says("not answered");
        last_call(&answer_call(&desk, &id, &["--cancel"]), "unknown");
    }
    assert_eq!((fake.seen("tools/call").len(), other.seen("tools/call").len()), (2, 0));
}

#[test]
fn an_older_server_gets_a_later_answer_only_through_a_retry() {
    let fake = make_asking_server(OLD, make_form());
    let desk = Desk::with_config(&config(&fake.command(""), ""));
    let id = last_call(&approved(&desk, "s__pay", json!({})).exits(3), "waiting");
    last_call(&answer_call(&desk, &id, &["--values", VALUES]).exits(3), "unknown");
    assert_eq!(fake.seen("tools/call").len(), 1);
    last_call(&desk.run(&["approvals", "retry", &id, "--json"]).exits(0), "done");
}

#[test]
fn a_rule_for_a_missing_tool_is_a_warning_and_a_renamed_tool_asks() {
    let fake = Fake::new(NEW, ["read", "pay_v2"].map(offer));
    let rules = "[[rules]]\ntool = 's__*'\naction = 'allow'
                 [[rules]]\ntool = 's__pay'\naction = 'deny'";
    let api = MockApi::start([Reply::new().call("s__read", json!({})), Reply::say("Read.")]);
    let desk = Desk::with_config(&config(&fake.url(), rules)).api(api.url());
    desk.run(&["run", "Read."]).exits(0).says("Read.").says("Rule 2 does not fit");
    desk.run(&["check"]).exits(2).says("no tool matches `s__pay`");
    last_call(&call(&desk, "s__pay_v2", json!({})).says("`s__pay`"), "waiting");

    fake.set_tools(["read", "pay", "pay_v3"].map(offer));
    last_call(&call(&desk, "s__pay_v3", json!({})), "done");
}

#[test]
fn an_answer_given_in_advance_reaches_an_older_server_in_one_attempt() {
    let fake = make_asking_server(OLD, make_form());
    let desk = Desk::with_config(&config(&fake.command(""), ""));
    let id = last_call(&call(&desk, "s__pay", json!({})), "waiting");
    desk.run(&["approvals", "approve", &id, "--answer", VALUES]).exits(0).says(ACCEPTED);
    assert_eq!(fake.seen("tools/call").len(), 1);
}

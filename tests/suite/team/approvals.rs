//! Who must approve a team's call, and what happens once they have.

use serde_json::json;

use super::fixture::{TWO_APPROVALS, Team, get_conversation_id, get_id, list_strings};
use crate::{engine::rig::Calls, support::api::Reply};

const FINANCE_ABOVE_500: &str = "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 500'\naction = 'ask'\n\
    approvals = 2\napprovers = ['finance']\n";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_second_person_approves_and_the_requester_continues() {
    let (team, _worker) = Team::create_with_worker("");
    team.api.push(Reply::new().look("A1"));
    team.api.push(Reply::new().pay("A1", 50));
    let call = team.request_call("ben", "Pay.", "waiting");
    assert_eq!(call["requester"], "ben");
    team.approve_as("ben", &call).exits(1).says("another member must approve");
    for name in ["ana", "aud", "admin", "worker", "outsider"] {
        team.approve_as(name, &call).exits(1);
    }
    let approved =
        team.decide_as("bea", &call, &["approve", "--json"]).exits(0).calls().pop().unwrap();
    assert_eq!([&approved["state"], &approved["approvals"][0]["by"]], ["done", "bea"]);
    assert_eq!(team.api.requests().len(), 2, "only the requester talks to the model");
    team.approve_as("fay", &call).exits(1).says("is done");

    let resume = ["run", "--resume", get_conversation_id(&call)];
    team.run_as("bea", &resume).exits(1).says("only ben can continue");
    team.run_as("ben", &resume).exits(0).says("ok");
    assert!(team.api.request(2).results()[0].text.contains("A1"));
    assert_eq!(team.list_payments(), ["A1 50"]);
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_quorum_counts_distinct_members_of_its_groups() {
    let (team, _worker) = Team::create_with_worker(FINANCE_ABOVE_500);
    let [large, small] =
        ["A 501", "B 500"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    assert_eq!(team.list_inbox_ids("ben"), [get_id(&small)]);
    assert_eq!(team.list_inbox_ids("fay"), [get_id(&large), get_id(&small)]);
    team.approve_as("ben", &large).exits(1);
    for _ in 0..2 {
        team.approve_as("fay", &large).exits(3).says("1 more approval from finance");
    }
    team.decide_as("fin", &large, &["show"]).exits(0).says("approved by fay");
    team.approve_as("ben", &small).exits(0);
    assert_eq!(team.list_payments(), ["B 500"]);

    team.approve_as("fin", &large).exits(0);
    assert_eq!(team.list_payments(), ["B 500", "A 501"]);
    let record = team.run_as("aud", &["audit", "list", "--json"]).exits(0).lines().remove(0);
    assert_eq!(record["requester"], "ana");
    assert_eq!(list_strings(record["approvals"].as_array().unwrap(), "by"), ["fay", "fin"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn simultaneous_approvals_run_a_call_once() {
    let team = Team::create_team(TWO_APPROVALS);
    let _workers = [team.start_worker(&[]), team.start_worker(&[])];
    let call = team.request_call("ana", "A 50", "waiting");
    let desks = ["ben", "bea", "fay", "fin"].map(|name| team.create_desk(name));
    let commands =
        desks.each_ref().map(|desk| desk.spawn(&["approvals", "approve", get_id(&call)]));
    let results = commands.map(|command| command.finish());
    assert_eq!(team.list_payments(), ["A 50"], "{results:#?}");
    assert_eq!(team.list_approvers(&call).len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn self_approval_holds_only_if_every_matching_rule_says_so() {
    let rules = "[[rules]]\ntool = 'pay'\naction = 'ask'\nself_approval = true\n\
        [[rules]]\ntool = 'pay'\nwhen = 'args.amount > 100'\naction = 'ask'\n";
    let (team, _worker) = Team::create_with_worker(rules);
    let [small, large] =
        ["A 100", "B 101"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    team.approve_as("ana", &large).exits(1).says("another member must approve");
    team.approve_as("abe", &small).exits(1);
    // An edit must not carry the self-approval over to an amount that it does not cover.
    let edit = json!({"order": "A", "amount": 900}).to_string();
    team.decide_as("ana", &small, &["approve", "--args", &edit]).exits(3);
    team.approve_as("ana", &small).exits(1);

    team.approve_as("ana", &team.request_call("ana", "C 100", "waiting")).exits(0).says("ok");
    assert_eq!(team.list_payments(), ["C 100"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_edit_voids_approvals_and_makes_the_editor_a_requester() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "A 500", "waiting");
    team.approve_as("ben", &call).exits(3);
    let edit = json!({"order": "A", "amount": 50}).to_string();
    team.decide_as("bea", &call, &["approve", "--args", &edit])
        .exits(3)
        .says("voids earlier approvals");
    assert_eq!(team.list_approvers(&call), [""; 0]);
    team.approve_as("bea", &call).exits(1).says("bea edited");
    team.approve_as("fay", &call).exits(3).says("1 more approval");
    team.approve_as("ben", &call).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
    assert_eq!(team.list_approvers(&call), ["fay", "ben"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_edit_needs_the_approvers_of_its_new_arguments() {
    let (team, _worker) = Team::create_with_worker(FINANCE_ABOVE_500);
    let call = team.request_call("ana", "A 50", "waiting");
    let edit = json!({"order": "A", "amount": 900}).to_string();
    team.decide_as("ben", &call, &["approve", "--args", &edit])
        .exits(3)
        .says("2 approvals from finance");
    team.approve_as("bea", &call).exits(1);
    team.approve_as("fay", &call).exits(3);
    team.approve_as("fin", &call).exits(0);
    assert_eq!(team.list_payments(), ["A 900"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_eligible_approver_or_the_requester_can_deny() {
    let (team, _worker) = Team::create_with_worker(FINANCE_ABOVE_500);
    let [call, withdrawn] =
        ["A 900", "B 900"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    team.approve_as("fay", &call).exits(3);
    for name in ["ben", "abe", "aud"] {
        team.decide_as(name, &call, &["deny"]).exits(1);
    }
    team.decide_as("fin", &call, &["deny", "--reason", "ask kim@example.com"]).exits(0);
    team.approve_as("fin", &call).exits(1).says("is denied");
    team.decide_as("ana", &withdrawn, &["deny"]).exits(0);

    team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(4);
    let result = team.api.requests().pop().unwrap().results().remove(0).text;
    assert!(result.contains("ask [EMAIL_"), "{result}");
    assert_eq!((team.list_inbox_ids("fay"), team.list_payments()), (vec![], vec![]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approver_sees_the_real_arguments_and_the_conversation() {
    let (team, _worker) = Team::create_with_worker("");
    let call = team.request_call("ana", "kim@example.com 50", "waiting");
    assert!(!team.api.request(0).contains("kim@"));
    team.decide_as("ben", &call, &["show"]).exits(0).says(r#"order = "kim@example.com""#);
    let show = ["history", "show", get_conversation_id(&call), "--reveal"];
    team.run_as("ben", &show).exits(0).says("kim@example.com 50");
    team.run_as("abe", &show).exits(1).says("no conversation");
    let audit = team.run_as("aud", &["audit", "list", "--reveal"]).exits(0).says("[EMAIL_");
    assert!(!audit.stdout.contains("kim@"));
    team.approve_as("ben", &call).exits(0);
    assert_eq!(team.list_payments(), ["kim@example.com 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_undecided_call_expires_and_the_model_is_told() {
    let (team, _worker) = Team::create_with_worker("approval_timeout_hours = 0.0001");
    let call = team.run_as("ana", &["run", "--json", "A 50"]).calls().remove(0);
    team.wait_for_state(&call, "cancelled");
    team.approve_as("ben", &call).exits(1);
    team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(4);
    assert!(team.api.request(1).results()[0].text.contains("expired"));
    assert_eq!(team.list_payments(), [""; 0]);
}

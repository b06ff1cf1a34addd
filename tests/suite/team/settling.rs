//! Settling and retrying an unknown call takes the same approvers as running it.

use super::fixture::{TWO_APPROVALS, Team, get_conversation_id};
use crate::engine::rig::{SMALL_IS_ALLOWED, ledger};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_requester_cannot_settle_or_retry_a_call_that_a_rule_allowed() {
    let (team, _worker) = Team::create_with_worker(SMALL_IS_ALLOWED);
    let call = team.request_call("ben", "A die", "unknown");
    for command in [&["retry"][..], &["resolve", "--happened"], &["resolve", "--did-not-happen"]] {
        team.decide_as("ben", &call, command).exits(1).says("another member must");
    }
    team.decide_as("bea", &call, &["resolve", "--happened"]).exits(0);
    team.run_as("ben", &["run", "--resume", get_conversation_id(&call)]).exits(0);
    assert!(team.api.request(1).results()[0].text.contains("it did happen"));
    assert_eq!(team.list_payments(), ["A 5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_retry_needs_a_new_quorum_and_reuses_the_idempotency_key() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "A die", "waiting");
    team.approve_as("ben", &call).exits(3);
    team.approve_as("bea", &call).exits(3);
    assert_eq!(team.read_call(&call)["state"], "unknown");
    for attempt_count in [1, 2] {
        team.decide_as("ben", &call, &["retry"]).exits(3).says("1 more approval");
        assert_eq!(team.list_payments().len(), attempt_count);
        if attempt_count == 2 {
            team.bank.write("mended", "");
        }
        team.decide_as("fay", &call, &["retry"]);
    }
    assert_eq!(team.read_call(&call)["state"], "done");
    let payments = ledger(&team.bank);
    assert_eq!(payments, vec![payments[0].clone(); 3]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_matching_findings_settle_a_call() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "A die", "waiting");
    team.approve_as("ben", &call).exits(3);
    team.approve_as("bea", &call).exits(3);
    team.decide_as("ben", &call, &["resolve", "--did-not-happen"])
        .exits(3)
        .says("finding is recorded");
    team.decide_as("bea", &call, &["resolve", "--happened"]).exits(3).says("1 more approval");
    team.decide_as("fay", &call, &["retry"]).exits(3).says("1 more approval");
    team.decide_as("fin", &call, &["resolve", "--happened"]).exits(0);
    assert_eq!(team.read_call(&call)["state"], "done");
    assert_eq!(team.list_payments(), ["A 5"]);
}

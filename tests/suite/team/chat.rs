//! The chat in a pseudo-terminal, while other members act.

use serde_json::json;

use super::fixture::{NO_WORKER, TWO_APPROVALS, Team};
use crate::{
    engine::rig::SMALL_IS_ALLOWED,
    support::{
        api::Reply,
        terminal::{F2, Terminal},
    },
};

const SIZE: (u16, u16) = (160, 40);

#[test]
#[ignore = "needs PostgreSQL"]
fn a_requester_sees_each_approval_and_the_conversation_continues_by_itself() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let desk = team.create_desk("ana");
    let mut terminal = Terminal::open(&desk, &[], SIZE);
    terminal.enter("A 50").sees("requested by ana");
    let call = json!({"id": team.list_inbox_ids("ben")[0]});
    team.approve_as("ben", &call).exits(3);
    assert!(!terminal.sees("approved by ben").contains("y approve"));
    team.api.push(Reply::say("The payment was sent."));
    team.approve_as("bea", &call).exits(0);
    terminal.sees("The payment was sent.");
    assert_eq!((team.api.requests().len(), team.list_payments()), (2, vec!["A 50".into()]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_requester_sees_a_denial_with_no_key_pressed() {
    let (team, _worker) = Team::create_with_worker("");
    let desk = team.create_desk("ana");
    let mut terminal = Terminal::open(&desk, &[], SIZE);
    terminal.enter("A 50").sees("1 waiting");
    team.api.push(Reply::say("It was declined."));
    let call = json!({"id": team.list_inbox_ids("ben")[0]});
    team.decide_as("ben", &call, &["deny", "--reason", "too late"]).exits(0);
    terminal.sees("It was declined.");
    assert!(team.api.request(1).results()[0].text.contains("too late"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approver_sees_new_requests_and_approvals_and_decides_in_the_inbox() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let desk = team.create_desk("ben");
    let mut terminal = Terminal::open(&desk, &[], SIZE);
    let call = team.request_call("ana", "kim@example.com 50", "waiting");
    terminal.sees("1 in /inbox");
    let screen = terminal.press(F2, "y approve").sees("kim@example.com 50");
    assert!(screen.contains("ana"), "{screen}");
    team.request_call("abe", "B 60", "waiting");
    terminal.sees("1 of 2");
    team.approve_as("bea", &call).exits(3);
    terminal.sees("approved by bea");
    terminal.approve().sees("1 of 1");
    team.wait_for_state(&call, "done");
    assert_eq!(
        (team.api.requests().len(), team.list_payments()),
        (2, vec!["kim@example.com 50".into()])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_chat_says_that_no_worker_is_alive_and_continues_once_one_is() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let desk = team.create_desk("ana");
    let mut terminal = Terminal::open(&desk, &[], SIZE);
    terminal.enter("A 5").sees(NO_WORKER);
    team.api.push(Reply::say("The payment was sent."));
    let _worker = team.start_worker(&[]);
    terminal.sees("The payment was sent.");
    assert_eq!(team.list_payments(), ["A 5"]);
}

//! Limits and repeats, which all members and workers share.

use super::fixture::{Team, format_limit, get_id};
use crate::engine::rig::SMALL_IS_ALLOWED;

/// Sends every prompt at once, by several members to two workers. Returns the calls' states, sorted.
fn race_requests(team: &Team, prompts: [&str; 6]) -> Vec<String> {
    let _workers = [(); 2].map(|()| team.start_worker(&["--jobs", "1"]));
    let desks = ["ana", "abe", "ben", "bea", "fay", "fin"].map(|name| team.create_desk(name));
    let commands: Vec<_> = desks
        .iter()
        .zip(prompts)
        .map(|(desk, prompt)| desk.spawn(&["run", "--json", prompt]))
        .collect();
    let calls = commands.into_iter().map(|command| command.finish().calls().remove(0));
    let mut states: Vec<String> =
        calls.map(|call| call["state"].as_str().unwrap().into()).collect();
    states.sort();
    states
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_limit_is_shared_unless_it_is_by_requester() {
    let limits = format_limit(45, "") + &format_limit(20, "by = 'requester'");
    let (team, _worker) = Team::create_with_worker(&(limits + SMALL_IS_ALLOWED));
    for (name, prompt, expected_state) in [
        ("ana", "A 15", "done"),
        ("ana", "B 6", "denied"),
        ("abe", "B 20", "done"),
        ("ben", "C 11", "denied"),
        ("ben", "C 10", "done"),
    ] {
        team.request_call(name, prompt, expected_state);
    }
    assert_eq!(team.list_payments(), ["A 15", "B 20", "C 10"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approved_call_counts_for_its_requester() {
    let rule = "[[rules]]\ntool = 'pay'\nwhen = \"requester == 'abe'\"\naction = 'deny'\n";
    let (team, _worker) = Team::create_with_worker(&(format_limit(60, "by = 'requester'") + rule));
    team.request_call("abe", "Z 1", "denied");
    let calls = ["A 50", "B 50"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    team.approve_as("ben", &calls[0]).exits(0);
    team.approve_as("bea", &calls[1]).exits(4).says("over the limit");
    team.approve_as("bea", &team.request_call("ben", "C 50", "waiting")).exits(0);
    assert_eq!(team.list_payments(), ["A 50", "C 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_repeat_of_another_members_call_needs_a_confirmation() {
    let (team, _worker) =
        Team::create_with_worker(&format!("takes = ['email']\n{SMALL_IS_ALLOWED}"));
    let first = team.request_call("ana", "kim@example.com 5", "done");
    let repeat = team.request_call("abe", "kim@example.com 6", "waiting");
    assert!(repeat["warnings"].to_string().contains(get_id(&first)), "{repeat}");
    team.decide_as("ben", &repeat, &["show"]).exits(0).says(get_id(&first));
    team.approve_as("ben", &repeat).exits(3).says("--confirm");
    team.decide_as("abe", &repeat, &["approve", "--confirm"]).exits(1);
    team.request_call("abe", "lee@example.com 7", "done");
    team.decide_as("ben", &repeat, &["approve", "--confirm"]).exits(0);
    assert_eq!(
        team.list_payments(),
        ["kim@example.com 5", "lee@example.com 7", "kim@example.com 6"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn racing_members_cannot_exceed_a_limit() {
    let team = Team::create_team(&(format_limit(20, "") + SMALL_IS_ALLOWED));
    let states = race_requests(&team, ["A 10", "B 10", "C 10", "D 10", "E 10", "F 10"]);
    assert_eq!(states, [&["denied"; 4][..], &["done"; 2]].concat());
    assert_eq!(team.list_payments().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn racing_members_pay_an_order_once() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    assert_eq!(race_requests(&team, ["A slow"; 6]), [&["done"][..], &["waiting"; 5]].concat());
    assert_eq!(team.list_payments(), ["A 5"]);
}

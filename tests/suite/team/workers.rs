//! Workers that are absent, many, drained, killed or suspended, and their log.

use serde_json::Value;

use super::fixture::{NO_WORKER, TWO_APPROVALS, Team, get_conversation_id, get_id, list_strings};
use crate::{
    engine::rig::{Calls, SMALL_IS_ALLOWED},
    support::{
        api::Reply,
        desk::{Running, wait_until},
    },
};

const SHORT_LEASE: [&str; 2] = ["--lease", "1"];

/// Starts a payment on `worker`, and sends it `signal` meanwhile. Returns the call once it is unknown.
fn interrupt_payment(team: &Team, worker: &Running, signal: &str) -> Value {
    let desk = team.create_desk("ana");
    let command = desk.spawn(&["run", "--json", "A hold"]);
    team.wait_for_held_scripts(1);
    worker.signal(signal);
    let call = command.finish().exits(3).calls().remove(0);
    team.wait_for_state(&call, "unknown");
    call
}

/// Moves the deadline of the call's last attempt into the past, since its timeout is long.
fn expire_attempt(team: &Team, call: &Value) {
    team.wait_for_empty_queue();
    team.database.query_as_superuser(&format!(
        r#"update calls set call = regexp_replace(call, '"may_act_until":"\d+', '"may_act_until":"2000') where id = '{}';
           update conversations set version = version + 1"#,
        get_id(call)
    ));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_a_worker_members_are_told_and_their_requests_are_kept() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let allowed =
        team.run_as("ana", &["run", "--json", "A 5"]).exits(3).says(NO_WORKER).calls().remove(0);
    let [approved, denied] =
        ["B 50", "C 50"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    team.run_as("ben", &["approvals", "list"]).exits(0).says(NO_WORKER).says(get_id(&approved));
    team.run_as("ben", &["team", "list"]).exits(0).says(NO_WORKER);
    team.approve_as("ana", &approved).exits(1);
    team.approve_as("ben", &approved).exits(3).says(NO_WORKER);
    team.decide_as("ben", &denied, &["deny", "--reason", "too late"]).exits(0);
    assert_eq!(
        (team.list_approvers(&approved), team.list_payments()),
        (vec!["ben".into()], vec![])
    );

    let _worker = team.start_worker(&["--jobs", "1"]);
    team.wait_for_empty_queue();
    assert_eq!(team.list_payments(), ["A 5", "B 50"]);
    team.run_as("ana", &["run", "--resume", get_conversation_id(&allowed)]).exits(0).says("ok");
    team.run_as("aud", &["audit", "list", "--state", "denied"]).exits(0).says("too late");
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn approvals_that_were_queued_must_still_meet_the_quorum() {
    let team = Team::create_team(TWO_APPROVALS);
    let call = team.request_call("ana", "A 50", "waiting");
    for _ in 0..2 {
        team.approve_as("ben", &call).exits(3);
    }
    let _worker = team.start_worker(&[]);
    team.wait_for_empty_queue();
    assert_eq!(team.list_payments(), [""; 0]);
    team.approve_as("bea", &call).exits(0);
    assert_eq!(team.list_approvers(&call), ["ben", "bea"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_a_worker_a_call_is_shown_only_to_its_groups() {
    let team =
        Team::create_team("[[rules]]\ntool = 'pay'\naction = 'ask'\napprovers = ['finance']");
    let call = team.request_call("ana", "A 50", "waiting");
    assert_eq!(
        (team.list_inbox_ids("fay"), team.list_inbox_ids("ben")),
        (vec![get_id(&call).into()], vec![])
    );
    team.decide_as("ben", &call, &["deny"]).exits(1);
    team.decide_as("fay", &call, &["deny"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_command_that_failed_without_a_worker_does_not_take_effect_later() {
    let team = Team::create_team("");
    let end = team.run_as("ana", &["run", "--json", "zebra"]).exits(0).end();
    team.run_as("ana", &["history", "delete", get_conversation_id(&end)]).exits(1).says(NO_WORKER);
    let _worker = team.start_worker(&[]);
    team.wait_for_empty_queue();
    team.run_as("ana", &["history", "list"]).exits(0).says("zebra");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn workers_share_the_requests() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let workers = [(); 2].map(|()| team.start_worker(&["--jobs", "1"]));
    let desk = team.create_desk("ana");
    let commands = ["A hold", "B hold", "C hold"].map(|prompt| desk.spawn(&["run", prompt]));
    team.wait_for_held_scripts(2);
    for worker in &workers {
        worker.wait_for(r#""state":"running""#);
    }
    team.bank.write("go", "");
    for command in commands {
        command.finish().exits(0);
    }
    assert_eq!(team.list_payments().len(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sigterm_lets_a_running_call_end_and_starts_no_other() {
    let (team, worker) = Team::create_with_worker(SMALL_IS_ALLOWED);
    let desk = team.create_desk("ana");
    let running = desk.spawn(&["run", "A hold"]);
    team.wait_for_held_scripts(1);
    worker.signal("TERM");
    worker.wait_for("draining");
    let queued = desk.spawn(&["run", "B 5"]);
    team.wait_for_sql("count(*) = 2 from requests where finished_at is null");
    team.bank.write("go", "");
    worker.finish().exits(0).says("stopped");
    running.finish().exits(0);
    queued.finish().exits(3).says(NO_WORKER);
    assert_eq!(team.list_payments(), ["A 5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_killed_workers_call_is_unknown_and_no_other_worker_runs_it() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let call = interrupt_payment(&team, &team.start_worker(&SHORT_LEASE), "KILL");
    let _worker = team.start_worker(&[]);
    assert_eq!(team.list_inbox_ids("ben"), [get_id(&call)]);
    for command in [&["retry"][..], &["resolve", "--did-not-happen"]] {
        team.decide_as("ben", &call, command).exits(3).says("may still act");
    }
    team.request_call("abe", "A 5", "waiting");

    team.bank.write("go", "");
    expire_attempt(&team, &call);
    wait_until("the script to end", || {
        team.decide_as("ben", &call, &["resolve", "--happened"]).code == Some(0)
    });
    team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(0);
    assert_eq!(
        (team.bank.read("held").lines().count(), team.list_payments()),
        (1, vec!["A 5".into()])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_suspended_workers_late_outcome_settles_its_unknown_call() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let suspended = team.start_worker(&SHORT_LEASE);
    let call = interrupt_payment(&team, &suspended, "STOP");
    let _worker = team.start_worker(&[]);
    team.request_call("abe", "B 5", "done");
    team.bank.write("go", "");
    suspended.signal("CONT");
    team.wait_for_state(&call, "done");
    team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(0);
    assert_eq!(team.list_payments(), ["B 5", "A 5"]);
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outcome_that_arrives_after_the_settlement_is_audited() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let suspended = team.start_worker(&SHORT_LEASE);
    let call = interrupt_payment(&team, &suspended, "STOP");
    // On another machine, so it cannot see the suspended worker's marker file.
    let _worker = team
        .start_worker_with_variable("COUNTERSIGN_HOME", team.bank.path("other").to_str().unwrap());
    team.bank.write("go", "");
    expire_attempt(&team, &call);
    team.decide_as("ben", &call, &["resolve", "--happened"]).exits(0);
    suspended.signal("CONT");
    wait_until("the late outcome", || !team.list_audit_lines("late_outcome").is_empty());
    assert_eq!(team.list_payments(), ["A 5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_log_has_a_json_line_for_each_event_and_no_personal_data() {
    let (team, worker) = Team::create_with_worker("");
    let reply = Reply::new().look("refuse zebra").pay("kim@example.com", 4321.5).pay("walrus", 6);
    team.api.push(reply.call("quokka", serde_json::json!({})));
    let calls = team.run_as("ana", &["run", "--json", "Help kim@example.com"]).exits(3).calls();
    let find_call = |order: &str| calls.iter().find(|call| call["args"]["order"] == order).unwrap();
    let (approved, denied) = (find_call("kim@example.com"), find_call("walrus"));
    team.decide_as("ben", denied, &["deny", "--reason", "narwhal"]);
    team.decide_as("ben", approved, &["approve", "--note", "ocelot"]).says("[done]");
    worker.signal("TERM");
    let log = worker.finish().exits(0);

    let mut lines = log.lines();
    assert!(lines.iter().all(|line| line["at"].is_string() && line["type"].is_string()));
    lines.retain(|line| line["type"] == "call" && line["call"] == approved["id"]);
    assert_eq!(list_strings(&lines, "state"), ["waiting", "running", "done"]);
    for text in
        ["kim@", "EMAIL_", "4321.5", "zebra", "no funds", "walrus", "quokka", "narwhal", "ocelot"]
    {
        assert!(!log.stdout.contains(text) && !log.stderr.contains(text), "{text} is in {log:#?}");
    }
}

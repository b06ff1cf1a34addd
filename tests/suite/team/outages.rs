//! A database server that is down, and that comes back.

use super::fixture::{Team, get_conversation_id};
use crate::{
    engine::rig::SMALL_IS_ALLOWED,
    support::{
        api::Reply,
        postgres::Server,
        team_database::{TRUST_ALL, TeamDatabase},
        terminal::{CTRL_Q, ENTER, IN_INPUT, Terminal},
    },
};

const UNREACHABLE: &str = "cannot be reached";

fn create_team() -> (Server, Team) {
    let server = Server::start_with(&[TRUST_ALL]);
    let team = Team::create_in_database(TeamDatabase::create_on_server(&server), SMALL_IS_ALLOWED);
    (server, team)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_runs_during_an_outage_and_an_outcome_is_stored_after_it() {
    let (mut server, team) = create_team();
    let worker = team.start_worker(&[]);
    let [waiting, running] =
        ["A 50", "hold 50"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    let desk = team.create_desk("ben");
    let _approval = desk.spawn(&["approvals", "approve", running["id"].as_str().unwrap()]);
    team.wait_for_held_scripts(1);

    server.crash();
    worker.wait_for("database_failed");
    team.bank.write("go", "");
    team.approve_as("ben", &waiting).exits(1).says(UNREACHABLE);
    for args in [&["run", "B 5"][..], &["approvals", "list"], &["check"]] {
        team.run_as("ana", args).exits(1).says(UNREACHABLE);
    }
    assert_eq!(team.api.requests().len(), 2);

    server.restart();
    worker.wait_for("database_recovered");
    team.wait_for_state(&running, "done");
    team.wait_for_sql("has_live_worker()");
    team.run_as("ana", &["run", "--resume", get_conversation_id(&running)]).exits(0);
    assert_eq!(team.list_payments(), ["hold 50"]);
    team.approve_as("ben", &waiting).exits(0);
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_open_chat_keeps_its_draft_and_reconnects() {
    let (mut server, team) = create_team();
    let _worker = team.start_worker(&[]);
    let desk = team.create_desk("ben");
    let mut terminal = Terminal::open(&desk, &[], (160, 36));
    team.api.push(Reply::say("Welcome."));
    terminal.enter("Hello.").sees("Welcome.");
    terminal.sees("Ctrl+C quit");

    server.crash();
    terminal.enter("A 5").sees(UNREACHABLE);
    terminal.sees(&format!("{IN_INPUT}A 5"));
    assert_eq!(team.api.requests().len(), 1);

    server.restart();
    team.wait_for_sql("has_live_worker()");
    team.request_call("ana", "B 50", "waiting");
    terminal.sees("1 in /inbox");
    terminal.keys(ENTER);
    team.api.request(3);
    assert_eq!(team.list_payments(), ["A 5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_draft_outlives_a_chat_that_is_closed_during_an_outage() {
    let (mut server, team) = create_team();
    let desk = team.create_desk("ana");
    let mut terminal = Terminal::open(&desk, &[], (160, 36));
    server.crash();
    terminal.enter("An unsent message").sees(UNREACHABLE);
    terminal.sees(&format!("{IN_INPUT}An unsent message"));
    terminal.keys(CTRL_Q).exit_code();
    server.restart();
    Terminal::open(&desk, &[], (160, 36)).sees(&format!("{IN_INPUT}An unsent message"));
    assert_eq!(team.api.requests().len(), 0);
}

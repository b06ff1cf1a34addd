//! `team import`: joining a team pays nothing twice.

use super::fixture::{Team, format_limit};
use crate::{
    engine::rig::{SMALL_IS_ALLOWED, bank},
    support::{desk::Desk, team_database::TEAM_URL},
};

/// The machine of `ana`, who used these prompts before joining.
fn create_local_history(team: &Team, prompts: &[&str]) -> Desk {
    let desk = bank(&team.api, "", &format!("takes = ['email']\n{SMALL_IS_ALLOWED}"));
    for prompt in prompts {
        desk.run(&["run", prompt]);
    }
    desk.env(TEAM_URL, team.database.format_url("ana"))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn executed_calls_count_once_toward_limits_and_repeats() {
    let limits = format_limit(40, "") + &format_limit(25, "by = 'requester'");
    let (team, _worker) =
        Team::create_with_worker(&format!("takes = ['email']\n{limits}{SMALL_IS_ALLOWED}"));
    let desk = create_local_history(&team, &["kim@example.com 15", "B die", "C refuse", "D 500"]);
    for new_count in [2, 0] {
        let report = desk.run(&["team", "import", "--json"]).exits(0).lines().remove(0);
        assert_eq!([&report["calls"], &report["new_calls"]], [2, new_count]);
    }
    assert!(!team.database.dump_rows().contains("kim@"));
    assert_eq!(team.list_audit_lines("imported")[0]["by"], "ana");
    for (name, prompt, expected_state) in [
        ("abe", "kim@example.com 1", "waiting"),
        ("abe", "B 1", "waiting"),
        ("ana", "C 6", "denied"),
        ("abe", "C 20", "done"),
        ("ben", "D 1", "denied"),
    ] {
        team.request_call(name, prompt, expected_state);
    }
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_queued_import_is_counted_before_an_earlier_request_runs() {
    let team = Team::create_team(SMALL_IS_ALLOWED);
    let call = team.run_as("abe", &["run", "--json", "A 5"]).exits(3).calls().remove(0);
    create_local_history(&team, &["A 5"]).run(&["team", "import"]).exits(0).says("Queued 1 call");
    let _worker = team.start_worker(&[]);
    team.wait_for_state(&call, "waiting");
    assert_eq!(team.list_payments(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_cannot_be_imported_is_reported() {
    let team = Team::create_team("");
    team.run_as("ana", &["team", "import"]).exits(1).says("no history.db");
    team.publish_config(&team.read_config().replace("tools.pay", "tools.transfer")).exits(0);
    create_local_history(&team, &["A 5"])
        .run(&["team", "import"])
        .exits(4)
        .says("1 call(s) of pay were left out");
}

//! `team init`, `add`, `remove` and `list`.

use serde_json::json;

use super::fixture::{TWO_APPROVALS, Team, list_strings};
use crate::support::{
    desk::Desk,
    postgres::Server,
    team_database::{TEAM_URL, TRUST_ALL, TeamDatabase},
};

#[test]
#[ignore = "needs PostgreSQL"]
fn only_an_admin_changes_members_and_each_change_is_audited() {
    let team = Team::create_team("");
    let add = ["team", "add", "outsider", "--role", "approver", "--group", "legal"];
    team.run_as("outsider", &["team", "list"]).exits(1).says("not a member");
    team.run_as("ben", &add).exits(1).says("not an admin");
    team.run_as("ben", &["team", "remove", "bea"]).exits(1).says("not an admin");
    team.run_as("admin", &add).exits(0);
    let members = team.run_as("outsider", &["team", "list", "--json"]).exits(0).lines();
    let member = members.iter().find(|member| member["name"] == "outsider").unwrap();
    assert_eq!([&member["roles"], &member["groups"]], [&json!(["approver"]), &json!(["legal"])]);
    team.run_as("admin", &["team", "remove", "outsider"]).exits(0);
    team.run_as("outsider", &["run", "Hello."]).exits(1).says("not a member");

    for kind in ["member_added", "member_removed"] {
        let record = team.list_audit_lines(kind).remove(0);
        assert_eq!([&record["by"], &record["member"]], ["admin", "outsider"]);
    }
    assert_eq!(team.api.requests().len(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_that_would_break_the_team_is_refused() {
    let team = Team::create_team("");
    let list_members = || team.run_as("admin", &["team", "list", "--json"]).exits(0).lines();
    let members = list_members();
    for (args, expected) in [
        (&["add", "no\"such; --", "--role", "requester"][..], "not a login role"),
        (&["add", "ben", "--role", "worker"], "a login role of its own"),
        (&["add", "worker", "--role", "approver"], "a login role of its own"),
        (&["remove", "outsider"], "not a member"),
        (&["remove", "admin"], "last admin"),
    ] {
        team.run_as("admin", &[&["team"], args].concat()).exits(1).says(expected);
    }
    team.run_as("admin", &["team", "init"]).exits(0);
    assert_eq!(list_members(), members);
    team.run_as("ben", &["worker"]).exits(1).says("not a worker");
    team.run_as("aud", &["run", "Hello."]).exits(1);
    assert_eq!(team.api.requests().len(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_removed_members_approval_stays_void_when_the_member_returns() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "A 50", "waiting");
    team.approve_as("ben", &call).exits(3);
    team.run_as("admin", &["team", "remove", "ben"]).exits(0);
    team.approve_as("ben", &call).exits(1).says("not a member");
    team.run_as("admin", &["team", "add", "ben", "--role", "approver"]).exits(0);
    team.approve_as("bea", &call).exits(3).says("1 more approval");
    team.approve_as("fay", &call).exits(0);
    assert_eq!(team.list_approvers(&call), ["bea", "fay"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_queued_approval_of_a_removed_member_runs_nothing() {
    let team = Team::create_team("");
    let call = team.request_call("ana", "A 50", "waiting");
    team.approve_as("ben", &call).exits(3);
    team.run_as("admin", &["team", "remove", "ben"]).exits(0);
    let _worker = team.start_worker(&[]);
    team.wait_for_empty_queue();
    assert_eq!((team.list_approvers(&call), team.list_payments()), (vec![], vec![]));
    team.approve_as("bea", &call).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_login_role_that_is_created_again_is_no_member() {
    let server = Server::start_with(&[TRUST_ALL]);
    let team = Team::create_in_database(TeamDatabase::create_on_server(&server), TWO_APPROVALS);
    let _worker = team.start_worker(&[]);
    let call = team.request_call("ana", "A 50", "waiting");
    team.approve_as("ben", &call).exits(3);
    team.database.query_as_superuser("drop owned by ben; drop role ben; create role ben login");
    team.approve_as("ben", &call).exits(1).says("not a member");
    team.approve_as("bea", &call).exits(3).says("1 more approval");
    let members = team.run_as("ana", &["team", "list", "--json"]).exits(0).lines();
    assert!(!list_strings(&members, "name").contains(&"ben".into()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_missing_step_of_the_setup_is_named() {
    Desk::new().run(&["team", "list"]).exits(2).says(TEAM_URL);
    let database = TeamDatabase::create_shared();
    let (admin, requester) = (database.create_desk("admin"), database.create_desk("ana"));
    requester.run(&["run", "Hello."]).exits(1).says("team publish");
    database.create_desk("worker").run(&["worker"]).exits(1).says("team publish");
    database.query_as("admin", "drop schema countersign cascade");
    requester.run(&["approvals", "list"]).exits(1).says("team init");
    requester.run(&["team", "init"]).exits(1).says("only the database's owner");
    admin.run(&["team", "init"]).exits(0);
    requester.run(&["approvals", "list"]).exits(1).says("countersign team add");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_schema_is_refused_unchanged() {
    let team = Team::create_team("");
    team.database.query_as("admin", "comment on schema countersign is 'Countersign, version 999'");
    let rows = team.database.dump_rows();
    for (name, args) in [
        ("ana", &["run", "A 5"][..]),
        ("ana", &["check"]),
        ("worker", &["worker"]),
        ("admin", &["team", "init"]),
    ] {
        team.run_as(name, args).exits(1).says("version 999").says("Upgrade Countersign");
    }
    assert_eq!(team.database.dump_rows(), rows);
}

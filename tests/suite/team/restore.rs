//! A team's database that is restored from a backup.

use super::fixture::{Team, format_limit, get_id};
use crate::{
    engine::rig::SMALL_IS_ALLOWED,
    support::{
        postgres::{Server, succeed},
        team_database::{TRUST_ALL, TeamDatabase},
    },
};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restored_database_frees_no_limit_and_hides_no_repeat() {
    let team = Team::create_team(&(format_limit(30, "") + SMALL_IS_ALLOWED));
    let worker = team.start_worker(&[]);
    team.request_call("ana", "A 5", "done");
    worker.kill();
    let (name, admin_url) = (
        &team.database.name,
        team.database.format_url("owner").replace(&team.database.name, "postgres"),
    );
    let run_sql = |sql: String| succeed(Server::create_psql(&admin_url).args(["-c", &sql]));
    run_sql(format!("create database {name}_backup template {name} owner admin"));
    let worker = team.start_worker(&[]);
    let lost = team.request_call("abe", "B 20", "done");
    worker.kill();
    run_sql(format!("drop database {name} with (force)"));
    run_sql(format!("alter database {name}_backup rename to {name}"));

    let _worker = team.start_worker(&[]);
    team.request_call("ana", "C 1", "waiting");
    team.run_as("admin", &["history", "reconcile"]).exits(3).says(get_id(&lost));
    team.run_as("ana", &["history", "reconcile", "--confirm"]).exits(1);
    team.run_as("admin", &["history", "reconcile", "--confirm"]).exits(0);
    for (prompt, expected_state) in [("B 1", "waiting"), ("D 6", "denied"), ("D 5", "done")] {
        team.request_call("ana", prompt, expected_state);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dump_restored_on_another_server_keeps_its_members_and_is_noticed() {
    let server = Server::start_with(&[TRUST_ALL]);
    let mut team =
        Team::create_in_database(TeamDatabase::create_on_server(&server), SMALL_IS_ALLOWED);
    let worker = team.start_worker(&[]);
    team.request_call("ana", "A 5", "done");
    worker.kill();
    succeed(server.create_command("pg_dump").args([
        "--create",
        "-f",
        "team.sql",
        &team.database.format_url("owner"),
    ]));

    // The login roles are created in another order, and so get other ids.
    let new_server = Server::start_with(&[TRUST_ALL]);
    new_server.ask(&server.ask("select format('create role %I login;', rolname) from pg_roles where rolcanlogin and not rolsuper order by oid desc"));
    succeed(new_server.psql().arg("-f").arg(server.get_path("team.sql")));
    team.database.port = new_server.port;
    team.run_as("admin", &["team", "init"]).exits(0);

    // This worker has no execution log to compare the database with.
    let _worker = team
        .start_worker_with_variable("COUNTERSIGN_HOME", team.bank.path("other").to_str().unwrap());
    let call = team.request_call("ana", "B 5", "waiting");
    team.approve_as("ben", &call).exits(3).says("history reconcile");
    team.run_as("admin", &["history", "reconcile", "--confirm"]).exits(0);
    team.request_call("ana", "A 5", "waiting");
    team.request_call("ana", "C 5", "done");
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

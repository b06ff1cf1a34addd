//! Reaching a team's database: `team_url`, TLS, passwords and PgBouncer.

use std::{fs, os::unix::fs::PermissionsExt};

use super::fixture::{TWO_APPROVALS, Team, get_conversation_id, get_id};
use crate::support::{
    certificates::{create_authority, issue_certificate},
    desk::Desk,
    pooler::Pooler,
    postgres::Server,
    team_database::{TEAM_URL, TRUST_ALL, TeamDatabase},
    terminal::Terminal,
};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_configuration_file_names_the_team_and_the_variable_overrides_it() {
    let (team, _worker) = Team::create_with_worker("");
    let desk = Desk::with_config(&format!("team_url = '{}'", team.database.format_url("ana")))
        .api(team.api.url());
    let request_call =
        |desk: &Desk| desk.run(&["run", "--json", "A 50"]).exits(3).calls().remove(0);
    assert_eq!(request_call(&desk)["requester"], "ana");
    let desk = desk.env(TEAM_URL, team.database.format_url("abe"));
    assert_eq!(request_call(&desk)["requester"], "abe");
    assert!(!desk.path("history.db").exists());
    // A team that cannot be found is an error, and never a reason to work alone.
    Desk::with_config("team_url = '${UNSET_URL}'").run(&["run", "A 50"]).exits(2).says("UNSET_URL");
    desk.env(TEAM_URL, "mysql://ana@db").run(&["run", "A 50"]).exits(1).says("URL cannot be used");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_connects_with_verified_tls_and_a_password() {
    const PASSWORD: &str = "dummy-pass-8812";
    let authority = create_authority("ours");
    let (certificate, key) = issue_certificate("localhost", &authority);
    let server = Server::start_with(&[
        ("server.crt", &certificate),
        ("server.key", &key),
        ("postgresql.conf", "ssl = on\n"),
        (
            "pg_hba.conf",
            "hostssl all ben 127.0.0.1/32 scram-sha-256\nhost all ben 127.0.0.1/32 reject\n",
        ),
        TRUST_ALL,
    ]);
    let team = Team::create_in_database(TeamDatabase::create_on_server(&server), "");
    server.ask(&format!("alter role ben password '{PASSWORD}'"));
    let _worker = team.start_worker(&[]);
    let call = team.request_call("ana", "A 50", "waiting");
    let create_desk = |user: &str, options: &str| {
        let url = format!(
            "postgres://{user}@localhost:{}/team?hostaddr=127.0.0.1&{options}",
            server.port
        );
        let desk = Desk::new().env(TEAM_URL, url).file("ours.pem", authority.pem());
        desk.file("other.pem", create_authority("other").pem())
    };
    let (verified, list) = ("sslmode=verify-full&sslrootcert=ours.pem", ["approvals", "list"]);
    for (user, options, expected) in [
        ("ben".into(), verified, "password"),
        (format!("ben:{PASSWORD}0"), verified, "password authentication failed"),
        (format!("ben:{PASSWORD}"), "sslmode=verify-full&sslrootcert=other.pem", "UnknownIssuer"),
        (format!("ben:{PASSWORD}"), "sslmode=disable", "no encryption"),
    ] {
        let ran = create_desk(&user, options).run(&list).exits(1).says(expected);
        assert!(!ran.stderr.contains(PASSWORD), "{ran:#?}");
    }
    create_desk("ben", verified)
        .env("PGPASSWORD", PASSWORD)
        .run(&list)
        .exits(0)
        .says(get_id(&call));
    let desk = create_desk("ben", verified).file(".pgpass", format!("*:*:team:ben:{PASSWORD}\n"));
    fs::set_permissions(desk.path(".pgpass"), fs::Permissions::from_mode(0o600)).unwrap();
    desk.run(&["approvals", "approve", get_id(&call)]).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn members_and_workers_work_through_pgbouncer_in_transaction_mode() {
    let server = Server::start_with(&[TRUST_ALL]);
    let mut database = TeamDatabase::create_on_server(&server);
    let pooler = Pooler::start_pooler(&server);
    database.port = pooler.port;
    let team = Team::create_in_database(database, TWO_APPROVALS);
    team.run_as("admin", &["team", "init"]).exits(0);
    let _workers = [(); 2].map(|()| team.start_worker(&[]));
    let desk = team.create_desk("ben");
    let terminal = Terminal::open(&desk, &[], (120, 36));
    let call = team.request_call("ana", "A 50", "waiting");
    terminal.sees("1 in /inbox");
    team.approve_as("ben", &call).exits(3);
    team.approve_as("bea", &call).exits(0);
    terminal.sees_no("in /inbox");
    team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(0).says("ok");
    team.run_as("aud", &["audit", "verify"]).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
}

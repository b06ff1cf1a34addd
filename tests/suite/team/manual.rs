//! Runs the quick start of docs/team.md against an empty database.

use std::{env, path::Path, process::Command};

use crate::support::{
    desk::{BINARY, Desk, Running},
    postgres::Server,
    team_database::start_worker,
};

const PAGE: &str = include_str!("../../../docs/team.md");

fn list_quick_start_commands() -> Vec<&'static str> {
    let (_, rest) = PAGE.split_once("```sh\n").unwrap();
    rest.lines().take_while(|line| *line != "```").collect()
}

/// `line` runs in the project's directory, with the database's owner as the default role.
fn create_shell_command(server: &Server, desk: &Desk, line: &str) -> Command {
    let psql = server.psql();
    let directories = [Path::new(BINARY), Path::new(psql.get_program())]
        .map(|program| program.parent().unwrap().to_owned());
    let inherited_path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(directories.into_iter().chain(env::split_paths(&inherited_path)));
    let mut shell = Command::new("sh");
    // With `exec`, dropping a `Running` kills the worker and not only its shell.
    shell.arg("-c").arg(format!("exec env {line}")).current_dir(env!("CARGO_MANIFEST_DIR"));
    shell.env_clear().envs(desk.environment()).env("PATH", path.unwrap());
    shell.env("PGHOST", "127.0.0.1").env("PGPORT", server.port.to_string());
    shell.env("PGUSER", "manager").env("PGPASSWORD", "manager-password");
    shell
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_quick_start_reaches_a_countersigned_call_in_under_ten_commands() {
    let (server, desk) = (Server::start(), Desk::new().offline());
    server.ask("create role manager login createrole password 'manager-password'");
    server.ask("create database support owner manager");
    let commands = list_quick_start_commands();
    assert!(commands.len() < 10, "{commands:#?}");

    let (mut workers, mut call_id) = (vec![], String::new());
    for line in commands {
        if let Some(line) = line.strip_suffix(" &") {
            workers.push(start_worker(&mut create_shell_command(&server, &desk, line)));
            continue;
        }
        let line = line.replace(" ID", &format!(" {call_id}"));
        let expected_status = line.split_once("# exits ").map_or(0, |(_, it)| it.parse().unwrap());
        let ran = Running::start(&mut create_shell_command(&server, &desk, &line)).finish();
        assert_eq!(ran.code, Some(expected_status), "{line}\n{ran:#?}");
        if let Some((_, rest)) = ran.stderr.split_once("[waiting] ") {
            call_id = rest.split(' ').next().unwrap().into();
        }
    }

    let audit = "COUNTERSIGN_TEAM_URL=postgres:///support countersign audit list --json";
    let ran = Running::start(&mut create_shell_command(&server, &desk, audit)).finish();
    let lines = ran.exits(0).lines();
    assert_eq!(lines.len(), 1, "{lines:#?}");
    let fields = ["id", "state", "requester", "by"].map(|key| lines[0][key].as_str().unwrap());
    assert_eq!(fields, [call_id.as_str(), "done", "ana", "ben"]);
}

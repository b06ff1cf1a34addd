//! A team's database with a fixed set of members, and its workers.

use std::{
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{
    desk::{Desk, Ran, Running},
    postgres::Server,
};

pub const TEAM_URL: &str = "COUNTERSIGN_TEAM_URL";
/// The `pg_hba.conf` of a server on which no member needs a password.
pub const TRUST_ALL: (&str, &str) = ("pg_hba.conf", "host all all 127.0.0.1/32 trust\n");

/// Each login role, and its arguments to `team add`. `admin` owns the database and is no
/// superuser, `owner` is the superuser, and `outsider` is no member.
const MEMBERS: [(&str, &[&str]); 10] = [
    ("ana", &["--role", "requester"]),
    ("abe", &["--role", "requester"]),
    ("ben", &["--role", "approver"]),
    ("bea", &["--role", "approver"]),
    ("fay", &["--role", "approver", "--group", "finance"]),
    ("fin", &["--role", "approver", "--group", "finance"]),
    ("aud", &["--role", "auditor"]),
    ("sam", &["--role", "requester"]),
    ("sam", &["--role", "auditor"]),
    ("worker", &["--role", "worker"]),
];

/// Its database `team` is only a template.
static SHARED_SERVER: LazyLock<Server> = LazyLock::new(|| {
    let mut server =
        Server::start_with(&[TRUST_ALL, ("postgresql.conf", "max_connections = 400\n")]);
    server.stop_at_exit();
    TeamDatabase::create_on_server(&server);
    server
});

pub struct TeamDatabase {
    pub port: u16,
    pub name: String,
    is_shared: bool,
}

impl TeamDatabase {
    /// On the server that tests share. Its login roles must not be changed.
    pub fn create_shared() -> Self {
        static DATABASE_COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("team_{}", DATABASE_COUNT.fetch_add(1, Ordering::Relaxed));
        SHARED_SERVER
            .ask(&format!("create database {name} template team owner admin strategy file_copy"));
        Self { port: SHARED_SERVER.port, name, is_shared: true }
    }

    /// For a test that configures or restarts `server`.
    pub fn create_on_server(server: &Server) -> Self {
        server.ask("create role admin login; create role outsider login");
        server.ask("create database team owner admin");
        let database = Self { port: server.port, name: "team".into(), is_shared: false };
        let admin = database.create_desk("admin");
        admin.run(&["team", "init"]).exits(0);
        for grants in MEMBERS.chunk_by(|first, second| first.0 == second.0) {
            server.ask(&format!("create role {} login", grants[0].0));
            for (name, args) in grants {
                admin.run(&[&["team", "add", name], *args].concat()).exits(0);
            }
        }
        database
    }

    pub fn format_url(&self, login: &str) -> String {
        format!("postgres://{login}@127.0.0.1:{}/{}", self.port, self.name)
    }

    /// An empty home directory with the team URL of `login`.
    pub fn create_desk(&self, login: &str) -> Desk {
        Desk::new().env(TEAM_URL, self.format_url(login))
    }

    /// Runs `sql` in `psql` as `login`, in one transaction.
    pub fn run_sql(&self, login: &str, sql: &str) -> Ran {
        let mut psql = Server::create_psql(&self.format_url(login));
        Running::start(psql.env("PGOPTIONS", "-c search_path=countersign").args(["-c", sql]))
            .finish()
    }

    /// What `sql` prints for `login`. It must succeed.
    #[track_caller]
    pub fn query_as(&self, login: &str, sql: &str) -> String {
        self.run_sql(login, sql).exits(0).stdout.trim().into()
    }

    #[track_caller]
    pub fn query_as_superuser(&self, sql: &str) -> String {
        self.query_as("owner", sql)
    }

    /// Every row of every table, as text.
    pub fn dump_rows(&self) -> String {
        self.query_as_superuser(
            "select query_to_xml(format('table %I', tablename), false, false, '')
             from pg_tables where schemaname = 'countersign'",
        )
    }

    /// `countersign worker` with the directory and the environment of `desk`.
    pub fn create_worker_command(&self, desk: &Desk, args: &[&str]) -> Command {
        let mut command = desk.command(&[&["worker"], args].concat());
        command.env(TEAM_URL, self.format_url("worker"));
        command
    }
}

impl Drop for TeamDatabase {
    fn drop(&mut self) {
        if self.is_shared {
            let sql = format!("drop database {} with (force)", self.name);
            // A failure leaves only files, which are removed with the server.
            let _ = SHARED_SERVER.psql().args(["-c", &sql]).output();
        }
    }
}

/// Returns once the worker takes requests.
#[track_caller]
pub fn start_worker(command: &mut Command) -> Running {
    let worker = Running::start(command);
    worker.wait_for(r#""type":"started""#);
    worker
}

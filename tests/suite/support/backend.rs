//! Running one test on both backends: the SQLite file, and a team's PostgreSQL database.

use std::{cell::OnceCell, ops::Deref};

use super::{
    desk::{Desk, Ran, Running},
    team_database::{TEAM_URL, TeamDatabase, start_worker},
};

/// In a team, the requester of every call. This member is also an auditor.
const USER: &str = "sam";
/// In a team, the member who makes every decision.
pub const APPROVER: &str = "ben";
/// In a team, the member who edits a call, which `APPROVER` must then approve.
pub const EDITOR: &str = "bea";

/// Declares the tests `sqlite::NAME` and `postgres::NAME` for each `fn NAME(Backend)`.
macro_rules! test_on_both_backends {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $name() {
                super::$name(super::Backend::Sqlite);
            }
        )+}
        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn $name() {
                super::$name(super::Backend::Postgres);
            }
        )+}
    };
}
pub(crate) use test_on_both_backends;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Sqlite,
    Postgres,
}

/// A desk on a backend. In a team, the worker runs in the desk's directory.
pub struct Deployment {
    worker: OnceCell<Running>,
    pub database: Option<TeamDatabase>,
    desk: Desk,
}

impl Backend {
    /// In a team, publishes the desk's `countersign.toml` if there is one.
    pub fn deploy_desk(self, mut desk: Desk) -> Deployment {
        let database = (self == Self::Postgres).then(TeamDatabase::create_shared);
        if let Some(database) = &database {
            desk = desk.env(TEAM_URL, database.format_url(USER));
        }
        let deployment = Deployment { worker: OnceCell::new(), database, desk };
        if deployment.path("countersign.toml").exists() {
            deployment.publish_config("countersign.toml");
        }
        deployment
    }
}

impl Deref for Deployment {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

impl Deployment {
    /// Writes the configuration file `name`. In a team, also publishes it.
    pub fn write_config(&self, name: &str, text: &str) {
        self.write(name, text);
        self.publish_config(name);
    }

    fn publish_config(&self, name: &str) {
        let Some(database) = &self.database else { return };
        self.spawn_as("admin", &["team", "publish", "--config", name]).finish().exits(0);
        self.worker.get_or_init(|| start_worker(&mut database.create_worker_command(self, &[])));
    }

    /// The name under which decisions are recorded.
    pub fn get_approver_name(&self) -> String {
        self.database.as_ref().map_or_else(countersign::os::user_name, |_| APPROVER.into())
    }

    /// As `Desk::spawn`. In a team, `approvals` commands are those of `APPROVER`.
    pub fn spawn(&self, args: &[&str]) -> Running {
        let is_decision =
            matches!(args, ["approvals", action, ..] if !["list", "show"].contains(action));
        self.spawn_as(if is_decision { APPROVER } else { USER }, args)
    }

    /// As `Desk::run`. In a team, `EDITOR` makes the edit of `approvals approve --args`.
    pub fn run(&self, args: &[&str]) -> Ran {
        let edit_index = args.iter().position(|arg| *arg == "--args");
        match edit_index.filter(|_| self.database.is_some() && args[0] == "approvals") {
            Some(index) => {
                self.spawn_as(EDITOR, args).finish().exits(3);
                self.spawn(&[&args[..index], &args[index + 2..]].concat()).finish()
            }
            None => self.spawn(args).finish(),
        }
    }

    fn spawn_as(&self, login: &str, args: &[&str]) -> Running {
        let url = self.database.as_ref().map(|database| (TEAM_URL, database.format_url(login)));
        Running::start(self.command(args).envs(url))
    }

    /// Runs `sql` with every privilege.
    pub fn execute_sql(&self, sql: &str) {
        if let Some(database) = &self.database {
            database.query_as_superuser(sql);
        } else {
            rusqlite::Connection::open(self.path("history.db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap();
        }
    }
}

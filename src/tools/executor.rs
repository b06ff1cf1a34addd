//! The kinds of tool. Each is built and described from here.

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    command::CommandTool,
    http::Endpoint,
    report::Report,
    sql::{Database, SqlTool},
    target::{self, Digests},
};
use crate::{
    config::{self, Config},
    net::Net,
};

pub(super) enum Executor {
    Answer,
    Command(CommandTool),
    Sql(SqlTool),
    Http(Box<Endpoint>),
    /// `tool` is the server's own name for it.
    Mcp {
        server: String,
        tool: String,
    },
    /// On a team member's machine. Only a worker can run it.
    Remote,
}

impl Executor {
    /// Also gives the tool's digests. `None` once a problem has been reported.
    pub fn build(
        config: &Config,
        databases: &IndexMap<String, Arc<Database>>,
        net: &Net,
        declared: &config::Tool,
        arguments: &[&str],
        report: &mut Report,
    ) -> Option<(Digests, Self)> {
        let risk = declared.guard.risk;
        Some(match &declared.executor {
            config::Executor::Answer => (target::digest_answer(config), Self::Answer),
            config::Executor::Command(command) => {
                let tool =
                    CommandTool { command: command.clone(), folder: config.folder.clone(), risk };
                (target::digest_command(command, config), Self::Command(tool))
            }
            config::Executor::Sql(sql) => {
                // Reading the file has already reported a database that is not declared.
                let database = databases.get(&sql.database)?;
                let tool = SqlTool::new(sql, database.clone(), risk, arguments)
                    .map_err(|(step, mistake)| {
                        report(&format!("sql.query.{step}.query"), mistake.message, &mistake.hint)
                    })
                    .ok()?;
                (target::digest_sql(sql, database, config), Self::Sql(tool))
            }
            config::Executor::Http(http) => {
                let endpoint = Endpoint::new(http, declared, config, net, report)?;
                (target::digest_http(http, config), Self::Http(Box::new(endpoint)))
            }
        })
    }

    /// May hold secrets.
    pub fn describe(&self, args: &Value) -> String {
        match self {
            Self::Answer => "the turn's answer; nothing runs".into(),
            Self::Remote => String::new(),
            Self::Command(command) => command.describe(),
            Self::Sql(sql) => sql.describe_call(args),
            Self::Http(endpoint) => endpoint.describe_request(args),
            Self::Mcp { server, tool } => format!("{tool} on the MCP server {server}"),
        }
    }
}

/// Displays as `sql (shop)`, `command`, `http`, `mcp (git)` or `answer`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Answer,
    Sql { database: String },
    Command,
    Http,
    Mcp { server: String },
}

impl Source {
    pub(super) fn from_executor(executor: &config::Executor) -> Self {
        match executor {
            config::Executor::Answer => Self::Answer,
            config::Executor::Command(_) => Self::Command,
            config::Executor::Sql(sql) => Self::Sql { database: sql.database.clone() },
            config::Executor::Http(_) => Self::Http,
        }
    }

    /// Whether a call hands its arguments to another program or service.
    pub fn is_third_party(&self) -> bool {
        match self {
            Self::Answer | Self::Sql { .. } => false,
            Self::Command | Self::Http | Self::Mcp { .. } => true,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Answer => f.write_str("answer"),
            Self::Sql { database } => write!(f, "sql ({database})"),
            Self::Command => f.write_str("command"),
            Self::Http => f.write_str("http"),
            Self::Mcp { server } => write!(f, "mcp ({server})"),
        }
    }
}

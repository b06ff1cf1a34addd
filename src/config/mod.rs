//! Reading and checking `countersign.toml`.

mod auth;
mod bundled;
mod check;
mod checked;
mod file;
mod home;
mod load;
mod lookup;
mod names;
mod problem;
mod provider;
mod read;
mod rule;
mod salvage;
mod secrets;
mod settings;
mod source;
mod subschemas;
mod team;
mod tool;

pub use self::{
    auth::{Auth, ClientAuth, Grant},
    bundled::STARTER,
    checked::Config,
    file::json_schema,
    home::{FILE_NAME, Home},
    load::{Draft, MAX_CONFIG_BYTES, read_text},
    lookup::{Lookup, LookupName, Preview},
    names::{argument_names, did_you_mean, is_name_character, may_match_server, properties},
    problem::{Problem, Problems},
    provider::Provider,
    rule::{Examples, Limit, Period, Rule},
    secrets::Secrets,
    settings::{Database, Effort, Price, Privacy, Profile, Ui},
    subschemas::Subschemas,
    team::TeamLink,
    tool::{Command, Executor, Guard, Http, McpServer, McpTransport, Requires, Sql, SqlStep, Tool},
};

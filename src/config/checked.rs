//! The whole configuration, as checked.

use std::{path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;

use super::{
    auth::Auth,
    home::FILE_NAME,
    problem::Problem,
    provider::Provider,
    rule::{Limit, Rule},
    secrets::Secrets,
    settings::{Database, Effort, Price, Privacy, Profile, Ui},
    source::Source,
    tool::{Executor, McpServer, McpTransport, Tool},
};
use crate::model::{Origin, ToolChoice};

/// A checked configuration: variables expanded, paths absolute, defaults filled in.
#[derive(Clone, Debug)]
pub struct Config {
    pub origin: Origin,
    /// Commands run here. For the sample it is the data folder.
    pub folder: PathBuf,
    /// The scope of limits and repeats. Configurations with `None` share one.
    pub workspace: Option<String>,
    /// The time zone of daily limits. It has an IANA name.
    pub time_zone: Option<TimeZone>,
    pub team_url: Option<String>,
    pub notify_url: Option<String>,
    /// A secret of a team's workers. It keys the tools' digests, which members can read.
    pub digest_key: Option<String>,
    pub model: String,
    pub system: Option<String>,
    pub max_tokens: Option<u32>,
    pub effort: Option<Effort>,
    pub thinking: bool,
    pub tool_choice: ToolChoice,
    pub parallel_calls: bool,
    pub max_rounds: u32,
    /// US dollars a conversation.
    pub max_cost: Option<Decimal>,
    /// Overrides the model's context size.
    pub context_tokens: Option<u64>,
    pub web_search: bool,
    /// Left out: on for large catalogues.
    pub tool_search: Option<bool>,
    pub provider: Provider,
    /// The model that each deployment name or ARN runs.
    pub deployments: IndexMap<String, String>,
    pub base_url: Option<String>,
    pub api_key_command: Option<Vec<String>>,
    pub ca_file: Option<PathBuf>,
    pub stream_timeout_seconds: f64,
    pub retry_timeout_seconds: f64,
    pub prices: IndexMap<String, Price>,
    pub privacy: Privacy,
    pub ui: Ui,
    pub databases: IndexMap<String, Database>,
    pub auth: IndexMap<String, Auth>,
    pub tools: IndexMap<String, Tool>,
    pub mcp: IndexMap<String, McpServer>,
    pub rules: Vec<Rule>,
    pub limits: Vec<Limit>,
    pub profiles: IndexMap<String, Profile>,
    /// What `${VAR}` expanded to, to be kept out of results, errors and the screen.
    pub secrets: Secrets,
    pub(super) source: Arc<Source>,
}

impl Config {
    /// "sample shop", "team", or a short name for the file.
    pub fn get_label(&self) -> String {
        let path = match &self.origin {
            Origin::Sample => return "sample shop".into(),
            Origin::Team => return "team".into(),
            Origin::File(path) => path,
        };
        // Most files have the usual name, so their folder tells them apart.
        let name =
            if path.ends_with(FILE_NAME) { self.folder.file_name() } else { path.file_stem() };
        name.map_or(FILE_NAME.into(), |name| name.to_string_lossy().into())
    }

    /// The URL of the MCP server that uses `[auth.NAME]`, if no other server and no tool uses it.
    pub fn find_auth_server_url(&self, name: &str) -> Option<&str> {
        let is_named = |auth: &Option<String>| auth.as_deref() == Some(name);
        let has_tool = (self.tools.values())
            .any(|tool| matches!(&tool.executor, Executor::Http(http) if is_named(&http.auth)));
        let mut servers = self.mcp.values().filter(|server| is_named(&server.auth));
        match (&servers.next()?.transport, servers.next()) {
            (McpTransport::Http { url, .. }, None) if !has_tool => Some(url),
            _ => None,
        }
    }

    /// Every field that a tool or a server names as sensitive.
    pub fn sensitive_fields(&self) -> impl Iterator<Item = &str> + Clone {
        let served =
            self.mcp.values().flat_map(|server| server.tools.values().chain([&server.guard]));
        let guards = self.tools.values().map(|tool| &tool.guard).chain(served);
        guards.flat_map(|guard| &guard.sensitive).map(String::as_str)
    }

    /// A problem at a place such as `["rules", "0", "when"]`, for the layers that compile parts of the file.
    pub fn create_problem(
        &self,
        at: &[&str],
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Problem {
        let at: Vec<_> = at.iter().map(ToString::to_string).collect();
        let span = self.source.span_of(&at);
        Problem {
            keys: at,
            ..self.source.problem(span, &message.into(), &hint.into(), &self.secrets)
        }
    }
}

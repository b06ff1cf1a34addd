//! Tools and servers, as checked.

use indexmap::IndexMap;
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::lookup::{Lookup, LookupName, Preview};
use crate::model::Risk;

#[derive(Clone, Debug)]
pub struct Tool {
    pub description: String,
    /// Has `"type": "object"` and `properties`.
    pub input_schema: Value,
    pub strict: bool,
    pub input_examples: Vec<Value>,
    pub executor: Executor,
    pub guard: Guard,
}

/// What any kind of tool can be given, an MCP server's too (`[mcp.NAME.tools.TOOL]`).
#[derive(Clone, Debug)]
pub struct Guard {
    pub risk: Risk,
    pub timeout_seconds: f64,
    pub max_output_bytes: usize,
    pub sensitive: Vec<String>,
    /// Fields of the result that are never masked.
    pub unmasked: Vec<String>,
    /// Kinds of masked value that this tool may be handed without asking.
    pub takes: Vec<String>,
    pub send_images: bool,
    pub identity: Option<Vec<String>>,
    pub repeat_days: f64,
    pub approval_timeout_hours: f64,
    pub rate_per_minute: Option<u32>,
    pub requires: Option<Requires>,
    pub summary: Option<String>,
    pub preview: Option<Preview>,
    pub lookups: IndexMap<String, Lookup>,
}

impl Guard {
    /// The preview, then the named lookups.
    pub fn list_lookups(&self) -> impl Iterator<Item = (LookupName, &Lookup)> {
        let preview = self.preview.iter().map(|preview| (LookupName::Preview, &preview.lookup));
        preview.chain(self.lookups.iter().map(|(name, it)| (LookupName::Named(name.clone()), it)))
    }
}

impl Default for Guard {
    fn default() -> Self {
        Self {
            risk: Risk::High,
            timeout_seconds: 30.0,
            max_output_bytes: 50_000,
            sensitive: vec![],
            unmasked: vec![],
            takes: vec![],
            send_images: false,
            identity: None,
            repeat_days: 30.0,
            approval_timeout_hours: 168.0,
            rate_per_minute: None,
            requires: None,
            summary: None,
            preview: None,
            lookups: IndexMap::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Requires {
    pub tool: String,
    pub same: Vec<String>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each tool, and it is never moved")]
pub enum Executor {
    /// No executor: the validated arguments are the turn's answer. Its risk is low unless stated.
    Answer,
    Command(Command),
    Sql(Sql),
    Http(Http),
}

#[derive(Clone, Debug)]
pub struct Command {
    pub argv: Vec<String>,
    /// From `env = ["NAME"]` or `env = { NAME = "${VAR}" }`.
    pub env: IndexMap<String, String>,
    pub refusal_exits: Vec<i32>,
}

/// `query` is a string of one or more statements, or a list of strings and `{ query, expect_rows }` tables.
#[derive(Clone, Debug)]
pub struct Sql {
    pub database: String,
    pub steps: Vec<SqlStep>,
    pub max_rows: usize,
}

#[derive(Clone, Debug)]
pub struct SqlStep {
    /// One or more statements.
    pub query: String,
    /// Each write among them must touch this many rows; with no write, the last must return this many.
    pub expect_rows: Option<u64>,
    /// What the model is told when the count is wrong.
    pub otherwise: Option<String>,
}

/// Every string is a template over the arguments. `${VAR}` has become `{{ _env.VAR }}`, with its
/// value in `env`, so a secret is never read as template source.
#[derive(Clone, Debug)]
pub struct Http {
    pub method: String,
    pub url: String,
    pub query: Map<String, Value>,
    pub headers: IndexMap<String, String>,
    /// A key of `Config::auth`.
    pub auth: Option<String>,
    pub json: Option<Value>,
    pub form: Option<Map<String, Value>>,
    /// The part of a JSON response that the model needs.
    pub pick: Option<String>,
    /// Arguments that the request omits on purpose.
    pub unsent: Vec<String>,
    /// CEL source, not a template; likewise `failed_when`.
    pub done_when: Option<String>,
    pub failed_when: Option<String>,
    pub env: IndexMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct McpServer {
    pub transport: McpTransport,
    /// A key of `Config::auth`.
    pub auth: Option<String>,
    pub startup_timeout_seconds: f64,
    /// JSON-RPC error codes that mean "nothing was done".
    pub refusal_codes: Vec<i64>,
    /// Patterns for the text of error results that mean "nothing was done".
    pub refusal_errors: Vec<String>,
    /// Names or globs, as the server spells them.
    pub low_risk: Vec<String>,
    /// For tools that have no entry in `tools`.
    pub guard: Guard,
    /// By the server's own name for the tool. Each is complete: `guard` and `low_risk` are folded in.
    pub tools: IndexMap<String, Guard>,
}

impl McpServer {
    /// `tool` is the server's own name for it. Annotations play no part: a server can claim anything.
    pub fn get_guard(&self, tool: &str) -> Guard {
        self.tools.get(tool).cloned().unwrap_or_else(|| {
            let is_low = self.low_risk.iter().any(|glob| WildMatch::new(glob).matches(tool));
            Guard { risk: if is_low { Risk::Low } else { self.guard.risk }, ..self.guard.clone() }
        })
    }
}

#[derive(Clone, Debug)]
pub enum McpTransport {
    Stdio { argv: Vec<String>, env: IndexMap<String, String> },
    Http { url: String, headers: IndexMap<String, String> },
}

//! The file as it is written. Comments here become the editor's help, by way of the JSON Schema.
//!
//! Required keys are optional in these types and demanded in `check`, so that one missing key
//! does not hide the other mistakes.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use indexmap::IndexMap;
use rust_decimal::Decimal;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{
    Deserialize, Deserializer,
    de::{self, value},
};
use serde_json::{Map, Value};

use super::{
    Effort, Examples, Period, Privacy, Provider, Ui, auth::AuthTable, lookup::LookupTable,
};
use crate::model::{Action, Risk};

/// The JSON Schema of `countersign.toml`, for editors.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    settings.into_generator().into_root_schema_for::<File>().to_value()
}

/// TOML has no null: an optional key is simply left out.
fn without_null(schema: &mut Schema) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    for keyword in ["type", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| choice != "null" && choice["type"] != "null");
        }
    }
}

/// The configuration of Countersign.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "countersign.toml")]
#[expect(clippy::struct_field_names, reason = "the key is `ca_file`")]
pub struct File {
    /// The scope of limits and repeats. Default: one that all unnamed configurations share.
    pub workspace: Option<String>,
    /// The IANA time zone of daily limits. Default: the system's when the workspace was first used.
    pub time_zone: Option<String>,
    /// A PostgreSQL URL with your own role, which selects the team's database and configuration.
    pub team_url: Option<String>,
    /// A webhook that a team's worker calls.
    pub notify: Option<Notify>,
    /// The model's id. Default: claude-sonnet-5-6.
    pub model: Option<String>,
    /// The system prompt.
    pub system: Option<String>,
    /// The most tokens in one reply. Default: chosen for the model.
    pub max_tokens: Option<u32>,
    /// How hard the model works, where it takes this setting.
    pub effort: Option<Effort>,
    /// Ask for the model's thinking, and show it. Default: true.
    pub thinking: Option<bool>,
    /// auto (the default), any, none or a tool's name.
    pub tool_choice: Option<String>,
    /// Let one reply hold several calls. Default: true.
    pub parallel_calls: Option<bool>,
    /// Rounds of tool calls in a turn before a person is asked whether to go on. Default: 25.
    pub max_rounds: Option<u32>,
    /// The most US dollars that one conversation may cost.
    #[schemars(with = "Option<f64>")]
    pub max_cost: Option<Decimal>,
    /// Overrides the model's context size.
    pub context_tokens: Option<u64>,
    /// Offer Anthropic's web search. Default: false.
    pub web_search: Option<bool>,
    /// Let the model search for tools. Default: on for large catalogues.
    pub tool_search: Option<bool>,
    /// The service through which Claude is reached. Default: anthropic.
    pub provider: Option<Provider>,
    /// The model that each deployment name or ARN runs, for its capabilities and price.
    #[schemars(with = "BTreeMap<String, String>")]
    pub deployments: IndexMap<String, String>,
    /// A gateway or local server to use in place of the provider's address.
    pub base_url: Option<String>,
    /// A program and its arguments, which print the API key.
    pub api_key_command: Option<Vec<String>>,
    /// A PEM file of certificate authorities to trust beside the system's.
    pub ca_file: Option<String>,
    /// How long a reply may send no content. Default: 300.
    pub stream_timeout_seconds: Option<f64>,
    /// How long overload and network errors are retried. Default: 60.
    pub retry_timeout_seconds: Option<f64>,
    /// Prices by model id.
    #[schemars(with = "BTreeMap<String, Price>")]
    pub prices: IndexMap<String, Price>,
    /// What is masked before it leaves for the model.
    pub privacy: Privacy,
    /// The screen.
    pub ui: Ui,
    /// Databases for `sql` tools, by name.
    #[schemars(with = "BTreeMap<String, Database>")]
    pub databases: IndexMap<String, Database>,
    /// OAuth 2 clients for HTTP tools and MCP servers, by name.
    #[schemars(with = "BTreeMap<String, AuthTable>")]
    pub auth: IndexMap<String, AuthTable>,
    /// Tools, by name.
    #[schemars(with = "BTreeMap<String, Tool>")]
    pub tools: IndexMap<String, Tool>,
    /// MCP servers, by name. Their tools are named SERVER__TOOL.
    #[schemars(with = "BTreeMap<String, Server>")]
    pub mcp: IndexMap<String, Server>,
    /// The strictest matching rule wins; with no match, the tool's risk decides.
    pub rules: Vec<Rule>,
    /// Caps on a sum or a count of calls.
    pub limits: Vec<Limit>,
    /// Named sets of tools, chosen with --profile.
    #[schemars(with = "BTreeMap<String, Profile>")]
    pub profiles: IndexMap<String, Profile>,
}

/// US dollars a million tokens.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["input", "output"]))]
pub struct Price {
    #[schemars(with = "Option<f64>")]
    pub input: Option<Decimal>,
    #[schemars(with = "Option<f64>")]
    pub output: Option<Decimal>,
    #[schemars(with = "Option<f64>")]
    pub cache_write: Option<Decimal>,
    #[schemars(with = "Option<f64>")]
    pub cache_read: Option<Decimal>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct Database {
    /// sqlite:FILE or postgres://…
    pub url: Option<String>,
    /// A file of SQL that creates a SQLite database on first use.
    pub seed: Option<String>,
}

/// Declares tables that take the guard keys. `serde(flatten)` would lose the check for unknown keys.
macro_rules! guarded {
    ($guard:tt $($(#[$meta:meta])* $name:ident $own:tt)*) => {
        $(guarded!(@table $(#[$meta])* $name $own $guard);)*
    };
    (@table $(#[$meta:meta])* $name:ident { $($own:tt)* } { $($(#[$doc:meta])* $key:ident: $kind:ty,)* }) => {
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            $($own)*
            $($(#[$doc])* pub $key: Option<$kind>,)*
        }

        impl $name {
            pub fn take_guard(&mut self) -> Guard {
                Guard { $($key: self.$key.take(),)* }
            }
        }
    };
}

guarded! {
    {
        /// "low" if it only reads and is safe to repeat. Default: "high".
        risk: Risk,
        /// How long a call may run. Default: 30.
        timeout_seconds: f64,
        /// Longer results are cut, and the model is told. Default: 50000.
        max_output_bytes: usize,
        /// Further fields to mask, each a name at any depth or a path such as "customer.name".
        sensitive: Vec<String>,
        /// Fields of the result that are never masked, each a name or a path.
        unmasked: Vec<String>,
        /// Kinds of masked value that the tool may be handed without asking, or "*" for all.
        takes: Vec<String>,
        /// Pass the result's images, which cannot be masked, to the model. Default: false.
        send_images: bool,
        /// The arguments that make two calls the same action. Default: all.
        identity: Vec<String>,
        /// For how long the same action counts as a repeat. Default: 30.
        repeat_days: f64,
        /// A call that has waited this long for approval is cancelled. Default: 168.
        approval_timeout_hours: f64,
        /// Calls past this rate are delayed.
        rate_per_minute: u32,
        /// A call that must have succeeded earlier in the conversation.
        requires: Requires,
        /// One line for the approval prompt, as a template over the arguments and lookups.
        summary: String,
        /// A lookup whose result is also shown in the approval prompt.
        preview: Preview,
        /// Low-risk calls, by name, whose results rules, limits and `summary` read.
        lookups: BTreeMap<String, LookupTable>,
    }

    Guard {}

    #[schemars(extend("required" = ["description"]))]
    Tool {
        /// What the tool does and when to use it, for the model.
        pub description: Option<String>,
        /// A JSON Schema of the arguments; type = "object" is implied.
        pub input_schema: Map<String, Value>,
        /// Have the API hold the arguments to the schema.
        pub strict: bool,
        /// Sample arguments for the model.
        pub input_examples: Vec<Map<String, Value>>,
        /// A program and its arguments. It gets JSON on standard input; there is no shell.
        pub command: Option<Vec<String>>,
        /// Variables for `command`: names to pass on, or a table of values.
        pub env: Option<Env>,
        /// Exit statuses of `command` that mean "nothing was done".
        pub refusal_exits: Option<Vec<i32>>,
        pub sql: Option<Sql>,
        pub http: Option<Http>,
    }

    Server {
        /// A program and its arguments, for a server on standard input and output.
        pub command: Option<Vec<String>>,
        /// Variables for `command`: names to pass on, or a table of values.
        pub env: Option<Env>,
        /// The address of a server on streamable HTTP.
        pub url: Option<String>,
        /// Headers for `url`.
        #[schemars(with = "BTreeMap<String, String>")]
        pub headers: IndexMap<String, String>,
        /// A name from [auth], for a server that does not register clients by itself.
        pub auth: Option<String>,
        /// How long the server may take to start. Default: 30.
        pub startup_timeout_seconds: Option<f64>,
        /// JSON-RPC error codes that mean "nothing was done".
        pub refusal_codes: Vec<i64>,
        /// Patterns for the text of error results that mean "nothing was done".
        pub refusal_errors: Vec<String>,
        /// Names or globs of the tools that only read, as the server spells them.
        pub low_risk: Vec<String>,
        /// Settings for single tools, by the server's own name for them.
        #[schemars(with = "BTreeMap<String, Guard>")]
        pub tools: IndexMap<String, Guard>,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["tool"]))]
pub struct Requires {
    pub tool: Option<String>,
    /// The arguments that must be equal in both calls.
    pub same: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["tool"]))]
pub struct Preview {
    pub tool: Option<String>,
    /// Its arguments. Strings are templates over the call's arguments and other lookups.
    pub args: Map<String, Value>,
    /// A list, such as args.order_ids. The lookup runs once for each `item`, and gives a list.
    pub for_each: Option<String>,
    /// Dotted paths in the result, such as meta.fetched_at, whose change causes no warning.
    pub ignore: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of names or a table of strings")]
pub enum Env {
    Names(Vec<String>),
    Values(#[schemars(with = "BTreeMap<String, String>")] IndexMap<String, String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a tool's name or a list of names")]
pub enum ToolNames {
    One(String),
    List(Vec<String>),
}

/// Statements that run in one transaction, with arguments bound as :name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["database", "query"]))]
pub struct Sql {
    /// A name from [databases].
    pub database: Option<String>,
    /// One or more statements, or a list of steps.
    pub query: Option<TextOr<Vec<TextOr<Step>>>>,
    /// Roll back unless each write touches this many rows. For a `query` that is one string.
    pub expect_rows: Option<u64>,
    /// What the model is told when the count is wrong.
    pub otherwise: Option<String>,
    /// The most rows returned. Default: 200.
    pub max_rows: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["query"]))]
pub struct Step {
    pub query: Option<String>,
    /// Roll back unless each write touches, or else the last statement returns, this many rows.
    pub expect_rows: Option<u64>,
    /// What the model is told when the count is wrong.
    pub otherwise: Option<String>,
}

/// A request. Every string is a template over the arguments.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct Http {
    /// Default: POST with a body, GET without.
    pub method: Option<String>,
    pub url: Option<String>,
    pub query: Map<String, Value>,
    #[schemars(with = "BTreeMap<String, String>")]
    pub headers: IndexMap<String, String>,
    /// A name from [auth]. Its access token is sent in the Authorization header.
    pub auth: Option<String>,
    /// A JSON body.
    pub json: Option<Value>,
    /// A form body.
    pub form: Option<Map<String, Value>>,
    /// The part of a JSON response that the model needs.
    pub pick: Option<String>,
    /// Arguments that the request omits on purpose.
    pub unsent: Vec<String>,
    /// CEL over response.status, .headers and .body that proves that the call was done.
    pub done_when: Option<String>,
    /// CEL over response.status, .headers and .body that proves that nothing was done.
    pub failed_when: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["tool", "action"]))]
pub struct Rule {
    /// A name or a glob, or a list of them.
    pub tool: Option<ToolNames>,
    /// A CEL condition on `args`, `preview`, `lookups`, `sources` and `requester`. Default: every call.
    pub when: Option<String>,
    pub action: Option<Action>,
    /// Shown to the person and the model, and kept in the record.
    pub reason: Option<String>,
    pub examples: Examples,
    /// In a team, how many people other than the requester must approve. Default: 1.
    pub approvals: Option<u32>,
    /// In a team, the groups whose members may approve. Default: any approver.
    pub approvers: Option<Vec<String>>,
    /// In a team, lets the requester approve, if every matching ask rule says so. Default: false.
    pub self_approval: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct Notify {
    /// Gets a JSON POST with a masked `text` when a team's call waits, becomes unknown or expires.
    pub url: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["tool", "per", "max"]))]
pub struct Limit {
    /// A name or a glob, or a list of them. All the tools that match share one total.
    pub tool: Option<ToolNames>,
    /// A CEL expression for what a call adds. Default: count calls.
    pub sum: Option<String>,
    pub per: Option<Period>,
    /// A CEL expression; each of its values has a total of its own.
    pub by: Option<String>,
    #[schemars(with = "Option<f64>")]
    pub max: Option<Decimal>,
    /// For a call that would take the total past `max`: "deny" (the default) or "ask".
    pub action: Option<Action>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["tools"]))]
pub struct Profile {
    /// Names or globs.
    pub tools: Option<Vec<String>>,
}

// Read by hand, because `serde(untagged)` would hide which key inside `T` is wrong.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum TextOr<T> {
    Text(String),
    Other(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("SQL text or a list of steps")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.into()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                T::deserialize(value::SeqAccessDeserializer::new(list)).map(TextOr::Other)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(value::MapAccessDeserializer::new(table)).map(TextOr::Other)
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

//! One tool: what the model is told of it, and what can be worked out from a call's arguments.

use std::{borrow::Cow, fmt, sync::Arc};

use serde_json::{Value, json};

use super::{
    executor::{Executor, Source},
    schema::{self, Checker},
};
use crate::config::{Config, Guard};

pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub guard: Guard,
    pub source: Source,
    /// A digest of where calls go and what they become: database, SQL, URL, headers, program, environment, server.
    pub target: String,
    /// A digest of the credentials that calls carry, which `target` does not cover.
    pub credential: String,
    /// The digest of target and credentials together, which format-1 histories store.
    pub(super) combined_digest: String,
    /// Its entry in a request's `tools`.
    pub(super) definition: Value,
    pub(super) executor: Executor,
    /// Compiles `input_schema` on first use.
    pub(super) checker: Checker,
    pub(super) config: Arc<Config>,
}

impl Tool {
    /// Whether `digest`, as stored with a call or a grant, identifies this tool's current target.
    pub fn has_target(&self, digest: &str) -> bool {
        digest == self.target || digest == self.combined_digest
    }

    /// As `has_target`, but true while no team worker has worked out one of the two digests.
    pub fn may_have_target(&self, digest: &str) -> bool {
        self.has_target(digest) || digest.is_empty() || self.target.is_empty()
    }

    /// The paths of the arguments, at any depth, that the schema neither declares nor admits.
    pub fn find_undeclared_arguments(&self, args: &Value) -> Vec<String> {
        schema::find_undeclared_arguments(&self.input_schema, args)
    }

    /// Whether a masked value in its arguments could be disclosed, and so needs `takes` or approval.
    /// Low-risk SQL cannot write.
    pub fn needs_takes(&self) -> bool {
        let may_write_sql = matches!(self.source, Source::Sql { .. })
            && self.guard.risk == crate::model::Risk::High;
        may_write_sql || self.source.is_third_party()
    }

    /// Checks arguments against the schema. The error tells the model what to change.
    pub fn validate_arguments(&self, args: &Value) -> Result<(), String> {
        match self.source {
            // The user cannot correct a server's schema, so an undeclared argument asks instead.
            Source::Mcp { .. } => self.checker.check(&self.input_schema, args),
            _ => self.checker.check_declared(&self.input_schema, args),
        }
    }

    /// The arguments as they are sent: `2500.0` for an integer parameter becomes `2500`.
    pub fn normalize_arguments<'a>(&self, args: &'a Value) -> Cow<'a, Value> {
        schema::normalize_integers(&self.input_schema, args)
    }

    /// The SQL, URL or command line that the call becomes, free of secrets.
    pub fn describe(&self, args: &Value) -> String {
        self.config
            .secrets
            .redact(&self.executor.describe(&self.normalize_arguments(args)))
            .into_owned()
    }
}

/// The start of a tool's entry in a request. Arguments stream as they form, and are checked here.
pub(super) fn definition(name: &str, description: &str, input_schema: Value) -> Value {
    let mut definition = json!({ "name": name });
    if !description.is_empty() {
        definition["description"] = description.into();
    }
    definition["input_schema"] = input_schema;
    definition["eager_input_streaming"] = true.into();
    definition
}

/// Leaves out the executor, which holds secrets.
impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut tool = f.debug_struct("Tool");
        tool.field("name", &self.name).field("source", &self.source).finish_non_exhaustive()
    }
}

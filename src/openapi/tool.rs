//! The parts of one tool, as its parameters, body and security add them.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::arguments::Arguments;

#[derive(Clone, Default)]
pub struct ToolParts {
    pub arguments: Arguments,
    /// The template for each `{name}` in the path.
    pub path_templates: Map<String, Value>,
    pub query: Map<String, Value>,
    pub headers: Map<String, Value>,
    /// The key of the `http` table, `json` or `form`, and its value.
    pub body: Option<(&'static str, Value)>,
    /// A name in `[auth]`.
    pub auth: Option<String>,
    /// Comments for the reader.
    pub notes: Vec<String>,
}

impl ToolParts {
    pub fn has_header(&self, name: &str) -> bool {
        self.headers.keys().any(|known| known.eq_ignore_ascii_case(name))
    }

    /// Removes each argument that no template names: a parameter that `path` has no placeholder for,
    /// or one whose key a later parameter has taken.
    pub fn remove_unsent_arguments(&mut self, path: &str) {
        let templates = json!([path, self.query, self.headers, self.body]).to_string();
        let sent: HashSet<_> =
            templates.split("{{ ").filter_map(|rest| rest.split(' ').next()).collect();
        self.arguments.properties.retain(|name, _| sent.contains(name.as_str()));
        self.arguments.required.retain(|name| sent.contains(name.as_str()));
    }

    /// Omits an optional input that cannot be sent. A required one fails the operation.
    pub fn omit_input(&mut self, name: &str, cause: &str, is_required: bool) -> Result<(), String> {
        if is_required {
            return Err(format!("the required `{name}` {cause}"));
        }
        self.notes.push(format!("The optional `{name}` is omitted: it {cause}."));
        Ok(())
    }
}

/// Whether `name` is a token by RFC 9110.
pub fn is_http_token(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}

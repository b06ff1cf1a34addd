//! A tool's arguments, named so that both the Messages API and templates accept them.

use serde_json::{Map, Value};

use super::operation::{UniqueNames, sanitize_name};

/// Jinja's keywords and global functions, and the names that templates define themselves.
const RESERVED_NAMES: &str = "and or not in is if else true false none True False None loop self \
    super caller range dict namespace debug cycler joiner lipsum approver idempotency_key args \
    preview lookups item";

#[derive(Clone, Default)]
pub struct Arguments {
    names: UniqueNames,
    pub properties: Map<String, Value>,
    pub required: Vec<String>,
}

impl Arguments {
    /// Returns the argument's name. `location` distinguishes it from an earlier one of that name.
    pub fn add_argument(
        &mut self,
        api_name: &str,
        location: &str,
        schema: Value,
        is_required: bool,
    ) -> String {
        let mut name = sanitize_name(&api_name.replace('-', "_"));
        if !name.starts_with(|c: char| c.is_ascii_alphabetic())
            || RESERVED_NAMES.split_whitespace().any(|reserved| reserved == name)
            || self.names.contains_name(&name)
        {
            name = format!("{location}_{name}");
        }
        let name = self.names.reserve_name(name);
        self.properties.insert(name.clone(), schema);
        self.required.extend(is_required.then(|| name.clone()));
        name
    }
}

/// Whether a header or a field takes the call's own key, which stays the same on a retry.
pub fn is_idempotency_key(api_name: &str) -> bool {
    api_name.to_lowercase().replace(['-', '_'], "").ends_with("idempotencykey")
}

pub fn build_template(expression: &str) -> String {
    format!("{{{{ {expression} }}}}")
}

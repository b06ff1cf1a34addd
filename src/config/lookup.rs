//! Lookups: low-risk calls whose results rules, limits and summaries read.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// A low-risk call that runs before each decision.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Lookup", extend("required" = ["tool"]))]
pub struct LookupTable {
    pub tool: Option<String>,
    /// Its arguments. Strings are templates over the call's arguments and other lookups.
    pub args: Map<String, Value>,
    /// A list, such as args.order_ids. The lookup runs once for each `item`, and gives a list.
    pub for_each: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    pub tool: String,
    pub args: Map<String, Value>,
    /// A template that gives a list.
    pub for_each: Option<String>,
    /// The lookups of the same tool that its templates read. They form no cycle.
    pub dependencies: Vec<LookupName>,
}

#[derive(Clone, Debug)]
pub struct Preview {
    pub lookup: Lookup,
    /// Dotted paths in the result whose change causes no warning. No segment is empty.
    pub ignore: Vec<String>,
}

/// Displays as rules and templates spell it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LookupName {
    Preview,
    Named(String),
}

impl std::fmt::Display for LookupName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Preview => f.write_str("preview"),
            Self::Named(name) => write!(f, "lookups.{name}"),
        }
    }
}

//! Rules and limits, as checked.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Action, Requirement};

#[derive(Clone, Debug)]
pub struct Rule {
    /// Names or globs; at least one.
    pub tools: Vec<String>,
    pub when: Option<String>,
    pub action: Action,
    pub reason: Option<String>,
    pub examples: Examples,
    /// In a team, whose approvals a call needs if this rule asks.
    pub requirement: Requirement,
    pub allows_self_approval: bool,
}

/// Calls that a rule must and must not match: arguments, and any variable that the rule reads.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Examples {
    #[serde(rename = "match")]
    pub matching: Vec<Value>,
    pub no_match: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Limit {
    /// Names or globs; at least one.
    pub tools: Vec<String>,
    pub sum: Option<String>,
    pub per: Period,
    pub by: Option<String>,
    pub max: Decimal,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Day,
    Conversation,
}

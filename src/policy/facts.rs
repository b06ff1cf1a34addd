//! The input of a verdict.

use serde_json::Value;

use super::limit::Spent;
use crate::model::{Evidence, Ground, Risk};

/// Everything that a verdict depends on.
#[derive(Debug)]
pub struct Facts<'a> {
    pub tool: &'a str,
    pub risk: Risk,
    pub input_schema: &'a Value,
    pub args: &'a Value,
    pub evidence: &'a Evidence,
    /// One for each of `limits_on(tool)`.
    pub spent: &'a [Spent<'a>],
    /// A sentence about the earlier call that this one repeats.
    pub repeat: Option<&'a str>,
    /// Kinds of masked value that the call would hand to a tool that does not declare them.
    pub undeclared_kinds: &'a [String],
    /// Who allowed this tool for the rest of the conversation.
    pub granted_by: Option<&'a str>,
    pub message_queued: bool,
    pub in_batch: bool,
    /// How many other calls of this tool a rule has allowed today, failed calls excluded.
    pub unasked_today: u32,
    /// The names of arguments that the tool's schema does not declare.
    pub undeclared_arguments: &'a [String],
    /// Further reasons to ask. They override allow rules and grants, and never a denial.
    pub doubts: &'a [Ground],
}

impl Facts<'_> {
    /// The reasons to ask that no rule or limit changes.
    pub fn list_doubts(&self) -> Vec<Ground> {
        let Self { tool, undeclared_kinds: kinds, undeclared_arguments: names, .. } = self;
        let mut doubts =
            Vec::from_iter(self.repeat.map(|sentence| Ground::new(Ground::REPEAT, sentence)));
        if !kinds.is_empty() {
            let kinds = kinds.join(", ");
            let reason = format!(
                "this would hand personal data ({kinds}) to {tool}, which is not set up to take it"
            );
            doubts.push(Ground::new("masked value", &reason));
        }
        if !names.is_empty() {
            let names = names.join(", ");
            let reason = format!("the schema of {tool} does not declare these arguments: {names}");
            doubts.push(Ground::new("undeclared argument", &reason));
        }
        doubts.extend_from_slice(self.doubts);
        doubts
    }
}

//! One compiled rule.

use serde_json::Value;

use super::{expression::Expression, input::Read, tool_set::ToolSet, value::Doubt};
use crate::model::{Action, Requirement};

#[derive(Debug)]
pub(super) struct Rule {
    /// Its position in the file, from 1.
    pub number: usize,
    pub tools: ToolSet,
    pub when: Option<Expression>,
    pub action: Action,
    pub reason: String,
    pub requirement: Requirement,
    pub allows_self_approval: bool,
}

impl Rule {
    pub fn evaluate_condition<'a>(
        &'a self,
        inputs: &[Option<&'a Value>],
        reads: &mut Vec<Read<'a>>,
    ) -> Result<bool, Doubt> {
        self.when.as_ref().map_or(Ok(true), |when| when.evaluate_expression(inputs, reads)?.truth())
    }

    /// Whether the condition names `sources.ARGUMENT`, or uses `sources` as a whole.
    pub fn reads_source(&self, argument: &str) -> bool {
        self.when.as_ref().is_some_and(|when| {
            let use_count = when.list_paths("sources").filter(|steps| steps.is_empty()).count();
            when.list_fields("sources").any(|name| name == argument)
                || use_count > when.list_fields("sources").count()
        })
    }
}

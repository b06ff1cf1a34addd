//! A configuration's rules and limits, compiled.

use serde_json::Value;

use super::{
    expression::Expression,
    input::Key,
    limit::Limit,
    rule::Rule,
    variables::{Variables, list_readings},
};
use crate::model::{Evidence, Reading};

#[derive(Debug)]
pub struct Policy {
    pub(super) rules: Vec<Rule>,
    pub(super) limits: Vec<Limit>,
}

impl Policy {
    pub fn limits_on<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Limit> {
        self.limits.iter().filter(move |limit| limit.covers(tool))
    }

    /// Whether a rule or a limit on `tool` reads `variable`.
    pub fn reads_variable(&self, tool: &str, variable: &str) -> bool {
        self.list_expressions(tool).any(|expression| expression.reads_variable(variable))
    }

    /// The looked-up values that a verdict on this call reads.
    pub fn list_lookup_readings(
        &self,
        tool: &str,
        args: &Value,
        evidence: &Evidence,
    ) -> Vec<Reading> {
        let variables = Variables::new(args, evidence);
        let (inputs, mut reads) = (variables.get_inputs(), vec![]);
        for expression in self.list_expressions(tool) {
            // An evaluation that fails has still read its inputs.
            let _ = expression.evaluate_expression(&inputs, &mut reads);
        }
        reads.retain(|read| matches!(read.path.0[0], Key::Field("preview" | "lookups")));
        list_readings(&reads)
    }

    fn list_expressions<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Expression> {
        let rules = self.rules.iter().filter(|rule| rule.tools.matches_tool(tool));
        let limits = self.limits_on(tool).flat_map(|limit| [&limit.sum, &limit.by]);
        rules.map(|rule| &rule.when).chain(limits).flatten()
    }
}

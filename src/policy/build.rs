//! Compiling a configuration's rules and limits, and checking the names and examples in them.

use serde_json::{Value, json};

use super::{
    compile::compile_expression,
    compiled::Policy,
    expression::Expression,
    limit::Limit,
    names::Entry,
    rule::Rule,
    tool_set::ToolSet,
    variables::{VARIABLE_NAMES, get_example_inputs},
};
use crate::{
    config::{self, Config, Problem, Problems},
    model::Action,
};

impl Policy {
    /// Compiles rules and limits, checks the names they use, and runs the rules' examples.
    pub fn new(config: &Config) -> Result<Self, Problems> {
        let mut builder = Builder { config, problems: vec![] };
        let (rules, limits) = (config.rules.iter().enumerate(), config.limits.iter().enumerate());
        let rules = rules.map(|(index, rule)| builder.rule(index, rule)).collect();
        let limits = limits.map(|(index, limit)| builder.limit(index, limit)).collect();
        let policy = Self { rules, limits };
        for entry in policy.entries(config) {
            builder.problems.extend(entry.check_variables(config));
            if entry.list_servers(config).next().is_none() {
                builder.problems.extend(entry.check_arguments(config, &[]));
            }
        }
        Problems::unless_empty(builder.problems)?;
        Ok(policy)
    }

    /// Checks the rules and limits that name a server's tools, once those are known.
    /// `tools` holds the name and input schema of each tool that `server` offers.
    pub fn check_server(
        &self,
        config: &Config,
        server: &str,
        tools: &[(&str, &Value)],
    ) -> Result<(), Problems> {
        // A glob that reaches several servers may be meant for any one of them.
        let entries = self.entries(config).filter(|entry| entry.list_servers(config).eq([server]));
        Problems::unless_empty(
            entries.flat_map(|entry| entry.check_arguments(config, tools)).collect(),
        )
    }

    fn entries<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = Entry<'a>> {
        let rules =
            self.rules.iter().zip(&config.rules).enumerate().map(|(index, (rule, written))| {
                Entry {
                    table: "rules",
                    index,
                    globs: &written.tools,
                    expressions: vec![("when", rule.when.as_ref())],
                }
            });
        let limits =
            self.limits.iter().zip(&config.limits).enumerate().map(|(index, (limit, written))| {
                Entry {
                    table: "limits",
                    index,
                    globs: &written.tools,
                    expressions: vec![("sum", limit.sum.as_ref()), ("by", limit.by.as_ref())],
                }
            });
        rules.chain(limits)
    }
}

struct Builder<'a> {
    config: &'a Config,
    problems: Vec<Problem>,
}

impl Builder<'_> {
    fn rule(&mut self, index: usize, written: &config::Rule) -> Rule {
        let position = index.to_string();
        let when = self.expression(&["rules", &position, "when"], written.when.as_deref());
        let reason = written.reason.clone().unwrap_or_else(|| {
            let outcome = match written.action {
                Action::Allow => "need no sign-off",
                Action::Ask => "need a person",
                Action::Deny => "are not allowed",
            };
            let condition = when.as_ref().map(|when| format!(" when {}", when.source));
            format!(
                "calls to {} {outcome}{}",
                written.tools.join(", "),
                condition.unwrap_or_default()
            )
        });
        let rule = Rule {
            number: index + 1,
            tools: ToolSet::new(&written.tools),
            when,
            action: written.action,
            reason,
            requirement: written.requirement.clone(),
            allows_self_approval: written.allows_self_approval,
        };
        // A condition that did not compile has been reported, and would only fail its examples too.
        if rule.when.is_some() == written.when.is_some() {
            self.examples(
                &rule,
                &["rules", &position, "examples", "match"],
                &written.examples.matching,
                true,
            );
            self.examples(
                &rule,
                &["rules", &position, "examples", "no_match"],
                &written.examples.no_match,
                false,
            );
        }
        rule
    }

    fn examples(&mut self, rule: &Rule, at: &[&str], examples: &[Value], expected: bool) {
        for (index, example) in examples.iter().enumerate() {
            let outcome = match rule.evaluate_condition(&get_example_inputs(example), &mut vec![]) {
                Ok(matches) if matches == expected => continue,
                Ok(true) => "matches this example, and should not".into(),
                Ok(false) => "does not match this example, and should".into(),
                Err(doubt) => format!("cannot be checked on this example, because {doubt}"),
            };
            let position = index.to_string();
            let (at, message) =
                ([at, &[&position]].concat(), format!("rule {} {outcome}", rule.number));
            self.problems.push(self.config.create_problem(
                &at,
                message,
                "correct `when`, or the example",
            ));
        }
    }

    fn limit(&mut self, index: usize, written: &config::Limit) -> Limit {
        let position = index.to_string();
        Limit {
            number: index + 1,
            tools: ToolSet::new(&written.tools),
            sum: self.expression(&["limits", &position, "sum"], written.sum.as_deref()),
            by: self.expression(&["limits", &position, "by"], written.by.as_deref()),
            per: written.per,
            max: written.max,
            action: written.action,
            measure: json!([written.sum, written.by]).to_string(),
        }
    }

    fn expression(&mut self, at: &[&str], source: Option<&str>) -> Option<Expression> {
        compile_expression(source?, &VARIABLE_NAMES)
            .map_err(|mistake| {
                self.problems.push(self.config.create_problem(at, mistake.message, mistake.hint))
            })
            .ok()
    }
}

//! Checking the tools, arguments and lookups that a rule or a limit names.

use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    expression::{Expression, Step},
    tool_set::ToolSet,
};
use crate::{
    config::{Config, Guard, Problem, did_you_mean, may_match_server, properties},
    model::Source,
};

/// A message and a hint.
type NameError = (String, String);

/// A rule or a limit.
pub(super) struct Entry<'a> {
    pub table: &'static str,
    pub index: usize,
    pub globs: &'a [String],
    /// Each with its key.
    pub expressions: Vec<(&'static str, Option<&'a Expression>)>,
}

impl Entry<'_> {
    pub fn list_servers<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = &'a str> {
        let servers = config.mcp.keys().map(String::as_str);
        servers.filter(|server| self.globs.iter().any(|glob| may_match_server(glob, server)))
    }

    /// Each glob matches a tool, and each argument belongs to a tool that matches. `served` has the
    /// name and schema of each tool of the entry's server.
    pub fn check_arguments(&self, config: &Config, served: &[(&str, &Value)]) -> Vec<Problem> {
        let tools = config.tools.iter().map(|(name, tool)| (name.as_str(), &tool.input_schema));
        let tools = tools.chain(served.iter().copied());
        let mut problems = vec![];
        for glob in self.globs {
            let (pattern, names) = (WildMatch::new(glob), tools.clone().map(|(name, _)| name));
            // Reading the file has already reported a name that can match no server.
            if config.mcp.keys().any(|server| may_match_server(glob, server))
                && !names.clone().any(|name| pattern.matches(name))
            {
                let error = (format!("no tool matches `{glob}`"), did_you_mean(glob, names));
                problems.push(self.create_problem(config, "tool", error));
            }
        }
        let covered = ToolSet::new(self.globs);
        let schemas: Vec<_> = tools
            .filter(|(name, _)| covered.matches_tool(name))
            .map(|(_, schema)| schema)
            .collect();
        if !schemas.is_empty() {
            problems.extend(self.check_expressions(config, |expression| {
                let paths = expression.list_paths("args").chain(expression.list_paths("sources"));
                let unknown = paths.filter_map(|path| find_unknown_field(schemas.clone(), path));
                let tools = self.globs.join("`, `");
                let describe = |(name, hint)| {
                    (format!("`{name}` is not among the arguments of `{tools}`"), hint)
                };
                unknown.map(describe).collect()
            }));
        }
        problems
    }

    /// Each lookup belongs to a tool that matches, and sources are compared with sources.
    pub fn check_variables(&self, config: &Config) -> Vec<Problem> {
        let covered = ToolSet::new(self.globs);
        let configured = config.tools.iter().filter(|(name, _)| covered.matches_tool(name));
        let served = self.list_servers(config).flat_map(|name| {
            std::iter::once(&config.mcp[name].guard).chain(config.mcp[name].tools.values())
        });
        let guards: Vec<_> = configured.map(|(_, tool)| &tool.guard).chain(served).collect();
        self.check_expressions(config, |expression| {
            let mut errors = check_sources(expression);
            if !guards.is_empty() {
                errors.extend(check_lookups(expression, &guards, &self.globs.join("`, `")));
            }
            errors
        })
    }

    fn check_expressions(
        &self,
        config: &Config,
        check: impl Fn(&Expression) -> Vec<NameError>,
    ) -> Vec<Problem> {
        let errors = self.expressions.iter().flat_map(|&(key, expression)| {
            expression.into_iter().flat_map(&check).map(move |error| (key, error))
        });
        errors.map(|(key, error)| self.create_problem(config, key, error)).collect()
    }

    fn create_problem(&self, config: &Config, key: &str, (message, hint): NameError) -> Problem {
        config.create_problem(&[self.table, &self.index.to_string(), key], message, hint)
    }
}

fn check_lookups(expression: &Expression, guards: &[&Guard], tools: &str) -> Vec<NameError> {
    let declared = || guards.iter().flat_map(|guard| guard.lookups.keys());
    let unknown = expression.list_fields("lookups").filter(|name| !declared().any(|it| it == name));
    let mut errors: Vec<_> = unknown
        .map(|name| {
            (
                format!("`{name}` is not among the lookups of `{tools}`"),
                did_you_mean(name, declared()),
            )
        })
        .collect();
    if expression.reads_variable("preview") && guards.iter().all(|guard| guard.preview.is_none()) {
        let hint = "give the tool a `preview`; an argument of that name is args.preview";
        errors.push((format!("`{tools}` has no `preview`"), hint.into()));
    }
    errors
}

fn check_sources(expression: &Expression) -> Vec<NameError> {
    let names = Source::ALL.map(Source::as_str);
    let literals = expression.compared_literals.iter().filter(|(path, literal)| {
        path.variable == "sources" && path.steps.len() == 1 && !names.contains(&literal.as_str())
    });
    let mut errors: Vec<_> = literals
        .map(|(_, literal)| (format!("`{literal}` is not a source"), did_you_mean(literal, names)))
        .collect();
    if expression.list_paths("sources").any(|steps| steps.len() > 1) {
        let hint = "write sources.ARGUMENT, which is the least trusted source of any value in it";
        errors.push(("`sources` has no nested fields".into(), hint.into()));
    }
    errors
}

/// The first field on `path` that none of the schemas declares, and a hint.
fn find_unknown_field<'p>(mut schemas: Vec<&Value>, path: &'p [Step]) -> Option<(&'p str, String)> {
    for (depth, step) in path.iter().enumerate() {
        let Step::Field(name) = step else {
            schemas = schemas.iter().map(|schema| &schema["items"]).collect();
            continue;
        };
        // A nested object that lists no properties is free-form, and so is one that invites others.
        let free_form = |schema: &&Value| {
            (depth > 0 && properties(schema).is_empty())
                || schema.get("additionalProperties").is_some_and(|others| others != false)
                || ["patternProperties", "$ref"].iter().any(|keyword| schema.get(keyword).is_some())
        };
        let declared: Vec<_> = schemas.iter().flat_map(|schema| properties(schema)).collect();
        let found: Vec<_> =
            declared.iter().filter(|(known, _)| known == name).map(|(_, schema)| *schema).collect();
        if found.is_empty() {
            let hint = || did_you_mean(name, declared.iter().map(|(known, _)| known));
            return (!schemas.iter().any(free_form)).then(|| (name.as_str(), hint()));
        }
        schemas = found;
    }
    None
}

//! Turning the `[tools]` of a configuration into tools, with every problem reported at once.

use std::sync::Arc;

use serde_json::Value;

use super::{
    catalogue,
    executor::{Executor, Source},
    lookups::list_template_variables,
    report::Report,
    schema::{self, Checker},
    target::Digests,
    tool::{self, Tool},
};
use crate::{
    config::{self, Config, Guard, Problem},
    template,
};

/// `build_executor` gets a tool's declaration and argument names, and reports why it returns `None`.
pub fn build_tools(
    config: &Arc<Config>,
    build_executor: impl Fn(&str, &config::Tool, &[&str], &mut Report) -> Option<(Digests, Executor)>,
    problems: &mut Vec<Problem>,
) -> Vec<Arc<Tool>> {
    let mut tools = Vec::new();
    for (name, declared) in &config.tools {
        let mut report = |key: &str, message: String, hint: &str| {
            let at: Vec<_> = ["tools", name].into_iter().chain(key.split('.')).collect();
            problems.push(config.create_problem(&at, message, hint));
        };
        if catalogue::is_reserved(name, config) {
            let message = format!("`{name}` is the name of one of the API's own tools");
            report("description", message, "Give this tool another name.");
        }
        let checker = Checker::default();
        let definition = define(name, declared, &checker, &mut report);
        let arguments: Vec<_> = config::argument_names(&declared.input_schema).collect();
        check_templates(&declared.guard, &arguments, &mut report);
        let Some((digests, executor)) = build_executor(name, declared, &arguments, &mut report)
        else {
            continue;
        };
        tools.push(Arc::new(Tool {
            name: name.clone(),
            description: declared.description.clone(),
            input_schema: declared.input_schema.clone(),
            guard: declared.guard.clone(),
            source: Source::from_executor(&declared.executor),
            target: digests.target,
            credential: digests.credential,
            combined_digest: digests.combined,
            definition,
            executor,
            checker,
            config: config.clone(),
        }));
    }
    tools
}

fn define(name: &str, declared: &config::Tool, checker: &Checker, report: &mut Report) -> Value {
    let original = &declared.input_schema;
    match checker.compile(original) {
        Err(why) => {
            let hint = "Write JSON Schema 2020-12. A $ref must point inside the same schema.";
            // The explanation starts with the place, where it has one.
            let place = why.split(": ").next().unwrap_or_default().replace('/', ".");
            report(
                &format!("input_schema.{place}"),
                format!("this schema cannot be used: {why}"),
                hint,
            );
        }
        Ok(_) => {
            for (number, example) in (1..).zip(&declared.input_examples) {
                if let Err(why) = checker.check_declared(original, example) {
                    let message = format!("example {number} is wrong. {why}");
                    report("input_examples", message, "Correct the example, or the schema.");
                }
            }
        }
    }
    for argument in config::argument_names(original).filter(|name| !schema::is_property_name(name))
    {
        // A dot would split the key, and the problem then points at `properties`.
        report(
            &format!("input_schema.properties.{argument}"),
            format!("the API does not accept an argument named `{argument}`"),
            "Use up to 64 letters, digits, underscores, hyphens and dots. An HTTP tool can send \
             it under another name, as in query = { \"page[size]\" = \"{{ page_size }}\" }.",
        );
    }
    let mut definition = tool::definition(name, &declared.description, original.clone());
    if declared.strict {
        match schema::convert_to_strict(original) {
            Ok(strict) => definition["input_schema"] = strict,
            Err((path, reason)) => report(
                &format!("input_schema{path}"),
                format!("this schema has no strict form: {reason}"),
                "List each argument under `properties` with a `type`, or remove `strict`.",
            ),
        }
        definition["strict"] = true.into();
    }
    if !declared.input_examples.is_empty() {
        definition["input_examples"] = declared.input_examples.clone().into();
    }
    definition
}

pub fn check_templates(guard: &Guard, arguments: &[&str], report: &mut Report) {
    let mut check = |key: &str, template: &Value, extra_name: Option<&str>| {
        let variables = list_template_variables(guard).into_iter().chain(extra_name);
        let names: Vec<_> = arguments.iter().copied().chain(variables).collect();
        if let Err(why) = template::check_value(template, &names) {
            report(key, why, &format!("Write {{{{ name }}}}, with one of: {}.", names.join(", ")));
        }
    };
    check("summary", &guard.summary.as_deref().into(), None);
    for (name, lookup) in guard.list_lookups() {
        check(&name.to_string(), &lookup.for_each.as_deref().into(), None);
        check(
            &name.to_string(),
            &lookup.args.clone().into(),
            lookup.for_each.as_ref().map(|_| "item"),
        );
    }
}

//! Static analysis of templates.

use std::collections::HashSet;

use minijinja::{
    Environment, ErrorKind, Template,
    machinery::{Instruction, get_compiled_template},
};
use serde_json::Value;

use super::{
    environment::{SHARED, describe_error},
    syntax_tree::{Expression, visit_expressions},
};

/// Checks the syntax, the filters and tests, and that each name that is read is among `known`.
pub fn check_template(source: &str, known: &[&str]) -> Result<(), String> {
    if !source.contains('{') {
        return Ok(());
    }
    let environment: &Environment = &SHARED;
    let template = environment.template_from_str(source).map_err(|error| describe_error(&error))?;
    check_filters(&template)?;
    let is_known = |name: &str| {
        known.contains(&name) || environment.globals().any(|(global, _)| global == name)
    };
    let mut names = template.undeclared_variables(false);
    // An `args` that is not an argument's name is the object of all arguments.
    if names.contains("args") && known.contains(&"args") {
        names.extend(list_args_fields(source).into_iter().flatten());
    }
    match names.into_iter().filter(|name| !is_known(name)).min() {
        Some(name) => Err(format!("`{name}` is not an argument of this tool")),
        None => Ok(()),
    }
}

/// As `check_template`, for every string within `value`.
pub fn check_value(value: &Value, known: &[&str]) -> Result<(), String> {
    list_strings(value).into_iter().try_for_each(|source| check_template(source, known))
}

/// Those of `arguments` that the strings within `value` read, as `NAME` or as `args.NAME`. A name
/// in `shadowed` can be read only through `args`.
pub fn list_read_arguments(value: &Value, arguments: &[&str], shadowed: &[&str]) -> Vec<String> {
    let environment: &Environment = &SHARED;
    let mut read = HashSet::new();
    for source in list_strings(value).into_iter().filter(|source| source.contains('{')) {
        let Ok(template) = environment.template_from_str(source) else { continue };
        let names = template.undeclared_variables(false);
        if names.contains("args") && !arguments.contains(&"args") {
            let Some(fields) = list_args_fields(source) else {
                return arguments.iter().map(ToString::to_string).collect();
            };
            read.extend(fields);
        }
        read.extend(names.into_iter().filter(|name| !shadowed.contains(&name.as_str())));
    }
    arguments.iter().filter_map(|name| read.take(*name)).collect()
}

/// minijinja looks a filter or a test up only when it is applied.
fn check_filters(template: &Template) -> Result<(), String> {
    let instructions = &get_compiled_template(template).instructions;
    let mut state = SHARED.empty_state();
    for instruction in (0..).map_while(|index| instructions.get(index)) {
        let (name, error) = match *instruction {
            Instruction::ApplyFilter(name, ..) => (name, state.apply_filter(name, &[]).err()),
            Instruction::PerformTest(name, ..) => (name, state.perform_test(name, &[]).err()),
            _ => continue,
        };
        match error.map(|error| error.kind()) {
            Some(ErrorKind::UnknownFilter) if name.contains("64") => {
                return Err(format!(
                    "`{name}` is not a filter; for Basic authentication, write \
                     https://${{USER}}:${{PASSWORD}}@HOST in `url`"
                ));
            }
            Some(ErrorKind::UnknownFilter) => return Err(format!("`{name}` is not a filter")),
            Some(ErrorKind::UnknownTest) => return Err(format!("`{name}` is not a test")),
            _ => {}
        }
    }
    Ok(())
}

/// The names in `args.NAME` and `args['NAME']`. `None` if `args` is also used as a whole.
fn list_args_fields(source: &str) -> Option<Vec<String>> {
    let is_args = |node: &Expression| node.kind == "Var" && node.fields["id"] == "args";
    let (mut names, mut use_count) = (Vec::new(), 0);
    visit_expressions(source, &mut |node| {
        use_count += usize::from(is_args(&node));
        if Expression::from_node(&node.fields["expr"]).is_some_and(|object| is_args(&object)) {
            let name = match node.kind {
                "GetAttr" => node.fields["name"].as_str(),
                _ => Expression::from_node(&node.fields["subscript_expr"])
                    .and_then(|subscript| subscript.fields["value"].as_str()),
            };
            names.extend(name.map(String::from));
        }
    });
    (names.len() == use_count).then_some(names)
}

fn list_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(source) => vec![source],
        Value::Array(items) => items.iter().flat_map(list_strings).collect(),
        Value::Object(fields) => fields.values().flat_map(list_strings).collect(),
        _ => vec![],
    }
}

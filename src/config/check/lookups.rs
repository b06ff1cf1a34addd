//! The lookups of one tool: their names, and the graph of which reads which.

use indexmap::IndexMap;
use serde_json::Value;

use super::checker::Checker;
use crate::{
    config::{
        Guard, Lookup, LookupName, Preview, argument_names, did_you_mean, file,
        lookup::LookupTable, problem::At,
    },
    template,
};

const MAX_LOOKUPS: usize = 32;

impl Checker<'_> {
    pub(super) fn check_preview(&mut self, at: &At, preview: file::Preview) -> Preview {
        let file::Preview { tool, args, for_each, ignore } = preview;
        Preview {
            lookup: self.check_lookup(at, LookupTable { tool, args, for_each }),
            ignore: self.check_list(&at.key("ignore"), ignore, Self::check_dotted_path),
        }
    }

    pub(super) fn check_lookups(
        &mut self,
        at: &At,
        lookups: impl IntoIterator<Item = (String, LookupTable)>,
    ) -> IndexMap<String, Lookup> {
        let lookups = self.check_table(at, lookups.into_iter().collect(), Self::check_lookup);
        for name in lookups.keys().filter(|name| !is_identifier(name)) {
            let hint = "use letters, digits and underscores, and start with a letter";
            self.report_fault(&at.key(name), format!("`{name}` cannot be a lookup's name"), hint);
        }
        if lookups.len() > MAX_LOOKUPS {
            let message = format!("a tool can have at most {MAX_LOOKUPS} lookups");
            self.report_fault(at, message, "combine several in one query, or use `for_each`");
        }
        lookups
    }

    /// Sets each lookup's dependencies. `schema` is `None` for a server's tool.
    pub(super) fn link_lookups(&mut self, at: &At, guard: &mut Guard, schema: Option<&Value>) {
        let names: Vec<_> =
            guard.list_lookups().map(|(name, _)| name).take(MAX_LOOKUPS + 1).collect();
        if let Some(summary) = &guard.summary {
            self.find_dependencies(&at.key("summary"), &summary.as_str().into(), &names, schema);
        }
        let preview = guard.preview.iter_mut().map(|preview| &mut preview.lookup);
        for (name, lookup) in names.iter().zip(preview.chain(guard.lookups.values_mut())) {
            let templates = serde_json::json!([lookup.args, lookup.for_each]);
            lookup.dependencies =
                self.find_dependencies(&locate_lookup(at, name), &templates, &names, schema);
            // It may be an argument of the server's tool, which is checked once that is listed.
            if schema.is_none() && *name == LookupName::Preview {
                lookup.dependencies.retain(|dependency| dependency != name);
            }
        }
        if let Some(cycle) = find_cycle(guard) {
            let path: Vec<_> = cycle.iter().map(ToString::to_string).collect();
            let message = format!("these lookups form a cycle: {}", path.join(" -> "));
            self.report_fault(
                &locate_lookup(at, &cycle[0]),
                message,
                "make one of them read only arguments",
            );
        }
    }

    fn check_lookup(&mut self, at: &At, lookup: LookupTable) -> Lookup {
        let for_each =
            lookup.for_each.map(|list| self.require_text(&at.key("for_each"), Some(list)));
        let to_template = |list: String| {
            if list.starts_with("{{") { list } else { format!("{{{{ {list} }}}}") }
        };
        Lookup {
            tool: self.require_text(&at.key("tool"), lookup.tool),
            args: lookup.args,
            for_each: for_each.map(to_template),
            dependencies: vec![],
        }
    }

    fn check_dotted_path(&mut self, at: &At, path: String) -> String {
        if path.split('.').any(str::is_empty) || path.contains(['[', ']']) {
            let hint = "join field names with dots, as in meta.fetched_at";
            self.report_fault(at, format!("`{path}` is not a dotted path"), hint);
        }
        path
    }

    /// Those of `declared` that the strings in `templates` read.
    fn find_dependencies(
        &mut self,
        at: &At,
        templates: &Value,
        declared: &[LookupName],
        schema: Option<&Value>,
    ) -> Vec<LookupName> {
        let named = || {
            declared.iter().filter_map(|name| match name {
                LookupName::Named(name) => Some(name.as_str()),
                LookupName::Preview => None,
            })
        };
        let is_argument =
            |name: &str| schema.is_some_and(|it| argument_names(it).any(|own| own == name));
        let mut dependencies = vec![];
        for path in list_lookup_paths(templates) {
            let mut steps = path.split('.');
            match (steps.next().filter(|name| !is_argument(name)), steps.next()) {
                (Some("preview"), _) => dependencies.push(LookupName::Preview),
                // The check of the template reports a name that is neither a lookup nor an argument.
                (Some("lookups"), _) if named().next().is_none() => {}
                (Some("lookups"), Some(name)) if named().any(|own| own == name) => {
                    dependencies.push(LookupName::Named(name.into()));
                }
                (Some("lookups"), Some(name)) => {
                    let message = format!("`{name}` is not a lookup of this tool");
                    self.report_fault(at, message, did_you_mean(name, named()));
                }
                (Some("lookups"), None) => {
                    self.report_fault(at, "`lookups` is used without a name", "write lookups.NAME");
                }
                _ => {}
            }
        }
        declared.iter().filter(|name| dependencies.contains(name)).cloned().collect()
    }
}

pub(super) fn locate_lookup(tool: &At, name: &LookupName) -> At {
    match name {
        LookupName::Preview => tool.key("preview"),
        LookupName::Named(name) => tool.key("lookups").key(name),
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The dotted paths that templates read. A template that names no lookup is not parsed.
fn list_lookup_paths(templates: &Value) -> Vec<String> {
    match templates {
        Value::String(source) if source.contains("preview") || source.contains("lookups") => {
            let environment = template::create_environment();
            let template = environment.template_from_str(source);
            template.iter().flat_map(|template| template.undeclared_variables(true)).collect()
        }
        Value::Array(items) => items.iter().flat_map(list_lookup_paths).collect(),
        Value::Object(fields) => fields.values().flat_map(list_lookup_paths).collect(),
        _ => vec![],
    }
}

/// A cycle of dependencies, with its first lookup repeated at the end.
fn find_cycle(guard: &Guard) -> Option<Vec<LookupName>> {
    let mut blocked: Vec<_> = guard.list_lookups().take(MAX_LOOKUPS + 1).collect();
    let find_blocker = |blocked: &[(LookupName, &Lookup)], lookup: &Lookup| {
        blocked.iter().position(|(name, _)| lookup.dependencies.contains(name))
    };
    while let Some(index) = blocked.iter().position(|(_, it)| find_blocker(&blocked, it).is_none())
    {
        blocked.remove(index);
    }
    let mut path = vec![];
    let mut index = (!blocked.is_empty()).then_some(0)?;
    while !path.contains(&index) {
        path.push(index);
        index = find_blocker(&blocked, blocked[index].1)?;
    }
    let cycle = path.into_iter().skip_while(|other| *other != index).chain([index]);
    Some(cycle.map(|index| blocked[index].0.clone()).collect())
}

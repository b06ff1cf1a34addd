//! Arguments written where nothing would fill them in, so that the call would go on without them.

use serde_json::Value;

use super::checker::Checker;
use crate::config::{Executor, argument_names, problem::At};

impl Checker<'_> {
    pub(super) fn idle_placeholders(&mut self, at: &At, executor: &Executor, schema: &Value) {
        // Other names are left alone: some programs have braces of their own.
        let is_argument = |name: &&str| argument_names(schema).any(|known| known == *name);
        match executor {
            Executor::Command(command) => {
                let words = command.argv.iter().chain(command.env.values());
                if let Some(name) = words.flat_map(|word| in_braces(word)).find(is_argument) {
                    let message =
                        format!("`{name}` would not be filled in: a command is no template");
                    let hint = "have the program read its arguments as JSON from standard input";
                    self.report_fault(&at.key("command"), message, hint);
                }
            }
            Executor::Sql(sql) => {
                for (index, step) in sql.steps.iter().enumerate() {
                    let mut names = in_braces(&step.query).chain(in_quotes(&step.query));
                    if let Some(name) = names.find(is_argument) {
                        self.report_fault(
                            &at.key("sql").key("query").key(index).key("query"),
                            format!("`{name}` would not be filled in here"),
                            format!(
                                "write :{name} with no quotes around it, or '%' || :{name} || '%'"
                            ),
                        );
                    }
                }
            }
            Executor::Answer | Executor::Http(_) => {}
        }
    }
}

/// As in `{{ id }}`. This runs at every start, where compiling a regex would double the time.
fn in_braces(text: &str) -> impl Iterator<Item = &str> {
    between(text, "{{", "}}").map(|name| name.trim_start_matches('{').trim_matches(' '))
}

/// As in `':id'` and `'%:word%'`.
fn in_quotes(text: &str) -> impl Iterator<Item = &str> {
    let names = between(text, "':", "'").chain(between(text, "'%:", "'"));
    names.map(|name| name.trim_end_matches('%'))
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

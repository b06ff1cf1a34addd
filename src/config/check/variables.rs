//! `${VAR}`, `${VAR:-default}`, and the values that may hold them.

use std::path::PathBuf;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::checker::Checker;
use crate::config::{
    file,
    problem::{At, UNSET_VARIABLE_PREFIX},
};

/// A password that is encoded already stays as it is.
const IN_PASSWORD: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%');

/// The variables of a template, by the name that follows `_env.`.
pub(super) type TemplateEnv = IndexMap<String, String>;

impl Checker<'_> {
    pub(super) fn expand(&mut self, at: &At, text: &str) -> String {
        self.secrets.note_literal(at.name(), text);
        self.substitute(at, text, |this, name, value| {
            this.secrets.note_variable(at, name, &value);
            value
        })
    }

    /// For a value that is shown on the screen in any case.
    pub(super) fn expand_openly(&mut self, at: &At, text: &str) -> String {
        self.substitute(at, text, |_, _, value| value)
    }

    /// Moves values to `env`, so that a secret is never read as template source.
    pub(super) fn template(&mut self, at: &At, text: &str, env: &mut TemplateEnv) -> String {
        self.secrets.note_literal(at.name(), text);
        self.substitute(at, text, |this, name, value| {
            this.secrets.note_variable(at, name, &value);
            // One variable can have two values here, by way of different defaults.
            let mut name = name.to_owned();
            while *env.entry(name.clone()).or_insert_with(|| value.clone()) != value {
                name.push('_');
            }
            format!("{{{{ _env.{name} }}}}")
        })
    }

    pub(super) fn templates_in(&mut self, at: &At, value: &mut Value, env: &mut TemplateEnv) {
        match value {
            Value::String(text) => *text = self.template(at, text, env),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.templates_in(&at.key(index), item, env);
                }
            }
            Value::Object(table) => {
                for (key, item) in table {
                    self.templates_in(&at.key(key), item, env);
                }
            }
            _ => {}
        }
    }

    pub(super) fn url(&mut self, at: &At, text: &str) -> String {
        let url = match password_variable(text) {
            Some((before, password, after)) => {
                let password = self.expand(at, password);
                let password = utf8_percent_encode(&password, IN_PASSWORD).to_string();
                [self.expand(at, before), password, self.expand(at, after)].concat()
            }
            None => self.expand(at, text),
        };
        let url = url.trim().to_owned();
        self.secrets.note_passwords(&url, "${PASSWORD}");
        url
    }

    pub(super) fn path(&mut self, at: &At, text: &str) -> PathBuf {
        let path = self.expand_openly(at, text);
        self.absolute(&path)
    }

    pub(super) fn absolute(&self, path: &str) -> PathBuf {
        let in_home =
            path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.surroundings.folder.join(path))
    }

    pub(super) fn argv(&mut self, at: &At, words: &[String]) -> Vec<String> {
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            let key = at.name();
            self.report_fault(
                at,
                format!("`{key}` names no program"),
                format!("write {key} = [\"program\", \"argument\"]"),
            );
        }
        let argv = words.iter().enumerate().map(|(index, word)| self.expand(&at.key(index), word));
        let argv: Vec<_> = argv.collect();
        for word in &argv {
            self.secrets.note_passwords(word, "${PASSWORD}");
        }
        argv
    }

    pub(super) fn env(&mut self, at: &At, env: Option<file::Env>) -> IndexMap<String, String> {
        let entries = match env {
            None => vec![],
            Some(file::Env::Names(names)) => {
                names.into_iter().map(|name| (format!("${{{name}}}"), name)).collect()
            }
            Some(file::Env::Values(values)) => {
                values.into_iter().map(|(name, text)| (text, name)).collect()
            }
        };
        let entries = entries.into_iter().map(|(text, name)| {
            if !is_variable_name(&name) {
                let hint = "write env = [\"NAME\"] to pass one on, or env = { NAME = \"value\" } \
                            to set it";
                self.report_fault(at, "this holds something that is not a variable's name", hint);
            }
            let value = self.expand(&at.key(&name), &text);
            self.secrets.note_passwords(&value, "${PASSWORD}");
            (name, value)
        });
        entries.collect()
    }

    /// Other uses of `${`, such as `${{ amount }}` or a shell's `${1}`, stay as they are.
    fn substitute(
        &mut self,
        at: &At,
        text: &str,
        mut put: impl FnMut(&mut Self, &str, String) -> String,
    ) -> String {
        let mut pieces = text.split("${");
        let mut before = pieces.next().unwrap_or_default();
        let mut result = before.to_owned();
        for piece in pieces {
            if before.ends_with('$') {
                result.extend(["{", piece]);
            } else if let Some((name, default, rest)) = reference(piece) {
                let set = (self.surroundings.variable)(name);
                let value = set.filter(|value| !value.is_empty() || default.is_none());
                if let Some(value) = value.or(default.map(String::from)) {
                    result += &put(self, name, value);
                } else {
                    let hint = format!(
                        "set it before starting, give a default with ${{{name}:-value}}, or \
                         write $${{{name}}} for the text itself"
                    );
                    self.report_fault(
                        at,
                        format!("{UNSET_VARIABLE_PREFIX} {name} is not set"),
                        hint,
                    );
                    result += name;
                }
                result += rest;
            } else {
                result.extend(["${", piece]);
            }
            before = piece;
        }
        result
    }
}

/// Splits `postgres://user:${PASSWORD}@host` around the variable, whose `@`, `/` or `#` would
/// otherwise be read as the start of another part of the URL.
fn password_variable(url: &str) -> Option<(&str, &str, &str)> {
    let end = url.find("}@")? + 1;
    let start = url[..end].rfind(":${")? + 1;
    Some((&url[..start], &url[start..end], &url[end..]))
}

/// Splits what follows `${` into a name, its default and the text after the brace.
fn reference(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, rest) = text.split_once('}')?;
    let (name, default) =
        inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
    is_variable_name(name.trim()).then_some((name.trim(), default, rest))
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

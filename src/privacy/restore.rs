//! Puts real values back into a call's arguments.

use serde_json::Value;

use super::{Vault, json_text, placeholder};
use crate::model::RealValue;

/// Bounds the walk through a schema whose references form a cycle.
const MAX_ALTERNATIVES: usize = 256;

/// Arguments with their real values back in place.
#[derive(Clone, Debug)]
pub struct Restored {
    pub args: Value,
    /// The kinds of masked value that they hold.
    pub kinds: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a placeholder of this conversation")]
pub struct UnknownPlaceholder(pub String);

impl Vault {
    /// Restores a call's arguments. A lone placeholder becomes a number where `schema` wants one.
    pub fn restore(&self, args: &Value, schema: &Value) -> Result<Restored, UnknownPlaceholder> {
        let mut restorer = Restorer { vault: self, root: schema, kinds: Vec::new() };
        let args = restorer.value(args, vec![schema])?;
        Ok(Restored { args, kinds: restorer.kinds })
    }
}

struct Restorer<'a> {
    vault: &'a Vault,
    root: &'a Value,
    kinds: Vec<String>,
}

impl<'a> Restorer<'a> {
    fn value(
        &mut self,
        value: &Value,
        schemas: Vec<&'a Value>,
    ) -> Result<Value, UnknownPlaceholder> {
        let schemas = self.alternatives(schemas);
        match value {
            Value::String(text) => {
                let restored = self.text(text)?;
                let lone = self.vault.table.get(text);
                Ok(lone.and_then(|real| as_literal(real, &schemas)).unwrap_or(restored.into()))
            }
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| {
                    let inner = |s: &&'a Value| s["prefixItems"].get(index).or(s.get("items"));
                    self.value(item, schemas.iter().filter_map(inner).collect())
                })
                .collect(),
            Value::Object(members) => (members.iter())
                .map(|(key, item)| {
                    let inner =
                        |s: &&'a Value| s["properties"].get(key).or(s.get("additionalProperties"));
                    Ok((
                        self.text(key)?,
                        self.value(item, schemas.iter().filter_map(inner).collect())?,
                    ))
                })
                .collect(),
            other => Ok(other.clone()),
        }
    }

    fn text(&mut self, text: &str) -> Result<String, UnknownPlaceholder> {
        let Vault { table, detector, .. } = self.vault;
        let check = |between: &str| {
            let is_label = |label: &str| detector.has_label(label) || table.has_label(label);
            placeholder::imitation(between, is_label)
                .map_or(Ok(()), |odd| Err(UnknownPlaceholder(odd.into())))
        };
        let mut done = 0;
        for (range, real) in table.find(text) {
            check(&text[done..range.start])?;
            done = range.end;
            if !self.kinds.contains(&real.kind) {
                self.kinds.push(real.kind.clone());
            }
        }
        check(&text[done..])?;
        Ok(self.vault.reveal(text).into_owned())
    }

    /// The schemas, and all that they refer to or offer as a choice.
    fn alternatives(&self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while next < schemas.len() && schemas.len() < MAX_ALTERNATIVES {
            let schema = schemas[next];
            let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
            schemas.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
            for keyword in ["anyOf", "oneOf", "allOf"] {
                schemas.extend(schema[keyword].as_array().into_iter().flatten());
            }
            next += 1;
        }
        schemas
    }
}

/// The schema decides between a string and a literal. Where it allows both, the value is what it was.
fn as_literal(real: &RealValue, schemas: &[&Value]) -> Option<Value> {
    let allows = |name: &str| {
        let mut types = schemas.iter().map(|schema| &schema["type"]);
        types.any(|kind| {
            kind == name || kind.as_array().is_some_and(|all| all.iter().any(|k| k == name))
        })
    };
    let literal = json_text::literal(&real.value)?;
    let fits = if literal.is_boolean() {
        allows("boolean")
    } else {
        allows("number") || allows("integer")
    };
    let wanted = if fits == allows("string") { real.numeric } else { fits };
    wanted.then_some(literal)
}

//! Finding the subschemas that can apply to each part of a value.

use regex::Regex;
use serde_json::{Map, Value};

/// Every subschema that can apply to one value, through references and combinators.
pub struct Subschemas<'a> {
    root: &'a Value,
    schemas: Vec<&'a Map<String, Value>>,
}

impl<'a> Subschemas<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, schemas: Vec::new() }.expand_schemas([root])
    }

    /// The values of `keyword` in all of the subschemas.
    pub fn list_keyword_values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.schemas.iter().filter_map(move |schema| schema.get(keyword))
    }

    /// `None` if no subschema declares or explicitly admits the property `name`.
    pub fn select_property(&self, name: &str) -> Option<Self> {
        let schemas = self.schemas.iter().flat_map(|schema| get_property_schemas(schema, name));
        let schemas: Vec<_> = schemas.collect();
        (!schemas.is_empty()).then(|| self.expand_schemas(schemas))
    }

    pub fn select_item(&self, index: usize) -> Self {
        self.expand_schemas(self.schemas.iter().filter_map(|schema| {
            // Before draft 2020-12, a list in `items` had the meaning of `prefixItems`.
            let by_index = ["prefixItems", "items"].map(|key| schema.get(key)?.get(index));
            let rest = schema.get("additionalItems").or(schema.get("items"));
            by_index.into_iter().flatten().next().or(rest)
        }))
    }

    fn expand_schemas(&self, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut pending: Vec<_> = schemas.into_iter().collect();
        let mut visited: Vec<&Map<_, _>> = Vec::new();
        while let Some(schema) = pending.pop() {
            let Some(schema) = schema.as_object() else { continue };
            if visited.iter().any(|other| std::ptr::eq(*other, schema)) {
                continue;
            }
            visited.push(schema);
            for (keyword, value) in schema {
                match (keyword.as_str(), value) {
                    ("$ref", Value::String(uri)) => pending.extend(self.resolve_reference(uri)),
                    ("allOf" | "anyOf" | "oneOf", Value::Array(items)) => pending.extend(items),
                    ("dependentSchemas" | "dependencies", Value::Object(named)) => {
                        pending.extend(named.values());
                    }
                    ("then" | "else", _) => pending.push(value),
                    _ => {}
                }
            }
        }
        Self { root: self.root, schemas: visited }
    }

    fn resolve_reference(&self, uri: &str) -> Option<&'a Value> {
        let fragment = percent_encoding::percent_decode_str(uri.strip_prefix('#')?);
        self.root.pointer(&fragment.decode_utf8_lossy())
    }
}

fn get_property_schemas<'a>(schema: &'a Map<String, Value>, name: &str) -> Vec<&'a Value> {
    let by_name = schema.get("properties").and_then(|properties| properties.get(name));
    let patterns = schema.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
    let by_pattern = patterns.filter_map(|(pattern, subschema)| {
        Regex::new(pattern).is_ok_and(|regex| regex.is_match(name)).then_some(subschema)
    });
    let mut found: Vec<_> = by_name.into_iter().chain(by_pattern).collect();
    if found.is_empty() {
        found.extend(schema.get("additionalProperties").or(schema.get("unevaluatedProperties")));
    }
    found.retain(|subschema| **subschema != false);
    found
}

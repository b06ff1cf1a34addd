//! Combines converted schemas.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::document::{iter_fields, iter_items};

pub type Schema = Map<String, Value>;

/// Adds the constraints of `other`, as `allOf` does. Where both have a keyword that cannot be
/// combined, that of `schema` is kept, so the result never rejects a valid value.
pub fn merge_schema(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(properties)), Value::Object(others)) => {
                for (name, other) in others {
                    match (properties.entry(name).or_insert(json!({})), other) {
                        (Value::Object(property), Value::Object(other)) => {
                            merge_schema(property, other)
                        }
                        _ => unreachable!("a converted property is an object"),
                    }
                }
            }
            ("required", Some(Value::Array(names)), Value::Array(others)) => {
                for name in others {
                    if !names.contains(&name) {
                        names.push(name);
                    }
                }
            }
            (_, Some(_), _) => {}
            (_, None, value) => _ = schema.insert(keyword, value),
        }
    }
}

/// The properties of an object schema, with those of each `anyOf` branch, and whether each is
/// always required. `None` if some branch is not an object.
pub fn flatten_properties(schema: &Value) -> Option<IndexMap<String, (Value, bool)>> {
    if schema.get("type").is_some() && !has_type(schema, "object") {
        return None;
    }
    let branches = iter_items(&schema["anyOf"]).filter(|branch| branch["type"] != "null");
    let branches: Vec<_> = branches.map(flatten_properties).collect::<Option<_>>()?;
    let mut variants: IndexMap<&String, Vec<&Value>> = IndexMap::new();
    for (name, (property, _)) in branches.iter().flatten() {
        let known = variants.entry(name).or_default();
        if !known.contains(&property) {
            known.push(property);
        }
    }
    let own =
        iter_fields(&schema["properties"]).map(|(name, it)| (name.clone(), (it.clone(), false)));
    let mut properties: IndexMap<_, _> = own.collect();
    for (name, known) in variants {
        let is_required = branches.iter().all(|branch| branch.get(name).is_some_and(|it| it.1));
        let property =
            if let [only] = known[..] { only.clone() } else { json!({ "anyOf": known }) };
        properties.entry(name.clone()).or_insert((property, false)).1 = is_required;
    }
    for name in iter_items(&schema["required"]).filter_map(Value::as_str) {
        if let Some((_, is_required)) = properties.get_mut(name) {
            *is_required = true;
        }
    }
    Some(properties)
}

/// Whether `schema` or one of its branches declares the type `name`.
pub fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name
        || iter_items(&schema["type"]).any(|it| it == name)
        || iter_items(&schema["anyOf"]).any(|branch| has_type(branch, name))
}

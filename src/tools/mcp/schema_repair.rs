//! Rewriting a server's schema as valid JSON Schema 2020-12, one keyword at a time.

use serde_json::{Map, Value, json};

use crate::tools::schema::Checker;

/// How a keyword holds subschemas.
#[derive(Clone, Copy)]
enum Container {
    Single,
    List,
    Map,
}

fn classify_keyword(keyword: &str) -> Option<Container> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
            Some(Container::Map)
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Container::List),
        "items"
        | "contains"
        | "additionalProperties"
        | "propertyNames"
        | "unevaluatedItems"
        | "unevaluatedProperties"
        | "not"
        | "if"
        | "then"
        | "else" => Some(Container::Single),
        _ => None,
    }
}

/// Calls `visit` on each schema object, parents first.
fn visit_schemas(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(schema) = schema.as_object_mut() else { return };
    visit(schema);
    for (keyword, value) in schema {
        match (classify_keyword(keyword), value) {
            (Some(Container::Single), child) => visit_schemas(child, visit),
            (Some(Container::List), Value::Array(children)) => {
                for child in children {
                    visit_schemas(child, visit);
                }
            }
            (Some(Container::Map), Value::Object(children)) => {
                children.values_mut().for_each(|child| visit_schemas(child, visit));
            }
            _ => {}
        }
    }
}

/// Converts what older drafts wrote differently: tuples and exclusive bounds.
pub fn upgrade_dialect(schema: &mut Value) {
    visit_schemas(schema, &mut |schema| {
        let is_current =
            |dialect: &Value| dialect == "https://json-schema.org/draft/2020-12/schema";
        schema.retain(|keyword, value| keyword != "$schema" || is_current(value));
        if let Some(tuple) = schema.get_mut("items").filter(|it| it.is_array()).map(Value::take) {
            schema.insert("prefixItems".into(), tuple);
            let rest = schema.shift_remove("additionalItems").unwrap_or(true.into());
            schema.insert("items".into(), rest);
        }
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if schema.get(flag).is_some_and(Value::is_boolean)
                && schema.shift_remove(flag) == Some(true.into())
                && let Some(bound) = schema.shift_remove(bound)
            {
                schema.insert(flag.into(), bound);
            }
        }
    });
}

/// Removes each invalid keyword and keeps every other constraint. Returns the removed keywords,
/// except those that were `null`, which is how Go and Java encode an absent one.
pub fn repair_schema(schema: &mut Value) -> Vec<String> {
    upgrade_dialect(schema);
    let original = schema.clone();
    let mut removed = Vec::new();
    visit_schemas(schema, &mut |schema| {
        schema.retain(|keyword, value| {
            let is_null = value.is_null();
            let mut has_replaced = false;
            let is_valid = repair_keyword(keyword, value, &original, &mut has_replaced);
            if (has_replaced || !is_valid) && !is_null && !removed.contains(keyword) {
                removed.push(keyword.clone());
            }
            is_valid
        });
    });
    removed
}

/// Returns whether the keyword can stay. A child that is no schema becomes `{}`.
fn repair_keyword(keyword: &str, value: &mut Value, root: &Value, has_replaced: &mut bool) -> bool {
    let is_schema = |value: &Value| value.is_object() || value.is_boolean();
    let replace_invalid = |child: &mut Value| {
        if !is_schema(child) {
            *has_replaced |= !child.is_null();
            *child = json!({});
        }
    };
    let is_valid = |value: &Value| {
        let schema = json!({ keyword: value });
        jsonschema::draft202012::meta::is_valid(&schema)
            && Checker::default().compile(&schema).is_ok()
    };
    match (classify_keyword(keyword), value) {
        (Some(Container::Single), child) => is_schema(child),
        (Some(Container::List), Value::Array(children)) => {
            children.iter_mut().for_each(replace_invalid);
            !children.is_empty()
        }
        (Some(Container::Map), Value::Object(children)) => {
            children.values_mut().for_each(replace_invalid);
            is_valid(&children.keys().map(|name| (name.clone(), json!({}))).collect())
        }
        (Some(_), _) => false,
        (None, Value::String(reference)) if keyword == "$ref" => {
            let reference = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
            reference.strip_prefix('#').and_then(|path| root.pointer(path)).is_some_and(is_schema)
        }
        (None, Value::Array(names)) if keyword == "required" => {
            let mut seen = std::collections::HashSet::new();
            names.retain(|name| name.is_string() && seen.insert(name.clone()));
            true
        }
        (None, value) => is_valid(value),
    }
}

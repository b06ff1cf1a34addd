//! Turning a server's input schema into one that the API takes. The result only guides the model:
//! arguments are checked against the original.

use jsonschema::draft202012::meta;
use serde_json::{Map, Value, json};

use super::schema_repair::{repair_schema, upgrade_dialect};
use crate::tools::schema::{Checker, is_property_name};

type Object = Map<String, Value>;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// How many references and branches are followed, so that a recursive schema comes to an end.
const MAX_BRANCHES: usize = 256;

pub struct AdaptedSchema {
    /// What arguments are validated against: the original, without its invalid keywords.
    pub validated: Value,
    /// Has compiled `validated`.
    pub checker: Checker,
    /// What the model is offered.
    pub offered: Value,
    /// Each is a predicate whose subject is the tool.
    pub warnings: Vec<String>,
}

/// The error says why no schema can represent `original`.
pub fn adapt_schema(original: &Value) -> Result<AdaptedSchema, String> {
    let mut validated = match original {
        Value::Null | Value::Bool(true) => json!({}),
        Value::Object(_) => original.clone(),
        _ => return Err("its schema is not a JSON object".into()),
    };
    let mut warnings = Vec::new();
    let mut offered = validated.clone();
    upgrade_dialect(&mut offered);
    let mut checker = Checker::default();
    if !meta::is_valid(&offered) || checker.compile(&validated).is_err() {
        let removed = repair_schema(&mut validated).join("`, `");
        if !removed.is_empty() {
            warnings.push(format!("has invalid schema keywords, which are ignored: `{removed}`"));
        }
        checker = Checker::default();
        checker.compile(&validated).map_err(|why| format!("its schema cannot be used ({why})"))?;
        offered = validated.clone();
    }

    let is_object = |kind: &Value| match kind {
        Value::Array(kinds) => kinds.iter().any(|kind| kind == "object"),
        kind => kind == "object",
    };
    if !offered.get("type").is_none_or(is_object) {
        return Err("its arguments are not an object".into());
    }
    let mut root = offered.as_object().cloned().unwrap_or_default();
    if let Some(key) = COMBINATORS.into_iter().chain(["$ref"]).find(|key| root.contains_key(*key)) {
        flatten(&mut root, &offered)?;
        warnings.push(format!(
            "was adapted: the API takes no `{key}` at the root of a schema. Its arguments are \
             still checked against the original"
        ));
    }
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    let mut offered = Value::Object(root);
    omit_invalid_arguments(&mut offered, &mut warnings)?;
    meta::validate(&offered)
        .map_err(|error| format!("its schema is not valid at `{}`", error.instance_path()))?;
    Ok(AdaptedSchema { validated, checker, offered, warnings })
}

/// The API refuses a whole request for one such name. Only an optional argument can be omitted.
fn omit_invalid_arguments(schema: &mut Value, warnings: &mut Vec<String>) -> Result<(), String> {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let Some(properties) = schema["properties"].as_object_mut() else { return Ok(()) };
    let names: Vec<_> = properties.keys().filter(|it| !is_property_name(it)).cloned().collect();
    for name in names {
        let reason = format!("the API does not take an argument named {name:?}");
        if required.iter().any(|required| *required == name) {
            return Err(reason);
        }
        properties.shift_remove(&name);
        warnings.push(format!("is offered without an optional argument: {reason}"));
    }
    Ok(())
}

/// Replaces the root's branches by one list of all their properties.
fn flatten(root: &mut Object, original: &Value) -> Result<(), String> {
    let mut budget = MAX_BRANCHES;
    let shape = Shape::of(original, original, &mut budget)?;
    let mut notes: Vec<_> =
        root.get("description").and_then(Value::as_str).map(str::to_owned).into_iter().collect();
    for key in COMBINATORS.into_iter().chain(["$ref"]) {
        if let Some(forms) = root.shift_remove(key).filter(|_| matches!(key, "anyOf" | "oneOf")) {
            let count = if key == "oneOf" { "exactly" } else { "at least" };
            notes.push(format!("The arguments must match {count} one of these schemas: {forms}"));
        }
    }
    if !notes.is_empty() {
        root.insert("description".into(), notes.join("\n").into());
    }
    root.insert("properties".into(), shape.properties.into());
    root.insert("required".into(), shape.required.into());
    Ok(())
}

/// The properties that a schema speaks of, and those that it needs whichever branch is taken.
#[derive(Default)]
struct Shape {
    properties: Object,
    required: Vec<Value>,
}

impl Shape {
    fn of(schema: &Value, root: &Value, budget: &mut usize) -> Result<Self, String> {
        *budget = budget.checked_sub(1).ok_or("its schema has too many branches at the root")?;
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let mut shape = Self::default();
        shape.and(Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: list("required").cloned().collect(),
        });
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
            let target = target.ok_or_else(|| format!("its schema refers to {reference:?}"))?;
            shape.and(Self::of(target, root, budget)?);
        }
        for branch in list("allOf") {
            shape.and(Self::of(branch, root, budget)?);
        }
        for key in ["anyOf", "oneOf"] {
            let branches: Result<Vec<_>, _> =
                list(key).map(|branch| Self::of(branch, root, budget)).collect();
            shape.and(branches?.into_iter().reduce(Self::or).unwrap_or_default());
        }
        Ok(shape)
    }

    fn and(&mut self, other: Self) {
        self.add_properties(other.properties, "allOf");
        for name in other.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
    }

    fn or(mut self, other: Self) -> Self {
        self.add_properties(other.properties, "anyOf");
        self.required.retain(|name| other.required.contains(name));
        self
    }

    fn add_properties(&mut self, properties: Object, combinator: &str) {
        for (name, schema) in properties {
            let known = self.properties.entry(name).or_insert_with(|| schema.clone());
            if *known != schema {
                *known = json!({ combinator: [known.take(), schema] });
            }
        }
    }
}

//! Converts an OpenAPI schema to a self-contained JSON Schema that TOML can hold.
//!
//! Only valid, known keywords are copied. Whatever is dropped makes the schema more permissive, so
//! it never rejects a value that the API accepts.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{
    document::{Document, iter_fields, iter_items},
    prose::shorten_text,
    schema_merge::{Schema, merge_schema},
};

/// Per operation. The model is sent every schema with each request.
const MAX_NODE_COUNT: usize = 1500;
/// Of properties, references and branches together.
const MAX_NESTING: usize = 24;
const MAX_ENUM_LENGTH: usize = 500;
const MAX_LITERAL_BYTES: usize = 500;
pub const MAX_DESCRIPTION_CHARS: usize = 300;
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
/// Other formats are not standard, or are too often declared for values that do not have them.
const FORMATS: [&str; 5] = ["date", "date-time", "email", "uuid", "binary"];
const COUNT_KEYWORDS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

pub enum ConversionError {
    /// The conversion may succeed with a smaller `max_depth`.
    TooLarge,
    Unsupported(String),
}

impl From<String> for ConversionError {
    fn from(cause: String) -> Self {
        Self::Unsupported(cause)
    }
}

/// Results that hold for every operation of one document.
#[derive(Default)]
pub struct ConversionCache {
    /// Whether the validator can compile each pattern.
    patterns: HashMap<String, bool>,
    /// By `$ref` and `max_depth`, the lowest `node_count` from which a conversion was `TooLarge`.
    overflows: HashMap<(String, usize), usize>,
}

pub struct SchemaConverter<'a> {
    document: &'a Document,
    cache: &'a mut ConversionCache,
    /// How many levels of nested properties are described.
    max_depth: usize,
    node_count: usize,
    ancestors: Vec<&'a Value>,
    /// Whether `max_depth` or a recursive reference has left an object undescribed.
    pub is_truncated: bool,
}

impl<'a> SchemaConverter<'a> {
    pub fn new(document: &'a Document, cache: &'a mut ConversionCache, max_depth: usize) -> Self {
        Self { document, cache, max_depth, node_count: 0, ancestors: vec![], is_truncated: false }
    }

    pub fn convert_schema(&mut self, source: &'a Value) -> Result<Value, ConversionError> {
        let key = source["$ref"].as_str().map(|reference| (reference.to_owned(), self.max_depth));
        let initial_count = self.node_count;
        let overflow_count = key.as_ref().and_then(|key| self.cache.overflows.get(key));
        if overflow_count.is_some_and(|count| *count <= initial_count) {
            return Err(ConversionError::TooLarge);
        }
        let result = self.convert_node(source, 0);
        // Other keywords beside `$ref` may be the cause.
        if matches!(result, Err(ConversionError::TooLarge)) && iter_fields(source).count() == 1 {
            self.cache.overflows.extend(key.map(|key| (key, initial_count)));
        }
        result.map(Value::Object)
    }

    fn count_node(&mut self) -> Result<(), ConversionError> {
        self.node_count += 1;
        if self.node_count > MAX_NODE_COUNT { Err(ConversionError::TooLarge) } else { Ok(()) }
    }

    fn convert_node(&mut self, source: &'a Value, depth: usize) -> Result<Schema, ConversionError> {
        self.count_node()?;
        let mut schema = self.convert_scalar_keywords(source);
        if self.ancestors.len() >= MAX_NESTING
            || self.ancestors.iter().any(|ancestor| std::ptr::eq(*ancestor, source))
        {
            self.is_truncated = true;
            return Ok(schema);
        }
        self.ancestors.push(source);
        self.convert_children(source, depth, &mut schema)?;
        self.convert_compositions(source, depth, &mut schema)?;
        self.ancestors.pop();
        let is_nullable = source["nullable"] == true || source["x-nullable"] == true;
        if let Some(name) = schema.get_mut("type").filter(|it| is_nullable && it.is_string())
            && name != "null"
        {
            *name = json!([name, "null"]);
        }
        Ok(schema)
    }

    fn convert_children(
        &mut self,
        source: &'a Value,
        depth: usize,
        schema: &mut Schema,
    ) -> Result<(), ConversionError> {
        if source["items"].is_object() && source.get("prefixItems").is_none() {
            schema.insert("items".into(), self.convert_node(&source["items"], depth)?.into());
        }
        if depth >= self.max_depth {
            self.is_truncated |= source.get("properties").is_some();
            return Ok(());
        }
        let names = iter_items(&source["required"]).filter_map(Value::as_str);
        let mut required: Vec<_> = names.take(MAX_NODE_COUNT).collect();
        let mut properties = Schema::new();
        for (name, property) in iter_fields(&source["properties"]) {
            if property["readOnly"] == true
                || self.document.resolve_reference(property)?["readOnly"] == true
            {
                self.count_node()?;
                continue;
            }
            // Draft 3 marks the property itself.
            required.extend((property["required"] == true).then_some(name.as_str()));
            properties.insert(name.clone(), self.convert_node(property, depth + 1)?.into());
        }
        // A name that is declared here and is not in `properties` is read-only.
        let mut seen = HashSet::new();
        required.retain(|name| {
            seen.insert(*name)
                && (properties.contains_key(*name) || source["properties"].get(name).is_none())
        });
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        if !properties.is_empty() {
            schema.insert("properties".into(), properties.into());
        }
        match &source["additionalProperties"] {
            _ if source.get("patternProperties").is_some() => {}
            Value::Bool(false) => _ = schema.insert("additionalProperties".into(), false.into()),
            additional @ Value::Object(_) => {
                let additional = self.convert_node(additional, depth + 1)?;
                schema.insert("additionalProperties".into(), additional.into());
            }
            _ => {}
        }
        Ok(())
    }

    fn convert_compositions(
        &mut self,
        source: &'a Value,
        depth: usize,
        schema: &mut Schema,
    ) -> Result<(), ConversionError> {
        let target = source["$ref"].as_str().map(|it| self.document.find_target(it)).transpose()?;
        for part in target.into_iter().chain(iter_items(&source["allOf"])) {
            merge_schema(schema, self.convert_node(part, depth)?);
        }
        // Dropped keywords can make branches overlap, so `oneOf` becomes `anyOf`.
        let branches = iter_items(source.get("oneOf").unwrap_or(&source["anyOf"]));
        let mut branches: Vec<_> =
            branches.map(|branch| self.convert_node(branch, depth)).collect::<Result<_, _>>()?;
        branches.dedup();
        if branches.len() == 1 {
            merge_schema(schema, branches.remove(0));
        } else if !branches.is_empty() {
            schema.insert("anyOf".into(), branches.into());
        }
        Ok(())
    }

    fn convert_scalar_keywords(&mut self, source: &Value) -> Schema {
        let mut schema = Schema::new();
        let mut insert = |keyword: &str, value: Option<Value>| {
            schema.extend(value.map(|value| (keyword.to_owned(), value)));
        };
        insert("type", convert_type(source));
        let description = shorten_text(&source["description"], MAX_DESCRIPTION_CHARS);
        insert("description", (!description.is_empty()).then(|| description.into()));
        let format = source["format"].as_str().filter(|format| FORMATS.contains(format));
        let is_file =
            source["type"] == "file" || source["contentMediaType"] == "application/octet-stream";
        insert("format", format.or(is_file.then_some("binary")).map(Value::from));
        insert("enum", convert_enum(source));
        insert("const", convert_literal(source, &source["const"]));
        insert("default", convert_literal(source, &source["default"]));
        for (inclusive, exclusive) in
            [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")]
        {
            // Before OpenAPI 3.1 the exclusive keyword is a flag on the inclusive one.
            let keyword = if source[exclusive] == true { exclusive } else { inclusive };
            insert(keyword, convert_number(&source[inclusive]));
            insert(exclusive, convert_number(&source[exclusive]));
        }
        let divisor = convert_number(&source["multipleOf"]);
        insert("multipleOf", divisor.filter(|number| number.as_f64() > Some(0.0)));
        for keyword in COUNT_KEYWORDS {
            insert(keyword, source[keyword].as_i64().filter(|count| *count >= 0).map(Value::from));
        }
        insert("uniqueItems", (source["uniqueItems"] == true).then_some(true.into()));
        let pattern = source["pattern"].as_str().filter(|pattern| self.is_valid_pattern(pattern));
        insert("pattern", pattern.map(Value::from));
        schema
    }

    /// A pattern between slashes is a JavaScript literal, which no value would match.
    fn is_valid_pattern(&mut self, pattern: &str) -> bool {
        pattern.len() <= MAX_LITERAL_BYTES
            && !pattern.starts_with("/^")
            && *self.cache.patterns.entry(pattern.into()).or_insert_with(|| {
                jsonschema::options().offline().build(&json!({ "pattern": pattern })).is_ok()
            })
    }
}

fn convert_type(source: &Value) -> Option<Value> {
    let is_declared = |name: &&str| {
        source["type"] == *name
            || iter_items(&source["type"]).take(TYPES.len()).any(|it| it == name)
    };
    match TYPES.into_iter().filter(is_declared).collect::<Vec<_>>()[..] {
        [] if source["properties"].is_object() => Some("object".into()),
        [] if source["items"].is_object() => Some("array".into()),
        [] => None,
        [name] => Some(name.into()),
        ref names => Some(names.into()),
    }
}

/// TOML has no null, so an `enum` loses it.
fn convert_enum(source: &Value) -> Option<Value> {
    let values = source["enum"].as_array().filter(|values| values.len() <= MAX_ENUM_LENGTH)?;
    let values = values.iter().filter(|value| !value.is_null());
    let values: Vec<_> =
        values.map(|value| convert_literal(source, value)).collect::<Option<_>>()?;
    (!values.is_empty()).then(|| values.into())
}

/// A scalar of the type that `source` declares. YAML authors often leave a string unquoted.
fn convert_literal(source: &Value, value: &Value) -> Option<Value> {
    match (source["type"].as_str(), value) {
        (Some("array" | "object"), _) => None,
        (Some("string"), Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        (Some("number" | "integer"), _) | (_, Value::Number(_)) => convert_number(value),
        (Some("boolean"), _) | (_, Value::Bool(_)) => value.as_bool().map(Value::from),
        _ => value.as_str().filter(|text| text.len() <= MAX_LITERAL_BYTES).map(Value::from),
    }
}

/// A TOML integer is an `i64`.
fn convert_number(value: &Value) -> Option<Value> {
    (value.is_i64() || value.is_f64()).then(|| value.clone())
}

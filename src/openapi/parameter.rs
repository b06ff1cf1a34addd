//! Converts parameters and form fields to arguments, and their styles to templates.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    arguments::{build_template, is_idempotency_key},
    document::{Document, iter_fields, iter_items},
    operation::Operation,
    prose::shorten_text,
    schema::{ConversionError, MAX_DESCRIPTION_CHARS, SchemaConverter},
    schema_merge::{flatten_properties, has_type},
    tool::{ToolParts, is_http_token},
};

const MAX_PARAMETER_COUNT: usize = 1000;
/// OpenAPI ignores the first three as parameters, and the HTTP client sets the others.
const MANAGED_HEADERS: [&str; 7] = [
    "accept",
    "content-type",
    "authorization",
    "accept-encoding",
    "content-length",
    "host",
    "transfer-encoding",
];

/// How an array or an object is serialized.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// One pair for each item or property.
    Exploded,
    /// One value, with this separator between the items.
    Delimited(char),
    /// `name[key]=value`.
    Bracketed,
    Json,
}

impl Style {
    /// Reads `style` and `explode` from a query parameter or from a form field's encoding.
    pub fn from_query_definition(definition: &Value) -> Self {
        match (definition["style"].as_str().unwrap_or("form"), definition["explode"].as_bool()) {
            ("deepObject", _) => Self::Bracketed,
            (_, Some(true)) | ("form", None) => Self::Exploded,
            ("spaceDelimited", _) => Self::Delimited(' '),
            ("pipeDelimited", _) => Self::Delimited('|'),
            _ => Self::Delimited(','),
        }
    }

    fn from_collection_format(definition: &Value) -> Self {
        match definition["collectionFormat"].as_str() {
            Some("multi") => Self::Exploded,
            Some("ssv") => Self::Delimited(' '),
            Some("tsv") => Self::Delimited('\t'),
            Some("pipes") => Self::Delimited('|'),
            _ => Self::Delimited(','),
        }
    }
}

/// A parameter or a form field, with its converted schema.
pub struct Input<'a> {
    pub name: &'a str,
    pub location: &'a str,
    pub schema: Value,
    pub style: Style,
    pub is_required: bool,
}

/// The path's parameters and the operation's, which override them.
pub fn list_parameters<'a>(
    document: &'a Document,
    operation: &Operation<'a>,
) -> Result<Vec<&'a Value>, String> {
    let mut parameters = IndexMap::new();
    for scope in [operation.path_item, operation.definition] {
        if iter_items(&scope["parameters"]).count() > MAX_PARAMETER_COUNT {
            return Err("it has over 1,000 parameters".into());
        }
        for parameter in iter_items(&scope["parameters"]) {
            let parameter = document.resolve_reference(parameter)?;
            let key = parameter["name"].as_str().zip(parameter["in"].as_str());
            parameters.insert(key.ok_or("a parameter lacks `name` or `in`")?, parameter);
        }
    }
    Ok(parameters.into_values().collect())
}

pub fn convert_parameter<'a>(
    document: &Document,
    parameter: &'a Value,
    converter: &mut SchemaConverter<'a>,
) -> Result<Input<'a>, ConversionError> {
    let [name, location] = ["name", "in"].map(|key| parameter[key].as_str().unwrap_or_default());
    let (source, style) = match iter_fields(&parameter["content"]).next() {
        Some((media_type, content)) if media_type.contains("json") => {
            (&content["schema"], Style::Json)
        }
        Some((_, content)) => (&content["schema"], Style::Delimited(',')),
        None if document.is_swagger() => {
            (parameter.get("schema").unwrap_or(parameter), Style::from_collection_format(parameter))
        }
        None if location == "query" => {
            (&parameter["schema"], Style::from_query_definition(parameter))
        }
        None => (&parameter["schema"], Style::Delimited(',')),
    };
    let mut schema = converter.convert_schema(source)?;
    let description = shorten_text(&parameter["description"], MAX_DESCRIPTION_CHARS);
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    let is_required = location == "path" || parameter["required"] == true;
    Ok(Input { name, location, schema, style, is_required })
}

/// Adds a path, query, header or cookie parameter. `definition` is its object in the document.
pub fn add_parameter(
    parts: &mut ToolParts,
    input: Input,
    definition: &Value,
) -> Result<(), String> {
    let Input { name, is_required, .. } = input;
    let is_exploded = definition["explode"] == true;
    let is_object = has_type(&input.schema, "object") && input.style != Style::Json;
    match input.location {
        // Security schemes are added first.
        "query" if parts.query.contains_key(name) => {}
        "query" => {
            let pairs = build_pairs(parts, input)?;
            parts.query.extend(pairs);
        }
        "path" | "header" if is_exploded && is_object => {
            parts.omit_input(name, "is an exploded object outside the query", is_required)?;
        }
        "path" => {
            let (prefix, separator) = match definition["style"].as_str() {
                Some("label") => (".".into(), if is_exploded { '.' } else { ',' }),
                Some("matrix") if is_exploded && has_type(&input.schema, "array") => {
                    return parts.omit_input(name, "is an exploded matrix array", true);
                }
                Some("matrix") => (format!(";{}=", crate::net::encode_component(name)), ','),
                _ => (String::new(), ','),
            };
            let style = if separator == ',' { input.style } else { Style::Delimited(separator) };
            let template = add_value(parts, Input { style, ..input });
            parts.path_templates.insert(name.into(), format!("{prefix}{template}").into());
        }
        "header" if parts.has_header(name) => {}
        "header" if MANAGED_HEADERS.contains(&name.to_lowercase().as_str()) => {}
        "header" if is_http_token(name) => {
            let template = add_value(parts, input);
            parts.headers.insert(name.into(), template.into());
        }
        "header" => parts.omit_input(name, "is not a valid header name", is_required)?,
        location => {
            let cause = format!("is a {location} parameter, which HTTP tools do not support");
            parts.omit_input(name, &cause, is_required)?;
        }
    }
    Ok(())
}

/// Adds the arguments for a query parameter or a form field, and returns its keys and templates.
pub fn build_pairs(parts: &mut ToolParts, input: Input) -> Result<Map<String, Value>, String> {
    let Input { name, location, style, is_required, .. } = input;
    let mut pairs = Map::new();
    if is_binary(&input.schema) {
        parts.omit_input(name, "is a file, which HTTP tools cannot upload", is_required)?;
    } else if style == Style::Exploded && input.schema["type"] == "object" {
        let properties = flatten_properties(&input.schema).unwrap_or_default();
        if properties.is_empty() {
            parts.omit_input(
                name,
                "is an exploded object with no named properties",
                is_required,
            )?;
        }
        for (name, (schema, is_property_required)) in properties {
            let is_required = is_required && is_property_required;
            let input = Input { name: &name, location, schema, style, is_required };
            pairs.insert(name.clone(), add_value(parts, input).into());
        }
    } else {
        let needs_brackets = style == Style::Bracketed && is_scalar_array(&input.schema);
        let suffix = if needs_brackets && !name.ends_with("[]") { "[]" } else { "" };
        pairs.insert(format!("{name}{suffix}"), add_value(parts, input).into());
    }
    Ok(pairs)
}

/// Returns the template for `input`, and adds an argument unless its value is predetermined.
pub fn add_value(parts: &mut ToolParts, input: Input) -> String {
    let Input { name, location, mut schema, style, is_required } = input;
    if is_idempotency_key(name) {
        return build_template("idempotency_key");
    }
    if let Some([Value::String(constant)]) = schema["enum"].as_array().map(Vec::as_slice)
        && is_required
        && matches!(location, "query" | "header")
        && style != Style::Json
        && !constant.contains('{')
    {
        return constant.clone();
    }
    if location == "path" && schema.get("type").is_none() && schema.get("anyOf").is_none() {
        schema["type"] = json!(["string", "integer"]);
    }
    let filter = match style {
        Style::Json => Some("tojson".into()),
        Style::Delimited(separator)
            if has_type(&schema, "array") && !has_type(&schema, "string") =>
        {
            // `join` alone would capitalize a boolean.
            let map = if has_type(&schema["items"], "boolean") { "map('tojson') | " } else { "" };
            Some(format!("{map}join({separator:?})"))
        }
        Style::Delimited(separator) if schema["type"] == "object" => {
            Some(format!("items | map('join', {separator:?}) | join({separator:?})"))
        }
        _ => None,
    };
    // The value is one string or a list of them, and `join` would split a string into characters.
    let is_either = has_type(&schema, "array") && has_type(&schema, "string");
    let argument = parts.arguments.add_argument(name, location, schema, is_required);
    build_template(&match (filter, style) {
        (Some(filter), Style::Json) => format!("{argument} | {filter} if {argument} is defined"),
        (Some(filter), _) => format!("{argument} | {filter} if {argument}"),
        (None, Style::Delimited(separator)) if is_either => format!(
            "{argument} | join({separator:?}) if {argument} and {argument} is not string else {argument}"
        ),
        (None, _) => argument,
    })
}

pub fn is_binary(schema: &Value) -> bool {
    schema["format"] == "binary" || schema["items"]["format"] == "binary"
}

fn is_scalar_array(schema: &Value) -> bool {
    has_type(schema, "array") && schema.get("items").is_some_and(|it| !has_type(it, "object"))
        || iter_items(&schema["anyOf"]).any(is_scalar_array)
}

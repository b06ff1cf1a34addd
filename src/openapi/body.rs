//! Converts a request body to a `json` or `form` table, with its fields as top-level arguments.

use serde_json::{Map, Value};

use super::{
    arguments::build_template,
    document::{Document, iter_fields, iter_items},
    operation::Operation,
    parameter::{Input, Style, add_value, build_pairs, convert_parameter},
    schema::{ConversionError, SchemaConverter},
    schema_merge::{flatten_properties, has_type},
    tool::{ToolParts, is_http_token},
};
use crate::text::first_chars;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// OpenAPI 3's `requestBody`.
pub fn add_request_body<'a>(
    parts: &mut ToolParts,
    document: &'a Document,
    operation: &Operation<'a>,
    converter: &mut SchemaConverter<'a>,
) -> Result<(), ConversionError> {
    let body = document.resolve_reference(&operation.definition["requestBody"])?;
    let media_types: Vec<_> =
        iter_fields(&body["content"]).map(|(name, _)| name.as_str()).collect();
    if media_types.is_empty() {
        return Ok(());
    }
    let is_required = body["required"] == true;
    let Some(media_type) = select_media_type(&media_types) else {
        return reject_body(parts, operation, &media_types, is_required);
    };
    let content = document.resolve_reference(&body["content"][media_type])?;
    let schema = converter.convert_schema(&content["schema"])?;
    let properties = flatten_properties(&schema).unwrap_or_default();
    let is_empty = properties.is_empty() && schema["additionalProperties"] == false;
    if operation.is_low_risk() && properties.is_empty() && !is_required {
        return Ok(());
    }
    if strip_parameters(media_type) != FORM {
        add_json_body(parts, media_type, schema, is_required);
        return Ok(());
    }
    if properties.is_empty() && !is_empty {
        parts.omit_input("body", "is a form with no named fields", is_required)?;
    }
    let mut form = Map::new();
    for (name, (schema, is_required)) in properties {
        let encoding = &content["encoding"][&name];
        let has_style = encoding.get("style").is_some() || encoding.get("explode").is_some();
        // With no style, OpenAPI serializes an object as JSON.
        let is_json = !has_style && has_type(&schema, "object");
        let style = if is_json { Style::Json } else { Style::from_query_definition(encoding) };
        let input = Input { name: &name, location: "body", schema, style, is_required };
        form.extend(build_pairs(parts, input)?);
    }
    parts.body = Some(("form", form.into()));
    Ok(())
}

/// Swagger 2's `body` and `formData` parameters.
pub fn add_body_parameters<'a>(
    parts: &mut ToolParts,
    document: &'a Document,
    operation: &Operation<'a>,
    parameters: &[&'a Value],
    converter: &mut SchemaConverter<'a>,
) -> Result<(), ConversionError> {
    let consumes = operation.definition.get("consumes").unwrap_or(&document.root["consumes"]);
    let media_types: Vec<_> = iter_items(consumes).filter_map(Value::as_str).collect();
    if let Some(body) = parameters.iter().find(|parameter| parameter["in"] == "body") {
        let is_required = body["required"] == true;
        let offered = media_types.iter().copied().filter(|it| strip_parameters(it) != FORM);
        let selected = select_media_type(&offered.collect::<Vec<_>>());
        let Some(media_type) = selected.or(media_types.is_empty().then_some(JSON)) else {
            return reject_body(parts, operation, &media_types, is_required);
        };
        add_json_body(parts, media_type, converter.convert_schema(&body["schema"])?, is_required);
    } else if !parameters.is_empty() {
        let is_offered = |name: &str| media_types.iter().any(|it| strip_parameters(it) == name);
        if is_offered("multipart/form-data") && !is_offered(FORM) {
            return reject_body(parts, operation, &media_types, true);
        }
        let mut form = Map::new();
        for parameter in parameters {
            let input = convert_parameter(document, parameter, converter)?;
            form.extend(build_pairs(parts, Input { location: "body", ..input })?);
        }
        parts.body = Some(("form", form.into()));
    }
    Ok(())
}

/// Many documents omit `required` from a body that is the point of the request, so only the body
/// of a low-risk operation is ever left out.
fn reject_body(
    parts: &mut ToolParts,
    operation: &Operation,
    media_types: &[&str],
    is_required: bool,
) -> Result<(), ConversionError> {
    let offered = media_types.join(" or ");
    let cause =
        format!("is {}, and HTTP tools send only JSON or a form", first_chars(&offered, 200));
    if is_required || !operation.is_low_risk() {
        return Err(format!("its body {cause}").into());
    }
    Ok(parts.omit_input("body", &cause, false)?)
}

fn add_json_body(parts: &mut ToolParts, media_type: &str, schema: Value, is_required: bool) {
    let media_type = strip_parameters(media_type);
    if media_type != JSON && !media_type.contains('*') {
        parts.headers.insert("Content-Type".into(), media_type.into());
    }
    let properties = flatten_properties(&schema)
        .filter(|properties| !properties.is_empty() || schema["additionalProperties"] == false);
    let json = match properties {
        Some(properties) => (properties.into_iter())
            .map(|(name, (schema, is_required))| {
                let style = Style::Exploded;
                let input = Input { name: &name, location: "body", schema, style, is_required };
                let template = add_value(parts, input);
                (name, template)
            })
            .collect(),
        // An array, a scalar or a free-form object has no fields to name.
        None => {
            build_template(&parts.arguments.add_argument("body", "request", schema, is_required))
                .into()
        }
    };
    parts.body = Some(("json", json));
}

/// Prefers plain JSON, then a JSON dialect, then a form, then a wildcard.
fn select_media_type<'a>(media_types: &[&'a str]) -> Option<&'a str> {
    let get_rank = |media_type: &str| match strip_parameters(media_type).as_str() {
        JSON => Some(0),
        name if (name.ends_with("+json") || name == "text/json")
            && name.split('/').all(is_http_token) =>
        {
            Some(1)
        }
        FORM => Some(2),
        "*/*" | "application/*" => Some(3),
        _ => None,
    };
    let ranked = media_types.iter().filter_map(|it| Some((get_rank(it)?, *it)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, media_type)| media_type)
}

fn strip_parameters(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

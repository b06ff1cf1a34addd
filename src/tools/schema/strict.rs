//! Reducing a schema to the subset that strict tools accept, which is the allowlist of
//! `transform_schema` in Anthropic's SDKs. Arguments are still checked against the original.

use serde_json::{Map, Value, json};

const STRING_FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
/// A strict schema has only the first of these that the original has.
const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// Moves each unsupported keyword into `description`. The error is the dotted path of a subschema
/// that has no strict form, with the reason.
pub fn convert_to_strict(schema: &Value) -> Result<Value, (String, &'static str)> {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    // The API accepts no combinator at the root.
    let combinators = COMBINATORS.map(|keyword| root.shift_remove_entry(keyword));
    let combinators: Map<_, _> = combinators.into_iter().flatten().collect();
    if combinators.values().any(|branches| branches.to_string().contains("\"properties\"")) {
        return Err((String::new(), "its arguments are declared in branches"));
    }
    let mut strict = convert_schema(&root.into(), "")?;
    append_description(&mut strict, &combinators);
    Ok(strict)
}

fn convert_schema(schema: &Value, path: &str) -> Result<Value, (String, &'static str)> {
    let mut rest = schema.as_object().cloned().unwrap_or_default();
    let mut strict = json!({});
    let convert_child =
        |child: &Value, suffix: String| convert_schema(child, &format!("{path}.{suffix}"));
    let convert_named = |named: Option<Value>, keyword: &str| {
        let named = named.iter().filter_map(Value::as_object).flatten();
        named
            .map(|(name, child)| Ok((name, convert_child(child, format!("{keyword}.{name}"))?)))
            .collect::<Result<Value, _>>()
    };
    rest.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "$id" | "$comment"));
    if let Some(definitions) = rest.shift_remove("$defs").or(rest.shift_remove("definitions")) {
        strict["$defs"] = convert_named(Some(definitions), "$defs")?;
    }
    let is_primitive = |value: &Value| !value.is_object() && !value.is_array();
    let has_literals = |keyword: &str, value: &Value| match (keyword, value) {
        ("enum", Value::Array(items)) => !items.is_empty() && items.iter().all(is_primitive),
        _ => keyword == "const" && is_primitive(value),
    };

    if let Some(Value::String(uri)) = rest.shift_remove("$ref") {
        strict["$ref"] = uri.replace("#/definitions/", "#/$defs/").into();
    } else if rest.iter().any(|(keyword, value)| has_literals(keyword, value)) {
        move_keywords(&mut rest, &mut strict, has_literals);
        rest.shift_remove("type");
    } else if let Some(keyword) = COMBINATORS.into_iter().find(|key| rest.contains_key(*key))
        && !rest.contains_key("properties")
        && rest[keyword].as_array().is_some_and(|branches| branches.iter().all(has_type))
    {
        let branches = rest.shift_remove(keyword).unwrap_or_default();
        let branches = branches.as_array().into_iter().flatten().enumerate();
        strict[keyword.replace("oneOf", "anyOf")] = branches
            .map(|(index, branch)| convert_child(branch, format!("{keyword}.{index}")))
            .collect::<Result<_, _>>()?;
    } else {
        let implied_type = rest.contains_key("properties").then(|| "object".into());
        let types = rest.shift_remove("type").or(implied_type);
        strict["type"] = types.clone().ok_or_else(|| (path.into(), "it has no `type`"))?;
        let types = types.unwrap_or_default();
        let allows_type = |name: &str| {
            types == name || types.as_array().is_some_and(|names| names.contains(&name.into()))
        };
        if allows_type("object") {
            strict["properties"] = convert_named(rest.shift_remove("properties"), "properties")?;
            strict["additionalProperties"] = false.into();
            rest.shift_remove("additionalProperties");
        }
        if let Some(items) = rest.shift_remove("items") {
            strict["items"] = convert_child(&items, "items".into())?;
        }
        move_keywords(&mut rest, &mut strict, |keyword, value| match keyword {
            "required" => allows_type("object"),
            "format" => allows_type("string") && STRING_FORMATS.iter().any(|name| value == name),
            "minItems" => allows_type("array") && value.as_u64().is_some_and(|count| count <= 1),
            _ => false,
        });
    }
    move_keywords(&mut rest, &mut strict, |keyword, _| matches!(keyword, "description" | "title"));
    append_description(&mut strict, &rest);
    Ok(strict)
}

/// Whether a branch describes a value by itself, unlike `{ required = ["a"] }`.
fn has_type(schema: &Value) -> bool {
    let keywords = ["type", "properties", "enum", "const", "$ref"].into_iter().chain(COMBINATORS);
    keywords.into_iter().any(|keyword| schema.get(keyword).is_some())
}

fn move_keywords(
    source: &mut Map<String, Value>,
    destination: &mut Value,
    is_supported: impl Fn(&str, &Value) -> bool,
) {
    source.retain(|keyword, value| {
        let is_moved = is_supported(keyword, value);
        if is_moved {
            destination[keyword] = value.take();
        }
        !is_moved
    });
}

fn append_description(schema: &mut Value, keywords: &Map<String, Value>) {
    if !keywords.is_empty() {
        let keywords: Vec<_> =
            keywords.iter().map(|(name, value)| format!("{name} {value}")).collect();
        let description = schema["description"].as_str().unwrap_or_default();
        let description = format!("{description} ({})", keywords.join(", "));
        schema["description"] = description.trim_start().into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::convert_to_strict;

    #[test]
    fn unsupported_keywords_become_descriptions_at_every_depth() {
        let schema = json!({
            "type": "object",
            "anyOf": [{ "required": ["lines"] }],
            "definitions": { "sku": { "type": "string", "pattern": "^S", "format": "regex" } },
            "properties": { "lines": { "type": "array", "minItems": 1, "maxItems": 9, "items": {
                "oneOf": [
                    { "properties": { "not": { "$ref": "#/definitions/sku" } }, "required": ["not"] },
                    { "type": ["string", "null"], "format": "date", "nullable": true },
                    { "type": "string", "enum": ["all"] },
                ],
            } } },
        });
        let expected = json!({
            "type": "object",
            "description": r#"(anyOf [{"required":["lines"]}])"#,
            "additionalProperties": false,
            "$defs": { "sku": { "type": "string", "description": r#"(pattern "^S", format "regex")"# } },
            "properties": { "lines": {
                "type": "array", "minItems": 1, "description": "(maxItems 9)",
                "items": { "anyOf": [
                    {
                        "type": "object", "additionalProperties": false, "required": ["not"],
                        "properties": { "not": { "$ref": "#/$defs/sku" } },
                    },
                    { "type": ["string", "null"], "format": "date", "description": "(nullable true)" },
                    { "enum": ["all"] },
                ] },
            } },
        });
        assert_eq!(convert_to_strict(&schema), Ok(expected));
    }

    #[test]
    fn subschema_without_type_is_an_error() {
        let schema = json!({ "properties": { "tags": { "type": "array", "items": {} } } });
        let expected = (".properties.tags.items".into(), "it has no `type`");
        assert_eq!(convert_to_strict(&schema), Err(expected));
    }
}

//! A tool's `input_schema`: what is implied, and the slips that JSON Schema would silently accept.

use serde_json::{Map, Value, json};

use super::checker::Checker;
use crate::config::names::{argument_names, nearest};
use crate::config::problem::At;

/// The keywords that constrain a value, and those that could be taken for a slip of one.
const KEYWORDS: &str = "type description properties required items enum const default format \
    pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength \
    minItems maxItems uniqueItems prefixItems contains minContains maxContains minProperties \
    maxProperties propertyNames additionalProperties patternProperties unevaluatedProperties \
    dependentRequired anyOf oneOf allOf";

impl Checker<'_> {
    pub(super) fn input_schema(&mut self, at: &At, written: Map<String, Value>) -> Value {
        let mut schema = json!({ "type": "object", "properties": {} });
        for (keyword, value) in written {
            schema[keyword] = value;
        }
        if schema["type"] != "object" {
            let hint = "remove `type`, and describe each argument under input_schema.properties";
            self.report_fault(&at.key("type"), "a tool's arguments are always an object", hint);
        }
        if argument_names(&schema).next().is_some() && schema.get("patternProperties").is_none() {
            for (index, name) in schema["required"].as_array().into_iter().flatten().enumerate() {
                let name = name.as_str().unwrap_or_default();
                self.one_of(
                    &at.key("required").key(index),
                    name,
                    argument_names(&schema),
                    "among the properties",
                );
            }
        }
        self.keywords(at, &schema);
        schema
    }

    /// An unknown keyword is ignored by validators, so a misspelt `maximum` would cap nothing.
    fn keywords(&mut self, at: &At, schema: &Value) {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            if keyword == "properties" {
                for (name, property) in value.as_object().into_iter().flatten() {
                    self.keywords(&at.key(keyword).key(name), property);
                }
            } else if keyword == "items" {
                self.keywords(&at.key(keyword), value);
            } else if !KEYWORDS.split(' ').any(|known| known == keyword) {
                let meant = match keyword.as_str() {
                    "min" => Some("minimum"),
                    "max" => Some("maximum"),
                    _ => nearest(keyword, KEYWORDS.split(' ')),
                };
                let hint = match meant {
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None if value["type"].is_string() && !holds_a_schema(keyword) => {
                        format!("an argument goes under `properties`, as properties.{keyword}")
                    }
                    None => continue,
                };
                let message = format!("`{keyword}` is not a JSON Schema keyword");
                self.report_fault(&at.key(keyword), message, hint);
            }
        }
    }
}

fn holds_a_schema(keyword: &str) -> bool {
    let rarer =
        ["not", "if", "then", "else", "additionalItems", "unevaluatedItems", "contentSchema"];
    rarer.contains(&keyword) || keyword.starts_with("x-")
}

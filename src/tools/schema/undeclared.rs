//! Finding the arguments that a JSON Schema does not declare.
//!
//! JSON Schema accepts any property by default, and no rule or reviewer expects one that the schema
//! does not mention.

use serde_json::Value;

use crate::config::Subschemas;

/// Returns paths such as `note` and `lines[0].price`.
pub fn find_undeclared_arguments(schema: &Value, args: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    visit_value(&Subschemas::new(schema), args, "", &mut paths);
    paths
}

fn visit_value(schemas: &Subschemas, value: &Value, path: &str, paths: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        if item.is_object() || item.is_array() {
            visit_value(&schemas.select_item(index), item, &format!("{path}[{index}]"), paths);
        }
    }
    let Some(fields) = value.as_object() else { return };
    // A nested object that lists no properties is free-form, like Stripe's `metadata`.
    let is_free_form = !path.is_empty() && schemas.list_keyword_values("properties").count() == 0;
    let is_required = |name: &str| {
        let lists = schemas.list_keyword_values("required").filter_map(Value::as_array);
        lists.flatten().any(|required| required == name)
    };
    for (name, field) in fields {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match schemas.select_property(name) {
            Some(schemas) => visit_value(&schemas, field, &path, paths),
            None if is_free_form || is_required(name) => {}
            None => paths.push(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::find_undeclared_arguments;

    #[test]
    fn undeclared_arguments_are_found_at_any_depth() {
        let schema = json!({
            "properties": {
                "lines": { "items": { "$ref": "#/$defs/line" } },
                "payee": { "anyOf": [{ "properties": { "iban": {} } }, { "type": "null" }] },
            },
            "$defs": { "line": { "properties": { "sku": {}, "part": { "$ref": "#/$defs/line" } } } },
        });
        let args = json!({
            "lines": [{ "sku": "a" }, { "sku": "b", "part": { "sku": "c", "price": 0 } }],
            "payee": { "iban": "x", "bic": "y" },
            "force": true,
        });
        let expected = ["lines[1].part.price", "payee.bic", "force"];
        assert_eq!(find_undeclared_arguments(&schema, &args), expected);
        assert_eq!(find_undeclared_arguments(&json!({}), &json!({ "a": 1 })), ["a"]);
    }

    #[test]
    fn schema_can_admit_other_properties() {
        let args = json!({ "x_tag": { "any": 1 } });
        for schema in [
            json!({ "properties": {}, "additionalProperties": true }),
            json!({ "unevaluatedProperties": { "type": "object" } }),
            json!({ "patternProperties": { "^x_": {} } }),
            json!({ "properties": { "x_tag": { "type": "object" } } }),
            json!({ "allOf": [{ "$ref": "#" }, { "required": ["x_tag"] }] }),
        ] {
            assert!(find_undeclared_arguments(&schema, &args).is_empty(), "{schema}");
        }
    }
}

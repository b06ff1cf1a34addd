//! JSON Schema counts `2500.0` as an integer, but most back ends reject or misread it.

use std::borrow::Cow;

use serde_json::Value;

use crate::config::Subschemas;

/// Removes the fraction of each whole float for which `schema` has the type `integer`.
pub fn normalize_integers<'a>(schema: &Value, args: &'a Value) -> Cow<'a, Value> {
    if !contains_whole_float(args) {
        return Cow::Borrowed(args);
    }
    let mut args = args.clone();
    normalize_value(&Subschemas::new(schema), &mut args);
    Cow::Owned(args)
}

fn normalize_value(schemas: &Subschemas, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                if let Some(schemas) = schemas.select_property(name) {
                    normalize_value(&schemas, field);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                normalize_value(&schemas.select_item(index), item);
            }
        }
        _ => {
            let types = schemas.list_keyword_values("type");
            let mut types = types.flat_map(|value| match value {
                Value::Array(types) => types.as_slice(),
                single => std::slice::from_ref(single),
            });
            if let Some(integer) = parse_whole_float(value)
                && types.any(|name| name == "integer")
            {
                *value = integer.into();
            }
        }
    }
}

fn contains_whole_float(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(contains_whole_float),
        Value::Array(items) => items.iter().any(contains_whole_float),
        _ => parse_whole_float(value).is_some(),
    }
}

fn parse_whole_float(value: &Value) -> Option<i64> {
    // `Display` prints a whole float with no fraction and no exponent.
    value.as_f64().filter(|_| value.is_f64())?.to_string().parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::normalize_integers;

    #[test]
    fn only_integer_parameters_lose_their_fraction() {
        let schema = json!({ "properties": {
            "price": { "type": "number" },
            "cents": { "type": ["integer", "null"] },
            "lines": { "items": { "properties": { "count": { "$ref": "#/properties/cents" } } } },
        } });
        let args = json!({ "price": 20.0, "cents": -1e17, "lines": [{ "count": 3.0 }] });
        let expected = r#"{"price":20.0,"cents":-100000000000000000,"lines":[{"count":3}]}"#;
        assert_eq!(normalize_integers(&schema, &args).to_string(), expected);
    }
}

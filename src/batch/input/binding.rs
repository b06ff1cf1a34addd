//! Binds the prompt's variables to a record's values.

use indexmap::IndexMap;
use minijinja::Value;
use serde_json::value::RawValue;

use super::{
    columns::find_column,
    error::InputError,
    record::{Record, format_value},
};

/// A variable and its value in one record.
pub struct Binding<'a> {
    pub variable: &'a str,
    pub column: &'a str,
    pub value: &'a RawValue,
    pub is_numeric_cell: bool,
}

/// A string or a number within a `Binding`'s value.
pub struct Scalar<'a> {
    /// Empty at the top level, and otherwise as in `.order.total`.
    pub path: &'a str,
    pub text: String,
    pub is_json_number: bool,
}

/// Omits each variable that has no column in `record`.
pub fn bind_variables<'a>(
    variables: &'a [String],
    record: &'a Record,
) -> Result<Vec<Binding<'a>>, InputError> {
    let mut bindings = vec![];
    for variable in variables {
        let index = find_column(variable, record.values.keys().map(String::as_str))
            .map_err(|message| InputError::At(record.location, message))?;
        if let Some((column, value)) = index.and_then(|index| record.values.get_index(index)) {
            let is_numeric_cell = record.numeric_cells.contains_key(column);
            bindings.push(Binding { variable, column, value, is_numeric_cell });
        }
    }
    Ok(bindings)
}

/// Converts JSON to a template value, with `convert_scalar` for each string and number.
pub fn convert_json(
    raw: &RawValue,
    path: &str,
    convert_scalar: &mut dyn FnMut(Scalar) -> Value,
) -> Value {
    let json = raw.get();
    match json.as_bytes().first() {
        Some(b'{') => {
            let fields: IndexMap<String, &RawValue> =
                serde_json::from_str(json).unwrap_or_default();
            Value::from_pairs(fields.into_iter().map(|(name, field)| {
                let value = convert_json(field, &format!("{path}.{name}"), convert_scalar);
                (name, value)
            }))
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
            items.into_iter().map(|item| convert_json(item, path, convert_scalar)).collect()
        }
        Some(b't' | b'f') => Value::from(json == "true"),
        Some(b'n') => Value::from(()),
        first => convert_scalar(Scalar {
            path,
            text: format_value(raw),
            is_json_number: first != Some(&b'"'),
        }),
    }
}

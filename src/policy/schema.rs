//! Walking a call's arguments together with the parts of its JSON Schema that describe them.

use serde_json::Value;

use super::input::{InputPath, Key};
use crate::config::Subschemas;

/// A scalar in a call's arguments.
pub(super) struct Leaf<'a, 'w> {
    pub path: &'w InputPath<'a>,
    pub value: &'a Value,
    /// `None` if the schema does not describe it.
    schemas: Option<Subschemas<'a>>,
}

impl Leaf<'_, '_> {
    pub fn list_keyword_values(&self, keyword: &str) -> impl Iterator<Item = &Value> {
        self.schemas.iter().flat_map(move |schemas| schemas.list_keyword_values(keyword))
    }

    /// The values of `enum`, `const` and `default`, and their elements.
    pub fn list_schema_values(&self) -> impl Iterator<Item = &Value> {
        let keywords = ["enum", "const", "default"].into_iter();
        keywords
            .flat_map(|keyword| self.list_keyword_values(keyword))
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
    }
}

/// Calls `visit` for each scalar in `args`, in order.
pub(super) fn visit_leaves<'a>(
    args: &'a Value,
    schema: &'a Value,
    visit: &mut dyn FnMut(Leaf<'a, '_>),
) {
    visit_value(&InputPath::new("args"), args, Some(Subschemas::new(schema)), visit);
}

fn visit_value<'a>(
    path: &InputPath<'a>,
    value: &'a Value,
    schemas: Option<Subschemas<'a>>,
    visit: &mut dyn FnMut(Leaf<'a, '_>),
) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let schemas = schemas.as_ref().map(|schemas| schemas.select_item(index));
                visit_value(&path.append_key(Key::Index(index)), item, schemas, visit);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let schemas = schemas.as_ref().and_then(|schemas| schemas.select_property(name));
                visit_value(&path.append_key(Key::Field(name)), field, schemas, visit);
            }
        }
        _ => visit(Leaf { path, value, schemas }),
    }
}

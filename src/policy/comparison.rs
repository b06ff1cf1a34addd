//! Comparing the arguments of two calls.

use std::rc::Rc;

use serde_json::Value;

use super::value::Val;

/// A text that is equal for two calls that may be the same action: their `fields` (all, if `None`)
/// differ in spelling at most.
pub fn format_identity(args: &Value, fields: Option<&[String]>) -> String {
    select_fields(args, fields).folded().to_string()
}

/// Whether two calls are certain to have the same `fields`: only numbers may be spelt differently.
pub fn have_equal_fields(a: &Value, b: &Value, fields: &[String]) -> bool {
    select_fields(a, Some(fields)).equals(&select_fields(b, Some(fields))) == Ok(true)
}

/// A null argument counts as left out.
fn select_fields<'a>(args: &'a Value, fields: Option<&[String]>) -> Val<'a> {
    let Some(args) = args.as_object() else { return args.into() };
    let selected = args.iter().filter(|(name, value)| {
        !value.is_null() && fields.is_none_or(|fields| fields.contains(name))
    });
    Val::Map(Rc::new(selected.map(|(name, value)| (name.as_str(), value.into())).collect()))
}

//! The `float` and `int` filters, extended to read a cell by the convention of its column.
//!
//! A filter receives only a cell's text, so the render context carries each amount's conversion.

use std::sync::Arc;

use minijinja::{
    Environment, Error, ErrorKind, State, Value,
    value::{Object, Rest},
};

use super::{amount::Amount, convention::Convention};
use crate::{template, text::first_chars};

/// Not an identifier, so no template can name it.
pub const CONTEXT_KEY: &str = "<conversions>";

/// A cell's text, its column, and the result of `Convention::convert_amount` if it is an amount.
#[derive(Debug)]
pub struct Conversion {
    pub text: String,
    pub column: String,
    pub literal: Option<Result<String, String>>,
}

#[derive(Debug)]
pub struct RowConversions {
    pub cells: Vec<Conversion>,
    /// For text that the template has computed.
    pub fallback: Convention,
}

impl Object for RowConversions {}

impl RowConversions {
    /// The plain literal for `text`, or `None` if `text` is not an amount.
    fn convert_text(&self, text: &str) -> Result<Option<String>, String> {
        let Some(amount) = Amount::parse_amount(text) else { return Ok(None) };
        let cells = self.cells.iter().filter(|cell| cell.text == text);
        let results: Vec<_> = cells.filter_map(|cell| cell.literal.clone()).collect();
        // Several columns can hold the same text. They must agree only if it has two readings.
        let result = match &results[..] {
            [] => self.fallback.convert_amount(&amount),
            [first, rest @ ..] if rest.iter().all(|other| other == first) => first.clone(),
            _ if amount.is_ambiguous() => Convention::default().convert_amount(&amount),
            [first, ..] => results.iter().find(|result| result.is_ok()).unwrap_or(first).clone(),
        };
        result.map(Some).map_err(|predicate| self.describe_value(text, &predicate))
    }

    fn describe_value(&self, text: &str, predicate: &str) -> String {
        let excerpt = first_chars(text, 60);
        match self.cells.iter().find(|cell| cell.text == text) {
            Some(cell) => format!("`{excerpt}` in the column {:?} {predicate}", cell.column),
            None => format!("`{excerpt}` {predicate}"),
        }
    }
}

pub fn add_number_filters(environment: &mut Environment<'static>) {
    let base = Arc::new(template::create_environment());
    for name in ["float", "int"] {
        let base = Arc::clone(&base);
        environment.add_filter(name, move |state: &State, Rest(mut arguments): Rest<Value>| {
            let conversions = state.lookup(CONTEXT_KEY).unwrap_or_default();
            let conversions = conversions.downcast_object_ref::<RowConversions>();
            let text = arguments.first().and_then(Value::as_str).map(String::from);
            let Some((conversions, text)) = conversions.zip(text) else {
                return base.empty_state().apply_filter(name, &arguments);
            };
            let build_error = |message| Error::new(ErrorKind::InvalidOperation, message);
            let has_default = arguments.len() > 1;
            match conversions.convert_text(&text).map_err(build_error)? {
                Some(literal) => arguments[0] = literal.into(),
                None if has_default => {}
                None if text.is_empty() => return Err(ErrorKind::UndefinedError.into()),
                None => {
                    let predicate = "is not a number; correct it";
                    return Err(build_error(conversions.describe_value(&text, predicate)));
                }
            }
            base.empty_state().apply_filter(name, &arguments)
        });
    }
}

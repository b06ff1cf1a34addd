//! Checking arguments against a JSON Schema, in words that a model can act on.

use std::{fmt::Write, sync::OnceLock};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use super::undeclared::find_undeclared_arguments;
use crate::tools::cut;

const MAX_ERRORS: usize = 8;
const MAX_ERROR_BYTES: usize = 600;
/// A longer value is named by its place, not quoted.
const MAX_QUOTED_BYTES: usize = 80;

/// The compiled form of one schema, made on first use: a server may offer hundreds of tools.
#[derive(Default)]
pub struct Checker(OnceLock<Result<Validator, String>>);

impl Checker {
    pub fn compile(&self, schema: &Value) -> Result<&Validator, &str> {
        let compiled = self.0.get_or_init(|| {
            let options = jsonschema::options().offline().should_validate_formats(true);
            options.build(schema).map_err(|error| explain(&error))
        });
        compiled.as_ref().map_err(String::as_str)
    }

    pub fn check(&self, schema: &Value, args: &Value) -> Result<(), String> {
        let validator = self.compile(schema).map_err(|why| {
            format!("This tool cannot be called, because its own schema is faulty: {why}")
        })?;
        if !args.is_object() {
            return Err("The arguments must be a JSON object.".into());
        }
        if validator.is_valid(args) {
            return Ok(());
        }
        let mut errors = validator.iter_errors(args);
        let mut text = String::from("The arguments do not fit the tool's schema:");
        for error in errors.by_ref().take(MAX_ERRORS) {
            let _ = write!(text, "\n- {}", explain(&error));
        }
        if errors.next().is_some() {
            text.push_str("\n- and more");
        }
        Err(text)
    }

    /// As `check`, and also rejects each argument that `schema` neither declares nor admits.
    pub fn check_declared(&self, schema: &Value, args: &Value) -> Result<(), String> {
        self.check(schema, args)?;
        let paths = find_undeclared_arguments(schema, args);
        if paths.is_empty() {
            return Ok(());
        }
        let paths = paths.join(", ");
        let paths = cut::text(&paths, MAX_ERROR_BYTES);
        Err(format!("The tool's schema does not declare these arguments: {paths}. Remove them."))
    }
}

fn explain(error: &ValidationError) -> String {
    let is_short = error.instance().to_string().len() <= MAX_QUOTED_BYTES;
    let what = match error.kind() {
        // The crate's own message lists three of the options at most.
        ValidationErrorKind::Enum { options } if is_short => {
            format!("{} is not one of {options}", error.instance())
        }
        ValidationErrorKind::Enum { options } => format!("the value is not one of {options}"),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let forms: Vec<_> =
                context.iter().filter_map(|form| form.first()).map(explain).collect();
            format!("it fits none of the allowed forms ({})", forms.join("; or "))
        }
        _ if is_short => error.to_string(),
        _ => error.masked_with("the value").to_string(),
    };
    let text = match error.instance_path().as_str().strip_prefix('/') {
        Some(place) => format!("{place}: {what}"),
        None => what,
    };
    cut::text(&text, MAX_ERROR_BYTES).into_owned()
}

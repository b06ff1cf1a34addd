//! The prompt's template. `add_record` profiles every row before `render_record` renders any.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use minijinja::{Environment, ErrorKind, Value};

use super::{
    amount::{Amount, DecimalSeparator},
    binding::{Binding, Scalar, bind_variables, convert_json},
    columns::describe_missing_column,
    convention::Convention,
    corruption::{ZeroedDigitsDetector, find_corruption},
    error::InputError,
    number_filter::{CONTEXT_KEY, Conversion, RowConversions, add_number_filters},
    record::{Record, format_value},
    remarks::Remarks,
    usage::VariableUsage,
};
use crate::template;

const TEMPLATE_NAME: &str = "prompt";

pub struct Prompt {
    environment: Environment<'static>,
    pub variables: Vec<String>,
    usage: VariableUsage,
    decimal_separator: Option<DecimalSeparator>,
    /// By variable, or by its dotted path for a field of a nested JSON value.
    profiles: IndexMap<String, ColumnProfile>,
}

struct ColumnProfile {
    column: String,
    convention: Convention,
    zeroed_digits: ZeroedDigitsDetector,
}

impl Prompt {
    pub fn new(source: &str, decimal_separator: Option<DecimalSeparator>) -> Result<Self, String> {
        let describe_error = |error: minijinja::Error| {
            let hint = "Name a column as in {{ order_id }}, with _ for any space in its name";
            format!("--prompt has a mistake: {}. {hint}", template::describe_error(&error))
        };
        let mut environment = template::create_environment();
        add_number_filters(&mut environment);
        environment.set_formatter(|output, _, value| {
            if value.is_none() || value.is_safe() && value.as_str() == Some("") {
                return Err(ErrorKind::UndefinedError.into());
            }
            Ok(output.write_str(&template::format_value(value)?)?)
        });
        let rewritten = template::rewrite_arithmetic(source).into_owned();
        environment.add_template_owned(TEMPLATE_NAME, rewritten).map_err(describe_error)?;
        let template = environment.get_template(TEMPLATE_NAME).map_err(describe_error)?;
        let is_function = |name: &String| {
            environment.globals().any(|(global, _)| global == name)
                && source.contains(&format!("{name}("))
        };
        let mut variables: Vec<_> = template.undeclared_variables(false).into_iter().collect();
        variables.retain(|name| !is_function(name));
        variables.sort();
        if variables.is_empty() {
            return Err("--prompt names no column, so every row would ask the same; \
                        write one as in {{ order_id }}"
                .into());
        }
        let usage = VariableUsage::analyze_template(source);
        Ok(Self { environment, variables, usage, decimal_separator, profiles: IndexMap::new() })
    }

    pub fn add_record(&mut self, record: &Record, remarks: &mut Remarks) -> Result<(), InputError> {
        let location = record.location;
        for binding in bind_variables(&self.variables, record)? {
            let column = binding.column;
            if let Some(Some(display)) = record.numeric_cells.get(column) {
                let stored = format_value(binding.value);
                remarks.add_limited(
                    "values that the sheet displays differently",
                    format_args!(
                        "In the column {column:?}, {location} displays {display} but stores \
                         {stored}; {stored} is used."
                    ),
                );
            }
            convert_json(binding.value, "", &mut |scalar| {
                if !binding.is_numeric_cell {
                    let key = format!("{}{}", binding.variable, scalar.path);
                    let profile = self.profiles.entry(key).or_insert_with(|| ColumnProfile {
                        column: format!("{column}{}", scalar.path),
                        convention: Convention::new(self.decimal_separator),
                        zeroed_digits: ZeroedDigitsDetector::default(),
                    });
                    profile.zeroed_digits.add_value(location, &scalar.text);
                    if !scalar.is_json_number {
                        profile.convention.add_value(location, &scalar.text);
                    }
                }
                Value::UNDEFINED
            });
        }
        Ok(())
    }

    pub fn describe_columns(&self) -> impl Iterator<Item = String> {
        self.profiles.values().flat_map(|ColumnProfile { column, convention, zeroed_digits }| {
            let ambiguity = convention.describe_ambiguity(column);
            ambiguity.into_iter().chain(zeroed_digits.describe_rounding(column))
        })
    }

    /// The inner error fails this row alone, and the outer one rejects the file.
    pub fn render_record(&self, record: &Record) -> Result<Result<String, String>, InputError> {
        let location = record.location;
        let bindings = bind_variables(&self.variables, record)?;
        let (mut context, mut cells, mut empty_variables) = (BTreeMap::new(), vec![], vec![]);
        for binding in &bindings {
            let variable = binding.variable;
            if format_value(binding.value).trim().is_empty() {
                empty_variables.push(variable);
                // A condition may compare with '', and `default` needs an undefined value. Any other
                // use is an error, which minijinja raises when it loads an invalid value.
                if self.usage.tested.contains(variable) {
                    context.insert(variable, build_empty_value());
                } else if !self.usage.defaulted.contains(variable) {
                    context
                        .insert(variable, minijinja::Error::from(ErrorKind::UndefinedError).into());
                }
                continue;
            }
            let value = match self.build_value(binding, &mut cells) {
                Ok(value) => value,
                Err(corruption) => return Ok(Err(format!("{location}: {corruption}"))),
            };
            // To Jinja, any text is greater than any number, and "30" * 2 is "3030".
            if value.as_str().is_some() && self.usage.arithmetic.contains(variable) {
                let remedy = format!("to use it as a number, write ({variable} | float)");
                return Err(InputError::At(location, format!("`{variable}` is text; {remedy}")));
            }
            context.insert(variable, value);
        }
        let fallback = Convention::new(self.decimal_separator);
        context.insert(CONTEXT_KEY, Value::from_object(RowConversions { cells, fallback }));

        let is_blank = empty_variables.len() == bindings.len();
        let build_empty_error =
            |names: &[&str]| Ok(Err(format!("{location} has no value for {}", names.join(" or "))));
        let variables: Vec<_> = self.variables.iter().map(String::as_str).collect();
        let template = self.environment.get_template(TEMPLATE_NAME);
        let error = match template.and_then(|template| template.render(Value::from(context))) {
            Ok(text) if is_blank || text.trim().is_empty() => return build_empty_error(&variables),
            Ok(text) => return Ok(Ok(text)),
            Err(error) => error,
        };
        let is_undefined = error.kind() == ErrorKind::UndefinedError;
        // Comparing or multiplying an empty string is an invalid operation.
        if empty_variables.iter().any(|it| is_undefined || self.usage.arithmetic.contains(*it)) {
            let is_required = |name: &&str| {
                !self.usage.tested.contains(*name) && !self.usage.defaulted.contains(*name)
            };
            if empty_variables.iter().any(is_required) {
                empty_variables.retain(is_required);
            }
            return build_empty_error(&empty_variables);
        }
        let unbound = variables.iter().find(|name| bindings.iter().all(|it| it.variable != **name));
        let message = match unbound {
            Some(variable) if is_undefined => {
                describe_missing_column(variable, record.values.keys().map(String::as_str))
            }
            None if is_undefined => return build_empty_error(&["a field that --prompt prints"]),
            _ => {
                let cause = error.detail().map_or_else(|| error.kind().to_string(), String::from);
                format!("--prompt cannot be filled in: {cause}")
            }
        };
        Err(InputError::At(location, message))
    }

    /// The template's value for `binding`. Appends the conversion of each text in it to `cells`.
    fn build_value(&self, binding: &Binding, cells: &mut Vec<Conversion>) -> Result<Value, String> {
        let is_converted = self.usage.converted.contains(binding.variable)
            || self.usage.arithmetic.contains(binding.variable);
        let typed_number_convention = Convention::new(Some(DecimalSeparator::Point));
        let mut corruption = None;
        let value =
            convert_json(binding.value, "", &mut |Scalar { path, text, is_json_number }| {
                let column = format!("{}{path}", binding.column);
                if let Some(cause) = find_corruption(&text, is_converted, binding.is_numeric_cell) {
                    corruption = Some(format!("`{text}` in the column {column:?} {cause}"));
                }
                // A number that would not print as typed, such as `1.50` or a very long one, stays text.
                if is_json_number
                    && let Ok(number) = text.parse::<serde_json::Number>()
                    && number.to_string() == text
                {
                    return minijinja::value::Serde(number).into();
                }
                if text.trim().is_empty() {
                    return build_empty_value();
                }
                let convention = match self.profiles.get(&format!("{}{path}", binding.variable)) {
                    Some(profile) if !is_json_number && !binding.is_numeric_cell => {
                        &profile.convention
                    }
                    _ => &typed_number_convention,
                };
                let text = convention.disambiguate_text(&text).unwrap_or(text);
                let literal =
                    Amount::parse_amount(&text).map(|amount| convention.convert_amount(&amount));
                let value = Value::from(text.as_str());
                cells.push(Conversion { text, column, literal });
                value
            });
        corruption.map_or(Ok(value), Err)
    }
}

/// An empty string that the formatter refuses to print. The `safe` flag distinguishes it from a
/// literal `''`, and has no other effect because nothing is escaped.
fn build_empty_value() -> Value {
    Value::from_safe_string(String::new())
}

//! Decimal arithmetic. In binary floating point, `19.99 * 100` is 1998.9999999999998.
//!
//! minijinja's operators cannot be overridden, so each is rewritten as a filter call. A float
//! prints as the shortest digits that identify it, so it converts to the decimal that was typed.

use std::{borrow::Cow, sync::LazyLock};

use minijinja::{
    Environment, Error, ErrorKind, State, Value, context, filters,
    value::{Kwargs, ValueKind},
};
use rust_decimal::{Decimal, RoundingStrategy};

use super::syntax_tree::{Expression, visit_expressions};

/// The operators' names in the syntax tree, and their symbols.
const OPERATORS: [(&str, &str); 6] =
    [("Add", "+"), ("Sub", "-"), ("Mul", "*"), ("Div", "/"), ("FloorDiv", "//"), ("Rem", "%")];
/// The significant decimal digits that every `f64` preserves.
const FLOAT_DIGITS: u32 = 15;

/// Rewrites `a * b` as `((a)|_calculate("*", b))`, and likewise for the other `OPERATORS`.
pub fn rewrite_arithmetic(source: &str) -> Cow<'_, str> {
    if !source.contains('{') || !source.contains(['+', '-', '*', '/', '%']) {
        return source.into();
    }
    let mut edits = Vec::new();
    visit_expressions(source, &mut |Expression { kind, fields, span }| {
        if kind == "BinOp"
            && let Some((_, symbol)) = OPERATORS.iter().find(|(name, _)| fields["op"] == *name)
            && let Some(left) = Expression::from_node(&fields["left"])
            // Only white space and closing parentheses separate the operand from the operator.
            && let Some(distance) = source[left.span.end..].find(symbol)
        {
            let start = left.span.end + distance;
            edits.push((span.start, span.start, "((".into()));
            edits.push((start, start + symbol.len(), format!(")|_calculate(\"{symbol}\",")));
            edits.push((span.end, span.end, "))".into()));
        }
    });
    edits.sort();
    let mut rewritten = source.to_owned();
    for (start, end, replacement) in edits.iter().rev() {
        rewritten.replace_range(start..end, replacement);
    }
    rewritten.into()
}

pub fn add_decimal_filters(environment: &mut Environment) {
    environment.add_filter("_calculate", apply_operator);
    environment.add_filter("int", convert_to_integer);
    environment.add_filter("round", round_number);
    environment.add_filter("sum", sum_numbers);
}

fn apply_operator(left: &Value, symbol: &str, right: &Value) -> Result<Value, Error> {
    static BUILT_IN: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::empty();
        environment.set_fuel(Some(100_000));
        environment
    });
    let result = to_decimal(left).zip(to_decimal(right)).map(|(left, right)| match symbol {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "//" => Some(left.checked_div(right)?.floor()),
        _ => left.checked_sub(left.checked_div(right)?.floor().checked_mul(right)?),
    });
    match result {
        Some(Some(result)) => Ok(from_decimal(result)),
        Some(None) => {
            let message = format!("`{symbol}` divides by zero or overflows");
            Err(Error::new(ErrorKind::InvalidOperation, message))
        }
        // Strings, lists, and numbers outside the range of a decimal.
        None => (BUILT_IN.compile_expression_owned(format!("left {symbol} right"))?)
            .eval(context! { left => left.clone(), right => right.clone() }),
    }
}

fn convert_to_integer(
    state: &State,
    value: Value,
    default: Option<Value>,
    base: Option<u32>,
    kwargs: Kwargs,
) -> Result<Value, Error> {
    let value = to_denoised_decimal(&value).map_or(value, from_decimal);
    filters::int(state, &value, default, base, kwargs)
}

/// Rounds a half away from zero, as spreadsheets do.
fn round_number(
    value: Value,
    precision: Option<i32>,
    method: Option<&str>,
    kwargs: Kwargs,
) -> Result<Value, Error> {
    let precision = precision.or(kwargs.get("precision")?);
    let method_keyword: Option<String> = kwargs.get("method")?;
    let method = method.or(method_keyword.as_deref());
    let strategy = match method {
        None | Some("common") => Some(RoundingStrategy::MidpointAwayFromZero),
        Some("ceil") => Some(RoundingStrategy::ToPositiveInfinity),
        Some("floor") => Some(RoundingStrategy::ToNegativeInfinity),
        Some(_) => None,
    };
    kwargs.assert_all_used()?;
    match (to_denoised_decimal(&value), u32::try_from(precision.unwrap_or(0)), strategy) {
        (Some(number), Ok(scale), Some(strategy)) => {
            Ok(from_decimal(number.round_dp_with_strategy(scale, strategy)))
        }
        _ => filters::round(value, precision, method, kwargs),
    }
}

#[expect(clippy::needless_pass_by_value, reason = "minijinja passes keyword arguments by value")]
fn sum_numbers(
    state: &State,
    values: &Value,
    attribute: Option<&str>,
    start: Option<Value>,
    kwargs: Kwargs,
) -> Result<Value, Error> {
    let attribute = attribute.or(kwargs.get("attribute")?);
    let mut total = start.or(kwargs.get("start")?).unwrap_or_else(|| 0.into());
    kwargs.assert_all_used()?;
    if values.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    for mut item in values.try_iter()? {
        state.consume_fuel(1)?;
        for name in attribute.into_iter().flat_map(|path| path.split('.')) {
            item = item.get_item(&name.parse::<u64>().map_or_else(|_| name.into(), Value::from))?;
        }
        if !item.is_undefined() {
            total = apply_operator(&total, "+", &item)?;
        }
    }
    Ok(total)
}

fn to_decimal(value: &Value) -> Option<Decimal> {
    if value.kind() != ValueKind::Number {
        return None;
    }
    if value.is_integer() {
        return Decimal::try_from_i128_with_scale(value.clone().try_into().ok()?, 0).ok();
    }
    Decimal::from_str_exact(&f64::try_from(value.clone()).ok()?.to_string()).ok()
}

/// Without the error of a non-terminating division: `1 / 3 * 3` is 0.9999999999999999.
fn to_denoised_decimal(value: &Value) -> Option<Decimal> {
    let number = to_decimal(value)?;
    if number.is_integer() { Some(number) } else { number.round_sf(FLOAT_DIGITS) }
}

/// A whole number becomes an integer, so that `19.99 * 100` is sent as `1999`.
fn from_decimal(number: Decimal) -> Value {
    if number.is_integer() {
        let integer = number.normalize().mantissa();
        return i64::try_from(integer).map_or_else(|_| integer.into(), Value::from);
    }
    number.to_string().parse::<f64>().expect("a decimal prints as a float literal").into()
}

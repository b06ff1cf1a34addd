//! The functions and operators of expressions.

use std::cmp::Ordering;

use rust_decimal::Decimal;

use super::{
    expression::{Binary, Unary},
    value::{Doubt, Val, any, plain_number},
};

pub(super) fn apply_unary<'a>(function: Unary, value: &Val<'a>) -> Result<Val<'a>, Doubt> {
    let text = |text: String| Val::Text(text.into());
    Ok(match (function, value) {
        (Unary::Negate, _) => Val::Number(-value.number()?),
        (Unary::Abs, _) => Val::Number(value.number()?.abs()),
        (Unary::Size, Val::Text(text)) => Val::Number(text.chars().count().into()),
        (Unary::Size, Val::Map(fields)) => Val::Number(fields.len().into()),
        (Unary::Size, _) => Val::Number(value.list()?.len().into()),
        (Unary::Sum, _) => {
            let add = |sum: Decimal, item: &Val| {
                sum.checked_add(item.number()?).ok_or_else(describe_overflow)
            };
            Val::Number(value.list()?.iter().try_fold(Decimal::ZERO, add)?)
        }
        (Unary::Int, _) => Val::Number(read_number(value)?.trunc()),
        (Unary::Double, _) => Val::Number(read_number(value)?),
        (Unary::String, Val::Number(_) | Val::Bool(_)) => text(value.to_string()),
        (Unary::String, _) => text(value.text()?.into()),
        (Unary::Lower, _) => text(value.text()?.to_ascii_lowercase()),
        (Unary::Upper, _) => text(value.text()?.to_ascii_uppercase()),
        (Unary::Trim, _) => text(value.text()?.trim().into()),
    })
}

pub(super) fn apply_binary<'a>(
    function: Binary,
    a: &Val<'a>,
    b: &Val<'a>,
) -> Result<Val<'a>, Doubt> {
    Ok(match (function, a, b) {
        (Binary::Equals, ..) => Val::Bool(a.equals(b)?),
        (Binary::Order(holds), ..) => Val::Bool(holds(compare_values(a, b)?)),
        (Binary::Add, Val::Text(a), _) => Val::Text([a, b.text()?].concat().into()),
        (Binary::Add, Val::List(a), _) => Val::List([a, b.list()?].concat().into()),
        (Binary::Add, ..) => apply_binary(Binary::Reckon(Decimal::checked_add), a, b)?,
        (Binary::Reckon(reckon), ..) => {
            Val::Number(reckon(a.number()?, b.number()?).ok_or_else(describe_overflow)?)
        }
        (Binary::In, _, Val::Map(fields)) => Val::Bool(fields.contains_key(a.text()?)),
        (Binary::In, ..) => Val::Bool(any(b.list()?.iter().map(|item| a.equals(item)))?),
        (Binary::Index, Val::Map(fields), _) => {
            fields.get(b.text()?).ok_or("a key that it looks up is missing")?.clone()
        }
        (Binary::Index, ..) => {
            let (items, index) = (a.list()?, b.number()?);
            let index = usize::try_from(index).ok().filter(|_| index.is_integer());
            index
                .and_then(|index| items.get(index))
                .ok_or("a list has no item at that position")?
                .clone()
        }
        (Binary::Text(holds), ..) => Val::Bool(holds(a.text()?, b.text()?)),
    })
}

fn read_number(value: &Val) -> Result<Decimal, Doubt> {
    let Val::Text(text) = value else { return value.number() };
    plain_number(text).ok_or_else(|| "some text is not a plain number".into())
}

/// As text, "1000" comes before "20". Nobody who compares amounts means that.
fn compare_values(a: &Val, b: &Val) -> Result<Ordering, Doubt> {
    let order = a.order(b)?;
    match (read_number(a), read_number(b)) {
        (Ok(a), Ok(b)) if a.cmp(&b) != order => {
            Err("it compares numbers as text, where it needs double() around each".into())
        }
        _ => Ok(order),
    }
}

fn describe_overflow() -> Doubt {
    "a calculation divides by zero or grows too large".into()
}

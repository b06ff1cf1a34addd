//! Negative numbers that neither the schema nor a rule provides for. `args.amount <= 20` holds for
//! -5000, which many back ends read as a payment in the other direction.

use serde_json::Value;

use super::{
    input::{InputPath, Key, Observation, Read},
    schema::{Leaf, visit_leaves},
};

/// The path of the first unexpected negative number in `args`, or in another input among `reads`,
/// which are those of one allow rule.
pub(super) fn find_unexpected_negative(
    args: &Value,
    schema: &Value,
    reads: &[Read],
) -> Option<String> {
    let admitted: Vec<_> = reads.iter().filter(|read| read.admits_negative).collect();
    let is_admitted =
        |path: &InputPath| admitted.iter().any(|read| path.0.starts_with(&read.path.0));
    let mut found = None;
    if contains_negative(args) {
        visit_leaves(args, schema, &mut |leaf| {
            if found.is_none()
                && contains_negative(leaf.value)
                && !schema_admits_negative(&leaf)
                && !is_admitted(leaf.path)
            {
                found = Some(leaf.path.to_string());
            }
        });
    }
    found.or_else(|| {
        let mut looked_up = reads.iter().filter(|read| read.path.0[0] != Key::Field("args"));
        let read = looked_up.find(|read| {
            matches!(read.observation, Observation::Value(value) if contains_negative(value))
                && !is_admitted(&read.path)
        });
        read.map(|read| read.path.to_string())
    })
}

fn contains_negative(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|number| number < 0.0),
        Value::String(text) => is_negative_amount(text),
        Value::Array(items) => items.iter().any(contains_negative),
        Value::Object(fields) => fields.values().any(contains_negative),
        Value::Null | Value::Bool(_) => false,
    }
}

/// One number with a minus sign, and at most a currency: `-5`, `-5e3`, `-$1,200.00`, `EUR −5`.
fn is_negative_amount(text: &str) -> bool {
    let is_minus = |c: char| matches!(c, '-' | '−' | '–' | '－' | '﹣');
    let is_numeral = |c: char| c.is_numeric() || c == '.';
    let Some((prefix, rest)) = text.find(is_numeral).map(|start| text.split_at(start)) else {
        return false;
    };
    let Some((before_sign, after_sign)) = prefix.split_once(is_minus) else { return false };
    let unit = rest.trim_start_matches(|c: char| is_numeral(c) || ",'_ \u{a0}".contains(c));
    let number = &rest[..rest.len() - unit.len()];
    let is_exponent = unit.strip_prefix(['e', 'E']).is_some_and(|it| it.parse::<i32>().is_ok());
    let is_currency = |text: &str| {
        let text = text.trim();
        text.chars().count() <= 3 && !text.contains(|c: char| c.is_numeric() || is_minus(c))
    };
    // A hyphen that follows a letter is part of an id, such as A-17.
    !before_sign.ends_with(char::is_alphanumeric)
        && is_currency(before_sign)
        && is_currency(after_sign)
        && (is_exponent || is_currency(unit))
        && number.contains(|c: char| c.is_numeric() && c != '0')
}

fn schema_admits_negative(leaf: &Leaf) -> bool {
    let list_bounds = |keywords: [&'static str; 2]| {
        keywords
            .into_iter()
            .flat_map(|keyword| leaf.list_keyword_values(keyword))
            .filter_map(Value::as_f64)
    };
    let has_sign = |pattern: &str| {
        ["^-", "-?", "[-+]", "[+-]", r"[+\-]"].iter().any(|sign| pattern.contains(sign))
    };
    list_bounds(["minimum", "exclusiveMinimum"]).any(|bound| bound < 0.0 && !is_type_minimum(bound))
        || list_bounds(["maximum", "exclusiveMaximum"]).any(|bound| bound <= 0.0)
        || leaf.list_keyword_values("pattern").filter_map(Value::as_str).any(has_sign)
        || leaf.list_schema_values().any(|value| value == leaf.value)
}

/// Schema generators write the minimum of a 32-bit or wider type where the author set no bound.
fn is_type_minimum(bound: f64) -> bool {
    bound <= f64::from(i32::MIN)
}

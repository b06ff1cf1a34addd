//! Rendering templates to text and to JSON.

use minijinja::{Environment, value::Serde};
use serde_json::{Map, Value};

use super::{
    arithmetic::rewrite_arithmetic,
    environment::{SHARED, describe_error},
};

pub fn render_template(source: &str, context: &Value) -> Result<String, String> {
    SHARED
        .render_str(&rewrite_arithmetic(source), Serde(context))
        .map_err(|error| describe_error(&error))
}

/// Renders every string within `template`. A string that is a lone `{{ expression }}` keeps the
/// expression's type, and is left out (`None`) when that names a missing argument.
pub fn render_value(template: &Value, context: &Value) -> Result<Option<Value>, String> {
    Ok(Some(match template {
        Value::String(source) => match lone_expression(&rewrite_arithmetic(source)) {
            Some(expression) => return evaluate_expression(expression, context),
            None => render_template(source, context)?.into(),
        },
        Value::Array(items) => items
            .iter()
            .filter_map(|item| render_value(item, context).transpose())
            .collect::<Result<_, _>>()?,
        Value::Object(fields) => render_fields(fields, context)?.into(),
        other => other.clone(),
    }))
}

/// As `render_value`, for the fields of an object.
pub fn render_fields(
    fields: &Map<String, Value>,
    context: &Value,
) -> Result<Map<String, Value>, String> {
    let mut rendered = Map::new();
    for (name, field) in fields {
        rendered.extend(render_value(field, context)?.map(|value| (name.clone(), value)));
    }
    Ok(rendered)
}

fn lone_expression(source: &str) -> Option<&str> {
    let inner = source.strip_prefix("{{")?.strip_suffix("}}")?;
    let plain = !inner.contains("{{") && !inner.starts_with('-') && !inner.ends_with('-');
    plain.then_some(inner)
}

fn evaluate_expression(expression: &str, context: &Value) -> Result<Option<Value>, String> {
    let environment: &Environment = &SHARED;
    let value = environment
        .compile_expression(expression)
        .and_then(|expression| expression.eval(Serde(context)))
        .map_err(|error| describe_error(&error))?;
    if value.is_undefined() {
        return Ok(None);
    }
    serde_json::to_value(&value).map(Some).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{render_template, render_value};

    #[test]
    fn every_amount_converts_to_exact_cents_and_back() {
        let template =
            json!(["{{ (amount * 100) | int }}", "{{ 100*amount }}", "{{ cents / 100 }}"]);
        for cents in (-500..3000).chain((0..500).map(|index| 99_999_999_999 - index * 7919_i64)) {
            let amount: f64 = format!("{cents}e-2").parse().expect("it is a float literal");
            let context = json!({ "amount": amount, "cents": cents });
            let rendered = render_value(&template, &context).expect("it renders").expect("a list");
            assert_eq!((&rendered[0], &rendered[1]), (&json!(cents), &json!(cents)));
            assert_eq!(rendered[2].as_f64(), Some(amount));
        }
    }

    #[test]
    fn arithmetic_is_decimal_in_every_position() {
        let context =
            json!({ "total": 100.1, "lines": [{ "net": 0.1 }, { "net": 0.2 }], "é": "1.15" });
        for (source, expected) in [
            ("{{ (19.99 * 100) | int }}", "1999"),
            ("{{ ((total - 100) * 100) | int }}", "10"),
            ("€ {{ (é | float * 100) | int }} - {{ -total - -0.2 }}", "€ 115 - -99.9"),
            ("{{ lines | sum(attribute='net') }}", "0.3"),
            ("{{ lines | map(attribute='net') | sum }}", "0.3"),
            ("{% if lines[0].net + lines[2 - 1].net == 0.3 %}equal{% endif %}", "equal"),
            ("{% set tax = 4.35*100 %}{{ tax // 1 }} {{ 0.3 % 0.1 }} {{ -7 % 3 }}", "435 0 2"),
            ("{{ 1.005 | round(2) }} {{ 2.5 | round }} {{ 1.1 | round(1, 'ceil') }}", "1.01 3 1.1"),
            ("{{ (1 / 3 * 3 * 100) | int }} {{ 1250 | round(-3) }}", "100 1000"),
            ("{{ 2 + 3 * 4 - (1 + 1) * 2 ** 2 }} {{ '%.2f' | format(10 / 2) }}", "6 5.00"),
            ("{{ 'a+b' + '-' * 2 }} {{ [1] + [2] }} {{ '7' | int }}", "a+b-- [1,2] 7"),
        ] {
            assert_eq!(render_template(source, &context).as_deref(), Ok(expected), "{source}");
        }
        assert!(render_template("{{ total / 0 }}", &context).is_err());
        assert!(render_template("{{ missing * 100 }}", &context).is_err());
    }
}

//! A negative number satisfies an allow rule or a grant only where it is provided for.

use countersign::{
    model::Action::{self, Allow, Ask},
    policy::Facts,
};

use super::{json, policy, refund, rule};

#[track_caller]
fn get_action(rules: &str, args: &str) -> Action {
    policy(rules).compute_verdict(&refund(&json(args))).action
}

#[test]
fn a_negative_number_asks_in_any_position_and_spelling() {
    let allow_all = rule("true", "allow");
    for value in ["-0.01", "-1e300", r#""-5""#, r#"" -5e3""#, r#""-$1,200.00""#, r#""EUR −5""#] {
        for args in [format!(r#"{{"fee": {value}}}"#), format!(r#"{{"note": [{{"a": {value}}}]}}"#)]
        {
            assert_eq!(get_action(&allow_all, &args), Ask, "{args}");
        }
    }
    for value in ["0", "-0.0", r#""A-17""#, r#""2026-01-05""#, r#""- 5 boxes lost""#, r#""-""#] {
        assert_eq!(get_action(&allow_all, &format!(r#"{{"fee": {value}}}"#)), Allow, "{value}");
    }

    let args = json(r#"{"items": [{"price": 5000}, {"price": -4990}]}"#);
    let by_sum = policy(&rule("sum(args.items.map(i, i.price)) <= 20", "allow"));
    let verdict = by_sum.compute_verdict(&refund(&args));
    assert!(
        verdict.grounds[0].reason.starts_with("args.items[1].price is negative"),
        "{verdict:?}"
    );
    let granted = Facts { granted_by: Some("ana"), ..refund(&args) };
    assert_eq!(policy("").compute_verdict(&granted).action, Ask);
}

#[test]
fn a_rule_provides_for_the_negatives_that_it_names() {
    for (when, amount, expected) in [
        ("args.amount <= 20", "-3", Ask),
        ("args.amount >= -20 && args.amount <= 20", "-3", Allow),
        ("!(args.amount < -20)", "-3", Allow),
        ("0 > args.amount", "-3", Allow),
        ("abs(args.amount) <= 20", "-3", Allow),
        ("double(args.amount) > -20", r#""-3""#, Allow),
        ("double(args.amount) <= 20", r#""-3""#, Ask),
        ("args.amount in [-1, 1]", "-1", Allow),
        ("args.amount == -1 || args.amount <= 20", "-1", Allow),
        ("args.amount == -1 || args.amount <= 20", "-900", Ask),
        ("args.amount >= -5 && args.fee == 1 || args.amount <= 20", "-900", Ask),
        ("args.amount > 0 || args.fee == 0", "-900", Ask),
        ("args.amount <= args.fee", "-900", Ask),
        ("args.amount - args.fee <= 0", "-900", Ask),
        ("abs(args.fee) <= 20", "-900", Ask),
    ] {
        let args = format!(r#"{{"amount": {amount}, "fee": 0}}"#);
        assert_eq!(get_action(&rule(when, "allow"), &args), expected, "{when} on {amount}");
    }
    let two_rules = rule("args.amount <= 20", "allow") + &rule("abs(args.amount) < 5", "allow");
    assert_eq!(get_action(&two_rules, r#"{"amount": -3}"#), Allow);
    assert_eq!(get_action(&two_rules, r#"{"amount": -6}"#), Ask);
}

#[test]
fn a_schema_provides_for_negatives_with_a_bound_a_pattern_or_a_listed_value() {
    for (schema, value, expected) in [
        ("{ type = 'number' }", "-3", Ask),
        ("{ minimum = -180 }", "-3", Allow),
        ("{ minimum = -9007199254740991 }", "-3", Ask),
        ("{ maximum = 0 }", "-3", Allow),
        ("{ maximum = 20 }", "-3", Ask),
        ("{ enum = [-1, 1] }", "-1", Allow),
        ("{ default = -1 }", "-900", Ask),
        ("{ pattern = '^-?[0-9]+$' }", r#""-3""#, Allow),
        ("{ items.anyOf = [{ '$ref' = '#/$defs/delta' }] }", "[-3]", Allow),
        ("{ properties.a.minimum = -5 }", r#"{"a": -3, "b": -3}"#, Ask),
    ] {
        let source = format!("properties.fee = {schema}\n'$defs'.delta.minimum = -9");
        let (input_schema, args) =
            (&toml::from_str(&source).unwrap(), json(&format!(r#"{{"fee": {value}}}"#)));
        let verdict = policy(&rule("true", "allow"))
            .compute_verdict(&Facts { input_schema, ..refund(&args) });
        assert_eq!(verdict.action, expected, "{schema} on {value}");
    }
}

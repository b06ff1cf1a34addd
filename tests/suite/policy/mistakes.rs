//! Rules and limits that are refused when the configuration loads.

use countersign::{config::Config, policy::Policy};
use serde_json::json;

use super::{compile, policy, rule};

#[test]
fn a_faulty_expression_is_shown_with_its_line_and_a_hint() {
    let (nested, chained) = ("[".repeat(999) + &"]".repeat(999), "1 + ".repeat(999) + "1");
    for (when, message, hint) in [
        ("args.amont > 5", "`amont` is not among the arguments", "did you mean `amount`?"),
        ("args['amont'] > 5", "`amont`", "`amount`"),
        ("has(args.nte)", "`nte`", "`note`"),
        ("args.items.all(i, i.qyt < 5)", "`qyt`", "`qty`"),
        ("amount > 5", "`amount` is not a variable", "args.amount"),
        ("args.amount > 5 and true", "cannot be read", "&&"),
        ("args.amount = 5", "cannot be read", "=="),
        ("", "cannot be read", "write CEL"),
        ("args.order.startswith('A')", "not a function", "`startsWith`"),
        ("size(args.note, 1) > 0", "does not take these arguments", "size(args.note)"),
        ("args.order.matches('(')", "not valid", "matches("),
        (&nested, "nested too deeply", "split"),
        (&chained, "nested too deeply", "split"),
        (&"true || ".repeat(999), "longer than 4096 bytes", "split"),
    ] {
        let problems = compile(&rule(when, "deny")).expect_err(when);
        let [problem] = &problems.0[..] else { panic!("{problems}") };
        assert!(problem.message.contains(message) && problem.hint.contains(hint), "{problem}");
        assert_eq!(problem.line(), Some(13), "{problem}");
    }
    let limit = "[[limits]]\ntool = 'refund'\nper = 'day'\nmax = 1\nsum = 'args.sum'\nby = 'args.'";
    let lines: Vec<_> = compile(limit).unwrap_err().0.iter().map(|it| it.line().unwrap()).collect();
    assert_eq!(lines, [15, 16]);
}

#[test]
fn examples_are_tried_at_load() {
    let with = |examples: &str| rule("args.amount > 500", "deny") + "examples = " + examples;
    policy(&with("{ match = [{ amount = 500.01 }], no_match = [{ amount = 500 }] }"));
    for (examples, message) in [
        ("{ match = [{ amount = 500 }] }", "does not match this example"),
        ("{ no_match = [{ amount = 501 }] }", "matches this example"),
        ("{ no_match = [{ amont = 1 }] }", "amount is missing"),
    ] {
        let problem = compile(&with(examples)).unwrap_err().0.remove(0);
        assert!(problem.message.contains(message) && problem.line() == Some(15), "{problem}");
    }
}

#[test]
fn a_rule_on_a_server_is_checked_once_its_tools_are_known() {
    let source = "[mcp.pay]\ncommand = ['pay']\n\
        [[rules]]\ntool = 'pay__refund'\nwhen = 'args.amount > 5'\naction = 'deny'";
    let config = Config::parse(source, "c.toml".as_ref()).unwrap();
    let policy = Policy::new(&config).unwrap();
    let check = |tool, argument: &str| {
        let schema = json!({"properties": {argument: {}}});
        policy.check_server(&config, "pay", &[(tool, &schema)]).map_err(|it| it.to_string())
    };
    assert_eq!(check("pay__refund", "amount"), Ok(()));
    assert!(check("pay__refund", "cents").unwrap_err().contains("`amount` is not among"));
    assert!(check("pay__refunds", "amount").unwrap_err().contains("did you mean `pay__refunds`?"));
}

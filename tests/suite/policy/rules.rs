//! What expressions mean, and how rules combine.

use countersign::{
    model::{
        Action::{Allow, Ask, Deny},
        Ground, Risk,
    },
    policy::{Facts, Spent, format_identity},
};
use proptest::{prelude::*, test_runner::RngSeed};

use super::{compile, json, policy, refund, rule};

/// Whether `when` holds, or `None` if that cannot be told.
#[track_caller]
fn holds(when: &str, args: &str) -> Option<bool> {
    let verdict = policy(&rule(when, "allow")).compute_verdict(&refund(&json(args)));
    match (verdict.action, verdict.grounds[0].source.as_str()) {
        (Allow, "rule 1") => Some(true),
        (Ask, "high risk") => Some(false),
        (Ask, "rule 1") => None,
        _ => panic!("{verdict:?}"),
    }
}

#[test]
fn a_threshold_holds_for_any_spelling_and_anything_else_asks() {
    let above = policy(&(rule("args.amount > 100", "deny") + &rule("true", "allow")));
    let below = policy(&rule("args.amount <= 100", "allow"));
    for (args, by_above, by_below) in [
        (r#"{"amount": 100}"#, Allow, Allow),
        (r#"{"amount": 100.0}"#, Allow, Allow),
        (r#"{"amount": 100.01}"#, Deny, Ask),
        (r#"{"amount": 100.00000000000001}"#, Deny, Ask),
        (r#"{"amount": 1e3}"#, Deny, Ask),
        (r#"{"amount": 1e300}"#, Deny, Ask),
        (r#"{"amount": 18446744073709551616}"#, Deny, Ask),
        (r#"{"amount": -5}"#, Ask, Ask),
        (r#"{"amount": "150"}"#, Ask, Ask),
        (r#"{"amount": "5"}"#, Ask, Ask),
        (r#"{"amount": null}"#, Ask, Ask),
        (r#"{"amount": true}"#, Ask, Ask),
        (r#"{"amount": [5]}"#, Ask, Ask),
        ("{}", Ask, Ask),
    ] {
        let args = json(args);
        let actions = [&above, &below].map(|policy| policy.compute_verdict(&refund(&args)).action);
        assert_eq!(actions, [by_above, by_below], "{args}");
    }
}

#[test]
fn twenty_is_twenty_however_it_is_written() {
    for amount in ["20", "20.0", "2e1", "20.000"] {
        for when in [
            "args.amount == 20 && args.amount == 20.0 && args.amount == 20u",
            "args.amount in [10, 20.0]",
            "args.amount * 1.1 == 22 && args.amount + 0.5 == 20.5 && 1 - args.amount == -19",
            "args.amount / 8 == 2.5 && args.amount % 3 == 2",
            "int(args.amount / 3) == 6 && double(args.amount) == 20",
            "string(args.amount) == '20' && [args.amount] == [20.0]",
        ] {
            assert_eq!(holds(when, &format!(r#"{{"amount": {amount}}}"#)), Some(true), "{when}");
        }
    }
}

#[test]
fn expressions_give_an_exact_answer_or_none() {
    let args = r#"{"amount": 0.1, "fee": 0.2, "order": " ORD-7é", "note": null,
        "items": [{"price": 19.99, "qty": 3}, {"price": 0.03, "qty": 1}]}"#;
    for (when, expected) in [
        ("args.amount + args.fee == 0.3", Some(true)),
        ("args.amount * 3 > 0.3", Some(false)),
        ("sum(args.items.map(i, i.price * i.qty)) == 60", Some(true)),
        ("args.items.all(i, i.qty < 3)", Some(false)),
        ("args.items.exists(i, i.qty == 3) && args.items.exists_one(i, i.qty > 1)", Some(true)),
        ("size(args.items.filter(i, i.price > 1)) == 1 && args.items[1].qty == 1", Some(true)),
        ("args.order.trim().lowerAscii().startsWith('ord-') && size(args.order) == 7", Some(true)),
        ("args.order.matches('^ORD') || args['order'].contains('8')", Some(false)),
        (r"'7'.matches('^\\d$') && !'७'.matches('^\\d$')", Some(true)),
        ("has(args.note) && args.note == null && 'fee' in args", Some(true)),
        ("args.fee <= {'a': 1, 'b': 0}[args.amount > 0 ? 'a' : 'b']", Some(true)),
        ("double('19.90') == 19.9 && abs(-args.fee) == 0.2", Some(true)),
        ("args.note > 1 || args.fee > 0", Some(true)),
        ("args.note > 1 && args.fee > 1", Some(false)),
        ("args.amount", None),
        ("'true'", None),
        ("args.amount != '0.1'", None),
        ("!(args.note > 100)", None),
        ("!(args.order in [1, 2])", None),
        ("args.amount / 0 < 1", None),
        ("args.amount * 1e28 * 1e28 > 0", None),
        ("args.items[2].qty > 0", None),
        ("args.items.all(i, i.qty < args.order)", None),
        ("double('1,000') < 5", None),
        ("'1000' <= '20'", None),
        ("'2024-01-31' < '2024-02-01'", Some(true)),
    ] {
        assert_eq!(holds(when, args), expected, "{when}");
    }
}

#[test]
fn endless_work_ends_in_doubt() {
    let items = format!(r#"{{"items": {:?}}}"#, vec![1; 2000]);
    assert_eq!(
        holds("args.items.all(a, args.items.all(b, args.items.all(c, true)))", &items),
        None
    );
}

#[test]
fn the_strictest_match_wins_in_any_order_and_is_named() {
    let rules = [
        rule("args.amount > 0", "allow"),
        rule("args.amount > 20", "ask"),
        rule("args.amount > 500", "deny") + "reason = 'finance decides'\n",
    ];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let policy = policy(&order.map(|index| &*rules[index]).concat());
        for (index, (amount, action, reason)) in [
            (20, Allow, "calls to refund need no sign-off when args.amount > 0"),
            (500, Ask, "calls to refund need a person when args.amount > 20"),
            (501, Deny, "finance decides"),
        ]
        .into_iter()
        .enumerate()
        {
            let verdict = policy.compute_verdict(&refund(&serde_json::json!({ "amount": amount })));
            let number = order.iter().position(|own| *own == index).unwrap() + 1;
            let ground = &verdict.grounds[0];
            assert_eq!((verdict.action, &*ground.reason), (action, reason));
            assert_eq!(ground.source, format!("rule {number}"));
        }
    }
}

#[test]
fn a_rule_in_doubt_holds_back_a_lookup_and_loosens_no_ban() {
    let args = json(r#"{"order": 7}"#);
    let doubtful = "[[rules]]\ntool = '*'\nwhen = 'args.order == \"x\"'\naction = 'allow'\n";
    let look = Facts { tool: "look", risk: Risk::Low, ..refund(&args) };
    assert_eq!(policy("").compute_verdict(&look).action, Allow);
    assert_eq!(policy(doubtful).compute_verdict(&look).action, Ask);
    assert_eq!(
        policy(&(rule("true", "deny") + doubtful)).compute_verdict(&refund(&args)).action,
        Deny
    );
}

#[test]
fn circumstances_hold_back_what_a_rule_or_a_grant_allows() {
    let (args, kinds) = (json("{}"), ["card".to_owned()]);
    let granted = || Facts { granted_by: Some("ana"), ..refund(&args) };
    for allowing in [policy(""), policy(&rule("true", "allow"))] {
        assert_eq!(allowing.compute_verdict(&granted()).action, Allow);
        for (facts, source) in [
            (Facts { repeat: Some("it ran yesterday"), ..granted() }, "repeat"),
            (Facts { message_queued: true, ..granted() }, "queued message"),
            (Facts { undeclared_kinds: &kinds, ..granted() }, "masked value"),
            (Facts { in_batch: true, ..granted() }, "batch"),
        ] {
            let verdict = allowing.compute_verdict(&facts);
            assert_eq!((verdict.action, &*verdict.grounds[0].source), (Ask, source));
        }
    }
    for (when, action, expected) in
        [("true", "ask", Ask), ("true", "deny", Deny), ("args.amount > 5", "deny", Ask)]
    {
        assert_eq!(policy(&rule(when, action)).compute_verdict(&granted()).action, expected);
    }
}

#[test]
fn engine_doubts_override_allow_rules_and_grants_but_no_denial() {
    let (args, names) = (json("{}"), ["memo".to_owned()]);
    let doubts = [Ground { source: "restored history".into(), reason: "it was restored".into() }];
    for risk in [Risk::Low, Risk::High] {
        let create_facts = || Facts { risk, granted_by: Some("ana"), ..refund(&args) };
        for (facts, source) in [
            (Facts { doubts: &doubts, ..create_facts() }, "restored history"),
            (Facts { undeclared_arguments: &names, ..create_facts() }, "undeclared argument"),
        ] {
            for rules in [String::new(), rule("true", "allow")] {
                let verdict = policy(&rules).compute_verdict(&facts);
                assert_eq!((verdict.action, &*verdict.grounds[0].source), (Ask, source));
            }
            assert_eq!(policy(&rule("true", "deny")).compute_verdict(&facts).action, Deny);
        }
    }
}

#[test]
fn rules_allow_twenty_calls_a_day_unless_a_limit_covers_the_tool() {
    let args = json("{}");
    let create_facts = |unasked_today| Facts { unasked_today, ..refund(&args) };
    let unlimited = policy(&rule("true", "allow"));
    assert_eq!(unlimited.compute_verdict(&create_facts(19)).action, Allow);
    let verdict = unlimited.compute_verdict(&create_facts(20));
    assert_eq!((verdict.action, &*verdict.grounds[0].source), (Ask, "default limit"));
    assert_eq!(
        unlimited.compute_verdict(&Facts { risk: Risk::Low, ..create_facts(20) }).action,
        Allow
    );

    let limited =
        policy(&(rule("true", "allow") + "[[limits]]\ntool = '*'\nper = 'day'\nmax = 99"));
    let spent = [Spent { limit: limited.limits_on("refund").next().unwrap(), amount: 50.into() }];
    assert_eq!(limited.compute_verdict(&Facts { spent: &spent, ..create_facts(50) }).action, Allow);
}

#[test]
fn a_rule_and_a_limit_take_a_list_of_tools() {
    let args = json("{}");
    let listed = policy(
        "[[rules]]\ntool = ['look', 'ref*']\naction = 'deny'\n\
         [[limits]]\ntool = ['refund', 'look']\nper = 'day'\nmax = 1",
    );
    for (tool, expected, limit_count) in [("refund", Deny, 1), ("look", Deny, 1), ("other", Ask, 0)]
    {
        assert_eq!(listed.compute_verdict(&Facts { tool, ..refund(&args) }).action, expected);
        assert_eq!(listed.limits_on(tool).count(), limit_count);
    }
    for (tools, message) in [("['look', 'refnd']", "no tool matches `refnd`"), ("[]", "is empty")] {
        let problems = compile(&format!("[[rules]]\ntool = {tools}\naction = 'deny'")).unwrap_err();
        assert!(problems.to_string().contains(message), "{problems}");
    }
}

#[test]
fn identity_ignores_spelling_and_nothing_else() {
    let of = |args| format_identity(&json(args), None);
    assert_eq!(
        of(r#"{"a": 20, "b": {"x": 1, "y": 2}}"#),
        of(r#"{"b": {"y": 2.0, "x": 1}, "a": 2e1, "c": null}"#)
    );
    let text = |value: &str| format_identity(&serde_json::json!({ "a": [value] }), None);
    assert_eq!(of(r#"{"a": [20]}"#), text("20.00"));
    for respelt in ["ord-é 1", " ORD-É  1\n", "ORD-E\u{301} 1", "ＯＲＤ-É\u{a0}1\u{200b}"] {
        assert_eq!(text(respelt), text("ORD-É 1"));
    }
    for (a, b) in [("007", "7"), ("1e3", "1000"), ("ORD-1", "ORD1"), ("É", "E")] {
        assert_ne!(text(a), text(b));
    }
    assert_ne!(of(r#"{"a": 9007199254740993}"#), of(r#"{"a": 9007199254740992}"#));
    // Stored digests depend on this very text.
    let args = json(r#"{"note": "reworded", "order": "A", "amount": 59.90}"#);
    let fields = ["order".into(), "amount".into()];
    assert_eq!(format_identity(&args, Some(&fields)), r#"{"amount":59.9,"order":"A"}"#);
}

fn expression() -> impl Strategy<Value = String> {
    let leaves = vec![
        "args.amount",
        "args.note",
        "args.items",
        "args",
        "0",
        "-1",
        "0.1",
        "1e28",
        "1e300",
        "'é'",
        "null",
        "true",
        "[]",
        "{}",
    ];
    let forms = vec![
        "A + B",
        "A - B",
        "A * B",
        "A / B",
        "A % B",
        "A < B",
        "A == B",
        "A in B",
        "A && B",
        "A || B",
        "A[B]",
        "[A, B]",
        "!A",
        "-A",
        "A ? B : A",
        "size(A)",
        "sum(A)",
        "int(A)",
        "string(A)",
        "A.all(x, B)",
        "A.map(x, B)",
        "A.contains(B)",
        "A B",
    ];
    prop::sample::select(leaves).prop_map(String::from).prop_recursive(4, 16, 2, move |inner| {
        (prop::sample::select(forms.clone()), inner.clone(), inner)
            .prop_map(|(form, a, b)| format!("({})", form.replace('A', &a).replace('B', &b)))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn negating_an_expression_never_turns_doubt_into_an_answer(when in expression()) {
        if compile(&rule(&when, "allow")).is_ok() {
            let args = r#"{"amount": 20.5, "items": [1, "a"]}"#;
            prop_assert_eq!(holds(&format!("!{when}"), args), holds(&when, args).map(|it| !it));
        }
    }

    #[test]
    fn cents_add_and_multiply_as_on_paper(a in 0..10_000_000_u64, b in 0..10_000_000_u64, n in 1..99_u64) {
        let money = |cents: u64| format!("{}.{:02}", cents / 100, cents % 100);
        let when = format!("args.amount * {n} + args.fee == {}", money(a * n + b));
        let args = format!(r#"{{"amount": {}, "fee": {}}}"#, money(a), money(b));
        prop_assert_eq!(holds(&when, &args), Some(true));
    }
}

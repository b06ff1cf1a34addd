//! What a call adds to a total, and when a total stops it.

use countersign::{
    model::{
        Action::{Allow, Ask, Deny},
        Evidence, Verdict,
    },
    policy::{Charge, Facts, Policy, Spent},
};
use rust_decimal::Decimal;

use super::{json, policy, refund, rule};

/// Every refund is allowed, but for this limit.
fn limited(settings: &str) -> Policy {
    policy(&format!("{}[[limits]]\ntool = 'ref*'\n{settings}", rule("true", "allow")))
}

fn verdict(policy: &Policy, spent: Decimal, args: &str) -> Verdict {
    let spent: Vec<_> =
        policy.limits_on("refund").map(|limit| Spent { limit, amount: spent }).collect();
    policy.compute_verdict(&Facts { spent: &spent, ..refund(&json(args)) })
}

fn charge(policy: &Policy, args: &str) -> Charge {
    policy.limits_on("refund").next().unwrap().compute_charge(&json(args), &Evidence::EMPTY)
}

#[test]
fn small_refunds_reach_a_limit_exactly_and_go_no_further() {
    let policy = limited("sum = 'args.amount'\nper = 'day'\nmax = 2.0");
    let (dime, mut spent) = (r#"{"amount": 0.1}"#, Decimal::ZERO);
    for _ in 0..20 {
        assert_eq!(verdict(&policy, spent, dime).action, Allow);
        spent += charge(&policy, dime).amount;
    }
    assert_eq!(verdict(&policy, spent, r#"{"amount": 0.0001}"#).action, Deny);
}

#[test]
fn the_verdict_names_the_limit_and_its_room() {
    let policy = limited("sum = 'args.amount'\nper = 'day'\nmax = 2000");
    let over = verdict(&policy, 140.into(), r#"{"amount": 1860.01}"#);
    assert_eq!((over.action, &*over.grounds[0].source), (Deny, "limit 1"));
    assert_eq!(
        over.grounds[0].reason,
        "this would take today's total to 2,000.01, over the limit of 2,000.00"
    );
    assert_eq!(over.rooms[0].text, "140.00 of 2,000.00 used, 1,860.00 left");
    assert_eq!(policy.limits_on("look").count(), 0);
}

#[test]
fn a_negative_missing_or_huge_amount_frees_nothing() {
    let policy = limited("sum = 'args.amount'\nper = 'day'\nmax = 100");
    assert_eq!(charge(&policy, r#"{"amount": -50}"#).amount, Decimal::ZERO);
    for (args, expected) in [
        ("{}", Ask),
        (r#"{"amount": null}"#, Ask),
        (r#"{"amount": "5"}"#, Ask),
        (r#"{"amount": "5000"}"#, Deny),
        (r#"{"amount": 1e28}"#, Deny),
        (r#"{"amount": 1e300}"#, Deny),
    ] {
        assert_eq!(verdict(&policy, 1.into(), args).action, expected, "{args}");
    }
    let untold = policy.compute_verdict(&refund(&json(r#"{"amount": 1}"#)));
    assert_eq!(untold.action, Ask, "the total so far was not given");
}

#[test]
fn a_count_is_kept_for_each_value() {
    let policy = limited("per = 'conversation'\nby = 'args.order'\nmax = 1\naction = 'ask'");
    let bucket = |args| charge(&policy, args).bucket;
    assert_eq!(bucket(r#"{"order": 7}"#), bucket(r#"{"order": 7.0, "note": "again"}"#));
    assert_eq!(bucket(r#"{"order": 7}"#), bucket(r#"{"order": " 7"}"#));
    assert_eq!(bucket(r#"{"order": "A@b.example"}"#), bucket(r#"{"order": "a@B.example"}"#));
    assert_ne!(bucket(r#"{"order": 7}"#), bucket(r#"{"order": 8}"#));

    assert_eq!(verdict(&policy, 0.into(), r#"{"order": 7}"#).action, Allow);
    assert_eq!(verdict(&policy, 0.into(), "{}").action, Ask);
    let second = verdict(&policy, 1.into(), r#"{"order": 7}"#);
    assert_eq!(
        (second.action, &*second.rooms[0].text),
        (Ask, "1 of 1 call used for this order, 0 left")
    );
}

#[test]
fn a_daily_limit_lets_a_batch_run_and_stops_a_grant() {
    let (policy, args) = (policy("[[limits]]\ntool = 'refund'\nper = 'day'\nmax = 3"), json("{}"));
    for (amount, expected) in [(2, Allow), (3, Deny)] {
        let limit = policy.limits_on("refund").next().unwrap();
        let spent = [Spent { limit, amount: amount.into() }];
        let facts =
            Facts { spent: &spent, granted_by: Some("ana"), in_batch: true, ..refund(&args) };
        assert_eq!(policy.compute_verdict(&facts).action, expected);
    }
}

#[test]
fn leaving_out_the_value_that_a_limit_is_counted_by_does_not_lift_it() {
    let policy = limited("sum = 'args.amount'\nper = 'day'\nby = 'args.order'\nmax = 100");
    assert_eq!(verdict(&policy, 0.into(), r#"{"amount": 100}"#).action, Ask);
    assert_eq!(verdict(&policy, 0.into(), r#"{"amount": 101}"#).action, Deny);
}

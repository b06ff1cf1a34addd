//! Rules and limits that read lookups, and the lookups that a configuration may declare.

use countersign::{
    model::{
        Action::{Allow, Ask, Deny},
        Evidence, LookupFailure, Verdict,
    },
    policy::{Facts, Spent},
};
use serde_json::{Value, json};

use super::{compile, policy, refund};

const CANCEL: &str = "[tools.cancel]\ndescription = 'Cancel.'\ncommand = ['cancel']\n\
    input_schema.properties = { order = {}, orders = {} }\n";
const LOOKUPS: &str = "preview = { tool = 'look', args = { order = '{{ order }}' } }\n\
    lookups.customer = { tool = 'look', args = { order = '{{ preview.customer }}' } }\n";

fn create_rule(when: &str, action: &str) -> String {
    format!("[[rules]]\ntool = 'cancel'\nwhen = \"{when}\"\naction = '{action}'\n")
}

fn create_evidence(preview: Value) -> Evidence {
    Evidence {
        preview: Some(preview),
        lookups: Some(json!({ "customer": { "flagged": false, "name": "Ana" } })),
        requester: Some("ben".into()),
        ..Evidence::default()
    }
}

fn get_verdict(rules: &str, evidence: &Evidence) -> Verdict {
    let (policy, args) = (policy(&format!("{CANCEL}{LOOKUPS}{rules}")), json!({ "order": "A" }));
    let spent: Vec<_> =
        policy.limits_on("cancel").map(|limit| Spent { limit, amount: 0.into() }).collect();
    policy.compute_verdict(&Facts { tool: "cancel", evidence, spent: &spent, ..refund(&args) })
}

#[test]
fn a_verdict_lists_exactly_the_values_that_it_read() {
    let rules = create_rule("preview.status != 'open' || lookups.customer.flagged", "deny")
        + &create_rule(
            "!has(preview.hold) && preview.lines.all(l, l.qty < 5) && requester == 'ben' && args.order == 'A'",
            "allow",
        );
    let preview = json!({ "status": "open", "at": 1, "lines": [{ "qty": 2, "sku": "x" }] });
    let verdict = get_verdict(&rules, &create_evidence(preview));
    let readings = verdict.readings.into_iter().map(|it| (it.expression, it.value.unwrap()));
    assert_eq!(verdict.action, Allow);
    assert_eq!(
        readings.collect::<Value>(),
        json!({ "preview.status": "open", "lookups.customer.flagged": false, "has(preview.hold)": false,
                "size(preview.lines)": 1, "preview.lines[0].qty": 2, "requester": "ben" })
    );
    assert_eq!(get_verdict(&rules, &create_evidence(json!({ "status": "sent" }))).action, Deny);
}

#[test]
fn a_failed_or_incomplete_lookup_asks_and_loosens_no_denial() {
    let failure = LookupFailure { lookup: "preview".into(), error: "timed out".into() };
    let failed = Evidence { failures: vec![failure], ..Evidence::default() };
    let verdict = get_verdict(&create_rule("true", "allow"), &failed);
    assert_eq!(
        (verdict.action, &*verdict.get_deciding_ground().reason),
        (Ask, "preview failed: timed out")
    );
    assert_eq!(get_verdict(&create_rule("true", "deny"), &failed).action, Deny);

    let small = create_rule("preview.total <= 20", "allow");
    for (preview, expected) in [
        (json!({ "total": 20 }), Allow),
        (json!({ "total": -900 }), Ask),
        (json!({ "total": null }), Ask),
        (json!([]), Ask),
        (json!("not found"), Ask),
    ] {
        assert_eq!(
            get_verdict(&small, &create_evidence(preview.clone())).action,
            expected,
            "{preview}"
        );
    }
}

#[test]
fn a_limit_sums_and_groups_by_lookups() {
    let create_limit = |by: &str| {
        format!(
            "[[limits]]\ntool = 'cancel'\nsum = 'preview[0].total'\nby = '{by}'\nper = 'day'\nmax = 50"
        )
    };
    let evidence = create_evidence(json!([{ "total": 50.01, "customer_id": 7 }]));
    for (by, label) in [("preview[0].customer_id", "customer_id"), ("requester", "requester")] {
        let verdict = get_verdict(&create_limit(by), &evidence);
        let expected = format!(
            "this would take today's total for this {label} to 50.01, over the limit of 50.00"
        );
        assert_eq!((verdict.action, &verdict.get_deciding_ground().reason), (Deny, &expected));
    }
}

#[test]
fn examples_supply_lookups() {
    let create_config = |examples: &str| {
        let rule =
            create_rule("args.order == 'A' && preview.total > 5 && requester != 'ana'", "deny");
        format!("{CANCEL}{LOOKUPS}{rule}examples.match = [{examples}]")
    };
    policy(&create_config(
        "{ order = 'A', preview.total = 6, requester = 'ben' }, \
         { args.order = 'A', preview.total = 6, requester = 'ben' }",
    ));
    let problems = compile(&create_config("{ order = 'A', requester = 'ben' }")).unwrap_err();
    assert!(problems.to_string().contains("because preview is missing"), "{problems}");
}

#[test]
fn a_faulty_lookup_is_a_configuration_error() {
    let create_lookup = |name: &str, order: &str| {
        format!("{name} = {{ tool = 'look', args.order = \"{{{{ {order} }}}}\" }}\n")
    };
    let cycle = create_lookup("preview", "lookups.b[0].id")
        + &create_lookup("lookups.a", "preview.id")
        + &create_lookup("lookups.b", "lookups.a.id");
    for (added, message) in [
        (cycle, "cycle: preview -> lookups.b -> lookups.a -> preview"),
        (create_lookup("preview", "preview.id"), "cycle: preview -> preview"),
        (create_lookup("lookups.a", "lookups['a']"), "write lookups.NAME"),
        (create_lookup("lookups.a-b", "order"), "cannot be a lookup's name"),
        ("lookups.a.tool = 'refund'".into(), "must be low-risk"),
        ("lookups.a = { tool = 'look', args.id = 1 }".into(), "`id` is not an argument of `look`"),
        (
            format!("{LOOKUPS}summary = '{{{{ lookups.custmer.name }}}}'"),
            "did you mean `customer`?",
        ),
        (
            format!("{LOOKUPS}{}", create_rule("lookups.custmer.ok", "deny")),
            "did you mean `customer`?",
        ),
        (create_rule("preview.ok", "deny"), "`cancel` has no `preview`"),
    ] {
        let problems = compile(&format!("{CANCEL}{added}")).expect_err(&added).to_string();
        assert!(problems.contains(message), "{problems}");
    }
}

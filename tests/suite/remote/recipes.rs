//! The Stripe and Zendesk examples, against stand-ins that follow the documented responses.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    examples::load_example,
    servers::{approved, call, last_call, result},
    web::{Reply, Seen, Web},
};
use crate::support::desk::Desk;

fn parse_form(request: &Seen) -> HashMap<String, String> {
    url::form_urlencoded::parse(request.body.as_bytes()).into_owned().collect()
}

fn list_requests(web: &Web, method: &str) -> Vec<Seen> {
    web.seen().into_iter().filter(|request| request.method == method).collect()
}

/// The text after the underscore in an id selects the scenario.
fn answer_as_stripe(request: &Seen) -> Reply {
    let build_error = |kind: &str| json!({"error": {"type": kind, "message": "Rejected"}});
    let (status, body) = match request.target.rsplit_once('_') {
        _ if request.header("authorization") != Some("Bearer rk_test_madeup") => {
            (401, build_error("invalid_request_error"))
        }
        Some(("/v1/payment_intents/pi", scenario)) => (
            200,
            json!({
                "id": format!("pi_{scenario}"), "amount_received": 500_000, "description": null,
                "status": if scenario == "unpaid" { "processing" } else { "succeeded" },
                "currency": if scenario == "euro" { "eur" } else { "usd" }, "customer": null,
                "latest_charge": format!("ch_{scenario}"), "client_secret": "pi_secret_madeup",
            }),
        ),
        Some(("/v1/charges/ch", scenario)) => (
            200,
            json!({
                "id": format!("ch_{scenario}"), "amount_captured": 500_000, "disputed": scenario == "disputed",
                "amount_refunded": if scenario == "refunded" { 499_900 } else { 0 },
            }),
        ),
        _ => match &parse_form(request)["payment_intent"]["pi_".len()..] {
            "rejected" => (400, build_error("invalid_request_error")),
            "conflict" => (400, build_error("idempotency_error")),
            "outage" => (500, build_error("api_error")),
            status @ ("pending" | "failed") => (200, json!({"id": "re_1", "status": status})),
            "action" => (200, json!({"id": "re_1", "status": "requires_action"})),
            _ => (200, json!({"id": "re_1", "status": "succeeded"})),
        },
    };
    Reply::json(status, &body.to_string())
}

fn start_stripe() -> (Web, Desk) {
    let web = Web::start(answer_as_stripe);
    let desk =
        load_example("stripe").env("STRIPE_URL", &web.url).env("STRIPE_API_KEY", "rk_test_madeup");
    (web, desk)
}

fn build_refund(scenario: &str, amount: u32) -> Value {
    json!({"payment_id": format!("pi_{scenario}"), "amount": amount})
}

#[test]
fn stripe_refunds_follow_the_rules_and_the_limit() {
    let (web, desk) = start_stripe();
    assert!(!result(&desk, "get_payment", json!({"payment_id": "pi_1"})).contains("secret"));
    for (scenario, amount, state, reason) in [
        ("unpaid", 100, "denied", "only a successful payment"),
        ("disputed", 100, "denied", "no dispute"),
        ("refunded", 101, "denied", "more than is left"),
        ("large", 200_001, "denied", "limit"),
        ("refunded", 100, "waiting", ""),
        ("euro", 100, "waiting", ""),
        ("medium", 2001, "waiting", ""),
    ] {
        last_call(
            &call(&desk, "refund_payment", build_refund(scenario, amount)).says(reason),
            state,
        );
    }
    assert!(list_requests(&web, "POST").is_empty());

    last_call(&call(&desk, "refund_payment", build_refund("small", 2000)), "done");
    last_call(&approved(&desk, "refund_payment", build_refund("approved", 9000)), "done");
    let requests = list_requests(&web, "POST");
    assert_eq!(requests.len(), 2);
    let key = requests[1].header("idempotency-key").unwrap();
    let expected =
        format!("payment_intent=pi_approved&amount=9000&metadata%5Bcountersign_key%5D={key}");
    assert_eq!((&*requests[1].target, &requests[1].body), ("/v1/refunds", &expected));
}

#[test]
fn a_stripe_refund_is_done_or_failed_only_on_evidence() {
    for (scenario, state) in [
        ("pending", "done"),
        ("failed", "failed"),
        ("rejected", "failed"),
        ("action", "unknown"),
        ("conflict", "unknown"),
        ("outage", "unknown"),
    ] {
        let (_web, desk) = start_stripe();
        last_call(&call(&desk, "refund_payment", build_refund(scenario, 100)), state);
    }
}

const UPDATED_AT: &str = "2027-01-04T09:30:00Z";

/// Ticket 2 is closed, the requester of ticket 3 is suspended, and ticket 4 drops comments.
fn answer_as_zendesk(request: &Seen) -> Reply {
    let path = request.target.split('?').next().unwrap();
    let segments: Vec<_> = path.trim_start_matches("/api/v2/").split('/').collect();
    let id: u32 = segments.get(1).and_then(|id| id.parse().ok()).unwrap_or_default();
    let ticket = json!({
        "id": id, "subject": "Cracked lid", "status": if id == 2 { "closed" } else { "open" },
        "tags": [], "requester_id": id, "updated_at": UPDATED_AT,
    });
    let (status, body) = match (&*request.method, &segments[..]) {
        ("POST", ["", "oauth", "tokens"])
            if parse_form(request)["client_secret"] == "made-up-secret" =>
        {
            (
                200,
                json!({"access_token": "made-up-token", "token_type": "bearer", "expires_in": 1800}),
            )
        }
        _ if request.header("authorization") != Some("Bearer made-up-token") => (401, json!({})),
        ("GET", ["tickets", _]) => (200, json!({"ticket": ticket})),
        ("GET", ["tickets", _, "comments"]) => {
            (200, json!({"comments": [{"body": "It is cracked."}]}))
        }
        ("GET", ["users", _]) => {
            (200, json!({"user": {"id": id, "email": "ann@example.com", "suspended": id == 3}}))
        }
        ("PUT", _) if request.json()["ticket"]["updated_stamp"] != UPDATED_AT => {
            (409, json!({"error": "UpdateConflict"}))
        }
        ("PUT", _) => {
            let event = json!({"type": if id == 4 { "Change" } else { "Comment" }});
            (200, json!({"ticket": ticket, "audit": {"events": [event]}}))
        }
        _ => (404, json!({})),
    };
    Reply::json(status, &body.to_string())
}

#[test]
fn zendesk_replies_follow_the_rules_and_are_done_only_if_a_comment_was_added() {
    let web = Web::start(answer_as_zendesk);
    let desk = load_example("zendesk")
        .env("ZENDESK_URL", &web.url)
        .env("ZENDESK_CLIENT_ID", "countersign")
        .env("ZENDESK_CLIENT_SECRET", "made-up-secret");
    let build_reply = |ticket_id: u32, body: &str, is_public: bool| json!({"ticket_id": ticket_id, "body": body, "public": is_public, "updated_at": UPDATED_AT});
    let reply = |arguments| call(&desk, "reply_to_ticket", arguments);
    assert!(result(&desk, "list_comments", json!({"ticket_id": 1})).contains("It is cracked."));
    last_call(&reply(build_reply(2, "Hello", false)).says("closed ticket"), "denied");
    last_call(&reply(build_reply(3, "Hello", true)).says("suspended"), "denied");

    let id = last_call(&reply(build_reply(1, "A new lid is on its way.", true)), "waiting");
    desk.run(&["approvals", "show", &id]).says("Reply to ann@example.com on ticket 1: Cracked lid");
    assert!(list_requests(&web, "PUT").is_empty());
    last_call(&desk.run(&["approvals", "approve", &id, "--json"]), "done");
    let comment = json!({"body": "A new lid is on its way.", "public": true});
    let expected =
        json!({"ticket": {"comment": comment, "safe_update": true, "updated_stamp": UPDATED_AT}});
    assert_eq!(list_requests(&web, "PUT")[0].json(), expected);

    let mut stale = build_reply(5, "Checked the order.", false);
    stale["updated_at"] = json!("2027-01-03T08:00:00Z");
    last_call(&reply(stale), "failed");
    for number in 1..=5 {
        last_call(&reply(build_reply(6, &format!("Note {number}"), false)), "done");
    }
    last_call(&reply(build_reply(6, "Note 6", false)).says("limit"), "denied");
    last_call(&reply(build_reply(4, "Checked the order.", false)), "unknown");
}

//! When a response shows that an HTTP call was done, or that it failed.

use countersign::tools::Outcome;
use serde_json::json;

use super::{
    http_requests::tool,
    kit::Kit,
    web::{Reply, Web},
};
use crate::support::outcome::Expect;

const HTML: &str = "content-type: text/html";

async fn call_tool(settings: &str, http: &str, reply: Reply) -> Outcome {
    let web = Web::replying([reply]);
    let config = tool(&web.url, settings, &format!("method = 'POST'\nurl = 'URL/'\n{http}"));
    Kit::new(&config).call("t", json!({})).await
}

fn get_state(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Done(_) => "done",
        Outcome::Failed(_) => "failed",
        Outcome::Unknown(_) => "unknown",
    }
}

#[tokio::test]
async fn error_in_a_2xx_response_makes_only_a_high_risk_call_unknown() {
    for (reply, expected) in [
        (Reply::json(201, r#"{"id":"re_1","status":"failed"}"#), "`status` reports an error"),
        (Reply::new(200, &[HTML], r#"{"success":0}"#), "`success` reports"),
        (
            Reply::new(200, &[], "<E><Body><Fault><r>closed</r></Fault></Body></E>"),
            "`E.Body.Fault`",
        ),
        (Reply::new(200, &[], "ACK=Failure"), "ACK=Failure"),
        (Reply::json(200, r#"{"ok":fal"#), "malformed JSON"),
        (Reply::new(200, &["grpc-status: 9"], ""), "grpc-status"),
    ] {
        call_tool("", "", reply.clone()).await.unknown(expected);
        call_tool("risk = 'low'", "", reply).await.parts();
    }
    // The error is outside the picked part.
    let reply = Reply::json(200, r#"{"data":{"id":1},"errors":[{"message":"partial"}]}"#);
    call_tool("", "pick = 'data'", reply).await.unknown("partial");
}

#[tokio::test]
async fn web_page_is_done_only_if_it_states_a_success() {
    for (page, expected) in [
        ("<html><h1>Anmeldung completed</h1><INPUT TYPE=Password>", "sign-in page"),
        ("<!DOCTYPE html><title>Log in to complete your request</title>", "sign-in page"),
        ("<html><h1>Request received</h1><p>The refund <b>could not</b> be made", "an error"),
        ("<html><div id=root></div><script>alert('done')</script>", "confirms nothing"),
        ("<html><h1>Wartungsarbeiten</h1>", "confirms nothing"),
    ] {
        call_tool("", "", Reply::new(200, &[], page)).await.unknown(expected);
    }
    let receipt = Reply::new(200, &[HTML], "<h1>Shop</h1><p>Refund 17 was issued.</p>");
    call_tool("", "", receipt.clone()).await.parts();
    call_tool("", "pick = 'id'", receipt).await.unknown("not JSON");
}

#[tokio::test]
async fn conditions_replace_the_default_rules() {
    let both = r#"
        done_when = "response.body.state in ['paid', 'failed'] || response.headers['x-paid'] == '1'"
        failed_when = "response.body.code == 51""#;
    let negative = "done_when = '!has(response.body.error)'";
    for (http, reply, expected) in [
        (both, Reply::json(200, r#"{"state":"failed"}"#), "done"),
        (both, Reply::new(409, &["X-Paid: 1"], "duplicate"), "done"),
        (both, Reply::json(200, r#"{"code":51}"#), "failed"),
        (both, Reply::json(500, r#"{"code":51}"#), "failed"),
        (both, Reply::json(200, r#"{"state":"open"}"#), "unknown"),
        (both, Reply::json(400, "no"), "unknown"),
        (both, Reply::json(200, r#"{"state":"paid","code":51}"#), "unknown"),
        (negative, Reply::json(502, "{}"), "unknown"),
        ("done_when = 'response.status == 303'", Reply::redirect(303, "/receipt"), "done"),
        ("done_when = \"response.body.contains('<Paid/>')\"", Reply::json(200, "<Paid/>"), "done"),
        ("failed_when = 'response.status == 418'", Reply::json(200, "{}"), "unknown"),
    ] {
        let outcome = call_tool("", http, reply).await;
        assert_eq!(get_state(&outcome), expected, "{http}: {outcome:?}");
    }
    let lookup = "failed_when = 'response.body.found == false'";
    call_tool("risk = 'low'", lookup, Reply::json(200, r#"{"found":true}"#)).await.parts();
    call_tool("risk = 'low'", lookup, Reply::json(200, r#"{"found":false}"#)).await.failed("found");
}

#[test]
fn invalid_condition_is_a_configuration_error() {
    let http = "method = 'POST'\nurl = 'http://127.0.0.1/'\n\
        done_when = 'response.stauts == 200'\nfailed_when = 'body.error'";
    let problems = Kit::try_new(&tool("", "", http)).err().unwrap().to_string();
    assert!(
        problems.contains("did you mean `status`") && problems.contains("`body` is not"),
        "{problems}"
    );
}

//! Calls that take several rounds, and calls whose server asks a person for input.

use std::sync::{Arc, Mutex, OnceLock};

use countersign::{
    model::{InputKind, InputRequest, InputResponse},
    tools::{InputAnswer, InputChannel, Outcome, RunContext, may_be_alive},
};
use serde_json::{Value, json};

use super::{
    fake::{Answer, Fake, NEW, OLD, config, offer, text},
    kit::Kit,
    web::Reply,
};
use crate::support::outcome::Expect;

pub fn make_form() -> Value {
    let properties = json!({
        "reason": { "type": "string", "title": "Reason" },
        "notify": { "type": "boolean", "default": true },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["reason"] });
    json!({ "message": "Why is it refunded?", "requestedSchema": schema })
}

fn require_input(state: &str, questions: &[(&str, Value)]) -> Answer {
    let requests: Value = (questions.iter())
        .map(|(key, params)| (*key, json!({ "method": "elicitation/create", "params": params })))
        .collect();
    Answer::Result(
        json!({ "resultType": "input_required", "requestState": state, "inputRequests": requests }),
    )
}

/// Each call asks `question` in the way of `revision`, and its result is the response.
/// A server of revision 2025-11-25 works only through `Fake::command`.
pub fn make_asking_server(revision: &'static str, question: Value) -> Fake {
    let this = Arc::new(OnceLock::<Fake>::new());
    let (server, call_id) = (this.clone(), Mutex::new(Value::Null));
    let fake = Fake::scripted(revision, ["read", "pay"].map(offer), move |message| {
        let mut reply = if message["method"] == "tools/call" && revision == NEW {
            return Some(match &message["params"]["inputResponses"]["q"] {
                Value::Null => require_input("asked", &[("q", question.clone())]),
                response => text(&response.to_string()),
            });
        } else if message["method"] == "tools/call" {
            *call_id.lock().unwrap() = message["id"].clone();
            json!({ "id": "q", "method": "elicitation/create", "params": question })
        } else if message["id"] == "q" {
            let content = json!([{ "type": "text", "text": message["result"].to_string() }]);
            json!({ "id": *call_id.lock().unwrap(), "result": { "content": content } })
        } else {
            return None;
        };
        reply["jsonrpc"] = "2.0".into();
        server.get().unwrap().send_message(&reply);
        Some(Answer::Silence)
    });
    this.get_or_init(|| fake).clone()
}

/// The outcome, or the request at which the call paused.
async fn run_call(
    kit: &Kit,
    tool: &str,
    answer: Option<InputAnswer>,
) -> Result<Outcome, Box<InputRequest>> {
    let input = InputChannel::new(answer);
    let context = RunContext { input: Some(input.clone()), ..kit.context() };
    let outcome = kit.call_with(tool, json!({}), context).await;
    input.get_request().map_or(Ok(outcome), |request| Err(Box::new(request.clone())))
}

fn make_answer(request: &InputRequest, response: InputResponse) -> InputAnswer {
    InputAnswer { continuation: request.continuation.clone(), response, is_retry: false }
}

fn accept_form(request: &InputRequest) -> InputAnswer {
    let content = [("reason".into(), "late".into())].into_iter().collect();
    make_answer(request, InputResponse::Accept(request.complete_content(content).unwrap()))
}

pub const ACCEPTED: &str = r#"{"action":"accept","content":{"reason":"late","notify":true}}"#;

#[tokio::test]
async fn every_round_of_a_high_risk_call_has_the_same_arguments_and_key() {
    let fake = Fake::answering(NEW, |params| match params["requestState"].as_str() {
        None => require_input(" first\n", &[]),
        Some(" first\n") => require_input("", &[]),
        Some(state) => text(&format!("paid in state {state:?}")),
    });
    let kit = Kit::ready(&config(&fake.command(""), "")).await;
    assert_eq!(kit.call("s__pay", json!({ "n": 1 })).await.text(), "paid in state \"\"");
    let calls = fake.seen("tools/call");
    assert_eq!(calls.len(), 3);
    for call in calls {
        assert_eq!(call["params"]["arguments"], json!({ "n": 1 }));
        assert_eq!(call["params"]["_meta"]["countersign/idempotencyKey"], "key-1");
    }
    assert!(!may_be_alive(&kit.marker()));
}

#[tokio::test]
async fn a_later_round_that_is_lost_or_refused_is_unknown_and_not_resent() {
    for reply in [Reply::hang_up(), Reply::new(429, &[], "")] {
        let fake = Fake::answering(NEW, move |params| match params["requestState"] {
            Value::Null => require_input("next", &[]),
            _ => Answer::Http(reply.clone()),
        });
        let kit = Kit::ready(&config(&fake.url(), "")).await;
        kit.call("s__pay", json!({})).await.unknown("");
        assert_eq!(fake.seen("tools/call").len(), 2);
    }
}

#[tokio::test]
async fn rounds_end_after_ten_continuations() {
    let fake = Fake::answering(NEW, |_| require_input("again", &[("q", make_form())]));
    let kit = Kit::ready(&config(&fake.url(), "")).await;
    kit.call("s__pay", json!({})).await.unknown("after 10 rounds");
    assert_eq!(fake.seen("tools/call").len(), 11);
}

#[tokio::test]
async fn a_call_pauses_at_a_form_and_continues_with_the_answer() {
    for (revision, expected_call_count) in [(NEW, 2), (OLD, 1)] {
        let fake = make_asking_server(revision, make_form());
        let kit = Kit::ready(&config(&fake.command(""), "")).await;
        let request = run_call(&kit, "s__pay", None).await.unwrap_err();
        assert_eq!((&*request.server, &*request.message), ("s", "Why is it refunded?"));
        let outcome = run_call(&kit, "s__pay", Some(accept_form(&request))).await;
        assert_eq!(outcome.unwrap().text(), ACCEPTED);
        assert_eq!(fake.seen("tools/call").len(), expected_call_count);
    }
}

#[tokio::test]
async fn a_high_risk_call_is_not_done_after_a_refused_question() {
    for revision in [NEW, OLD] {
        let fake = make_asking_server(revision, make_form());
        let kit = Kit::ready(&config(&fake.command(""), "refusal_errors = ['cancel']")).await;
        let respond = async |response| {
            let request = run_call(&kit, "s__pay", None).await.unwrap_err();
            run_call(&kit, "s__pay", Some(make_answer(&request, response))).await.unwrap()
        };
        respond(InputResponse::Decline).await.unknown("decline");
        respond(InputResponse::Cancel).await.failed("cancel");
        // With no input channel, as in a preview, every question is declined.
        assert_eq!(kit.call("s__read", json!({})).await.text(), r#"{"action":"decline"}"#);
    }
}

#[tokio::test]
async fn the_questions_of_one_round_are_asked_in_order_and_sent_together() {
    let link = json!({ "mode": "url", "message": "Sign in", "url": "https://bücher.example/a b" });
    let script = json!({ "mode": "url", "message": "Run", "url": "javascript:run()" });
    let fake = Fake::answering(NEW, move |params| match &params["inputResponses"] {
        Value::Null => {
            require_input("s", &[("a", link.clone()), ("b", script.clone()), ("c", make_form())])
        }
        responses => text(&responses.to_string()),
    });
    let kit = Kit::ready(&config(&fake.url(), "")).await;
    let request = run_call(&kit, "s__read", None).await.unwrap_err();
    assert_eq!(request.kind, InputKind::Url { url: "https://xn--bcher-kva.example/a%20b".into() });
    let answer = make_answer(&request, InputResponse::Accept(serde_json::Map::new()));
    let request = run_call(&kit, "s__read", Some(answer)).await.unwrap_err();
    let outcome = run_call(&kit, "s__read", Some(accept_form(&request))).await.unwrap();
    let expected =
        format!(r#"{{"a":{{"action":"accept"}},"b":{{"action":"decline"}},"c":{ACCEPTED}}}"#);
    assert_eq!(outcome.text(), expected);
    assert_eq!(fake.seen("tools/call").len(), 2);
}

#[tokio::test]
async fn after_its_connection_ends_a_paused_high_risk_call_is_resent_only_by_a_retry() {
    let fake = make_asking_server(OLD, make_form());
    let settings = config(&fake.command(""), "");
    let first_process = Kit::ready(&settings).await;
    let answer = accept_form(&run_call(&first_process, "s__pay", None).await.unwrap_err());
    first_process.registry.shutdown_servers().await;

    let kit = Kit::ready(&settings).await;
    run_call(&kit, "s__pay", Some(answer.clone())).await.unwrap().unknown("has ended");
    assert_eq!(fake.seen("tools/call").len(), 1);
    assert_eq!(run_call(&kit, "s__read", Some(answer.clone())).await.unwrap().text(), ACCEPTED);
    let retry = InputAnswer { is_retry: true, ..answer };
    assert_eq!(run_call(&kit, "s__pay", Some(retry)).await.unwrap().text(), ACCEPTED);
}

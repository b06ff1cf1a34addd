//! The mock refuses what the service does. Other tests rest on that.

use countersign::{api::Accumulator, net::Net};
use serde_json::{Value, json};

use crate::support::api::{MockApi, Reply};

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

/// Sends a plain request with these fields changed. Gives the content, or what was refused.
async fn send(api: &MockApi, changes: &Value) -> Result<Value, String> {
    let mut body = json!({
        "model": "claude-sonnet-5-6", "max_tokens": 4000, "stream": true, "messages": [user("Hi")],
        "tools": [{"name": "look", "input_schema": {"type": "object"}}],
    });
    body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let http = Net::default().create_http_builder().unwrap().no_proxy().build().unwrap();
    let request = http.post(format!("{}/v1/messages", api.url())).json(&body);
    let response = request.header("anthropic-version", "2026-10-21").send().await.unwrap();
    match Accumulator::default().push(&response.bytes().await.unwrap()).unwrap() {
        Some(reply) => Ok(reply.message["content"].clone()),
        None => Err(api.take_violations().concat()),
    }
}

async fn refuses(api: &MockApi, cases: &[(Value, &str)]) {
    for (changes, why) in cases {
        let refusal = send(api, changes).await.expect_err(why);
        assert!(refusal.contains(why), "{changes}: {refusal}");
    }
}

#[tokio::test]
async fn it_refuses_settings_that_a_model_does_not_take() {
    let (old, any) = ("claude-haiku-4-5", json!({"type": "any"}));
    let enabled = |budget| json!({"type": "enabled", "budget_tokens": budget});
    let create_tool = |properties: &Value| {
        let schema =
            json!({"type": "object", "properties": properties, "additionalProperties": false});
        json!({"tools": [{"name": "a", "strict": true, "input_schema": schema}]})
    };
    let off = json!({"type": "disabled"});
    let cases = [
        (json!({"temperature": 1}), "Extra inputs"),
        (json!({"max_tokens": 200_000}), "max_tokens"),
        (json!({"tool_choice": any}), "not supported"),
        (json!({"thinking": off}), "not supported"),
        (json!({"model": old, "output_config": {"effort": "low"}}), "not supported"),
        (json!({"model": old, "thinking": enabled(4000)}), "below max_tokens"),
        (json!({"model": old, "thinking": enabled(2000), "tool_choice": any}), "forces"),
        (
            json!({"model": "claude-opus-5", "thinking": off, "output_config": {"effort": "max"}}),
            "up to high",
        ),
        (
            json!({"tools": [{"name": "a", "defer_loading": true, "cache_control": {"type": "ephemeral"}}]}),
            "cannot have cache_control",
        ),
        (create_tool(&json!({"page[size]": {}})), "Property keys"),
        (create_tool(&json!({"id": {"oneOf": []}})), "oneOf is not supported"),
        (create_tool(&json!({"id": {"format": "int32"}})), "int32 is not supported"),
        (json!({"tools": [{"name": "a.b", "input_schema": {"type": "object"}}]}), "should match"),
        (
            json!({"tools": [{"name": "a", "input_schema": {"type": "object", "anyOf": []}}]}),
            "top level",
        ),
    ];
    refuses(&MockApi::start([]), &cases).await;
}

#[tokio::test]
async fn it_refuses_malformed_histories() {
    let call = || assistant([json!({"type": "tool_use", "id": "t", "name": "look", "input": {}})]);
    let result = || json!({"type": "tool_result", "tool_use_id": "t", "content": "Found"});
    let text = |text| json!({"type": "text", "text": text});
    let silent = json!({"type": "tool_result", "tool_use_id": "t", "is_error": true});
    let search = json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}});
    let after_hi = |rest: &[Value]| json!({"messages": ([&[user("Hi")], rest].concat())});
    let cases = [
        (after_hi(&[call(), user("Next")]), "without `tool_result`"),
        (after_hi(&[assistant("Hello"), user([result()])]), "unexpected"),
        (after_hi(&[call(), user([text("Here"), result()])]), "come first"),
        (after_hi(&[call(), user([result(), result()])]), "repeated"),
        (after_hi(&[call(), user([result()]), call(), user([result()])]), "unique"),
        (after_hi(&[call(), user([silent])]), "non-empty"),
        (after_hi(&[assistant([text(""), text("Hello")]), user("Next")]), "non-empty"),
        (after_hi(&[user(" ")]), "non-empty"),
        (after_hi(&[assistant("Hello")]), "prefill"),
        (after_hi(&[assistant([search]), user("Next")]), "without a result"),
        (json!({"messages": []}), "at least one"),
    ];
    refuses(&MockApi::start([]), &cases).await;
}

#[tokio::test]
async fn it_binds_thinking_to_all_that_came_before() {
    let api = MockApi::with(|_| Reply::new().thinking("Hm.").text("Hello"));
    let reply = send(&api, &json!({})).await.unwrap();
    let history =
        |first, reply: &Value| json!([user(first), assistant(reply.clone()), user("Next")]);
    let (same, mut altered) = (history("Hi", &reply), reply.clone());
    altered[0]["thinking"] = "Other.".into();
    let cases = [
        (json!({"messages": same, "system": "New"}), "different conversation"),
        (json!({"messages": same, "tools": []}), "different conversation"),
        (json!({"messages": history("Edited", &reply)}), "different conversation"),
        (json!({"messages": history("Hi", &altered)}), "Invalid `signature`"),
    ];
    refuses(&api, &cases).await;
    for harmless in [
        json!({"messages": same, "max_tokens": 9, "tool_choice": {"type": "none"}}),
        json!({"messages": same, "system": "New", "model": "claude-sonnet-5"}),
        json!({"messages": history("Edited", &json!([reply[1]]))}),
    ] {
        send(&api, &harmless).await.unwrap();
    }
}

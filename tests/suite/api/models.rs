//! The model list, the form of a request for each model, and prices.

use countersign::{api::ErrorKind, model::Usage};
use serde_json::{Value, json};

use super::Probe;
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

fn page(page: &Value) -> Reply {
    Reply::raw(200, "application/json", page.to_string())
}

async fn listed(api: &MockApi) -> Vec<String> {
    let models = Probe::new(api.url(), "").client.models().await.unwrap();
    models.into_iter().map(|model| model.id).collect()
}

async fn body(config: &str, choice: &str) -> Value {
    let api = MockApi::start([Reply::say("Hi")]);
    Probe::new(api.url(), config).choosing(choice).ask().await.0.unwrap();
    (*api.request(0).body).clone()
}

#[tokio::test]
async fn the_list_is_read_to_its_last_page() {
    let api = MockApi::start([]);
    let models = Probe::new(api.url(), "").client.models().await.unwrap();
    assert_eq!((models.len(), models[0].name.as_str()), (20, "claude opus 5 6"));
    let deprecated: Vec<_> = models.iter().filter(|it| it.deprecated).map(|it| &it.id).collect();
    assert_eq!(deprecated, ["claude-opus-4-5-20251101"]);

    let stuck = json!({"data": [{"id": "b"}, {"name": "no id"}], "has_more": true, "last_id": "b"});
    let empty = json!({"data": [], "has_more": true, "last_id": "a"});
    assert_eq!(
        listed(&MockApi::start([]).listing([&empty, &stuck, &stuck].map(page))).await,
        ["b"]
    );
}

#[tokio::test]
async fn a_missing_list_is_empty_and_a_refused_one_is_an_error() {
    let missing = MockApi::start([]).listing([Reply::raw(404, "text/html", "<p>Not found")]);
    assert_eq!(listed(&missing).await.len(), 0);

    let api = MockApi::start([]).listing([Reply::http_error(401, "authentication_error", "No")]);
    assert_eq!(
        Probe::new(api.url(), "").client.models().await.unwrap_err().kind,
        ErrorKind::Unauthenticated
    );
}

/// The mock has a table of its own, and refuses what a model would.
#[tokio::test]
async fn every_model_accepts_every_mix_of_settings() {
    let api = MockApi::with(|_| Reply::say("Hi"));
    let models = listed(&api).await;
    // No list says whether a model takes a forced choice, so a new one has a test of its own.
    for model in models.iter().map(|id| id.replace("claude-future-9", "local")) {
        let mut probe = Probe::new(api.url(), &format!("model = '{model}'"));
        for thinking in [true, false] {
            for (effort, max_tokens) in [("low", Some(500)), ("xhigh", None), ("max", Some(8000))] {
                for choice in ["auto", "any", "none", "look"] {
                    probe = probe.choosing(choice);
                    let config = &mut probe.config;
                    (config.thinking, config.max_tokens) = (thinking, max_tokens);
                    config.effort = serde_json::from_value(effort.into()).unwrap();
                    config.parallel_calls = max_tokens.is_some();
                    let outcome = probe.ask().await.0;
                    outcome.unwrap_or_else(|why| {
                        panic!("{model} {thinking} {effort} {choice}: {why}")
                    });
                }
            }
        }
    }
}

#[tokio::test]
async fn settings_go_out_in_the_nearest_form_that_the_model_takes() {
    let shown = json!({"type": "adaptive", "display": "summarized"});
    let budget = json!({"type": "enabled", "budget_tokens": 32_000});
    let forms = [
        ("claude-sonnet-5-6", true, shown.clone(), json!("xhigh"), 64_000),
        ("claude-sonnet-5-6", false, shown.clone(), json!("xhigh"), 64_000),
        ("claude-sonnet-5-5", false, json!({"type": "between_tools"}), json!("high"), 64_000),
        ("claude-sonnet-5", false, json!({"type": "disabled"}), json!("xhigh"), 64_000),
        ("claude-opus-4-6", true, shown.clone(), json!("high"), 64_000),
        ("claude-haiku-4-5", true, budget, Value::Null, 64_000),
        ("claude-future-9", true, shown, json!("xhigh"), 64_000),
        ("local", true, Value::Null, Value::Null, 8192),
    ];
    for (model, thinks, thinking, effort, max_tokens) in forms {
        let body =
            body(&format!("model = '{model}'\nthinking = {thinks}\neffort = 'xhigh'"), "auto")
                .await;
        let sent = (&body["thinking"], &body["output_config"]["effort"], &body["max_tokens"]);
        assert_eq!(sent, (&thinking, &effort, &json!(max_tokens)), "{model}");
        assert_eq!(body["cache_control"], json!({"type": "ephemeral"}));
    }
    assert_eq!(body("max_tokens = 999999", "auto").await["max_tokens"], 128_000);
}

#[tokio::test]
async fn a_choice_is_forced_only_where_the_model_allows_it() {
    let (old, single) = ("model = 'claude-haiku-4-5'", "parallel_calls = false");
    let choices = [
        (old, "any", json!({"type": "any"})),
        (old, "look", json!({"type": "tool", "name": "look"})),
        ("", "look", json!({"type": "auto"})),
        (single, "auto", json!({"type": "auto", "disable_parallel_tool_use": true})),
        (single, "none", json!({"type": "none"})),
    ];
    for (config, choice, expected) in choices {
        assert_eq!(body(config, choice).await["tool_choice"], expected);
    }
}

#[test]
fn a_model_that_turns_out_to_refuse_a_forced_choice_is_instructed() {
    let api =
        MockApi::start([Reply::new().call("check_inventory", json!({})), Reply::say("Done.")]);
    let args = ["run", "--model", "claude-future-9", "--tool-choice", "any", "Stock?"];
    Desk::new().api(api.url()).run(&args).exits(0).says("Done.");
    assert_eq!(api.take_violations().len(), 1);
    assert!(api.request(1).prompt().contains("must call"));
}

#[test]
fn a_budget_for_thinking_is_left_out_while_a_forced_call_is_answered() {
    let api =
        MockApi::start([Reply::new().call("check_inventory", json!({})), Reply::say("Done.")]);
    let args = ["run", "--model", "claude-haiku-4-5", "--tool-choice", "check_inventory", "Stock?"];
    Desk::new().api(api.url()).run(&args).exits(0);
    assert_eq!(api.request(1).body["tool_choice"], json!({"type": "auto"}));
    assert_eq!(api.request(1).body.get("thinking"), None);
}

#[test]
fn costs_are_exact_and_the_configuration_overrides_them() {
    let api = MockApi::start([]);
    let own = "prices.local = { input = 1, output = 2 }
               prices.claude-opus-5 = { input = 0.1, output = 0.2, cache_write = 0, cache_read = 0 }";
    let client = Probe::new(api.url(), own).client;
    let cost = |model, usage| client.cost(model, &usage).map(|cost| cost.to_string());
    let usage = Usage {
        input_tokens: 1000,
        output_tokens: 100,
        cache_creation_input_tokens: 2000,
        cache_read_input_tokens: 10_000,
        web_search_requests: 0,
    };
    let costs = [
        ("claude-sonnet-5-6", Some("0.009")),
        ("claude-opus-5-6", Some("0.018")),
        ("claude-haiku-5-5", Some("0.0005")),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", Some("0.005")),
        ("anthropic/claude-sonnet-4.6", Some("0.015")),
        ("claude-opus-5", Some("0.00012")),
        ("local", Some("0.0047")),
        ("claude-opus-5-7", None),
    ];
    for (model, expected) in costs {
        assert_eq!(cost(model, usage).as_deref(), expected, "{model}");
    }
    let searched = Usage { web_search_requests: 2, ..usage };
    assert_eq!(cost("claude-sonnet-5-6", searched).unwrap(), "0.029");
    let prompt = |input_tokens| Usage { input_tokens, ..Usage::default() };
    assert_eq!(cost("claude-haiku-5-5", prompt(100_000)).unwrap(), "0.01");
    assert_eq!(cost("claude-haiku-5-5", prompt(200_000)).unwrap(), "0.1");
}

#[tokio::test]
async fn us_only_inference_costs_a_tenth_more() {
    let own_price = "prices.claude-sonnet-5-6 = { input = 1, output = 5 }";
    for (config, geo, expected) in
        [("", "global", "0.2"), ("", "us", "0.22"), (own_price, "us", "0.11")]
    {
        let reply = Reply::say("Hi").usage(99_995, 1).set_usage_field("inference_geo", json!(geo));
        let api = MockApi::start([reply]);
        let cost = Probe::new(api.url(), config).ask().await.0.unwrap().cost;
        assert_eq!(cost.unwrap().to_string(), expected, "{config} {geo}");
    }
}

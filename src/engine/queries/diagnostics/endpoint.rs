//! Trying the endpoint, the key and the model.

use serde_json::{Value, json};

use crate::{
    api::{Client, Endpoint, Message, Reply, Request, Role},
    config::{Config, Home},
    model::{
        Masked,
        block::{text_block, texts, tool_uses},
    },
    net::Net,
};

pub async fn check_endpoint(
    home: &Home,
    config: &Config,
    model: Option<&String>,
    is_live: bool,
    report_warning: impl Fn(String),
) -> Vec<(&'static str, Result<String, String>)> {
    let endpoint = match Endpoint::find_endpoint(config, home) {
        Ok(Some(endpoint)) => endpoint,
        Ok(None) => {
            let remedy = "there is none. Set ANTHROPIC_API_KEY, or api_key_command in the \
                          configuration; for a local server or a gateway, set ANTHROPIC_BASE_URL";
            return vec![("key", Err(remedy.into()))];
        }
        Err(error) => return vec![("endpoint", Err(error.to_string()))],
    };
    let (label, provider) = (endpoint.label(), config.provider);
    let status = if endpoint.has_model_list() {
        format!("{label} answers")
    } else {
        let source = endpoint.key_source().unwrap_or("ANTHROPIC_CUSTOM_HEADERS");
        format!("{provider} at {label}, with a credential from {source}; no request was sent")
    };
    let client = Client::new(endpoint, config, Net::new(config.ca_file.clone()));
    let listed = match client.models().await {
        Ok(models) => models,
        Err(error) => return vec![("endpoint", Err(error.to_string()))],
    };
    let mut findings = vec![("endpoint", Ok(status))];
    let Some(model) = model else { return findings };
    client.list_provider_warnings(config, model).into_iter().for_each(report_warning);
    // An alias is listed under its dated name.
    let is_named = |id: &str| {
        id.strip_prefix(model).is_some_and(|rest| rest.is_empty() || rest.starts_with("-20"))
    };
    let finding = match listed.iter().find(|listed| is_named(&listed.id)) {
        Some(listed) if listed.deprecated => Ok(format!("{model}, which is deprecated")),
        Some(_) => Ok(model.into()),
        None if listed.is_empty() => Ok(format!(
            "{model} is not confirmed, as the endpoint lists none; `check --live` tries it"
        )),
        None => {
            let ids: Vec<_> = listed.iter().take(8).map(|listed| listed.id.as_str()).collect();
            Err(format!(
                "the endpoint does not list {model}. Set `model` to one such as {}",
                ids.join(", ")
            ))
        }
    };
    findings.push(("model", finding));
    if is_live {
        findings.push(("live", run_live_check(&client, config, model).await));
    }
    findings
}

/// Has the model call a made-up tool and repeat its result. None of the person's tools is offered.
async fn run_live_check(client: &Client, config: &Config, model: &str) -> Result<String, String> {
    let tools = [json!({
        "name": "get_check_number",
        "description": "Gives the number for a connection check.",
        "input_schema": {"type": "object", "properties": {}},
    })];
    let ask = async |messages: &[Message]| -> Result<Reply, String> {
        let system = "You are taking part in a connection check. Be brief.";
        let request = Request {
            tools: &tools,
            parallel_calls: false,
            max_tokens: Some(2048),
            effort: config.effort,
            thinking: config.thinking,
            ..Request::plain(model, system, messages)
        };
        client.send(&request, &mut |_| {}).await.map_err(|error| error.to_string())
    };
    let message = |role, content: Vec<Value>| Message::new(role, Masked::exempt_value(content));
    let question = "Call get_check_number, then tell me the number in digits.";
    let mut messages = vec![message(Role::User, vec![text_block(question)])];
    let first = ask(&messages).await?;

    let number = fastrand::u32(100..1000).to_string();
    let results: Vec<_> = tool_uses(&first.content)
        .map(|call| json!({"type": "tool_result", "tool_use_id": call["id"], "content": number}))
        .collect();
    if results.is_empty() {
        return Err(format!("{model} answered, but called no tool; choose a model that can"));
    }
    messages.extend([message(Role::Assistant, first.content), message(Role::User, results)]);
    let second = ask(&messages).await?;
    if !texts(&second.content).any(|text| text.contains(&number)) {
        return Err(format!(
            "{model} called the tool, but did not use its result; try another model"
        ));
    }
    let tokens = first.usage.get_token_count() + second.usage.get_token_count();
    Ok(format!("{model} called a tool and used its result, in {tokens} tokens"))
}

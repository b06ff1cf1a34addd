//! What the real service refuses in a request's headers, options and tools.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    history,
    models::Model,
    request::{Request, list},
};

pub type Checked = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use require;

pub fn check(request: &Request, model: &Model, resumes: bool) -> Checked {
    let body = &*request.body;
    require!(request.header("anthropic-version").is_some(), "anthropic-version is required");
    require!(
        request.header("authorization").is_none() || request.header("x-api-key").is_none(),
        "send authorization or x-api-key, not both"
    );
    only(
        body,
        "model max_tokens messages stream system tools tool_choice thinking output_config \
         stop_sequences cache_control metadata service_tier speed inference_geo container diagnostics",
    )?;
    require!(body["model"].is_string(), "model: Field required");
    require!(body["stream"] == true, "stream: this server only streams");
    require!(
        body["max_tokens"].as_u64().is_some_and(|max| (1..=model.max_tokens).contains(&max)),
        "max_tokens: must be from 1 to {}",
        model.max_tokens
    );
    list(&body["system"]).iter().try_for_each(history::block)?;
    require!(cache_markers(body) <= 4, "A maximum of 4 blocks with cache_control may be provided");
    thinking(body, model)?;
    tools(list(&body["tools"]))?;
    choice(request, model)?;
    history::check(body, model, resumes)
}

/// `fields` are separated by spaces.
pub fn only(object: &Value, fields: &str) -> Checked {
    for key in object.as_object().ok_or("Input should be an object")?.keys() {
        require!(
            fields.split(' ').any(|field| field == key),
            "{key}: Extra inputs are not permitted"
        );
    }
    Ok(())
}

pub fn is_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=128).contains(&name.len()) && name.bytes().all(allowed)
}

fn cache_markers(body: &Value) -> usize {
    let blocks = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let all = blocks.chain(list(&body["system"])).chain(list(&body["tools"])).chain([body]);
    all.filter(|item| item["cache_control"].is_object()).count()
}

fn thinking(body: &Value, model: &Model) -> Checked {
    let effort = body["output_config"]["effort"].as_str();
    if let Some(effort) = effort {
        require!(model.efforts.contains(&effort), "effort {effort} is not supported on this model");
    }
    let Some(thinking) = body.get("thinking") else { return Ok(()) };
    let kind = thinking["type"].as_str().unwrap_or_default();
    require!(model.thinking.contains(&kind), "thinking.type.{kind} is not supported on this model");
    match kind {
        "adaptive" => only(thinking, "type display"),
        "enabled" => {
            let room = 1024..body["max_tokens"].as_u64().unwrap_or_default();
            require!(
                thinking["budget_tokens"].as_u64().is_some_and(|budget| room.contains(&budget)),
                "thinking.budget_tokens must be 1024 or more, and below max_tokens"
            );
            only(thinking, "type display budget_tokens")
        }
        _ => {
            let capped = model.binds || body["model"] == "claude-opus-5";
            require!(
                !(capped && matches!(effort, Some("xhigh" | "max"))),
                "thinking.type.{kind} takes an effort up to high"
            );
            only(thinking, "type")
        }
    }
}

fn tools(tools: &[Value]) -> Checked {
    let mut names = HashSet::new();
    for tool in tools {
        let name = tool["name"].as_str().unwrap_or_default();
        require!(is_name(name), "tools: the name {name:?} should match ^[a-zA-Z0-9_-]{{1,128}}$");
        require!(names.insert(name), "tools: Tool names must be unique: {name}");
        require!(
            tool["defer_loading"] != true || tool.get("cache_control").is_none(),
            "tools.{name}: a tool with defer_loading cannot have cache_control"
        );
        if tool.get("type").is_some_and(|kind| kind != "custom") {
            continue;
        }
        only(
            tool,
            "type name description input_schema strict input_examples defer_loading \
             allowed_callers cache_control eager_input_streaming",
        )?;
        let schema = &tool["input_schema"];
        require!(schema["type"] == "object", "tools.{name}.input_schema.type should be 'object'");
        require!(
            ["oneOf", "anyOf", "allOf"].iter().all(|word| schema.get(word).is_none()),
            "tools.{name}.input_schema does not support oneOf, allOf, or anyOf at the top level"
        );
        for key in schema["properties"].as_object().into_iter().flat_map(|map| map.keys()) {
            require!(
                key.len() <= 64 && is_name(&key.replace('.', "_")),
                "tools.{name}.input_schema: Property keys should match ^[a-zA-Z0-9_.-]{{1,64}}$"
            );
        }
        if tool["strict"] == true {
            strict(schema).map_err(|why| format!("tools.{name}: in a strict schema, {why}"))?;
        }
    }
    require!(
        tools.is_empty() || tools.iter().any(|tool| tool["defer_loading"] != true),
        "tools: At least one tool must have defer_loading=false"
    );
    Ok(())
}

fn strict(schema: &Value) -> Checked {
    require!(
        schema["type"] != "object" || schema["additionalProperties"] == false,
        "additionalProperties must be false"
    );
    let unsupported = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength \
         nullable oneOf not if patternProperties propertyNames";
    for word in unsupported.split(' ') {
        require!(schema.get(word).is_none(), "{word} is not supported");
    }
    let formats = "date-time time date duration email hostname uri ipv4 ipv6 uuid";
    if let Some(format) = schema["format"].as_str() {
        require!(formats.split(' ').any(|it| it == format), "format {format} is not supported");
    }
    let properties = schema["properties"].as_object().into_iter().flat_map(|map| map.values());
    properties.chain(schema.get("items")).chain(list(&schema["anyOf"])).try_for_each(strict)
}

fn choice(request: &Request, model: &Model) -> Checked {
    let Some(choice) = request.body.get("tool_choice") else { return Ok(()) };
    let names = request.tool_names();
    require!(!names.is_empty(), "tool_choice may only be specified while providing tools");
    match choice["type"].as_str() {
        Some("none") => return only(choice, "type"),
        Some("auto") => return only(choice, "type disable_parallel_tool_use"),
        Some("any") => only(choice, "type disable_parallel_tool_use")?,
        Some("tool") => {
            only(choice, "type name disable_parallel_tool_use")?;
            require!(names.iter().any(|name| choice["name"] == *name), "tool_choice: no such tool");
            let mut tools = list(&request.body["tools"]).iter();
            require!(
                !tools.any(|tool| tool["name"] == choice["name"] && tool["defer_loading"] == true),
                "tool_choice: a deferred tool cannot be forced"
            );
        }
        _ => return Err("tool_choice.type is not known".into()),
    }
    require!(
        model.forced_choice,
        "tool_choice: type \"tool\" and \"any\" are not supported for this model."
    );
    require!(
        request.body["thinking"]["type"] != "enabled",
        "Thinking may not be enabled when tool_choice forces tool use."
    );
    Ok(())
}

//! Each provider's request, compared with the official Python SDK's in the same environment.

use std::{collections::BTreeMap, path::Path, process::Command};

use serde_json::json;

use super::{
    profiles::{create_profile_desk, start_oauth_api, write_credentials},
    providers::{
        BEDROCK_MODEL, create_cloud_desk, create_service_account, send_message, start_cloud_api,
    },
};
use crate::support::{
    api::{MockApi, Request},
    desk::{Desk, Running},
};

const TOOL: &str = "tools.echo = { description = 'Echoes.', command = ['cat'] }";

/// The headers that a server acts on. A signature is reduced to its key and scope.
fn get_significant_headers(request: &Request) -> BTreeMap<&str, &str> {
    let incidental =
        ["user-agent", "accept-encoding", "connection", "content-length", "x-amz-date"];
    let headers = request.headers.iter().map(|(name, value)| {
        (name.as_str(), value.to_str().unwrap().split(", SignedHeaders").next().unwrap())
    });
    headers
        .filter(|(name, _)| !incidental.contains(name) && !name.starts_with("x-stainless"))
        .collect()
}

/// Has the SDK send the same message, and botocore verify the signature of `actual` if it has one.
fn send_with_sdk(
    api: &MockApi,
    desk: &Desk,
    client: &str,
    model: &str,
    actual: &Request,
) -> Request {
    let headers: BTreeMap<_, _> = actual
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
        .collect();
    let input = json!({
        "client": client, "model": model, "url": format!("{}{}", api.url(), actual.path),
        "headers": headers, "body": str::from_utf8(&actual.raw_body).unwrap(),
    });
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(root.join("target/ci/anthropic/bin/python"));
    command.arg(root.join("tests/suite/api/sdk_client.py")).arg(input.to_string());
    command.env_clear().envs(desk.environment()).current_dir(desk.home());
    Running::start(&mut command).finish().exits(0).says("Hello");
    api.requests().pop().unwrap()
}

fn assert_same_request(actual: &Request, expected: &Request) {
    assert_eq!(actual.path, expected.path);
    assert_eq!(get_significant_headers(actual), get_significant_headers(expected));
    assert_eq!(actual.body, expected.body);
}

fn assert_parity(provider: &str, client: &str, model: &str, configure: fn(&MockApi, Desk) -> Desk) {
    let api = start_cloud_api();
    let config = format!("model = '{model}'\neffort = 'low'\n{TOOL}");
    let desk = configure(&api, create_cloud_desk(&api, provider, &config));
    let actual = send_message(&api, &desk);
    assert_same_request(&actual, &send_with_sdk(&api, &desk, client, model, &actual));
}

fn set_aws_keys(desk: Desk) -> Desk {
    (desk.env("AWS_ACCESS_KEY_ID", "DUMMYID").env("AWS_SECRET_ACCESS_KEY", "dummy-secret"))
        .env("AWS_SESSION_TOKEN", "dummy-session")
}

#[test]
#[ignore = "needs the SDK that .ci/install installs"]
fn bedrock_requests_match() {
    assert_parity("bedrock", "AnthropicBedrock", BEDROCK_MODEL, |_, desk| set_aws_keys(desk));
    let arn = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc123";
    assert_parity("bedrock", "AnthropicBedrock", arn, |_, desk| desk);
    assert_parity("bedrock", "AnthropicBedrock", BEDROCK_MODEL, |_, desk| {
        (desk.env("AWS_BEARER_TOKEN_BEDROCK", "dummy-token"))
            .env("ANTHROPIC_CUSTOM_HEADERS", "anthropic-beta: one, two\nx-team: support")
    });
}

#[test]
#[ignore = "needs the SDK that .ci/install installs"]
fn bedrock_mantle_requests_match() {
    assert_parity(
        "bedrock",
        "AnthropicBedrockMantle",
        "anthropic.claude-haiku-4-5",
        |api, desk| {
            set_aws_keys(desk)
                .env("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", format!("{}/anthropic", api.url()))
        },
    );
}

#[test]
#[ignore = "needs the SDK that .ci/install installs"]
fn vertex_requests_match() {
    assert_parity("vertex", "AnthropicVertex", "claude-haiku-4-5@20251001", |api, desk| {
        (desk.file("key.json", create_service_account(api).to_string()))
            .env("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
    });
}

#[test]
#[ignore = "needs the SDK that .ci/install installs"]
fn foundry_requests_match() {
    assert_parity("foundry", "AnthropicFoundry", "claude-sonnet-5-6", |_, desk| {
        desk.env("ANTHROPIC_FOUNDRY_API_KEY", "dummy-foundry-key")
    });
}

/// Compares the token grant as well. `reset` undoes a rotation before the SDK runs.
fn assert_oauth_parity(api: &MockApi, desk: &Desk, reset: impl FnOnce()) {
    let mut actual = send_message(api, desk);
    reset();
    let mut expected = send_with_sdk(api, desk, "Anthropic", "claude-sonnet-5-6", &actual);
    let tokens = [&mut actual, &mut expected].map(|it| it.headers.remove("authorization").unwrap());
    assert_eq!(tokens, ["Bearer access-1", "Bearer access-2"]);
    assert_same_request(&actual, &expected);

    let [actual, mut expected] = api.list_other_requests().try_into().unwrap();
    if let Some(token) = std::sync::Arc::make_mut(&mut expected.body).get_mut("refresh_token") {
        *token = "refresh-0".into();
    }
    assert_same_request(&actual, &expected);
}

#[test]
#[ignore = "needs the SDK that .ci/install installs"]
fn profile_requests_match() {
    let api = start_oauth_api();
    let desk = create_profile_desk(&api, -1);
    assert_oauth_parity(&api, &desk, || write_credentials(&desk, "refresh-1", -1));
}

#[test]
#[ignore = "needs the SDK that .ci/install installs"]
fn federation_requests_match() {
    let api = start_oauth_api();
    let desk = (Desk::with_config(TOOL).offline().api(api.url()).env("HTTPS_PROXY", api.url()))
        .env("ANTHROPIC_FEDERATION_RULE_ID", "rule")
        .env("ANTHROPIC_ORGANIZATION_ID", "organization")
        .env("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
        .env("ANTHROPIC_IDENTITY_TOKEN", "a.b.c");
    assert_oauth_parity(&api, &desk, || ());
}

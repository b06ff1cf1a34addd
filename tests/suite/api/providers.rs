//! Bedrock, Vertex AI and Foundry. Every credential source is a file or the loopback API.

use aws_lc_rs::{encoding::AsDer, rsa};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::caching::list_breakpoints;
use crate::support::{
    api::{MockApi, Reply, Request, encode_aws_frame},
    desk::{Desk, KEY},
};

pub const BEDROCK_MODEL: &str = "eu.anthropic.claude-haiku-4-5-20251001-v1:0";
const FAR_FUTURE: &str = "2099-01-01T00:00:00Z";

/// Answers messages, Google's token endpoint, and the metadata services of AWS and Google.
pub fn start_cloud_api() -> MockApi {
    MockApi::with(|_| Reply::say("Hello").usage(99_995, 1)).serve_other_paths(|request| {
        let create_aws_credentials = |id: &str| {
            json!({
                "Code": "Success", "AccessKeyId": id, "SecretAccessKey": "secret",
                "Token": "session-token", "Expiration": FAR_FUTURE,
            })
        };
        let create_token = |token| json!({"access_token": token, "expires_in": 3600});
        let body = match request.path.as_str() {
            "/latest/api/token" => return Reply::raw(200, "text/plain", "imds-token"),
            "/latest/meta-data/iam/security-credentials/" => {
                return Reply::raw(200, "text/plain", "role");
            }
            "/latest/meta-data/iam/security-credentials/role" => create_aws_credentials("INSTANCE"),
            "/" => return create_sts_response(),
            "/container" => create_aws_credentials("CONTAINER"),
            "/token" => create_token("file-token"),
            "/computeMetadata/v1/instance/service-accounts/default/token" => {
                create_token("instance-token")
            }
            _ => return Reply::from_json(400, &json!({"error": "invalid_grant"})),
        };
        Reply::from_json(200, &body)
    })
}

fn create_sts_response() -> Reply {
    let action = "AssumeRoleWithWebIdentity";
    let xml = format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{action}</AccessKeyId>\
         <SecretAccessKey>secret</SecretAccessKey><SessionToken>session-token</SessionToken>\
         <Expiration>{FAR_FUTURE}</Expiration></Credentials></{action}Result></{action}Response>"
    );
    Reply::raw(200, "text/xml", xml)
}

/// `ANTHROPIC_API_KEY` stays set, to show that it is not sent. The proxy is the loopback API too,
/// so that no default address can be reached.
pub fn create_cloud_desk(api: &MockApi, provider: &str, config: &str) -> Desk {
    let (url, address) = (api.url(), api.url().trim_start_matches("http://"));
    let desk = Desk::with_config(&format!("provider = '{provider}'\n{config}"))
        .env("HTTPS_PROXY", url)
        .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
        .env("AWS_ENDPOINT_URL_STS", url)
        .env("GCE_METADATA_HOST", address)
        .env("GCE_METADATA_IP", address);
    match provider {
        "bedrock" => desk.env("ANTHROPIC_BEDROCK_BASE_URL", url).env("AWS_REGION", "eu-west-1"),
        "vertex" => (desk.env("ANTHROPIC_VERTEX_BASE_URL", format!("{url}/v1")))
            .env("CLOUD_ML_REGION", "global")
            .env("ANTHROPIC_VERTEX_PROJECT_ID", "shop-1"),
        _ => desk.env("ANTHROPIC_FOUNDRY_BASE_URL", format!("{url}/anthropic/")),
    }
}

pub fn create_service_account(api: &MockApi) -> Value {
    let key = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
    let key = BASE64_STANDARD.encode(key.as_ref());
    json!({
        "type": "service_account", "project_id": "from-file", "client_email": "desk@example.com",
        "private_key": format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"),
        "token_uri": format!("{}/token", api.url()),
    })
}

pub fn send_message(api: &MockApi, desk: &Desk) -> Request {
    desk.run(&["run", "Hi"]).exits(0).says("Hello");
    let request = api.requests().pop().unwrap();
    assert!(request.headers.values().all(|value| !value.to_str().unwrap().contains(KEY)));
    request
}

#[test]
fn bedrock_runs_a_tool_loop_without_the_features_that_it_lacks() {
    let api = start_cloud_api();
    api.push(Reply::new().thinking("Look.").call("echo", json!({"text": "退款"})));
    let config = format!(
        "model = '{BEDROCK_MODEL}'\nweb_search = true
         tools.echo = {{ description = 'Echoes.', risk = 'low', command = ['cat'], input_schema.properties.text.type = 'string' }}"
    );
    let desk = create_cloud_desk(&api, "bedrock", &config).env("AWS_BEARER_TOKEN_BEDROCK", "token");
    let request = send_message(&api, &desk);
    assert_eq!(request.header("authorization"), Some("Bearer token"));
    assert!(request.results()[0].text.contains("退款"));
    assert_eq!(list_breakpoints(&request.body), ["/tools/0", "/system/0", "/messages/2/content/0"]);
}

#[test]
fn the_aws_credential_chain_is_read_in_the_order_of_the_sdk() {
    let api = start_cloud_api();
    let assert_signed_by = |desk: &Desk, key_id: &str, region: &str| {
        let request = send_message(&api, desk);
        let authorization = request.header("authorization").unwrap();
        assert!(authorization.contains(&format!("Credential={key_id}/")), "{authorization}");
        assert!(authorization.contains(&format!("/{region}/bedrock/")), "{authorization}");
    };
    let desk = create_cloud_desk(&api, "bedrock", "");
    assert_signed_by(&desk, "INSTANCE", "eu-west-1");
    let desk = desk.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/container", api.url()));
    assert_signed_by(&desk, "CONTAINER", "eu-west-1");

    let output = json!({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "secret"});
    let desk = (desk.env("AWS_PROFILE", "work").env("AWS_REGION", ""))
        .file("output.json", output.to_string())
        .file(
            ".aws/config",
            "[profile work]\nregion = us-west-2\ncredential_process = cat output.json",
        );
    assert_signed_by(&desk, "PROCESS", "us-west-2");
    let keys = "\u{feff}[work]\r\naws_access_key_id = FILE\r\naws_secret_access_key = secret\r\n";
    let desk = desk.file(".aws/credentials", keys);
    assert_signed_by(&desk, "FILE", "us-west-2");
    let desk = desk.env("AWS_ACCESS_KEY_ID", "VARIABLE").env("AWS_SECRET_ACCESS_KEY", "secret");
    assert_signed_by(&desk, "VARIABLE", "us-west-2");
}

#[test]
fn a_role_is_assumed_with_a_web_identity() {
    let api = start_cloud_api();
    let desk = (create_cloud_desk(&api, "bedrock", "").file("identity", "a.b.c"))
        .env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/desk")
        .env("AWS_WEB_IDENTITY_TOKEN_FILE", "identity");
    let request = send_message(&api, &desk);
    assert!(request.header("authorization").unwrap().contains("=AssumeRoleWithWebIdentity/"));
    assert_eq!(request.header("x-amz-security-token"), Some("session-token"));
}

#[test]
fn a_failing_credential_source_does_not_fall_back_to_the_instance() {
    let api = start_cloud_api();
    let aws = create_cloud_desk(&api, "bedrock", "");
    aws.write(".aws/config", "[default]\ncredential_process = false");
    aws.run(&["run", "Hi"]).exits(2).says("credential process failed");
    aws.env("AWS_PROFILE", "misspelt").run(&["run", "Hi"]).exits(2).says("AWS_PROFILE");

    let google =
        create_cloud_desk(&api, "vertex", "").env("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    google.run(&["run", "Hi"]).exits(2).says("does not exist");
    google.write("key.json", r#"{"type": "service_account", "private_key": ["hush"]}"#);
    assert!(!google.run(&["run", "Hi"]).exits(2).says("key.json").stderr.contains("hush"));
    assert_eq!((api.requests().len(), api.list_other_requests().len()), (0, 0));
}

#[test]
fn bedrock_errors_are_classified_and_hide_the_session_token() {
    let api = start_cloud_api();
    let create_exception = |name, message: &str| {
        let headers = [(":message-type", "exception"), (":exception-type", name)];
        let frame = encode_aws_frame(&headers, &json!({"message": message}).to_string());
        Reply::raw(200, "application/vnd.amazon.eventstream", frame)
    };
    let expired = Reply::from_json(403, &json!({"message": "Expired"}));
    api.push(expired.header("x-amzn-errortype", "ExpiredTokenException:http://internal"));
    api.push(create_exception("throttlingException", "Too many tokens"));
    let desk = create_cloud_desk(&api, "bedrock", "");
    desk.run(&["run", "Hi"]).exits(0).says("rate limit").says("Hello");
    let credential_requests = api.list_other_requests().into_iter();
    assert_eq!(credential_requests.filter(|it| it.path.ends_with("/role")).count(), 2);

    api.push(create_exception("validationException", "x-amz-security-token:session-token"));
    desk.run(&["run", "Hi"]).exits(1).says("refused").says("x-amz-security-token:[hidden]");

    let mut corrupt = encode_aws_frame(&[(":event-type", "chunk")], "{\"bytes\": \"e30=\"}");
    corrupt[20] ^= 1;
    api.push(Reply::raw(200, "application/vnd.amazon.eventstream", corrupt));
    desk.run(&["run", "Hi"]).exits(1).says("wrong checksum");
}

#[test]
fn application_default_credentials_are_read_in_the_order_of_the_sdk() {
    let api = start_cloud_api();
    let desk = create_cloud_desk(&api, "vertex", "");
    assert_eq!(send_message(&api, &desk).header("authorization"), Some("Bearer instance-token"));

    let login = json!({
        "type": "authorized_user", "client_id": "id", "client_secret": "secret",
        "refresh_token": "refresh", "token_uri": format!("{}/token", api.url()),
    });
    desk.write(".config/gcloud/application_default_credentials.json", login.to_string());
    assert_eq!(send_message(&api, &desk).header("authorization"), Some("Bearer file-token"));
    assert_eq!(api.list_other_requests().pop().unwrap().body["refresh_token"], "refresh");

    let federation = json!({
        "type": "external_account", "audience": "//iam.example/pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{}/token", api.url()), "credential_source": {"file": "identity"},
    });
    let desk = (desk.file("identity", "a.b.c").file("key.json", federation.to_string()))
        .env("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    assert_eq!(send_message(&api, &desk).header("authorization"), Some("Bearer file-token"));
    let grant = api.list_other_requests().pop().unwrap().raw_body;
    assert!(str::from_utf8(&grant).unwrap().contains("a.b.c"));

    let desk = (desk.file("key.json", create_service_account(&api).to_string()))
        .env("ANTHROPIC_VERTEX_PROJECT_ID", "");
    assert!(send_message(&api, &desk).path.starts_with("/v1/projects/from-file/"));
    let grant = api.list_other_requests().pop().unwrap().raw_body;
    assert!(str::from_utf8(&grant).unwrap().contains("assertion=eyJ"));
}

#[test]
fn foundry_takes_an_entra_token_and_a_deployment_name() {
    let api = start_cloud_api();
    let config = "model = 'claude-future-9'
        deployments.claude-future-9 = 'claude-opus-5-6'
        api_key_command = ['echo', 'eyJhbGci.claims.signature']";
    let request = send_message(&api, &create_cloud_desk(&api, "foundry", config));
    assert_eq!(request.header("authorization"), Some("Bearer eyJhbGci.claims.signature"));
    assert_eq!(
        (request.header("api-key"), &request.body["thinking"]["type"]),
        (None, &json!("adaptive"))
    );
}

#[test]
fn regional_endpoints_cost_a_tenth_more() {
    let api = start_cloud_api();
    let cases = [
        ("bedrock", "global.anthropic.claude-sonnet-5-5", "global", 0.2),
        ("bedrock", "us.anthropic.claude-sonnet-5-5", "global", 0.22),
        ("vertex", "claude-sonnet-5-5", "global", 0.2),
        ("vertex", "claude-sonnet-5-5", "europe-west1", 0.22),
    ];
    for (provider, model, region, expected) in cases {
        let desk = create_cloud_desk(&api, provider, "").env("CLOUD_ML_REGION", region);
        desk.write("in.csv", "id\nA1\n");
        let args = [
            "batch", "in.csv", "--prompt", "{{ id }}", "--out", "out.csv", "--json", "--model",
            model,
        ];
        let end = desk.run(&args).exits(0).lines().pop().unwrap();
        assert_eq!(
            end["cost"].to_string().trim_matches('"'),
            expected.to_string(),
            "{model} {region}"
        );
    }
}

#[test]
fn a_missing_or_malformed_provider_setting_is_named_and_nothing_is_sent() {
    let api = start_cloud_api();
    let cases = [
        ("bedrock", "AWS_REGION", "", "AWS_REGION"),
        ("bedrock", "AWS_EC2_METADATA_DISABLED", "true", "AWS_BEARER_TOKEN_BEDROCK"),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", "sk-ant-dummy", "never sent to Amazon Bedrock"),
        ("vertex", "CLOUD_ML_REGION", "", "CLOUD_ML_REGION"),
        ("vertex", "CLOUD_ML_REGION", "localhost/", "letters, digits and hyphens"),
        ("vertex", "ANTHROPIC_VERTEX_PROJECT_ID", "", "ANTHROPIC_VERTEX_PROJECT_ID"),
        ("foundry", "ANTHROPIC_FOUNDRY_API_KEY", "", "ANTHROPIC_FOUNDRY_API_KEY"),
        ("foundry", "ANTHROPIC_FOUNDRY_RESOURCE", "shop", "not both"),
        ("foundry", "ANTHROPIC_CUSTOM_HEADERS", "x-api-key: sk-ant-dummy", "never sent"),
    ];
    for (provider, name, value, expected) in cases {
        let desk = create_cloud_desk(&api, provider, "").env(name, value);
        desk.run(&["run", "Hi"]).exits(2).says(expected);
    }
    assert!(api.requests().is_empty());
}

#[test]
fn check_loads_the_credential_and_reports_what_the_provider_lacks() {
    let api = start_cloud_api();
    let desk = create_cloud_desk(&api, "bedrock", "web_search = true");
    let ran = desk.run(&["check"]).exits(0).says("Amazon Bedrock at").says("no request was sent");
    ran.says("web_search is ignored").says("global.anthropic.claude-sonnet-5-6");
    desk.run(&["check", "--model", "arn:aws:bedrock:profile/abc"]).exits(0).says("[deployments]");
    desk.env("AWS_EC2_METADATA_DISABLED", "true").run(&["check"]).exits(1).says("AWS_PROFILE");
    assert!(api.requests().is_empty());
}

#[test]
fn an_attached_image_may_be_as_large_as_the_provider_allows() {
    let api = start_cloud_api();
    let pixels = crate::privacy::media::make_png_chunk(*b"IDAT", &vec![0; 4_500_000]);
    let image = [&b"\x89PNG\r\n\x1a\n"[..], &pixels].concat();
    let args = ["run", "--attach", "scan.png", "Hi"];
    create_cloud_desk(&api, "bedrock", "")
        .file("scan.png", &image)
        .run(&args)
        .exits(1)
        .says("3.9 MB");
    assert!(api.requests().is_empty());
    Desk::new().api(api.url()).file("scan.png", &image).run(&args).exits(0);
}

//! Error responses of Anthropic, cloud providers and gateways, and the kind that each maps to.

use countersign::api::ErrorKind;
use serde_json::{Value, json};

use super::Probe;
use crate::support::api::{MockApi, Reply};

fn create_coded_error(code: &str) -> Value {
    let error =
        json!({"type": "invalid_request_error", "message": "No", "details": {"error_code": code}});
    json!({"type": "error", "error": error})
}

fn create_worded_error(message: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "message": message}})
}

/// Each error is scripted once, so a retry fails the test.
async fn assert_kind(expected: ErrorKind, errors: &[(u16, Value)]) {
    for (status, body) in errors {
        let api = MockApi::start([Reply::from_json(*status, body)]);
        let error = Probe::new(api.url(), "").ask().await.0.unwrap_err();
        assert_eq!(error.kind, expected, "{status} {body}: {error}");
    }
}

#[tokio::test]
async fn context_overflow_is_recognized_by_code_or_wording() {
    let wordings = [
        "prompt is too long: 9 tokens > 8 maximum",
        "Input is too long for requested model.",
        "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000",
        "This model's maximum context length is 8192 tokens.",
        "Your input exceeds the context window of this model.",
        "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        "the request exceeds the available context size, try increasing it",
        "litellm.ContextWindowExceededError: try a shorter one",
        "Your request exceeded model token limit: 262144",
    ];
    assert_kind(ErrorKind::TooLong, &wordings.map(|it| (400, create_worded_error(it)))).await;
    let upstream = json!({"raw": create_worded_error("prompt is too long").to_string()});
    let errors = [
        (400, create_coded_error("request_json_values_limit_exceeded")),
        (400, json!({"error": {"type": "exceed_context_size_error", "message": "No"}})),
        (400, json!({"error": {"code": "context_length_exceeded", "message": "No"}})),
        (
            400,
            json!([{"error": {"status": "FAILED_PRECONDITION", "message": "Prompt is too long"}}]),
        ),
        (400, json!({"error": {"message": "Provider returned error", "metadata": upstream}})),
        (422, json!({"detail": "Prompt too long"})),
        (500, create_worded_error("upstream: prompt is too long")),
        (413, json!("")),
        (200, create_worded_error("prompt is too long")),
    ];
    assert_kind(ErrorKind::TooLong, &errors).await;
}

#[tokio::test]
async fn account_errors_are_recognized_by_code_or_wording() {
    let codes = [
        "organization_on_hold",
        "inference_geo_required",
        "cmek_key_disabled",
        "workspace_policy_violation",
        "user_profile_required",
        "baa_confirmation_required",
        "claude_code_key_creator_not_member",
        "region_not_supported",
    ];
    assert_kind(ErrorKind::Account, &codes.map(|code| (400, create_coded_error(code)))).await;
    let errors = [
        (429, create_coded_error("enforced_spend_limit_reached")),
        (429, json!({"error": {"type": "budget_exceeded", "message": "No"}})),
        (429, json!({"error": {"code": "insufficient_quota", "message": "No"}})),
        (401, create_worded_error("ExceededBudget: User=7 over budget. Spend=5.1, Budget=5")),
        (400, create_worded_error("Your credit balance is too low")),
        (400, create_worded_error("You have reached your specified API usage limits.")),
        (400, create_worded_error("This organization has been disabled.")),
        (400, json!({"message": "The provided model identifier is invalid."})),
        (402, json!({})),
        (403, json!({})),
        (404, json!({})),
    ];
    assert_kind(ErrorKind::Account, &errors).await;
}

#[tokio::test]
async fn a_code_outranks_wording_and_content_errors_are_not_account_errors() {
    let mut misleading = create_coded_error("image_dimensions_too_large");
    misleading["error"]["message"] = "Input is too large".into();
    let errors = [
        (400, misleading),
        (400, create_coded_error("media_processing_failed")),
        (400, create_coded_error("a_future_code")),
        (400, create_coded_error("invalid_thinking_budget")),
        (400, create_coded_error("provider_error")),
        (403, json!({"error": {"code": "content_policy_violation", "message": "No"}})),
    ];
    assert_kind(ErrorKind::Invalid, &errors).await;
    let bound = create_worded_error("The block is bound to a different conversation");
    assert_kind(ErrorKind::ThinkingRefused, &[(400, bound)]).await;
    assert_kind(ErrorKind::Setup, &[(200, json!({"choices": []}))]).await;
}

#[tokio::test]
async fn transient_errors_that_resemble_permanent_ones_are_retried() {
    let errors = [
        (429, json!({"message": "Too many tokens, please wait before trying again."})),
        (429, create_worded_error("Input tokens per minute exceeded. Reduce the prompt length.")),
        (429, json!({"error": {"status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded"}})),
        (503, create_coded_error("cmek_key_unreachable")),
        (400, create_coded_error("request_body_timeout")),
        (200, json!({"error": {"type": "overloaded_error", "message": "Busy"}})),
    ];
    for (status, body) in errors {
        let error = Reply::from_json(status, &body).header("retry-after-ms", "1");
        let api = MockApi::start([error, Reply::say("Hi")]);
        Probe::new(api.url(), "").ask().await.0.unwrap_or_else(|error| panic!("{body}: {error}"));
    }
}

#[tokio::test]
async fn an_error_event_is_classified_like_a_response() {
    let events = [
        ("invalid_request_error", "Blocked", ErrorKind::Invalid),
        ("billing_error", "No", ErrorKind::Account),
        ("request_too_large", "No", ErrorKind::TooLong),
        ("api_error", "Input is too long for requested model.", ErrorKind::TooLong),
    ];
    for (error_type, message, expected) in events {
        let api = MockApi::start([Reply::say("Hi").error(error_type, message)]);
        assert_eq!(Probe::new(api.url(), "").ask().await.0.unwrap_err().kind, expected);
    }
}

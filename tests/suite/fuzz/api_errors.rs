use countersign::api::{ErrorBody, ErrorKind, classify_error, infer_status};
use fastrand::Rng;

use super::{Fuzzer, samples, text};

const SAMPLES: &[&str] = &[
    r#"{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long"},"request_id":"r"}"#,
    r#"[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","details":{"error_code":"spend_limit"}}}]"#,
    r#"{"__type":"ThrottlingException","Message":"Slow down"}"#,
    r#"{"detail":[{"loc":["body",0],"msg":"missing","input":{}}]}"#,
    r#"{"error":{"code":"503","param":"tools","metadata":{"raw":"context window"}}}"#,
    "\u{feff}<html><TITLE lang=en>502 Bad İ Gateway</title></html>",
];
const TOKENS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    ",",
    ":",
    "<",
    ">",
    "<title",
    "\n",
    "\\n",
    " ",
    "null",
    "99999",
    "İ",
    "退",
    "\\ud83d",
    "\"error\":",
    "thinking",
    "signature",
    "budget exceeded",
    "exceeds",
    "billing",
];

fn check_classification(bytes: &[u8], random: &mut Rng) {
    let body = ErrorBody::parse_body(&text(bytes));
    assert!(body.message.chars().count() <= 501 && !body.message.contains(['\r', '\n']));
    assert!((400..600).contains(&infer_status(&body)));

    let status = random.u16(200..600);
    let class = classify_error(status, &body);
    // No wording makes a redirect or a malformed success retryable.
    assert!(status >= 400 || class.kind == ErrorKind::Setup, "{status} is {:?}", class.kind);
    assert_ne!(classify_error(429, &body).kind, ErrorKind::TooLong);
    // A server's failure is never blamed on the key or on the content.
    let kind = classify_error(random.u16(500..600), &body).kind;
    assert!([ErrorKind::Other, ErrorKind::Account, ErrorKind::TooLong].contains(&kind), "{kind:?}");
}

#[test]
fn any_error_body_has_a_short_message_and_a_class_that_fits_its_status() {
    let (samples, check) = (samples(SAMPLES), check_classification);
    Fuzzer { cases: 1000, samples, tokens: TOKENS, changes: 5, run_bytes: 3000, check }.run();
}

use countersign::{auth::parse_token_response, config::Secrets};
use fastrand::Rng;
use jiff::Timestamp;
use reqwest::header::HeaderValue;

use super::{Fuzzer, samples};

const SAMPLES: &[&str] = &[
    r#"{"access_token":"at-7f3a91c2d4e5","token_type":"Bearer","expires_in":3600,"refresh_token":"rt-55aa66bb77cc"}"#,
    r#"{"access_token":"at-7f3a91c2d4e5","expires_in":"90.5"}"#,
    r#"{"error":"invalid_client","error_description":"Wrong secret","message":"Try again"}"#,
];
const TOKENS: &[&str] = &[
    "{", "}", "[", "\"", ",", " ", "\\r\\n", "\\u0000", "\\ud83d", "é", "-", ".", "0", "9", "e18",
    "e308", "e-9", "inf", "NaN", "null",
];

fn check_response(bytes: &[u8], random: &mut Rng) {
    let (secrets, requested_at) = (Secrets::default(), Timestamp::from_second(1 << 31).unwrap());
    let status = random.choice([200, 200, 200, 302, 400, 500]).unwrap();
    match parse_token_response(status, bytes, requested_at, &secrets) {
        Ok(tokens) => {
            let token = &tokens.access_token;
            assert_eq!(status, 200);
            assert!(!token.is_empty() && HeaderValue::try_from(token).is_ok(), "{token:?}");
            assert!(token.len() < 12 || !secrets.redact(token).contains(token), "{token:?}");
            assert!(!tokens.is_expired(Timestamp::UNIX_EPOCH));
            assert!(!tokens.is_expired(Timestamp::MAX) || tokens.needs_renewal(Timestamp::MAX));
        }
        Err(error) => {
            let message = error.to_string();
            assert!(message.chars().count() < 500 && !message.contains(['\r', '\n']), "{message}");
        }
    }
}

#[test]
fn a_token_fits_a_header_and_is_redacted() {
    let (samples, check) = (samples(SAMPLES), check_response);
    Fuzzer { cases: 1000, samples, tokens: TOKENS, changes: 4, run_bytes: 1000, check }.run();
}

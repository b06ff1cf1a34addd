//! One request to a token endpoint (RFC 6749, sections 3.2 and 5), for any grant.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;
use url::form_urlencoded;

use super::{
    error::{Error, Result},
    http::send_request,
    session::{Registration, Tokens},
};
use crate::{
    config::{ClientAuth, Secrets},
    net::Net,
    text::{first_chars, one_line},
};

const MAX_REASON_CHARS: usize = 300;

pub struct TokenRequest<'a> {
    pub net: &'a Net,
    pub secrets: &'a Secrets,
    pub client_secret: Option<&'a str>,
    /// `grant_type` and that grant's parameters.
    pub grant: &'a [(&'a str, &'a str)],
}

impl TokenRequest<'_> {
    /// If `registration.client_auth` is unset, sets it to the method that the server accepts.
    pub async fn fetch_tokens(&self, registration: &mut Registration) -> Result<Tokens> {
        let method = registration.client_auth.unwrap_or(ClientAuth::Basic);
        let result = self.send_with_method(registration, method).await;
        // Servers must accept Basic, but many read only the body. These errors consume no grant.
        let is_method_rejected = matches!(
            &result,
            Err(Error::TokenRejected { status: 400 | 401, code, .. })
                if ["", "invalid_client", "invalid_request"].contains(&code.as_str())
        );
        if is_method_rejected && registration.client_auth.is_none() && self.client_secret.is_some()
        {
            let tokens = self.send_with_method(registration, ClientAuth::Body).await?;
            registration.client_auth = Some(ClientAuth::Body);
            return Ok(tokens);
        }
        result
    }

    async fn send_with_method(
        &self,
        registration: &Registration,
        method: ClientAuth,
    ) -> Result<Tokens> {
        let mut builder = hyper::Request::post(&registration.token_url)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut fields = self.grant.to_vec();
        fields.extend(registration.resource.as_deref().map(|resource| ("resource", resource)));
        if let (Some(secret), ClientAuth::Basic) = (self.client_secret, method) {
            let credentials = encode_basic_credentials(&registration.client_id, secret);
            self.secrets.add_token(&credentials);
            builder = builder.header(AUTHORIZATION, format!("Basic {credentials}"));
        } else {
            fields.push(("client_id", &registration.client_id));
            fields.extend(self.client_secret.map(|secret| ("client_secret", secret)));
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = builder.body(body).ok().and_then(|request| request.try_into().ok());
        let request = request.ok_or_else(|| Error::Network {
            host: "the token endpoint".into(),
            cause: "its URL is not valid".into(),
        })?;

        let requested_at = Timestamp::now();
        let response = send_request(self.net, request).await?;
        parse_token_response(
            response.status().as_u16(),
            response.body(),
            requested_at,
            self.secrets,
        )
    }
}

fn encode_basic_credentials(client_id: &str, secret: &str) -> String {
    let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    BASE64_STANDARD.encode(format!("{}:{}", encode(client_id), encode(secret)))
}

/// Accepts what real servers send: no `token_type`, `expires_in` as a string, an error with status 200.
pub fn parse_token_response(
    status: u16,
    body: &[u8],
    requested_at: Timestamp,
    secrets: &Secrets,
) -> Result<Tokens> {
    let response: Value = serde_json::from_slice(body).unwrap_or_default();
    let get_text = |key: &str| response[key].as_str().filter(|text| !text.is_empty());
    let access_token = get_text("access_token")
        .filter(|token| status / 100 == 2 && token.bytes().all(|byte| byte.is_ascii_graphic()));
    let Some(access_token) = access_token else {
        let details: Vec<_> =
            ["error", "error_description", "message"].into_iter().filter_map(get_text).collect();
        let reason = match one_line(&secrets.redact(&details.join(": "))) {
            reason if reason.is_empty() => "the response has no valid access_token".into(),
            reason => first_chars(&reason, MAX_REASON_CHARS).into(),
        };
        let code = get_text("error").unwrap_or_default().into();
        return Err(Error::TokenRejected { status, code, reason });
    };
    let seconds = response["expires_in"].as_f64().or_else(|| get_text("expires_in")?.parse().ok());
    // Some servers send 0 for a token that does not expire.
    let lifetime = seconds
        .filter(|seconds| *seconds > 0.0)
        .and_then(|seconds| SignedDuration::try_from_secs_f64(seconds).ok());
    let refresh_token = get_text("refresh_token");
    refresh_token.into_iter().chain([access_token]).for_each(|token| secrets.add_token(token));
    Ok(Tokens::new(access_token.into(), refresh_token.map(Into::into), requested_at, lifetime))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_body(status: u16, body: &str) -> Result<Tokens> {
        parse_token_response(status, body.as_bytes(), Timestamp::UNIX_EPOCH, &Secrets::default())
    }

    #[test]
    fn the_lifetime_may_be_a_number_a_string_or_absent() {
        let later = Timestamp::UNIX_EPOCH + SignedDuration::from_secs(90);
        for (expires_in, is_expired) in
            [("90", true), ("90.0", true), ("\"90\"", true), ("null", false), ("0", false)]
        {
            let body = format!(r#"{{"access_token": "abcd", "expires_in": {expires_in}}}"#);
            assert_eq!(parse_body(200, &body).unwrap().is_expired(later), is_expired, "{body}");
        }
    }

    #[test]
    fn a_response_without_a_usable_token_is_an_error_that_quotes_no_token() {
        for (status, body, expected) in [
            (200, r#"{"error": "bad_code", "error_description": "Used."}"#, "bad_code: Used."),
            (200, r#"{"access_token": "a\r\nX-Header: abcd"}"#, "no valid access_token"),
            (500, r#"{"access_token": "abcd"}"#, "HTTP 500"),
            (302, "<html>abcd</html>", "HTTP 302"),
        ] {
            let message = parse_body(status, body).err().unwrap().to_string();
            assert!(message.contains(expected) && !message.contains("abcd"), "{message}");
        }
    }

    #[test]
    fn basic_credentials_are_form_encoded_first() {
        assert_eq!(encode_basic_credentials("a:b", "c d+"), BASE64_STANDARD.encode("a%3Ab:c+d%2B"));
    }
}

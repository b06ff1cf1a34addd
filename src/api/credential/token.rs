//! A key or an access token.

use jiff::Timestamp;
use secrecy::SecretString;

use crate::api::{base_url::unquoted, error::Error};

/// A token is replaced this long before it expires, as in the official SDK.
pub const REFRESH_MARGIN_SECONDS: i64 = 120;

#[derive(Clone)]
pub struct Token {
    pub secret: SecretString,
    /// Unix seconds.
    pub expires_at: Option<i64>,
}

impl Token {
    /// `source` names the origin of `text` in the error.
    pub fn parse_token(text: &str, source: &str) -> Result<Self, Error> {
        let key = unquoted(text);
        let key = key.strip_prefix("Bearer ").unwrap_or(key);
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::setup(format!(
                "The key from {source} is empty, or holds a space or another character that no key \
                 has. Copy it again."
            )));
        }
        Ok(Self { secret: key.into(), expires_at: None })
    }

    pub fn is_valid_for(&self, seconds: i64) -> bool {
        self.expires_at.is_none_or(|expires_at| Timestamp::now().as_second() + seconds < expires_at)
    }
}

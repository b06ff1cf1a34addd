//! Base URLs, as people type them.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::error::Error;

pub(super) const ANTHROPIC: &str = "https://api.anthropic.com";

/// An HTTP or HTTPS address to which a path is appended. It may hold a password or a token, so it
/// has no `Debug`, and no error quotes it.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct BaseUrl(Url);

impl BaseUrl {
    /// For the Messages API's own paths: a trailing `/v1` or `/v1/messages` is removed.
    pub fn parse(typed: &str) -> Result<Self, Error> {
        let mut base = Self::parse_verbatim(typed)?;
        let path = base.path();
        let path = path.strip_suffix("/v1/messages").or(path.strip_suffix("/v1")).unwrap_or(path);
        let path = path.to_owned();
        base.0.set_path(&path);
        Ok(base)
    }

    pub fn parse_verbatim(typed: &str) -> Result<Self, Error> {
        let bad = |why: &str| {
            let example = "Write it like https://gateway.example or http://localhost:8080";
            Error::setup(format!("The base URL {why}. {example}."))
        };
        let typed = unquoted(typed);
        if typed.starts_with("sk-") {
            return Err(bad("looks like a key"));
        }
        let parse =
            |text: &str| Url::parse(text).map_err(|why| bad(&format!("is not valid: {why}")));
        let mut url = if typed.contains(":/") {
            parse(typed)?
        } else {
            let plain = parse(&format!("http://{typed}"))?;
            if is_local(&plain) { plain } else { parse(&format!("https://{typed}"))? }
        };
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("is neither http nor https"));
        }
        url.set_fragment(None);
        Ok(Self(url))
    }

    /// `Url::join` would lose a gateway's path.
    pub fn append_path(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}{path}", self.path()));
        // Neither can fail on an HTTP address.
        let _ = (url.set_username(""), url.set_password(None));
        url
    }

    /// Without a user, a password or a query.
    pub fn label(&self) -> String {
        self.0.origin().ascii_serialization() + self.path()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The `Authorization` value for a user and password in the address.
    pub fn basic_auth(&self) -> Option<String> {
        let pair = format!("{}:{}", self.0.username(), self.0.password().unwrap_or_default());
        let bytes: Vec<u8> = percent_decode_str(&pair).collect();
        (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(bytes)))
    }

    /// The password and the query's values, as they are sent and as a server reads them.
    pub fn secrets(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let pairs = self.0.query().unwrap_or_default().split('&');
        let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let spellings = |text| [Cow::from(text), percent_decode_str(text).decode_utf8_lossy()];
        values.chain(self.0.password()).flat_map(spellings)
    }

    /// A proxy would read such a request, key and all, and then look for the server on its own machine.
    pub fn is_plain_and_local(&self) -> bool {
        self.0.scheme() == "http" && is_local(&self.0)
    }

    /// Whether a secret that is sent there is encrypted or stays on this machine.
    pub fn is_confidential(&self) -> bool {
        self.0.scheme() == "https" || is_local(&self.0)
    }

    fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// Without the spaces, quotes and byte-order mark that come along with a pasted value.
pub(super) fn unquoted(text: &str) -> &str {
    text.trim_matches(|mark: char| mark.is_whitespace() || matches!(mark, '"' | '\'' | '\u{feff}'))
}

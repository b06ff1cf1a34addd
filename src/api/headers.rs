//! Custom headers, and keeping credentials out of what is shown.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::{base_url::BaseUrl, error::Error};

/// Anything shorter is no secret, and hiding it would garble messages.
const MIN_SECRET_LENGTH: usize = 8;
const HIDDEN: &str = "[hidden]";

/// `ANTHROPIC_CUSTOM_HEADERS`: one `Name: value` a line.
pub(super) fn parse_custom_headers(text: &str) -> Result<HeaderMap, Error> {
    let header = |line: &str| {
        let (name, value) = line.split_once(':')?;
        Some((HeaderName::try_from(name.trim()).ok()?, create_sensitive_value(value.trim()).ok()?))
    };
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            header(line).ok_or_else(|| {
                Error::setup(format!(
                    "Line {number} of ANTHROPIC_CUSTOM_HEADERS is not a header. \
                     Write one `Name: value` on each line."
                ))
            })
        })
        .collect()
}

pub(super) fn create_sensitive_value(text: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::setup("A credential holds a control character. Copy it again."))?;
    value.set_sensitive(true);
    Ok(value)
}

/// `text` without the credentials that were sent, which some servers repeat in their errors.
pub(super) fn redact_secrets(text: &str, sent: &HeaderMap, base: &BaseUrl) -> String {
    hide_secrets(&hide_secrets(text, list_secrets(sent)), base.secrets())
}

/// Headers as text, one a line, with credentials hidden.
pub(super) fn format_head(first_line: &str, headers: &HeaderMap) -> String {
    headers.iter().fold(first_line.to_owned(), |head, (name, value)| {
        let private = ["cookie", "authorization", "api-key"];
        let hidden = value.is_sensitive() || private.iter().any(|end| name.as_str().ends_with(end));
        let value = if hidden { HIDDEN.into() } else { String::from_utf8_lossy(value.as_bytes()) };
        format!("{head}\n{name}: {value}")
    })
}

/// Each secret value without its scheme, such as `Bearer`.
pub(super) fn list_secrets(sent: &HeaderMap) -> impl Iterator<Item = &str> {
    let private =
        sent.iter().filter(|(name, value)| value.is_sensitive() && *name != "anthropic-beta");
    private.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next())
}

pub(super) fn hide_secrets(
    text: &str,
    secrets: impl IntoIterator<Item = impl AsRef<str>>,
) -> String {
    let secrets = secrets.into_iter().filter(|secret| secret.as_ref().len() >= MIN_SECRET_LENGTH);
    secrets.fold(text.into(), |text, secret| text.replace(secret.as_ref(), HIDDEN))
}

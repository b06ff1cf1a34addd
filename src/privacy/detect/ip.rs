//! IPv4 and IPv6 addresses, and the password in a URL.

use std::{net::IpAddr, ops::Range};

use super::label::last_word;
use crate::privacy::kind;

const MAX_ADDRESS_LENGTH: usize = 45;

pub fn find_ip_addresses(text: &str, mut found: impl FnMut(Range<usize>, &'static str)) {
    let (bytes, mut end) = (text.as_bytes(), 0);
    for separator in memchr::memchr2_iter(b'.', b':', bytes) {
        if separator < end {
            continue;
        }
        let is_version_6 = bytes[separator] == b':';
        if is_version_6 && let Some(password) = find_url_password(text, separator) {
            found(password, kind::PASSWORD);
        }
        let is_part = |byte: &&u8| match byte {
            b'0'..=b'9' | b'.' => true,
            _ => is_version_6 && (byte.is_ascii_hexdigit() || **byte == b':'),
        };
        let length = bytes[separator..].iter().take_while(is_part).count();
        end = separator + length;
        if !(".1.1.1".len()..MAX_ADDRESS_LENGTH).contains(&length)
            && !text[separator..end].starts_with("::")
        {
            // An IPv4 address may follow a colon, as in `ip:203.0.113.7`.
            end = if is_version_6 && length < MAX_ADDRESS_LENGTH { separator } else { end };
            continue;
        }
        let is_digit = |byte: &&u8| {
            if is_version_6 { byte.is_ascii_hexdigit() } else { byte.is_ascii_digit() }
        };
        let mut start =
            separator - bytes[..separator].iter().rev().take(5).take_while(is_digit).count();
        if bytes[..start].last().is_some_and(u8::is_ascii_alphabetic) && is_version_6
            || start == separator && !text[start..].starts_with("::")
        {
            // The colon belongs to a label.
            start = separator + 1;
        }
        let candidate = text[start..end].trim_end_matches('.');
        let candidate =
            candidate.strip_suffix(':').filter(|rest| !rest.ends_with(':')).unwrap_or(candidate);
        if is_personal_address(candidate) && !is_other_number(&text[..start], &text[end..]) {
            found(start..start + candidate.len(), kind::IP);
        } else if is_version_6 && candidate.contains('.') {
            end = separator;
        }
    }
}

fn is_personal_address(candidate: &str) -> bool {
    let count = |separator: u8| candidate.bytes().filter(|byte| *byte == separator).count();
    (count(b'.') == 3 || count(b':') == 7 || candidate.contains("::"))
        && candidate.contains(|c: char| c.is_ascii_digit())
        && candidate
            .parse::<IpAddr>()
            .is_ok_and(|address| !address.is_loopback() && !address.is_unspecified())
        && !candidate.starts_with("255.255.")
}

/// A version number, or part of a longer id.
fn is_other_number(before: &str, after: &str) -> bool {
    let word = last_word(before.trim_end_matches([' ', ':', '=', '"', '/']));
    ["v", "version", "firmware", "build", "release", "chrome", "section"]
        .iter()
        .any(|label| label.eq_ignore_ascii_case(word))
        || after.starts_with(|next: char| next.is_ascii_alphanumeric())
}

/// The password of `scheme://user:password@host`, where `colon` ends the scheme.
fn find_url_password(text: &str, colon: usize) -> Option<Range<usize>> {
    let rest = text[colon..].strip_prefix("://")?;
    let authority = rest.split(|c: char| c.is_whitespace() || matches!(c, '/' | '"')).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = colon + "://".len() + user.len() + 1;
    (password.contains(char::is_alphanumeric) && !password.starts_with("${"))
        .then_some(start..start + password.len())
}

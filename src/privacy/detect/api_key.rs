//! API keys, access tokens and private keys.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

const MIN_SECRET: usize = 16;
const MAX_PRIVATE_KEY: usize = 16 * 1024;
const PEM_OPENING: &str = "-----BEGIN ";
const PEM_KIND: &str = "PRIVATE KEY-----";

/// Issuers begin their keys with these.
const PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "rk_test_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxs-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "shpat_",
    "shpss_",
    "hf_",
    "npm_",
    "SG.",
    "eyJ",
];
/// What follows one of these, in any case, is a key, whatever it looks like.
const NAMES: &[&str] = &[
    "bearer",
    ": basic",
    "api_key",
    "api-key",
    "apikey",
    "api key",
    "secret_key",
    "secretkey",
    "secret_access_key",
    "client_secret",
    "clientsecret",
    "access_token",
    "accesstoken",
    "api_token",
    "auth_token",
    "auth-token",
    "refresh_token",
    "refreshtoken",
];

/// How those names end. Looking for these as they are is far quicker than ignoring case.
const ENDINGS: &[&str] =
    &["key", "Key", "KEY", "token", "Token", "TOKEN", "ecret", "ECRET", "earer", "Basic", "basic"];

static OPENINGS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(PREFIXES.iter().chain(ENDINGS).chain(&[PEM_OPENING]))
        .expect("a few short literals fit any automaton")
});

pub fn find_api_keys(text: &str, mut found: impl FnMut(Range<usize>)) {
    if text.len() < MIN_SECRET {
        return;
    }
    let mut done = 0;
    for hit in OPENINGS.find_iter(text) {
        let opening = &text[hit.range()];
        if hit.start() < done {
            continue;
        }
        let (range, is_key) = if opening == PEM_OPENING {
            let Some(end) = private_key_end(text, hit.end()) else { continue };
            (hit.start()..end, true)
        } else if hit.pattern().as_usize() >= PREFIXES.len() {
            if !ends_with_name(&text[..hit.end()]) {
                continue;
            }
            let value = text[hit.end()..].trim_start_matches(['"', '\'', ':', '=', ' ']);
            let start = text.len() - value.strip_prefix("is ").unwrap_or(value).len();
            let end = if start > hit.end() { token_end(text, start, b"_-.+/=~") } else { start };
            (start..end, is_random(&text[start..end]))
        } else if text[..hit.start()].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            continue;
        } else {
            let end = token_end(
                text,
                hit.end(),
                if matches!(opening, "SG." | "eyJ") { b"_-." } else { b"_-" },
            );
            (hit.start()..end, fits(opening, &text[hit.end()..end]))
        };
        done = range.end;
        if is_key {
            found(range);
        }
    }
}

fn ends_with_name(text: &str) -> bool {
    let ending = |len| text.get(text.len().checked_sub(len)?..);
    NAMES.iter().any(|name| ending(name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name)))
}

fn token_end(text: &str, start: usize, marks: &[u8]) -> usize {
    let len = text[start..]
        .bytes()
        .take_while(|b| b.is_ascii_alphanumeric() || marks.contains(b))
        .count();
    start + text[start..start + len].trim_end_matches('.').len()
}

/// Long, and not just words.
fn is_random(secret: &str) -> bool {
    let has = |class: fn(&u8) -> bool| secret.as_bytes().iter().any(class);
    secret.len() >= MIN_SECRET
        && (has(u8::is_ascii_digit) || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)))
}

fn fits(prefix: &str, rest: &str) -> bool {
    match prefix {
        "AKIA" | "ASIA" => {
            rest.len() == 16 && rest.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit())
        }
        // Any base64 of JSON begins so, such as a cursor. A signed token has three parts.
        "eyJ" => rest.matches('.').count() >= 2 && is_random(rest),
        "sk-" if rest.starts_with("ant-") || rest.starts_with("proj-") => rest.len() >= MIN_SECRET,
        "sk-" | "hf_" | "npm_" | "SG." => rest.len() >= 20 && is_random(rest),
        _ => rest.len() >= MIN_SECRET,
    }
}

/// The end of the closing line, or of the key's text if it was cut off.
fn private_key_end(text: &str, from: usize) -> Option<usize> {
    let bytes = &text.as_bytes()[from..text.len().min(from + MAX_PRIVATE_KEY)];
    let after_kind =
        |bytes: &[u8]| Some(memchr::memmem::find(bytes, PEM_KIND.as_bytes())? + PEM_KIND.len());
    let body = after_kind(&bytes[..bytes.len().min(32)])?;
    let in_body = |b: &&u8| b.is_ascii_alphanumeric() || b"+/=-:, \r\n".contains(b);
    let run = &bytes[body..body + bytes[body..].iter().take_while(in_body).count()];
    Some(from + body + after_kind(run).unwrap_or(run.len()))
}

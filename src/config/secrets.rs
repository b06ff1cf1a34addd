//! Telling secrets from harmless settings, and keeping them out of text.

use std::{
    borrow::Cow,
    fmt,
    ops::Range,
    path::Path,
    sync::{Arc, LazyLock, OnceLock, RwLock},
};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{Engine, prelude::BASE64_STANDARD};
use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::problem::At;
use crate::net;

/// A shorter secret could be part of an ordinary word, so it is replaced only where it stands alone.
const DISTINCTIVE_LENGTH: usize = 8;

/// The secret values of a configuration.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Each spelling of a secret, and what stands for it.
    forms: IndexMap<String, String>,
    finder: OnceLock<AhoCorasick>,
    /// The values given to `add_token`. All clones share them.
    tokens: Arc<RwLock<Option<Secrets>>>,
}

impl Secrets {
    /// Replaces each secret, also in its URL- and JSON-encoded forms, by `${NAME}`.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let tokens = self.tokens.read().expect("no holder of the lock panics");
        match tokens.as_ref().map(|tokens| tokens.redact(text)) {
            Some(Cow::Owned(text)) => self.redact_own_forms(&text).into_owned().into(),
            _ => self.redact_own_forms(text),
        }
    }

    /// Adds a credential that was obtained at run time, such as an OAuth token.
    pub fn add_token(&self, token: &str) {
        let mut tokens = self.tokens.write().expect("no holder of the lock panics");
        let tokens = tokens.get_or_insert_default();
        if can_be_told_from_data(token) && !tokens.forms.contains_key(token) {
            tokens.add(token, "${OAUTH_TOKEN}");
        }
    }

    fn redact_own_forms<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.find(text).map(|(range, placeholder)| (range, placeholder.into())))
    }

    /// The byte offset of the first secret in `text`.
    pub(super) fn find_first_secret(&self, text: &str) -> Option<usize> {
        self.find(text).next().map(|(range, _)| range.start)
    }

    /// Whether `name` denotes a credential and `value` contains a secret.
    pub fn is_credential(&self, name: &str, value: &str) -> bool {
        names_a_secret(name) && self.find(value).next().is_some()
    }

    /// The ranges of the secrets whose variable's name denotes a credential. Other secrets, such as
    /// an account id or a webhook URL, are redacted only as a precaution.
    pub fn find_credentials<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        self.find(text).filter_map(|(range, placeholder)| {
            names_a_secret(placeholder.trim_matches([':', '$', '{', '}', '@'])).then_some(range)
        })
    }

    /// Replaces each secret by as many stars as it has bytes, so that positions stay true.
    pub(super) fn blot<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.find(text).map(|(range, _)| stars(range)))
    }

    /// Takes note of a variable's value, unless it is plainly harmless.
    pub(super) fn note_variable(&mut self, at: &At, name: &str, value: &str) {
        let value = value.trim();
        let stand_in = format!("${{{name}}}");
        let has_password = self.note_passwords(value, &stand_in);
        let secret = if names_a_secret(name) || names_a_secret(at.name()) {
            can_be_told_from_data(value)
        } else {
            // Services name their credential headers in every way.
            let in_header = at.0.iter().any(|key| key == "headers") && value.len() >= 12;
            has_password || in_header || !is_harmless(value)
        };
        if !secret {
            return;
        }
        self.add(value, &stand_in);
        // A server that echoes a credential often drops its scheme.
        if let Some(("Bearer" | "Basic" | "Token", token)) = value.split_once(' ') {
            self.note_variable(at, name, token);
        }
        // Logs are cleaned a line at a time.
        for line in value.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE_LENGTH) {
            self.add(line, &stand_in);
        }
    }

    /// Takes note of a credential that is written into the file itself.
    pub(super) fn note_literal(&mut self, key: &str, value: &str) {
        let token = value.rsplit(' ').next().unwrap_or(value);
        // As in a request body of { key = "colour" }.
        let plain_data = || key == "key" && is_harmless(token);
        if names_a_secret(key)
            && can_be_told_from_data(token)
            && !token.contains(['{', '}'])
            && !plain_data()
        {
            self.add(token, "${SECRET}");
        }
    }

    /// Takes note of the password in a URL, and says whether there is one.
    pub(super) fn note_passwords(&mut self, url: &str, stand_in: &str) -> bool {
        let Ok(url) = url::Url::parse(url) else { return false };
        let in_query = url.query_pairs().filter(|(key, _)| names_a_secret(key));
        let mut passwords: Vec<_> = in_query.map(|(_, value)| value).collect();
        if let Some(password) = url.password() {
            self.add(&format!(":{password}@"), &format!(":{stand_in}@"));
            // How an HTTP client sends it, and so how a server echoes it.
            let pair: Vec<u8> =
                percent_decode_str(&format!("{}:{password}", url.username())).collect();
            self.add(&BASE64_STANDARD.encode(pair), stand_in);
            // As in postgres:postgres@…, the word is no secret outside the URL.
            if password != url.username() && password != url.path().trim_start_matches('/') {
                passwords
                    .extend([password.into(), percent_decode_str(password).decode_utf8_lossy()]);
            }
        }
        if url.password().is_none()
            && url.scheme().starts_with("http")
            && !url.username().is_empty()
        {
            // An API key as the user name, with an empty password.
            let pair: Vec<u8> = percent_decode_str(&format!("{}:", url.username())).collect();
            self.add(&BASE64_STANDARD.encode(pair), stand_in);
        }
        // In a template, braces stand for a value that comes from elsewhere.
        passwords.retain(|password| !password.contains("{{") && !password.contains("${"));
        for password in passwords.iter().filter(|password| can_be_told_from_data(password)) {
            self.add(password, stand_in);
        }
        url.password().is_some() || !passwords.is_empty()
    }

    fn add(&mut self, secret: &str, stand_in: &str) {
        let quoted = serde_json::Value::from(secret).to_string();
        let json = &quoted[1..quoted.len() - 1];
        for form in [
            secret.to_owned(),
            json.to_owned(),
            json.replace('/', "\\/"),
            // As the JSON encoders of Go, Java and .NET write it.
            json.replace('&', "\\u0026"),
            json.replace('&', "\\u0026").replace('=', "\\u003d"),
            json.replace('&', "\\u0026").replace('+', "\\u002B"),
            net::encode_component(secret),
            net::encode_path(secret),
            utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ] {
            self.forms.entry(form).or_insert_with(|| stand_in.into());
        }
        self.finder.take();
    }

    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        let finder = (!self.forms.is_empty()).then(|| {
            self.finder.get_or_init(|| {
                AhoCorasick::builder()
                    .match_kind(MatchKind::LeftmostLongest)
                    .build(self.forms.keys())
                    .expect("an environment is far smaller than the automaton's limits")
            })
        });
        let joined = |index: usize| {
            let pair = index.checked_sub(1).and_then(|before| text.as_bytes().get(before..=index));
            pair.is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
        };
        finder
            .into_iter()
            .flat_map(move |finder| finder.find_iter(text))
            .filter(move |hit| {
                hit.len() >= DISTINCTIVE_LENGTH || !(joined(hit.start()) || joined(hit.end()))
            })
            .map(|hit| (hit.range(), self.forms[hit.pattern().as_usize()].as_str()))
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

/// Stars out what looks like a credential in a line of a file, even one that does not parse.
pub(super) fn blot_credentials(line: &str) -> String {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"://[^:/@ ]*:(.+)@",
            r#"(?:password|secret|token|key)=([^ &"']+)"#,
            r#"(?:password|passwd|secret|token|key|authorization|cookie)["']? *[=:] *(?:"([^"]*)|'([^']*)|([^ ]+))"#,
            r#"bearer +([^ "']+)"#,
            r"(sk-[a-z0-9_-]{8,})",
        ];
        Regex::new(&format!("(?i){}", forms.join("|"))).expect("the pattern is valid")
    });
    let found =
        CREDENTIAL.captures_iter(line).filter_map(|found| found.iter().skip(1).flatten().next());
    let written_out = found.filter(|value| !value.as_str().contains("${"));
    replace(line, written_out.map(|value| stars(value.range()))).into_owned()
}

fn stars(range: Range<usize>) -> (Range<usize>, String) {
    (range.clone(), "*".repeat(range.len()))
}

fn replace(text: &str, changes: impl Iterator<Item = (Range<usize>, String)>) -> Cow<'_, str> {
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in changes {
        result.extend([&text[done..range.start], &replacement]);
        done = range.end;
    }
    if done == 0 { text.into() } else { (result + &text[done..]).into() }
}

/// `API_KEY`, `PGPASSWORD` and `Authorization` do; `TOKEN_FILE` and `AUTH_MODE` do not.
fn names_a_secret(name: &str) -> bool {
    const ENDINGS: [&str; 14] = [
        "key",
        "token",
        "secret",
        "password",
        "passwd",
        "pass",
        "passphrase",
        "_pw",
        "_pwd",
        "_pin",
        "auth",
        "authorization",
        "credential",
        "cookie",
    ];
    const SETTINGS: [&str; 16] = [
        "file",
        "path",
        "dir",
        "url",
        "host",
        "domain",
        "server",
        "endpoint",
        "port",
        "mode",
        "type",
        "user",
        "name",
        "project_key",
        "sort_key",
        "idempotency_key",
    ];
    let name = name.to_ascii_lowercase().replace('-', "_");
    let word_ends = name.match_indices('_').map(|(index, _)| index).chain([name.len()]);
    let mut prefixes = word_ends.map(|end| &name[..end]);
    !SETTINGS.iter().any(|setting| name.ends_with(setting))
        && prefixes.any(|prefix| ENDINGS.iter().any(|ending| prefix.ends_with(ending)))
}

/// Replacing `1`, `true` or `8080` wherever it occurs would falsify results.
fn can_be_told_from_data(value: &str) -> bool {
    let shortest = if value.bytes().all(|byte| byte.is_ascii_digit()) { 6 } else { 4 };
    value.len() >= shortest && !["true", "false", "none", "null"].contains(&&*value.to_lowercase())
}

/// Short values, ids, paths, and whatever is made of ordinary words and small numbers: a host, a region, a date.
fn is_harmless(value: &str) -> bool {
    let ordinary = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let one_case = !letters.chars().skip(1).any(char::is_uppercase)
            || !letters.contains(char::is_lowercase);
        let spelt =
            one_case && letters.chars().all(char::is_alphabetic) && letters.chars().count() <= 15;
        word.len() <= 3 || (spelt && word.len() - letters.len() <= 5)
    };
    // Base64 can start with a slash, so a path counts only if its folder is really there.
    let in_real_folder = || {
        let path = Path::new(value);
        path.is_absolute()
            && path.parent().is_some_and(|folder| folder.parent().is_some() && folder.exists())
    };
    value.len() < DISTINCTIVE_LENGTH
        || (value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_digit()))
        || value.split(|c: char| !c.is_alphanumeric()).all(ordinary)
        || in_real_folder()
}

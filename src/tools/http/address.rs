//! A URL template in which an argument can only fill its own place.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::parameters::format_value;
use crate::{
    net::{encode_component as encode, encode_path},
    template,
};

#[derive(Debug)]
pub struct Address {
    /// Starts with the scheme and the host, which are fixed.
    path: Vec<Piece>,
    /// The query's `name=value` pairs.
    pairs: Vec<Vec<Piece>>,
}

#[derive(Debug)]
enum Piece {
    Text(String),
    Variable {
        name: String,
        encoded: String,
    },
    /// A lone `{{ expression }}`.
    Argument(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    Filled,
    Named,
}

impl Address {
    /// The error is a message and a hint. Neither quotes a variable's value.
    pub fn parse(
        source: &str,
        env: &IndexMap<String, String>,
    ) -> Result<Self, (&'static str, &'static str)> {
        if source.contains("{%") || source.contains("{#") {
            return Err((
                "a URL takes only `{{ … }}`, and no blocks",
                "put optional arguments in `query`, where missing ones are left out",
            ));
        }
        let mut address = Self { path: Vec::new(), pairs: Vec::new() };
        let mut rest = source;
        while let Some((text, tail)) = rest.split_once("{{") {
            let (expression, after) =
                tail.split_once("}}").ok_or(("a `{{` is never closed", "close it with `}}`"))?;
            address.push_text(text);
            let expression = without_urlencode(expression);
            match expression.strip_prefix("_env.").and_then(|name| env.get_key_value(name)) {
                Some((name, value)) => address.push_variable(name, value, after),
                None => address.push(Piece::Argument(format!("{{{{ {expression} }}}}"))),
            }
            rest = after;
        }
        address.push_text(rest);

        let start = address.fixed_start();
        let has_arguments = address.path.iter().any(|piece| matches!(piece, Piece::Argument(_)));
        if has_arguments && !host_is_complete(&start) {
            return Err((
                "an argument here could change the host",
                "write the host out, or use `${VARIABLE}`, and put a `/` before the first argument",
            ));
        }
        if !Url::parse(&start).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(("this is not an HTTP URL", "start it with `https://` and a host"));
        }
        Ok(address)
    }

    fn push(&mut self, piece: Piece) {
        self.pairs.last_mut().unwrap_or(&mut self.path).push(piece);
    }

    fn push_text(&mut self, mut text: &str) {
        while let Some((before, after)) =
            text.split_once(if self.pairs.is_empty() { '?' } else { '&' })
        {
            self.push_text(before);
            self.pairs.push(Vec::new());
            text = after;
        }
        if !text.is_empty() {
            self.push(Piece::Text(text.into()));
        }
    }

    fn push_variable(&mut self, name: &str, value: &str, after: &str) {
        let start = self.fixed_start();
        let is_password = after.split(['/', '?']).next().is_some_and(|host| host.contains('@'));
        let encoded = if !self.pairs.is_empty() {
            encode(value)
        } else if host_is_complete(&start) {
            // As in a webhook's address, it may hold several segments.
            encode_path(value)
        } else if is_password && start.contains("://") {
            encode(value)
        } else if after.starts_with('/') {
            // People write a base URL with and without its last slash.
            value.trim_end_matches('/').into()
        } else {
            value.into()
        };
        self.push(Piece::Variable { name: name.into(), encoded });
    }

    /// All that comes before the first argument and the query.
    fn fixed_start(&self) -> String {
        self.path.iter().map_while(|piece| piece.fixed(Variables::Filled)).collect()
    }

    /// The URL, with `query` after its own pairs.
    pub fn fill(
        &self,
        context: &Value,
        query: &[(String, String)],
        variables: Variables,
    ) -> Result<String, String> {
        let mut url = self.fill_path(context, variables)?;
        let mut pairs = Vec::new();
        for pair in &self.pairs {
            pairs.extend(fill_pair(pair, context, variables)?);
        }
        pairs.extend(query.iter().map(|(name, value)| {
            // A name in place of a secret is only shown, and reads better as it is.
            let is_name = variables == Variables::Named && value.starts_with("${");
            format!("{}={}", encode(name), if is_name { value.clone() } else { encode(value) })
        }));
        for pair in pairs.iter().filter(|pair| !pair.is_empty()) {
            url.push(if url.contains('?') { '&' } else { '?' });
            url.push_str(pair);
        }
        Ok(url)
    }

    fn fill_path(&self, context: &Value, variables: Variables) -> Result<String, String> {
        let mut path = String::new();
        let mut places = Vec::new();
        for piece in &self.path {
            if let Piece::Argument(source) = piece {
                let value = value_of(source, context)?.filter(|value| !value.is_empty());
                let value =
                    value.ok_or_else(|| format!("{source} is in the URL's path and is empty"))?;
                places.push((source, path.len()));
                path.push_str(&encode(&value));
            }
            path.extend(piece.fixed(variables));
        }
        for (source, place) in places {
            let start = path[..place].rfind('/').map_or(0, |slash| slash + 1);
            let segment = path[start..].split('/').next().unwrap_or_default();
            // Some servers decode `%2F` and drop `;…` before they resolve dots.
            let segment = percent_decode_str(segment).decode_utf8_lossy();
            let mut parts = segment.split(['/', '\\']).filter_map(|part| part.split(';').next());
            if parts.any(|part| matches!(part, "." | "..")) {
                return Err(format!("{source} would lead out of its place in the URL's path"));
            }
        }
        Ok(path)
    }
}

impl Piece {
    fn fixed(&self, variables: Variables) -> Option<String> {
        match (self, variables) {
            (Self::Text(text), _) | (Self::Variable { encoded: text, .. }, Variables::Filled) => {
                Some(text.clone())
            }
            (Self::Variable { name, .. }, Variables::Named) => Some(format!("${{{name}}}")),
            (Self::Argument(_), _) => None,
        }
    }
}

/// `None` for `name={{ argument }}` when the argument was not given.
fn fill_pair(
    pair: &[Piece],
    context: &Value,
    variables: Variables,
) -> Result<Option<String>, String> {
    let mut text = String::new();
    for piece in pair {
        if let Piece::Argument(source) = piece {
            match value_of(source, context)? {
                Some(value) => text.push_str(&encode(&value)),
                None if pair.len() == 2 && text.ends_with('=') => return Ok(None),
                None => return Err(format!("{source} is needed in the URL's query")),
            }
        }
        text.extend(piece.fixed(variables));
    }
    Ok(Some(text))
}

fn value_of(source: &str, context: &Value) -> Result<Option<String>, String> {
    Ok(template::render_value(&source.into(), context)?.as_ref().and_then(format_value))
}

/// Values are always encoded, so the filter would encode them twice.
fn without_urlencode(expression: &str) -> &str {
    match expression.rsplit_once('|') {
        Some((value, filter)) if filter.trim() == "urlencode" => value.trim(),
        _ => expression.trim(),
    }
}

fn host_is_complete(start: &str) -> bool {
    // A URL parser skips any number of slashes before the host.
    start
        .split_once("://")
        .is_some_and(|(_, rest)| rest.trim_start_matches(['/', '\\']).contains(['/', '?']))
}

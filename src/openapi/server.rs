//! Finds the URL that an operation's path is appended to.

use serde_json::Value;
use url::Url;

use super::{
    document::{Document, iter_fields, iter_items},
    operation::Operation,
};
use crate::text::first_chars;

/// Accepts an HTTP URL, which may contain or start with a `${VARIABLE}`.
pub fn validate_base_url(text: &str) -> Result<String, &'static str> {
    let is_valid = if text.contains("${") {
        ["${", "http://", "https://"].iter().any(|prefix| text.starts_with(prefix))
    } else {
        parse_http_url(text).is_some()
    };
    if !is_valid || text.contains(['?', '#']) {
        return Err("give a URL such as https://api.example.com/v1, with no query");
    }
    Ok(text.trim_end_matches('/').into())
}

/// `None` also if the text has a brace, which the configuration would interpret.
pub fn parse_http_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    (!text.contains(['{', '}']) && !url.as_str().contains(['{', '}'])).then_some(url)
}

/// The first server, with its variables at their defaults. It may be relative or empty.
pub fn get_declared_server(document: &Document, operation: &Operation) -> String {
    let root = &document.root;
    if document.is_swagger() {
        let base_path = root["basePath"].as_str().unwrap_or_default().trim_start_matches('/');
        let schemes = operation.definition.get("schemes").unwrap_or(&root["schemes"]);
        let is_offered = |scheme: &str| iter_items(schemes).any(|it| it == scheme);
        let scheme = if is_offered("http") && !is_offered("https") { "http" } else { "https" };
        return match root["host"].as_str() {
            Some(host) if !host.is_empty() => format!("{scheme}://{host}/{base_path}"),
            _ => format!("/{base_path}"),
        };
    }
    let scopes = [operation.definition, operation.path_item, root];
    let server = scopes.iter().find_map(|scope| scope["servers"].get(0)).unwrap_or(&Value::Null);
    let mut url = server["url"].as_str().unwrap_or_default().to_owned();
    for (name, variable) in iter_fields(&server["variables"]).take(20) {
        let default = match &variable["default"] {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => continue,
        };
        url = first_chars(&url, 2000).replace(&format!("{{{name}}}"), first_chars(&default, 200));
    }
    if url.starts_with("//") { format!("https:{url}") } else { url }
}

pub fn resolve_server(declared: &str) -> Result<String, String> {
    let Some(mut url) = parse_http_url(declared) else {
        let excerpt = first_chars(declared, 200);
        return Err(format!("its server {excerpt:?} is not an absolute URL; give --base-url"));
    };
    url.set_query(None);
    url.set_fragment(None);
    Ok(url.as_str().trim_end_matches('/').into())
}

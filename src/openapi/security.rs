//! Converts security schemes to `${VARIABLE}` references and `[auth.NAME]` tables.

use heck::{ToShoutySnakeCase, ToSnakeCase};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{
    document::{Document, iter_fields, iter_items},
    operation::{Operation, UniqueNames, sanitize_name},
    prose::shorten_text,
    server::parse_http_url,
    tool::{ToolParts, is_http_token},
};
use crate::text::first_chars;

enum Scheme {
    Bearer,
    AuthorizationHeader,
    OAuth { token_url: String, authorization_url: Option<String> },
    Basic,
    Header(String),
    Cookie(String),
    Query(String),
}

#[derive(Clone)]
pub struct OAuthClient {
    pub name: String,
    pub token_url: String,
    pub authorization_url: Option<String>,
    pub client_id: String,
    pub client_secret: String,
    pub scopes: IndexSet<String>,
}

/// What the imported tools need in order to authenticate.
#[derive(Clone)]
pub struct Credentials {
    /// From the API's title, in snake case.
    prefix: String,
    /// Each environment variable, and what it holds.
    pub variables: IndexMap<String, String>,
    /// By the security scheme's name.
    pub clients: IndexMap<String, OAuthClient>,
    client_names: UniqueNames,
}

impl Credentials {
    pub fn new(document: &Document) -> Self {
        let title =
            sanitize_name(&shorten_text(&document.root["info"]["title"], 60)).to_lowercase();
        let words = title.split(['_', '-']).filter(|word| {
            word.starts_with(char::is_alphabetic)
                && !["the", "api", "rest", "openapi"].contains(word)
        });
        let prefix = words.take(2).collect::<Vec<_>>().join("_");
        Self {
            prefix: if prefix.is_empty() { "api".into() } else { prefix },
            variables: IndexMap::new(),
            clients: IndexMap::new(),
            client_names: UniqueNames::default(),
        }
    }

    /// Applies the preferred alternative among the operation's security requirements.
    pub fn add_security(
        &mut self,
        parts: &mut ToolParts,
        document: &Document,
        operation: &Operation,
        base_url: &mut String,
    ) -> Result<(), String> {
        let root = &document.root;
        let definitions = root.get("securityDefinitions");
        let definitions = definitions.unwrap_or(&root["components"]["securitySchemes"]);
        let requirements = operation.definition.get("security").unwrap_or(&root["security"]);
        let (mut alternatives, mut first_error) = (vec![], None);
        for requirement in iter_items(requirements).take(100) {
            let schemes = iter_fields(requirement).take(10).map(|(name, scopes)| {
                let definition = document.resolve_reference(&definitions[name])?;
                let scheme = parse_scheme(definition, base_url).ok_or_else(|| {
                    format!(
                        "its security scheme {:?} is undefined or unsupported",
                        first_chars(name, 100)
                    )
                })?;
                Ok((scheme, name, definition, scopes))
            });
            match schemes.collect::<Result<Vec<_>, String>>() {
                Ok(schemes) => alternatives.push(schemes),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        // An empty requirement allows anonymous access, which is the last resort.
        let preferred = alternatives.into_iter().min_by_key(|schemes| {
            let worst = schemes.iter().map(|(scheme, ..)| scheme.get_rank()).max();
            worst.unwrap_or(u8::MAX)
        });
        let Some(schemes) = preferred else { return first_error.map_or(Ok(()), Err) };
        let mut has_authorization = false;
        for (scheme, name, definition, scopes) in schemes {
            // A request has one Authorization header.
            if !matches!(scheme, Scheme::Header(_) | Scheme::Cookie(_) | Scheme::Query(_))
                && std::mem::replace(&mut has_authorization, true)
            {
                continue;
            }
            let description = shorten_text(&definition["description"], 200);
            let mut declare = |suffix: &str, meaning: &str| {
                self.declare_variable(suffix, format!("{meaning}. {description}").trim_end())
            };
            let (header, value) = match scheme {
                Scheme::Bearer => (
                    "Authorization".into(),
                    format!("Bearer {}", declare("token", "A bearer token")),
                ),
                Scheme::AuthorizationHeader => (
                    "Authorization".into(),
                    declare("authorization", "The whole Authorization header"),
                ),
                Scheme::Basic if base_url.contains("://") && !base_url.contains('@') => {
                    let user = declare("user", "The user name for Basic authentication");
                    let password = declare("password", "Its password");
                    *base_url = base_url.replacen("://", &format!("://{user}:{password}@"), 1);
                    continue;
                }
                Scheme::Basic => {
                    let token = declare("basic_token", "user:password in base64");
                    ("Authorization".into(), format!("Basic {token}"))
                }
                Scheme::Header(key) => {
                    let value = declare(&name_secret(&key), &format!("The {key} header"));
                    (key, value)
                }
                Scheme::Cookie(key) => {
                    let value = declare(&name_secret(&key), &format!("The {key} cookie"));
                    let earlier = parts.headers.get("Cookie").and_then(Value::as_str);
                    let earlier = earlier.map_or_default(|cookies| format!("{cookies}; "));
                    ("Cookie".into(), format!("{earlier}{key}={value}"))
                }
                Scheme::Query(key) => {
                    let value = declare(&name_secret(&key), &format!("The {key} query parameter"));
                    parts.query.insert(key, value.into());
                    continue;
                }
                Scheme::OAuth { token_url, authorization_url } => {
                    parts.auth = Some(self.add_client(name, token_url, authorization_url, scopes));
                    continue;
                }
            };
            parts.headers.insert(header, value.into());
        }
        Ok(())
    }

    /// Returns the reference, as in `${SHOP_TOKEN}`.
    pub fn declare_variable(&mut self, suffix: &str, meaning: &str) -> String {
        let name = format!("{}_{suffix}", self.prefix).to_shouty_snake_case();
        let reference = format!("${{{name}}}");
        self.variables.entry(name).or_insert_with(|| meaning.into());
        reference
    }

    /// Returns the client's name in `[auth]`.
    fn add_client(
        &mut self,
        scheme_name: &str,
        token_url: String,
        authorization_url: Option<String>,
        scopes: &Value,
    ) -> String {
        if !self.clients.contains_key(scheme_name) {
            let name = self.client_names.reserve_name(self.prefix.clone());
            let number = name.strip_prefix(&self.prefix).unwrap_or_default();
            let client = OAuthClient {
                client_id: self
                    .declare_variable(&format!("{number}_client_id"), "The OAuth client's id."),
                client_secret: self
                    .declare_variable(&format!("{number}_client_secret"), "Its secret."),
                scopes: IndexSet::new(),
                name,
                token_url,
                authorization_url,
            };
            self.clients.insert(scheme_name.into(), client);
        }
        let client = &mut self.clients[scheme_name];
        let scopes = iter_items(scopes).filter_map(Value::as_str).filter(|it| !it.contains('{'));
        client.scopes.extend(scopes.flat_map(str::split_whitespace).take(100).map(String::from));
        client.name.clone()
    }
}

impl Scheme {
    /// The lowest is preferred. A secret in a URL's query is last, because servers log it.
    fn get_rank(&self) -> u8 {
        match self {
            Self::Bearer => 0,
            Self::AuthorizationHeader => 1,
            Self::OAuth { .. } => 2,
            Self::Header(_) => 3,
            Self::Basic => 4,
            Self::Cookie(_) => 5,
            Self::Query(_) => 6,
        }
    }
}

fn parse_scheme(definition: &Value, base_url: &str) -> Option<Scheme> {
    let get_lowercase = |key: &str| definition[key].as_str().unwrap_or_default().to_lowercase();
    let key = definition["name"].as_str().filter(|name| is_http_token(name)).map(String::from);
    match (get_lowercase("type").as_str(), get_lowercase("scheme").as_str()) {
        ("basic", _) | ("http", "basic") => Some(Scheme::Basic),
        ("http", "bearer") | ("openidconnect", _) => Some(Scheme::Bearer),
        ("http", "digest" | "negotiate" | "ntlm") => None,
        ("http", _) => Some(Scheme::AuthorizationHeader),
        // The implicit and password flows are obsolete, so the user supplies their token.
        ("oauth2", _) => Some(parse_oauth_flow(definition, base_url).unwrap_or(Scheme::Bearer)),
        ("apikey", _) => match (get_lowercase("in").as_str(), get_lowercase("name").as_str()) {
            ("header", "authorization") => Some(Scheme::AuthorizationHeader),
            ("header", "host" | "content-length" | "transfer-encoding") => None,
            ("header", _) => key.map(Scheme::Header),
            ("cookie", _) => key.map(Scheme::Cookie),
            ("query", _) => key.map(Scheme::Query),
            _ => None,
        },
        _ => None,
    }
}

fn parse_oauth_flow(definition: &Value, base_url: &str) -> Option<Scheme> {
    let get_flow = |name: &str, swagger_name: &str| {
        definition["flows"].get(name).or((definition["flow"] == swagger_name).then_some(definition))
    };
    let get_url = |flow: &Value, key: &str| {
        let text = flow[key].as_str().filter(|text| !text.is_empty() && !text.contains('{'))?;
        let url = parse_http_url(text).or_else(|| parse_http_url(base_url)?.join(text).ok())?;
        parse_http_url(url.as_str()).filter(|url| url.fragment().is_none()).map(String::from)
    };
    if let Some(flow) = get_flow("clientCredentials", "application") {
        return Some(Scheme::OAuth {
            token_url: get_url(flow, "tokenUrl")?,
            authorization_url: None,
        });
    }
    let flow = get_flow("authorizationCode", "accessCode")?;
    let authorization_url = Some(get_url(flow, "authorizationUrl")?);
    Some(Scheme::OAuth { token_url: get_url(flow, "tokenUrl")?, authorization_url })
}

/// A variable's suffix for an API key. It ends in a word that marks the value as a secret.
fn name_secret(key: &str) -> String {
    let name = sanitize_name(key).to_snake_case();
    let name = name.strip_prefix("x_").unwrap_or(&name);
    let is_marked = ["_key", "token", "secret"].iter().any(|suffix| name.ends_with(suffix));
    format!("{name}{}", if is_marked { "" } else { "_key" })
}

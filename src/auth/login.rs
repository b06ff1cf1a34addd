//! The authorization-code flow with PKCE (RFC 6749, section 4.1; RFC 7636).

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use url::Url;

use super::{
    client::OAuthClient,
    discovery::Discovery,
    error::{Error, Result},
    redirect::{RedirectListener, find_parameter},
    session::{Registration, Session},
};
use crate::config::Auth;

/// A login that waits for the person to authorize it in a browser.
pub struct PendingLogin {
    client: OAuthClient,
    listener: RedirectListener,
    registration: Registration,
    scopes: Vec<String>,
    requires_issuer: bool,
    state: String,
    code_verifier: String,
    url: Url,
}

impl PendingLogin {
    /// Discovers and registers where needed. The stored session is unchanged until `redeem_code`.
    pub async fn start_login(client: &OAuthClient) -> Result<Self> {
        let auth = client.settings.as_deref();
        let session = client.read_session()?;
        let redirect_url = auth.and_then(|auth| auth.redirect_url.as_deref());
        let listener = RedirectListener::bind_socket(redirect_url).await?;
        let mut discovery = client.discover_endpoints(&session).await?;
        let scopes = select_scopes(auth, discovery.as_ref(), &session).await;
        let registration = match (auth, &mut discovery) {
            (Some(auth), found) => client.make_registration(auth, found.as_ref(), &session)?,
            (None, Some(discovery)) => discovery.register_client(&listener.url, &scopes).await?,
            (None, None) => unreachable!("a client with no settings has a server to discover"),
        };

        let endpoint = discovery.as_ref().map(Discovery::get_authorization_url);
        let endpoint = endpoint.or_else(|| auth?.authorization_url.as_deref()).unwrap_or_default();
        let mut url = Url::parse(endpoint).map_err(|error| {
            Error::Authorization(format!("the authorization URL is not valid: {error}"))
        })?;
        let (state, code_verifier) = (generate_nonce()?, generate_nonce()?);
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &registration.client_id)
            .append_pair("redirect_uri", &listener.url)
            .append_pair("state", &state)
            .append_pair("code_challenge", &compute_code_challenge(&code_verifier))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))))
            .extend_pairs(registration.resource.iter().map(|resource| ("resource", resource)))
            .extend_pairs(auth.into_iter().flat_map(Auth::list_extra_params));
        Ok(Self {
            client: client.clone(),
            requires_issuer: discovery.is_some_and(|it| it.requires_issuer_parameter()),
            listener,
            registration,
            scopes,
            state,
            code_verifier,
            url,
        })
    }

    /// The page on which the person authorizes the client.
    pub fn get_url(&self) -> &str {
        self.url.as_str()
    }

    /// Waits for a browser on this machine, and returns the query of its redirect.
    pub async fn receive_redirect(&self) -> Result<String> {
        self.listener.receive_query(&self.state).await
    }

    /// Exchanges the code in a redirect's `query` for tokens, and stores them.
    pub async fn redeem_code(mut self, query: &str) -> Result<()> {
        let issuer = self.registration.issuer.as_deref();
        let code = extract_code(query, &self.state, issuer, self.requires_issuer)
            .map_err(Error::Authorization)?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &self.listener.url),
            ("code_verifier", &self.code_verifier),
        ];
        let lock = self.client.file.acquire_lock().await?;
        let tokens = self.client.fetch_tokens(&mut self.registration, &grant).await?;
        lock.write_session(&Session {
            registration: Some(self.registration),
            tokens: Some(tokens),
            scopes: self.scopes,
            challenge: None,
        })
    }
}

/// The configured scopes, or else the server's defaults. A login after a challenge adds the
/// challenged scopes to those of the previous login.
async fn select_scopes(
    auth: Option<&Auth>,
    discovery: Option<&Discovery>,
    session: &Session,
) -> Vec<String> {
    let configured = auth.map_or_default(|auth| auth.scopes.clone());
    let Some(discovery) = discovery else { return configured };
    let base =
        if configured.is_empty() { discovery.select_default_scopes().await } else { configured };
    let mut scopes: IndexSet<_> = session.scopes.iter().cloned().chain(base).collect();
    scopes.extend(discovery.get_challenged_scopes().iter().cloned());
    if !scopes.is_empty() && discovery.supports_scope("offline_access") {
        scopes.insert("offline_access".into());
    }
    scopes.into_iter().collect()
}

/// Checks `state`, then `iss` (RFC 9207), and only then trusts the code or the error.
fn extract_code(
    query: &str,
    state: &str,
    issuer: Option<&str>,
    requires_issuer: bool,
) -> std::result::Result<String, String> {
    let get_parameter = |name| find_parameter(query, name);
    if get_parameter("state").as_deref() != Some(state) {
        return Err("the redirect's `state` does not belong to this login".into());
    }
    match (get_parameter("iss"), issuer) {
        (Some(received), Some(expected)) if received != expected => {
            return Err(format!("the redirect names the issuer {received}, not {expected}"));
        }
        (None, _) if requires_issuer => return Err("the redirect names no issuer".into()),
        _ => {}
    }
    if let Some(error) = get_parameter("error") {
        let description = get_parameter("error_description").map(|text| format!(" ({text})"));
        return Err(format!("the server answered {error}{}", description.unwrap_or_default()));
    }
    get_parameter("code").ok_or_else(|| "the redirect has no `code`".into())
}

fn generate_nonce() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Authorization(format!("no random numbers: {error}")))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn compute_code_challenge(code_verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(code_verifier))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_accepted_only_with_the_expected_state_and_issuer() {
        let issuer = Some("https://id.example");
        for (query, issuer, requires_issuer, expected) in [
            ("code=c%2F1&state=s", None, false, Ok("c/1")),
            ("code=c&state=s&iss=https://other.example", None, false, Ok("c")),
            ("code=c&state=s", issuer, false, Ok("c")),
            ("code=c&state=s&iss=https%3A%2F%2Fid.example", issuer, true, Ok("c")),
            ("code=c", None, false, Err("`state`")),
            ("code=c&state=t", None, false, Err("`state`")),
            ("code=c&state=s", issuer, true, Err("no issuer")),
            ("code=c&state=s&iss=https://id.example/", issuer, false, Err("names the issuer")),
            ("error=denied&state=s&iss=https://b.example", issuer, false, Err("names the issuer")),
            ("error=denied&error_description=No&state=s", None, false, Err("denied (No)")),
            ("state=s", None, false, Err("no `code`")),
        ] {
            match (extract_code(query, "s", issuer, requires_issuer), expected) {
                (Ok(code), Ok(expected)) => assert_eq!(code, expected),
                (Err(message), Err(expected)) => assert!(message.contains(expected), "{message}"),
                (actual, _) => panic!("{query}: {actual:?}"),
            }
        }
    }
}

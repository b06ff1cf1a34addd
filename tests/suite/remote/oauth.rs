//! OAuth for HTTP tools and MCP servers, against a scripted service with rotating tokens.

use std::{
    collections::HashMap,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::json;
use url::form_urlencoded;

use super::{
    browser::{Browser, log_in, run_login},
    fake::{Fake, NEW, offer},
    kit::Kit,
    servers::{approved, call, last_call, result},
    web::{Reply, Seen, Web},
};
use crate::support::desk::{Desk, Running, wait_until};

const SECRET: &str = "client-s3cret+/";

#[derive(Default)]
struct State {
    /// Only the tokens with this number are valid.
    generation: usize,
    is_access_revoked: bool,
    is_login_denied: bool,
    /// The token endpoint's reply, in place of tokens.
    token_error: Option<Reply>,
    reads_only_body: bool,
    scope: String,
}

struct Service {
    web: Web,
    state: Arc<Mutex<State>>,
}

fn parse_form(text: &str) -> HashMap<String, String> {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

impl State {
    fn reply_to(&mut self, seen: &Seen, mcp: &Fake) -> Reply {
        let origin = format!("http://{}", seen.header("host").unwrap());
        let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
        let authorization = seen.header("authorization").unwrap_or_default();
        let reply_json = |value: serde_json::Value| Reply::json(200, &value.to_string());
        match path {
            "/.well-known/oauth-protected-resource/mcp" => reply_json(json!({
                "resource": format!("{origin}/mcp"),
                "authorization_servers": [origin],
                "scopes_supported": ["read"],
            })),
            "/.well-known/oauth-authorization-server" => reply_json(json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
            })),
            "/register" => reply_json(json!({ "client_id": "issued", "redirect_uris": [] })),
            "/authorize" => {
                let query = parse_form(query);
                self.scope = query.get("scope").cloned().unwrap_or_default();
                let answer = if self.is_login_denied { "error=access_denied" } else { "code=c" };
                let (target, state) = (&query["redirect_uri"], &query["state"]);
                Reply::redirect(302, &format!("{target}?{answer}&state={state}"))
            }
            "/token" => self.issue_tokens(&parse_form(&seen.body)),
            _ if self.is_access_revoked
                || authorization != format!("Bearer access-{}", self.generation) =>
            {
                Reply::new(401, &["www-authenticate: Bearer"], "")
            }
            "/mcp" if seen.json()["params"]["name"] == "pay" && !self.scope.contains("pay") => {
                let challenge =
                    r#"www-authenticate: Bearer error="insufficient_scope", scope="pay""#;
                Reply::new(403, &[challenge], "")
            }
            "/mcp" => mcp.reply(seen),
            "/moved" => Reply::redirect(302, &parse_form(query)["to"]),
            _ => reply_json(json!({ "authorization": authorization })),
        }
    }

    fn issue_tokens(&mut self, form: &HashMap<String, String>) -> Reply {
        let current = format!("refresh-{}", self.generation);
        if let Some(reply) = &self.token_error {
            return reply.clone();
        } else if self.reads_only_body && form.get("client_secret").is_none_or(|it| it != SECRET) {
            return Reply::json(401, r#"{"error": "invalid_client"}"#);
        } else if form.get("refresh_token").is_some_and(|token| *token != current) {
            return Reply::json(400, r#"{"error": "invalid_grant"}"#);
        }
        self.generation += 1;
        self.is_access_revoked = false;
        let [access, refresh] = ["access", "refresh"].map(|it| format!("{it}-{}", self.generation));
        let tokens =
            json!({ "access_token": access, "refresh_token": refresh, "expires_in": 3600 });
        Reply::json(200, &tokens.to_string())
    }
}

impl Service {
    fn start_server() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (shared, mcp) = (state.clone(), Fake::new(NEW, ["read", "pay"].map(offer)));
        // A subscription never gets a response, so the lock is released before the reply is written.
        Self { web: Web::start(move |seen| shared.lock().unwrap().reply_to(seen, &mcp)), state }
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn list_requests(&self, path: &str) -> Vec<Seen> {
        self.web.seen().into_iter().filter(|seen| seen.target == path).collect()
    }

    /// With the tools `read` and `pay`. `auth_keys` go into `[auth.desk]`.
    fn make_config(&self, auth_keys: &str) -> String {
        format!(
            "[auth.desk]\ntoken_url = 'URL/token'\nclient_id = 'app'\nclient_secret = '${{SECRET}}'
             {auth_keys}
             [tools.read]\ndescription = 'Read.'\nrisk = 'low'\nhttp = {{ url = 'URL/read', auth = 'desk' }}
             [tools.pay]\ndescription = 'Pay.'\ninput_schema.properties.n = {{}}
             http = {{ method = 'POST', url = 'URL/pay', auth = 'desk' }}"
        )
        .replace("'URL", &format!("'{}", self.web.url))
    }

    fn make_desk(&self, auth_keys: &str) -> Desk {
        Desk::with_config(&self.make_config(auth_keys)).env("SECRET", SECRET)
    }
}

const CODE_FLOW: &str = "authorization_url = 'URL/authorize'";

#[test]
fn a_client_credentials_token_is_cached_privately_and_redacted() {
    let service = Service::start_server();
    let desk = service.make_desk("scopes = ['a', 'b']\nparams.audience = 'shop'");
    for _ in 0..2 {
        assert_eq!(
            result(&desk, "read", json!({})),
            r#"{"authorization":"Bearer ${OAUTH_TOKEN}"}"#
        );
    }
    desk.run(&["check"]).says("client credentials accepted");
    let [request] = &service.list_requests("/token")[..] else {
        panic!("{:?}", service.web.seen())
    };
    assert_eq!(request.body, "grant_type=client_credentials&scope=a+b&audience=shop");
    assert!(request.header("authorization").unwrap().starts_with("Basic "));

    assert!(!desk.run(&["audit", "export"]).exits(0).stdout.contains("access-1"));
    for entry in desk.path("tokens").read_dir().unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0);
        assert!(!std::fs::read_to_string(entry.path()).unwrap().contains("s3cret"));
    }
}

#[test]
fn the_secret_moves_to_the_body_once_for_a_server_that_rejects_basic() {
    let service = Service::start_server();
    service.lock_state().reads_only_body = true;
    service
        .make_desk("client_auth = 'basic'")
        .run(&["login", "desk"])
        .exits(1)
        .says("invalid_client");
    let desk = service.make_desk("");
    result(&desk, "read", json!({}));
    service.lock_state().is_access_revoked = true;
    result(&desk, "read", json!({}));
    let requests = service.list_requests("/token");
    let has_header: Vec<_> =
        requests.iter().map(|it| it.header("authorization").is_some()).collect();
    assert_eq!(has_header, [true, true, false, false]);
}

#[test]
fn a_token_error_fails_a_high_risk_call_before_it_is_sent() {
    let echo = json!({ "error": "invalid_scope", "error_description": SECRET }).to_string();
    for (reply, expected) in [
        (Reply::json(400, &echo), "invalid_scope: ${SECRET}"),
        (Reply::new(503, &[], "<html>"), "HTTP 503"),
        (Reply::hang_up(), "No access token"),
    ] {
        let service = Service::start_server();
        service.lock_state().token_error = Some(reply);
        let desk = service.make_desk("");
        last_call(&approved(&desk, "pay", json!({})).says(expected), "failed");
        assert!(service.list_requests("/pay").is_empty());
    }
}

#[test]
fn a_token_endpoint_that_hangs_fails_the_call() {
    let service = Service::start_server();
    service.lock_state().token_error = Some(Reply::Silence);
    let config = service.make_config("").replace("'Pay.'", "'Pay.'\ntimeout_seconds = 0.3");
    let desk = Desk::with_config(&config).env("SECRET", SECRET);
    last_call(&approved(&desk, "pay", json!({})), "failed");
}

#[test]
fn a_kill_during_the_token_request_leaves_the_call_waiting() {
    let service = Service::start_server();
    service.lock_state().token_error = Some(Reply::Silence);
    let desk = service.make_desk("");
    let id = last_call(&call(&desk, "pay", json!({})), "waiting");
    let approval = desk.spawn(&["approvals", "approve", &id]);
    wait_until("the token request", || !service.list_requests("/token").is_empty());
    approval.kill();
    last_call(&desk.run(&["approvals", "list", "--json"]), "waiting");
    service.lock_state().token_error = None;
    last_call(&desk.run(&["approvals", "approve", &id, "--json"]).exits(0), "done");
}

#[test]
fn after_a_401_only_a_low_risk_call_is_resent() {
    let service = Service::start_server();
    let desk = service.make_desk(CODE_FLOW);
    log_in(&desk, "desk", Browser::Local);
    let waiting_id = last_call(&call(&desk, "pay", json!({ "n": 1 })), "waiting");

    service.lock_state().is_access_revoked = true;
    result(&desk, "read", json!({}));
    assert_eq!(service.list_requests("/read").len(), 2);

    service.lock_state().is_access_revoked = true;
    last_call(&approved(&desk, "pay", json!({ "n": 2 })).says("401"), "failed");
    assert_eq!(service.list_requests("/pay").len(), 1);
    // The token has been refreshed twice since this call was made, which is no warning.
    last_call(&desk.run(&["approvals", "approve", &waiting_id, "--json"]).exits(0), "done");
    assert_eq!(service.lock_state().generation, 3);
}

#[test]
fn another_scope_is_a_changed_credential_with_the_same_target() {
    let service = Service::start_server();
    let [test, reordered, live] =
        ["['a', 'test']", "['test', 'a']", "['a', 'live']"].map(|scopes| {
            let config =
                service.make_config(&format!("scopes = {scopes}")).replace("SECRET", "TOKEN");
            Kit::new(&config).registry.get_catalogue().get("pay").unwrap().clone()
        });
    assert_eq!((&test.target, &test.credential), (&live.target, &reordered.credential));
    assert_ne!(test.credential, live.credential);
}

#[test]
fn concurrent_processes_use_a_rotating_refresh_token_once() {
    let service = Service::start_server();
    let desk = service.make_desk(CODE_FLOW);
    log_in(&desk, "desk", Browser::Remote);
    result(&desk, "read", json!({}));
    service.lock_state().is_access_revoked = true;
    let processes: Vec<Running> = (0..6).map(|_| desk.spawn(&["tools", "call", "read"])).collect();
    for process in processes {
        process.finish().exits(0);
    }
    assert_eq!(service.list_requests("/token").len(), 2);
}

#[test]
fn a_missing_denied_or_revoked_login_names_its_remedy() {
    let service = Service::start_server();
    let desk = service.make_desk(CODE_FLOW);
    let remedy = "Run `countersign login desk`";
    desk.run(&["check"]).exits(1).says(remedy);
    desk.run(&["login", "dsek"]).exits(2).says("did you mean `desk`");
    service.lock_state().is_login_denied = true;
    let (_, output) = run_login(&desk, "desk", Browser::Local);
    assert!(String::from_utf8_lossy(&output.stderr).contains("access_denied"), "{output:?}");
    desk.run_with_input(&["login", "desk"], "http://127.0.0.1/callback?code=c&state=old\n")
        .exits(1)
        .says("`state`");
    assert!(service.list_requests("/token").is_empty());

    service.lock_state().is_login_denied = false;
    log_in(&desk, "desk", Browser::Local);
    desk.run(&["check"]).says("logged in");
    service.lock_state().generation += 1;
    call(&desk, "read", json!({})).exits(1).says("expired or was revoked").says(remedy);

    log_in(&desk, "desk", Browser::Local);
    desk.run(&["logout", "desk"]).exits(0).says("Deleted");
    call(&desk, "read", json!({})).exits(1).says(remedy);
}

#[test]
fn a_redirect_to_another_origin_carries_no_token() {
    let (service, other) = (Service::start_server(), Web::ok());
    let config = service.make_config("").replace("/read'", &format!("/moved?to={}'", other.url));
    call(&Desk::with_config(&config).env("SECRET", SECRET), "read", json!({}));
    assert_eq!(service.lock_state().generation, 1);
    assert!(other.seen().iter().all(|seen| seen.header("authorization").is_none()));
}

#[test]
fn an_mcp_login_discovers_registers_refreshes_and_adds_a_challenged_scope() {
    let service = Service::start_server();
    let url = format!("{}/mcp", service.web.url);
    let desk = Desk::with_config(&format!("[mcp.s]\nurl = '{url}'\nlow_risk = ['read']"));
    desk.run(&["tools", "list"]).exits(1).says("Run `countersign login s`");
    let get_query = |url: url::Url| parse_form(url.query().unwrap());
    let query = get_query(log_in(&desk, "s", Browser::Local));
    assert_eq!(
        [&query["client_id"], &query["scope"], &query["resource"]],
        ["issued", "read", &url]
    );

    service.lock_state().is_access_revoked = true;
    assert_eq!(result(&desk, "s__read", json!({})), "read");
    assert_eq!(parse_form(&service.list_requests("/token")[1].body)["resource"], url);

    last_call(&approved(&desk, "s__pay", json!({})).says("countersign login s"), "failed");
    assert_eq!(get_query(log_in(&desk, "s", Browser::Local))["scope"], "read pay");
    last_call(&approved(&desk, "s__pay", json!({})), "done");
}

#[test]
fn each_mistake_in_an_auth_table_is_reported() {
    let tool = "[tools.t]\ndescription = 'T.'\nhttp.url = 'https://a.example'\nhttp.auth = 'a'";
    let client = "[auth.a]\nclient_id = 'c'\ntoken_url = 'https://a.example/t'";
    let code_flow = format!("{client}\nauthorization_url = 'https://a.example/a'");
    for (config, expected) in [
        (tool.to_owned(), "`a` is not in [auth]"),
        (client.to_owned(), "`client_secret` is missing"),
        (format!("[auth.a]\nclient_id = 'c'\n{tool}"), "`token_url` is missing"),
        (code_flow.replace("https://a.example/t", "/t"), "not an absolute HTTP URL"),
        (format!("{code_flow}\nredirect_url = 'http://a.example/c'"), "loopback host"),
        (format!("{code_flow}\nparams.state = 'x'"), "sets `state` itself"),
        (
            format!("{code_flow}\n{tool}\nhttp.headers.authorization = 'x'"),
            "sets the Authorization",
        ),
        (format!("{code_flow}\n[mcp.m]\ncommand = ['m']\nauth = 'a'"), "no effect without `url`"),
        (format!("{code_flow}\n[mcp.a]\nurl = 'https://a.example'"), "would also name [mcp.a]"),
    ] {
        Desk::with_config(&config).run(&["logout", "a"]).exits(2).says(expected);
    }
}

//! Both OAuth flows, and MCP authorization, against `oidc-provider`.

use serde_json::json;

use super::{
    browser::{Browser, log_in},
    fake::{Fake, NEW, offer},
    servers::{Served, approved, call, in_project, last_call, result},
};
use crate::support::desk::Desk;

const SECRET: &str = "s3cret with:+/%";

/// The provider, a login page that consents at once, and an API that checks the provider's tokens.
/// `/api/expire` destroys the request's access token. `/mcp` is relayed to `MCP_URL`.
const SERVER: &str = r"
    const { Provider } = require(process.env.PROVIDER_PATH);
    const server = require('node:http').createServer().listen(0, '127.0.0.1', () => {
        const issuer = `http://127.0.0.1:${server.address().port}`;
        const provider = new Provider(issuer, {
            clients: [
                { client_id: 'service', client_secret: process.env.SECRET, redirect_uris: [],
                  grant_types: ['client_credentials'], response_types: [] },
                { client_id: 'person', token_endpoint_auth_method: 'none', application_type: 'native',
                  grant_types: ['authorization_code', 'refresh_token'],
                  redirect_uris: ['http://127.0.0.1/callback'] },
            ],
            scopes: ['openid', 'offline_access', 'tickets'],
            pkce: { required: () => true },
            issueRefreshToken: () => true,
            rotateRefreshToken: true,
            expiresWithSession: () => false,
            features: {
                clientCredentials: { enabled: true },
                devInteractions: { enabled: false },
                registration: { enabled: true },
                resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: 'tickets' }) },
            },
        });
        const callback = provider.callback();
        server.on('request', async (request, response) => {
            const reply = (status, body, headers) => response
                .writeHead(status, { 'content-type': 'application/json', ...headers })
                .end(JSON.stringify(body));
            if (request.url.startsWith('/interaction/')) {
                const { params } = await provider.interactionDetails(request, response);
                const grant = new provider.Grant({ accountId: 'kim', clientId: params.client_id });
                grant.addOIDCScope(params.scope);
                if (params.resource) grant.addResourceScope(params.resource, params.scope);
                const outcome = { login: { accountId: 'kim' }, consent: { grantId: await grant.save() } };
                return provider.interactionFinished(request, response, outcome);
            }
            if (request.url.startsWith('/.well-known/oauth-protected-resource')) {
                return reply(200, { resource: `${issuer}/mcp`, authorization_servers: [issuer], scopes_supported: ['tickets'] });
            }
            if (!/^\/(api|mcp)/.test(request.url)) return callback(request, response);
            const value = request.headers.authorization?.replace('Bearer ', '');
            const token = await provider.AccessToken.find(value) ?? await provider.ClientCredentials.find(value);
            if (!token || (request.url === '/mcp') !== (token.aud === `${issuer}/mcp`)) {
                return reply(401, {}, { 'www-authenticate': 'Bearer' });
            }
            if (request.url === '/mcp') {
                const { method, headers } = request;
                const relay = (upstream) => upstream.pipe(response.writeHead(upstream.statusCode, upstream.headers));
                return request.pipe(require('node:http').request(process.env.MCP_URL, { method, headers }, relay));
            }
            if (request.url === '/api/expire') await token.destroy();
            reply(200, { user: token.accountId ?? token.clientId });
        });
        console.log(issuer);
    });";

const TOOLS: &str = "
    [tools.whoami]\ndescription = 'Who.'\nrisk = 'low'\nhttp = { url = 'URL/api/me', auth = 'id' }
    [tools.expire]\ndescription = 'Expire.'\nrisk = 'low'\nhttp = { url = 'URL/api/expire', auth = 'id' }
    [tools.reply]\ndescription = 'Reply.'\nhttp = { method = 'POST', url = 'URL/api/reply', auth = 'id' }";

/// `URL` in `config` is the provider's.
fn start_provider(config: &str) -> (Desk, Served) {
    let desk = Desk::new()
        .file("server.cjs", SERVER)
        .env("SECRET", SECRET)
        .env("MCP_URL", Fake::new(NEW, [offer("read")]).web().url)
        .env("PROVIDER_PATH", in_project("target/ci/node/node_modules/oidc-provider"));
    let server = Served::start(&desk, &["node", "server.cjs"]);
    (desk.file("countersign.toml", config.replace("URL", &server.url)), server)
}

#[test]
#[ignore = "needs oidc-provider, which .ci/install installs"]
fn client_credentials_are_exchanged_and_renewed() {
    let (desk, _server) = start_provider(&format!(
        "[auth.id]\ntoken_url = 'URL/token'\nclient_id = 'service'\nclient_secret = '${{SECRET}}'
         scopes = ['tickets']\n{TOOLS}"
    ));
    for tool in ["whoami", "expire", "whoami"] {
        assert_eq!(result(&desk, tool, json!({})), r#"{"user":"service"}"#);
    }
    last_call(&approved(&desk, "reply", json!({})).exits(0), "done");
    desk.env("SECRET", "another secret").run(&["check"]).exits(1).says("invalid_client");
}

#[test]
#[ignore = "needs oidc-provider, which .ci/install installs"]
fn a_login_with_pkce_survives_refresh_token_rotation() {
    let (desk, _server) = start_provider(&format!(
        "[auth.id]\ntoken_url = 'URL/token'\nauthorization_url = 'URL/auth'\nclient_id = 'person'
         scopes = ['openid', 'tickets']\n{TOOLS}"
    ));
    for browser in [Browser::Local, Browser::Remote] {
        call(&desk, "whoami", json!({})).exits(1).says("countersign login id");
        log_in(&desk, "id", browser);
        // The provider revokes the whole grant if a refresh token is used twice.
        for _ in 0..2 {
            assert_eq!(result(&desk, "expire", json!({})), r#"{"user":"kim"}"#);
            let processes = [(); 3].map(|()| desk.spawn(&["tools", "call", "whoami"]));
            for process in processes {
                process.finish().exits(0).says("kim");
            }
        }
        desk.run(&["logout", "id"]).exits(0);
    }
}

#[test]
#[ignore = "needs oidc-provider, which .ci/install installs"]
fn an_mcp_server_gets_a_token_for_its_own_audience() {
    let server = "[mcp.s]\nurl = 'URL/mcp'\nlow_risk = ['read']";
    let (desk, _server) = start_provider(server);
    log_in(&desk, "s", Browser::Local);
    assert_eq!(result(&desk, "s__read", json!({})), "read");

    let (desk, _server) = start_provider(&format!(
        "{server}\nauth = 'id'
         [auth.id]\nclient_id = 'service'\nclient_secret = '${{SECRET}}'\ngrant = 'client_credentials'"
    ));
    assert_eq!(result(&desk, "s__read", json!({})), "read");
}

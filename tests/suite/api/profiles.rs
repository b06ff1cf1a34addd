//! The official SDK's credential profiles and workload identity federation.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::providers::send_message;
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

const CREDENTIALS_PATH: &str = ".config/anthropic/credentials/default.json";

/// Issues `access-N` and `refresh-N`, and rejects every refresh token but the latest.
pub fn start_oauth_api() -> MockApi {
    let mut count = 0;
    MockApi::with(|_| Reply::say("Hello")).serve_other_paths(move |request| {
        let token = request.body["refresh_token"].as_str();
        if let Some(token) = token.filter(|token| *token != format!("refresh-{count}")) {
            let error =
                json!({"error": "invalid_grant", "error_description": format!("Bad {token}")});
            return Reply::from_json(400, &error);
        }
        count += 1;
        let (access, refresh) = (format!("access-{count}"), format!("refresh-{count}"));
        let body = json!({"access_token": access, "refresh_token": refresh, "expires_in": 600});
        Reply::from_json(200, &body)
    })
}

pub fn create_profile_desk(api: &MockApi, seconds_left: i64) -> Desk {
    let config = json!({
        "authentication": {"type": "user_oauth", "client_id": "client"},
        "base_url": api.url(), "workspace_id": "wrkspc_1",
    });
    let desk = Desk::with_config("").offline().env("HTTPS_PROXY", api.url());
    write_private_json(&desk, ".config/anthropic/configs/default.json", &config);
    write_credentials(&desk, "refresh-0", seconds_left);
    desk
}

pub fn write_credentials(desk: &Desk, refresh_token: &str, seconds_left: i64) {
    let credentials = json!({
        "access_token": "access-0", "refresh_token": refresh_token, "account": "kept",
        "expires_at": jiff::Timestamp::now().as_second() + seconds_left,
    });
    write_private_json(desk, CREDENTIALS_PATH, &credentials);
}

fn write_private_json(desk: &Desk, name: &str, content: &Value) {
    desk.write(name, content.to_string());
    set_mode(&desk.path(name), 0o600);
}

fn set_mode(path: &Path, mode: u32) {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

fn get_token(api: &MockApi, desk: &Desk) -> Option<String> {
    send_message(api, desk).header("authorization").map(|value| value.replace("Bearer ", ""))
}

#[test]
fn a_token_is_refreshed_before_it_expires_and_after_a_401() {
    let api = start_oauth_api();
    let desk = create_profile_desk(&api, 3600);
    assert_eq!(get_token(&api, &desk).unwrap(), "access-0");
    write_credentials(&desk, "refresh-0", 60);
    assert_eq!(get_token(&api, &desk).unwrap(), "access-1");
    api.push(Reply::http_error(401, "authentication_error", "Revoked"));
    assert_eq!(get_token(&api, &desk).unwrap(), "access-2");

    let stored: Value = serde_json::from_str(&desk.read(CREDENTIALS_PATH)).unwrap();
    assert_eq!(
        (&stored["refresh_token"], &stored["account"]),
        (&json!("refresh-2"), &json!("kept"))
    );
}

#[test]
fn concurrent_processes_refresh_once() {
    let api = start_oauth_api();
    let desk = create_profile_desk(&api, -1);
    for process in [(); 4].map(|()| desk.spawn(&["run", "Hi"])) {
        process.finish().exits(0);
    }
    assert_eq!(api.list_other_requests().len(), 1);
}

#[test]
fn a_failed_refresh_is_an_error_only_when_the_token_has_expired() {
    let api = start_oauth_api();
    let desk = create_profile_desk(&api, 0);
    write_credentials(&desk, "revoked-token", 110);
    assert_eq!(get_token(&api, &desk).unwrap(), "access-0");
    write_credentials(&desk, "revoked-token", -1);
    desk.run(&["run", "Hi"]).exits(2).says("profile default").says("Bad [hidden]");
}

#[test]
fn the_active_profile_goes_only_to_its_own_address_and_a_key_outranks_it() {
    let (api, other_api) = (start_oauth_api(), start_oauth_api());
    let desk = create_profile_desk(&api, 3600).api(other_api.url());
    assert_eq!(get_token(&other_api, &desk), None);
    let desk = desk.api(api.url()).env("ANTHROPIC_API_KEY", "a-key");
    assert_eq!(get_token(&api, &desk).unwrap(), "a-key");
}

#[test]
fn a_broken_profile_is_an_error_only_if_it_was_selected() {
    let api = start_oauth_api();
    let desk = create_profile_desk(&api, 3600).api(api.url());
    #[cfg(unix)]
    {
        set_mode(&desk.path(CREDENTIALS_PATH), 0o644);
        desk.run(&["run", "Hi"]).exits(2).says("chmod 600");
    }
    desk.write(".config/anthropic/configs/default.json", "{");
    assert_eq!(get_token(&api, &desk), None);
    desk.write(".config/anthropic/active_config", "default\r\n");
    desk.run(&["run", "Hi"]).exits(2).says("line 1 is not valid JSON");
    let desk = desk.env("ANTHROPIC_PROFILE", "work");
    desk.run(&["run", "Hi"]).exits(2).says("work has no file");
    desk.env("ANTHROPIC_PROFILE", "../work").run(&["run", "Hi"]).exits(2).says("not a valid");
}

#[test]
fn a_federated_profile_caches_its_token_on_disk() {
    let api = start_oauth_api();
    let authentication = json!({
        "type": "oidc_federation", "federation_rule_id": "rule",
        "identity_token": {"source": "file", "path": "identity"},
    });
    let config = json!({"authentication": authentication, "organization_id": "org"});
    let desk = Desk::new().offline().api(api.url()).env("ANTHROPIC_PROFILE", "ci");
    write_private_json(&desk, ".config/anthropic/configs/ci.json", &config);
    desk.write("identity", "a.b.c\n");
    for _ in 0..2 {
        assert_eq!(get_token(&api, &desk).unwrap(), "access-1");
    }
    assert_eq!(api.list_other_requests()[0].body["assertion"], "a.b.c");
}

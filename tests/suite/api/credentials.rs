//! Keys, headers and base URLs, and that no secret is shown or sent astray.

use countersign::{
    api::Endpoint,
    config::Home,
    model::{Progress, Wire},
};

use super::Probe;
use crate::support::{
    api::{MockApi, Reply, Request},
    desk::{Desk, KEY},
};

/// The request that the binary makes on a desk with no key.
fn request(api: &MockApi, desk: &Desk) -> Request {
    desk.run(&["run", "Hi"]).exits(0);
    api.requests().pop().unwrap()
}

fn keyless() -> (MockApi, Desk) {
    let api = MockApi::with(|_| Reply::say("Hello"));
    let desk = Desk::new().offline().api(api.url());
    (api, desk)
}

fn key_command(script: &str) -> String {
    format!("api_key_command = ['sh', '-c', '''{script}''']")
}

#[test]
fn the_key_outranks_the_token_and_another_endpoint_needs_neither() {
    let (api, desk) = keyless();
    let plain = request(&api, &desk);
    assert_eq!(plain.header("authorization"), None);
    assert_eq!(plain.header("anthropic-version"), Some("2026-10-21"));

    let desk = desk.env("ANTHROPIC_AUTH_TOKEN", "Bearer a-token").env("ANTHROPIC_API_KEY", "");
    assert_eq!(request(&api, &desk).header("authorization"), Some("Bearer a-token"));

    let desk = desk.env("ANTHROPIC_API_KEY", " \"a-key\"\r\n");
    assert_eq!(request(&api, &desk).header("authorization"), Some("Bearer a-key"));
}

#[test]
fn custom_headers_are_added_and_replace_ours() {
    let (api, desk) = keyless();
    let headers = "X-Team: a: b\r\n\r\nx-api-key: other\nAnthropic-Version: 2023-06-01";
    let desk = desk.env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_CUSTOM_HEADERS", headers);
    let sent = request(&api, &desk);
    let names = ["x-team", "x-api-key", "anthropic-version", "authorization"];
    let expected = [Some("a: b"), Some("other"), Some("2023-06-01"), None];
    assert_eq!(names.map(|name| sent.header(name)), expected);
}

#[test]
fn a_malformed_setting_is_named_but_not_quoted() {
    let settings = [
        ("ANTHROPIC_API_KEY", "hush hush", "ANTHROPIC_API_KEY"),
        ("ANTHROPIC_CUSTOM_HEADERS", "A: b\nhush", "Line 2"),
        ("ANTHROPIC_BASE_URL", "sk-ant-hush", "looks like a key"),
        ("ANTHROPIC_BASE_URL", "ftp://me:hush@localhost", "neither http nor https"),
        ("ANTHROPIC_BASE_URL", "http://me:hush@localhost:port", "not valid"),
    ];
    for (name, value, why) in settings {
        let ran = Desk::new().env(name, value).run(&["run", "Hi"]).exits(2).says(why);
        assert!(!ran.stderr.contains("hush"), "{}", ran.stderr);
    }
}

#[test]
fn base_urls_are_read_as_people_type_them() {
    let typed = [
        ("https://gateway.example/", "https://gateway.example"),
        ("gateway.example/team/v1/", "https://gateway.example/team"),
        (" 'HTTPS://Gateway.example:443/v1/messages#top' ", "https://gateway.example"),
        ("localhost:8080", "http://localhost:8080"),
        ("[::1]:8080/v1", "http://[::1]:8080"),
        ("https://me:hush@gateway.example/a?token=hush", "https://gateway.example/a"),
    ];
    for (typed, label) in typed {
        assert_eq!(Endpoint::typed(Some(typed), None).unwrap().label(), label);
    }
    assert!(Endpoint::typed(Some("api.anthropic.com/v1"), None).is_err());

    let (api, desk) = keyless();
    let desk = desk.api(&format!("{}/gateway/v1/", api.url().replace("http://", "me:p%40ss@")));
    let sent = request(&api, &desk);
    assert_eq!(sent.path, "/gateway/v1/messages");
    assert_eq!(sent.header("authorization"), Some("Basic bWU6cEBzcw=="));
}

#[test]
fn the_key_command_runs_once_and_again_when_its_key_is_refused() {
    let (api, desk) = keyless();
    desk.write(
        "countersign.toml",
        key_command("printf x >> runs; echo key-$(cat runs); echo note"),
    );
    api.push(Reply::new().stop("pause_turn").text("Wait."));
    api.push(Reply::http_error(401, "authentication_error", "Expired"));
    desk.run(&["run", "Hi"]).exits(0);
    let keys = [0, 1, 2].map(|at| api.request(at).header("authorization").unwrap().to_owned());
    assert_eq!(keys, ["Bearer key-x", "Bearer key-x", "Bearer key-xx"]);

    (0..2).for_each(|_| api.push(Reply::http_error(401, "authentication_error", "Wrong")));
    desk.run(&["run", "Hi"]).exits(1).says("Check the key from api_key_command");
}

#[test]
fn a_key_command_that_fails_sends_nothing() {
    let (api, desk) = keyless();
    let commands = [
        (key_command("echo hush-hush; echo locked hush-hush >&2; exit 1"), "locked"),
        (key_command("true"), "is empty"),
        (key_command("exec yes"), "more than 64 KiB"),
        ("api_key_command = ['./no-such-program']".into(), "could not start"),
    ];
    for (command, why) in commands {
        desk.write("countersign.toml", command);
        let ran = desk.run(&["run", "Hi"]).exits(2).says("api_key_command").says(why);
        assert!(!ran.stderr.contains("hush"), "{}", ran.stderr);
    }
    assert!(api.requests().is_empty());
}

#[test]
fn a_saved_key_is_private_and_goes_only_to_its_own_address() {
    let ((api, _), (other, desk)) = (keyless(), keyless());
    let endpoint = Endpoint::typed(Some(api.url()), Some("saved-key")).unwrap();
    let file = endpoint.save(&Home::at(desk.home())).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    assert_eq!(request(&other, &desk).header("authorization"), None);

    let desk = desk.api(api.url());
    assert_eq!(request(&api, &desk).header("authorization"), Some("Bearer saved-key"));

    std::fs::write(file, "{\"key\": hush}").unwrap();
    desk.run(&["run", "Hi"]).exits(2).says("line 1 is damaged");
}

#[test]
fn a_redirect_is_not_followed() {
    let ((api, desk), (other, _)) = (keyless(), keyless());
    let location = format!("{}/v1/messages", other.url());
    api.push(Reply::raw(307, "text/plain", "").header("location", &location));
    desk.env("ANTHROPIC_API_KEY", KEY).run(&["run", "Hi"]).exits(2).says("redirects");
    assert!(other.requests().is_empty());
}

#[test]
fn secrets_that_a_server_repeats_are_neither_shown_nor_stored() {
    let secrets = [KEY, "header-secret", "query%2Fsecret", "query/secret"];
    let echo = format!("Refused: {}", secrets.join(" "));
    let api = MockApi::start([
        Reply::http_error(401, "authentication_error", &echo),
        Reply::raw(403, "text/plain", echo.clone()),
        Reply::new().error("permission_error", &echo),
    ]);
    let desk = Desk::new()
        .api(&format!("{}?token=query%2Fsecret", api.url()))
        .env("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: Token header-secret");
    for _ in 0..3 {
        let ran = desk.run(&["run", "--json", "Hi"]).exits(1).says("Refused: [hidden]");
        let all = [ran.stdout, ran.stderr, desk.read("history.db"), desk.read("history.db-wal")];
        assert_eq!(secrets.iter().find(|secret| all.concat().contains(*secret)), None);
    }
}

#[tokio::test]
async fn the_wire_is_shown_without_credentials() {
    let echo = Reply::new().error("permission_error", &format!("Refused: {KEY}"));
    let api = MockApi::start([echo.header("x-echo", KEY).header("set-cookie", "session=hush")]);
    let (_, seen) = Probe::new(api.url(), "").ask().await;
    let wire = seen.iter().filter_map(|progress| match progress {
        Progress::Wire(Wire::Request { head, .. } | Wire::Response { head }) => Some(&**head),
        Progress::Wire(Wire::Bytes(bytes)) => str::from_utf8(bytes).ok(),
        _ => None,
    });
    let wire: String = wire.collect();
    assert!(
        wire.contains("authorization: [hidden]") && wire.contains("Refused: [hidden]"),
        "{wire}"
    );
    assert!(!wire.contains(KEY) && !wire.contains("hush"), "{wire}");
}

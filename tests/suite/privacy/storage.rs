//! What the history's files hold, through the binary.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::channels::{ALIAS_CONFIG, list_placeholders};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

const CARD: &str = "5555 5555 5555 4444";
const PASSWORD: &str = r"Gr4pe\vine!";

fn read_database_files(desk: &Desk) -> String {
    let bytes =
        ["history.db", "history.db-wal"].map(|name| fs::read(desk.path(name)).unwrap_or_default());
    String::from_utf8_lossy(&bytes.concat()).into()
}

/// A history with a waiting call whose arguments hold a card, a password and a name.
fn create_waiting_payment() -> (MockApi, Desk, String) {
    let api = MockApi::with(|request| match request.results().len() {
        0 => Reply::new().call("pay", json!({"values": list_placeholders(request)})),
        _ => Reply::say("Done."),
    });
    let desk = Desk::with_config(ALIAS_CONFIG).api(api.url());
    let prompt = format!("Card {CARD} of Mr Solheim, whose password is {PASSWORD}");
    let id =
        desk.run(&["run", "--json", &prompt]).exits(3).calls()[0]["id"].as_str().unwrap().into();
    (api, desk, id)
}

#[test]
fn secrets_are_encrypted_and_still_restore() {
    let (_api, desk, id) = create_waiting_payment();
    let stored = read_database_files(&desk);
    assert!(stored.contains("Solheim") && !stored.contains(CARD) && !stored.contains("Gr4pe"));
    desk.run(&["history", "search", "5555555555554444"]).says("[CARD_");
    desk.run(&["approvals", "approve", &id]).exits(0);
    assert_eq!(
        desk.read("paid").trim(),
        json!({"values": [CARD, "Solheim", PASSWORD]}).to_string()
    );
}

#[test]
fn without_the_key_only_secrets_are_unreadable_and_no_call_runs_with_them() {
    let (_api, desk, id) = create_waiting_payment();
    let key = desk.read("history.key");
    fs::remove_file(desk.path("history.key")).unwrap();
    desk.run(&["approvals", "show", &id]).says("Solheim");
    let approval = desk.run(&["approvals", "approve", &id]);
    assert!(
        approval.stderr.contains("history.key") && !desk.path("paid").exists(),
        "{}",
        approval.stderr
    );
    desk.run(&["check"]).says("2 card numbers, passwords or keys cannot be decrypted");

    desk.run(&["run", "Card 4111 1111 1111 1111"]).exits(3);
    fs::write(desk.path("history.key"), desk.read("history.key") + &key).unwrap();
    desk.run(&["approvals", "approve", &id]).exits(0);
    assert!(desk.read("paid").contains(CARD));
}

#[test]
fn files_that_others_can_read_are_restricted_on_the_next_use() {
    let (_api, desk, _) = create_waiting_payment();
    let paths = ["history.db", "history.key"].map(|name| desk.path(name));
    for path in &paths {
        fs::set_permissions(path, fs::Permissions::from_mode(0o664)).unwrap();
    }
    desk.run(&["history", "list"]).exits(0);
    assert_eq!(paths.map(|path| path.metadata().unwrap().permissions().mode() & 0o777), [0o600; 2]);
}

#[test]
fn deletion_erases_single_words_but_keeps_ids() {
    let arguments = json!({"q": "7654321", "who": "xqz84", "town": "Zzyzx", "order_id": "ch_9zk", "ref": "A-17"});
    let api = MockApi::start([Reply::new().call("find", arguments), Reply::say("Done.")]);
    let desk = Desk::with_config(ALIAS_CONFIG).api(api.url()).file("found", "none");
    let end = desk.run(&["run", "--json", "Search."]).exits(0).end();
    desk.run(&["history", "delete", end["conversation"].as_str().unwrap()]).exits(0);
    desk.run(&["audit", "verify"]).exits(0);
    let stored = read_database_files(&desk);
    let remaining =
        ["7654321", "xqz84", "Zzyzx", "ch_9zk", "A-17"].map(|value| stored.contains(value));
    assert_eq!(remaining, [false, false, false, true, true]);
}

#[test]
fn excerpts_hide_a_value_that_was_masked_later() {
    let api = MockApi::start([
        Reply::new().call("find", json!({})),
        Reply::say("Done."),
        Reply::say("Done."),
    ]);
    let desk = Desk::with_config(ALIAS_CONFIG)
        .api(api.url())
        .file("found", "ask for blue heron at the desk");
    let end = desk.run(&["run", "--json", "Search."]).exits(0).end();
    desk.run(&["run", "--resume", end["conversation"].as_str().unwrap(), "alias: blue heron"])
        .exits(0);
    for command in [&["audit", "export"][..], &["history", "search", "at the desk"]] {
        desk.run(command).says("ask for [ALIAS_");
        desk.run(&[command, &["--reveal"]].concat()).says("ask for blue heron");
    }
}

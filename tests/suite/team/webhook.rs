//! `[notify]`: a masked line for each call that needs attention.

use std::net::TcpListener;

use serde_json::Value;

use super::fixture::{Team, get_id};
use crate::{
    engine::rig::{Calls, SMALL_IS_ALLOWED},
    support::{
        api::{MockApi, Reply},
        desk::wait_until,
    },
};

const NOTIFY: &str = "\n[notify]\nurl = '${CHAT_WEBHOOK}'\n";

fn start_webhook(status: u16) -> MockApi {
    MockApi::start([]).serve_other_paths(move |_| Reply::raw(status, "text/plain", ""))
}

/// Waits for a post that holds the id of `call` and `status`, and returns its text.
#[track_caller]
fn wait_for_post(webhook: &MockApi, call: &Value, status: &str) -> String {
    let find_post = || {
        let mut posts = webhook.list_other_requests().into_iter();
        posts.find(|post| post.contains(get_id(call)) && post.contains(status))
    };
    wait_until(status, || find_post().is_some());
    let post = find_post().unwrap();
    assert_eq!(post.header("content-type"), Some("application/json"));
    post.body["text"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn waiting_unknown_and_expired_calls_are_posted_masked() {
    let webhook = start_webhook(200);
    let team =
        Team::create_team(&format!("approval_timeout_hours = 0.0002\n{SMALL_IS_ALLOWED}{NOTIFY}"));
    let worker =
        team.start_worker_with_variable("CHAT_WEBHOOK", &format!("{}/hook", webhook.url()));
    team.request_call("ana", "A 5", "done");
    wait_for_post(&webhook, &team.request_call("ana", "B die", "unknown"), "unknown");
    team.api.push(Reply::new().pay("kim@example.com <!channel> @here `\n", 50));
    let call = team.run_as("ana", &["run", "--json", "Pay."]).calls().remove(0);
    for status in ["is waiting", "expired"] {
        let text = wait_for_post(&webhook, &call, status);
        assert!(text.contains("by ana") && text.contains("[EMAIL_"), "{text}");
        assert!(!["kim@", "<!", "@here", "\n"].iter().any(|part| text.contains(part)), "{text}");
    }
    worker.signal("TERM");
    worker.finish().exits(0);
    assert_eq!(webhook.list_other_requests().len(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failing_webhook_is_logged_without_its_url() {
    let (webhook, team) = (start_webhook(500), Team::create_team(NOTIFY));
    let worker =
        team.start_worker_with_variable("CHAT_WEBHOOK", &format!("{}/hunter2", webhook.url()));
    let call = team.request_call("ana", "A 50", "waiting");
    worker.wait_for("notify_failed");
    team.approve_as("ben", &call).exits(0);
    assert!(!worker.has_printed("hunter2"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_webhook_that_never_responds_blocks_no_call() {
    let (listener, team) = (TcpListener::bind("127.0.0.1:0").unwrap(), Team::create_team(NOTIFY));
    let worker = team.start_worker_with_variable(
        "CHAT_WEBHOOK",
        &format!("http://{}/", listener.local_addr().unwrap()),
    );
    let call = team.request_call("ana", "A 50", "waiting");
    let connection = listener.accept().unwrap();
    team.approve_as("ben", &call).exits(0);
    assert!(!worker.has_printed("notify_failed"), "the call waited for the post's timeout");
    drop(connection);
    worker.wait_for("notify_failed");
}

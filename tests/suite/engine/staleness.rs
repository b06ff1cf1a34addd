//! What changes while a call waits or a chat is open: previews, rules, time and other processes.

use countersign::{
    engine::{Activity, Command, Confirmation, DecisionRequest, Draft, Event, Status},
    model::{CallState, Entry, Level},
};
use serde_json::Value;

use super::rig::{
    Calls, Driven, SMALL_IS_ALLOWED, bank, drive, model, paid, start_engine,
    start_engine_with_clock, until, until_gone,
};
use crate::support::api::Reply;
use crate::support::backend::{Backend, Deployment, test_on_both_backends};

const HOUR_MILLIS: i64 = 3_600_000;
const PREVIEW: &str = "preview = { tool = 'balance' }
    [tools.balance]
    description = 'Read the balance.'
    risk = 'low'
    command = ['cat', 'balance.json']";

fn propose_call(desk: &Deployment) -> String {
    desk.run(&["run", "--json", "pay"]).exits(3).calls()[0]["id"].as_str().unwrap().into()
}

fn a_changed_preview_needs_confirmation_however_often_it_is_shown(backend: Backend) {
    let api = model([Reply::new().pay("A", 50), Reply::new().pay("B", 50)]);
    let desk = backend.deploy_desk(bank(&api, "", PREVIEW).file("balance.json", r#"{"owed": 50}"#));
    let (first, second) = (propose_call(&desk), propose_call(&desk));
    desk.run(&["approvals", "show", &first]).says("owed");
    desk.run(&["approvals", "show", &second]).says("owed");
    desk.run(&["approvals", "approve", &first]).exits(0);

    desk.write("balance.json", r#"{"owed": 0}"#);
    for _ in 0..2 {
        desk.run(&["approvals", "approve", &second]).exits(3).says("has changed");
        desk.run(&["approvals", "show", &second]).says("has changed");
    }
    assert_eq!(paid(&desk), ["A 50"]);
    desk.run(&["approvals", "approve", &second, "--confirm"]).exits(0);
    assert_eq!(paid(&desk), ["A 50", "B 50"]);
}

#[test]
fn a_waiting_call_expires() {
    let api = model([Reply::new().pay("A", 50)]);
    let desk = bank(&api, "", "approval_timeout_hours = 2");
    drive(async {
        let (engine, clock) = start_engine_with_clock(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("pay").await.waiting();
        clock.advance_millis(2 * HOUR_MILLIS + 1);
        chat.run(chat.approval(0)).await;
        assert_eq!(chat.states(), [CallState::Cancelled]);
        assert!(chat.get_conversation().calls[0].reason.contains("expired"));
    });
    assert_eq!(paid(&desk), [""; 0]);
}

#[test]
fn a_retry_with_an_old_idempotency_key_needs_confirmation() {
    let api = model([Reply::new().pay_then("A", "die")]);
    let desk = bank(&api, "", SMALL_IS_ALLOWED);
    drive(async {
        let (engine, clock) = start_engine_with_clock(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("pay").await.waiting();
        until_gone(&desk, &chat, 0).await;
        desk.write("mended", "");
        clock.advance_millis(30 * HOUR_MILLIS);
        chat.run(chat.decision(0, DecisionRequest::Retry(Confirmation::None)))
            .await
            .refused("idempotency key");
        assert_eq!(paid(&desk).len(), 1);
        chat.run(chat.decision(0, DecisionRequest::Retry(Confirmation::AllWarnings))).await.done();
    });
}

#[test]
fn an_open_chat_obeys_edited_rules_and_asks_while_they_have_errors() {
    let api = model([]);
    let desk = bank(&api, "", SMALL_IS_ALLOWED);
    let config = desk.read("countersign.toml");
    let denying = config.replace(r#"action = "allow""#, r#"action = "deny""#);
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        for (order, text) in
            [("A", &config), ("B", &denying), ("C", &config), ("D", &format!("{config}\n[[rules"))]
        {
            desk.write("countersign.toml", text);
            api.push(Reply::new().pay(order, 5));
            chat.say("pay").await;
        }
        assert_eq!(
            chat.states(),
            [CallState::Done, CallState::Denied, CallState::Done, CallState::Waiting]
        );
    });
}

fn a_rule_edited_during_a_turn_governs_its_next_call(backend: Backend) {
    let api = model([Reply::new().pay_then("A", "hold").pay("B", 5)]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("pay".into()));
        until(|| !desk.read("held").is_empty()).await;
        desk.write_config(
            "countersign.toml",
            &desk.read("countersign.toml").replace(r#""allow""#, r#""deny""#),
        );
        desk.write("go", "");
        let status = chat.ended().await.end.status;
        let denied = &chat.get_conversation().calls[1].id;
        assert!(
            matches!(&status, Status::Incomplete { calls, .. } if calls == std::slice::from_ref(denied)),
            "{status:?}"
        );
    });
    assert_eq!(paid(&desk), ["A 5"]);
}

#[test]
fn an_outcome_is_kept_while_another_process_holds_the_write_lock() {
    let api = model([Reply::new().pay_then("A", "hold")]);
    let desk = bank(&api, "", SMALL_IS_ALLOWED);
    drive(async {
        let engine = start_engine(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("pay".into()));
        until(|| !desk.read("held").is_empty()).await;
        let other = rusqlite::Connection::open(desk.path("history.db")).unwrap();
        other.execute_batch("begin immediate").unwrap();
        desk.write("go", "");
        until(|| !desk.read("ledger").is_empty()).await;
        // Queries do not wait for the writer.
        assert!(engine.find_unreconciled_restore().await.unwrap().is_none());
        while !matches!(
            chat.receive_event().await.unwrap(),
            Event::Activity(Activity::WaitingForWriteLock)
        ) {}
        other.execute_batch("commit").unwrap();
        chat.ended().await.done();
        assert_eq!(chat.states(), [CallState::Done]);
    });
}

fn an_open_chat_keeps_a_model_that_another_process_chose(backend: Backend) {
    let api = model([]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("one").await.done();
        let id = desk.run(&["history", "list", "--json"]).lines()[0]["id"].clone();
        desk.run(&["run", "--resume", id.as_str().unwrap(), "--model", "claude-haiku-4-5", "two"])
            .exits(0);
        chat.say("three").await.done();
    });
    let models: Vec<Value> =
        api.requests().iter().map(|request| request.body["model"].clone()).collect();
    assert_ne!(models[0], models[1]);
    assert_eq!(models[1..], ["claude-haiku-4-5"; 2]);
}

fn a_new_chat_adopts_only_the_draft_of_a_closed_one(backend: Backend) {
    let api = model([]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let engine = start_engine(&desk, &api);
        let (_, lease) = engine.load_draft("first".into(), false).await.unwrap();
        engine.save_draft("first".into(), Some("unsent".into()), None).await.unwrap();
        assert_eq!(engine.load_draft("second".into(), false).await.unwrap().0, Draft::default());
        drop(lease);
        // Another test's child holds the lease's file between its fork and its exec.
        while engine.load_draft("third".into(), false).await.unwrap().0.text != "unsent" {}
    });
}

fn a_failed_automatic_compaction_warns(backend: Backend) {
    let api = model([
        Reply::say("Hello."),
        Reply::new().look("A").usage(900, 10),
        Reply::http_error(400, "invalid_request_error", "no summary today"),
    ]);
    let desk = backend.deploy_desk(bank(&api, "context_tokens = 1000", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("hello").await.done();
        chat.say("look").await.done();
        let is_warning = |entry: &Entry| matches!(entry, Entry::Notice { level: Level::Warning, text } if text.contains("no summary today"));
        assert!(chat.get_conversation().entries.iter().any(|record| is_warning(&record.entry)));
    });
}

test_on_both_backends! {
    a_changed_preview_needs_confirmation_however_often_it_is_shown,
    a_rule_edited_during_a_turn_governs_its_next_call,
    an_open_chat_keeps_a_model_that_another_process_chose,
    a_new_chat_adopts_only_the_draft_of_a_closed_one,
    a_failed_automatic_compaction_warns,
}

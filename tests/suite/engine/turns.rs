//! Replies, results, stops and queued messages.

use countersign::{
    engine::{Command, Failure, Status},
    model::{CallState::*, Entry, ToolChoice},
};
use serde_json::json;

use super::rig::{Calls, Driven, SMALL_IS_ALLOWED, bank, drive, model, paid, start_engine, until};
use crate::support::api::{Gate, MockApi, Reply};
use crate::support::backend::{Backend, test_on_both_backends};

fn every_call_is_answered_once_and_in_order(backend: Backend) {
    let calls = Reply::new()
        .call("look", json!({ "order": "slowest", "then": "slow" }))
        .call("nothing", json!({}))
        .call("look", json!({ "order": 7 }))
        .call_raw("look", r#"{"order": "A"#)
        .call_raw("look", "[1]")
        .pay_then("B", "refuse")
        .look("quick");
    let api = model([calls]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        assert_eq!(chat.say("go").await.assert_incomplete().end.text, "ok");
        assert_eq!(chat.states(), [Done, Invalid, Invalid, Invalid, Invalid, Failed, Done]);
    });
    let results = api.request(1).results();
    assert_eq!(
        results.iter().map(|it| it.is_error).collect::<Vec<_>>(),
        [false, true, true, true, true, true, false]
    );
    for (result, word) in
        results.iter().zip(["slowest", "nothing", "order", "JSON", "JSON", "no funds", "quick"])
    {
        assert!(result.text.contains(word), "{word}: {}", result.text);
    }
}

fn low_risk_calls_run_together_and_high_risk_ones_in_turn(backend: Backend) {
    let hold = |order: &str| json!({ "order": order, "then": "hold" });
    let api = model([Reply::new()
        .call("look", hold("1"))
        .call("look", hold("2"))
        .pay_then("A", "hold")
        .pay("B", 5)]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("go".into()));
        until(|| desk.read("held").lines().count() == 3).await;
        chat.wait_for_states(&[Running, Running, Running, Checked]).await;
        desk.write("go", "");
        chat.ended().await.done();
    });
    assert_eq!(paid(&desk), ["A 5", "B 5"]);
}

fn only_a_whole_reply_that_stops_for_tool_use_runs_anything(backend: Backend) {
    let pay = || Reply::new().thinking("hm").text("Paying.").pay("A", 5);
    let stops = [
        "max_tokens",
        "stop_sequence",
        "refusal",
        "schema_enforcement_failed",
        "server_timeout",
        "pause_turn",
        "new",
    ];
    for reply in stops
        .map(|stop| pay().stop(stop))
        .into_iter()
        .chain([pay().error("invalid_request_error", "no")])
    {
        let api = model([reply]);
        let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
        drive(async {
            let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
            chat.say("go").await.failed("");
            chat.say("again").await.done();
        });
        assert_eq!(desk.read("ledger"), "");
    }
}

fn text_that_is_cut_off_is_kept_but_never_called_done(backend: Backend) {
    let api = model([Reply::say("The first half").stop("max_tokens")]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.failed("max_tokens");
        chat.run(Command::Continue).await.failed("max_tokens");
        chat.say("and the rest?").await.done();
    });
    assert!(api.request(1).contains("The first half"));
}

fn empty_blank_and_thinking_only_replies_leave_a_valid_history(backend: Backend) {
    let reused_id = || Reply::new().text_in([""]).call_with_id("same", "look", r#"{"order":"A"}"#);
    let api = model([
        Reply::new(),
        Reply::say(" "),
        Reply::new().thinking("hm"),
        reused_id(),
        reused_id(),
    ]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        for _ in 0..5 {
            chat.say("go").await.done();
        }
        assert_eq!(chat.states(), [Done, Done]);
    });
}

fn a_paused_turn_is_resumed_or_cleanly_abandoned(backend: Backend) {
    let search =
        |id| json!({ "type": "server_tool_use", "id": id, "name": "web_search", "input": {} });
    let found =
        json!({ "type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [] });
    let api = model([
        Reply::new().thinking("hm").block(search("srvtoolu_1")).stop("pause_turn"),
        Reply::new().block(found).text("Found."),
        Reply::new().thinking("hm").block(search("srvtoolu_2")).stop("pause_turn"),
        Reply::http_error(400, "invalid_request_error", "no"),
    ]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        assert_eq!(chat.say("search").await.done().end.text, "Found.");
        chat.say("again").await.failed("no");
        chat.say("never mind").await.done();
    });
    assert_eq!(api.request(1).messages().last().unwrap()["role"], "assistant");
    assert!(api.request(4).contains("srvtoolu_1") && !api.request(4).contains("srvtoolu_2"));
}

fn the_cap_on_rounds_asks_and_a_loop_is_noticed(backend: Backend) {
    let api = MockApi::with(|_| Reply::new().look("A"));
    let desk = backend.deploy_desk(bank(&api, "max_rounds = 4", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        assert!(matches!(
            chat.say("go").await.end.status,
            Status::Failed { kind: Failure::RoundCap, .. }
        ));
        assert_eq!(api.requests().len(), 4);
        chat.run(Command::Continue).await.failed("4 rounds");
    });
    assert_eq!(api.requests().len(), 8);
    assert!(!api.request(2).contains("keep making") && api.request(3).contains("keep making"));
}

fn the_cost_cap_stops_before_the_next_request(backend: Backend) {
    let api = model([Reply::new().look("A").usage(100_000, 0)]);
    let desk = backend.deploy_desk(bank(&api, "max_cost = 0.1", ""));
    drive(async {
        start_engine(&desk, &api)
            .open_conversation(None)
            .await
            .unwrap()
            .say("go")
            .await
            .failed("max_cost");
    });
    assert_eq!(api.requests().len(), 1);
}

fn a_queued_message_makes_allowed_calls_wait_and_is_sent_afterwards(backend: Backend) {
    let gate = Gate::new();
    let api = model([Reply::new().look("A").pay("A", 5).hold(&gate)]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("pay A".into()));
        until(|| api.requests().len() == 1).await;
        chat.send_command(Command::Send("stop, wrong order".into()));
        gate.release();
        chat.ended().await.waiting();
        assert_eq!(chat.states(), [Done, Waiting]);
        chat.run(Command::SkipPendingCalls).await.done();
        assert_eq!(chat.states(), [Done, Cancelled]);
    });
    assert_eq!(
        (api.request(1).prompt().as_str(), desk.read("ledger").as_str()),
        ("stop, wrong order", "")
    );
}

fn stopping_keeps_the_text_for_the_person_and_hands_the_queue_back(backend: Backend) {
    let gate = Gate::new();
    let api = model([Reply::new().text("Half a thought").hold(&gate).pay("A", 5)]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("go".into()));
        while !matches!(
            chat.receive_event().await.unwrap(),
            countersign::engine::Event::Stream(countersign::model::Progress::Text { .. })
        ) {}
        chat.send_command(Command::Send("later".into()));
        assert_eq!(chat.run(Command::Stop).await.failed("Stopped").unsent, ["later"]);
        let is_kept = |entry: &Entry| matches!(entry, Entry::Discarded(reply) if reply.get_text().starts_with("Half"));
        assert!(chat.get_conversation().entries.iter().any(|logged| is_kept(&logged.entry)));
        chat.say("next").await.done();
    });
    assert!(!api.request(1).contains("Half"));
}

#[test]
fn stopping_a_high_risk_call_leaves_it_unknown_and_cancels_the_rest() {
    let api = model([Reply::new().pay_then("A", "hold").pay("B", 5).pay("C", 50)]);
    let desk = bank(&api, "", SMALL_IS_ALLOWED);
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("go".into()));
        until(|| !desk.read("held").is_empty()).await;
        chat.run(Command::Stop).await.waiting();
        assert_eq!(chat.states(), [Unknown, Cancelled, Cancelled]);
    });
}

fn a_forced_choice_holds_for_one_request_in_the_form_the_model_takes(backend: Backend) {
    for (name, sent) in [("claude-haiku-5-5", "tool"), ("claude-sonnet-5-6", "auto")] {
        let api = model([Reply::new().look("A")]);
        let desk =
            backend.deploy_desk(bank(&api, &format!("model = '{name}'\ntool_choice = 'look'"), ""));
        drive(async {
            start_engine(&desk, &api).open_conversation(None).await.unwrap().say("go").await.done();
        });
        let choice = |index| {
            api.request(index).body["tool_choice"]["type"].as_str().unwrap_or("auto").to_owned()
        };
        assert_eq!((choice(0), choice(1)), (sent.into(), "auto".into()));
        assert_eq!(api.request(0).contains("you must call the tool look"), sent == "auto");
    }
}

fn a_reply_that_ignores_the_tool_choice_runs_nothing(backend: Backend) {
    for choice in [ToolChoice::None, ToolChoice::Tool("look".into())] {
        let api = model([Reply::new().look("A").pay("A", 5)]);
        let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
        drive(async {
            let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
            chat.send_command(Command::SetToolChoice(choice));
            chat.say("go").await.failed("tool choice");
        });
        assert_eq!(desk.read("ledger") + &desk.read("lookups"), "");
    }
}

fn one_call_at_a_time_holds_even_if_the_server_ignores_it(backend: Backend) {
    let api = model([Reply::new().look("A").look("B")]);
    let desk = backend.deploy_desk(bank(&api, "parallel_calls = false", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.done();
        assert_eq!(chat.states(), [Done, Invalid]);
    });
}

fn a_stop_that_comes_after_a_failed_reply_does_not_make_it_done(backend: Backend) {
    let api = model([Reply::say("Half of it").stop("max_tokens")]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("Tell me").await.failed("cut off");
        for stop in [Command::ShutdownGracefully, Command::Shutdown, Command::Stop] {
            chat.run(stop).await.failed("cut off");
        }
    });
}

test_on_both_backends! {
    every_call_is_answered_once_and_in_order,
    low_risk_calls_run_together_and_high_risk_ones_in_turn,
    only_a_whole_reply_that_stops_for_tool_use_runs_anything,
    text_that_is_cut_off_is_kept_but_never_called_done,
    empty_blank_and_thinking_only_replies_leave_a_valid_history,
    a_paused_turn_is_resumed_or_cleanly_abandoned,
    the_cap_on_rounds_asks_and_a_loop_is_noticed,
    the_cost_cap_stops_before_the_next_request,
    a_queued_message_makes_allowed_calls_wait_and_is_sent_afterwards,
    stopping_keeps_the_text_for_the_person_and_hands_the_queue_back,
    a_forced_choice_holds_for_one_request_in_the_form_the_model_takes,
    a_reply_that_ignores_the_tool_choice_runs_nothing,
    one_call_at_a_time_holds_even_if_the_server_ignores_it,
    a_stop_that_comes_after_a_failed_reply_does_not_make_it_done,
}

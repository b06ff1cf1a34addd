//! Long conversations, and ones whose tools have changed.

use countersign::{engine::Command, model::CallState::*};
use serde_json::json;

use super::rig::{
    Calls, Driven, SMALL_IS_ALLOWED, bank, decide_call, drive, model, paid, start_engine,
};
use crate::support::api::Reply;
use crate::support::backend::{Backend, test_on_both_backends};

fn too_long() -> Reply {
    Reply::http_error(
        400,
        "invalid_request_error",
        "prompt is too long: 300000 tokens > 200000 maximum",
    )
}

fn a_crowded_context_is_compacted_with_calls_and_results_together(backend: Backend) {
    let api = model([
        Reply::new().thinking("first").pay("A", 5),
        Reply::new().thinking("second").look("B").usage(900, 10),
        Reply::say("THE SUMMARY"),
        Reply::new().thinking("third").text("Done."),
    ]);
    let desk = backend.deploy_desk(bank(&api, "context_tokens = 1000", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        assert_eq!(chat.say("pay A, then look at B").await.done().end.text, "Done.");
        chat.say("thanks").await.done();
    });
    let after = api.request(3);
    let summary = after.messages()[0]["content"][0]["text"].as_str().unwrap();
    for kept in ["THE SUMMARY", r#"pay {"order":"A","amount":5}: done"#, "pay A, then look at B"] {
        assert!(summary.contains(kept), "{summary}");
    }
    assert_eq!((after.messages().len(), after.results().len()), (3, 1));
    assert!(
        api.request(4).messages().starts_with(after.messages()) && api.request(4).contains("third")
    );
}

fn compacting_keeps_a_waiting_call(backend: Backend) {
    let api = model([
        Reply::say("Hello."),
        Reply::new().thinking("hm").pay("A", 50),
        Reply::say("THE SUMMARY"),
    ]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("hello").await.done();
        chat.say("pay A").await.waiting();
        chat.run(Command::Compact).await.waiting();
        decide_call(&desk, chat.approval(0), &mut chat).await.done();
    });
    assert!(api.request(3).contains("THE SUMMARY") && !api.request(3).contains("Hello."));
    assert_eq!(paid(&desk), ["A 50"]);
}

fn an_overflow_compacts_in_pieces_if_it_must_and_goes_on(backend: Backend) {
    let overflows = [too_long(), Reply::say("cut").stop("model_context_window_exceeded")];
    for overflow in overflows {
        let pieces = [too_long(), Reply::say("PIECE ONE"), Reply::say("BOTH PIECES")];
        let api =
            model([Reply::say(&"语言 words ".repeat(500)), overflow].into_iter().chain(pieces));
        let desk = backend.deploy_desk(bank(&api, "", ""));
        drive(async {
            let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
            chat.say("hello").await.done();
            chat.say("more").await.done();
        });
        assert!(api.request(4).contains("PIECE ONE"));
        let last = api.requests().pop().unwrap();
        assert!(!last.contains("words") && last.prompt() == "more");
    }
}

fn a_failed_compaction_changes_nothing(backend: Backend) {
    let api = model([
        Reply::new().thinking("hm").look("A"),
        Reply::say("Found."),
        too_long(),
        too_long(),
    ]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("look").await.done();
        chat.say("more").await.failed("nothing was changed");
        chat.say("again").await.done();
    });
    assert!(api.request(4).messages().starts_with(api.request(2).messages()));
}

fn a_message_that_can_never_fit_does_not_end_the_conversation(backend: Backend) {
    let api = crate::support::api::MockApi::with(|request| {
        if request.contains("huge") { too_long() } else { Reply::say("ok") }
    });
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("hello").await.done();
        chat.say(&"huge ".repeat(5000)).await.failed("long");
        chat.say("a short one").await.done();
        chat.run(Command::Compact).await.done();
    });
}

fn thinking_is_dropped_for_good_once_the_tools_or_system_change(backend: Backend) {
    let thought = |words| Reply::new().thinking(words).text("Yes.");
    let api =
        model([Reply::new().thinking("early").pay("A", 50), thought("middle"), thought("late")]);
    let desk = backend.deploy_desk(bank(&api, "system = 'One.'", ""));
    drive(async {
        let engine = start_engine(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("pay").await.waiting();
        desk.write_config(
            "countersign.toml",
            &desk.read("countersign.toml").replace("One.", "Two.").replace("Pay.", "Pay out."),
        );
        engine.reload_configs().await.unwrap();
        decide_call(&desk, chat.approval(0), &mut chat).await.done();
        assert_eq!(chat.states(), [Done]);
        chat.say("more").await.done();
    });
    assert!(api.request(2).system().starts_with("Two."));
    assert!(!api.request(2).contains("early") && api.request(2).contains("middle"));
}

fn thinking_that_the_api_refuses_is_dropped_and_the_request_sent_again(backend: Backend) {
    let refusal = "messages.1.content.0: this thinking block is bound to a different conversation";
    let api = model([
        Reply::new().thinking("early").text("Yes."),
        Reply::http_error(400, "invalid_request_error", refusal),
    ]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("one").await.done();
        chat.say("two").await.done();
    });
    assert!(api.request(1).contains("early") && !api.request(2).contains("early"));
}

fn blocks_of_unknown_kinds_go_back_as_they_came(backend: Backend) {
    let block = json!({ "type": "future_block", "payload": { "deep": [1, 2.5, null] } });
    let api = model([Reply::new().block(block.clone()).text("Yes.")]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    let id = desk.run(&["run", "--json", "one"]).exits(0).end()["conversation"]
        .as_str()
        .unwrap()
        .to_owned();
    desk.run(&["run", "--resume", &id, "two"]).exits(0);
    assert_eq!(api.request(1).messages()[1]["content"][0], block);
}

test_on_both_backends! {
    a_crowded_context_is_compacted_with_calls_and_results_together,
    compacting_keeps_a_waiting_call,
    an_overflow_compacts_in_pieces_if_it_must_and_goes_on,
    a_failed_compaction_changes_nothing,
    a_message_that_can_never_fit_does_not_end_the_conversation,
    thinking_is_dropped_for_good_once_the_tools_or_system_change,
    thinking_that_the_api_refuses_is_dropped_and_the_request_sent_again,
    blocks_of_unknown_kinds_go_back_as_they_came,
}

//! What a person can do about a call, and what the engine makes of it.

use countersign::{
    engine::{Approval, Command, DecisionRequest},
    model::CallState::*,
};
use serde_json::{Value, json};

use super::rig::{
    Calls, Driven, SMALL_IS_ALLOWED, bank, decide_call, drive, ledger, model, paid, start_engine,
    until_gone,
};
use crate::support::api::Reply;
use crate::support::backend::{Backend, test_on_both_backends};

const LARGE_IS_DENIED: &str =
    "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 1000'\naction = 'deny'\nreason = 'too large'\n";

fn create_edit_request(args: Value) -> DecisionRequest {
    DecisionRequest::Approve(Approval { edit: Some(args), ..Approval::default() })
}

fn an_edit_is_checked_again_and_both_versions_are_kept(backend: Backend) {
    let api = model([Reply::new().pay("A", 500), Reply::new().pay("A", 450)]);
    let desk = backend.deploy_desk(bank(&api, "", LARGE_IS_DENIED));
    drive(async {
        let engine = start_engine(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        decide_call(
            &desk,
            chat.decision(0, create_edit_request(json!({ "order": "A", "amount": 50_000 }))),
            &mut chat,
        )
        .await
        .refused("too large")
        .waiting();
        decide_call(
            &desk,
            chat.decision(0, create_edit_request(json!({ "order": "A", "amount": "50" }))),
            &mut chat,
        )
        .await
        .refused("amount")
        .waiting();
        decide_call(
            &desk,
            chat.decision(0, create_edit_request(json!({ "order": "A", "amount": 50 }))),
            &mut chat,
        )
        .await
        .waiting();

        let calls = chat.get_conversation().calls.clone();
        assert_eq!(
            (&calls[0].proposed["amount"], &calls[0].get_masked_args()["amount"]),
            (&json!(500), &json!(50))
        );
        let review = engine.review_call(calls[1].id.clone(), None).await.unwrap().review;
        assert_eq!(review.warnings[0].subject, *calls[0].id);
        assert_eq!(review.earlier_calls, [r#"done: pay {"order":"A","amount":50}"#]);
    });
    assert_eq!(paid(&desk), ["A 50"]);
    assert_eq!(api.request(1).messages()[1]["content"][0]["input"]["amount"], 500);
    assert!(api.request(1).results()[0].text.contains("A person changed the arguments"));
}

fn a_placeholder_in_an_edit_is_shown_as_the_value_that_runs(backend: Backend) {
    let api = model([Reply::new().pay("A", 500)]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let engine = start_engine(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("pay ana@example.com").await.waiting();
        let placeholder = chat.get_conversation().vault.values()[0].placeholder.clone();
        let edited = json!({ "order": placeholder, "amount": 5 });
        let call = chat.get_conversation().calls[0].clone();
        assert_eq!(
            engine.review_call(call.id.clone(), Some(edited.clone())).await.unwrap().review.args["order"],
            "ana@example.com"
        );
        decide_call(&desk, chat.decision(0, create_edit_request(edited)), &mut chat).await.done();
    });
    assert_eq!(paid(&desk), ["ana@example.com 5"]);
}

#[test]
fn approvals_made_while_a_call_runs_take_their_turn() {
    let api = model([Reply::new().pay_then("A", "hold").pay("B", 5).pay("C", 5)]);
    let desk = bank(&api, "", "");
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        chat.send_command(chat.approval(0));
        chat.send_command(chat.approval(1));
        chat.send_command(chat.decision(2, DecisionRequest::Deny { reason: "not C".into() }));
        chat.wait_for_states(&[Running, Approved, Denied]).await;
        desk.write("go", "");
        chat.ended().await.assert_incomplete();
    });
    assert_eq!(paid(&desk), ["A 5", "B 5"]);
    assert!(api.request(1).results()[2].text.contains("not C"));
}

#[test]
fn a_message_takes_back_an_approval_that_has_not_started() {
    let api = model([Reply::new().pay_then("A", "hold").pay("B", 5)]);
    let desk = bank(&api, "", "");
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        chat.send_command(chat.approval(0));
        chat.send_command(chat.approval(1));
        chat.wait_for_states(&[Running, Approved]).await;
        chat.send_command(Command::Send("not B!".into()));
        desk.write("go", "");
        chat.ended().await.waiting();
        assert_eq!(chat.states(), [Done, Waiting]);
    });
}

fn an_unknown_call_holds_back_the_rest_until_it_is_settled(backend: Backend) {
    let api = model([Reply::new().pay_then("A", "die").pay("B", 5).pay("C", 50).look("D")]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        assert_eq!(chat.states(), [Unknown, Checked, Waiting, Done]);
        decide_call(&desk, chat.approval(2), &mut chat).await.refused("settle that first");
        until_gone(&desk, &chat, 0).await;
        decide_call(
            &desk,
            chat.decision(0, DecisionRequest::Resolve { happened: true, note: String::new() }),
            &mut chat,
        )
        .await
        .waiting();
        decide_call(&desk, chat.approval(2), &mut chat).await.done();
    });
    assert_eq!(paid(&desk), ["A 5", "B 5", "C 50"]);
    assert!(api.request(1).results()[0].text.contains("it did happen"));
}

fn going_on_tells_the_model_the_doubt_and_later_the_settlement(backend: Backend) {
    let api = model([
        Reply::new().thinking("hm").pay_then("A", "die").pay("B", 5),
        Reply::new().thinking("so").text("ok"),
    ]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        chat.run(Command::SkipPendingCalls).await.waiting();
        assert_eq!(chat.states(), [Unknown, Cancelled]);
        until_gone(&desk, &chat, 0).await;
        decide_call(
            &desk,
            chat.decision(
                0,
                DecisionRequest::Resolve { happened: false, note: "not on the statement".into() },
            ),
            &mut chat,
        )
        .await
        .assert_incomplete();
        assert_eq!(api.requests().len(), 2);
        chat.say("well?").await.done();
    });
    let told = &api.request(1).results()[0];
    assert!(!told.is_error && told.text.contains("must not be repeated"));
    assert!(api.request(2).contains("it did not happen. not on the statement"));
    assert!(api.request(2).messages().starts_with(api.request(1).messages()));
}

fn a_retry_reuses_the_key_and_a_refused_one_proves_nothing(backend: Backend) {
    let api = model([Reply::new().pay_then("A", "die")]);
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        desk.write("closed", "");
        until_gone(&desk, &chat, 0).await;
        decide_call(
            &desk,
            chat.decision(0, DecisionRequest::Retry(countersign::engine::Confirmation::None)),
            &mut chat,
        )
        .await
        .waiting();
        assert_eq!(chat.states(), [Unknown]);
        std::fs::rename(desk.path("closed"), desk.path("mended")).unwrap();
        until_gone(&desk, &chat, 0).await;
        decide_call(
            &desk,
            chat.decision(0, DecisionRequest::Retry(countersign::engine::Confirmation::None)),
            &mut chat,
        )
        .await
        .done();
        decide_call(
            &desk,
            chat.decision(0, DecisionRequest::Retry(countersign::engine::Confirmation::None)),
            &mut chat,
        )
        .await
        .refused("is done");
    });
    let ledger = ledger(&desk);
    assert!(ledger.len() == 2 && ledger[0] == ledger[1] && ledger[0].0.len() >= 20, "{ledger:?}");
}

#[test]
fn a_grant_spares_the_question_but_no_rule_repeat_or_fork() {
    let api = model([Reply::new().pay("A", 5)]);
    let desk =
        bank(&api, "", "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 100'\naction = 'ask'\n");
    drive(async {
        let engine = start_engine(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        assert!(
            engine
                .review_call(chat.get_conversation().calls[0].id.clone(), None)
                .await
                .unwrap()
                .review
                .is_grantable
        );
        chat.run(chat.decision(
            0,
            DecisionRequest::Approve(Approval { grant: true, ..Approval::default() }),
        ))
        .await
        .done();

        api.push(Reply::new().pay("B", 50).pay("C", 500).pay("A", 6));
        let seq = chat.get_conversation().entries.len();
        chat.say("more").await.waiting();
        assert_eq!(chat.states(), [Done, Done, Waiting, Waiting]);
        chat.run(Command::DenyAll { reason: String::new() }).await.assert_incomplete();

        let id = chat.get_conversation().metadata.id.clone();
        let fork = engine
            .open_conversation(Some(engine.fork_conversation(id, seq).await.unwrap().0))
            .await
            .unwrap();
        assert_eq!(
            (
                chat.get_conversation().list_granted_tools(),
                fork.get_conversation().list_granted_tools()
            ),
            (vec!["pay"], vec![])
        );

        chat.run(Command::Revoke { tool: "pay".into() }).await;
        api.push(Reply::new().pay("D", 5));
        chat.say("one more").await.waiting();
    });
    assert_eq!(paid(&desk), ["A 5", "B 50"]);
}

fn a_required_lookup_must_have_been_read_first(backend: Backend) {
    let api = model([Reply::new().look("A").pay("A", 5), Reply::new().pay("B", 5).pay("A", 5)]);
    let desk = backend.deploy_desk(bank(
        &api,
        "",
        &format!("requires = {{ tool = 'look', same = ['order'] }}\n{SMALL_IS_ALLOWED}"),
    ));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.assert_incomplete();
        assert_eq!(chat.states(), [Done, Invalid, Invalid, Done]);
    });
    assert!(api.request(2).results()[0].text.contains("needs look first"));
}

#[test]
fn a_rate_delays_a_call_rather_than_refusing_it() {
    let api = model([Reply::new().pay("A", 5).pay("B", 5).pay("C", 5)]);
    let desk = bank(&api, "", &format!("rate_per_minute = 2\n{SMALL_IS_ALLOWED}"));
    drive(async {
        let (engine, clock) = super::rig::start_engine_with_clock(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.send_command(Command::Send("go".into()));
        while !matches!(
            chat.receive_event().await.unwrap(),
            countersign::engine::Event::Activity(countersign::engine::Activity::Delayed { .. })
        ) {}
        assert_eq!(chat.states(), [Done, Done, Checked]);
        chat.run(Command::Shutdown).await;

        // The minute passes.
        clock.advance_millis(59_950);
        chat.run(Command::Continue).await.done();
    });
    assert_eq!(paid(&desk), ["A 5", "B 5", "C 5"]);
}

fn a_fork_inherits_no_live_call_and_shares_the_limits(backend: Backend) {
    let api = model([Reply::new().pay("A", 15), Reply::say("Paid."), Reply::new().pay("B", 50)]);
    let limit = "[[limits]]\ntool = 'pay'\nsum = 'args.amount'\nper = 'conversation'\nmax = 25\naction = 'ask'\n";
    let desk = backend.deploy_desk(bank(&api, "", &format!("{SMALL_IS_ALLOWED}{limit}")));
    drive(async {
        let engine = start_engine(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        chat.say("pay A, and write to ana@example.com").await.done();
        chat.say("pay B").await.waiting();

        let id = chat.get_conversation().metadata.id.clone();
        let (fork, draft) = engine.fork_conversation(id, 0).await.unwrap();
        assert_eq!(draft.text, "pay A, and write to ana@example.com");
        let mut fork = engine.open_conversation(Some(fork)).await.unwrap();
        api.push(Reply::new().pay("C", 15));
        fork.run(Command::Send(draft)).await.waiting();
        assert!(fork.get_conversation().calls[0].reason.contains("limit"));
        let expected = if backend == Backend::Sqlite { "another conversation" } else { "no call" };
        fork.run(chat.approval(1)).await.refused(expected);
        assert_eq!(engine.list_pending_calls().await.unwrap().calls.len(), 2);
    });
    assert!(api.request(3).contains("already taken") && !api.request(3).contains("Paid."));
    assert_eq!(paid(&desk), ["A 15"]);
}

fn an_idle_chat_picks_up_a_decision_made_elsewhere(backend: Backend) {
    let api = model([Reply::new().pay("A", 50)]);
    let desk = backend.deploy_desk(bank(&api, "", ""));
    drive(async {
        let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
        chat.say("go").await.waiting();
        chat.say("and then?").await.waiting();
        let id = chat.get_conversation().calls[0].id.clone();
        desk.run(&["approvals", "approve", &id]).exits(0);
        chat.ended().await.done();
        assert_eq!(chat.states(), [Done]);
    });
    assert_eq!(api.requests().pop().unwrap().prompt(), "and then?");
}

fn a_masked_value_goes_unasked_only_to_a_tool_that_takes_it(backend: Backend) {
    for (takes, state) in [("", Waiting), ("takes = ['email']", Done)] {
        let api = crate::support::api::MockApi::with(|request| match request.results().len() {
            0 => Reply::new().pay(&request.prompt(), 5).pay("[EMAIL_1]", 5),
            _ => Reply::say("ok"),
        });
        let desk = backend.deploy_desk(bank(&api, "", &format!("{takes}\n{SMALL_IS_ALLOWED}")));
        drive(async {
            let mut chat = start_engine(&desk, &api).open_conversation(None).await.unwrap();
            chat.say("ana@example.com").await;
            assert_eq!(chat.states(), [state, Invalid]);
            if state == Waiting {
                decide_call(&desk, chat.approval(0), &mut chat).await.assert_incomplete();
            }
        });
        assert_eq!(paid(&desk), ["ana@example.com 5"]);
        assert!(!api.request(1).contains("ana@"));
    }
}

test_on_both_backends! {
    an_edit_is_checked_again_and_both_versions_are_kept,
    a_placeholder_in_an_edit_is_shown_as_the_value_that_runs,
    an_unknown_call_holds_back_the_rest_until_it_is_settled,
    going_on_tells_the_model_the_doubt_and_later_the_settlement,
    a_retry_reuses_the_key_and_a_refused_one_proves_nothing,
    a_required_lookup_must_have_been_read_first,
    a_fork_inherits_no_live_call_and_shares_the_limits,
    an_idle_chat_picks_up_a_decision_made_elsewhere,
    a_masked_value_goes_unasked_only_to_a_tool_that_takes_it,
}

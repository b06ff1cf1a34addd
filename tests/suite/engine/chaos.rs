//! Whatever is cancelled, denied or broken, and whenever, the next request is valid.

use std::collections::HashSet;

use countersign::{
    engine::{Approval, Command, ConversationHandle, DecisionRequest, EngineHandle, Event, Status},
    model::CallState,
};
use fastrand::Rng;

use super::rig::{Calls, Driven, SMALL_IS_ALLOWED, bank, drive, ledger, start_engine};
use crate::support::api::{MockApi, Reply};
use crate::support::backend::{Backend, test_on_both_backends};

/// A team's member cannot decide other calls, so these let each call run, in a batch too.
const TEAM_RULES: &str = "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 20'\naction = 'ask'\n\
    self_approval = true\n[[limits]]\ntool = 'pay'\nper = 'day'\nmax = 1000\n";

fn random_reply(rng: &mut Rng, can_refuse: bool) -> Reply {
    let mut reply = Reply::new();
    if rng.bool() {
        reply = reply.thinking("let me see");
    }
    if rng.bool() {
        reply = reply.text("Some words.");
    }
    for _ in 0..rng.usize(..4) {
        let order = rng.u32(..).to_string();
        reply = match rng.u8(..7) {
            0 | 1 => reply.look(&order),
            2 => reply.pay(&order, 50),
            3 => reply.pay_then(&order, "die"),
            4 => reply.pay_then(&order, "refuse"),
            5 => reply.pay_then(&order, "slow"),
            _ => reply.call_raw("pay", "{\"order"),
        };
    }
    match rng.u8(..14) {
        0 => reply.stop("max_tokens"),
        1 | 2 | 4 if !can_refuse => reply,
        1 => reply.refusal("other", "no"),
        2 => reply.text("And").midway().error("invalid_request_error", "broken"),
        3 => Reply::http_error(529, "overloaded_error", "busy").header("retry-after-ms", "1"),
        4 => Reply::http_error(400, "invalid_request_error", "no"),
        _ => reply,
    }
}

fn random_command(rng: &mut Rng, chat: &ConversationHandle) -> Command {
    let calls = chat.get_conversation().calls.len();
    let recent = calls.saturating_sub(rng.usize(1..4));
    match rng.u8(..12) {
        0 => Command::Stop,
        1 if rng.bool() => Command::ShutdownGracefully,
        1 => Command::Shutdown,
        2 => Command::SkipPendingCalls,
        3 => Command::Continue,
        4 | 5 if calls > 0 => chat.decision(recent, DecisionRequest::Approve(Approval::default())),
        6 if calls > 0 => chat.decision(recent, DecisionRequest::Deny { reason: String::new() }),
        7 if calls > 0 => chat.decision(
            recent,
            DecisionRequest::Resolve { happened: rng.bool(), note: String::new() },
        ),
        _ => Command::Send("go on".into()),
    }
}

fn the_history_stays_valid_and_append_only(backend: Backend) {
    run_random_commands(backend, |engine| engine.open_conversation(None));
}

/// Commands can arrive while a row's write waits for others.
fn so_does_that_of_a_batch_row(backend: Backend) {
    run_random_commands(backend, |engine| engine.open_batch_row("batch", 1));
}

fn run_random_commands(
    backend: Backend,
    open: impl Fn(EngineHandle) -> countersign::engine::Reply<ConversationHandle>,
) {
    let (default_count, team_rules) =
        if backend == Backend::Sqlite { (12, "") } else { (3, TEAM_RULES) };
    let seeds = std::env::var("COUNTERSIGN_TEST_SEEDS")
        .map_or(default_count, |seeds| seeds.parse().unwrap());
    let mut unseen = vec![
        CallState::Done,
        CallState::Failed,
        CallState::Unknown,
        CallState::Cancelled,
        CallState::Invalid,
    ];
    // How a call ends also depends on timing, so a rare ending may take more seeds.
    for seed in 0..seeds + 100 {
        if seed >= seeds && unseen.is_empty() {
            break;
        }
        let (mut rng, mut model_rng) = (Rng::with_seed(seed), Rng::with_seed(!seed));
        // Refused content is replaced in later requests, so only the other seeds append throughout.
        let can_refuse = seed % 2 == 1;
        let api = MockApi::with(move |request| {
            if request.prompt().ends_with("the end") {
                Reply::say("Bye.")
            } else {
                random_reply(&mut model_rng, can_refuse)
            }
        });
        let rules = format!("{SMALL_IS_ALLOWED}{team_rules}");
        let desk = backend.deploy_desk(bank(&api, "max_rounds = 4", &rules));
        drive(async {
            let (mut chat, _engine) = {
                let engine = start_engine(&desk, &api);
                (open(engine.clone()).await.unwrap(), engine)
            };
            for _ in 0..30 {
                // Only a turn that is going gives events, and every command ends in one.
                chat.send_command(random_command(&mut rng, &chat));
                for _ in 0..rng.usize(1..25) {
                    if matches!(chat.receive_event().await.unwrap(), Event::Ended(_)) {
                        break;
                    }
                }
            }
            let mut end = chat.run(Command::Stop).await;
            while end.end.text != "Bye." || matches!(end.end.status, Status::Failed { .. }) {
                while chat.try_receive_event().is_some() {}
                chat.send_commands(vec![
                    Command::Send("the end".into()),
                    Command::SkipPendingCalls,
                ]);
                end = chat.ended().await;
            }
            let calls = &chat.get_conversation().calls;
            unseen.retain(|state| calls.iter().all(|call| call.get_state() != *state));
            let mut keys = HashSet::new();
            for (key, _) in ledger(&desk) {
                let call = calls.iter().find(|call| call.idempotency_key == key).unwrap();
                assert!(keys.insert(key) && call.decision.is_some(), "seed {seed}: {call:?}");
                assert!(
                    call.get_state().counts_toward_limits() || call.resolution.is_some(),
                    "seed {seed}: {call:?}"
                );
            }
        });
        assert_eq!(api.take_violations(), [""; 0], "seed {seed}");
        // The API joins a role's messages, so what counts is the run of blocks.
        let blocks = |request: &crate::support::api::Request| -> Vec<_> {
            request
                .messages()
                .iter()
                .flat_map(|message| message["content"].as_array().unwrap().clone())
                .collect()
        };
        for pair in api.requests().windows(2).filter(|_| !can_refuse) {
            assert!(blocks(&pair[1]).starts_with(&blocks(&pair[0])), "seed {seed}");
        }
    }
    assert!(unseen.is_empty(), "no call ended as {unseen:?}");
}

test_on_both_backends! {
    the_history_stays_valid_and_append_only,
    so_does_that_of_a_batch_row,
}

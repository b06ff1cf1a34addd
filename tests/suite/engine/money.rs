//! Limits, repeats and at-most-once, across real processes.

use serde_json::Value;

use super::rig::{
    Driven, SMALL_IS_ALLOWED, bank, decide_call, drive, ledger, paid, start_engine,
    start_engine_with_clock, start_payment_api, until_gone,
};
use crate::support::backend::{Backend, Deployment, test_on_both_backends};
use crate::support::desk::{BINARY, Desk, Running, wait_until};
use countersign::{engine::DecisionRequest, model::CallState};

/// The call's last line.
fn ask(desk: &Deployment, prompt: &str) -> Value {
    desk.run(&["run", "--json", prompt]).calls().remove(0)
}

fn id(call: &Value) -> &str {
    call["id"].as_str().unwrap()
}

fn daily_limit(max: &str, more: &str) -> String {
    format!(
        "[[limits]]\ntool = 'pay'\nsum = 'args.amount'\nper = 'day'\nmax = {max}\naction = 'deny'\n{more}\n"
    )
}

fn a_limit_adds_exactly_counts_the_unknown_and_is_never_freed(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", &(daily_limit("5.3", "") + SMALL_IS_ALLOWED)));
    let prompts = ["A refuse", "B die", "C 0.1", "D -9", "E 0.2", "F 0.01"];
    let states = prompts.map(|prompt| ask(&desk, prompt)["state"].as_str().unwrap().to_owned());
    assert_eq!(
        [&states[..3], &states[4..]].concat(),
        ["failed", "unknown", "done", "done", "denied"]
    );
}

fn a_limit_by_a_masked_value_outlives_deletion_and_a_new_limit_counts_the_past(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(
        &api,
        "",
        &format!("takes = ['email']\n{SMALL_IS_ALLOWED}{}", daily_limit("25", "by = 'args.order'")),
    ));
    let first = ask(&desk, "ana@example.com 15");
    desk.run(&["history", "delete", first["conversation"].as_str().unwrap()]).exits(0);
    assert_eq!(ask(&desk, "ana@example.com 15")["state"], "denied");
    assert!(ask(&desk, "ana@example.com 1")["reason"].as_str().unwrap().contains(id(&first)));
    assert_eq!(ask(&desk, "bo@example.com 15")["state"], "done");
    desk.write_config(
        "countersign.toml",
        &(desk.read("countersign.toml") + &daily_limit("31", "")),
    );
    assert_eq!(ask(&desk, "C 2")["state"], "denied");
}

fn racing_processes_cannot_slip_under_a_limit(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", &(daily_limit("30", "") + SMALL_IS_ALLOWED)));
    let runs: Vec<_> = (0..8).map(|order| desk.spawn(&["run", &format!("N{order} 10")])).collect();
    let mut codes = vec![];
    for run in runs {
        codes.push(run.finish().code.unwrap());
    }
    codes.sort_unstable();
    assert_eq!((codes, ledger(&desk).len()), (vec![0, 0, 0, 4, 4, 4, 4, 4], 3));
}

fn the_limit_is_checked_again_when_the_person_approves(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", &daily_limit("100", "")));
    let calls = [ask(&desk, "A 60"), ask(&desk, "B 60")];
    let states = calls.map(|call| {
        desk.run(&["approvals", "approve", id(&call), "--json"]).calls()[0]["state"].clone()
    });
    assert_eq!((states, paid(&desk)), (["done".into(), "denied".into()], vec!["A 60".into()]));
}

fn racing_approvals_run_a_call_once(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", ""));
    let call = ask(&desk, "A 60");
    let runs: Vec<_> = (0..6).map(|_| desk.spawn(&["approvals", "approve", id(&call)])).collect();
    let successes = runs.into_iter().map(Running::finish).filter(|ran| ran.code == Some(0));
    assert_eq!((successes.count(), ledger(&desk).len()), (1, 1));
}

#[test]
fn a_repeat_needs_a_person_until_its_window_has_passed() {
    let api = start_payment_api();
    let desk = Backend::Sqlite.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    ask(&desk, "A 5");
    ask(&desk, "B die");
    assert_eq!(ask(&desk, "A 6")["state"], "waiting");
    // Other fields make other digests, and the earlier call is still found.
    desk.write(
        "countersign.toml",
        desk.read("countersign.toml").replace(r#"identity = ["order"]"#, ""),
    );
    assert_eq!(ask(&desk, "A 5.0")["state"], "waiting");

    let db = rusqlite::Connection::open(desk.path("history.db")).unwrap();
    db.execute("update executions set started_at = started_at - 31 * 86400000", []).unwrap();
    std::fs::remove_file(desk.path("executions.jsonl")).unwrap();
    assert_eq!(
        (&ask(&desk, "A 5")["state"], &ask(&desk, "B die")["state"]),
        (&"done".into(), &"waiting".into())
    );
}

fn a_repeat_needs_an_explicit_confirmation(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", ""));
    let calls = ["A 50", "A 50", "A 50"].map(|prompt| ask(&desk, prompt));
    desk.run(&["approvals", "approve", id(&calls[0])]).exits(0);
    desk.run(&["approvals", "approve", id(&calls[1])]).exits(3).says("repeats");
    desk.run(&["approvals", "approve", id(&calls[1])]).exits(3).says("--confirm");
    desk.run(&["approvals", "show", id(&calls[2])]).says("repeats");
    desk.run(&["approvals", "approve", id(&calls[2])]).exits(3);
    assert_eq!(ledger(&desk).len(), 1);
    desk.run(&["approvals", "approve", id(&calls[2]), "--confirm"]).exits(0);
    assert_eq!(ledger(&desk).len(), 2);
}

#[test]
fn a_call_whose_tool_points_elsewhere_can_only_be_denied() {
    let api = start_payment_api();
    let desk = Backend::Sqlite.deploy_desk(bank(&api, "", ""));
    let calls = [ask(&desk, "A 50"), ask(&desk, "B 50")];
    desk.write("production.sh", desk.read("pay.sh"));
    desk.write(
        "countersign.toml",
        desk.read("countersign.toml").replace("pay.sh", "production.sh"),
    );
    desk.run(&["approvals", "approve", id(&calls[0])]).exits(1).says("pointed at another");
    desk.run(&["approvals", "deny", id(&calls[0])]).exits(0);

    std::fs::remove_file(desk.path("countersign.toml")).unwrap();
    desk.run(&["approvals", "approve", id(&calls[1])])
        .exits(1)
        .says("countersign.toml, is missing");
    desk.run(&["approvals", "deny", id(&calls[1])]);
    assert_eq!(desk.run(&["approvals", "list", "--json"]).stdout + &desk.read("ledger"), "");
}

#[test]
fn a_conversation_keeps_its_own_configuration() {
    let api = start_payment_api();
    let (staging, production) = (
        Backend::Sqlite.deploy_desk(bank(&api, "", "")),
        Backend::Sqlite.deploy_desk(bank(&api, "", "")),
    );
    let call = ask(&staging, "A 50");
    let other = production.path("countersign.toml");
    staging.run(&["approvals", "approve", id(&call), "--config", other.to_str().unwrap()]).exits(0);
    assert_eq!((ledger(&staging).len(), ledger(&production).len()), (1, 0));
}

#[test]
fn a_script_that_outlives_the_program_and_pays_late_is_not_paid_again() {
    let api = start_payment_api();
    let desk = Backend::Sqlite.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    let run = desk.spawn(&["run", "--json", "A hold"]);
    wait_until("the script to start", || !desk.read("held").is_empty());
    run.wait_for("running");
    // It is running, not unknown, for as long as its process holds the conversation.
    assert_eq!(desk.run(&["approvals", "list", "--json"]).stdout, "");
    let call = run.kill().calls().remove(0);

    assert_eq!(desk.run(&["approvals", "list", "--json"]).lines()[0]["state"], "unknown");
    desk.run(&["approvals", "retry", id(&call)]).exits(3).says("still running");
    desk.run(&["approvals", "resolve", id(&call), "--did-not-happen"])
        .exits(3)
        .says("still running");
    desk.run(&["run", "--resume", call["conversation"].as_str().unwrap(), "again"]).exits(3);
    assert_eq!(ask(&desk, "A 5")["state"], "waiting");

    desk.write("go", "");
    wait_until("the script to end", || {
        desk.run(&["approvals", "resolve", id(&call), "--happened"]).code == Some(0)
    });
    assert_eq!(paid(&desk), ["A 5"]);
}

#[test]
fn a_busy_conversation_can_be_read_but_not_driven() {
    let api = start_payment_api();
    let desk = Backend::Sqlite.deploy_desk(bank(&api, "", ""));
    let call = ask(&desk, "A hold");
    let conversation = call["conversation"].as_str().unwrap();
    let approve = desk.spawn(&["approvals", "approve", id(&call)]);
    wait_until("the script to start", || !desk.read("held").is_empty());
    desk.run(&["run", "--resume", conversation, "hello"]).exits(1).says("another Countersign");
    desk.run(&["history", "show", conversation]).exits(0).says("A hold");
    desk.write("go", "");
    approve.finish().exits(0);
}

/// A cap on the size of files stands in for a disk that fills up at each point in turn.
#[test]
fn a_decision_that_cannot_be_written_runs_nothing() {
    let api = start_payment_api();
    let desk = Backend::Sqlite.deploy_desk(bank(&api, "", ""));
    let (mut refused, mut ran) = (0, 0);
    for blocks in (8..400).step_by(24) {
        let call = ask(&desk, &format!("N{blocks} 50"));
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" approvals approve {}",
            id(&call)
        );
        let mut command = std::process::Command::new("sh");
        let before = ledger(&desk).len();
        let result = Running::start(
            command.args(["-c", &script, BINARY]).env_clear().envs(desk.environment()),
        )
        .finish();
        let state =
            desk.run(&["approvals", "show", id(&call), "--json"]).lines()[0]["state"].clone();
        if ledger(&desk).len() == before {
            assert_eq!(state, "waiting");
            result.exits(1).says("disk space");
            refused += 1;
        } else {
            assert!(state == "done" || state == "unknown", "{state}");
            ran += 1;
        }
    }
    assert!(refused > 0 && ran > 0, "{refused} refused, {ran} ran");
}

fn a_process_that_lives_on_keeps_the_exact_total_whatever_happens(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", &(daily_limit("500", "") + SMALL_IS_ALLOWED)));
    drive(async {
        let engine = start_engine(&desk, &api);
        let (mut random, mut total) = (fastrand::Rng::with_seed(8), 0);
        for (order, kind) in (0..6).chain((0..24).map(|_| random.u8(..6))).enumerate() {
            let mut chat = engine.open_conversation(None).await.unwrap();
            let how = ["7", "3", "refuse", "die", "die", "die"][usize::from(kind)];
            let prompt = format!("N{order} {how}");
            if kind == 1 {
                ask(&desk, &prompt);
            } else {
                chat.say(&prompt).await;
            }
            let absent = DecisionRequest::Resolve { happened: false, note: String::new() };
            if let Some(choice) = (kind == 4).then_some(absent).or((kind == 5)
                .then_some(DecisionRequest::Retry(countersign::engine::Confirmation::None)))
            {
                until_gone(&desk, &chat, 0).await;
                assert_eq!(
                    decide_call(&desk, chat.decision(0, choice), &mut chat).await.refused,
                    [""; 0]
                );
            }
            total += [7, 3, 0, 5, 0, 5][usize::from(kind)];

            let mut probe = engine.open_conversation(None).await.unwrap();
            probe.say("Z 600").await;
            let reason = probe.get_conversation().calls[0].reason.to_string();
            assert!(reason.contains(&format!("to {}.00,", 600 + total)), "{total}: {reason}");
        }
    });
}

fn a_retry_does_not_cover_a_repeat_that_was_paid_meanwhile(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", SMALL_IS_ALLOWED));
    let first = ask(&desk, "A die");
    desk.run(&["run", "--resume", first["conversation"].as_str().unwrap(), "--go-on"]).exits(3);
    // Until it is settled, it needs a person even though the conversation has gone on.
    desk.run(&["approvals", "retry", id(&first)]).exits(3).says("may or may not");

    let second = ask(&desk, "a 5");
    desk.run(&["approvals", "approve", id(&second), "--confirm"]).exits(0);
    desk.write("mended", "");
    desk.run(&["approvals", "retry", id(&first)]).exits(3).says(id(&second));
    assert_eq!(ledger(&desk).len(), 3);
    desk.run(&["approvals", "retry", id(&first), "--confirm"]).exits(0);
    assert_eq!(ledger(&desk).len(), 4);
}

fn an_amount_in_quotes_counts_once_a_person_has_approved_it(backend: Backend) {
    let api = start_payment_api();
    let desk = backend.deploy_desk(bank(&api, "", &daily_limit("100", "")));
    desk.write_config(
        "countersign.toml",
        &desk.read("countersign.toml").replace(r#"type = "number""#, ""),
    );
    desk.run(&["approvals", "approve", id(&ask(&desk, r#"A "90""#))]).exits(0);
    desk.run(&["approvals", "show", id(&ask(&desk, "B null"))]).says("90.00 of 100.00 used");
    assert_eq!(ask(&desk, r#"C "11""#)["state"], "denied");
}

#[test]
fn a_day_ends_at_the_midnight_of_the_workspace_whatever_tz_says() {
    let api = start_payment_api();
    let limited = daily_limit("20", "") + SMALL_IS_ALLOWED;
    let create_zone = |midnight: i64| {
        let west = midnight.rem_euclid(86_400);
        format!("AAA{}:{:02}:{:02}", west / 3600, west / 60 % 60, west % 60)
    };
    let get_seconds = || jiff::Timestamp::now().as_second();
    // It is noon in this zone, so no real midnight can pass.
    let desk = bank(&api, "", &limited).env("TZ", create_zone(get_seconds() - 43_200));
    desk.run(&["run", "A 20"]).exits(0);

    let midnight = get_seconds() + 1;
    wait_until("midnight", || get_seconds() >= midnight);
    let desk = Backend::Sqlite.deploy_desk(desk.env("TZ", create_zone(midnight)));
    assert_eq!(ask(&desk, "B 20")["state"], "denied");
    drive(async {
        let (engine, clock) = start_engine_with_clock(&desk, &api);
        let mut chat = engine.open_conversation(None).await.unwrap();
        for (hours, prompt) in [(11, "B 20"), (2, "B 20"), (0, "C 20")] {
            clock.advance_millis(hours * 3_600_000);
            chat.say(prompt).await;
        }
        assert_eq!(chat.states(), [CallState::Denied, CallState::Done, CallState::Denied]);
    });
}

#[cfg(unix)]
#[test]
fn a_configuration_has_one_limit_by_any_path() {
    let api = start_payment_api();
    let desk =
        Backend::Sqlite.deploy_desk(bank(&api, "", &(daily_limit("20", "") + SMALL_IS_ALLOWED)));
    std::os::unix::fs::symlink("countersign.toml", desk.path("link.toml")).unwrap();
    ask(&desk, "A 20");
    for path in [".", "locks/../countersign.toml", "link.toml"] {
        let ran = desk.run(&["run", "--json", "--config", path, "B 1"]);
        assert_eq!(ran.calls()[0]["state"], "denied", "{path}");
    }
}

#[cfg(unix)]
#[test]
fn a_database_link_that_is_pointed_elsewhere_is_another_target() {
    let desk = Desk::with_config(
        "databases.shop.url = 'sqlite:live/shop.db'\n[tools.pay]\ndescription = 'Pay.'\n\
         sql = { database = 'shop', query = 'select 1' }",
    );
    let point_at = |folder: &str| {
        desk.write(&format!("{folder}/shop.db"), "");
        let _ = std::fs::remove_file(desk.path("live"));
        std::os::unix::fs::symlink(folder, desk.path("live")).unwrap();
    };
    point_at("staging");
    let call = desk.run(&["tools", "call", "pay", "--json"]).exits(3).calls().remove(0);
    point_at("production");
    desk.run(&["approvals", "approve", id(&call)]).exits(1).says("pointed at another");
    point_at("staging");
    desk.run(&["approvals", "approve", id(&call)]).exits(0);
}

#[test]
fn an_outcome_that_cannot_be_written_is_not_called_a_failure() {
    let api = start_payment_api();
    let desk = Backend::Sqlite.deploy_desk(bank(&api, "", ""));
    let call = ask(&desk, "A 50");
    let db = rusqlite::Connection::open(desk.path("history.db")).unwrap();
    let full = "create trigger full before update on calls when new.call ->> 'state' = 'done'
                begin select raise(abort, 'no space'); end";
    db.execute_batch(full).unwrap();
    desk.run(&["approvals", "approve", id(&call)]).exits(1).says("may have taken effect");
    assert_eq!(desk.run(&["approvals", "list", "--json"]).lines()[0]["state"], "unknown");
    assert_eq!(paid(&desk), ["A 50"]);
}

test_on_both_backends! {
    a_limit_adds_exactly_counts_the_unknown_and_is_never_freed,
    a_limit_by_a_masked_value_outlives_deletion_and_a_new_limit_counts_the_past,
    racing_processes_cannot_slip_under_a_limit,
    the_limit_is_checked_again_when_the_person_approves,
    racing_approvals_run_a_call_once,
    a_repeat_needs_an_explicit_confirmation,
    a_process_that_lives_on_keeps_the_exact_total_whatever_happens,
    a_retry_does_not_cover_a_repeat_that_was_paid_meanwhile,
    an_amount_in_quotes_counts_once_a_person_has_approved_it,
}

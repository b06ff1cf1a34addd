//! `batch`, `rules backtest`, `history`, `audit`, `tools call` and `check` in a team.

use super::fixture::{NO_WORKER, Team, format_limit, get_conversation_id, get_id, list_strings};
use crate::{engine::rig::SMALL_IS_ALLOWED, support::desk::json_lines};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_batch_resumes_after_another_member_approves() {
    let (team, _worker) = Team::create_with_worker(&(format_limit(100, "") + SMALL_IS_ALLOWED));
    let desk = team.create_desk("ana").file("rows.csv", "order,amount\nA,5\nB,50\nC,500\n");
    let run_batch = || {
        desk.run(&[
            "batch",
            "rows.csv",
            "--prompt",
            "{{ order }} {{ amount }}",
            "--out",
            "out.jsonl",
        ]);
        list_strings(&json_lines(&desk.read("out.jsonl")), "status")
    };
    assert_eq!(run_batch(), ["done", "waiting", "incomplete"]);
    team.run_as("ben", &["approvals", "approve", &team.list_inbox_ids("ben")[0]]).exits(0);
    assert_eq!(run_batch(), ["done", "done", "incomplete"]);
    assert_eq!(team.list_payments(), ["A 5", "B 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_manual_call_needs_another_members_approval() {
    let (team, _worker) = Team::create_with_worker("");
    let call_tool =
        |tool, args| team.run_as("ben", &["tools", "call", tool, "--json", "--args", args]);
    call_tool("look", r#"{"order": "A"}"#).exits(0);
    let call = call_tool("pay", r#"{"order": "A", "amount": 50}"#).exits(3).calls().remove(0);
    team.approve_as("ben", &call).exits(1);
    team.approve_as("bea", &call).exits(0);
    assert_eq!(
        (team.bank.read("lookups").lines().count(), team.list_payments()),
        (1, vec!["A 50".into()])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backtest_replays_every_members_calls_for_an_admin_only() {
    let (team, _worker) = Team::create_with_worker("");
    let calls = [("ana", "A 5"), ("abe", "B 6")]
        .map(|(name, prompt)| team.request_call(name, prompt, "waiting"));
    team.approve_as("ben", &calls[0]).exits(0);
    team.decide_as("ben", &calls[1], &["deny"]).exits(0);
    team.wait_for_empty_queue();
    let run_backtest = |name| {
        let desk = team.create_desk(name).file("draft.toml", team.read_config() + SMALL_IS_ALLOWED);
        desk.run(&["rules", "backtest", "--json", "--config", "draft.toml"])
    };
    for name in ["ana", "ben", "aud"] {
        run_backtest(name).exits(1).says("admins");
    }
    let report = run_backtest("admin").exits(0).lines().remove(0);
    assert_eq!(
        list_strings(report["changes"].as_array().unwrap(), "id"),
        [get_id(&calls[1]), get_id(&calls[0])]
    );
    team.run_as("admin", &["rules", "backtest"]).exits(0).says("No verdict changes");
    assert_eq!(team.list_payments(), ["A 5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_its_owner_changes_a_conversation_and_an_admin_may_delete_it() {
    let (team, _worker) = Team::create_with_worker("");
    let call = team.request_call("ana", "zebra 50", "waiting");
    let id = get_conversation_id(&call);
    let list_ids = |name| {
        list_strings(&team.run_as(name, &["history", "list", "--json"]).exits(0).lines(), "id")
    };
    let count_hits =
        |name| team.run_as(name, &["history", "search", "zebra", "--json"]).exits(0).lines().len();
    assert_eq!((list_ids("ana"), list_ids("abe")), (vec![id.into()], vec![]));
    assert_eq!(["ana", "abe", "aud"].map(count_hits), [1, 0, 0]);
    team.run_as("ana", &["history", "delete", id]).exits(3).says("Settle it first");
    team.decide_as("ben", &call, &["deny"]).exits(0);
    for name in ["abe", "ben"] {
        for args in [&["rename", id, "walrus"][..], &["delete", id], &["fork", id]] {
            assert_ne!(
                team.run_as(name, &[&["history"], args].concat()).code,
                Some(0),
                "{name} {args:?}"
            );
        }
    }
    team.run_as("ana", &["history", "list"]).exits(0).says("zebra 50");
    team.run_as("admin", &["history", "delete", id]).exits(0);
    assert_eq!(list_ids("ana"), [""; 0]);
    team.run_as("aud", &["audit", "list"]).exits(0).says(get_id(&call));
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_audit_shows_an_auditor_every_call_and_a_superusers_change() {
    let (team, _worker) = Team::create_with_worker(SMALL_IS_ALLOWED);
    let calls = [("ana", "A 12.5"), ("abe", "B 6")]
        .map(|(name, prompt)| team.request_call(name, prompt, "done"));
    let list_ids = |name| {
        list_strings(&team.run_as(name, &["audit", "list", "--json"]).exits(0).calls(), "id")
    };
    assert_eq!(list_ids("aud"), [get_id(&calls[1]), get_id(&calls[0])]);
    assert_eq!(list_ids("ana"), [get_id(&calls[0])]);
    team.run_as("aud", &["audit", "verify"]).exits(0);
    for (sql, expected) in [
        ("update audit set record = replace(record, ':12.5', ':2.5')", "has been changed"),
        ("delete from audit where seq = 2", "record 3 follows record 1"),
    ] {
        team.database.query_as_superuser(&format!("set session_replication_role = replica; {sql}"));
        team.run_as("aud", &["audit", "verify"]).exits(1).says(expected);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn check_diagnoses_the_database_the_workers_and_their_tools() {
    let team = Team::create_team("");
    team.run_as("outsider", &["check"]).exits(1).says("not a member");
    team.run_as("ana", &["check"]).exits(1).says("connected as ana (requester)").says(NO_WORKER);
    let _worker = team.start_worker(&[]);
    team.run_as("ana", &["check"]).exits(0).says("alive as worker");
    team.publish_config(&team.read_config().replace(r#""sh", "pay.sh""#, "'no-such-program'"))
        .exits(0);
    team.run_as("ana", &["check"]).exits(1).says("worker's").says("no-such-program");
}

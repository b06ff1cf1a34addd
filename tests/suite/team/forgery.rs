//! Requests and calls that a member writes in `psql`. The worker believes none of their claims.

use countersign::engine::{Approval, DecisionRequest};
use serde_json::{Value, json};

use super::fixture::{TWO_APPROVALS, Team, format_limit, get_conversation_id, get_id};
use crate::{engine::rig::SMALL_IS_ALLOWED, support::desk::Ran};

const DENIED: &str = "permission denied";

fn create_payload(edit: Option<Value>) -> Value {
    json!({"decide": DecisionRequest::Approve(Approval { edit, ..Approval::default() })})
}

fn format_request(kind: &str, call: &Value, payload: &Value) -> String {
    let (conversation, id) = (get_conversation_id(call), get_id(call));
    format!("select submit_request('{kind}', '{conversation}', '{id}', false, '', '{payload}')")
}

/// Returns once a worker has handled the request, if the database accepts it.
fn submit_request(team: &Team, name: &str, sql: &str) -> Ran {
    let ran = team.database.run_sql(name, sql);
    team.wait_for_empty_queue();
    ran
}

/// As `ana`, stores a copy of `original` and its conversation with `changes` merged into the call's
/// JSON, and has a worker continue it. `index` makes the ids unique.
fn forge_call(team: &Team, original: &Value, index: usize, changes: &Value) -> Value {
    let (id, conversation) = (format!("{index:08}"), format!("{index:010}"));
    let (original_id, original_conversation) = (get_id(original), get_conversation_id(original));
    let call = json!({"id": id, "conversation": conversation, "requester": "ana"});
    let sql = format!(
        r#"insert into conversations (id, config, mode, title, created, updated, version)
           select '{conversation}', config, mode, title, created, updated, 1 from conversations where id = '{original_conversation}';
           insert into entries (conversation, seq, at, entry)
           select '{conversation}', seq, at, entry from entries where conversation = '{original_conversation}'
               and seq <= (select position from calls where id = '{original_id}') order by seq;
           insert into calls (id, conversation, tool, state, open, high_risk, call)
           select '{id}', '{conversation}', tool, record ->> 'state', true, record ->> 'risk' = 'high', record
           from calls, lateral (select call::jsonb || '{call}' || '{changes}' as record) forged where id = '{original_id}';
           select submit_request('continue', '{conversation}', null, false, '', '{{"continue": {{"is_message_queued": false}}}}')"#
    );
    submit_request(team, "ana", &sql).exits(0);
    call
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_requester_cannot_approve_their_own_call() {
    let (team, _worker) = Team::create_with_worker("");
    let call = team.request_call("ben", "A 50", "waiting");
    let approve = format_request("approve", &call, &create_payload(None));
    for kind in ["approve", "edit", "retry", "resolve"] {
        submit_request(&team, "ben", &format_request(kind, &call, &create_payload(None)))
            .exits(1)
            .says("another member must");
    }
    for name in ["ana", "aud", "admin", "worker"] {
        submit_request(&team, name, &approve).exits(1).says("there is no call");
    }
    submit_request(
        &team,
        "ben",
        "update calls set state = 'approved', allows_self_approval = true",
    )
    .exits(1)
    .says(DENIED);
    // A temporary table would shadow the real one in a function without its own search path.
    let shadow =
        "create temp view session_member as select * from current_members where name = 'bea'";
    submit_request(&team, "ben", &format!("{shadow}; {approve}"))
        .exits(1)
        .says("another member must");
    assert_eq!(team.list_payments(), [""; 0]);
    submit_request(&team, "bea", &approve).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_database_stamps_the_approver_and_the_time() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "A 50", "waiting");
    for sql in [
        "insert into requests (kind, call, actor, at) select 'approve', id, 'bea', 0 from calls",
        "update requests set actor = 'bea', at = 0",
        "insert into decisions (call, revision, target, kind, actor, at) select num, 0, '', 'approve', 'bea', 0 from calls",
        "update calls set pending_votes = '[]'",
        "insert into conversations (id, config, mode, title, created, updated, version, owner) values ('0000000001', 'team', 'chat', '', 0, 0, 1, 'bea')",
        "insert into calls (id, conversation, tool, state, open, high_risk, call, is_verified) values ('00000001', '', '', '', true, true, '', true)",
        "set role bea",
        "set session authorization bea",
    ] {
        team.database.run_sql("ben", sql).exits(1).says(DENIED);
    }
    let mut payload = create_payload(None);
    for (key, value) in [("by", "bea"), ("actor", "bea"), ("at", "2001-01-01T00:00:00Z")] {
        payload["decide"]["approve"][key] = value.into();
    }
    let approve = format_request("approve", &call, &payload);
    submit_request(&team, "ben", &approve).exits(0);
    let line = team.read_call(&call);
    let parse_time = |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(parse_time(&line["approvals"][0]["at"]) >= parse_time(&line["created_at"]), "{line}");
    assert_eq!((team.list_approvers(&call), team.list_payments()), (vec!["ben".into()], vec![]));
    submit_request(&team, "bea", &approve).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn arguments_cannot_change_after_an_approval() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "kim@example.com 50", "waiting");
    team.approve_as("ben", &call).exits(3);
    for (sql, expected) in [
        ("update calls set call = replace(call, '50', '5000')", DENIED),
        ("delete from calls", DENIED),
        ("update entries set entry = replace(entry, '50', '5000')", DENIED),
        ("update real_values set value = 'lee@example.com'", DENIED),
        ("delete from real_values", DENIED),
        (
            "insert into real_values (conversation, name, value) select conversation, id, '{}' from calls",
            "cannot be changed",
        ),
        (
            "insert into real_values (conversation, name, value) select conversation, name, 'lee@example.com' from real_values",
            "duplicate key",
        ),
    ] {
        team.database.run_sql("ana", sql).exits(1).says(expected);
    }
    team.approve_as("bea", &call).exits(0);
    assert_eq!(team.list_payments(), ["kim@example.com 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_payload_of_another_kind_than_its_request_is_refused() {
    let (team, _worker) = Team::create_with_worker("");
    let call = team.request_call("ben", "A 50", "waiting");
    let edit = create_payload(Some(json!({"order": "A", "amount": 5000})));
    for (name, kind, payload) in [
        ("ben", "continue", create_payload(None)),
        ("ben", "ask", create_payload(None)),
        ("ben", "answer", create_payload(None)),
        ("ben", "preview", create_payload(None)),
        ("ben", "diagnose", json!({"backtest": {"draft": null, "since": null}})),
        ("bea", "approve", edit),
    ] {
        let number =
            submit_request(&team, name, &format_request(kind, &call, &payload)).exits(0).stdout;
        let sql = format!("select response from requests where num = {number}");
        team.database.run_sql(name, &sql).says("cannot read this");
    }
    submit_request(&team, "bea", &format_request("approve", &call, &create_payload(None))).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stored_calls_state_votes_risk_and_requester_are_not_believed() {
    let (team, _worker) = Team::create_with_worker(&(format_limit(1000, "") + SMALL_IS_ALLOWED));
    // Its JSON has a real decision, vote and quorum, which each copy keeps.
    let original = team.request_call("ana", "A 50", "waiting");
    team.approve_as("ben", &original).exits(0);
    let forge_payment = |index: usize, amount: Value, mut changes: Value| {
        changes["proposed"] = json!({"order": format!("F{index}"), "amount": amount});
        team.read_call(&forge_call(&team, &original, index, &changes))
    };
    let forgeries = [
        json!({"state": "approved", "attempts": 0}),
        json!({"state": "waiting", "attempts": 0, "requester": "abe"}),
        json!({"state": "checked", "risk": "low"}),
        json!({"state": "running"}),
        json!({"state": "unknown"}),
    ];
    for (index, changes) in (1..).zip(forgeries) {
        let line = forge_payment(index, 50.into(), changes);
        assert_eq!(
            [&line["state"], &line["requester"], &line["approvals"]],
            [&json!("waiting"), &json!("ana"), &json!([])],
            "{line}"
        );
    }
    for (index, amount, expected_state) in
        [(7, json!("5"), "invalid"), (8, json!(951), "denied"), (9, json!(5), "done")]
    {
        assert_eq!(
            forge_payment(index, amount, json!({"state": "approved"}))["state"],
            expected_state
        );
    }
    assert_eq!(forge_payment(6, 50.into(), json!({"state": "done"}))["approvals"], json!([]));
    assert_eq!(team.list_payments(), ["A 50", "F9 5"]);
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_that_claims_to_be_a_forks_copy_neither_runs_nor_blocks_the_worker() {
    let (team, _worker) = Team::create_with_worker("");
    let original = team.request_call("ana", "A 50", "waiting");
    team.approve_as("ben", &original).exits(0);
    for (index, state) in (1..).zip(["checked", "waiting", "approved", "running", "unknown"]) {
        forge_call(&team, &original, index, &json!({"state": state, "inherited": true}));
    }
    team.approve_as("ben", &team.request_call("abe", "B 50", "waiting")).exits(0);
    assert_eq!(team.list_payments(), ["A 50", "B 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_forged_import_frees_no_limit() {
    let (team, _worker) = Team::create_with_worker(&(format_limit(20, "") + SMALL_IS_ALLOWED));
    let call = team.request_call("ana", "A 15", "done");
    let create_import = |id: &str, amount: i32| json!({"id": id, "tool": "pay", "args": {"order": id, "amount": amount}, "evidence": {}, "started": jiff::Timestamp::now()});
    let payload = json!({"import": [create_import("negative", -500), create_import(get_id(&call), 0), create_import("positive", 4)]});
    submit_request(&team, "ana", &format_request("import", &call, &payload)).exits(0);
    team.request_call("ana", "B 2", "denied");
    team.request_call("ana", "B 1", "done");
}

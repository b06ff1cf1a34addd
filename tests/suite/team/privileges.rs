//! What the database refuses a member who opens `psql`, beside what it permits.

use super::fixture::{TWO_APPROVALS, Team, format_limit, get_conversation_id, get_id};
use crate::{engine::rig::SMALL_IS_ALLOWED, support::api::Reply};

const DENIED: &str = "permission denied";
const PEOPLE: [&str; 3] = ["ana", "ben", "aud"];

#[test]
#[ignore = "needs PostgreSQL"]
fn no_member_can_raise_a_limit_or_gain_a_role() {
    let (team, _worker) = Team::create_with_worker(&(format_limit(20, "") + SMALL_IS_ALLOWED));
    team.request_call("ana", "A 20", "done");
    let publish = "select publish_configuration(2, replace(content, 'max = 20', 'max = 99')) from publications";
    for name in PEOPLE {
        for (sql, expected) in [
            ("update publications set content = replace(content, 'max = 20', 'max = 99')", DENIED),
            ("insert into publications (version, content) values (2, '')", DENIED),
            (publish, "not an admin"),
            ("update limit_totals set amount = '0'", DENIED),
            ("delete from limit_accounts", DENIED),
            ("update executions set counted = false", DENIED),
            ("delete from execution_digests", DENIED),
            ("update workspaces set day_end = 0", DENIED),
            ("update catalogue set listing = ''", DENIED),
            ("update members set roles = '{admin}'", DENIED),
            ("update current_members set roles = '{admin}'", DENIED),
            ("select add_member(session_user::text, 'admin', '{}')", "not an admin"),
            ("select apply_grants('worker')", DENIED),
            ("select renew_lease('x', 1, null, 60000)", DENIED),
            ("create table countersign.extra ()", DENIED),
        ] {
            team.database.run_sql(name, sql).exits(1).says(expected);
        }
    }
    team.request_call("ana", "B 1", "denied");
    team.database.query_as("admin", publish);
    team.request_call("ana", "B 1", "done");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_member_can_alter_the_audit() {
    let (team, _worker) = Team::create_with_worker(SMALL_IS_ALLOWED);
    team.request_call("ana", "A 5", "done");
    let read_audit = || team.database.query_as("aud", "select * from audit order by seq");
    let records = read_audit();
    assert!(records.contains("ana"));
    let changes = ["update audit set record = '{}'", "delete from audit", "truncate audit"];
    for name in PEOPLE {
        let others = [
            "update audit set excerpt = null",
            "insert into audit (at, conversation, record) values (0, '', '{}')",
            "select audit_event('published', '{}')",
            "update meta set value = '' where name = 'audit_head'",
            "set session_replication_role = replica",
        ];
        for sql in changes.iter().chain(&others) {
            team.database.run_sql(name, sql).exits(1).says(DENIED);
        }
        team.database
            .run_sql(name, "alter table audit disable trigger all")
            .exits(1)
            .says("must be owner");
    }
    for sql in changes {
        team.database.run_sql("worker", sql).exits(1).says(DENIED);
        // The tables' owner has every privilege, so triggers refuse it.
        team.database.run_sql("admin", sql).exits(1).says("does not allow");
    }
    team.database
        .run_sql("worker", "update audit set excerpt = 'x'")
        .exits(1)
        .says("does not allow");
    assert_eq!(read_audit(), records);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_conversation_is_visible_only_to_its_owner_and_its_approvers() {
    let rule = "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 20'\naction = 'ask'\napprovers = ['finance']\n";
    let (team, _worker) = Team::create_with_worker(rule);
    let call = team.request_call("ana", "kim@example.com 50", "waiting");
    team.api.push(Reply::say("Yes."));
    team.run_as("ana", &["run", "A private question"]).exits(0);
    let list_visible_tables = |name| {
        let tables = ["conversations", "entries", "calls", "real_values", "requests"];
        let selects = tables.map(|table| format!("(select '{table}' from {table} limit 1)"));
        team.database.query_as(name, &selects.join(" union all ")).replace('\n', " ")
    };
    assert_eq!(list_visible_tables("ana"), "conversations entries calls real_values requests");
    assert_eq!(list_visible_tables("fay"), "conversations entries calls real_values");
    assert_eq!(["abe", "ben", "aud"].map(list_visible_tables), [""; 3]);
    let audit_sql = "select count(*) > 0 from audit where call is not null";
    assert_eq!(["aud", "abe"].map(|name| team.database.query_as(name, audit_sql)), ["t", "f"]);
    team.database.run_sql("outsider", "select from countersign.entries").exits(1).says(DENIED);

    // An approver sees what led to the call, and nothing that follows its decision.
    team.approve_as("fay", &call).exits(0);
    team.api.push(Reply::say("Yes."));
    team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(0);
    team.api.push(Reply::say("Yes."));
    team.run_as(
        "ana",
        &["run", "--resume", get_conversation_id(&call), "A private follow-up for lee@example.com"],
    )
    .exits(0);
    let sql = "select (select count(*) from entries where entry like '%private%'), (select count(*) from real_values where name like '[%')";
    assert_eq!(["ana", "fay"].map(|name| team.database.query_as(name, sql)), ["2|2", "0|1"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_member_can_write_to_another_members_conversation() {
    let (team, _worker) = Team::create_with_worker("");
    let call = team.request_call("ana", "A 50", "waiting");
    let id = get_conversation_id(&call);
    let next_seq = team.database.query_as("ana", "select max(seq) + 1 from entries");
    for sql in [
        format!(
            "insert into entries (conversation, seq, at, entry) values ('{id}', {next_seq}, 0, '{{}}')"
        ),
        format!(
            "insert into real_values (conversation, name, value) values ('{id}', '[EMAIL_1]', '')"
        ),
        format!("select submit_request('continue', '{id}', null, false, '', '')"),
    ] {
        for name in ["abe", "ben"] {
            team.database.run_sql(name, &sql).exits(1).says("belongs to another member");
        }
        team.database.query_as("ana", &format!("begin; {sql}; rollback"));
    }
    let rename = "update conversations set title = 'x' returning id";
    assert_eq!(
        ["abe", "ben", "ana"].map(|name| team.database.query_as(name, rename)),
        ["", "", id]
    );
    for sql in [
        "update conversations set owner = 'abe'",
        "update conversations set reviewers = '{}'",
        "delete from entries",
    ] {
        team.database.run_sql("ana", sql).exits(1).says(DENIED);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_a_worker_reads_the_workers_secret() {
    let (team, sql) = (Team::create_team(""), "select length(digest_key) from worker_secrets");
    for name in PEOPLE {
        team.database.run_sql(name, sql).exits(1).says(DENIED);
    }
    assert_eq!(team.database.query_as("worker", sql), "64");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn not_even_a_worker_can_record_a_start_without_its_quorum() {
    let (team, _worker) = Team::create_with_worker(TWO_APPROVALS);
    let call = team.request_call("ana", "A 50", "waiting");
    let id = get_id(&call);
    let insert =
        "insert into executions (call, call_id, attempt, version, started_at, counted, recovered)
        select num, id, 1, 1, 0, true, false from calls";
    let start_call = || {
        let sql = format!(
            "begin; update requests set is_applied = true; update calls set state = 'running', attempts = 1; {insert}; rollback"
        );
        team.database.run_sql("worker", &sql)
    };
    team.database.run_sql("worker", insert).exits(1).says("cannot start");
    start_call().exits(1).says("lacks the 2 approval(s)");
    for _ in 0..2 {
        team.approve_as("ben", &call).exits(3);
    }
    start_call().exits(1).says("lacks the 2 approval(s)");
    let forged =
        format!("insert into requests (kind, call, actor) values ('approve', '{id}', 'bea')");
    team.database.run_sql("worker", &forged).exits(1).says(DENIED);

    // No worker can read this payload, so the call still waits.
    let conversation = get_conversation_id(&call);
    team.database.query_as(
        "bea",
        &format!("select submit_request('approve', '{conversation}', '{id}', false, '', '')"),
    );
    team.wait_for_empty_queue();
    start_call().exits(0);
    team.run_as("admin", &["team", "remove", "bea"]).exits(0);
    team.wait_for_empty_queue();
    start_call().exits(1).says("lacks the 2 approval(s)");
}

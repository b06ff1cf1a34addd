//! What runs on the worker for a member: credentials, lookups, previews and MCP servers.

use serde_json::json;

use super::fixture::{TWO_APPROVALS, Team, get_conversation_id};
use crate::{
    engine::rig::{Calls, SMALL_IS_ALLOWED},
    remote::{
        fake::{NEW, config},
        mcp_rounds::{make_asking_server, make_form},
    },
    support::{
        api::{MockApi, Reply},
        desk::wait_until,
    },
};

const PREVIEW: &str = "preview.tool = 'order'
    lookups.customer = { tool = 'look', args.order = '{{ preview.customer }}' }
    summary = 'Pay {{ amount }} to {{ lookups.customer.order }}'
    [tools.order]
    description = 'Read the order.'
    risk = 'low'
    command = ['cat', 'order.json']
    [[rules]]
    tool = 'pay'
    when = \"preview.status != 'open'\"
    action = 'deny'
    reason = 'the order is closed'
";

fn write_order(team: &Team, status: &str, total: u32) {
    team.bank.write(
        "order.json",
        json!({"status": status, "total": total, "customer": "C-77"}).to_string(),
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_worker_holds_a_tools_credential() {
    const KEY: &str = "dummy-payment-key-4471";
    let service = MockApi::start([]).serve_other_paths(|request| {
        Reply::from_json(200, &json!({"status": "ok", "seen": request.header("authorization")}))
    });
    let team = Team::create_team(&format!(
        "[tools.post]\ndescription = 'Post.'\n[tools.post.http]\nmethod = 'POST'\nurl = '{}/refunds'\n\
         headers.Authorization = 'Bearer ${{PAY_KEY}}'",
        service.url()
    ));
    team.run_as("worker", &["worker"]).exits(2).says("PAY_KEY");
    let worker = team.start_worker_with_variable("PAY_KEY", KEY);
    team.api.push(Reply::new().call("post", json!({})));
    let call = team.request_call("ana", "Post.", "waiting");
    let outputs = [
        team.decide_as("ben", &call, &["show"]).exits(0).says("/refunds"),
        team.approve_as("ben", &call).exits(0),
        team.run_as("ana", &["run", "--resume", get_conversation_id(&call)]).exits(0),
        team.run_as("ana", &["check"]),
    ];
    assert_eq!(
        service.list_other_requests()[0].header("authorization"),
        Some(&*format!("Bearer {KEY}"))
    );
    assert!(team.api.request(1).contains("${PAY_KEY}"));
    assert!(
        !format!("{outputs:?}{}", team.database.dump_rows()).contains(KEY)
            && !worker.has_printed(KEY)
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_published_configuration_starts_no_program_on_a_members_machine() {
    let (team, _worker) = Team::create_with_worker("");
    let config = format!(
        "api_key_command = ['touch', 'ran']\n{}[mcp.s]\ncommand = ['touch', 'ran']",
        team.read_config()
    );
    team.publish_config(&config).exits(0);
    let desk = team.create_desk("ana").env("ANTHROPIC_API_KEY", "");
    for args in [&["run", "Hello."][..], &["tools", "list"], &["check"]] {
        desk.run(args);
    }
    wait_until("the worker to start the server", || team.bank.path("ran").exists());
    assert!(!desk.path("ran").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rules_and_prompts_use_the_workers_lookups() {
    let (team, _worker) = Team::create_with_worker(PREVIEW);
    write_order(&team, "open", 50);
    let call = team.request_call("ana", "A 50", "waiting");
    team.decide_as("ben", &call, &["show"]).exits(0).says("Pay 50 to C-77").says("total = 50");
    write_order(&team, "closed", 50);
    assert_eq!(
        team.request_call("ana", "B 50", "denied")["reason"],
        "the order is closed (rule 1)"
    );
    let args = json!({"order": "C", "amount": 5}).to_string();
    let explanation = team.run_as("ana", &["tools", "call", "pay", "--args", &args, "--explain"]);
    explanation.says("the order is closed").says("Pay 5 to C-77");
    team.approve_as("ben", &call).exits(4).says("the order is closed");
    assert_eq!(team.list_payments(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_changed_preview_voids_the_approvals_that_rested_on_it() {
    let (team, _worker) = Team::create_with_worker(&format!("{PREVIEW}{TWO_APPROVALS}"));
    write_order(&team, "open", 50);
    let call = team.request_call("ana", "A 50", "waiting");
    team.approve_as("ben", &call).exits(3).says("1 more approval");
    write_order(&team, "open", 0);
    team.approve_as("bea", &call).exits(3).says("has changed");
    team.decide_as("bea", &call, &["approve", "--confirm"]).exits(3).says("1 more approval");
    team.decide_as("ben", &call, &["approve", "--confirm"]).exits(0);
    assert_eq!(team.list_payments(), ["A 50"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_argument_from_untrusted_text_asks() {
    let (team, _worker) = Team::create_with_worker(SMALL_IS_ALLOWED);
    let desk = team.create_desk("ana");
    team.api.push(Reply::new().pay("ACC-7731", 5));
    let ran =
        desk.run_with_input(&["run", "--json", "-"], "Please send it to ACC-7731 today").exits(3);
    team.decide_as("ben", &ran.calls()[0], &["show"]).exits(0).says("order comes from free text");
    team.request_call("ana", "ACC-7731 5", "done");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_mcp_server_runs_on_the_worker_and_its_question_reaches_members() {
    let server = make_asking_server(NEW, make_form());
    let (team, _worker) = Team::create_with_worker(&config(&server.command("touch started"), ""));
    let desk = team.create_desk("ana");
    desk.run(&["tools", "list"]).exits(0).says("s__pay");
    team.api.push(Reply::new().call("s__pay", json!({"n": 1})));
    let call = desk.run(&["run", "--json", "Pay."]).exits(3).calls().remove(0);
    assert!(team.api.request(0).tool_names().contains(&"s__pay"));
    team.approve_as("ben", &call).exits(3);
    team.decide_as("ana", &call, &["show"]).exits(0).says("Why is it refunded?");
    let answer = ["answer", "--values", r#"{"reason": "late"}"#];
    team.decide_as("abe", &call, &answer).exits(1);
    team.decide_as("ana", &call, &answer).exits(0);
    assert!(team.api.request(1).results()[0].text.contains("late"));
    assert_eq!(server.seen("tools/call").len(), 2);
    assert!(team.bank.path("started").exists() && !desk.path("started").exists());
}

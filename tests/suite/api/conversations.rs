//! How refusals, server tools, account errors and interrupted replies affect a conversation or a batch.

use serde_json::{Value, json};

use crate::support::{
    api::{Gate, MockApi, Reply, Request},
    desk::Desk,
};

const CONFIG: &str = "
    web_search = true
    prices.claude-sonnet-5-6 = { input = 1, output = 0 }
    [tools.read_ticket]
    description = 'Reads the ticket.'
    risk = 'low'
    command = ['cat', 'ticket']";
const BATCH: [&str; 7] = ["batch", "in.csv", "--prompt", "{{ id }}", "--out", "out.csv", "--json"];

fn create_desk(api: &MockApi, config: &str) -> Desk {
    let rows = (0..20).fold(String::from("id\n"), |rows, number| format!("{rows}A{number}\n"));
    let desk = Desk::with_config(&format!("{config}\n{CONFIG}")).api(api.url());
    desk.file("ticket", "Late parcel").file("in.csv", rows)
}

/// Returns the conversation's id.
fn start_conversation(desk: &Desk, prompt: &str, exit_status: i32) -> String {
    desk.run(&["run", "--json", prompt]).exits(exit_status).end()["conversation"]
        .as_str()
        .unwrap()
        .into()
}

fn create_ticket_call() -> Reply {
    Reply::new().thinking("Read it.").call("read_ticket", json!({}))
}

fn list_refusals() -> [Reply; 2] {
    [
        Reply::new().refusal("cyber", "No"),
        Reply::http_error(400, "invalid_request_error", "Blocked"),
    ]
}

fn get_last_request(api: &MockApi) -> Request {
    api.requests().pop().unwrap()
}

#[test]
fn a_new_message_replaces_a_refused_one_and_the_history_keeps_it() {
    for refusal in list_refusals() {
        let api = MockApi::with(move |request| {
            if request.contains("FORBIDDEN") {
                refusal.clone()
            } else {
                Reply::new().thinking("Hm.").text("Fine.")
            }
        });
        let desk = create_desk(&api, "");
        let id = start_conversation(&desk, "First question", 0);
        for prompt in ["FORBIDDEN once", "FORBIDDEN twice"] {
            desk.run(&["run", "--resume", &id, prompt]).exits(1);
        }
        for prompt in ["Second question", "Third question"] {
            desk.run(&["run", "--resume", &id, prompt]).exits(0);
        }
        let request = get_last_request(&api);
        assert_eq!(
            (request.messages().len(), &request.messages()[1]["content"][0]["type"]),
            (5, &json!("thinking"))
        );
        desk.run(&["history", "show", &id]).exits(0).says("FORBIDDEN once");
    }
}

#[test]
fn a_refused_message_is_kept_if_a_retry_succeeds() {
    for refusal in list_refusals() {
        let api = MockApi::start([refusal, Reply::say("Fine."), Reply::say("Fine.")]);
        let desk = create_desk(&api, "");
        let id = start_conversation(&desk, "Borderline", 1);
        desk.run(&["run", "--resume", &id, "--model", "claude-opus-5-6"]).exits(0);
        desk.run(&["run", "--resume", &id, "Next"]).exits(0);
        assert!(get_last_request(&api).contains("Borderline"));
    }
}

#[test]
fn a_refused_result_is_replaced_by_the_state_of_its_call() {
    for (refusal, keeps_message) in list_refusals().into_iter().zip([false, true]) {
        let reply = Reply::new().thinking("Hm.").text("Fine.");
        let api = MockApi::start([create_ticket_call(), refusal, reply.clone(), reply]);
        let desk = create_desk(&api, "");
        let id = start_conversation(&desk, "Summarise it", 1);
        desk.run(&["run", "--resume", &id, "Something else"]).exits(0);
        desk.run(&["run", "--resume", &id, "And more"]).exits(0);
        let request = get_last_request(&api);
        assert!(!request.contains("Late parcel") && request.contains("state is done"));
        assert_eq!(request.contains("Summarise it"), keeps_message);
    }
}

#[test]
fn a_refused_result_still_reports_the_edit_of_its_call() {
    let [refusal, _] = list_refusals();
    let api = MockApi::start([
        Reply::new().call("pay", json!({"amount": 500})),
        refusal,
        Reply::say("Fine."),
    ]);
    let tool = "tools.pay = { description = 'Pays.', command = ['cat'], input_schema.properties.amount.type = 'number' }";
    let desk = Desk::with_config(tool).api(api.url());
    let ran = desk.run(&["run", "--json", "Pay 500"]).exits(3);
    desk.run(&[
        "approvals",
        "approve",
        ran.calls()[0]["id"].as_str().unwrap(),
        "--args",
        r#"{"amount": 50}"#,
    ])
    .exits(1);
    desk.run(&["run", "--resume", ran.end()["conversation"].as_str().unwrap(), "Next"]).exits(0);
    let result = &get_last_request(&api).results()[0].text;
    assert!(result.contains("state is done") && result.contains(r#"{"amount":50}"#), "{result}");
}

#[test]
fn an_account_error_stops_a_batch_and_excludes_nothing() {
    let error =
        json!({"error": {"message": "No", "details": {"error_code": "inference_geo_required"}}});
    let api = MockApi::with(move |_| Reply::from_json(400, &error));
    let desk = create_desk(&api, "").file("scan.png", b"\x89PNG\r\n\x1a\n\0\0\0\0IEND\xaeB`\x82");
    let summary =
        desk.run(&[&BATCH[..], &["--jobs", "1"]].concat()).exits(1).lines().pop().unwrap();
    assert_eq!((&summary["left"], api.requests().len()), (&json!(19), 1));

    let end = desk.run(&["run", "--json", "--attach", "scan.png", "Read this"]).exits(1).end();
    api.push(Reply::say("Fine."));
    desk.run(&["run", "--resume", end["conversation"].as_str().unwrap(), "Again"]).exits(0);
    assert!(
        get_last_request(&api).contains("image/png")
            && get_last_request(&api).contains("Read this")
    );
}

#[test]
fn a_note_goes_inside_the_results_while_a_server_tool_is_pending() {
    let search =
        json!({"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}});
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": []});
    let api = MockApi::start([
        create_ticket_call(),
        create_ticket_call(),
        Reply::new().block(search).call("read_ticket", json!({})),
        Reply::new().block(found).thinking("Hm.").text("Late."),
        Reply::say("Fine."),
    ]);
    let desk = create_desk(&api, "");
    let id = start_conversation(&desk, "Why is it late?", 0);
    let content = api.request(3).messages().last().unwrap()["content"].clone();
    assert_eq!(
        (content.as_array().unwrap().len(), content[0]["content"].as_array().unwrap().len()),
        (1, 2)
    );
    desk.run(&["run", "--resume", &id, "Thanks"]).exits(0);
}

#[test]
fn summed_usage_of_server_tools_does_not_trigger_compaction() {
    let iterations = json!([{"type": "message", "input_tokens": 30_000, "output_tokens": 20}]);
    let reply = Reply::say("Found.").usage(95_000, 20).set_usage_field("iterations", iterations);
    let api = MockApi::start([reply, Reply::say("Fine.")]);
    let desk = create_desk(&api, "context_tokens = 100_000");
    let id = start_conversation(&desk, "Search", 0);
    desk.run(&["run", "--resume", &id, "Thanks"]).exits(0);
    assert_eq!(get_last_request(&api).messages().len(), 3);
}

#[test]
fn the_chosen_tool_is_not_deferred_for_the_whole_turn() {
    for model in ["claude-haiku-5-5", "claude-sonnet-5-6"] {
        let api = MockApi::start([
            create_ticket_call(),
            Reply::new().thinking("Hm.").text("Late."),
            Reply::say("Fine."),
        ]);
        let desk = create_desk(&api, "tool_search = true");
        let end = desk
            .run(&["run", "--json", "--model", model, "--tool-choice", "read_ticket", "Hi"])
            .exits(0)
            .end();
        desk.run(&["run", "--resume", end["conversation"].as_str().unwrap(), "Thanks"]).exits(0);
        let deferrals =
            [0, 1, 2].map(|index| api.request(index).body["tools"][0]["defer_loading"].clone());
        assert_eq!(deferrals, [Value::Null, Value::Null, json!(true)]);
    }
}

#[test]
fn a_failed_or_stopped_reply_is_charged_for_its_reported_usage() {
    let api = MockApi::start([
        Reply::new().usage(40_000, 1).error("overloaded_error", "Busy"),
        Reply::new().usage(60_000, 1).error("invalid_request_error", "Blocked"),
    ]);
    let desk = create_desk(&api, "").file("in.csv", "id\nA1\n");
    assert_eq!(desk.run(&BATCH).exits(1).lines().pop().unwrap()["cost"], 0.1);

    // The retry proves that the client has read the usage.
    api.push(Reply::new().thinking("Hm.").usage(25_000, 1).error("overloaded_error", "Busy"));
    api.push(Reply::new().hold_headers(&Gate::new()));
    let process = desk.spawn(&["run", "--json", "Hi"]);
    api.request(3);
    process.signal("INT");
    assert_eq!(process.finish().end()["usage"]["input_tokens"], 25_000);
}

#[test]
fn the_batch_summary_has_the_cache_hit_rate() {
    let api = MockApi::with(|_| Reply::say("Fine.").cached(0, 900));
    api.push(Reply::say("Fine.").cached(900, 0));
    let ran = create_desk(&api, "").run(&BATCH).exits(0).says("86% cache hits");
    assert_eq!(ran.lines().pop().unwrap()["cache_hit_rate"], 0.86);
}

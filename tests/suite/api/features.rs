//! The API's own tools, and the fields that are passed through to it.

use serde_json::{Value, json};

use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

fn tool(name: &str, more: &str) -> String {
    format!(
        "[tools.{name}]
         description = 'Echoes.'
         risk = 'low'
         command = ['cat']
         input_schema.properties.count = {{ type = 'integer', minimum = 1 }}
         {more}\n"
    )
}

fn server_call(id: &str, name: &str) -> Value {
    json!({"type": "server_tool_use", "id": id, "name": name, "input": {"query": "kettle"}})
}

#[test]
fn a_strict_tool_is_sent_as_the_api_takes_it_and_still_checked_in_full() {
    let api = MockApi::start([Reply::new().call("echo", json!({"count": 0})), Reply::say("Oh.")]);
    let config = tool("echo", "strict = true\ninput_examples = [{ count = 2 }]");
    let ran = Desk::with_config(&config).api(api.url()).run(&["run", "--json", "Hi"]).exits(0);
    let sent = &api.request(0).body["tools"][0];
    assert_eq!((&sent["strict"], &sent["input_examples"]), (&json!(true), &json!([{"count": 2}])));
    assert_eq!(ran.calls()[0]["state"], "invalid");
}

#[test]
fn a_tool_that_was_found_by_search_runs_and_may_be_removed_later() {
    let references = json!([{"type": "tool_reference", "tool_name": "echo_7"}]);
    let found = json!({
        "type": "tool_search_tool_result", "tool_use_id": "srv_1",
        "content": {"type": "tool_search_tool_search_result", "tool_references": references},
    });
    let search =
        Reply::new().block(server_call("srv_1", "tool_search_tool_bm25")).block(found.clone());
    let api = MockApi::start([search.call("echo_7", json!({"count": 3})), Reply::say("Three.")]);
    let config: String = (0..60).map(|number| tool(&format!("echo_{number}"), "")).collect();
    let desk = Desk::with_config(&config).api(api.url());
    let end = desk.run(&["run", "--json", "Hi"]).exits(0).end();

    let next = api.request(1);
    assert_eq!(next.body["tools"][7]["defer_loading"], true);
    assert_eq!(next.tool_names().last(), Some(&"tool_search_tool_bm25"));
    assert_eq!(next.messages()[1]["content"][1], found);
    assert!(
        matches!(&next.results()[..], [result] if result.text.contains('3') && !result.is_error)
    );

    desk.write("countersign.toml", config.replace("echo_7", "renamed"));
    api.push(Reply::say("Still here."));
    desk.run(&["run", "--resume", end["conversation"].as_str().unwrap(), "Hi"]).exits(0);
}

#[test]
fn a_web_search_goes_on_after_a_pause_and_is_sent_back_whole() {
    let url = "https://kettles.example/recall";
    let page = json!({"type": "web_search_result", "url": url, "encrypted_content": "abc"});
    let found =
        json!({"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [page]});
    let citation =
        json!({"type": "web_search_result_location", "url": url, "encrypted_index": "x"});
    let cited = json!({"type": "text", "text": "no recall", "citations": [citation]});
    let future = json!({"type": "future_block", "kept": [1, {"as": null}]});
    let api = MockApi::start([
        Reply::new()
            .thinking("Search.")
            .block(server_call("srv_1", "web_search"))
            .stop("pause_turn"),
        Reply::new()
            .block(found.clone())
            .block(future.clone())
            .text("There is ")
            .block(cited.clone()),
        Reply::say("Sure."),
    ]);
    let desk = Desk::with_config("web_search = true").api(api.url());
    let end = desk.run(&["run", "--json", "Any recall?"]).exits(0).end();
    assert_eq!(end["text"], "There is no recall");
    assert_eq!(api.request(0).tool_names(), ["web_search"]);

    desk.run(&["run", "--resume", end["conversation"].as_str().unwrap(), "Sure?"]).exits(0);
    let text = json!({"type": "text", "text": "There is "});
    assert_eq!(api.request(2).messages()[2]["content"], json!([found, future, text, cited]));
}

#[test]
fn the_deepest_arguments_that_are_taken_can_be_read_back_from_the_history() {
    let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    let calls = Reply::new().call_raw("echo", &nested(64)).call_raw("echo", &nested(126));
    let api = MockApi::start([calls, Reply::say("Deep."), Reply::say("Still here.")]);
    let desk = Desk::with_config(&tool("echo", "input_schema.properties.a = {}")).api(api.url());
    let ran = desk.run(&["run", "--json", "Hi"]).exits(0);
    assert_eq!([0, 1].map(|at| ran.calls()[at]["state"].clone()), ["done", "invalid"]);
    desk.run(&["run", "--resume", ran.end()["conversation"].as_str().unwrap(), "Hi"]).exits(0);
}

#[test]
fn hidden_thinking_is_sent_back_and_cached_tokens_are_counted() {
    let first = Reply::new().thinking("").redacted_thinking().call("check_inventory", json!({}));
    let api = MockApi::start([first.cached(900, 0), Reply::say("Plenty.").cached(50, 900)]);
    let end = Desk::new().api(api.url()).run(&["run", "--json", "Stock?"]).exits(0).end();
    let kinds = [0, 1].map(|at| api.request(1).messages()[1]["content"][at]["type"].clone());
    assert_eq!(kinds, ["thinking", "redacted_thinking"]);
    assert_eq!(end["usage"]["cache_creation_input_tokens"], 950);
    assert_eq!(end["usage"]["cache_read_input_tokens"], 900);
}

//! A large catalogue, which the model searches.

use serde_json::{Value, json};

use super::{
    fake::{Fake, NEW, offer},
    servers::last_call,
};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
    terminal::Terminal,
};

fn search(found: &str) -> Reply {
    let reference = json!({ "type": "tool_reference", "tool_name": found });
    Reply::new()
        .block(json!({
            "type": "server_tool_use",
            "id": "srvtoolu_1",
            "name": "tool_search_tool_bm25",
            "input": { "query": "refund" },
        }))
        .block(json!({
            "type": "tool_search_tool_result",
            "tool_use_id": "srvtoolu_1",
            "content": { "type": "tool_search_tool_search_result", "tool_references": [reference] },
        }))
}

fn five_hundred() -> Fake {
    Fake::new(NEW, (0..500).map(|n| offer(&format!("tool_{n}"))))
}

#[test]
fn a_tool_that_is_found_among_five_hundred_is_guarded_like_any_other() {
    let fake = five_hundred();
    let api = MockApi::start([
        search("s__tool_321").call("s__tool_321", json!({})),
        Reply::say("Found and run."),
    ]);
    let config = format!("[tools.classify]\ndescription = 'Own.'\n[mcp.s]\n{}", fake.command(""));
    let desk = Desk::with_config(&config).api(api.url());
    let id = last_call(&desk.run(&["run", "--json", "Refund it."]).exits(3), "waiting");
    assert_eq!(fake.seen("tools/call"), [] as [serde_json::Value; 0]);
    desk.run(&["approvals", "approve", &id]).exits(0).says("Found and run.");

    let (first, second) = (api.request(0), api.request(1));
    let tools = first.body["tools"].as_array().unwrap();
    let loaded = tools.iter().filter(|tool| tool["defer_loading"] != true);
    let loaded: Vec<&Value> = loaded.map(|tool| &tool["name"]).collect();
    assert_eq!(tools.len(), 502);
    assert_eq!(loaded, ["classify", "tool_search_tool_bm25"]);
    assert_eq!(first.body["tools"], second.body["tools"]);
    assert!(second.contains("tool_search_tool_search_result"));
    assert_eq!(second.results()[0].text, "tool_321");
}

#[test]
fn a_conversation_goes_on_when_a_tool_that_it_found_is_gone() {
    let fake = five_hundred();
    let api = MockApi::start([search("s__tool_321").text("There is one."), Reply::say("Not now.")]);
    let desk = Desk::with_config(&format!("[mcp.s]\n{}", fake.url())).api(api.url());
    let end = desk.run(&["run", "--json", "Is there a tool?"]).exits(0).end();
    fake.change_tools([offer("other")]);
    let id = end["conversation"].as_str().unwrap();
    desk.run(&["run", "--resume", id, "And now?"]).exits(0).says("Not now.");
}

#[test]
fn a_profile_narrows_a_server_to_a_few_tools() {
    let fake = five_hundred();
    let api = MockApi::start([Reply::new().call("s__tool_7", json!({})), Reply::say("No.")]);
    let config =
        format!("profiles.few.tools = ['s__tool_49?']\n[mcp.s]\n{}\nlow_risk = ['*']", fake.url());
    let desk = Desk::with_config(&config).api(api.url());
    last_call(&desk.run(&["run", "--json", "--profile", "few", "Go."]).exits(4), "invalid");
    assert_eq!(api.request(0).tool_names().len(), 10);
    assert!(!api.request(0).contains("defer_loading") && fake.seen("tools/call").is_empty());
}

#[test]
fn typing_does_not_wait_for_a_server_but_the_first_request_does() {
    let api = MockApi::start([Reply::say("All here.")]);
    let slow = five_hundred().command("until [ -e go ]; do sleep 0.05; done");
    let desk = Desk::with_config(&format!("[mcp.s]\n{slow}\nstartup_timeout_seconds = 100"));
    let desk = desk.api(api.url());
    let mut chat = Terminal::open(&desk, &[], (100, 30));
    chat.enter("Hello.").press("And more", "And more");
    assert!(api.requests().is_empty());
    desk.write("go", "");
    chat.sees("All here.");
    assert_eq!(api.request(0).tool_names().len(), 501);
}

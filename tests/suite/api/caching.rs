//! Cache breakpoints, and the order of a batch's first requests.

use countersign::model::{Progress, Wire};
use futures_util::future::{join, join_all};
use serde_json::Value;

use super::Probe;
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::{Desk, eventually},
};

/// The JSON pointer of each object with `cache_control`.
pub fn list_breakpoints(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..).map(|index| index.to_string()).zip(items).collect(),
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        _ => vec![],
    };
    let nested = children.into_iter().flat_map(|(key, child)| {
        list_breakpoints(child).into_iter().map(move |pointer| format!("/{key}{pointer}"))
    });
    value.get("cache_control").map(|_| String::new()).into_iter().chain(nested).collect()
}

#[test]
fn breakpoints_end_the_loaded_tools_and_the_system_prompt() {
    let api = MockApi::with(|_| Reply::say("Hi"));
    let config = "tool_search = true
        [tools.answer]
        description = 'Answers.'
        [tools.echo]
        description = 'Echoes.'
        command = ['cat']";
    let desk = Desk::with_config(config).api(api.url());
    for prompt in ["One", "Two"] {
        desk.run(&["run", prompt]).exits(0);
    }
    let [first, second] = [0, 1].map(|index| api.request(index).body);
    assert_eq!(first["tools"][1]["defer_loading"], true);
    assert_eq!(list_breakpoints(&first), ["", "/tools/2", "/system/0"]);
    assert_eq!((&first["tools"], &first["system"]), (&second["tools"], &second["system"]));
}

#[tokio::test]
async fn breakpoints_move_to_a_block_and_then_disappear_as_they_are_rejected() {
    let error = Reply::http_error(400, "invalid_request_error", "cache_control is not supported");
    let api = MockApi::start([error.clone(), error, Reply::say("Hi")]);
    Probe::new(api.url(), "system = 'Be brief.'").ask().await.0.unwrap();
    let expected = ["/tools/0", "/system/0", "/messages/0/content/0"];
    assert_eq!(list_breakpoints(&api.request(1).body), expected);
    assert_eq!(list_breakpoints(&api.request(2).body), [""; 0]);
}

#[tokio::test]
async fn a_batch_sends_one_request_until_a_response_begins() {
    let (headers_gate, end_gate) = (Gate::new(), Gate::new());
    let reply = Reply::say("Hi").hold(&end_gate).hold_headers(&headers_gate);
    let api = MockApi::with(move |_| reply.clone());
    let probe = Probe::new(api.url(), "");
    probe.client.queue_behind_rate_limit();
    let sent_count = std::cell::Cell::new(0);
    let send_request = async |_| {
        let mut count_request = |progress| {
            if matches!(progress, Progress::Wire(Wire::Request { .. })) {
                sent_count.update(|count| count + 1);
            }
        };
        probe.watch(&mut count_request).await.unwrap()
    };
    let release_gates = async {
        eventually("the first request", || !api.requests().is_empty()).await;
        assert_eq!(sent_count.get(), 1);
        headers_gate.release();
        eventually("the other requests", || api.requests().len() == 4).await;
        end_gate.release();
    };
    join(join_all((0..4).map(send_request)), release_gates).await;
}

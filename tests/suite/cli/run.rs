use serde_json::json;

use super::{inbox, ledger, park, pay, text, till};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::Desk,
};

fn look() -> Reply {
    Reply::new().call("look", json!({"order": "A1"}))
}

#[test]
fn the_answer_goes_to_standard_output_and_calls_to_standard_error() {
    let lookup = Reply::new().call("query_order_status", json!({"order_id": "ORD-2024-001"}));
    let api = MockApi::start([lookup, Reply::say("It has shipped.")]);
    let ran = Desk::new().api(api.url()).run(&["run", "Where is ORD-2024-001?"]).exits(0);
    assert_eq!(ran.stdout, "It has shipped.\n");
    assert!(ran.stderr.contains("[done]") && ran.stderr.contains("query_order_status"), "{ran:?}");
    assert!(api.request(1).results()[0].text.contains("shipped"));
}

#[test]
fn json_lines_have_exactly_the_documented_fields() {
    let api = MockApi::start([look(), Reply::say("One. ").text("Two.").usage(7, 3)]);
    let ran = till(&api).run(&["run", "--json", "Look"]).exits(0);
    let (call, end) = (&ran.calls()[0], ran.end());
    let keys = |line: &serde_json::Value| -> Vec<_> {
        line.as_object().unwrap().keys().cloned().collect()
    };
    assert_eq!(
        keys(call).join(" "),
        "type id conversation tool args state reason tool_use_id created_at expires_at requester approvals warnings"
    );
    assert_eq!(keys(&end), ["type", "conversation", "status", "text", "usage"]);
    assert_eq!([&call["tool"], &call["state"], &end["status"]], ["look", "done", "done"]);
    assert_eq!(call["args"], json!({"order": "A1"}));
    assert_eq!(call["conversation"], end["conversation"]);
    assert!(text(&end["text"]).starts_with("One.") && text(&end["text"]).ends_with("Two."));
    assert_eq!([&end["usage"]["input_tokens"], &end["usage"]["output_tokens"]], [107, 23]);
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_dash_reads_standard_input_as_windows_saves_it() {
    let api = MockApi::start([Reply::say("Read.")]);
    let desk = till(&api);
    desk.run_with_input(&["run", "-"], "\u{feff}退款\r\nplease\r\n").exits(0);
    assert_eq!(api.request(0).prompt(), "退款\nplease");
    desk.run_with_input(&["run", "-"], " \n").exits(2).says("empty");
    desk.run_with_input(&["run", "-"], b"caf\xe9").exits(2).says("UTF-8");
    desk.run_with_input(&["run", "-"], "x".repeat(4_000_001)).exits(2).says("4 MB");
}

#[test]
fn resuming_sends_the_earlier_messages() {
    let api = MockApi::start([Reply::say("First."), Reply::say("Second.")]);
    let desk = till(&api);
    let id = text(&desk.run(&["run", "--json", "One"]).exits(0).end()["conversation"]);
    assert_eq!(desk.run(&["run", "--resume", &id, "Two"]).exits(0).stdout, "Second.\n");
    assert_eq!(api.request(1).messages().len(), 3);
    desk.run(&["run", "--resume", "nosuch", "Two"]).exits(1).says("nosuch");
}

#[test]
fn a_waiting_call_holds_back_a_new_message_until_told_to_go_on() {
    let api = MockApi::start([pay("A1", 5), Reply::say("Dropped.")]);
    let desk = till(&api);
    let (call, id) = park(&desk);
    let held = desk.run(&["run", "--json", "--resume", &id, "Never mind"]).exits(3);
    assert_eq!(held.end()["status"], "waiting");
    assert_eq!(held.calls()[0]["id"], call);
    assert_eq!((api.requests().len(), inbox(&desk).len()), (1, 1));

    let ran = desk.run(&["run", "--json", "--resume", &id, "--go-on", "Never mind"]).exits(0);
    assert_eq!(ran.calls()[0]["state"], "cancelled");
    assert_eq!(api.request(1).prompt(), "Never mind");
    assert!(inbox(&desk).is_empty() && ledger(&desk).is_empty());
}

#[test]
fn the_cap_on_rounds_fails_the_turn_which_can_be_carried_on() {
    let api = MockApi::start([look(), Reply::say("Found.")]);
    let desk = till(&api);
    let end = desk.run(&["run", "Look", "--max-rounds", "1", "--json"]).exits(1).end();
    assert_eq!(end["status"], "failed");
    assert_eq!(api.requests().len(), 1);
    let ran = desk.run(&["run", "--resume", &text(&end["conversation"])]).exits(0);
    assert_eq!(ran.stdout, "Found.\n");
}

#[test]
fn a_refused_key_fails_and_a_missing_one_is_a_set_up_mistake() {
    let api = MockApi::start([Reply::http_error(401, "authentication_error", "invalid key")]);
    let end = till(&api).run(&["run", "--json", "Hi"]).exits(1).end();
    assert!(text(&end["error"]).contains("req_mock"), "{end}");
    Desk::new().offline().run(&["run", "Hi"]).exits(2).says("ANTHROPIC_API_KEY");
}

#[test]
fn a_signal_stops_the_reply_and_the_conversation_goes_on() {
    for signal in ["INT", "TERM", "HUP"] {
        let gate = Gate::new();
        let api = MockApi::start([Reply::say("Half of it").hold(&gate), Reply::say("Whole.")]);
        let desk = till(&api);
        let running = desk.spawn(&["run", "--json", "Hi"]);
        gate.wait();
        running.signal(signal);
        let id = text(&running.finish().exits(1).end()["conversation"]);
        assert_eq!(desk.run(&["run", "--resume", &id]).exits(0).stdout, "Whole.\n");
    }
}

#[test]
fn a_reply_cannot_act_on_the_terminal() {
    let reply = Reply::new().text_in(["a\u{1b}", "[2J\u{9b}b\u{202e}c"]);
    let api = MockApi::start([reply.clone(), reply]);
    let desk = till(&api);
    let plain = desk.run(&["run", "Hi"]).exits(0);
    assert_eq!(plain.stdout, "a<U+001B>[2J<U+009B>b<U+202E>c\n");
    let json = desk.run(&["run", "--json", "Hi"]).exits(0);
    assert!(json.stdout.is_ascii());
    assert_eq!(json.end()["text"], "a\u{1b}[2J\u{9b}b\u{202e}c");
}

#[test]
fn the_person_reads_real_values_and_the_model_does_not() {
    let api = MockApi::with(|request| {
        Reply::new().text_in(request.prompt().chars().map(String::from).collect::<Vec<_>>())
    });
    let ran = till(&api).run(&["run", "Write to ana@example.com today"]).exits(0);
    assert_eq!(ran.stdout, "Write to ana@example.com today\n");
    assert!(!api.request(0).contains("ana@example.com"));
}

#[test]
fn a_script_gets_nothing_of_an_attempt_that_was_retried() {
    let broken = Reply::say("Refund 500").error("overloaded_error", "Overloaded");
    let api = MockApi::start([broken, Reply::say("Refund 5.")]);
    assert_eq!(till(&api).run(&["run", "Hi"]).exits(0).says("overloaded").stdout, "Refund 5.\n");
}

#[cfg(target_os = "linux")]
#[test]
fn output_to_a_full_disk_fails_the_command_and_loses_no_reply() {
    let api = MockApi::start([Reply::say("Kept.")]);
    let desk = till(&api);
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = desk.command(&["run", "Hi"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Free some disk space"));
    desk.run(&["history", "search", "Kept"]).exits(0).says("Kept.");
}

#[test]
fn compaction_sends_no_personal_data() {
    let private = ["kim@example.com", "4111 1111 1111 1111"];
    let look = |order| Reply::new().call("look", json!({ "order": order }));
    let api = MockApi::start([
        look("A"),
        look("B").usage(900, 10),
        Reply::say("A summary."),
        Reply::say("Done."),
    ]);
    let config = format!(
        "context_tokens = 1000
        tools.look = {{ description = 'l', risk = 'low', command = ['echo', '{}'], input_schema.properties.order.type = 'string' }}",
        private[1]
    );
    let desk = Desk::with_config(&config).api(api.url());
    desk.run(&["run", &format!("Look for {}", private[0])]).exits(0).says("Done.");
    assert!(api.request(2).contains("[CARD_") && api.request(3).contains("A summary."));
    for request in api.requests() {
        assert!(!private.iter().any(|value| request.contains(value)));
    }
}

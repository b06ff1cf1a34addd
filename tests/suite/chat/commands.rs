//! The commands that change or show how the model is used.

use super::{PAYMENTS, USUAL, WIDE, chat, pay};
use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, KEY},
    terminal::{ENTER, ESC, TAB, Terminal},
};

#[test]
fn a_slash_lists_the_commands_and_an_unknown_one_is_not_sent() {
    let (mut terminal, _desk, api) = chat([], USUAL);
    terminal.press("/", "› /help").press("rnm", "› /rename").press(TAB, "> /rename");
    terminal.keys("\x15").sees_no("/rename");
    terminal.enter("/frobnicate").sees("There is no command /frobnicate");
    assert!(api.requests().is_empty());
    terminal.keys("\x15").sees_no("> /frob");
    assert_eq!(terminal.enter("/quit").exit_code(), 0);
}

#[test]
fn the_model_and_the_tool_choice_are_picked_from_lists() {
    let (mut terminal, _desk, api) = chat([Reply::say("Hello.")], WIDE);
    terminal.enter("/model").sees("in use");
    terminal.press("haiku", "› claude-haiku").press(ENTER, "· claude-haiku");
    terminal.enter("/choice nonsense").sees_no("> /choice");
    assert!(!terminal.sees("nonsense").contains("choice: nonsense"));
    terminal.enter("/choice").sees("› auto");
    terminal.press("none", "› none").press(ENTER, "choice: none").enter("hi").sees("Hello.");
    let body = api.request(0).body;
    assert!(body["model"].as_str().unwrap().starts_with("claude-haiku"));
    assert_eq!(body["tool_choice"]["type"], "none");
}

#[test]
fn cost_and_the_wire_show_what_was_used_but_never_the_key() {
    let (mut terminal, _desk, _api) =
        chat([Reply::say("Hello.").usage(1000, 200).cached(0, 3000)], WIDE);
    terminal.enter("hi").sees("4.2k tokens");
    let screen = terminal.enter("/cost").sees("This conversation");
    assert!(screen.contains("4.0k in, 200 out") && screen.contains("3.0k read (75%)"));
    assert!(screen.contains("Tool definitions"));
    terminal.keys(ESC).sees_no("This conversation");
    terminal.enter("/wire").sees("authorization: [hidden]");
    terminal.press("\x1b[F", "message_stop");
    assert!(!terminal.written().contains(KEY));
}

#[test]
fn compacting_keeps_the_history_readable() {
    let replies = ["One.", "Two.", "The gist of it.", "Three."].map(Reply::say);
    let (mut terminal, _desk, api) = chat(replies, WIDE);
    terminal.enter("first").sees("One.");
    terminal.enter("second").sees("Two.");
    terminal.enter("/compact").sees("ummar");
    api.request(2);
    assert!(terminal.enter("third").sees("Three.").contains("One."));
    assert!(api.request(3).contains("The gist of it.") && !api.request(3).contains("One."));
}

#[test]
fn reload_applies_a_good_configuration_and_keeps_it_after_a_bad_one() {
    let (mut terminal, desk, api) = chat([Reply::say("Hello.")], WIDE);
    desk.write("countersign.toml", PAYMENTS.replace("pay", "send"));
    terminal.enter("/reload").sees("read again");
    desk.write("countersign.toml", "modle = 1");
    assert!(terminal.enter("/reload").sees("last good configuration").contains("modle"));
    terminal.keys(ESC).sees_no("modle");
    terminal.enter("/tools").sees("HIGH RISK · command");
    terminal.keys(ESC).sees_no("HIGH RISK");
    terminal.enter("hi").sees("Hello.");
    assert_eq!(api.request(0).tool_names(), ["send"]);
}

#[test]
fn a_server_that_is_down_is_shown_and_can_be_restarted() {
    let config = "[mcp.broken]\ncommand = [\"sh\", \"-c\", \"echo x >> starts; exit 1\"]";
    let desk = Desk::with_config(config);
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.sees("broken is down");
    terminal.enter("/tools").sees("DOWN · Enter restarts");
    let before = desk.read("starts");
    terminal.keys(ENTER).until("another start", |_| desk.read("starts") != before);
}

#[test]
fn the_cap_on_rounds_asks_whether_to_go_on() {
    let api = MockApi::start([pay(Reply::new(), "ada", 5000), Reply::say("I give up.")]);
    let desk = Desk::with_config(PAYMENTS).api(api.url());
    let mut terminal = Terminal::open(&desk, &["--max-rounds", "1"], WIDE);
    terminal.enter("pay").sees("Go on for more rounds?");
    terminal.press("\x18", "I give up.");
}

#[test]
fn a_retry_counts_down_and_esc_cancels_it() {
    let busy = Reply::http_error(429, "rate_limit_error", "slow down").header("retry-after", "50");
    let (mut terminal, _desk, _api) = chat([busy], WIDE);
    terminal.enter("hi").sees("Retry 1 in 4");
    terminal.press(ESC, "Stopped");
}

//! An MCP server's questions in the panel.

use serde_json::{Value, json};

use super::WIDE;
use crate::{
    remote::{
        fake::{Fake, NEW, OLD, config},
        mcp_rounds::{ACCEPTED, make_asking_server, make_form},
    },
    support::{
        api::{MockApi, Reply},
        desk::Desk,
        terminal::{DOWN, ENTER, ESC, IN_INPUT, IN_PANEL, TAB, Terminal, UP},
    },
};

/// A chat whose call to `tool` has reached the server's question.
fn open_question(
    revision: &'static str,
    tool: &str,
    question: Value,
) -> (Terminal, Fake, MockApi, Desk) {
    let fake = make_asking_server(revision, question);
    let api = MockApi::start([Reply::new().call(tool, json!({})), Reply::say("All done.")]);
    let rule = "[[rules]]\ntool = 's__pay'\naction = 'allow'";
    let desk = Desk::with_config(&config(&fake.command(""), rule)).api(api.url());
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    let screen = terminal.enter("Go.").sees("The MCP server s asks");
    assert!(screen.contains(IN_INPUT), "the question took focus");
    (terminal, fake, api, desk)
}

#[test]
fn a_form_is_filled_in_reviewed_and_sent() {
    for (revision, expected_call_count) in [(NEW, 2), (OLD, 1)] {
        let (mut terminal, fake, api, _desk) = open_question(revision, "s__pay", make_form());
        terminal.sees("(required)");
        terminal.press(TAB, IN_PANEL).press("y", "Nothing was decided").press(DOWN, "e fill in");
        terminal
            .press("e", "which field")
            .press(ENTER, "s asks: Reason")
            .paste("late")
            .sees("late");
        terminal.press(ENTER, "which field").press(ESC, "y send").sees("Reason  late");
        assert_eq!(fake.seen("tools/call").len(), 1);
        terminal.press("y", "Enter to send the answer").press(ENTER, "All done.");
        let parse_json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        assert_eq!(parse_json(&api.request(1).results()[0].text), parse_json(ACCEPTED));
        assert_eq!(fake.seen("tools/call").len(), expected_call_count);
    }
}

#[test]
fn a_url_is_shown_whole_and_typing_does_not_accept_it() {
    let url = "https://billing.example/connect?state=1";
    let question = json!({ "mode": "url", "message": "Connect the account.", "url": url });
    let (mut terminal, fake, api, _desk) = open_question(NEW, "s__read", question);
    terminal.sees(url);
    terminal.press(TAB, IN_PANEL).paste("y\r").sees("what you typed is in the input");
    assert_eq!(fake.seen("tools/call").len(), 1);
    terminal.press(TAB, IN_PANEL).press("n", "Enter declines").keys(ENTER).sees("All done.");
    assert_eq!(api.request(1).results()[0].text, r#"{"action":"decline"}"#);
}

#[test]
fn a_request_can_be_cancelled_from_its_form() {
    let (mut terminal, _fake, api, _desk) = open_question(OLD, "s__read", make_form());
    terminal
        .press(TAB, IN_PANEL)
        .press("e", "Cancel the request")
        .keys(UP)
        .keys(ENTER)
        .sees("All done.");
    assert_eq!(api.request(1).results()[0].text, r#"{"action":"cancel"}"#);
}

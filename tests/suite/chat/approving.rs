//! Deciding calls in the panel and the inbox.

use serde_json::json;

use super::{PAYMENTS, USUAL, WIDE, chat, ledger, open_calls, pay, waiting_for};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::{Desk, wait_until},
    terminal::{CTRL_C, DOWN, ENTER, ESC, F2, IN_INPUT, IN_PANEL, PAGE_DOWN, TAB, Terminal, UP},
};

#[test]
fn a_refund_is_looked_up_previewed_approved_and_there_after_a_restart() {
    let order = json!({"order_id": "ORD-2024-001"});
    let api = MockApi::start([
        Reply::new().text("Let me look.").call("query_order_status", &order),
        Reply::new().call("refund_order", json!({"order_id": "ORD-2024-001", "amount": 20})),
        Reply::say("It is refunded."),
    ]);
    let desk = Desk::new().api(api.url());
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.sees("This is the sample shop");
    let screen = terminal.enter("Refund the kettle").sees("Order now");
    for text in ["HIGH RISK", "Refund 20.00 on ORD-2024-001", "refunded 0.00", "2,000.00 left"] {
        assert!(screen.contains(text), "{text}");
    }
    assert!(screen.contains(IN_INPUT), "the prompt took focus");
    assert!(terminal.written().contains('\x07'), "no bell");

    let screen = terminal.review().approve().sees("It is refunded.");
    assert!(screen.contains(IN_INPUT));
    terminal.quit();
    desk.run(&["tools", "call", "get_order_balance", "--args", &order.to_string()]).says("20.00");
    Terminal::open(&desk, &["--continue"], USUAL).sees("It is refunded.");
}

#[test]
fn a_call_shows_while_its_arguments_stream() {
    let gate = Gate::new();
    let call = Reply::new().call("pay", json!({"to": "ada", "amount": 5, "memo": "x".repeat(99)}));
    let (mut terminal, _desk, _api) = chat([call.midway().hold(&gate)], WIDE);
    terminal.enter("pay").sees("streaming");
    assert!(!terminal.sees("ada").contains("y approve"));
    gate.release();
    terminal.sees("y approve");
}

#[test]
fn streaming_arguments_follow_their_tail() {
    for word_count in [800, 20_000] {
        let gate = Gate::new();
        let words = "word ".repeat(word_count);
        let memo = format!("{words} 最新 {}", "z".repeat(40));
        let call = Reply::new().call("pay", json!({"to": memo})).hold(&gate);
        let (mut terminal, _desk, _api) = chat([call], USUAL);
        assert!(terminal.enter("pay").sees("最新").contains("bytes so far"));
    }
}

#[test]
fn a_denial_gives_the_model_its_reason() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    terminal.review().press("n", "Reason").press("wrong person", "> wrong person");
    terminal.press(ENTER, "All done.");
    assert!(api.request(1).results()[0].text.contains("wrong person"));
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
}

#[test]
fn each_of_several_calls_is_decided_alone_with_or_without_another_tab() {
    let (mut terminal, desk, _api) = waiting_for(&["ada", "ben", "cy"]);
    terminal.review().approve().sees("done: Pay 500 to ada");
    terminal.press("n", "Reason").press(ENTER, "denied: Pay 500 to ben");
    terminal.keys(TAB).approve().sees("All done.");
    assert_eq!(ledger(&desk).iter().map(|it| &it["to"]).collect::<Vec<_>>(), ["ada", "cy"]);
}

#[test]
fn all_that_wait_can_be_denied_at_once() {
    let (mut terminal, desk, api) = waiting_for(&["ada", "ben"]);
    terminal.review().press("D", "deny all that wait").press(ENTER, "All done.");
    assert_eq!(api.request(1).results().iter().filter(|result| result.is_error).count(), 2);
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
}

#[test]
fn an_edit_is_checked_again_and_is_what_runs() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    terminal.review().press("e", "Edit which argument?").press(DOWN, "› amount");
    terminal.press("5x", "> 5x").press(ENTER, "Type a number");
    terminal.press("\x7f0000", "> 50000").press(ENTER, "that is too much");
    assert!(!terminal.text().contains("y approve"));

    terminal.press("e", "Edit which argument?").press(DOWN, "› amount").press("50", "> 50");
    terminal.press(ENTER, "Pay 50 to ada").sees("(was 500)");
    terminal.approve().sees("All done.");
    assert_eq!(ledger(&desk), [json!({"to": "ada", "amount": 50})]);
    assert!(api.request(1).results()[0].text.contains("50"));
}

#[test]
fn an_allowed_tool_runs_unasked_until_it_is_revoked() {
    let call = |to| pay(Reply::new(), to, 5);
    let replies = [call("ada"), call("ben"), Reply::say("Both paid."), call("cy")];
    let (mut terminal, desk, _api) = chat(replies, WIDE);
    terminal.enter("pay").review().press("A", "Allow pay for this conversation?");
    terminal.press("y", "from now on").press(ENTER, "Both paid.").sees("allowed: pay");
    terminal.enter("/revoke").sees_no("allowed: pay");
    terminal.enter("again").sees("1 waiting");
    assert_eq!(ledger(&desk).len(), 2);
}

#[test]
fn masked_values_are_marked_in_the_prompt_and_results_are_not_quoted() {
    let api = MockApi::with(|request| match request.results().len() {
        0 => pay(Reply::new(), &request.prompt(), 5),
        _ => Reply::say("All done."),
    });
    let config = PAYMENTS.replace("echo paid", "cat receipt");
    let desk = Desk::with_config(&config).api(api.url()).file("receipt", r#"{"paid": "59.90"}"#);
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.enter("Ann, ann@shop.example").review().sees("to        ‹Ann›, ‹ann@shop.example›");
    terminal.approve().sees("paid      59.90");
    assert_eq!(ledger(&desk)[0]["to"], "Ann, ann@shop.example");
}

#[test]
fn an_order_id_stays_whole_in_the_list_wherever_it_can() {
    let lookup = Reply::new().call("query_order_status", json!({"order_id": "ORD-2024-001"}));
    let api = MockApi::start([lookup, Reply::say("Shipped.")]);
    let desk = Desk::new().api(api.url());
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.enter("where is it").sees("Shipped.");
    assert!(!terminal.sees("query_order_status …024-001").contains("Tab review"));
    for width in (98..140).step_by(7) {
        terminal.resize(width, 24).until("the whole id", |screen| {
            let row = screen.lines().nth(2).unwrap_or_default();
            row.chars().count() == usize::from(width)
                && row.contains("query_order_status ORD-2024-001")
        });
    }
}

#[test]
fn every_byte_of_long_arguments_can_be_reached() {
    let lines: Vec<_> =
        (0..400).map(|n| json!({"note": format!("line {n} {}", "x".repeat(30))})).collect();
    let call = Reply::new().call("pay", json!({"to": "ada", "lines": lines, "amount": 987}));
    let (mut terminal, _desk, _api) = chat([call], USUAL);
    terminal.enter("pay").review().sees("more below");
    terminal.keys(PAGE_DOWN).sees_no("Pay 987 to ada");
    terminal.press("\x1b[1;5F", "more above");
    let screen = terminal.text();
    assert!(screen.lines().any(|row| row.contains("amount") && row.contains("987")));
}

#[test]
fn approval_is_off_while_the_screen_is_too_small() {
    let (mut terminal, desk, _api) = waiting_for(&["ada"]);
    terminal.review().press("y", "Enter to approve");
    terminal.resize(40, 8).sees("too small");
    terminal.keys(ENTER).press("y", "Nothing was decided. The screen is");
    terminal.resize(1, 1).until("one cell", |screen| screen.trim().chars().count() <= 1);
    terminal.resize(200, 50).sees("y approve");
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
    terminal.approve().sees("All done.");
}

#[test]
fn on_a_narrow_screen_the_panel_is_a_tab_and_a_waiting_call_is_announced() {
    let (mut terminal, desk, _api) =
        chat([pay(Reply::new(), "ada", 5), Reply::say("Paid.")], (50, 20));
    terminal.enter("pay").sees("Tab reviews pay");
    terminal.press(TAB, "Pay 5 to ada").approve().sees("Paid.");
    assert_eq!(ledger(&desk).len(), 1);
}

#[test]
fn waiting_calls_outlive_a_kill_and_a_quit() {
    let (mut terminal, desk, _api) = waiting_for(&["ada", "ben"]);
    terminal.signal("KILL").exit_code();
    let mut terminal = Terminal::open(&desk, &["--continue"], WIDE);
    terminal.sees("2 waiting");
    terminal.quit();
    let mut terminal = Terminal::open(&desk, &["--continue"], WIDE);
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
    terminal.review().approve().sees("done: Pay 500 to ada");
    terminal.approve().sees("All done.");
}

#[test]
fn a_message_sent_while_calls_wait_offers_to_cancel_them() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    terminal.enter("stop, wrong order").sees("Ctrl+X to cancel");
    assert_eq!(open_calls(&desk).len(), 1);
    terminal.press("\x18", "All done.");
    assert!(api.request(1).contains("stop, wrong order"));
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
}

#[test]
fn a_decision_made_elsewhere_shows_in_the_chat() {
    let (mut terminal, desk, _api) = waiting_for(&["ada"]);
    terminal.review();
    desk.run(&["approvals", "approve", open_calls(&desk)[0]["id"].as_str().unwrap()]).exits(0);
    assert!(terminal.sees("All done.").contains(IN_INPUT));
    assert_eq!(ledger(&desk).len(), 1);
}

#[test]
fn an_unknown_outcome_is_retried_with_its_key_or_settled() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    desk.write("die", "");
    terminal.review().approve().sees("h happened");
    terminal.sees(IN_INPUT);
    terminal.press(TAB, IN_PANEL).press("r", "with the same key").keys(ENTER);
    wait_until("the retry", || desk.read("keys").lines().count() == 2);
    terminal.until("the question again", |it| it.contains(IN_INPUT) && it.contains("h happened"));
    let keys = desk.read("keys");
    assert_eq!(keys.lines().next(), keys.lines().last());

    terminal.press(TAB, IN_PANEL).press("h", "that it happened").press(ENTER, "All done.");
    assert!(!api.request(1).results()[0].is_error);
}

#[test]
fn quitting_while_a_payment_runs_asks_first() {
    let (mut terminal, desk, _api) = waiting_for(&["ada"]);
    desk.write("slow", "");
    terminal.review().approve();
    wait_until("the payment to start", || ledger(&desk).len() == 1);
    terminal.press(CTRL_C, "pay is still running").keys("n").sees_no("Are you sure?");
    terminal.press(CTRL_C, "Are you sure?").keys("y");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(open_calls(&desk)[0]["state"], "unknown");
}

#[test]
fn the_inbox_decides_calls_of_other_conversations_and_carries_them_on() {
    let api = MockApi::with(|request| match request.results().len() {
        0 => pay(Reply::new(), &request.prompt(), 5),
        _ => Reply::say("Settled."),
    });
    let desk = Desk::with_config(PAYMENTS).api(api.url());
    for payee in ["ada", "ben", "cy"] {
        desk.run(&["run", payee]).exits(3);
    }
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.sees("3 in /inbox");
    terminal.enter("/inbox").sees("Pay 5 to ada");
    terminal.press(DOWN, "Pay 5 to ben").press(UP, "Pay 5 to ada").approve().sees("Pay 5 to ben");
    terminal.press("n", "Reason").press(ENTER, "Pay 5 to cy").approve().sees("The inbox is empty.");
    api.request(5);
    assert_eq!(ledger(&desk).len(), 2);
    assert_eq!(open_calls(&desk), [] as [serde_json::Value; 0]);
}

#[test]
fn an_edit_stays_with_its_call_until_it_is_discarded_or_approved() {
    let (mut terminal, desk, _api) = waiting_for(&["ada", "ben"]);
    let edit_amount = |terminal: &mut Terminal, amount: &str| {
        terminal.press("e", "Edit which argument?").press(DOWN, "› amount");
        terminal.press(amount, &format!("> {amount}")).press(ENTER, "(was 500)");
    };
    edit_amount(terminal.review(), "7");
    terminal.press(DOWN, "Pay 500 to ben").press(UP, "Pay 7 to ada");
    terminal.press(F2, "EDITED").press(F2, IN_INPUT).sees("Pay 7 to ada");
    terminal.press(CTRL_C, "discards 1 edit").keys("n").sees_no("Are you sure?");
    terminal.review().press("u", "discard your edit").press(ENTER, "Pay 500 to ada");
    edit_amount(&mut terminal, "8");
    terminal.press(ESC, IN_INPUT).review().approve().sees("done: Pay 8 to ada");
    assert_eq!(ledger(&desk), [json!({"to": "ada", "amount": 8})]);
}

#[test]
fn ctrl_g_edits_the_open_field_and_long_text_keeps_its_lines() {
    let api = MockApi::start([pay(Reply::new(), "ada", 5), Reply::say("All done.")]);
    let editor = r#"sh -c 'printf "\nsecond line\n" >> "$0"'"#;
    let desk = Desk::with_config(PAYMENTS).api(api.url()).env("EDITOR", editor);
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.enter("pay").review().press("e", "Edit which argument?").press(ENTER, "Edit to");
    terminal.press("\x07", "│ second line").approve().sees("All done.");
    assert_eq!(ledger(&desk)[0]["to"], "ada\nsecond line");
}

#[test]
fn a_warning_needs_a_further_key_and_a_note_reaches_the_model() {
    let (mut terminal, desk, api) = waiting_for(&["ada", "ada"]);
    terminal.review().approve().sees("this repeats call");
    terminal
        .press("#", "Note for")
        .press("second parcel", "> second parcel")
        .press(ENTER, "Your note");
    terminal.press("y", "c confirms").keys(ENTER).press("c", "Enter to approve");
    assert_eq!(ledger(&desk).len(), 1);
    terminal.press(ENTER, "All done.");
    assert!(api.request(1).results()[1].text.contains("second parcel"));
}

#[test]
fn decision_keys_work_under_other_layouts_and_as_function_keys() {
    let (mut terminal, desk, _api) = waiting_for(&["ada", "ben", "cy", "dee"]);
    terminal.review();
    for (key, next) in [("н", "ben"), ("υ", "cy"), ("ｙ", "dee")] {
        terminal.press(key, "Enter to approve").keys(ENTER);
        terminal.until(next, |it| {
            it.replace('‹', "").contains(&format!("to        {next}"))
                && it.contains("done:")
                && !it.contains("running")
        });
    }
    terminal.press("\x1b[15~", "Enter to approve").press(ENTER, "All done.");
    assert_eq!(ledger(&desk).len(), 4);
}

#[test]
fn a_large_call_is_reviewed_edited_and_inspected() {
    let memo = format!("{}LAST", "long text ".repeat(20_000));
    let call = Reply::new().call("pay", json!({"to": "ada", "amount": 5, "memo": memo}));
    let (mut terminal, desk, _api) = chat([call, Reply::say("All done.")], WIDE);
    terminal.enter("pay").review().press("\x1b[1;5F", "LAST");
    terminal.press("\x1b[C", "▾ Arguments").press(ESC, "y approve");
    terminal.press("e", "Edit which argument?").press(DOWN, "› amount").press(DOWN, "› memo");
    terminal
        .press(ENTER, "too large")
        .press(UP, "› amount")
        .press("6", "> 6")
        .press(ENTER, "u discard edit");
    terminal.approve().sees("All done.");
    assert_eq!(ledger(&desk), [json!({"to": "ada", "amount": 6, "memo": memo})]);
}

#[test]
fn the_panel_is_absent_while_empty_and_can_be_widened_or_hidden() {
    let (mut terminal, _desk, _api) = chat([pay(Reply::new(), "ada", 5)], WIDE);
    assert!(!terminal.text().contains("Tool calls"));
    let (normal_x, _) = terminal.enter("pay").position_of("Tool calls");
    assert!(terminal.press("\x10", "is wide").position_of("Tool calls").0 < normal_x);
    assert!(!terminal.keys("\x10").sees("Tab reviews pay").contains("Tool calls"));
    terminal.press(TAB, "y approve");
}

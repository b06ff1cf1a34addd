//! Reading and navigating the inbox.

use serde_json::json;

use super::{PAYMENTS, WIDE, create_inbox, ledger, list_paid_payees, open_calls, open_inbox, pay};
use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, wait_until},
    terminal::{DOWN, ENTER, ESC, F2, F3, IN_INPUT, PAGE_DOWN, TAB, Terminal},
};

#[test]
fn rows_are_in_input_order_with_totals_limits_and_context() {
    let (mut terminal, _desk, _api) =
        open_inbox(&[("ada", 40), ("ben", 600), ("ada", 40), ("cy", 700)]);
    let screen = terminal.sees("Same customer or order");
    let rows: Vec<_> =
        screen.lines().filter(|row| row.starts_with('┃') && row.contains("▶ Pay")).collect();
    let payees = ["ada", "ben", "ada", "cy"];
    assert!(rows.len() == 4 && rows.iter().zip(payees).all(|(row, payee)| row.contains(payee)));
    assert_eq!(
        rows.iter().map(|row| row.contains("REPEAT")).collect::<Vec<_>>(),
        [false, false, true, false]
    );
    for text in
        ["4 waiting · 1,380.00", "2,000.00 left", "│ Claim of ada for 40", "│ This claim is valid."]
    {
        assert!(screen.contains(text), "{text}");
    }
    terminal.approve().sees("pay · Today: 40.00 of 2,000.00 used, 1,960.00 left");
    terminal.sees("3 waiting · 1,340.00");
    terminal.press("o", "pay is waiting for you").press("o", "Inbox · 1 of 3").sees("REPEAT");
}

#[test]
fn the_cursor_pages_filters_sorts_and_is_remembered() {
    let payments: Vec<_> = (1..=30).map(|number| (format!("payee{number}"), number)).collect();
    let (desk, _api) = create_inbox(&payments);
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal
        .press(F2, "1 of 30")
        .press("j", "2 of 30")
        .press(PAGE_DOWN, "13 of 30")
        .press("k", "12 of 30");
    terminal.press("\x1b[F", "30 of 30").press("\x1b[H", "1 of 30").press("jjjj", "5 of 30");
    terminal.press(ESC, IN_INPUT).press(F2, "5 of 30");
    terminal.press("/", "Filter").press("payee2", "11 waiting · 247.00").keys(ENTER);
    terminal.press("s", "Sort").press("large", "› largest").press(ENTER, "›   ▶ Pay 29 to");
    terminal.press(ESC, "of 30 · largest amount first");
}

#[test]
fn no_key_reaches_a_conversation_except_as_a_reason() {
    let (mut terminal, desk, api) = open_inbox(&[("ada", 5), ("ben", 6)]);
    for text in ["by", "hello there", "no thanks", "either", "yes"] {
        for key in text.chars() {
            terminal.keys(&key.to_string());
        }
        terminal.press(ENTER, "ignores typing").press(ESC, "Esc back");
    }
    terminal
        .keys(TAB)
        .keys(TAB)
        .press("n", "Reason")
        .press("ever ordered", "> ever ordered")
        .keys(ENTER);
    assert!(api.request(2).results()[0].text.ends_with("reason: ever ordered"));
    terminal.sees("Inbox · 1 of 1");
    terminal.approve().sees("The inbox is empty.");
    terminal.keys("y").press(ENTER, "ignores typing").press(F2, IN_INPUT);
    api.request(3);
    assert!(!terminal.text().contains("> y"));
    assert_eq!((list_paid_payees(&desk), api.requests().len()), (vec!["ben".into()], 4));
}

#[test]
fn a_failed_or_unknown_call_stays_on_screen_until_it_is_acknowledged() {
    let (mut terminal, desk, _api) = open_inbox(&[("bad card", 5), ("ben", 6), ("cy", 7)]);
    terminal.approve().sees("failed: Pay 5 to bad card");
    terminal.approve().sees("1,994.00 left");
    wait_until("the second payment to end", || {
        open_calls(&desk).len() == 1 && terminal.text().contains("1 of 1")
    });
    terminal.press("l", "1 done").press(ESC, "y approve");
    desk.write("die", "");
    terminal.approve().sees("unknown: Pay 7 to cy");
    assert!(terminal.keys(F2).sees(IN_INPUT).contains("card expired"));
    terminal.keys(F3).sees_no("failed: Pay 5");
}

#[test]
fn an_idle_chat_notices_a_call_that_begins_and_ends_elsewhere() {
    let api = MockApi::start([pay(Reply::new(), "ada", 5), Reply::say("Paid.")]);
    let desk = Desk::with_config(PAYMENTS).api(api.url());
    let terminal = Terminal::open(&desk, &[], WIDE);
    wait_until("the history to be opened", || desk.path("history.db").exists());
    desk.run(&["run", "pay"]).exits(3);
    terminal.sees("1 in /inbox");
    desk.run(&["approvals", "approve", open_calls(&desk)[0]["id"].as_str().unwrap()]).exits(0);
    terminal.sees_no("in /inbox");
    assert_eq!(ledger(&desk).len(), 1);
}

#[test]
fn the_context_has_lookups_and_the_same_customers_earlier_calls() {
    let api = MockApi::with(|request| {
        let order = json!({"order_id": request.prompt()});
        match request.messages().len() {
            1 => Reply::new().call("query_order_status", order),
            _ => Reply::new()
                .call("refund_order", json!({"order_id": order["order_id"], "amount": 3})),
        }
    });
    let desk = Desk::new().api(api.url());
    // The first and the last order have the same customer.
    for order in ["ORD-2024-001", "ORD-2024-003", "ORD-2024-009"] {
        desk.run(&["run", order]).exits(3);
    }
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal
        .press(F2, "1 of 3")
        .press(&DOWN.repeat(2), "3 of 3")
        .sees("Lookup query_order_status ORD-2024-009");
    let screen = terminal.text();
    let related = screen.split_once("Same customer or order").unwrap().1;
    assert!(
        screen.contains("ada@example.com")
            && related.contains("ORD-2024-001")
            && !related.contains("ORD-2024-003")
    );
    terminal.sees("Why ask");
    terminal.press("\x0f", "Copied");
}

#[test]
fn the_totals_show_what_each_currency_has_used_of_its_limit() {
    let api = MockApi::with(|request| match request.prompt().split_once(' ') {
        Some((payee, currency)) if request.results().is_empty() => {
            Reply::new().call("pay", json!({"to": payee, "amount": 7, "currency": currency}))
        }
        _ => Reply::say("Paid."),
    });
    let limit = "[[limits]]\ntool = 'pay'\nsum = 'args.amount'\nby = 'args.currency'\nper = 'day'\nmax = 90";
    let desk = Desk::with_config(&format!("{PAYMENTS}{limit}")).api(api.url());
    for prompt in ["ada GBP", "ben GBP", "cy CHF"] {
        desk.run(&["run", prompt]).exits(3);
    }
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.press(F2, "y approve").approve().sees("pay GBP · Today: 7.00 of 90.00");
    terminal.sees("pay CHF · Today: 0.00 of 90.00");
}

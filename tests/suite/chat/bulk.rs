//! Deciding many calls with one confirmation.

use super::{WIDE, create_inbox, list_paid_payees, open_calls, open_inbox};
use crate::support::{
    desk::wait_until,
    terminal::{CTRL_C, DOWN, ENTER, ESC, F2, Terminal},
};

#[test]
fn fifty_payments_take_six_keys_and_each_is_recorded() {
    let payments: Vec<_> = (1..=50).map(|number| (format!("payee{number}"), number)).collect();
    let (desk, _api) = create_inbox(&payments);
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal
        .press(F2, "1 of 50")
        .press("a", "50 selected")
        .press("y", "Approve 50 calls, 1,275.00 in total?");
    terminal.press("5", "> 5").press("0", "> 50").press(ENTER, "50 done (1,275.00)");
    assert_eq!(
        list_paid_payees(&desk),
        payments.into_iter().map(|(payee, _)| payee).collect::<Vec<_>>()
    );
    assert_eq!(open_calls(&desk), [] as [serde_json::Value; 0]);
    desk.run(&["audit", "verify"]).exits(0);
}

#[test]
fn each_call_is_checked_alone_and_the_results_say_what_did_not_run() {
    let (mut terminal, desk, _api) = open_inbox(&[
        ("ada", 900),
        ("ada", 900),
        ("bad", 1),
        ("ben", 900),
        ("cy", 900),
        ("dee", 2),
    ]);
    terminal.press("a", "1 with a mark left out").press("y", "Approve 5 calls, 2,703.00");
    terminal.press("5", "> 5").press(ENTER, "3 done (1,802.00)");
    let screen = terminal.text();
    assert!(screen.contains("1 failed (1.00)") && screen.contains("over the limit"));
    assert_eq!(list_paid_payees(&desk), ["ada", "bad", "ben", "dee"]);
}

#[test]
fn a_wrong_or_pasted_count_decides_nothing_and_a_denial_takes_a_note() {
    let (mut terminal, desk, api) = open_inbox(&[("ada", 1), ("ben", 2), ("cy", 3)]);
    terminal
        .press(" ", "1 selected")
        .keys(DOWN)
        .press(" ", "2 selected · 4.00")
        .press("y", "Type 2, then");
    terminal.press("3", "> 3").press(ENTER, "Nothing was decided");
    terminal.keys("2\r").paste("2").keys(ENTER).keys(ESC).sees_no("Decide the selection");
    terminal
        .press("n", "Deny 2 calls")
        .press("2", "> 2")
        .press("#", "Note >")
        .press("out of warranty", "> out of");
    terminal.press(ENTER, "2 denied (4.00)");
    assert!(api.request(3).results()[0].text.contains("out of warranty"));
    assert_eq!(
        (list_paid_payees(&desk).len(), open_calls(&desk)[0]["args"]["to"].as_str()),
        (0, Some("ben"))
    );
}

#[test]
fn the_rest_of_a_selection_can_be_left_waiting() {
    let (mut terminal, desk, _api) = open_inbox(&[("ada", 1), ("ben", 2), ("cy", 3)]);
    desk.write("slow", "");
    terminal
        .press("a", "3 selected")
        .press("y", "Type 3")
        .press("3", "> 3")
        .press(ENTER, "2 queued");
    wait_until("the first payment to start", || list_paid_payees(&desk).len() == 1);
    terminal
        .press(CTRL_C, "Leave the remaining 2")
        .press("y", "Enter yes")
        .press(ENTER, "2 not run");
    std::fs::remove_file(desk.path("slow")).unwrap();
    terminal.sees("1 done");
    assert_eq!((list_paid_payees(&desk).len(), open_calls(&desk).len()), (1, 2));
}

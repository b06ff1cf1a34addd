//! Esc cancels and stops calls only after a confirmation.

use super::{ledger, open_calls, waiting_for};
use crate::support::{
    desk::wait_until,
    terminal::{CTRL_C, ENTER, ESC, IN_INPUT},
};

#[test]
fn waiting_calls_are_cancelled_only_by_y_and_enter() {
    let (mut terminal, desk, _api) = waiting_for(&["ada", "ben"]);
    terminal.review().press(ESC, IN_INPUT).press(ESC, "Cancel 2 waiting calls?").keys(ENTER);
    terminal.press("y", "Esc no").press("es please", "┃ > yes please").keys("\x15");
    assert_eq!(open_calls(&desk).len(), 2);
    terminal.press(ESC, "Are you sure?").press("y", "Esc no").press(ENTER, "cancelled");
    terminal.enter("next").sees("All done.");
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
}

#[test]
fn a_running_payment_survives_stray_keys_and_split_sequences() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    desk.write("slow", "");
    terminal.review().approve();
    wait_until("the payment to start", || ledger(&desk).len() == 1);
    terminal.press(ESC, "pay is running").keys(ESC).sees_no("Are you sure?");
    terminal.press(CTRL_C, "Are you sure?").keys(CTRL_C).sees_no("Are you sure?");
    terminal.keys("\x1b").keys("[5~").press("x", "┃ > x ");
    std::fs::remove_file(desk.path("slow")).unwrap();
    assert!(api.request(1).results()[0].text.contains("paid"));
}

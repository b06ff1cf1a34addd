//! Approving while the preview is slow, fails or changes.

use super::{PAYMENTS, WIDE, ledger, pay};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
    terminal::{DOWN, ENTER, IN_PANEL, TAB, Terminal},
};

/// It stalls while `stall` exists. With no `balance` it fails, in other words each time.
const BALANCE: &str = r#"
[tools.balance]
description = "The balance."
risk = "low"
command = ["sh", "-c", "while [ -e stall ]; do sleep 0.02; done; cat balance || cat $$"]
"#;

fn previewing(files: &[(&str, &str)], shows: &str) -> (Terminal, Desk, MockApi) {
    let config = PAYMENTS.replace("summary =", "preview = { tool = \"balance\" }\nsummary =");
    let api = MockApi::start([pay(Reply::new(), "ada", 5), Reply::say("All done.")]);
    let desk = Desk::with_config(&(config + BALANCE)).api(api.url());
    for (name, content) in files {
        desk.write(name, content);
    }
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.enter("pay").sees(shows);
    (terminal, desk, api)
}

fn approve_during_a_stall(terminal: &mut Terminal, desk: &Desk) {
    desk.write("stall", "");
    terminal.review().approve().sees("Checking the preview");
}

fn end_stall(desk: &Desk) {
    std::fs::remove_file(desk.path("stall")).unwrap();
}

#[test]
fn a_preview_that_never_comes_does_not_hold_up_an_approval() {
    let (mut terminal, _desk, _api) = previewing(&[("stall", "")], "loading…");
    terminal.press(TAB, IN_PANEL).press("y", "preview or not").press(ENTER, "All done.");
}

#[test]
fn the_first_preview_disarms_like_any_other_change() {
    let (mut terminal, desk, _api) =
        previewing(&[("stall", ""), ("balance", "plenty")], "loading…");
    terminal.press(TAB, IN_PANEL).press("y", "Enter to approve");
    end_stall(&desk);
    assert!(terminal.sees("has changed").contains("plenty"));
    terminal.keys(ENTER).press("y", "Enter to approve");
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
    terminal.press(ENTER, "All done.");
}

#[test]
fn an_approval_waits_for_a_slow_preview_that_says_the_same_or_fails_again() {
    for (files, shows) in [(&[("balance", "plenty")][..], "plenty"), (&[], "No preview")] {
        let (mut terminal, desk, _api) = previewing(files, shows);
        approve_during_a_stall(&mut terminal, &desk);
        assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
        end_stall(&desk);
        terminal.sees("All done.");
    }
}

#[test]
fn a_changed_preview_stops_the_approval_and_says_so() {
    let (mut terminal, desk, _api) = previewing(&[("balance", "plenty")], "plenty");
    approve_during_a_stall(&mut terminal, &desk);
    desk.write("balance", "overdrawn");
    end_stall(&desk);
    assert!(terminal.sees("has changed").contains("overdrawn"));
    terminal.keys(ENTER).press("y", "c confirm").press("c", "Enter to approve");
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
    terminal.press(ENTER, "All done.");
}

#[test]
fn a_key_that_calls_off_a_pending_approval_says_so() {
    let (mut terminal, desk, _api) = previewing(&[("balance", "plenty")], "plenty");
    approve_during_a_stall(&mut terminal, &desk);
    terminal.press(DOWN, "called off the approval");
    desk.write("balance", "overdrawn");
    end_stall(&desk);
    terminal.sees("overdrawn");
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
}

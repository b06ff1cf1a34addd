//! Typing never decides, through the whole program.

use super::{PAYMENTS, WIDE, chat, ledger, open_calls, pay, waiting_for};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::Desk,
    terminal::{DOWN, ENTER, ESC, IN_INPUT, IN_PANEL, PAGE_DOWN, TAB, Terminal, UP},
};

fn tap_each(terminal: &mut Terminal, text: &str) {
    for key in text.chars() {
        terminal.keys(&key.to_string());
    }
}

#[test]
fn a_prompt_that_opens_in_mid_sentence_takes_none_of_it() {
    let gate = Gate::new();
    let (mut terminal, desk, _api) = chat([pay(Reply::new(), "ada", 5).hold(&gate)], WIDE);
    terminal.enter("pay").sees("streaming");
    tap_each(&mut terminal, "ye");
    gate.release();
    terminal.sees("y approve");
    tap_each(&mut terminal, "s pay 1 2 y");
    terminal.sees("> yes pay 1 2 y");
    terminal.press(ENTER, "Queued: yes pay 1 2 y");
    assert_eq!(open_calls(&desk).len(), 1);
    assert_eq!(ledger(&desk), [] as [serde_json::Value; 0]);
}

#[test]
fn a_sentence_after_a_stray_tab_lands_whole_in_the_input() {
    let (mut terminal, desk, _api) = waiting_for(&["ada"]);
    for sentence in ["okay", "yes please", "no thanks", "either one", "Do it", "Ask first"] {
        terminal.review();
        tap_each(&mut terminal, sentence);
        terminal.sees(&format!("{IN_INPUT}{sentence}"));
        terminal.keys("\x15").sees_no(sentence);
    }
    assert_eq!(open_calls(&desk).len(), 1);
}

#[test]
fn pasted_keys_are_text() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    for ticket in ["\ty\r\nsecond line\r\n", "\x1b[200~y\r\nsecond line\r\n\x1b[201~"] {
        terminal.review().press(ticket, "second line").sees(IN_INPUT);
        terminal.keys(&"\x15".repeat(5)).sees_no("second line");
    }
    terminal.review().press("y\r", "┃ > y").sees("Nothing was decided");
    terminal.press("!", "!");
    assert_eq!((open_calls(&desk).len(), api.requests().len()), (1, 1));
}

#[test]
fn a_held_key_approves_no_more_than_the_call_that_was_armed() {
    let (mut terminal, desk, _api) = waiting_for(&["ada", "ben", "cy"]);
    terminal.review().approve().sees("done: Pay 500 to ada");
    tap_each(&mut terminal, &ENTER.repeat(30));
    tap_each(&mut terminal, &"y".repeat(30));
    terminal.sees(&"y".repeat(30));
    assert_eq!((ledger(&desk).len(), open_calls(&desk).len()), (1, 2));
}

#[test]
fn editing_keys_in_the_reason_box_decide_nothing() {
    let (mut terminal, desk, _api) = waiting_for(&["ada"]);
    terminal.review().press("n", "Reason").press("x", "> x");
    for key in ["\x1b[D", "\x1b[3~", "\x7f", "\x7f", "\x1b[Z", ESC] {
        terminal.keys(key);
    }
    terminal.sees("y approve");
    assert_eq!(open_calls(&desk).len(), 1);
}

#[test]
fn a_click_selects_and_disarms_but_never_approves() {
    let (mut terminal, desk, _api) = waiting_for(&["ada"]);
    terminal.click("y approve").sees(IN_PANEL);
    terminal.press("y", "Enter to approve").click("Enter to approve").sees("y approve");
    terminal.click("pay them").sees(IN_INPUT);
    assert_eq!(open_calls(&desk).len(), 1);
}

#[test]
fn random_keys_clicks_and_resizes_without_the_sequence_approve_nothing() {
    const KEYS: [&str; 26] = [
        "y", "y", "y", ENTER, ENTER, ENTER, TAB, TAB, TAB, "n", "e", "A", "D", "k", " ", "/", ESC,
        UP, DOWN, PAGE_DOWN, "\x7f", "\x1bOQ", "\x1b[C", "\x18", "\x1bOP", "\x12",
    ];
    const BURSTS: [&str; 4] = ["y\r", "\ty\r", "\x1b[200~y\r\x1b[201~", "yyy\r\r"];
    for seed in 0..3 {
        let api = MockApi::with(|_| pay(pay(Reply::new(), "ada", 5), "ben", 6));
        let desk = Desk::with_config(PAYMENTS).api(api.url());
        let mut terminal = Terminal::open(&desk, &[], WIDE);
        terminal.enter("pay").sees("y approve");
        let (mut random, mut after_y) = (fastrand::Rng::with_seed(seed), false);
        for _ in 0..200 {
            match random.u8(..20) {
                0 => _ = terminal.resize(random.u16(2..140), random.u16(2..40)),
                1 => {
                    _ = terminal.keys(&format!(
                        "\x1b[<0;{};{}M",
                        random.u8(1..120),
                        random.u8(1..36)
                    ))
                }
                2 => _ = terminal.keys(random.choice(BURSTS).unwrap()),
                _ => {
                    let key = random.choice(KEYS).unwrap();
                    if !(after_y && key == ENTER) {
                        terminal.keys(key);
                        after_y = key == "y";
                    }
                }
            }
        }
        // The search shows only once every key before it has been taken in.
        terminal.resize(120, 36).keys(&ESC.repeat(4)).press("\x06the end", "> the end");
        assert!(ledger(&desk).is_empty(), "seed {seed}");
    }
}

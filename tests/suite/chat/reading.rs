//! Scrolling, searching, copying and colours.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use vt100::{Color, MouseProtocolMode};

use super::{USUAL, WIDE, chat, pay, waiting_for};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::{Desk, wait_until},
    terminal::{DOWN, ENTER, ESC, IN_PANEL, PAGE_UP, TAB, Terminal},
};

fn numbered(lines: std::ops::Range<u32>) -> Reply {
    Reply::new().text_in(lines.map(|line| format!("- item {line}.\n")))
}

fn copied(terminal: &Terminal) -> String {
    terminal.sees("Copied");
    let written = terminal.written();
    let (_, rest) = written.rsplit_once("\x1b]52;c;").unwrap();
    String::from_utf8(BASE64_STANDARD.decode(rest.split('\x1b').next().unwrap()).unwrap()).unwrap()
}

#[test]
fn the_view_holds_while_text_arrives_and_the_screen_is_never_cleared() {
    let gate = Gate::new();
    let (mut terminal, _desk, _api) = chat([numbered(0..500).midway().hold(&gate)], USUAL);
    terminal.enter("list").sees("item 249.");
    let top = |screen: String| screen.lines().nth(2).unwrap().to_owned();
    let before = top(terminal.keys(PAGE_UP).sees("below"));
    gate.release();
    assert_eq!(top(terminal.sees("Ctrl+C quit")), before);
    terminal.press("\x1b[<64;5;5M", "below").until("the wheel", |it| top(it.into()) != before);
    terminal.press(ESC, "item 499.");
    assert_eq!(terminal.written().matches("\x1b[2J").count(), 1);
}

#[test]
fn resizing_in_mid_stream_lays_everything_out_again() {
    let gate = Gate::new();
    let (mut terminal, _desk, _api) = chat([numbered(0..60).midway().hold(&gate)], (200, 50));
    terminal.enter("list").sees("item 20.");
    terminal.resize(40, 10).sees("F1 help");
    terminal.resize(1, 1).resize(200, 50);
    gate.release();
    terminal.until("the full size", |it| {
        it.contains("item 59.") && it.lines().last().unwrap().contains("F1")
    });
}

#[test]
fn search_goes_to_a_match_that_is_out_of_view() {
    let (mut terminal, _desk, _api) = chat([numbered(0..200)], USUAL);
    terminal.enter("list").sees("item 199.");
    terminal.press("\x06ITEM 17.", "item 16.").press("x", "no match");
    terminal.keys(ESC).sees_no("Search");
}

#[test]
fn copying_gives_the_raw_text_and_the_mouse_can_be_switched_off() {
    let text = "A **long** answer that will have to wrap in a pane that is this narrow.";
    let (mut terminal, _desk, _api) = chat([Reply::say(text)], USUAL);
    terminal.enter("say").sees("narrow.");
    terminal.sees("Ctrl+C quit");
    assert_eq!(copied(terminal.keys("\x0f")), text);
    terminal.enter("/copy text").sees_no("/copy");
    assert_eq!(copied(&terminal), text.replace("**", ""));
    assert_ne!(terminal.screen().mouse_protocol_mode(), MouseProtocolMode::None);
    terminal.enter("/mouse").sees("The mouse is off");
    assert_eq!(terminal.screen().mouse_protocol_mode(), MouseProtocolMode::None);
}

#[test]
fn a_finished_call_opens_in_full_and_copies_as_json() {
    let (mut terminal, _desk, _api) = waiting_for(&["ada"]);
    terminal.review().approve().sees("All done.");
    terminal.press(TAB, IN_PANEL).press(ENTER, "What it became");
    let call: serde_json::Value = copied(terminal.keys("\x0f")).parse().unwrap();
    assert_eq!(call["args"], json!({"to": "ada", "amount": 500}));
}

#[test]
fn control_characters_in_text_and_arguments_are_inert() {
    let evil = "a\x1b[2Jb\x1b]0;title\x07c\rd\u{9b}e\u{202e}f";
    let reply = pay(Reply::new().text_in(["x\x1b", "[2Jy ", evil]), evil, 5);
    let (mut terminal, _desk, _api) = chat([reply], WIDE);
    terminal.enter("go").sees("y approve");
    terminal.press("\x1bOQ", "Inbox").press("\x12", "History");
    let written = terminal.written();
    assert!(written.contains("U+202E"));
    assert_eq!(written.matches("\x1b[2J").count(), 1);
    assert!(!written.contains("\x1b]0;") && !written.contains(['\r', '\u{9b}', '\u{202e}']));
}

#[test]
fn control_characters_in_results_are_inert() {
    let evil = "a\x1b[2Jb\x1b]0;title\x07c\rd\u{9b}e\u{202e}f";
    for result in [evil.into(), json!([{evil: evil}]).to_string()] {
        let api = MockApi::start([pay(Reply::new(), "ada", 5), Reply::say("All done.")]);
        let config = super::PAYMENTS.replace("echo paid", "cat receipt");
        let desk = Desk::with_config(&config).api(api.url()).file("receipt", result);
        let mut terminal = Terminal::open(&desk, &[], WIDE);
        terminal.enter("go").review().approve().sees("All done.");
        terminal.press(TAB, IN_PANEL).press(ENTER, "What it became").sees("U+202E");
        let written = terminal.written();
        assert_eq!((written.matches("\x1b[2J").count(), written.matches('\x07').count()), (1, 1));
        assert!(!written.contains("\x1b]0;") && !written.contains(['\r', '\u{9b}', '\u{202e}']));
    }
}

#[test]
fn without_colour_risk_state_and_focus_are_still_clear() {
    let api = MockApi::start([pay(Reply::new(), "ada", 5)]);
    let desk = Desk::with_config(super::PAYMENTS).api(api.url()).env("NO_COLOR", "1");
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.enter("pay").review().sees("HIGH RISK");
    let screen = terminal.screen();
    let cells = (0..24).flat_map(|y| (0..80).map(move |x| (y, x)));
    for cell in cells.map(|(y, x)| screen.cell(y, x).unwrap()) {
        assert_eq!((cell.fgcolor(), cell.bgcolor()), (Color::Default, Color::Default));
    }
}

#[test]
fn the_theme_follows_the_background_and_a_chosen_one_is_previewed_and_remembered() {
    let look = |terminal: &Terminal| {
        let screen = terminal.screen();
        screen.cell(1, 0).map(|border| (border.fgcolor(), border.bgcolor()))
    };
    let (mut terminal, desk, _api) = chat([], USUAL);
    let on_dark = look(&terminal);
    assert!(terminal.written().contains("\x1b]11;?"));
    terminal.keys("\x1b]11;rgb:ffff/ffff/ffff\x1b\\");
    wait_until("the light theme", || look(&terminal) != on_dark);
    let on_light = look(&terminal);

    terminal.enter("/theme").sees("› auto");
    let dark = look(terminal.press(DOWN, "› dark"));
    assert_ne!(dark, on_light);
    terminal.keys(ESC).sees_no("Theme");
    assert_eq!(look(&terminal), on_light);
    terminal.enter("/theme dark").sees_no("/theme");
    terminal.quit();
    assert_eq!(look(&Terminal::open(&desk, &[], USUAL)), dark);
}

#[test]
fn a_reply_is_headed_by_the_model_that_wrote_it() {
    let api = MockApi::with(|_| Reply::say("Hello."));
    let desk = Desk::new().api(api.url());
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.enter("one").sees("Hello.");
    terminal.enter("/model qwen3").sees("does not list qwen3");
    terminal.press("y", "· qwen3");
    let screen = terminal.enter("two").until("both", |it| it.matches("Hello.").count() == 2);
    assert!(screen.contains("│ Claude ") && screen.contains("│ qwen3 "));
}

#[test]
fn the_rows_of_a_long_result_are_listed_one_by_one() {
    let rows: Vec<_> =
        (0..300).map(|n| json!({"order": format!("ORD-{n}"), "paid": "9.90"})).collect();
    let api = MockApi::start([pay(Reply::new(), "ada", 5), Reply::say("All done.")]);
    let config = super::PAYMENTS.replace("echo paid", "cat receipt");
    let desk = Desk::with_config(&config).api(api.url()).file("receipt", json!(rows).to_string());
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    let screen = terminal.enter("go").review().approve().sees("Result 2 of 300");
    assert!(screen.contains("order     ORD-1 ") && !screen.contains('"'));
}

#[test]
fn the_window_title_and_a_notification_report_a_waiting_call_and_the_end() {
    let (mut terminal, _desk, _api) = waiting_for(&["ada"]);
    wait_until("the title", || terminal.written().contains("\x1b]2;1 waiting · Countersign\x1b\\"));
    assert!(terminal.written().contains("\x1b]9;Countersign: A call needs your decision\x1b\\"));
    terminal.review().approve();
    wait_until("the notification", || {
        terminal.written().contains("\x1b]9;Countersign: The reply has ended")
    });
}

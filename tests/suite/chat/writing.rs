//! The input.

use super::{PAYMENTS, USUAL, WIDE, chat};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::Desk,
    terminal::{CTRL_C, CTRL_Q, DOWN, ENTER, ESC, TAB, Terminal, UP},
};

#[test]
fn a_line_and_its_enter_in_one_piece_are_sent() {
    let (mut terminal, _desk, api) = chat([Reply::say("Got it.")], USUAL);
    terminal.press("yes, do it\r", "Got it.");
    assert_eq!(api.request(0).prompt(), "yes, do it");
}

#[test]
fn ctrl_j_alt_enter_and_shift_enter_add_a_line() {
    let (mut terminal, _desk, api) = chat([Reply::say("Got it.")], USUAL);
    terminal.paste("one").keys("\n").paste("two").keys("\x1b\r").paste("three").keys("\x1b[13;2u");
    terminal.paste("four").sees("four");

    terminal.press(ENTER, "Got it.");
    assert_eq!(api.request(0).prompt(), "one\ntwo\nthree\nfour");
}

#[test]
fn a_pasted_ticket_is_one_draft() {
    for (start, end) in [("", ""), ("\x1b[200~", "\x1b[201~")] {
        let (mut terminal, desk, api) = chat([], USUAL);
        terminal.press(&format!("{start}Dear shop,\r\nit broke.\r\nAda\r\n{end}"), "Ada").quit();
        let screen = Terminal::open(&desk, &[], USUAL).sees("┃ > Dear shop,");
        assert!(screen.contains("┃   it broke.") && api.requests().is_empty());
    }
}

#[test]
fn the_real_cursor_is_at_the_caret_while_a_reply_streams() {
    let gate = Gate::new();
    let reply = Reply::new().text("Before.").hold(&gate).text("After.");
    let (mut terminal, _desk, _api) = chat([reply], USUAL);
    terminal.enter("go").sees("Before.");
    let text = format!("{}返金한글", "字".repeat(16));
    terminal.press(&text, "한글").press("e\u{301}!", "!").keys("\x7f\x7f").sees_no("!");
    gate.release();
    terminal.sees("After.");
    let (x, y) = terminal.position_of("글");
    assert_eq!(terminal.screen().cursor_position(), (y, x + 2));
    assert!(!terminal.screen().hide_cursor());
}

#[test]
fn a_message_typed_during_a_reply_is_queued_and_a_stop_hands_it_back() {
    let gate = Gate::new();
    let replies = [Reply::say("Working on it").hold(&gate), Reply::say("Second answer")];
    let (mut terminal, _desk, api) = chat(replies, USUAL);
    terminal.enter("first").sees("Working on it");
    terminal.enter("second").sees("Queued: second");
    terminal.press(ESC, "┃ > second").sees("Stopped");
    terminal.press(ENTER, "Second answer");
    assert!(api.request(1).prompt().ends_with("second"));
}

#[test]
fn ctrl_c_stops_a_reply_before_it_quits() {
    let gate = Gate::new();
    let (mut terminal, _desk, _api) = chat([Reply::say("Working on it").hold(&gate)], USUAL);
    terminal.enter("go").sees("Working on it");
    assert_eq!(terminal.press(CTRL_C, "Stopped").keys(CTRL_C).exit_code(), 0);
}

#[test]
fn a_draft_that_was_sent_does_not_come_back_but_can_be_recalled() {
    let (mut terminal, desk, _api) = chat([Reply::say("Got it.")], USUAL);
    terminal.press("kept for later", "kept for later").quit();
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.sees("┃ > kept for later");
    terminal.press(ENTER, "Got it.").quit();

    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.press("new", "┃ > new").press(UP, "┃ > kept for later ").press(DOWN, "┃ > new ");
}

#[test]
fn a_draft_that_cannot_be_saved_is_printed_on_leaving() {
    let desk = Desk::new();
    desk.run(&["tools", "call", "check_inventory"]).exits(0);
    let refuse = "create trigger refuse before insert on real_values \
                  begin select raise(abort, 'no room'); end";
    rusqlite::Connection::open(desk.path("history.db")).unwrap().execute_batch(refuse).unwrap();
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    assert_eq!(terminal.press("a long answer", "> a long answer").keys(CTRL_Q).exit_code(), 1);
    assert!(
        terminal.is_restored() && terminal.sees("could not be saved").contains("a long answer")
    );
}

#[test]
fn the_editor_gets_the_draft_and_no_key() {
    let api = MockApi::start([]);
    let editor = r#"sh -c 'printf " and more${ANTHROPIC_API_KEY}.\n" >> "$0"'"#;
    let desk = Desk::with_config(PAYMENTS).api(api.url()).env("EDITOR", editor);
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.press("some", "> some").press("\x07", "> some and more.").press("!", "more.!");
}

#[test]
fn text_is_attached_at_once_and_an_image_only_after_a_question() {
    let (mut terminal, desk, api) = chat([Reply::say("Seen.")], WIDE);
    desk.write("my notes.txt", "the lid is cracked");
    desk.write("lid.png", b"\x89PNG\r\n\x1a\n\0\0\0\0IEND\xaeB`\x82");
    terminal.enter("/attach missing.txt").sees("cannot attach");
    terminal.enter("/attach 'my notes.txt'").sees("Attached: my notes.txt");
    terminal.enter("/attach lid.png").sees("my notes.txt, lid.png");
    terminal.enter("look").sees("cannot be masked");
    terminal.keys("n").sees_no("cannot be masked");
    assert!(api.requests().is_empty());
    terminal.press(ENTER, "cannot be masked").press("y", "Seen.");
    assert!(api.request(0).contains("the lid is cracked") && api.request(0).contains("image/png"));
}

#[test]
fn attachments_are_kept_with_the_draft_until_they_are_sent() {
    let (mut terminal, desk, api) = chat([Reply::say("Seen.")], WIDE);
    desk.write("notes.txt", "盖子 is cracked");
    terminal.enter("/attach notes.txt").sees("Attached: notes.txt");
    terminal.quit();
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.sees("Attached: notes.txt");
    terminal.enter("look").sees("Seen.");
    terminal.quit();
    assert!(api.request(0).contains("盖子 is cracked"));
    let history = rusqlite::Connection::open(desk.path("history.db")).unwrap();
    let sql = "select count(*) from real_values where name = 'draft files'";
    assert_eq!(history.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap(), 0);
}

#[test]
fn a_long_paste_is_one_line_and_is_sent_whole() {
    let text = (1..=30).map(|number| format!("line {number}")).collect::<Vec<_>>().join("\n");
    for (start, end) in [("", ""), ("\x1b[200~", "\x1b[201~")] {
        let (mut terminal, _desk, api) = chat([Reply::say("Got it.")], USUAL);
        terminal.press(
            &format!("{start}{}{end}", text.replace('\n', "\r")),
            "> [Pasted text: 30 lines]",
        );
        terminal.press("!", "lines]!").press(ENTER, "Got it.");
        assert_eq!(api.request(0).prompt(), format!("{text}!"));
    }
}

#[test]
fn paths_are_completed_and_a_dropped_file_is_attached() {
    let (mut terminal, desk, api) = chat([Reply::say("Seen.")], WIDE);
    std::fs::create_dir(desk.path("tickets")).unwrap();
    for (name, text) in
        [("tickets/first one.txt", "alpha"), ("tickets/second.txt", "beta"), ("third.txt", "gamma")]
    {
        desk.write(name, text);
    }
    terminal
        .press("/attach tic", "› tickets/")
        .press(TAB, "› tickets/first")
        .press(DOWN, "› tickets/second");
    terminal.press(TAB, "/attach tickets/second.txt").press(ENTER, "Attached: second.txt");
    terminal
        .paste(&format!("'{}' ", desk.path("third.txt").display()))
        .sees("second.txt, third.txt");
    terminal
        .press("see @tickets/f", "Files 1/1")
        .press(TAB, "third.txt, first one.txt")
        .press(ENTER, "Seen.");
    assert!(["alpha", "beta", "gamma", "see @"].iter().all(|text| api.request(0).contains(text)));
}

#[test]
fn ctrl_c_clears_a_draft_before_it_quits() {
    let (mut terminal, _desk, _api) = chat([], USUAL);
    terminal.press("half a thought", "> half a thought").keys(CTRL_C).sees_no("half a thought");
    terminal.press(UP, "> half a thought").press(CTRL_C, "cleared");
    assert_eq!(terminal.keys(CTRL_C).exit_code(), 0);
}

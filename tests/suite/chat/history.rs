//! Going between conversations.

use super::{PAYMENTS, WIDE, chat, ledger, waiting_for};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::{Desk, wait_until},
    terminal::{DOWN, ENTER, Terminal},
};

#[test]
fn the_picker_searches_previews_and_resumes() {
    let api = MockApi::with(|request| {
        Reply::say(&format!("About **{}**.", request.prompt().to_uppercase()))
    });
    let desk = Desk::with_config(PAYMENTS).api(api.url());
    for prompt in ["the kettle", "the teapot of ada@example.com", "the mug"] {
        desk.run(&["run", prompt]).exits(0);
    }
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.press("\x12", "Reply  About THE MUG.").press("ada@exam", "About THE TEAPOT");
    terminal.sees_no("the kettle");
    terminal.press(ENTER, "╭ Chat").sees("the teapot of");
    terminal.enter("/rename The blue teapot").sees("now called");
    terminal.enter("/export notes.md").sees("Saved as notes.md");
    terminal.enter("/export notes.md").sees("Saved as notes-2.md");
    assert!(terminal.text().starts_with(" The blue teapot"));
    let export = desk.read("notes.md");
    assert!(export.contains("The blue teapot") && !export.contains("ada@example.com"));
}

#[test]
fn a_reply_goes_on_in_the_background_after_a_switch() {
    let gate = Gate::new();
    let (mut terminal, desk, _api) =
        chat([Reply::new().text("First half.").hold(&gate).text("Second half.")], WIDE);
    terminal.enter("slow one").sees("First half.");
    terminal.enter("/new").sees_no("First half.");
    gate.release();
    wait_until("the reply to be stored", || {
        desk.run(&["history", "search", "Second half"]).stdout.contains("slow one")
    });
    terminal.press("\x12", "slow one").press(ENTER, "╭ Chat").sees("Second half.");
}

#[test]
fn an_earlier_message_is_edited_into_a_fork() {
    let (mut terminal, desk, api) = chat(["One.", "Two.", "Other."].map(Reply::say), WIDE);
    terminal.enter("first").sees("One.");
    terminal.enter("second").sees("Two.");
    terminal.enter("/edit").sees("› second");
    terminal.press(DOWN, "› first").click("› first").sees("┃ > first");
    terminal.sees_no("Two.");
    terminal.press(" again", "> first again").press(ENTER, "Other.");
    terminal.press("\x12", "first · first again").sees("fork ");
    assert_eq!(api.request(2).messages().len(), 1);
    assert_eq!(desk.run(&["history", "list", "--json"]).lines().len(), 2);
}

#[test]
fn a_retry_tells_the_model_what_was_paid_and_pays_nothing_again() {
    let (mut terminal, desk, api) = waiting_for(&["ada"]);
    terminal.review().approve().sees("All done.");
    terminal.sees("Ctrl+C quit");
    api.push(Reply::say("It was paid before."));
    terminal.enter("/retry").sees("It was paid before.");
    assert!(api.request(2).contains("ada"));
    assert_eq!(ledger(&desk).len(), 1);
}

#[test]
fn a_second_chat_on_a_busy_conversation_is_told_so_and_reads_along() {
    let gate = Gate::new();
    let (mut first, desk, _api) = chat([Reply::say("At last.").hold(&gate)], WIDE);
    first.enter("hello").sees("At last.");
    let mut second = Terminal::open(&desk, &["--continue"], WIDE);
    second.sees("Another Countersign is working");
    second.enter("me too").sees("it can be read");
    second.sees("┃ > me too");
    gate.release();
    second.sees("At last.");
}

#[test]
fn clear_resume_and_exit_work_as_in_other_chats() {
    let (mut terminal, desk, _api) = chat([Reply::say("One.")], WIDE);
    terminal.enter("first").sees("One.");
    terminal.enter("/clear").sees_no("One.");
    let listed = desk.run(&["history", "list", "--json"]).lines();
    terminal.enter(&format!("/resume {}", listed[0]["id"].as_str().unwrap())).sees("│ One.");
    assert_eq!(terminal.enter("/exit").exit_code(), 0);
}

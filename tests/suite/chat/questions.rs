//! `/ask`: a question while a call waits.

use super::{WIDE, chat, ledger, open_calls, pay};
use crate::support::{
    api::{Gate, Reply},
    terminal::ESC,
};

#[test]
fn a_question_runs_no_tool_and_leaves_the_call_waiting() {
    let replies = [
        pay(Reply::new(), "ada", 5),
        Reply::say("It is the invoice total."),
        pay(Reply::new().text("Nothing else."), "ben", 9),
        Reply::say("All done."),
    ];
    let (mut terminal, desk, api) = chat(replies, WIDE);
    terminal.enter("pay").sees("y approve");
    terminal.enter("/ask why this amount, for ann@shop.example?").sees("It is the invoice total.");
    terminal.enter("/ask anything else?").sees("Nothing else.");
    assert!(!terminal.sees_no("ben").contains("Unfinished"));
    let question = api.request(2);
    assert_eq!(question.body["tool_choice"]["type"], "none");
    assert!(
        question.contains("invoice total")
            && question.contains("has not run")
            && !question.contains("ann@shop")
    );
    assert_eq!((open_calls(&desk).len(), ledger(&desk).len()), (1, 0));

    terminal.review().approve().sees("All done.");
    assert!(
        !api.request(3).contains("why this amount")
            && api.request(3).results()[0].text.contains("paid")
    );
}

#[test]
fn a_stopped_or_failed_answer_cancels_no_call() {
    let gate = Gate::new();
    let failure = Reply::http_error(400, "invalid_request_error", "not now");
    let (mut terminal, desk, _api) =
        chat([pay(Reply::new(), "ada", 5), Reply::say("Because").hold(&gate), failure], WIDE);
    terminal.enter("pay").sees("y approve");
    terminal.enter("/ask why?").sees("Because");
    terminal.keys(ESC).enter("/ask and?").sees("The question was not answered");
    assert_eq!(open_calls(&desk).len(), 1);
}

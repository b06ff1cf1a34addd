//! The chat, as the real binary shows it in a pseudo-terminal.

mod approving;
mod bulk;
mod commands;
mod elicitation;
mod guard;
mod history;
mod inbox;
mod keys;
mod picture;
mod previews;
mod questions;
mod reading;
mod screens;
mod starting;
mod stopping;
mod stray_keys;
mod writing;

use serde_json::{Value, json};

use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, json_lines},
    terminal::{F2, Terminal},
};

const USUAL: (u16, u16) = (80, 24);
const WIDE: (u16, u16) = (120, 36);

/// Each payment adds its arguments to `ledger`. It stalls while `slow` exists, and dies if `die` does.
const PAYMENTS: &str = r#"
[tools.pay]
description = "Pay."
input_schema.properties.to = { type = "string" }
input_schema.properties.amount = { type = "number" }
input_schema.additionalProperties = true
command = ["sh", "-c", "printf '%s\\n' \"$(cat)\" >> ledger; echo $COUNTERSIGN_IDEMPOTENCY_KEY >> keys; while [ -e slow ]; do sleep 0.02; done; [ ! -e die ] && echo paid"]
summary = "Pay {{ amount }} to {{ to }}"

[[rules]]
tool = "pay"
when = "args.amount > 1000"
action = "deny"
reason = "that is too much"
"#;

fn pay(reply: Reply, to: &str, amount: u32) -> Reply {
    reply.call("pay", json!({"to": to, "amount": amount}))
}

/// A chat on `PAYMENTS`, and the API that it talks to.
fn chat(replies: impl IntoIterator<Item = Reply>, size: (u16, u16)) -> (Terminal, Desk, MockApi) {
    let api = MockApi::start(replies);
    let desk = Desk::with_config(PAYMENTS).api(api.url());
    (Terminal::open(&desk, &[], size), desk, api)
}

/// A chat in which a payment to each of these waits. Once all are decided the model says "All done."
fn waiting_for(payees: &[&str]) -> (Terminal, Desk, MockApi) {
    let calls = payees.iter().fold(Reply::new(), |reply, to| pay(reply, to, 500));
    let (mut terminal, desk, api) = chat([calls, Reply::say("All done.")], WIDE);
    terminal.enter("pay them").sees(&format!("{} waiting", payees.len()));
    terminal.sees("y approve");
    (terminal, desk, api)
}

/// Leaves one waiting payment for each `(payee, amount)`, as the rows of a batch. A payment to a
/// payee whose name starts with `bad` is refused.
fn create_inbox(payments: &[(String, u32)]) -> (Desk, MockApi) {
    let api = MockApi::with(|request| {
        let prompt = request.prompt();
        match prompt.strip_prefix("Claim of ").and_then(|rest| rest.split_once(" for ")) {
            Some((payee, amount)) if request.results().is_empty() => {
                pay(Reply::new().text("This claim is **valid**."), payee, amount.parse().unwrap())
            }
            _ => Reply::say("Settled."),
        }
    });
    let config = PAYMENTS
        .replace(
            "[ ! -e die ]",
            "tail -1 ledger | grep -q bad && echo card expired >&2 && exit 3; [ ! -e die ]",
        )
        .replace("summary =", "refusal_exits = [3]\nsummary =");
    let limit = "[[limits]]\ntool = \"pay\"\nsum = \"args.amount\"\nper = \"day\"\nmax = 2000\naction = \"deny\"\n";
    let rows: Vec<_> =
        payments.iter().map(|(payee, amount)| format!("{payee},{amount}\n")).collect();
    let desk = Desk::with_config(&(config + limit))
        .api(api.url())
        .file("claims.csv", format!("payee,sum\n{}", rows.concat()));
    let prompt = "Claim of {{ payee }} for {{ sum }}";
    desk.run(&["batch", "claims.csv", "--prompt", prompt, "--out", "results.csv", "--jobs", "4"])
        .exits(3);
    (desk, api)
}

fn open_inbox(payments: &[(&str, u32)]) -> (Terminal, Desk, MockApi) {
    let payments: Vec<_> =
        payments.iter().map(|(payee, amount)| ((*payee).to_owned(), *amount)).collect();
    let (desk, api) = create_inbox(&payments);
    let mut terminal = Terminal::open(&desk, &[], WIDE);
    terminal.press(F2, "y approve");
    (terminal, desk, api)
}

fn list_paid_payees(desk: &Desk) -> Vec<String> {
    ledger(desk).iter().map(|entry| entry["to"].as_str().unwrap().into()).collect()
}

fn ledger(desk: &Desk) -> Vec<Value> {
    json_lines(&desk.read("ledger"))
}

/// The calls that need a person, as another process sees them.
fn open_calls(desk: &Desk) -> Vec<Value> {
    desk.run(&["approvals", "list", "--json"]).calls()
}

//! The main screens at three sizes.

use insta::assert_snapshot;

use super::{PAYMENTS, create_inbox, pay};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
    terminal::{ENTER, ESC, F2, IN_PANEL, TAB, Terminal},
};

fn redact_times(screen: &str) -> String {
    regex::Regex::new(r"\d\d:\d\d").unwrap().replace_all(screen, "HH:MM").into()
}

#[test]
fn the_main_screens() {
    for size @ (width, height) in [(56, 20), (80, 24), (250, 70)] {
        let name = |screen: &str| format!("{screen}_{width}x{height}");
        let offline = Desk::new().offline();
        assert_snapshot!(name("welcome"), Terminal::open(&offline, &[], size).sees("Try the demo"));

        let text =
            "| Payee | Amount |\n|---|--:|\n| Ada | 40 |\n| 李明 | 60 |\n\nI will pay **both**.";
        let reply = pay(pay(Reply::say(text), "Ada", 40), "李明", 60).usage(900, 100);
        let api = MockApi::start([reply]);
        let desk = Desk::new().api(api.url()).file("payments.toml", PAYMENTS);
        let mut terminal = Terminal::open(&desk, &["--config", "payments.toml"], size);
        assert_snapshot!(name("commands"), terminal.keys("/").sees("/help"));
        terminal.keys(ESC).sees_no("/help");
        terminal.enter("Pay this week's invoices").sees("2 waiting");
        let prompt = if width < 80 { "Tab reviews" } else { "y approve" };
        assert_snapshot!(name("waiting"), redact_times(&terminal.sees(prompt)));
        terminal.press(TAB, IN_PANEL).sees("y approve");
        assert_snapshot!(name("armed"), redact_times(&terminal.keys("y").sees("Enter to approve")));
    }
}

#[test]
fn the_inbox_screens() {
    let payments = [("Ada", 40), ("李明", 60), ("Ada", 40), ("bad card", 900)];
    for size @ (width, height) in [(56, 20), (80, 24), (250, 70)] {
        let (desk, _api) = create_inbox(&payments.map(|(payee, amount)| (payee.into(), amount)));
        let mut terminal = Terminal::open(&desk, &[], size);
        let assert_screen = |name: &str, screen: String| {
            let user = regex::Regex::new(r" +\S+( +0 ┃| +0  +┃)").unwrap();
            let pad = |found: &regex::Captures| {
                format!("{:>1$}{2}", "user", found[0].len() - found[1].len(), &found[1])
            };
            let screen = redact_times(&user.replace_all(&screen, pad).replace(" 1m ", "now "));
            assert_snapshot!(
                format!("{name}_{width}x{height}"),
                screen.split_once('\n').unwrap().1
            );
        };
        let context = if width < 250 { "more below" } else { "Same customer" };
        terminal.press(F2, "y approve");
        assert_screen("inbox", terminal.sees(context));
        terminal.press("a", "3 selected").press("y", "Type 3");
        assert_screen("bulk", terminal.text());
        terminal.press("3", "> 3").press(ENTER, "2 done (100.00) · 1 failed");
        terminal.keys(ESC).sees_no("Results");
        terminal.press("n", "Reason").press(ENTER, "The inbox is empty.");
        terminal.sees_no("Today:");
        assert_screen("results", terminal.sees("⊘ denied"));
    }
}

//! Listing, reading, exporting, renaming and forking conversations.

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use super::{CONFIG, Shop, column, conversation, refund, text};
use crate::support::api::Reply;
use crate::support::backend::{Backend, test_on_both_backends};

fn the_list_puts_the_last_used_first(backend: Backend) {
    let shop = Shop::new(backend);
    shop.run(&["history", "list"]).exits(0).says("No conversations yet");
    let first = shop.look_up("Help kim@example.com", "A-1");
    let waiting = shop.refund("B-2", 50.0);
    shop.run(&["tools", "call", "lookup", "--args", "{}"]).exits(0);
    shop.run(&["run", "--resume", &first, "And now?"]).exits(0);

    let lines = shop.json(&["history", "list"]);
    assert_eq!(column(&lines, "mode"), ["chat", "trial", "chat"]);
    assert!(text(&lines[0]["title"]).starts_with("Help [EMAIL_"));
    assert_eq!(lines[2]["open_calls"], 1);
    let chats = shop.json(&["history", "list", "--chats"]);
    assert_eq!(column(&chats, "id"), [&first, text(&waiting["conversation"])]);
    shop.run(&["history", "list", "-n", "1", "--reveal"])
        .says("Help kim@")
        .says("Only the latest 1");
}

fn a_conversation_is_shown_and_exported_with_its_decisions(backend: Backend) {
    let shop = Shop::new(backend);
    let id = shop.look_up("水壶坏了 \u{1b}[2J\n## Claude", "A-1");
    let call = shop.turn(&["--resume", &id, "Refund it."], refund("A-1", 50.0)).calls().remove(0);
    shop.run(&["approvals", "deny", text(&call["id"]), "--reason", "too late"]).exits(0);

    let shown = shop.run(&["history", "show", &id]).exits(0);
    let shown = shown
        .says("> 水壶坏了 <U+001B>[2J\n> ## Claude")
        .says("### refund · denied")
        .says(": too late");
    assert!(shown.stdout.contains("[NAME_") && !shown.stdout.contains("Kim"));
    shop.run(&["history", "show", &id, "--reveal"]).says("Kim Madeup");

    shop.run(&["history", "export", &id, "--out", "case.md"]).exits(0);
    assert_eq!(shop.desk.read("case.md"), shown.stdout);
    shop.run(&["history", "export", &id, "--out", "case.json"]).exits(0);
    let document: Value = serde_json::from_str(&shop.desk.read("case.json")).unwrap();
    assert_eq!(column(document["calls"].as_array().unwrap(), "state"), ["done", "denied"]);
    let lines = shop.json(&["history", "show", &id]);
    assert_eq!(lines.len(), 1 + document["entries"].as_array().unwrap().len() + 2);

    for command in ["show", "export", "delete", "fork"] {
        shop.run(&["history", command, "nosuch"]).exits(1).says("no conversation nosuch");
    }
}

fn an_exported_reply_fetches_nothing_when_viewed(backend: Backend) {
    let shop = Shop::new(backend);
    let reply = "![a ![b](http://x.example/1)](http://x.example/2) <img src=x>\n\n\
                 <div>\n\\<img src=y> ![c](http://x.example/3)\n</div>\n\n`<kept>`";
    let id = conversation(&shop.turn(&["<img src=z>"], Reply::say(reply)));
    let markdown = shop.run(&["history", "export", &id]).exits(0).says("`<kept>`").stdout;
    let is_live = |event: &Event| {
        matches!(event, Event::Start(Tag::Image { .. }) | Event::Html(_) | Event::InlineHtml(_))
    };
    assert_eq!(Parser::new(&markdown).find(is_live), None, "{markdown}");
}

fn a_new_title_is_masked_and_can_be_found(backend: Backend) {
    let shop = Shop::new(backend);
    let id = shop.look_up("Hello", "A-1");
    shop.run(&["history", "rename", &id, "Kim Madeup", "via EMP-123456"]).exits(0);
    let title = column(&shop.json(&["history", "list"]), "title").remove(0);
    assert!(title.starts_with("[NAME_") && title.contains("via [EMPLOYEE_"), "{title}");
    shop.run(&["history", "list", "--reveal"]).says("Kim Madeup via EMP-123456");
    assert_eq!(shop.search("via"), [&*id]);
    shop.run(&["run", "--resume", &id, "Ask EMP-123456"]).exits(0);
}

fn a_fork_cannot_run_its_parents_waiting_call(backend: Backend) {
    let shop = Shop::new(backend);
    let id = shop.look_up("Where is it?", "A-1");
    let call =
        shop.turn(&["--resume", &id, "Refund it."], refund("A-1", 50.0)).exits(3).calls().remove(0);
    let fork = column(&shop.json(&["history", "fork", &id]), "conversation").remove(0);
    shop.run(&["run", "--resume", &fork, "Never mind."]).exits(0);
    let request = shop.api.requests().pop().unwrap();
    assert!(request.contains("Where is it?") && !request.contains("Refund it."));
    assert_eq!(column(&shop.json(&["approvals", "list"]), "id"), [text(&call["id"])]);
    assert_eq!(shop.refunds_made(), 0);
    shop.run(&["history", "fork", &id, "--at", "3"]).exits(2).says("no message 3");
    shop.run(&["audit", "verify"]).exits(0);
}

fn a_fork_is_told_what_was_done_and_shares_the_limits(backend: Backend) {
    let limit = "[[limits]]\ntool = 'refund'\nper = 'conversation'\nmax = 1\naction = 'deny'";
    let shop = Shop::with_config(backend, &format!("{CONFIG}\n{limit}"));
    let first = shop.refund("A-1", 10.0);
    let fork = shop.json(&["history", "fork", text(&first["conversation"]), "--at", "1"]);
    let again =
        shop.turn(&["--resume", text(&fork[0]["conversation"]), "Go."], refund("B-2", 10.0));
    assert_eq!(again.calls()[0]["state"], "denied");
    let request = shop.api.requests().pop().unwrap();
    assert!(request.contains("already taken") && request.contains("A-1"));
    assert_eq!(shop.refunds_made(), 1);
}

test_on_both_backends! {
    the_list_puts_the_last_used_first,
    a_conversation_is_shown_and_exported_with_its_decisions,
    an_exported_reply_fetches_nothing_when_viewed,
    a_new_title_is_masked_and_can_be_found,
    a_fork_cannot_run_its_parents_waiting_call,
    a_fork_is_told_what_was_done_and_shares_the_limits,
}

use std::time::Duration;

use countersign::{
    engine::{Activity, Event},
    model::{Attachment, CallState, Entry, Level, Masked, ModelReply, Progress, Usage},
    tui::{
        page::Motion,
        transcript::{Hit, Toward},
    },
};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{Chat, call};

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool_use(tool: &str) -> Value {
    json!({"type": "tool_use", "id": format!("toolu_{tool}"), "name": tool, "input": {}})
}

fn long_chat(turns: usize) -> Chat {
    let mut chat = Chat::new();
    for turn in 0..turns {
        chat.say(&format!("question {turn}."));
        chat.reply(&format!("answer **{turn}**."));
    }
    chat
}

#[test]
fn a_turn_shows_its_calls_in_place_and_its_figures_at_the_end() {
    let mut chat = Chat::new();
    chat.say("Refund *ORD-1* for ann@shop.example");
    let seq = chat.reply_with(vec![text("Looking."), tool_use("query")]);
    chat.conversation.put_call(std::sync::Arc::new(call(
        seq,
        "query",
        CallState::Done,
        json!({"order_id": "ORD-1"}),
    )));
    chat.log(Entry::Results(Masked::default()));
    let seq = chat.log(Entry::Reply(ModelReply {
        usage: Usage { input_tokens: 2000, cache_read_input_tokens: 1100, ..Usage::default() },
        cost: Some(Decimal::new(42, 4)),
        millis: 2100,
        ..ModelReply::without_usage(
            "model",
            Masked::exempt_value(vec![text("Refunding."), tool_use("refund")]),
        )
    }));
    let refund = call(seq, "refund", CallState::Waiting, json!({}));
    chat.conversation.put_call(std::sync::Arc::new(refund));
    let expected = " \
 You
 Refund *ORD-1* for ‹ann@shop.example›

 Claude
 Looking.
   ✓ query done · ORD-1

 Refunding.
   ▶ refund is waiting for you";
    let time = jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::UNIX_EPOCH);
    let time = time.strftime("  %b %-d %H:%M").to_string();
    let screen = chat.draw(70, 20).text();
    assert_eq!((screen.replace(&time, "").as_str(), screen.matches(&time).count()), (expected, 2));

    let mut refund = call(seq, "refund", CallState::Denied, json!({}));
    refund.reason = chat.mask("wrong order");
    chat.conversation.put_call(std::sync::Arc::new(refund));
    chat.event(&Event::Call(1));
    chat.pane.set_label("Scripted model");
    let picture = chat.draw(70, 20);
    picture.shows("⊘ refund was denied · wrong order").shows("Scripted model").lacks("Claude");
    picture.shows("3.1k tokens · 1.1k cached · $0.0042 · model 2.1 s");
    assert_eq!(
        chat.pane.handle_click(picture.find("refund was"), &chat.conversation),
        Some(Hit::Call(1))
    );
    assert_eq!(chat.pane.redraw_in().filter(|wait| *wait > Duration::from_millis(20)), None);
}

#[test]
fn every_kind_of_entry_can_be_read() {
    let mut chat = Chat::new();
    let photo = Attachment {
        name: chat.mask("kettle.png"),
        block: Masked::exempt_value(json!({"type": "image"})),
    };
    chat.log(Entry::User {
        text: Masked::default(),
        attachments: vec![photo],
        authorship: Masked::default(),
    });
    let citations = json!([{"url": "https://news.example", "title": "News"}]);
    chat.reply_with(vec![
        json!({"type": "server_tool_use", "name": "web_search", "input": {"query": "recall"}}),
        json!({"type": "web_search_tool_result", "content": {"error_code": "unavailable"}}),
        text("They say "),
        json!({"type": "text", "text": "it leaks", "citations": citations}),
        text("."),
    ]);
    chat.log(Entry::Discarded(ModelReply::without_usage(
        "m",
        Masked::exempt_value(vec![text("Half"), tool_use("refund")]),
    )));
    let (notice, summary) = (chat.mask("No answer.\nTry again."), chat.mask("The gist"));
    chat.log(Entry::Notice { level: Level::Error, text: notice });
    chat.log(Entry::Compacted { summary, keep_from: 0, usage: Usage::default(), cost: None });
    let picture = chat.draw(70, 30);
    for expected in [
        "+ kettle.png (image, not masked)",
        "web_search on the model's server · recall",
        "tool failed: unavailable",
        "They say it leaks[1].",
        "[1] News (https://news.example)",
        "– refund was cancelled",
        "✗ Unfinished reply",
        "✗ No answer.",
        "  Try again.",
    ] {
        picture.shows(expected);
    }
    let title = picture.lacks("The gist").find("▸ Earlier messages were summarised");
    assert_eq!(chat.pane.handle_click(title, &chat.conversation), Some(Hit::Fold));
    chat.draw(70, 30).shows("│ The gist");
}

#[test]
fn waiting_and_thinking_never_look_frozen() {
    let mut chat = Chat::new();
    chat.say("Hi");
    chat.event(&Event::Activity(Activity::Requesting));
    chat.draw(50, 9).shows("Waiting for the reply");
    chat.stream("void");
    let wait = Duration::from_secs(600);
    chat.event(&Event::Stream(Progress::Retrying { attempt: 1, wait, cause: "overloaded".into() }));
    chat.draw(50, 9).shows("Retry 1 in").shows("overloaded").lacks("void");

    let thought = format!("First things{} and the latest words", ", then more".repeat(9));
    chat.event(&Event::Stream(Progress::Thinking { index: 0, text: thought.clone() }));
    chat.draw(50, 9).shows("Thinking…").shows("the latest words").lacks("First things");
    assert!(chat.pane.redraw_in().unwrap() < Duration::from_secs(1));

    chat.reply_with(vec![json!({"type": "thinking", "thinking": thought}), text("Hello")]);
    chat.draw(50, 12).shows("▸ Thinking").lacks("words");
    chat.pane.toggle_thinking();
    chat.draw(50, 12).shows("▾ Thinking").shows("│ First things").shows("Hello");
}

#[test]
fn the_view_holds_while_text_arrives() {
    let mut chat = long_chat(1);
    chat.say("Go on");
    chat.start_streaming();
    let lines: Vec<_> = (0..500).map(|line| format!("line {line}.\n")).collect();
    chat.stream(&lines[..100].concat());
    chat.draw(30, 10).shows("line 99.");
    chat.pane.scroll_view(Motion::Lines(-15));
    let held = chat.draw(30, 10).shows("line 75.").shows("↓").rows();
    for line in &lines[100..] {
        chat.stream(line);
        assert_eq!(chat.draw(30, 10).rows()[..9], held[..9]);
    }
    chat.reply(&lines.concat());
    let picture = chat.draw(30, 10);
    assert_eq!(picture.rows()[..9], held[..9]);
    assert_eq!(
        chat.pane.handle_click(picture.find("new text below"), &chat.conversation),
        Some(Hit::More)
    );
    chat.draw(30, 10).shows("line 499.").lacks("below");
}

#[test]
fn scrolling_reaches_every_row_at_any_size() {
    let mut chat = long_chat(12);
    chat.reply("a paragraph that wraps over several rows of a narrow pane");
    let all = chat.draw(16, 200).text();
    let all: Vec<_> = all.lines().collect();
    chat.pane.scroll_view(Motion::Top);
    for top in 0..all.len() - 5 {
        assert_eq!(chat.draw(16, 5).rows()[..4], all[top..top + 4]);
        chat.pane.scroll_view(Motion::Lines(1));
    }
    assert_eq!(chat.draw(16, 5).rows(), all[all.len() - 5..]);
    chat.pane.scroll_view(Motion::Pages(-2));
    assert_eq!(chat.draw(16, 5).rows()[0], all[all.len() - 11]);
    for (width, height) in [(200, 3), (1, 1), (0, 0), (3, 1), (4, 2)] {
        chat.draw(width, height);
    }
    chat.pane.scroll_view(Motion::Pages(-1000));
    chat.draw(16, 5).shows("question 0.");
}

#[test]
fn search_finds_what_is_shown_and_goes_around() {
    let mut chat = long_chat(5000);
    chat.say("Write to ann@shop.example");
    chat.reply("订单**号**已经找到");
    chat.draw(40, 8);
    assert!(chat.pane.search("ANSWER 17.", &chat.conversation));
    let picture = chat.draw(40, 8);
    assert_eq!(
        Some(picture.shows("›answer 17.").cell("answer 17").bg),
        chat.theme.found_current.bg
    );

    assert!(chat.pane.search(" 4321.", &chat.conversation));
    for (toward, row) in
        [(Toward::Older, "›question"), (Toward::Older, "›answer"), (Toward::Newer, "›question")]
    {
        assert!(chat.pane.next_match(toward, &chat.conversation));
        chat.draw(40, 8).shows(&format!("{row} 4321."));
    }
    let found = ["ann@shop", "订单号", "EMAIL_", "Claude", "(", ""]
        .map(|query| chat.pane.search(query, &chat.conversation));
    assert_eq!(found, [true, true, false, false, false, false]);
}

#[test]
fn messages_and_code_are_picked_to_copy_or_fork() {
    let mut chat = Chat::new();
    chat.say("Mail ann@shop.example");
    let reply = "Run:\n\n```\nif x:\n\ty\n```";
    chat.reply(reply);
    assert_eq!(chat.pane.copy(&chat.conversation).unwrap(), reply);
    for (copied, marked, fork) in [
        ("if x:\n\ty\n", "▌│ if x:", None),
        (reply, "▌Run:", None),
        ("Mail ann@shop.example", "▌Mail", Some(0)),
        ("Mail ann@shop.example", "▌Mail", Some(0)),
    ] {
        chat.pane.select(Toward::Older, &chat.conversation);
        chat.draw(40, 12).shows(marked);
        assert_eq!(chat.pane.copy(&chat.conversation).unwrap(), copied);
        assert_eq!(chat.pane.selected_message(&chat.conversation), fork);
    }
    let code = chat.draw(40, 12).find("if x");
    assert_eq!(chat.pane.handle_click(code, &chat.conversation), Some(Hit::Selected));
    chat.draw(40, 12).shows("▌│ if x:").lacks("▌Run").lacks("▌Mail");
}

#[test]
fn a_marked_call_is_visited_and_then_left() {
    let mut chat = Chat::new();
    let seq = chat.reply_with(vec![tool_use("refund")]);
    chat.conversation.put_call(std::sync::Arc::new(call(
        seq,
        "refund",
        CallState::Unknown,
        json!({}),
    )));
    chat.reply(&"later\n".repeat(50));
    chat.draw(50, 10).lacks("refund");
    chat.pane.mark_call(Some(0), &chat.conversation);
    chat.draw(50, 10).shows("▌  ? refund has an unknown outcome");
    chat.pane.mark_call(None, &chat.conversation);
    chat.draw(50, 10).lacks("refund").lacks("below");
}

#[test]
fn search_counts_matches_in_messages_arguments_and_results() {
    let mut chat = Chat::new();
    chat.say("Is the kettle a Kettle?");
    let seq = chat.reply_with(vec![tool_use("query")]);
    let mut query = call(seq, "query", CallState::Done, json!({"product": "kettle"}));
    let result =
        format!("{} steel kettle for {}", "x".repeat(9000), *chat.mask("ann@shop.example"));
    query.result = Masked::exempt_value(vec![text(&result)]);
    chat.conversation.put_call(std::sync::Arc::new(query));
    chat.draw(60, 12).lacks("steel");
    chat.pane.search("kettle", &chat.conversation);
    assert_eq!(chat.pane.describe_matches(&chat.conversation), "1 of 4 matches");
    chat.draw(60, 12).shows("steel kettle").shows("product: kettle");
    chat.pane.next_match(Toward::Older, &chat.conversation);
    assert_eq!(chat.pane.describe_matches(&chat.conversation), "2 of 4 matches");
    chat.pane.search("ann@shop", &chat.conversation);
    assert_eq!(chat.pane.describe_matches(&chat.conversation), "1 of 1 match");
    chat.pane.search("", &chat.conversation);
    chat.draw(60, 12).lacks("steel");
}

#[test]
fn a_reply_is_copied_as_plain_text() {
    let mut chat = Chat::new();
    let address = chat.mask("ann@shop.example");
    chat.reply(&format!("# Hi\n**Paid** 2*3 to {}\n\n- `a`\n\n|x|y|\n|-|-|\n|1|2|", *address));
    let expected = "Hi\nPaid 2*3 to ann@shop.example\n\n• a\n\nx\ty\n1\t2";
    assert_eq!(chat.pane.copy_plain_text(&chat.conversation).unwrap(), expected);
}

#[test]
fn a_link_has_its_whole_url_on_every_row() {
    let mut chat = Chat::new();
    let url = "https://shop.example/orders/2024/001";
    chat.reply(&format!("See [the page]({url}), [not this](javascript:run)."));
    let picture = chat.draw(24, 9);
    for text in ["the page", "https", "001"] {
        assert!(picture.cell(text).symbol().contains(&format!(";{url}\x1b")), "{text}");
    }
    assert_eq!((picture.cell("See").symbol(), picture.cell("not").symbol()), ("S", "n"));
}

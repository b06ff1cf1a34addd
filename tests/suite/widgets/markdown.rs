use std::time::{Duration, Instant};

use countersign::{model::RealValue, tui::transcript::Toward};
use ratatui::{layout::Rect, style::Modifier};

use super::{Chat, Picture};

fn picture(source: &str, width: u16, height: u16) -> Picture {
    let mut chat = Chat::new();
    chat.reply(source);
    chat.draw(width + 2, height)
}

/// The reply's rows, without the label and the margin.
fn shown(source: &str, width: u16) -> String {
    let text = picture(source, width, 1500).text();
    text.lines().skip(1).map(|row| row.get(1..).unwrap_or("")).collect::<Vec<_>>().join("\n")
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

#[test]
fn blocks_look_like_what_they_are() {
    let source = "# Order\nIt is **paid** and `shipped`.\nSee [the page](https://shop.example/1).\n\n\
        - one that is long enough to wrap around\n  - nested\n- [x] done\n\n3. third\n7. seventh\n\n\
        > quoted\n>\n> again\n\n---\n\n```\nlet\tx;\n\nend\n```\nafter";
    let expected = "\
Order
It is paid and shipped.
See the page
(https://shop.example/1).

• one that is long enough to
  wrap around
  ◦ nested
• [✓] done

3. third
7. seventh

▎ quoted
▎
▎ again

──────────────────────────────

╭ text
│ let    x;
│
│ end
after";
    assert_eq!(shown(source, 30), expected);
    assert_eq!(shown(&source.replace('\n', "\r\n"), 30), expected);
    let picture = picture(source, 30, 40);
    assert!(picture.cell("paid").modifier.contains(Modifier::BOLD));
    assert!(!picture.cell("It is").modifier.contains(Modifier::BOLD));
}

#[test]
fn tables_fit_the_width() {
    let source = "| Order | Note | Sum |\n|---|---|--:|\n| ORD-2024-001 | 水壶到货时已经损坏 | 5.90 |\n| B | a<br>b | 120.00 |";
    assert_eq!(
        shown(source, 38),
        "\
Order        │ Note           │    Sum
─────────────┼────────────────┼───────
ORD-2024-001 │ 水壶到货时已经 │   5.90
             │ 损坏           │
B            │ a b            │ 120.00"
    );
    picture(source, 24, 20).shows("Order  ORD-2024-001").shows("Sum    120.00");
}

#[test]
fn nothing_that_the_model_wrote_is_hidden() {
    let source = "[Note]: refunded\n\n<!-- aside -->\n\na <b>tag</b> ![alt](i.png) <https://a.example>\n\n|a|\n|-|\n|1|2|\n\n-\n- [last]: word";
    picture(source, 60, 20)
        .shows("[Note]: refunded")
        .shows("<!-- aside -->")
        .shows("a <b>tag</b> alt (i.png) https://a.example")
        .lacks("(https://a.example)")
        .shows("1 | 2")
        .shows("• [last]: word");
}

#[test]
fn controls_are_inert_even_as_entities() {
    let text = shown("a&#27;[2J \x1b]0;title\x07 \u{9b} \u{202e}z\n\n```\x1b\n\x1b[2J\n```", 70);
    assert_eq!(
        text,
        "a<U+001B>[2J <U+001B>]0;title<U+0007> <U+009B> <U+202E>z\n\n╭ <U+001B>\n│ <U+001B>[2J"
    );
}

#[test]
fn bold_closes_after_cjk_punctuation() {
    let picture = picture("**注意：**退款是**“最终”**的。卡号 **** 1234，`**甲：**乙`", 70, 5);
    picture.shows("注意：退款是“最终”的。卡号 **** 1234，**甲：**乙");
    let bold =
        ["注", "退", "最", "的"].map(|text| picture.cell(text).modifier.contains(Modifier::BOLD));
    assert_eq!(bold, [true, false, true, false]);
}

#[test]
fn real_values_are_marked_never_parsed_and_never_shown_in_halves() {
    let mut chat = Chat::new();
    let placeholder = "[ADDRESS_a2b3c4]";
    let value = "*12* | `Elm` [St](x)";
    let real = RealValue {
        placeholder: placeholder.into(),
        kind: "address".into(),
        value: value.into(),
        numeric: false,
    };
    chat.conversation.vault.extend([real]);
    chat.start_streaming();
    let source = format!(
        "To {placeholder}(home)\n\n|a|b|\n|-|-|\n|{placeholder}|z|\n\n```\n{placeholder}\n```\n"
    );
    for c in source.chars() {
        chat.stream(&c.to_string());
        chat.draw(60, 12).lacks("[A").lacks("\u{FDD0}");
    }
    let picture = chat.draw(60, 12);
    picture.shows(&format!("To ‹{value}›(home)")).shows(&format!("‹{value}› │ z"));
    assert!(picture.cell("*12*").modifier.contains(Modifier::UNDERLINED));
    chat.pane.select(Toward::Older, &chat.conversation);
    assert_eq!(chat.pane.copy(&chat.conversation).unwrap(), format!("{value}\n"));
}

#[test]
fn each_word_shows_as_it_arrives() {
    let source =
        "## W1 W2\n\n- W3\n  - W4\n\n```\nW5 W6\n```\n\n| W7 | b |\n|---|---|\n| W8 | W9 |\n";
    let mut chat = Chat::new();
    chat.start_streaming();
    for word in source.split_inclusive([' ', '\n']) {
        chat.stream(word);
        chat.draw(40, 20).shows(if word.starts_with('W') { word.trim() } else { "Claude" });
    }
}

#[test]
fn frames_of_streamed_text_equal_frames_that_are_laid_out_whole() {
    let blocks = [
        "A paragraph with **bold\nwords** that is long enough to wrap around twice or so.\n\n",
        "Setext heading\n---\n",
        "- item\n  - nested item\n\n",
        "> quoted 退款\n",
        "\n```\ncode\n\nmore code\n```\n",
        "\n| a | b |\n|---|---|\n",
        "| 1 | 2 |\n",
        "| a wider cell | 3 |\n",
    ];
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let source: String = (0..80).map(|_| rng.choice(blocks).unwrap()).collect();
        let (width, height) = (rng.u16(20..50), rng.u16(1..60));
        let start_chat = || {
            let mut chat = Chat::new();
            chat.say("Hello");
            chat.start_streaming();
            chat.draw(width, height);
            chat
        };
        let (mut streamed, mut expected) = (start_chat(), start_chat());
        let mut rest = &source[..];
        while !rest.is_empty() {
            let delta;
            (delta, rest) = rest.split_at(rest.ceil_char_boundary(rng.usize(1..30)));
            streamed.stream(delta);
            expected.stream(delta);
            let picture = streamed.draw_streamed_text(width, height);
            assert_eq!(picture, expected.draw(width, height), "seed {seed}");
            if rng.u8(..10) == 0 {
                let mut unchunked = start_chat();
                unchunked.stream(source.strip_suffix(rest).unwrap());
                assert_eq!(picture.text(), unchunked.draw(width, height).text(), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_new_line_scrolls_the_pane_and_paints_one_row() {
    let mut chat = Chat::new();
    chat.start_streaming();
    chat.stream(&numbered(300, |n| format!("line {n}\n")));
    chat.draw(40, 20);
    chat.stream("last line");
    let damage = chat.pane.lay_out_streamed_text(Rect::new(0, 0, 40, 20), &chat.conversation);
    assert_eq!((damage.scrolled_rows, damage.area), (1, Rect::new(0, 19, 40, 1)));
}

#[test]
fn long_blocks_show_no_seams() {
    let list = numbered(200, |n| format!("   {n}. item {n}\n      more\n"));
    let expected = numbered(200, |n| {
        format!("\n   {n}. item {n}\n{}more", " ".repeat(5 + n.to_string().len()))
    });
    assert_eq!(shown(&format!("1. top\n{list}"), 40), format!("1. top{expected}"));

    let code = numbered(300, |n| format!("> \x20 # line {n}\n>\n"));
    let expected = numbered(300, |n| format!("\n▎   │ # line {n}\n▎   │"));
    assert_eq!(
        shown(&format!("> - ```\n{code}>   ```\n\nend"), 40),
        format!("▎ • ╭ text{expected}\n\nend")
    );

    let rows = numbered(1000, |n| format!("| {n} | x |\n"));
    let expected = numbered(1000, |n| format!("\n{n:>4} │ x"));
    assert_eq!(
        shown(&format!("|n|v|\n|-:|-|\n{rows}"), 40),
        format!("   n │ v\n─────┼──{expected}")
    );

    let paragraphs = numbered(300, |n| format!("text {n}\n\n"));
    assert_eq!(shown(&paragraphs, 40), paragraphs.trim_end());
}

#[test]
fn a_huge_line_loses_nothing() {
    let words = numbered(5000, |n| format!("w{n} "));
    assert!(shown(&words, 100).split_whitespace().eq(words.split_whitespace()));

    let code = format!("{}\n\tend\n", "退x".repeat(9000));
    let mut chat = Chat::new();
    chat.reply(&format!("```\n{code}```\nafter"));
    chat.draw(40, 5).shows("│     end").shows("after").lacks("│ after");
    chat.pane.select(Toward::Older, &chat.conversation);
    assert_eq!(chat.pane.copy(&chat.conversation), Some(code));
}

#[test]
fn code_is_coloured_once_its_grammar_has_loaded() {
    let mut chat = Chat::new();
    chat.reply(&format!(
        "```python\n{}s = \"\"\"one\ntwo\"\"\"  # why\n```",
        "pass\n".repeat(5000)
    ));
    let deadline = Instant::now() + Duration::from_secs(60);
    chat.draw(40, 10).shows("# why");
    while let Some(wait) = chat.pane.redraw_in() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(wait);
        chat.draw(40, 10);
    }
    let picture = chat.draw(40, 10);
    let colours = ["pass", "two", "why"].map(|text| Some(picture.cell(text).fg));
    assert_eq!(colours, [chat.theme.keyword.fg, chat.theme.string.fg, chat.theme.comment.fg]);
}

#[test]
fn markup_characters_in_figures_are_displayed() {
    let sources = [
        "4*12.50 + 6*0.99",
        "(1+2)*3 - (4+5)*6",
        "qty*price + fee*rate",
        "5€*2 and $3*$4",
        "2 *3 + 4* 5",
        "2件*59.90 + 3件*7.50",
        "2**8 + 3**2",
        "4242****1234****5678",
        "5~10 days or 15~20",
        "about ~5 or 6~",
        "1`000`000",
        "1~~2~~3",
        "- 59.90",
        "+ $7.50 shipping",
        "> 500 needs approval",
        ">= 20",
    ];
    for source in sources {
        assert_eq!(shown(source, 60), source);
    }
    let markup =
        "**59.90** and *12* cost $**5**, ~~7.00~~ `3` 共**8**元\n- 3 kettles\n- 2024-05-01";
    assert_eq!(shown(markup, 60), "59.90 and 12 cost $5, 7.00 3 共8元\n• 3 kettles\n• 2024-05-01");
}

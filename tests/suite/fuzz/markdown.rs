use countersign::tui::page::Motion;
use fastrand::Rng;

use super::{Fuzzer, samples, text};
use crate::{support::desk::wait_until, widgets::Chat};

const SAMPLES: &[&str] = &[
    "",
    "# Order\nIt is **paid** and `shipped` to §.\n\n- one\n  - [two](https://shop.example)\n\n1. 退款\n> quoted\n",
    "| Order | Sum |\n|---|--:|\n| § | 5.90 |\n\n```\nlet\tx;\n```\n\n[note]: last\n",
];
/// `§` stands for a placeholder.
const TOKENS: &[&str] = &[
    "§",
    "\n",
    "\n",
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    " ",
    "  ",
    "    ",
    "\t",
    "- ",
    "\n- ",
    "\n  - ",
    "\n1. ",
    "12) ",
    "\n> ",
    ">",
    "\n```\n",
    "~~~",
    "`",
    "**",
    "*",
    "_",
    "# ",
    "---",
    "===",
    "|",
    "\n|a|b|\n|-|-|\n",
    "| x | **y** |\n",
    "[",
    "](u)",
    "]: ",
    "[x] ",
    "<div>",
    "<br>",
    "&#10;",
    "\\",
    "word",
    "some more words ",
    "退款：",
    "👩‍👩‍👧",
    "\x1b",
    "\u{FDD0}",
    "\0",
];

fn check(bytes: &[u8], random: &mut Rng) {
    let (mut whole, mut streamed) = (Chat::new(), Chat::new());
    let source = text(bytes).replace('§', &whole.mask("ann@shop.example"));
    streamed.conversation.vault = whole.conversation.vault.clone();
    let width = random.u16(10..90);
    streamed.start_streaming();
    let mut chars = source.chars().peekable();
    while chars.peek().is_some() {
        let most = random.choice([3, 40, 900]).unwrap();
        streamed.stream(&chars.by_ref().take(random.usize(1..most)).collect::<String>());
        streamed.draw(random.u16(0..50), 3);
    }
    for chat in [&mut whole, &mut streamed] {
        chat.reply(&source);
    }
    for motion in [Motion::End, Motion::Top, Motion::Pages(1)] {
        let [a, b] = [&mut whole, &mut streamed].map(|chat| {
            chat.pane.scroll_view(motion);
            // Code is plain until its grammar has loaded.
            wait_until("the grammars", || {
                chat.draw(width, 250);
                chat.pane.redraw_in().is_none()
            });
            chat.draw(width, 250)
        });
        assert_eq!(a.text(), b.text());
        assert_eq!(a.0.diff(&b.0).first(), None, "the styles differ");
        assert!(!a.rows().concat().contains(char::is_control));
    }
}

#[test]
fn any_chunking_of_any_text_gives_the_same_picture() {
    let samples = samples(SAMPLES);
    Fuzzer { cases: 60, samples, tokens: TOKENS, changes: 900, run_bytes: 1500, check }.run();
}

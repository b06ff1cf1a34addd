use countersign::{
    text::{inert, spelt_out},
    tui::wrap,
};
use ratatui::{
    style::{Style, Stylize},
    text::Line,
};

use super::Picture;

fn rows(text: &str, width: usize) -> Vec<String> {
    wrap::wrap_text(text, Style::new(), width).iter().map(ToString::to_string).collect()
}

#[test]
fn controls_become_marks_and_prose_stays() {
    assert_eq!(
        inert("a\x1b[2Jb\x07\u{9b}\u{202e}c\rd"),
        "a<U+001B>[2Jb<U+0007><U+009B><U+202E>c\\rd"
    );
    assert_eq!(inert("one\r\ntwo\n\t👩‍👩‍👧 退款"), "one\ntwo\n\t👩‍👩‍👧 退款");
}

#[test]
fn a_signed_value_hides_nothing() {
    assert_eq!(
        spelt_out("5\n0\u{200b}\u{a0}\u{e0041}\u{3164}"),
        "5\\n0<U+200B><U+00A0><U+E0041><U+3164>"
    );
    assert_eq!(spelt_out("café 退款 🙂"), "café 退款 🙂");
}

#[test]
fn rows_break_at_spaces_and_between_wide_characters() {
    assert_eq!(rows("refund ORD-2024-001 in full", 13), ["refund", "ORD-2024-001", "in full"]);
    assert_eq!(rows("abcdefgh\n\n  x", 3), ["abc", "def", "gh", "", "  x"]);
    assert_eq!(rows("订单已经发货，请查收。", 12), ["订单已经发", "货，请查收。"]);
    assert_eq!(rows("订单ORD-001已发", 8), ["订单", "ORD-001", "已发"]);
    assert_eq!(rows("👩‍👩‍👧👩‍👩‍👧e\u{301}", 3), ["👩‍👩‍👧", "👩‍👩‍👧e\u{301}"]);
}

#[test]
fn styles_survive_wrapping_and_cutting() {
    let spans = ["one ".into(), "two three".bold()];
    let wrapped = [Line::from(vec!["one ".into(), "two".bold()]), "three".bold().into()];
    assert_eq!(wrap::wrap(&spans, 8), wrapped);
    let cut = |width| wrap::truncate_line(Line::from(spans.to_vec()), width).to_string();
    assert_eq!([0, 4, 5, 12, 13].map(cut), ["", "one…", "one …", "one two thr…", "one two three"]);
    assert_eq!(wrap::truncate("退款退款", 6), "退款…");
}

#[test]
fn any_text_fits_loses_nothing_and_paints_as_ratatui_does() {
    let bits =
        ["a", "word", " ", "  ", "退", "。", "（", "👩‍👩‍👧", "e\u{301}", "한", "🇯🇵", "❤️", "ｶﾞ", "─"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let text: String = (0..random.usize(..30)).map(|_| random.choice(bits).unwrap()).collect();
        // ratatui gives the voiced half-width kana three columns, and no grapheme is ever split.
        let width = random.u16(3..20);
        let rows = rows(&text, width.into());
        assert!(rows.iter().all(|row| wrap::width(row) <= width.into()), "{rows:?} at {width}");
        assert_eq!(rows.concat().replace(' ', ""), text.replace(' ', ""));
        let ours = Picture::of(width, 1, |area, buffer| {
            _ = wrap::paint(buffer, area, &text, Style::new())
        });
        let theirs =
            Picture::of(width, 1, |_, buffer| buffer.set_string(0, 0, &text, Style::new()));
        assert_eq!(ours.text(), theirs.text());
    }
}

//! The last steps of a line: mending bold in CJK text, real values, and making it inert.

use std::fmt::Write;

use ratatui::style::Modifier;

use crate::{
    privacy::Vault,
    text::is_plain_ascii,
    tui::page::rich::{Rich, Tone},
};

/// A noncharacter, which Unicode sets aside for a program's own use.
pub const MARK: char = '\u{FDD0}';

/// While Markdown is parsed, each placeholder is a plain word of the same length: `MARK` and a
/// number. So neither a placeholder nor a real value is ever read as Markdown.
pub struct StandIns<'a> {
    /// Each stand-in, and its real value.
    values: Vec<(String, &'a str)>,
}

impl<'a> StandIns<'a> {
    /// Writes `source` to `out`, with stand-ins for its placeholders.
    pub fn write(source: &str, vault: &'a Vault, out: &mut String) -> Self {
        let mut values: Vec<(String, &str)> = vec![];
        let mut at = 0;
        for (range, value) in vault.placeholders(source) {
            let same =
                |(word, known): &(String, &str)| *known == value && word.len() == range.len();
            let index = values.iter().position(same).unwrap_or_else(|| {
                let digits = range.len() - MARK.len_utf8();
                values
                    .push((format!("{MARK}{:0<digits$}", format!("{:03x}", values.len())), value));
                values.len() - 1
            });
            _ = write!(out, "{}{}", &source[at..range.start], values[index].0);
            at = range.end;
        }
        out.push_str(&source[at..]);
        Self { values }
    }

    pub fn prose(&self, line: Rich) -> Rich {
        self.reveal(mend_bold(line))
    }

    /// The line as it is shown. This comes after parsing, which can turn `&#27;` into an escape.
    pub fn reveal(&self, line: Rich) -> Rich {
        if is_plain_ascii(line.text()) {
            return line;
        }
        let mut shown = Rich::default();
        for (run, ink) in line.runs() {
            self.split(&line.text()[run], |text, value| {
                shown.push_inert(text, ink);
                value.inspect(|value| shown.push_masked(value, ink));
            });
        }
        shown
    }

    /// The text with real values, and nothing else changed.
    pub fn exact(&self, text: &str) -> String {
        let mut exact = String::with_capacity(text.len() + 1);
        self.split(text, |text, value| exact.extend([text, value.unwrap_or("")]));
        exact
    }

    /// Gives each stretch of text, with the real value that follows it.
    fn split(&self, text: &str, mut each: impl FnMut(&str, Option<&str>)) {
        let mut done = 0;
        for (at, _) in text.match_indices(MARK) {
            if let Some((word, value)) =
                self.values.iter().find(|(word, _)| text[at..].starts_with(word))
            {
                each(&text[done..at], Some(value));
                done = at + word.len();
            }
        }
        each(&text[done..], None);
    }
}

/// CommonMark leaves `**注意：**这里` as it is, because its rule for closing bold expects a space
/// after punctuation. Chinese and Japanese have none.
fn mend_bold(line: Rich) -> Rich {
    let text = line.text();
    if text.is_ascii() || !text.contains("**") {
        return line;
    }
    let before = |at: usize| text[..at].chars().next_back().unwrap_or(' ');
    let after = |at: usize| text[at + 2..].chars().next().unwrap_or(' ');
    let mut stars = vec![];
    for (run, _) in line.runs().filter(|(_, ink)| ink.tone != Tone::Code) {
        let found = text[run.clone()].match_indices("**").map(|(at, _)| run.start + at);
        let is_exponent = |at| before(at).is_ascii_digit() && after(at).is_ascii_digit();
        stars.extend(found.filter(|&at| before(at) != '*' && after(at) != '*' && !is_exponent(at)));
    }
    let is_cjk = |c: char| ('\u{2E80}'..='\u{D7FF}').contains(&c);
    let pairs: Vec<_> = (stars.as_chunks().0.iter())
        .map(|&[open, close]| (open, close))
        .filter(|&(open, close)| after(open) != ' ' && before(close) != ' ')
        .filter(|&(open, close)| is_cjk(before(open)) || is_cjk(after(close)))
        .collect();
    // Between two such spans the parser pairs the inner marks, and so makes the wrong words bold.
    let is_bold = |at| {
        line.runs().any(|(run, ink)| run.contains(&at) && ink.modifier.contains(Modifier::BOLD))
    };
    let spans =
        pairs.iter().filter(|(open, _)| !is_bold(*open)).map(|&(open, close)| (open..close, ()));
    let bold = line.reinked(spans, |mut ink, ()| {
        ink.modifier.toggle(Modifier::BOLD);
        ink
    });
    let mut mended = Rich::default();
    let mut done = 0;
    for at in pairs.into_iter().flat_map(<[usize; 2]>::from) {
        mended.append(&bold, done..at);
        done = at + 2;
    }
    mended.append(&bold, done..text.len());
    mended
}

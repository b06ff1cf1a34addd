//! Where parsing may stop, and what it needs to go on from there.

use std::ops::Range;

use super::line::line_around;

/// Deeper lists are not reopened, which keeps the carry short whatever the text.
const DEEPEST_CARRY: usize = 8;

pub struct Cut {
    /// How much of the window comes before the cut, and how many lines of the document.
    pub bytes: usize,
    pub lines: usize,
    /// Markdown that reopens the blocks around the cut.
    pub carry: String,
}

/// The last line of source that began a line of the document, and what was open around it.
#[derive(Default)]
pub struct LastLine {
    pub start: usize,
    /// The lines of the document before it.
    pub lines: usize,
    /// For each list item: its first line, up to its content.
    pub items: Vec<Range<usize>>,
    /// The opening fence of a code block, or the two lines that head a table.
    pub opener: Option<Range<usize>>,
    pub nested: bool,
    /// It goes on with a paragraph, and so belongs to its item however little it is indented.
    pub runs_on: bool,
}

pub struct Parsed {
    /// The carry, then the window.
    pub text: String,
    pub carried: usize,
    pub lines: usize,
    pub last: LastLine,
}

impl Parsed {
    /// `None` when that would settle nothing.
    pub fn before_last_line(&self) -> Option<Cut> {
        let at = self.last.start;
        let bytes = at.checked_sub(self.carried).filter(|&bytes| bytes > 0)?;
        let mut carry = self.reopening(at);
        carry.push_str(blank_line_before(&self.text, at).unwrap_or(""));
        Some(Cut { bytes, lines: self.last.lines, carry })
    }

    /// A cut through a line that is too long to keep whole.
    pub fn at_end(&self) -> Cut {
        let line = &self.text[self.last.start..];
        let mut carry = String::new();
        if !line.trim_end_matches('\n').contains('\n') {
            carry = self.reopening(self.text.len());
            if self.last.nested {
                carry.extend(line.chars().take_while(|c| matches!(c, ' ' | '>')).take(64));
            }
        }
        Cut { bytes: self.text.len() - self.carried, lines: self.lines, carry }
    }

    fn reopening(&self, at: usize) -> String {
        let opener = self.last.opener.clone().filter(|opener| opener.start < at);
        let items = self.last.items.iter().filter(|item| item.start < at);
        let mut firsts: Vec<_> = items.cloned().chain(opener.clone()).collect();
        // Of blocks that open on the same line, the innermost brings the others with it.
        firsts.reverse();
        firsts.dedup_by_key(|first| first.start);
        let mut carry = String::new();
        for first in firsts.into_iter().rev().take(DEEPEST_CARRY) {
            let line = &self.text[first.clone()];
            carry.push_str(line);
            // An item holds an empty heading, which no later line can run on from.
            carry.push_str(match line.as_bytes().last() {
                Some(b'\n') => "",
                _ if Some(first) == opener => "\n",
                Some(b' ' | b'\t') => "#\n",
                _ => " #\n",
            });
        }
        if self.last.runs_on && carry.ends_with("#\n") {
            carry.replace_range(carry.len() - 2.., "text\n");
        }
        carry
    }
}

/// The line that ends at `start`, if it holds nothing but the marks of a quote.
pub fn blank_line_before(text: &str, start: usize) -> Option<&str> {
    let line = &text[line_around(text, start.checked_sub(1)?)];
    line.bytes().all(|byte| byte == b'>' || byte.is_ascii_whitespace()).then_some(line)
}

//! Collapsed pastes. Each is one private-use character in the text, so it moves and deletes as a unit.

use std::borrow::Cow;

use crate::text::{count, inert};

const FIRST_TOKEN: u32 = 0x10_F000;
const MAX_INLINE_LINES: usize = 8;
const MAX_INLINE_BYTES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Pastes(Vec<Paste>);

#[derive(Clone, Debug, Default)]
struct Paste {
    text: String,
    line_break_count: usize,
}

impl Pastes {
    /// Stores `head` and `tail` as one paste and returns its token. If they are short enough to
    /// stay inline, the error returns `tail`.
    pub fn collapse_paste(&mut self, head: &str, mut tail: String) -> Result<String, String> {
        let is_long = head.len() + tail.len() > MAX_INLINE_BYTES
            || [head, &tail].concat().lines().count() > MAX_INLINE_LINES;
        let Some(token) = get_token(self.0.len()).filter(|_| is_long) else { return Err(tail) };
        tail.insert_str(0, head);
        self.0.push(Paste { line_break_count: count_line_breaks(&tail), text: tail });
        Ok(token.into())
    }

    /// Returns false if `token` is not the token of a paste.
    pub fn append_text(&mut self, token: &str, text: &str) -> bool {
        let Some(index) = self.find_index(token) else { return false };
        self.0[index].text.push_str(text);
        self.0[index].line_break_count += count_line_breaks(text);
        true
    }

    /// Each paste as it would occur in `text`: its token if `text` has it, and otherwise its content.
    pub fn list_pastes(&self, text: &str) -> impl Iterator<Item = String> {
        self.0.iter().enumerate().map(move |(index, paste)| {
            let token = get_token(index).filter(|token| text.contains(*token));
            token.map_or_else(|| paste.text.clone(), String::from)
        })
    }

    /// `text` with each token replaced by its paste.
    pub fn expand_tokens<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.0.is_empty() {
            return text.into();
        }
        let characters = text.split_inclusive(|_| true);
        let parts =
            characters.map(|part| self.find_index(part).map_or(part, |at| &self.0[at].text));
        parts.collect::<String>().into()
    }

    /// What is drawn for one grapheme of the text.
    pub fn format_grapheme<'a>(&self, grapheme: &'a str) -> Cow<'a, str> {
        match (grapheme, self.find_index(grapheme)) {
            ("\t", _) => "  ".into(),
            ("\n", _) => "".into(),
            (_, None) => inert(grapheme),
            (_, Some(index)) => {
                let Paste { text, line_break_count } = &self.0[index];
                let size = match line_break_count + usize::from(!text.ends_with('\n')) {
                    1 => count(text.len(), "byte"),
                    line_count => count(line_count, "line"),
                };
                format!("[Pasted text: {size}]").into()
            }
        }
    }

    fn find_index(&self, token: &str) -> Option<usize> {
        let index = u32::from(token.parse::<char>().ok()?).checked_sub(FIRST_TOKEN)? as usize;
        (index < self.0.len()).then_some(index)
    }
}

fn get_token(index: usize) -> Option<char> {
    char::from_u32(FIRST_TOKEN + u32::try_from(index).ok()?)
}

fn count_line_breaks(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

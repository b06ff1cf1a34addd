//! Tells keys that a person pressed from keys that were pasted or held. No I/O and no clock.
//!
//! Keys with no quiet gap between them are a burst, and a burst is text. A key that could decide
//! or send is therefore held back until a gap shows that it came alone.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind};

use super::{key::Key, keys::Context};

/// Shorter than anyone types, longer than the pauses within a paste.
pub const GAP: Duration = Duration::from_millis(8);
/// Longer than the delay before a held key starts to repeat.
const REPEAT_DELAY: Duration = Duration::from_secs(1);
/// A slow link can cut a paste into pieces that come this far apart.
pub const PIECE_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stroke {
    Key(Key),
    /// Pasted, repeated or part of a burst.
    Text(String),
    /// The Enter that closed a burst of one line, as when a script types.
    LineEnd,
    /// Enter straight after Enter: it may be held down.
    EnterAgain,
}

impl Stroke {
    /// The text that it types, if it types any.
    pub fn typed(&self) -> Option<String> {
        match self {
            Self::Key(key) => key.to_printable_char().map(String::from),
            Self::Text(text) => Some(text.clone()),
            Self::LineEnd | Self::EnterAgain => None,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_)) || self.key().and_then(Key::to_printable_char).is_some()
    }

    pub fn is_enter(&self) -> bool {
        self.key() == Some(Key::ENTER)
    }

    /// The key, for places where any kind of Enter will do.
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Key(key) => Some(*key),
            Self::LineEnd | Self::EnterAgain => Some(Key::ENTER),
            Self::Text(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Burst {
    #[default]
    None,
    /// One key so far.
    Single,
    OneLine,
    /// It holds a line break or a tab, so it is a paste.
    Paste,
}

#[derive(Debug, Default)]
pub struct Strokes {
    burst: Burst,
    held_back: Option<Key>,
    /// The last key was not typing, so the next letter may be meant for the panel.
    after_command: bool,
    last_enter: Option<Instant>,
    last_paste: Option<Instant>,
}

impl Strokes {
    /// Whether `quiet` is due after `GAP` with no key.
    pub fn in_burst(&self) -> bool {
        self.burst != Burst::None
    }

    pub fn key(&mut self, event: KeyEvent, out: &mut Vec<Stroke>) {
        let key = Key::from(event);
        let is_break = [Key::ENTER, Key::TAB].contains(&key);
        let repeated = event.kind == KeyEventKind::Repeat;
        if event.kind == KeyEventKind::Release || (repeated && is_break) {
            return;
        }
        let completes_crlf = key == Key::LINE_FEED && self.held_back == Some(Key::ENTER);
        let first = self.extend_burst(out);
        if key != Key::ENTER {
            self.last_enter = None;
        }
        if completes_crlf {
            return;
        }
        if key == Key::ENTER || (first && !repeated && (is_break || self.may_decide(key))) {
            self.held_back = Some(key);
        } else if let Some(c) = as_text(key).filter(|_| !first || repeated) {
            self.text(c, out);
        } else {
            out.push(Stroke::Key(key));
        }
        self.after_command = key.to_printable_char().is_none() && key.code != KeyCode::Backspace;
    }

    /// A bracketed paste.
    pub fn paste(&mut self, text: String, out: &mut Vec<Stroke>) {
        self.extend_burst(out);
        self.last_enter = None;
        out.push(Stroke::Text(text));
    }

    /// No key has come for `GAP`.
    pub fn quiet(&mut self, now: Instant, out: &mut Vec<Stroke>) {
        let within = |time: Option<Instant>, span| time.is_some_and(|time| now - time < span);
        match (self.held_back.take(), self.burst) {
            (Some(Key::ENTER), Burst::Single) => {
                let again = within(self.last_enter.replace(now), REPEAT_DELAY);
                out.push(if again { Stroke::EnterAgain } else { Stroke::Key(Key::ENTER) });
            }
            (Some(Key::ENTER), Burst::OneLine) if !within(self.last_paste, PIECE_DELAY) => {
                self.last_enter = Some(now);
                out.push(Stroke::LineEnd);
            }
            (Some(Key::ENTER), _) => self.text('\n', out),
            (key, _) => out.extend(key.map(Stroke::Key)),
        }
        if std::mem::take(&mut self.burst) == Burst::Paste {
            self.last_paste = Some(now);
        }
    }

    /// Counts one more key, which makes text of any that was held back. True for a burst's first.
    fn extend_burst(&mut self, out: &mut Vec<Stroke>) -> bool {
        self.burst = match self.burst {
            Burst::None => Burst::Single,
            Burst::Single | Burst::OneLine => Burst::OneLine,
            Burst::Paste => Burst::Paste,
        };
        if let Some(c) = self.held_back.take().and_then(as_text) {
            self.text(c, out);
        }
        self.burst == Burst::Single
    }

    fn text(&mut self, c: char, out: &mut Vec<Stroke>) {
        if c.is_control() {
            self.burst = Burst::Paste;
        }
        match out.last_mut() {
            Some(Stroke::Text(text)) => text.push(c),
            _ => out.push(Stroke::Text(c.into())),
        }
    }

    fn may_decide(&self, key: Key) -> bool {
        self.after_command
            && Context::Waiting.action(key).or(Context::Unknown.action(key)).is_some()
    }
}

fn as_text(key: Key) -> Option<char> {
    match key {
        Key::ENTER | Key::LINE_FEED => Some('\n'),
        Key::TAB => Some('\t'),
        _ => key.to_printable_char(),
    }
}

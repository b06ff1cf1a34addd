//! Confirmations of actions on more than the displayed call. Only individually pressed keys count.

use crossterm::event::KeyCode;

use super::{editor::Editor, key::Key, strokes::Stroke};

const MAX_DIGITS: usize = 9;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Pending,
    Confirmed,
    Declined,
    /// This text shows that the user was typing something else.
    Typing(String),
}

/// Confirms with `y` and then Enter.
#[derive(Debug, Default)]
pub struct KeyConfirmation {
    /// The character that the `y` key produced.
    armed_by: Option<char>,
}

impl KeyConfirmation {
    pub fn is_armed(&self) -> bool {
        self.armed_by.is_some()
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke) -> Answer {
        let armed_by = self.armed_by.take();
        let key = if let Stroke::Key(key) = stroke { Some(*key) } else { None };
        match (key, key.and_then(|key| key.to_latin().to_printable_char()), armed_by) {
            (Some(Key::ENTER), _, Some(_)) => Answer::Confirmed,
            (Some(Key::ESC), ..) | (_, Some('n' | 'N'), None) => Answer::Declined,
            (Some(key), Some('y' | 'Y'), None) => {
                self.armed_by = key.to_printable_char();
                Answer::Pending
            }
            _ => stroke.typed().map_or(Answer::Pending, |text| {
                Answer::Typing(armed_by.into_iter().chain(text.chars()).collect())
            }),
        }
    }
}

/// Confirms with a count and then Enter. `#` after the count starts a note.
#[derive(Debug, Default)]
pub struct CountConfirmation {
    pub digits: String,
    pub note: Option<Editor>,
}

impl CountConfirmation {
    /// `expected_count` is `None` while nothing can be confirmed.
    pub fn handle_stroke(&mut self, stroke: &Stroke, expected_count: Option<usize>) -> Answer {
        let key = if let Stroke::Key(key) = stroke { Some(key.to_latin()) } else { None };
        match (key, &mut self.note) {
            (Some(Key::ESC), _) => return Answer::Declined,
            (Some(Key::ENTER), note) => match expected_count {
                Some(count) if count.to_string() == self.digits => return Answer::Confirmed,
                Some(_) => (self.digits, *note) = (String::new(), None),
                None => {}
            },
            (_, Some(note)) => _ = note.handle_stroke(stroke),
            (Some(key), None) => match key.to_printable_char() {
                Some(digit @ '0'..='9') if self.digits.len() < MAX_DIGITS => {
                    self.digits.push(digit)
                }
                Some('#') if !self.digits.is_empty() => self.note = Some(Editor::default()),
                Some(character) => return Answer::Typing(character.into()),
                None if key.code == KeyCode::Backspace => _ = self.digits.pop(),
                None => self.digits.clear(),
            },
            // A pasted count, or an Enter that is held or pasted, is no confirmation.
            (None, None) => self.digits.clear(),
        }
        Answer::Pending
    }
}

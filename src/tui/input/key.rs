//! One key with its modifiers.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::layouts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

impl Key {
    pub const ENTER: Self = create_key(KeyCode::Enter);
    pub const TAB: Self = create_key(KeyCode::Tab);
    pub const ESC: Self = create_key(KeyCode::Esc);
    pub const LINE_FEED: Self = create_ctrl_key('j');

    /// The same physical key under the US layout.
    pub fn to_latin(self) -> Self {
        let code = self.code.as_char().map_or(self.code, |c| KeyCode::Char(layouts::to_latin(c)));
        Self { code, ..self }
    }

    /// The character that this key types, if it types one.
    pub fn to_printable_char(self) -> Option<char> {
        // Windows reports AltGr as Ctrl+Alt.
        let alt_gr = KeyModifiers::CONTROL | KeyModifiers::ALT;
        self.code.as_char().filter(|c| {
            self.modifiers.is_empty() || (self.modifiers == alt_gr && !c.is_ascii_alphabetic())
        })
    }
}

impl From<KeyEvent> for Key {
    fn from(KeyEvent { code, mut modifiers, .. }: KeyEvent) -> Self {
        if matches!(code, KeyCode::Char(_) | KeyCode::BackTab) {
            modifiers.remove(KeyModifiers::SHIFT);
        }
        Self { code, modifiers }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, name) in [
            (KeyModifiers::CONTROL, "Ctrl+"),
            (KeyModifiers::ALT, "Alt+"),
            (KeyModifiers::SHIFT, "Shift+"),
        ] {
            if self.modifiers.contains(modifier) {
                f.write_str(name)?;
            }
        }
        match self.code {
            // Terminals send Ctrl+_ and Ctrl+7 as the same byte.
            KeyCode::Char('7') if *self == create_ctrl_key('7') => f.write_str("_"),
            KeyCode::Char(c) if !self.modifiers.is_empty() => write!(f, "{}", c.to_uppercase()),
            KeyCode::Char(' ') => f.write_str("Space"),
            KeyCode::Char(c) => write!(f, "{c}"),
            KeyCode::F(number) => write!(f, "F{number}"),
            KeyCode::Up => f.write_str("↑"),
            KeyCode::Down => f.write_str("↓"),
            KeyCode::Left => f.write_str("←"),
            KeyCode::Right => f.write_str("→"),
            KeyCode::PageUp => f.write_str("PgUp"),
            KeyCode::PageDown => f.write_str("PgDn"),
            KeyCode::BackTab => f.write_str("Shift+Tab"),
            code => write!(f, "{code:?}"),
        }
    }
}

pub(super) const fn create_modified_key(modifiers: KeyModifiers, code: KeyCode) -> Key {
    Key { code, modifiers }
}

pub(super) const fn create_key(code: KeyCode) -> Key {
    create_modified_key(KeyModifiers::NONE, code)
}

pub(super) const fn create_letter_key(c: char) -> Key {
    create_key(KeyCode::Char(c))
}

pub(super) const fn create_ctrl_key(c: char) -> Key {
    create_modified_key(KeyModifiers::CONTROL, KeyCode::Char(c))
}

pub(super) const fn create_alt_key(c: char) -> Key {
    create_modified_key(KeyModifiers::ALT, KeyCode::Char(c))
}

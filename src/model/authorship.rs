//! Which parts of a user's message the user typed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authorship {
    #[default]
    Typed,
    /// All but `typed` was pasted or read from standard input.
    Pasted { typed: String },
    /// `template` was rendered with `cells`, the text of a JSON object.
    Row { template: String, cells: String },
}

impl Authorship {
    pub fn map_texts(self, mut map: impl FnMut(&str) -> String) -> Self {
        match self {
            Self::Typed => Self::Typed,
            Self::Pasted { typed } => Self::Pasted { typed: map(&typed) },
            Self::Row { template, cells } => {
                Self::Row { template: map(&template), cells: map(&cells) }
            }
        }
    }

    /// For `text`, into which `pastes` were inserted. They may have been edited since.
    pub fn from_pastes(text: &str, pastes: &[String]) -> Self {
        if pastes.is_empty() {
            return Self::Typed;
        }
        let mut typed = text.to_owned();
        let mut edited_words = HashMap::<&str, usize>::new();
        for paste in pastes.iter().map(|paste| paste.trim()) {
            match typed.find(paste) {
                Some(start) => typed.replace_range(start..start + paste.len(), "\n"),
                None => {
                    for word in paste.split_whitespace() {
                        *edited_words.entry(word).or_default() += 1;
                    }
                }
            }
        }
        let is_typed = |word: &&str| match edited_words.get_mut(*word) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        };
        Self::Pasted {
            typed: typed.split_whitespace().filter(is_typed).collect::<Vec<_>>().join(" "),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Authorship;

    #[test]
    fn a_paste_is_not_typed_even_after_an_edit() {
        let pastes = ["Hello,\npay A-1 or A-2\n".to_owned()];
        for (text, expected) in [
            ("See:Hello,\npay A-1 or A-2\nand pay A-2", "See: and pay A-2"),
            ("Check A-2 pay A-1 or A-2", "Check A-2"),
        ] {
            assert_eq!(
                Authorship::from_pastes(text, &pastes),
                Authorship::Pasted { typed: expected.into() }
            );
        }
        assert_eq!(Authorship::from_pastes("pay A-1", &[]), Authorship::Typed);
    }
}

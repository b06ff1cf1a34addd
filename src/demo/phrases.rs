//! The script's wording, from `phrases.toml`.

use std::{collections::HashMap, sync::LazyLock};

use minijinja::{Environment, value::Serde};
use serde::Deserialize;
use serde_json::Value;

static PHRASES: LazyLock<Phrases> =
    LazyLock::new(|| toml::from_str(include_str!("phrases.toml")).expect("phrases.toml is valid"));

#[derive(Deserialize)]
struct Phrases {
    /// Template code that goes before every phrase.
    prelude: String,
    #[serde(flatten)]
    by_name: HashMap<String, Phrase>,
}

#[derive(Deserialize)]
struct Phrase {
    en: String,
    zh: String,
}

#[derive(Clone, Copy)]
pub(super) enum Language {
    English,
    Chinese,
}

impl Language {
    pub fn of(text: &str) -> Self {
        let is_han = |letter| ('\u{4e00}'..='\u{9fff}').contains(&letter);
        if text.chars().any(is_han) { Self::Chinese } else { Self::English }
    }

    /// A tool of the user's own can answer in any shape, so a phrase may not fit its context.
    pub fn say(self, name: &str, context: &Value) -> String {
        let fitted = PHRASES.by_name.get(name).and_then(|phrase| {
            let source = format!("{}{}", PHRASES.prelude, self.pick(phrase));
            Environment::new().render_str(&source, Serde(context)).ok()
        });
        fitted.as_deref().unwrap_or(self.pick(&PHRASES.by_name["lost"])).trim().into()
    }

    fn pick(self, phrase: &Phrase) -> &str {
        match self {
            Self::English => &phrase.en,
            Self::Chinese => &phrase.zh,
        }
    }
}

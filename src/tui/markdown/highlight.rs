//! Colours for code, worked out only for the lines in view.
//!
//! Grammars take tens of milliseconds to load, so a thread does that when a language is first
//! seen, and its code is plain until then.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::line::{Body, Line};
use crate::tui::page::rich::{Ink, Rich, Tone};

/// The grammar starts afresh after this many lines, so a jump into a long block stays cheap.
const GROUP: usize = 64;
const GROUPS_KEPT: usize = 16;
/// Grammars can be slow on long lines, which are seldom code that anyone reads.
const LONGEST_COLOURED: usize = 400;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
static LANGUAGES: Mutex<BTreeMap<String, Language>> = Mutex::new(BTreeMap::new());

/// The first match decides.
static TONES: LazyLock<Vec<(Scope, Tone)>> = LazyLock::new(|| {
    let tones = [
        ("comment", Tone::Comment),
        ("meta.mapping.key", Tone::Function),
        ("string", Tone::String),
        ("constant", Tone::Number),
        ("keyword.operator", Tone::Text),
        ("keyword", Tone::Keyword),
        ("storage", Tone::Keyword),
        ("entity.name", Tone::Function),
        ("support", Tone::Function),
        ("variable.function", Tone::Function),
        ("markup.inserted", Tone::String),
        ("markup.deleted", Tone::Error),
    ];
    tones.into_iter().filter_map(|(name, tone)| Some((Scope::new(name).ok()?, tone))).collect()
});

#[derive(Clone, Copy)]
enum Language {
    Loading,
    Unknown,
    Ready(&'static SyntaxReference),
}

/// Groups of lines, by the index of the first in the document.
#[derive(Default)]
pub struct Highlights(BTreeMap<usize, Group>);

#[derive(Default)]
struct Group {
    language: String,
    /// Each line, and the grammar's state after it.
    lines: Vec<(Rich, ParseState, ScopeStack)>,
}

/// Whether code that is plain now will have colours in a later frame.
pub fn is_loading() -> bool {
    languages().values().any(|language| matches!(language, Language::Loading))
}

impl Highlights {
    /// The line at `index` of the block that opens at `fence`, if its colours can be had.
    pub fn line(&mut self, lines: &[Line], fence: usize, index: usize) -> Option<&Rich> {
        let text = |index: usize| match &lines[index].body {
            Body::Code { shown, .. } | Body::Fence(shown) => Some(shown),
            _ => None,
        };
        let language = text(fence)?.text();
        let grammar = grammar(language, text(index)?.text())?;
        let offset = (index - fence - 1) % GROUP;
        let first = index - offset;
        if self.0.len() >= GROUPS_KEPT && !self.0.contains_key(&first) {
            let farthest = *self.0.keys().max_by_key(|other| other.abs_diff(first))?;
            self.0.remove(&farthest);
        }
        let group = self.0.entry(first).or_default();
        if group.language != language {
            *group = Group { language: language.into(), lines: vec![] };
        }
        let is_current = |group: &Group, offset: usize| {
            let known = group.lines.get(offset).map(|(line, ..)| line.text());
            known == text(first + offset).map(Rich::text)
        };
        if !is_current(group, offset) {
            let kept = (0..offset).take_while(|&offset| is_current(group, offset)).count();
            group.lines.truncate(kept);
            for index in first + kept..=index {
                group.push(text(index)?, grammar);
            }
        }
        Some(&group.lines[offset].0)
    }
}

impl Group {
    fn push(&mut self, line: &Rich, grammar: &SyntaxReference) {
        let (mut state, mut stack) = match self.lines.last() {
            Some((_, state, stack)) => (state.clone(), stack.clone()),
            None => (ParseState::new(grammar), ScopeStack::new()),
        };
        let text = if line.text().len() > LONGEST_COLOURED { "" } else { line.text() };
        let mut tones = vec![];
        let mut from = 0;
        for (at, change) in state.parse_line(text, &GRAMMARS).unwrap_or_default() {
            if at > from {
                tones.push((from..at, tone(&stack)));
                from = at;
            }
            // A grammar's mistake costs only colours.
            _ = stack.apply(&change);
        }
        tones.push((from..text.len(), tone(&stack)));
        self.lines.push((line.reinked(tones, Ink::toned), state, stack));
    }
}

fn tone(stack: &ScopeStack) -> Tone {
    let applies = |prefix: Scope| stack.as_slice().iter().any(|scope| prefix.is_prefix_of(*scope));
    TONES.iter().find(|(prefix, _)| applies(*prefix)).map_or(Tone::Text, |(_, tone)| *tone)
}

/// The grammar, if it has loaded. Patterns compile on first use, so loading also reads `sample`.
fn grammar(name: &str, sample: &str) -> Option<&'static SyntaxReference> {
    if matches!(name, "" | "text" | "txt" | "plaintext") {
        return None;
    }
    let mut known = languages();
    match known.get(name) {
        Some(Language::Ready(grammar)) => return Some(grammar),
        Some(Language::Loading | Language::Unknown) => return None,
        None => {}
    }
    let sample: String = sample.chars().take(LONGEST_COLOURED).collect();
    let key = name.to_owned();
    let load = move || {
        let token = if matches!(&*key, "shell" | "console") { "sh" } else { &key };
        let grammar = GRAMMARS.find_syntax_by_token(token);
        for line in [&sample, "f(x, 1.5) { \"a\": ['b'], y = z.w + 2; } // c"] {
            grammar.inspect(|grammar| _ = ParseState::new(grammar).parse_line(line, &GRAMMARS));
        }
        languages().insert(key, grammar.map_or(Language::Unknown, Language::Ready));
    };
    let started = std::thread::Builder::new().spawn(load).is_ok();
    known.insert(name.into(), if started { Language::Loading } else { Language::Unknown });
    None
}

fn languages() -> MutexGuard<'static, BTreeMap<String, Language>> {
    LANGUAGES.lock().unwrap_or_else(PoisonError::into_inner)
}

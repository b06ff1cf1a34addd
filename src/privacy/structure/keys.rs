//! Field names, each classified once per text, and the configured rules that match them.

use foldhash::HashMap;

use super::roles::{Role, classify_key, is_product_key};
use crate::{
    config::Guard,
    privacy::{
        detect::{Label, classify_label},
        view::unescape,
    },
};

/// In bytes, with room for escapes.
pub const MAX_KEY_LENGTH: usize = 128;

/// A tool's configured fields. Each is a name or a dotted path.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldRules<'a> {
    pub sensitive: &'a [String],
    pub unmasked: &'a [String],
}

impl<'a> From<&'a Guard> for FieldRules<'a> {
    fn from(guard: &'a Guard) -> Self {
        Self { sensitive: &guard.sensitive, unmasked: &guard.unmasked }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyId(usize);

impl KeyId {
    pub const NONE: Self = Self(0);
}

pub struct Key {
    /// Lower-case, without separators other than dots.
    pub name: String,
    pub role: Role,
    pub label: Label,
    pub implies_product: bool,
    /// Whether some configured path ends with this name.
    pub may_match_rule: bool,
    /// It has only ASCII letters and underscores, so it is no personal value itself.
    pub is_plain: bool,
    spelling: Box<str>,
    /// The key that most recently followed this one.
    successor: KeyId,
}

pub struct Rule<'a> {
    /// Normalized as `Key::name` is, without dots.
    path: String,
    /// The kind to mask the field as, or `None` for an unmasked field.
    pub kind: Option<&'a str>,
    pub is_path: bool,
}

pub struct Keys<'a> {
    ids: HashMap<Box<str>, KeyId>,
    entries: Vec<Key>,
    previous: KeyId,
    rules: Vec<Rule<'a>>,
}

fn normalize_name(name: &str) -> String {
    let is_separator = |c: &char| matches!(c, '_' | '-' | ' ' | '[' | ']' | '*' | '$');
    name.chars().filter(|c| !is_separator(c)).flat_map(char::to_lowercase).collect()
}

impl<'a> Keys<'a> {
    pub fn new(rules: FieldRules<'a>) -> Self {
        let make_rule = |field: &str, kind| Rule {
            path: normalize_name(field).replace('.', ""),
            kind,
            is_path: field.contains('.'),
        };
        let sensitive =
            rules.sensitive.iter().map(|field| make_rule(field, field.rsplit('.').next()));
        let unmasked = rules.unmasked.iter().map(|field| make_rule(field, None));
        let mut rules: Vec<_> = sensitive.chain(unmasked).collect();
        // The more specific rule wins, and otherwise `sensitive` does.
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.path.len()));
        let none = Key {
            name: String::new(),
            role: Role::Transparent,
            label: Label::None,
            implies_product: false,
            may_match_rule: false,
            is_plain: true,
            spelling: "".into(),
            successor: KeyId::NONE,
        };
        Self { ids: HashMap::default(), entries: vec![none], previous: KeyId::NONE, rules }
    }

    pub fn intern_key(&mut self, spelling: &str) -> KeyId {
        // Records repeat their keys in order, so the next one is usually known without hashing.
        let predicted = self.get_key(self.previous).successor;
        let id = if predicted != KeyId::NONE && *self.get_key(predicted).spelling == *spelling {
            predicted
        } else {
            self.find_or_add(spelling)
        };
        self.entries[self.previous.0].successor = id;
        self.previous = id;
        id
    }

    fn find_or_add(&mut self, spelling: &str) -> KeyId {
        if let Some(&id) = self.ids.get(spelling) {
            return id;
        }
        let key = unescape(
            &spelling[spelling.ceil_char_boundary(spelling.len().saturating_sub(MAX_KEY_LENGTH))..],
            1,
        );
        let name = normalize_name(&key);
        let last_segment = name.rsplit('.').next().unwrap_or_default();
        let may_match_rule = self.rules.iter().any(|rule| rule.path.ends_with(last_segment));
        let id = KeyId(self.entries.len());
        self.entries.push(Key {
            role: classify_key(&key),
            label: classify_label(&key),
            implies_product: is_product_key(&key),
            may_match_rule: may_match_rule && !name.is_empty(),
            name,
            is_plain: spelling.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'),
            spelling: spelling.into(),
            successor: KeyId::NONE,
        });
        self.ids.insert(spelling.into(), id);
        id
    }

    pub fn get_key(&self, id: KeyId) -> &Key {
        &self.entries[id.0]
    }

    /// The rule that matches a field. `path` yields its key and then those of its ancestors.
    pub fn find_rule(&self, path: &(impl Iterator<Item = KeyId> + Clone)) -> Option<&Rule<'a>> {
        self.rules.iter().find(|rule| {
            let segments = path.clone().flat_map(|id| self.get_key(id).name.rsplit('.'));
            let mut remainders = segments.scan(rule.path.as_str(), |rest, segment| {
                *rest = rest.strip_suffix(segment)?;
                Some(*rest)
            });
            remainders.any(str::is_empty)
        })
    }

    /// Whether a rule names this key on its own, as a table's heading.
    pub fn is_configured(&self, id: KeyId) -> bool {
        self.get_key(id).may_match_rule && self.find_rule(&[id].into_iter()).is_some()
    }
}

//! Decides how each leaf of an outline is treated, from its key, its ancestors and its siblings.

use std::{iter::successors, ops::Range};

use super::{
    keys::{KeyId, Keys},
    outline::{Form, Outline, ROOT},
    roles::Role,
};
use crate::privacy::{
    detect::Label,
    kind,
    lexicon::{Entry, PLACE},
    prose::{NameLikelihood, estimate_name_likelihood, is_sentence},
};

/// In bytes. A longer value is text that may mention an address.
const MAX_ADDRESS_LENGTH: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment<'a> {
    /// The whole value is personal data of this kind.
    Mask(&'a str),
    /// The configuration exempts it from masking.
    Exempt,
    /// It names a product, an organization or a place, so a person's name in it is a coincidence.
    Entity,
    /// It is searched as free text.
    Search,
}

pub struct Field<'a> {
    pub range: Range<usize>,
    pub form: Form,
    /// What the key says about a number in the value.
    pub label: Label,
    meaning: Meaning,
    rule: Option<Treatment<'a>>,
    /// A rule for a bare `name` does not cover this one, unless the value is a person's name.
    is_product_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    Personal(&'static str),
    SecurityCode,
    /// A person's name if the value is at least this likely to be one, and otherwise a thing's.
    Name(NameLikelihood),
    Person,
    Entity,
    Unknown,
}

/// What the keys of one record say about it.
#[derive(Clone, Copy, Default)]
struct Evidence {
    has_person: bool,
    has_product: bool,
    has_address: bool,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    meaning: Meaning,
    rule: Option<Treatment<'a>>,
    label: Label,
    is_product_name: bool,
    /// The nearest node, this one included, that has a key.
    keyed_node: usize,
}

/// The leaves of `outline`, in order.
pub fn classify_fields<'a>(outline: &Outline, keys: &Keys<'a>) -> Vec<Field<'a>> {
    let nodes = &outline.nodes;
    let mut evidence = vec![Evidence::default(); nodes.len()];
    for node in nodes {
        let (key, record) = (keys.get_key(node.key), &mut evidence[node.parent]);
        record.has_person |=
            matches!(key.role, Role::Personal(kind) if kind != kind::IP && kind != kind::API_KEY);
        record.has_product |= key.implies_product && node.form != Form::Container;
        record.has_address |= matches!(key.role, Role::Personal(kind::ADDRESS) | Role::Locality);
    }
    let root = Context {
        meaning: Meaning::Unknown,
        rule: None,
        label: Label::None,
        is_product_name: false,
        keyed_node: ROOT,
    };
    let (mut contexts, mut fields) =
        (Vec::with_capacity(nodes.len()), Vec::with_capacity(nodes.len()));
    contexts.push(root);
    for (index, node) in nodes.iter().enumerate().skip(1) {
        let (key, parent) = (keys.get_key(node.key), contexts[node.parent]);
        let mut context = parent;
        if node.key != KeyId::NONE {
            context.keyed_node = index;
            context.meaning = resolve_meaning(key.role, parent.meaning, evidence[node.parent]);
            if key.role != Role::Transparent || key.label != Label::None {
                context.label = key.label;
            }
            let get_ancestor = |&index: &usize| {
                let context: &Context = &contexts[nodes[index].parent];
                Some(context.keyed_node).filter(|&ancestor| ancestor != ROOT)
            };
            let path = successors(Some(index), get_ancestor).map(|index| nodes[index].key);
            if let Some(rule) = key.may_match_rule.then(|| keys.find_rule(&path)).flatten() {
                context.rule = Some(rule.kind.map_or(Treatment::Exempt, Treatment::Mask));
                context.is_product_name = parent.rule.is_none()
                    && !rule.is_path
                    && matches!(
                        context.meaning,
                        Meaning::Name(NameLikelihood::Certain) | Meaning::Entity
                    )
                    && key.role == Role::Name;
            }
        }
        contexts.push(context);
        if !node.range.is_empty() {
            let Context { meaning, rule, label, is_product_name, .. } = context;
            fields.push(Field {
                range: node.range.clone(),
                form: node.form,
                label,
                meaning,
                rule,
                is_product_name,
            });
        }
    }
    fields
}

fn resolve_meaning(role: Role, parent: Meaning, siblings: Evidence) -> Meaning {
    match (role, parent) {
        (Role::Personal(kind), _) => Meaning::Personal(kind),
        (Role::SecurityCode, _) => Meaning::SecurityCode,
        (Role::Person, _) => Meaning::Person,
        (Role::Thing | Role::Locality, _) => Meaning::Entity,
        (Role::Name, Meaning::Person | Meaning::Personal(_)) if !siblings.has_product => {
            let has_more_evidence = siblings.has_person || parent != Meaning::Person;
            Meaning::Name(if has_more_evidence {
                NameLikelihood::OtherEntity
            } else {
                NameLikelihood::OrdinaryWords
            })
        }
        (Role::Title, _) if siblings.has_product || parent == Meaning::Entity => {
            Meaning::Name(NameLikelihood::Certain)
        }
        (Role::Name, _) => {
            match (siblings.has_person, siblings.has_product, parent == Meaning::Entity) {
                (true, false, false) => Meaning::Name(NameLikelihood::OrdinaryWords),
                (true, _, false) => Meaning::Name(NameLikelihood::Partial),
                (true, _, true) | (false, false, false) => Meaning::Name(NameLikelihood::Likely),
                (false, true, true) => Meaning::Entity,
                (false, ..) => Meaning::Name(NameLikelihood::Certain),
            }
        }
        (Role::AddressPart, _)
            if parent == Meaning::Personal(kind::ADDRESS)
                || siblings.has_address && !siblings.has_product =>
        {
            Meaning::Personal(kind::ADDRESS)
        }
        // `first` and `last` of a name, or `day` and `year` of a birth date.
        (Role::Unknown, Meaning::Personal(kind::NAME | kind::BIRTH_DATE))
        | (Role::Transparent, _) => parent,
        (Role::Unknown, Meaning::Name(minimum)) if minimum < NameLikelihood::Certain => {
            Meaning::Name(NameLikelihood::OtherEntity)
        }
        _ => Meaning::Unknown,
    }
}

impl<'a> Field<'a> {
    pub fn is_configured(&self) -> bool {
        self.rule.is_some()
    }

    /// `value` is the field's text with its escapes decoded.
    pub fn decide_treatment(&self, value: &str) -> Treatment<'a> {
        let is_line = self.form == Form::Line;
        let is_name = |minimum: NameLikelihood| {
            let is_loose = is_line && self.rule.is_none();
            let minimum = if is_loose { minimum.max(NameLikelihood::UnknownWord) } else { minimum };
            self.form != Form::Literal && estimate_name_likelihood(value) >= minimum
        };
        let is_entity = self.meaning == Meaning::Entity;
        let is_product =
            || !is_name(if is_entity { NameLikelihood::Certain } else { NameLikelihood::Partial });
        match self.rule {
            Some(Treatment::Mask(_)) if self.is_product_name && is_product() => {}
            Some(treatment) => return treatment,
            None => {}
        }
        match self.meaning {
            Meaning::Personal(kind::NAME) if is_line && !is_name(NameLikelihood::UnknownWord) => {
                Treatment::Search
            }
            Meaning::Personal(kind) if is_plausible(kind, value, is_line) => Treatment::Mask(kind),
            Meaning::SecurityCode
                if value.len() <= 4 && value.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                Treatment::Mask(kind::CARD)
            }
            Meaning::Name(minimum) if is_name(minimum) => Treatment::Mask(kind::NAME),
            Meaning::Person
                if is_name(if is_line {
                    NameLikelihood::Likely
                } else {
                    NameLikelihood::UnknownWord
                }) =>
            {
                Treatment::Mask(kind::NAME)
            }
            Meaning::Name(NameLikelihood::Certain) | Meaning::Entity if !is_sentence(value) => {
                Treatment::Entity
            }
            _ => Treatment::Search,
        }
    }
}

/// Whether all of `value` can be a value of `kind`, as opposed to a flag, a filler or a sentence.
fn is_plausible(kind: &str, value: &str, is_line: bool) -> bool {
    const FILLERS: &[&str] =
        &["true", "false", "null", "none", "n/a", "unknown", "string", "yes", "no"];
    // E-mail and IP addresses are found by their form.
    if matches!(kind, kind::EMAIL | kind::IP)
        || !value.contains(char::is_alphanumeric)
        || FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(value))
    {
        return false;
    }
    let digit_count = value.chars().filter(|c| c.is_numeric()).count();
    let letter_count = value.chars().filter(|c| c.is_alphabetic()).count();
    match kind {
        kind::NAME => letter_count > 0 && !value.contains(['@', '/']) && !is_sentence(value),
        kind::ADDRESS => {
            let is_other_address = value.contains('@')
                || value.contains("://")
                || value.parse::<std::net::IpAddr>().is_ok();
            let is_whole =
                !is_line || digit_count > 0 && !value.contains([':', ';']) && !is_sentence(value);
            is_whole
                && !is_other_address
                && value.len() <= MAX_ADDRESS_LENGTH
                && (digit_count > 0 || !Entry::look_up(value).has_any(PLACE))
        }
        kind::BIRTH_DATE => digit_count > 0 && (!is_line || letter_count <= 9 && digit_count <= 8),
        kind::PHONE => (6..=20).contains(&digit_count) && letter_count <= 3 && !value.contains(','),
        kind::CARD => (12..=19).contains(&digit_count) && letter_count == 0,
        kind::NATIONAL_ID | kind::IBAN => {
            digit_count >= 4 && letter_count <= 12 && value.len() <= 42
        }
        kind::PASSWORD => !is_line,
        kind::API_KEY => !is_line && value.len() >= 12 && digit_count > 0,
        _ => false,
    }
}

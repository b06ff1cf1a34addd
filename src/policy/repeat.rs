//! Whether a call repeats an earlier one, judged by digests of their arguments.
//!
//! The digests hold no argument names, so they still match after a rename.

use std::collections::BTreeSet;

use serde_json::Value;

use super::value::{Val, plain_number};
use crate::model::{ArgumentDigest, Execution, Fingerprint};

const AMOUNT_WORDS: &[&str] = &[
    "amount", "amt", "balance", "betrag", "cents", "charge", "cost", "credit", "dollars", "eur",
    "euros", "fee", "gbp", "importe", "minor", "montant", "monto", "payment", "pence", "points",
    "price", "qty", "quantity", "refund", "sum", "total", "usd", "valor", "value", "金额",
];
const FREE_TEXT_WORDS: &[&str] = &[
    "body",
    "cause",
    "comment",
    "comments",
    "description",
    "details",
    "explanation",
    "justification",
    "memo",
    "message",
    "note",
    "notes",
    "rationale",
    "reason",
    "reasons",
    "remark",
    "remarks",
    "subject",
    "summary",
    "text",
    "why",
    "原因",
    "备注",
];
/// An argument named so identifies something, even if its value has several words.
const IDENTIFIER_WORDS: &[&str] = &[
    "account",
    "address",
    "beneficiary",
    "customer",
    "email",
    "iban",
    "id",
    "invoice",
    "item",
    "name",
    "number",
    "order",
    "payee",
    "product",
    "recipient",
    "ref",
    "reference",
    "sku",
    "supplier",
    "to",
    "vendor",
];
/// Bounds the subsets of a call's values that are looked up, to 2^8.
const MAX_SUBSET_VALUES: usize = 8;

/// How the tool of an earlier execution differs from the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaChange {
    None,
    /// `identity` was edited, or the earlier names are not known.
    Identity,
    /// Arguments were added, removed or renamed.
    Arguments,
}

/// What makes a call the same action as another.
#[derive(Clone, Debug)]
pub struct CallIdentity {
    pub fingerprint: Fingerprint,
    /// A digest of the compared values.
    pub digest: String,
    /// The tool's `identity`.
    declared_names: Option<Vec<String>>,
    has_amount: bool,
}

impl CallIdentity {
    /// With `is_summed`, a limit adds up one of the arguments, so the call has an amount.
    pub fn new(
        args: &Value,
        declared_names: Option<&[String]>,
        is_summed: bool,
        compute_digest: &dyn Fn(&str) -> String,
    ) -> Self {
        let has_amount = is_summed || has_amount("", args);
        let fingerprint = digest_arguments(args, has_amount, compute_digest);
        let declared_names = declared_names.map(<[_]>::to_vec);
        let mut identity = Self { fingerprint, digest: String::new(), declared_names, has_amount };
        identity.digest = digest_values(identity.list_compared_digests(), compute_digest);
        identity
    }

    /// An execution that this call repeats has all of these, or one of `list_subset_digests`.
    pub fn list_compared_digests(&self) -> Vec<&str> {
        let arguments =
            self.fingerprint.iter().filter(|(name, argument)| self.is_compared(name, argument));
        arguments.map(|(_, argument)| argument.digest.as_str()).collect()
    }

    /// The `digest` that each subset of the arguments would have as an identity.
    pub fn list_subset_digests(&self, compute_digest: &dyn Fn(&str) -> String) -> BTreeSet<String> {
        let compared = self.list_compared_digests();
        let others = self.fingerprint.values().map(|argument| argument.digest.as_str());
        let others = others.filter(|digest| !compared.contains(digest));
        let values: Vec<_> =
            compared.iter().copied().chain(others).take(MAX_SUBSET_VALUES).collect();
        let select = |mask: usize| {
            let selected = values.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1);
            digest_values(selected.map(|(_, digest)| *digest).collect(), compute_digest)
        };
        (1..1 << values.len()).map(select).collect()
    }

    /// Whether each compared argument has the same name and value in both.
    pub fn is_same_action(&self, other: &Self) -> bool {
        self.digest == other.digest
            && self.fingerprint.iter().all(|(name, argument)| {
                !self.is_compared(name, argument)
                    || other
                        .fingerprint
                        .get(name)
                        .is_some_and(|other| other.digest == argument.digest)
            })
    }

    fn is_compared(&self, name: &String, argument: &ArgumentDigest) -> bool {
        self.declared_names.as_ref().map_or(!argument.is_free_text, |names| names.contains(name))
    }

    pub fn has_declared_names(&self) -> bool {
        self.declared_names.is_some()
    }

    /// `subset_digests` is from `list_subset_digests`; it is read only if arguments have changed.
    pub fn is_repeat_of(
        &self,
        earlier: &Execution,
        change: SchemaChange,
        subset_digests: &BTreeSet<String>,
    ) -> bool {
        // A model adds and omits optional arguments as readily as it rewords a reason.
        let has_all_names = |left: &Fingerprint, right: &Fingerprint| {
            right.iter().all(|(name, argument)| argument.is_free_text || left.contains_key(name))
        };
        let ignores_omitted = self.has_amount
            && (has_all_names(&self.fingerprint, &earlier.fingerprint)
                || has_all_names(&earlier.fingerprint, &self.fingerprint));
        let matches_argument = |name: &String| {
            let (own, other) = (self.fingerprint.get(name), earlier.fingerprint.get(name));
            let is_ignored = !self.has_declared_names()
                && (own.into_iter().chain(other).any(|argument| argument.is_free_text)
                    || (ignores_omitted && (own.is_none() || other.is_none()))
                    || (own.is_none() && change == SchemaChange::Arguments));
            let is_under_another_name = || {
                own.is_some_and(|own| {
                    earlier.fingerprint.values().any(|other| other.digest == own.digest)
                })
            };
            is_ignored
                || own.map(|own| &own.digest) == other.map(|other| &other.digest)
                || (change != SchemaChange::None && is_under_another_name())
        };
        let matches_all = match &self.declared_names {
            Some(names) => names.iter().all(matches_argument),
            None => self.fingerprint.keys().chain(earlier.fingerprint.keys()).all(matches_argument),
        };
        // The earlier call had no value for an argument that is new, so it is judged by its own identity.
        let has_earlier_identity =
            || earlier.identity.as_ref().is_some_and(|digest| subset_digests.contains(digest));
        matches_all
            || (change != SchemaChange::None && earlier.identity.as_ref() == Some(&self.digest))
            || (change == SchemaChange::Arguments && has_earlier_identity())
    }
}

/// The fingerprint of a call whose tool is not known.
pub fn fingerprint_arguments(args: &Value, compute_digest: &dyn Fn(&str) -> String) -> Fingerprint {
    digest_arguments(args, has_amount("", args), compute_digest)
}

fn digest_arguments(
    args: &Value,
    has_amount: bool,
    compute_digest: &dyn Fn(&str) -> String,
) -> Fingerprint {
    let arguments = args.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let digest_argument = |(name, value): (&String, &Value)| {
        let digest = compute_digest(&canonicalize_value(value, has_amount));
        (
            name.clone(),
            ArgumentDigest { digest, is_free_text: has_amount && is_free_text(name, value) },
        )
    };
    arguments.map(digest_argument).collect()
}

fn digest_values(mut digests: Vec<&str>, compute_digest: &dyn Fn(&str) -> String) -> String {
    digests.sort_unstable();
    compute_digest(&format!("identity {}", digests.join(" ")))
}

/// Without spelling, order, names or wrappers around a single value. A scalar's form equals that
/// of a limit's bucket. Stored digests are made from this, so it must not change.
fn canonicalize_value(value: &Value, omits_free_text: bool) -> String {
    let items: Vec<_> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => {
            let is_omitted = |name, value: &Value| {
                value.is_null() || (omits_free_text && is_free_text(name, value))
            };
            members
                .iter()
                .filter(|(name, value)| !is_omitted(name, value))
                .map(|(_, value)| value)
                .collect()
        }
        scalar => return Val::from(scalar).folded().to_string(),
    };
    let mut forms: Vec<_> =
        items.into_iter().map(|item| canonicalize_value(item, omits_free_text)).collect();
    forms.sort_unstable();
    if forms.len() == 1 { forms.concat() } else { format!("[{}]", forms.join(",")) }
}

/// Splits `snake_case`, `kebab-case` and `camelCase`.
fn split_name(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (vec![String::new()], ' ');
    for character in name.chars() {
        if !character.is_alphabetic() || (character.is_uppercase() && previous.is_lowercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphabetic()) {
            word.extend(character.to_lowercase());
        }
        previous = character;
    }
    words.retain(|word| !word.is_empty());
    words
}

fn has_word(name: &str, vocabulary: &[&str]) -> bool {
    split_name(name).iter().any(|word| vocabulary.contains(&word.as_str()))
}

pub(super) fn is_amount_name(name: &str) -> bool {
    has_word(name, AMOUNT_WORDS) && !has_word(name, &["id", "number"])
}

fn has_amount(name: &str, value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() || is_amount_name(name),
        Value::String(text) => {
            text.len() < 40 && plain_number(text.trim()).is_some() && is_amount_name(name)
        }
        Value::Array(items) => items.iter().any(|item| has_amount(name, item)),
        Value::Object(members) => members.iter().any(|(name, value)| has_amount(name, value)),
        Value::Null | Value::Bool(_) => false,
    }
}

fn is_free_text(name: &str, value: &Value) -> bool {
    let text = match value {
        Value::String(text) => text,
        Value::Array(items) => {
            return !items.is_empty() && items.iter().all(|item| is_free_text(name, item));
        }
        _ => return false,
    };
    // Chinese and Japanese have no spaces between words.
    let has_several_words = text.trim().contains(|c: char| c.is_whitespace() || c >= '\u{2e80}');
    (has_word(name, FREE_TEXT_WORDS) && !has_word(name, &["id"]))
        || (has_several_words && !has_word(name, IDENTIFIER_WORDS))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::{CallIdentity, Execution, SchemaChange, Value};

    /// `names` is the tool's `identity`, separated by spaces; empty for none.
    fn create_identity(args: &Value, names: &str) -> CallIdentity {
        let names: Vec<_> = names.split_whitespace().map(String::from).collect();
        CallIdentity::new(args, Some(&*names).filter(|names| !names.is_empty()), false, &|text| {
            text.into()
        })
    }

    fn is_repeat(
        (earlier_args, earlier_names): (Value, &str),
        (args, names): (Value, &str),
        change: SchemaChange,
    ) -> bool {
        let CallIdentity { fingerprint, digest, .. } =
            create_identity(&earlier_args, earlier_names);
        let execution = Execution {
            call: "earlier".into(),
            attempt: 1,
            started: Timestamp::UNIX_EPOCH,
            fingerprint,
            identity: Some(digest),
            charges: [].into(),
        };
        let identity = create_identity(&args, names);
        identity.is_repeat_of(
            &execution,
            change,
            &identity.list_subset_digests(&|text| text.into()),
        )
    }

    #[test]
    fn free_text_is_ignored_only_beside_an_amount_and_with_no_identity() {
        let pay = |why: &str| json!({"invoice": "I-7", "totalCents": 900, "context": why});
        assert!(is_repeat((pay("late parcel"), ""), (pay("it came late"), ""), SchemaChange::None));
        assert!(is_repeat((pay("late parcel"), ""), (pay("late"), ""), SchemaChange::None));
        assert!(is_repeat((pay("迟到"), ""), (pay("包裹迟到了"), ""), SchemaChange::None));
        assert!(!is_repeat((pay("a b"), "context"), (pay("c d"), "context"), SchemaChange::None));
        let lines = |note: &str| json!({"lines": [{"sku": "K", "price": 5, "note": note}]});
        assert!(is_repeat((lines("x"), ""), (lines("y"), ""), SchemaChange::None));
        let list = |reason: &str| json!({"invoice": "I-7", "amount": 5, "reasons": [reason]});
        assert!(is_repeat(
            (list("it came late"), ""),
            (list("late parcel"), ""),
            SchemaChange::None
        ));
        let send = |text: &str| json!({"ticket": 12, "text": text});
        assert!(!is_repeat(
            (send("Hello there"), ""),
            (send("Goodbye now"), ""),
            SchemaChange::None
        ));
        let transfer = |payee: &str| json!({"payee": payee, "amount": 5});
        assert!(!is_repeat(
            (transfer("North Ltd"), ""),
            (transfer("South Ltd"), ""),
            SchemaChange::None
        ));
    }

    #[test]
    fn an_optional_argument_hides_no_repeat() {
        let short = || (json!({"invoice": "I-7", "amount": 5}), "");
        let long =
            |currency: &str| (json!({"invoice": "I-7", "amount": 5, "currency": currency}), "");
        assert!(is_repeat(short(), long("EUR"), SchemaChange::None));
        assert!(is_repeat(long("EUR"), short(), SchemaChange::None));
        assert!(!is_repeat(long("EUR"), long("CHF"), SchemaChange::None));
        assert!(!is_repeat(
            short(),
            (json!({"order": "O-1", "amount": 5}), ""),
            SchemaChange::None
        ));
    }

    #[test]
    fn swapped_arguments_are_another_action() {
        let transfer =
            |from: &str, to: &str| create_identity(&json!({"from": from, "to": to}), "from to");
        assert!(transfer("A", "B").is_same_action(&transfer("a", "b")));
        assert!(!transfer("A", "B").is_same_action(&transfer("B", "A")));
    }

    #[test]
    fn names_matter_until_the_schema_changes() {
        let earlier = || (json!({"from": "A", "to": "B", "amount": 5}), "from to");
        assert!(!is_repeat(
            earlier(),
            (json!({"from": "B", "to": "A", "amount": 5}), "from to"),
            SchemaChange::None
        ));
        assert!(is_repeat(
            earlier(),
            (json!({"source": "a", "to": "B", "amount": 9}), "to source"),
            SchemaChange::Arguments
        ));
        assert!(is_repeat(
            earlier(),
            (json!({"route": {"id": "A"}, "to": "B"}), "route to"),
            SchemaChange::Arguments
        ));
        assert!(!is_repeat(
            earlier(),
            (json!({"source": "C", "to": "B", "amount": 5}), "to source"),
            SchemaChange::Arguments
        ));
    }

    #[test]
    fn an_argument_that_the_earlier_call_lacked_hides_no_repeat() {
        let earlier = || (json!({"order": "A", "amount": 5}), "order");
        let later = |order: &str| {
            (json!({"number": order, "currency": "EUR", "amount": 5}), "number currency")
        };
        assert!(is_repeat(earlier(), later("A"), SchemaChange::Arguments));
        assert!(!is_repeat(earlier(), later("B"), SchemaChange::Arguments));
        assert!(!is_repeat(
            earlier(),
            (json!({"order": "A", "amount": 6}), "order amount"),
            SchemaChange::Identity
        ));
    }
}

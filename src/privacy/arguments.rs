//! What a tool's arguments may hold: which masked values need no approval, and which words are
//! certainly not personal.

use serde_json::Value;

use super::{
    kind, placeholder,
    structure::{Role, classify_key, get_field_kind},
};

/// Accepts every kind.
const ANY_KIND: &str = "*";
/// Arguments that usually hold a person's own words.
const FREE_TEXT_ARGUMENTS: &[&str] = &[
    "query",
    "q",
    "search",
    "term",
    "text",
    "message",
    "body",
    "content",
    "note",
    "comment",
    "reply",
    "reason",
    "subject",
    "description",
    "keyword",
];

/// Whether a tool's `takes` covers `kind`. A value has the kind under which it was first found, so
/// a sensitive field and the built-in kind that it holds, such as `last_name` and `name`, cover
/// each other.
pub fn is_kind_taken(takes: &[String], kind: &str) -> bool {
    takes.iter().filter_map(|taken| taken.rsplit('.').next()).any(|taken| {
        taken == ANY_KIND
            || taken.eq_ignore_ascii_case(kind)
            || get_field_kind(taken) == Some(kind)
            || get_field_kind(kind) == Some(taken)
    })
}

/// The kinds that the arguments in `input_schema` are named after and that `takes` does not cover.
pub fn find_missing_takes(input_schema: &Value, takes: &[String]) -> Vec<&'static str> {
    let mut kinds = Vec::new();
    for (name, schema) in input_schema["properties"].as_object().into_iter().flatten() {
        let is_free_string = schema["type"] == "string"
            && ["enum", "const", "pattern", "format"].iter().all(|key| schema.get(key).is_none());
        let own_kind = match classify_key(name) {
            Role::Personal(kind) => Some(kind),
            Role::Name | Role::Person if is_free_string => Some(kind::NAME),
            _ if is_free_string
                && takes.is_empty()
                && FREE_TEXT_ARGUMENTS.contains(&name.as_str()) =>
            {
                Some(kind::NAME)
            }
            _ => None,
        };
        let nested = [schema, &schema["items"]].map(|schema| find_missing_takes(schema, takes));
        for kind in own_kind.into_iter().chain(nested.into_iter().flatten()) {
            if !kinds.contains(&kind) && !is_kind_taken(takes, kind) {
                kinds.push(kind);
            }
        }
    }
    kinds
}

/// Whether `word`, the value of the argument `name`, is an id, a date, an amount, a currency or a
/// placeholder. Any other word may be a name that masking did not recognize.
pub fn is_business_reference(name: &str, word: &str) -> bool {
    if placeholder::candidates(word).next() == Some(0..word.len()) {
        return true;
    }
    let (role, lower_name) = (classify_key(name), name.to_lowercase());
    if matches!(role, Role::Personal(_) | Role::Name)
        || FREE_TEXT_ARGUMENTS.contains(&lower_name.as_str())
    {
        return false;
    }
    // The id of a person may be a user name.
    let is_record_id = lower_name
        .trim_end_matches('s')
        .strip_suffix("id")
        .is_some_and(|owner| classify_key(owner) != Role::Person);
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    has_digit && (is_record_id || !word.contains(char::is_lowercase))
        || lower_name.ends_with("currency")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_and_its_built_in_kind_cover_each_other() {
        let is_taken = |taken: &str, kind| is_kind_taken(&[taken.into()], kind);
        assert!(is_taken("*", "card"));
        assert!(is_taken("customer_name", "name") && is_taken("name", "last_name"));
        assert!(is_taken("locker.phrase", "phrase"));
        assert!(!is_taken("first_name", "last_name") && !is_taken("email", "address"));
    }

    #[test]
    fn missing_kinds_are_inferred_from_argument_names() {
        let string = json!({"type": "string"});
        let schema = json!({"properties": {
            "order_id": string, "email": string, "to": {"properties": {"zip": string, "last_name": string}},
        }});
        assert_eq!(find_missing_takes(&schema, &["email".into()]), ["address", "name"]);
        assert_eq!(find_missing_takes(&schema, &["*".into()]), [] as [&str; 0]);
    }
}

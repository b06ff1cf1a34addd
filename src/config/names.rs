//! Names and globs.

use serde_json::Value;

/// A hint for a name that is not among `known`: the nearest one, or else the choice.
pub fn did_you_mean(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const LISTED: usize = 30;
    let known: Vec<_> = known.into_iter().collect();
    if let Some(near) = nearest(name, known.iter().map(AsRef::as_ref)) {
        return format!("did you mean `{near}`?");
    }
    let listed: Vec<_> =
        known.iter().take(LISTED).map(|name| format!("`{}`", name.as_ref())).collect();
    match known.len() {
        0 => "none is declared".into(),
        1..=LISTED => format!("choose from {}", listed.join(", ")),
        _ => format!("choose from {} and others", listed.join(", ")),
    }
}

/// The known name that `name` is probably a slip for.
pub(super) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let distance = |known: &str| {
        let known = known.to_lowercase();
        let edits = strsim::osa_distance(&name, &known);
        let shortened = name.len() >= 4 && known.starts_with(&format!("{name}_"));
        (shortened || edits <= name.len().max(known.len()).div_ceil(4)).then_some(edits)
    };
    known
        .into_iter()
        .filter_map(|known| Some((distance(known)?, known)))
        .min()
        .map(|(_, known)| known)
}

/// Whether a name or glob could match a tool of `server`, whose tools are named `SERVER__TOOL`.
pub fn may_match_server(glob: &str, server: &str) -> bool {
    let mut glob = glob.chars();
    for wanted in server.chars().chain("__".chars()) {
        match glob.next() {
            Some('*') => return true,
            Some(found) if found == wanted || found == '?' => {}
            _ => return false,
        }
    }
    glob.next().is_some()
}

/// Whether the API takes it in a tool's name.
pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The names and schemas of the properties that a JSON Schema declares, in any of its branches.
pub fn properties(schema: &Value) -> Vec<(&str, &Value)> {
    let own = schema["properties"].as_object().into_iter().flatten();
    let branches =
        ["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    own.map(|(name, schema)| (name.as_str(), schema)).chain(branches.flat_map(properties)).collect()
}

pub fn argument_names(schema: &Value) -> impl Iterator<Item = &str> + Clone {
    properties(schema).into_iter().map(|(name, _)| name)
}

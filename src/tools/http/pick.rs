//! The part of a JSON response that the model needs. Values are moved as text, so every number
//! keeps its digits.

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

pub const HINT: &str = "write a path such as `data.items[0].name` or `items[*].{id, status}`";

#[derive(Clone, Debug)]
pub struct Pick {
    source: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    /// A field of an object, or an index into an array.
    Key(String),
    Each,
    /// Only these fields of an object. Always the last step.
    Fields(Vec<String>),
}

impl Pick {
    /// Reads a dotted path, or a JSON Pointer for names that hold dots or brackets.
    pub fn parse(source: &str) -> Result<Self, String> {
        let steps = match source.strip_prefix('/') {
            Some(pointer) => Some(
                (pointer.split('/'))
                    .map(|key| Step::Key(key.replace("~1", "/").replace("~0", "~")))
                    .collect(),
            ),
            None => dotted(source.trim()),
        };
        let steps = steps.ok_or_else(|| format!("`{source}` is not a path"))?;
        Ok(Self { source: source.into(), steps })
    }

    /// The error names only keys, since what was not picked is not meant for the model.
    pub fn apply(&self, text: &str) -> Result<String, String> {
        let json: &RawValue = serde_json::from_str(text)
            .map_err(|_| format!("the response is not JSON, so it has no `{}`", self.source))?;
        let picked = walk(json, &self.steps).ok_or_else(|| {
            let keys: Vec<_> = fields(json).unwrap_or_default().into_keys().collect();
            format!("the response has no `{}` (its keys: {})", self.source, keys.join(", "))
        })?;
        Ok(picked.get().into())
    }
}

fn dotted(source: &str) -> Option<Vec<Step>> {
    let (path, last) = match source.split_once('{') {
        Some((path, names)) => {
            let names = names.strip_suffix('}')?.split(',').map(|name| name.trim().to_owned());
            (path.trim_end_matches('.'), Some(Step::Fields(names.collect())))
        }
        None => (source, None),
    };
    let path = path.strip_prefix("$.").or(path.strip_prefix('.')).unwrap_or(path);
    let mut steps = Vec::new();
    for part in path.split('.').filter(|_| !path.is_empty()) {
        let mut keys = part.split('[');
        let name = keys.next().filter(|name| !name.is_empty() || part.is_empty());
        for key in name.map(Some).into_iter().chain(keys.map(|key| key.strip_suffix(']'))) {
            steps.push(match key? {
                "" if part.is_empty() => return None,
                "*" | "" => Step::Each,
                key => Step::Key(key.into()),
            });
        }
    }
    steps.extend(last);
    let is_name = |name: &String| !name.is_empty() && !name.contains(['.', '[', ']', '{', '}']);
    let is_valid = |step: &Step| match step {
        Step::Key(name) => is_name(name),
        Step::Each => true,
        Step::Fields(names) => names.iter().all(is_name),
    };
    (!steps.is_empty() && steps.iter().all(is_valid)).then_some(steps)
}

fn walk(json: &RawValue, steps: &[Step]) -> Option<Box<RawValue>> {
    let Some((step, rest)) = steps.split_first() else { return Some(json.to_owned()) };
    match step {
        Step::Key(key) => match fields(json) {
            Some(fields) => walk(fields.get(key)?, rest),
            None => walk(items(json)?.get(key.parse::<usize>().ok()?)?, rest),
        },
        // An item that lacks the rest of the path becomes null, so the count stays true.
        Step::Each => {
            let picked: Vec<_> = items(json)?.into_iter().map(|item| walk(item, rest)).collect();
            to_raw_value(&picked).ok()
        }
        Step::Fields(names) => {
            let mut fields = fields(json)?;
            fields.retain(|name, _| names.contains(name));
            to_raw_value(&fields).ok().filter(|_| !fields.is_empty())
        }
    }
}

fn fields(json: &RawValue) -> Option<IndexMap<String, &RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn items(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

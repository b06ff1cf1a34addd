//! Lists a document's operations and names their tools.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    document::{Document, iter_fields},
    prose::shorten_text,
};
use crate::text::first_chars;

const METHODS: [&str; 9] =
    ["get", "head", "post", "put", "patch", "delete", "options", "trace", "query"];
const MAX_OPERATION_COUNT: usize = 100_000;
pub const MAX_NAME_LENGTH: usize = 64;

pub struct Operation<'a> {
    /// The `operationId`, or else `tool_name`.
    pub id: String,
    /// Unique in the document, so it does not depend on which operations are imported.
    pub tool_name: String,
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    pub(super) path_item: &'a Value,
    pub(super) definition: &'a Value,
}

impl Operation<'_> {
    pub fn get_summary(&self) -> String {
        let texts = ["summary", "description"].map(|key| shorten_text(&self.definition[key], 120));
        texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
    }

    pub fn is_low_risk(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }
}

/// Returns the operations, and a message for each path that cannot be resolved.
pub fn list_operations(document: &Document) -> Result<(Vec<Operation<'_>>, Vec<String>), String> {
    let (mut operations, mut errors, mut names) = (vec![], vec![], UniqueNames::default());
    for (path, item) in iter_fields(&document.root["paths"]).filter(|it| !it.0.starts_with("x-")) {
        let path_item = match document.resolve_reference(item) {
            Ok(path_item) => path_item,
            Err(cause) => {
                errors.push(format!("the operations of {path} are missing: {cause}"));
                continue;
            }
        };
        let standard = METHODS.into_iter().filter_map(|it| Some((it, path_item.get(it)?)));
        let additional = iter_fields(&path_item["additionalOperations"]);
        for (method, definition) in standard.chain(additional.map(|(key, it)| (key.as_str(), it))) {
            let id = definition["operationId"].as_str().map(|id| first_chars(id, 500));
            let name = id.map(sanitize_name).filter(|name| !name.is_empty());
            let tool_name = names
                .reserve_name(name.unwrap_or_else(|| sanitize_name(&format!("{method} {path}"))));
            let id = id.map_or_else(|| tool_name.clone(), String::from);
            let method = first_chars(method, MAX_NAME_LENGTH).to_uppercase();
            operations.push(Operation { id, tool_name, method, path, path_item, definition });
            if operations.len() > MAX_OPERATION_COUNT {
                return Err("it has over 100,000 operations".into());
            }
        }
    }
    Ok((operations, errors))
}

/// Replaces each run of characters that a tool's name cannot contain with one underscore.
pub fn sanitize_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Maps each name in use to its last numeric suffix.
#[derive(Clone, Default)]
pub struct UniqueNames(HashMap<String, usize>);

impl UniqueNames {
    pub fn contains_name(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Truncates an ASCII `name` to `MAX_NAME_LENGTH`, and appends a number if it is in use.
    pub fn reserve_name(&mut self, mut name: String) -> String {
        name.truncate(MAX_NAME_LENGTH);
        let mut unique = name.clone();
        while self.contains_name(&unique) {
            let number = self.0.entry(name.clone()).or_default();
            *number += 1;
            let suffix = format!("_{number}");
            unique = format!("{}{suffix}", first_chars(&name, MAX_NAME_LENGTH - suffix.len()));
        }
        self.0.insert(unique.clone(), 1);
        unique
    }
}

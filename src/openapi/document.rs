//! Parses a document and resolves its references.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use crate::{json_size::exceeds_value_count, text::first_chars};

pub const MAX_DOCUMENT_BYTES: usize = 100_000_000;
/// serde_json's own limit, applied to YAML too.
const MAX_DEPTH: usize = 128;
const MAX_JSON_VALUE_COUNT: usize = 2_500_000;
/// A key or a scalar is one event, and a sequence or a mapping is two.
const MAX_YAML_EVENT_COUNT: usize = 2 * MAX_JSON_VALUE_COUNT;
const MAX_REFERENCE_CHAIN: usize = 32;

pub struct Document {
    pub(super) root: Value,
}

impl Document {
    pub fn parse_document(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err("it is over 100 MB".into());
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err("it is not UTF-8 text".into());
        }
        let root: Value = if text.trim_start().starts_with('{') {
            if exceeds_value_count(&text, MAX_JSON_VALUE_COUNT) {
                return Err(
                    "it has over 2.5 million values; remove the paths that you do not need".into(),
                );
            }
            serde_json::from_str(&text).map_err(|error| format!("it is not valid JSON: {error}"))?
        } else {
            parse_yaml(&text).map_err(|error| format!("it is not valid YAML: {error}"))?
        };
        // An unquoted version in YAML is a number.
        let has_version = |key: &str, major: char| {
            root[key].to_string().trim_start_matches('"').starts_with(major)
        };
        if !has_version("openapi", '3') && !has_version("swagger", '2') {
            return Err("it has neither `openapi: 3.x` nor `swagger: 2.0` at its top level".into());
        }
        Ok(Self { root })
    }

    pub(super) fn is_swagger(&self) -> bool {
        self.root.get("openapi").is_none()
    }

    /// Follows `$ref` until it reaches a value that has none.
    pub(super) fn resolve_reference<'a>(
        &'a self,
        mut value: &'a Value,
    ) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCE_CHAIN {
            match value["$ref"].as_str() {
                Some(reference) => value = self.find_target(reference)?,
                None => return Ok(value),
            }
        }
        Err("a chain of `$ref` is circular".into())
    }

    pub(super) fn find_target(&self, reference: &str) -> Result<&Value, String> {
        let excerpt = first_chars(reference, 200);
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!(
                "`$ref` names another file ({excerpt}); bundle the specification into one file"
            ));
        };
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| format!("`$ref` names {excerpt}, which does not exist"))
    }
}

/// The crate's default limits on alias expansion stay in force.
fn parse_yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: MAX_YAML_EVENT_COUNT,
            max_nodes: MAX_YAML_EVENT_COUNT,
            max_total_scalar_bytes: MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // Otherwise the country code NO is false, and the code 007 is 7.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
}

/// The items of an array, or none.
pub fn iter_items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// The fields of an object, or none.
pub fn iter_fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

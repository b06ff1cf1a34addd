//! Reading a tool result field by field, and deciding what it proves.

use std::{collections::HashMap, fmt};

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD_INDIFFERENT},
};
use regex::RegexSet;
use serde_json::{Value, value::RawValue};

use crate::{
    config::McpServer,
    tools::{Outcome, Part, binary::create_binary_part, schema::Checker},
};

/// The errors that the configuration declares to mean "nothing was done".
#[derive(Debug)]
pub struct Refusals {
    codes: Vec<i64>,
    patterns: RegexSet,
}

impl Refusals {
    pub fn new(server: &McpServer) -> Result<Self, regex::Error> {
        let patterns = RegexSet::new(&server.refusal_errors)?;
        Ok(Self { codes: server.refusal_codes.clone(), patterns })
    }

    pub fn has_code(&self, code: i32) -> bool {
        self.codes.contains(&code.into())
    }
}

/// A tool's `outputSchema`, compiled on first use.
pub struct OutputSchema {
    schema: Value,
    checker: Checker,
}

impl fmt::Debug for OutputSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.fmt(f)
    }
}

pub struct CallResult {
    value: Value,
    /// `structuredContent` as written, since a `Value` rounds long numbers.
    structured_json: Option<String>,
}

impl CallResult {
    pub fn parse_json(json: &str) -> Self {
        let fields = serde_json::from_str::<HashMap<String, &RawValue>>(json).unwrap_or_default();
        let structured_json = fields.get("structuredContent").map(|raw| raw.get());
        Self {
            value: serde_json::from_str(json).unwrap_or_default(),
            structured_json: structured_json.filter(|json| *json != "null").map(Into::into),
        }
    }

    pub fn get_input_required(&self) -> Option<&Value> {
        (self.value["resultType"] == "input_required").then_some(&self.value)
    }

    /// `has_refused_input`: the server did not get an answer that it asked for.
    pub fn into_outcome(
        self,
        refusals: &Refusals,
        output_schema: Option<&OutputSchema>,
        has_refused_input: bool,
    ) -> Outcome {
        let mut parts = self.collect_parts();
        let Value::Object(result) = &self.value else {
            return Outcome::Done(parts);
        };
        let get_field = |name| result.get(name).filter(|value| !value.is_null());
        let is_error = get_field("isError")
            .is_some_and(|flag| *flag != false && *flag != "false" && *flag != 0);
        let other_type = get_field("resultType").filter(|kind| *kind != "complete");
        if !is_error && other_type.is_none() && !has_refused_input {
            let structured = get_field("structuredContent");
            let mismatch = output_schema.and_then(|it| it.describe_mismatch(structured));
            parts.extend(mismatch.map(Part::Text));
            return Outcome::Done(parts);
        }

        let texts = parts.into_iter().filter_map(|part| match part {
            Part::Text(text) => Some(text),
            Part::Json(json) => Some(json.to_string()),
            Part::Image { .. } => None,
        });
        let text = texts.collect::<Vec<_>>().join("\n");
        if let Some(kind) = other_type {
            Outcome::Unknown(format!("The result has the unsupported type {kind}. {text}"))
        } else if !text.trim().is_empty() && refusals.patterns.is_match(&text) {
            Outcome::Failed(text)
        } else if !is_error {
            Outcome::Unknown(format!("The server's question was not accepted. It answered: {text}"))
        } else if text.trim().is_empty() {
            Outcome::Unknown("The server reported an error and gave no reason.".into())
        } else {
            Outcome::Unknown(text)
        }
    }

    fn collect_parts(&self) -> Vec<Part> {
        let mut parts = match (&self.value, self.value.get("content")) {
            (_, Some(Value::Array(blocks))) => {
                blocks.iter().filter(|block| !block.is_null()).map(convert_block).collect()
            }
            (_, Some(block)) if !block.is_null() => vec![convert_block(block)],
            (Value::Null, _) => Vec::new(),
            // A result that has no `content` may have its data in fields of its own.
            (Value::Object(fields), _) => {
                let standard = ["_meta", "content", "isError", "resultType", "structuredContent"];
                let mut fields = fields.clone();
                fields.retain(|name, _| !standard.contains(&name.as_str()));
                (!fields.is_empty()).then(|| Part::Json(fields.into())).into_iter().collect()
            }
            (other, _) => vec![convert_block(other)],
        };
        // Servers usually repeat the structured content as text.
        if let Some(json) = &self.structured_json
            && !is_repeated_in(&self.value["structuredContent"], &parts)
        {
            parts.push(Part::Text(json.clone()));
        }
        parts
    }
}

impl OutputSchema {
    pub fn new(schema: &Value) -> Option<Self> {
        schema.is_object().then(|| Self { schema: schema.clone(), checker: Checker::default() })
    }

    fn describe_mismatch(&self, structured: Option<&Value>) -> Option<String> {
        let validator = self.checker.compile(&self.schema).ok()?;
        let reason = match structured {
            None => "it has no structured content".into(),
            // The value may be personal data that is masked only within its field.
            Some(value) => {
                let error = validator.validate(value).err()?;
                format!("at `{}`, {}", error.instance_path(), error.masked_with("the value"))
            }
        };
        Some(format!("[The result does not match the tool's outputSchema: {reason}.]"))
    }
}

/// Goes by the fields that a block has, so a wrong or unknown `type` loses nothing.
fn convert_block(block: &Value) -> Part {
    let content = block.get("resource").filter(|resource| resource.is_object()).unwrap_or(block);
    let is_media = block["type"] == "image" || block["type"] == "audio";
    let data = content["data"].as_str().filter(|_| is_media || content["mimeType"].is_string());
    if let Some(text) = content["text"].as_str().or(block.as_str()) {
        Part::Text(text.into())
    } else if let Some(data) = data.or(content["blob"].as_str()) {
        let media_type = content["mimeType"].as_str().unwrap_or("binary");
        match decode_base64(data) {
            Some(bytes) => create_binary_part(&bytes, media_type),
            None => Part::Text(format!("[{media_type} content was left out: it is not base64]")),
        }
    } else {
        Part::Json(content.get("text").filter(|text| !text.is_null()).unwrap_or(block).clone())
    }
}

/// Accepts a `data:` URL, line breaks, missing padding and the URL-safe alphabet.
fn decode_base64(data: &str) -> Option<Vec<u8>> {
    let data = data.rsplit_once(";base64,").map_or(data, |(_, data)| data);
    let characters =
        data.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        });
    let engine = GeneralPurpose::new(&alphabet::STANDARD, PAD_INDIFFERENT);
    engine.decode(characters.collect::<Vec<_>>()).ok()
}

/// Whether the text blocks already hold `structured`: whole, or under the one key that SDKs wrap a
/// plain value in, or as a list with one block for each item.
fn is_repeated_in(structured: &Value, parts: &[Part]) -> bool {
    let is_equal = |part: &Part, value: &Value| {
        matches!(part, Part::Text(text) if value == text
            || serde_json::from_str::<Value>(text).is_ok_and(|json| json == *value))
    };
    let wrapper = structured.as_object().filter(|fields| fields.len() == 1);
    let inner = wrapper.and_then(|fields| fields.get("result").or(fields.get("content")));
    [Some(structured), inner].into_iter().flatten().any(|value| {
        let items =
            value.as_array().filter(|items| !items.is_empty() && items.len() == parts.len());
        parts.iter().any(|part| is_equal(part, value))
            || items.is_some_and(|items| parts.iter().zip(items).all(|(a, b)| is_equal(a, b)))
    })
}

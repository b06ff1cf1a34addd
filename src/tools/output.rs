//! What every outcome goes through on its way out: secrets are removed, then the size is capped.

use std::{borrow::Cow, sync::Arc};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    cut,
    document::has_too_many_values,
    outcome::{Outcome, Part},
    worker::{LARGE_BYTES, off_thread_if_large},
};
use crate::{
    config::{Config, Secrets},
    privacy::is_json,
};

/// Errors explain themselves, however low the cap on results.
const MIN_ERROR_BYTES: usize = 2000;

pub async fn finish(outcome: Outcome, max_bytes: usize, config: Arc<Config>) -> Outcome {
    let size = match &outcome {
        Outcome::Done(parts) => parts.iter().map(estimate_size).sum(),
        Outcome::Failed(why) | Outcome::Unknown(why) => why.len(),
    };
    off_thread_if_large(size, move || match outcome {
        Outcome::Done(parts) => Outcome::Done(prepare_result(parts, max_bytes, &config)),
        Outcome::Failed(why) => Outcome::Failed(error(&why, max_bytes, &config.secrets)),
        Outcome::Unknown(why) => Outcome::Unknown(error(&why, max_bytes, &config.secrets)),
    })
    .await
}

pub fn estimate_size(part: &Part) -> usize {
    match part {
        Part::Text(text) => text.len(),
        // Measuring it would be most of the work.
        Part::Json(_) => LARGE_BYTES + 1,
        Part::Image { .. } => 0,
    }
}

fn error(why: &str, max_bytes: usize, secrets: &Secrets) -> String {
    cut::both_ends(secrets.redact(why).trim_end(), max_bytes.max(MIN_ERROR_BYTES)).into_owned()
}

/// A part that is free of secrets, and not yet capped.
enum Clean {
    Text(String),
    /// An object or array without white space, and as the tool wrote it if that holds no secret.
    Json {
        compact: String,
        written: Option<String>,
    },
    Image(Part),
}

fn prepare_result(parts: Vec<Part>, max_bytes: usize, config: &Config) -> Vec<Part> {
    let parts: Vec<_> = parts.into_iter().map(|part| sanitize_part(part, config)).collect();
    let sizes: Vec<_> = parts.iter().map(Clean::size).collect();
    let shares = cut::shares(&sizes, max_bytes);
    let mut capped: Vec<_> =
        parts.into_iter().zip(shares).filter_map(|(part, share)| part.within(share?)).collect();

    let total: usize = sizes.iter().sum();
    if total > max_bytes {
        capped.push(Part::Text(format!(
            "[The result had {total} bytes and was cut to about {max_bytes}, the tool's \
             max_output_bytes. Ask for less at a time to see the rest.]"
        )));
    } else if capped.is_empty() {
        capped.push(Part::Text("(no output)".into()));
    }
    capped
}

fn sanitize_part(part: Part, config: &Config) -> Clean {
    let (secrets, max_image_bytes) = (&config.secrets, config.provider.get_max_image_bytes());
    let text = match part {
        Part::Text(text) => text,
        Part::Json(value) => value.to_string(),
        Part::Image { base64, .. } if base64.len() > max_image_bytes => {
            return Clean::Text(format!(
                "[An image was left out: it is over the API's limit of {} MB.]",
                max_image_bytes >> 20
            ));
        }
        image @ Part::Image { .. } => return Clean::Image(image),
    };
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if !is_json(text) {
        return Clean::Text(secrets.redact(text).into_owned());
    }
    let compact = compact(text);
    let redacted = secrets.redact(&compact);
    if redacted == compact {
        Clean::Json { compact, written: Some(text.into()) }
    } else if is_json(&redacted) {
        Clean::Json { compact: redacted.into_owned(), written: None }
    } else {
        Clean::Text(redacted.into_owned())
    }
}

impl Clean {
    fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Json { compact: text, .. } => text.len(),
            Self::Image(_) => 0,
        }
    }

    fn within(self, bytes: usize) -> Option<Part> {
        match self {
            Self::Text(text) if text.is_empty() => None,
            Self::Text(text) => Some(Part::Text(cut::text(&text, bytes).into_owned())),
            Self::Json { compact, written } => {
                let kept = cut::json(&compact, bytes);
                // A `Value` would turn 59.90 into 59.9, round a long id and drop a repeated key.
                let value = (!has_too_many_values(&kept))
                    .then(|| serde_json::from_str::<Value>(&kept).ok())
                    .flatten();
                let exact = value
                    .filter(|value| serde_json::to_string(value).is_ok_and(|again| again == kept));
                let text = || written.filter(|text| text.len() <= bytes).unwrap_or(kept.into());
                Some(exact.map_or_else(|| Part::Text(text()), Part::Json))
            }
            Self::Image(image) => Some(image),
        }
    }
}

/// Valid JSON without white space, its numbers untouched and its strings escaped in the one usual
/// way, so that no other way of escaping hides a secret.
fn compact(json: &str) -> String {
    let mut compact = String::with_capacity(json.len());
    let mut rest = json;
    loop {
        let (outside, quoted) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        compact.extend(outside.split_ascii_whitespace());
        let mut tokens = serde_json::Deserializer::from_str(quoted).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = tokens.next() else { return compact };
        let string;
        (string, rest) = quoted.split_at(tokens.byte_offset());
        compact.push_str(&respell(string));
    }
}

fn respell(string: &str) -> Cow<'_, str> {
    let decoded = string.contains('\\').then(|| serde_json::from_str::<Value>(string).ok());
    decoded.flatten().map_or(string.into(), |value| value.to_string().into())
}

//! Decompressing a response's body, and telling text from binary data.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use crate::tools::document::{MAX_VALUE_COUNT, has_too_many_values};

/// The limit applies both before and after decompression.
pub const MAX_BODY_MIB: usize = 16;
pub const MAX_BODY_BYTES: usize = MAX_BODY_MIB << 20;
/// The value of `Accept-Encoding`. Without that header, a server may use any coding.
pub const ACCEPTED_CODINGS: &str = "gzip, deflate";
/// The most content codings that may be applied in sequence.
const MAX_CODINGS: usize = 3;

pub enum Body {
    Empty,
    Text(String),
    Binary(Vec<u8>),
    TooLarge {
        /// Whether it starts as JSON or XML does, and so may have a field that reports an error.
        is_document: bool,
    },
    /// The reason, as a clause.
    Undecodable(String),
}

impl Body {
    /// `content_encoding` and `content_type` are the headers' values in lower case.
    pub fn decode_body(mut bytes: Vec<u8>, content_encoding: &str, content_type: &str) -> Self {
        let codings = content_encoding.rsplit(',').map(str::trim);
        let codings =
            codings.filter(|coding| !matches!(*coding, "" | "identity" | "none" | "utf-8"));
        for (index, coding) in codings.enumerate() {
            if bytes.is_empty() || bytes.len() > MAX_BODY_BYTES {
                break;
            }
            let Some(decoded) = decompress_body(&bytes, coding).filter(|_| index < MAX_CODINGS)
            else {
                let reason = format!("its Content-Encoding `{coding}` could not be decoded");
                return Self::Undecodable(reason);
            };
            bytes = decoded;
        }
        match bytes.len() {
            0 => Self::Empty,
            1..=MAX_BODY_BYTES => Self::decode_text(bytes, content_type),
            _ => {
                let start = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
                let is_document = matches!(start.trim_ascii_start(), [b'{' | b'[' | b'<', ..]);
                Self::TooLarge { is_document }
            }
        }
    }

    pub fn get_text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    fn decode_text(bytes: Vec<u8>, content_type: &str) -> Self {
        let encoding = content_type.split(';').find_map(|parameter| {
            let label = parameter.trim().strip_prefix("charset=")?.trim_matches('"');
            Encoding::for_label(label.as_bytes())
        });
        let (text, _, has_errors) = encoding.unwrap_or(UTF_8).decode(&bytes);
        let is_text_type = content_type.is_empty()
            || ["text/", "json", "xml", "urlencoded"]
                .iter()
                .any(|part| content_type.contains(part));
        if text.contains('\0') || text.starts_with("%PDF-") || (has_errors && !is_text_type) {
            Self::Binary(bytes)
        } else if has_too_many_values(&text) {
            Self::Undecodable(format!(
                "the response has over {MAX_VALUE_COUNT} values and was not read"
            ))
        } else {
            Self::Text(text.into_owned())
        }
    }
}

/// Stops one byte past `MAX_BODY_BYTES`.
fn decompress_body(bytes: &[u8], coding: &str) -> Option<Vec<u8>> {
    let read_to_limit = |decoder: &mut dyn Read| {
        let mut output = Vec::new();
        decoder.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut output).ok().map(|_| output)
    };
    match coding {
        "gzip" | "x-gzip" => read_to_limit(&mut MultiGzDecoder::new(bytes)),
        // RFC 9110, 8.4.1.2: some servers omit the zlib wrapper.
        "deflate" => read_to_limit(&mut ZlibDecoder::new(bytes))
            .or_else(|| read_to_limit(&mut DeflateDecoder::new(bytes))),
        _ => None,
    }
}

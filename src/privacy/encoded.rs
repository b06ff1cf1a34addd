//! Finds base64, quoted-printable and MIME encoded-word spans in a text, and decodes them.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use encoding_rs::{Encoding, UTF_8};

/// In characters. A shorter run is too short for an e-mail address or a phone number with context.
pub const MIN_BASE64_LENGTH: usize = 20;
/// A line of at least this length may be followed by more of the same base64 value.
const MIN_WRAPPED_LINE_LENGTH: usize = 40;
/// How far before a body its MIME headers are searched for, in bytes.
const MAX_HEADER_DISTANCE: usize = 600;
/// How far a quoted-printable body with no header extends around its syntax, in bytes.
const MAX_BODY_DISTANCE: usize = 2000;
const FILE_SIGNATURES: &[&[u8]] =
    &[b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"PK\x03\x04", b"\x1f\x8b\x08"];

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub enum Content {
    /// Text whose encoding a MIME header declares.
    Declared(String),
    /// Text that only appears to be encoded.
    Inferred(String),
    /// An image, a PDF or another binary file.
    File,
}

pub type Span = (Range<usize>, Content);

/// The base64 runs that decode to text or to a known file format.
pub fn find_base64(text: &str) -> Vec<Span> {
    let (bytes, mut spans, mut start) = (text.as_bytes(), Vec::new(), 0);
    while let Some(window) = bytes.get(start..start + MIN_BASE64_LENGTH) {
        if let Some(offset) = window.iter().rposition(|byte| !is_base64(*byte)) {
            start += offset + 1;
            continue;
        }
        let end = find_base64_end(bytes, start);
        spans.extend(decode_base64_span(text, start..end).map(|content| (start..end, content)));
        start = end;
    }
    spans
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

fn find_base64_end(bytes: &[u8], start: usize) -> usize {
    let find_run_end = |start: usize| {
        let end = start + bytes[start..].iter().take_while(|byte| is_base64(**byte)).count();
        end + bytes[end..].iter().take(2).take_while(|byte| **byte == b'=').count()
    };
    let (mut line_start, mut end) = (start, find_run_end(start));
    while end - line_start >= MIN_WRAPPED_LINE_LENGTH && bytes[end - 1] != b'=' {
        let ([b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..]) = &bytes[end..] else { break };
        line_start = bytes.len() - rest.len();
        let line_end = find_run_end(line_start);
        let is_whole_line = matches!(bytes[line_end..], [] | [b'\r' | b'\n', ..]);
        if line_end == line_start || rest.starts_with(b"--") || !is_whole_line {
            break;
        }
        end = line_end;
    }
    end
}

/// Maps a digit of the URL-safe alphabet to the standard one.
fn normalize_digit(byte: u8) -> Option<u8> {
    match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        _ => is_base64(byte).then_some(byte),
    }
}

fn decode_base64(encoded: &str) -> Option<Vec<u8>> {
    let mut digits: Vec<u8> = encoded.bytes().filter_map(normalize_digit).collect();
    // A value that was cut off may end with a digit that encodes no byte.
    digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
    BASE64.decode(digits).ok()
}

/// Rejects most ids without allocating, by their first six bytes.
fn has_plausible_start(encoded: &str) -> bool {
    let mut digits = [0; 8];
    for (digit, byte) in digits.iter_mut().zip(encoded.bytes()) {
        *digit = normalize_digit(byte).unwrap_or(b'A');
    }
    let mut bytes = [0; 6];
    BASE64.decode_slice(digits, &mut bytes).is_ok()
        && (FILE_SIGNATURES.iter().any(|signature| bytes[..3] == signature[..3])
            || str::from_utf8(&bytes).err().is_none_or(|error| error.error_len().is_none()))
}

fn decode_base64_span(text: &str, range: Range<usize>) -> Option<Content> {
    let before = &text[..range.start];
    let follows_blank_line = before.ends_with("\n\n") || before.ends_with("\n\r\n");
    if !follows_blank_line && !has_plausible_start(&text[range.clone()]) {
        return None;
    }
    let bytes = decode_base64(&text[range.clone()])?;
    if FILE_SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
        return Some(Content::File);
    }
    let headers = if follows_blank_line { get_headers(text, range.start) } else { String::new() };
    let is_declared = headers.contains("encoding: base64");
    if !is_declared && bytes.utf8_chunks().nth(1).is_some() {
        return None;
    }
    let decoded = decode_charset(&bytes, &headers);
    let is_text = !decoded.contains(|c: char| c.is_control() && !c.is_whitespace());
    match (is_text, is_declared) {
        (true, true) => Some(Content::Declared(decoded)),
        (true, false) => Some(Content::Inferred(decoded)),
        (false, _) => is_declared.then_some(Content::File),
    }
}

/// The lower-case block of lines that precedes the body at `body_start`.
fn get_headers(text: &str, body_start: usize) -> String {
    let start = text.floor_char_boundary(body_start.saturating_sub(MAX_HEADER_DISTANCE));
    let lines = text[start..body_start].trim_end().replace('\r', "").to_ascii_lowercase();
    lines.rsplit("\n\n").next().unwrap_or_default().into()
}

fn decode_charset(bytes: &[u8], headers: &str) -> String {
    let label = headers
        .rsplit_once("charset=")
        .and_then(|(_, rest)| rest.trim_start_matches('"').split(['"', ';', '\n', ' ']).next());
    let encoding = label.and_then(|label| Encoding::for_label(label.as_bytes()));
    encoding.unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

fn decode_quoted_printable(encoded: &str) -> Vec<u8> {
    let (mut decoded, mut rest) = (Vec::with_capacity(encoded.len()), encoded.as_bytes());
    loop {
        let mut byte = [0];
        rest = match rest {
            [] => return decoded,
            [b'=', b'\n', rest @ ..] | [b'=', b'\r', b'\n', rest @ ..] => rest,
            [b'=', high, low, rest @ ..]
                if hex::decode_to_slice([*high, *low], &mut byte).is_ok() =>
            {
                decoded.extend(byte);
                rest
            }
            [literal, rest @ ..] => {
                decoded.push(*literal);
                rest
            }
        };
    }
}

/// The quoted-printable bodies and the encoded words of mail headers, in order.
pub fn find_mail_encodings(text: &str) -> Vec<Span> {
    let (mut spans, mut end) = (Vec::new(), 0);
    for offset in memchr::memchr2_iter(b'=', b'-', text.as_bytes()) {
        let rest = &text[offset..];
        if offset < end {
            continue;
        }
        if let Some((length, decoded)) = decode_encoded_word(rest) {
            // White space between two encoded words is not part of the text.
            let start = if end > 0 && text[end..offset].trim().is_empty() { end } else { offset };
            end = offset + length;
            spans.push((start..end, Content::Declared(decoded)));
        } else if rest
            .get(..HEADER_END.len())
            .is_some_and(|name| name.eq_ignore_ascii_case(HEADER_END))
        {
            let value_end = offset + HEADER_END.len();
            let Some(body) = find_body(text, value_end) else { break };
            let decoded = decode_charset(
                &decode_quoted_printable(&text[body.clone()]),
                &get_headers(text, body.start),
            );
            // The header is rewritten with the body, so that the body is not decoded twice.
            spans.push((
                offset..body.end,
                Content::Declared(format!(
                    "-Encoding: 8bit{}{decoded}",
                    &text[value_end..body.start]
                )),
            ));
            end = body.end;
        }
    }
    if spans.is_empty() {
        spans.extend(find_undeclared_bodies(text).into_iter().map(|body| {
            let decoded = decode_charset(&decode_quoted_printable(&text[body.clone()]), "");
            (body, Content::Inferred(decoded))
        }));
    }
    spans
}

const HEADER_END: &str = "-Encoding: quoted-printable";

/// The body after the header at `offset`: from the blank line to the next MIME boundary.
fn find_body(text: &str, offset: usize) -> Option<Range<usize>> {
    let mut lines = text[offset..].split_inclusive('\n').scan(offset, |end, line| {
        *end += line.len();
        Some((*end, line))
    });
    let (start, _) = lines.by_ref().skip(1).find(|(_, line)| line.trim().is_empty())?;
    let is_boundary = |line: &str| {
        line.starts_with("--")
            && line.contains(char::is_alphanumeric)
            && !line.trim_end().contains(' ')
    };
    Some(
        start
            ..lines
                .find(|(_, line)| is_boundary(line))
                .map_or(text.len(), |(end, line)| end - line.len()),
    )
}

/// The whole lines within `MAX_BODY_DISTANCE` of quoted-printable syntax, in order.
fn find_undeclared_bodies(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut bodies) = (text.as_bytes(), Vec::<Range<usize>>::new());
    let signs = memchr::memchr_iter(b'=', bytes);
    for sign in signs.filter(|&sign| is_quoted_printable_syntax(bytes, sign)) {
        let previous_end = bodies.last().map_or(0, |body| body.end);
        let min_end = bytes.len().min(sign + MAX_BODY_DISTANCE);
        if min_end <= previous_end {
            continue;
        }
        let end =
            memchr::memchr(b'\n', &bytes[min_end..]).map_or(bytes.len(), |it| min_end + it + 1);
        let max_start = sign.saturating_sub(MAX_BODY_DISTANCE).max(previous_end);
        let start = memchr::memrchr(b'\n', &bytes[previous_end..max_start])
            .map_or(previous_end, |it| previous_end + it + 1);
        match bodies.last_mut() {
            Some(body) if body.end == start => body.end = end,
            _ => bodies.push(start..end),
        }
    }
    bodies
}

/// Whether the `=` at `offset` is a soft line break or begins an encoded UTF-8 sequence.
fn is_quoted_printable_syntax(bytes: &[u8], offset: usize) -> bool {
    match bytes[offset + 1..] {
        [b'\n', ..] | [b'\r', b'\n', ..] => {
            let line =
                bytes[offset.saturating_sub(80)..offset].rsplit(|byte| *byte == b'\n').next();
            line.is_some_and(|line| {
                line.len() >= 30 && line.contains(&b' ') && !line.ends_with(b"=")
            })
        }
        [b'C'..=b'E', _, b'=', b'8' | b'9' | b'A' | b'B', low, ..] => low.is_ascii_hexdigit(),
        _ => false,
    }
}

/// Decodes the `=?charset?B?…?=` that `text` begins with. Returns its length too.
fn decode_encoded_word(text: &str) -> Option<(usize, String)> {
    let mut parts = text.strip_prefix("=?")?.splitn(4, '?');
    let [charset, scheme, encoded] = [parts.next()?, parts.next()?, parts.next()?];
    let rest = parts.next()?.strip_prefix('=')?;
    let encoding = Encoding::for_label(charset.as_bytes())?;
    let bytes = match scheme {
        "B" | "b" => decode_base64(encoded)?,
        "Q" | "q" => decode_quoted_printable(&encoded.replace('_', " ")),
        _ => return None,
    };
    Some((text.len() - rest.len(), encoding.decode(&bytes).0.into_owned()))
}

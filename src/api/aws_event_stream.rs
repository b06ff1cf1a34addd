//! Transcodes Bedrock's binary event stream to server-sent events, so that one parser reads both.
//!
//! A frame is: total length, header length and a CRC-32 of those two (each a big-endian `u32`),
//! then the headers, the payload, and a CRC-32 of everything before it.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::{Buf, BytesMut};
use serde_json::{Value, json};

use super::sse::{MAX_EVENT_MIB, StreamError, malformed};

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

#[derive(Default)]
pub struct Transcoder {
    buffer: BytesMut,
}

impl Transcoder {
    /// The high byte of a frame's length is 0 for any frame within the size limit. No text starts so.
    pub fn is_event_stream(first_chunk: &[u8]) -> bool {
        first_chunk.first() == Some(&0)
    }

    /// Takes the next bytes, split anywhere. Returns the events of the frames that they complete.
    pub fn transcode_chunk(&mut self, chunk: &[u8]) -> Result<String, StreamError> {
        self.buffer.extend_from_slice(chunk);
        let mut events = String::new();
        while let Some(prelude) = self.buffer.get(..PRELUDE_BYTES) {
            let mut lengths = verify_checksum(prelude)?;
            let (frame_length, header_length) = (lengths.get_u32(), lengths.get_u32());
            if frame_length as usize > MAX_EVENT_MIB << 20 {
                return Err(StreamError::TooLarge);
            }
            if self.buffer.len() < frame_length as usize {
                break;
            }
            let frame = self.buffer.split_to(frame_length as usize);
            let data = verify_checksum(&frame)?
                .get(PRELUDE_BYTES..)
                .and_then(|rest| rest.split_at_checked(header_length as usize))
                .and_then(|(headers, payload)| decode_event(&parse_headers(headers)?, payload))
                .ok_or_else(|| malformed("an event stream frame is invalid"))?;
            events.extend(["data: ", &data.replace(['\r', '\n'], " "), "\n\n"]);
        }
        Ok(events)
    }
}

/// Returns `bytes` without the checksum that ends them.
fn verify_checksum(bytes: &[u8]) -> Result<&[u8], StreamError> {
    match bytes.split_last_chunk::<CHECKSUM_BYTES>() {
        Some((data, checksum)) if crc32fast::hash(data) == u32::from_be_bytes(*checksum) => {
            Ok(data)
        }
        _ => Err(malformed("an event stream frame has a wrong checksum")),
    }
}

fn parse_headers(mut bytes: &[u8]) -> Option<HashMap<&str, &[u8]>> {
    let mut headers = HashMap::new();
    while let Ok(name_length) = bytes.try_get_u8() {
        let name = str::from_utf8(bytes.split_off(..usize::from(name_length))?).ok()?;
        // By value type: true, false, byte, short, integer, long, bytes, string, timestamp, UUID.
        let value_length = match bytes.try_get_u8().ok()? {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | 7 => usize::from(bytes.try_get_u16().ok()?),
            9 => 16,
            _ => return None,
        };
        headers.insert(name, bytes.split_off(..value_length)?);
    }
    Some(headers)
}

/// The JSON text of a frame's event. It is empty for an event type that is unknown.
fn decode_event(headers: &HashMap<&str, &[u8]>, payload: &[u8]) -> Option<String> {
    let get_header = |name| str::from_utf8(headers.get(name)?).ok();
    let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
    if let Some(code) = get_header(":exception-type").or(get_header(":error-code")) {
        let message = payload["message"].as_str().or(get_header(":error-message"));
        let error = json!({"type": code, "message": message.unwrap_or(code)});
        return Some(json!({"type": "error", "error": error}).to_string());
    }
    if get_header(":event-type") != Some("chunk") {
        return Some(String::new());
    }
    String::from_utf8(BASE64_STANDARD.decode(payload["bytes"].as_str()?).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An exception frame with a boolean and an integer header before `:exception-type`.
    fn create_frame() -> Vec<u8> {
        let headers = b"\x01a\x00\x01b\x04\0\0\0\x07\x0f:exception-type\x07\0\x04busy";
        let lengths = [headers.len() + 18, headers.len()];
        let mut frame = lengths.map(|it| u32::try_from(it).expect("small").to_be_bytes()).concat();
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame.extend(headers.iter().chain(b"{}"));
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame
    }

    #[test]
    fn chunk_boundaries_do_not_change_the_events() {
        let event = r#"{"type":"error","error":{"type":"busy","message":"busy"}}"#;
        let bytes = create_frame().repeat(3);
        for chunk_length in 1..=bytes.len() {
            let mut transcoder = Transcoder::default();
            let chunks = bytes.chunks(chunk_length).map(|chunk| transcoder.transcode_chunk(chunk));
            let events: Result<String, _> = chunks.collect();
            assert_eq!(events, Ok(format!("data: {event}\n\n").repeat(3)));
        }
    }

    #[test]
    fn any_corrupt_byte_and_any_impossible_length_is_an_error() {
        for index in 0..create_frame().len() {
            let mut frame = create_frame();
            frame[index] ^= 0x40;
            assert!(Transcoder::default().transcode_chunk(&frame).is_err(), "byte {index}");
        }
        for frame_length in [0, 4, 12, u32::MAX] {
            let mut prelude = [frame_length, 0].map(u32::to_be_bytes).concat();
            prelude.extend(crc32fast::hash(&prelude).to_be_bytes());
            assert!(Transcoder::default().transcode_chunk(&prelude).is_err(), "{frame_length}");
        }
    }
}

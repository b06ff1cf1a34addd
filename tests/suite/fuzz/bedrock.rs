use base64::{Engine, prelude::BASE64_STANDARD};
use countersign::api::{StreamError, Transcoder};
use fastrand::Rng;
use serde_json::json;

use super::{Fuzzer, samples, text};
use crate::api::cut_at_random;

/// The headers of a frame, a `|`, and its payload.
const SAMPLES: &[&str] = &[
    "\x0b:event-type\x07\0\x05chunk\x01a\0\x01b\x04\0\0\0\x07|{\"bytes\":\"eyJhIjoKMX0=\"}",
    "\x0f:exception-type\x07\0\x04busy\x01t\x08abcdefgh|{\"message\":\"Slow\\ndown\"}",
    "\x0b:error-code\x07\0\x01x\x0e:error-message\x06\0\x03a\r\n|",
];
const TOKENS: &[&str] = &[
    "\0", "\x01", "\x02", "\x03", "\x05", "\x07", "\x09", "\x7f", "|", "\r", "\n", "\"", "{", "[",
    "=", "Cgo", "\\ud83d", "退",
];

fn encode_frame(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let lengths = [headers.len() + payload.len() + 16, headers.len()];
    let mut frame = lengths.map(|length| u32::try_from(length).unwrap().to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers.iter().chain(payload));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

fn transcode_chunks(chunks: &[&[u8]]) -> Result<String, StreamError> {
    let mut transcoder = Transcoder::default();
    chunks.iter().map(|chunk| transcoder.transcode_chunk(chunk)).collect()
}

fn check_frames(bytes: &[u8], random: &mut Rng) {
    // Valid checksums, or no input would reach the header parser.
    let mut sections = bytes.splitn(2, |byte| *byte == b'|');
    let frame = encode_frame(sections.next().unwrap(), sections.next().unwrap_or_default());
    let payload = json!({ "bytes": BASE64_STANDARD.encode(text(bytes)) }).to_string();
    let valid_frame = encode_frame(b"\x0b:event-type\x07\0\x05chunk", payload.as_bytes());
    let stream = [&valid_frame[..], &frame].concat();

    let expected = transcode_chunks(&[&stream]);
    assert_eq!(transcode_chunks(&cut_at_random(&stream, random.u64(..), 16)), expected);
    if let Ok(events) = expected {
        assert!(
            events.starts_with(&format!("data: {}\n\n", text(bytes).replace(['\r', '\n'], " ")))
        );
        assert_eq!(events.matches(['\r', '\n']).count(), 4, "two events of one line each");
    }

    let mut corrupt = valid_frame;
    let index = random.usize(..corrupt.len());
    corrupt[index] ^= random.u8(1..);
    assert!(transcode_chunks(&[&corrupt]).is_err(), "byte {index} is corrupt");
}

#[test]
fn each_frame_is_one_event_however_it_is_split() {
    let samples = samples(SAMPLES);
    Fuzzer {
        cases: 1000,
        samples,
        tokens: TOKENS,
        changes: 4,
        run_bytes: 500,
        check: check_frames,
    }
    .run();
}

//! Splits the terminal's byte stream into events, independently of read boundaries. No I/O.

use std::time::Duration;

use crossterm::event::{Event, KeyCode};
use memchr::memmem;

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// A lone ESC byte is the Esc key if no byte follows within this time.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(50);
const SEQUENCE_TIMEOUT: Duration = Duration::from_secs(1);
const PASTE_TIMEOUT: Duration = Duration::from_secs(10);
/// A longer escape sequence is discarded.
const MAX_SEQUENCE_BYTES: usize = 256;

#[derive(Debug, PartialEq)]
pub enum Decoded {
    Event(Event),
    /// The reply to the OSC 11 query.
    Background {
        is_light: bool,
    },
}

#[derive(Default)]
pub struct Decoder {
    /// The start of an incomplete sequence or paste.
    pending: Vec<u8>,
    /// The last event was an Esc that timed out, so the rest of its sequence may still arrive.
    follows_escape: bool,
}

impl Decoder {
    /// The time without input after which `flush_pending` is due. `None` if nothing is pending.
    pub fn get_timeout(&self) -> Option<Duration> {
        match &self.pending[..] {
            [] => None,
            [ESC] => Some(ESCAPE_TIMEOUT),
            bytes if bytes.starts_with(PASTE_START) => Some(PASTE_TIMEOUT),
            _ => Some(SEQUENCE_TIMEOUT),
        }
    }

    pub fn flush_pending(&mut self) -> Option<Decoded> {
        let pending = std::mem::take(&mut self.pending);
        self.follows_escape = pending == [ESC];
        if self.follows_escape {
            return Some(Decoded::Event(Event::Key(KeyCode::Esc.into())));
        }
        pending.strip_prefix(PASTE_START).map(decode_paste)
    }

    pub fn decode_bytes(&mut self, bytes: &[u8]) -> Vec<Decoded> {
        if std::mem::take(&mut self.follows_escape) && is_sequence_tail(bytes) {
            self.pending.push(ESC);
        }
        // A paste's earlier bytes are not searched again, which keeps a long one linear.
        let searched = self.pending.len().saturating_sub(PASTE_END.len());
        self.pending.extend_from_slice(bytes);
        let (mut events, mut offset) = (vec![], 0);
        loop {
            let rest = &self.pending[offset..];
            if rest.starts_with(PASTE_START) {
                let from = searched.saturating_sub(offset).max(PASTE_START.len());
                let Some(index) = memmem::find(&rest[from..], PASTE_END) else { break };
                events.push(decode_paste(&rest[PASTE_START.len()..from + index]));
                offset += from + index + PASTE_END.len();
            } else {
                let Some(length) = measure_sequence(rest) else { break };
                events.extend(decode_sequence(&rest[..length]));
                offset += length;
            }
        }
        self.pending.drain(..offset);
        self.pending.shrink_to(MAX_SEQUENCE_BYTES.max(self.pending.len() * 2));
        events
    }
}

/// Whether one read starts with a whole known sequence that lacks its ESC. A typed `[` arrives alone.
fn is_sequence_tail(bytes: &[u8]) -> bool {
    let sequence = [&[ESC], &bytes[..bytes.len().min(MAX_SEQUENCE_BYTES)]].concat();
    matches!(bytes, [b'[' | b'O' | b']', _, ..])
        && (sequence.starts_with(PASTE_START)
            || measure_sequence(&sequence)
                .is_some_and(|length| length > 2 && decode_sequence(&sequence[..length]).is_some()))
}

/// The length of the first character or escape sequence, or `None` if it is incomplete.
fn measure_sequence(bytes: &[u8]) -> Option<usize> {
    let bytes = &bytes[..bytes.len().min(MAX_SEQUENCE_BYTES)];
    let require = |length: usize| (bytes.len() >= length).then_some(length);
    let length = match bytes {
        [] | [ESC] | [ESC, b']'] => None,
        [ESC, ESC, ..] => Some(1),
        // An X10 mouse report, and a function key of the Linux console.
        [ESC, b'[', b'M', ..] => require(6),
        [ESC, b'[', b'[', ..] => require(4),
        [ESC, b'[', rest @ ..] => {
            let index = rest.iter().position(|byte| !(0x20..0x40).contains(byte));
            index.map(|index| 2 + index + usize::from(rest[index].is_ascii_graphic()))
        }
        [ESC, b'O', ..] => require(3),
        [ESC, b']', b'0'..=b'9', rest @ ..] => memchr::memchr2(0x07, ESC, rest)
            .and_then(|index| require(4 + index + usize::from(rest[index] == ESC))),
        [ESC, rest @ ..] => measure_character(rest).map(|length| length + 1),
        _ => measure_character(bytes),
    };
    length.or(require(MAX_SEQUENCE_BYTES))
}

fn measure_character(bytes: &[u8]) -> Option<usize> {
    let expected = (bytes[0].leading_ones() as usize).clamp(1, 4);
    match str::from_utf8(&bytes[..expected.min(bytes.len())]) {
        Ok(_) => Some(expected),
        Err(error) => error.error_len(),
    }
}

fn decode_paste(bytes: &[u8]) -> Decoded {
    Decoded::Event(Event::Paste(String::from_utf8_lossy(bytes).into()))
}

fn decode_sequence(sequence: &[u8]) -> Option<Decoded> {
    if let Some(color) = sequence.strip_prefix(b"\x1b]11;") {
        return Some(Decoded::Background { is_light: is_light(str::from_utf8(color).ok()?) });
    }
    if matches!(sequence, [ESC, b']', _, ..]) {
        return None;
    }
    let event = terminput::Event::parse_from(sequence).ok()??;
    let mut event = terminput_crossterm::to_crossterm(event).ok()?;
    if let Event::Key(key) = &mut event
        && key.code.as_char().is_some_and(|character| !character.is_ascii())
        && let Some(base) = parse_base_layout_key(sequence)
    {
        key.code = KeyCode::Char(base);
    }
    Some(Decoded::Event(event))
}

/// The third code of the kitty protocol's `CSI key:shifted:base ; modifiers u`.
fn parse_base_layout_key(sequence: &[u8]) -> Option<char> {
    let parameters = str::from_utf8(sequence).ok()?.strip_prefix("\x1b[")?.strip_suffix('u')?;
    char::from_u32(parameters.split_once(';')?.0.split(':').nth(2)?.parse().ok()?)
}

/// `color` is `rgb:R/G/B` with at least two hexadecimal digits per channel.
fn is_light(color: &str) -> bool {
    let channels = color.rsplit(':').next().unwrap_or_default().split('/');
    let levels = channels.filter_map(|hex| u32::from_str_radix(hex.get(..2)?, 16).ok());
    levels.zip([299, 587, 114]).map(|(level, weight)| level * weight).sum::<u32>() > 128_000
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyEvent, KeyModifiers};

    use super::*;

    fn make_key(code: KeyCode, modifiers: KeyModifiers) -> Decoded {
        Decoded::Event(Event::Key(KeyEvent::new(code, modifiers)))
    }

    #[test]
    fn any_split_of_a_sequence_is_one_event() {
        let sequences = [
            "\x1b[A",
            "\x1bOQ",
            "\x1b[1;5F",
            "\x1b[<65;3;9M",
            "\x1b[13;2u",
            "\x1bb",
            "\x1b[I",
            "退",
            "\x1b[200~y\r\x1b[A\x1b[201~",
            "\x1b]11;rgb:ffff/ffff/ffff\x1b\\",
        ];
        for sequence in sequences.map(str::as_bytes) {
            let expected = Decoder::default().decode_bytes(sequence);
            assert_eq!(expected.len(), 1, "{sequence:?}");
            for chunk_size in 1..sequence.len() {
                let mut decoder = Decoder::default();
                let chunks = sequence.chunks(chunk_size);
                let events: Vec<_> = chunks.flat_map(|chunk| decoder.decode_bytes(chunk)).collect();
                assert_eq!((&events, decoder.get_timeout()), (&expected, None), "{sequence:?}");
            }
        }
    }

    #[test]
    fn a_tail_that_arrives_after_the_timeout_is_not_text() {
        let [escape, up, bracket] = [KeyCode::Esc, KeyCode::Up, KeyCode::Char('[')]
            .map(|code| make_key(code, KeyModifiers::NONE));
        let mut decoder = Decoder::default();
        for (tail, expected) in [("[A", up), ("[", bracket)] {
            assert_eq!(decoder.decode_bytes(b"\x1b"), []);
            assert_eq!(decoder.flush_pending().as_ref(), Some(&escape));
            assert_eq!(decoder.decode_bytes(tail.as_bytes()), [expected]);
        }
    }

    #[test]
    fn a_control_key_takes_its_base_layout_key_unless_it_is_latin() {
        let decode = |sequence: &str| Decoder::default().decode_bytes(sequence.as_bytes());
        let control = |character| [make_key(KeyCode::Char(character), KeyModifiers::CONTROL)];
        assert_eq!(decode("\x1b[2350::99;5u"), control('c'));
        // Dvorak: the key that types `j` is at the position of `c`.
        assert_eq!(decode("\x1b[106::99;5u"), control('j'));
    }

    #[test]
    fn invalid_bytes_and_oversized_sequences_do_not_block_later_keys() {
        for prefix in [vec![0xff, 0xe9], format!("\x1b[{}", "1".repeat(999)).into_bytes()] {
            let events = Decoder::default().decode_bytes(&[&prefix[..], b"\r"].concat());
            assert_eq!(events.last(), Some(&make_key(KeyCode::Enter, KeyModifiers::NONE)));
        }
    }
}

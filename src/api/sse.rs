//! Splits a response's bytes into server-sent events, within size limits.

use serde_json::Value;

pub(super) const MAX_EVENT_MIB: usize = 16;
const MAX_STREAM_MIB: usize = 128;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StreamError {
    #[error("it is not UTF-8")]
    NotUtf8,
    #[error("it is over the limit of {MAX_EVENT_MIB} MiB an event or {MAX_STREAM_MIB} MiB in all")]
    TooLarge,
    #[error("{0}")]
    Malformed(String),
    #[error("it was cut off before message_stop")]
    Truncated,
    #[error("its stop_reason is tool_use, but it has no tool_use block")]
    MissingToolUse,
    /// A gateway retried upstream and appended the second response to the first.
    #[error("a second message started within it")]
    Restarted,
    /// The server's own `error` event.
    #[error("{0}")]
    Reported(Value),
}

pub(super) struct Event {
    pub name: String,
    pub data: String,
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    /// The lines of the event that is arriving, each ended by LF.
    frame: Vec<u8>,
    after_cr: bool,
    total: usize,
}

impl Decoder {
    /// Consumes `bytes` up to the end of the next event, or all of them if none ends there.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<Event>, StreamError> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                *bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', bytes).unwrap_or(bytes.len());
            self.total += end + 1;
            if self.frame.len() + end > MAX_EVENT_MIB << 20 || self.total > MAX_STREAM_MIB << 20 {
                return Err(StreamError::TooLarge);
            }
            self.frame.extend_from_slice(&bytes[..end]);
            *bytes = &bytes[end..];
            let Some(&ending) = bytes.split_off_first() else { break };
            self.after_cr = ending == b'\r';
            let blank = self.frame.last().is_none_or(|&last| last == b'\n');
            self.frame.push(b'\n');
            if blank && let Some(event) = self.parse()? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    fn parse(&mut self) -> Result<Option<Event>, StreamError> {
        let text = str::from_utf8(&self.frame).map_err(|_| StreamError::NotUtf8)?;
        let (mut name, mut data) = ("", vec![]);
        for line in text.trim_start_matches('\u{feff}').split_terminator('\n') {
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = value.strip_prefix(' ').unwrap_or(value);
            match field {
                "event" => name = value,
                "data" => data.push(value),
                _ => {}
            }
        }
        let name = if name.is_empty() { "message" } else { name };
        let event = (!data.is_empty()).then(|| Event { name: name.into(), data: data.join("\n") });
        self.frame.clear();
        Ok(event)
    }
}

pub(super) fn malformed(what: impl Into<String>) -> StreamError {
    StreamError::Malformed(what.into())
}

//! Splitting a response body into server-sent events.
//!
//! rmcp's own parser is private, and ends a stream at the first byte that is not UTF-8.

use sse_stream::Sse;

use super::wire::MAX_MESSAGE_BYTES;

/// An event whose `data` is still undecoded.
#[derive(Debug, Default)]
pub struct RawEvent {
    pub fields: Sse,
    pub data: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct EventParser {
    line: Vec<u8>,
    event: Option<RawEvent>,
    is_after_carriage_return: bool,
}

impl EventParser {
    /// The events that `chunk` completes, or `None` if one exceeds `MAX_MESSAGE_BYTES`.
    pub fn parse_chunk(&mut self, chunk: &[u8]) -> Option<Vec<RawEvent>> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let was_after_carriage_return =
                std::mem::replace(&mut self.is_after_carriage_return, piece.ends_with(b"\r"));
            if was_after_carriage_return && piece == b"\n" {
                continue;
            }
            self.line.extend_from_slice(piece);
            let data_length = self.event.as_ref().map_or(0, |event| event.data.len());
            if self.line.len() + data_length > MAX_MESSAGE_BYTES {
                return None;
            }
            if self.line.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {
                events.extend(self.end_line());
            }
        }
        Some(events)
    }

    /// The last event of a body that ends without a blank line.
    pub fn finish_stream(&mut self) -> Option<RawEvent> {
        self.end_line().or_else(|| self.event.take())
    }

    fn end_line(&mut self) -> Option<RawEvent> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            return self.event.take();
        }
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (name, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let get_text = || String::from_utf8_lossy(value).into_owned();
        let event = self.event.get_or_insert_default();
        match name {
            b"data" if event.data.is_empty() => event.data = value.into(),
            b"data" => event.data.extend(b"\n".iter().chain(value)),
            b"event" => event.fields.event = Some(get_text()),
            b"id" => event.fields.id = Some(get_text()),
            b"retry" => event.fields.retry = get_text().parse().ok(),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_do_not_depend_on_chunk_size_or_line_ending() {
        let body = "\u{feff}id: 1\nretry: x\nnew: field\ndata: é\ndata:b\n\n: comment\ndata: last";
        for ending in ["\n", "\r\n", "\r"] {
            for chunk_size in [1, 2, 7, 1000] {
                let mut parser = EventParser::default();
                let body = body.replace('\n', ending);
                let chunks = body.as_bytes().chunks(chunk_size);
                let mut events: Vec<_> =
                    chunks.flat_map(|chunk| parser.parse_chunk(chunk).unwrap()).collect();
                events.extend(parser.finish_stream());
                let data: Vec<_> =
                    events.iter().map(|it| str::from_utf8(&it.data).unwrap()).collect();
                assert_eq!(data, ["é\nb", "last"]);
                assert_eq!(events[0].fields.id.as_deref(), Some("1"));
            }
        }
    }
}

//! The input as numbered lines of text, which can be read more than once.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
};

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::{
    error::{InputError, Location},
    record::MAX_ROW_BYTES,
};
use crate::text::unix_lines;

pub struct Text {
    file: BufReader<File>,
    line_number: u64,
    is_line_terminated: bool,
}

impl Text {
    /// Copies `source` to a scratch file, as UTF-8 with plain line feeds.
    pub fn decode_file(
        mut source: File,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, InputError> {
        let mut decoder = encoding.unwrap_or(UTF_8).new_decoder();
        let mut copy = BufWriter::new(tempfile::tempfile()?);
        let mut bytes = vec![0; 1 << 16];
        let mut text = String::with_capacity(4 << 16);
        let (mut line_number, mut after_return) = (1, false);
        loop {
            let byte_count = source.read(&mut bytes).map_err(InputError::from_read_error)?;
            text.clear();
            let (result, _) = decoder.decode_to_string_without_replacement(
                &bytes[..byte_count],
                &mut text,
                byte_count == 0,
            );
            let chunk = text.strip_prefix('\n').filter(|_| after_return).unwrap_or(&text);
            let chunk = unix_lines(chunk);
            after_return = text.ends_with('\r') || after_return && text.is_empty();
            // A NUL in the first line indicates UTF-16 or binary data.
            let is_binary =
                line_number == 1 && chunk.lines().next().is_some_and(|first| first.contains('\0'));
            if !is_binary {
                line_number += memchr::memchr_iter(b'\n', chunk.as_bytes()).count() as u64;
            }
            if is_binary || result != DecoderResult::InputEmpty {
                let name = decoder.encoding().name();
                return Err(InputError::At(
                    Location::Line(line_number),
                    format!(
                        "this is not {name} text. Save the file as UTF-8, or name its encoding, \
                         as in --encoding windows-1252 (or gbk, shift_jis, utf-16le)"
                    ),
                ));
            }
            copy.write_all(chunk.as_bytes())?;
            if byte_count == 0 {
                break;
            }
        }
        let file = BufReader::new(copy.into_inner().map_err(io::IntoInnerError::into_error)?);
        let mut text = Self { file, line_number: 0, is_line_terminated: true };
        text.rewind()?;
        Ok(text)
    }

    pub fn rewind(&mut self) -> io::Result<()> {
        self.line_number = 0;
        self.file.rewind()
    }

    /// The whole text, for a parser that does not read by line.
    pub fn into_reader(mut self) -> io::Result<BufReader<File>> {
        self.rewind()?;
        Ok(self.file)
    }

    /// The first three bytes that are not whitespace. Unlike a line, they have no length limit.
    pub fn peek_nonblank_bytes(&mut self) -> io::Result<Vec<u8>> {
        let bytes = (&mut self.file).bytes();
        let nonblank = bytes.filter(|byte| !byte.as_ref().is_ok_and(u8::is_ascii_whitespace));
        let prefix = nonblank.take(3).collect();
        self.rewind()?;
        prefix
    }

    /// The number of the line that was read last.
    pub fn get_line_number(&self) -> u64 {
        self.line_number
    }

    /// Whether the line that was read last ends in a line feed.
    pub fn is_line_terminated(&self) -> bool {
        self.is_line_terminated
    }

    pub fn read_line(&mut self) -> Result<Option<String>, InputError> {
        let mut line = vec![];
        if (&mut self.file).take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        self.line_number += 1;
        self.is_line_terminated = line.pop_if(|last| *last == b'\n').is_some();
        if line.len() > MAX_ROW_BYTES {
            let message = "this row is over 4 MB; shorten it".into();
            return Err(InputError::At(Location::Line(self.line_number), message));
        }
        let line = str::from_utf8(&line).map_err(io::Error::other)?;
        // Concatenated files have a byte-order mark before each part, and `copy` appends Ctrl+Z.
        Ok(Some(line.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').into()))
    }

    pub fn read_nonblank_line(&mut self) -> Result<Option<String>, InputError> {
        loop {
            match self.read_line()? {
                Some(line) if line.trim().is_empty() => {}
                other => return Ok(other),
            }
        }
    }
}

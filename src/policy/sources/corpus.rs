//! Normalised text in one buffer, so that a search is one pass with no allocation.

use std::{borrow::Cow, ops::Range};

use memchr::{memchr, memrchr, memrchr2};

use super::{
    json::{Content, Token, visit_tokens},
    normalise::{push_lowercase, push_normalised},
};

/// The number of bytes quoted on each side of a value.
const CONTEXT_BYTES: usize = 70;
const MAX_QUOTED_VALUE_BYTES: usize = 160;
/// Marker segments. Normalised text holds neither character.
const KEY_MARKER: u8 = b'\t';
const OBJECT_END_MARKER: u8 = b'\r';

/// A sequence of segments, each one line between two line feeds. The JSON structure is kept as
/// marker segments, because a table of segments would take more memory than the text.
#[derive(Clone, Debug)]
pub(super) struct Corpus {
    text: String,
    /// `text` in lower case, with the same byte offsets.
    pub lowercase: String,
    /// The start offset of each document, and its index in the `SourceIndex`. Both ascend.
    documents: Vec<(usize, usize)>,
}

impl Default for Corpus {
    fn default() -> Self {
        Self { text: "\n".into(), lowercase: "\n".into(), documents: vec![] }
    }
}

impl Corpus {
    /// Appends `text` as one segment.
    pub fn push_text(&mut self, document: usize, text: &str) {
        self.append_document(document, |buffer| push_segment(buffer, text));
    }

    /// Appends each key and scalar of JSON as a segment, and other text as one segment. `reveal`
    /// replaces placeholders with real values.
    pub fn push_fields(
        &mut self,
        document: usize,
        text: &str,
        reveal: impl Fn(&str) -> Cow<'_, str>,
    ) {
        self.append_document(document, |buffer| {
            let start = buffer.len();
            let push_content = |buffer: &mut String, content| match content {
                Content::Normalised(text) => buffer.push_str(text),
                Content::Decoded(text) => push_normalised(buffer, &reveal(&text)),
            };
            let json = visit_tokens(text, |token| {
                match token {
                    Token::Key(name) => {
                        push_content(buffer, name);
                        buffer.push('\n');
                        buffer.push(KEY_MARKER.into());
                    }
                    Token::Scalar(value) => push_content(buffer, value),
                    Token::ObjectEnd => buffer.push(OBJECT_END_MARKER.into()),
                }
                buffer.push('\n');
            });
            if json.is_none() {
                buffer.truncate(start);
                push_segment(buffer, &reveal(text));
            }
        });
    }

    fn append_document(&mut self, document: usize, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        self.documents.push((start, document));
        write(&mut self.text);
        push_lowercase(&mut self.lowercase, &self.text[start..]);
    }

    /// The part of `lowercase` that holds the documents with an index below `document`.
    pub fn get_text_before(&self, document: usize) -> &str {
        let count = self.documents.partition_point(|&(_, index)| index < document);
        self.documents.get(count).map_or(&self.lowercase, |&(start, _)| &self.lowercase[..start])
    }

    /// The index of the document at `offset`.
    pub fn find_document(&self, offset: usize) -> usize {
        self.find_document_entry(offset).1
    }

    fn find_document_entry(&self, offset: usize) -> (usize, usize) {
        self.documents[self.documents.partition_point(|&(start, _)| start <= offset) - 1]
    }

    /// The range of the segment at `offset`, cut off `max_distance` bytes away on each side.
    pub fn find_segment(&self, offset: usize, max_distance: usize) -> Range<usize> {
        let start = self.text.floor_char_boundary(offset.saturating_sub(max_distance));
        let end = self.text.ceil_char_boundary(offset.saturating_add(max_distance));
        let bytes = self.text.as_bytes();
        memrchr(b'\n', &bytes[start..offset]).map_or(start, |index| start + index + 1)
            ..memchr(b'\n', &bytes[offset..end]).map_or(end, |index| offset + index)
    }

    /// The JSON key of the scalar at `offset`.
    pub fn find_key(&self, offset: usize) -> Option<&str> {
        let (start, bytes) = (self.find_document_entry(offset).0, self.text.as_bytes());
        let is_key = bytes.get(self.find_segment(offset, usize::MAX).end + 1) == Some(&KEY_MARKER);
        let marker = start + memrchr2(KEY_MARKER, OBJECT_END_MARKER, &bytes[start..offset])?;
        (!is_key && bytes[marker] == KEY_MARKER)
            .then(|| &self.text[self.find_segment(marker - 1, usize::MAX)])
    }

    /// The whole words around `hit`, within its segment.
    pub fn quote_passage(&self, hit: &Range<usize>) -> String {
        let bounds = self.find_segment(hit.start, usize::MAX);
        let hit_end =
            self.text.floor_char_boundary(hit.end.min(hit.start + MAX_QUOTED_VALUE_BYTES));
        let start = self.text.floor_char_boundary(hit.start.saturating_sub(CONTEXT_BYTES));
        let end = self.text.floor_char_boundary(hit_end + CONTEXT_BYTES);
        let before = if start <= bounds.start {
            self.text[bounds.start..hit.start].into()
        } else {
            let before = &self.text[start..hit.start];
            format!("…{}", before.find(' ').map_or(before, |space| &before[space..]))
        };
        let after = if end >= bounds.end {
            self.text[hit_end..bounds.end].into()
        } else {
            let after = &self.text[hit_end..end];
            format!("{}…", after.rfind(' ').map_or(after, |space| &after[..=space]))
        };
        [&before, &self.text[hit.start..hit_end], &after].concat()
    }
}

fn push_segment(buffer: &mut String, text: &str) {
    push_normalised(buffer, text);
    buffer.push('\n');
}

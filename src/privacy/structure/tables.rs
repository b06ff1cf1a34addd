//! Reads tables whose cells are separated by commas, semicolons, tabs or bars.

use std::ops::Range;

use super::{
    keys::{KeyId, Keys},
    outline::{Form, Outline, ROOT},
    roles::Role,
};
use crate::privacy::detect::Label;

/// In bytes. A longer line is not a row of headings.
const MAX_HEADER_LENGTH: usize = 8000;
const MAX_HEADING_LENGTH: usize = 64;
/// The blank lines or subtitles after which a table may continue.
const MAX_GAP_LINE_COUNT: usize = 5;

/// The line that begins at `start`, with its line feed.
pub fn get_line(text: &str, start: usize) -> Range<usize> {
    start
        ..memchr::memchr(b'\n', &text.as_bytes()[start..])
            .map_or(text.len(), |length| start + length + 1)
}

/// The name in a heading cell, if it is short and has no number or sentence in it.
pub fn parse_heading(cell: &str) -> Option<&str> {
    let name = cell.trim_matches(['"', ' ', '*', '\r', '\n', '\u{feff}']);
    let is_name = name.len() <= MAX_HEADING_LENGTH
        && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.bytes().filter(|byte| *byte == b' ').count() <= 3
        && name.bytes().filter(u8::is_ascii_digit).count() <= 2;
    is_name.then_some(name)
}

/// Whether a column with this heading holds personal data.
pub fn is_personal_heading(keys: &Keys, key: KeyId) -> bool {
    keys.is_configured(key)
        || matches!(
            keys.get_key(key).role,
            Role::Personal(_) | Role::Name | Role::Person | Role::SecurityCode
        )
}

/// If `header` holds known headings, adds the rows below it and returns their end.
pub fn read_table(
    text: &str,
    header: Range<usize>,
    keys: &mut Keys,
    outline: &mut Outline,
) -> Option<usize> {
    let (bytes, line) = (text.as_bytes(), text[header.clone()].trim());
    let is_prose = line.ends_with(['.', '?', '!', ',', '。']) && line.contains(", ");
    if header.end == text.len()
        || header.len() > MAX_HEADER_LENGTH
        || line.starts_with(['{', '['])
        || is_prose
    {
        return None;
    }
    let separator = match memchr::memchr3(b',', b';', b'\t', line.as_bytes()) {
        Some(offset) => line.as_bytes()[offset],
        None => line.contains('|').then_some(b'|')?,
    };
    // A line of wrapped prose, whose clauses have more words than headings do.
    let count_bytes = |expected: u8| line.bytes().filter(|&byte| byte == expected).count();
    if separator == b','
        && line.contains(", ")
        && count_bytes(b' ') > 3 * (count_bytes(b',') + 1)
        && !line.contains("  ")
    {
        return None;
    }
    let (cells, _) = split_row(&bytes[..header.end], header.start, separator);
    let names: Vec<_> = cells.into_iter().map(|cell| parse_heading(&text[cell])).collect();
    if names.iter().flatten().count() * 2 < names.len() {
        return None;
    }
    let columns: Vec<_> =
        names.iter().map(|name| name.map_or(KeyId::NONE, |name| keys.intern_key(name))).collect();
    let mut offset = header.end;
    let rule = get_line(text, offset);
    if separator == b'|' && text[rule.clone()].trim().bytes().all(|byte| b"-+".contains(&byte)) {
        offset = rule.end;
    }
    let first_row_fits = split_row(bytes, offset, separator).0.len() == columns.len();
    // Below a personal heading, a malformed row must not end the table and expose the later rows.
    let tolerates_gaps = (columns.iter())
        .any(|&key| keys.is_configured(key) || first_row_fits && is_personal_heading(keys, key));
    let is_known = |key: &KeyId| {
        keys.get_key(*key).role == Role::Thing || keys.get_key(*key).label != Label::None
    };
    // A sentence with a comma must not excuse the number or the name below it.
    let has_only_names =
        names.iter().flatten().count() + 2 * usize::from(separator == b'|') >= names.len();
    if !(tolerates_gaps || first_row_fits && has_only_names && columns.iter().any(is_known)) {
        return None;
    }
    loop {
        let row_bytes = if tolerates_gaps { bytes } else { &bytes[..get_line(text, offset).end] };
        let (cells, next_offset) = split_row(row_bytes, offset, separator);
        let is_row = match cells.len() {
            1 => tolerates_gaps && is_table_continued(text, offset, separator, columns.len(), keys),
            count => tolerates_gaps || count == columns.len(),
        };
        if !is_row {
            return Some(offset);
        }
        let row = outline.add_container(ROOT, KeyId::NONE);
        let form = if cells.len() == columns.len() { Form::Delimited } else { Form::Line };
        for (cell, &key) in cells.into_iter().zip(&columns) {
            outline.add_trimmed_leaf(text, (row, key), form, cell);
        }
        offset = next_offset;
    }
}

/// Whether the table continues below the lines at `offset`, as opposed to another one beginning.
fn is_table_continued(
    text: &str,
    mut offset: usize,
    separator: u8,
    width: usize,
    keys: &mut Keys,
) -> bool {
    let mut is_heading = |cell: &str| {
        parse_heading(cell).is_some_and(|name| {
            let key = keys.intern_key(name);
            is_personal_heading(keys, key)
        })
    };
    for _ in 0..=MAX_GAP_LINE_COUNT {
        let line = get_line(text, offset);
        let (cells, _) = split_row(&text.as_bytes()[..line.end], offset, separator);
        if cells.len() > 1 {
            let is_prose = separator == b',' && text[cells[1].clone()].starts_with(' ');
            return cells.len() == width
                && !is_prose
                && !cells.into_iter().any(|cell| is_heading(&text[cell]));
        }
        if text[line.clone()].split_once([':', '：']).is_some_and(|(label, _)| is_heading(label)) {
            return false;
        }
        offset = line.end;
    }
    false
}

/// The cells of the row at `start`, and the offset of the next row.
fn split_row(bytes: &[u8], mut start: usize, separator: u8) -> (Vec<Range<usize>>, usize) {
    let mut cells = Vec::new();
    loop {
        let mut end = start;
        // A doubled quote reads as one quoted span after another.
        while bytes.get(end) == Some(&b'"') {
            end += memchr::memchr(b'"', &bytes[end + 1..]).map_or(1, |close| close + 2);
        }
        end = memchr::memchr2(separator, b'\n', &bytes[end..])
            .map_or(bytes.len(), |length| end + length);
        cells.push(start..end);
        if bytes.get(end) != Some(&separator) {
            return (cells, bytes.len().min(end + 1));
        }
        start = end + 1;
    }
}

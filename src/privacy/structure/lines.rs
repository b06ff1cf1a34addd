//! Reads labelled lines such as `Address: …`, nested by their indentation, and tables.

use std::ops::Range;

use super::{
    keys::{KeyId, Keys},
    outline::{Form, Outline, ROOT},
    tables::{get_line, is_personal_heading, parse_heading, read_table},
};

/// In characters.
const MAX_LABEL_LENGTH: usize = 64;

pub fn read_lines(text: &str, keys: &mut Keys, outline: &mut Outline) {
    let mut record = outline.add_container(ROOT, KeyId::NONE);
    // The labels whose values stand on the lines below, each with its indentation.
    let mut open_labels: Vec<(usize, usize)> = Vec::new();
    let mut offset = 0;
    while offset < text.len() {
        let line = get_line(text, offset);
        let content = text[line.clone()].trim_start();
        let indentation = line.len() - content.len();
        offset = line.end;
        if content.is_empty() {
            open_labels.clear();
            record = outline.add_container(ROOT, KeyId::NONE);
            continue;
        }
        let mut is_labelled = false;
        for part in split_before_labels(text, line.clone()) {
            let Some((label, value)) = split_label(&text[part.clone()]) else { continue };
            is_labelled = true;
            open_labels.retain(|(label_indentation, _)| *label_indentation < indentation);
            let parent = open_labels.last().map_or(record, |(_, node)| *node);
            let key = keys.intern_key(label);
            if value.trim().is_empty() {
                open_labels.push((indentation, outline.add_container(parent, key)));
            } else {
                // The last field of a printed object is followed by its brackets.
                let inner = value.trim_end().trim_end_matches([' ', '}', ']', ')']);
                let length = if inner.ends_with(['"', '\'']) { inner.len() } else { value.len() };
                let start = part.end - value.len();
                outline.add_trimmed_leaf(text, (parent, key), Form::Line, start..start + length);
            }
        }
        if is_labelled {
            continue;
        }
        if let Some(end) = read_table(text, line.clone(), keys, outline) {
            open_labels.clear();
            offset = end;
        } else if let Some(&(_, parent)) = open_labels.last() {
            let start = line.end - content.trim_start_matches([' ', '-']).len();
            outline.add_trimmed_leaf(text, (parent, KeyId::NONE), Form::Line, start..line.end);
        } else if line.start == 0
            && line.end < text.len()
            && let Some(key) = parse_heading(content).map(|name| keys.intern_key(name))
            && is_personal_heading(keys, key)
        {
            // A table of one column.
            open_labels.push((0, outline.add_container(record, key)));
        }
    }
}

/// The offsets at which a colon may end. A full-width one ends with 0x9A, as other characters do.
fn find_colon_ends(line: &str) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b':', 0x9A, line.as_bytes())
}

/// Splits a line such as `Order: 7, Name: Kim` before each label.
fn split_before_labels(text: &str, line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let content = &text[line.clone()];
    let labels = find_colon_ends(content).filter_map(move |end| {
        // Most colons follow a JSON key or stand in a time.
        content.as_bytes()[..end].last().filter(|last| !matches!(last, b'"' | b'0'..=b'9'))?;
        let before = content.get(..=end)?.strip_suffix([':', '：'])?;
        let is_in_label = |c: char| c.is_alphabetic() || matches!(c, ' ' | '_');
        let (offset, separator) =
            before.char_indices().rev().take(MAX_LABEL_LENGTH).find(|(_, c)| !is_in_label(*c))?;
        let label = &before[offset + separator.len_utf8()..];
        let is_label = matches!(separator, ',' | ';' | '|' | '\t' | '，' | '；')
            && (1..=3).contains(&label.split_whitespace().count())
            && !content[end + 1..].starts_with("//");
        is_label.then_some((line.start + offset, line.start + before.len() - label.len()))
    });
    let mut start = line.start;
    (labels.chain([(line.end, line.end)]))
        .map(move |(end, next)| std::mem::replace(&mut start, next)..end)
}

/// The label before a line's colon, and the rest of the line.
fn split_label(line: &str) -> Option<(&str, &str)> {
    find_colon_ends(line).next()?;
    let rest = line.trim_start_matches([' ', '\t', '-', '*', '>', '\u{feff}']);
    let is_in_label = |c: char| c.is_alphanumeric() || " _-.*/()'".contains(c);
    let (offset, colon) =
        rest.char_indices().take(MAX_LABEL_LENGTH).find(|(_, c)| !is_in_label(*c))?;
    let label = parse_heading(&rest[..offset]).filter(|_| matches!(colon, ':' | '：'))?;
    Some((label, rest[offset + colon.len_utf8()..].trim_start_matches('*')))
}

//! Reads fields whose names have no quotes: XML elements, a form's `name=…&`, and `name: '…'` or
//! `name='…'` as programs print their objects.

use std::ops::Range;

use super::{
    json::find_string_end,
    keys::{KeyId, Keys, MAX_KEY_LENGTH},
    outline::{Form, Outline, ROOT},
};

const MAX_ELEMENT_DEPTH: usize = 64;

pub fn read_markup(text: &str, keys: &mut Keys, outline: &mut Outline) {
    read_elements(text, keys, outline);
    let (mut record, mut previous_end) = (None, 0);
    for sign in memchr::memchr2_iter(b':', b'=', text.as_bytes()) {
        if sign >= previous_end
            && let Some((name, value)) = read_pair(text, sign)
        {
            if text[previous_end..sign].contains(['\n', '<', '{', '(']) {
                record = None;
            }
            let parent = *record.get_or_insert_with(|| outline.add_container(ROOT, KeyId::NONE));
            previous_end = value.end;
            outline.add_trimmed_leaf(text, (parent, keys.intern_key(name)), Form::Delimited, value);
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The name before the `:` or `=` at `sign`, and the range of the value after it.
fn read_pair(text: &str, sign: usize) -> Option<(&str, Range<usize>)> {
    let bytes = text.as_bytes();
    bytes[..sign].last().filter(|last| last.is_ascii_alphanumeric())?;
    let name_length =
        bytes[..sign].iter().rev().take(MAX_KEY_LENGTH).take_while(|b| is_name_byte(**b)).count();
    let name_start = sign - name_length;
    let start = sign + 1 + usize::from(text[sign + 1..].starts_with(' '));
    let value = match (bytes[..name_start].last(), bytes[sign], *bytes.get(start)?) {
        (_, _, quote @ (b'"' | b'\'')) => start + 1..find_string_end(bytes, start + 1, quote),
        (None | Some(b'?' | b'&' | b' ' | b'\n' | b'"' | b'(' | b';'), b'=', _)
            if start == sign + 1 =>
        {
            let is_end = |c: char| c.is_whitespace() || matches!(c, '&' | '"' | ')');
            start..text[start..].find(is_end).map_or(text.len(), |length| start + length)
        }
        _ => return None,
    };
    Some((&text[name_start..sign], value))
}

fn read_elements(text: &str, keys: &mut Keys, outline: &mut Outline) {
    let mut open_elements: Vec<(&str, usize)> = Vec::new();
    let mut offset = 0;
    loop {
        let parent = (open_elements.last().map_or(ROOT, |(_, node)| *node), KeyId::NONE);
        let tag_start = text[offset..].find('<').map_or(text.len(), |length| offset + length);
        if parent.0 != ROOT {
            outline.add_trimmed_leaf(text, parent, Form::Delimited, offset..tag_start);
        }
        if let Some(data) = text[tag_start..].strip_prefix("<![CDATA[") {
            let start = text.len() - data.len();
            offset = start + data.find("]]>").unwrap_or(data.len());
            outline.add_trimmed_leaf(text, parent, Form::Delimited, start..offset);
            continue;
        }
        let Some(tag_length) = text[tag_start..].find('>') else { break };
        offset = tag_start + tag_length + 1;
        let tag = text[tag_start..offset - 1].rsplit('<').next().unwrap_or_default();
        let name =
            tag.trim_start_matches('/').split([' ', '\n', '\t', '\r']).next().unwrap_or_default();
        if name.is_empty()
            || tag.ends_with('/')
            || !name.bytes().all(|b| is_name_byte(b) || b == b':')
        {
            continue;
        }
        if tag.starts_with('/') {
            if let Some(depth) = open_elements.iter().rposition(|(open_name, _)| *open_name == name)
            {
                forget_keys(outline, &open_elements[depth + 1..]);
                open_elements.truncate(depth);
            }
        } else if open_elements.len() < MAX_ELEMENT_DEPTH {
            let key = keys.intern_key(name.rsplit(':').next().unwrap_or(name));
            open_elements.push((name, outline.add_container(parent.0, key)));
        }
    }
    // In a document that was cut off, the open elements end with the text.
    if !text.starts_with('<') {
        forget_keys(outline, &open_elements);
    }
}

/// A tag that is never closed, as in `Usage: find <name>`, names no field.
fn forget_keys(outline: &mut Outline, unclosed_elements: &[(&str, usize)]) {
    for (_, node) in unclosed_elements {
        outline.nodes[*node].key = KeyId::NONE;
    }
}

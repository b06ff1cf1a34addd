//! Reads JSON that may be cut off or surrounded by prose. It also accepts single quotes and
//! tuples, which is how a script prints a dictionary.

use std::{iter::successors, ops::Range};

use super::{
    columns::assign_column_keys,
    keys::{KeyId, Keys, MAX_KEY_LENGTH},
    outline::{Form, Outline, ROOT},
};

/// A long list of records is read in chunks of about this many nodes, which bounds the memory used.
const CHUNK_NODE_COUNT: usize = 1024;

/// Reads the first JSON value, or run of members, at or after `start`. Returns its range.
///
/// If the value continues in another chunk, `open_keys` receives the keys of its open containers,
/// and the next call resumes within them.
pub fn read_json(
    text: &str,
    start: usize,
    keys: &mut Keys,
    open_keys: &mut Vec<KeyId>,
) -> Option<(Range<usize>, Outline)> {
    let bytes = text.as_bytes();
    let first = bytes.len() - bytes[start..].trim_ascii_start().len();
    let opening =
        (!open_keys.is_empty() || matches!(bytes.get(first), Some(b'{' | b'['))).then_some(first);
    let colons = memchr::memchr_iter(b':', &bytes[start..]);
    let members =
        colons.filter_map(|colon| Some(start + find_member_start(&bytes[start..start + colon])?));
    opening.into_iter().chain(members).find_map(|start| {
        let (end, mut outline) = read_value(text, start, keys, open_keys)?;
        assign_column_keys(&mut outline, text, keys);
        Some((start..end, outline))
    })
}

/// If `bytes` ends with a quoted key, the offset of that key or of the brackets that open before it.
fn find_member_start(bytes: &[u8]) -> Option<usize> {
    let [before @ .., last, quote @ (b'"' | b'\'')] = bytes.trim_ascii_end() else { return None };
    if last == quote || *last == b'\\' {
        return None;
    }
    let length = before.iter().rev().take(MAX_KEY_LENGTH).position(|byte| byte == quote)?;
    let key_start = before.len() - length - 1;
    let is_opening = |byte: &&u8| byte.is_ascii_whitespace() || matches!(byte, b'{' | b'[');
    let start = key_start
        - before[..key_start].iter().rev().take(MAX_KEY_LENGTH).take_while(is_opening).count();
    Some(key_start - before[start..key_start].trim_ascii_start().len())
}

/// Reads until the value ends or the syntax breaks off. Returns the end of what was understood.
fn read_value(
    text: &str,
    start: usize,
    keys: &mut Keys,
    open_keys: &mut Vec<KeyId>,
) -> Option<(usize, Outline)> {
    let (bytes, mut outline) = (text.as_bytes(), Outline::default());
    if open_keys.is_empty() && !matches!(bytes[start], b'{' | b'[') {
        // A run of members whose opening brace was cut off.
        open_keys.push(KeyId::NONE);
    }
    let mut parent =
        open_keys.drain(..).rfold(ROOT, |parent, key| outline.add_container(parent, key));
    let (mut offset, mut end, mut key, mut has_key) = (start, start, KeyId::NONE, false);
    while let Some(&byte) = bytes.get(offset) {
        let token_start = offset;
        offset += 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' => continue,
            b'{' | b'[' | b'(' => parent = outline.add_container(parent, key),
            b'}' | b']' | b')' => {
                let is_record = byte == b'}' && outline.nodes[parent].key == KeyId::NONE;
                parent = outline.nodes[parent].parent;
                if parent == ROOT || is_record && outline.nodes.len() > CHUNK_NODE_COUNT {
                    let ancestors =
                        successors(Some(parent), |&node| Some(outline.nodes[node].parent));
                    let ancestors =
                        ancestors.take_while(|&node| node != ROOT).take(CHUNK_NODE_COUNT / 2);
                    open_keys.extend(ancestors.map(|node| outline.nodes[node].key));
                    return Some((offset, outline));
                }
            }
            b'"' | b'\'' => {
                let content = offset..find_string_end(bytes, offset, byte);
                let is_closed = bytes.get(content.end) == Some(&byte);
                offset = content.end + usize::from(is_closed);
                if is_closed && bytes[offset..].trim_ascii_start().starts_with(b":") {
                    if key != KeyId::NONE {
                        break;
                    }
                    key = keys.intern_key(&text[content.clone()]);
                    if !keys.get_key(key).is_plain {
                        outline.add_leaf(ROOT, KeyId::NONE, Form::Key, content);
                    }
                    continue;
                }
                outline.add_leaf(parent, key, Form::Quoted, content);
                if !is_closed {
                    (end, has_key) = (offset, has_key || key != KeyId::NONE);
                    break;
                }
            }
            _ => {
                let is_in_word =
                    |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-._".contains(byte);
                offset = token_start + bytes[token_start..].iter().take_while(is_in_word).count();
                let next = bytes[offset..].iter().find(|byte| **byte != b' ');
                let is_delimited = next.is_none_or(|next| b",}])\r\n".contains(next));
                match &bytes[token_start..offset] {
                    // A null keeps its position in a row.
                    b"null" | b"None" => {
                        outline.add_leaf(parent, key, Form::Literal, offset..offset)
                    }
                    [b'0'..=b'9' | b'-', ..] | b"true" | b"false" | b"True" | b"False"
                        if is_delimited =>
                    {
                        outline.add_leaf(parent, key, Form::Literal, token_start..offset);
                    }
                    // A constructor, such as `Decimal('1.50')`.
                    [_, ..] if bytes.get(offset) == Some(&b'(') => continue,
                    _ => break,
                }
            }
        }
        has_key |= key != KeyId::NONE;
        (end, key) = (offset, KeyId::NONE);
    }
    outline.nodes.retain(|node| node.range.end <= end);
    // A bracket with no key in it, such as `[1, see below`, is prose unless it holds a table.
    (has_key || outline.nodes.len() > 8).then_some((end, outline))
}

/// The offset of the closing quote, or of the end of the line or text if the string was cut off.
#[inline]
pub fn find_string_end(bytes: &[u8], mut offset: usize, quote: u8) -> usize {
    while let Some(length) =
        bytes.get(offset..).and_then(|rest| memchr::memchr3(quote, b'\\', b'\n', rest))
    {
        offset += length;
        if bytes[offset] != b'\\' {
            return offset;
        }
        offset += 2;
    }
    bytes.len()
}

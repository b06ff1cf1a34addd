//! Shortening text and JSON. Personal data is masked afterwards, so a cut must leave every card
//! number, address and field name either whole or gone.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

const MARK: &str = "[… cut]";
/// No kind of personal data is longer than this.
const REACH: usize = 320;
/// A smaller share would show nothing of use.
const MIN_SHARE: usize = 64;
/// Each level reads its text again, so the depth bounds the work.
const MAX_DEPTH: usize = 16;

/// The start of `text`, in about `bytes`, marked if it is not the whole.
pub fn text(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    match text[..safe_end(text, bytes.saturating_sub(MARK.len() + 1))].trim_end() {
        "" => MARK.into(),
        kept => format!("{kept} {MARK}").into(),
    }
}

/// The start and the last whole lines of an error, whose cause is often at its end.
pub fn both_ends(error: &str, bytes: usize) -> Cow<'_, str> {
    if error.len() <= bytes {
        return error.into();
    }
    let tail = &error[error.floor_char_boundary(error.len() - bytes / 2)..];
    let tail = tail.find('\n').map_or("", |line_end| &tail[line_end..]);
    format!("{}{tail}", text(error, bytes - tail.len())).into()
}

/// The last place up to `limit` that is neither within a word nor between two groups of a number.
fn safe_end(text: &str, limit: usize) -> usize {
    let limit = text.floor_char_boundary(limit);
    if let Some(line_end) = text[..limit].rfind('\n').filter(|end| *end >= limit / 2) {
        return line_end;
    }
    let near = &text[text.floor_char_boundary(limit.saturating_sub(REACH))..];
    let near = &near[..near.floor_char_boundary(2 * REACH)];
    let is_encoded = near.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
    if limit >= REACH
        && (is_encoded || !near.contains(|c: char| is_gap(c) || c.is_numeric() || c == '@'))
    {
        // A run of letters or of base 64 this long is no word, and cutting it hides nothing from masking.
        return limit;
    }
    let gaps = text[..limit].rmatch_indices(is_gap).map(|(at, _)| at);
    let mut gaps = text[limit..].starts_with(is_gap).then_some(limit).into_iter().chain(gaps);
    let end = gaps.find(|at| {
        let before = text[..*at].rsplit(is_gap).take(3).find(|word| !word.is_empty());
        let after = text[*at..].split(is_gap).take(4).find(|word| !word.is_empty());
        !(before.is_none_or(is_group) && after.is_none_or(is_group))
    });
    // Text with no spaces would otherwise be lost whole.
    let is_break = |c: char| c == ',' || ('\u{4e00}'..='\u{9fff}').contains(&c);
    end.filter(|end| limit - end <= REACH)
        .or_else(|| end.max(text[..limit].rfind(is_break)))
        .unwrap_or(0)
}

fn is_gap(c: char) -> bool {
    c.is_whitespace() || "\"<>|;、。，；".contains(c)
}

/// Whether a word could be a piece of `4111 1111`, `GB29 NWBK` or `+1 (555) - 0100`.
fn is_group(word: &str) -> bool {
    word.contains(char::is_numeric)
        || (word.len() <= 5
            && word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_lowercase()))
}

/// Compact JSON in about `bytes`. It stays valid and its numbers stay as they are; a marker stands
/// where items, fields or the end of a string were left out.
pub fn json(compact: &str, bytes: usize) -> Cow<'_, str> {
    shrink(compact, bytes, 0)
}

fn shrink(json: &str, bytes: usize, depth: usize) -> Cow<'_, str> {
    if json.len() <= bytes {
        return json.into();
    }
    let shrunk = match json.as_bytes()[0] {
        _ if depth > MAX_DEPTH => None,
        b'[' => serde_json::from_str(json).ok().map(|items: Vec<_>| array(&items, bytes, depth)),
        b'{' => serde_json::from_str(json).ok().map(|fields| object(&fields, bytes, depth)),
        b'"' => serde_json::from_str(json).ok().map(|decoded: String| {
            // Escapes take room too.
            let share = (bytes as u64 * decoded.len() as u64 / json.len() as u64).try_into();
            quote(&text(&decoded, share.unwrap_or(bytes)))
        }),
        _ if json.len() <= MIN_SHARE => return json.into(),
        _ => None,
    };
    shrunk.unwrap_or_else(|| quote(MARK)).into()
}

/// The first items whole. Only one that would fill the room alone is shortened.
fn array(items: &[&RawValue], bytes: usize, depth: usize) -> String {
    let mut room = bytes.saturating_sub(MIN_SHARE / 2);
    let mut kept = Vec::new();
    for item in items.iter().map(|item| item.get()) {
        if item.len() >= room && !kept.is_empty() && room < bytes / 2 {
            break;
        }
        let item = shrink(item, room, depth + 1);
        room = room.saturating_sub(item.len() + 1);
        let was_cut = matches!(item, Cow::Owned(_));
        kept.push(item);
        if was_cut {
            break;
        }
    }
    if kept.len() < items.len() {
        kept.push(quote(&format!("[… {} more items cut]", items.len() - kept.len())).into());
    }
    format!("[{}]", kept.join(","))
}

/// Every field if there is room, with the long ones shortened, so a total after a long list survives.
fn object(fields: &IndexMap<String, &RawValue>, bytes: usize, depth: usize) -> String {
    let names: Vec<_> = fields.keys().map(|name| quote(name)).collect();
    let entries = || names.iter().zip(fields.values().map(|value| value.get()));
    let sizes: Vec<_> = entries().map(|(name, value)| name.len() + value.len() + 2).collect();
    let mut kept: Vec<_> = entries()
        .zip(shares(&sizes, bytes))
        .filter_map(|((name, value), share)| {
            let room = share?.checked_sub(name.len() + 2)?;
            Some(format!("{name}:{}", shrink(value, room, depth + 1)))
        })
        .collect();
    if kept.len() < fields.len() {
        kept.push(format!(r#""…":"[{} more fields cut]""#, fields.len() - kept.len()));
    }
    format!("{{{}}}", kept.join(","))
}

/// Divides `bytes` among pieces of these sizes: small ones stay whole, large ones get equal shares,
/// and the last get `None` if there are too many.
pub fn shares(sizes: &[usize], bytes: usize) -> Vec<Option<usize>> {
    let mut needed = 0;
    let fits = sizes.iter().take_while(|size| {
        needed += MIN_SHARE.min(**size);
        needed <= bytes
    });
    let count = fits.count().max(1).min(sizes.len());
    let mut smallest_first: Vec<_> = (0..count).collect();
    smallest_first.sort_by_key(|index| sizes[*index]);

    let mut shares = vec![None; sizes.len()];
    let mut room = bytes;
    for (served, index) in smallest_first.into_iter().enumerate() {
        let share = room / (count - served);
        room -= share.min(sizes[index]);
        shares[index] = Some(share);
    }
    shares
}

fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

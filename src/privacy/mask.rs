//! Masking: what is found in a text or in JSON is swapped for placeholders.

use std::{borrow::Cow, ops::Range};

use serde_json::Value;

use super::{
    json_text,
    recurring::find_recurring,
    scanner::{Find, Scanner, overlaps_any},
    structure::FieldRules,
    vault::{Table, Vault},
    view::{plain_form, unescape},
};
use crate::model::Masked;

/// A placeholder can uncover a value that was glued to the one it replaces.
const MAX_ROUNDS: usize = 3;
/// In bytes: the text on each side of a value that is searched for a glued one, and the most that
/// may separate the two.
const MAX_GLUED_LENGTH: usize = 128;
const MAX_JOINT_LENGTH: usize = 6;
/// Encoded text may hold encoded text, as a forwarded message does. Deeper spans are masked whole.
const MAX_DECODING_DEPTH: usize = 3;

impl Vault {
    /// Masks text so that `reveal` gives it back exactly. Placeholders in it stay as they are.
    pub fn mask(&mut self, text: &str, sensitive: &[String]) -> Masked {
        Masked::exempt_value(self.mask_text(text, FieldRules { sensitive, unmasked: &[] }, 0))
    }

    /// Masks content for the model to read. Unlike `mask`, this replaces base64 and
    /// quoted-printable text by its decoded form, so that the rest of that text stays readable.
    pub fn mask_content(&mut self, text: &str, rules: FieldRules) -> Masked {
        Masked::exempt_value(self.mask_text(text, rules, MAX_DECODING_DEPTH))
    }

    /// Masks only the values that have been masked before.
    pub fn mask_known(&mut self, text: &str) -> Masked {
        self.mask_known_except(text, &[])
    }

    /// As `mask_known`, but leaves the `unmasked` fields as they are.
    pub fn mask_known_except(&mut self, text: &str, unmasked: &[String]) -> Masked {
        self.catch_up();
        let rules = FieldRules { sensitive: &[], unmasked };
        let fields = Scanner::new(&self.detector, &self.known, rules, false).scan_text(text);
        let mut finds = find_recurring(text, &self.known, &fields.entity_ranges, &[]);
        finds.retain(|find| !overlaps_any(&fields.exempt_ranges, &find.range));
        let finds = merge(around_placeholders(finds, text, &self.table));
        Masked::exempt_value(replace_matches(text, &finds, &mut self.table))
    }

    /// Masks keys, strings and numbers. A masked number becomes a string.
    pub fn mask_json(&mut self, value: &Value, sensitive: &[String]) -> Masked<Value> {
        // Within an array, a lone string or number is read as JSON too.
        let masked = self.mask(&format!("[{value}]"), sensitive).into_inner();
        // If a known value spans JSON tokens, the result is still masked, but no longer parses.
        Masked::exempt_value(
            serde_json::from_str(&masked).map_or(masked.into(), |[value]: [Value; 1]| value),
        )
    }

    fn catch_up(&mut self) {
        for real in &self.table.values[self.learnt..] {
            self.known.learn(&real.value, &real.kind);
        }
        self.learnt = self.table.values.len();
    }

    fn mask_text(&mut self, text: &str, rules: FieldRules, mut decoding_depth: usize) -> String {
        self.catch_up();
        let (mut text, mut round_count) = (Cow::from(text), 0);
        while round_count < MAX_ROUNDS {
            let mut findings = Scanner::new(&self.detector, &self.known, rules, decoding_depth > 0)
                .scan_text(&text);
            let is_maskable = |range: &Range<usize>| !overlaps_any(&findings.exempt_ranges, range);
            findings.decodings.retain(|(range, ..)| is_maskable(range));
            if !findings.decodings.is_empty() {
                text = insert_decodings(&text, findings.decodings).into();
                decoding_depth -= 1;
                continue;
            }
            findings.values.retain(|find| is_maskable(&find.range));
            let mut finds = around_placeholders(findings.values, &text, &self.table);
            finds.sort_by_key(|find| find.range.start);
            for find in &finds {
                let value = unescape(&text[find.range.clone()], find.depth);
                if !self.table.holds(&value) {
                    self.known.learn(&value, find.kind);
                }
            }
            let mut recurring = find_recurring(&text, &self.known, &findings.entity_ranges, &finds);
            recurring.retain(|find| is_maskable(&find.range));
            finds.extend(around_placeholders(recurring, &text, &self.table));
            let finds = merge(finds);
            if finds.is_empty() {
                break;
            }
            let may_uncover =
                (0..finds.len()).any(|index| self.may_uncover_value(&text, &finds, index));
            text = replace_matches(&text, &finds, &mut self.table).into();
            self.learnt = self.table.values.len();
            round_count = if may_uncover { round_count + 1 } else { MAX_ROUNDS };
        }
        text.into_owned()
    }

    /// Whether a value touches the find at `index` that is recognized only once that is replaced.
    fn may_uncover_value(&self, text: &str, finds: &[Find], index: usize) -> bool {
        let list_values = |side: &str| {
            let scanner = Scanner::new(&self.detector, &self.known, FieldRules::default(), false);
            let mut ranges: Vec<_> =
                scanner.scan_text(side).values.into_iter().map(|find| find.range).collect();
            self.known
                .find_values(side, |range, kind| ranges.extend((!kind.is_name).then_some(range)));
            ranges.into_iter()
        };
        let range = &finds[index].range;
        let previous_end = finds[..index].last().map_or(0, |find| find.range.end);
        let next_start = finds.get(index + 1).map_or(text.len(), |find| find.range.start);
        let start = text
            .floor_char_boundary(range.start.saturating_sub(MAX_GLUED_LENGTH))
            .max(previous_end);
        let end = text.floor_char_boundary(range.end + MAX_GLUED_LENGTH).min(next_start);
        let (before, after) = (&text[start..range.start], &text[range.end..end]);
        is_glued(before.chars().rev())
            && list_values(before).any(|value| before.len() - value.end <= MAX_JOINT_LENGTH)
            || is_glued(after.chars())
                && list_values(after).any(|value| value.start <= MAX_JOINT_LENGTH)
    }
}

/// Replaces each encoded span by its text. Of two that overlap, the first is kept.
fn insert_decodings(text: &str, mut decodings: Vec<(Range<usize>, String, usize)>) -> String {
    decodings.sort_by_key(|(range, ..)| range.start);
    let (mut decoded, mut offset) = (String::with_capacity(text.len()), 0);
    for (range, content, depth) in decodings {
        if range.start >= offset {
            decoded
                .extend([&text[offset..range.start], &json_text::escape_to_depth(&content, depth)]);
            offset = range.end;
        }
    }
    decoded + &text[offset..]
}

/// Cuts the placeholders that `text` already holds out of each find.
fn around_placeholders<'a>(mut finds: Vec<Find<'a>>, text: &str, table: &Table) -> Vec<Find<'a>> {
    if finds.is_empty() {
        return finds;
    }
    let kept: Vec<_> = table.find(text).map(|(range, _)| range).collect();
    if kept.is_empty() {
        let is_blank =
            |find: &Find| text.get(find.range.clone()).is_none_or(|it| it.trim().is_empty());
        finds.retain(|find| !is_blank(find));
        return finds;
    }
    let mut pieces = Vec::with_capacity(finds.len());
    for find in finds {
        let Range { mut start, end } = find.range;
        let mut keep = |range: Range<usize>| {
            if text.get(range.clone()).is_some_and(|piece| !piece.trim().is_empty()) {
                pieces.push(Find { range, ..find });
            }
        };
        let first = kept.partition_point(|placeholder| placeholder.end <= start);
        for placeholder in kept[first..].iter().take_while(|placeholder| placeholder.start < end) {
            keep(start..placeholder.start);
            start = placeholder.end;
        }
        keep(start..end);
    }
    pieces
}

/// Orders the finds and joins those that overlap. Of two equal ones, the earlier found wins.
fn merge(mut finds: Vec<Find>) -> Vec<Find> {
    finds.sort_by_key(|find| (find.range.start, std::cmp::Reverse(find.range.end)));
    finds.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    finds
}

/// Whether the characters that lead away from a value continue its token.
fn is_glued(outwards: impl Iterator<Item = char>) -> bool {
    let mut plain = outwards.map(|c| if c.is_ascii() { c } else { plain_form(c) });
    match plain.next() {
        Some('-' | '.' | '_' | '+' | '(' | '/' | ':') => {
            plain.next().is_some_and(|c| c.is_ascii_digit())
        }
        next => next.is_some_and(|c| c.is_ascii_alphanumeric() || c == '%'),
    }
}

fn replace_matches(text: &str, finds: &[Find], table: &mut Table) -> String {
    let mut bare_literal = json_text::bare_literals(text);
    let (mut masked, mut done) = (String::with_capacity(text.len() + 16 * finds.len()), 0);
    for find in finds {
        // A literal is replaced whole, which may have covered this find too.
        if find.range.start < done {
            continue;
        }
        let (range, quote) = bare_literal(find.range.clone()).unwrap_or((find.range.clone(), ""));
        let value = unescape(&text[range.clone()], find.depth);
        let placeholder = table.placeholder(&value, find.kind, !quote.is_empty());
        masked.extend([&text[done..range.start.max(done)], quote, placeholder, quote]);
        done = range.end;
    }
    masked + &text[done..]
}

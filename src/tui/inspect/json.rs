//! JSON text as lines of a sheet. It is never parsed into values and printed again, so every
//! number stays exactly as it was written.

use indexmap::IndexMap;
use pulldown_cmark::Alignment;

use serde_json::value::RawValue;

use super::lines::{Kind, Line};
use crate::{
    privacy::Vault,
    text::spelt_out,
    tui::page::{
        LONGEST_LINE,
        rich::{Layout, Rich, Tone},
        split_line,
        table::Table,
    },
};

/// How many rows decide whether a list is a table, and how wide its columns are.
const SAMPLE: usize = 200;

/// Whether lists of like records are drawn as tables, and with which real values.
#[derive(Clone, Copy)]
pub enum Tables<'a> {
    No,
    Revealing(&'a Vault),
}

pub struct Records {
    keys: Vec<String>,
    table: Table,
}

/// The parts of a sheet that JSON is added to.
pub(super) struct Outline<'a> {
    pub text: &'a mut String,
    pub lines: &'a mut Vec<Line>,
    pub tables: &'a mut Vec<Records>,
}

type Record<'a> = IndexMap<String, &'a RawValue>;

/// Adds valid JSON, one member a line.
pub(super) fn append_outline(sheet: &mut Outline, json: &str, tables: Tables) {
    let mut open: Vec<usize> = vec![];
    let mut start = sheet.text.len();
    let mut rest = json.trim();
    while let Some(token) = next_token(&mut rest) {
        let depth = u8::try_from(open.len()).unwrap_or(u8::MAX);
        if matches!(token, "}" | "]") {
            end_line(sheet, &mut start, depth);
            if let Some(opener) = open.pop() {
                sheet.lines[opener].holds = sheet.lines.len() - opener;
            }
        }
        sheet.text.push_str(token);
        match token {
            ":" => sheet.text.push(' '),
            "," => end_line(sheet, &mut start, depth),
            "{" | "[" if rest.trim_start().starts_with(['}', ']']) => {
                sheet.text.extend(next_token(&mut rest));
            }
            "{" | "[" => {
                end_line(sheet, &mut start, depth);
                open.push(sheet.lines.len() - 1);
                // Looking deeper would read the same bytes again at every level.
                if let (Tables::Revealing(vault), "[", ..=2) = (tables, token, depth) {
                    let list = &json[json.trim_end().len() - rest.len() - 1..];
                    rest = &rest[add_table(sheet, list, depth + 1, vault).unwrap_or(0)..];
                    start = sheet.text.len();
                }
            }
            _ => {}
        }
    }
    end_line(sheet, &mut start, 0);
}

/// Makes lines of the sheet's text from `start` on.
fn end_line(sheet: &mut Outline, start: &mut usize, depth: u8) {
    let lengths = split_line(&sheet.text[*start..]).map(str::len).filter(|&length| length > 0);
    for (index, length) in lengths.enumerate() {
        let kind = if index == 0 { Kind::Json } else { Kind::JsonString };
        sheet.lines.push(Line { text: *start..*start + length, depth, kind, holds: 0 });
        *start += length;
    }
}

/// If `list` starts with a list of like records, adds them as a table and says how many bytes lie
/// between its brackets.
fn add_table(sheet: &mut Outline, list: &str, depth: u8, vault: &Vault) -> Option<usize> {
    let mut stream = serde_json::Deserializer::from_str(list).into_iter::<Vec<&RawValue>>();
    // A lone record is a row too when it is the whole result, as from a lookup.
    let rows = stream.next()?.ok().filter(|rows| rows.len() > usize::from(depth > 1))?;
    if rows.iter().any(|row| row.get().len() > LONGEST_LINE) {
        return None;
    }
    let first: Record =
        serde_json::from_str(rows[0].get()).ok().filter(|first: &Record| !first.is_empty())?;
    let heads: Vec<_> = first.keys().map(|key| shown(key, Tone::Text, vault)).collect();
    let side = |value: &&RawValue| {
        if tone(value.get()) == Tone::Number { Alignment::Right } else { Alignment::Left }
    };
    let table = Table::new(&heads, first.values().map(side).collect());
    let mut records = Records { keys: first.into_keys().collect(), table };
    let ends = rows.iter().take(SAMPLE).chain(rows.last());
    for row in ends {
        let cells = records.cells(row.get(), vault)?;
        records.table.make_room_for(&cells);
    }
    let index = sheet.tables.len();
    sheet.tables.push(records);
    sheet.lines.push(Line { text: 0..0, depth, kind: Kind::Head(index), holds: 0 });
    for row in rows {
        let start = sheet.text.len();
        sheet.text.push_str(row.get());
        sheet.lines.push(Line {
            text: start..sheet.text.len(),
            depth,
            kind: Kind::Row(index),
            holds: 0,
        });
    }
    Some(stream.byte_offset() - "[]".len())
}

impl Records {
    pub fn head(&self, layout: Layout) -> Vec<Rich> {
        self.table.head(layout)
    }

    /// `None` for a record that does not fit the columns.
    pub fn row(&self, json: &str, vault: &Vault, layout: Layout) -> Option<Vec<Rich>> {
        Some(self.table.row(&self.cells(json, vault)?, layout))
    }

    fn cells(&self, json: &str, vault: &Vault) -> Option<Vec<Rich>> {
        let record: Record = serde_json::from_str(json).ok()?;
        let cell = |key| match record.get(key)?.get() {
            nested if nested.starts_with(['{', '[']) => None,
            text if text.starts_with('"') => {
                Some(shown(&serde_json::from_str::<String>(text).ok()?, Tone::Text, vault))
            }
            other => Some(shown(other, tone(other), vault)),
        };
        (record.len() == self.keys.len()).then(|| self.keys.iter().map(cell).collect())?
    }
}

fn shown(text: &str, tone: Tone, vault: &Vault) -> Rich {
    let mut rich = Rich::default();
    rich.push_revealed(&spelt_out(text), tone, vault);
    rich
}

/// Adds one line of JSON, coloured.
pub fn colour(mut line: &str, vault: &Vault, rich: &mut Rich) {
    while let Some(token) = next_token(&mut line) {
        let tone = if line.starts_with(':') { Tone::Function } else { tone(token) };
        rich.push_revealed(&spelt_out(token), tone, vault);
        rich.pad(usize::from(token == ":"));
    }
}

fn tone(token: &str) -> Tone {
    match token.as_bytes().first() {
        Some(b'"') => Tone::String,
        Some(b'-' | b'0'..=b'9') => Tone::Number,
        Some(b'a'..=b'z') => Tone::Keyword,
        _ => Tone::Muted,
    }
}

/// Takes a string, a punctuation mark or a bare word off the front of `rest`.
fn next_token<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_ascii_start();
    let bytes = text.as_bytes();
    let is_mark = |byte: &u8| matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':');
    let length = match bytes.first()? {
        b'"' => {
            let mut at = 1;
            loop {
                match bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
                    Some(found) if bytes[at + found] == b'\\' => at += found + 2,
                    Some(found) => break at + found + 1,
                    None => break bytes.len(),
                }
            }
        }
        mark if is_mark(mark) => 1,
        _ => bytes.iter().take_while(|byte| !is_mark(byte) && !byte.is_ascii_whitespace()).count(),
    };
    let token;
    (token, *rest) = text.split_at(length);
    Some(token)
}

//! A text read through its encodings, with a way back to the original's positions.

use std::{borrow::Cow, ops::Range};

/// How many times JSON may be nested as a string within JSON.
const MAX_DEPTH: usize = 6;
const ESCAPE: u8 = 0x1B;

/// A decoded text.
pub struct Layer {
    text: String,
    /// The offsets, here and in the source, just after each decoded character.
    marks: Vec<(usize, usize)>,
}

impl Layer {
    /// `read` gives the character, if any, that the text at a candidate stands for, and its length there.
    fn decode(
        source: &str,
        candidates: impl Iterator<Item = usize>,
        read: impl Fn(&str) -> Option<(Option<char>, usize)>,
    ) -> Option<Self> {
        let (mut text, mut marks, mut done) = (String::new(), Vec::new(), 0);
        for at in candidates {
            if at >= done
                && let Some((character, len)) = read(&source[at..])
            {
                text.reserve(source.len() - done);
                text.push_str(&source[done..at]);
                text.extend(character);
                done = at + len;
                marks.push((text.len(), done));
            }
        }
        (done > 0).then(|| Self { text: text + &source[done..], marks })
    }

    /// `None` if `source` has no JSON escape.
    pub fn decode_escapes(source: &str) -> Option<Self> {
        Self::decode(source, memchr::memchr_iter(b'\\', source.as_bytes()), |text| {
            read_escape(text).map(|(character, len)| (Some(character), len))
        })
    }

    /// `None` if `source` has no full-width, URL- or HTML-encoded character.
    pub fn fold_characters(source: &str) -> Option<Self> {
        let bytes = source.as_bytes();
        // The four high bytes begin every other character that `read_variant` respells.
        let mut leads: Vec<_> = memchr::memchr3_iter(b'%', b'&', ESCAPE, bytes)
            .chain(memchr::memchr2_iter(0xC2, 0xE2, bytes))
            .chain(memchr::memchr2_iter(0xE3, 0xEF, bytes))
            .collect();
        leads.sort_unstable();
        Self::decode(source, leads.into_iter(), read_variant)
    }

    pub fn get_text(&self) -> &str {
        &self.text
    }

    pub fn get_source_offset(&self, at: usize) -> usize {
        let passed = self.marks.partition_point(|&(here, _)| here <= at);
        self.marks[..passed].last().map_or(at, |&(here, there)| there + at - here)
    }
}

/// The original (view 0), each further level of JSON escapes undone, and last the plain spelling
/// of full-width, URL- and HTML-encoded characters. A view exists only if it differs from the one before.
pub struct Views<'a> {
    original: &'a str,
    layers: Vec<Layer>,
    /// The view that has all escapes undone.
    pub deepest: usize,
}

impl<'a> Views<'a> {
    pub fn new(original: &'a str) -> Self {
        let mut views = Self { original, layers: Vec::new(), deepest: 0 };
        // Away from quotes a backslash is itself, as in `CORP\tom`.
        let mut escaped = original.contains('\\')
            && (memchr::memchr2(b'"', b'\'', original.as_bytes()).is_some()
                || original.contains("\\u"));
        while escaped && views.deepest < MAX_DEPTH {
            let text = views.text(views.deepest);
            let Some(layer) = Layer::decode_escapes(text) else { break };
            escaped = text.contains("\\\"") || text.contains("\\u0022");
            views.layers.push(layer);
            views.deepest += 1;
        }
        views.layers.extend(Layer::fold_characters(views.text(views.deepest)));
        views
    }

    pub fn last(&self) -> usize {
        self.layers.len()
    }

    pub fn text(&self, view: usize) -> &str {
        self.layers[..view].last().map_or(self.original, |layer| &layer.text)
    }

    pub fn original_range(&self, view: usize, range: Range<usize>) -> Range<usize> {
        let back =
            |at| self.layers[..view].iter().rfold(at, |at, layer| layer.get_source_offset(at));
        back(range.start)..back(range.end)
    }
}

/// Undoes `depth` levels of JSON escapes.
pub fn unescape(text: &str, depth: usize) -> Cow<'_, str> {
    if !text.bytes().any(|byte| byte == b'\\') {
        return text.into();
    }
    (0..depth)
        .fold(text.into(), |text, _| Layer::decode_escapes(&text).map_or(text, |l| l.text.into()))
}

/// The plain spelling of full-width, URL- and HTML-encoded characters.
pub fn fold(text: &str) -> Cow<'_, str> {
    Layer::fold_characters(text).map_or(text.into(), |layer| layer.text.into())
}

/// The plain spelling of one character, such as a full-width digit.
pub fn plain_form(character: char) -> char {
    read_variant(character.encode_utf8(&mut [0; 4]))
        .and_then(|(plain, _)| plain)
        .unwrap_or(character)
}

fn hex(digits: &str) -> Option<u32> {
    digits.chars().try_fold(0, |value, digit| Some(value * 16 + digit.to_digit(16)?))
}

fn read_escape(text: &str) -> Option<(char, usize)> {
    let character = match text.as_bytes().get(1)? {
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        &same @ (b'"' | b'\'' | b'\\' | b'/') => same.into(),
        b'u' => {
            let unit = |at| u16::try_from(hex(text.get(at..at + 6)?.strip_prefix("\\u")?)?).ok();
            let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
        _ => return None,
    };
    Some((character, 2))
}

fn read_variant(text: &str) -> Option<(Option<char>, usize)> {
    let (character, len) = match text.chars().next()? {
        '%' => read_percent(text)?,
        '&' => read_entity(text)?,
        '\u{1b}' => (' ', "\u{1b}[".len() + colour_len(text.strip_prefix("\u{1b}[")?)?),
        other => (other, other.len_utf8()),
    };
    let next = text[len..].chars().next();
    let plain = match character {
        // Mail programs put these into long words, to break lines at.
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}'
            if next.is_some_and(|next| next.is_ascii_alphanumeric() || next == '@') =>
        {
            return Some((None, len));
        }
        // What Japanese and Chinese keyboards give for a dash.
        'ー' | 'ｰ' | '—' | '―' if next.is_some_and(char::is_numeric) => '-',
        'Ⅹ' => 'X',
        '０'..='９'
        | 'Ａ'..='Ｚ'
        | 'ａ'..='ｚ'
        | '＋'
        | '－'
        | '．'
        | '＠'
        | '（'
        | '）'
        | '＿' => char::from_u32(u32::from(character) - 0xFEE0)?,
        '\u{a0}' | '\u{2007}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        _ if text.starts_with(['%', '&', '\u{1b}']) => character,
        _ => return None,
    };
    Some((Some(plain), len))
}

/// The length of the `1;32m` that ends a terminal's colour code.
pub fn colour_len(text: &str) -> Option<usize> {
    let len = text.bytes().take(32).take_while(|b| b.is_ascii_digit() || *b == b';').count();
    text[len..].starts_with('m').then_some(len + 1)
}

fn read_entity(text: &str) -> Option<(char, usize)> {
    let end = text.bytes().take("&#x10FFFF;".len()).position(|byte| byte == b';')?;
    let character = match &text[1..end] {
        "amp" => '&',
        "apos" => '\'',
        "nbsp" => ' ',
        name => {
            let number = name.strip_prefix('#')?;
            char::from_u32(number.strip_prefix('x').map_or_else(|| number.parse().ok(), hex)?)?
        }
    };
    Some((character, end + 1))
}

fn read_percent(text: &str) -> Option<(char, usize)> {
    // An address within a link within a link.
    if text.starts_with("%2540") {
        return Some(('@', "%2540".len()));
    }
    let byte = |n: usize| u8::try_from(hex(text.get(3 * n..3 * n + 3)?.strip_prefix('%')?)?).ok();
    let mut bytes = [byte(0)?, 0, 0, 0];
    let len = (bytes[0].leading_ones() as usize).clamp(1, 4);
    for (n, slot) in bytes.iter_mut().enumerate().take(len).skip(1) {
        *slot = byte(n)?;
    }
    let character = str::from_utf8(&bytes[..len]).ok()?.chars().next()?;
    // No encoder escapes these, so the text is something like `5%30`.
    (!character.is_ascii_alphanumeric()).then_some((character, 3 * len))
}

//! Finds values that were masked before.
//!
//! A value is a run of tokens, in any case and with any white space. The hash of each of its
//! prefixes is kept, so a search walks on only while some value still fits. Unlike an automaton this
//! takes a new value at no more cost than reading it, and its speed does not depend on how many it
//! holds.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasherDefault, Hasher},
    ops::Range,
    sync::LazyLock,
};

use super::{
    detect::is_email,
    kind,
    lexicon::Entry,
    prose::can_address_part_recur,
    scan::{find_offsets, read_block, take_run},
    structure::get_field_kind,
    view::fold,
};

/// Longer values are kept as overlapping pieces, which bounds the work at each position.
const MAX_TOKENS: usize = 32;
/// A value shorter than this counts only where it is not part of an id, a date or an amount.
const DISTINCTIVE_LEN: usize = 8;

const MAX_DIGITS: usize = 19;
const OPENING_BITS: u32 = 19;
const OPENING_COUNT: usize = 1 << OPENING_BITS;

/// Random, so that nobody can prepare values that collide.
static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

type ByHash<T> = HashMap<u64, T, BuildHasherDefault<Prehashed>>;

#[derive(Clone, Debug, Default)]
pub struct Known {
    /// Holds the number of a kind where a whole value ends.
    prefixes: ByHash<Option<usize>>,
    kinds: Vec<KnownKind>,
    /// The digits of cards, phones and ids, which recur however they are grouped.
    numbers: ByHash<usize>,
    /// The values that are dictionary words and were written in lower case.
    words: HashSet<String>,
    first_bytes: FirstBytes,
    /// A bit for each `hash_opening` of a value. It rejects most positions with one test.
    openings: Vec<u64>,
    /// Some value holds a backslash, so it may look like an escape where it is not one.
    pub has_backslash: bool,
}

#[derive(Clone, Debug)]
pub struct KnownKind {
    pub name: String,
    /// It is `name`, or a sensitive field that holds names.
    pub is_name: bool,
}

/// The classes of the bytes that values begin with. Tests of ranges, unlike a table, are vectorized.
#[derive(Clone, Copy, Debug, Default)]
struct FirstBytes {
    has_digit: bool,
    has_non_ascii: bool,
    /// White space, or punctuation other than the `+` and `(` that begin phone numbers.
    has_symbol: bool,
}

impl FirstBytes {
    fn add(&mut self, byte: u8) {
        self.has_digit |= byte.is_ascii_digit() || matches!(byte, b'+' | b'(');
        self.has_non_ascii |= !byte.is_ascii();
        self.has_symbol |=
            byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"+(".contains(&byte);
    }

    /// Whether a value may begin at `byte`, which follows `previous`.
    #[expect(clippy::needless_bitwise_bool, reason = "a test with no branch is vectorized")]
    fn may_begin(self, previous: u8, byte: u8) -> bool {
        let is_letter = |byte: u8| (byte | 0x20).wrapping_sub(b'a') < 26;
        let is_digit = |byte: u8| byte.wrapping_sub(b'0') < 10;
        let begins_number = is_digit(byte) & !is_digit(previous) | (byte == b'+') | (byte == b'(');
        let is_symbol = (byte < 0x80) & !is_letter(byte) & !is_digit(byte);
        is_letter(byte) & !is_letter(previous)
            | self.has_digit & begins_number
            | self.has_non_ascii & (byte >= 0xC0)
            | self.has_symbol & is_symbol
    }
}

/// Whether meeting `value` again says anything. "1", "US" and "true" turn up everywhere.
pub fn is_telling(value: &str) -> bool {
    // It takes two CJK characters, three letters or four digits.
    let weight = |c: char| match c {
        '\u{2e80}'.. if c.is_alphabetic() => 6,
        _ if c.is_alphabetic() => 4,
        _ if c.is_numeric() => 3,
        _ => 0,
    };
    let common = ["true", "false", "null", "none", "yes"];
    let mut sum = 0;
    let weighty = value.chars().any(|c| {
        sum += weight(c);
        sum >= 12
    });
    weighty && !common.iter().any(|word| word.eq_ignore_ascii_case(value))
}

impl Known {
    /// Takes in a value, and the other ways in which it is commonly written.
    pub fn learn(&mut self, value: &str, kind: &str) {
        // The detector finds an address wherever it stands.
        if (kind == kind::EMAIL && is_email(value))
            || !is_telling(value)
            || kind == kind::FILE
            || (kind == kind::ADDRESS && !can_address_part_recur(value))
        {
            return;
        }
        let number = self.kinds.iter().position(|known| known.name == kind).unwrap_or_else(|| {
            let is_name = get_field_kind(kind) == Some(kind::NAME);
            self.kinds.push(KnownKind { name: kind.into(), is_name });
            self.kinds.len() - 1
        });
        if self.kinds[number].is_name && value.contains(' ') {
            value.split(' ').for_each(|word| self.learn(word, kind));
        }
        self.has_backslash |= value.contains('\\');
        self.insert(value.trim(), number);
        let may_fold = !value.is_ascii() || value.contains(['%', '&', '\u{1b}']);
        let plain = if may_fold { fold(value) } else { value.into() };
        if plain != value {
            self.insert(plain.trim(), number);
        }
        if is_lower_case_word(value) {
            self.words.insert(value.into());
        }
        // The hash ignores only the case of ASCII letters.
        if value.contains(|c: char| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase())) {
            self.insert(&value.trim().to_lowercase(), number);
            self.insert(&value.trim().to_uppercase(), number);
        }
        if value.contains('\'') {
            self.insert(&value.trim().replace('\'', "''"), number);
        }
        if matches!(kind, "card" | "iban" | "phone" | "national_id") {
            let mut compact = String::with_capacity(plain.len());
            compact.extend(plain.chars().filter(char::is_ascii_alphanumeric));
            let national = ["+1", "+86"].iter().find(|code| plain.starts_with(**code));
            for spelling in [Some(0), national.map(|code| code.len() - 1)].into_iter().flatten() {
                if compact.len() >= spelling + DISTINCTIVE_LEN {
                    let compact = &compact[spelling..];
                    if compact != value {
                        self.insert(compact, number);
                    }
                    self.numbers.insert(compact.bytes().fold(*SEED, mix), number);
                }
            }
        }
    }

    fn insert(&mut self, value: &str, kind: usize) {
        let bytes = value.as_bytes();
        let mut start = 0;
        loop {
            let Some(&first) = bytes.get(start) else { return };
            self.first_bytes.add(first);
            let opening = hash_opening(&bytes[start..]);
            self.openings.resize(OPENING_COUNT / 64, 0);
            self.openings[opening / 64] |= 1 << (opening % 64);
            let (mut hash, mut end) = hash_token(*SEED, bytes, start);
            for _ in 1..MAX_TOKENS {
                if end == bytes.len() {
                    break;
                }
                self.prefixes.entry(hash).or_default();
                (hash, end) = hash_token(hash, bytes, end);
            }
            self.prefixes.entry(hash).or_default().get_or_insert(kind);
            if end == bytes.len() {
                return;
            }
            // The next piece shares a token with this one, and the last is as long as the others.
            let ahead = token_starts(bytes, end).take(MAX_TOKENS - 1).count();
            start = token_starts(bytes, start).nth(ahead).unwrap_or(end);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty()
    }

    /// Reports the longest known value at each position. They may overlap.
    pub fn find_values<'a>(
        &'a self,
        text: &str,
        mut found: impl FnMut(Range<usize>, &'a KnownKind),
    ) {
        if self.is_empty() {
            return;
        }
        let (bytes, seed) = (text.as_bytes(), *SEED);
        let first_bytes = self.first_bytes;
        for start in find_offsets(bytes, |previous, byte| first_bytes.may_begin(previous, byte)) {
            let (mut hash, mut end, mut longest) = (seed, start, None);
            let opening = hash_opening(&bytes[start..]);
            let may_match = self.openings[opening / 64] >> (opening % 64) & 1 == 1;
            if !may_match && !bytes[start].is_ascii_digit() {
                continue;
            }
            while may_match && end < bytes.len() {
                (hash, end) = hash_token(hash, bytes, end);
                match self.prefixes.get(&hash) {
                    None => break,
                    Some(&Some(kind))
                        if stands_alone(bytes, start..end)
                            && (self.kinds[kind].is_name
                                || !self.is_plain_word(&text[start..end])) =>
                    {
                        longest = Some((end, kind));
                    }
                    Some(_) => {}
                }
            }
            if longest.is_none() && bytes[start].is_ascii_digit() && !self.numbers.is_empty() {
                longest = self.regrouped(bytes, start);
            }
            if let Some((end, kind)) = longest {
                found(start..end, &self.kinds[kind]);
            }
        }
    }

    fn is_plain_word(&self, found: &str) -> bool {
        is_lower_case_word(found) && !self.words.contains(found)
    }

    /// The end and the kind of a known number that begins at `at`, in groups of any size.
    fn regrouped(&self, bytes: &[u8], mut at: usize) -> Option<(usize, usize)> {
        let first_length = bytes[at..].iter().take_while(|b| b.is_ascii_digit()).count();
        let is_grouped =
            first_length > 0 && bytes.get(at + first_length).is_some_and(|b| is_joint(*b));
        if !is_grouped {
            return None;
        }
        let (mut hash, mut count, mut longest) = (*SEED, 0, None);
        loop {
            let mut run = 0;
            for &digit in bytes[at..].iter().take_while(|b| b.is_ascii_digit()) {
                (hash, run) = (mix(hash, digit), run + 1);
            }
            if run == 0 || count + run > MAX_DIGITS {
                return longest;
            }
            (count, at) = (count + run, at + run);
            if count >= DISTINCTIVE_LEN && count > run {
                longest = self.numbers.get(&hash).map(|&kind| (at, kind)).or(longest);
            }
            at += bytes[at..].iter().take(3).take_while(|b| is_joint(**b)).count();
        }
    }
}

fn is_joint(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'-' | b'.' | b'/' | b'(' | b')' | b'_' | b'+')
}

/// An index below `OPENING_COUNT` for the first eight bytes of the first token, in any case.
#[inline]
fn hash_opening(bytes: &[u8]) -> usize {
    let block = read_block(bytes);
    let token = match bytes[0] {
        first if first.is_ascii_alphabetic() => {
            take_run(block | 0x2020_2020_2020_2020, b'a'..=b'z').0
        }
        b'0'..=b'9' => take_run(block, b'0'..=b'9').0,
        first if first == b'+' || first.is_ascii_whitespace() => 0,
        first => block & (u64::MAX >> (64 - 8 * first.leading_ones().max(1))),
    };
    (token.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - OPENING_BITS)) as usize
}

fn is_lower_case_word(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_lowercase()) && Entry::look_up(value).is_ordinary()
}

/// A token is a run of ASCII letters, of digits or of white space, or any other character.
fn same_run(before: u8, byte: u8) -> bool {
    // The later bytes of one UTF-8 character stay with its first.
    RUNS[usize::from(before)] & RUNS[usize::from(byte)] != 0 || byte & 0xC0 == 0x80
}

/// For each byte, a bit for the kind of run that it is part of.
const RUNS: [u8; 256] = {
    let (mut runs, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        runs[byte as usize] = byte.is_ascii_digit() as u8
            | (byte.is_ascii_alphabetic() as u8) << 1
            | (byte.is_ascii_whitespace() as u8) << 2;
        byte += 1;
    }
    runs
};

fn mix(hash: u64, byte: u8) -> u64 {
    (hash ^ u64::from(byte)).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
}

fn token_starts(bytes: &[u8], from: usize) -> impl Iterator<Item = usize> {
    (from..bytes.len()).filter(move |&at| at == from || !same_run(bytes[at - 1], bytes[at]))
}

/// Extends `hash` by the token at `at`, and returns it with the token's end.
fn hash_token(mut hash: u64, bytes: &[u8], mut at: usize) -> (u64, usize) {
    // A form spells a space as a plus.
    let is_space = bytes[at] == b'+' || bytes[at].is_ascii_whitespace();
    if is_space {
        hash = mix(hash, b' ');
    }
    loop {
        if !is_space {
            hash = mix(hash, bytes[at].to_ascii_lowercase());
        }
        at += 1;
        if at == bytes.len() || !same_run(bytes[at - 1], bytes[at]) {
            return (hash, at);
        }
    }
}

fn stands_alone(bytes: &[u8], range: Range<usize>) -> bool {
    let joined = |edge: u8, next: Option<&u8>, beyond: Option<&u8>| {
        edge.is_ascii_alphanumeric()
            && match (next, beyond) {
                (Some(next), _) if next.is_ascii_alphanumeric() => true,
                (Some(b'-' | b'_' | b'.' | b'/'), Some(b'0'..=b'9')) => true,
                (Some(b'-' | b'_'), Some(beyond)) => {
                    edge.is_ascii_digit() && beyond.is_ascii_alphabetic()
                }
                _ => false,
            }
    };
    let mut before = bytes[..range.start].iter().rev();
    range.len() >= DISTINCTIVE_LEN
        || !(joined(bytes[range.start], before.next(), before.next())
            || joined(bytes[range.end - 1], bytes.get(range.end), bytes.get(range.end + 1)))
}

#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u64::from_ne_bytes);
    }
}

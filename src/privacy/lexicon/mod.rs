//! Word lists: names, places, dictionary words and cue words. `data/README.md` gives the sources.

mod format;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use format::{
    BUCKET_COUNT, CHINESE_PLACE_SHIFT, COST_MASK, CUE_SHIFT, CUES, FINGERPRINT_BITS,
    GIVEN_COST_SHIFT, PALETTE_LENGTH, SURNAME_COST_SHIFT, WORD_COST_SHIFT, estimate_offset,
    hash_text, split_hash,
};
pub use format::{
    CHINESE_SEED, COMMON, Cue, FREQUENT_GIVEN, FREQUENT_SURNAME, FUNCTION, GIVEN, HAN_CHARACTERS,
    LARGE_PLACE, NON_PERSON, PLACE, SURNAME, THING, WORD_SEED, extend_hash,
};

static TABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lexicon.bin"));
static HAN_VALUES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/han_characters.bin"));

const CACHE_INDEX_BITS: u32 = 13;
/// Recent words, indexed by the top bits of their hash: a 48-bit tag, then the value. A search of
/// `TABLE` costs two cache misses and a mispredicted branch, and most words of a text recur.
static CACHE: [AtomicU64; 1 << CACHE_INDEX_BITS] =
    [const { AtomicU64::new(0) }; 1 << CACHE_INDEX_BITS];

/// The value stored for `hash`, or 0.
fn find_value(hash: u64, seed: u64) -> u16 {
    let (palette, table) = TABLE.split_at(2 * PALETTE_LENGTH);
    let (offsets, slots) = table.split_at(2 * (BUCKET_COUNT + 1));
    let (offsets, slots) = (offsets.as_chunks::<2>().0, slots.as_chunks::<3>().0);
    let (bucket, fingerprint) = split_hash(hash, seed);
    let [start, end] = [bucket, bucket + 1].map(|index| {
        estimate_offset(index, slots.len())
            .wrapping_add_signed(i16::from_le_bytes(offsets[index]).into())
    });
    (slots[start..end].iter())
        .map(|&[low, middle, high]| u32::from_le_bytes([low, middle, high, 0]))
        .find(|slot| slot % (1 << FINGERPRINT_BITS) == u32::from(fingerprint))
        .map_or(0, |slot| {
            u16::from_le_bytes(palette.as_chunks().0[(slot >> FINGERPRINT_BITS) as usize])
        })
}

/// The classes and the cue of a word or a phrase. An unknown word has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry(u16);

impl Entry {
    pub fn look_up(text: &str) -> Self {
        Self::from_hash(hash_text(WORD_SEED, text))
    }

    #[inline]
    pub fn from_hash(hash: u64) -> Self {
        let slot = &CACHE[(hash >> (64 - CACHE_INDEX_BITS)) as usize];
        let tag = (hash ^ hash >> 32) << 16;
        // The difference fits 16 bits only if the tags are equal.
        Self(u16::try_from(slot.load(Relaxed) ^ tag).unwrap_or_else(|_| {
            let value = find_value(hash, WORD_SEED);
            slot.store(tag | u64::from(value), Relaxed);
            value
        }))
    }

    /// The entry of a hyphenated word that is not listed itself. It is a name if a part is
    /// only a name, and otherwise an ordinary word if a part is one.
    pub fn combine_parts(word: &str) -> Self {
        if ["-sur-", "-en-", "-les-", "-upon-", "-on-"].iter().any(|infix| word.contains(infix)) {
            return Self(PLACE);
        }
        let names = GIVEN | SURNAME | FREQUENT_GIVEN | FREQUENT_SURNAME;
        let (mut distinct_names, mut any, mut all) = (0, 0, u16::MAX);
        for part in word.split('-').map(Self::look_up) {
            distinct_names |= if part.is_ordinary() { 0 } else { part.0 & names };
            (any, all) = (any | part.0, all & part.0);
        }
        Self(if distinct_names == 0 { any & COMMON | all & names } else { distinct_names })
    }

    /// Whether it has at least one of `classes`.
    pub fn has_any(self, classes: u16) -> bool {
        self.0 & classes != 0
    }

    pub fn is_unknown(self) -> bool {
        self.0 == 0
    }

    /// Whether it has a meaning other than a person's or a place's name.
    pub fn is_ordinary(self) -> bool {
        self.has_any(COMMON | NON_PERSON | FUNCTION | THING)
    }

    pub fn get_cue(self) -> Cue {
        CUES[usize::from(self.0 >> CUE_SHIFT)].0
    }
}

/// The costs of a Chinese word or character. A cost is a negative binary logarithm of a probability.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChineseEntry(u16);

impl ChineseEntry {
    pub fn look_up_character(character: char) -> Self {
        let index = (character as usize).wrapping_sub(*HAN_CHARACTERS.start() as usize);
        Self(HAN_VALUES.as_chunks().0.get(index).map_or(0, |value| u16::from_le_bytes(*value)))
    }

    pub fn look_up(characters: &[char]) -> Self {
        match *characters {
            [character] => Self::look_up_character(character),
            _ => Self::from_hash(characters.iter().copied().fold(CHINESE_SEED, extend_hash)),
        }
    }

    /// `hash` is that of two or more characters.
    pub fn from_hash(hash: u64) -> Self {
        Self(find_value(hash, CHINESE_SEED))
    }

    fn get_cost(self, shift: u16) -> Option<i32> {
        Some(i32::from(self.0 >> shift & COST_MASK)).filter(|&cost| cost > 0)
    }

    pub fn get_word_cost(self) -> Option<i32> {
        self.get_cost(WORD_COST_SHIFT)
    }

    pub fn get_surname_cost(self) -> Option<i32> {
        self.get_cost(SURNAME_COST_SHIFT)
    }

    /// As a character of a given name.
    pub fn get_given_cost(self) -> Option<i32> {
        self.get_cost(GIVEN_COST_SHIFT)
    }

    pub fn is_place(self) -> bool {
        self.get_cost(CHINESE_PLACE_SHIFT).is_some()
    }
}

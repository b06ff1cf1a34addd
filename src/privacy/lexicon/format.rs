//! The lexicon's binary format, shared with the build script that writes it.
//!
//! The file is a hash table, in little-endian numbers. It begins with a palette of `PALETTE_LENGTH`
//! `u16` values. `BUCKET_COUNT + 1` offsets follow, each an `i16` relative to the offset that an even
//! distribution would give, and then three bytes per word: a fingerprint, and above it an index into
//! the palette. It is searched in place, so start-up does no work for it.

pub const FINGERPRINT_BITS: u32 = 15;
pub const PALETTE_LENGTH: usize = 1 << (24 - FINGERPRINT_BITS);
pub const BUCKET_COUNT: usize = 1 << 16;
/// Every character of Chinese text is looked up, so these are in a second file: an array of `u16`.
pub const HAN_CHARACTERS: std::ops::RangeInclusive<char> = '\u{3400}'..='\u{9fff}';

/// The initial hash of a word whose value is a set of classes and a [`Cue`].
pub const WORD_SEED: u64 = 1;
/// The initial hash of a Chinese word, whose value holds costs.
pub const CHINESE_SEED: u64 = 2 << 32;

pub const GIVEN: u16 = 1;
pub const SURNAME: u16 = 1 << 1;
pub const FREQUENT_GIVEN: u16 = 1 << 2;
pub const FREQUENT_SURNAME: u16 = 1 << 3;
/// An ordinary dictionary word.
pub const COMMON: u16 = 1 << 4;
pub const PLACE: u16 = 1 << 5;
pub const LARGE_PLACE: u16 = 1 << 6;
/// A brand, a month, a nationality or a similar proper noun.
pub const NON_PERSON: u16 = 1 << 7;
/// An article, a pronoun, a preposition or an auxiliary verb.
pub const FUNCTION: u16 = 1 << 8;
/// A noun that ends the name of a product or an organization.
pub const THING: u16 = 1 << 9;
/// The bits from this index up hold a [`Cue`].
pub const CUE_SHIFT: u16 = 10;

/// What a word indicates about its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    None,
    Title,
    Role,
    PersonVerb,
    Speech,
    Particle,
    Determiner,
    PlacePreposition,
    PlacePrefix,
    Street,
    WeakStreet,
    StreetPrefix,
    Unit,
    Password,
    Birth,
    Postcode,
    Address,
    Name,
    Movement,
}

/// Each cue with its section name in `vocabulary.txt`, in the order of their encoded values.
pub const CUES: [(Cue, &str); 19] = [
    (Cue::None, ""),
    (Cue::Title, "title"),
    (Cue::Role, "role"),
    (Cue::PersonVerb, "person_verb"),
    (Cue::Speech, "speech"),
    (Cue::Particle, "particle"),
    (Cue::Determiner, "determiner"),
    (Cue::PlacePreposition, "place_preposition"),
    (Cue::PlacePrefix, "place_prefix"),
    (Cue::Street, "street"),
    (Cue::WeakStreet, "weak_street"),
    (Cue::StreetPrefix, "street_prefix"),
    (Cue::Unit, "unit"),
    (Cue::Password, "password"),
    (Cue::Birth, "birth"),
    (Cue::Postcode, "postcode"),
    (Cue::Address, "address"),
    (Cue::Name, "name"),
    (Cue::Movement, "movement"),
];

// A Chinese value holds three 5-bit costs, each 0 if it does not apply, and a place bit.
pub const COST_MASK: u16 = 31;
pub const WORD_COST_SHIFT: u16 = 0;
pub const SURNAME_COST_SHIFT: u16 = 5;
pub const GIVEN_COST_SHIFT: u16 = 10;
pub const CHINESE_PLACE_SHIFT: u16 = 15;

/// The offset of the bucket at `index` if all buckets had the same length.
pub fn estimate_offset(index: usize, slot_count: usize) -> usize {
    usize::try_from(index as u64 * slot_count as u64 / BUCKET_COUNT as u64).unwrap_or(slot_count)
}

/// Extends `hash` by one lower-case character, or by eight ASCII bytes.
pub fn extend_hash(hash: u64, unit: impl Into<u64>) -> u64 {
    (hash.rotate_left(23) ^ unit.into()).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Ignores letter case and the style of apostrophes. An ASCII word is hashed in little-endian blocks
/// of eight bytes, padded with zeros, so that the tokenizer needs no step per letter.
pub fn hash_text(seed: u64, text: &str) -> u64 {
    if text.is_ascii() {
        let pack_block = |block: &[u8]| {
            block.iter().rfold(0, |bits, byte| bits << 8 | u64::from(byte.to_ascii_lowercase()))
        };
        return text.as_bytes().chunks(8).map(pack_block).fold(seed, extend_hash);
    }
    if text.contains('’') {
        return hash_text(seed, &text.replace('’', "'"));
    }
    text.chars().fold(seed, |hash, character| {
        let lower = match character {
            '\0'..='\x7f' => character.to_ascii_lowercase(),
            '\u{3000}'..='\u{d7ff}' => character,
            _ => character.to_lowercase().next().unwrap_or(character),
        };
        extend_hash(hash, lower)
    })
}

/// The bucket index and the fingerprint. The fingerprint's lowest bit is that of `seed`, so a
/// collision never yields a value of the other layout.
pub fn split_hash(hash: u64, seed: u64) -> (usize, u16) {
    let [.., a, b, c, d] = (hash ^ hash >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93).to_le_bytes();
    let fingerprint = u16::from_le_bytes([a, b]) >> (16 - FINGERPRINT_BITS);
    (u16::from_le_bytes([c, d]).into(), fingerprint & !1 | u16::from(seed & 1 == 1))
}

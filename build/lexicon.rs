//! Compiles the word lists in `data/lexicon` into the table that `privacy::lexicon` embeds.

#[path = "../src/privacy/lexicon/format.rs"]
mod format;

use std::{collections::BTreeSet, fs, io, path::Path};

use format::{
    BUCKET_COUNT, CHINESE_PLACE_SHIFT, CHINESE_SEED, COMMON, COST_MASK, CUE_SHIFT, CUES,
    FINGERPRINT_BITS, FREQUENT_GIVEN, FREQUENT_SURNAME, FUNCTION, GIVEN, GIVEN_COST_SHIFT,
    HAN_CHARACTERS, LARGE_PLACE, NON_PERSON, PALETTE_LENGTH, PLACE, SURNAME, SURNAME_COST_SHIFT,
    THING, WORD_COST_SHIFT, WORD_SEED, estimate_offset, extend_hash, hash_text, split_hash,
};

/// The cost of a Chinese word that `vocabulary.txt` adds: that of a frequent noun.
const ADDED_WORD_COST: u16 = 14;

/// What a section does to the value of each of its words.
#[derive(Clone, Copy)]
struct Section {
    seed: u64,
    cleared_bits: u16,
    set_bits: u16,
}

fn parse_section(header: &str) -> Section {
    let make_cost = |shift: u16, cost: u16| Section {
        seed: CHINESE_SEED,
        cleared_bits: COST_MASK << shift,
        set_bits: cost << shift,
    };
    if let Some((name, cost)) = header.split_once(' ') {
        let shift = match name {
            "word_cost" => WORD_COST_SHIFT,
            "surname_cost" => SURNAME_COST_SHIFT,
            "given_cost" => GIVEN_COST_SHIFT,
            "place" => CHINESE_PLACE_SHIFT,
            _ => panic!("unknown lexicon section [{header}]"),
        };
        return make_cost(shift, cost.parse().expect("a section's cost is a number"));
    }
    if let Some((index, _)) = (0_u16..).zip(CUES).find(|(_, (_, name))| *name == header) {
        let (cleared_bits, set_bits) = (u16::MAX << CUE_SHIFT, index << CUE_SHIFT);
        return Section { seed: WORD_SEED, cleared_bits, set_bits };
    }
    let class = match header.trim_start_matches('-') {
        "chinese_word" => return make_cost(WORD_COST_SHIFT, ADDED_WORD_COST),
        "given" => GIVEN,
        "surname" => SURNAME,
        "frequent_given" => FREQUENT_GIVEN,
        "frequent_surname" => FREQUENT_SURNAME,
        "common" => COMMON,
        "place" => PLACE,
        "large_place" => LARGE_PLACE,
        "non_person" => NON_PERSON,
        "function" => FUNCTION,
        "thing" => THING,
        _ => panic!("unknown lexicon section [{header}]"),
    };
    let set_bits = if header.starts_with('-') { 0 } else { class };
    Section { seed: WORD_SEED, cleared_bits: class, set_bits }
}

pub fn compile_lexicon(source_directory: &Path, output_directory: &Path) -> io::Result<()> {
    let mut buckets = vec![Vec::<(u16, u16)>::new(); BUCKET_COUNT];
    // `vocabulary.txt` is last because it corrects the others.
    for file_name in ["derived_words.txt", "derived_chinese.txt", "vocabulary.txt"] {
        let mut section = parse_section("common");
        for line in fs::read_to_string(source_directory.join(file_name))?.lines() {
            if let Some(header) = line.strip_prefix('[') {
                section = parse_section(header.trim_end_matches(']'));
                continue;
            }
            for word in line.split_whitespace().take_while(|word| *word != "#") {
                let (index, fingerprint) =
                    split_hash(hash_text(section.seed, &word.replace('_', " ")), section.seed);
                let bucket = &mut buckets[index];
                match bucket.iter_mut().find(|slot| slot.0 == fingerprint) {
                    Some((_, value)) => *value = *value & !section.cleared_bits | section.set_bits,
                    None => bucket.push((fingerprint, section.set_bits)),
                }
            }
        }
    }
    let mut take_character_value = |character| {
        let (index, fingerprint) = split_hash(extend_hash(CHINESE_SEED, character), CHINESE_SEED);
        buckets[index].extract_if(.., |slot| slot.0 == fingerprint).next().map_or(0, |slot| slot.1)
    };
    let values: Vec<_> = HAN_CHARACTERS
        .flat_map(|character| take_character_value(character).to_le_bytes())
        .collect();
    fs::write(output_directory.join("han_characters.bin"), values)?;

    let slot_count = buckets.iter().map(Vec::len).sum();
    let palette =
        Vec::from_iter(buckets.iter().flatten().map(|slot| slot.1).collect::<BTreeSet<_>>());
    assert!(
        palette.len() <= PALETTE_LENGTH,
        "{} distinct values exceed PALETTE_LENGTH",
        palette.len()
    );
    let mut table: Vec<_> = palette.iter().flat_map(|value| value.to_le_bytes()).collect();
    // The rest of the palette and the first offset are zero.
    table.resize(2 * (PALETTE_LENGTH + 1), 0);
    let mut offset = 0_usize;
    for (index, bucket) in (1..).zip(&buckets) {
        offset += bucket.len();
        let difference = offset.cast_signed() - estimate_offset(index, slot_count).cast_signed();
        table.extend(i16::try_from(difference).map_err(io::Error::other)?.to_le_bytes());
    }
    for (fingerprint, value) in buckets.into_iter().flatten() {
        let slot = palette.partition_point(|&other| other < value) << FINGERPRINT_BITS
            | usize::from(fingerprint);
        table.extend(&slot.to_le_bytes()[..3]);
    }
    fs::write(output_directory.join("lexicon.bin"), table)
}

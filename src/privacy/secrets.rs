//! The values that are encrypted at rest: card numbers, passwords and keys.

use std::ops::Range;

use super::{json_text::escape_to_depth, kind, structure::get_field_kind, vault::Vault};

/// Whether `kind`, which may be the name of a sensitive field, is that of a secret.
pub fn is_secret_kind(kind: &str) -> bool {
    matches!(get_field_kind(kind), Some(kind::CARD | kind::PASSWORD | kind::API_KEY))
}

/// Where `text` holds a secret that masking finds or one of `known_secrets`, sorted by start.
pub fn find_secret_ranges(text: &str, known_secrets: &[String]) -> Vec<Range<usize>> {
    let mut vault = Vault::default();
    vault.mask(text, &[]);
    let found =
        vault.values().iter().filter(|real| is_secret_kind(&real.kind)).map(|real| &real.value);
    let mut spellings: Vec<_> = (found.chain(known_secrets))
        .flat_map(|secret| [0, 1, 2].map(|depth| escape_to_depth(secret, depth).into_owned()))
        .collect();
    spellings.sort_unstable();
    spellings.dedup();
    if spellings.is_empty() {
        return Vec::new();
    }
    let Ok(searcher) = aho_corasick::AhoCorasick::new(&spellings) else {
        return std::iter::once(0..text.len()).collect();
    };
    let mut ranges: Vec<_> =
        searcher.find_overlapping_iter(text).map(|found| found.range()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

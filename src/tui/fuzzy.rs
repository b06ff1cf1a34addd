//! Fuzzy matching for menus and pickers.

use std::cmp::Reverse;

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};

/// The indices of the texts that match, best first.
pub fn rank_matches<'a>(query: &str, texts: impl Iterator<Item = &'a str>) -> Vec<usize> {
    if query.trim().is_empty() {
        return (0..texts.count()).collect();
    }
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut scratch) = (Matcher::new(Config::DEFAULT), vec![]);
    let mut score = |text| pattern.score(Utf32Str::new(text, &mut scratch), &mut matcher);
    let mut scored: Vec<_> = texts
        .enumerate()
        .filter_map(|(index, text)| Some((text != query, Reverse(score(text)?), index)))
        .collect();
    scored.sort_unstable();
    scored.into_iter().map(|(.., index)| index).collect()
}

//! Search matches in a call's arguments and result, which the transcript does not otherwise show.

use std::borrow::Cow;

use regex::Regex;

use crate::{
    model::{Call, block::texts},
    privacy::Vault,
    text::{one_line, spelt_out},
    tui::words,
};

/// Bytes shown on each side of a match.
const CONTEXT_BYTES: usize = 24;
const MAX_EXCERPTS_PER_CALL: usize = 250;

/// Single-line excerpts, with real values, that together hold each match of `search` once.
pub fn find_in_call(call: &Call, vault: &Vault, search: &Regex) -> Vec<String> {
    let arguments = words::leaves(call.get_masked_args()).into_iter().map(|(path, value)| {
        let text = value.as_str().map_or_else(
            || vault.reveal(&words::value(value)).into_owned().into(),
            |text| vault.reveal(text),
        );
        Cow::Owned(format!("{path}: {text}"))
    });
    let mut excerpts = vec![];
    for text in arguments.chain(texts(&call.result).map(|text| vault.reveal(text))) {
        let mut matches = search.find_iter(&text).peekable();
        let mut previous_end = 0;
        while excerpts.len() < MAX_EXCERPTS_PER_CALL
            && let Some(found) = matches.next()
        {
            let start = found.start().saturating_sub(CONTEXT_BYTES).max(previous_end);
            let next_start = matches.peek().map_or(text.len(), regex::Match::start);
            let start = text.ceil_char_boundary(start);
            let end = text.floor_char_boundary((found.end() + CONTEXT_BYTES).min(next_start));
            let [before, after] =
                [start > 0, end < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
            excerpts.push(format!("{before}{}{after}", spelt_out(&one_line(&text[start..end]))));
            previous_end = found.end();
        }
    }
    excerpts
}

//! Runs the recognizers over one text.

use std::ops::Range;

use super::{addresses, chinese_addresses, chinese_names, cued_values, names, tokens::Tokens};
use crate::privacy::kind;

/// A long text is tokenized in blocks of this many bytes, so that the tokens stay in the CPU's cache.
const BLOCK_LENGTH: usize = 32 * 1024;
/// The bytes on each side of a block that are read as its context. No value and cue span more.
const CONTEXT_LENGTH: usize = 512;

/// Reports each value and its kind. Values may overlap.
pub fn find_in_prose(text: &str, mut report: impl FnMut(Range<usize>, &'static str)) {
    for block_start in (0..text.len()).step_by(BLOCK_LENGTH) {
        let block = block_start..block_start + BLOCK_LENGTH;
        let start = text.floor_char_boundary(block.start.saturating_sub(CONTEXT_LENGTH));
        let end = text.floor_char_boundary(block.end + CONTEXT_LENGTH);
        find_in_block(&text[start..end], |range, kind| {
            if block.contains(&(start + range.start)) {
                report(start + range.start..start + range.end, kind);
            }
        });
    }
}

fn find_in_block(text: &str, mut report: impl FnMut(Range<usize>, &'static str)) {
    let mut tokens = Tokens::new(text);
    cued_values::find_cued_values(&tokens, &mut report);
    // Addresses come first, because streets and towns are named after people.
    let mut addresses = Vec::new();
    for indexes in addresses::find_addresses(&tokens) {
        addresses.push(tokens.get_range(indexes.clone()));
        tokens.exclude_tokens(indexes);
    }
    if tokens.has_han {
        addresses.extend(chinese_addresses::find_addresses(text));
        addresses.sort_by_key(|address| address.start);
        cued_values::find_chinese_cued_values(text, &mut report);
    }
    for address in &addresses {
        report(address.clone(), kind::ADDRESS);
    }
    let mut report_name = |range: Range<usize>| {
        let preceding_count = addresses.partition_point(|address| address.start < range.end);
        if addresses[..preceding_count].last().is_none_or(|address| address.end <= range.start) {
            report(range, kind::NAME);
        }
    };
    names::find_names(&tokens, &mut report_name);
    if tokens.has_han {
        chinese_names::find_names(text, &mut report_name);
    }
}

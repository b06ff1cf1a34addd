//! OSC 8 hyperlinks. A link's target is always a URL that is displayed in full.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    num::NonZeroU16,
    ops::Range,
};

use ratatui::{
    buffer::{Buffer, CellDiffOption, CellWidth},
    layout::Rect,
};

/// Each linked cell carries its URL, so a longer one stays plain text.
const MAX_URL_BYTES: usize = 1024;

/// The byte ranges of the `http` and `https` URLs in `text`.
pub fn find_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut searched = 0;
    text.match_indices("://").filter_map(move |(index, _)| {
        let scheme = ["https", "http"].into_iter().find(|it| text[..index].ends_with(it))?;
        let start = Some(index - scheme.len()).filter(|start| *start >= searched)?;
        let rest = &text[start..];
        let length = rest.find(|c: char| !c.is_ascii_graphic() || "<>\"`".contains(c));
        let (mut url, after) = rest.split_at(length.unwrap_or(rest.len()));
        searched = start + url.len();
        // A masked value must not leave in a URL, and a truncated URL is another address.
        if url.len() > MAX_URL_BYTES
            || after.starts_with(|c: char| "‹…<".contains(c) || c.is_alphanumeric())
        {
            return None;
        }
        while url.ends_with(['.', ',', ';', ':', '!', '?', '\'', ']'])
            || (url.ends_with(')') && url.matches(')').count() > url.matches('(').count())
        {
            url = &url[..url.len() - 1];
        }
        (url.len() > scheme.len() + "://".len()).then_some(start..start + url.len())
    })
}

/// Links the cells of `area`. Each cell opens and closes the link, so it can be redrawn alone.
pub fn link_cells(buffer: &mut Buffer, area: Rect, url: &str) {
    let mut hasher = DefaultHasher::new();
    url.hash(&mut hasher);
    // Terminals treat cells with one id as one link.
    let opening = format!("\x1b]8;id={:x};{url}\x1b\\", hasher.finish() >> 32);
    for position in area.intersection(buffer.area).positions() {
        let cell = &mut buffer[position];
        if let Some(width) = NonZeroU16::new(cell.cell_width()) {
            let symbol = format!("{opening}{}\x1b]8;;\x1b\\", cell.symbol());
            cell.set_symbol(&symbol).set_diff_option(CellDiffOption::ForcedWidth(width));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_exclude_punctuation_masked_values_and_other_schemes() {
        let text = "(https://a.example/x_(y)), http://b.example/?u=http://c.example. file:///etc \
                    https://d.example/‹ann› https://e.example/é https:// 见https://f.example。";
        let urls: Vec<_> = find_urls(text).map(|range| &text[range]).collect();
        let expected = [
            "https://a.example/x_(y)",
            "http://b.example/?u=http://c.example",
            "https://f.example",
        ];
        assert_eq!(urls, expected);
    }
}

//! Finds Markdown syntax that is arithmetic. Hiding it would change a figure: `2*59.90` to `259.90`.

use std::ops::Range;

use super::inline::MARK;

const CURRENCY_SYMBOLS: &str = "$€£¥￥₹₽₩₪₺₴฿";

/// Whether either delimiter of the inline span at `range` is an operator or part of a figure.
pub fn has_literal_delimiter(text: &str, range: &Range<usize>, delimiter_length: usize) -> bool {
    let is_literal = |index: usize, is_opening: bool| {
        let Some(delimiter) = text.get(index..).and_then(|rest| rest.chars().next()) else {
            return false;
        };
        let before = text[..index].trim_end_matches(delimiter);
        let after = text[index..].trim_start_matches(delimiter);
        let ends_figure = |text: &str| text.ends_with(|c: char| c.is_numeric() || ")%".contains(c));
        match (delimiter, text.len() - before.len() - after.len()) {
            // `~5` is an approximation and `5~10` a range.
            ('~', 1) => true,
            ('*', 1) => {
                let is_operand =
                    |c: char| c.is_ascii_alphanumeric() || CURRENCY_SYMBOLS.contains(c);
                let starts_operand =
                    starts_with_figure(after) || after.starts_with(|c| is_operand(c) || c == '(');
                let ends_operand = ends_figure(before) || before.ends_with(is_operand);
                // `2 *3`, and `2件*3` in a script that has no spaces.
                let follows_factor =
                    ends_figure(before.trim_end_matches(|c: char| {
                        c == ' ' || (!c.is_ascii() && c.is_alphabetic())
                    }));
                (ends_operand && starts_operand)
                    || (is_opening && follows_factor && starts_with_figure(after))
            }
            _ => ends_figure(before) && (starts_with_figure(after) || after.starts_with('(')),
        }
    };
    is_literal(range.start, true) || is_literal(range.end - delimiter_length, false)
}

/// Whether the bullet that `item` starts with is a sign or an operator, as in `- 59.90`.
pub fn is_operator_marker(item: &str) -> bool {
    let line = item.lines().next().unwrap_or_default();
    let Some(content) = line.strip_prefix(['-', '+', '*']).map(str::trim) else { return false };
    let is_integer_count = content
        .split_once(' ')
        .is_some_and(|(first_word, _)| first_word.bytes().all(|byte| byte.is_ascii_digit()));
    // "- 3 kettles" and "- 2024-05-01: paid" are list items.
    let is_date =
        content.split(' ').next().is_some_and(|word| word.matches(['-', '/']).count() > 1);
    starts_with_figure(content) && !content.starts_with(MARK) && !is_integer_count && !is_date
}

/// The `>` before `index`, if the quote that it opens is a comparison such as `> 500` or `>= 500`.
pub fn find_comparison(text: &str, index: usize) -> Option<&'static str> {
    let (before, after) = text.split_at_checked(index)?;
    let operand = after.strip_prefix('=').map_or(after, str::trim_start);
    let is_comparison = starts_with_figure(operand) && !operand.starts_with(MARK);
    ["> ", ">"].into_iter().find(|operator| is_comparison && before.ends_with(operator))
}

/// A masked value (`MARK`) may be a number.
fn starts_with_figure(text: &str) -> bool {
    let is_prefix = |c: char| "-+−.,".contains(c) || CURRENCY_SYMBOLS.contains(c);
    text.trim_start_matches(is_prefix).starts_with(|c: char| c.is_numeric() || c == MARK)
}

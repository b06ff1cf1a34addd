//! Recognising a number in text, however it is grouped and padded.

use std::ops::Range;

use rust_decimal::Decimal;

const MAX_NUMBER_BYTES: usize = 40;

/// The digits that every spelling of `number` contains: the last three of its integer part.
pub(super) fn get_anchor(number: Decimal) -> String {
    let digits = number.trunc().normalize().to_string();
    digits[digits.len().saturating_sub(3)..].into()
}

/// The range of the number at `anchor`, if it may mean `expected`.
pub(super) fn match_number(
    text: &str,
    anchor: &Range<usize>,
    expected: Decimal,
) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let is_digit = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_digit);
    // Only a number of over three digits continues to the left of its anchor.
    if is_digit(anchor.end) || (is_digit(anchor.start - 1) && expected < Decimal::ONE_THOUSAND) {
        return None;
    }
    let is_part = |index: &usize| {
        is_digit(*index)
            || (b".,'".contains(&bytes[*index]) && is_digit(index - 1) && is_digit(index + 1))
    };
    let start =
        anchor.start - (0..anchor.start).rev().take(MAX_NUMBER_BYTES).take_while(is_part).count();
    let end =
        anchor.end + (anchor.end..text.len()).take(MAX_NUMBER_BYTES).take_while(is_part).count();
    let token = &text[start..end];
    let conventions = [(',', '.'), ('.', ','), ('\'', '.')];
    let values = conventions.map(|(group, point)| parse_number(token, group, point));
    if values.contains(&Some(expected)) {
        return Some(start..end);
    }
    // `13,14` may also be a list of ids.
    let is_listed = values[0].is_none()
        && token.split(',').any(|item| parse_number(item, ',', '.') == Some(expected));
    is_listed.then_some(start..end)
}

/// `None` for a code with leading zeros, and for groups of other than three digits.
fn parse_number(token: &str, group_separator: char, decimal_point: char) -> Option<Decimal> {
    let (integer, fraction) = token.split_once(decimal_point).unwrap_or((token, ""));
    let is_grouped = integer.split(group_separator).skip(1).all(|group| group.len() == 3);
    if !is_grouped || (integer.len() > 1 && integer.starts_with('0')) {
        return None;
    }
    let mut digits = integer.chars().filter(|&c| c != group_separator).chain(fraction.chars());
    let mantissa = digits.try_fold(0_i128, |sum, digit| {
        sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
    })?;
    Decimal::try_from_i128_with_scale(mantissa, fraction.len().try_into().ok()?).ok()
}

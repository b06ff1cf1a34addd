//! Cards, bank accounts, national ids and phone numbers, told apart from order ids, tracking
//! numbers, dates and amounts by checksum, issuer, grouping and the words before them.

use std::{cell::LazyCell, ops::Range};

use super::{
    digits::{Groups, Number},
    iban,
    label::{self, Label},
};
use crate::privacy::scan::find_offsets;

/// The shortest number that is ever personal: a local phone number.
const MIN_DIGITS: usize = 7;

pub fn find_numbers(
    text: &str,
    field_label: Label,
    mut found: impl FnMut(Range<usize>, &'static str),
) {
    let (bytes, mut at) = (text.as_bytes(), 0);
    // Most JSON values are short, and have too few digits.
    if bytes.len() < 64 && bytes.iter().filter(|byte| byte.is_ascii_digit()).count() < MIN_DIGITS {
        return;
    }
    for start in
        find_offsets(bytes, |before, byte| byte.is_ascii_digit() & !before.is_ascii_digit())
    {
        if start < at {
            continue;
        }
        at = start + bytes[start..].iter().take_while(|b| b.is_ascii_digit()).count();
        if at - start < MIN_DIGITS && !bytes.get(at).copied().is_some_and(may_go_on) {
            continue;
        }
        if let Some((range, kind)) =
            account_at(text, start).or_else(|| number_at(text, start, field_label))
        {
            let is_phone = kind == Some("phone");
            at = range.end + if is_phone { measure_extension(&text[range.end..]) } else { 0 };
            if let Some(kind) = kind {
                found(range.start..at, kind);
            }
        }
    }
}

/// As in the signature line `555 0132 (mobile)`.
fn precedes_phone_label(after: &str) -> bool {
    let rest =
        after.strip_prefix(" (").or_else(|| after.strip_prefix([' ', '-'])).unwrap_or_default();
    ["fax", "mobile", "office", "cell", "home", "work"].iter().any(|label| {
        rest.split_at_checked(label.len()).is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(label)
                && (rest.is_empty() || rest.starts_with([')', '\n', '\r', ',']))
        })
    })
}

/// The length of the `x123` or ` ext. 123` that `text` begins with.
fn measure_extension(text: &str) -> usize {
    let digits = ["x", " x", " ext. ", " ext "].iter().find_map(|prefix| text.strip_prefix(prefix));
    let digit_count = digits.map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    digits
        .filter(|_| (2..=5).contains(&digit_count))
        .map_or(0, |rest| text.len() - rest.len() + digit_count)
}

/// Whether a short run of digits that this byte follows may be the start of a longer number.
fn may_go_on(next: u8) -> bool {
    next.is_ascii_alphabetic()
        || matches!(
            next,
            b' ' | b'-' | b'.' | b'(' | b')' | b'/' | b'+' | b'_' | b'\t' | b'\r' | b'\n'
        )
}

/// A stretch of text that is settled, and its kind if it is personal.
type Reading = (Range<usize>, Option<&'static str>);

fn account_at(text: &str, digits: usize) -> Option<Reading> {
    let bytes = text.as_bytes();
    let is_spaced = matches!(bytes[..digits], [.., b'A'..=b'Z', b' ']);
    let start = digits.checked_sub(2 + usize::from(is_spaced))?;
    let before = &bytes[..start];
    let begins = bytes[start..start + 2].iter().all(u8::is_ascii_alphabetic)
        && (!before.last().is_some_and(u8::is_ascii_alphanumeric) || before.ends_with(b"IBAN"));
    Some((start..start + iban::len(begins.then_some(&bytes[start..])?)?, Some("iban")))
}

fn number_at(text: &str, digits: usize, field_label: Label) -> Option<Reading> {
    let bytes = text.as_bytes();
    if matches!(bytes[..digits], [.., b'0'..=b'9', b'-' | b'.' | b'_']) {
        return None;
    }
    let groups = Groups::read(bytes, digits);
    let longest = groups.readings(MIN_DIGITS).next()?;
    let is_signed = bytes[..digits].ends_with(b"+");
    if !is_signed && longest.digits.len() <= 8 && longest.is_date_or_amount() {
        return Some((digits..longest.end, None));
    }
    // A postal tracking number in fours, part of which could pass for a card.
    if let [b'9', b'1'..=b'5', ..] = longest.digits
        && let Some(parcel) = groups.readings(20).find(Number::is_one_piece)
        && parcel.sizes.starts_with(&[4; 5])
    {
        return Some((digits..parcel.end, None));
    }
    // The length of a plus sign before it.
    let sign = match bytes[..digits] {
        [.., b'+'] => 1,
        [.., b'+', b' '] if longest.sizes[0] <= 3 && longest.sizes.len() > 2 => 2,
        _ => 0,
    };
    let (plus, mut start) = (sign > 0, digits - sign);
    let bracketed = text[..start].ends_with('(')
        && longest.sizes[0] <= 5
        && bytes.get(digits + longest.sizes[0]) == Some(&b')');
    start -= usize::from(bracketed);
    let label =
        LazyCell::new(
            || if start == 0 { field_label } else { label::classify_label(&text[..start]) },
        );
    if !plus && !bracketed && continues_a_grouped_code(&text[..start], &longest, field_label) {
        return None;
    }
    if !bracketed
        && continues_an_id(&text[..start])
        && matches!(*label, Label::None | Label::Business | Label::Identifier)
    {
        return None;
    }
    if start == 0
        && field_label == Label::Business
        && !plus
        && (!longest.is_grouped() || longest.digits.len() < 15)
    {
        return (!longest.is_grouped()).then_some((digits..longest.end, None));
    }
    if let Some(end) = groups
        .readings(17)
        .filter(Number::is_one_piece)
        .find_map(|number| chinese_id_end(&number, bytes))
        && *label != Label::Business
    {
        return Some((digits..end, Some("national_id")));
    }
    let whole = groups.readings(MIN_DIGITS).filter(|number| number.ends_cleanly(bytes));
    let mut readings = whole.clone().filter(Number::is_one_piece);
    if plus && let Some(number) = readings.clone().find(is_international_phone) {
        return Some((start..number.end, Some("phone")));
    }
    // Sixteen digits and three more are a card and its security code, unless the issuer uses nineteen.
    let cards = whole.filter(|number| is_card(number, || *label));
    if let Some(card) =
        cards.min_by_key(|card| card.digits.len() != 16 && !card.digits.starts_with(b"62"))
    {
        return Some((digits..card.end, Some("card")));
    }
    let formed = readings.clone().find_map(|number| {
        let kind = if is_us_id(&number) {
            "national_id"
        } else {
            is_national_phone(&number).then_some("phone")?
        };
        let is_id = *label == Label::Identifier && !number.is_grouped();
        (*label != Label::Business && !is_id).then_some((number, kind))
    });
    let (number, kind) = formed.or_else(|| {
        readings.find_map(|number| match (number.digits.len(), number.is_date_or_amount()) {
            (9 | 15 | 18, false) if *label == Label::NationalId => Some((number, "national_id")),
            (..=15, false)
                if *label == Label::Phone || precedes_phone_label(&text[number.end..]) =>
            {
                Some((number, "phone"))
            }
            _ => None,
        })
    })?;
    // A plus that stands apart from a national number is a plus.
    Some((if sign == 2 { digits } else { start }..number.end, Some(kind)))
}

/// Whether `number` is the last groups of a code such as `1Z 4A7 81W 03 5512 9046`.
fn continues_a_grouped_code(before: &str, number: &Number, field_label: Label) -> bool {
    const MAX_GROUP_COUNT: usize = 6;
    if number.sizes.iter().any(|&size| size > 4) || !number.is_joined_by(b' ') {
        return false;
    }
    let (mut rest, mut first_group) = (before, "");
    for _ in 0..MAX_GROUP_COUNT {
        let Some(head) = rest.strip_suffix(' ') else { break };
        let is_in_code = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
        let (head, group) =
            head.split_at(head.len() - head.bytes().rev().take(8).take_while(is_in_code).count());
        if !group.contains(|c: char| c.is_ascii_digit())
            || group.len() > 4 && !group.starts_with("1Z")
        {
            break;
        }
        (rest, first_group) = (head, group);
    }
    let get_label = || if rest.is_empty() { field_label } else { label::classify_label(rest) };
    first_group.starts_with("1Z")
        || first_group.len() > 1 && number.digits.len() < 15 && get_label() == Label::Business
}

/// As after `SF`, `ORD-` or `ch_`, but not after a name and a dash.
fn continues_an_id(before: &str) -> bool {
    match before.as_bytes() {
        // A line break or a tab, as a log writes it.
        [.., b'\\', b'n' | b'r' | b't'] | [] => false,
        [.., last, b'-'] if last.is_ascii_alphanumeric() => {
            let word = label::last_word(&before[..before.len() - 1]);
            !matches!(word.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..])
        }
        [.., last, b'_'] | [.., last] => last.is_ascii_alphanumeric(),
    }
}

fn is_card(number: &Number, label: impl Fn() -> Label) -> bool {
    let len = number.digits.len();
    let in_card_groups = || match number.sizes {
        [_] => true,
        // Wrapped in a mail, or copied from a form's four boxes. A column of numbers is neither.
        sizes if !number.is_one_piece() => sizes == [4; 4] && !number.is_amount(),
        [4, .., _] | [6 | 8, 8..=13] => {
            number.sizes[..number.sizes.len() - 1].iter().all(|&size| size >= 4)
                && !number.joints.contains(&b')')
                && !number.is_date_or_amount()
        }
        _ => false,
    };
    if !(13..=19).contains(&len) || !in_card_groups() || !passes_luhn(number.digits) {
        return false;
    }
    // The card networks' prefixes and lengths.
    let issued = match number.part(0..4) {
        4000..=4999 => len == 16 || (matches!(len, 13 | 19) && !is_barcode(number.digits)),
        2200..=2720 | 5100..=5599 | 8100..=8299 => len == 16,
        3400..=3499 | 3700..=3799 => len == 15,
        3000..=3059 | 3600..=3699 | 3800..=3999 => matches!(len, 14 | 16),
        3500..=3599 | 5000..=5099 | 5600..=6999 => len >= 16,
        _ => false,
    };
    match label() {
        Label::Card => true,
        Label::Business | Label::Identifier => issued && number.is_grouped() && len >= 15,
        // Many shops number their records with thirteen digits, and no current card has so few.
        Label::Unrelated => issued && len > 13,
        _ => issued,
    }
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weigh = |(place, digit): (usize, &u8)| {
        let value = u32::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>().is_multiple_of(10)
}

/// A region, a date of birth, a serial number and a check character, which may be an X.
fn chinese_id_end(number: &Number, bytes: &[u8]) -> Option<usize> {
    let (check, end) = match (number.digits.len(), &bytes[number.end..]) {
        (18, _) if number.ends_cleanly(bytes) => (number.part(17..18), number.end),
        (17, [b'X' | b'x', rest @ ..]) if !rest.first().is_some_and(u8::is_ascii_alphanumeric) => {
            (10, number.end + 1)
        }
        _ => return None,
    };
    let sum =
        number.digits[..17].iter().fold(0, |sum, digit| (sum + u32::from(digit - b'0')) * 2 % 11);
    let plausible = (11..=83).contains(&number.part(0..2))
        && (1900..2100).contains(&number.part(6..10))
        && (1..=12).contains(&number.part(10..12))
        && (1..=31).contains(&number.part(12..14));
    (plausible && (sum + check) % 11 == 1).then_some(end)
}

fn is_us_id(number: &Number) -> bool {
    number.sizes == [3, 2, 4]
        && (number.is_joined_by(b'-') || number.is_joined_by(b' '))
        && !matches!(number.part(0..3), 0 | 666)
        && number.part(3..5) != 0
        && number.part(5..9) != 0
}

/// Where a country's numbers have one length, it keeps a number that follows out of this one.
fn is_international_phone(number: &Number) -> bool {
    // The trunk zero of `+44 (0)20` is not dialled.
    let trunk = number.is_grouped() && number.digits[number.sizes[0]] == b'0';
    let lengths = match number.digits {
        [b'0', ..] => return false,
        [b'1' | b'7', ..] | [b'3', b'3' | b'4', ..] | [b'6', b'1', ..] => 11..=11,
        [b'4', b'4', ..] | [b'8' | b'9', b'1', ..] => 11..=12,
        [b'8', b'6', ..] => 11..=13,
        _ => 8..=15,
    };
    lengths.contains(&(number.digits.len() - usize::from(trunk)))
        // `+1.4155550132` is how domain records write one.
        && (!number.is_amount() || matches!(number.sizes, [1..=3, 7..=14]))
}

fn is_national_phone(number: &Number) -> bool {
    let formed = match (number.digits, number.sizes) {
        // Chinese mobiles.
        ([b'1', b'3'..=b'9', ..], [3, 4, 4] | [3, 8] | [3, 3, 5] | [4, 4, 3] | [7, 4] | [11])
        | ([b'8', b'6', b'1', b'3'..=b'9', ..], [13] | [2, 11] | [2, 3, 4, 4])
        | ([b'0', b'0', b'8', b'6', b'1', ..], [15]) => true,
        // British, Japanese and Korean mobiles.
        (digits, [11]) => matches!(digits, [b'0', b'7', ..] | [b'0', b'1' | b'8' | b'9', b'0', ..]),
        // North America.
        (digits, [1, 3, 3, 4]) => digits[0] == b'1',
        (digits, [3, 3, 4]) => !number.is_joined_by(b' ') || digits[0] != b'1',
        // An area code in brackets.
        ([b'1'..=b'9', ..], [2, 3, 3 | 4]) => matches!(number.joints, [b')', b'-' | b' ']),
        (digits, [3, 7]) => number.joints == b")" || digits[0] == b'0' && number.joints == b"-",
        // Denmark, Norway, Poland and Spain.
        ([b'2'..=b'9', ..], [2, 2, 2, 2]) => number.is_joined_by(b' ') || number.is_joined_by(b'-'),
        ([b'2'..=b'9', ..], [3, 2, 2, 2] | [2, 3, 2, 2]) | ([b'5'..=b'9', ..], [3, 3, 3]) => {
            number.is_joined_by(b' ')
        }
        // Brazil.
        ([b'1'..=b'9', ..], [2, 4 | 5, 4]) => number.joints == b")-",
        // A Chinese area code stands apart. In even fours, this is a parcel's number.
        (digits, [4, 4, 4]) => {
            digits[0] == b'0' && matches!(number.joints, [b'-' | b')', b' '] | [b')', b'-'])
        }
        // Most other countries dial a zero first, or two for a call abroad.
        ([b'0', b'1'..=b'9', ..], [2..=5, _, ..]) => (10..=12).contains(&number.digits.len()),
        ([b'0', b'0', b'1'..=b'9', ..], [3..=5, _, ..]) => (12..=15).contains(&number.digits.len()),
        _ => false,
    };
    formed && !number.is_date_or_amount()
}

/// A product's barcode has thirteen digits like the oldest cards, and a checksum of its own.
fn is_barcode(digits: &[u8]) -> bool {
    let weigh = |(digit, weight): (&u8, u32)| u32::from(digit - b'0') * weight;
    let sum: u32 = digits.iter().zip([1, 3].into_iter().cycle()).map(weigh).sum();
    digits.len() == 13 && sum.is_multiple_of(10)
}

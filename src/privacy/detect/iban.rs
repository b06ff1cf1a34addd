//! International bank account numbers.

/// The countries whose numbers have each length.
const LENGTHS: &[(usize, &str)] = &[
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IR IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

/// The length of the number that `bytes` begins with, whole or in groups.
pub fn len(bytes: &[u8]) -> Option<usize> {
    let (&[first, second, tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..]
    | &[first, second, b' ', tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..]) = bytes
    else {
        return None;
    };
    let country = [first.to_ascii_uppercase(), second.to_ascii_uppercase()];
    let is_listed = |codes: &str| codes.as_bytes().chunks(3).any(|code| code[..2] == country);
    let &(wanted, _) = LENGTHS.iter().find(|(_, codes)| is_listed(codes))?;
    let (mut end, mut remainder) = (4 + usize::from(bytes[2] == b' '), 0);
    for _ in 4..wanted {
        let is_joint =
            |byte: &&u8| byte.is_ascii_whitespace() || matches!(byte, b'-' | b'.' | b'+');
        end += bytes[end..].iter().take(3).take_while(is_joint).count();
        remainder = append(remainder, *bytes.get(end)?)?;
        end += 1;
    }
    let remainder = [first, second, tens, ones].into_iter().try_fold(remainder, append)?;
    // One hash in a few thousand passes by chance.
    let is_hash = bytes[..end].iter().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
        && bytes[4..end].iter().any(u8::is_ascii_lowercase);
    let goes_on = bytes.get(end).is_some_and(u8::is_ascii_alphanumeric);
    // With a space after the country, `at 12 …` or `SE 40 …` could begin a sentence.
    let is_prose = bytes[2] == b' ' && bytes[..end].iter().any(u8::is_ascii_lowercase);
    (remainder == 1 && !is_hash && !is_prose && (!goes_on || bytes[end..].starts_with(b"BIC")))
        .then_some(end)
}

fn append(remainder: u32, byte: u8) -> Option<u32> {
    let value = char::from(byte).to_digit(36)?;
    Some((remainder * if value < 10 { 10 } else { 100 } + value) % 97)
}

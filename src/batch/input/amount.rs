//! Parses an amount as people write it: with group separators, a currency or an accounting sign.

use std::{collections::HashMap, fmt, sync::LazyLock};

const MINUS_SIGNS: [char; 3] = ['-', '−', '–'];
const GROUP_SEPARATORS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
/// Each comma-separated entry lists the spellings of one currency. Any other suffix, such as `k` or
/// `¢`, may scale the number, so such text is not an amount.
const CURRENCIES: &str = "\
    USD US$,EUR € Euro,GBP £,JPY 円,CNY RMB 元 CN¥,INR ₹ Rs Rs.,CHF Fr. Fr SFr.,CAD C$ CA$,\
    AUD A$ AU$,NZD NZ$,HKD HK$,SGD S$,TWD NT$,MXN MX$,BRL R$,KRW ₩ 원,RUB ₽,UAH ₴,TRY ₺ TL,\
    PLN zł,CZK Kč,HUF Ft,RON lei,ILS ₪,THB ฿,VND ₫,PHP ₱,NGN ₦,IDR Rp,MYR RM,SEK,NOK,DKK,ZAR,\
    AED,SAR,KWD,ARS,CLP,COP,EGP,$ ＄,¥ ￥,kr kr.";
/// Signs that several currencies share, each followed by those currencies.
const SHARED_SIGNS: [&str; 3] =
    ["$ USD CAD AUD NZD HKD SGD TWD MXN ARS CLP COP", "¥ JPY CNY", "kr SEK NOK DKK"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalSeparator {
    Point,
    Comma,
}

impl DecimalSeparator {
    fn to_char(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

impl fmt::Display for DecimalSeparator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Point => "decimal point",
            Self::Comma => "decimal comma",
        })
    }
}

/// Text that is a number under at least one `DecimalSeparator`.
#[derive(Debug, PartialEq)]
pub struct Amount<'a> {
    /// The digits and separators, without sign and currency.
    pub digits: &'a str,
    /// The first spelling in `CURRENCIES`.
    pub currency: Option<&'static str>,
    /// The number as a plain literal if a point is the decimal separator.
    point_literal: Option<String>,
    comma_literal: Option<String>,
}

impl<'a> Amount<'a> {
    pub fn parse_amount(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let parenthesized = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let text = parenthesized.unwrap_or(text);
        let mut start = text.find(|c: char| c.is_ascii_digit())?;
        let mut end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        // The point in `.5` belongs to the number, and the one in `Fr.5` does not.
        if let Some(before) = text[..start].strip_suffix(['.', ','])
            && !before.ends_with(char::is_alphabetic)
        {
            start -= 1;
        }
        let mut suffix = &text[end..];
        // The dash in `5,-` stands for zero cents.
        if let Some(after) = suffix.strip_prefix(['.', ',']) {
            end += 1;
            suffix = after.trim_start_matches(MINUS_SIGNS);
        }
        let (prefix, digits) = (&text[..start], &text[start..end]);
        let minus_count = prefix.matches(MINUS_SIGNS).count()
            + suffix.matches(MINUS_SIGNS).count()
            + usize::from(parenthesized.is_some());
        let sign = *["", "-"].get(minus_count)?;
        let currency = match (parse_currency(prefix)?, parse_currency(suffix)?) {
            (Affix::Currency(left), Affix::Currency(right)) => {
                Some(is_same_currency(left, right).then_some(right)?)
            }
            (Affix::Currency(currency), _) | (_, Affix::Currency(currency)) => Some(currency),
            _ => None,
        };
        let [point_literal, comma_literal] = [DecimalSeparator::Point, DecimalSeparator::Comma]
            .map(|separator| Some(format!("{sign}{}", parse_digits(digits, separator)?)));
        (point_literal.is_some() || comma_literal.is_some()).then_some(Self {
            digits,
            currency,
            point_literal,
            comma_literal,
        })
    }

    /// The number as a plain literal, such as `-1234.50`. `None` if `separator` does not fit.
    pub fn get_literal(&self, separator: DecimalSeparator) -> Option<&str> {
        match separator {
            DecimalSeparator::Point => self.point_literal.as_deref(),
            DecimalSeparator::Comma => self.comma_literal.as_deref(),
        }
    }

    /// The decimal separator, if only one fits.
    pub fn get_implied_separator(&self) -> Option<DecimalSeparator> {
        match (&self.point_literal, &self.comma_literal) {
            (Some(_), None) => Some(DecimalSeparator::Point),
            (None, Some(_)) => Some(DecimalSeparator::Comma),
            _ => None,
        }
    }

    /// Whether the two separators give different numbers, as for `1,200`.
    pub fn is_ambiguous(&self) -> bool {
        self.get_implied_separator().is_none() && self.point_literal != self.comma_literal
    }
}

pub fn is_same_currency(left: &str, right: &str) -> bool {
    let shares_sign = |sign: &str, code: &str| {
        SHARED_SIGNS.iter().any(|entry| {
            entry.split(' ').next() == Some(sign) && entry.split(' ').any(|other| other == code)
        })
    };
    left == right || shares_sign(left, right) || shares_sign(right, left)
}

pub fn find_currency(text: &str) -> Option<&'static str> {
    static BY_SPELLING: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
        let pairs = CURRENCIES.split(',').flat_map(|entry| {
            let name = entry.split(' ').next().unwrap_or(entry);
            entry.split(' ').map(move |spelling| (spelling.to_lowercase(), name))
        });
        pairs.collect()
    });
    BY_SPELLING.get(&text.to_lowercase()).copied()
}

enum Affix {
    Empty,
    Currency(&'static str),
}

fn parse_currency(affix: &str) -> Option<Affix> {
    match affix.trim_matches(|c: char| c.is_whitespace() || c == '+' || MINUS_SIGNS.contains(&c)) {
        "" => Some(Affix::Empty),
        text => find_currency(text).map(Affix::Currency),
    }
}

fn parse_digits(digits: &str, separator: DecimalSeparator) -> Option<String> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if digits.contains(['e', 'E']) {
        let literal = digits.replace(separator.to_char(), ".");
        let is_valid = literal.parse().is_ok_and(f64::is_finite)
            && (separator == DecimalSeparator::Point || !digits.contains('.'));
        return is_valid.then_some(literal);
    }
    let (integer, fraction) = digits.split_once(separator.to_char()).unwrap_or((digits, ""));
    let mut literal = match integer.chars().find(|c| !c.is_ascii_digit()) {
        None if integer.is_empty() => "0".into(),
        None => integer.to_owned(),
        Some(group_separator) => {
            let groups: Vec<_> = integer.split(group_separator).collect();
            let [first, middle @ .., last] = &groups[..] else { return None };
            // Indian grouping has middle groups of two digits: 12,34,567.
            let has_valid_sizes = [2, 3].into_iter().any(|size| {
                (1..=size).contains(&first.len()) && middle.iter().all(|it| it.len() == size)
            });
            let is_valid = GROUP_SEPARATORS.contains(&group_separator)
                && has_valid_sizes
                && last.len() == 3
                && !first.starts_with('0')
                && groups.iter().all(|group| is_digits(group));
            is_valid.then(|| groups.concat())?
        }
    };
    if !fraction.is_empty() {
        literal.extend([".", fraction]);
    }
    is_digits(fraction).then_some(literal)
}

#[cfg(test)]
mod tests {
    use super::{DecimalSeparator::*, *};

    #[test]
    fn parses_amounts_under_each_separator() {
        let cases = [
            ("5", Some("5"), Some("5")),
            ("1,234.50", Some("1234.50"), None),
            ("1.234,50 €", None, Some("1234.50")),
            ("1\u{202f}234,5", None, Some("1234.5")),
            ("CHF 1'234.-", Some("1234"), None),
            ("1.200,-", None, Some("1200")),
            ("₹12,34,567", Some("1234567"), None),
            ("($1,200)", Some("-1200"), Some("-1.200")),
            ("12,50-", None, Some("-12.50")),
            ("−$.99", Some("-0.99"), None),
            ("Fr.5", Some("5"), Some("5")),
            ("$5 USD", Some("5"), Some("5")),
            ("0,125", None, Some("0.125")),
            ("1234.567", Some("1234.567"), None),
            ("1.5e3", Some("1.5e3"), None),
        ];
        for (text, point, comma) in cases {
            let amount = Amount::parse_amount(text).expect(text);
            assert_eq!([Point, Comma].map(|it| amount.get_literal(it)), [point, comma], "{text}");
        }
    }

    #[test]
    fn rejects_text_that_is_not_one_amount() {
        let texts =
            "5k|50¢|15%|5 Mio|1,2,3|12 34|5-7|--5|(-5)|€5 USD|A-1|2027-01-04|1.2.3|1e999|NaN";
        for text in texts.split('|') {
            assert_eq!(Amount::parse_amount(text), None, "{text}");
        }
    }

    #[test]
    fn round_trips_formatted_amounts() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let (units, cents) = (random.u64(..1_000_000_000) >> random.u8(..30), random.u8(..100));
            let (separator, group) = random
                .choice([(Point, ","), (Point, "'"), (Comma, "."), (Comma, "\u{a0}"), (Comma, "")])
                .expect("the array is not empty");
            let digits = units.to_string();
            let groups: Vec<_> =
                digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let text = format!("-€{}{}{cents:02}", groups.join(group), separator.to_char());
            let amount = Amount::parse_amount(&text).expect(&text);
            assert_eq!(amount.get_implied_separator(), Some(separator), "{text}");
            assert_eq!(amount.get_literal(separator), Some(&*format!("-{units}.{cents:02}")));
        }
    }
}

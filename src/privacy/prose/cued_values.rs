//! Finds values that only a cue word identifies: passwords, birth dates and lone postcodes.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    addresses::{is_british_postcode, is_postcode},
    tokens::{Shape, Tokens, is_han},
};
use crate::privacy::{
    kind,
    lexicon::{Cue, Entry, FUNCTION},
};

/// How far a value may be from its cue, in tokens and in bytes.
const MAX_TOKEN_DISTANCE: usize = 9;
const MAX_BYTE_DISTANCE: usize = 100;
const MAX_PASSWORD_LENGTH: usize = 128;
/// A date that is merely near a cue is a birth date if it is too old to be an order's.
const MAX_UNLINKED_BIRTH_YEAR: u32 = 2012;

/// Words that may stand between a cue and its value.
const LINKS: &[&str] = &[
    "is", "was", "on", "in", "the", "of", "date", "day", "as", "to", "be", "it", "code", "number",
    "ist", "am", "est", "es", "le", "el",
];
/// What people say about a password, as opposed to a password.
const PASSWORD_STATES: &[&str] = &[
    "wrong",
    "incorrect",
    "correct",
    "invalid",
    "valid",
    "weak",
    "strong",
    "reset",
    "right",
    "fine",
    "lost",
    "forgotten",
    "stolen",
    "empty",
    "blank",
    "short",
    "long",
    "new",
    "old",
    "safe",
    "secure",
    "different",
    "unknown",
    "hidden",
    "set",
    "case-sensitive",
    "gone",
    "bad",
    "good",
    "mandatory",
    "optional",
    "string",
    "null",
    "none",
    "true",
    "false",
    "login",
    "continue",
    "work",
];

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = r"(?:[A-Za-zäéû]{3,10}\.?)";
    let english_month = r"(?i-u:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?";
    let day = r"[0-9]{1,2}(?:st|nd|rd|th|er|\.)?";
    let year = "(?:19|20)[0-9]{2}";
    let patterns = [
        format!("{year}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}"),
        format!("[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.](?:{year}|[0-9]{{2}})"),
        format!("{day}(?: of | de |[ -])?{month}(?: de |,? |-)?{year}"),
        format!("{english_month} (?:the )?{day}(?:,? {year}|,{year})?"),
        format!("{day}(?: of |[ -]){english_month}(?:-[0-9]{{2}})?"),
        format!("{english_month},? {year}"),
        "(?:[0-9]{2,4}|[〇零一二三四五六七八九]{4}) ?年(?: ?[0-9一二三四五六七八九十]{1,2} ?月(?: ?[0-9一二三四五六七八九十]{1,3} ?[日号號]?)?)?".into(),
        "[0-9]{1,2}月[0-9]{1,2}[日号號]".into(),
        format!("{year}(?:[01][0-9][0-3][0-9])?"),
    ];
    Regex::new(&patterns.join("|")).expect("the date pattern is valid")
});

pub fn find_cued_values(tokens: &Tokens, report: &mut impl FnMut(Range<usize>, &'static str)) {
    for (index, token) in tokens.list.iter().enumerate() {
        let found = match token.cue {
            Cue::Password if tokens.is_any_of(*token, &["cvv", "cvc", "cvv2"]) => {
                find_linked_number(tokens, index, 3..=4).map(|range| (range, kind::CARD))
            }
            Cue::Password if tokens.is_any_of(*token, &["pin"]) => {
                find_linked_number(tokens, index, 4..=8).map(|range| (range, kind::PASSWORD))
            }
            Cue::Password => find_password(tokens, index).map(|range| (range, kind::PASSWORD)),
            Cue::Birth => find_birth_date(tokens, index).map(|range| (range, kind::BIRTH_DATE)),
            Cue::Postcode => find_postcode(tokens, index).map(|range| (range, kind::ADDRESS)),
            _ => None,
        };
        if let Some((range, kind)) = found {
            report(range, kind);
        }
    }
}

/// The index of the first token after `cue` that is not a linking word.
fn skip_links(tokens: &Tokens, cue: usize) -> usize {
    (cue + 1..cue + 5)
        .find(|&index| !tokens.is_any_of(tokens.get_token(index), LINKS))
        .unwrap_or(cue)
}

fn find_linked_number(
    tokens: &Tokens,
    cue: usize,
    digit_counts: std::ops::RangeInclusive<usize>,
) -> Option<Range<usize>> {
    let token = tokens.get_token(skip_links(tokens, cue));
    let is_number = tokens.get_word(token).bytes().all(|byte| byte.is_ascii_digit());
    (is_number && digit_counts.contains(&token.get_length())).then_some(token.start..token.end)
}

fn find_postcode(tokens: &Tokens, cue: usize) -> Option<Range<usize>> {
    let index = skip_links(tokens, cue);
    let (token, next) = (tokens.get_token(index), tokens.get_token(index + 1));
    let is_split = token.shape == Shape::Number
        && tokens.get_gap(index + 1) == " "
        && match (token.get_length(), next.shape) {
            (3, Shape::Number) | (4, Shape::Upper) => next.get_length() == 2,
            _ => false,
        };
    if is_split || is_british_postcode(tokens, index) {
        return Some(token.start..next.end);
    }
    (is_postcode(tokens, token)
        || token.shape == Shape::Code
            && matches!(token.get_length(), 6 | 7)
            && !tokens.get_word(token).contains(char::is_lowercase)
        || token.shape == Shape::Number && matches!(token.get_length(), 3 | 7 | 8))
    .then_some(token.start..token.end)
}

/// The text at the start of `text` that may be a password, without quotes or final punctuation,
/// and whether it was quoted.
fn read_password(text: &str) -> Option<(Range<usize>, bool)> {
    let window = &text[..text.floor_char_boundary(MAX_PASSWORD_LENGTH)];
    for (open, close) in
        [("\"", "\""), ("'", "'"), ("`", "`"), ("“", "”"), ("‘", "’"), ("「", "」")]
    {
        if let Some((inner, _)) = window.strip_prefix(open).and_then(|rest| rest.split_once(close))
            && !inner.contains('\n')
        {
            return Some((open.len()..open.len() + inner.len(), true));
        }
    }
    let is_end = |c: char| c.is_whitespace() || c >= '\u{2000}';
    let word = window.split(is_end).next()?;
    let word = word.strip_suffix(['.', ',', ';', '?']).unwrap_or(word);
    (word.len() >= 4).then_some((0..word.len(), false))
}

/// Whether `word` is unlike a word, a date, a link or an order id.
fn is_password_like(word: &str) -> bool {
    let core = word.trim_matches(|c: char| c.is_ascii_punctuation());
    let has_letter = word.contains(char::is_alphabetic);
    let has_lower_case = word.contains(char::is_lowercase);
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    let has_symbol = core.contains(|c: char| c.is_ascii_punctuation() && !"-'/.,_".contains(c));
    let has_inner_capital = core.chars().skip(1).any(char::is_uppercase);
    word.len() >= 6
        && has_letter
        && !word.contains("://")
        && !crate::privacy::detect::is_email(core)
        && Entry::look_up(core).is_unknown()
        && (has_symbol || has_lower_case && (has_digit || has_inner_capital))
}

fn find_password(tokens: &Tokens, cue: usize) -> Option<Range<usize>> {
    let (text, cue_token) = (tokens.text, tokens.get_token(cue));
    // `pass` is usually a verb or a ticket.
    let is_weak_cue = tokens.is_any_of(cue_token, &["pass", "passwords"]);
    let mut offset = cue_token.end;
    let mut is_linked = false;
    for distance in 0..if is_weak_cue { 2 } else { MAX_TOKEN_DISTANCE } {
        let mut rest = text[offset..].trim_start_matches([' ', '\t']);
        let mut has_sign = false;
        if let Some(value) = rest.strip_prefix([':', '=', '：']).or_else(|| rest.strip_prefix("- "))
        {
            (rest, has_sign) = (value.trim_start_matches([' ', '\t']), true);
        }
        offset = text.len() - rest.len();
        if let Some((range, is_quoted)) = read_password(rest) {
            let word = &rest[range.clone()];
            let is_direct = !is_weak_cue && distance <= 1 && (is_linked || has_sign);
            let is_last = rest[range.end..].chars().next().is_none_or(|next| next != ' ');
            let entry = Entry::look_up(word.trim_end_matches(['!', ')']));
            let is_description = entry.has_any(FUNCTION)
                || PASSWORD_STATES.iter().any(|state| state.eq_ignore_ascii_case(word))
                || entry.is_ordinary()
                    && ["ed", "ing", "ly", "ble"].iter().any(|end| word.ends_with(end));
            let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
            let is_password = is_password_like(word)
                || is_quoted && (is_linked || has_sign || distance == 0) && !is_weak_cue
                || is_direct && !is_description && (is_last || !entry.is_ordinary())
                || is_number && !is_weak_cue && (distance == 0 || is_linked) && word.len() >= 6;
            if is_password && word.contains(char::is_alphanumeric) {
                return Some(offset + range.start..offset + range.end);
            }
        }
        let word = rest.split([' ', '\t', '\n', ':']).next()?;
        let is_question = word.ends_with('?');
        if word.ends_with(['.', '!'])
            || word.is_empty() && !(has_sign || rest.starts_with('\n') && is_linked)
        {
            return None;
        }
        is_linked = is_question || ["is", "was", "to", "be", "ist", "est", "es"].contains(&word);
        offset += word.len()
            + usize::from(rest[word.len()..].starts_with('\n') && (is_question || has_sign));
    }
    None
}

/// The first date in `window` that is not part of a longer number or id.
fn find_date(text: &str, window: Range<usize>) -> Option<Range<usize>> {
    let (start, end) =
        (text.floor_char_boundary(window.start), text.floor_char_boundary(window.end));
    text[start..end].contains(|c: char| c.is_ascii_digit() || c == '年').then_some(())?;
    let mut dates =
        DATE.find_iter(&text[start..end]).map(|date| start + date.start()..start + date.end());
    dates.find(|date| {
        !text[..date.start].ends_with(|c: char| c.is_ascii_alphanumeric() || "-#$".contains(c))
            && !text[date.end..].starts_with(|c: char| c.is_ascii_digit())
    })
}

fn is_old_date(date: &str) -> bool {
    let mut years = date.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() == 4);
    let short_year =
        date.rsplit_once(['/', '.']).map(|(_, year)| year).filter(|year| year.len() == 2);
    short_year.is_some_and(|year| year >= "40" && date.len() <= 8)
        || date.len() > 4
            && years.any(|year| year.parse().is_ok_and(|year: u32| year <= MAX_UNLINKED_BIRTH_YEAR))
}

fn find_birth_date(tokens: &Tokens, cue: usize) -> Option<Range<usize>> {
    let (text, token) = (tokens.text, tokens.get_token(cue));
    let linked_start = tokens.get_token(skip_links(tokens, cue)).start;
    let following = find_date(text, token.end..token.end + MAX_BYTE_DISTANCE).filter(|date| {
        date.start == linked_start && !text[token.end..date.start].contains(". ")
            || is_old_date(&text[date.clone()])
    });
    following.or_else(|| {
        find_date(text, token.start.saturating_sub(MAX_BYTE_DISTANCE / 2)..token.start)
            .filter(|date| is_old_date(&text[date.clone()]))
    })
}

pub fn find_chinese_cued_values(text: &str, report: &mut impl FnMut(Range<usize>, &'static str)) {
    for (cue_start, character) in text.char_indices() {
        let rest = &text[cue_start..];
        let (kind, cues): (_, &[&str]) = match character {
            '密' | '口' | 'パ' => (kind::PASSWORD, &["密码", "密碼", "口令", "パスワード"]),
            '出' | '生' if !text[..cue_start].ends_with(['先', '发', '医', '产', '学']) => (
                kind::BIRTH_DATE,
                &["出生", "生日", "生于", "生於", "生年月日", "生，", "生。", "生的"],
            ),
            '邮' | '郵' | '〒' => (kind::ADDRESS, &["邮编", "邮政编码", "郵遞區號", "〒"]),
            _ => continue,
        };
        if let Some(cue) = cues.iter().find(|cue| rest.starts_with(**cue)) {
            let cue_end = cue_start + cue.len();
            let is_link = |c: char| is_han(c) || " :：=，はが".contains(c);
            let link_length: usize = text[cue_end..]
                .chars()
                .take(10)
                .take_while(|c| is_link(*c))
                .map(char::len_utf8)
                .sum();
            let (link, start) = (&text[cue_end..cue_end + link_length], cue_end + link_length);
            let range = if kind == kind::BIRTH_DATE {
                let is_direct = link.chars().all(|c| "日期年月是为為于於在 :：は".contains(c));
                let following =
                    find_date(text, cue_end..cue_end + MAX_BYTE_DISTANCE / 2).filter(|date| {
                        is_direct && !cue.ends_with(['，', '。']) && date.start <= start
                            || is_old_date(&text[date.clone()])
                    });
                following.or_else(|| {
                    find_date(text, cue_start.saturating_sub(24)..cue_end)
                        .filter(|date| date.end + "的".len() >= cue_start)
                })
            } else {
                let is_other =
                    ["订单", "单号", "错误", "输错"].iter().any(|word| link.contains(word));
                read_password(&text[start..])
                    .map(|(range, _)| start + range.start..start + range.end)
                    .filter(|range| !link.contains('，') || is_password_like(&text[range.clone()]))
                    .filter(|range| !is_other && text[range.clone()].is_ascii())
            };
            if let Some(range) = range {
                report(range, kind);
            }
        }
    }
}

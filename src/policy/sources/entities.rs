//! Finding the addresses, URLs and account numbers inside a folded string.

use std::sync::LazyLock;

use regex::Regex;

use super::needle::{Kind, Needle, is_word_character, strip_url_prefix};

/// Extensions that look like the last label of a host name.
const FILE_EXTENSIONS: &str = "bak bin csv doc docx exe gif gz htm html ics jpeg jpg js json log \
    md mov odt pdf png ppt pptx py rs rtf sh sql svg tar toml ts tsv txt webp xls xlsx xml yaml yml zip";

/// In order of precedence: a date or time (ignored), a street, an IBAN in groups, groups with digits.
static NUMBERED_ENTITY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u:\b)(?:(?<date>[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ t][0-9]{2}:[0-9:.]+)?(?-u:\b)",
        r"|[0-9]{1,2}[./-][0-9]{1,2}[./-][12][0-9]{3}(?-u:\b))",
        r"|(?<street>[0-9]{1,5}[a-z]? (?:[a-z0-9.'-]+ ){1,3}",
        r"(?:street|st|avenue|ave|road|rd|lane|ln|drive|boulevard|blvd|court|terrace)(?-u:\b)",
        r"|[a-zäöüß-]+(?:straße|strasse|str\.|gasse|allee|straat|laan) [0-9]{1,4})",
        r"|[a-z]{2}[0-9]{2}(?:[ -][a-z0-9]{4}){2,7}(?:[ -][0-9]{1,3})?(?-u:\b)",
        r"|[a-z]*[0-9][a-z0-9]*(?:[ ./()-]{1,2}[a-z]*[0-9][a-z0-9]*)*)",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) struct Entity {
    /// For a person: "URL".
    pub noun: &'static str,
    /// The entity, then parts of it. The first that occurs in the conversation decides.
    pub needles: Vec<Needle>,
    /// The entity is the whole string.
    pub is_whole: bool,
}

pub(super) fn find_entities(text: &str) -> Vec<Entity> {
    let is_delimiter =
        |c: char| " <>\"`()[]{},;|*\\".contains(c) || !(c.is_ascii() || is_word_character(c));
    let mut entities = vec![];
    // `text` without its addresses and URLs, whose digits are no account numbers.
    let mut remainder = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_delimiter) {
        let token = piece.trim_matches(|c: char| !is_word_character(c));
        match parse_url(token).or_else(|| parse_email(token)) {
            Some((noun, needles)) => {
                let is_whole = token.len() == text.trim_end_matches('/').len();
                entities.push(Entity { noun, needles, is_whole });
                remainder.push('\n');
            }
            None => remainder.push_str(piece),
        }
    }
    // Compiling the pattern takes longer than the rest of a decision, and most ids do not need it.
    let digit_count = count_digits(&remainder);
    if digit_count >= 6 || (digit_count > 0 && remainder.len() > 12) {
        entities.extend(find_numbered_entities(&remainder, text));
    }
    entities
}

fn parse_email(token: &str) -> Option<(&'static str, Vec<Needle>)> {
    let (local, domain) = token.split_once('@')?;
    let local = local.rsplit([':', '=', '/']).next()?;
    let domain = domain.split(['?', '/', ':', '\'']).next()?;
    let text = format!("{local}@{domain}");
    (!local.is_empty() && domain.contains('.'))
        .then(|| ("e-mail address", vec![Needle { kind: Kind::Email, text }]))
}

fn parse_url(token: &str) -> Option<(&'static str, Vec<Needle>)> {
    let after_scheme = token.split_once("://").map(|(_, rest)| rest);
    // A label may be joined to it, as in `link:www.example.com`.
    let after_label = token.split_once(':').filter(|(label, _)| !label.contains(['.', '@']));
    let address = after_scheme.or(after_label.map(|(_, rest)| rest)).unwrap_or(token);
    let url = strip_url_prefix(address);
    let authority = url.split(['/', '?', '#']).next()?;
    let host = strip_url_prefix(authority.rsplit('@').next()?).split([':', '\'']).next()?;
    let is_explicit = after_scheme.is_some() || url.len() < address.len();
    let is_bare_host = || {
        let Some((name, suffix)) = host.rsplit_once('.') else { return false };
        let is_domain = suffix.len() >= 2
            && suffix.chars().all(char::is_alphabetic)
            && name.contains(char::is_alphanumeric)
            && !FILE_EXTENSIONS.split(' ').any(|extension| extension == suffix);
        !authority.contains('@') && (is_domain || host.parse::<std::net::Ipv4Addr>().is_ok())
    };
    // The host is searched for too, since a URL that leaks data has that data appended.
    let needles = [(Kind::Url, url), (Kind::Host, host)];
    (!host.is_empty() && (is_explicit || is_bare_host()))
        .then(|| ("URL", needles.map(|(kind, text)| Needle { kind, text: text.into() }).into()))
}

fn find_numbered_entities(text: &str, whole: &str) -> Vec<Entity> {
    let mut entities = vec![];
    for captures in NUMBERED_ENTITY.captures_iter(text) {
        let found = captures.get_match().as_str();
        let is_whole = whole.trim_start_matches(['+', '(']) == found;
        if captures.name("street").is_some() {
            let needles = vec![Needle { kind: Kind::Street, text: found.into() }];
            entities.push(Entity { noun: "postal address", needles, is_whole: false });
        } else if captures.name("date").is_none() {
            let needles = list_account_needles(found);
            if !needles.is_empty() {
                entities.push(Entity { noun: "account number", needles, is_whole });
            }
        }
    }
    entities
}

/// The run of groups, then the run without up to two groups at each end, which may be an amount or
/// a word that happens to stand next to the number.
fn list_account_needles(run: &str) -> Vec<Needle> {
    let groups: Vec<_> =
        run.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let trims = [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1), (2, 2)];
    let parts =
        trims.iter().filter_map(|(start, end)| groups.get(*start..groups.len().checked_sub(*end)?));
    let accounts = parts.filter_map(|part| {
        let text = part.concat();
        let digit_count = count_digits(&text);
        let is_account =
            digit_count >= 8 || (part.len() == 1 && (digit_count >= 6 || text.len() >= 25));
        is_account.then_some(Needle { kind: Kind::Account, text })
    });
    accounts.collect()
}

fn count_digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

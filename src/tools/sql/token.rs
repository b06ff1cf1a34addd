//! Splitting SQL into tokens.

pub const ROW_WRITES: [&str; 5] = ["insert", "update", "delete", "replace", "merge"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// What is wrong with a tool's SQL, and how to mend it.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake {
    pub message: String,
    pub hint: String,
}

impl Mistake {
    pub(super) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// White space or a comment.
    Blank,
    Word,
    Parameter,
    Other,
}

pub type Token<'a> = (Kind, &'a str);

pub fn is_any(word: &str, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

pub fn split_tokens(sql: &str, dialect: Dialect) -> Result<Vec<Token<'_>>, Mistake> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = sql;
    let mut brackets = 0_i64;
    while !rest.is_empty() {
        let (mut kind, mut length) = scan_token(rest, dialect)?;
        // In `list[low:high]` the colon makes a slice.
        let follows_value =
            |(kind, text): &Token| matches!(kind, Kind::Word | Kind::Parameter) || *text == ")";
        if kind == Kind::Parameter && brackets > 0 && tokens.last().is_some_and(follows_value) {
            (kind, length) = (Kind::Other, 1);
        }
        let token;
        (token, rest) = rest.split_at(length);
        brackets += i64::from(token == "[") - i64::from(token == "]");
        tokens.push((kind, token));
    }
    Ok(tokens)
}

/// The kind and length of the token that `sql` starts with.
fn scan_token(sql: &str, dialect: Dialect) -> Result<(Kind, usize), Mistake> {
    let postgres = dialect == Dialect::Postgres;
    let run =
        |from: usize, of: fn(char) -> bool| sql.len() - sql[from..].trim_start_matches(of).len();
    let closed = |kind, length: Option<usize>, what: &str| {
        let message = || Mistake::new(format!("{what} is never closed"), "Close it.");
        length.map(|length| (kind, length)).ok_or_else(message)
    };
    let foreign = |length: usize| {
        let message = format!("`{}` is not a parameter that can be bound", &sql[..length]);
        Err(Mistake::new(message, "Write :name, with the name of an argument."))
    };
    match sql.as_bytes() {
        [b'-', b'-', ..] => Ok((
            Kind::Blank,
            sql.find(|c| c == '\n' || (postgres && c == '\r')).unwrap_or(sql.len()),
        )),
        [b'/', b'*', ..] => closed(Kind::Blank, comment_length(sql, postgres), "a comment"),
        [b'e' | b'E', b'\'', ..] if postgres => {
            closed(Kind::Other, escape_string_length(sql), "a string")
        }
        // A doubled quote reads as two strings side by side, which comes to the same.
        [b'\'', ..] => closed(Kind::Other, find_end(sql, 1, "'"), "a string"),
        [b'"', ..] => closed(Kind::Other, find_end(sql, 1, "\""), "a quoted name"),
        [b'`', ..] if !postgres => closed(Kind::Other, find_end(sql, 1, "`"), "a quoted name"),
        [b'[', ..] if !postgres => closed(Kind::Other, find_end(sql, 1, "]"), "a quoted name"),
        [b'$', b'0'..=b'9', ..] => foreign(run(1, is_word)),
        [b'$' | b'@' | b'?' | b'#', ..] | [b':', b'0'..=b'9', ..] if !postgres => {
            foreign(run(1, is_word))
        }
        [b'$', ..] => match sql.get(..=run(1, |c| is_word(c) && c != '$')) {
            Some(tag) if tag.ends_with('$') => {
                closed(Kind::Other, find_end(sql, tag.len(), tag), "a dollar-quoted string")
            }
            _ => foreign(run(1, is_word)),
        },
        [b':', b':', ..] => Ok((Kind::Other, 2)),
        [b':', b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., ..] => {
            Ok((Kind::Parameter, run(1, is_word)))
        }
        [byte, ..] if byte.is_ascii_whitespace() => Ok((Kind::Blank, 1)),
        // To SQLite, a byte-order mark is a space.
        [0xef, 0xbb, 0xbf, ..] if !postgres => Ok((Kind::Blank, 3)),
        _ if sql.starts_with(is_word) => Ok((Kind::Word, run(0, is_word))),
        _ => Ok((Kind::Other, 1)),
    }
}

pub fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

/// The length up to and including the first `end` at or after `from`.
fn find_end(sql: &str, from: usize, end: &str) -> Option<usize> {
    Some(from + sql[from..].find(end)? + end.len())
}

fn comment_length(sql: &str, nests: bool) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match sql.as_bytes().get(at..at + 2)? {
            b"*/" => (at, depth) = (at + 2, depth - 1),
            b"/*" if nests => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn escape_string_length(sql: &str) -> Option<usize> {
    let mut at = 2;
    loop {
        match sql.as_bytes().get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

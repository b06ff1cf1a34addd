//! Finding the statements and `:name` parameters in SQL, past strings, comments and casts.

pub use super::token::Dialect;
use super::{
    cte::{CountingQuery, add_row_counts},
    token::{Kind, Mistake, ROW_WRITES, Token, is_any, is_word, split_tokens},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// With numbered placeholders in place of names.
    pub text: String,
    /// The name behind each placeholder. Each use has its own, so that each can have its own type.
    pub parameters: Vec<String>,
    /// Its keyword in lower case, such as `select`, past any `with` clause.
    pub verb: String,
    /// What runs in place of `text` if the `with` clause writes rows.
    pub counting_query: Option<CountingQuery>,
}

pub fn scan(sql: &str, dialect: Dialect) -> Result<Vec<Statement>, Mistake> {
    let tokens = split_tokens(sql, dialect)?;
    let statements = tokens.split(|(_, text)| *text == ";");
    let statements = statements.filter(|tokens| solid(tokens.iter()).next().is_some());
    Ok(statements.map(|tokens| statement(tokens, dialect)).collect())
}

fn statement(tokens: &[Token], dialect: Dialect) -> Statement {
    let mut numbered: Vec<(bool, String)> = Vec::new();
    let mut parameters = Vec::new();
    for (index, (kind, token)) in tokens.iter().enumerate() {
        let text = if *kind == Kind::Parameter {
            parameters.push(token[1..].to_owned());
            let follows_word = numbered.last().is_some_and(|(_, text)| text.ends_with(is_word));
            let space = if follows_word { " " } else { "" };
            match dialect {
                Dialect::Sqlite => format!("{space}?{}", parameters.len()),
                _ if is_null_test(tokens, index) => format!("{space}${}::text", parameters.len()),
                Dialect::Postgres => format!("{space}${}", parameters.len()),
            }
        } else {
            (*token).into()
        };
        numbered.push((*kind != Kind::Blank, text));
    }
    let main_verb = find_main_verb(tokens);
    Statement {
        text: numbered.iter().map(|(_, text)| text.as_str()).collect::<String>().trim().into(),
        parameters,
        verb: main_verb.map_or("select".into(), |index| tokens[index].1.to_ascii_lowercase()),
        counting_query: (main_verb.filter(|_| dialect == Dialect::Postgres))
            .and_then(|index| add_row_counts(&numbered, index)),
    }
}

fn solid<'a>(tokens: impl Iterator<Item = &'a Token<'a>>) -> impl Iterator<Item = &'a str> {
    tokens.filter(|(kind, _)| *kind != Kind::Blank).map(|(_, text)| *text)
}

/// `:name is null` is how optional arguments are written, and gives PostgreSQL no type to infer.
fn is_null_test(tokens: &[Token], at: usize) -> bool {
    let before = solid(tokens[..at].iter().rev()).next().unwrap_or_default();
    let mut after = solid(tokens[at + 1..].iter()).take(3).filter(|word| !is_any(word, &["not"]));
    is_any(before, &["(", ",", "where", "and", "or", "not", "when", "on", "having", "select"])
        && after.next().is_some_and(|word| is_any(word, &["is"]))
        && after.next().is_some_and(|word| is_any(word, &["null"]))
}

/// The index of the first token past any `with` clause.
fn find_main_verb(tokens: &[Token]) -> Option<usize> {
    let words = tokens.iter().enumerate().filter(|(_, (kind, _))| *kind != Kind::Blank);
    let mut words = words.map(|(index, (_, word))| (index, *word));
    let (first_index, mut previous) = words.next()?;
    if !is_any(previous, &["with"]) {
        return Some(first_index);
    }
    let mut depth = 0_i64;
    for (index, word) in words {
        let is_verb = is_any(word, &["select", "values", "table"]) || is_any(word, &ROW_WRITES);
        // Only a parenthesised main query can follow the body of a CTE.
        let starts_main = (is_verb && !is_any(previous, &["with", "recursive", ","]))
            || (word == "(" && previous == ")");
        if depth == 0 && starts_main {
            return Some(index);
        }
        depth += i64::from(word == "(") - i64::from(word == ")");
        previous = word;
    }
    None
}

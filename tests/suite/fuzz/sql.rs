use std::collections::BTreeSet;

use countersign::tools::sql::scan::{Dialect, scan};
use fastrand::Rng;
use rusqlite::Connection;

use super::{Fuzzer, samples, text};

const SAMPLES: &[&str] = &[
    "select :a, ':b;''x' as \"c:d\", 1 as [:e], 2 as `:f` /* :g; */ where :a > :名前 -- :h;\n",
    "with t(n) as (select :n) select n, x'3a', 1.5e3, '{}' ->> :path from t limit :top",
    "select :a::int, $$ :b; $$, $x$ :c $x$, E'\\' :d', l[1:2] /* /* :e */ */; select :f",
    "select :a",
    "with a as (update t set n = :n returning n), b(x) as (delete from u) insert into v select 1",
];
const TOKENS: &[&str] = &[
    " ",
    "\n",
    "\r",
    ":",
    "::",
    ":p",
    ";",
    "'",
    "''",
    "\"",
    "`",
    "[",
    "]",
    "(",
    ")",
    "--",
    "/*",
    "*/",
    "$",
    "$$",
    "@",
    "?",
    "#",
    "\\",
    "e",
    "1",
    ".",
    ",",
    "+",
    "é",
    "返",
    "\u{a0}",
    "\u{feff}",
    "😀",
    " with ",
    " returning ",
    " update ",
];

thread_local! {
    static SQLITE: Connection = Connection::open_in_memory().unwrap();
}

/// The parameters as SQLite itself reads them, if it takes the text for one statement.
fn parameters(sql: &str) -> Option<Vec<String>> {
    SQLITE.with(|connection| {
        let statement = connection.prepare(sql).ok()?;
        let name = |index| statement.parameter_name(index).unwrap_or("?").to_owned();
        Some((1..=statement.parameter_count()).map(name).collect())
    })
}

fn check(bytes: &[u8], _: &mut Rng) {
    // SQLite stops reading at a NUL.
    let sql = text(bytes).replace('\0', " ");
    for dialect in [Dialect::Sqlite, Dialect::Postgres] {
        for statement in scan(&sql, dialect).unwrap_or_default() {
            assert!(!statement.parameters.is_empty() || sql.contains(&statement.text));
            assert!(statement.parameters.iter().all(|name| sql.contains(&format!(":{name}"))));
            if let Some(query) = &statement.counting_query {
                let mut numbers = 1..=statement.parameters.len();
                assert!(numbers.all(|number| query.text.contains(&format!("${number}"))));
            }
        }
    }
    let Ok(statements) = scan(&sql, Dialect::Sqlite) else { return };
    for statement in &statements {
        // Any other parameter would be left null.
        let numbered: Vec<_> = (1..=statement.parameters.len()).map(|n| format!("?{n}")).collect();
        assert!(parameters(&statement.text).is_none_or(|found| found == numbered), "{statement:?}");
    }
    if let ([statement], Some(theirs)) = (&statements[..], parameters(&sql))
        && parameters(&statement.text).is_some()
    {
        let ours: BTreeSet<_> =
            statement.parameters.iter().map(|name| format!(":{name}")).collect();
        assert_eq!(ours, theirs.into_iter().collect());
    }
}

#[test]
fn parameters_are_those_that_sqlite_finds() {
    let samples = samples(SAMPLES);
    Fuzzer { cases: 3000, samples, tokens: TOKENS, changes: 6, run_bytes: 100, check }.run();
}

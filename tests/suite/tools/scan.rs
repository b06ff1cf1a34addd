//! Finding statements and parameters in SQL.

use countersign::tools::sql::scan::{
    Dialect::{self, Postgres, Sqlite},
    scan,
};
use proptest::{prelude::*, test_runner::RngSeed};

fn texts(sql: &str, dialect: Dialect) -> Vec<String> {
    scan(sql, dialect).unwrap().into_iter().map(|statement| statement.text).collect()
}

#[test]
fn only_real_parameters_are_replaced() {
    for (dialect, sql, expected) in [
        (
            Sqlite,
            "select :a, ':b;''', \":c\", [:d], `:e`, :a -- :f;",
            "select ?1, ':b;''', \":c\", [:d], `:e`, ?2 -- :f;",
        ),
        (Sqlite, r"select '\', :名前 /* /* :b */ limit:n", r"select '\', ?1 /* /* :b */ limit ?2"),
        (
            Postgres,
            "select :a::int, b::text, $$ :c; $$, $x$ $$ :d $x$, a$b",
            "select $1::int, b::text, $$ :c; $$, $x$ $$ :d $x$, a$b",
        ),
        (
            Postgres,
            r"select E'\' :a', e'''\':b', '\', :c /* /* :d */ :e */",
            r"select E'\' :a', e'''\':b', '\', $1 /* /* :d */ :e */",
        ),
        (
            Postgres,
            "select l[a:b], l[:i], l[1:2], j ? 'k', f(x := :y)",
            "select l[a:b], l[$1], l[1:2], j ? 'k', f(x := $2)",
        ),
        (
            Postgres,
            "select 1 where :a is null or b = :a",
            "select 1 where $1::text is null or b = $2",
        ),
    ] {
        assert_eq!(texts(sql, dialect), [expected]);
    }
}

#[test]
fn statements_are_split_and_named() {
    let sql = "/* x */ UPDATE a set b = 1;; with replace as (select 1) delete from a; -- done\r\n";
    let verbs: Vec<_> = scan(sql, Sqlite).unwrap().into_iter().map(|found| found.verb).collect();
    assert_eq!(verbs, ["update", "delete"]);
}

#[test]
fn what_cannot_be_bound_or_never_ends_is_refused() {
    for sql in [
        "select ?",
        "select @a",
        "select #a",
        "select \u{feff}$a",
        "select $a",
        "select :1",
        "select 'a",
        "select /* a",
    ] {
        assert!(scan(sql, Sqlite).is_err(), "{sql}");
    }
    for sql in ["select $1", "select $a$ b", r"select E'a\'", "select /* /* */", "select \"a"] {
        assert!(scan(sql, Postgres).is_err(), "{sql}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sqlite_agrees_on_the_parameters(junk in prop::collection::vec(r#"[ :;'"`$?/*\\\[a1é-]{0,8}"#, 4)) {
        let sql = format!(
            "select :one, '{}' as \"{}\" /*{} */, :two --{}\n",
            junk[0].replace('\'', "''"), junk[1].replace('"', "\"\""), junk[2].replace("*/", "* /"), junk[3],
        );
        let statements = scan(&sql, Sqlite).unwrap();
        prop_assert_eq!(statements.len(), 1);
        prop_assert_eq!(&statements[0].parameters, &["one", "two"]);
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        let row: (i64, String, i64) =
            connection.query_row(&statements[0].text, [1, 2], |row| row.try_into()).unwrap();
        prop_assert_eq!(row, (1, junk[0].clone(), 2));
    }
}

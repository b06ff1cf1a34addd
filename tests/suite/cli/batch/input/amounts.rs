//! Amounts are read by the convention of their column, or not at all.

use super::{dry_run, get_outcomes, prompts};
use crate::support::desk::Ran;

const CONVERTED: &str = "{{ '%.3f' | format(amount | float) }}";

fn run_column(amounts: &[&str], prompt: &str, options: &[&str]) -> Ran {
    dry_run("in.tsv", format!("Amount\n{}\n", amounts.join("\n")), prompt, options)
}

#[test]
fn a_later_value_determines_how_an_ambiguous_one_is_converted() {
    let cases: [(&[&str], &[&str]); 5] = [
        (&["1.200", "2,500", "7,50"], &["1200.000", "2.500", "7.500"]),
        (&["1.200", "2,500", "7.50"], &["1.200", "2500.000", "7.500"]),
        (&["1.200 €", "EUR 1.000.000"], &["1200.000", "1000000.000"]),
        (&["($1,200)", "USD 3.5", "4"], &["-1200.000", "3.500", "4.000"]),
        (&["1\u{a0}234,5", "12-"], &["1234.500", "-12.000"]),
    ];
    for (amounts, expected) in cases {
        assert_eq!(prompts(run_column(amounts, CONVERTED, &[])), expected);
    }
    assert_eq!(prompts(run_column(&["1.200", "7,00"], "{{ amount | int }}", &[])), ["1200", "7"]);
}

#[test]
fn arithmetic_on_amounts_is_exact() {
    let prompt = "{{ (amount | float * 100) | int }} {{ amount | trim | float - 100 }}";
    assert_eq!(
        prompts(run_column(&["100,10 €", "119,99 €"], prompt, &[])),
        ["10010 0.1", "11999 19.99"]
    );
}

#[test]
fn each_column_and_nested_field_has_its_own_convention() {
    let prompt = "{{ net | float | int }} {{ fees.total | float | int }}";
    let lines = r#"{"net":"2.500","fees":{"total":"3.500"}}
        {"net":"1,50","fees":{"total":"1.50"}}
        {"net":4.500,"fees":{"total":"1"}}"#;
    assert_eq!(prompts(dry_run("in.jsonl", lines, prompt, &[])), ["2500 3", "1 1", "4 1"]);
}

#[test]
fn an_unconvertible_amount_rejects_the_file_with_its_column_and_value() {
    let cases: [(&[&str], &str); 5] = [
        (
            &["5", "1,200"],
            "line 3: --prompt cannot be filled in: `1,200` in the column \"Amount\" is ambiguous",
        ),
        (&["1.200"], "`1.200` in the column \"Amount\" is ambiguous"),
        (
            &["1,234.50", "7,50"],
            "decimal point in `1,234.50` (line 2) with a decimal comma in `7,50` (line 3)",
        ),
        (&["$5", "€7"], "mixes currencies: `$5` (line 2) and `€7` (line 3)"),
        (&["5", "2k"], "`2k` in the column \"Amount\" is not a number"),
    ];
    for (amounts, expected) in cases {
        run_column(amounts, CONVERTED, &[]).exits(2).says(expected);
    }
    let computed = "{{ amount | replace('€', '') | float }}";
    run_column(&["€1.200"], computed, &[]).exits(2).says("`1.200` is ambiguous");
}

#[test]
fn the_decimal_separator_option_resolves_ambiguity() {
    let run_with =
        |amounts, separator| run_column(amounts, CONVERTED, &["--decimal-separator", separator]);
    assert_eq!(prompts(run_with(&["1,200"], "point")), ["1200.000"]);
    assert_eq!(prompts(run_with(&["1,200"], "comma")), ["1.200"]);
    run_with(&["7.50"], "comma").exits(2).says("is not a number with a decimal comma");
}

#[test]
fn a_printed_amount_has_one_reading_or_is_reported() {
    let ran = run_column(&["1.200 €", "1,250", "7,50"], "{{ amount }}", &[]).says("decimal commas");
    assert_eq!(prompts(ran), ["1200 €", "1,2500", "7,50"]);
    let ran =
        run_column(&["1.200"], "{{ amount }}", &[]).says("\"Amount\", `1.200` (line 2) could");
    assert_eq!(prompts(ran), ["1.200"]);
    let manual = "{{ '%.2f' | format(amount | replace('.', '') | replace(',', '.') | float) }}";
    let converted = prompts(run_column(&["1.200", "1,250", "7,50"], manual, &[]));
    assert_eq!(converted, ["1200.00", "1.25", "7.50"]);
}

#[test]
fn an_unquoted_amount_is_not_split_into_an_omitted_cell() {
    let run_rows = |rows: &str| {
        dry_run("in.csv", format!("id,amount,extra,note\n{rows}"), "{{ amount }}", &[])
    };
    for (rows, amount) in [
        ("A1,5\nA2,1,200\n", "line 3: `1,200`"),
        ("A1,5,late,called\nA2,7,5\n", "line 3: `7,5`"),
        ("A1,$1,234.50,late\nA2,7\n", "line 2: `$1,234.50`"),
        ("A1,5,50\nA2,7,25\n", "line 2: `5,50`"),
    ] {
        run_rows(rows).exits(2).says(amount);
    }
    for rows in ["1001,5,2,x\n1002,7,12\n", "A1,5,2024\nA2,7,30\n", "A1,\"5\",20\nA2,7\n"] {
        assert_eq!(prompts(run_rows(rows)), ["5", "7"]);
    }
    let truncated = get_outcomes(run_rows("A1,5,late,called\nA2,12"));
    assert!(truncated[1].contains("may be truncated"), "{truncated:?}");
}

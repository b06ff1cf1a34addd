//! Rows that are skipped, and rows that fail alone.

use std::fs;

use super::{dry_run, get_outcomes, prompts};
use crate::{
    cli::{
        batch::{ALLOWED, BATCH, batch_with, column, echo, payer},
        ledger, till_with,
    },
    support::{
        api::{MockApi, Reply},
        desk::Desk,
    },
};

#[test]
fn skipped_rows_are_reported_and_keep_their_numbers() {
    let api = MockApi::with(echo);
    let file = "order,amount\nA1,5\nA2,7\nSubtotal,12\nB1,9\n,\nPrinted by Sam,\n";
    let desk = Desk::new().api(api.url()).file("in.csv", file);
    desk.run(&BATCH).exits(0).says("line 4 looks like a totals row").says("3 rows: 3 done");
    assert_eq!(column(&desk, "row"), [1, 2, 4]);
    assert_eq!(api.requests().len(), 3);

    // The digest that version 0.1.0 stored for this file. With another, its batches cannot resume.
    let records = fs::read_dir(desk.home().join("batches")).unwrap();
    let texts: String = records.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    assert!(
        texts.contains("869304b2e6df9df225d0f25ace7697c4cf9a219df6114dbdfbc727abf51accca"),
        "{texts}"
    );
}

#[test]
fn all_rows_disables_skipping() {
    let file = "name,amount\nAnn,5\nTotal,5\n";
    assert_eq!(prompts(dry_run("in.csv", file, "{{ name }}", &[])), ["Ann"]);
    assert_eq!(prompts(dry_run("in.csv", file, "{{ name }}", &["--all-rows"])), ["Ann", "Total"]);
}

#[test]
fn an_empty_value_fails_its_row_wherever_it_is_printed() {
    let templates = [
        "{{ id }} {{ amount }}",
        "{{ id }} {{ amount | upper }}",
        "{{ id ~ amount }}",
        "{{ id }} {{ amount | float }}",
        "{{ id }} {{ '%s' | format(amount) }}",
        "{{ [id, amount] | join(' ') }}",
        "{{ id }}{% if amount %}!{% endif %}{{ amount }}",
        "{{ id }}{% if (amount | float) > 5 %}!{% endif %}",
        "{{ id }}{% set copy = amount %}{{ copy }}",
    ];
    for template in templates {
        let outcomes = get_outcomes(dry_run("in.csv", "id,amount\nA1, \nA2,7\n", template, &[]));
        assert_eq!(outcomes[0], "!line 2 has no value for amount", "{template}");
        assert!(outcomes[1].starts_with("A2"), "{template}");
    }
    let lines = "{\"order\":{\"id\":null}}\n{\"order\":{\"id\":\"\"}}\n{\"order\":null}\n";
    let outcomes = get_outcomes(dry_run("in.jsonl", lines, "Cancel {{ order.id }}", &[]));
    assert!(outcomes.iter().all(|outcome| outcome.contains("has no value")), "{outcomes:?}");
}

#[test]
fn an_optional_value_may_be_empty() {
    for (template, expected) in [
        ("{{ id }}{% if note %} {{ note }}{% endif %}", "A1"),
        ("{{ id }}{% if note != '' %} {{ note | upper }}{% endif %}", "A1"),
        ("{{ id }}{% if id == 'A2' %} {{ note }}{% endif %}", "A1"),
        ("{{ id }} {{ note | default('none') }}", "A1 none"),
        ("{{ id }}{{ note or '' }}", "A1"),
    ] {
        assert_eq!(prompts(dry_run("in.csv", "id,note\nA1,\n", template, &[])), [expected]);
    }
}

#[test]
fn a_value_that_a_spreadsheet_destroyed_fails_its_row() {
    let file = "id;unused\n1,23457E+11;1\n#N/A;2\n7E+15;3\n12E34;#REF!\n";
    let outcomes = get_outcomes(dry_run("in.csv", file, "{{ id }}", &[]));
    assert!(
        outcomes[0].starts_with("!line 2: `1,23457E+11` in the column \"id\" is a long number")
    );
    assert!(outcomes[1].contains("spreadsheet error") && outcomes[2].contains("rounded"));
    assert_eq!(outcomes[3], "12E34");

    let zeroed = "id\n4201170000318840\n4201170000318850\n";
    dry_run("in.csv", zeroed, "{{ id }}", &[]).exits(0).says("may have rounded");
}

#[test]
fn a_duplicate_json_key_fails_its_row() {
    let outcomes = get_outcomes(dry_run("in.jsonl", r#"{"a":5,"a":500}"#, "{{ a }}", &[]));
    assert_eq!(outcomes, ["!line 1 has two values for the key \"a\""]);
}

#[test]
fn a_skipped_row_that_an_earlier_run_began_stays_in_the_results_and_is_not_continued() {
    let api = MockApi::with(|request| match request.prompt().as_str() {
        "Total" if !request.results().is_empty() => {
            Reply::http_error(400, "invalid_request_error", "No")
        }
        _ => payer(request),
    });
    let file = "order,amount\nA1,5\nA2,7\nSubtotal,12\nB1,9\nTotal,21\n";
    let desk = till_with(&api, ALLOWED).file("in.csv", file);
    desk.run(&batch_with(&["--all-rows"])).exits(1);
    let request_count = api.requests().len();

    desk.run(&BATCH).exits(1).says("5 rows: 4 done").says("pay has run");
    assert_eq!(column(&desk, "row"), [1, 2, 3, 4, 5]);
    assert_eq!(column(&desk, "status"), ["done", "done", "done", "done", "failed"]);
    assert_eq!((api.requests().len(), ledger(&desk).len()), (request_count, 5));
}

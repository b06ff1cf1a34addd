//! Files as people save them. `--dry-run` shows how they were read.

mod amounts;
mod rows;
pub mod workbook;

use crate::{
    cli::text,
    support::desk::{Desk, Ran},
};

const BOTH: &str = "{{ order_id }}/{{ note }}";

fn dry_run(name: &str, content: impl AsRef<[u8]>, prompt: &str, more: &[&str]) -> Ran {
    let args = [&["batch", name, "--prompt", prompt, "--dry-run", "--json"], more].concat();
    Desk::new().offline().file(name, content).run(&args)
}

#[track_caller]
fn prompts(ran: Ran) -> Vec<String> {
    ran.exits(0).lines().iter().map(|line| text(&line["text"])).collect()
}

/// Each row's prompt, or its error after a `!`.
#[track_caller]
fn get_outcomes(ran: Ran) -> Vec<String> {
    let describe_row = |line: &serde_json::Value| match line["error"].as_str() {
        Some(error) => format!("!{error}"),
        None => text(&line["text"]),
    };
    ran.exits(0).lines().iter().map(describe_row).collect()
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_prompts() {
    let files = [
        ("clean.csv", "order_id,note\n007,café\n12345678901234567890,1.50\n"),
        ("excel.csv", "\u{feff}order_id,note\r\n007,café\r\n12345678901234567890,1.50\r\n"),
        ("mac.csv", "order_id,note\r007,café\r12345678901234567890,1.50"),
        ("european.csv", "sep=;\norder_id;note\n007;café\n12345678901234567890;1.50\n"),
        ("tabs.tsv", "order_id\tnote\n007\tcafé\n12345678901234567890\t1.50\n"),
        ("tabs.txt", "order_id\tnote\n007\tcafé\n12345678901234567890\t1.50\n"),
        ("gaps.csv", "\norder_id,note\n\n007,café\n,\n12345678901234567890,1.50\n,\n\n"),
        ("title.csv", "Orders for May,\n,\norder_id,note\n007,café\n12345678901234567890,1.50\n"),
        ("comma.csv", "Orders,May\norder_id,note\n007,café\n12345678901234567890,1.50\n"),
        ("copied.csv", "order_id,note\n007,café\nOrder ID,Note\n12345678901234567890,1.50\n\u{1a}"),
        ("五月 订单.CSV", " Order ID , NOTE,\n\"007\", café ,\n12345678901234567890,\"1.50\",\n"),
        (
            "joined.csv",
            "order_id,note\n007,café\n\u{feff}order_id,note\n12345678901234567890,1.50\n",
        ),
        ("short.csv", "order_id,note,reason\n007,café,late\n12345678901234567890,1.50\n"),
        ("padded.csv", "order_id,note\n\t\"007\"\u{a0},\"café\"\t\n12345678901234567890,1.50\n"),
        (
            "report.csv",
            "order_id,note\n007,café\n12345678901234567890,1.50\nTotal,2\n\nMade on Monday\n",
        ),
        (
            "array.json",
            "\u{feff}[\r\n {\"order_id\": \"007\", \"note\": \"café\", \"tags\": [\n1]},\r\n {\"order_id\": 12345678901234567890,\n \"note\": 1.50}\n]",
        ),
        (
            "array.txt",
            r#"[{"order_id":"007","note":"café"},{"order_id":12345678901234567890,"note":1.50}]"#,
        ),
        (
            "lines.jsonl",
            "\u{feff}{\"order_id\":\"007\",\"note\":\"café\"}\r\n\r\n{\"Order ID\":12345678901234567890,\"note\":1.50}",
        ),
    ];
    for (name, content) in files {
        let read = prompts(dry_run(name, content, BOTH, &[]));
        assert_eq!(read, ["007/café", "12345678901234567890/1.50"], "{name}");
    }
}

#[test]
fn quoted_values_keep_their_delimiters_quotes_and_lines() {
    let file = "order_id,note\nA1,\"a, \"\"b\"\"\r\nc\"\nA2,5\" pan\nA3,{{ order_id }}\n";
    let read = prompts(dry_run("in.csv", file, BOTH, &[]));
    assert_eq!(read, ["A1/a, \"b\"\nc", "A2/5\" pan", "A3/{{ order_id }}"]);
}

#[test]
fn one_value_a_line_needs_no_header() {
    for file in ["Hi, it broke\n\n007\n", "Text\r\nHi, it broke\r\n007"] {
        assert_eq!(prompts(dry_run("in.txt", file, "{{ text }}", &[])), ["Hi, it broke", "007"]);
    }
    let piped = ["batch", "-", "--prompt", "{{ text }}", "--dry-run", "--json"];
    assert_eq!(prompts(Desk::new().run_with_input(&piped, "a\nb\n")), ["a", "b"]);
    Desk::new().run_with_input(&piped, "order,note\nA1,x\n").exits(2).says("no such column");
}

#[test]
fn what_cannot_be_read_for_sure_is_refused_with_its_line() {
    let cases: [(&str, &[u8], &str); 16] = [
        ("in.csv", b"Orders\nNumber;Note\n007;1,50\n", "the columns are: Number, Note"),
        ("in.csv", b"order_id,note,more\nA1,1,50,\nA2,2,\n", "line 2: this row has 4 cells"),
        (
            "in.csv",
            b"order_id,note\nA1,x\nnote,order_id\ny,A2\n",
            "line 3: this is a second header",
        ),
        ("in.csv", b"order_id,note\nA1,5\nA2;7\n", "line 3: this row has 1 cell"),
        ("in.csv", b"order_id,note\n,(USD)\nA1,5\n", "line 2: this looks like a row of units"),
        (
            "in.json",
            b"[{\"order_id\":1,\"note\":2},\n5]",
            "item 2: each item must be a JSON object",
        ),
        ("in.json", b"[{\"order_id\":1,\"note\":2},\n{", "at line 2"),
        ("in.csv", b"order_id,note\nA1,x\nA2,caf\xe9\n", "line 3: this is not UTF-8"),
        ("in.csv", b"order,note\nA1,x\n", "line 1: --prompt names `order_id`"),
        ("in.csv", b"order_id,note\nA1,\"open\nA2,x\n", "line 2: a quote"),
        ("in.csv", b"order_id,note\nA1,x\nA2,1,50\n", "line 3: this row has 3 cells"),
        ("in.xls", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("in.csv", b"order_id,note\n", "no rows"),
        ("in.xlsx", b"PK\x03\x04", "not a valid .xlsx workbook"),
        ("in.jsonl", b"{\"order_id\":1,\"note\":2}\n{\"order_id\":", "line 2"),
        (
            "in.jsonl",
            b"{\"order_id\":1,\"note\":2}\n{\"order_id\":2}",
            "line 2: --prompt names `note`",
        ),
    ];
    for (name, content, why) in cases {
        dry_run(name, content, BOTH, &[]).exits(2).says(why);
    }
    dry_run("in.csv", "a\n1\n", "Hello", &[]).exits(2).says("names no column");
    dry_run("in.txt", "x".repeat(4_000_001), "{{ a }}", &[]).exits(2).says("4 MB");
    let large_item = format!(r#"[{{"a":"{}"}}]"#, "x".repeat(4_000_001));
    dry_run("in.json", large_item, "{{ a }}", &[]).exits(2).says("4 MB");
    let deep_item = format!(r#"[{{"a":{}{}}}]"#, "[".repeat(5000), "]".repeat(5000));
    dry_run("in.json", deep_item, "{{ a }}", &[]).exits(2).says("recursion limit");
}

#[test]
fn options_settle_the_encoding_and_the_delimiter() {
    let latin = b"order_id,note\nA1,caf\xe9\n";
    assert_eq!(prompts(dry_run("in.csv", latin, BOTH, &["--encoding", "latin1"])), ["A1/café"]);
    let either = "a,b;c;a\n1,2;3;4\n";
    dry_run("in.csv", either, "{{ a }}", &[]).exits(2).says("--delimiter");
    assert_eq!(prompts(dry_run("in.csv", either, "{{ a }}", &["--delimiter", ";"])), ["4"]);
}

#[test]
fn a_dry_run_shows_the_first_rows_and_writes_nothing() {
    let desk = Desk::new().file("in.csv", super::orders(40));
    let ran = desk.run(&super::batch_with(&["--dry-run"])).exits(0).says("40 rows");
    assert_eq!(ran.stdout.lines().collect::<Vec<_>>()[3..], ["Row 4: A4", "Row 5: A5"]);
    assert!(!desk.path("out.jsonl").exists());
}

#[test]
fn a_line_that_may_be_a_header_or_data_costs_no_row() {
    let titled = "Refunds for May, as of Monday\norder_id,note\nA1,x\n";
    assert_eq!(prompts(dry_run("in.csv", titled, "{{ order_id }}", &[])), ["A1"]);
    dry_run("in.csv", "key,value\nstatus,open\nsize,5\n", "{{ status }}", &[])
        .exits(2)
        .says("line 2: this could be the header");
    dry_run("in.txt", "pan\nlid\nitem\njar\n", "{{ item }}", &[])
        .exits(2)
        .says("line 3: this could be the header");
}

#[test]
fn text_is_never_taken_for_a_number_unasked() {
    let read = |prompt| dry_run("in.csv", "Amount\n30\n100\n", prompt, &[]);
    for prompt in [
        "{{ amount > 50 }}",
        "{% if 50 <= amount %}x{% endif %}",
        "{{ amount * 2 }}",
        "{{ (amount) > (5 | float) }}",
        "{{ 1 < 2 < amount }}",
        "{{ amount + amount }}",
        "{{ amount == 30 }}",
    ] {
        read(prompt).exits(2).says("(amount | float)");
    }
    assert_eq!(
        prompts(read("{{ (amount | float) > 50 }} {{ 50 < amount | int }}")),
        ["false false", "true true"]
    );
    assert_eq!(
        prompts(read("amount(s) > 5: {{ amount }} {{ amount == '30' }}"))[0],
        "amount(s) > 5: 30 true"
    );
}

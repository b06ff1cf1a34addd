//! `.xlsx` workbooks.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::{dry_run, get_outcomes, prompts};
use crate::support::desk::{Desk, Ran};

const PROMPT: &str = "{{ order_id }} {{ amount }}";
const HEADER: &str = r#"<row><c t="str"><v>Order ID</v></c><c t="str"><v>Amount</v></c></row>"#;

/// Each sheet is the attributes of its `sheet` element and its rows. `extra_parts` are added as is.
pub fn build_workbook(sheets: &[(&str, &str)], extra_parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(vec![]));
    let mut add_part = |name: &str, xml: &str| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut entries, mut relationships) = (vec![], vec![]);
    for (id, (attributes, rows)) in sheets.iter().enumerate() {
        entries.push(format!(r#"<sheet {attributes} r:id="r{id}"/>"#));
        relationships.push(format!(
            r#"<Relationship Id="r{id}" Type="x/relationships/worksheet" Target="worksheets/{id}.xml"/>"#
        ));
        let xml = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
        add_part(&format!("xl/worksheets/{id}.xml"), &xml);
    }
    let root = r#"<Relationship Type="x/relationships/officeDocument" Target="xl/workbook.xml"/>"#;
    add_part("_rels/.rels", &format!("<Relationships>{root}</Relationships>"));
    add_part(
        "xl/workbook.xml",
        &format!("<workbook><sheets>{}</sheets></workbook>", entries.concat()),
    );
    let relationships = format!("<Relationships>{}</Relationships>", relationships.concat());
    add_part("xl/_rels/workbook.xml.rels", &relationships);
    for (name, xml) in extra_parts {
        add_part(name, xml);
    }
    zip.finish().unwrap().into_inner()
}

fn run_rows(rows: &str, extra_parts: &[(&str, &str)]) -> Ran {
    let workbook = build_workbook(&[(r#"name="Orders""#, &format!("{HEADER}{rows}"))], extra_parts);
    dry_run("in.xlsx", workbook, PROMPT, &[])
}

#[test]
fn reads_a_workbook_that_libreoffice_saved() {
    let workbook = include_bytes!("../../../../fixtures/refunds.xlsx");
    let prompt = "{{ order_id }} {{ amount }} {{ ordered }}";
    let ran = dry_run("in.xlsx", workbook, prompt, &[])
        .says("Only the sheet \"Refunds\"")
        .says("sheet row 6 displays $6.66 but stores 6.66333333333333")
        .says("sheet row 9 looks like a totals row");
    let outcomes = get_outcomes(ran);
    assert_eq!(
        outcomes[..3],
        [
            "00042 19.99 2027-01-04",
            "007 1234.5 2027-01-05T09:30:00",
            "00044 6.66333333333333 2027-01-06"
        ]
    );
    assert!(outcomes[3].starts_with("!sheet row 7 is hidden"), "{outcomes:?}");
    assert!(outcomes[4].contains("`4201170000318840` in the column \"Order ID\""), "{outcomes:?}");

    let arguments = ["batch", "-", "--prompt", prompt, "--dry-run", "--json", "--all-rows"];
    assert_eq!(
        get_outcomes(Desk::new().run_with_input(&arguments, workbook))[3],
        "00045 3 2027-01-07"
    );
}

#[test]
fn a_numeric_cell_is_never_ambiguous_and_sets_no_convention_for_text() {
    let run_amounts = |second_cell: &str| {
        let rows = format!(
            "{HEADER}<row><c><v>1</v></c><c><v>1.234</v></c></row><row><c><v>2</v></c>{second_cell}</row>"
        );
        let workbook = build_workbook(&[(r#"name="Orders""#, &rows)], &[]);
        dry_run("in.xlsx", workbook, "{{ amount | float }}", &[])
    };
    assert_eq!(prompts(run_amounts(r#"<c t="str"><v>7,50</v></c>"#)), ["1.234", "7.5"]);
    run_amounts(r#"<c t="str"><v>1.200</v></c>"#).exits(2).says("sheet row 3").says("ambiguous");
}

#[test]
fn an_error_cell_or_an_uncalculated_formula_fails_its_row() {
    let rows = r#"<row><c><v>1</v></c><c t="e"><v>#DIV/0!</v></c></row>
        <row><c><v>2</v></c><c><f>A2*2</f><v/></c></row>"#;
    let outcomes = get_outcomes(run_rows(rows, &[]));
    assert!(outcomes[0].contains("`#DIV/0!` in the column \"Amount\""), "{outcomes:?}");
    assert_eq!(outcomes[1], "!sheet row 3 has no value for amount");
}

#[test]
fn several_matching_sheets_need_the_sheet_option() {
    let [may, june, old] =
        [5, 6, 7].map(|n| format!("{HEADER}<row><c><v>1</v></c><c><v>{n}</v></c></row>"));
    let sheets = [
        (r#"name="May""#, &*may),
        (r#"name="June &amp; July""#, &june),
        (r#"name="Old" state="hidden""#, &old),
    ];
    let run_with = |options| dry_run("in.xlsx", build_workbook(&sheets, &[]), PROMPT, options);
    run_with(&[]).exits(2).says(r#"["May", "June & July"] have the prompt's columns"#);
    assert_eq!(prompts(run_with(&["--sheet", "june & july"])), ["1 6"]);
    assert_eq!(prompts(run_with(&["--sheet", "Old"])), ["1 7"]);
    run_with(&["--sheet", "April"]).exits(2).says("no sheet \"April\"; the sheets are");
    dry_run("in.csv", "a\n1\n", "{{ a }}", &["--sheet", "May"]).exits(2).says("remove --sheet");
}

#[test]
fn a_distant_cell_allocates_no_empty_rows() {
    let rows = r#"<row r="1048576"><c><v>1</v></c><c><v>5</v></c></row>"#;
    assert_eq!(prompts(run_rows(rows, &[])), ["1 5"]);
    run_rows(r#"<row r="2"><c r="XFD2"><v>1</v></c></row>"#, &[]).exits(2).says("1000 columns");
}

#[test]
fn a_workbook_past_a_limit_is_refused() {
    let padding = " ".repeat(11_000_000);
    let bomb =
        build_workbook(&[(r#"name="Orders""#, HEADER)], &[("xl/sharedStrings.xml", &padding)]);
    dry_run("in.xlsx", &bomb, PROMPT, &[]).exits(2).says("over 200 times its size");

    // Both headers of the part declare its size.
    let declare_size = |size: u32| {
        let mut forged = bomb.clone();
        for offset in memchr::memmem::find_iter(&bomb, &11_000_000_u32.to_le_bytes()) {
            forged[offset..offset + 4].copy_from_slice(&size.to_le_bytes());
        }
        dry_run("in.xlsx", forged, PROMPT, &[]).exits(2)
    };
    declare_size(4_000_000_000).says("expands to over 500 MB");
    declare_size(100).says("larger than its declared");

    let styles = format!(r#"<styleSheet><numFmt formatCode="{}"/></styleSheet>"#, "0".repeat(2000));
    run_rows("", &[("xl/styles.xml", &styles)]).exits(2).says("larger styles");

    let strings = format!("<sst><si><t>{}</t></si></sst>", "x".repeat(100_000));
    let row = format!("<row>{}</row>", r#"<c t="s"><v>0</v></c>"#.repeat(50));
    run_rows(&row, &[("xl/sharedStrings.xml", &strings)]).exits(2).says("over 4 MB");
}

#[test]
fn xml_past_a_limit_is_refused_in_any_part() {
    // A part that does not compress keeps the archive within the limit on its ratio.
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..100_000).map(|_| random.alphanumeric()).collect();
    let expect_refusal = |other_sheet: &str, strings: &str, message: &str| {
        let sheets = [(r#"name="Orders""#, HEADER), (r#"name="B" state="hidden""#, other_sheet)];
        let strings = format!("<sst>{strings}</sst>");
        let parts = [("xl/sharedStrings.xml", &*strings), ("xl/media/1.png", &noise)];
        dry_run("in.xlsx", build_workbook(&sheets, &parts), PROMPT, &[]).exits(2).says(message);
    };
    let runs = format!("<r><t>{}</t></r>", "x".repeat(100_000)).repeat(81);
    expect_refusal("", &format!("<si>{runs}</si>"), "over 8 MB");
    expect_refusal(&format!("<row><c><is>{runs}</is></c></row>"), "", "over 8 MB");
    expect_refusal(&" ".repeat(8_100_000), "", "over 8 MB");
    expect_refusal(&"<a>".repeat(200), "", "over 128 levels");
    expect_refusal("", &"<a>".repeat(200), "over 128 levels");
    expect_refusal(&"<row/>".repeat((1 << 20) + 1), "", "over 1,048,576 rows");

    let twice = [(r#"name="A" r:id="r0"/><sheet name="B""#, HEADER)];
    dry_run("in.xlsx", build_workbook(&twice, &[]), PROMPT, &[]).exits(2).says("share one part");
}

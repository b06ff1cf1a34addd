use std::io::Write;

use countersign::batch::{Input, Reading};
use fastrand::Rng;

use super::{Fuzzer, text};
use crate::cli::batch::input::workbook::build_workbook;

/// The attributes of a sheet, its rows, the shared strings and the number formats, between `|`.
const SAMPLE: &str = r#"name="Orders" state="visible"|
<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is><t>Amount</t></is></c></row>
<row r="2"><c r="A2" s="1"><v>42</v></c><c r="B2" s="2"><f>A2</f><v>-1234.5</v></c></row>
<row hidden="1"><c s="3"><v>46391.75</v></c><c t="e"><v>#N/A</v></c></row>
<row><c t="b"><v>1</v></c><c s="4"><v>0.15</v></c></row>
<row><c t="s"><v>1</v></c><c s="2"><v>7</v></c></row>|
<si><t>Order ID</t></si><si><r><t>To</t></r><r><t xml:space="preserve">tal_x000D_</t></r></si>|
00000\-00|#,##0.00 [$€-407];[Red](0.0,);"-"??;@|[h]:mm:ss d mmm yy|[>=1]0.0E+00;# ?/8%"#;
const TOKENS: &[&str] = &[
    "<", ">", "/>", "</", "\"", "&", "&#0;", "<c>", "</c>", "<row>", "</row>", "<v>", " r=\"", "A",
    "0", "9", "-", ".", ",", "e308", "e-300", "NaN", "inf", "#", "?", "/", "%", ";", "[", "]",
    "\\", "_", "*", "@", "E+", "[$", "h", "s", "é", "退",
];

fn encode_workbook(source: &str) -> Vec<u8> {
    let mut sections = source.split('|');
    let [attributes, rows, strings] = [(); 3].map(|()| sections.next().unwrap_or_default());
    let (mut formats, mut styles) = (vec![], vec![]);
    for (id, code) in (164..).zip(sections) {
        let code = quick_xml::escape::escape(code.trim());
        formats.push(format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#));
        styles.push(format!(r#"<xf numFmtId="{id}"/>"#));
    }
    let styles = format!(
        "<styleSheet><numFmts>{}</numFmts><cellXfs><xf/>{}</cellXfs></styleSheet>",
        formats.concat(),
        styles.concat()
    );
    let strings = format!("<sst>{strings}</sst>");
    build_workbook(
        &[(attributes, rows)],
        &[("xl/styles.xml", &styles), ("xl/sharedStrings.xml", &strings)],
    )
}

/// The number of rows, or `None` if the workbook is refused.
fn count_rows(workbook: &[u8]) -> Option<u64> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(workbook).unwrap();
    let options = Reading { all_rows: true, ..Reading::default() };
    let input = Input::read_input(file.path(), "{{ order_id }} {{ amount }}", &options).ok()?;
    let row_count = input.read_rows().unwrap().map(Result::unwrap).count();
    assert_eq!(row_count as u64, input.row_count);
    Some(input.row_count)
}

fn check_workbook(bytes: &[u8], random: &mut Rng) {
    let mut workbook = encode_workbook(&text(bytes));
    let row_count = count_rows(&workbook);
    // The first four bytes select the format.
    let index = random.usize(4..workbook.len());
    workbook[index] ^= random.u8(1..);
    let corrupt_row_count = count_rows(&workbook);
    if let Some((actual, expected)) = corrupt_row_count.zip(row_count) {
        assert_eq!(actual, expected, "byte {index} is corrupt");
    }
}

#[test]
fn any_workbook_is_read_whole_or_refused() {
    assert_eq!(count_rows(&encode_workbook(SAMPLE)), Some(4));
    // The second sample makes changes to the number formats more frequent.
    let short_sample = format!(
        r#"name="S"|<row><c t="str"><v>Order ID</v></c><c t="str"><v>Amount</v></c></row><row><c s="1"><v>7</v></c><c s="2"><v>-0.375</v></c></row>||{}"#,
        r#"[$-409]#,##0.00_);[Red]\(0,\);"-"??;@|[>=1]0.0E+00;# ??/??%*x"#.repeat(2)
    );
    let (samples, check) = (vec![SAMPLE.into(), short_sample], check_workbook);
    Fuzzer { cases: 150, samples, tokens: TOKENS, changes: 4, run_bytes: 300, check }.run();
}

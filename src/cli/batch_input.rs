//! The options of `batch` that select how its input file is parsed.

use encoding_rs::Encoding;

use crate::batch::{DecimalSeparator, Reading};

#[derive(Debug, clap::Args)]
pub struct InputArgs {
    /// The file's encoding if it is not UTF-8, such as windows-1252, gbk or shift_jis
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The character between columns, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<char>,
    /// The worksheet to read, if several in an .xlsx workbook have the prompt's columns
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The decimal separator of amounts such as 1,200, if their column does not show it
    #[arg(long, value_name = "point|comma", value_parser = parse_decimal_separator)]
    decimal_separator: Option<DecimalSeparator>,
    /// Also run hidden rows, and rows that look like totals or a footer
    #[arg(long)]
    all_rows: bool,
}

impl From<InputArgs> for Reading {
    fn from(args: InputArgs) -> Self {
        let InputArgs { encoding, delimiter, sheet, decimal_separator, all_rows } = args;
        Self { encoding, delimiter, sheet, decimal_separator, all_rows }
    }
}

fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("give a name such as windows-1252, gbk, big5, shift_jis, euc-kr or utf-16le")
}

fn parse_delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text
            .parse()
            .ok()
            .filter(|c| !"\"\r\n".contains(*c))
            .ok_or("give one character, or `tab`"),
    }
}

fn parse_decimal_separator(text: &str) -> Result<DecimalSeparator, &'static str> {
    match text {
        "point" | "." => Ok(DecimalSeparator::Point),
        "comma" | "," => Ok(DecimalSeparator::Comma),
        _ => Err("give `point` or `comma`"),
    }
}

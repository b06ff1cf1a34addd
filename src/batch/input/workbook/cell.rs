//! Converts a workbook's typed cell to text.

use calamine::{DataRef, ExcelDateTime};
use jiff::SignedDuration;
use ssfmt::{
    FormatOptions, NumberFormat,
    ast::{DigitPlaceholder, FormatPart},
};

use crate::{
    batch::input::cells::{Cell, CellKind},
    text::unix_lines,
};

/// A cell's number format, other than `General`.
pub struct CellFormat {
    format: NumberFormat,
    /// Pads an integer with zeros, as `00000` or `"ORD-"0000` does.
    is_identifier: bool,
}

impl CellFormat {
    pub fn parse_format(code: &str) -> Option<Self> {
        // `General` displays the stored number, and ssfmt 0.1.2 panics on a code such as `]General`.
        if code.to_lowercase().contains("general") || code == "@" {
            return None;
        }
        let format = NumberFormat::parse(code).ok()?;
        // Dates are converted without their format.
        if format.sections().iter().any(ssfmt::Section::has_date_parts) {
            return None;
        }
        let parts = &format.sections().first()?.parts;
        let is_zero =
            |part: &&FormatPart| matches!(part, FormatPart::Digit(DigitPlaceholder::Zero));
        let is_identifier = parts.iter().filter(is_zero).count() > 1
            && parts.iter().all(|it| matches!(it, FormatPart::Digit(_)) || !it.is_numeric_part());
        Some(Self { format, is_identifier })
    }
}

pub fn convert_cell(value: &DataRef, format: Option<&CellFormat>) -> Cell {
    let text = match value {
        DataRef::Float(number) => return convert_number(*number, format),
        DataRef::Int(number) => number.to_string(),
        DataRef::SharedString(text) => unix_lines(text.trim()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            unix_lines(text.trim())
        }
        DataRef::Bool(value) => if *value { "TRUE" } else { "FALSE" }.into(),
        DataRef::DateTime(value) => format_date_time(value),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    };
    Cell { text, kind: CellKind::Text }
}

fn convert_number(number: f64, format: Option<&CellFormat>) -> Cell {
    // Rounding to 15 significant digits turns the stored 19.989999999999998 into the typed 19.99.
    // Adding zero removes the sign of -0.
    let number = format!("{number:.14e}").parse().unwrap_or(number) + 0.0;
    let mut text = number.to_string();
    let mut display = None;
    // A longer integer has lost digits, and stays unformatted so that `find_corruption` reports it.
    if let Some(format) = format.filter(|_| number.abs() < 1e15) {
        let formatted = format.format.format(number, &FormatOptions::default()).trim().to_owned();
        if format.is_identifier && text.bytes().all(|byte| byte.is_ascii_digit()) {
            text = formatted;
        } else if !is_displayed_exactly(number, &formatted) {
            display = Some(formatted);
        }
    }
    Cell { text, kind: CellKind::Number { display } }
}

/// Whether `display` shows the magnitude of `number`, whatever its currency, grouping and padding.
fn is_displayed_exactly(number: f64, display: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let (Some(start), Some(end)) = (display.find(is_digit), display.rfind(is_digit)) else {
        // Accounting formats display zero as a dash.
        return number == 0.0;
    };
    let digits = display[start..=end].replace([',', ' ', '\''], "");
    let is_equal = |digits: &str| digits.parse() == Ok(number.abs());
    is_equal(&digits) || display[..start].ends_with('.') && is_equal(&format!(".{digits}"))
}

/// ISO 8601: a date, a time of day, both, or a duration.
fn format_date_time(value: &ExcelDateTime) -> String {
    let days = value.as_f64();
    if value.is_duration() {
        let duration = SignedDuration::try_from_secs_f64((days * 86_400_000.0).round() / 1000.0);
        return duration.map_or_else(|_| "#NUM!".into(), |duration| duration.to_string());
    }
    // Excel displays a date outside the years 1900 to 9999 as an error too.
    if !(0.0..2_958_466.0).contains(&days) {
        return "#NUM!".into();
    }
    let (year, month, day, hour, minute, second, millisecond) = value.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if millisecond == 0 { String::new() } else { format!(".{millisecond:03}") };
    match format!("{hour:02}:{minute:02}:{second:02}{fraction}") {
        time if days < 1.0 => time,
        time if time == "00:00:00" => date,
        time => format!("{date}T{time}"),
    }
}

#[cfg(test)]
mod tests {
    use calamine::ExcelDateTimeType::{DateTime, TimeDelta};

    use super::*;

    #[test]
    fn converts_numbers_as_stored_and_keeps_a_different_display() {
        let accounting = r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#;
        let cases = [
            (0.1 + 0.2, "General", "0.3", None),
            (123_456_789_012.0, "General", "123456789012", None),
            (1234.5, "#,##0.00\\ [$€-407]", "1234.5", None),
            (-1234.5, accounting, "-1234.5", None),
            (0.0, accounting, "0", None),
            (0.5, "#.00", "0.5", None),
            (19.994, "0.00", "19.994", Some("19.99")),
            (7.5, "0", "7.5", Some("8")),
            (0.15, "0%", "0.15", Some("15%")),
            (12_000.0, "#,##0,", "12000", Some("12")),
            (42.0, "00000", "00042", None),
            (42.0, "\"ORD-\"0000", "ORD-0042", None),
            (12_345_678.0, "00000\\-0000", "01234-5678", None),
            (4.2, "]General", "4.2", None),
            (4.2, "000", "4.2", Some("004")),
        ];
        for (number, code, text, display) in cases {
            let kind = CellKind::Number { display: display.map(String::from) };
            let actual = convert_number(number, CellFormat::parse_format(code).as_ref());
            assert_eq!(actual, Cell { text: text.into(), kind }, "{code}");
        }
    }

    #[test]
    fn formats_dates_as_iso_8601() {
        let cases = [
            (46_391.0, DateTime, false, "2027-01-04"),
            (44_929.0, DateTime, true, "2027-01-04"),
            (46_391.395_833_333_336, DateTime, false, "2027-01-04T09:30:00"),
            (0.75, DateTime, false, "18:00:00"),
            (1.520_833_333_333_333, TimeDelta, false, "PT36H30M"),
            (-3.0, DateTime, false, "#NUM!"),
        ];
        for (days, kind, is_1904, expected) in cases {
            assert_eq!(format_date_time(&ExcelDateTime::new(days, kind, is_1904)), expected);
        }
    }
}

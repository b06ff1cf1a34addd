//! Assigns each record its role. A role can depend on whether data follows, so records that may not
//! be data are buffered.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    footer::detect_footer,
    statistics::{CellFeatures, Evidence, Statistics, extract_features},
    totals::detect_totals,
};
use crate::batch::input::record::Record;

/// A longer run of unusual rows is not a footer.
const MAX_PENDING_COUNT: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Data,
    Skipped(SummaryKind),
    /// May be data or a summary, so the row fails.
    Suspect(SummaryKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SummaryKind {
    Totals,
    Footer,
}

impl fmt::Display for SummaryKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Totals => "a totals row",
            Self::Footer => "a footer or a heading",
        })
    }
}

struct PendingRow {
    record: Record,
    cells: Vec<CellFeatures>,
    kind: SummaryKind,
    evidence: Evidence,
}

#[derive(Default)]
pub struct Classifier {
    statistics: Statistics,
    /// The rows since the last data row.
    pending: Vec<PendingRow>,
}

impl Classifier {
    /// Returns the records whose role is now known, in the file's order.
    pub fn add_record(&mut self, record: Record) -> Vec<(Record, Role)> {
        let cells = extract_features(&record);
        let is_separated =
            !self.pending.is_empty() || record.follows_gap && self.statistics.is_gap_unusual();
        let is_flat = !record.values.values().any(|value| value.get().starts_with(['{', '[']));
        let totals = detect_totals(&cells, &self.statistics);
        let footer = detect_footer(&cells, is_separated, &self.statistics);
        let (kind, evidence) = match (totals, footer) {
            (Some(evidence), _) if totals >= footer && is_flat => (SummaryKind::Totals, evidence),
            (_, Some(evidence)) if is_flat => (SummaryKind::Footer, evidence),
            _ => {
                let mut classified = self.flush_pending();
                self.statistics.add_row(cells, record.follows_gap);
                classified.push((record, Role::Data));
                return classified;
            }
        };
        if kind == SummaryKind::Totals {
            self.statistics.reset_subtotals();
        }
        self.pending.push(PendingRow { record, cells, kind, evidence });
        if self.pending.len() > MAX_PENDING_COUNT { self.flush_pending() } else { vec![] }
    }

    /// Classifies the pending rows, given that data follows them.
    fn flush_pending(&mut self) -> Vec<(Record, Role)> {
        let classify_row = |PendingRow { record, cells, kind, evidence }| {
            let role = match (kind, evidence) {
                (SummaryKind::Totals, Evidence::Strong) => Role::Skipped(kind),
                (SummaryKind::Footer, Evidence::Weak) => {
                    self.statistics.add_row(cells, record.follows_gap);
                    Role::Data
                }
                _ => Role::Suspect(kind),
            };
            (record, role)
        };
        self.pending.drain(..).map(classify_row).collect()
    }

    /// Classifies the rows after the last data row.
    pub fn flush_records(self) -> Vec<(Record, Role)> {
        let mut is_in_footer = false;
        let classify_row = |PendingRow { record, cells, kind, evidence }| {
            let is_skipped = evidence > Evidence::Weak || is_in_footer && cells.len() == 1;
            is_in_footer |= is_skipped && kind == SummaryKind::Footer;
            (record, if is_skipped { Role::Skipped(kind) } else { Role::Suspect(kind) })
        };
        self.pending.into_iter().map(classify_row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::input::{error::Location, record::encode_text};

    /// `table` has `/` between rows and `|` between cells. Returns one letter per non-empty row:
    /// `d` for data, `s` for skipped and `?` for suspect.
    fn classify_table(table: &str) -> String {
        let (mut classifier, mut roles) = (Classifier::default(), vec![]);
        let mut follows_gap = false;
        for row in table.split('/') {
            if !row.is_empty() {
                let cells = row.split('|').enumerate();
                let values = cells.map(|(index, text)| (index.to_string(), encode_text(text)));
                let record = Record::new(Location::Line(1), values.collect());
                roles.extend(classifier.add_record(Record { follows_gap, ..record }));
            }
            follows_gap = row.is_empty();
        }
        roles.extend(classifier.flush_records());
        let to_letter = |(_, role): &(Record, Role)| match role {
            Role::Data => 'd',
            Role::Skipped(_) => 's',
            Role::Suspect(_) => '?',
        };
        roles.iter().map(to_letter).collect()
    }

    #[track_caller]
    fn assert_roles(cases: &[(&str, &str)]) {
        let actual: Vec<_> =
            cases.iter().map(|(table, _)| (*table, classify_table(table))).collect();
        let expected: Vec<_> =
            cases.iter().map(|(table, roles)| (*table, (*roles).into())).collect();
        assert_eq!(actual, expected);
    }

    #[test]
    fn skips_totals_rows() {
        assert_roles(&[
            ("A1|5/A2|7/TOTAL:|99", "dds"),
            ("A1|5/A2|7/Zwischensumme|12/B1|3/Итого|15", "ddsds"),
            ("A1|1.200,50/A2|7/Total refunds in May|1.207,50", "dds"),
            (
                "East|A1|5/East|A2|7/East Total||12/West|B1|3/West Total||3/Grand Total||15",
                "ddsdss",
            ),
            ("East|A1|5/East|Subtotal|5/West|B1|3", "dsd"),
            ("Ann|5/Bob|7/Total|12|USD", "dds"),
            ("Ann|5/Bob|7/Sum|40", "dds"),
            ("A1|5/A2|7/|12", "dds"),
            ("A1|5/A2|7/合 计：|12/Average|6", "ddss"),
            ("A1/A2/Total: 2", "dds"),
        ]);
    }

    #[test]
    fn skips_footers() {
        assert_roles(&[
            ("A1|5/A2|7//Prices include tax|/Draft|", "ddss"),
            ("A1|5/A2|7/Prices include tax|", "dds"),
            ("A1|5//Exported:|2027-01-04", "ds"),
            ("A1/A2/(2 rows)", "dds"),
            ("A1//Refunds for May/Draft", "dss"),
            ("A1/A2//Report 2027-01-04/2027-01-04", "ddss"),
            ("A1|5/A2|7/---|---/Total|12", "ddss"),
            ("ann@x.example/bob@x.example//Generated by Sam/Internal use only", "ddss"),
            ("A1/A2//Refunds for May", "dds"),
            ("Ann|5/Bob|7/Total|12/Printed by Sam|/Draft|", "ddsss"),
        ]);
    }

    #[test]
    fn fails_rows_that_may_be_data_or_a_summary() {
        assert_roles(&[
            ("A1|5/A2|7/Kokku|12", "dd?"),
            ("A1|5/A2|7/2 orders|12", "dd?"),
            ("A1|5/A2|7//2027-01-04 09:30|", "dd?"),
            ("ann@x.example/bob@x.example//Customers in May", "dd?"),
            ("A1/A2/Page 1/A3/A4", "dd?dd"),
            ("Total|12/A1|5/A2|7", "?dd"),
            ("A1|5/A2|7/|12/A3|1", "dd?d"),
            ("A1|5/Page 2|/A2|7", "d?d"),
            ("Ann|5/Bob|7//Carl|", "dd?"),
            ("A1|5/A2|7/Total Wine|30/A3|1", "dd?d"),
        ]);
    }

    #[test]
    fn keeps_data_that_resembles_a_summary() {
        assert_roles(&[
            ("Acme|5/Bolt|7/Total Wine|30", "ddd"),
            ("A1|5/A2|7/SUM-1042|12/TOTAL_9|24", "dddd"),
            ("A1|5|partial/A2|7|partial/A3|12|total", "ddd"),
            ("partial|A1|5/total|A2|7", "dd"),
            ("A1|5/A2|7/GIFT|9", "ddd"),
            ("A1|5/A2|7//A3|", "ddd"),
            ("A1|5/Total|5/GIFT|9/A2|1", "dsdd"),
            ("sum/total/count", "ddd"),
            ("Help//Hi, it broke again//Generated by mistake, please cancel it", "ddd"),
            ("007/Hi, it broke", "dd"),
            ("A1|10|2027-01-04/A2|20|2027-01-05/A3|30|", "ddd"),
            ("my order 1 is late/where is my order 2/I want a total refund", "ddd"),
            ("1abc/2pac/alice/bob", "dddd"),
            ("Ann|5/Bob|/Mary Ann Lee|", "ddd"),
        ]);
    }
}

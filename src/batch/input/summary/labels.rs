//! The wording of totals rows and footers, in common export languages.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use crate::batch::input::amount::find_currency;

const TOTAL_WORDS: &str = "total totals subtotal subtotals sub-total sub-totals grandtotal sum \
    summe gesamt gesamtsumme gesamtbetrag gesamtergebnis zwischensumme endsumme insgesamt \
    totaux sous-total somme totale totali subtotale totales suma soma totaal subtotaal eindtotaal \
    summa totalt delsumma ialt yhteensä razem ogółem celkem spolu összesen toplam jumlah итого \
    всего итог разом σύνολο المجموع الإجمالي कुल รวม tổng";
/// For scripts that are written without spaces between words.
const TOTAL_SUBSTRINGS: &str =
    "合计 总计 小计 共计 总额 汇总 合計 總計 小計 総計 集計 합계 총계 소계";
/// Labels of other aggregates. They count only as a whole label.
const AGGREGATE_WORDS: &str = "average avg count ergebnis mittelwert moyenne";
/// Words that may accompany a total word in a label.
const QUALIFIERS: &str = "grand sub net gross overall running page report all of for to the due \
    amount amounts value order orders refund refunds row rows item items record records payment \
    payments sales général general geral generale complessivo genel общий netto brutto ht ttc cộng";

static FOOTER_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) ^[\W_]* (
        (report\s)? (generated|exported|printed|created|prepared|downloaded) (\s(by|on|at|from)\b|:|$)
        | page\s\d | end\sof\s | copyright\b | confidential\b | (erstellt|exportiert)\s(am|von)\b
        | \d+\s(rows?|records?|results?)\b | (rows?|records?|row\scount|record\scount|source):
    ) | ^©";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    /// A total word among others, as in `East Total` or `Total Wine`.
    Partial,
    /// Nothing but total words, qualifiers and numbers, as in `Total (2 orders)`.
    Exact,
}

pub fn parse_totals_label(text: &str) -> Option<Label> {
    static KINDS: LazyLock<HashMap<&str, WordKind>> = LazyLock::new(|| {
        let lists = [
            (TOTAL_WORDS, WordKind::Total),
            (AGGREGATE_WORDS, WordKind::Aggregate),
            (QUALIFIERS, WordKind::Qualifier),
        ];
        (lists.into_iter())
            .flat_map(|(words, kind)| words.split_whitespace().map(move |word| (word, kind)))
            .collect()
    });
    if text.len() > 120 {
        return None;
    }
    let text = text.to_lowercase();
    if !text.is_ascii() {
        let compact: String = text.chars().filter(|c| c.is_alphabetic()).collect();
        if let Some(word) = TOTAL_SUBSTRINGS.split(' ').find(|word| compact.contains(word)) {
            return Some(if compact == word { Label::Exact } else { Label::Partial });
        }
    }
    // A hyphen or an underscore does not end a word, so an id such as `SUM-1042` is no label.
    let words = text.split(|c: char| c.is_whitespace() || "()[]:".contains(c));
    let (mut has_total, mut has_aggregate, mut has_other) = (false, false, false);
    for word in words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())) {
        match KINDS.get(word) {
            Some(WordKind::Total) => has_total = true,
            Some(WordKind::Aggregate) => has_aggregate = true,
            Some(WordKind::Qualifier) => {}
            None => {
                has_other |= word.contains(char::is_alphabetic) && find_currency(word).is_none()
            }
        }
    }
    match (has_total, has_other) {
        (true, true) => Some(Label::Partial),
        (_, false) if has_total || has_aggregate => Some(Label::Exact),
        _ => None,
    }
}

#[derive(Clone, Copy)]
enum WordKind {
    Total,
    Aggregate,
    Qualifier,
}

pub fn is_footer_phrase(text: &str) -> bool {
    FOOTER_PHRASE.is_match(text)
}

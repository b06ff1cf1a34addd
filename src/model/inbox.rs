//! The pending calls of all conversations, as the inbox lists them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde_json::Value;

use super::{
    call_state::CallState,
    id::{CallId, ConversationId},
    verdict::Room,
};

#[derive(Clone, Debug, Default)]
pub struct Inbox {
    /// Oldest first, with the rows of a batch together and in input order.
    pub items: Vec<Arc<InboxItem>>,
    /// The state of each limit that all listed calls of a tool share, with that tool's name.
    pub limits: Vec<(String, Room)>,
    /// The number of pending calls whose stored rows do not parse.
    pub corrupt_count: usize,
    /// It holds only the oldest calls, with their stored warnings. The next load reads all.
    pub is_partial: bool,
}

/// Its texts hold real values, and are bounded in length.
#[derive(Clone, Debug, PartialEq)]
pub struct InboxItem {
    pub id: CallId,
    pub conversation: ConversationId,
    /// The conversation's version when the item was read.
    pub version: i64,
    /// The call's revision.
    pub revision: u32,
    pub tool: String,
    pub state: CallState,
    pub summary: String,
    /// The lowercase text that a filter searches.
    pub search_text: String,
    pub money: Option<Money>,
    pub created: Timestamp,
    /// The key and row number of its batch.
    pub batch_row: Option<(String, usize)>,
    pub requester: Option<String>,
    /// The users who have approved it so far.
    pub approvers: Vec<String>,
    /// Equal for calls that would repeat each other.
    pub identity: Option<String>,
    pub marks: Vec<Mark>,
    /// An earlier item has the same identity.
    pub is_duplicate: bool,
}

/// A reason to decide a call singly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Repeat,
    Warning,
    FreeText,
    Blocked,
}

impl Mark {
    pub fn get_label(self) -> &'static str {
        match self {
            Self::Repeat => "repeat",
            Self::Warning => "warning",
            Self::FreeText => "free text",
            Self::Blocked => "blocked",
        }
    }
}

impl InboxItem {
    pub fn list_marks(&self) -> impl Iterator<Item = Mark> {
        let is_unmarked_repeat = self.is_duplicate && !self.marks.contains(&Mark::Repeat);
        is_unmarked_repeat.then_some(Mark::Repeat).into_iter().chain(self.marks.iter().copied())
    }
}

/// Why a call exists. Its texts are untrusted, hold real values, and are bounded in length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallContext {
    /// The user's last message before the call.
    pub request: String,
    /// The model's last text before the call.
    pub last_words: String,
    /// The low-risk calls of the same turn, each as its tool and arguments, and its result.
    pub lookups: Vec<(String, Value)>,
    /// Other high-risk calls on the same customer or order, newest first.
    pub related_calls: Vec<RelatedCall>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RelatedCall {
    pub created: Timestamp,
    pub state: CallState,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Money {
    pub amount: Decimal,
    /// Empty if the call names none.
    pub currency: String,
}

impl Money {
    /// The amount in a call's top-level arguments: `amount`, or the only name that contains it.
    ///
    /// A name that ends in `cents` is divided by 100. A schema's `integer` keeps its unit, which may
    /// be a minor one, and so gets no decimal places.
    pub fn find_amount(args: &Value, schema: &Value) -> Option<Self> {
        let fields = args.as_object()?;
        let mut names = fields.keys().filter(|name| name.to_lowercase().contains("amount"));
        let name = match fields.get_key_value("amount") {
            Some((name, _)) => name,
            None => names.next().filter(|_| names.next().is_none())?,
        };
        let mut amount: Decimal = match &fields[name] {
            Value::Number(number) => number.to_string().parse().ok()?,
            value => value.as_str()?.trim().parse().ok()?,
        };
        if name.to_lowercase().ends_with("cents") {
            amount.set_scale(amount.scale() + 2).ok()?;
        } else if schema["properties"][name]["type"] != "integer" {
            amount.rescale(amount.scale().max(2));
        }
        Some(Self { amount, currency: Self::find_currency(args) })
    }

    pub fn find_currency(args: &Value) -> String {
        let names = ["currency", "currency_code", "currencyCode"];
        let code = names.iter().find_map(|name| args[name].as_str()).unwrap_or_default();
        code.trim().chars().take(12).collect::<String>().to_uppercase()
    }
}

/// `1,234.50 EUR`.
impl fmt::Display for Money {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = self.amount.to_string();
        let first_digit = usize::from(text.starts_with('-'));
        let point = text.find('.').unwrap_or(text.len());
        for index in (first_digit + 1..point).rev().skip(2).step_by(3) {
            text.insert(index, ',');
        }
        formatter.write_str(format!("{text} {}", self.currency).trim_end())
    }
}

/// Sums by currency. Amounts in different currencies are never added.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MoneyTotals(BTreeMap<String, Decimal>);

impl MoneyTotals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> FromIterator<&'a Money> for MoneyTotals {
    fn from_iter<I: IntoIterator<Item = &'a Money>>(amounts: I) -> Self {
        let mut totals = BTreeMap::<String, Decimal>::new();
        for Money { amount, currency } in amounts {
            let total = totals.entry(currency.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        Self(totals)
    }
}

impl fmt::Display for MoneyTotals {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let format =
            |(currency, &amount): (&String, _)| Money { amount, currency: currency.clone() };
        let parts: Vec<_> = self.0.iter().map(|total| format(total).to_string()).collect();
        formatter.write_str(&parts.join(" + "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn amounts_are_exact_and_totalled_by_currency() {
        let calls = [
            json!({"amount": 0.1, "currency": "eur"}),
            json!({"refundAmount": "1234.2", "currency": "EUR"}),
            json!({"amount_cents": 1999, "currency_code": "usd"}),
            json!({"amount": -100_000}),
            json!({"min_amount": 1, "max_amount": 2}),
            json!({"amount": "all"}),
        ];
        let amounts: Vec<_> =
            calls.iter().filter_map(|args| Money::find_amount(args, &Value::Null)).collect();
        let totals: MoneyTotals = amounts.iter().collect();
        assert_eq!(totals.to_string(), "-100,000.00 + 1,234.30 EUR + 19.99 USD");
    }

    #[test]
    fn an_integer_argument_gets_no_decimal_places() {
        let schema = json!({"properties": {"amount": {"type": "integer"}}});
        assert_eq!(
            Money::find_amount(&json!({"amount": 1999}), &schema).unwrap().to_string(),
            "1,999"
        );
    }
}

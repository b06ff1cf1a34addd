//! Limits: what a call adds to a total, and how much room is left.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    expression::Expression,
    input::Read,
    tool_set::ToolSet,
    value::{Doubt, Val, plain_number},
    variables::{Inputs, Variables},
};
use crate::{
    config::Period,
    model::{Action, Evidence, Room},
};

#[derive(Debug)]
pub struct Limit {
    /// Its place in the file, from 1.
    pub(super) number: usize,
    pub(super) tools: ToolSet,
    pub(super) sum: Option<Expression>,
    pub(super) by: Option<Expression>,
    pub(super) per: Period,
    pub(super) max: Decimal,
    pub(super) action: Action,
    pub(super) measure: String,
}

impl Limit {
    pub fn period(&self) -> Period {
        self.per
    }

    pub fn has_buckets(&self) -> bool {
        self.by.is_some()
    }

    /// Whether the day's calls share one total, apart from their currency.
    pub fn is_shared(&self) -> bool {
        self.per == Period::Day
            && self.by.as_ref().is_none_or(|by| by.label().to_lowercase().contains("currency"))
    }

    pub fn covers(&self, tool: &str) -> bool {
        self.tools.matches_tool(tool)
    }

    /// Names what the limit measures (`sum` and `by`), so that stored charges outlive a change of `max`.
    pub fn measure(&self) -> &str {
        &self.measure
    }

    /// What a call with these arguments adds, as far as that can be told.
    pub fn compute_charge(&self, args: &Value, evidence: &Evidence) -> Charge {
        self.evaluate_charge(&Variables::new(args, evidence).get_inputs(), &mut vec![]).0
    }

    /// A call in doubt runs if a person approves it, so it is still charged all that is known.
    pub(super) fn evaluate_charge<'a>(
        &'a self,
        inputs: &Inputs<'a>,
        reads: &mut Vec<Read<'a>>,
    ) -> (Charge, Option<Doubt>) {
        let (amount, amount_doubt) =
            match self.sum.as_ref().map(|sum| sum.evaluate_expression(inputs, reads)) {
                None => (Decimal::ONE, None),
                Some(Err(doubt)) => (Decimal::ZERO, Some(doubt)),
                // Too large to hold, and so past any limit.
                Some(Ok(Val::Inexact(number))) if number > 1.0 => (Decimal::MAX, None),
                Some(Ok(value)) => match value.number() {
                    Ok(amount) => (amount, None),
                    Err(doubt) => {
                        let written = value.text().ok().and_then(|text| plain_number(text.trim()));
                        (written.unwrap_or_default(), Some(doubt))
                    }
                },
            };
        let by = self.by.as_ref().map(|by| match by.evaluate_expression(inputs, reads)? {
            Val::Null => Err("the value that it is counted by is null".into()),
            value => Ok(value.folded().to_string()),
        });
        let (bucket, bucket_doubt) = match by.transpose() {
            Ok(bucket) => (bucket.unwrap_or_default(), None),
            Err(doubt) => (String::new(), Some(doubt)),
        };
        (Charge { bucket, amount: amount.max(Decimal::ZERO) }, amount_doubt.or(bucket_doubt))
    }

    pub fn describe_room(&self, spent: Decimal) -> Room {
        let label = match self.per {
            Period::Day => "Today",
            Period::Conversation => "This chat",
        };
        let left = self.figure(self.max.saturating_sub(spent).max(Decimal::ZERO));
        let text =
            format!("{} of {} used{}, {left} left", self.figure(spent), self.cap(), self.scope());
        Room { label: label.into(), text }
    }

    /// Why a call that brings the total to `total` is stopped.
    pub(super) fn excess(&self, total: Decimal) -> String {
        let whose = match self.per {
            Period::Day => "today's",
            Period::Conversation => "this conversation's",
        };
        let total = if total == Decimal::MAX {
            "far".into()
        } else {
            format!("to {},", self.figure(total))
        };
        format!(
            "this would take {whose} total{} {total} over the limit of {}",
            self.scope(),
            self.cap()
        )
    }

    fn cap(&self) -> String {
        let unit = match self.sum {
            Some(_) => "",
            None if self.max == Decimal::ONE => " call",
            None => " calls",
        };
        self.figure(self.max) + unit
    }

    fn scope(&self) -> String {
        self.by.as_ref().map_or_default(|by| format!(" for this {}", by.label()))
    }

    /// With thousands separators. A sum has at least two decimals, and is never rounded.
    fn figure(&self, number: Decimal) -> String {
        let digits = number.normalize().to_string();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
        let whole = groups.collect::<Vec<_>>().join(",");
        if self.sum.is_none() && fraction.is_empty() {
            whole
        } else {
            format!("{whole}.{fraction:0<2}")
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    /// The canonical `by` value; empty without one.
    pub bucket: String,
    /// Never negative.
    pub amount: Decimal,
}

/// A limit, and how much of it is spent in the bucket that this call falls in.
#[derive(Debug)]
pub struct Spent<'a> {
    pub limit: &'a Limit,
    pub amount: Decimal,
}

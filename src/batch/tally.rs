//! The running count of a batch, and its budget.

use rust_decimal::Decimal;

use super::{error::Halt, finished::Finished};
use crate::{engine::Status, model::Usage, text::one_line};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub rows: u64,
    pub done: u64,
    pub waiting: u64,
    pub incomplete: u64,
    pub failed: u64,
    /// US dollars, earlier runs included; `None` when any price is unknown.
    pub cost: Option<Decimal>,
    /// Of the finished rows, earlier runs included.
    pub usage: Usage,
    /// The first row that failed, and why.
    pub first_error: Option<(u64, String)>,
    /// The first row that is incomplete, and why, on one line.
    pub first_incomplete: Option<(u64, String)>,
    dearest_row: Decimal,
    has_high_risk_call: bool,
}

impl Tally {
    pub(super) fn new(rows: u64) -> Self {
        Self { rows, cost: Some(Decimal::ZERO), ..Self::default() }
    }

    /// The share of prompt tokens that were read from the cache. `None` if there were no tokens.
    pub fn get_cache_hit_rate(&self) -> Option<Decimal> {
        let read_tokens = Decimal::from(self.usage.cache_read_input_tokens);
        Some(read_tokens.checked_div(self.usage.get_prompt_tokens().into())?.round_dp(2))
    }

    pub fn finished(&self) -> u64 {
        self.done + self.waiting + self.incomplete + self.failed
    }

    /// Whether every row has ended, and asking them all again could repeat nothing but lookups.
    pub(super) fn is_repeatable(&self) -> bool {
        self.done + self.failed == self.rows && !self.has_high_risk_call
    }

    pub(super) fn spend(&mut self, cost: Option<Decimal>) {
        self.cost = self.cost.zip(cost).map(|(total, cost)| total.saturating_add(cost));
    }

    pub(super) fn add(&mut self, finished: &Finished) {
        let number = finished.row.number;
        let keep_first = |first: &mut Option<(u64, String)>, message: &str| {
            if first.as_ref().is_none_or(|(row, _)| number < *row) {
                *first = Some((number, message.into()));
            }
        };
        match &finished.end.status {
            Status::Done => self.done += 1,
            Status::Waiting => self.waiting += 1,
            Status::Incomplete { message, .. } => {
                self.incomplete += 1;
                keep_first(&mut self.first_incomplete, &one_line(message));
            }
            Status::Failed { message, .. } => {
                self.failed += 1;
                keep_first(&mut self.first_error, message);
            }
        }
        self.has_high_risk_call |= finished.has_high_risk_call;
        self.spend(finished.new_cost);
        self.usage += finished.end.usage;
        self.dearest_row = self.dearest_row.max(finished.end.cost.unwrap_or_default());
    }

    pub(super) fn over_budget(&self, max: Option<Decimal>) -> Option<Halt> {
        let max = max?;
        self.cost.map_or(Some(Halt::Unpriced), |cost| (cost >= max).then_some(Halt::Cost(max)))
    }

    /// Whether the budget would outlast the rows at work, if each cost as much as the dearest so far.
    /// Until one has cost anything, they go one at a time.
    pub(super) fn has_room(&self, max: Option<Decimal>, working: usize) -> bool {
        let (Some(max), Some(cost)) = (max, self.cost) else { return true };
        let foreseen = cost.saturating_add(self.dearest_row.saturating_mul(working.into()));
        working == 0
            || (!self.dearest_row.is_zero() || self.done + self.incomplete > 0) && foreseen < max
    }
}

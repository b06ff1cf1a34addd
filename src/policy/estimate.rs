//! What an earlier execution counts toward a limit that did not exist in this form when it ran.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use serde_json::Value;

use super::{
    limit::Limit,
    repeat::is_amount_name,
    value::{Val, plain_number},
    variables::Variables,
};
use crate::model::{Evidence, Execution, StoredCharge};

/// A `max` that has grown by this factor along with a rename is taken as a change to minor units.
const UNIT_CHANGE_FACTOR: Decimal = Decimal::ONE_HUNDRED;

impl Limit {
    pub fn has_sum(&self) -> bool {
        self.sum.is_some()
    }

    pub fn get_max(&self) -> Decimal {
        self.max
    }

    /// `args` are the execution's, or null. Unless they are reliable (not erased, and their names
    /// unchanged) and the limit can be evaluated on them, the estimate errs toward counting.
    pub fn estimate_charges(
        &self,
        execution: &Execution,
        (args, evidence): (&Value, &Evidence),
        are_args_reliable: bool,
        compute_digest: &dyn Fn(&str) -> String,
    ) -> Vec<StoredCharge> {
        let (charge, doubt) =
            self.evaluate_charge(&Variables::new(args, evidence).get_inputs(), &mut vec![]);
        let mut buckets = BTreeSet::from([compute_digest(&charge.bucket)]);
        let mut amount = charge.amount;
        if doubt.is_some() || !are_args_reliable {
            if self.has_sum() {
                amount = amount.max(
                    self.find_stored_amount(execution).unwrap_or_else(|| find_amount("", args)),
                );
            }
            if self.by.is_some() {
                buckets.extend(execution.charges.values().map(|charge| charge.bucket.clone()));
                buckets
                    .extend(execution.fingerprint.values().map(|argument| argument.digest.clone()));
            }
        }
        buckets.into_iter().map(|bucket| StoredCharge { bucket, amount, max: None }).collect()
    }

    fn find_stored_amount(&self, execution: &Execution) -> Option<Decimal> {
        let sums =
            execution.charges.iter().filter(|(measure, _)| StoredCharge::is_sum_measure(measure));
        let convert_unit = |charge: &StoredCharge| {
            let growth = charge.max.and_then(|old_max| self.max.checked_div(old_max));
            let is_minor_unit = growth.is_some_and(|growth| growth >= UNIT_CHANGE_FACTOR);
            if is_minor_unit {
                charge.amount.saturating_mul(UNIT_CHANGE_FACTOR)
            } else {
                charge.amount
            }
        };
        sums.map(|(_, charge)| convert_unit(charge)).max()
    }
}

/// The largest number in an argument that is named like an amount.
fn find_amount(name: &str, value: &Value) -> Decimal {
    let amount = match value {
        Value::Array(items) => items.iter().map(|item| find_amount(name, item)).max(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| find_amount(name, value)).max()
        }
        _ if !is_amount_name(name) => None,
        Value::String(text) => plain_number(text.trim()),
        other => Val::from(other).number().ok(),
    };
    amount.unwrap_or_default()
}

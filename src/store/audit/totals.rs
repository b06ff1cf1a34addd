//! Counts and amounts by day, tool and decider.

use std::{collections::BTreeMap, ops::ControlFlow};

use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use serde_json::Value;

use crate::{
    model::{
        CallState,
        audit::{Filter, Group, Totals},
    },
    store::{error::Result, transaction::Snapshot},
};

impl Snapshot<'_> {
    /// `amount_path` names the argument that holds the amount, with dots for a nested one.
    pub fn compute_audit_totals(
        &self,
        filter: &Filter,
        amount_path: &str,
        time_zone: &TimeZone,
    ) -> Result<BTreeMap<Group, Totals>> {
        let mut groups = BTreeMap::<Group, Totals>::new();
        self.visit_audit_records(filter, |link| {
            if let Some(call) = link.record.event.get_call() {
                let group = Group {
                    day: time_zone.to_datetime(call.started.unwrap_or(link.record.at)).date(),
                    tool: call.tool.clone(),
                    by: call.decision.as_ref().map(|decision| decision.actor.get_name().into()),
                    currency: call.get_args()["currency"].as_str().map(str::to_uppercase),
                };
                let amount = amount_path.split('.').fold(call.get_args(), |value, key| &value[key]);
                add_call(groups.entry(group).or_default(), call.state, amount);
            }
            ControlFlow::Continue(())
        })?;
        Ok(groups)
    }
}

fn add_call(totals: &mut Totals, state: CallState, amount: &Value) {
    totals.call_count += 1;
    *totals.states.entry(state.as_str()).or_default() += 1;
    if !state.counts_toward_limits() || amount.is_null() {
        return;
    }
    let total =
        if state == CallState::Done { &mut totals.amount } else { &mut totals.amount_in_doubt };
    let text = amount.as_str().map_or_else(|| amount.to_string(), |text| text.trim().into());
    let amount = Decimal::from_str_exact(&text).or_else(|_| Decimal::from_scientific(&text));
    match amount.ok().and_then(|amount| total.unwrap_or_default().checked_add(amount)) {
        Some(sum) => *total = Some(sum),
        None => totals.unsummed_count += 1,
    }
}

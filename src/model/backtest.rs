//! The input and the report of a back-test.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    evidence::Evidence,
    masked::Masked,
    verdict::{Action, Ground, Risk},
};

/// What the first verdict on a call depended on, besides the configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    pub evidence: Evidence,
    /// The real arguments as proposed, unless nothing in them is masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted_by: Option<String>,
    /// The reasons to ask that no rule or limit changes, such as a repeat.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Ground>,
}

#[derive(Clone, Debug)]
pub struct RecordedCall {
    pub id: String,
    pub created: Timestamp,
    /// The id of its conversation, or of the conversation that this was forked from.
    pub root_conversation: String,
    pub in_batch: bool,
    pub tool: String,
    pub risk: Risk,
    /// As the model proposed them, with real values.
    pub args: Value,
    pub masked_args: Masked<Value>,
    pub circumstances: Circumstances,
    pub outcome: RecordedOutcome,
    /// It ran and failed, so it counts toward no limit.
    pub has_failed: bool,
}

/// What happened to a call. Ordered by how much it matters if a draft would now allow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordedOutcome {
    DeniedByPerson,
    EditedByPerson,
    DeniedByPolicy,
    /// It asked, and is still waiting or was cancelled.
    Undecided,
    ApprovedByPerson,
    AllowedByPolicy,
}

impl RecordedOutcome {
    pub fn get_action(self) -> Action {
        match self {
            Self::AllowedByPolicy => Action::Allow,
            Self::DeniedByPolicy => Action::Deny,
            _ => Action::Ask,
        }
    }

    pub fn has_run(self) -> bool {
        matches!(self, Self::AllowedByPolicy | Self::ApprovedByPerson | Self::EditedByPerson)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BacktestReport {
    /// The verdicts at the time, on the calls that are not `incomplete`.
    pub recorded: VerdictTallies,
    pub draft: VerdictTallies,
    /// The calls that lack a value that the draft needs.
    pub incomplete: Tally,
    /// The number of incomplete calls, by the first value that each lacks.
    pub missing_values: BTreeMap<String, u64>,
    /// The most lenient new verdicts first, and among those the calls that a person denied.
    pub changes: Vec<VerdictChange>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerdictTallies {
    pub allowed: Tally,
    pub asked: Tally,
    pub denied: Tally,
}

impl VerdictTallies {
    pub fn get_tally_mut(&mut self, action: Action) -> &mut Tally {
        match action {
            Action::Allow => &mut self.allowed,
            Action::Ask => &mut self.asked,
            Action::Deny => &mut self.denied,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    #[serde(rename = "calls")]
    pub call_count: u64,
    /// The total of the calls that have no `currency` argument.
    pub amount: Decimal,
    /// The totals of the other calls, by currency.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub currencies: BTreeMap<String, Decimal>,
}

impl Tally {
    pub fn add_call(&mut self, amount: Option<Decimal>, currency: Option<&str>) {
        self.call_count += 1;
        let Some(amount) = amount else { return };
        let total = match currency {
            Some(currency) => self.currencies.entry(currency.to_uppercase()).or_default(),
            None => &mut self.amount,
        };
        *total = total.saturating_add(amount);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerdictChange {
    pub id: String,
    pub created_at: Timestamp,
    pub tool: String,
    pub args: Masked<Value>,
    pub amount: Option<Decimal>,
    pub recorded: RecordedOutcome,
    pub draft: Action,
    /// The source of the draft's deciding ground, such as `rule 2`.
    pub by: String,
}

//! The records behind limits, rates and repeats.
//!
//! They hold salted digests and amounts, never argument values, so they outlive the deletion of
//! their conversation.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{
    id::{CallId, TargetDigest, WorkspaceId},
    verdict::Risk,
};

/// A tool as one configuration defined it when a call started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolVersion {
    pub workspace: WorkspaceId,
    /// The configuration's `Origin`, as text.
    pub origin: String,
    pub name: String,
    pub target: TargetDigest,
    pub risk: Risk,
    /// The schema's argument names, sorted and joined by line breaks. `None` if migrated.
    pub argument_names: Option<String>,
    /// The `identity` names, likewise. `None` if the tool has no `identity`.
    pub identity_names: Option<String>,
}

/// One start of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    pub call: CallId,
    /// From 1. It is 0 for a preview of `call`.
    pub attempt: u32,
    pub started: Timestamp,
    /// Empty for a low-risk tool.
    pub fingerprint: Fingerprint,
    /// A digest of the identity's values alone. `None` for a low-risk tool.
    pub identity: Option<String>,
    /// What it added to each limit, by the limit's measure.
    pub charges: BTreeMap<String, StoredCharge>,
}

/// A call's non-null top-level arguments, by name.
pub type Fingerprint = BTreeMap<String, ArgumentDigest>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentDigest {
    /// Covers the value without its spelling, its order or any name.
    pub digest: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_free_text: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredCharge {
    /// A digest of the limit's `by` value.
    pub bucket: String,
    pub amount: Decimal,
    /// The limit's `max` at the time, which reveals a later change of unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<Decimal>,
}

impl Execution {
    /// The measure under which a call that a rule allowed is charged 1.
    pub const UNASKED_MEASURE: &str = "unasked";
}

/// An execution that the history lost, as recovered from the execution log.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "lost_call")]
pub struct LostCall {
    pub id: CallId,
    pub tool: String,
    pub started: Timestamp,
    /// The largest amount that it charged to a limit with a `sum`.
    pub amount: Option<Decimal>,
}

impl StoredCharge {
    /// Whether the measure adds an expression rather than counting calls.
    pub fn is_sum_measure(measure: &str) -> bool {
        measure != Execution::UNASKED_MEASURE && !measure.starts_with("[null")
    }
}

/// Evidence that `history.db` was restored, replaced or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restore {
    pub detected: Timestamp,
    /// The number of high-risk calls that ran and that the history lacks.
    pub lost_call_count: usize,
    /// A user has run `history reconcile --confirm`.
    pub is_reconciled: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_team: bool,
}

impl Restore {
    /// What happened, and how to go on.
    pub fn describe_restore(&self) -> String {
        let loss = match self.lost_call_count {
            0 => "may lack decisions or calls".into(),
            count => format!("lacks {count} high-risk call(s) that ran"),
        };
        format!(
            "{} was restored, replaced or removed, and {loss}. \
             Run `countersign history reconcile`, and compare its list with your back end",
            self.get_database_name()
        )
    }

    pub fn get_database_name(&self) -> &'static str {
        if self.is_team { "the team's database" } else { "history.db" }
    }
}

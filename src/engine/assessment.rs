//! Gathers the facts about a call and evaluates the policy on them.
//!
//! A review displays an assessment, and the deciding transaction makes a new one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    ledger::{Ledger, PolicyContext},
    server_rules::find_stale_restriction,
    warnings::find_warnings,
};
use crate::{
    model::{
        Call, CallState, ConversationMetadata, Evidence, Ground, Mode, Risk, StoredCharge, Verdict,
        Warning, WarningKind,
    },
    policy::{CallIdentity, Facts, Spent},
    store::Result,
    tools::Tool,
};

/// A call as it would run.
#[derive(Clone, Copy)]
pub(super) struct PolicyInput<'a> {
    pub metadata: &'a ConversationMetadata,
    /// `None` for a lookup or an explanation.
    pub call: Option<&'a Call>,
    pub tool: &'a Tool,
    pub args: &'a Value,
    pub evidence: &'a Evidence,
    pub masked_kinds: &'a [String],
    pub granted_by: Option<&'a str>,
    pub is_message_queued: bool,
}

pub(super) struct Assessment {
    pub verdict: Verdict,
    /// The reasons to ask that no rule or limit changes.
    pub doubts: Vec<Ground>,
    pub warnings: Vec<Warning>,
    /// `None` for a low-risk tool.
    pub identity: Option<CallIdentity>,
    /// What a start would add to each limit, by measure.
    pub charges: BTreeMap<String, StoredCharge>,
}

impl<'a> PolicyInput<'a> {
    pub fn new(
        metadata: &'a ConversationMetadata,
        tool: &'a Tool,
        args: &'a Value,
        evidence: &'a Evidence,
    ) -> Self {
        Self {
            metadata,
            call: None,
            tool,
            args,
            evidence,
            masked_kinds: &[],
            granted_by: None,
            is_message_queued: false,
        }
    }

    pub fn with_call(self, call: &'a Call) -> Self {
        Self { call: Some(call), masked_kinds: &call.masked_kinds, ..self }
    }

    pub fn assess_call(self, ledger: &Ledger) -> Result<Assessment> {
        let Self { metadata, call, tool, args, evidence, .. } = self;
        let (policy, is_high_risk) = (&ledger.context.policy, tool.guard.risk == Risk::High);
        let retried_call = call
            .filter(|call| matches!(call.get_state(), CallState::Unknown | CallState::Paused))
            .map(|call| &call.id);
        let (mut totals, mut charges) = (vec![], BTreeMap::new());
        for limit in policy.limits_on(&tool.name) {
            let charge = limit.compute_charge(args, evidence);
            let bucket = ledger.compute_digest(&charge.bucket);
            let amount =
                ledger.read_total(limit, &charge.bucket, metadata.get_root_id(), retried_call)?;
            totals.push(Spent { limit, amount });
            let max = Some(limit.get_max());
            charges.insert(
                limit.measure().into(),
                StoredCharge { bucket, amount: charge.amount, max },
            );
        }

        let identity = is_high_risk.then(|| ledger.compute_identity(tool, args));
        let warnings = find_warnings(ledger, &metadata.id, call, (tool, args), identity.as_ref())?;
        let (repeats, others): (Vec<_>, Vec<_>) =
            warnings.iter().partition(|warning| warning.kind == WarningKind::Repeat);
        let mut doubts: Vec<_> = others
            .iter()
            .map(|warning| Ground::new(warning.kind.as_str(), &warning.message))
            .collect();
        if is_high_risk && ledger.context.has_config_errors {
            let reason = "the configuration file has been changed and has errors; `countersign check` lists them";
            doubts.push(Ground::new("configuration", reason));
        }

        if is_high_risk {
            let PolicyContext { config, catalogue, .. } = ledger.context;
            doubts.extend(find_stale_restriction(config, policy, catalogue, &tool.source));
        }
        let needs_takes = tool.needs_takes();
        let undeclared_kinds = self
            .masked_kinds
            .iter()
            .filter(|kind| needs_takes && !crate::privacy::is_kind_taken(&tool.guard.takes, kind));
        let facts = Facts {
            tool: &tool.name,
            risk: tool.guard.risk,
            input_schema: &tool.input_schema,
            args,
            evidence,
            spent: &totals,
            repeat: repeats.first().map(|warning| warning.message.as_str()),
            undeclared_kinds: &undeclared_kinds.cloned().collect::<Vec<_>>(),
            granted_by: self.granted_by,
            message_queued: self.is_message_queued,
            in_batch: matches!(metadata.mode, Mode::Batch(_)),
            unasked_today: if is_high_risk && totals.is_empty() {
                ledger.count_unasked_calls(tool)?
            } else {
                0
            },
            undeclared_arguments: &tool.find_undeclared_arguments(args),
            doubts: &doubts,
        };
        let (verdict, doubts) = (policy.compute_verdict(&facts), facts.list_doubts());
        Ok(Assessment { verdict, doubts, warnings, identity, charges })
    }
}

impl Assessment {
    /// Every reason for the verdict, each with its source.
    pub fn join_reasons(&self) -> String {
        let reasons = self
            .verdict
            .grounds
            .iter()
            .map(|ground| format!("{} ({})", ground.reason, ground.source));
        reasons.collect::<Vec<_>>().join("; ")
    }
}

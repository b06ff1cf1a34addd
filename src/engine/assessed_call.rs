//! Assessing a stored call inside a write job, and recording the evidence.

use serde_json::Value;

use super::{
    assessment::{Assessment, PolicyInput},
    change::Change,
    decision::Evaluation,
    error::Result,
    evidence::{complete_evidence, mask_readings, record_lookups},
    ledger::{Ledger, PolicyContext},
    validation::find_grantor,
};
use crate::{
    model::{Action, Call, Circumstances, Evidence, add_hours},
    tools::Tool,
};

pub(super) struct AssessedCall<'a> {
    call: &'a Call,
    tool: &'a Tool,
    /// The call's own, or an edit.
    args: &'a Value,
    evidence: Evidence,
    granted_by: Option<String>,
}

impl<'a> AssessedCall<'a> {
    /// `lookups` were just fetched for `args`.
    pub fn new(
        change: &Change,
        context: &PolicyContext,
        call: &'a Call,
        (tool, args): (&'a Tool, &'a Value),
        lookups: Evidence,
    ) -> Self {
        let evidence = complete_evidence(change.conversation, context, call, (tool, args), lookups);
        Self { call, tool, args, evidence, granted_by: find_grantor(change.conversation, tool) }
    }

    pub fn assess_call(
        &self,
        change: &mut Change,
        ledger: &Ledger,
        is_message_queued: bool,
    ) -> Result<(Assessment, Evaluation)> {
        let input =
            PolicyInput::new(&change.conversation.metadata, self.tool, self.args, &self.evidence)
                .with_call(self.call);
        let assessment =
            PolicyInput { granted_by: self.granted_by.as_deref(), is_message_queued, ..input }
                .assess_call(ledger)?;
        let evaluation = Evaluation {
            action: assessment.verdict.action,
            sources: assessment
                .verdict
                .grounds
                .iter()
                .map(|ground| ground.source.clone())
                .collect(),
            deciding_reason: change.mask_text(&assessment.verdict.get_deciding_ground().reason),
            all_reasons: change.mask_text(&assessment.join_reasons()),
            warnings: assessment.warnings.clone(),
            readings: mask_readings(
                &change.conversation.vault,
                ledger.context,
                (self.tool, &self.evidence),
                &assessment.verdict.readings,
            ),
            expires_at: add_hours(change.transaction.now, self.tool.guard.approval_timeout_hours),
        };
        Ok((assessment, evaluation))
    }

    /// For a call that has waited. A looked-up value that has changed since becomes a warning.
    pub fn reassess_call(
        &self,
        change: &mut Change,
        ledger: &Ledger,
    ) -> Result<(Assessment, Evaluation)> {
        // Time passes between the approvals of a team, and each must rest on the same preview.
        let is_review = change.transaction.is_team();
        record_lookups(
            change.transaction,
            ledger.context,
            self.call,
            (self.tool, self.args),
            (&self.evidence, is_review),
        )?;
        self.assess_call(change, ledger, false)
    }

    /// Stores what a back-test replays, and the values that an approval will be bound to.
    pub fn record_first_verdict(
        self,
        change: &Change,
        context: &PolicyContext,
        assessment: &Assessment,
    ) -> Result<()> {
        let Self { call, tool, args, evidence, granted_by } = self;
        if assessment.verdict.action == Action::Ask {
            record_lookups(change.transaction, context, call, (tool, args), (&evidence, false))?;
        }
        let args = (*args != *call.proposed).then(|| args.clone());
        let circumstances =
            Circumstances { evidence, args, granted_by, doubts: assessment.doubts.clone() };
        Ok(change.transaction.save_circumstances(call, circumstances)?)
    }
}

//! Reading and verifying the audit.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    ops::ControlFlow,
};

use jiff::tz::TimeZone;

use super::history::read_vault;
use crate::{
    engine::{
        error::Error,
        handle::{EngineHandle, Reply},
    },
    model::{
        ConversationId,
        audit::{Filter, Group, Link, Totals, Verification},
    },
    privacy::Vault,
};

pub struct RevealedLinks {
    /// Newest first.
    pub links: Vec<Link>,
    /// Empty unless real values were requested.
    pub vaults: HashMap<ConversationId, Vault>,
}

impl EngineHandle {
    pub fn list_audit_records(
        &self,
        filter: Filter,
        limit: usize,
        reveal: bool,
    ) -> Reply<RevealedLinks> {
        self.run_read(move |snapshot| {
            let (mut links, mut vaults) = (Vec::<Link>::new(), HashMap::new());
            snapshot.visit_audit_records(&filter, |link| {
                links.push(link);
                if links.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            for link in links.iter_mut().filter(|link| reveal || link.excerpt.is_some()) {
                let vault = match vaults.entry(link.record.conversation.clone()) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(read_vault(snapshot, &link.record.conversation)?)
                    }
                };
                // A value may have been recognized only after the excerpt was stored.
                if let Some(excerpt) = link.excerpt.as_mut().filter(|_| !reveal) {
                    *excerpt = vault.mask_known(excerpt).into_inner();
                }
            }
            if !reveal {
                vaults.clear();
            }
            Ok(RevealedLinks { links, vaults })
        })
    }

    /// Days are those of the system's time zone.
    pub fn compute_audit_totals(
        &self,
        filter: Filter,
        amount_path: String,
    ) -> Reply<BTreeMap<Group, Totals>> {
        self.run_read(move |snapshot| {
            Ok(snapshot.compute_audit_totals(&filter, &amount_path, &TimeZone::system())?)
        })
    }

    /// Fails if there is no history. A restore that has not been reconciled is a violation.
    pub fn verify_audit(&self, earlier_head: Option<String>) -> Reply<Verification> {
        let data_directory = self.get_home().data_dir.clone();
        self.run_read(move |snapshot| {
            if let Some(member) = snapshot.get_session_member().filter(|member| !member.can_read_audit()) {
                return Err(Error::Other(format!("{} sees only a part of the audit, so an auditor or an admin must verify it", member.name)));
            }
            let mut verification = snapshot.verify_audit(earlier_head.as_deref())?;
            let restore = snapshot.find_restore()?.filter(|restore| !restore.is_reconciled);
            verification.violations.extend(restore.map(|restore| restore.describe_restore()));
            if verification.violations.is_empty() && verification.record_count == 0 && !snapshot.has_conversations()? {
                return Err(Error::Other(format!(
                    "there is no history in {} to verify. Check COUNTERSIGN_HOME, or restore history.db from a backup",
                    data_directory.display()
                )));
            }
            Ok(verification)
        })
    }
}

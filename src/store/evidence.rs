//! The evidence behind verdicts. It holds personal data, so it is stored with the real values.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    error::Result,
    sql::params,
    transaction::{Snapshot, Transaction},
};
use crate::model::{Call, Circumstances, Evidence, LookupState};

pub(super) const CIRCUMSTANCES_PREFIX: &str = "circumstances ";
const LOOKUPS_PREFIX: &str = "lookups ";
/// Larger lookups decide a call, and are not kept for a back-test.
const MAX_CIRCUMSTANCES_BYTES: usize = 1 << 20;

impl Snapshot<'_> {
    pub fn list_lookup_states(&self, call: &Call) -> Result<Vec<LookupState>> {
        Ok(self.read_evidence_row(call, LOOKUPS_PREFIX)?.unwrap_or_default())
    }

    pub fn find_lookup_state(&self, call: &Call, args: &Value) -> Result<Option<LookupState>> {
        Ok(self.list_lookup_states(call)?.into_iter().find(|state| state.args == *args))
    }

    /// The evidence on which `call` last started.
    pub fn read_evidence(&self, call: &Call) -> Result<Evidence> {
        let first = self.read_evidence_row(call, CIRCUMSTANCES_PREFIX)?.unwrap_or_default();
        Ok(combine_evidence(call, first, self.list_lookup_states(call)?))
    }

    /// As `read_evidence` for each of `calls`, with one query.
    pub fn read_each_evidence(&self, calls: &[Call]) -> Result<Vec<Evidence>> {
        let sql = format!(
            "select name, value from real_values where {}
             and (name like '{CIRCUMSTANCES_PREFIX}%' or name like '{LOOKUPS_PREFIX}%')",
            self.format_list_condition("conversation")
        );
        let ids =
            serde_json::to_string(&Vec::from_iter(calls.iter().map(|call| &call.conversation)))?;
        let rows = self.db.collect_rows(&sql, params![ids], |row| {
            Ok((row.get_column(0)?, self.read_real_text(row, 1)?))
        })?;
        let mut rows: HashMap<String, _> = rows.into_iter().collect();
        let mut take_row =
            |prefix, call: &Call| rows.remove(&format!("{prefix}{}", call.id)).flatten();
        let read_evidence = |call| {
            let (first, states) =
                (take_row(CIRCUMSTANCES_PREFIX, call), take_row(LOOKUPS_PREFIX, call));
            combine_evidence(
                call,
                parse_row(first).unwrap_or_default(),
                parse_row(states).unwrap_or_default(),
            )
        };
        Ok(calls.iter().map(read_evidence).collect())
    }

    fn read_evidence_row<T: serde::de::DeserializeOwned>(
        &self,
        call: &Call,
        prefix: &str,
    ) -> Result<Option<T>> {
        let sql = "select value from real_values where conversation = ?1 and name = ?2";
        let name = format!("{prefix}{}", call.id);
        let json = self
            .db
            .find_row(sql, params![call.conversation, name], |row| self.read_real_text(row, 0))?;
        Ok(parse_row(json.flatten()))
    }
}

/// A row whose encryption key is lost does not parse.
fn parse_row<T: serde::de::DeserializeOwned>(json: Option<String>) -> Option<T> {
    serde_json::from_str(&json?).ok()
}

fn combine_evidence(call: &Call, first: Circumstances, states: Vec<LookupState>) -> Evidence {
    let latest =
        states.into_iter().find(|state| state.args == call.args).map(|state| state.evidence);
    let sources = first.evidence.sources.clone();
    Evidence { sources, requester: call.requester.clone(), ..latest.unwrap_or(first.evidence) }
}

impl Transaction<'_> {
    pub fn save_circumstances(&self, call: &Call, mut circumstances: Circumstances) -> Result<()> {
        // The call has its requester, and only a review shows origins and passages.
        circumstances.evidence.requester = None;
        for source in circumstances.evidence.sources.iter_mut().flatten() {
            (source.origin, source.passage) = Default::default();
        }
        if circumstances == Circumstances::default() {
            return Ok(());
        }
        let mut json = serde_json::to_string(&circumstances)?;
        if json.len() > MAX_CIRCUMSTANCES_BYTES {
            (circumstances.evidence.preview, circumstances.evidence.lookups) = (None, None);
            json = serde_json::to_string(&circumstances)?;
        }
        self.set_real_text(
            &call.conversation,
            &format!("{CIRCUMSTANCES_PREFIX}{}", call.id),
            Some(&json),
        )
    }

    pub fn save_lookup_states(&self, call: &Call, states: &[LookupState]) -> Result<()> {
        let json = serde_json::to_string(states)?;
        self.set_real_text(&call.conversation, &format!("{LOOKUPS_PREFIX}{}", call.id), Some(&json))
    }
}

//! Checks the chain, and that the calls and executions agree with it.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use sha2::{Digest, Sha256};

use super::{
    chain::{FilterColumns, Head, SELECT},
    free_text::{FreeText, restore_free_text},
};
use crate::{
    model::{
        Call, CallId, CallState, ConversationId,
        audit::{CallRecord, Event, Record, Verification},
    },
    store::{error::Result, sql::Row, transaction::Snapshot},
};

/// Each call, with the start of the execution that limits and repeats count for it.
const SELECT_CALLS: &str = "select calls.id, calls.call, conversation, config, tool, open, state,
    (select started_at from executions
     where executions.call = calls.num and counted and attempt > 0 and not recovered)
    from calls left join conversations on conversations.id = conversation order by calls.num";

#[derive(Default)]
struct ChainVerifier {
    head: Head,
    record_count: i64,
    violations: Vec<String>,
    /// The `seq` and a digest of each call's last record.
    last_records: HashMap<CallId, (i64, [u8; 32])>,
    /// For each conversation that lacks some text, the first such record and the missing part.
    missing_texts: HashMap<ConversationId, (i64, &'static str)>,
    erased_ids: HashSet<ConversationId>,
}

impl Snapshot<'_> {
    /// The chain must contain `earlier_head`, a hash that was printed earlier and kept elsewhere.
    pub fn verify_audit(&self, earlier_head: Option<&str>) -> Result<Verification> {
        let mut verifier = ChainVerifier::default();
        let mut unseen_head = earlier_head.filter(|head| *head != verifier.head.hash);
        self.db.scan_rows(&format!("{SELECT} order by seq"), &[], &mut |row| {
            verifier.verify_record(self, row)?;
            unseen_head = unseen_head.filter(|head| *head != verifier.head.hash);
            Ok(ControlFlow::Continue(()))
        })?;
        let stored_head = self.get_audit_head()?;
        if stored_head != verifier.head {
            verifier.violations.push(format!(
                "the chain ends at record {}, but its head was noted at record {}: its end was cut \
                 or rewritten",
                verifier.head.seq, stored_head.seq
            ));
        }
        if self.is_team() {
            // An auditor cannot read the calls, and no member can write one that has a record.
            verifier.last_records.clear();
        } else {
            self.db.collect_rows(SELECT_CALLS, &[], |row| verifier.verify_call(self, row))?;
        }

        let ChainVerifier {
            head,
            record_count,
            mut violations,
            last_records,
            missing_texts,
            erased_ids,
        } = verifier;
        let removed_calls =
            last_records.into_iter().map(|(id, (seq, _))| (seq, format!("call {id}")));
        let removed_texts = missing_texts.into_iter().filter(|(id, _)| !erased_ids.contains(id));
        let mut removed: Vec<_> =
            removed_calls.chain(removed_texts.map(|(_, (seq, part))| (seq, part.into()))).collect();
        removed.sort();
        violations.extend(
            removed
                .into_iter()
                .map(|(seq, part)| format!("record {seq}: its {part} has been removed")),
        );
        violations.extend(unseen_head.map(|head| {
            format!(
                "no record has the hash {head}: the chain was cut or rewritten since, or it is \
                 another file's"
            )
        }));
        Ok(Verification { record_count, head: head.hash, violations })
    }
}

impl ChainVerifier {
    fn verify_record(&mut self, snapshot: &Snapshot, row: &dyn Row) -> Result<()> {
        // A column of the wrong type is a violation to report, not an error.
        let get_text = |index| row.get_text(index).unwrap_or_default();
        let stored = Head { seq: row.get_column(0)?, hash: get_text(2).into() };
        let (seq, expected) = (stored.seq, self.head.compute_next(get_text(1)));
        if seq != expected.seq {
            self.violations.push(format!(
                "record {seq} follows record {}: those between have been removed",
                self.head.seq
            ));
        } else if stored != expected {
            self.violations
                .push(format!("record {seq} has been changed or moved: its hash does not match"));
        }
        // Continuing from the stored hash reports each violation once.
        self.head = stored;
        self.record_count += 1;
        let Ok(record) = serde_json::from_str::<Record>(get_text(1)) else {
            self.violations.push(format!("record {seq} cannot be read"));
            return Ok(());
        };
        if FilterColumns::from_row(row).ok() != Some(FilterColumns::from_record(&record)) {
            self.violations
                .push(format!("record {seq} disagrees with the columns that filters read"));
        }
        let mut report_missing =
            |part| _ = self.missing_texts.entry(record.conversation.clone()).or_insert((seq, part));
        match (get_text(3), &record.excerpt_digest) {
            ("", None) => {}
            ("", Some(_)) => report_missing("excerpt"),
            (excerpt, digest) if *digest == Some(snapshot.compute_digest(&[excerpt])) => {}
            _ => self.violations.push(format!("record {seq}: its excerpt has been changed")),
        }
        match row.get_json_or_default::<FreeText>(9) {
            Ok(texts)
                if texts
                    .iter()
                    .all(|(digest, text)| *digest == snapshot.compute_text_digest(text)) =>
            {
                if !restore_free_text(&mut record.event.clone(), &texts) {
                    report_missing("arguments' text");
                }
            }
            _ => {
                self.violations.push(format!("record {seq}: its arguments' text has been changed"))
            }
        }
        match record.event {
            Event::Call(mut call) => {
                snapshot.digest_remaining_strings(call.get_args_mut());
                let digest = digest_call_record(&record.conversation, &record.config, &call)?;
                self.last_records.insert(call.id, (seq, digest));
            }
            Event::Erased { .. } => _ = self.erased_ids.insert(record.conversation),
            _ => {}
        }
        Ok(())
    }

    fn verify_call(&mut self, snapshot: &Snapshot, row: &dyn Row) -> Result<()> {
        let get_text = |index| row.get_text(index).unwrap_or_default();
        let id = get_text(0);
        let last_record = self.last_records.remove(&id.into());
        let Ok(call) = serde_json::from_str::<Call>(get_text(1)) else {
            self.violations.push(format!("call {id} cannot be read"));
            return Ok(());
        };
        let state = call.get_state();
        let counted_start =
            call.started.filter(|_| !call.inherited && state.counts_toward_limits());
        // The inbox, limits and repeats read these columns.
        let columns_agree = [id, get_text(2), get_text(4), get_text(6)]
            == [&*call.id, &call.conversation, &call.tool, state.as_str()]
            && row.get_column(5).ok() == Some(call.is_open())
            && row.get_column(7).ok() == Some(counted_start.map(jiff::Timestamp::as_millisecond));
        match last_record {
            None if columns_agree && (call.inherited || state == CallState::Checked) => {}
            None => {
                self.violations.push(format!("call {id} is {}, but has no record", state.as_str()))
            }
            Some((seq, expected)) => {
                let mut record = CallRecord::from(&call);
                // An erased call already holds only the digests.
                if !self.erased_ids.contains(&call.conversation) {
                    snapshot.replace_text_with_digests(record.get_args_mut());
                }
                snapshot.digest_remaining_strings(record.get_args_mut());
                if call.inherited
                    || !columns_agree
                    || expected != digest_call_record(get_text(2), get_text(3), &record)?
                {
                    self.violations
                        .push(format!("call {id} disagrees with its last record, {seq}"));
                }
            }
        }
        Ok(())
    }
}

fn digest_call_record(conversation: &str, config: &str, call: &CallRecord) -> Result<[u8; 32]> {
    Ok(Sha256::digest(serde_json::to_vec(&(conversation, config, call))?).into())
}

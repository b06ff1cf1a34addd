//! Reading the audit.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use jiff::Timestamp;
use wildmatch::WildMatch;

use super::{
    chain::{FilterColumns, SELECT},
    free_text::restore_free_text,
};
use crate::{
    model::audit::{Filter, Link, Record},
    store::{
        error::Result,
        needle::Needle,
        searchable::add_values,
        sql::{Row, params},
        transaction::Snapshot,
    },
};

fn read_link(row: &dyn Row) -> Result<Link> {
    let mut record: Record = row.get_json(1)?;
    restore_free_text(&mut record.event, &row.get_json_or_default(9)?);
    Ok(Link {
        seq: row.get_column(0)?,
        record,
        hash: row.get_column(2)?,
        excerpt: row.get_column(3)?,
    })
}

fn is_in_period(filter: &Filter, link: &Link) -> bool {
    // A call that is resolved days later still belongs to the day on which it ran.
    let started = link.record.event.get_call().and_then(|call| call.started);
    let time = started.filter(|_| !filter.all_records).unwrap_or(link.record.at);
    filter.since.is_none_or(|since| time >= since)
        && filter.before.is_none_or(|before| time < before)
}

struct TextFilter {
    needle: Needle,
    /// By conversation, the placeholders whose real values contain the text.
    placeholders: HashMap<String, Vec<String>>,
}

impl TextFilter {
    fn new(snapshot: &Snapshot, needle: Needle) -> Result<Self> {
        let mut placeholders = HashMap::<_, Vec<_>>::new();
        snapshot.visit_real_values(|conversation, placeholder, value| {
            if needle.is_in_value(value) {
                placeholders.entry(conversation.into()).or_default().push(placeholder.into());
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Self { needle, placeholders })
    }

    fn matches_row(&self, row: &dyn Row, conversation: &str) -> Result<bool> {
        let columns @ [record, excerpt, free_text] =
            [1, 3, 9].map(|index| row.get_text(index).unwrap_or_default());
        let mut placeholders = self.placeholders.get(conversation).into_iter().flatten();
        if self.needle.find(excerpt).is_some()
            || placeholders.any(|name| columns.iter().any(|column| column.contains(name)))
        {
            return Ok(true);
        }
        if !self.needle.may_be_in(record) && !self.needle.may_be_in(free_text) {
            return Ok(false);
        }
        let (event, mut texts) = (serde_json::to_value(read_link(row)?.record.event)?, Vec::new());
        add_values(&event, &mut texts);
        Ok(texts.iter().any(|text| self.needle.find(text).is_some()))
    }
}

impl Snapshot<'_> {
    /// Visits each record that passes `filter`, newest first, until `visit` breaks.
    pub fn visit_audit_records(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Link) -> ControlFlow<()>,
    ) -> Result<()> {
        let needle = Needle::new(filter.text.as_deref().unwrap_or_default())?;
        let text_filter = needle.map(|needle| TextFilter::new(self, needle)).transpose()?;
        let glob = filter.tool.as_deref().map(WildMatch::new);
        let first_seq = filter.since.map_or(Ok(i64::MIN), |since| self.find_first_seq(since))?;
        let condition = if filter.conversation.is_some() { "conversation = ?2" } else { "?2 = ''" };
        let sql = format!("{SELECT} where seq >= ?1 and {condition} order by seq desc");
        let conversation = filter.conversation.as_deref().unwrap_or_default();
        let mut seen_calls = HashSet::new();
        self.db.scan_rows(&sql, params![first_seq, conversation], &mut |row| {
            let FilterColumns { conversation, call, tool, state, .. } =
                FilterColumns::from_row(row)?;
            let is_match = glob
                .as_ref()
                .is_none_or(|glob| tool.is_some_and(|tool| glob.matches(tool)))
                && (filter.all_records || call.is_some_and(|id| seen_calls.insert(id.to_owned())))
                && filter.state.is_none_or(|expected| state == Some(expected.as_str()))
                && text_filter
                    .as_ref()
                    .map_or(Ok(true), |text| text.matches_row(row, conversation))?;
            if is_match
                && let link = read_link(row)?
                && is_in_period(filter, &link)
            {
                return Ok(visit(link));
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// The lowest `seq` at or after `since`. The clock may have been set back, so this is not
    /// always the earliest in time.
    fn find_first_seq(&self, since: Timestamp) -> Result<i64> {
        // `+ 0` makes the planner use the index on `at` rather than scan from the first record.
        let sql = "select min(seq + 0) from audit where at >= ?1";
        Ok(self.db.find_value(sql, params![since])?.unwrap_or(i64::MAX))
    }
}

//! Finding conversations by their text.

use std::{
    cmp::Reverse,
    collections::HashSet,
    ops::{ControlFlow, Range},
};

use super::{
    error::Result,
    needle::Needle,
    searchable,
    sql::{Row, SqlValue, params},
    transaction::Snapshot,
};
use crate::model::{Call, Entry, ListOptions, Masked, Mode, SearchHit};

/// `search_messages` looks for open calls among this many of the newest calls.
const MAX_RECENT_CALLS: u32 = 1000;
const TRIAL_IDS: &str = "select id from conversations where not erased and mode = 'trial'";

type SearchSource<'a> = fn(&mut Search<'a>, &Needle) -> Result<()>;

struct Match {
    seq: Option<usize>,
    snippet: Masked,
}

impl Snapshot<'_> {
    /// Searches messages, arguments, results, titles and real values for a phrase, in any case.
    /// Returns one hit for each conversation, the most recently used first.
    pub fn search_conversations(&self, text: &str, options: ListOptions) -> Result<Vec<SearchHit>> {
        let sources = [
            Search::search_entries,
            Search::search_real_values,
            Search::search_unsent_results,
            Search::search_titles,
        ];
        self.search_sources(text, options, &sources)
    }

    /// As `search_conversations`, at a cost that does not grow with the number of open calls. It
    /// leaves out titles, and unsent results whose open call is not among the last `MAX_RECENT_CALLS`.
    pub fn search_messages(&self, text: &str, options: ListOptions) -> Result<Vec<SearchHit>> {
        let sources =
            [Search::search_entries, Search::search_real_values, Search::search_recent_calls];
        self.search_sources(text, options, &sources)
    }

    fn search_sources<'a>(
        &'a self,
        text: &str,
        options: ListOptions,
        sources: &[SearchSource<'a>],
    ) -> Result<Vec<SearchHit>> {
        let Some(needle) = Needle::new(text)? else { return Ok(Vec::new()) };
        let mut search = Search {
            snapshot: self,
            options,
            hits: vec![],
            seen_ids: HashSet::new(),
            remaining_count: 0,
        };
        for search_source in sources {
            search.remaining_count = options.limit;
            search_source(&mut search, &needle)?;
        }
        search.hits.sort_by_key(|hit| Reverse(hit.conversation.updated));
        search.hits.truncate(options.limit);
        Ok(search.hits)
    }

    /// The first occurrence of `placeholder` in a conversation.
    fn find_placeholder(&self, conversation: &str, placeholder: &str) -> Result<Match> {
        let sql =
            "select conversation, entry, seq from entries where conversation = ?1 order by seq";
        let find =
            |text: &str| text.find(placeholder).map(|start| start..start + placeholder.len());
        let mut found = None;
        self.db.query_rows(sql, params![conversation], &mut |row| {
            if row.get_text(1).is_ok_and(|json| json.contains(placeholder)) {
                found = match_entry(row, find);
            }
            Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(found.unwrap_or_else(|| Match {
            seq: None,
            snippet: Masked::exempt_value(placeholder.into()),
        }))
    }
}

struct Search<'a> {
    snapshot: &'a Snapshot<'a>,
    options: ListOptions,
    hits: Vec<SearchHit>,
    seen_ids: HashSet<String>,
    /// Each source is read newest first, so it stops once it alone has `options.limit` hits.
    remaining_count: usize,
}

impl Search<'_> {
    fn search_entries(&mut self, needle: &Needle) -> Result<()> {
        self.snapshot.backend.visit_search_candidates(needle.text(), &mut |range| {
            let sql = "select conversation, entry, seq from entries where num between ?1 and ?2
                       order by num desc";
            let find = |row: &dyn Row| match_entry(row, |text| needle.find(text));
            self.scan_rows(
                sql,
                params![range.start(), range.end()],
                |json| needle.may_be_in(json),
                find,
            )?;
            Ok(self.get_control_flow())
        })
    }

    fn search_real_values(&mut self, needle: &Needle) -> Result<()> {
        let snapshot = self.snapshot;
        snapshot.visit_real_values(|id, placeholder, value| {
            if needle.is_in_value(value) && !self.seen_ids.contains(id) {
                self.add_hit(id, snapshot.find_placeholder(id, placeholder)?)?;
            }
            Ok(self.get_control_flow())
        })
    }

    /// A result reaches the log only when it is sent to the model.
    fn search_unsent_results(&mut self, needle: &Needle) -> Result<()> {
        self.search_calls("select conversation from calls where open", needle)
    }

    fn search_recent_calls(&mut self, needle: &Needle) -> Result<()> {
        let ids = format!(
            "select conversation from calls where open and num > (select max(num) from calls) - {MAX_RECENT_CALLS}"
        );
        self.search_calls(&ids, needle)
    }

    /// Reads the calls of trials, and of the conversations whose ids the query `ids` selects.
    fn search_calls(&mut self, ids: &str, needle: &Needle) -> Result<()> {
        let sql = &format!(
            "select conversation, call from calls where conversation in ({ids} union all {TRIAL_IDS})"
        );
        let find = |row: &dyn Row| {
            let call = row.get_json::<Call>(1).ok()?;
            let snippet = searchable::list_call_texts(&call)
                .iter()
                .find_map(|text| Some(searchable::create_snippet(text, needle.find(text)?)))?;
            Some(Match { seq: Some(call.reply), snippet })
        };
        self.scan_rows(sql, &[], |json| needle.may_be_in(json), find)
    }

    fn search_titles(&mut self, needle: &Needle) -> Result<()> {
        let sql = "select id, title from conversations where not erased order by num desc";
        let find = |row: &dyn Row| {
            Some(Match { seq: None, snippet: Masked::exempt_value(row.get_column(1).ok()?) })
        };
        self.scan_rows(sql, &[], |title| needle.find(title).is_some(), find)
    }

    /// Each row begins with a conversation id and a text. `prefilter` is a cheap test of that text.
    fn scan_rows(
        &mut self,
        sql: &str,
        params: &[SqlValue],
        prefilter: impl Fn(&str) -> bool,
        find: impl Fn(&dyn Row) -> Option<Match>,
    ) -> Result<()> {
        self.snapshot.db.scan_rows(sql, params, &mut |row| {
            if row.get_text(1).is_ok_and(&prefilter)
                && let id = row.get_text(0)?
                && !self.seen_ids.contains(id)
                && let Some(found) = find(row)
            {
                self.add_hit(id, found)?;
            }
            Ok(self.get_control_flow())
        })
    }

    fn add_hit(&mut self, id: &str, Match { seq, snippet }: Match) -> Result<()> {
        self.seen_ids.insert(id.into());
        let conversation = self.snapshot.get_summary(&id.into())?;
        if conversation.mode == Mode::Chat.as_str() || !self.options.chats_only {
            self.hits.push(SearchHit { conversation, seq, snippet });
            self.remaining_count = self.remaining_count.saturating_sub(1);
        }
        Ok(())
    }

    fn get_control_flow(&self) -> ControlFlow<()> {
        if self.remaining_count > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// `None` also for a corrupt entry, which must not hide the other hits.
fn match_entry(row: &dyn Row, find: impl Fn(&str) -> Option<Range<usize>>) -> Option<Match> {
    let entry = row.get_json::<Entry>(1).ok()?;
    let snippet = searchable::list_entry_texts(&entry)
        .iter()
        .find_map(|text| Some(searchable::create_snippet(text, find(text)?)))?;
    Some(Match { seq: row.get_column(2).ok(), snippet })
}

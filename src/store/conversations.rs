//! Conversations and their append-only logs.

use jiff::Timestamp;

use super::{
    error::{Error, Result},
    sql::{Row, params},
    transaction::{Snapshot, Transaction},
};
use crate::model::{
    ConversationId, ConversationMetadata, ConversationSummary, Entry, Level, ListOptions,
    LogRecord, Masked, Mode, Origin,
};

const SELECT_SUMMARY: &str = "select id, title, created, updated, config, profile, mode, family,
    (select count(*) from calls where conversation = conversations.id and open)
    from conversations where not erased";
/// Bounds the gap that one corrupt sequence number can open.
const MAX_MISSING_ENTRIES: usize = 1000;

fn read_metadata(row: &dyn Row) -> Result<ConversationMetadata> {
    if row.get_column(8)? {
        return Err(Error::ConversationErased(row.get_column(0)?));
    }
    let mode = match row.get_column(6)? {
        Some(batch_row) => Mode::Batch(batch_row),
        None if row.get_text(5)? == Mode::ManualCall.as_str() => Mode::ManualCall,
        None => Mode::Chat,
    };
    Ok(ConversationMetadata {
        id: row.get_column(0)?,
        root_id: row.get_column(1)?,
        origin: row.get_text(2)?.into(),
        profile: row.get_column(3)?,
        model: row.get_column(4)?,
        mode,
        version: row.get_column(7)?,
        owner: row.get_column(9)?,
    })
}

fn read_summary(row: &dyn Row) -> Result<ConversationSummary> {
    Ok(ConversationSummary {
        id: row.get_column(0)?,
        title: Masked::exempt_value(row.get_column(1)?),
        created: row.get_column(2)?,
        updated: row.get_column(3)?,
        config: row.get_column(4)?,
        profile: row.get_column(5)?,
        mode: row.get_column(6)?,
        root_id: row.get_column(7)?,
        open_call_count: row.get_column(8)?,
    })
}

impl Snapshot<'_> {
    fn format_metadata_query(&self, condition: &str) -> String {
        let owner = if self.is_team() { "owner" } else { "null" };
        format!(
            "select id, family, config, profile, model, mode, batch_row, version, erased, {owner}
             from conversations where {condition}"
        )
    }

    pub fn get_metadata(&self, id: &ConversationId) -> Result<ConversationMetadata> {
        self.db
            .find_row(&self.format_metadata_query("id = ?1"), params![id], read_metadata)?
            .ok_or_else(|| Error::ConversationNotFound(id.clone()))
    }

    /// Leaves out those that are missing, erased or corrupt.
    pub fn find_each_metadata(&self, ids: &[&ConversationId]) -> Result<Vec<ConversationMetadata>> {
        let sql = self.format_metadata_query(&self.format_list_condition("id"));
        let rows = self.db.collect_rows(&sql, params![serde_json::to_string(ids)?], |row| {
            Ok(read_metadata(row).ok())
        })?;
        Ok(rows.into_iter().flatten().collect())
    }

    pub fn find_batch_row(&self, batch_row: &str) -> Result<Option<ConversationMetadata>> {
        let sql = self
            .format_metadata_query(&format!("batch_row = ?1 and {}", self.get_owner_condition()));
        self.db.find_row(&sql, params![batch_row], read_metadata)
    }

    pub fn count_erased_batch_rows(&self, batch_key: &str) -> Result<usize> {
        // `0` is the character after `/`.
        let sql = format!(
            "select count(*) from conversations
             where batch_row > ?1 || '/' and batch_row < ?1 || '0' and erased and {}",
            self.get_owner_condition()
        );
        Ok(self.db.find_value(&sql, params![batch_key])?.unwrap_or(0))
    }

    /// The chat that was last used with the configuration `origin`.
    pub fn find_latest_conversation(&self, origin: &Origin) -> Result<Option<ConversationId>> {
        let sql = format!(
            "select id from conversations where config = ?1 and mode = 'chat' and not erased and {}
             order by updated desc limit 1",
            self.get_owner_condition()
        );
        self.db.find_value(&sql, params![origin.to_string()])
    }

    pub fn has_conversations(&self) -> Result<bool> {
        self.db.has_row("select 1 from conversations limit 1", &[])
    }

    /// The most recently used first.
    pub fn list_conversations(&self, options: ListOptions) -> Result<Vec<ConversationSummary>> {
        let condition = if options.chats_only { "and mode = 'chat'" } else { "" };
        let sql = format!(
            "{SELECT_SUMMARY} {condition} and {} order by updated desc limit ?1",
            self.get_owner_condition()
        );
        self.db.collect_rows(&sql, params![options.limit], read_summary)
    }

    pub fn get_summary(&self, id: &ConversationId) -> Result<ConversationSummary> {
        self.get_metadata(id)?;
        self.db
            .find_row(&format!("{SELECT_SUMMARY} and id = ?1"), params![id], read_summary)?
            .ok_or_else(|| Error::ConversationErased(id.clone()))
    }

    /// The other conversations with the same root, which hold their own copies of its text.
    pub fn list_related_conversations(&self, id: &ConversationId) -> Result<Vec<ConversationId>> {
        let sql =
            "with root as (select coalesce(family, id) as root_id from conversations where id = ?1)
                   select id from conversations, root
                   where (id = root_id or family = root_id) and id != ?1 and not erased";
        self.db.collect_rows(sql, params![id], |row| row.get_column(0))
    }

    /// The conversations that were last used before `time`, oldest first.
    pub fn list_conversations_before(&self, time: Timestamp) -> Result<Vec<ConversationId>> {
        let sql = format!(
            "select id from conversations where updated < ?1 and not erased and {} order by updated",
            self.get_owner_condition()
        );
        self.db.collect_rows(&sql, params![time], |row| row.get_column(0))
    }

    /// The log from `first_seq` on, with replies exactly as the API sent them.
    pub fn read_entries(&self, id: &ConversationId, first_seq: usize) -> Result<Vec<LogRecord>> {
        self.read_each_entry(id, first_seq)?.into_iter().collect()
    }

    /// As `read_entries`, up to the first corrupt or missing entry.
    pub fn read_intact_entries(&self, id: &ConversationId) -> Result<Vec<LogRecord>> {
        Ok(self.read_each_entry(id, 0)?.into_iter().map_while(Result::ok).collect())
    }

    fn read_each_entry(
        &self,
        id: &ConversationId,
        first_seq: usize,
    ) -> Result<Vec<Result<LogRecord>>> {
        let sql = "select seq, at, entry, exact.value from entries left join real_values exact
                   on exact.conversation = entries.conversation and exact.name = 'entry ' || seq
                   where entries.conversation = ?1 and seq >= ?2 order by seq";
        let mut expected_seqs = first_seq..;
        let mut read_record = |row: &dyn Row| {
            let seq = row.get_column(0)?;
            if expected_seqs.next() != Some(seq) {
                return Err(Error::CorruptConversation(id.clone()));
            }
            let entry = match self.read_real_text(row, 3)? {
                Some(exact) => serde_json::from_str(&exact)?,
                None => row.get_json(2)?,
            };
            Ok(LogRecord { seq, at: row.get_column(1)?, entry })
        };
        self.db.collect_rows(sql, params![id, first_seq], |row| {
            Ok(read_record(row).map_err(|error| error.in_conversation(id)))
        })
    }

    /// The masked log with a notice in place of each corrupt entry, and the number of those.
    pub fn read_masked_entries(&self, id: &ConversationId) -> Result<(Vec<LogRecord>, usize)> {
        let (mut records, mut corrupt_count) = (Vec::new(), 0);
        let sql = "select seq, at, entry from entries where conversation = ?1 order by seq";
        self.db.collect_rows(sql, params![id], |row| {
            let (seq, at) = (row.get_column::<usize>(0).unwrap_or(0), row.get_column(1)?);
            let missing_count = seq.saturating_sub(records.len()).min(MAX_MISSING_ENTRIES);
            for entry in std::iter::repeat_n(None, missing_count).chain([row.get_json(2).ok()]) {
                corrupt_count += usize::from(entry.is_none());
                let entry = entry.unwrap_or_else(|| Entry::Notice {
                    level: Level::Error,
                    text: Masked::exempt_value("This entry is damaged.".into()),
                });
                records.push(LogRecord { seq: records.len(), at, entry });
            }
            Ok(())
        })?;
        Ok((records, corrupt_count))
    }
}

impl Transaction<'_> {
    pub fn create_conversation(
        &self,
        metadata: &ConversationMetadata,
        title: &Masked,
    ) -> Result<()> {
        let ConversationMetadata { id, root_id, origin, profile, model, mode, .. } = metadata;
        let batch_row = if let Mode::Batch(row) = mode { Some(row) } else { None };
        self.db.execute_statement(
            "insert into conversations
             (id, family, config, profile, model, mode, batch_row, title, created, updated, version)
             values (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, 1)",
            params![
                id,
                root_id,
                origin.to_string(),
                profile,
                model,
                mode.as_str(),
                batch_row,
                **title,
                self.now
            ],
        )?;
        Ok(())
    }

    /// Fails unless the stored version is `metadata.version`, so a stale writer commits nothing.
    pub fn increment_version(&self, metadata: &ConversationMetadata) -> Result<()> {
        let params = params![metadata.id, metadata.version, metadata.model, self.now];
        // A batch row's time may lag by a minute: moving it in the index is a fifth of its writes.
        let keep_time = "update conversations set version = ?2 + 1, model = ?3
                         where id = ?1 and version = ?2 and updated > ?4 - 60000";
        let set_time = "update conversations set version = ?2 + 1, model = ?3, updated = ?4
                        where id = ?1 and version = ?2";
        let is_batch_row = matches!(metadata.mode, Mode::Batch(_));
        if (is_batch_row && self.db.execute_statement(keep_time, params)? > 0)
            || self.db.execute_statement(set_time, params)? > 0
        {
            return Ok(());
        }
        Err(Error::VersionConflict(metadata.id.clone()))
    }

    pub fn set_title(&self, id: &ConversationId, title: &Masked) -> Result<()> {
        let sql = "update conversations set title = ?2 where id = ?1";
        if self.db.execute_statement(sql, params![id, **title])? == 0 && self.is_team() {
            return Err(Error::Refused(format!(
                "conversation {id} belongs to another member, and only its owner can rename it"
            )));
        }
        Ok(())
    }

    /// With `masked`, the log gets that form and the exact one is stored with the real values:
    /// the API must get its own words back, even if they hold personal data.
    pub fn append_entry(
        &self,
        id: &ConversationId,
        record: &LogRecord,
        masked: Option<&Entry>,
    ) -> Result<()> {
        if masked.is_some() {
            let exact = serde_json::to_string(&record.entry)?;
            self.set_real_text(id, &format!("entry {}", record.seq), Some(&exact))?;
        }
        let entry = serde_json::to_string(masked.unwrap_or(&record.entry))?;
        let row_number = self.db.find_value(
            "insert into entries (conversation, seq, at, entry) values (?1, ?2, ?3, ?4) returning num",
            params![id, record.seq, record.at, entry],
        )?;
        row_number.map_or(Ok(()), |row_number| self.backend.index_entry(row_number))
    }
}

//! The one table that holds personal data. Every read and write of its values is here, so
//! this is where card numbers, passwords and keys are encrypted.

use std::{borrow::Cow, ops::Range};

use super::{
    backend::Lease,
    encryption::{PREFIX, decrypt_text, encrypt_ranges},
    error::{Error, Result},
    sql::{Row, params},
    transaction::{Snapshot, Transaction},
};
use crate::{
    model::{ConversationId, RealValue, UNREADABLE_VALUE},
    privacy::{find_secret_ranges, is_secret_kind},
};

/// In bytes: the length of the shortest card number.
const MIN_EMBEDDED_SECRET_LENGTH: usize = 13;
const DRAFT_TEXT: &str = "draft";
const DRAFT_ATTACHMENTS: &str = "draft files";

/// Unsent input. The parts are separate rows, so that typing does not rewrite the attachments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredDraft {
    pub text: String,
    pub attachments: String,
}

impl Snapshot<'_> {
    /// The values behind the conversation's placeholders, oldest first.
    pub fn read_real_values(&self, id: &ConversationId) -> Result<Vec<RealValue>> {
        let sql = "select name, kind, value, numeric from real_values
                   where conversation = ?1 and kind is not null order by num";
        self.db.collect_rows(sql, params![id], |row| {
            Ok(RealValue {
                placeholder: row.get_column(0)?,
                kind: row.get_column(1)?,
                value: self.read_real_text(row, 2)?.unwrap_or_default(),
                numeric: row.get_column(3)?,
            })
        })
    }

    /// Visits the conversation, placeholder and value of every real value, newest first, until
    /// `visit` breaks.
    pub(super) fn visit_real_values(
        &self,
        mut visit: impl FnMut(&str, &str, &str) -> Result<std::ops::ControlFlow<()>>,
    ) -> Result<()> {
        let sql = "select conversation, name, value from real_values where kind is not null
                   order by num desc";
        self.db.scan_rows(sql, &[], &mut |row| {
            visit(
                row.get_text(0)?,
                row.get_text(1)?,
                &self.decrypt_secrets(row.get_text(2).unwrap_or_default())?,
            )
        })
    }

    /// Decodes the `real_values.value` in column `index` of `row`.
    pub(super) fn read_real_text(&self, row: &dyn Row, index: usize) -> Result<Option<String>> {
        let stored: Option<String> = row.get_column(index)?;
        stored.map(|stored| Ok(self.decrypt_secrets(&stored)?.into_owned())).transpose()
    }

    fn decrypt_secrets<'t>(&self, stored: &'t str) -> Result<Cow<'t, str>> {
        let Some(encrypted) = stored.strip_prefix(PREFIX) else { return Ok(stored.into()) };
        if let Some(keys) = self.secret_keys.get() {
            return Ok(decrypt_text(encrypted, keys)?.into());
        }
        let keys = self.backend.read_secret_keys()?;
        let text = decrypt_text(encrypted, &keys)?;
        // This job may yet create the first key.
        if !keys.is_empty() {
            self.secret_keys.get_or_init(|| keys);
        }
        Ok(text.into())
    }

    /// How many real values cannot be decrypted with the present keys.
    pub fn count_unreadable_values(&self) -> Result<usize> {
        let mut count = 0;
        self.visit_real_values(|_, _, value| {
            count += usize::from(value.contains(UNREADABLE_VALUE));
            Ok(std::ops::ControlFlow::Continue(()))
        })?;
        Ok(count)
    }

    pub fn read_draft(&self, id: &ConversationId) -> Result<StoredDraft> {
        let read_part = |name: &str| -> Result<String> {
            let sql = "select value from real_values where conversation = ?1 and name = ?2";
            let text =
                self.db.find_row(sql, params![id, name], |row| self.read_real_text(row, 0))?;
            Ok(text.flatten().unwrap_or_default())
        };
        Ok(StoredDraft { text: read_part(DRAFT_TEXT)?, attachments: read_part(DRAFT_ATTACHMENTS)? })
    }

    /// A chat that has no message yet holds this lease, so that no other chat adopts its draft.
    pub fn try_lease_draft(&self, id: &ConversationId) -> Result<Option<Box<dyn Lease>>> {
        self.backend.try_acquire_lease(&format!("draft-{id}"))
    }

    /// The conversations that have a draft and are not stored here, newest first.
    pub fn list_orphaned_drafts(&self) -> Result<Vec<ConversationId>> {
        let sql = "select conversation from real_values where name in ('draft', 'draft files')
                   and not exists (select 1 from conversations where id = conversation)
                   order by num + 0 desc";
        self.db.collect_rows(sql, &[], |row| row.get_column(0))
    }
}

impl Transaction<'_> {
    fn encrypt_secrets<'t>(&self, text: &'t str, ranges: &[Range<usize>]) -> Result<Cow<'t, str>> {
        if ranges.is_empty() && !text.starts_with(PREFIX) {
            return Ok(text.into());
        }
        let key = match self.backend.read_secret_keys()?.first() {
            Some(key) => *key,
            None => self.backend.create_secret_key()?,
        };
        Ok(encrypt_ranges(text, ranges, &key).into())
    }

    /// The conversation's real values that are secrets. One may recur with nothing that marks it.
    fn read_secrets(&self, id: &ConversationId) -> Result<Vec<String>> {
        let sql = "select value from real_values
                   where conversation = ?1 and kind is not null and substr(value, 1, 1) = ?2";
        let values = self
            .db
            .collect_rows(sql, params![id, &PREFIX[..1]], |row| self.read_real_text(row, 0))?;
        Ok(values.into_iter().flatten().collect())
    }

    pub fn add_real_values(&self, id: &ConversationId, values: &[RealValue]) -> Result<()> {
        for RealValue { placeholder, kind, value, numeric } in values {
            let whole = 0..value.len();
            // A card number may stand within a value of any kind.
            let ranges = match () {
                () if is_secret_kind(kind) => vec![whole],
                () if value.len() >= MIN_EMBEDDED_SECRET_LENGTH && kind != "email" => {
                    find_secret_ranges(value, &[])
                }
                () => Vec::new(),
            };
            let value = &*self.encrypt_secrets(value, &ranges)?;
            self.db.execute_statement(
                "insert into real_values (conversation, name, kind, value, numeric)
                 values (?1, ?2, ?3, ?4, ?5)",
                params![id, placeholder, kind, value, numeric],
            )?;
        }
        Ok(())
    }

    /// A part that is `None` stays as it is.
    pub fn save_draft(
        &self,
        id: &ConversationId,
        text: Option<&str>,
        attachments: Option<&str>,
    ) -> Result<()> {
        // A chat that is still open must not put text back into a deleted conversation.
        if matches!(self.get_metadata(id), Err(Error::ConversationErased(_))) {
            return Ok(());
        }
        for (name, part) in [(DRAFT_TEXT, text), (DRAFT_ATTACHMENTS, attachments)] {
            if let Some(part) = part {
                self.set_real_text(id, name, Some(part).filter(|part| !part.is_empty()))?;
            }
        }
        Ok(())
    }

    /// Deletes the row if `text` is `None`.
    pub(super) fn set_real_text(
        &self,
        id: &ConversationId,
        name: &str,
        text: Option<&str>,
    ) -> Result<()> {
        // The stored row has the ciphertext, which is readable again once its key is back.
        if text.is_some_and(|text| text.contains(UNREADABLE_VALUE)) {
            return Ok(());
        }
        let encrypt = |text| {
            // Attachments are packed in base64, in which no secret can be told apart.
            let whole = 0..str::len(text);
            let ranges = if name == DRAFT_ATTACHMENTS {
                vec![whole]
            } else {
                find_secret_ranges(text, &self.read_secrets(id)?)
            };
            self.encrypt_secrets(text, &ranges)
        };
        match text.map(encrypt).transpose()?.as_deref() {
            // A member may not change a row.
            Some(text) if self.is_member() => self.db.execute_statement(
                "insert into real_values (conversation, name, value) values (?1, ?2, ?3)",
                params![id, name, text],
            ),
            Some(text) => self.db.execute_statement(
                "insert into real_values (conversation, name, value) values (?1, ?2, ?3)
                 on conflict (conversation, name) do update set value = ?3",
                params![id, name, text],
            ),
            None => self.db.execute_statement(
                "delete from real_values where conversation = ?1 and name = ?2",
                params![id, name],
            ),
        }
        .map(drop)
    }
}

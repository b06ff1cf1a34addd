//! Digests of the previews that were fetched for a waiting call.

use super::{
    error::Result,
    sql::params,
    transaction::{Snapshot, Transaction},
};
use crate::model::CallId;

impl Snapshot<'_> {
    /// The first and the latest result digest for the preview request `request`. The latest is
    /// `None` if that fetch failed.
    pub fn find_preview_digests(
        &self,
        call: &CallId,
        request: &str,
    ) -> Result<Option<(String, Option<String>)>> {
        let sql = "select first, latest from previews where call = ?1 and request = ?2";
        self.db.find_row(sql, params![call, request], |row| {
            Ok((row.get_column(0)?, row.get_column(1)?))
        })
    }
}

impl Transaction<'_> {
    /// `result` is `None` for a failed fetch, which is recorded only after a successful one.
    pub fn record_preview_digest(
        &self,
        call: &CallId,
        request: &str,
        result: Option<&str>,
    ) -> Result<()> {
        let sql = match result {
            Some(_) => {
                "insert into previews values (?1, ?2, ?3, ?3)
                 on conflict (call, request) do update set latest = ?3"
            }
            None => "update previews set latest = ?3 where call = ?1 and request = ?2",
        };
        self.db.execute_statement(sql, params![call, request, result]).map(drop)
    }
}

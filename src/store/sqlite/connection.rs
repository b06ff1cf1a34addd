//! `SqlConnection` for rusqlite.

use rusqlite::{Connection, ErrorCode, params_from_iter, types::ValueRef};

use crate::store::{
    error::{Error, Result},
    sql::{Row, RowVisitor, SqlConnection, SqlValue},
    threads::BUSY_TIMEOUT,
};

fn convert_params<'a>(params: &'a [SqlValue]) -> impl rusqlite::Params + 'a {
    params_from_iter(params.iter().map(|value| match *value {
        SqlValue::Null => ValueRef::Null,
        SqlValue::Boolean(flag) => ValueRef::Integer(flag.into()),
        SqlValue::Integer(number) => ValueRef::Integer(number),
        SqlValue::Text(text) => ValueRef::Text(text.as_bytes()),
        SqlValue::Bytes(bytes) => ValueRef::Blob(bytes),
    }))
}

impl SqlConnection for Connection {
    fn execute_statement(&self, sql: &str, params: &[SqlValue]) -> Result<u64> {
        Ok(self.prepare_cached(sql)?.execute(convert_params(params))? as u64)
    }

    fn query_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        let mut statement = self.prepare_cached(sql)?;
        let mut rows = statement.query(convert_params(params))?;
        while let Some(row) = rows.next()?
            && visit(row)?.is_continue()
        {}
        Ok(())
    }
}

impl Row for rusqlite::Row<'_> {
    fn get_value(&self, index: usize) -> SqlValue<'_> {
        match self.get_ref_unwrap(index) {
            ValueRef::Null => SqlValue::Null,
            ValueRef::Integer(number) => SqlValue::Integer(number),
            ValueRef::Text(bytes) => {
                str::from_utf8(bytes).map_or(SqlValue::Bytes(bytes), SqlValue::Text)
            }
            ValueRef::Blob(bytes) => SqlValue::Bytes(bytes),
            // No column holds one, so every reader reports it as corrupt.
            ValueRef::Real(_) => SqlValue::Bytes(&[]),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Corrupt(error.to_string())
            }
            Some(
                ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
                | ErrorCode::ReadOnly
                | ErrorCode::CannotOpen,
            ) => Self::Unwritable(error.to_string()),
            Some(ErrorCode::DatabaseBusy) => Self::WriteLockTimeout(BUSY_TIMEOUT),
            _ => Self::Database(error.to_string()),
        }
    }
}

//! SQL values, rows and connections, independent of the database driver.

use std::ops::ControlFlow;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use crate::model::{CallId, ConversationId, TargetDigest, WorkspaceId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlValue<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

pub type RowVisitor<'a> = dyn FnMut(&dyn Row) -> Result<ControlFlow<()>> + 'a;

/// Statements number their parameters as `?1`, `?2`. A visitor may run further statements.
pub trait SqlConnection: Send {
    /// Returns the number of changed rows.
    fn execute_statement(&self, sql: &str, params: &[SqlValue]) -> Result<u64>;
    fn query_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()>;
    /// As `query_rows`, for more rows than fit in memory. It needs a transaction.
    fn scan_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        self.query_rows(sql, params, visit)
    }
}

impl dyn SqlConnection + '_ {
    pub fn collect_rows<T>(
        &self,
        sql: &str,
        params: &[SqlValue],
        mut read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![];
        self.query_rows(sql, params, &mut |row| {
            items.push(read(row)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(items)
    }

    /// Reads the first row only.
    pub fn find_row<T>(
        &self,
        sql: &str,
        params: &[SqlValue],
        mut read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut item = None;
        self.query_rows(sql, params, &mut |row| {
            item = Some(read(row)?);
            Ok(ControlFlow::Break(()))
        })?;
        Ok(item)
    }

    /// The first column of the first row, unless it is null or there is no row.
    pub fn find_value<T: FromSqlValue>(&self, sql: &str, params: &[SqlValue]) -> Result<Option<T>> {
        Ok(self.find_row(sql, params, |row| row.get_column::<Option<T>>(0))?.flatten())
    }

    pub fn has_row(&self, sql: &str, params: &[SqlValue]) -> Result<bool> {
        Ok(self.find_row(sql, params, |_| Ok(()))?.is_some())
    }
}

pub trait Row {
    fn get_value(&self, index: usize) -> SqlValue<'_>;
}

impl dyn Row + '_ {
    pub fn get_column<T: FromSqlValue>(&self, index: usize) -> Result<T> {
        T::from_sql_value(self.get_value(index)).ok_or_else(|| create_type_error(index))
    }

    pub fn get_text(&self, index: usize) -> Result<&str> {
        match self.get_value(index) {
            SqlValue::Text(text) => Ok(text),
            _ => Err(create_type_error(index)),
        }
    }

    pub fn get_json<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        Ok(serde_json::from_str(self.get_text(index)?)?)
    }

    /// As `get_json`, with `T::default()` for null.
    pub fn get_json_or_default<T: DeserializeOwned + Default>(&self, index: usize) -> Result<T> {
        if self.get_value(index) == SqlValue::Null {
            Ok(T::default())
        } else {
            self.get_json(index)
        }
    }
}

fn create_type_error(index: usize) -> Error {
    Error::Corrupt(format!("column {index} has a value of an unexpected type or range"))
}

/// Builds the `params` of a statement.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::sql::ToSqlValue::to_sql_value(&$value)),*]
    };
}
pub(super) use params;

pub trait ToSqlValue {
    fn to_sql_value(&self) -> SqlValue<'_>;
}

pub trait FromSqlValue: Sized {
    fn from_sql_value(value: SqlValue) -> Option<Self>;
}

impl<T: ToSqlValue + ?Sized> ToSqlValue for &T {
    fn to_sql_value(&self) -> SqlValue<'_> {
        T::to_sql_value(self)
    }
}

impl<T: ToSqlValue> ToSqlValue for Option<T> {
    fn to_sql_value(&self) -> SqlValue<'_> {
        self.as_ref().map_or(SqlValue::Null, T::to_sql_value)
    }
}

impl<T: FromSqlValue> FromSqlValue for Option<T> {
    fn from_sql_value(value: SqlValue) -> Option<Self> {
        if value == SqlValue::Null { Some(None) } else { T::from_sql_value(value).map(Some) }
    }
}

impl ToSqlValue for str {
    fn to_sql_value(&self) -> SqlValue<'_> {
        SqlValue::Text(self)
    }
}

impl ToSqlValue for Vec<u8> {
    fn to_sql_value(&self) -> SqlValue<'_> {
        SqlValue::Bytes(self)
    }
}

impl ToSqlValue for bool {
    fn to_sql_value(&self) -> SqlValue<'_> {
        SqlValue::Boolean(*self)
    }
}

impl FromSqlValue for bool {
    fn from_sql_value(value: SqlValue) -> Option<Self> {
        match value {
            SqlValue::Boolean(flag) => Some(flag),
            SqlValue::Integer(number) => Some(number != 0),
            _ => None,
        }
    }
}

/// Stored as Unix milliseconds.
impl ToSqlValue for Timestamp {
    fn to_sql_value(&self) -> SqlValue<'_> {
        SqlValue::Integer(self.as_millisecond())
    }
}

impl FromSqlValue for Timestamp {
    fn from_sql_value(value: SqlValue) -> Option<Self> {
        Self::from_millisecond(i64::from_sql_value(value)?).ok()
    }
}

macro_rules! convert_text_types {
    ($($name:ty),*) => {$(
        impl ToSqlValue for $name {
            fn to_sql_value(&self) -> SqlValue<'_> {
                SqlValue::Text(self)
            }
        }

        impl FromSqlValue for $name {
            fn from_sql_value(value: SqlValue) -> Option<Self> {
                if let SqlValue::Text(text) = value { Some(text.into()) } else { None }
            }
        }
    )*};
}
convert_text_types!(String, CallId, ConversationId, TargetDigest, WorkspaceId);

macro_rules! convert_integer_types {
    ($($name:ty),*) => {$(
        impl ToSqlValue for $name {
            fn to_sql_value(&self) -> SqlValue<'_> {
                SqlValue::Integer(i64::try_from(*self).unwrap_or(i64::MAX))
            }
        }

        impl FromSqlValue for $name {
            fn from_sql_value(value: SqlValue) -> Option<Self> {
                if let SqlValue::Integer(number) = value { number.try_into().ok() } else { None }
            }
        }
    )*};
}
convert_integer_types!(i64, u32, usize);

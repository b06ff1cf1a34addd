//! Converting between `SqlValue` and PostgreSQL's binary format.

use std::{borrow::Cow, error::Error};

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::sql::{Row, SqlValue};

/// PostgreSQL's text cannot hold U+0000, so that is stored as this character and `0`, and this
/// character as itself and `2`. JSON holds neither.
const ESCAPE: char = '\u{2}';

type ConversionError = Box<dyn Error + Sync + Send>;

fn escape_text(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, ESCAPE as u8, text.as_bytes()) {
        None => text.into(),
        Some(_) => text.replace(ESCAPE, "\u{2}2").replace('\0', "\u{2}0").into(),
    }
}

fn unescape_text(text: &str) -> Cow<'_, str> {
    if text.contains(ESCAPE) {
        text.replace("\u{2}0", "\0").replace("\u{2}2", "\u{2}").into()
    } else {
        text.into()
    }
}

/// The server infers the type of a null.
pub(super) fn get_type(value: &SqlValue) -> Type {
    match value {
        SqlValue::Null => Type::UNKNOWN,
        SqlValue::Boolean(_) => Type::BOOL,
        SqlValue::Integer(_) => Type::INT8,
        SqlValue::Text(_) => Type::TEXT,
        SqlValue::Bytes(_) => Type::BYTEA,
    }
}

impl ToSql for SqlValue<'_> {
    fn to_sql(&self, sql_type: &Type, buffer: &mut BytesMut) -> Result<IsNull, ConversionError> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Boolean(flag) => flag.to_sql(sql_type, buffer),
            Self::Integer(number) => number.to_sql(sql_type, buffer),
            Self::Text(text) => escape_text(text).to_sql(sql_type, buffer),
            Self::Bytes(bytes) => bytes.to_sql(sql_type, buffer),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

enum Cell<'a> {
    Value(SqlValue<'a>),
    UnescapedText(String),
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(sql_type: &Type, raw: &'a [u8]) -> Result<Self, ConversionError> {
        Ok(Self::Value(match *sql_type {
            Type::BOOL => SqlValue::Boolean(bool::from_sql(sql_type, raw)?),
            Type::INT4 => SqlValue::Integer(i32::from_sql(sql_type, raw)?.into()),
            Type::INT8 => SqlValue::Integer(i64::from_sql(sql_type, raw)?),
            Type::TEXT => match unescape_text(str::from_utf8(raw)?) {
                Cow::Borrowed(text) => SqlValue::Text(text),
                Cow::Owned(text) => return Ok(Self::UnescapedText(text)),
            },
            _ => SqlValue::Bytes(raw),
        }))
    }

    fn from_sql_null(_: &Type) -> Result<Self, ConversionError> {
        Ok(Self::Value(SqlValue::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) struct DecodedRow<'a>(Vec<Cell<'a>>);

impl<'a> DecodedRow<'a> {
    pub fn new(row: &'a tokio_postgres::Row) -> Result<Self, tokio_postgres::Error> {
        (0..row.len()).map(|index| row.try_get(index)).collect::<Result<_, _>>().map(Self)
    }
}

impl Row for DecodedRow<'_> {
    fn get_value(&self, index: usize) -> SqlValue<'_> {
        match &self.0[index] {
            Cell::Value(value) => *value,
            Cell::UnescapedText(text) => SqlValue::Text(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_text_is_stored_without_nul_and_restored(text in "[\\x00\\x0202a]{0,8}") {
            let escaped = escape_text(&text);
            assert!(!escaped.contains('\0'));
            assert_eq!(unescape_text(&escaped), text);
        }
    }
}

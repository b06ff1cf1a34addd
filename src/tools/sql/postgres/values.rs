//! Values to and from PostgreSQL. The server does the converting, so every type that it has works,
//! and no digit is lost on the way.

use std::{error::Error, fmt::Write};

use bytes::BytesMut;
use futures_util::TryStreamExt;
use serde_json::Value;
use tokio_postgres::{
    Row, Transaction,
    types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked},
};

use super::fault::Fault;
use crate::tools::{
    sql::{plan::whole, rows::Rows},
    worker::off_thread_if_large,
};

/// The protocol allows a statement 32,767 parameters.
const CELLS_AT_ONCE: usize = 10_000;

type Failure = Box<dyn Error + Sync + Send>;

/// An argument, bound as text for the server to read as the type that it has inferred.
#[derive(Debug)]
pub struct Argument<'a>(pub &'a Value);

impl ToSql for Argument<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        if self.0.is_null() {
            return Ok(IsNull::Yes);
        }
        out.extend_from_slice(literal(self.0, kind).as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn literal(value: &Value, kind: &Type) -> String {
    match (value, kind.kind()) {
        (_, Kind::Domain(base)) => literal(value, base),
        _ if is_json(kind) => value.to_string(),
        (Value::Array(items), Kind::Array(element)) => {
            let items = items.iter().map(|item| match item {
                Value::Null => "NULL".into(),
                Value::Array(_) if !is_json(element) => literal(item, kind),
                _ => format!(
                    "\"{}\"",
                    literal(item, element).replace('\\', r"\\").replace('"', "\\\"")
                ),
            });
            format!("{{{}}}", items.collect::<Vec<_>>().join(","))
        }
        (Value::String(text), _) => text.clone(),
        (Value::Number(number), _) => {
            whole(number).map_or_else(|| number.to_string(), |n| n.to_string())
        }
        _ => value.to_string(),
    }
}

fn is_json(kind: &Type) -> bool {
    [Type::JSON, Type::JSONB].contains(kind)
}

/// A cell in the server's binary form.
#[derive(Debug)]
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl ToSql for Raw<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// How a cell becomes JSON.
enum Cell<'a> {
    Plain(Value),
    Text(&'a str),
    /// The driver only asks for binary results, so these go back to the server for `to_json`.
    Other(Raw<'a>, Type),
}

fn list_cells(row: &Row, first_column: usize) -> impl Iterator<Item = Cell<'_>> {
    row.columns().iter().enumerate().skip(first_column).map(|(at, column)| {
        let raw = row.try_get::<_, Raw>(at).ok().filter(|_| *column.type_() != Type::VOID);
        let Some(raw) = raw else { return Cell::Plain(Value::Null) };
        let plain = match *column.type_() {
            Type::BOOL => row.try_get::<_, bool>(at).map(|flag| Cell::Plain(flag.into())).ok(),
            Type::INT4 => row.try_get::<_, i32>(at).map(|number| Cell::Plain(number.into())).ok(),
            Type::INT8 => row.try_get::<_, i64>(at).map(|number| Cell::Plain(number.into())).ok(),
            Type::TEXT | Type::VARCHAR | Type::NAME => row.try_get(at).map(Cell::Text).ok(),
            _ => None,
        };
        plain.unwrap_or_else(|| Cell::Other(raw, column.type_().clone()))
    })
}

/// Adds the `kept` rows to `rows` as JSON, without the columns before `first_column`.
pub async fn fill(
    transaction: &Transaction<'_>,
    mut rows: Rows,
    kept: Vec<Row>,
    first_column: usize,
) -> Result<Rows, Fault> {
    let mut converted = convert_rows(transaction, &kept, first_column).await?.into_iter();
    let bytes = kept.iter().map(Row::raw_size_bytes).sum();
    Ok(off_thread_if_large(bytes, move || {
        for row in &kept {
            rows.push(list_cells(row, first_column).map(|cell| match cell {
                Cell::Plain(value) => value.to_string(),
                Cell::Text(text) => Value::from(text).to_string(),
                Cell::Other(..) => converted.next().expect("one for each such cell"),
            }));
        }
        rows
    })
    .await)
}

async fn convert_rows(
    transaction: &Transaction<'_>,
    rows: &[Row],
    first_column: usize,
) -> Result<Vec<String>, Fault> {
    let others =
        rows.iter().flat_map(|row| list_cells(row, first_column)).filter_map(|cell| match cell {
            Cell::Other(raw, kind) => Some((raw, kind)),
            _ => None,
        });
    let others: Vec<_> = others.collect();
    if others.iter().any(|(_, kind)| [Type::RECORD, Type::RECORD_ARRAY].contains(kind)) {
        let why = "A column holds a row of no named type. Wrap it in to_json() in the tool's SQL";
        return Err(why.to_owned().into());
    }
    let mut converted = Vec::with_capacity(others.len());
    for batch in others.chunks(CELLS_AT_ONCE) {
        let mut sql = String::from("select unnest(array[to_json($1)");
        for number in 2..=batch.len() {
            let _ = write!(sql, ",to_json(${number})");
        }
        sql.push_str("])::text");
        let parameters = batch.iter().map(|(raw, kind)| (raw as &(dyn ToSql + Sync), kind.clone()));
        let parameters: Vec<_> = parameters.collect();
        let answers = transaction.query_typed_raw(&sql, parameters).await?;
        for answer in answers.try_collect::<Vec<_>>().await? {
            converted.push(answer.try_get(0)?);
        }
    }
    Ok(converted)
}

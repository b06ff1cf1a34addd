//! Creating and migrating a team's schema. Only `team init` does either.

use super::connection::PostgresConnection;
use crate::store::{
    error::{Error, Result},
    sql::{SqlConnection, params},
};

/// The scripts of each version, from 1.
const MIGRATIONS: [&[&str]; 1] = [&[
    include_str!("schema/1-tables.sql"),
    include_str!("schema/1-guards.sql"),
    include_str!("schema/1-requests.sql"),
    include_str!("schema/1-admin.sql"),
]];
const MIN_SERVER_VERSION: i64 = 150_000;
/// The version is the schema's comment, which any role can read.
const VERSION_PREFIX: &str = "Countersign, version ";

/// 0 if there is no schema.
fn read_schema_version(db: &dyn SqlConnection) -> Result<usize> {
    let sql = "select obj_description(oid, 'pg_namespace') from pg_namespace where nspname = 'countersign'";
    let Some(comment) = db.find_row(sql, &[], |row| row.get_column::<Option<String>>(0))? else {
        return Ok(0);
    };
    let version = comment.and_then(|comment| comment.strip_prefix(VERSION_PREFIX)?.parse().ok());
    match version {
        None => Err(Error::Team(
            "its schema `countersign` is not Countersign's, or has lost its comment".into(),
        )),
        Some(version) if version > MIGRATIONS.len() => Err(Error::Team(format!(
            "its schema has version {version}, and this Countersign reads up to version {}. Upgrade Countersign",
            MIGRATIONS.len()
        ))),
        Some(version) => Ok(version),
    }
}

pub(super) fn validate_schema(db: &dyn SqlConnection) -> Result<()> {
    let remedy = "The database's owner runs `countersign team init`";
    match read_schema_version(db)? {
        0 => Err(Error::Team(format!("it has no team yet. {remedy} to create one"))),
        version if version < MIGRATIONS.len() => Err(Error::Team(format!(
            "its schema has the older version {version}. {remedy} to migrate it"
        ))),
        _ => Ok(()),
    }
}

/// Runs in one transaction.
pub(super) fn migrate_schema(connection: &PostgresConnection) -> Result<()> {
    let db: &dyn SqlConnection = connection;
    let sql = "select current_setting('server_version_num')::bigint >= ?1 and current_setting('server_encoding') = 'UTF8'";
    if db.find_value(sql, params![MIN_SERVER_VERSION])? != Some(true) {
        return Err(Error::Team(
            "it must run on PostgreSQL 15 or newer, with the encoding UTF8".into(),
        ));
    }
    connection.execute_script("begin; select pg_advisory_xact_lock(hashtext('countersign'))")?;
    let version = read_schema_version(db)?;
    let convert_refusal = |error| match error {
        Error::Refused(_) => Error::Refused("only the database's owner can run `team init`".into()),
        other => other,
    };
    let first_statement =
        if version == 0 { "create schema countersign" } else { "select from countersign.members" };
    connection.execute_script(first_statement).map_err(convert_refusal)?;
    connection.execute_script("set local search_path = countersign, pg_temp")?;
    for (scripts, version) in MIGRATIONS.iter().zip(1..).skip(version) {
        scripts.iter().try_for_each(|script| connection.execute_script(script))?;
        connection.execute_script(&format!(
            "comment on schema countersign is '{VERSION_PREFIX}{version}'"
        ))?;
    }
    connection.execute_script("select relink_members(); commit")
}

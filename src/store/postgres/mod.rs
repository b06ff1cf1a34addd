//! The PostgreSQL backend: a team's database. `schema/` holds its tables, triggers and grants.

mod backend;
mod connection;
mod connector;
mod migrations;
mod values;

pub use self::connector::{ConnectionPurpose, PostgresConnector};

//! The SQLite backend: `history.db`, and the key file beside it.

mod backend;
mod connection;
mod connector;
mod key_file;
mod migrations;
mod search_index;

pub use self::{
    connector::{FILE_NAME, SqliteConnector, restrict_permissions},
    migrations::{Fingerprinter, SCHEMA_VERSION},
};

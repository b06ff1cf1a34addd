//! SQL tools on PostgreSQL.

mod executor;
mod fault;
mod link;
mod transaction;
mod values;

pub use executor::Postgres;

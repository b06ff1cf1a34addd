//! SQL tools: fixed statements with bound parameters, run in one transaction.

mod cte;
mod database;
mod plan;
mod postgres;
mod rows;
pub mod scan;
mod sqlite;
mod token;
mod tool;

pub(super) use database::Database;
pub(super) use tool::SqlTool;
